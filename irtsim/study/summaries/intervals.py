"""The Monte Carlo interval of a measure, which stays within the measure's range."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

from irtsim.arrays import Floats
from irtsim.study.performance_measures import ALPHA, REJECTION_RATES
from irtsim.study.summaries.measures import divide_or_nan
from irtsim.study.summaries.performance import DENOMINATORS
from irtsim.study.summaries.row_grouping import to_floats

RATES = ("coverage", *REJECTION_RATES)
POSITIVE = ("empirical_se", "model_se", "rmse", "mse", "median_abs_error")
SIGNED = ("bias", "relative_bias")
_OF_ERRORS = ("rmse", "mse", "median_abs_error", "relative_bias", "rms_bias")


def get_denominator_column(measure: str) -> str:
    """Return the name of the column that counts the values behind `measure`."""
    return DENOMINATORS.get("bias" if measure in _OF_ERRORS else measure, "n_values")


def compute_critical_value(unit_count: Floats, error_rate: float | Floats = ALPHA) -> Floats:
    """Return Student's two-sided quantile for an SE estimated from `unit_count` units."""
    return np.asarray(stdtrit(np.maximum(unit_count - 1, 1), 1 - error_rate / 2))


def compute_interval(
    rows: pd.DataFrame,
    measure: str,
    get_column: Callable[[str], str] = str,
    error_rate: float | Floats = ALPHA,
    *,
    exact: bool = False,
) -> tuple[Floats, Floats]:
    """Return the limits of the 1 − `error_rate` interval, for performance rows of one quantity.

    Pass `StudyResults.column` as `get_column`, since a factor may have a measure's name.
    With `exact`, a rate gets Clopper and Pearson's interval, which a claim about it needs:
    Wilson's excludes a level of 0.01 after one rejection in twelve.
    """
    names = (measure, f"{measure}_mcse", "n_forms", "n_used", get_denominator_column(measure))
    value, mcse, n_forms, n_used, n_values = (to_floats(rows[get_column(name)]) for name in names)
    critical = compute_critical_value(
        np.where(n_forms > 1, n_forms, np.fmin(n_values, n_used)), error_rate
    )
    if measure in RATES:
        # Wilson's interval at the effective sample size. It has a width at rates of 0 and 1 too.
        critical = np.where(n_forms > 1, critical, ndtri(1 - error_rate / 2))
        variance = value * (1 - value)
        effective_count = np.fmin(n_values, divide_or_nan(variance, mcse**2))
        if exact:
            return _compute_exact_limits(value, effective_count, ndtr(-critical))
        weight = divide_or_nan(critical**2, effective_count)
        centre, half_width = value + weight / 2, np.sqrt(weight * variance + weight**2 / 4)
        return (centre - half_width) / (1 + weight), (centre + half_width) / (1 + weight)
    if measure in POSITIVE:
        factor = np.exp(np.minimum(critical * mcse / np.maximum(value, 1e-300), 50))
        return value / factor, value * factor
    if measure == "rms_bias":
        # The interval is symmetric for the square, whose SE `take_root` has transformed.
        half_width = critical * ((value + mcse) ** 2 - value**2)
        return np.sqrt(np.maximum(value**2 - half_width, 0)), np.sqrt(value**2 + half_width)
    lower, upper = value - critical * mcse, value + critical * mcse
    if measure in SIGNED:
        return lower, upper
    # A quantity whose estimates all lie in [0, 1], [−1, 1] or [0, ∞) is taken to be bounded so.
    minimum = np.fmin.reduce(np.fmin(to_floats(rows["estimate_min"]), value))
    maximum = np.fmax.reduce(np.fmax(to_floats(rows["estimate_max"]), value))
    floor, ceiling = (-1, 1) if minimum >= -1 and maximum <= 1 else (-np.inf, np.inf)
    return np.maximum(lower, 0 if minimum >= 0 else floor), np.minimum(upper, ceiling)


def _compute_exact_limits(rate: Floats, count: Floats, tail: Floats) -> tuple[Floats, Floats]:
    """Return the limits beyond which `rate` in `count` trials has the probability `tail`."""
    successes, failures = rate * count, (1 - rate) * count
    lower = np.where(rate <= 0, 0, betaincinv(successes, failures + 1, tail))
    upper = np.where(rate >= 1, 1, betaincinv(successes + 1, failures, 1 - tail))
    return np.asarray(lower, float), np.asarray(upper, float)
