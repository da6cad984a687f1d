"""`sim_latent`: a sample of abilities, with its parts and moments."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
lazy from pandas import DataFrame

from irtsim.arrays import Floats
from irtsim.drawable import Drawable
from irtsim.errors import InputError
from irtsim.limits import MAX_PERSONS
from irtsim.options import NotBoolean, Options, Seed, count_constraint, parse
from irtsim.populations.population import CovariatePopulation, Population, make_population
from irtsim.streams import StreamKind, Streams, resolve_seed


class _Request(Options):
    n: Annotated[int, count_constraint(MAX_PERSONS), NotBoolean]
    seed: Seed | None
    streams: StreamKind


@dataclass(frozen=True, eq=False)
class LatentSample(Drawable):
    """theta = mu + xb + sigma·z. The sample is not rescaled."""

    theta: Floats
    z: Floats
    xb: Floats
    population: Population
    seed: int

    @property
    def sample_moments(self) -> dict[str, float]:
        """Mean, SD (n - 1), skewness and excess kurtosis."""
        centred = self.theta - self.theta.mean()
        with np.errstate(invalid="ignore", divide="ignore"):
            sd = np.sqrt(centred @ centred / (len(centred) - 1))
            standard = centred / sd
        return {
            "mean": float(self.theta.mean()),
            "sd": float(sd),
            "skewness": float(np.mean(standard**3)),
            "kurtosis": float(np.mean(standard**4) - 3),
        }

    def to_frame(self) -> DataFrame:

        return DataFrame({"theta": self.theta, "z": self.z, "xb": self.xb})

    def __repr__(self) -> str:
        moments = ", ".join(f"{name} {value:.3f}" for name, value in self.sample_moments.items())
        return f"LatentSample({len(self.theta):,} from {self.population.label}: {moments})"


def sim_latent(
    n: int,
    shape: str = "normal",
    *,
    seed: int | None = None,
    streams: StreamKind = "numpy",
    **latent_params: Any,
) -> LatentSample:
    """Draw `n` abilities. Further keywords are those of a calibrator's `latent_params`.

    >>> sim_latent(500, "skew_pos", k=8, mu=0.5, seed=1).theta.shape
    (500,)
    """
    request = parse(_Request, {"n": n, "seed": seed, "streams": streams})
    population = make_population(shape, latent_params)
    xb = population.effects if isinstance(population, CovariatePopulation) else np.zeros(request.n)
    if len(xb) != request.n:
        raise InputError(f"xcov has {len(xb)} rows, but n is {request.n}")
    seed = resolve_seed(request.seed)
    theta = population.draw(Streams(request.streams, seed).main, (request.n,))
    z = (theta - xb - population.params.mu) / population.params.sigma
    return LatentSample(theta, z, xb, population, seed)
