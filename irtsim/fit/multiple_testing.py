"""Adjustment of p-values for multiple testing."""

from typing import Literal

import numpy as np

from irtsim.arrays import Floats
from irtsim.errors import InputError

type Adjustment = Literal["none", "bonferroni", "holm", "bh"]


def adjust_p_values(p_values: Floats, adjustment: Adjustment) -> Floats:
    """Return what R's `p.adjust` does. A NaN stays NaN, and does not count as a test.

    >>> adjust_p_values(np.array([0.04, np.nan, 0.01]), "holm")
    array([0.04,  nan, 0.02])
    """
    test_count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:test_count]  # NaN sorts last.
    ascending, ranks = p_values[order], np.arange(1, test_count + 1)
    match adjustment:
        case "none":
            return p_values
        case "bonferroni":
            products = ascending * test_count
        case "holm":
            products = np.maximum.accumulate(ascending * (test_count + 1 - ranks))
        case "bh":
            products = np.minimum.accumulate((ascending * test_count / ranks)[::-1])[::-1]
        case _:
            raise InputError(f"adjustment must be none, bonferroni, holm or bh, not {adjustment!r}")
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = products.clip(max=1)
    return adjusted
