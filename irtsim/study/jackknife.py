"""The jackknife standard error of an SD, which holds under heavy tails."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats


def compute_sd_se(residuals: Floats, group: NDArray[np.integer[Any]], n_groups: int) -> Floats:
    """Return the SE of each group's SD, or NaN if it has under three `residuals` from its mean.

    SD/√(2(n − 1)) holds for normal values alone, and is far too small under heavy tails.
    """
    n = np.bincount(group, minlength=n_groups).astype(float)
    n[n < 3] = np.nan
    with np.errstate(over="ignore", invalid="ignore"):
        squares = residuals**2
        other_squares = (
            np.bincount(group, squares, n_groups)[group] - squares * (n / (n - 1))[group]
        )
        left_out_sd = np.sqrt(np.maximum(other_squares, 0) / (n - 2)[group])
        left_out_sd -= (np.bincount(group, left_out_sd, n_groups) / n)[group]
        return np.asarray(np.sqrt(np.bincount(group, left_out_sd**2, n_groups) * (n - 1) / n))
