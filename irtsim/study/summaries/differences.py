"""Differences between rival methods or analyses, on the replications where both worked.

The rivals see the same data, so each measure's difference is taken replication by replication.
RMSE and the empirical SE are roots of means, and enter by their first-order terms.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from irtsim.arrays import Floats
from irtsim.study.performance_measures import ALPHA, get_rejections
from irtsim.study.summaries import measures
from irtsim.study.summaries.hypotheses import Hypotheses
from irtsim.study.summaries.measures import Grouped, Measure
from irtsim.study.summaries.performance import NUMERIC_COLUMNS, centre_within_items
from irtsim.study.summaries.row_grouping import (
    RUN,
    build_groups,
    get_group_codes,
    mark_key_changes,
    to_floats,
)

_QUANTITY = [*RUN, "quantity"]
_MEASURES = ("mean", "bias", "empirical_se", "rmse", "coverage", "rejection_rate", "mse")
_TYPES = (
    dict.fromkeys([*_QUANTITY, "method_a", "method_b"], "str")
    | dict.fromkeys(("n_persons", "n_pairs"), "Int64")
    | {name + suffix: "float" for name in _MEASURES for suffix in ("", "_mcse")}
)
MAX_METHODS = 12
"""With more methods, each is compared with the first only."""


def make_empty_table() -> pd.DataFrame:
    return pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)


def compute_method_differences(
    rows: pd.DataFrame, hypotheses: Hypotheses | None = None
) -> pd.DataFrame:
    """Return each measure of `method_b` less that of `method_a`, from whole cells' replications."""
    rows, tables = rows[rows["method"].notna() & rows["quantity"].notna()], []
    for _, analysis_rows in rows.groupby(["study", "analysis"], sort=False, observed=True):
        level = hypotheses.get_significance_levels(analysis_rows[:1])[0] if hypotheses else ALPHA
        method_codes, methods = pd.factorize(analysis_rows["method"])
        estimands = get_group_codes(analysis_rows, [*_QUANTITY, "form", "replicate", "index"])
        ok_rows = np.flatnonzero(analysis_rows["status"] == "ok")
        # For each method and estimand, the index of its usable row, or −1.
        row_indices = np.full((len(methods), estimands.max() + 1), -1)
        row_indices[method_codes[ok_rows], estimands[ok_rows]] = ok_rows
        for first, second in combinations(range(len(methods)), 2):
            pairs = row_indices[[first, second]]
            pairs = pairs[:, (pairs >= 0).all(axis=0)]
            if pairs.size and (first == 0 or len(methods) <= MAX_METHODS):
                table = _compare_methods(
                    analysis_rows.iloc[pairs[0]], analysis_rows.iloc[pairs[1]], level
                )
                tables.append(table.assign(method_a=methods[first], method_b=methods[second]))
    if not tables:
        return make_empty_table()
    table = pd.concat(tables, ignore_index=True)[list(_TYPES)].astype(_TYPES)
    return table.iloc[np.argsort(get_group_codes(table, _QUANTITY), kind="stable")]


def _compare_methods(
    first: pd.DataFrame, second: pd.DataFrame, significance_level: float
) -> pd.DataFrame:
    """Return the differences between two methods whose rows are aligned."""
    table, pairs = build_groups(first, _QUANTITY, np.ones(len(first)), np.ones(len(first), bool))
    estimate, truth, se, p_value, lower, upper = (
        np.array([to_floats(first[name]), to_floats(second[name])]) for name in NUMERIC_COLUMNS
    )
    error = estimate - truth
    error[:, np.isnan(error).any(axis=0)] = np.nan
    deviations = np.where(pairs.with_values(error[0]).n[pairs.group] > 0, error, estimate)
    centred = np.full_like(deviations, np.nan)
    for side, values in enumerate(deviations):
        sample, df_correction = centre_within_items(pairs, values, to_floats(first["index"]))
        correction = df_correction * np.sqrt(measures.divide_or_nan(sample.n, sample.n - 1))
        centred[side, ~np.isnan(values)] = sample.residuals * correction[sample.group]
    covers = [
        measures.get_coverage_indicators(pairs, *columns)
        for columns in zip(error, se, lower - truth, upper - truth, strict=True)
    ]

    def compare_means(values: Floats) -> Measure:
        return measures.compute_mean(pairs.with_values(values[1] - values[0]))

    with np.errstate(over="ignore", invalid="ignore"):
        differences = {
            "mean": compare_means(estimate),
            "bias": compare_means(error),
            "empirical_se": _compare_roots(pairs, centred**2),
            "rmse": _compare_roots(pairs, error**2),
            "coverage": compare_means(np.array(covers)),
            "rejection_rate": compare_means(get_rejections(p_value, significance_level)),
            "mse": compare_means(error**2),
        }
    run_keys = [pairs.group, *(first[name].to_numpy(np.int64) for name in ("form", "replicate"))]
    table["n_pairs"] = pair_count = np.bincount(pairs.group[mark_key_changes(*run_keys)])
    for name, (value, mcse) in differences.items():
        table[name], table[f"{name}_mcse"] = value, np.where(pair_count > 1, mcse, np.nan)
    return table


def _compare_roots(pairs: Grouped, squares: Floats) -> Measure:
    """Return the difference of two root mean squares, with its SE by the delta method."""
    roots = np.sqrt([pairs.with_values(side).mean for side in squares])
    terms = squares / np.maximum(2 * roots, 1e-300)[:, pairs.group]
    return roots[1] - roots[0], measures.compute_mean(pairs.with_values(terms[1] - terms[0]))[1]
