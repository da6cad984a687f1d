"""The true reliability at a scale, by quadrature of the population."""

import math
from typing import Any

from irtsim.arrays import Floats
from irtsim.reliability import Curve
from irtsim.reliability.curve import ReliabilityEstimate
from irtsim.reliability.indices import compute_indices

POPULATION_FORM_COUNT = 1_000
"""The default number of random forms that represent a superpopulation."""


def compute_population_fields(
    curve: Curve, c: float, estimate: ReliabilityEstimate | None = None
) -> dict[str, Any]:
    """Return a result's population fields at scale `c`, reusing `estimate` if there is one.

    Over random forms, the standard error is that of their mean.
    """
    indices = compute_indices(curve, c)
    metric_name, n_forms = curve.metric.name, len(curve.forms)
    if n_forms > 1:
        by_form = curve.evaluate_forms(c)
        se = compute_between_form_sd(by_form, curve.pooled) / math.sqrt(n_forms)
        estimate = ReliabilityEstimate(indices.get(metric_name, float(by_form.mean())), se)
    elif estimate is None:
        estimate = (
            ReliabilityEstimate(indices[metric_name], 0.0)
            if metric_name in indices
            else curve.estimate(c)
        )
    return {
        "population_rho": estimate.rho,
        "population_se": estimate.se,
        "reliabilities": indices | {metric_name: estimate.rho},
        "true_curve": curve,
    }


def compute_between_form_sd(rho: Floats, pooled: bool) -> float:
    """Return the SD of the forms' contributions to the aggregate of their reliabilities `rho`."""
    if not pooled:
        return float(rho.std(ddof=1))
    odds = rho / (1 - rho)
    return float(odds.std(ddof=1) / (1 + odds.mean()) ** 2)
