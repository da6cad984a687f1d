"""A factor's levels: each a label for the tables, and the settings that it stands for."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from irtsim.errors import InputError
from irtsim.limits import check_limit
from irtsim.options import find_closest_name, parse, suggest_name
from irtsim.study.keys import hash_values
from irtsim.study.limits import MAX_LEVELS
from irtsim.study.spec.dotted_keys import Flat, flatten_settings, get_root_key
from irtsim.study.spec.file_schema import OneAtATime, Range

type Label = str | int | float | bool | None
UNCALIBRATED = "uncalibrated"
"""As a `target_rho`, it leaves the slopes as they are. The tables' column is then null."""
PLACEHOLDER_TARGET = 0.5
"""Lets an uncalibrated cell's other settings be checked and filled in as its arm's are."""


@dataclass(frozen=True)
class Level:
    label: Label
    settings: Flat


@dataclass(frozen=True)
class Factor:
    name: str
    levels: tuple[Level, ...]

    @cached_property
    def labels(self) -> list[Label]:
        return [level.label for level in self.levels]

    @cached_property
    def setting_names(self) -> list[str]:
        """The dotted names that any level sets."""
        return sorted({name for level in self.levels for name in level.settings})


def format_level(factor: str, label: object) -> str:
    return UNCALIBRATED if factor == "target_rho" and label is None else str(label)


def as_labels(factor: str, names: Iterable[Any]) -> list[Any]:
    """The labels of the levels that a selection names."""
    return [None if (factor, name) == ("target_rho", UNCALIBRATED) else name for name in names]


def suggest_setting(name: str, valid_names: Collection[str]) -> str:
    if f"simulate.{get_root_key(name)}" in valid_names:
        return f"did you mean 'simulate.{name}'?"
    if get_root_key(name) == "simulate":
        simulate_settings = [
            setting for setting in sorted(valid_names) if setting.startswith("simulate.")
        ]
        return f"those under simulate are {', '.join(simulate_settings)}"
    return suggest_name(get_root_key(name), sorted(valid_names))


def make_factor(
    name: str, declaration: Any, bundles: Mapping[str, Flat], valid_names: frozenset[str]
) -> Factor:
    """Expand a factor's declaration into levels. `valid_names` can take plain values."""
    if isinstance(declaration, Mapping) and "one_at_a_time" in declaration:
        levels = _expand_one_at_a_time(parse(OneAtATime, declaration))
    else:
        if isinstance(declaration, Mapping):
            declaration = parse(Range, declaration).list_levels()
        values = declaration if isinstance(declaration, list | tuple) else [declaration]
        check_limit("the number of levels", len(values), MAX_LEVELS)
        levels = [_make_level(name, value, bundles, valid_names) for value in values]
    if not levels or declaration is None:
        raise InputError("has no levels")
    return Factor(name, _drop_repeated_levels(levels))


def _expand_one_at_a_time(declaration: OneAtATime) -> list[Level]:
    return [Level("default", {})] + [
        Level(f"{name}={_make_label(value)}", flatten_settings({name: value}))
        for name, values in declaration.one_at_a_time.items()
        for value in values
    ]


def _make_level(
    factor: str, value: Any, bundles: Mapping[str, Flat], valid_names: frozenset[str]
) -> Level:
    if factor == "target_rho" and value in (UNCALIBRATED, None):
        return Level(None, {factor: UNCALIBRATED})
    if isinstance(value, str) and value in bundles:
        return Level(value, bundles[value])
    if isinstance(value, Mapping) and "label" in value:
        settings = {key: item for key, item in value.items() if key != "label"}
        return Level(_make_label(value["label"]), flatten_settings(settings))
    if factor not in valid_names and get_root_key(factor) not in valid_names:
        if isinstance(value, str) and find_closest_name(value, bundles):
            raise InputError(f"there is no bundle '{value}'; {suggest_name(value, bundles)}")
        raise InputError(
            f"not a setting, nor is its level {value!r:.40} a bundle. If only your own code reads "
            f"it, list it under simulate.parameters. If not, {suggest_setting(factor, valid_names)}"
        )
    return Level(_make_label(value), flatten_settings({factor: value}))


def _make_label(value: Any) -> Label:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError(f"{value} cannot be a level")
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise InputError(
            f"the level {Decimal(value):.3e} does not fit the tables' 64-bit integers. Write it "
            "with an exponent, or quote it as text"
        )
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping | list | tuple):
        return json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)
    return str(value)


def _drop_repeated_levels(levels: list[Level]) -> tuple[Level, ...]:
    """Drop a level that is merely repeated, as 0.80 after 0.8."""
    by_label: dict[str, Level] = {}
    for level in levels:
        first = by_label.setdefault(str(level.label), level)
        if first is not level and hash_values(first.settings) != hash_values(level.settings):
            raise InputError(f"two different levels have the label {level.label!r}")
    return tuple(by_label.values())
