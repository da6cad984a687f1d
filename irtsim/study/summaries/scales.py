"""The scale on which a measure is compared over conditions, and the values that are unstable."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from irtsim.arrays import Floats, Mask
from irtsim.study.summaries.intervals import POSITIVE, RATES, get_denominator_column
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.row_grouping import to_floats

LARGEST_VALUE = 1e150
"""A larger value or SE would overflow when squared, and counts as missing."""
UNSTABLE_SE_RATIO = {"log": 3.0, "linear": 5.0}
"""An unstable value's Monte Carlo SE is over this multiple of the median SE of the conditions."""
MIN_UNSTABLE_RELATIVE_SE = 0.15
"""On the log scale it must also be over this. An RMSE that one replication dominates has 0.5."""
UNSTABLE_RELATIVE_SE = 0.25
"""Above this, and twice what normal errors give, a value is unstable whatever the others' SEs."""


class Scaled(NamedTuple):
    """A measure over some conditions, transformed so that factors act on it nearly additively."""

    scale: Literal["linear", "log", "probit"]
    value: Floats
    mcse: Floats
    is_unstable: Mask
    """Whether a few extreme replications decide the value, as its far larger SE shows."""


def get_measure(rows: pd.DataFrame, measure: str, results: StudyResults) -> tuple[Floats, Floats]:
    """Return a measure's values and Monte Carlo SEs from rows of a performance table."""
    column = results.column(measure)
    return to_floats(rows[column]), to_floats(rows[f"{column}_mcse"])


def transform_measure(rows: pd.DataFrame, measure: str, results: StudyResults) -> Scaled:
    """Put rates on the probit scale and positive measures on the log scale."""
    value, mcse = (
        np.where(np.abs(column) < LARGEST_VALUE, column, np.nan)
        for column in get_measure(rows, measure, results)
    )
    if measure in RATES:
        count = np.maximum(to_floats(rows[results.column(get_denominator_column(measure))]), 2)
        # A rate of 0 or 1 counts as half an event from it, and gets that rate's binomial SE.
        # The largest count sets that for all conditions, so that equal rates stay equal.
        margin = 0.5 / np.fmax.reduce(count, initial=2)
        rate = np.clip(value, margin, 1 - margin)
        mcse = np.where(rate == value, mcse, np.sqrt(rate * (1 - rate) / count))
        probit = ndtri(rate)
        density = np.exp(-(probit**2) / 2) / np.sqrt(2 * np.pi)
        return Scaled("probit", probit, mcse / density, np.zeros(len(rows), bool))
    is_positive = measure in POSITIVE or (
        measure in ("mean", "median")
        and rows["truth"].isna().all()
        and (rows["estimate_min"].dropna() > 0).all()
    )
    if is_positive and not (value <= 0).any():
        # An MSE's relative SE is twice that of its root.
        relative_se = mcse / value / (2 if measure == "mse" else 1)
        normal_relative_se = 1 / np.sqrt(2 * np.maximum(to_floats(rows["n_used"]), 1))
        is_unstable = _mark_large(relative_se, "log") & (relative_se > MIN_UNSTABLE_RELATIVE_SE)
        is_unstable |= relative_se > np.maximum(UNSTABLE_RELATIVE_SE, 2 * normal_relative_se)
        return Scaled("log", np.log(value), mcse / value, is_unstable)
    is_unstable = _mark_large(mcse, "linear")
    if measure in ("bias", "rms_bias"):
        is_unstable |= transform_measure(rows, "rmse", results).is_unstable
    # A value that is many SEs from 0 is no accident of a few replications, however large its SE.
    return Scaled("linear", value, mcse, is_unstable & (np.abs(value) < 5 * mcse))


def _mark_large(mcse: Floats, scale: str) -> Mask:
    typical = pd.Series(mcse).median()
    return np.asarray((mcse > UNSTABLE_SE_RATIO[scale] * typical) & (typical > 0))
