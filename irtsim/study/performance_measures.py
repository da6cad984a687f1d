"""The measures of performance, and the default levels of tests and intervals."""

import numpy as np

from irtsim.arrays import Floats

ALPHA = 0.05
"""The default `simulate.significance_level`. Intervals always have the level 1 − ALPHA."""
MEASURES = (
    "mean",
    "median",
    "bias",
    "empirical_se",
    "model_se",
    "rmse",
    "median_abs_error",
    "coverage",
    "rejection_rate",
    "mse",
    "relative_bias",
    "rms_bias",
    "power",
    "type_i_error",
)
REJECTION_RATES = ("rejection_rate", "power", "type_i_error")
"""Over all tests, over those whose null hypothesis is false, and over those where it is true."""
OF_SUMMARIES = ("mean", "median", "bias", "empirical_se", "relative_bias", "rms_bias")
"""The measures that `keep: summaries` can give."""
ZERO_TOLERANCE = 1e-9
"""A true value below this magnitude is 0. Truths from quadrature carry rounding error."""


def get_rejections(p_value: Floats, significance_level: float | Floats = ALPHA) -> Floats:
    """Return 1 where `p_value` is significant, 0 where it is not, and NaN where it is NaN."""
    return np.where(np.isnan(p_value), np.nan, p_value <= significance_level)
