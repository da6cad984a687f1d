"""Warnings for a test that meets its target but has unrealistic slopes or indices."""

import math
from collections.abc import Iterator, Mapping

from irtsim.reliability import METRICS

# Per SD of ability. Baker (2001, table 2-4) calls slopes below 0.35 very low and above 1.7 very
# high; clinical scales reach about 4.
PLAUSIBLE_SLOPES = (0.2, 4.0)
MAX_INDEX_GAP = 0.1


def find_plausibility_warnings(
    slopes: tuple[float, float],
    variance: float,
    metric: str,
    rho: float,
    reliabilities: Mapping[str, float],
) -> Iterator[str]:
    low, high = (slope * math.sqrt(variance) for slope in slopes)
    min_slope, max_slope = PLAUSIBLE_SLOPES
    if low < min_slope or high > max_slope:
        yield (
            f"slopes run from {low:.2f} to {high:.2f} per SD of ability, where real tests' lie "
            f"between {min_slope:g} and {max_slope:g}"
        )
    # Unbounded metrics are skipped: a few extreme abilities can take them to 0 in any test.
    discrepant = [
        f"{name} is {value:.2f}"
        for name, value in reliabilities.items()
        if METRICS[name].is_bounded and abs(value - rho) > MAX_INDEX_GAP
    ]
    if discrepant:
        yield f"the indices are far apart: {metric} is {rho:.2f}, but {', '.join(discrepant)}"
