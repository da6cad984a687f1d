"""What a study file can ask for, checked against direct calls to the library."""

import numpy as np
import pandas as pd
import pytest
from study_harness import BASE, FULL, QUICK_SAC

import irtsim
from irtsim.study.parquet import parse_factor_names, read_table
from irtsim.study.replay import regenerate
from irtsim.study.summaries.results import StudyResults
from irtsim.study.tables.export import export_data

EQC = {"algorithm": "eqc"}


def identify_forms(project, by):
    """A number for each distinct form, indexed by the columns `by`."""
    betas = project.read_table("items").groupby(by)["beta"].agg(tuple)
    return pd.Series(pd.factorize(betas)[0], betas.index)


def test_stored_items_have_the_target_reliability(project):
    project.run(FULL)
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)
    for (_, arm, _), items in project.read_table("items").groupby(["cell", "arm", "replicate"]):
        slope = items["lambda"].to_numpy()
        p = 1 / (1 + np.exp(-slope * (nodes[:, None] - items["beta"].to_numpy())))
        information = (slope**2 * p * (1 - p)).sum(1) @ weights / weights.sum()
        tolerance = 1e-6 if arm == "eqc" else 2e-3
        assert information / (1 + information) == pytest.approx(
            items["target_rho"].iloc[0], abs=tolerance
        )
    assert project.read_table("comparisons")["agreement"].tolist() == [True] * 8


def test_calibration_explicit_seed_matches_library_call(project):
    arms = {"eqc": EQC | {"seed": 42, "M": 500}, "sac": QUICK_SAC | {"seed": [100, 200]}}
    settings = {"n_items": 25, "target_rho": 0.8, "preset": "published"}
    project.run({"settings": settings, "calibrations": arms})
    eqc = irtsim.eqc_calibrate(**settings, seed=42, M=500)
    sac = [
        irtsim.sac_calibrate(**settings, c_init=eqc, n_iter=40, M_per_iter=200, seed=seed)
        for seed in (100, 200)
    ]
    assert project.read_table()["c_star"].tolist() == [result.c_star for result in (eqc, *sac)]
    assert project.run(seed=9) == {}


def test_forms_by_default_are_shared(project):
    arms = {
        "shared": EQC,
        "cold": {"algorithm": "sac", "resample_items": False, "n_iter": 20},
        "published": EQC | {"preset": "published", "M": 100},
        "own": EQC | {"form_stream": "own"},
        "per_cell": EQC | {"new_form_per": "cell"},
        "per_shape": EQC | {"new_form_per": ["latent_shape"]},
    }
    factors = {"latent_shape": ["normal", "uniform"], "target_rho": [0.6, 0.7]}
    project.run({"settings": {"n_items": 15}, "factors": factors, "forms": 2, "calibrations": arms})
    forms = identify_forms(project, ["arm", "form", "cell"])
    counts = {"shared": 2, "cold": 2, "published": 2, "own": 2, "per_cell": 8, "per_shape": 4}
    assert forms.groupby("arm").nunique().to_dict() == counts
    assert forms["cold"].tolist() == forms["shared"].tolist()
    assert forms.nunique() == 16


def test_start_at_source_arm_passes_only_scale(project):
    sac = {"algorithm": "sac", "start_at": "eqc", "form_stream": "new", "resample_items": False}
    project.run(BASE | {"calibrations": {"sac": sac | {"n_iter": 20}, "eqc": EQC}})
    rows = project.read_table().set_index(["arm", "cell"])
    assert rows.loc["sac", "c_start"].tolist() == rows.loc["eqc", "c_star"].tolist()
    assert identify_forms(project, ["arm", "cell"]).nunique() == 4


def test_calibration_failure_is_stored_and_not_simulated(project):
    study = FULL | {
        "settings": {"n_items": 5, "reliability_metric": "msem"},
        "factors": {"latent_shape": ["normal", "heavy_tail"], "target_rho": [0.3, 0.99]},
    }
    project.run(study)
    rows = project.read_table()
    expected = ["ok", "infeasible", "undefined", "undefined"]
    assert rows.query("arm == 'eqc'")["status"].tolist() == expected
    assert rows.query("arm == 'sac' and replicate == 2")["status"].tolist()[1:] == expected[1:]
    assert rows["n_items"].eq(5).all()
    assert rows.query("status == 'infeasible'")["message"].str.contains("0.99").all()
    assert set(project.read_table("replications")["cell"]) == {rows["cell"][0]}
    assert len(project.read_table("comparisons")) == 8


def test_arm_screen_and_selection_limit_cells(project):
    arms = {
        "screen": {"algorithm": "feasibility", "c_bounds": [0.1, 2]},
        "eqc": EQC | {"screen": "screen", "exclude": [{"n_items": 40, "target_rho": 0.6}]},
        "sac": QUICK_SAC | {"only": {"n_items": 40}},
    }
    project.run({"factors": {"n_items": [5, 40], "target_rho": [0.6, 0.9]}, "calibrations": arms})
    rows = project.read_table()
    assert rows[["arm", "n_items", "target_rho", "status"]].values.tolist() == [
        ["screen", 5, 0.6, "ok"],
        ["screen", 5, 0.9, "infeasible"],
        ["screen", 40, 0.6, "ok"],
        ["screen", 40, 0.9, "ok"],
        ["eqc", 5, 0.6, "ok"],
        ["eqc", 5, 0.9, "pruned"],
        ["eqc", 40, 0.9, "ok"],
        ["sac", 40, 0.9, "ok"],
    ]
    assert rows["info_max"][0] == rows["info_max"][1] < 0.9


