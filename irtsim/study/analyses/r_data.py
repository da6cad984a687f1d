"""A data set as the list that an R function receives, and the changes that `generate` returns."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from irtsim.alignment import format_label
from irtsim.items import ItemBank
from irtsim.responses.columns import ITEM_COLUMNS, PERSON_COLUMNS
from irtsim.responses.generate import DataSet
from irtsim.study.analyses.r_serialisation import (
    NA_INTEGER,
    RObject,
    build_data_frame,
    build_factor,
    decode_columns,
    decode_value,
    decode_vector,
    encode_value,
    zip_names,
)

_COLUMN_NAMES = ("responses", *PERSON_COLUMNS, *ITEM_COLUMNS)
_CALL_NAMES = ("seed", "scratch_directory")
"""Elements of the list that belong to one call of the R function, and not to the data."""


def build_r_list(data: DataSet) -> dict[str, Any]:
    """Return the data for R. `seed`, the next number from `data.rng`, is for R's generator."""
    responses = data.responses
    if responses.dtype.kind == "f":
        responses = np.nan_to_num(responses, nan=NA_INTEGER).astype(np.int32)
    added_values = data.get_added_values()
    columns = data.get_person_columns() | data.get_item_columns()
    elements = {
        "responses": RObject(responses, {"dimnames": [None, data.items.names]}),
        **{name: column for name, column in columns.items() if name not in added_values},
        "group": _build_group_factor(data),
        "items": _encode_items_with_columns(data),
        "group_items": {name: _encode_items(x, x.names) for name, x in data.group_items.items()},
        **_get_read_only_elements(data),
        "cell": getattr(data, "cell", {}),
        "seed": int(data.rng.integers(2**31 - 1)),
    }
    if clashes := added_values.keys() & elements.keys():
        raise TypeError(f"generate added data.{clashes.pop()}, but R's data use that name")
    return elements | added_values


def update_data(data: DataSet, names: list[str], elements: list[Any]) -> None:
    """Apply to `data` the encoded `elements` of the list that an R `generate` function returned.

    Raises:
        TypeError: The function changed an element that is read-only, or added one that has a
            reserved name or cannot be passed to Python.
    """
    # Assigning NULL removes an element from a list.
    encoded_elements: dict[str, Any] = {"covariates": None, "booklet": None}
    encoded_elements |= zip_names(names, elements)
    read_only_elements = _get_read_only_elements(data)
    for name, encoded in encoded_elements.items():
        try:
            if name in _COLUMN_NAMES:
                setattr(data, name, _decode_column(name, encoded))
            elif name == "items":
                data.items = _update_items(data.items, encoded, data)
            elif name == "group_items":
                frames = zip_names(*encoded[1:3])
                for group, items in data.group_items.items():
                    data.group_items[group] = _update_items(items, frames.get(group))
            elif name == "cell":
                _update_cell(getattr(data, "cell", {}), decode_value(encoded) or {})
            elif name in read_only_elements:
                if not _are_equal_in_r(decode_value(encoded), read_only_elements[name]):
                    raise TypeError("it is read-only in R")
            elif name not in _CALL_NAMES:
                _add_value(data, name, decode_value(encoded))
        except TypeError as error:
            raise TypeError(f"data${name}: {error}") from None


def _decode_column(name: str, encoded: Any) -> Any:
    """Return a built-in column with the type and shape that it has in Python."""
    if encoded is None or encoded[0] != ["vector"]:
        return decode_value(encoded)
    column = decode_vector(encoded)
    if name == "covariates" and column.ndim == 1:
        return column[:, None] if isinstance(column, np.ndarray) else column.to_frame()
    if name == "group" and encoded[1] not in (["character"], ["factor"]):
        return np.array([format_label(value) for value in np.ravel(column)])
    return column.astype(int) if name == "booklet" else column


def _get_read_only_elements(data: DataSet) -> dict[str, Any]:
    def get_moments(population: Any) -> dict[str, Any]:
        return {name: getattr(population, name) for name in ("shape", "mean", "variance")}

    return {
        "model": data.calibration.model,
        "population": get_moments(data.population),
        "group_populations": {name: get_moments(x) for name, x in data.group_populations.items()},
        "replicate": getattr(data, "replicate", 1),
    }


