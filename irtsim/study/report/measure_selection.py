"""Which measures of which quantities a report shows, and what each of them leaves out."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest

import numpy as np
import pandas as pd

from irtsim.arrays import Floats, Mask
from irtsim.study.performance_measures import REJECTION_RATES
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.summaries.intervals import get_denominator_column
from irtsim.study.summaries.item_counts import count_item_estimates
from irtsim.study.summaries.measures import divide_or_nan
from irtsim.study.summaries.rivals import QUANTITY
from irtsim.study.summaries.row_grouping import RUN, to_floats
from irtsim.study.summaries.selection import add_failed_conditions
from irtsim.study.summaries.type_i_error import match_type_i_errors
from irtsim.study.text_formatting import format_count

MIN_REPLICATIONS = 10
_MEASURE_ORDER = ("power", "type_i_error", "rejection_rate", "rms_bias", "bias", "rmse", "coverage")


def read_performance(labels: ReportLabels) -> pd.DataFrame:
    """Return the performance table with its failed conditions, and columns that the report needs.

    `_cell`, `_analysis` and `_method` keep their values when rivals are folded.
    `_has_inflated_size` marks a power whose Type I error rate is inflated, and `_rate_name` names
    that rate. `_item_count` and `_lost_item_count` count the item estimates that are due and lost,
    also for a scalar that is computed from a vector. `_dropped_person_mean` is the mean number of
    persons that the analysis left out of a data set.
    """
    results = labels.results
    table = add_failed_conditions(results.frame("performance"), results).reset_index(drop=True)
    matched = match_type_i_errors(table, results, simultaneous=True)
    counts = count_item_estimates(table, results)
    return table.assign(
        _cell=table["cell"],
        _analysis=table["analysis"],
        _method=table[labels.method],
        _has_inflated_size=matched["is_inflated"].fillna(False).astype(bool),
        _rate_name=matched["rate_name"],
        _dropped_person_mean=_get_dropped_person_means(table, labels),
        _item_count=counts["_due"],
        _lost_item_count=counts["_lost"],
    )


def _get_dropped_person_means(performance: pd.DataFrame, labels: ReportLabels) -> pd.Series:
    is_person_count = [
        (built_in := labels.get_built_in(study, analysis)) is not None
        and quantity == built_in.dropped_person_quantity
        for study, analysis, quantity in performance[QUANTITY].to_numpy()
    ]
    means = performance[labels.results.column("mean")].where(np.array(is_person_count, bool))
    return means.groupby([performance[name] for name in RUN]).transform("max").fillna(0)


def select_views(performance: pd.DataFrame, labels: ReportLabels) -> tuple[list[View], list[View]]:
    """Return the leading views, taken in turn from each analysis, and then all the others."""
    available = _list_available_views(performance, labels)
    queues = []
    for key in sorted(available, key=lambda key: bool(labels.get_built_in(*key))):
        built_in, candidates = labels.get_built_in(*key), available[key]
        # The bias pooled over items can cancel, so it leads only where `rms_bias` is not known.
        queue = [
            view
            for view in candidates
            if view.measure != "bias" or view._replace(measure="rms_bias") not in candidates
        ]
        if labels.options.quantities is not None:
            queue = [view for view in queue if view.quantity in labels.options.quantities]
        elif built_in and built_in.headline:
            queue = [
                view for pair in built_in.headline for view in queue if view[2:] == pair
            ] or queue
        queues.append(queue)
    leading = [view for view in chain(*zip_longest(*queues)) if view]
    leading = leading[: labels.options.max_performance]
    # The others may be too many to draw, so every quantity gets one view before any gets two.
    view_counts, ranks = Counter[tuple[str, ...]](), {}
    for view in chain(*available.values()):
        if view not in leading:
            view_counts[view[:3]] += 1
            ranks[view] = view_counts[view[:3]]
    return leading, sorted(ranks, key=ranks.__getitem__)


def _list_available_views(
    performance: pd.DataFrame, labels: ReportLabels
) -> dict[tuple[str, str], list[View]]:
    """Return the views that have values, by study and analysis."""
    has_value = pd.DataFrame(
        {
            name: performance[labels.results.column(name)].notna()
            for name in (*_MEASURE_ORDER, "mean")
        }
    )
    # The plain rejection rate is shown only where it is neither power nor a Type I error rate.
    has_value["rejection_rate"] &= ~has_value["power"] & ~has_value["type_i_error"]
    by_quantity = has_value.groupby([performance[name] for name in QUANTITY], sort=False).any()
    available: dict[tuple[str, str], list[View]] = {}
    for (study, analysis, quantity), flags in zip(
        by_quantity.index, by_quantity.to_numpy(), strict=True
    ):
        is_requested = quantity in (labels.options.quantities or ())
        if quantity in labels.get_bin_labels(study, analysis) and not is_requested:
            continue
        measures = list(by_quantity.columns[flags])
        # The mean, which comes last, is shown only if no other measure is.
        available.setdefault((study, analysis), []).extend(
            View(study, analysis, quantity, measure) for measure in measures[:-1] or measures
        )
    return available


def select_view_rows(view: View, performance: pd.DataFrame) -> pd.DataFrame:
    return performance[(performance[QUANTITY] == list(view[:3])).all(axis=1)]


def select_applicable_rows(rows: pd.DataFrame, measure: str, labels: ReportLabels) -> pd.DataFrame:
    """Return the rows that have `measure`, or lack it because every replication failed."""
    column = labels.results.column
    has_value = rows[column(measure)].notna()
    if measure == "rejection_rate":
        has_value &= rows[column("power")].isna() & rows[column("type_i_error")].isna()
    return rows[has_value | (rows["n_used"] == 0)]


def list_varying_factors(rows: pd.DataFrame, study: str, labels: ReportLabels) -> list[str]:
    """Return the factors that differ between some rows of a study, with sample size and method."""
    names = [*labels.results.factors[study], "n_persons", labels.method]
    return [name for name in names if name in rows and rows[name].nunique(dropna=False) > 1]


def _count_usable_values(rows: pd.DataFrame, measure: str) -> Floats:
    """Count the values behind `measure`. A test that counts toward another rate is not lost."""
    column = get_denominator_column("rejection_rate" if measure in REJECTION_RATES else measure)
    return np.nan_to_num(to_floats(rows[column]))


def get_lost_shares(rows: pd.DataFrame, measure: str) -> Floats:
    """Return the share of each row's due values, replications or item estimates, that is lost."""
    used_count, attempt_count, values, lost_values = (
        np.nan_to_num(to_floats(rows[name]))
        for name in ("n_used", "n_attempted", "n_values", "n_values_lost")
    )
    # A failed replication would have given as many values as the others did on average.
    due = divide_or_nan(values + lost_values, used_count) * attempt_count
    return 1 - np.nan_to_num(divide_or_nan(_count_usable_values(rows, measure), due))