def test_one_at_a_time_and_bundles_reach_the_calibrator(project):
    project.run(
        {
            "settings": {"n_items": 10, "target_rho": 0.5, "n_iter": 20, "resample_items": False},
            "bundles": {"g30": {"model": "3pl", "item_params.guessing_params.value": 0.3}},
            "factors": {
                "model": ["rasch", "g30"],
                "tuning": {"one_at_a_time": {"n_iter": 30, "burn_in": [4]}},
            },
            "exclude": [{"model": "g30", "tuning": "burn_in=4"}],
            "calibrations": {"sac": {"algorithm": "sac", "reliability_metric": "info"}},
        }
    )
    assert project.read_table()[["model", "tuning", "n_steps", "n_burn_in"]].values.tolist() == [
        ["rasch", "default", 20, 10],
        ["rasch", "n_iter=30", 30, 15],
        ["rasch", "burn_in=4", 20, 4],
        ["g30", "default", 20, 10],
        ["g30", "n_iter=30", 30, 15],
    ]
    guessing = project.read_table("items").groupby("model")["guessing"].unique()
    assert guessing.map(list).to_dict() == {"g30": [0.3], "rasch": [0.0]}


def test_holdout_few_nodes_shows_integration_error(project):
    settings = {"n_items": 20, "target_rho": 0.7, "preset": "published", "M": 50}
    project.run({"settings": settings, "forms": 8, "holdout": 200_000})
    rows = project.read_table()
    assert (rows["population_rho"] - 0.7).abs().max() > 0.02
    np.testing.assert_allclose(rows["holdout_rho"], rows["population_rho"], atol=0.003)


def test_studies_variant_and_only_select_what_runs(project):
    study = {
        "settings": {"n_items": 10, "target_rho": 0.5},
        "exclude": [{"M": 300}],
        "studies": {"a": {"factors": {"M": [100, 200, 300]}}, "b": {"factors": {"model": "2pl"}}},
        "variants": {"small": {"studies": {"a": {"factors": {"M": [100, 300]}}}}},
    }
    project.run(study)
    table = read_table(project.results / "tables" / "calibrations.parquet")
    assert table["M"].to_pylist() == [100, 200, None]
    assert table["model"].to_pylist() == [None, None, "2pl"]
    assert parse_factor_names(table.schema) == {"a": ["M"], "b": ["model"]}
    assert project.run(variant="small", only="a") == {}
    part = StudyResults(project.results / "only-a")
    assert part.table("calibrations")["M"].tolist() == [100]
    assert part.provenance["left_out"] == ["b"]
    assert project.read_table()["study"].tolist() == ["a", "a", "b"]
    assert StudyResults(project.results).studies["a"]["factors"] == {"M": [100, 200]}


ANALYSIS_CODE = """
def analyse(data):
    return {"total": data.responses.sum(), "skew": (data.theta**3).mean(),
            "beta": data.items.beta[0], "shift": data.cell.get("shift", -1)}
"""


def make_simulation_study(project, **keys):
    (project.directory / "seen.py").write_text(ANALYSIS_CODE)
    simulate = {"n_persons": [2000], "replications": 3, "analyses": ["seen.py:analyse"]}
    return (
        {"settings": {"n_items": 10, "target_rho": 0.6}}
        | keys
        | {"simulate": simulate | keys.get("simulate", {})}
    )


def pivot_estimates(project, *by):
    rows = project.read_table("replications")
    return rows.pivot(index=[*by, "replicate"], columns="quantity", values="estimate")


def test_parameters_share_calibrations_and_data(project):
    study = make_simulation_study(
        project, factors={"shift": [0, 0.5]}, simulate={"parameters": "shift"}
    )
    assert project.run(study) == {"eqc": 1, "replicate": 6}
    seen = project.read_table("replications").groupby(["quantity", "shift"])["estimate"].agg(list)
    assert seen["shift"].to_dict() == {0: [0] * 3, 0.5: [0.5] * 3}
    assert seen["total"][0] == seen["total"][0.5]


def test_simulate_latent_shape_changes_generating_population(project):
    factors = {"simulate.latent_shape": ["skew_neg", None, "skew_pos"]}
    assert project.run(make_simulation_study(project, factors=factors))["eqc"] == 1
    skew = project.read_table("replications").query("quantity == 'skew'")["estimate"]
    np.testing.assert_allclose(skew.to_numpy().reshape(3, 3).mean(1), [-1, 0, 1], atol=0.25)


def test_resample_items_draws_form_per_replication(project):
    arms = {"sac": {"algorithm": "sac", "reliability_metric": "info", "n_iter": 100}}
    project.run(make_simulation_study(project, calibrations=arms))
    assert pivot_estimates(project)["beta"].nunique() == 3


