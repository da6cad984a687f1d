"""Tables for a paper: their entries, labels and footnotes, and whether their LaTeX fits."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from latex_harness import compile_latex
from study_harness import Project

from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_selection import read_performance
from irtsim.study.report.parts import Wide
from irtsim.study.report.wide_tables.defaults import MAX_ENTRIES
from irtsim.study.report.wide_tables.grid import Entry, Grid, Row
from irtsim.study.report.wide_tables.latex import format_latex
from irtsim.study.report.wide_tables.section import build_wide_section
from irtsim.study.summaries.build import summarise_study
from irtsim.study.summaries.results import StudyResults

ANALYSIS = """
import numpy as np
from irtsim import Estimate

def analyse(data):
    effect, is_small = data.cell["effect"], data.cell["n_persons"] == 20
    if is_small and effect and data.replicate == 1:
        raise ValueError("singular")
    # One test in five rejects under the null, and three in five otherwise.
    p_value = 0.01 if data.replicate % 5 < (3 if effect else 1) else 0.5
    slopes = np.array([np.nan if is_small else 1, 2, 3, 4]) + data.theta.mean()
    return {
        "shift": Estimate(effect + data.theta.mean(), truth=effect, p_value=p_value),
        "slopes": Estimate(slopes, truth=np.arange(1.0, 5)),
    }
