"""The output of one study with unusual labels and failures, run through the whole workflow."""

import html
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from study_harness import run_study

from irtsim import InputError
from irtsim.study.report.build import write_report
from irtsim.study.spec.load import load_design

LABEL = "=<script>$\\x_%&|$"
STUDY = f"""
name: awkward
seed: 3
description: <img src=x> $\\hat{{b}}$ {{wildcard}}
exhibits: mine.py:exhibits
figures: {{max_performance: 2, max_trajectories: 1}}
settings: {{n_items: 10, c_bounds: [0.2, 4], n_iter: 60}}
factors:
  test: [{{label: '{LABEL}', model: rasch}}, {{label: plain, model: 2pl}}]
  target_rho: [0.7, 0.99]
forms: 2
calibrations:
  eqc: {{algorithm: eqc}}
  sac: {{algorithm: sac, c_init: eqc, replications: 3}}
compare: [[eqc, sac]]
simulate: {{n_persons: 50, replications: 6, analyses: ["mine.py:analyse"]}}
"""
USER_CODE = """
from irtsim import Estimate
from irtsim.study.report.parts import Section, Table

def analyse(data):
    if data.replicate == 2:
        raise ValueError("<b>singular</b>")
    return {"../$mean$": Estimate(data.theta.mean(), truth=0)}

def exhibits(results):
    scales = results.table("calibrations", ["c_star"], arm="eqc", status="ok")
    yield Section("Read this first", ["<i>Four</i> scales.", Table("scales", scales)], opens=True)
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    project_directory = tmp_path_factory.mktemp("awkward")
    (project_directory / "study.yaml").write_text(STUDY)
    (project_directory / "mine.py").write_text(USER_CODE)
    run_study(project_directory, "study.yaml")
    return project_directory / "results/awkward"


@pytest.fixture(scope="module")
def page(results):
    return (results / "report.html").read_text("utf-8")


def read_table(results, name):
    return pd.read_parquet(results / f"tables/{name}.parquet")


def test_write_report_opening_exhibit_precedes_every_standard_section(page):
    assert re.findall("<h2>(.*)</h2>", page) == [
        *("Read this first", "Findings", "Performance", "Tables for a paper", "Failures"),
        *("Feasibility", "Reliabilities", "Convergence", "Agreement", "Trajectories", "Design"),
        *("Methods", "Provenance"),
    ]


def test_render_page_refers_to_no_other_file(page):
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert {address[:5] for address in addresses} == {"data:", "#sect"}


def test_render_markup_in_user_text_is_escaped(page, results):
    for text in (LABEL, "<img src=x> $\\hat{b}$ {wildcard}", "<b>singular</b>", "<i>Four</i>"):
        assert html.escape(text) in page
        assert text not in page
    assert "'" + LABEL in set(pd.read_csv(results / "tables/convergence.csv")["test"])
    assert (results / "figures/mine_py_analyse_mean_bias.pdf").exists()


def test_write_report_infeasible_cells_and_failed_runs_are_counted(page):
    assert "For arm sac, the target is out of reach for some form in 2 of 4 cells" in page
    assert "succeeded in 4 of 8 runs" in page
    assert "clustered by form" in page
    assert "most often with target 0.99 (4 of 4)" in page
    assert "24 analysis runs, of which 4 failed" in page


def test_summarise_study_summaries_match_stored_rows(results):
    runs = read_table(results, "calibrations").query("test == 'plain' and target_rho == 0.7")
    cell = f"cell == '{runs['cell'].iloc[0]}'"
    eqc, sac = (runs.query("arm == @arm", local_dict={"arm": arm}) for arm in ("eqc", "sac"))

    row = read_table(results, "convergence").query(f"{cell} and arm == 'sac'").iloc[0]
    assert row["n_runs"] == 6
    assert row["max_abs_error"] == pytest.approx((sac["population_rho"] - 0.7).abs().max())
    sac_runs = read_table(results, "sac_replication").query(cell)
    assert list(sac_runs["sd_c_star"]) == pytest.approx(list(sac.groupby("form")["c_star"].std()))
    assert list(sac_runs["c_eqc"]) == list(eqc["c_star"])
    row = read_table(results, "agreement").query(cell).iloc[0]
    assert (row["n_pairs"], row["n_agree"]) == (6, 6)
    assert row["mean_c_sac"] == pytest.approx(sac["c_star"].mean())

    by_form = read_table(results, "replications").query(cell).groupby("form")["estimate"].mean()
    row = read_table(results, "performance").query(cell).iloc[0]
    assert (row["n_attempted"], row["n_failed"], row["n_forms"]) == (12, 2, 2)
    assert (row["bias"], row["bias_mcse"]) == pytest.approx((by_form.mean(), by_form.sem()))


def test_run_snakemake_report_option_includes_figures(results):
    run_study(results.parents[1], "study.yaml", "--report", "workflow.html")
    assert "trajectories.png" in (results.parents[1] / "workflow.html").read_text("utf-8")


def test_run_edited_figure_option_rebuilds_only_the_report(results, tmp_path):
    """In a copy, as `cp -a *` makes it: without Snakemake's ignore_metadata."""
    ignore_metadata = shutil.ignore_patterns(".snakemake")
    project_directory = Path(
        shutil.copytree(results.parents[1], tmp_path / 'a "copy" {1}', ignore=ignore_metadata)
    )
    (project_directory / "study.yaml").write_text(
        STUDY.replace("max_trajectories: 1", "max_trajectories: 0")
    )
    shards = set(project_directory.glob("results/**/store/**/*.parquet"))
    run_study(project_directory, "study.yaml")
    assert shards and shards == set(project_directory.glob("results/**/store/**/*.parquet"))
    assert not (project_directory / "results/awkward/figures/trajectories.png").exists()
    assert "<h2>Trajectories" not in (project_directory / "results/awkward/report.html").read_text(
        "utf-8"
    )


def test_write_report_removed_exhibit_deletes_its_files(results, tmp_path):
    copy = Path(shutil.copytree(results, tmp_path / "copy"))
    assert len(pd.read_csv(copy / "exhibits/scales.csv")) == 4
    write_report(copy)
    assert not list(copy.glob("exhibits/scales.*"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", r"hook\.py, line 4: ZeroDivisionError"),
        ("return None", "must return"),
        ("return {'a': 1}", "must return"),
        ("return Section('a', 'text')", "needs a list"),
        ("return Section('a', [Table('../up', results.cells)])", "cannot name a file"),
        ("return Section('a', [Table('t', results.cells)] * 2)", "two Tables"),
        ("return Section('a', [Table('t', results.cells.assign(x=[1, 'a'] * 2))])", "simple type"),
    ],
)
def test_write_report_invalid_exhibit_raises_input_error(results, tmp_path, body, message):
    imports = "from irtsim.study.report.parts import Section, Table"
    (tmp_path / "hook.py").write_text(f"{imports}\n\ndef exhibits(results):\n    {body}\n")
    design = load_design(
        results.parents[1] / "study.yaml", {"exhibits": f"{tmp_path}/hook.py:exhibits"}
    )
    with pytest.raises(InputError, match=message):
        write_report(shutil.copytree(results, tmp_path / "copy"), design)
