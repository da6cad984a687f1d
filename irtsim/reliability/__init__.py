"""The reliability metrics, and reliability as a function of the scale."""

from irtsim.reliability.curve import Curve
from irtsim.reliability.from_abilities import (
    compute_population_indices,
    compute_rho_bar,
    compute_rho_both,
    compute_rho_tilde,
    compute_sample_indices,
)
from irtsim.reliability.metric import Metric
from irtsim.reliability.registry import METRICS, find_metric

__all__ = [
    "METRICS",
    "Curve",
    "Metric",
    "compute_population_indices",
    "compute_rho_bar",
    "compute_rho_both",
    "compute_rho_tilde",
    "compute_sample_indices",
    "find_metric",
]
