"""The named columns of a data set, and their alignment after a `generate` function has run."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from irtsim.alignment import (
    Indices,
    find_items,
    get_row_index,
    is_default_index,
    parse_label_numbers,
    summarise_labels,
)
from irtsim.errors import InputError

type Unit = Literal["person", "item", "data set"]

PERSON_COLUMNS = ("theta", "covariates", "group", "booklet")
ITEM_COLUMNS = ("dif_items",)


def infer_unit(value: object, person_count: int, item_names: Sequence[str]) -> Unit:
    """Return what the rows of `value` stand for, going by their count and their labels.

    With as many persons as items, only the items' names mark a column of items.
    """
    row_count, index = _count_rows(value), get_row_index(value)
    if row_count == len(item_names) and index is not None and set(index) == set(item_names):
        return "item"
    if row_count == person_count:
        return "person"
    if row_count == len(item_names) and (
        index is None or find_items(index.tolist(), item_names) is not None
    ):
        return "item"
    return "data set"


def _count_rows(value: object) -> int | None:
    """Return the length of a vector or table, and None for any other value."""
    if isinstance(value, list | tuple):
        return len(value) if all(np.isscalar(cell) or cell is None for cell in value) else None
    shape = getattr(value, "shape", ())
    return int(shape[0]) if isinstance(shape, tuple) and len(shape) in (1, 2) else None


def align_to_items(table: Any, item_names: Sequence[str], name: str, axis: int = 0) -> Any:
    """Return a pandas object with its rows (`axis=0`) or columns in the items' order.

    Anything else, and an axis whose length is not the number of items, is returned as it is.
    """
    if get_row_index(table) is None:
        return table
    labels = table.axes[axis].tolist()
    if len(labels) != len(item_names) or is_default_index(labels):
        return table
    indices = find_items(labels, item_names)
    if indices is None or len(set(indices.tolist())) < len(indices):
        raise InputError(
            f"generate labelled the items of data.{name} {summarise_labels(labels)}, but they are "
            f"{summarise_labels(item_names)}. Use the items' names, or no labels"
        )
    return table.take(indices.argsort(), axis=axis)


def align_to_persons(columns: Mapping[str, Any], originals: Mapping[str, Any]) -> dict[str, Any]:
    """Return the person columns with their rows in one order.

    The row labels of a pandas object are the numbers of the persons that `generate` received,
    whose columns were `originals`. Labelled rows are sorted back into that order.

    Raises:
        InputError: Labels are not persons' numbers, or differ between columns. Or the rows of one
            column were reordered, and another changed column has no labels to show its order.
    """
    numbers = {
        name: person_numbers
        for name, column in columns.items()
        if (person_numbers := _get_person_numbers(name, column)) is not None
    }
    _check_same_persons(numbers)
    reordered = [name for name, values in numbers.items() if (np.diff(values) < 0).any()]
    if not reordered:
        return dict(columns)
    unlabelled = {name: column for name, column in columns.items() if name not in numbers}
    order = numbers[reordered[0]].argsort()
    have_one_order = all(np.array_equal(values.argsort(), order) for values in numbers.values())
    if have_one_order and _is_reordered_theta(unlabelled, originals, numbers[reordered[0]]):
        return dict(columns)
    for name, column in unlabelled.items():
        if not _is_in_original_order(column, originals.get(name), np.sort(numbers[reordered[0]])):
            raise InputError(
                f"generate reordered the rows of data.{reordered[0]}, and data.{name} has no "
                "labels to match them by. Sort the rows back, or give both the same labels"
            )
    return dict(columns) | {name: columns[name].take(numbers[name].argsort()) for name in reordered}


def _get_person_numbers(name: str, column: object) -> Indices | None:
    """Return the rows' person numbers, or None if the rows have no distinct labels."""
    index = get_row_index(column)
    if index is None or not index.is_unique or len(index) < 2:
        return None
    numbers = index if index.dtype.kind in "iu" else parse_label_numbers(index.tolist())
    if numbers is None:
        raise InputError(
            f"generate labelled the rows of data.{name} {summarise_labels(index[:5])}, which are "
            "not the persons' numbers. Remove the labels if the rows are in the order of data.theta"
        )
    return np.asarray(numbers, np.intp)


def _check_same_persons(numbers: Mapping[str, Indices]) -> None:
    """Compare the columns whose labels have gaps. Consecutive labels may be a new numbering."""
    with_gaps = [name for name, values in numbers.items() if np.ptp(values) >= len(values)]
    for name in with_gaps[1:]:
        if not np.array_equal(np.sort(numbers[name]), np.sort(numbers[with_gaps[0]])):
            raise InputError(
                f"generate left other persons in data.{name} than in data.{with_gaps[0]}"
            )


def _is_reordered_theta(
    unlabelled: Mapping[str, Any], originals: Mapping[str, Any], numbers: Indices
) -> bool:
    """Return whether `generate` itself put an unlabelled theta in the order of `numbers`."""
    return "theta" in unlabelled and _is_selection(unlabelled["theta"], originals["theta"], numbers)


def _is_in_original_order(column: Any, original: Any, sorted_numbers: Indices) -> bool:
    if original is None:
        return False
    return _are_equal(column, original) or _is_selection(column, original, sorted_numbers)


def _is_selection(column: Any, original: Any, numbers: Indices) -> bool:
    """Return whether `column` holds the rows `numbers` of `original`, counted from 0 or from 1."""
    return any(
        numbers.min() >= first
        and numbers.max() - first < len(original)
        and _are_equal(column, original[numbers - first])
        for first in (0, 1)
    )


def _are_equal(column: Any, original: Any) -> bool:
    array = np.asarray(column)
    are_floats = array.dtype.kind == original.dtype.kind == "f"
    return np.array_equal(array, original, equal_nan=are_floats)