def _build_group_factor(data: DataSet) -> RObject:
    """The levels are the scenario's groups, or those in the data if `generate` named others."""
    levels, groups = list(data.group_items), np.asarray(data.group, str)
    if not np.isin(groups, levels).all():
        present = dict.fromkeys(groups.tolist())
        levels = list(dict.fromkeys([*(name for name in levels if name in present), *present]))
    codes = np.zeros(len(groups), np.int32)
    for code, name in enumerate(levels[1:], start=1):
        codes[groups == name] = code
    return build_factor(codes, levels)


def _get_item_parameters(items: ItemBank) -> dict[str, Any]:
    return {
        "item": items.names,
        **{name: getattr(items, name) for name in ("beta", "slope", "lambda_base")},
        **items.parameter_columns,
        **{name: getattr(items, name) for name in ("family", "n_categories", "thresholds")},
    }


@lru_cache(maxsize=8)
def _encode_items(items: ItemBank, names: tuple[str, ...]) -> bytes:
    """`names` is part of the cache key, as banks that differ only in their names are equal."""
    return encode_value(build_data_frame(_get_item_parameters(items), len(names)))


def _encode_items_with_columns(data: DataSet) -> bytes:
    """A column that `generate` added is both `data$name` and `data$items$name`."""
    items, columns = data.items, data.get_item_columns()
    if len(columns) == len(ITEM_COLUMNS):
        return _encode_items(items, items.names)
    parameters = _get_item_parameters(items)
    added = {k: v for k, v in columns.items() if k not in ITEM_COLUMNS and k not in parameters}
    return encode_value(build_data_frame(parameters | added, len(items)))


def _update_items(items: ItemBank, encoded: Any, data: DataSet | None = None) -> ItemBank:
    """Return `items` with the frame's `beta` and `slope`, and add any new column to `data`."""
    columns = decode_columns(*encoded[1:3]) if encoded and encoded[0] == ["frame"] else {}
    parameters = _get_item_parameters(items)
    if not columns.keys() >= parameters.keys() or tuple(columns["item"]) != items.names:
        raise TypeError("it must remain a data frame of the same items, in the same order")
    changed = [k for k, v in parameters.items() if not _are_equal(columns[k], v)]
    if changed:
        beta, slope = (np.asarray(columns[name], float) for name in ("beta", "slope"))
        if not (np.isfinite(beta) & np.isfinite(slope) & (slope > 0)).all():
            raise TypeError("beta must be finite, and slope positive")
        items = items.shifted(beta - items.beta, slope / items.slope)
    for name in changed:
        if not _are_equal(columns[name], _get_item_parameters(items)[name]):
            raise TypeError(f"only beta and slope can be changed in R, not {name}")
    for name, column in columns.items():
        if name in parameters:
            continue
        if data is None:
            raise TypeError(f"add the column {name} to data$items instead")
        _add_value(data, name, column)
    return items


def _update_cell(cell: dict[str, Any], r_cell: Mapping[str, Any]) -> None:
    """Keep the values that R did not change, since they have lost their Python types."""
    for name, value in r_cell.items():
        if name not in cell or not _are_equal_in_r(value, cell[name]):
            cell[name] = value


def _add_value(data: DataSet, name: str, value: Any) -> None:
    if not name or name.startswith("_") or name in dir(data):
        raise TypeError(f"the name {name!r} is reserved or already in use")
    setattr(data, name, value)


def _are_equal_in_r(first: Any, second: Any) -> bool:
    return encode_value(first) == encode_value(second)


def _are_equal(column: Any, parameter: Any) -> bool:
    actual, expected = np.asarray(column), np.asarray(parameter)
    if actual.shape != expected.shape:
        return False
    if actual.dtype.kind == expected.dtype.kind == "f":
        return np.allclose(actual, expected, rtol=1e-12, atol=1e-12, equal_nan=True)
    return np.array_equal(actual, expected)
