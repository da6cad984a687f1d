"""The performance tables, from stored replications."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from irtsim.arrays import Floats, Mask
from irtsim.study.performance_measures import ALPHA, MEASURES, ZERO_TOLERANCE, get_rejections
from irtsim.study.summaries import measures
from irtsim.study.summaries.error_correlation import ErrorCorrelation
from irtsim.study.summaries.hypotheses import Hypotheses, classify_tests
from irtsim.study.summaries.item_bias import compute_rms_bias
from irtsim.study.summaries.measures import Grouped, Measure
from irtsim.study.summaries.results import left_join
from irtsim.study.summaries.row_grouping import (
    BATCH_ROWS,
    GROUP,
    RUN,
    as_text,
    build_groups,
    get_group_codes,
    mark_key_changes,
    to_floats,
)

NUMERIC_COLUMNS = ("estimate", "truth", "se", "p_value", "lower", "upper")
ITEM = [*GROUP, "index"]
DENOMINATORS = {
    "bias": "n_truths",
    "coverage": "n_intervals",
    "rejection_rate": "n_tests",
    "power": "n_nonnull_tests",
    "type_i_error": "n_null_tests",
}
COUNTS = [
    *("n_forms", "n_attempted", "n_failed", "n_used", "n_values", "n_values_lost"),
    *DENOMINATORS.values(),
]
_VALUE_COLUMNS = [
    *("is_null", *COUNTS, "truth", "estimate_min", "estimate_max"),
    *(name + suffix for name in MEASURES for suffix in ("", "_mcse")),
]


def summarise_replications(
    rows: pd.DataFrame,
    batch_rows: int = BATCH_ROWS,
    by: list[str] = GROUP,
    linkage: ErrorCorrelation | None = None,
    hypotheses: Hypotheses | None = None,
) -> pd.DataFrame:
    """Return one row of measures for each cell, sample size, analysis, method and quantity.

    A vector is pooled over its items, unless `by` is `ITEM`. The index holds the rows' numbers in
    `linkage`. Without `hypotheses`, tests have the default level and are classified by their truth.
    """
    attempts = rows[[*RUN, "form", "replicate"]].drop_duplicates()
    attempt_counts = attempts.groupby(RUN, sort=False).size().reset_index(name="n_attempted")
    rows = rows[rows["index"].notna()] if by == ITEM else rows
    # The measures need many temporary arrays, so they take a few whole groups at a time.
    group = get_group_codes(rows, by)
    batch = np.cumsum(np.bincount(group)) // batch_rows
    tables = [
        _compute_measures(rows[(batch == number)[group]], by, linkage, hypotheses)
        for number in np.unique(batch)
    ]
    table = pd.concat(tables or [_compute_measures(rows, by, None, None)])
    return complete_table(table, as_text(attempt_counts), by)


def _compute_measures(
    rows: pd.DataFrame,
    by: list[str],
    linkage: ErrorCorrelation | None,
    hypotheses: Hypotheses | None,
) -> pd.DataFrame:
    is_ok = (rows["status"] == "ok").to_numpy()
    table, groups = build_groups(rows, by, np.ones(len(rows)), is_ok if by == GROUP else None)
    estimate, truth, se, p_value, lower, upper = (
        np.where(is_ok, to_floats(rows[name]), np.nan) for name in NUMERIC_COLUMNS
    )
    error, index = estimate - truth, to_floats(rows["index"])
    estimates, errors = groups.with_values(estimate), groups.with_values(error)
    indicators = _get_rejection_indicators(table, groups, p_value, truth, hypotheses)
    indicators["coverage"] = measures.get_coverage_indicators(
        groups, error, se, lower - truth, upper - truth
    )
    rates = {name: groups.with_values(values) for name, values in indicators.items()}
    relative_error = get_relative_errors(groups, error, truth)
    # Where the truth changes between forms or replications, its spread is not the estimator's.
    deviation = np.where(errors.n[groups.group] > 0, error, estimate)
    centred, df_correction = centre_within_items(groups, deviation, index)
    # An extreme estimate may overflow when squared; the measure is then infinite or missing.
    with np.errstate(over="ignore", invalid="ignore"):
        sd, sd_mcse = measures.compute_sd(centred, measures.compute_jackknife_se(centred))
        pooled_index = index if by == GROUP else np.full(len(rows), np.nan)
        rms_bias, squared_bias = compute_rms_bias(
            groups, error, truth, rows["form"].to_numpy(np.int64), pooled_index
        )
        results = {
            "mean": measures.compute_mean(estimates),
            "median": measures.compute_median(estimates),
            "bias": measures.compute_mean(errors),
            "empirical_se": (df_correction * sd, df_correction * sd_mcse),
            "model_se": measures.compute_rms(groups.with_values(se)),
            "rmse": measures.compute_rms(errors),
            "median_abs_error": measures.compute_median(errors.with_values(np.abs(errors.values))),
            "mse": measures.compute_mean(errors.with_values(errors.values**2)),
            "relative_bias": measures.compute_mean(groups.with_values(relative_error)),
            "rms_bias": rms_bias,
        } | {name: measures.compute_proportion(sample) for name, sample in rates.items()}
        if linkage:
            squared_residual = np.full(len(rows), np.nan)
            squared_residual[~np.isnan(deviation)] = centred.residuals**2
            influences = indicators | {
                "mean": estimate,
                "median": np.sign(estimate - results["median"][0][groups.group]),
                "bias": error,
                "empirical_se": squared_residual,
                "model_se": se**2,
                "rmse": error**2,
                "median_abs_error": np.sign(
                    np.abs(error) - results["median_abs_error"][0][groups.group]
                ),
                "relative_bias": relative_error,
                "rms_bias": squared_bias,
            }
            table.index = pd.Index(linkage.add_groups(rows, groups, influences))
    counts = _count_replications(rows, groups, is_ok)
    # The items of a single replication say nothing of how replications vary.
    is_single = (counts["n_used"] < 2) & (estimates.n > 1)
    results = {
        name: (value, np.where(is_single, np.nan, mcse)) for name, (value, mcse) in results.items()
    }
    counts |= {DENOMINATORS[name]: sample.n for name, sample in rates.items()}
    is_null, is_nonnull = (
        measures.divide_or_nan(rates[name].n, rates["rejection_rate"].n) == 1
        for name in ("type_i_error", "power")
    )
    minimum, maximum = measures.compute_extremes(estimates)
    return assign_measures(table, results).assign(
        is_null=pd.Series(is_null, table.index, "boolean").where(is_null | is_nonnull),
        truth=groups.with_values(truth).mean,
        n_values=estimates.n,
        n_truths=errors.n,
        estimate_min=minimum,
        estimate_max=maximum,
        **counts,
    )


def _get_rejection_indicators(
    keys: pd.DataFrame,
    groups: Grouped,
    p_value: Floats,
    truth: Floats,
    hypotheses: Hypotheses | None,
) -> dict[str, Floats]:
    """Return, for each rejection rate, 0 or 1 for the tests that it counts and NaN for the rest."""
    level, declared = np.full(len(keys), ALPHA), np.full(len(keys), np.nan)
    has_tests = groups.with_values(p_value).n > 0
    if hypotheses and has_tests.any():
        level[has_tests] = hypotheses.get_significance_levels(keys[has_tests])
        declared[has_tests] = hypotheses.get_declared_nulls(keys[has_tests])
    rejects = get_rejections(p_value, level[groups.group])
    is_null = classify_tests(declared[groups.group], truth)
    return {
        "rejection_rate": rejects,
        "power": np.where(is_null == 0, rejects, np.nan),
        "type_i_error": np.where(is_null == 1, rejects, np.nan),
    }


def _count_replications(rows: pd.DataFrame, groups: Grouped, is_ok: Mask) -> dict[str, Floats]:
    """Count each group's usable forms and replications, and the estimates lost from those.

    The items of a replication that gave no usable estimate are counted once, in `n_failed`.
    """
    order = np.argsort(groups.group, kind="stable")
    group, is_ok = groups.group[order], is_ok[order]
    form, replicate = (rows[name].to_numpy(np.int64)[order] for name in ("form", "replicate"))
    run = np.cumsum(is_first := mark_key_changes(group, form, replicate)) - 1
    is_used = (np.bincount(run, is_ok) > 0)[run]
    stride = form.max(initial=0) + 1
    used_forms = np.unique((group * stride + form)[is_first & is_used]) // stride
    return {
        "n_forms": np.bincount(used_forms, minlength=groups.n_groups).astype(float),
        "n_used": np.bincount(group, is_first & is_used, groups.n_groups).astype(float),
        "n_values_lost": np.bincount(group, is_used & ~is_ok, groups.n_groups).astype(float),
    }


def get_relative_errors(groups: Grouped, error: Floats, truth: Floats) -> Floats:
    """Return error/truth, or NaN throughout a group in which the truth is 0 or changes sign."""
    minimum, maximum = measures.compute_extremes(groups.with_values(truth))
    is_defined = ((minimum > ZERO_TOLERANCE) | (maximum < -ZERO_TOLERANCE))[groups.group]
    relative_errors: Floats = error / np.where(is_defined, truth, np.nan)
    return relative_errors


def centre_within_items(groups: Grouped, values: Floats, index: Floats) -> tuple[Grouped, Floats]:
    """Return `values` less their item's mean, and the factor that corrects an SD for that."""
    if np.isnan(index).all():
        return groups.with_values(values), np.ones(groups.n_groups)
    is_present = ~np.isnan(values)
    stride = int(np.nanmax(index)) + 1
    item, items = pd.factorize(groups.group * stride + np.nan_to_num(index).astype(np.int64))
    counts = np.bincount(item, is_present)
    means = np.bincount(item, np.where(is_present, values, 0)) / np.maximum(counts, 1)
    item_count = np.bincount(items // stride, counts > 0, groups.n_groups)
    centred = groups.with_values(values - means[item])
    return centred, np.sqrt(
        measures.divide_or_nan(np.maximum(centred.n - 1, 0), centred.n - item_count)
    )


def assign_measures(table: pd.DataFrame, results: Mapping[str, Measure]) -> pd.DataFrame:
    """Add a column for each measure, and one for its Monte Carlo SE."""
    columns: dict[str, Floats] = {}
    for name, (value, mcse) in results.items():
        columns |= {name: value, f"{name}_mcse": mcse}
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1)


def complete_table(
    table: pd.DataFrame, attempt_counts: pd.DataFrame, by: list[str]
) -> pd.DataFrame:
    """Add the counts of attempts and failures, and give the columns their order and types."""
    table = left_join(table, attempt_counts, RUN).set_axis(table.index)
    table["n_failed"] = table["n_attempted"] - table["n_used"]
    # A run that raised counts against each quantity. It keeps a row only if there is no quantity.
    is_only_row = ~table.duplicated(RUN, keep=False)
    is_only_row |= table["method"].notna() & ~table.duplicated([*RUN, "method"], keep=False)
    table = table[table["quantity"].notna() | is_only_row].reindex(columns=[*by, *_VALUE_COLUMNS])
    integer_columns = [*COUNTS, *by[len(GROUP) :]]
    return table.astype(dict.fromkeys(integer_columns, "Int64") | {"is_null": "boolean"})
