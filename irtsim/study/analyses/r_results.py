"""Convert what an R function returned to what a Python function would have returned."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from irtsim.alignment import find_items, get_row_index
from irtsim.estimate import Estimate
from irtsim.responses.generate import DataSet
from irtsim.study.analyses.r_data import update_data
from irtsim.study.analyses.r_serialisation import decode_value, decode_vector, zip_names

_PART_NAMES = tuple(field.name for field in fields(Estimate))


class RError(Exception):
    """An error of the user's R code."""


def convert_r_result(encoded: Any, data: DataSet) -> Any:
    """Return an analysis's results, or the data or responses that `generate` returned.

    A named vector, as SimDesign's functions return, is equivalent to a list.
    """
    if encoded is None:
        return None
    (kind,) = encoded[0]
    if kind == "data":
        update_data(data, *encoded[1:])
        return data
    if kind == "vector":
        vector = _convert_numbers(encoded)
        if vector.ndim == 1 and get_row_index(vector) is not None:
            return _convert_to_dict(vector)
        return vector
    if kind == "frame" and _is_response_table(encoded, len(data.items)):
        return decode_value(encoded)
    return _convert_value(encoded, data.items.names, depth=0)


def _is_response_table(frame: Any, item_count: int) -> bool:
    """A frame of results has one row, or a row for each item."""
    columns = frame[2]
    if len(columns) != item_count or columns[0][0] != ["vector"]:
        return False
    return len(columns[0][2]) not in (1, item_count)


def _convert_value(encoded: Any, item_names: Sequence[str], depth: int) -> Any:
    """`depth` is 0 for the returned list, 1 for its elements, and 2 for a method's elements."""
    if encoded is None:
        return None
    if encoded[0] == ["error"]:
        return RError(encoded[1][0])
    if encoded[0] not in (["list"], ["frame"]) or (encoded[2] and not encoded[1]):
        return _convert_vector(_convert_numbers(encoded), item_names, depth)
    elements = zip_names(*encoded[1:3])
    is_estimate = depth > 0 and "value" in elements
    if encoded[0] == ["frame"]:
        elements = _label_columns(elements, encoded[3], is_estimate and "index" in elements)
    if is_estimate:
        if unknown := [name for name in elements if name not in _PART_NAMES]:
            raise TypeError(f"an estimate has {', '.join(_PART_NAMES)}, not {unknown[0]!r}")
        return Estimate(**{name: _convert_numbers(part) for name, part in elements.items()})
    results = {}
    for name, element in elements.items():
        try:
            results[name] = _convert_value(element, item_names, depth + 1)
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
    return results


def _label_columns(columns: dict[str, Any], row_names: Any, has_index: bool) -> dict[str, Any]:
    """Give each encoded column of a data frame its row names, unless they are row numbers."""
    if isinstance(row_names, np.ndarray) and (np.diff(row_names) < 0).any() and not has_index:
        raise TypeError(
            "the data frame's rows were reordered, so its row names must be the items' names"
        )
    if not isinstance(row_names, list):
        return columns
    return {
        name: [*column[:4], [row_names], column[5]]
        if column[0] == ["vector"] and not len(column[3])
        else column
        for name, column in columns.items()
    }


def _convert_vector(vector: Any, item_names: Sequence[str], depth: int) -> Any:
    """A named vector holds an estimate's parts, a value for each item, or a method's quantities."""
    if vector.size == 1:
        return np.asarray(vector)
    if vector.ndim != 1 or get_row_index(vector) is None:
        return vector
    labels = vector.index.tolist()
    if set(labels) <= set(item_names):
        return vector
    if "value" in labels and set(labels) <= set(_PART_NAMES):
        return Estimate(**_convert_to_dict(vector))
    if depth > 1:
        return vector
    if len(labels) == len(item_names) and (
        len(set(labels)) == 1 or find_items(labels, item_names) is not None
    ):
        return vector
    return _convert_to_dict(vector)


def _convert_to_dict(series: Any) -> dict[str, Any]:
    return zip_names(series.index.tolist(), series.tolist())


def _convert_numbers(encoded: Any) -> Any:
    """Return a numeric array, Series or DataFrame, or None for NULL."""
    if encoded is None:
        return None
    (kind,) = encoded[0]
    if kind == "vector" and encoded[1] not in (["character"], ["factor"]):
        return decode_vector(encoded)
    if kind in ("vector", "other"):
        actual = f"a {encoded[1][0]} value"
    else:
        actual = "a list with no names, or nested too deeply"
    raise TypeError(f"R returned {actual}, where numbers or a named list are needed")
