"""What an analysis returns for a quantity when a bare number is not enough."""

from dataclasses import dataclass

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Estimate:
    """An estimate, with whatever else the performance summaries should use.

    `truth` gives bias and RMSE, `truth` with `se` gives coverage, and `p_value` gives the
    rejection rate. Each is a number, or has a value for each item. If those are only some of the
    items, `index` gives their numbers, from 1. `lower` and `upper` are the bounds of your own
    interval, which then replaces the normal interval in coverage. A bound may be infinite.
    """

    value: ArrayLike | None
    truth: ArrayLike | None = None
    se: ArrayLike | None = None
    p_value: ArrayLike | None = None
    index: ArrayLike | None = None
    lower: ArrayLike | None = None
    upper: ArrayLike | None = None
