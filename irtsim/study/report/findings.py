"""The report's opening: what was studied, what failed, and what the measures show."""

from collections.abc import Iterator, Sequence

import pandas as pd

from irtsim.study.report.by_ability import describe_errors_by_ability
from irtsim.study.report.failure_findings import describe_failures
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_findings import Conditions, SupportingTables, describe_measure
from irtsim.study.report.measure_selection import select_applicable_rows, select_view_rows
from irtsim.study.report.methods import describe_factors
from irtsim.study.report.parts import Part, Section, Table, format_list
from irtsim.study.summaries.effects import split_by_hypothesis

NOTABLE_RELIABILITY_GAP = 0.005
MAX_DESCRIBED_STUDIES = 4
MAX_ADDED_VIEWS = 4


def build_findings_section(
    labels: ReportLabels,
    calibrations: pd.DataFrame,
    performance: pd.DataFrame,
    leading: Sequence[View],
    others: Sequence[View],
) -> Section:
    """`performance` has its rival analyses folded, as the views do."""
    results = labels.results
    parts: list[Part] = [
        *_describe_design(labels, calibrations),
        *describe_failures(labels, calibrations),
        *_describe_data_reliability(labels),
    ]
    tables = SupportingTables(
        results.frame("effects"),
        results.frame("method_differences"),
        labels.rivals.fold(results.frame("performance_by_truth"), labels.method),
    )
    for view in (*leading, *_select_off_nominal(others, performance, labels)):
        parts += describe_measure(view, select_view_rows(view, performance), tables, labels)
    parts += describe_errors_by_ability(performance, labels)
    if leading:
        parts.append(
            "In these findings, “clearly” means beyond Monte Carlo error at the 5% level, with "
            "Bonferroni's adjustment for the number of conditions. A smaller difference may be "
            "real too."
        )
    if len(tables.effects):
        caption = (
            "Each factor's and two-way interaction's share of the variance of a measure over the "
            "conditions, on the scale shown, and the marginal means (with Monte Carlo SEs in "
            "brackets) and medians. Null and non-null conditions are analysed apart. Shares leave "
            "out unstable values, which a few extreme replications dominate. A term is beyond "
            "noise if Monte Carlo error alone would give that much only once in 100."
        )
        heading = "Every factor's effect on every measure"
        parts.append(Table("effects", tables.effects, caption, max_rows=12, folded=heading))
    return Section("Findings", parts)


def _select_off_nominal(
    others: Sequence[View], performance: pd.DataFrame, labels: ReportLabels
) -> list[View]:
    """Return the views that do not lead, but show an inflated Type I error or under-coverage."""
    if labels.options.quantities is not None or not labels.options.max_performance:
        return []

    def is_off_nominal(view: View) -> bool:
        rows = select_applicable_rows(select_view_rows(view, performance), view.measure, labels)
        return any(
            Conditions(view, conditions, is_null, labels).departures.any()
            for is_null, conditions in split_by_hypothesis(rows, view.measure, labels.results)
        )

    candidates = [
        view for name in ("type_i_error", "coverage") for view in others if view.measure == name
    ]
    return list(filter(is_off_nominal, candidates))[:MAX_ADDED_VIEWS]


def _describe_design(labels: ReportLabels, calibrations: pd.DataFrame) -> Iterator[str]:
    studies, names_by_description = labels.results.studies, dict[str, list[str]]()
    for name, study in studies.items():
        names_by_description.setdefault(study["description"], []).append(name)
    for description, names in names_by_description.items():
        if description:
            yield (
                description
                if len(names) == len(studies)
                else f"{format_list(names)}: {description}"
            )
    if len(studies) <= MAX_DESCRIBED_STUDIES:
        yield " ".join(
            describe_factors(name, calibrations[calibrations["study"] == name], labels)
            for name in studies
        )


def _describe_data_reliability(labels: ReportLabels) -> Iterator[str]:
    columns = ["group", "share", "calibrated_rho", "reliability", "before_generate"]
    table = labels.results.values("data_reliability", columns)
    table = table.dropna(subset=["calibrated_rho", "reliability"])
    gap = (table["reliability"] - table["calibrated_rho"]).abs().to_numpy()
    if gap.max(initial=0) > NOTABLE_RELIABILITY_GAP:
        worst = table.iloc[int(gap.argmax())]
        group = f" in the {worst['group']} group" if worst["share"] < 1 else ""
        yield (
            "The reliability of the data is not always that of the calibrated test. At the "
            f"furthest it is {worst['reliability']:.3f}{group}, against "
            f"{worst['calibrated_rho']:.3f}. The section Reliability of the data gives it for "
            "each condition."
        )
    if table["before_generate"].any():
        yield (
            "The study's generate function changed the data after they were drawn. Every "
            "reliability given here is that of the data before that change."
        )
