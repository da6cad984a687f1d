"""Vertical axis limits that exclude outlying conditions, so that the others stay readable."""

import numpy as np

from irtsim.arrays import Floats

_OUTLIER_SPREADS = 3.0
"""An outlier lies this many times the central 60%'s spread beyond the central 60% of values."""
_PRECISE_MULTIPLE = 5.0
"""A value with a narrow interval is a finding and not noise, so it may lie this much farther."""


def compute_axis_limits(
    values: Floats, low: Floats, high: Floats, reference: float | None, is_rate: bool
) -> tuple[float, float]:
    """Return limits that include `reference` and all `values` but outliers.

    The intervals from `low` to `high` extend the limits by at most half the values' range, or
    the median interval's width if that is larger. A rate is bounded, so it has no outliers.
    """
    is_finite = np.isfinite(values)
    if not is_finite.any():
        return 0.0, 1.0
    finite_values, widths = values[is_finite], (high - low)[is_finite]
    widths = widths[np.isfinite(widths)]
    median_width = float(np.median(widths)) if len(widths) else 0.0
    bottom = np.quantile(finite_values, 0.2, method="higher")
    top = np.quantile(finite_values, 0.8, method="lower")
    spread = max(top - bottom, median_width)
    can_have_outliers = not is_rate and len(finite_values) >= 4 and spread > 0
    max_distance = _OUTLIER_SPREADS * spread if can_have_outliers else np.inf
    distance = np.maximum(bottom - values, values - top)
    is_precise = (high > low) & (high - low < 0.5 * distance)
    max_distances = np.where(is_precise, _PRECISE_MULTIPLE * max_distance, max_distance)
    is_inlier = is_finite & (distance <= max_distances)

    lower, upper = float(values[is_inlier].min()), float(values[is_inlier].max())
    max_extension = max(0.5 * (upper - lower), median_width)
    lower = float(np.nanmin([lower, *np.maximum(low[is_inlier], lower - max_extension)]))
    upper = float(np.nanmax([upper, *np.minimum(high[is_inlier], upper + max_extension)]))
    if reference is not None:
        lower, upper = min(lower, reference), max(upper, reference)
    margin = 0.06 * ((upper - lower) or abs(upper) or 1.0)
    return float(lower - margin), float(upper + margin)
