"""The bias of the worst item, for a bound in `solve` that must hold for every item.

Bias pooled over items cancels. So does the bias of an item number pooled over forms, as each form
has other items. An item is therefore one index of one form.
"""

import numpy as np
import pandas as pd

from irtsim.arrays import Floats
from irtsim.errors import InputError
from irtsim.study.performance_measures import ALPHA, ZERO_TOLERANCE
from irtsim.study.spec.result_queries import Question
from irtsim.study.summaries.intervals import compute_critical_value
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.row_grouping import GROUP, as_text, read_whole_cells, to_floats

_ITEM = [*GROUP, "form", "index"]


def get_magnitude_limits(value: Floats, lower: Floats, upper: Floats) -> pd.DataFrame:
    """Return |value|, and the range of |x| over the interval from `lower` to `upper`."""
    return pd.DataFrame(
        {
            "value": np.abs(value),
            "lower": np.maximum(lower, -upper).clip(0),
            "upper": np.maximum(upper, -lower),
        }
    )


def get_worst_item_bias(
    question: Question, conditions: pd.DataFrame, results: StudyResults
) -> pd.DataFrame:
    """Return `value`, `lower` and `upper` for each of `conditions`, or NaN for a scalar quantity.

    The value is the largest absolute bias under `at_most`, and the smallest under `at_least`. One
    item can show that the bound is missed, so that limit has Bonferroni's correction. Showing that
    all items meet it is an intersection-union test, which needs none.
    """
    keys = conditions[list(map(results.column, GROUP))].set_axis(GROUP, axis=1).astype(object)
    items = _summarise_items(str(question.quantity), results)
    items = items.astype(dict.fromkeys(GROUP, object)).merge(
        keys.assign(condition=np.arange(len(keys))), on=GROUP
    )
    count, bias, error_sd = (to_floats(items[name]) for name in ("n", "bias", "error_sd"))
    if len(items) and not (items["has_fixed_truth"].all() and count.max() > 1):
        raise InputError(
            f"a bound on {question.measure} holds for every item, which needs several replications "
            f"with the same true values of {question.quantity}. Bound rmse instead"
        )
    mcse = error_sd / np.sqrt(count)
    if question.measure == "relative_bias":
        magnitude = np.abs(to_floats(items["truth"]))
        if (magnitude < ZERO_TOLERANCE).any():
            raise InputError(f"relative_bias is undefined where {question.quantity} is truly 0")
        bias, mcse = bias / magnitude, mcse / magnitude

    item_count = to_floats(items.groupby("condition")["n"].transform("size"))
    separate = compute_critical_value(count) * mcse
    simultaneous = compute_critical_value(count, ALPHA / item_count) * mcse
    is_upper_bound = question.at_most is not None
    below, above = (simultaneous, separate) if is_upper_bound else (separate, simultaneous)
    limits = pd.DataFrame(
        {
            "value": np.abs(bias),
            "lower": np.nan_to_num(np.abs(bias) - below).clip(0),
            "upper": np.nan_to_num(np.abs(bias) + above, nan=np.inf),
        }
    )
    worst = limits.groupby(items["condition"]).agg("max" if is_upper_bound else "min")
    return worst.reindex(range(len(conditions)))


def _summarise_items(quantity: str, results: StudyResults) -> pd.DataFrame:
    """Return each item's `n`, `truth`, `bias`, `error_sd` and `has_fixed_truth`."""
    stored = results.values("form_summaries", [*_ITEM, "n", "mean", "truth", "sd", "error_sd"])
    stored = stored[(stored["quantity"] == quantity) & stored["index"].notna()]
    # A summary has no SD of its truths, but under a constant truth its two SDs are equal.
    is_fixed = np.isclose(to_floats(stored["sd"]), to_floats(stored["error_sd"]), equal_nan=True)
    tables = [stored.assign(has_fixed_truth=is_fixed)]
    for rows in read_whole_cells(results.path("replications")):
        rows = rows[(rows["quantity"] == quantity) & (rows["status"] == "ok")]
        rows = rows.dropna(subset=["index", "truth"])
        by_item = rows.assign(error=rows["estimate"] - rows["truth"]).groupby(_ITEM, dropna=False)
        summary = by_item.agg(
            n=("error", "count"),
            mean=("estimate", "mean"),
            truth=("truth", "mean"),
            truth_sd=("truth", "std"),
            error_sd=("error", "std"),
        )
        summary["has_fixed_truth"] = summary["truth_sd"].fillna(0) < ZERO_TOLERANCE
        tables.append(as_text(summary.reset_index()))
    items = pd.concat(tables, ignore_index=True)
    return items.assign(bias=items["mean"] - items["truth"]).dropna(subset="bias")
