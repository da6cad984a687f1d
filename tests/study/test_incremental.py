"""An edit recomputes exactly the rows that depend on it, and never changes another."""

import numpy as np
import pandas as pd
import pytest
from study_harness import BASE, FULL, QUICK_SAC, assert_same_tables

from irtsim.study.engine.progress import describe_plan
from irtsim.study.tables import gather

ALL_ROW_COUNTS = {"eqc": 4, "sac": 8, "compare": 8, "replicate": 40}
ANALYSIS = "def analyse(data):\n    return {'mean': data.responses.mean() + %d}\n"


def override_sac(**changes):
    arms = FULL["calibrations"]
    return FULL | {"calibrations": arms | {"sac": arms["sac"] | changes}}


def override_simulate(**changes):
    return FULL | {"simulate": FULL["simulate"] | changes}


def override_factors(**changes):
    return FULL | {"factors": FULL["factors"] | changes}


@pytest.mark.parametrize(
    ("edited", "computed"),
    [
        (FULL, {}),
        (override_factors(target_rho=[0.8, 0.6]), {}),
        (override_factors(model=["2pl"]), {}),
        (FULL | {"factors": dict(reversed(FULL["factors"].items()))}, {}),
        (FULL | {"figures": {"colour": "model"}}, {}),
        (FULL | {"settings": {}, "factors": FULL["factors"] | {"n_items": [12.0]}}, {}),
        (FULL | {"settings": {"n_items": 12, "latent_shape": "normal", "tol": 1e-12}}, {}),
        (FULL | {"keep": {"items": 1}}, {}),
        (override_simulate(replications=7), {}),
        (
            override_factors(target_rho=[0.6, 0.7, 0.8]),
            {"eqc": 2, "sac": 4, "compare": 4, "replicate": 20},
        ),
        (override_sac(replications=3), {"sac": 4, "compare": 4}),
        (override_sac(n_iter=50), {"sac": 8, "compare": 8}),
        (FULL | {"settings": {"n_items": 12, "step_params.A": 10}}, {"sac": 8, "compare": 8}),
        (
            FULL | {"calibrations": FULL["calibrations"] | {"m": {"algorithm": "eqc", "M": 99}}},
            {"eqc": 4},
        ),
        (FULL | {"holdout": 100}, {"eqc": 4, "sac": 8}),
        (override_simulate(replications=15), {"replicate": 20}),
        (override_simulate(n_persons=[30, 50]), {"replicate": 40}),
        (override_simulate(latent_shape="uniform"), {"replicate": 40, "scenario": 4}),
        (FULL | {"forms": 2}, ALL_ROW_COUNTS),
        (FULL | {"seed": 2}, ALL_ROW_COUNTS),
    ],
)
def test_run_edited_study_computes_only_changed_rows(project, other, edited, computed):
    assert project.run(FULL) == ALL_ROW_COUNTS
    before = project.get_shard_mtimes()
    assert project.run(edited) == computed
    assert before.items() <= project.get_shard_mtimes().items()
    other.run(edited)
    assert_same_tables(project, other)
    assert project.run(FULL) == {}


def test_run_equivalent_number_literals_share_one_cell(project):
    study = "settings: {n_items: 10, tol: %s}\nfactors: {target_rho: %s}\n"
    assert project.run(study % ("1e-6", "[0.8, 0.80, 8e-1]")) == {"eqc": 1}
    assert project.run(study % ("0.000001", "{from: 0.7, to: 0.9, by: 0.1}")) == {"eqc": 2}
    assert project.read_table()["target_rho"].tolist() == [0.7, 0.8, 0.9]


def test_run_setting_moved_between_sections_reuses_rows(project):
    base_settings = {"n_items": 10, "target_rho": 0.7}
    skewed = {"latent_shape": "skew_pos", "latent_params": {"k": 2}}
    assert project.run({"settings": base_settings | skewed}) == {"eqc": 1}
    cell = project.read_table()["cell"].tolist()
    assert (
        project.run({"settings": base_settings, "factors": {"p": [{"label": "x"} | skewed]}}) == {}
    )
    assert project.read_table()["cell"].tolist() == cell
    arm = {"algorithm": "eqc", "latent_shape": "skew_pos", "latent_params.k": 2.0}
    assert project.run({"settings": base_settings, "calibrations": {"renamed": arm}}) == {}


def test_run_item_table_is_keyed_by_content_not_path(project):
    def make_study(*paths):
        return {"settings": {"target_rho": 0.3}, "factors": {"items": list(paths)}}

    for name, last in (("a", 1.0), ("b", 2.0), ("moved", 1.0)):
        (project.directory / f"{name}.csv").write_text(f"a,b\n1,-1\n1.2,0\n0.9,{last}\n")
    assert project.run(make_study("a.csv", "b.csv")) == {"eqc": 2}
    assert project.run(make_study("moved.csv", "b.csv")) == {}
    (project.directory / "b.csv").write_text("a,b\n1,-1\n1.2,0\n0.9,2.5\n")
    assert project.run() == {"eqc": 1}
    assert project.read_table("items")["beta"].tolist() == [-1, 0, 1, -1, 0, 2.5]


