"""The generator of random forms."""

import warnings
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from irtsim.arrays import Floats, Numbers, require_all
from irtsim.errors import CalibrationWarning, InputError
from irtsim.items.families import check_parameter_values
from irtsim.items.params import CustomParams, ItemParams, Source, ThresholdParams
from irtsim.items.sources import SOURCES, draw_parameter
from irtsim.items.thresholds import draw_offsets
from irtsim.kernel import (
    TIED,
    Family,
    Forms,
    Model,
    Parameter,
    collect_parameters,
    find_model,
    get_model,
    list_model_names,
)
from irtsim.limits import MAX_CATEGORIES, MAX_ITEM_DRAWS, check_limit
from irtsim.options import NotBoolean, count_constraint, one_of
from irtsim.streams import Stream

ModelName = Annotated[str, one_of(list_model_names)]
CategoryCount = Annotated[int, count_constraint(MAX_CATEGORIES, minimum=2), NotBoolean]

_SETTINGS_OF_EVERY_SOURCE = ("threshold_params", "scale", "center_difficulties")
_UNUSUAL_DISTANCE = 0.5  # From a declared parameter's default.


def get_default_category_count(model: str, params: ItemParams) -> int:
    offsets = params.threshold_params and params.threshold_params.offsets
    return min(len(offsets.values) + 1 if offsets else 5, find_model(model)[0].most_categories)


