"""The report's sections on the simulated data: their reliability, and the analyses' performance."""

from collections.abc import Iterator, Sequence

import pandas as pd

from irtsim.reliability import METRICS
from irtsim.study.report.by_ability import plot_errors_by_ability
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_selection import (
    list_varying_factors,
    select_applicable_rows,
    select_view_rows,
)
from irtsim.study.report.methods import describe_sampling_unit
from irtsim.study.report.parts import Part, Section, Table, format_list
from irtsim.study.summaries.results import StudyResults
from irtsim.study.text_formatting import format_count
lazy from irtsim.study.report import performance_figures

MAX_FURTHER_FIGURES = 60
_FIRST_COLUMNS = (
    *("n_used", "n_failed", "mean", "truth", "rms_bias", "bias", "rmse", "coverage"),
    *("power", "type_i_error", "rejection_rate", "median", "empirical_se", "model_se"),
    *("median_abs_error", "mse", "relative_bias"),
)
_WITH_SES = "with Monte Carlo SEs in brackets"


def build_performance_section(
    labels: ReportLabels,
    calibrations: pd.DataFrame,
    performance: pd.DataFrame,
    leading: Sequence[View],
    others: Sequence[View],
) -> Section:
    """`performance` has its rival analyses folded, as the views do."""
    results, parts = labels.results, list[Part]()
    for name, study in results.studies.items():
        if study["simulate"]:
            text = describe_sampling_unit(study, calibrations[calibrations["study"] == name])
            parts.append(text if len(results.studies) == 1 else f"{name}: {text}")
    quantities = set(performance["quantity"])
    if unknown := [name for name in labels.options.quantities or () if name not in quantities]:
        parts.append(
            f"No analysis returned {format_list(unknown)}, which figures.quantities names."
        )
    if labels.options.max_performance:
        parts += _draw_figures(performance, leading, others, labels)
    return Section("Performance", [*parts, *_build_tables(labels), *_describe_precision(labels)])


def _draw_figures(
    performance: pd.DataFrame, leading: Sequence[View], others: Sequence[View], labels: ReportLabels
) -> Iterator[Part]:
    def has_variation(view: View) -> bool:
        rows = select_applicable_rows(select_view_rows(view, performance), view.measure, labels)
        values = rows[labels.results.column(view.measure)]
        return bool(list_varying_factors(rows, view.study, labels)) and values.nunique() > 1

    open_views = list(filter(has_variation, leading))
    folded_views = list(filter(has_variation, others))
    for view in open_views:
        yield performance_figures.plot_by_factors(view, select_view_rows(view, performance), labels)
    by_truth = labels.rivals.fold_keeping_index(
        labels.results.frame("performance_by_truth"), labels.method
    )
    bias_views = {view[:3]: view for view in leading if view.measure in ("bias", "rms_bias")}
    for view in bias_views.values():
        yield from performance_figures.plot_bias_by_truth(
            view, select_view_rows(view, by_truth), labels
        )
    yield from plot_errors_by_ability(performance, labels)
    for analysis in dict.fromkeys(view[:2] for view in open_views):
        analysis_views = [view for view in (*open_views, *folded_views) if view[:2] == analysis]
        first = analysis_views[0]
        yield from performance_figures.plot_whole_design(
            first, select_view_rows(first, performance), labels
        )
        for view in [view for view in analysis_views if view.measure == "coverage"][:1]:
            yield from performance_figures.plot_intervals(
                view, select_view_rows(view, performance), labels
            )
    for view in folded_views[:MAX_FURTHER_FIGURES]:
        rows = select_view_rows(view, performance)
        yield performance_figures.plot_by_factors(view, rows, labels, folded=True)
    if len(folded_views) > MAX_FURTHER_FIGURES:
        yield "The table has further quantities. To draw one, name it in figures.quantities."


