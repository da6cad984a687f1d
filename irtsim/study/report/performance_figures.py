"""The figures of performance, each with the caption that says what it shows and leaves out."""

from collections.abc import Iterable, Iterator
from copy import copy

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtsim.plots.labels import fill_null_levels
from irtsim.study.performance_measures import ALPHA
from irtsim.study.report.figures.axis_limits import compute_axis_limits
from irtsim.study.report.figures.facets import (
    MAX_COLOURS,
    Facets,
    choose_layout,
    plot_facets,
    select_shown_rows,
)
from irtsim.study.report.figures.nested_loop import plot_nested_loop
from irtsim.study.report.figures.zipper import plot_zipper
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_selection import (
    MIN_REPLICATIONS,
    describe_losses,
    list_varying_factors,
    mark_few_replications,
    select_applicable_rows,
)
from irtsim.study.report.parts import Plot, format_list, make_file_name
from irtsim.study.summaries.hypotheses import get_significance_level
from irtsim.study.summaries.intervals import RATES, compute_interval
from irtsim.study.summaries.row_grouping import to_floats
from irtsim.study.summaries.scales import get_measure, transform_measure

MAX_NESTED_CONDITIONS = 1000
MAX_ZIPPER_PANELS = 6
_EXPLANATIONS = {
    "power": "Conditions in which the null hypothesis is true are not shown.",
    "type_i_error": "It counts only the tests whose null hypothesis is true.",
    "rms_bias": "Each item's bias is squared, less the part that is Monte Carlo noise, so biases "
    "of opposite sign do not cancel.",
}


def plot_by_factors(
    view: View, rows: pd.DataFrame, labels: ReportLabels, *, folded: bool = False
) -> Plot:
    measure, results = view.measure, labels.results
    rows, factors, scope = _select_shown_rows(view, rows, labels)
    layout = _choose_layout(rows, factors, labels.options.x, labels)
    rows, held_levels = select_shown_rows(rows, layout, labels)
    value, _ = get_measure(rows, measure, results)
    lower, upper = compute_interval(rows, measure, results.column)
    reference = _get_reference(view, labels)[0]
    limits = compute_axis_limits(value, lower, upper, reference, measure in RATES)
    is_few = mark_few_replications(rows, measure)
    is_few |= transform_measure(rows, measure, results).is_unstable
    figure = plot_facets(
        rows.assign(_lower=lower, _upper=upper, _is_few=is_few),
        results.column(measure),
        layout,
        interval=("_lower", "_upper"),
        label=labels.format_view(view),
        reference=reference,
        limits=limits,
        unreliable_column="_is_few",
        factor_labels=labels,
    )
    title = labels.format_view(view) + labels.format_source(*view[:2])
    notes = [f"{title}, with {1 - ALPHA:.0%} Monte Carlo intervals."]
    notes += _get_common_notes(view, rows, limits, labels)
    if (is_few & ~np.isnan(value)).any():
        notes.append(
            "A hollow mark lost over half its replications or estimates, rests on under "
            f"{MIN_REPLICATIONS} replications, or is dominated by a few extreme ones."
        )
    if np.isnan(value).any():
        notes.append("A cross on the axis is a condition with no usable replication.")
    caption = _join_notes([*notes, scope, held_levels])
    return Plot(get_file_name(view, labels), figure, caption, folded=title if folded else "")


def plot_bias_by_truth(
    view: View, rows: pd.DataFrame, labels: ReportLabels, *, folded: bool = False
) -> Iterator[Plot]:
    """Yield a figure for each true parameter in `rows`, which are of `performance_by_truth`."""
    view = view._replace(measure="bias")
    for parameter, bins in rows.groupby(labels.results.column("true_parameter"), sort=False):
        name = labels.format_true_parameter(str(parameter))
        figure, notes = plot_by_true_value(
            view, bins.reset_index(drop=True), name, labels.format_view(view), labels
        )
        title = f"{labels.format_view(view)}{labels.format_source(*view[:2])}, by {name}"
        summary = (
            f"{title}, with {1 - ALPHA:.0%} Monte Carlo intervals. The items of each condition are "
            "split into fifths by that value, and each fifth is drawn at its mean."
        )
        distinct_bins = bins[~bins.index.duplicated()]  # A built-in rival's rows may be repeated.
        if lost_count := distinct_bins["n_values_lost"].sum():
            due_count = lost_count + distinct_bins["n_truths"].sum()
            summary += f" {lost_count:,} of {due_count:,} item estimates had to be left out."
        plot_name = make_file_name(get_file_name(view, labels), "by", parameter)
        yield Plot(
            plot_name, figure, _join_notes([summary, *notes]), folded=title if folded else ""
        )


