"""The link from a fit's arbitrary scale to the generating one: θ = μ + unit·θ*.

μ is the true mean of the persons whose fitted mean is 0. The unit depends on the models:

- A fit with free slopes has variance 1, so the unit is the true SD.
- A fit with a common slope has slope 1. If the generating items have a common slope c*, the unit
  is 1/c*. These two links use no estimates, so standard errors carry over, and a bias of the whole
  scale stays visible.
- If the generating slopes differ, no true slope corresponds to that 1. The unit is then the true SD
  over the fitted SD, and standard errors treat it as known.
"""

import math

from irtsim.kernel import get_model
from irtsim.study.analyses.data import Data


def compute_unit(data: Data, model: str, true_sd: float, fitted_variance: float) -> float:
    """Return the length, on the generating scale, of one unit of the scale of a fit of `model`."""
    if not get_model(model).common_slope:
        return true_sd
    if get_model(data.model).common_slope:
        return 1 / float(data.items.slope[0])
    return true_sd / math.sqrt(fitted_variance)


def get_ability_moments(data: Data) -> tuple[float, float]:
    """Return the mean and SD of ability in all groups together."""
    groups = [(share, data.group_populations[name]) for name, share in data.scenario.shares.items()]
    mean = sum(share * group.mean for share, group in groups)
    variance = sum(share * (group.variance + (group.mean - mean) ** 2) for share, group in groups)
    return mean, math.sqrt(variance)
