"""Latent populations, and how to integrate over them or draw from them."""

from irtsim.populations.latent import LatentSample, sim_latent
from irtsim.populations.params import SHAPE_NAMES
from irtsim.populations.population import EmpiricalPopulation, Population, make_population

__all__ = [
    "SHAPE_NAMES",
    "EmpiricalPopulation",
    "LatentSample",
    "Population",
    "make_population",
    "sim_latent",
]