def test_run_edited_analysis_recomputes_only_that_analysis(project):
    source = project.directory / "mine.py"
    source.write_text(ANALYSIS % 0)
    project.run(override_simulate(analyses=["indices", "mine.py:analyse"]))
    before = project.read_table("replications")
    source.write_text(ANALYSIS % 5)
    assert project.run() == {"replicate": 40}
    after = project.read_table("replications")
    shift = np.where(before["analysis"] == "indices", 0, 5)
    np.testing.assert_allclose(after["estimate"], before["estimate"] + shift)


def test_run_different_block_sizes_give_equal_replications(project, other, monkeypatch):
    def make_study(n, **keys):
        simulate = {"n_persons": 40, "replications": n, "analyses": ["scores", "indices"]}
        return {"settings": {"n_items": 8, "target_rho": 0.6}, "simulate": simulate} | keys

    project.run(make_study(100))
    other.run(make_study(60, seconds_per_job=0.007))
    assert len(other.get_shard_mtimes()) >= 10
    assert other.run(make_study(100)) == {"replicate": 80}
    assert_same_tables(project, other)

    # Only the deleted block in the middle of the replication range is recomputed.
    shard = sorted(path for path in other.get_shard_mtimes() if "replicate-3" in path.name)[0]
    shard.unlink()
    monkeypatch.setattr(gather, "CHUNK_ROWS", 37)
    assert 0 < other.run()["replicate"] <= 60
    assert_same_tables(project, other)


@pytest.mark.parametrize("packing", [{"cells_per_job": 1}, {"seconds_per_job": 0.01}])
def test_run_different_packing_gives_equal_rows(project, other, packing):
    project.run(FULL)
    other.run(FULL | packing, cores=2)
    assert len(other.get_shard_mtimes()) > len(project.get_shard_mtimes())
    assert_same_tables(project, other)


def test_make_plan_one_cell_per_job_gives_job_per_cell_and_rule(project):
    jobs = project.make_plan(FULL | {"cells_per_job": 1}).jobs.values()
    assert pd.Series(job.rule for job in jobs).value_counts().tolist() == [4, 4, 4, 4]
    assert {len(job.inputs) for job in jobs if job.rule == "sac"} == {1}


def test_make_plan_targets_with_shared_scan_share_batch(project):
    factors = {
        "target_rho": {"from": 0.5, "to": 0.9, "by": 0.01},
        "n_items": {"from": 11, "to": 60},
    }
    plan = project.make_plan({"factors": factors, "seconds_per_job": 1}, cores=2)
    lengths = [set(units.rows["n_items"]) for batch in plan.work.values() for units in batch]
    assert len(lengths) > 2
    assert sum(map(len, lengths)) == 50
    seconds = [job.seconds for job in plan.jobs.values()]
    assert max(seconds) < 1.5 * min(seconds)


def test_run_rows_shared_by_studies_are_computed_once(project):
    studies = {"a": {}, "b": {"factors": {"model": ["2pl", "3pl"], "target_rho": [0.6]}}}
    assert project.run(BASE | {"studies": studies}) == {"eqc": 5}
    shared = project.read_table().query("model == '2pl' and target_rho == 0.6")
    assert shared["study"].tolist() == ["a", "b"]
    assert shared["c_star"].nunique() == 1


@pytest.mark.parametrize("kept_bytes", [0, 100, -20])
def test_run_damaged_shard_is_reported_and_recomputed(project, other, kept_bytes):
    project.run(FULL | {"cells_per_job": 1})
    shard = next(path for path in project.get_shard_mtimes() if path.name.endswith("eqc-2.parquet"))
    shard.write_bytes(shard.read_bytes()[:kept_bytes])
    run = project.create_run()
    assert shard.name in describe_plan(run.design, run.required_units, run.store, run.make_plan())
    assert project.run() == {"eqc": 1}
    other.run(FULL)
    assert_same_tables(project, other)


def test_run_traces_are_recomputed_only_if_requested(project):
    arms = {"eqc": {"algorithm": "eqc"}, "sac": QUICK_SAC}
    study = BASE | {"calibrations": arms}
    project.run(study | {"keep": {"trajectories": 1}})
    assert len(project.read_table("trajectories")) == 40
    assert project.run(study) == {}
    assert project.run(study | {"keep": {"trajectories": "all"}}) == {"sac": 3}
    last = project.read_table("trajectories").groupby("cell")["c_updated"].last()
    final = project.read_table().query("arm == 'sac'").set_index("cell")["c_final"]
    assert last.to_dict() == final.to_dict()


def test_run_new_level_keeps_forms_of_other_cells(project):
    def make_study(**changes):
        factors = {"tuning": {"one_at_a_time": changes}}
        settings = {"n_items": 10, "target_rho": 0.6, "M": 100}
        return {"settings": settings, "factors": factors, "new_form_per": "cell"}

    project.run(make_study(tol=1e-6))
    before = project.read_table()
    assert project.run(make_study(tol=1e-6, M=200)) == {"eqc": 1}
    pd.testing.assert_frame_equal(project.read_table()[:2], before)


def test_describe_plan_first_run_with_shared_rows_reports_no_reuse(project):
    study = {
        "settings": {"n_items": 12, "target_rho": 0.6},
        "factors": {"simulate.latent_shape": ["normal", "bimodal"]},
        "simulate": {"n_persons": 50, "replications": 3},
    }
    run = project.write(study).create_run()
    _, _, eqc, *_, shared = describe_plan(
        run.design, run.required_units, run.store, run.make_plan()
    ).split("\n")
    assert eqc.split() == ["eqc", "2", "0", "1", "1"]
    assert shared.endswith("cost nothing: 1.")
