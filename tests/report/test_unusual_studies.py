"""Designs with empty stages, null levels and mixed scopes, run without Snakemake."""

import pytest
from study_harness import Project

MIXED = """
figures: {quantities: [rho_bar, rho_baz], max_trajectories: 0}
settings: {n_items: 12, target_rho: 0.7, reliability_metric: info}
studies:
  sampling:
    factors: {latent_shape: [normal, heavy_tail], M: [null, 500]}
    simulate: {n_persons: 100, replications: 20, analyses: indices, keep: summaries}
  scopes:
    factors: {resample_items: [true, false]}
    calibrations: {eqc: {algorithm: eqc}, sac: {algorithm: sac, replications: 2}}
    compare: [[eqc, sac]]
"""


@pytest.fixture(scope="module")
def mixed_report(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("mixed")).build_report(MIXED)


def test_sac_replication_random_forms_has_no_eqc_root(mixed_report):
    replication_table = mixed_report[0].table("sac_replication").set_index("item_scope")
    assert replication_table.loc["fixed_form", "abs_mean_minus_eqc"] < 1e-3
    assert replication_table.loc["item_superpopulation", ["eqc_arm", "c_eqc"]].isna().all()


def test_write_report_omitted_conditions_are_stated(mixed_report):
    results, page = mixed_report
    assert "a condition with no usable replication" in page
    assert "No analysis returned rho_baz" in page
    assert "conditional on that form" in page
    assert "number of nodes (default and 500)" in page
    used_counts = (
        results.table("performance", quantity="rho_bar").groupby("latent_shape")["n_used"].sum()
    )
    assert used_counts.to_dict() == {"heavy_tail": 0, "normal": 40}


def test_write_report_no_feasible_target_succeeds(tmp_path):
    study = {
        "settings": {"n_items": 5, "target_rho": 0.999},
        "simulate": {"n_persons": 50, "replications": 3},
    }
    results, page = Project(tmp_path).build_report(study)
    assert "0 of 1 calibration succeeded" in page
    assert results.table("performance").empty
    assert results.table("convergence")["n_infeasible"].tolist() == [1]


def test_write_report_item_table_describes_that_table(tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n1,-1\n1.2,0\n0.9,1\n")
    _, page = Project(tmp_path).build_report({"settings": {"items": "mine.csv", "target_rho": 0.4}})
    assert "mine.csv held 3 2pl items" in page
    assert "items = mine.csv" in page
    assert "Rasch" not in page
