"""Effects, solutions, wide tables, and the source archive, where the truth is known."""

import shutil
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from bs4 import BeautifulSoup
from scipy import stats
from statsmodels.stats.anova import anova_lm
from study_harness import Project

from irtsim import InputError
from irtsim.study.report.figures.axis_limits import compute_axis_limits
from irtsim.study.summaries.intervals import compute_interval

ANALYSIS_CODE = """
import math
from pathlib import Path
from irtsim import Estimate

UNIT = float(Path(__file__).with_name("unit.txt").read_text())

def analyse(data):
    n, cell = len(data.theta), data.cell
    mean = UNIT * data.theta.mean()
    p = math.erfc(abs(mean + 0.2) * math.sqrt(n / 2))
    return {
        "mu": Estimate(mean, truth=0, se=n**-0.5, p_value=p),
        "y": cell["a"] * (1 + cell["b"]) + mean,
    }
"""
STUDY = {
    "settings": {"n_items": 5, "target_rho": 0.5},
    "factors": {"a": [0, 1, 3], "b": [0, 1]},
    "simulate": {
        "parameters": ["a", "b"],
        "n_persons": [50, 150, 400],
        "replications": 400,
        "analyses": "analysis.py:analyse",
        "watch": "unit.txt",
    },
    "figures": {"max_performance": 0},
    "solve": [
        {"for": "n_persons", "quantity": "mu", "measure": "rmse", "at_most": 0.1},
        {"for": "n_persons", "quantity": "mu", "measure": "rejection_rate", "at_least": 0.8},
        {"for": "n_persons", "quantity": "mu", "measure": "rmse", "at_most": 0.01},
        {"for": "n_persons", "quantity": "mu", "measure": "rmse", "at_most": 0.5},
        {"for": "n_persons", "quantity": "mew", "at_most": 0.5},
    ],
    "tables": {
        "name": "y",
        "quantity": "y",
        "down": "a",
        "across": ["b", "n_persons"],
        "digits": 2,
    },
}


def make_project(directory):
    project = Project(directory)
    (directory / "analysis.py").write_text(ANALYSIS_CODE)
    (directory / "unit.txt").write_text("1")
    return project


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("answers")).build_report(STUDY)


def get_section_text(page, title):
    return BeautifulSoup(page, "html.parser").find("h2", string=title).parent.get_text(" ")


@pytest.mark.parametrize("exclude", [[], [{"a": 3, "b": 1}]])
def test_effects_shares_match_anova(tmp_path, exclude):
    simulate = STUDY["simulate"] | {"replications": 3}
    results, _ = make_project(tmp_path).build_report(
        STUDY | {"exclude": exclude, "simulate": simulate}
    )
    rows = results.table("performance", quantity="y")
    effects = results.table("effects", quantity="y", measure="mean").query("level.isna()")
    shares, total = effects.set_index("term")["share"], rows["mean"].var() * (len(rows) - 1)
    main_effects = "mean ~ C(a) + C(b) + C(n_persons)"
    table = anova_lm(smf.ols(main_effects, rows).fit(), typ=2)["sum_sq"] / total
    assert shares[["a", "b", "n_persons"]].tolist() == pytest.approx(table[:3].tolist(), abs=1e-6)
    coefficients = np.linalg.lstsq(smf.ols(main_effects + " + C(a):C(b)", rows).exog, rows["mean"])[
        0
    ]
    residuals = rows["mean"] - smf.ols(main_effects + " + C(a):C(b)", rows).exog @ coefficients
    assert shares["a × b"] == pytest.approx(
        table["Residual"] - residuals @ residuals / total, abs=1e-6
    )


def test_effects_shared_data_enter_marginal_mcse(reported):
    results, page = reported
    means = results.table("effects", quantity="y", measure="mean").set_index(["term", "level"])
    rows = results.table("replications", quantity="y")
    # All six cells of a sample size have the same data, so their mean has the MCSE of one.
    cell_estimates = rows.query("n_persons == 50 and a == 0 and b == 0")["estimate"]
    assert means.loc[("n_persons", "50"), "mean_mcse"] == pytest.approx(
        cell_estimates.sem(), rel=1e-5
    )
    by_replicate = rows.query("a == 1").groupby("replicate")["estimate"].mean()
    assert means.loc[("a", "1"), "mean"] == pytest.approx(by_replicate.mean())
    assert means.loc[("a", "1"), "mean_mcse"] == pytest.approx(by_replicate.sem(), rel=0.15)
    assert "Nothing failed" in get_section_text(page, "Findings")


def test_effects_pure_noise_is_rarely_flagged(tmp_path):
    code = "def analyse(data):\n    return {f'q{i}': x for i, x in enumerate(data.theta[:60])}"
    (tmp_path / "analysis.py").write_text(code)
    (tmp_path / "unit.txt").write_text("1")
    simulate = STUDY["simulate"] | {"replications": 30, "n_persons": [60, 70]}
    results, _ = Project(tmp_path).build_report(
        STUDY | {"simulate": simulate, "solve": [], "tables": []}
    )
    flags = results.table("effects", measure="mean").query("level.isna()")
    assert len(flags) == 360 and flags["beyond_noise"].sum() <= 3


