"""Make a study's report from its tables and provenance."""

import shutil
from pathlib import Path

from irtsim.errors import InputError
from irtsim.study.output_manifest import stage_outputs
from irtsim.study.report import calibration, design, published, simulation
from irtsim.study.report.code_checks import describe_code_checks
from irtsim.study.report.exhibits import run_exhibits
from irtsim.study.report.failures import build_failures_section
from irtsim.study.report.findings import build_findings_section
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.measure_selection import read_performance, select_views
from irtsim.study.report.methods import build_methods_section
from irtsim.study.report.page import render_page
from irtsim.study.report.parts import Part, Section, Table
from irtsim.study.report.planning import build_planning_section
from irtsim.study.report.source_archive import ARCHIVE_DIRECTORY, write_archive
from irtsim.study.report.wide_tables.section import build_wide_section
from irtsim.study.spec.resolved_design import Design
from irtsim.study.summaries.build import write_summary
from irtsim.study.summaries.results import StudyResults
from irtsim.study.user_code.dependencies import CodeRecord, merge_records


def write_report(
    output_directory: str | Path,
    planned_design: Design | None = None,
    png_directory: str | Path | None = None,
) -> CodeRecord:
    """Write report.html, figures/, exhibits/ and source/, and return what the exhibits read.

    `output_directory` must already hold the summary tables. If `png_directory` is given, the
    figures' PNG files are also copied there.
    """
    results = StudyResults(Path(output_directory).absolute())
    with stage_outputs(results.directory, "report_page") as staging_directory:
        exhibit_sections, exhibits_record = list[Section](), CodeRecord()
        if planned_design and planned_design.exhibits:
            exhibit_sections, exhibits_record = run_exhibits(planned_design.exhibits, results)
        _save_tables(results, exhibit_sections, staging_directory)
        analyses_record = CodeRecord.from_provenance(results.provenance.get("analyses_used", {}))
        provenance_parts = describe_code_checks(results, analyses_record)
        if planned_design:
            record = merge_records([analyses_record, exhibits_record])
            provenance_parts += write_archive(
                planned_design, record, staging_directory / ARCHIVE_DIRECTORY
            )
        (staging_directory / "figures").mkdir()
        page = render_page(
            results, _build_sections(results, exhibit_sections, provenance_parts), staging_directory
        )
        (staging_directory / "report.html").write_text(page, encoding="utf-8")
        if png_directory:
            ignore_vector_files = shutil.ignore_patterns("*.pdf", "*.svg")
            shutil.copytree(
                staging_directory / "figures", png_directory, ignore=ignore_vector_files
            )
    return exhibits_record


def _build_sections(
    results: StudyResults, exhibit_sections: list[Section], provenance_parts: list[Part]
) -> list[Section]:
    report_labels, runs = ReportLabels(results), calibration.read_runs(results)
    performance = read_performance(report_labels)
    comparisons = report_labels.rivals.fold(performance, report_labels.method)
    headline_views, other_views = select_views(comparisons, report_labels)
    exhibit_parts = (part for section in exhibit_sections for part in section.parts)
    table_names = [part.name for part in exhibit_parts if isinstance(part, Table)]
    return [
        *(section for section in exhibit_sections if section.opens),
        build_findings_section(report_labels, runs, comparisons, headline_views, other_views),
        build_planning_section(report_labels),
        simulation.build_performance_section(
            report_labels, runs, comparisons, headline_views, other_views
        ),
        build_wide_section(report_labels, performance, headline_views, comparisons, table_names),
        simulation.build_data_reliability_section(report_labels),
        *(section for section in exhibit_sections if not section.opens),
        build_failures_section(results),
        calibration.build_feasibility_section(report_labels, runs),
        calibration.build_reliabilities_section(report_labels),
        calibration.build_convergence_section(results, runs),
        calibration.build_agreement_section(results),
        calibration.build_trajectories_section(report_labels),
        design.build_design_section(results),
        build_methods_section(report_labels, runs, performance),
        design.build_provenance_section(results, provenance_parts),
    ]


def _save_tables(results: StudyResults, sections: list[Section], staging_directory: Path) -> None:
    for table in (part for section in sections for part in section.parts):
        if isinstance(table, Table):
            subdirectory = "tables" if table.name == published.NAME else "exhibits"
            path = staging_directory / subdirectory / f"{table.name}.parquet"
            try:
                write_summary(table.frame, path, results, table.exact)
            except (TypeError, ValueError) as error:
                message = f"each column of {table.name!r} needs its own name and one simple type"
                raise InputError(f"exhibits: {message} ({error})") from error
