"""Builds a form, its integration nodes and the scan of its curve from settings.

Draws and scans are cached, so targets that share a form and a population share the work.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

from irtsim.calibration.scan import Scan
from irtsim.calibration.settings import NodeSettings
from irtsim.calibration.spline_scan import scan_curve
from irtsim.errors import InputError, UndefinedMetricError
from irtsim.items import ItemBank, ItemGenerator
from irtsim.populations import Population
from irtsim.populations.sample import Sample
from irtsim.reliability import METRICS, Metric
from irtsim.reliability.curve import Curve
from irtsim.streams import Stream, StreamKind, Streams


def require_defined(metric: Metric, population: Population, n_items: int) -> None:
    if reason := metric.explain_undefined(population, n_items):
        raise UndefinedMetricError(f"{metric.name} reliability is undefined {reason}")


def draw_nodes(population: Population, stream: Stream, size: int) -> Sample:
    return Sample(population.draw(stream, (size,)))


def compute_sample_variance(sample: Sample) -> float:
    variance = float(sample.values.var(ddof=1))
    if variance <= 1e-10:
        raise InputError(f"the drawn abilities have variance {variance:.1g}: draw more of them")
    return variance


@dataclass(frozen=True)
class FixedForm:
    """One form, over a population or over draws from it."""

    form: ItemBank
    population: Population
    sample: Sample | None
    variance: float
    check_tails: bool
    seed: int = 0
    """The seed of sampled response patterns."""

    def create_population_curve(self, metric: Metric) -> Curve:
        return metric.create_population_curve(self.form.forms, self.population, seed=self.seed)

    def create_curve(self, metric: Metric) -> Curve:
        checked = self.check_tails or self.sample is None
        rates = self.population.tail_rates if checked else (math.inf, math.inf)
        measure = self.sample or self.population
        return metric.create_curve(self.form.forms, measure, self.variance, rates, seed=self.seed)


@lru_cache(maxsize=8)
def scan_fixed_form(fixed: FixedForm, metric: Metric, bounds: tuple[float, float]) -> Scan:
    return scan_curve(fixed.create_curve(metric), bounds)


def build_fixed_form(settings: NodeSettings, seed: int) -> FixedForm:
    """Return the form and nodes that EQC, `check_feasibility` and `rho_curve` use with `seed`."""
    size = None if settings.M == "quadrature" else settings.M
    source = settings.items or settings.generator
    assert source is not None
    # An unused seed is left out of the cache key, so that equal designs share an entry.
    is_seed_unused = size is None and (settings.items is not None or settings.form_seed is not None)
    # A user's function can return a different form on each call, so its draws are not cached.
    is_cacheable = isinstance(source, ItemBank) or not source.calls_user
    draw = _draw_form_and_nodes if is_cacheable else _draw_form_and_nodes.__wrapped__
    form, sample = draw(
        source,
        settings.population,
        size,
        settings.streams,
        0 if is_seed_unused else seed,
        settings.form_seed,
    )
    use_sample = sample is not None and settings.latent_variance == "sample"
    metric = METRICS.get(settings.reliability_metric or "")
    return FixedForm(
        settings.items or form,  # Equal banks can have different item names.
        settings.population,
        sample,
        compute_sample_variance(sample) if sample and use_sample else settings.population.variance,
        settings.tail_check == "analytic",
        seed if metric and metric.curve_type.uses_seed else 0,
    )


@lru_cache(maxsize=4)
def _draw_form_and_nodes(
    source: ItemBank | ItemGenerator,
    population: Population,
    size: int | None,
    kind: StreamKind,
    seed: int,
    form_seed: int | None,
) -> tuple[ItemBank, Sample | None]:
    streams = Streams(kind, seed, form_seed)
    sample = None if size is None else draw_nodes(population, streams.main, size)
    form = (
        source
        if isinstance(source, ItemBank)
        else ItemBank.from_forms(source.draw_forms(streams.form, 1))
    )
    return form, sample
