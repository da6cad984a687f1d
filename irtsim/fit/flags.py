"""The flags of a fit: the reasons why it failed, and notes on its data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from irtsim.arrays import Mask
from irtsim.fit.categories import Categories
from irtsim.fit.maximise import Maximum
from irtsim.fit.objective import Point
from irtsim.fit.parameter_table import SLOPE

_ZERO_SLOPE = 1e-3


def has_zero_variance(points: Sequence[Point]) -> bool:
    """Return whether every slope, per latent SD, is 0 at one of the groups' `points`."""
    return any(np.abs(point.items[SLOPE]).max() < _ZERO_SLOPE for point in points)


def list_flags(
    maximum: Maximum[Any],
    points: Sequence[Point],
    observed: Categories,
    perfect_scores: Mask,
    *,
    runaway_population: Mapping[str, bool],
    has_negative_slopes: bool,
    has_missing_responses: bool,
) -> tuple[bool, tuple[str, ...]]:
    """Return whether the fit converged, and its flags. `points` has an entry for each group."""
    failures = {
        "not_converged": not maximum.stationary,
        "runaway_items": maximum.runaway.any(),
        **runaway_population,
        "zero_variance": has_zero_variance(points),
    }
    varies = observed.counts > 1
    notes = {
        "negative_slopes": has_negative_slopes,
        "constant_items": not varies.all(),
        "empty_categories": observed.has_gap.any(),
        "unequal_categories": np.ptp(observed.counts[varies]) > 0,
        "perfect_scores": perfect_scores.any(),
        "missing_responses": has_missing_responses,
    }
    flags = tuple(flag for flag, is_raised in (failures | notes).items() if is_raised)
    return not any(failures.values()), flags