@dataclass(frozen=True)
class ItemGenerator:
    """Draws forms. It refuses a setting that it would have to ignore.

    The exception is the slopes' distribution under a common slope, so that `model` can be a factor.
    """

    n_items: int
    model: str
    source: Source
    params: ItemParams
    n_categories: int = 2

    @classmethod
    def from_settings(
        cls, n_items: int, model: str, source: Source, params: ItemParams, n_categories: int | None
    ) -> ItemGenerator:
        n_categories = n_categories or get_default_category_count(model, params)
        return cls(n_items, model, source, params, n_categories)

    def __post_init__(self) -> None:
        self._check_categories()
        params, source = self.params, self.source
        changed_keys = params.get_changed_fields()
        for key in changed_keys:
            if key not in (*SOURCES[source].settings, *_SETTINGS_OF_EVERY_SOURCE):
                raise InputError(f"item_params.{key} does not apply to item_source '{source}'")
        has_parameter_settings = params.custom_params is not None
        for parameter in collect_parameters():
            if (key := f"{parameter.name}_params") in changed_keys:
                has_parameter_settings = True
                if not self._model.has_parameter(parameter.name):
                    raise InputError(
                        f"item_params.{key} needs model {_format_models(parameter)}, not "
                        f"{self.model}"
                    )
        if (source == "irw") != (params.difficulty_params.pool is not None):
            raise InputError("item_source 'irw' and item_params.difficulty_params.pool go together")
        if source == "irw" and {"sigma", "distribution"} & {
            *params.difficulty_params.get_changed_fields()
        }:
            raise InputError("item_params.difficulty_params: a pool has its own spread and shape")
        if source == "custom":
            self._check_custom(params.custom_params)
        if has_parameter_settings and not self.calls_user:
            (block,) = self.draw_forms(Stream(np.random.default_rng(0)), 1).blocks
            self._warn_of_unusual_parameters(block)

    @property
    def _model(self) -> Model:
        return get_model(self.model)

    @property
    def threshold_params(self) -> ThresholdParams:
        """The settings that apply: those of `params`, with `shared` set if the model ties steps."""
        settings = self.params.threshold_params or ThresholdParams()
        if self._model.common_steps:
            return settings.model_copy(update={"shared": True})
        return settings

    def draw_forms(self, stream: Stream, n_forms: int) -> Forms:
        check_limit(
            "forms times items", n_forms * self.n_items * (self.n_categories - 1), MAX_ITEM_DRAWS
        )
        return stream.draw_by_row(n_forms, self._draw_rows)

    def _draw_rows(self, stream: Stream, n_forms: int) -> Forms:
        params, source = self.params, SOURCES[self.source]
        family, model = find_model(self.model)
        size = (n_forms, self.n_items)
        beta = source.difficulties(params, stream, size)
        slope = np.ones(size) if model.common_slope else source.slopes(params, stream, beta)
        parameters = {
            parameter.name: self._draw_parameter(parameter, model, stream, n_forms)
            for parameter in family.declared_parameters
        }
        if params.center_difficulties and source.centre is not None:
            beta = beta - beta.mean(axis=1, keepdims=True) + source.centre(params)
        require_all(slope > 0, slope, "lambda", "positive")
        check_parameter_values(family, parameters)
        thresholds = beta[..., None]
        if self.n_categories > 2:
            shape = (*size, self.n_categories - 1)
            offsets = draw_offsets(self.threshold_params, stream, shape, family.ordered)
            thresholds = thresholds + offsets
        return Forms((family(params.scale * slope, thresholds, frozendict(parameters)),))

    def _draw_parameter(
        self, parameter: Parameter, model: Model, stream: Stream, n_forms: int
    ) -> Floats:
        size = (n_forms, self.n_items)
        if not model.has_parameter(parameter.name):
            return np.full(size, parameter.default)
        if model.get_constraint(parameter.name) is TIED:
            values = draw_parameter(parameter, self.params, stream, (n_forms, 1))
            return np.broadcast_to(values, size)
        return draw_parameter(parameter, self.params, stream, size)

    def _check_categories(self) -> None:
        family, settings = find_model(self.model)[0], self.params.threshold_params
        if self.n_categories > family.most_categories or (settings and self.n_categories == 2):
            key = "item_params.threshold_params" if settings else "n_categories"
            raise InputError(
                f"{key} needs three or more categories, which {self.model} items here lack: use "
                "model grm, gpcm, pcm or rsm. To cross the two kinds in a study, put it in a bundle"
            )
        if settings and settings.offsets is not None:
            offsets, key = settings.offsets.values, "item_params.threshold_params.offsets"
            if len(offsets) != self.n_categories - 1:
                raise InputError(
                    f"{key}: {len(offsets)} thresholds do not make {self.n_categories} categories"
                )
            if family.ordered and (np.diff(offsets) <= 0).any():
                raise InputError(f"{key} must increase under model {self.model}")

    @property
    def calls_user(self) -> bool:
        """Whether drawing a form calls one of the user's functions."""
        return any(callable(value) for _, value in self.params.custom_params or ())

    def _check_custom(self, custom: CustomParams | None) -> None:
        if custom is None:
            raise InputError("item_source 'custom' needs item_params.custom_params")
        key, slopes, model = "item_params.custom_params", custom.lambda_base, self._model
        has_unit_slopes = isinstance(slopes, Numbers) and (slopes.values == 1).all()
        if model.common_slope and slopes is not None and not has_unit_slopes:
            raise InputError(f"{key}.lambda needs another model: {model.label} slopes are all 1")
        if not model.common_slope and slopes is None:
            raise InputError(f"{key}.lambda is required for model {self.model}")
        for parameter in collect_parameters():
            has_values = self.params.get_custom_values(parameter) is not None
            if has_values != model.has_parameter(parameter.name):
                raise InputError(
                    f"{key}.{parameter.name} and model {_format_models(parameter)} go together"
                )

    def _warn_of_unusual_parameters(self, block: Family) -> None:
        """Judge drawn values by their mean in the form `block`, and given values by the extreme."""
        for parameter in block.declared_parameters:
            differences = block.parameters[parameter.name][0] - parameter.default
            if self.params.get_distribution(parameter).distribution == "fixed":
                difference = max(differences, key=abs)
            else:
                difference = differences.mean()
            if abs(difference) >= _UNUSUAL_DISTANCE:
                direction = "high" if difference > 0 else "low"
                value = parameter.default + difference
                message = f"{parameter.name} of {value:.2f} is unusually {direction}"
                warnings.warn(message, CalibrationWarning, stacklevel=2)


def _format_models(parameter: Parameter) -> str:
    """Return the names of the models that have `parameter`, as in "3pl or 4pl"."""
    return " or ".join(
        name for name in list_model_names() if get_model(name).has_parameter(parameter.name)
    )
