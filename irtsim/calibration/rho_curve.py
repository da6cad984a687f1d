"""`rho_curve`: reliability over a range of scales."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from pandas import DataFrame

from irtsim.arrays import Floats, require_all, to_finite_vector
from irtsim.calibration.fixed_form import FixedForm, build_fixed_form, scan_fixed_form
from irtsim.calibration.scan import Scan
from irtsim.calibration.settings import CurveSettings
from irtsim.calibration.settings.eqc import parse_screen
from irtsim.drawable import Drawable
from irtsim.errors import InputError
from irtsim.items import ItemBank
from irtsim.limits import MAX_FORMS, check_limit
from irtsim.options import collect_arguments
from irtsim.populations import Population
from irtsim.reliability import METRICS, find_metric
from irtsim.reliability.registry import find_metric_by_column, get_information_metrics
from irtsim.streams import resolve_seed


@dataclass(frozen=True, eq=False)
class RhoCurve(Drawable):
    """Reliability at each scale in `c`, from `reliability(metric)` or, say, `rho_bar`."""

    c: Floats
    metrics: tuple[str, ...]
    """The metrics that `to_frame` and `plot` show."""
    seed: int
    _fixed: FixedForm
    _values: dict[str, Floats] = field(default_factory=dict)

    def reliability(self, metric: str) -> Floats:
        """Return the reliability at each scale.

        It is 0 where the metric is undefined, as msem is if E[1/J] is infinite.
        """
        resolved_metric = find_metric(metric)
        if resolved_metric.name not in self._values:
            undefined = resolved_metric.explain_undefined(self.population, self.form.n_items)
            values = (
                np.zeros(len(self.c))
                if undefined
                else self._fixed.create_curve(resolved_metric)(self.c)
            )
            self._values[resolved_metric.name] = values
        return self._values[resolved_metric.name]

    def __getattr__(self, column: str) -> Floats:
        return self.reliability(find_metric_by_column(column).name)

    @property
    def form(self) -> ItemBank:
        return self._fixed.form

    @property
    def population(self) -> Population:
        return self._fixed.population

    def scan(self, metric: str) -> Scan:
        """The extrema and branches between the least and greatest scale."""
        if np.ptp(self.c) == 0:
            raise InputError("c_values needs two different scales for a scan")
        return scan_fixed_form(
            self._fixed, find_metric(metric), (float(self.c.min()), float(self.c.max()))
        ).refine_for_target(None)

    def to_frame(self) -> DataFrame:

        return DataFrame(
            {"c": self.c} | {METRICS[name].column: self.reliability(name) for name in self.metrics}
        )

    def __repr__(self) -> str:
        highest = (f"{name} up to {self.reliability(name).max():.4f}" for name in self.metrics)
        span = f"from {self.c.min():g} to {self.c.max():g}"
        return f"RhoCurve({len(self.c)} scales {span}: {', '.join(highest)})"


def rho_curve(
    c_values: ArrayLike | None = None,
    n_items: int | None = None,
    model: str | None = None,
    **options: Any,
) -> RhoCurve:
    """One form's reliability at each of `c_values`: by default, 50 from 0.1 to 5.

    The other arguments are `eqc_calibrate`'s. `reliability_metric`, or `metric`, picks one metric
    to show in place of the paper's three.

    >>> curve = rho_curve([0.5, 1, 2], n_items=20, seed=1)
    >>> bool((curve.rho_bar < curve.rho_tilde).all())
    True
    """
    if (metric := options.pop("metric", "both")) != "both":
        options.setdefault("reliability_metric", metric)
    settings = parse_screen(
        CurveSettings, collect_arguments({"n_items": n_items, "model": model, **options})
    )
    scales = to_finite_vector(np.linspace(0.1, 5, 50) if c_values is None else c_values, "c_values")
    require_all(scales > 0, scales, "c_values", "positive")
    check_limit("the number of c_values", len(scales), MAX_FORMS)
    seed = resolve_seed(settings.seed)
    metric_name = settings.reliability_metric
    metric_names = (
        (metric_name,)
        if metric_name
        else tuple(metric.name for metric in get_information_metrics())
    )
    curve = RhoCurve(scales, metric_names, seed, build_fixed_form(settings, seed))
    for name in [metric_name] if metric_name else settings.default_metrics:
        # Evaluate eagerly, so that a scale beyond the limits raises an error in this call.
        curve.reliability(name)
    return curve
