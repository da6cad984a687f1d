"""A reduced run of config/applications.yaml, with figures recomputed from the stored rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from paper_comparison import read_published
from study_harness import Project, run_study

from irtsim.study.spec.load import load_design
from irtsim.study.summaries.results import StudyResults


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("applications")
    run_study(directory, "applications", "--config", "variant=reduced")
    return StudyResults(directory / "results/applications-reduced")


def test_exhibits_reduced_run_matches_stored_rows(results):
    """One test, since each worker would otherwise run the study."""
    comparison = pd.read_csv(results.directory / "tables/published_comparison.csv")
    obtained = comparison.set_index(["table", "row", "quantity"])["obtained"]
    assert len(obtained) > 350
    assert "Not the paper&#39;s design" in (results.directory / "report.html").read_text("utf-8")

    forms = results.table("calibrations", study="atlas")
    overall = obtained["unnumbered", "rho_tilde", "overall_median"]
    assert overall == pytest.approx(forms["rho_tilde"].median(), abs=1e-4)
    forms["y"] = np.log(forms["rho_tilde"] / (1 - forms["rho_tilde"]))
    length_alone, all_terms = (
        smf.ols(f"y ~ {terms}", forms).fit().ess
        for terms in ("C(n_items)", "recipe + latent_shape")
    )
    expected_share = length_alone / all_terms
    length = obtained["Figure G.2", "parametric only; f_length", "share_of_explained"]
    assert length == pytest.approx(
        expected_share, abs=0.01
    )  # The terms explain nearly all that recipes do.

    cell = {"effect": 0.4, "spread": 0.4, "target_rho": 0.8, "method": "Constant"}
    fits = results.table("replications", study="treatment_theta", quantity="effect", **cell)
    ratio = obtained["Table E.4", "theta_fixed; mean=0.4; sd=0.4; target=0.8; Constant", "se_ratio"]
    assert ratio == pytest.approx(fits["se"].mean() / fits["estimate"].std(), rel=1e-4)

    cell = {"variant": "baseline", "planted": 0.5, "target_rho": 0.75, "method": "mh"}
    counts = results.table("replications", study=["dif_500", "dif_1000"], **cell)
    totals = counts.groupby("quantity")["estimate"].sum()
    power = obtained["Figure H.1", "baseline; target_075; power", "rejection_rate"]
    assert power == pytest.approx(totals["planted_rejected"] / totals["planted_tested"], rel=1e-4)


def test_load_design_parametric_applications_need_no_pool():
    design = load_design("applications", {"variant": "parametric"})
    assert {"atlas", "dif_500"} <= {study.name for study in design.studies}
    assert not any("pool" in study.name for study in design.studies)


def test_form_stream_on_a_level_draws_different_forms(tmp_path):
    levels = [{"label": "a"}, {"label": "b", "form_stream": "b"}]
    project = Project(tmp_path)
    project.run({"settings": {"n_items": 6, "target_rho": 0.6}, "factors": {"recipe": levels}})
    first, other = project.read_table()["c_star"]
    assert first != other


def test_read_published_applications_equal_reference_values(shared):
    reference = pd.read_csv(shared / "data/paper-application-values.csv")
    published = read_published("published_applications.csv")
    key = ["table", "row", "quantity"]
    assert published[key].to_numpy().tolist() == reference[key].to_numpy().tolist()
    assert published["published"].astype(float).tolist() == pytest.approx(
        reference["value"], rel=1e-6
    )
