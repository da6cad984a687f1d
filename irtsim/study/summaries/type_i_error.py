"""The Type I error rate that belongs to a power, and whether it is inflated."""

import numpy as np
import pandas as pd

from irtsim.arrays import Floats, Mask
from irtsim.study.analyses.analysis import DEFAULT_RATE_NAME, NullCounterpart
from irtsim.study.performance_measures import ALPHA
from irtsim.study.summaries.hypotheses import (
    Hypotheses,
    get_analysis_options,
    get_built_in_analysis,
)
from irtsim.study.summaries.intervals import compute_interval
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.row_grouping import to_floats

TOLERATED_RATIO = 1.1
"""Of a Type I error rate to its nominal level: Bradley's (1978) stringent criterion."""
MATCHED_COLUMNS = ["type_i_error", "type_i_error_mcse", "is_inflated", "rate_name"]


def is_inflated(
    rows: pd.DataFrame, results: StudyResults, error_rate: float | Floats = ALPHA
) -> Mask:
    """Mark the performance rows whose Type I error rate exceeds its level beyond Monte Carlo error.

    The rate's 1 − `error_rate` interval must lie above the significance level, and the rate itself
    must exceed `TOLERATED_RATIO` times that level.
    """
    level = Hypotheses(results).get_significance_levels(rows)
    lower, _ = compute_interval(rows, "type_i_error", results.column, error_rate, exact=True)
    rate = to_floats(rows[results.column("type_i_error")])
    return np.asarray((lower > level) & (rate > TOLERATED_RATIO * level))


def match_type_i_errors(
    performance: pd.DataFrame, results: StudyResults, *, simultaneous: bool = False
) -> pd.DataFrame:
    """Return `MATCHED_COLUMNS` for each row of the whole performance table, under its index.

    A row's Type I error rate is that of the same analysis and method:
    1. in the same condition, if some of its tests are null there (the items without DIF);
    2. otherwise the largest among the null conditions that differ from it only in the factors
       that switch the effect on.
    It is missing where the row has no power, or the study has no such null condition. With
    `simultaneous`, `is_inflated` is Bonferroni-adjusted for the null rows of its quantity.
    """
    rate, method = results.column("type_i_error"), results.column("method")
    table = performance.reset_index(drop=True)
    source, rate_names = np.full(len(table), -1), np.full(len(table), DEFAULT_RATE_NAME, object)
    powers = table[table[results.column("power")].notna()]
    nulls = table[table[rate].notna()].sort_values(rate, ascending=False, kind="stable")
    for key, rows in powers.groupby(["study", "analysis", "quantity"], sort=False):
        study, label, quantity = map(str, key)
        analysis = get_built_in_analysis(results.studies[study], label)
        candidates = nulls[(nulls["study"] == study) & (nulls["analysis"] == label)]
        same_quantity = candidates[candidates["quantity"] == quantity]
        factors = [*results.factors[study], "n_persons", method]
        switches = _find_effect_factors(rows, same_quantity, factors)
        shared = [name for name in factors if name not in switches]
        counterpart = NullCounterpart(quantity)
        if analysis:
            options = get_analysis_options(results.studies[study], label)
            counterpart = analysis.get_null_counterparts(**options).get(quantity, counterpart)
        counterparts = candidates[candidates["quantity"] == counterpart.quantity]
        in_condition = _match_rows(rows, counterparts, factors)
        rate_names[rows.index[in_condition >= 0]] = counterpart.rate_name
        in_null_condition = _match_rows(rows, same_quantity, shared)
        source[rows.index] = np.where(in_condition >= 0, in_condition, in_null_condition)
    family_size = to_floats(
        nulls.groupby(["study", "analysis", "quantity"])[rate].transform("size")
    )
    inflated = is_inflated(nulls, results, ALPHA / family_size if simultaneous else ALPHA)
    matched = pd.DataFrame(
        {name: nulls[results.column(name)] for name in MATCHED_COLUMNS[:2]}
        | {"is_inflated": pd.Series(inflated, nulls.index, "boolean")}
    )
    return matched.reindex(source).set_axis(performance.index).assign(rate_name=rate_names)


def _find_effect_factors(
    powers: pd.DataFrame, nulls: pd.DataFrame, factors: list[str]
) -> list[str]:
    """Return the factors of which a change, with the others held, makes a non-null row null."""
    return [
        name
        for name in factors[:-2]  # Neither the sample size nor the method sets the effect.
        if (_match_rows(powers, nulls, [other for other in factors if other != name]) >= 0).any()
    ]


def _match_rows(rows: pd.DataFrame, candidates: pd.DataFrame, on: list[str]) -> pd.Series:
    """Return the index of the first candidate that equals each row in `on`, or −1."""
    firsts = candidates[on].drop_duplicates().rename_axis("_source").reset_index()
    if firsts.empty:
        return pd.Series(np.full(len(rows), -1))
    return rows[on].merge(firsts, on=on, how="left")["_source"].fillna(-1).astype(int)
