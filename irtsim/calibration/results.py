"""What the calibrators return."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
lazy from pandas import DataFrame

from irtsim.arrays import Floats, require_all, to_finite_vector
from irtsim.calibration.plausibility import find_plausibility_warnings
from irtsim.calibration.population_reliability import POPULATION_FORM_COUNT
from irtsim.drawable import Drawable
from irtsim.items import ItemBank, ItemGenerator
from irtsim.kernel import get_model_parameters
from irtsim.populations import Population
from irtsim.reliability import METRICS, find_metric
from irtsim.reliability.curve import Curve
from irtsim.reliability.registry import find_metric_by_column, get_inexpensive_metrics
from irtsim.streams import Streams

_NOTABLE_GAP = 0.005


def result_columns() -> dict[str, type]:
    """Return the name and type of each column that a study stores for every calibration."""
    texts = ("status", "calibration_status", "message", "metric", "item_scope")
    numbers = ("c_star", "achieved_rho", "achieved_se", "population_rho", "population_se")
    metrics = (metric.column for metric in METRICS.values())
    return (
        dict.fromkeys(texts, str)
        | {"n_roots": int}
        | dict.fromkeys((*numbers, *metrics, "slope_min", "slope_max", "theta_var"), float)
        | {"seed_used": int, "plausibility_warning": str}
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """A calibrated design: all that simulation, comparison and a warm start need."""

    algorithm: str
    target_rho: float | None
    """None if the scale was given."""
    c_star: float
    achieved_rho: float
    metric: str
    model: str
    status: str
    """`ok` for every success."""
    form: ItemBank
    """The form before scaling. Under superpopulation scope, one representative form."""
    population: Population
    generator: ItemGenerator | None = None
    """The source of forms under superpopulation scope, and otherwise None."""
    direction: str = "increasing"
    reliabilities: dict[str, float] = field(default_factory=dict, repr=False)
    """The reliabilities that have been computed so far, by metric."""

    def reliability(self, metric: str) -> float:
        """Return the population reliability at `c_star`, averaged over forms if they are random.

        msem is 0 where E[1/J] is infinite, and alpha is NaN for a single item.
        """
        resolved_metric = find_metric(metric)
        if resolved_metric.name not in self.reliabilities:
            undefined = resolved_metric.is_bounded and resolved_metric.explain_undefined(
                self.population, self.n_items
            )
            curve = self._population_curve.with_metric(resolved_metric)
            self.reliabilities[resolved_metric.name] = (
                math.nan if undefined else curve.estimate(self.c_star).rho
            )
        return self.reliabilities[resolved_metric.name]

    @cached_property
    def _population_curve(self) -> Curve:
        forms = self.form.forms
        if self.generator is not None:
            forms = self.generator.draw_forms(Streams("numpy", 0).truth, POPULATION_FORM_COUNT)
        return find_metric(self.metric).create_population_curve(forms, self.population)

    @cached_property
    def slope_range(self) -> tuple[float, float]:
        """The flattest and steepest slope at `c_star`. Over random forms, the medians of those."""
        slopes = self.c_star * self._population_curve.forms.slope
        medians = np.sort([slopes.min(axis=1), slopes.max(axis=1)])[:, len(slopes) // 2]
        return float(medians[0]), float(medians[1])

    @property
    def items(self) -> ItemBank:
        """The calibrated form."""
        if self.form.latent is None and not self.form.needs_latent_variance:
            return self.form.scaled(self.c_star)
        # The calibration's population replaces the one that came with the item table.
        return self.form.scaled(self.c_star, (self.population.mean, self.population.variance))

    @property
    def item_scope(self) -> Literal["fixed_form", "item_superpopulation"]:
        return "fixed_form" if self.generator is None else "item_superpopulation"

    @property
    def n_items(self) -> int:
        return self.form.n_items

    @property
    def beta_vec(self) -> Floats:
        return self.form.beta

    @property
    def lambda_base(self) -> Floats:
        return self.form.lambda_base

    @property
    def lambda_scaled(self) -> Floats:
        return self.c_star * self.form.lambda_base

    @property
    def guessing_vec(self) -> Floats:
        return self.form.guessing

    def coef(self) -> DataFrame:
        """Return a row for each item, without the parameters that the model fixes."""
        table = self.form.to_frame()
        table.insert(3, "lambda_scaled", self.lambda_scaled)
        estimated = {parameter.column for parameter in get_model_parameters(self.model)}
        return table.drop(columns=list(self.form.parameter_columns.keys() - estimated))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CalibrationResult(Calibration, Drawable):
    """A calibration, with its achieved reliability and diagnostics."""

    calibration_status: str
    """IRTsimrel's finer status."""
    achieved_se: float | None
    population_rho: float
    """The true reliability at `c_star`. Over random forms, an estimate with `population_se`."""
    population_se: float
    theta_var: float
    n_roots: int | None
    seed: int
    recipe: ItemGenerator | None
    """The generator that drew the form, or None if the form was given."""
    curve: Curve = field(repr=False)
    true_curve: Curve = field(repr=False)

    def __getattr__(self, column: str) -> float:
        """Each metric is an attribute too, such as `rho_bar` or `rho_alpha`."""
        return self.reliability(find_metric_by_column(column).name)

    @cached_property
    def _population_curve(self) -> Curve:
        return replace(self.true_curve, seed=self.seed)

    def _collect_reliabilities(self) -> dict[str, float]:
        """Return every inexpensive metric, and any other that has already been computed."""
        names = {metric.name for metric in get_inexpensive_metrics()} | self.reliabilities.keys()
        return {name: self.reliability(name) for name in METRICS if name in names}

    @property
    def message(self) -> str:
        """Notes and warnings that `status` does not convey."""
        return "; ".join(self._iter_notes())

    def _iter_notes(self) -> Iterator[str]:
        rho, target = self.population_rho, self.target_rho
        if target is not None and abs(rho - target) > _NOTABLE_GAP + self.population_se:
            yield f"the true reliability is {rho:.4f}, not {target:g}"
        if self.plausibility_warning:
            yield self.plausibility_warning

    @cached_property
    def plausibility_warning(self) -> str | None:
        """A description of unrealistic slopes or discrepant indices, or None."""
        reliabilities = {
            metric.name: self.reliability(metric.name) for metric in get_inexpensive_metrics()
        }
        variance, rho = self.population.variance, self.population_rho
        return (
            "; ".join(
                find_plausibility_warnings(
                    self.slope_range, variance, self.metric, rho, reliabilities
                )
            )
            or None
        )

    @property
    def estimand_signature(self) -> dict[str, str]:
        """The metric, population and item scope that `target_rho` refers to."""
        signature = {"metric": self.metric, "population": self.population.label}
        return {**signature, "item_scope": self.item_scope}

    @property
    def design_signature(self) -> dict[str, Any]:
        items = self.generator or self.form
        return {
            **self.estimand_signature,
            "model": self.model,
            "n_items": self.n_items,
            "items": items,
        }

    def predict(self, c_values: ArrayLike | None = None) -> float | Floats:
        """The achieved reliability, or the reliability at each of `c_values`.

        EQC uses its own nodes. SAC uses the population, and fresh forms if it resampled them.
        """
        if c_values is None:
            return self.achieved_rho
        scales = to_finite_vector(c_values, "c_values")
        require_all(scales > 0, scales, "c_values", "positive")
        return self.curve(scales)

    def to_record(self) -> dict[str, Any]:
        """The scalars that a study stores."""
        reliabilities = {
            METRICS[name].column: rho
            for name, rho in self._collect_reliabilities().items()
            if not math.isnan(rho)
        }
        computed = {metric.column: reliabilities.get(metric.column) for metric in METRICS.values()}
        computed |= zip(("slope_min", "slope_max"), self.slope_range, strict=True)
        return {
            name: computed[name] if name in computed else getattr(self, name.removesuffix("_used"))
            for name in result_columns()
        }

    def to_frame(self) -> DataFrame:
        """One row that describes the calibration."""

        design = {"algorithm": self.algorithm, "model": self.model, "n_items": self.n_items}
        record = {name: value for name, value in self.to_record().items() if value is not None}
        return DataFrame([{**design, "target_rho": self.target_rho, **record}])

    def __repr__(self) -> str:
        def format_estimate(value: float, se: float | None) -> str:
            return f"{value:.6f}" + (f" (SE {se:.1g})" if se else "")

        indices = (f"{name} {rho:.4f}" for name, rho in self._collect_reliabilities().items())
        scope = "a fixed form" if self.generator is None else "random forms"
        sizes = sorted({self.form.n_categories.min(), self.form.n_categories.max()})
        items = f"{self.n_items} {self.model} items"
        if sizes[-1] > 2:
            items += f" of {' to '.join(map(str, sizes))} categories"
        if self.target_rho is None:
            heading = "Fixed scale"
            scale_lines = [f"  c           {self.c_star:g}"]
        else:
            heading = f"{self.algorithm.upper()} calibration"
            scale_lines = [
                f"  target      {self.target_rho:g} ({self.metric})",
                f"  c*          {self.c_star:.6f}",
                f"  achieved    {format_estimate(self.achieved_rho, self.achieved_se)}",
                f"  population  {format_estimate(self.population_rho, self.population_se)}",
            ]
        lines = [
            f"{heading}: {self.calibration_status}",
            f"  design      {items}, {scope}; {self.population.label}",
            *scale_lines,
            f"  indices     {', '.join(indices)}",
            "  slopes      {:.2f} to {:.2f}".format(*self.slope_range),
            f"  seed        {self.seed}",
        ]
        if self.message:
            lines.append(f"  note        {self.message}")
        return "\n".join(lines)
