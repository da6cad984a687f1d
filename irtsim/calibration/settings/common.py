"""The settings that all the algorithms share: items, population and numerical conventions."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator

from irtsim.calibration.roots import RootPolicy
from irtsim.calibration.settings.presets import Defaults, Preset
from irtsim.items import ItemBank, ItemGenerator, ItemParams, Source
from irtsim.items.generator import CategoryCount
from irtsim.items.names import make_default_names
from irtsim.kernel import MIXED, list_model_names
from irtsim.limits import MAX_DRAWS, MAX_ITEMS
from irtsim.options import (
    NotBoolean,
    Options,
    Proportion,
    Real,
    Seed,
    count_constraint,
    in_json,
    one_of,
    or_keyword,
)
from irtsim.populations import Population
from irtsim.populations.params import LatentParams, ShapeName, parse_latent_params
from irtsim.populations.population import get_population
from irtsim.reliability import Metric, find_metric
from irtsim.streams import StreamKind

ITEM_SETTINGS = ("model", "n_items", "n_categories", "item_source", "item_params")

MetricName = Annotated[str, BeforeValidator(lambda name: find_metric(name).name)]
DrawCount = Annotated[int, count_constraint(MAX_DRAWS, minimum=2), NotBoolean]
Nodes = Annotated[DrawCount | Literal["quadrature"], or_keyword("quadrature")]
_Scale = Annotated[Real, Field(ge=1e-8, le=1e8)]


def _validate_bank(value: Any) -> ItemBank:
    if not isinstance(value, ItemBank):
        raise ValueError(f"needs an ItemBank, as irtsim.read_items returns (got {value!r:.60})")
    return value


def _apply_bank_population(latent_params: Mapping[str, Any], bank: ItemBank) -> dict[str, Any]:
    """Default `mu` and `sigma` to the population in which the bank was estimated."""
    explicit = {key: value for key, value in latent_params.items() if value is not None}
    if bank.needs_latent_variance and "sigma" not in explicit:
        raise ValueError(
            "items: this Rasch or PCM table has no latent variance, and reliability depends on it. "
            "Give the fit's SD as latent_params.sigma (on the command line, --set "
            "latent_params.sigma=SD). It is sqrt(coef(model, simplify = TRUE)$cov) in mirt, and "
            "sqrt(model$variance) in TAM"
        )
    if bank.latent is None:
        return explicit
    mean, variance = bank.latent
    return {"mu": mean, "sigma": variance**0.5, **explicit}


_Bank = Annotated[
    ItemBank,
    PlainValidator(_validate_bank),
    in_json(lambda bank: bank.digest),
    WithJsonSchema({"type": "string"}),
]


class CommonSettings(Options):
    """Every default is filled in on validation, so equal designs have equal settings."""

    presets: ClassVar[Defaults]

    n_items: Annotated[int, count_constraint(MAX_ITEMS), NotBoolean]
    model: Annotated[str, one_of(lambda: [*list_model_names(), MIXED.name])]
    n_categories: CategoryCount | None = None
    """The number of categories of generated polytomous items; 5 by default."""
    items: _Bank | None = None
    """A fixed form, in place of `n_items`, `model` and the generator."""
    item_source: Source | None = None
    item_params: ItemParams | None = None
    latent_shape: ShapeName
    latent_params: Annotated[LatentParams, WithJsonSchema({"type": "object"})]
    preset: Preset = "exact"
    seed: Seed | None = None
    form_seed: Seed | None = None
    """Seeds a separate stream for the form, so that runs with different seeds can share it."""
    streams: StreamKind
    latent_variance: Literal["population", "sample"]
    tail_check: Literal["analytic", "heavy_tail"]
    """Where an infinite E[1/J] is recognised: in every tail, or under `heavy_tail` alone."""
    c_bounds: tuple[_Scale, _Scale]
    tol: Annotated[Real, Field(ge=1e-15, le=0.01)] = 1e-12
    """The tolerance of a root, in log c."""

    @cached_property
    def population(self) -> Population:
        return get_population(self.latent_shape, self.latent_params)

    @property
    def item_names(self) -> tuple[str, ...]:
        return self.items.names if self.items else make_default_names(self.n_items)

    @cached_property
    def generator(self) -> ItemGenerator | None:
        if self.item_source is None or self.item_params is None:
            return None
        return ItemGenerator.from_settings(
            self.n_items, self.model, self.item_source, self.item_params, self.n_categories
        )

    @model_validator(mode="before")
    @classmethod
    def _complete_settings(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        settings = {key: value for key, value in data.items() if value is not None}
        cls._fill_defaults(settings)
        return settings

    @classmethod
    def _fill_defaults(cls, settings: dict[str, Any]) -> None:
        preset: Preset = "published" if settings.get("preset") == "published" else "exact"
        for key, default in cls.presets[preset].items():
            value = settings.setdefault(key, default)
            if isinstance(value, Mapping) and isinstance(default, Mapping):
                settings[key] = {**default, **{k: v for k, v in value.items() if v is not None}}
        shape = settings.setdefault("latent_shape", "normal")
        params, bank = settings.get("latent_params", {}), settings.get("items")
        if isinstance(bank, ItemBank) and shape != "empirical" and isinstance(params, Mapping):
            params = _apply_bank_population(params, bank)
        settings["latent_params"] = parse_latent_params(shape, params)
        if "items" in settings:
            # For any other value, the validator of `items` raises the error.
            settings.setdefault("n_items", bank.n_items if isinstance(bank, ItemBank) else 1)
            settings.setdefault("model", bank.model if isinstance(bank, ItemBank) else "rasch")
        else:
            settings.setdefault("model", "rasch")
            settings.setdefault("item_source", "parametric")
            settings.setdefault("item_params", {})

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        if self.c_bounds[0] * (1 + 1e-6) > self.c_bounds[1]:
            raise ValueError(f"c_bounds must be (lower, upper), not {self.c_bounds}")
        if self.items is not None:
            if self.item_source is not None or self.item_params is not None:
                raise ValueError("items is a fixed form: leave out item_source and item_params")
            if self.n_categories and (self.items.n_categories != self.n_categories).any():
                raise ValueError(
                    "items is a fixed form, with its own categories: leave out n_categories"
                )
            if (
                self.n_items != self.items.n_items
                or self.model not in self._get_compatible_models()
            ):
                raise ValueError(
                    f"n_items and model say {self.n_items} {self.model} items, but items holds "
                    f"{self.items.n_items} {self.items.model} items: leave them out"
                )
        elif self.model == MIXED.name:
            raise ValueError("model: a mixed form cannot be generated; give it as items")
        # Building them validates combinations of fields.
        _ = self.population, self.generator
        return self

    def _check_resampling(self, resample_items: bool) -> None:
        if resample_items and self.items is not None:
            raise ValueError("resample_items needs a generator of forms, not fixed items")

    def _get_compatible_models(self) -> tuple[str, ...]:
        return () if self.items is None else (self.items.model,)


class TargetSettings(CommonSettings):
    """The target of EQC or SAC, and the tolerance on it."""

    target_rho: Proportion
    reliability_metric: MetricName
    root_policy: RootPolicy = "lowest_increasing"
    max_gap: Proportion
    """The maximum distance from the target for a successful run."""
    check_population: bool
    """Whether `max_gap` also applies to the true reliability, besides the run's estimate."""

    @property
    def metric(self) -> Metric:
        return find_metric(self.reliability_metric)

    def misses_target(self, population_rho: float, se: float = 0.0) -> bool:
        return self.check_population and abs(population_rho - self.target_rho) > self.max_gap + se
