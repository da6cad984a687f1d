"""Items' names, and the matching of lists of items and of a table's columns to them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from irtsim.alignment import format_label, get_item_lookup, is_default_index
from irtsim.arrays import Mask
from irtsim.errors import InputError

ItemList = tuple[str, ...]
"""Items by name, or by number from 1 if no item has a number for its name."""

_ITEM_SEPARATOR = re.compile(r"\s*[,;]\s*")
_MAX_NAME_TOKENS = 20  # Within a list that only spaces separate.


def make_default_names(n_items: int) -> tuple[str, ...]:
    return tuple(f"item{number}" for number in range(1, n_items + 1))


def parse_item_list(values: Any) -> ItemList:
    if isinstance(values, str) or not np.iterable(values):
        raise ValueError(f"needs a list of items, not {values!r:.60}")
    return tuple(map(format_label, values))


def build_item_mask(entries: ItemList, names: Sequence[str], setting: str) -> Mask:
    """Return a mask of the items that `entries` name. `setting` prefixes any error message.

    An entry that is no item's name may be a number from 1, or several items with commas or spaces
    between them. Where any item has a number for its name, a number is only ever a name.
    """
    lookup = get_item_lookup(tuple(names))
    mask = np.zeros(len(names), bool)
    numbers = () if lookup.has_numeric_names else range(1, len(names) + 1)
    indices_by_number = {str(number): number - 1 for number in numbers}

    def mark_item(label: str) -> bool:
        index = lookup.find_index(label)
        if index is None:
            index = indices_by_number.get(label.strip())
        if index is not None:
            mask[index] = True
        return index is not None

    def mark_items(entry: str) -> bool:
        if mark_item(entry):
            return True
        if len(parts := _ITEM_SEPARATOR.split(entry.strip())) > 1:
            return all(map(mark_items, parts))
        # A name may contain spaces too, so take the longest name at each position.
        tokens, start = entry.split(), 0
        while start < len(tokens):
            for stop in range(min(start + _MAX_NAME_TOKENS, len(tokens)), start, -1):
                if mark_item(" ".join(tokens[start:stop])):
                    start = stop
                    break
            else:
                return False
        return bool(tokens)

    for entry in entries:
        if not mark_items(entry):
            valid = f"the items are {names[0]} to {names[-1]}"
            if lookup.has_numeric_names:
                valid += ", and since they have numbers for names, a number is read as a name"
            else:
                valid += f", or 1 to {len(names)}"
            raise InputError(f"{setting}: there is no item {entry!r:.200}; {valid}")
    return mask


def get_column_names(table: object) -> tuple[str, ...] | None:
    """Return a data frame's headings, or None for an array and for pandas' default 0, 1, 2, ..."""
    headings = list(getattr(table, "column_names", getattr(table, "columns", ())))
    if is_default_index(headings):
        return None
    # A pivot of several values has headings such as ("resp", "Q1").
    return tuple(str(name[-1] if isinstance(name, tuple) else name) for name in headings)


def select_item_columns(table: Any, names: Sequence[str]) -> Any:
    """Return a data frame's columns for the items `names`, in that order.

    An array is returned as it is. So is a data frame with other headings, if the items have only
    their default names.
    """
    headings = get_column_names(table)
    if headings is None or headings == tuple(names):
        return table
    if set(names) <= set(headings):
        # A column whose heading differs from an item's name only in case is then not that item.
        indices = list(map({name: index for index, name in enumerate(names)}.get, headings))
    else:
        indices = list(map(get_item_lookup(tuple(names)).find_index, headings))
    column_counts = Counter(indices)
    lacks_item = any(index not in column_counts for index in range(len(names)))
    if lacks_item and tuple(names) == make_default_names(len(names)):
        return table
    for index, name in enumerate(names):
        if column_counts[index] != 1:
            raise InputError(
                f"responses has {column_counts[index]} columns for the item {name!r}; its columns "
                f"are {', '.join(headings):.200}. Name them as the items, or pass an array in the "
                "items' order"
            )
    columns = {index: column for column, index in enumerate(indices)}
    order = [columns[index] for index in range(len(names))]
    if hasattr(table, "iloc"):
        return table.iloc[:, order]
    return table.select([headings[column] for column in order])
