"""Convert the parts of an `Estimate` to numbers, with each vector's values matched to items."""

import math
from numbers import Real
from typing import Any

import numpy as np

from irtsim.alignment import (
    Indices,
    align_rows,
    find_items,
    format_label,
    get_row_index,
    is_default_index,
    summarise_labels,
)
from irtsim.arrays import Floats
from irtsim.estimate import Estimate
from irtsim.items import ItemBank

type Parts = dict[str, float | Floats]
"""The fields of an `Estimate` that are not None. `index` counts from 1."""


def convert_parts(quantity: str, estimate: Estimate, items: ItemBank) -> Parts:
    """Return the estimate's parts as numbers, or as vectors of one length and one item order.

    If `value` is a vector, the result has an `index`.

    Raises:
        TypeError: A part is not numeric.
        ValueError: The parts' labels, lengths or `index` do not correspond to `items`.
    """
    fields = {"value": math.nan} | {k: v for k, v in vars(estimate).items() if v is not None}
    if ("lower" in fields) != ("upper" in fields):
        raise ValueError(
            f"{quantity!r} needs both lower and upper; for a one-sided interval, make the other "
            "bound infinite"
        )
    parts = {name: _convert_numbers(quantity, field) for name, field in fields.items()}
    series = {name: _get_series(field) for name, field in fields.items() if hasattr(field, "iloc")}
    series = _drop_uninformative_labels(series, items)
    if "index" in parts:
        parts |= _align_to_index(quantity, parts, series, items)
    elif series:
        parts |= _align_to_labels(quantity, parts, series, items)
    _check_lengths(quantity, parts, len(items))
    if isinstance(parts["value"], np.ndarray) and "index" not in parts:
        parts["index"] = np.arange(1.0, len(parts["value"]) + 1)
    return parts


def _convert_numbers(quantity: str, value: Any) -> float | Floats:
    """Return one number, or a vector of any other length."""
    if type(value) is float:
        return value
    if value is np.ma.masked:
        return math.nan
    if isinstance(value, Real | np.bool_):
        return float(value)
    array = np.asarray(value)
    if isinstance(value, np.ma.MaskedArray):
        array = np.ma.filled(value.astype(float), np.nan)
    if array.dtype.kind not in "biuf" or (array.ndim > 1 and array.size != max(array.shape)):
        description = type(value).__name__
        if array.ndim > 1:
            description += f" of shape {array.shape}"
        raise TypeError(f"{quantity!r} must be one number, or one for each item, not {description}")
    return float(array.item()) if array.size == 1 else array.astype(float, copy=False).ravel()


def _get_series(table: Any) -> Any:
    """Return a Series as it is, or the only column or only row of a DataFrame."""
    if table.ndim == 1:
        return table
    return table.iloc[:, 0] if table.shape[1] == 1 else table.iloc[0]


def _drop_uninformative_labels(series: dict[str, Any], items: ItemBank) -> dict[str, Any]:
    """Keep the Series whose labels can tell items apart.

    One repeated label, such as "(Intercept)", cannot. A single number is for one item only if
    `value` is a single number with that item's name.
    """
    labels = get_row_index(series.get("value"))
    is_one_item = labels is not None and len(labels) == 1 and format_label(labels[0]) in items.names
    return {
        name: part
        for name, part in series.items()
        if len(set(part.index)) > 1
        or (is_one_item and len(part) == 1 and format_label(part.index[0]) in items.names)
    }


def _align_to_index(quantity: str, parts: Parts, series: dict[str, Any], items: ItemBank) -> Parts:
    """Match parts with item names to `index`, and parts with other labels to each other."""
    labelled_items = {}
    for name, part in series.items():
        # With an explicit index, numeric labels are a data frame's row numbers.
        is_numeric = format_label(part.index[0]).isdecimal()
        indices = None if is_numeric else find_items(part.index.tolist(), items.names)
        if indices is not None and name != "index":
            labelled_items[name] = indices
    aligned: Parts = {}
    other_names = [name for name in series if name not in labelled_items]
    for name in other_names[1:]:
        reference_name = other_names[0]
        part = align_rows(series[name], series[reference_name], name, reference_name)
        aligned[name] = _convert_numbers(quantity, part)

    numbers = np.atleast_1d(aligned.get("index", parts["index"])).tolist()
    in_range = all(number.is_integer() and 1 <= number <= len(items) for number in numbers)
    if not in_range or len(set(numbers)) < len(numbers):
        raise ValueError(
            f"the index of {quantity!r} needs distinct item numbers from 1 to {len(items)}, not "
            f"{summarise_labels(numbers)}"
        )
    if not labelled_items:
        return aligned
    order = np.array(numbers, np.intp) - 1
    if "value" in labelled_items and not np.array_equal(labelled_items["value"], order):
        raise ValueError(f"the labels of {quantity!r} contradict its index; leave index out")
    for name, indices in labelled_items.items():
        aligned[name] = _select_items(quantity, name, parts[name], indices, order, items)
    return aligned


