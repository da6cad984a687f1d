"""`fixed_scale`: a test at a given scale, with no target."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from irtsim.calibration.algorithm import Algorithm
from irtsim.calibration.fixed_form import build_fixed_form, require_defined
from irtsim.calibration.population_reliability import (
    POPULATION_FORM_COUNT,
    compute_population_fields,
)
from irtsim.calibration.results import CalibrationResult, result_columns
from irtsim.calibration.settings import NodeSettings, Preset, presets
from irtsim.calibration.settings.common import MetricName
from irtsim.items import ItemBank, Source
from irtsim.options import Real, collect_arguments, parse
from irtsim.reliability import find_metric
from irtsim.streams import Streams, resolve_seed


class FixedSettings(NodeSettings):
    """`M` only advances the random stream, so that the form equals EQC's under either preset."""

    presets: ClassVar = presets.FIXED

    c: Annotated[Real, Field(ge=1e-8, le=1e8)] = 1.0
    reliability_metric: MetricName = "info"
    resample_items: bool = False

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        self._check_resampling(self.resample_items)
        return self


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FixedResult(CalibrationResult):
    """A test at the scale that was given, with no target."""

    settings: FixedSettings


def fixed_scale(
    c: float = 1.0,
    n_items: int | None = None,
    model: str | None = None,
    *,
    n_categories: int | None = None,
    items: ItemBank | None = None,
    latent_shape: str | None = None,
    latent_params: Mapping[str, Any] | None = None,
    item_source: Source | None = None,
    item_params: Mapping[str, Any] | None = None,
    reliability_metric: str = "info",
    resample_items: bool = False,
    preset: Preset = "exact",
    seed: int | None = None,
    **options: Any,
) -> FixedResult:
    """A test with slopes `c`·λ: its reliabilities, and a result to simulate data from.

    The same seed gives `eqc_calibrate`'s form. `reliability_metric` is the one that is reported as
    `population_rho`. With `resample_items` the values are means over random forms.

    >>> test = fixed_scale(items=ItemBank([-1.0, 0.0, 1.0], 1.5))
    >>> round(test.reliability("alpha"), 4)
    0.4888
    """
    settings = parse(FixedSettings, collect_arguments(locals()))
    metric, population = find_metric(settings.reliability_metric), settings.population
    require_defined(metric, population, settings.n_items)
    seed = resolve_seed(settings.seed)
    form = build_fixed_form(settings, seed).form
    generator = settings.generator if settings.resample_items else None
    forms = (
        generator.draw_forms(Streams("numpy", seed).truth, POPULATION_FORM_COUNT)
        if generator
        else form.forms
    )
    curve = metric.create_population_curve(forms, population, seed=seed)
    population_fields = compute_population_fields(curve, settings.c)
    return FixedResult(
        algorithm="fixed",
        target_rho=None,
        c_star=settings.c,
        achieved_rho=population_fields["population_rho"],
        achieved_se=population_fields["population_se"],
        metric=metric.name,
        model=settings.model,
        status="ok",
        calibration_status="uncalibrated",
        form=form,
        population=population,
        generator=generator,
        recipe=settings.generator,
        **population_fields,
        curve=curve,
        theta_var=population.variance,
        n_roots=None,
        seed=seed,
        settings=settings,
    )


FIXED = Algorithm(
    "fixed",
    "a fixed scale",
    FixedSettings,
    fixed_scale,
    lambda settings: (1e-3, 2e-3 if settings.get("resample_items") else 1e-5),
    result_columns,
)
