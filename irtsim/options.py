"""The base of every settings model, and the conversion of pydantic's errors to short messages."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic_core import ErrorDetails

from irtsim.arrays import Numbers
from irtsim.errors import InputError


def find_closest_name(name: object, valid: Iterable[str]) -> str | None:
    """Return the valid name that `name` most resembles, ignoring case, or None if none is close."""
    by_lower = {key.lower(): key for key in valid}
    matches = get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0.5)
    return by_lower[matches[0]] if matches else None


def suggest_name(name: object, valid: Iterable[str]) -> str:
    """Return the end of an error message: the valid name closest to `name`, or else all of them."""
    names = list(dict.fromkeys(valid))
    if closest := find_closest_name(name, names):
        return f"did you mean '{closest}'?"
    return f"valid: {', '.join(names) or 'none'}"


class Options(BaseModel):
    """A frozen set of options in which an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and cls.model_config["extra"] == "forbid":
            valid = [field.alias or name for name, field in cls.__pydantic_fields__.items()]
            for key in data:
                if key not in valid:
                    raise ValueError(f"unknown key '{key}'; {suggest_name(key, valid)}")
        return data

    def get_changed_fields(self) -> list[str]:
        """The fields that were set to something other than their defaults."""
        return [
            name
            for name, field in self.__pydantic_fields__.items()
            if name in self.model_fields_set
            and getattr(self, name) != field.get_default(call_default_factory=True)
        ]


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError(f"needs a number, not {value}")
    return value


# YAML parses `yes` as true, which pydantic would convert to 1.
NotBoolean = BeforeValidator(_reject_boolean)
Real = Annotated[float, NotBoolean]
Positive = Annotated[float, Field(gt=0), NotBoolean]
Proportion = Annotated[float, Field(gt=0, lt=1), NotBoolean]
Seed = Annotated[int, Field(ge=0, lt=2**63), NotBoolean]


def count_constraint(limit: int, minimum: int = 1) -> Any:
    """The constraint on a whole number that has a stated limit."""
    return Field(ge=minimum, le=limit)


def one_or_more(item: Any) -> BeforeValidator:
    """Return a validator that wraps a single value in a list."""
    return BeforeValidator(
        lambda value: value if isinstance(value, list | tuple) else [value],
        json_schema_input_type=item | list[item],
    )


def one_of(names: Callable[[], Iterable[str]]) -> AfterValidator:
    """Return a validator for a name in a registry. `names` is called at validation time."""

    def check_name(name: str) -> str:
        if name.lower() not in names():
            raise ValueError(f"unknown value {name!r}; {suggest_name(name, names())}")
        return name.lower()

    return AfterValidator(check_name)


def in_json(dump: Callable[[Any], Any]) -> PlainSerializer:
    """Return a serialiser that applies `dump` in JSON mode only."""
    return PlainSerializer(dump, return_type=Any, when_used="json")


def dump_numbers(numbers: Numbers) -> Any:
    """Return up to 100 numbers as a list, and more as their digest."""
    return numbers.values.tolist() if numbers.values.size <= 100 else numbers.digest


NumberList = Annotated[
    Numbers,
    PlainValidator(Numbers),
    in_json(dump_numbers),
    WithJsonSchema({"type": ["array", "number"]}),
]


def parse[Parsed: BaseModel](model: type[Parsed], data: Any, where: str = "") -> Parsed:
    """Validate `data`, or raise an `InputError` that names the key at fault."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = "; ".join(
            dict.fromkeys(_describe_error(detail) for detail in error.errors()[:3])
        )
        raise InputError(f"{where}: {problems}" if where else problems) from None


def _describe_error(detail: ErrorDetails) -> str:
    key = ".".join(str(part) for part in detail["loc"])
    value = detail["input"]
    if detail["type"] == "value_error":
        problem = str(detail["ctx"]["error"])
    elif detail["type"] == "missing":
        problem = "is required"
    elif detail["type"] == "literal_error":
        choices = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        problem = f"unknown value {value!r}; {suggest_name(value, choices)}"
    elif detail["type"] == "model_type":
        problem = f"should be a mapping of keys to values (got {value!r:.60})"
    else:
        problem = f"{detail['msg'].removeprefix('Input ')} (got {value!r:.60})"
    return f"{key}: {problem}" if key else problem


def collect_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten a function's `locals()`: merge in `**options`, and drop arguments that are None."""
    merged = {**arguments, **arguments.get("options", {})}
    return {key: value for key, value in merged.items() if value is not None and key != "options"}


def or_keyword(word: str) -> WrapValidator:
    """Let a numeric field accept the keyword `word`, with one error instead of a union's two."""

    def validate_value(value: Any, handler: Callable[[Any], Any]) -> Any:
        if isinstance(value, str) and value == word:
            return value
        try:
            return handler(value)
        except ValidationError as error:
            numeric = error.errors()[0]["msg"].removeprefix("Input ").removeprefix("Value error, ")
            raise ValueError(f"{numeric}, or be '{word}' (got {value!r:.60})") from None

    return WrapValidator(validate_value)