def test_report_always_failing_condition_is_listed(tmp_path):
    project = make_project(tmp_path)
    (tmp_path / "analysis.py").write_text(
        ANALYSIS_CODE.replace("    mean = UNIT", "    assert cell['a'] < 3\n    mean = UNIT")
    )
    results, page = project.build_report(
        STUDY | {"simulate": STUDY["simulate"] | {"replications": 5}}
    )
    assert set(results.table("solutions", question=1, a=3)["status"]) == {"no_result"}
    assert "up to 100%" in page


def test_solutions_known_answers_are_covered_without_extrapolation(reported):
    results, page = reported
    table = results.table("solutions").drop_duplicates("question")
    assert table["status"].tolist() == ["found", "found", "above_grid", "below_grid", "unanswered"]
    for row, truth in zip(
        table.itertuples(), [100, (stats.norm.ppf([0.975, 0.8]).sum() / 0.2) ** 2], strict=False
    ):
        assert row.low < truth < row.high < 1.4 * row.low and row.low < row.estimate < row.high
    assert table["smallest_level"].tolist() == pytest.approx(
        [150, 400, np.nan, 50, np.nan], nan_ok=True
    )
    assert table["estimate"][2:].isna().all()
    assert "did you mean" in get_section_text(page, "Planning") or "valid: " in get_section_text(
        page, "Planning"
    )


def test_wide_table_cells_match_performance_rows(reported):
    results, _ = reported
    table = BeautifulSoup((results.directory / "exhibits/y.html").read_text("utf-8"), "html.parser")
    cells = [[cell.text for cell in row("td")] for row in table.tbody("tr")]
    rows = results.table("performance", quantity="y", a=3)
    assert cells[2] == [
        "3",
        *(f"{m:.2f} ({e:.2f})" for m, e in rows[["mean", "mean_mcse"]].to_numpy()),
    ]
    assert [cell["colspan"] for cell in table.tr("th")] == ["1", "3", "3"]
    if shutil.which("pdflatex"):
        document = (
            r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{y}\end{document}"
        )
        directory = shutil.copytree(
            results.directory / "exhibits", results.directory.parent / "tex"
        )
        subprocess.run(
            ["pdflatex", "-halt-on-error", "-jobname=x", document], cwd=directory, check=True
        )


def test_source_archive_rerun_reproduces_estimates(reported, tmp_path):
    results, page = reported
    copy = shutil.copytree(results.directory / "source", tmp_path / "source")
    *_, command = (copy / "rerun.sh").read_text().splitlines()
    assert command == 'irtsim run study.yaml --config results=rerun "$@"' and command[:-5] in page
    rerun = Project(copy / "study")
    rerun.results = rerun.directory / "rerun/demo"
    rerun.run(results=str(rerun.results.parent))
    pd.testing.assert_series_equal(
        rerun.read_table("replications")["estimate"], results.table("replications")["estimate"]
    )
    pins = (copy / "requirements.txt").read_text().split()
    assert f"numpy=={np.__version__}" in pins and not any(
        pin.startswith(("irtsim", "pytest")) for pin in pins
    )
    (wheel,) = copy.glob("*.whl")
    assert {"irtsim/_workflow/Snakefile", "irtsim/study/report/page.js"} <= {
        *zipfile.ZipFile(wheel).namelist()
    }


def test_source_archive_omits_hidden_files(tmp_path):
    project = make_project(tmp_path)
    (tmp_path / ".secret").write_text("1")
    (tmp_path / "analysis.py").write_text(ANALYSIS_CODE.replace("unit.txt", ".secret"))
    results, page = project.build_report(
        STUDY | {"simulate": STUDY["simulate"] | {"replications": 2}}
    )
    assert not list(results.directory.glob("source/**/.secret")) and ">.secret<" in page


def test_axis_limits_exclude_outlying_condition():
    values = np.array([0.1, 0.12, 0.2, 0.25, 0.3, 40.0])
    low, high = compute_axis_limits(
        values, values * 0.9, values * [1, 900, 1, 1, 1, 1], None, False
    )
    assert 0 < low < 0.09 and 0.3 < high < 0.5


def test_axis_limits_include_a_distant_value_only_if_it_is_precise():
    values = np.array([-0.33, -0.04, 0.0, 0.0, 0.01, 0.01, 0.02, 0.04])
    for half_width, is_included in ((0.02, True), (0.3, False)):
        half_widths = np.array([half_width, *[0.02] * 7])
        low, _ = compute_axis_limits(values, values - half_widths, values + half_widths, 0, False)
        assert (low < -0.33) == is_included


def test_interval_bounded_measure_stays_in_range():
    counts = {"n_forms": 2, "n_used": 4, "n_values": 4, "n_truths": 4}
    rows = pd.DataFrame([counts | {"estimate_min": 0.6, "estimate_max": 1}])
    assert compute_interval(rows.assign(rmse=1.0, rmse_mcse=0.6), "rmse")[0] > 0
    assert np.ravel(compute_interval(rows.assign(mean=0.9, mean_mcse=0.1), "mean")).tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tables": {"name": "t", "quantity": "y", "down": "c"}}, "no factor 'c'"),
        ({"settings": {"n_items": 5, "target_rho": 7}}, r"^(?!.*calibrations).*target_rho"),
    ],
)
def test_plan_invalid_entry_is_named_in_error(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        make_project(tmp_path).make_plan(STUDY | change)
