"""The quantity that a SAC run estimates, shared by its preflight, recursion and evaluation."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from irtsim.arrays import Floats
from irtsim.calibration.population_reliability import compute_between_form_sd
from irtsim.items import ItemBank, ItemGenerator
from irtsim.kernel import Forms, InformationEvaluator
from irtsim.populations import Population
from irtsim.populations.draws import IndependentSampler, Sampler
from irtsim.reliability import Metric
from irtsim.reliability.ability_curve import AbilityCurve
from irtsim.reliability.curve import Curve, TailRates
from irtsim.reliability.metric import AbilityMetric
from irtsim.streams import Stream


@dataclass(frozen=True)
class Estimand:
    source: ItemBank | ItemGenerator
    """The fixed form, or the superpopulation of forms."""
    population: Population
    variance: float
    metric: Metric
    pooled: bool
    tail_rates: TailRates
    """The population's tail rates, or infinite ones to skip the check for divergent means."""
    stratified: bool
    seed: int

    @cached_property
    def resamples(self) -> bool:
        return isinstance(self.source, ItemGenerator)

    def compute_integrands(
        self, probe: InformationEvaluator, c: float, rows: slice = slice(None)
    ) -> Floats:
        return cast(AbilityMetric, self.metric).integrands(probe, c, rows, self.variance)

    @property
    def memory_factor(self) -> int:
        """The approximate memory of the metric's integrands, relative to that of information."""
        return self.source.n_items // 4 + 1 if self.metric.has_item_integrands else 1

    def draw_forms(self, stream: Stream, count: int) -> Forms:
        """Return `count` new random forms, or the fixed form."""
        if isinstance(self.source, ItemGenerator):
            return self.source.draw_forms(stream, count)
        return self.source.forms

    def create_population_curve(self, forms: Forms) -> Curve:
        return self.metric.create_population_curve(
            forms, self.population, pooled=self.pooled, seed=self.seed
        )

    def create_sampler(self, pilot: Forms, c: float, size: int) -> Sampler:
        """Return a sampler of `size` abilities a row, stratified for `pilot` at scale `c`."""
        if not self.stratified:
            return IndependentSampler(self.population.draw, size)
        curve = cast(AbilityCurve, self.create_population_curve(pilot))
        resolution = curve.get_resolution(np.array([c]))
        return self.population.create_stratified_sampler(
            resolution, lambda rule: curve.compute_shares(c, rule), size
        )

    def compute_form_reliabilities(
        self, means: Floats, c: float | Floats, divergence_scales: Floats | None
    ) -> Floats:
        rho = self.metric.formula(means, self.variance)
        return rho if divergence_scales is None else np.where(c < divergence_scales, rho, 0.0)

    def aggregate_forms(
        self, means: Floats, c: float | Floats, divergence_scales: Floats | None
    ) -> Floats:
        """Return the estimand, from the forms' means along the last axis."""
        if self.pooled:
            return self.metric.formula(np.asarray(means.mean(axis=-1)), self.variance)
        return np.asarray(
            self.compute_form_reliabilities(means, c, divergence_scales).sum(axis=-1)
            / means.shape[-1]
        )


def compute_curve_sd(curve: Curve, c: float) -> float:
    """Return the between-form SD of `curve` at scale `c`."""
    return compute_between_form_sd(curve.evaluate_forms(c), curve.pooled)


def count_required_forms(sd: float, se: float, minimum: int) -> int:
    """Return the number of forms whose mean has standard error `se`, from `minimum` to 40,000."""
    return int(np.clip(np.ceil((sd / se) ** 2), minimum, 40_000))