"""
STUDY = {
    "settings": {"n_items": 4},
    "factors": {"effect": [0, -0.5], "target_rho": [0.4, 0.5]},
    "simulate": {
        "parameters": ["effect"],
        "n_persons": [20, 40],
        "replications": 10,
        "analyses": "mine.py:analyse",
    },
    "figures": {"labels": {"effect": "True effect", "shift": "the shift"}},
    "tables": [
        {"name": "mixed", "quantity": "shift", "measure": "rejection_rate", "across": "effect"},
        {"name": "null", "quantity": "shift", "measure": "rejection_rate", "where": {"effect": 0}},
        {"name": "items", "quantity": "slopes", "measure": "bias", "across": "n_persons"},
        {"name": "large", "quantity": "slopes", "measure": "bias", "where": {"n_persons": 40}},
        {
            "name": "all",
            "quantity": ["shift", "slopes"],
            "measure": ["mean", "rmse"],
            "across": ["effect", "target_rho"],
        },
    ],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("wide"))
    (project.directory / "mine.py").write_text(ANALYSIS)
    project.run(STUDY)
    summarise_study(project.results)
    return StudyResults(project.results)


def build_tables(results, *measures, performance=None, used_names=()):
    """Return the tables by name, with a default one for each of `measures` of `shift`."""
    stored = read_performance(ReportLabels(results))
    views = [View(*stored.iloc[0][["study", "analysis"]], "shift", name) for name in measures]
    performance = stored if performance is None else performance
    section = build_wide_section(ReportLabels(results), stored, views, performance, used_names)
    assert all(isinstance(part, Wide) for part in section.parts), section.parts
    return {part.name.removeprefix("mine_py_analyse_"): part for part in section.parts}


def read_cells(table):
    rows = BeautifulSoup(table.html, "html.parser")("tr")
    return [[cell.text for cell in row(["th", "td"])] for row in rows]


def test_build_wide_section_headline_power_has_only_nonnull_conditions(results):
    table = build_tables(results, "power")["shift_power"]
    assert table.caption == (
        "Power of the shift, by target reliability and sample size (True effect = -0.5)."
    )
    # With 20 persons the failed replication is one that rejects: 5 of 9, against 6 of 10.
    assert read_cells(table) == [
        ["", "Target reliability"],
        ["Sample size", "0.4", "0.5"],
        ["20", "0.556 (0.166)†", "0.556 (0.166)†"],
        ["40", "0.600 (0.155)", "0.600 (0.155)"],
    ]
    assert "† 2 of 40 replications gave no value (up to 10% in one condition)." in table.note


def test_build_wide_section_rejection_rates_are_labelled_by_hypothesis(results):
    tables = build_tables(results)
    assert read_cells(tables["mixed"])[1][-2:] == ["0", "−0.5"]
    assert read_cells(tables["mixed"])[-1][-2:] == ["0.200 (0.126)‡", "0.600 (0.155)"]
    assert tables["mixed"].caption.endswith("by True effect, target reliability and sample size.")
    assert "‡ Type I error rate" in tables["mixed"].note
    assert tables["null"].caption.startswith("Type I error rate of the shift")
    assert "‡" not in tables["null"].html + tables["null"].note


def test_build_wide_section_lost_estimates_are_counted_per_table_with_units(results):
    tables = build_tables(results)
    # 38 replications of 20 persons worked, and each lost one item of four; 40 more lost none.
    assert "2 of 80 replications gave no value" in tables["items"].note
    assert "38 of 312 item estimates" in tables["items"].note and "25%" in tables["items"].note
    assert "For the shift: 2 of 80" in tables["all"].note
    assert all("†" in row[-2] and "†" not in row[-1] for row in read_cells(tables["items"])[2:])
    assert "†" not in tables["large"].html + tables["large"].note


def test_build_wide_section_default_table_repeats_no_table_or_name(results):
    tables = build_tables(results, "rmse", "bias", used_names=["mine_py_analyse_shift_BIAS"])
    (name,) = tables.keys() - {entry["name"] for entry in STUDY["tables"]}
    assert name.startswith("shift_bias_")


def test_build_wide_section_large_design_holds_a_factor_and_says_so(results):
    row = read_performance(ReportLabels(results)).query("quantity == 'shift'").head(1)
    levels = product([0, 1, 2], np.linspace(0.3, 0.9, 150), [20, 40])
    design = pd.DataFrame(levels, columns=["effect", "target_rho", "n_persons"])
    performance = row.drop(columns=list(design)).merge(design, how="cross")
    table = build_tables(results, "bias", performance=performance)["shift_bias"]
    assert len(performance) > MAX_ENTRIES >= table.html.count("text-align:right") > 0
    assert table.caption.endswith("(20 persons).") and table.folded


def test_build_wide_section_single_condition_has_one_table(results):
    performance = read_performance(ReportLabels(results)).query("quantity == 'shift'").head(1)
    table = build_tables(results, "bias", "type_i_error", performance=performance)["headline"]
    assert read_cells(table)[0] == ["Quantity", "Bias", "Type I error rate"]


@pytest.mark.parametrize("options", ["10pt", "12pt", "twocolumn"])
def test_format_latex_study_tables_fit_the_page(results, options, tmp_path):
    tables = build_tables(results, "power", "bias")
    text = compile_latex("\n".join(t.latex for t in tables.values()), tmp_path, options=options)
    for value in read_performance(ReportLabels(results))["rmse"]:
        assert f"{value:.3f}" in text


@pytest.mark.parametrize("seed", range(4))
def test_format_latex_random_grid_fits_and_has_each_entry_once(seed, tmp_path):
    rng = np.random.default_rng(seed)
    vocabulary = ["Mantel–Haenszel", "WWW", "of", "θ", "50%", "x" * 30, "中文", "Maximum", "a_b"]

    def draw_text():
        return " ".join(rng.choice(vocabulary, rng.integers(1, 4)))

    columns = list(product(*([draw_text() for _ in range(n)] for n in rng.integers(1, 5, 2))))
    values = iter(range(100_000, 200_000))
    rows = [
        Row(
            group,
            (draw_text(),),
            tuple(Entry(f"−{next(values) / 1000:.3f}", "(0.01)", "†") for _ in columns),
        )
        for group in (draw_text(), draw_text())
        for _ in range(rng.integers(1, 30))
    ]
    grid = Grid((draw_text(),), columns, rows, "A note. " * 30)
    text = compile_latex(format_latex(grid, "A caption. " * 20, "name"), tmp_path)
    assert all(text.count(entry.value[1:]) == 1 for row in rows for entry in row.entries)
