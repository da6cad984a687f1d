"""`check_feasibility`: which reliabilities a design can reach."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from pandas import DataFrame

from irtsim.arrays import Floats
from irtsim.calibration.algorithm import Algorithm, cost_on_nodes
from irtsim.calibration.fixed_form import build_fixed_form, scan_fixed_form
from irtsim.calibration.roots import Root, find_roots, get_target_status
from irtsim.calibration.scan import Scan
from irtsim.calibration.settings import FeasibilitySettings
from irtsim.calibration.settings.eqc import parse_screen
from irtsim.drawable import Drawable
from irtsim.items import ItemBank
from irtsim.options import collect_arguments
from irtsim.populations import Population
from irtsim.reliability import METRICS
from irtsim.streams import resolve_seed

_BOUNDARY_TOLERANCE = 1.5e-8


@dataclass(frozen=True, eq=False)
class MetricRange:
    """One metric's curve over `c_bounds`. Properties that need a target are None without one."""

    metric: str
    scan: Scan
    target_rho: float | None
    roots: tuple[Root, ...]

    @property
    def rho_range(self) -> tuple[float, float]:
        """The least and greatest reliability, interior extrema included."""
        return self.scan.rho_range

    @property
    def endpoint_values(self) -> tuple[float, float]:
        return float(self.values[0]), float(self.values[-1])

    @property
    def c_at_max(self) -> float:
        return self.scan.c_at_max

    @property
    def scales(self) -> Floats:
        return self.scan.scales

    @property
    def values(self) -> Floats:
        return self.scan.values

    @property
    def n_roots(self) -> int | None:
        return None if self.target_rho is None else len(self.roots)

    @property
    def n_increasing_roots(self) -> int | None:
        count = sum(root.direction == "increasing" for root in self.roots)
        return None if self.target_rho is None else count

    @property
    def target_status(self) -> str | None:
        target = self.target_rho
        return None if target is None else get_target_status(self.scan, self.roots, target)

    @property
    def status(self) -> str | None:
        min_rho, max_rho = self.rho_range
        target = self.target_rho
        if target is None:
            return None
        if target <= min_rho + _BOUNDARY_TOLERANCE:
            return "below_lower" if target < min_rho - _BOUNDARY_TOLERANCE else "boundary_lower"
        if target >= max_rho - _BOUNDARY_TOLERANCE:
            return "above_upper" if target > max_rho + _BOUNDARY_TOLERANCE else "boundary_upper"
        return "feasible"

    @property
    def best_achievable(self) -> tuple[float, float] | None:
        """The scale whose reliability is nearest the target, and that reliability."""
        if self.target_rho is None:
            return None
        if self.roots:
            return self.roots[0].c, self.target_rho
        nearest = np.abs(self.values - self.target_rho).argmin()
        return float(self.scales[nearest]), float(self.values[nearest])

    def __repr__(self) -> str:
        min_rho, max_rho = self.rho_range
        verdict = "" if self.status is None else f": target {self.target_rho:g} is {self.status}"
        peak = f"highest at c = {self.c_at_max:.3g}"
        return f"{self.metric} {min_rho:.4f} to {max_rho:.4f} ({peak}){verdict}"


@dataclass(frozen=True, eq=False)
class Feasibility(Drawable):
    """The reliabilities that one form can reach in one population."""

    ranges: dict[str, MetricRange | None]
    """By metric, and also as attributes such as `.info`. None where the metric is undefined."""
    form: ItemBank
    population: Population
    seed: int
    settings: FeasibilitySettings

    @property
    def target_rho(self) -> float | None:
        return self.settings.target_rho

    def __getattr__(self, name: str) -> MetricRange | None:
        if name not in vars(self).get("ranges", ()):
            raise AttributeError(
                f"no attribute {name!r}; for a metric's range, pass it as reliability_metric"
            )
        return self.ranges[name]

    def to_record(self) -> dict[str, Any]:
        """Return the ranges, and the target's `status` under `reliability_metric` or info."""
        record: dict[str, Any] = {"status": "ok"}
        for name, metric_range in self.ranges.items():
            values = (
                (*metric_range.rho_range, metric_range.status)
                if metric_range
                else (None, None, "undefined")
            )
            record |= zip((f"{name}_min", f"{name}_max", f"{name}_status"), values, strict=True)
        name = self.settings.reliability_metric or self.settings.default_metrics[0]
        if (metric_range := self.ranges[name]) is None:
            record |= {"status": "undefined", "message": f"{name} reliability is undefined here"}
        elif metric_range.status not in ("feasible", None):
            span = "{:.4f} to {:.4f}".format(*metric_range.rho_range)
            message = f"the target {self.target_rho} is not inside the reachable range, {span}"
            record |= {"status": "infeasible", "message": message}
        return record

    def to_frame(self) -> DataFrame:

        return DataFrame([self.to_record()])

    def __repr__(self) -> str:
        low, high = self.settings.c_bounds
        return (
            f"Reachable reliability of {self.form.n_items} {self.settings.model} items, "
            f"{self.population.label}, c from {low:g} to {high:g}"
            + "".join(
                f"\n  {metric_range or f'{name} undefined'}"
                for name, metric_range in self.ranges.items()
            )
        )


def check_feasibility(
    n_items: int | None = None,
    model: str | None = None,
    *,
    target_rho: float | None = None,
    **options: Any,
) -> Feasibility:
    """The range of info, msem and any other `reliability_metric` over `c_bounds`.

    It also says where `target_rho` lies in each.
    The other arguments are `eqc_calibrate`'s, and under `exact` the same seed gives the same form.

    >>> check_feasibility(10, target_rho=0.99, seed=1).info.status
    'above_upper'
    """
    settings = parse_screen(FeasibilitySettings, collect_arguments(locals()))
    seed = resolve_seed(settings.seed)
    fixed = build_fixed_form(settings, seed)
    target = settings.target_rho

    def find_range(name: str) -> MetricRange | None:
        if METRICS[name].explain_undefined(fixed.population, settings.n_items):
            return None
        scan = scan_fixed_form(fixed, METRICS[name], settings.c_bounds).refine_for_target(None)
        roots = () if target is None else find_roots(scan, target, settings.tol)
        return MetricRange(name, scan, target, roots)

    names = filter(None, (*settings.default_metrics, settings.reliability_metric))
    ranges = {name: find_range(name) for name in dict.fromkeys(names)}
    return Feasibility(ranges, fixed.form, fixed.population, seed, settings)


def _get_columns() -> dict[str, type]:
    column_types = {"min": float, "max": float, "status": str}
    return {
        f"{name}_{suffix}": column_type
        for name in METRICS
        for suffix, column_type in column_types.items()
    }


FEASIBILITY = Algorithm(
    "feasibility",
    "a feasibility check",
    FeasibilitySettings,
    check_feasibility,
    cost_on_nodes,
    _get_columns,
    finds_scale=False,
)
