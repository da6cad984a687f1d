"""Results that a released version wrote must always open. Never regenerate these files."""

import shutil
from dataclasses import astuple
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from study_harness import Project

from irtsim.study.engine.required_units import list_required_units
from irtsim.study.report.build import write_report
from irtsim.study.summaries.build import summarise_study
from irtsim.study.summaries.calibration import summarise_reliabilities
from irtsim.study.summaries.migrations import migrate_design_description, read_design_description
from irtsim.study.summaries.results import StudyResults
from irtsim.study.tables.design_description import describe_design


def copy_stored_results(format_version, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"format_{format_version}", tmp_path / "stored")


def rebuild_report(format_version, tmp_path):
    """Return the stored results with new summaries, and the text of their new report."""
    directory = copy_stored_results(format_version, tmp_path)
    summarise_study(directory)
    write_report(directory)
    return StudyResults(directory), (directory / "report.html").read_text("utf-8")


def test_write_report_format_1_reads_all_rows(tmp_path):
    results, page = rebuild_report(1, tmp_path)
    runs = results.table("calibrations")
    assert runs["status"].tolist() == ["ok", "infeasible"] * 2
    assert runs["population_rho"].dropna().tolist() == pytest.approx([0.6, 0.6], abs=1e-4)
    row_counts = {"items": 10, "trajectories": 40, "replications": 12, "performance": 3}
    assert {name: len(results.table(name)) for name in row_counts} == row_counts
    assert "2 of 4 calibrations succeeded" in page
    assert results.table("items")["item_thresholds"].isna().all()


def test_write_report_format_2_reads_all_rows(tmp_path):
    results, page = rebuild_report(2, tmp_path)
    runs = results.table("calibrations", arm="eqc")
    assert runs["status"].tolist() == ["ok", "ok", "infeasible"]
    assert runs["rho_alpha"][1] == pytest.approx(0.6)
    assert runs["rho_eap"].notna().tolist() == [True, True, False]
    items = results.table("items").head(3)
    assert items["item_family"].tolist() == ["grm", "gpcm", "logistic"]
    assert items["item_thresholds"].map(list).tolist() == [[-1, 1], [0.5, -0.5], [0]]
    row_counts = {"items": 12, "trajectories": 20, "replications": 12, "comparisons": 3}
    assert {name: len(results.table(name)) for name in row_counts} == row_counts
    assert (
        "2 of 4 calibrations succeeded, and 2 failed (2 infeasible). 1 test had no target" in page
    )


def test_write_report_format_4_reads_all_rows(tmp_path):
    results, page = rebuild_report(4, tmp_path)
    assert results.table("items")["upper_asymptote"].tolist() == [0.95] * 5
    assert results.table("replications")["upper"].tolist() == pytest.approx([2, 1, 2 / 3])
    assert results.table("performance")["coverage"].item() == pytest.approx(2 / 3)
    assert "1 of 1 calibration succeeded" in page


def test_write_report_format_3_reads_all_rows(tmp_path):
    results, page = rebuild_report(3, tmp_path)
    row_counts = {"replications": 87, "items": 5, "item_performance": 25, "method_differences": 13}
    assert {name: len(results.table(name)) for name in row_counts} == row_counts
    # At 0.5 the odds are 1, and a tenth of the information is missing.
    assert results.table("data_reliability")["reliability"][0] == pytest.approx(0.9 / 1.9)
    assert "2 of 3 analysis runs (group_difference)" in page
    for sentence in (
        "Difficulties were normal with mean 0 and SD 1, and centred on 0 in each form.",
        "“focal” was 50% of the sample, with abilities normal with mean 0 and SD 0.5.",
        "in the group “focal”, on item 2.",
        "difficulty was shifted by 0.5 on the ability scale",
        "missing completely at random with probability 0.1.",
        "The total score was prorated over missing responses",
    ):
        assert sentence in page


def test_read_design_description_format_3_equals_current_description(tmp_path):
    stored = StudyResults(Path(__file__).parent / "format_3").provenance
    simulate = {"n_persons": 200, "replications": 1, "analyses": ["dif"]}
    settings = dict(stored["studies"]["stored"]["settings"])
    simulate |= settings.pop("simulate")
    design = Project(tmp_path).create_run({"settings": settings, "simulate": simulate}).design
    expected = describe_design(design.studies[0], list_required_units(design))
    migrated = read_design_description(stored, "stored")
    for name in ("scenario", "arms", "populations", "parameter_names", "has_binary_items"):
        assert getattr(migrated, name) == getattr(expected, name)


def test_migrate_design_description_several_values_keeps_all():
    aspects = {
        "arm fixed": ["integrating over the population by quadrature", "of 1.5"],
        "blocks": [4],
        "per person": [2, 3],
        "no booklets": [True],
        "guesses": [True],
        "families": ["logistic"],
    }
    description = migrate_design_description(aspects)
    assert description.arms["fixed"].fixed_scales == (1, 1.5)
    assert description.parameter_names == ("guessing",)
    assert [x and astuple(x) for x in description.scenario.booklets] == [(4, 2), (4, 3), None]


def test_reliabilities_format_3_reads_plausibility_warning_from_message(tmp_path):
    results = StudyResults(copy_stored_results(3, tmp_path))
    warning = (
        "slopes run from 0.10 to 0.30 per SD of ability, where real tests' lie between 0.2 and 4"
    )
    table = pq.read_table(results.path("calibrations"))
    message = pa.array([f"the true reliability is 0.4000, not 0.5; {warning}"])
    table = table.set_column(table.column_names.index("message"), "message", message)
    pq.write_table(table, results.path("calibrations"))
    assert summarise_reliabilities(results)[["n_odd", "first_oddity"]].to_numpy().tolist() == [
        [1, warning]
    ]