def plot_by_true_value(
    view: View, bins: pd.DataFrame, x_name: str, y_label: str, labels: ReportLabels
) -> tuple[Figure, list[str]]:
    """Plot the measure of `view` against the bins' `true_mean`. Return notes for its caption."""
    cells, column, x = labels.results.cells, labels.results.column, "_true_value"
    # The study's other factors are included, so that the figure names their held levels.
    study_factors = list_varying_factors(cells[cells["study"] == view.study], view.study, labels)
    factors = list(dict.fromkeys([*study_factors, *list_varying_factors(bins, view.study, labels)]))
    true_values = [float(f"{value:.3g}") for value in bins[column("true_mean")]]
    bins = fill_null_levels(bins, factors).assign(**{x: true_values})
    axis_labels = copy(labels)
    axis_labels.overrides = labels.overrides | {x: x_name[0].upper() + x_name[1:]}
    layout = _choose_layout(bins, [*factors, x], x, labels)
    bins, held_levels = select_shown_rows(bins, layout, labels)
    lower, upper = compute_interval(bins, view.measure, column)
    reference, y = _get_reference(view, labels)[0], column(view.measure)
    limits = compute_axis_limits(to_floats(bins[y]), lower, upper, reference, view.measure in RATES)
    figure = plot_facets(
        bins.assign(_lower=lower, _upper=upper),
        y,
        layout,
        interval=("_lower", "_upper"),
        label=y_label,
        reference=reference,
        limits=limits,
        factor_labels=axis_labels,
    )
    return figure, list(filter(None, [*_describe_marks(view, bins, limits, labels), held_levels]))


def plot_whole_design(view: View, rows: pd.DataFrame, labels: ReportLabels) -> Iterator[Plot]:
    """Yield a nested-loop plot, if the design has two factors or more and is not too large."""
    rows, factors, scope = _select_shown_rows(view, rows, labels)
    series = labels.method if labels.method in factors else None
    loops = [name for name in factors if name != series and rows[name].nunique() > 1]
    if series and rows[series].nunique() > MAX_COLOURS:
        return
    if len(loops) < 2 or len(rows.drop_duplicates(loops)) > MAX_NESTED_CONDITIONS:
        return
    column, reference = labels.results.column(view.measure), _get_reference(view, labels)[0]
    value = to_floats(rows[column])
    limits = compute_axis_limits(value, value, value, reference, view.measure in RATES)
    figure = plot_nested_loop(
        rows, column, loops, series, labels.format_view(view), reference, limits, labels
    )
    notes = [
        "Nested-loop plot of the whole design. "
        f"{labels.format_view(view)}{labels.format_source(*view[:2])} is "
        "shown for every condition in turn, and the steps below it give that condition's levels.",
        *_get_common_notes(view, rows, limits, labels),
    ]
    if np.isnan(value).any():
        notes.append("A gap is a condition with no usable replication.")
    name = make_file_name(get_file_name(view, labels), "nested loop")
    yield Plot(name, figure, _join_notes([*notes, scope]))


