"""A reduced run of config/paper.yaml, with its figures recomputed from the stored rows."""

import json

import numpy as np
import pandas as pd
import pytest
from paper import exhibits
from paper_comparison import read_published
from paper_design import DESIGNS, IRW_DIGEST
from scipy import stats
from study_harness import run_study

from irtsim.io import read_pool
from irtsim.study.locations import find_study
from irtsim.study.spec.file_loader import read_yaml
from irtsim.study.spec.load import load_design
from irtsim.study.summaries.results import StudyResults
from irtsim.study.tables.provenance import describe_study

KEY = ["table", "row", "quantity"]
# The reduced variant, and a few cells on a made-up pool, so that every published row has a value.
EXCLUDE = [
    {"pool": ["parametric", "irw"], "n_items": [10, 40, 60]},
    {"pool": "irw", "latent_shape": ["bimodal", "skew_pos", "heavy_tail"]},
    {"pool": "irw", "model": ["3pl_g20", "3pl_beta"]},
]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    path = tmp_path_factory.mktemp("pool") / "pool.csv"
    rng = np.random.default_rng(0)
    spread = np.repeat([0.5, 1, 2], 10)
    columns = {"dataset": spread, "difficulty": rng.normal(0, spread), "SE": 0.1}
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def results(tmp_path_factory, pool):
    directory = tmp_path_factory.mktemp("paper")
    shipped = find_study("paper")
    study = read_yaml(shipped)
    study["variants"]["reduced"]["exclude"] = EXCLUDE
    for key in ("exhibits", "watch"):
        study[key] = str(shipped.parent / study[key])
    (directory / "paper.yaml").write_text(json.dumps(study))
    run_study(directory, "paper.yaml", "--config", "variant=reduced", f"irw_pool={pool}")
    return StudyResults(directory / "results/paper-reduced")


@pytest.fixture(scope="module")
def comparison(results):
    return results.table("published_comparison").set_index(KEY)


@pytest.fixture(scope="module")
def check(comparison):
    def check(table, row, **expected):
        obtained = {key: float(comparison["obtained"][table, row, key]) for key in expected}
        assert obtained == pytest.approx(expected, rel=1e-4)

    return check


def read_arm(results, name, study="calibration"):
    return results.table("calibrations", study=study, arm=name).set_index(["cell", "form"])


def read_solved(results, name, study="calibration"):
    return read_arm(results, name, study).query("status == 'ok'")


def test_comparison_lists_each_published_value_once(comparison):
    assert len(comparison) == 162
    assert comparison.index.is_unique
    assert list(comparison.index) == list(read_published("published.csv").set_index(KEY).index)


def test_comparison_worked_example_matches(comparison):
    example = comparison.xs("Figure 4")
    assert set(example["verdict"]) == {"match"}
    published = example["published"].astype(float).to_numpy()
    assert example["obtained"].astype(float).to_numpy() == pytest.approx(published, abs=1e-7)


def test_exhibits_reduced_design_reports_deviations(results, comparison):
    page = (results.directory / "report.html").read_text("utf-8")
    assert page.index("no replication") < page.index("Of 162 published values")
    assert "another pool of difficulties" in page
    assert "Item Response Warehouse" in page
    differs = comparison["verdict"] == "differs"
    assert differs.any()
    assert comparison["explanation"][differs].str.contains("not the paper's design").all()
    assert comparison["explanation"][~differs].isna().all()


def test_summarise_accuracy_matches_stored_rows(results, check):
    screen = read_arm(results, "screen", "feasibility").query("target_rho == 0.9")
    check("Table C.2", "target=0.9", wbar_unreachable=(screen["msem_max"] < 0.9).sum())
    statuses = read_arm(results, "sac_msem").query("target_rho == 0.9")["status"].value_counts()
    counts = {"n_solved": statuses["ok"], "n_unreachable": statuses["infeasible"]}
    check("Table C.3", "sac_msem; target=0.9", **counts)
    runs = read_solved(results, "sac_info")
    delta = runs["achieved_rho"] - runs["target_rho"]
    size = delta.abs()
    check("Table B.1", "SAC (rho-tilde)", n_ok=len(runs), mean_delta=delta.mean(), mae=size.mean())
    check("Table B.1", "SAC (rho-tilde)", max_abs=size.max(), within_001=(size <= 0.01).mean())
    check("Table B.1", "SAC (rho-tilde); pool=irw", mae=size[runs["pool"] == "irw"].mean())
    check("Table B.1", "ok", n_conditions=len(read_solved(results, "sac_super", "superpopulation")))


def test_regress_scales_matches_linregress(results, check):
    eqc, warm = read_solved(results, "eqc")["c_star"].align(
        read_solved(results, "sac_info")["c_star"], join="inner"
    )
    line = stats.linregress(eqc, warm)
    expected = {"intercept": line.intercept, "slope": line.slope, "r": line.rvalue}
    check("agreement (unnumbered)", "SAC vs EQC multiplier", **expected)
    cold = read_arm(results, "sac_cold")["c_star"][eqc.index]
    check("Table B.2", "cold", q10=(cold / eqc).quantile(0.1))
    check("Table B.2", "warm", median_abs_dev=(warm - eqc).abs().median())


