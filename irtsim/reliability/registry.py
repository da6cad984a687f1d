"""The reliability metrics. To add one, give it a file and an entry in `METRICS`."""

from irtsim.errors import InputError
from irtsim.options import suggest_name
from irtsim.reliability.alpha import Alpha
from irtsim.reliability.eap import Eap
from irtsim.reliability.info import Info
from irtsim.reliability.metric import InformationMetric, Metric
from irtsim.reliability.msem import Msem
from irtsim.reliability.pointwise import Pointwise
from irtsim.reliability.sum_score import Total
from irtsim.reliability.wle import Wle

_BUILT_IN: tuple[Metric, ...] = (Info(), Pointwise(), Msem(), Alpha(), Total(), Eap(), Wle())
METRICS = {metric.name: metric for metric in _BUILT_IN}


def find_metric(name: object) -> Metric:
    for metric in METRICS.values():
        if str(name).lower() in (metric.name, *metric.aliases):
            return metric
    raise InputError(f"unknown value {name!r}; {suggest_name(name, METRICS)}")


def find_metric_by_column(column: str) -> Metric:
    """Return the metric behind a result's attribute, such as `rho_bar`."""
    for metric in METRICS.values():
        if metric.column == column:
            return metric
    raise AttributeError(f"a result has no attribute {column!r}")


def get_information_metrics() -> list[InformationMetric]:
    """Return the metrics that depend only on test information: the indices of Lee (2026)."""
    return [metric for metric in METRICS.values() if isinstance(metric, InformationMetric)]


def get_inexpensive_metrics() -> list[Metric]:
    """Return the metrics that are cheap enough for every result to report."""
    return [metric for metric in METRICS.values() if not metric.curve_type.is_expensive]
