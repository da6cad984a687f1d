"""What SAC samples for each type of curve: abilities, or response patterns."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from irtsim.arrays import Floats
from irtsim.calibration.sac import ability_steps, pattern_steps
from irtsim.calibration.sac.estimand import Estimand
from irtsim.calibration.sac.preflight import Preflight
from irtsim.calibration.sac.recursion import Steps
from irtsim.calibration.settings import SacSettings
from irtsim.kernel import Forms
from irtsim.reliability.ability_curve import AbilityCurve
from irtsim.reliability.curve import Curve
from irtsim.reliability.pattern_curve import PatternCurve
from irtsim.streams import Stream


class Sampling(NamedTuple):
    generate_steps: Callable[[Estimand, SacSettings, Preflight, Stream, int], Iterable[Steps]]
    """Yields the recursion's draws in batches. Its last argument is the forms per step."""
    estimate_block_means: Callable[
        [Estimand, Forms, float, Preflight, Stream, int, int], tuple[Floats, int]
    ]
    """Returns the evaluation's means, with blocks along the last axis, and the draws per block.

    Its last arguments are the number of blocks and the minimum number of draws in each.
    """


SAMPLING: frozendict[type[Curve], Sampling] = frozendict(
    {
        AbilityCurve: Sampling(ability_steps.generate_steps, ability_steps.estimate_block_means),
        PatternCurve: Sampling(pattern_steps.generate_steps, pattern_steps.estimate_block_means),
    }
)
