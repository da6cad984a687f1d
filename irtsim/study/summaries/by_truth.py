"""Bias, RMSE and coverage of item parameters, by the items' true values.

Errors that cancel over all items show here, also when each replication draws new items. The items
of a condition are split into fifths by a quantity's truth, and again by the truth of the same
analysis's `difficulty`, because a slope's bias can depend on its item's difficulty.
"""

import numpy as np
import pandas as pd

from irtsim.arrays import Floats
from irtsim.study.summaries import measures
from irtsim.study.summaries.measures import Codes
from irtsim.study.summaries.row_grouping import (
    GROUP,
    RUN,
    build_groups,
    get_group_codes,
    mark_key_changes,
    to_floats,
)

BIN_COUNT = 5
DIFFICULTY = "difficulty"
_TYPES = (
    dict.fromkeys([*GROUP, "true_parameter"], "str")
    | dict.fromkeys(("n_persons", "true_bin"), "Int64")
    | dict.fromkeys(("true_min", "true_mean", "true_max"), "float")
    | dict.fromkeys(("n_forms", "n_used", "n_values", "n_values_lost"), "Int64")
    | dict.fromkeys(("n_truths", "n_intervals"), "Int64")
    | {name + suffix: "float" for name in ("bias", "rmse", "coverage") for suffix in ("", "_mcse")}
)


def make_empty_table() -> pd.DataFrame:
    return pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)


def summarise_by_truth(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each vector of the replications of whole cells, true parameter and bin."""
    rows = rows[rows["index"].notna() & rows["truth"].notna()]
    if rows.empty:
        return make_empty_table()
    truth, group = to_floats(rows["truth"]), get_group_codes(rows, GROUP)
    table = _summarise_bins(rows, group, truth)
    tables = [table.assign(true_parameter=table["quantity"])]
    is_difficulty = (rows["quantity"] == DIFFICULTY).to_numpy()
    if is_difficulty.any() and not is_difficulty.all():
        item = get_group_codes(rows, [*RUN, "method", "form", "replicate", "index"])
        difficulty = np.full(item.max() + 1, np.nan)
        difficulty[item[is_difficulty]] = truth[is_difficulty]
        is_used = ~is_difficulty & ~np.isnan(difficulty[item])
        if is_used.any():
            table = _summarise_bins(rows[is_used], group[is_used], difficulty[item[is_used]])
            tables.append(table.assign(true_parameter=DIFFICULTY))
    table = pd.concat(tables, ignore_index=True)
    order = np.lexsort((table["true_bin"], table["true_parameter"], table["_group"]))
    return table.iloc[order][list(_TYPES)].astype(_TYPES)


def _assign_bins(group: Codes, values: Floats) -> Codes:
    """Return each value's fifth within its group, from 1. Equal values share a bin."""
    centile = (pd.Series(values).groupby(group).rank() - 0.5) / np.bincount(group)[group]
    return np.asarray(centile * BIN_COUNT, dtype=np.int64) + 1


def _summarise_bins(rows: pd.DataFrame, group: Codes, true_values: Floats) -> pd.DataFrame:
    """Return the measures in each bin of `true_values`, for the groups in which those vary."""
    is_ok = (rows["status"] == "ok").to_numpy()
    binned = rows.assign(_group=group, true_bin=_assign_bins(group, true_values))
    table, bins = build_groups(binned, ["_group", "true_bin"], np.ones(len(rows)), is_ok)
    first_rows = np.unique(bins.group, return_index=True)[1]
    table = table.join(rows[GROUP].iloc[first_rows].reset_index(drop=True))
    error, lower_error, upper_error = (
        np.where(is_ok, to_floats(rows[name]) - to_floats(rows["truth"]), np.nan)
        for name in ("estimate", "lower", "upper")
    )
    errors, truths = bins.with_values(error), bins.with_values(true_values)
    covered = bins.with_values(
        measures.get_coverage_indicators(
            bins, error, to_floats(rows["se"]), lower_error, upper_error
        )
    )
    keys = [bins.group[is_ok], *(rows[n].to_numpy(np.int64)[is_ok] for n in ("form", "replicate"))]
    keys = [key[np.argsort(keys[0], kind="stable")] for key in keys]
    table["n_forms"] = np.bincount(keys[0][mark_key_changes(*keys[:2])], minlength=len(table))
    table["n_used"] = np.bincount(keys[0][mark_key_changes(*keys)], minlength=len(table))
    table["n_values"] = table["n_truths"] = errors.n
    table["n_intervals"] = covered.n
    table["n_values_lost"] = truths.n - errors.n
    table["true_mean"] = truths.mean
    table["true_min"], table["true_max"] = measures.compute_extremes(truths)
    with np.errstate(over="ignore", invalid="ignore"):
        results = {
            "bias": measures.compute_mean(errors),
            "rmse": measures.compute_rms(errors),
            "coverage": measures.compute_proportion(covered),
        }
    for name, (value, mcse) in results.items():
        table[name], table[f"{name}_mcse"] = value, np.where(table["n_used"] > 1, mcse, np.nan)
    return table[table.duplicated("_group", keep=False)]