def _align_to_labels(quantity: str, parts: Parts, series: dict[str, Any], items: ItemBank) -> Parts:
    """Put every vector in the item order of `value`, and return that order as `index`."""
    labelled_items = {
        name: _find_labelled_items(quantity, name, part.index.tolist(), items)
        for name, part in series.items()
        if not is_default_index(part.index)
    }
    if not labelled_items:
        return {}
    item_indices = dict(labelled_items)
    for name, part in parts.items():
        if name not in labelled_items and isinstance(part, np.ndarray):
            item_indices[name] = _infer_items(quantity, name, part, labelled_items, items)
    if "value" not in item_indices:
        return {}  # One value with vectors of other parts: `_check_lengths` refuses that.
    order = item_indices["value"]
    aligned = {
        name: _select_items(quantity, name, parts[name], indices, order, items)
        for name, indices in item_indices.items()
    }
    return aligned | {"index": _convert_numbers(quantity, order + 1)}


def _find_labelled_items(quantity: str, name: str, labels: list[Any], items: ItemBank) -> Indices:
    indices = find_items(labels, items.names)
    # pandas keeps its default index through a sort, whether or not the rows began in test order.
    is_sorted_default = set(labels) == set(range(len(labels))) and "0" not in items.names
    if indices is None or is_sorted_default:
        raise ValueError(
            f"the {name} of {quantity!r} has the labels {summarise_labels(labels)}, but the items "
            f"are {summarise_labels(items.names)}. Label it with the items' names, or give the "
            "items' numbers as index"
        )
    return indices


def _infer_items(
    quantity: str, name: str, vector: Floats, labelled_items: dict[str, Indices], items: ItemBank
) -> Indices:
    """Return the items of an unlabelled vector that stands beside labelled ones.

    It could be in the test's order, or in that of a labelled vector of its length. It is refused
    if those orders differ, unless its values show the order or make it irrelevant.
    """
    candidates = {other: x for other, x in labelled_items.items() if len(x) == len(vector)}
    if len(vector) == len(items):
        indices = np.arange(len(items))
    elif candidates:
        indices = np.sort(next(iter(candidates.values())))
    else:
        raise ValueError(
            f"the {name} of {quantity!r} has {len(vector)} values and no labels, for a test of "
            f"{len(items)} items"
        )
    conflicts = [other for other, x in candidates.items() if not np.array_equal(x, indices)]
    if conflicts and not _is_constant(vector) and not _is_item_parameter(vector, items):
        raise ValueError(
            f"the {conflicts[0]} of {quantity!r} is not in the test's order and its {name} has no "
            "labels, so they cannot be matched. Label both with the items' names"
        )
    return indices


def _is_constant(vector: Floats) -> bool:
    return len(np.unique(vector)) == 1


def _is_item_parameter(vector: Floats, items: ItemBank) -> bool:
    parameters = (items.beta, items.slope, *items.parameters.values(), *items.thresholds.T)
    return any(np.array_equal(vector, parameter, equal_nan=True) for parameter in parameters)


def _select_items(
    quantity: str,
    name: str,
    values: float | Floats,
    indices: Indices,
    order: Indices,
    items: ItemBank,
) -> float | Floats:
    """Return the values of the items `order`, from `values` that are for the items `indices`."""
    counts = np.bincount(indices, minlength=len(items))[order]
    if (is_wrong := counts != 1).any():
        first = is_wrong.argmax()
        raise ValueError(
            f"the {name} of {quantity!r} has {counts[first]} values for the item "
            f"{items.names[order[first]]!r}"
        )
    by_item = np.empty(len(items))
    by_item[indices] = values
    return _convert_numbers(quantity, by_item[order])


def _check_lengths(quantity: str, parts: Parts, item_count: int) -> None:
    lengths = {name: len(part) for name, part in parts.items() if isinstance(part, np.ndarray)}
    value_count = lengths.get("value", 1)
    if "index" in parts:
        lengths.setdefault("index", 1)
    for name, length in lengths.items():
        if length != value_count:
            raise ValueError(
                f"the value of {quantity!r} has length {value_count}, but its {name} has {length}"
            )
    if value_count > 1 and value_count != item_count and "index" not in parts:
        raise ValueError(
            f"{quantity!r} has {value_count} values for a test of {item_count} items. Give their "
            "items' numbers as index; or, if they are not for items, return each as a quantity"
        )
