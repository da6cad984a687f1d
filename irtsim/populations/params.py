"""`latent_shape` and `latent_params`, validated and put into one canonical form."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import SerializeAsAny, WithJsonSchema, model_validator

from irtsim.errors import InputError
from irtsim.limits import MAX_DRAWS, check_limit
from irtsim.options import NumberList, Options, Positive, Real, parse, suggest_name
from irtsim.populations.catalogue import SHAPES, ShapeParams

SHAPE_NAMES = (*SHAPES, "empirical")


# `parse_latent_params` rejects any other name before this field is validated.
ShapeName = Annotated[str, WithJsonSchema({"enum": [*SHAPE_NAMES]})]


class LatentParams(Options):
    """θ = mu + xcov·beta + sigma·z."""

    mu: Real = 0.0
    sigma: Positive = 1.0
    shape_params: Annotated[SerializeAsAny[ShapeParams] | None, WithJsonSchema({})] = None
    """The shape's own parameters. They may also be written beside `mu` and `sigma`."""
    xcov: NumberList | None = None
    """Covariates, one row a person."""
    beta: NumberList | None = None
    """One coefficient for each column of `xcov`."""
    theta: NumberList | None = None
    """The abilities of an `empirical` population, used as they are."""
    weights: NumberList | None = None
    """Their weights."""

    @model_validator(mode="after")
    def _check_covariates(self) -> Self:
        if (self.xcov is None) != (self.beta is None):
            raise ValueError("xcov and beta go together")
        if self.xcov is not None and self.beta is not None:
            xcov, beta = self.xcov.values, self.beta.values
            check_limit("the number of rows of xcov", len(xcov), MAX_DRAWS)
            n_columns = xcov.shape[1] if xcov.ndim == 2 else 1
            if xcov.ndim > 2 or beta.shape != (n_columns,):
                raise ValueError(f"beta needs one value for each of xcov's {n_columns} columns")
        return self


def parse_latent_params(shape: object, params: object) -> LatentParams:
    """Validate `params` against the parameters that `shape` takes."""
    if not isinstance(shape, str) or shape not in SHAPE_NAMES:
        raise InputError(
            f"latent_shape: unknown value {shape!r}; {suggest_name(shape, SHAPE_NAMES)}"
        )
    if not isinstance(params, Mapping | LatentParams | None):
        raise InputError(f"latent_params should be a mapping of keys to values, not {params!r:.60}")
    values = {key: value for key, value in dict(params or {}).items() if value is not None}
    if shape == "empirical":
        _reject_unknown_keys(shape, values, ["theta", "weights", "mu", "sigma"])
        if "theta" not in values:
            raise InputError("latent_params.theta is required: the empirical abilities")
        return parse(LatentParams, values, "latent_params")

    shape_keys = list(SHAPES[shape].__pydantic_fields__)
    general_keys = ["mu", "sigma", "xcov", "beta"]
    nested_groups = ["shape_params", "mixture_spec"] if shape == "custom" else ["shape_params"]
    _reject_unknown_keys(shape, values, [*shape_keys, *general_keys, *nested_groups])
    shape_values: dict[str, Any] = {name: values.pop(name) for name in shape_keys if name in values}
    for group in nested_groups:
        nested = values.pop(group, {})
        if not isinstance(nested, Mapping | ShapeParams):
            raise InputError(f"latent_params.{group} should be a mapping of keys to values")
        for key, value in dict(nested).items():
            if key in shape_values:
                raise InputError(f"latent_params: '{key}' is given twice")
            shape_values[key] = value
    shape_params = parse(SHAPES[shape], shape_values, f"latent_params of {shape}")
    return parse(LatentParams, {**values, "shape_params": shape_params}, "latent_params")


def merge_latent_params(
    old_shape: str, old: LatentParams, shape: str, params: object
) -> LatentParams:
    """Validate `params`, with omitted values inherited from `old`."""
    if not isinstance(params, Mapping | None):
        return parse_latent_params(shape, params)
    overrides = dict(params or {})
    inherited = {key: value for key, value in old if key != "shape_params"}
    if shape != old_shape and "empirical" in (shape, old_shape):
        inherited = {}  # Empirical abilities have a location and scale of their own.
    elif "theta" in overrides:
        del inherited["weights"]
    elif shape == old_shape and old.shape_params is not None:
        nested_groups = [overrides.get(group) for group in ("shape_params", "mixture_spec")]
        nested = {key for group in nested_groups if isinstance(group, Mapping) for key in group}
        inherited |= {key: value for key, value in old.shape_params if key not in nested}
    return parse_latent_params(shape, inherited | overrides)


def _reject_unknown_keys(shape: str, params: Mapping[str, Any], valid_keys: list[str]) -> None:
    for key in params:
        if key not in valid_keys:
            raise InputError(
                f"latent_params: unknown key '{key}' for {shape}; {suggest_name(key, valid_keys)}"
            )