def test_keep_summaries_matches_stored_rows(project):
    project.run(make_simulation_study(project, simulate={"replications": 20}))
    rows = pivot_estimates(project)
    project.run(make_simulation_study(project, simulate={"replications": 20, "keep": "summaries"}))
    summaries = project.read_table("form_summaries").set_index("quantity").loc[rows.columns]
    np.testing.assert_allclose(summaries["mean"], rows.mean())
    np.testing.assert_allclose(summaries["sd"], rows.std(), atol=1e-12)
    assert project.read_table("replications").empty


def test_export_and_regenerate_match_analysed_data(project):
    arms = {"eqc": EQC, "sac": QUICK_SAC}
    simulate = {"export": 2, "calibration": "sac", "n_persons": [30, 40]}
    project.run(make_simulation_study(project, forms=2, calibrations=arms, simulate=simulate))
    seen = pivot_estimates(project, "cell", "form", "n_persons")["total"]
    export_data(project.design, project.make_plan().list_shards("calibrate"))
    data_directory = project.results / "data"
    index = pd.read_csv(data_directory / "index.csv", dtype={"cell": str})
    assert len(index) == 8
    for row in index.itertuples():
        responses = pd.read_csv(data_directory / row.folder / "responses.csv").to_numpy()
        assert responses.sum() == seen[row.cell, row.form, row.n_persons, row.replicate]
    data = regenerate(project.file, cell=row.cell[:4], form=2, n_persons=40, replicate=2)
    np.testing.assert_array_equal(data.responses, responses)
    with pytest.raises(irtsim.InputError, match=r"n_persons is 41, but the study has \[30, 40\]"):
        regenerate(project.file, cell=row.cell, n_persons=41, replicate=1)


def test_abilities_and_item_names_come_from_files(project):
    theta = np.random.default_rng(0).normal(size=200).round(4)
    pd.DataFrame({"theta": theta}).to_csv(project.directory / "theta.csv", index=False)
    (project.directory / "form.csv").write_text("item,a,b\nx,1,-1\n<y>,1.2,0\nz 3,0.9,1\n")
    settings = {"latent_shape": "empirical", "target_rho": 0.4}
    files = {"items": {"path": "form.csv", "D": 1.702}, "latent_params.theta": "theta.csv"}
    project.run({"settings": settings | files, "calibrations": {"eqc": EQC, "sac": QUICK_SAC}})
    bank = irtsim.ItemBank([-1, 0, 1], 1.702 * np.array([1, 1.2, 0.9]))
    direct = irtsim.eqc_calibrate(**settings, items=bank, latent_params={"theta": theta})
    assert project.read_table()["c_star"][0] == pytest.approx(direct.c_star, rel=1e-12)
    assert project.read_table("items")["item"].tolist() == ["x", "<y>", "z 3"] * 2


def test_abilities_factor_keeps_weights_with_their_file(project):
    (project.directory / "weighted.csv").write_text("theta,weight\n-2,1\n0,6\n2,1\n")
    (project.directory / "plain.csv").write_text("theta\n-3\n0\n3\n")
    settings = {"n_items": 10, "target_rho": 0.6, "latent_shape": "empirical"}
    project.run(
        {
            "settings": settings | {"latent_params.theta": "weighted.csv"},
            "factors": {"latent_params.theta": ["weighted.csv", "plain.csv"]},
        }
    )
    assert project.read_table()["theta_var"].tolist() == pytest.approx([1, 6])


def test_simulate_latent_mu_keeps_shape_and_scale(project):
    calibrated = {"latent_shape": "skew_pos", "latent_params": {"k": 2, "sigma": 1.5}}
    simulate = {
        "n_persons": 20,
        "replications": 1,
        "analyses": "indices",
        "latent_params": {"mu": 1},
    }
    project.write(
        {"settings": {"n_items": 10, "target_rho": 0.6, **calibrated}, "simulate": simulate}
    )
    project.run()
    data = regenerate(project.file, cell=project.read_table()["cell"][0], n_persons=20, replicate=1)
    expected = irtsim.make_population("skew_pos", {"k": 2, "sigma": 1.5, "mu": 1})
    assert data.population == expected


def test_start_at_failed_source_uses_default_start(project):
    sac = {"algorithm": "sac", "start_at": "eqc", "resample_items": False, "n_iter": 40}
    arms = {"eqc": EQC | {"c_bounds": [0.1, 0.2]}, "sac": sac | {"reliability_metric": "info"}}
    project.run({"settings": {"n_items": 20, "target_rho": 0.7}, "calibrations": arms})
    rows = project.read_table()
    assert rows["status"].tolist() == ["infeasible", "ok"]
    assert rows["init_method"][1] == "apc_warm_start"


@pytest.mark.parametrize("config_value", ["[{target_rho: 0.6}]", [{"target_rho": ["0.6"]}]])
def test_config_nested_numbers_are_parsed(project, config_value):
    project.run(BASE, exclude=config_value)
    assert project.read_table()["target_rho"].tolist() == [0.8, 0.8]
