"""`item_params`: the settings of the item generators."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, WithJsonSchema, create_model, model_validator

from irtsim.arrays import Numbers
from irtsim.items.pool import DifficultyPool
from irtsim.kernel import Parameter, collect_parameters
from irtsim.options import (
    NumberList,
    Options,
    Positive,
    Real,
    dump_numbers,
    in_json,
)

type Source = Literal["parametric", "irw", "hierarchical", "custom"]
_Spread = Annotated[Real, Field(ge=0)]
_LogSlope = Annotated[Real, Field(ge=-10, le=10)]
_LogSpread = Annotated[Real, Field(ge=0, le=2)]


def _convert_pool(value: Any) -> DifficultyPool:
    if isinstance(value, DifficultyPool):
        return value
    try:
        columns = value["dataset"], value["difficulty"], value["SE"]
    except KeyError, TypeError, IndexError:
        raise ValueError(
            "needs a table with columns dataset, difficulty and SE (irtsim.read_pool reads a file)"
        ) from None
    return DifficultyPool(*columns)


_Pool = Annotated[
    DifficultyPool,
    PlainValidator(_convert_pool),
    in_json(lambda pool: pool.digest),
    WithJsonSchema({"type": "string"}),
]
_CustomValues = Annotated[
    Numbers | Callable[..., Any],
    PlainValidator(lambda value: value if callable(value) else Numbers(value)),
    in_json(lambda value: repr(value) if callable(value) else dump_numbers(value)),
    WithJsonSchema({"type": ["array", "number"]}),
]


class DifficultyParams(Options):
    mu: Real = 0.0
    sigma: _Spread = 1.0
    distribution: Literal["normal", "uniform"] = "normal"
    pool: _Pool | None = None
    """For the `irw` source."""


class DiscriminationParams(Options):
    mu_log: _LogSlope = 0.0
    sigma_log: _LogSpread = 0.3
    rho: Annotated[Real, Field(ge=-1, le=1)] = -0.3
    """The correlation of log slope with difficulty."""


class HierarchicalParams(Options):
    """The bivariate normal distribution of (log slope, difficulty)."""

    mu: tuple[_LogSlope, Real] = (0.0, 0.0)
    tau: tuple[_LogSpread, Positive] = (0.3, 1.0)
    rho: Annotated[Real, Field(gt=-1, lt=1)] = -0.3


class ParameterDistribution(Options):
    """The distribution of a declared parameter, such as guessing, over generated items."""

    distribution: Literal["fixed", "beta", "uniform"] = "fixed"
    value: NumberList
    shape1: Positive = 1.0
    shape2: Positive = 1.0
    min: Real = 0.0
    max: Real = 1.0

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        keys = {"fixed": ["value"], "beta": ["shape1", "shape2"], "uniform": ["min", "max"]}
        for key in self.get_changed_fields():
            if key not in ["distribution", *keys[self.distribution]]:
                raise ValueError(
                    f"'{key}' is not a setting of the {self.distribution} distribution"
                )
        if self.min >= self.max:
            raise ValueError("min must be below max")
        return self


@cache
def build_distribution_model(parameter: Parameter) -> type[ParameterDistribution]:
    """Return the settings of `item_params.<name>_params`, with that parameter's defaults."""
    lower, upper = parameter.link.bounds
    bounds: dict[str, Any] = {
        "ge" if parameter.default == lower else "gt": lower,
        "le" if parameter.default == upper else "lt": upper,
    }
    in_range = Annotated[Real, Field(**bounds)]
    types = {"shape1": Positive, "shape2": Positive, "min": in_range, "max": in_range}
    fields: dict[str, Any] = {
        key: (types[key], default) for key, default in parameter.generator_defaults.items()
    }
    model = create_model(
        f"{parameter.name.title().replace('_', '')}Params",
        __base__=ParameterDistribution,
        value=(NumberList, Numbers(parameter.prior.mode)),
        **fields,
    )
    globals()[model.__name__] = model  # Pickle finds a class by its name in its module.
    return model


if TYPE_CHECKING:
    from irtsim.options import Options as _CustomParameters
    from irtsim.options import Options as _ParameterDistributions
else:
    # Each declared parameter has a key in `custom_params`, and a `<name>_params` in `item_params`.
    _CustomParameters = create_model(
        "_CustomParameters",
        __base__=Options,
        **{parameter.name: (_CustomValues | None, None) for parameter in collect_parameters()},
    )
    _ParameterDistributions = create_model(
        "_ParameterDistributions",
        __base__=Options,
        **{
            f"{parameter.name}_params": (build_distribution_model(parameter) | None, None)
            for parameter in collect_parameters()
        },
    )


class CustomParams(_CustomParameters):
    """Each is a list, or a function of `n_items` that is given `rng` too if it names it."""

    beta: _CustomValues
    lambda_base: _CustomValues | None = None
    """Also written `lambda`, which Python does not allow as a keyword."""

    @model_validator(mode="wrap")
    @classmethod
    def _convert_lambda_key(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        if isinstance(data, Mapping) and "lambda" in data:
            if "lambda_base" in data:
                raise ValueError("give lambda or lambda_base, not both")
            data = {"lambda_base" if key == "lambda" else key: data[key] for key in data}
        return validate(data)


class ThresholdParams(Options):
    """Where a polytomous item's thresholds lie around its location."""

    spacing: Positive | None = None
    """Between adjacent thresholds. By default 4/(n_categories − 1): 1 for five categories."""
    offsets: NumberList | None = None
    """Instead of even spacing: the thresholds of an item whose location is 0."""
    sd: _Spread | None = None
    """Of normal noise on each threshold. By default a fifth of the spacing; 0 with `offsets`."""
    shared: bool = False
    """Give all the items of a form the same offsets, as model `rsm` always does."""

    @model_validator(mode="after")
    def _check_pattern(self) -> Self:
        if self.offsets is not None and (self.spacing or self.offsets.values.ndim != 1):
            raise ValueError("offsets is one list of numbers, which replaces spacing")
        return self

    def get_spacing(self, n_steps: int) -> float:
        return self.spacing or 4 / n_steps

    def get_sd(self, n_steps: int) -> float:
        if self.sd is not None:
            return self.sd
        return 0.2 * self.get_spacing(n_steps) if self.offsets is None else 0.0


class ItemParams(_ParameterDistributions):
    method: Literal["copula", "conditional", "independent"] = "copula"
    """How slopes are correlated with difficulties."""
    difficulty_params: DifficultyParams = Field(default_factory=DifficultyParams)
    discrimination_params: DiscriminationParams = Field(default_factory=DiscriminationParams)
    hierarchical_params: HierarchicalParams = Field(default_factory=HierarchicalParams)
    custom_params: CustomParams | None = None
    threshold_params: ThresholdParams | None = None
    scale: Positive = 1.0
    """Multiplies every slope."""
    center_difficulties: bool = True
    """Shift each generated form to have mean `mu`. Custom difficulties are never shifted."""

    def get_distribution(self, parameter: Parameter) -> ParameterDistribution:
        """Return the `<name>_params` of a declared parameter, or else their defaults."""
        distribution: ParameterDistribution | None = getattr(self, f"{parameter.name}_params", None)
        return distribution or build_distribution_model(parameter).model_validate({})

    def get_custom_values(self, parameter: Parameter) -> Numbers | Callable[..., Any] | None:
        return getattr(self.custom_params, parameter.name, None)