def plot_intervals(view: View, rows: pd.DataFrame, labels: ReportLabels) -> Iterator[Plot]:
    """Yield a zipper plot of normal intervals, unless the estimates have limits of their own."""
    rows, factors, _ = _select_shown_rows(view, rows, labels)
    ranked = rows.dropna(subset="coverage").sort_values("coverage", kind="stable")
    chosen = ranked.iloc[sorted({0, len(ranked) // 2, len(ranked) - 1})]
    selection, held_levels = "conditions of lowest, middle and highest coverage", ""
    if labels.method in factors:
        condition = ["cell", "n_persons"]
        is_worst = (rows[condition] == ranked[condition].iloc[0]).all(axis=1)
        chosen = rows[is_worst].dropna(subset="coverage").head(MAX_ZIPPER_PANELS)
        others = [name for name in factors if name != labels.method]
        held_levels = labels.format_condition(others, chosen.iloc[0].to_dict())
        selection = "condition where a method has its lowest coverage"
        selection += f" ({held_levels})" if held_levels else ""
        factors = [labels.method]
    panels, lower = {}, labels.results.column("lower")
    for row in chosen.to_dict("records"):
        filters = {name: row[name] for name in ("study", "n_persons", "quantity")}
        filters |= {"cell": row["_cell"], "analysis": row["_analysis"], "status": "ok"}
        if pd.notna(row["_method"]):
            filters[labels.method] = row["_method"]
        stored = labels.results.frame("replications", ["estimate", "truth", "se", lower], **filters)
        if stored[lower].notna().any():
            return
        stored = stored.drop(columns=lower).dropna()
        errors = to_floats(stored["estimate"] - stored["truth"])
        panels[labels.format_condition(factors, row)] = (errors, to_floats(stored["se"]))
    caption = (
        f"Zipper plot of the {1 - ALPHA:.0%} intervals for {labels.format_quantity(*view[:3])}"
        f"{labels.format_source(*view[:2])}, in the {selection}. Each line is an interval less the "
        "truth, ranked by how many SEs it is off. Those that miss should be the ones above the "
        "dashed line."
    )
    name = make_file_name(get_file_name(view, labels), "zipper")
    yield Plot(name, plot_zipper(panels, held_levels), caption)


def _choose_layout(
    rows: pd.DataFrame, factors: list[str], x: str | None, labels: ReportLabels
) -> Facets:
    """Rival methods take the colours, so that they stand side by side."""
    colour = labels.method if labels.method in factors else labels.options.colour
    return choose_layout(rows, factors, x, colour, labels.options.panel, labels.method)


def _select_shown_rows(
    view: View, rows: pd.DataFrame, labels: ReportLabels
) -> tuple[pd.DataFrame, list[str], str]:
    """Return the rows to which the measure applies, their factors, and a note on lost levels."""
    factors = list_varying_factors(rows, view.study, labels)
    rows = fill_null_levels(rows, factors)
    applicable, notes = select_applicable_rows(rows, view.measure, labels), []
    for name in factors:
        if (levels := applicable[name].unique()).size < rows[name].nunique():
            names = format_list([labels.format_level(level, name) for level in levels])
            notes.append(f"It exists only where the {labels.format_factor(name)} is {names}.")
    return applicable, factors, " ".join(notes)


def _get_common_notes(
    view: View, rows: pd.DataFrame, limits: tuple[float, float], labels: ReportLabels
) -> list[str]:
    explanation = _EXPLANATIONS.get(view.measure, "")
    return [
        explanation,
        *_describe_marks(view, rows, limits, labels),
        describe_losses(rows, view.measure),
    ]


def _describe_marks(
    view: View, rows: pd.DataFrame, limits: tuple[float, float], labels: ReportLabels
) -> Iterator[str]:
    reference, meaning = _get_reference(view, labels)
    if reference is not None:
        yield f"The dashed line marks {meaning}."
    value = to_floats(rows[labels.results.column(view.measure)])
    if count := int(((value < limits[0]) | (value > limits[1])).sum()):
        yield f"Triangles at the edge stand for values that are off the scale ({count:,} in all)."


def _get_reference(view: View, labels: ReportLabels) -> tuple[float | None, str]:
    """Return the value that the measure should have, if it has one, and its meaning."""
    if view.measure in ("rejection_rate", "type_i_error"):
        level = get_significance_level(labels.results.studies[view.study])
        return level, f"the significance level, {level:g}"
    if view.measure == "coverage":
        return 1 - ALPHA, f"a coverage of {1 - ALPHA:g}"
    return (0.0, "no bias") if view.measure in ("bias", "rms_bias") else (None, "")


def _join_notes(notes: Iterable[str]) -> str:
    return " ".join(filter(None, notes))


def get_file_name(view: View, labels: ReportLabels) -> str:
    study = f"in {view.study}" if len(labels.results.studies) > 1 else ""
    return make_file_name(view.analysis, study, view.quantity, view.measure)