def _build_tables(labels: ReportLabels) -> Iterator[Part]:
    results = labels.results
    table = results.frame("performance")
    if table.empty:
        return
    caption = (
        f"Every measure of every quantity, {_WITH_SES}. The counts of truths, intervals and tests "
        "are the denominators of bias and RMSE, of coverage, and of the rejection rate. The counts "
        "used and failed are of replications; values lost are item estimates of used replications."
    )
    yield Table("performance", _put_measures_first(table, results), caption)
    quantities = table[["study", "analysis", "quantity"]].dropna().drop_duplicates().to_numpy()
    meanings = [
        f"{quantity} stands for {labels.format_quantity(study, analysis, quantity)}"
        for study, analysis, quantity in quantities
        if labels.get_built_in(study, analysis)
        and quantity not in labels.get_bin_labels(study, analysis)
    ]
    if meanings:
        yield f"Of the quantities, {'; '.join(dict.fromkeys(meanings))}."
    folded_tables = {
        "method_differences": (
            "Paired differences between methods",
            f"Each measure of method b less that of method a, where both worked, {_WITH_SES}.",
        ),
        "performance_by_truth": (
            "Results by true parameter value",
            f"Bias, RMSE and coverage in each fifth of a condition's items, {_WITH_SES}. Values "
            "lost include those of replications that did not converge.",
        ),
        "performance_by_ability": (
            "Errors of scores by true ability",
            f"Bias, RMSE and coverage of the persons' scores in each bin, {_WITH_SES}. The counts "
            "of truths and intervals are of persons, over the replications used. The first table "
            "has the same results as quantities such as bias_below_-2 and mse_from_-2_to_-1.",
        ),
        "item_performance": (
            "Results for each item",
            f"The same measures for each item, by its position in the form, {_WITH_SES}. With "
            "several forms a position holds a different item in each, whose biases can cancel.",
        ),
    }
    for name, (heading, caption) in folded_tables.items():
        if len(table := results.frame(name)):
            table = _put_measures_first(table, results) if name == "item_performance" else table
            yield Table(name, table, caption, max_rows=12, folded=heading)


def _put_measures_first(table: pd.DataFrame, results: StudyResults) -> pd.DataFrame:
    label_columns = table.columns[: list(table.columns).index("n_forms")]
    columns = [*label_columns, *map(results.column, _FIRST_COLUMNS), *table.columns]
    return table[list(dict.fromkeys(columns))]


def _describe_precision(labels: ReportLabels) -> Iterator[Part]:
    """Say what the stated Monte Carlo SEs would take, and give the table behind that."""
    table = labels.results.frame("required_replications")
    for key, rows in table.groupby(["study", "measure"], sort=False):
        study, measure = map(str, key)
        if not labels.results.studies[study]["simulate"].get("target_mcse"):
            continue
        worst = rows.nlargest(1, "largest_mcse").iloc[0]
        view = View(study, worst["analysis"], worst["quantity"], measure)
        required = format_count(worst["required_replications"], "replication")
        if worst["forms"] > 1:
            required = f"{format_count(worst['required_forms'], 'form')} of {required} each"
        yield (
            f"{labels.format_measure(measure)}: a Monte Carlo "
            f"SE of {worst['target_mcse']:g} in every "
            f"condition takes about {required}. The largest SE is now {worst['largest_mcse']:.2g}, "
            f"for {labels.format_quantity(*view[:3])}{labels.format_source(*view[:2])}."
        )
    if len(table):
        caption = (
            "The forms, and replications of each, that would bring the largest Monte Carlo SE over "
            "the conditions to a target, which simulate.target_mcse sets. They are as uncertain as "
            "the SEs that they are projected from."
        )
        heading = "Replications needed for a given precision"
        yield Table("required_replications", table, caption, max_rows=12, folded=heading)


def build_data_reliability_section(labels: ReportLabels) -> Section:
    results, title = labels.results, "Reliability of the data"
    if results.values("group_reliabilities", ["study"]).empty:
        return Section(title, [])
    table = results.frame("data_reliability")
    metrics = "; ".join(f"{name} is {METRICS[name].prose}" for name in table["metric"].unique())
    caption = (
        "The reliability that each group really has, under its own population, items and booklets, "
        f"as a mean over forms. Of the metrics, {metrics}."
    )
    if table[results.column("before_generate")].any():
        caption += " Where it is marked so, this is the reliability before the generate function."
    label_columns = table.columns[: list(table.columns).index("metric") + 1]
    columns = [*label_columns, *map(results.column, ("reliability", "calibrated_rho")), *table]
    return Section(title, [Table("data_reliability", table[list(dict.fromkeys(columns))], caption)])
