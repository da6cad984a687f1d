"""All the information-based indices of a curve's forms and abilities."""

from typing import cast

from irtsim.reliability.ability_curve import AbilityCurve
from irtsim.reliability.curve import Curve
from irtsim.reliability.registry import get_information_metrics


def compute_indices(curve: Curve, c: float) -> dict[str, float]:
    """Return the reliability at scale `c` under each `InformationMetric`, by name."""
    metrics = get_information_metrics()
    if curve.metric not in metrics:
        curve = curve.with_metric(metrics[0])
    reliabilities = cast(AbilityCurve, curve).evaluate_metrics(metrics, c)
    return {metric.name: rho for metric, rho in zip(metrics, reliabilities, strict=True)}