def mark_few_replications(rows: pd.DataFrame, measure: str) -> Mask:
    """Mark the rows that lost over half their values, or were left under `MIN_REPLICATIONS`."""
    usable = np.fmin(_count_usable_values(rows, measure), to_floats(rows["n_used"]))
    is_few = usable < np.fmin(MIN_REPLICATIONS, to_floats(rows["n_attempted"]))
    return np.asarray(is_few | (get_lost_shares(rows, measure) > 0.5))


def describe_losses(rows: pd.DataFrame, measure: str) -> str:
    """Say how many replications and item estimates `measure` leaves out, or return ""."""
    if "_cell" in rows:
        # `Rivals.fold` repeats a built-in's row at each level of `simulate.parameters`.
        rows = rows.drop_duplicates(["study", "_cell", "n_persons", "_analysis", "_method"])
    values, lost_values = (np.nan_to_num(to_floats(rows[n])) for n in ("n_values", "n_values_lost"))
    is_vector = values + lost_values > to_floats(rows["n_used"])
    incomplete = values - _count_usable_values(rows, measure)
    lost_replications = to_floats(rows["n_failed"]) + np.where(is_vector, 0, incomplete)
    due_items, lost_items = np.where(is_vector, [values + lost_values, lost_values + incomplete], 0)
    if "_item_count" in rows:
        due_items = np.where(is_vector, due_items, to_floats(rows["_item_count"]))
        lost_items = np.where(is_vector, lost_items, to_floats(rows["_lost_item_count"]))
    sentences = []
    if lost_replications.any():
        count = _describe_count(lost_replications, to_floats(rows["n_attempted"]), "replication")
        sentences.append(f"{count[0]} gave no value{count[1]}.")
    if lost_items.any():
        count = _describe_count(lost_items, due_items, "item estimate")
        scope = " in the other replications" if sentences else ""
        sentences.append(f"{count[0]}{scope} had to be left out{count[1]}.")
    if sentences and "_cell" in rows and len(rows.drop_duplicates(["_analysis", "_method"])) > 1:
        sentences.append("Each method is counted separately.")
    return " ".join([*sentences, *describe_dropped_persons(rows)])


def describe_dropped_persons(rows: pd.DataFrame) -> Iterator[str]:
    """Yield a sentence if an analysis left persons out, given rows of `read_performance`."""
    if "_dropped_person_mean" not in rows or not rows["_dropped_person_mean"].any():
        return
    means, person_counts = to_floats(rows["_dropped_person_mean"]), to_floats(rows["n_persons"])
    worst = (means / person_counts).argmax()
    mean = float(f"{means[worst]:.3g}")
    scope = "On average" if np.ptp(means) == 0 else "In the worst condition, on average"
    yield (
        f"{scope} {mean:,g} of a data set's {person_counts[worst]:,.0f} persons had no "
        "responses, and were left out."
    )


def _describe_count(lost: Floats, due: Floats, unit: str) -> tuple[str, str]:
    """Return such as "6 of 20 replications", and the largest share of one condition in brackets."""
    largest_share = 100 * np.nanmax(divide_or_nan(lost, due))
    share = f"{largest_share:.0f}%" if 10 <= largest_share <= 99 else f"{largest_share:.3g}%"
    share = f"{largest_share:.2g}%" if largest_share < 10 else share
    bracket = f" (up to {share} in one condition)" if len(lost) > 1 else f" ({share})"
    return f"{int(lost.sum()):,} of {format_count(int(due.sum()), unit)}", bracket
