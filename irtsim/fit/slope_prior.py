"""The prior that a fit can put on its slopes."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from irtsim.arrays import Floats
from irtsim.options import NotBoolean


class LognormalPrior(NamedTuple):
    """A density whose logarithm has mean `mu` and SD `sd`. Its link is the identity."""

    mu: Annotated[float, Field(ge=-3, le=3), NotBoolean]
    sd: Annotated[float, Field(ge=0.01, le=3), NotBoolean]

    @property
    def mode(self) -> float:
        return float(np.exp(self.mu - self.sd**2))

    def evaluate_log_density(self, values: Floats) -> tuple[float, Floats]:
        if not (values > 0).all():
            return -np.inf, np.zeros_like(values)
        logs = np.log(values)
        scaled = (logs - self.mu) / self.sd**2
        return float(-logs.sum() - scaled.dot(logs - self.mu) / 2), -(1 + scaled) / values

    def compute_curvature(self, values: Floats) -> Floats:
        return np.asarray(((1 + self.mu - np.log(values)) / self.sd**2 - 1) / values**2)

    def __str__(self) -> str:
        return f"Lognormal({self.mu:g}, {self.sd:g})"