def test_summarise_index_gaps_matches_stored_rows(results, check):
    eqc = read_solved(results, "eqc")
    light = eqc[eqc["latent_shape"] != "heavy_tail"]
    width = light["nodes_rho_tilde"] - light["nodes_rho_bar"]
    check("Table 1", "rho_tilde - w_bar", median_gap=width.median(), p90_gap=width.quantile(0.9))
    gap = (read_solved(results, "sac_msem")["c_star"] - eqc["c_star"]).dropna()
    third = gap[pd.qcut(width[gap.index], 4, labels=False) == 2]
    check("Table C.10", "Q3", median_c_gap=third.median(), share_gap_nonneg=(third >= 0).mean())
    scales = eqc.pivot_table("c_star", ["target_rho", "latent_shape", "n_items"], "model")
    check("Table C.9", "rasch", q75_ratio=(scales["rasch"] / scales["2pl"]).quantile(0.75))


def test_summarise_nodes_and_steps_match_stored_rows(results, check):
    error = read_arm(results, "eqc", "nodes").query("M == 2500")["holdout_rho"] - 0.7
    check("Table C.6", "M=2500", holdout_mae=error.abs().mean(), holdout_sd=error.std())
    sac = read_arm(results, "sac_cold", "steps").query("tuning == 'step_params.gamma=0.9'")
    gap = (sac["c_star"] - read_arm(results, "eqc", "steps")["c_star"]).dropna()
    mae = (sac["achieved_rho"] - 0.7).abs().mean()
    check("Table B.3", "cfg07 (gamma=0.9)", c_bias=gap.mean(), mae_delta=mae)


def test_summarise_sampling_and_recovery_match_stored_rows(results, check):
    forms = results.table("form_summaries", quantity="rho_tilde", n_persons=250)
    bias = (forms["mean"] - forms["target_rho"]).median()
    check("Table C.8", "N=250", median_tilde_sd=forms["sd"].median(), median_bias=bias)
    fitted = results.table("form_summaries", quantity="wle_reliability")
    cells = fitted.merge(results.table("calibrations"), on=["study", "cell"])
    psd, bar = ((cells["mean"] - cells[f"nodes_rho_{name}"]).abs() for name in ("psd", "bar"))
    check("estimand separation (unnumbered)", "WLE vs w-bar", median_abs=bar.median())
    expected = {"n_favouring_second": (bar < psd).sum(), "median_difference": (psd - bar).median()}
    check("Table A.1", "WLE; rho_psd vs w_bar", **expected)


def test_compute_form_agreement_same_form_agrees_better(results):
    published, exact = (
        read_arm(results, "eqc", study).set_index(["model", "latent_shape", "pool", "target_rho"])
        for study in ("calibration", "calibration_exact")
    )
    published = published.loc[exact.index]
    # On one form, the two roots differ only as the published run's true error says they should.
    direction = np.sign(published["c_star"] - exact["c_star"])
    assert (direction == np.sign(published["population_rho"] - exact["population_rho"])).all()
    table = pd.read_csv(results.directory / "exhibits/form_agreement.csv", index_col="row")
    deviation = table["median_abs_dev"]
    assert deviation["same form; exact"] < deviation["another form; exact"] / 10


def test_compute_true_errors_exact_preset_is_more_accurate(results):
    mae = pd.read_csv(results.directory / "exhibits/true_errors.csv", index_col="row")["true_mae"]
    eqc = read_solved(results, "eqc")
    assert mae["EQC; published"] == pytest.approx(
        (eqc["rho_tilde"] - eqc["target_rho"]).abs().mean()
    )
    assert mae["EQC; exact"] < 1e-9
    assert mae["SAC (rho-tilde); exact"] < mae["SAC (rho-tilde); published"]


def test_exhibits_partial_run_compares_available_values(results):
    class Parametric(StudyResults):
        def table(self, name, columns=None, **where):
            return super().table(name, columns, **where, pool="parametric")

    partial_results = Parametric(results.directory)
    resolved = partial_results.provenance["studies"]["superpopulation"]
    del resolved["levels"]["pool"]["irw"]
    partial_results.provenance["studies"] = {"superpopulation": resolved}
    warning, tally, *_ = exhibits(partial_results)
    assert "no Item Response Warehouse forms" in warning.parts[1]
    assert tally.parts[0].startswith("Of 6 published values")
    assert "other 156 figures have no counterpart" in tally.parts[1]


def test_load_design_paper_has_published_sizes(pool):
    studies = {study.name: study for study in load_design("paper", {"irw_pool": pool}).studies}
    for name, design in DESIGNS.items():
        parts = [s for s in studies.values() if s.name.rstrip("_0123456789") == name]
        cells = sum(len(part.grid.list_cells()) for part in parts)
        for part in map(describe_study, parts):
            actual = part | part["settings"] | (part["simulate"] or {}) | {"cells": cells}
            assert {key: actual[key] for key in design} == design
        assert parts


def test_load_design_parametric_paper_needs_no_pool():
    design = load_design("paper", {"variant": "parametric"})
    assert len(design.studies[0].grid.list_cells()) == 384


def test_read_pool_published_pool_has_expected_digest(shared):
    assert read_pool(shared / "data/irw_diff_pool.csv").digest == IRW_DIGEST
