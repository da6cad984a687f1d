"""The performance tables, from the per-form summaries that `keep: summaries` stores."""

import numpy as np
import pandas as pd

from irtsim.arrays import Floats, Mask
from irtsim.study.summaries import measures
from irtsim.study.summaries.error_correlation import ErrorCorrelation
from irtsim.study.summaries.item_bias import take_root
from irtsim.study.summaries.measures import Grouped
from irtsim.study.summaries.performance import (
    DENOMINATORS,
    ITEM,
    assign_measures,
    complete_table,
    get_relative_errors,
)
from irtsim.study.summaries.results import left_join
from irtsim.study.summaries.row_grouping import GROUP, RUN, build_groups, get_group_codes, to_floats


def pool_form_summaries(
    forms: pd.DataFrame, by: list[str] = GROUP, linkage: ErrorCorrelation | None = None
) -> pd.DataFrame:
    """Return the measures that the summaries determine, as `summarise_replications` does."""
    attempts = forms.drop_duplicates([*RUN, "form"]).groupby(RUN, sort=False)["n_attempted"]
    group, is_item = get_group_codes(forms, GROUP), forms["index"].notna().to_numpy()
    is_selected = is_item if by == ITEM else ~is_item
    # The row of a whole vector describes its means over items, whose spread is no item's.
    is_vector_row = ((np.bincount(group, is_item) > 0)[group] & ~is_item)[is_selected]
    rows = forms[is_selected]
    count, mean, truth, sd, error_sd = (
        to_floats(rows[name]) for name in ("n", "mean", "truth", "sd", "error_sd")
    )
    table, groups = build_groups(rows, by, count)
    error, estimates = mean - truth, groups.with_values(mean)

    def pool_means(means: Floats, sds: Floats) -> tuple[Grouped, Floats]:
        """Return the forms' means, and the variance about each."""
        variance = np.where(count > 1, sds**2 * measures.divide_or_nan(count - 1, count), 0)
        return groups.with_values(means), variance[~np.isnan(means)]

    def get_single_form_value(column: str) -> Floats:
        return np.where(
            groups.n_forms == 1, groups.with_values(to_floats(rows[column])).mean, np.nan
        )

    has_truth = groups.with_values(error).n[groups.group] > 0
    deviation_sd = np.where(has_truth, error_sd, sd)
    deviations, within_variance = pool_means(np.where(has_truth, error, mean), deviation_sd)
    empirical_se = measures.compute_sd(
        deviations, get_single_form_value("spread_mcse"), within_variance
    )
    # Only a scalar or an item has one truth to divide by, and only if that is constant in a form.
    divisor = np.where(is_vector_row | ~_has_fixed_truth(rows), np.nan, truth)
    relative_error, relative_sd = (
        get_relative_errors(groups, values, divisor) for values in (error, error_sd)
    )
    is_vector = np.bincount(groups.group, is_vector_row, len(table)) > 0
    scalar_mask = np.where(is_vector, np.nan, 1.0)
    results = {
        "mean": measures.compute_mean(*pool_means(mean, sd)),
        "bias": measures.compute_mean(*pool_means(error, error_sd)),
        "empirical_se": (scalar_mask * empirical_se[0], scalar_mask * empirical_se[1]),
        "median": (scalar_mask * get_single_form_value("median"), np.full(len(table), np.nan)),
        "relative_bias": measures.compute_mean(*pool_means(relative_error, relative_sd)),
    }
    table = assign_measures(table, results).assign(
        **dict.fromkeys(DENOMINATORS.values(), 0),
        truth=groups.with_values(truth).mean,
        n_forms=estimates.n_forms,
        n_used=estimates.n,
        n_values=estimates.n,
        n_values_lost=np.bincount(
            groups.group, np.nan_to_num(to_floats(rows["n_values_lost"])), len(table)
        ),
    )
    table["n_truths"] = groups.with_values(error).n
    if by == GROUP:
        vectors = left_join(table[GROUP], _pool_items(forms[is_item]), GROUP)
        for name in ("rms_bias", "rms_bias_mcse", "n_values", "n_truths"):
            table[name] = np.where(is_vector, to_floats(vectors[name]), table.get(name, np.nan))
    if linkage:
        influences = {"mean": mean, "bias": error, "empirical_se": deviation_sd}
        influences["relative_bias"] = relative_error
        table.index = pd.Index(linkage.add_groups(rows, groups, influences))
    return complete_table(table, attempts.sum().reset_index(), by)


def _has_fixed_truth(rows: pd.DataFrame) -> Mask:
    """Mark the summaries whose estimates and errors have one SD, as under a constant truth."""
    return np.isclose(to_floats(rows["sd"]), to_floats(rows["error_sd"]), rtol=1e-9, equal_nan=True)


def _pool_items(items: pd.DataFrame) -> pd.DataFrame:
    """Return each vector's counts of estimates and its `rms_bias`, whose SE needs several forms."""
    count, mean, truth, error_sd = (to_floats(items[n]) for n in ("n", "mean", "truth", "error_sd"))
    table, groups = build_groups(items, GROUP, count)
    squared_bias = (mean - truth) ** 2 - measures.divide_or_nan(error_sd**2, count)
    truth_varies = np.bincount(groups.group, ~_has_fixed_truth(items), len(table)) > 0
    sample = groups.with_values(np.where(truth_varies[groups.group], np.nan, squared_bias))
    value, mcse = take_root(sample.mean, sample.compute_standard_error(np.full(len(table), np.nan)))
    return table.assign(
        rms_bias=value, rms_bias_mcse=mcse, n_values=groups.n, n_truths=groups.with_values(truth).n
    )
