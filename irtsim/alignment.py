"""Match values to persons and to items by their labels, for pandas objects, R values and files.

An array has no labels, so it is never reordered. This module does not import pandas.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtsim.errors import InputError

type Indices = NDArray[np.intp]
type Labels = Sequence[Hashable]

_NUMBER = re.compile(r"\d{1,30}(\.\d*)?(e\+\d{1,2})?", re.ASCII)
_MAX_AFFIX_LENGTH = 100


def get_row_index(table: object) -> Any:
    """Return the index of a pandas Series or DataFrame, and None for anything else."""
    return getattr(table, "index", None) if hasattr(table, "iloc") else None


def is_default_index(labels: Labels) -> bool:
    """Return whether `labels` are 0, 1, 2, ..., which pandas gives to data without labels."""
    return list(labels) == list(range(len(labels)))


def format_label(label: object) -> str:
    """Return a label as text. A whole number is written in full, whatever its type."""
    if isinstance(label, Integral):
        return str(int(label))
    if isinstance(label, Real | np.bool_):
        number = float(label)
        return str(int(number)) if number.is_integer() else str(number)
    return str(label)


def summarise_labels(labels: Labels) -> str:
    """Return the first few labels, for an error message."""
    texts = [f"{format_label(label):.40}" for label in list(labels)[:4]]
    if len(labels) > len(texts):
        texts.append("...")
    return ", ".join(texts)


def align_rows(table: Any, reference: object, name: str, reference_name: str = "responses") -> Any:
    """Return the rows of `table` in the order of `reference`, if both are pandas objects.

    Otherwise `table` is returned as it is. `name` and `reference_name` are for error messages.

    Raises:
        InputError: The two indexes are neither identical nor the same distinct labels.
    """
    index, reference_index = get_row_index(table), get_row_index(reference)
    if index is None or reference_index is None or index.equals(reference_index):
        return table
    rows = {label: row for row, label in enumerate(index)}
    reference_labels = set(reference_index)
    if absent := [label for label in reference_index if label not in rows]:
        cause = f"{name} has no row {absent[0]!r:.40}"
    elif surplus := [label for label in index if label not in reference_labels]:
        cause = f"{reference_name} has no row {surplus[0]!r:.40}"
    elif not len(rows) == len(index) == len(reference_index):
        cause = "a label is repeated"
    else:
        return table.iloc[[rows[label] for label in reference_index]]
    raise InputError(
        f"the index of {name} does not match that of {reference_name}: {cause}. Give both the "
        f"same labels, or pass {name}.to_numpy() if the rows are already in the same order"
    )


class ItemLookup:
    """Finds an item by its exact name, or else by a spelling that no other item shares.

    Such a spelling may differ in case, in punctuation (R writes "Q1 sad" as "Q1.sad"), or in how
    a number is written ("7" for "007").
    """

    def __init__(self, item_names: Sequence[str]) -> None:
        self._by_name = _index_unique_keys(item_names)
        keys = [_normalise_label(name) for name in item_names]
        self._by_key = _index_unique_keys(keys)
        self.has_numeric_names = any(isinstance(key, Decimal) for key in keys)

    def find_index(self, label: str) -> int | None:
        """Return the item's index, from 0, or None if `label` names no single item."""
        if label in self._by_name:
            return self._by_name[label]
        return self._by_key.get(_normalise_label(label))


@lru_cache(maxsize=8)
def get_item_lookup(item_names: tuple[str, ...]) -> ItemLookup:
    return ItemLookup(item_names)


def find_items(labels: Labels, item_names: Sequence[str]) -> Indices | None:
    """Return the index of the item that each label stands for, or None if any stands for none.

    A label is an item's name, with any prefix and suffix that all the labels share, as in `lm`'s
    "itemitem1" or statsmodels' "C(item)[item1]". Labels that number all the items, from 0 or
    from 1, such as R's "V1", "V2", ..., stand for the items in the test's order.

    >>> find_items(["b.Q3", "b.Q1"], ["Q1", "Q2", "Q3"]).tolist()
    [2, 0]
    >>> find_items(["V3", "V1", "V2"], ["Q1", "Q2", "Q3"]).tolist()
    [2, 0, 1]
    >>> find_items(["V3", "V1"], ["Q1", "Q2", "Q3"]) is None
    True
    """
    item_count = len(item_names)
    if tuple(labels) == tuple(item_names):
        return np.arange(item_count)
    texts = [format_label(label) for label in labels]
    lookup = get_item_lookup(tuple(item_names))
    for stems in _strip_shared_affixes(texts):
        indices = [lookup.find_index(stem) for stem in stems]
        if None not in indices:
            return np.array(indices, np.intp)
    numbers = parse_label_numbers(texts)
    if numbers is None:
        return None
    first = min(numbers)
    if first > 1 or sorted(numbers) != list(range(first, first + item_count)):
        return None
    # Where items have numbers for names, a bare number from 1 is a name and never a position.
    if lookup.has_numeric_names and first == 1 and texts[0].isdecimal():
        return None
    return np.array(numbers, np.intp) - first


def parse_label_numbers(labels: Labels) -> list[int] | None:
    """Return each label's whole number, or None if the labels differ in more than a number.

    >>> parse_label_numbers(["person10", "person2"])
    [10, 2]
    """
    for stems in _strip_shared_affixes([format_label(label) for label in labels]):
        if all(stem.isdecimal() and _NUMBER.fullmatch(stem) for stem in stems):
            return [int(stem) for stem in stems]
    return None


def _strip_shared_affixes(texts: list[str]) -> Iterator[list[str]]:
    """Yield `texts`, and then `texts` without each prefix and suffix that they all share.

    A number is never cut in two, so "item10" and "item20" do not become "item1" and "item2".
    """
    yield texts
    if len(set(texts)) < 2:
        return
    prefix_length = _get_shared_prefix_length(texts)
    suffix_length = _get_shared_prefix_length([text[prefix_length:][::-1] for text in texts])
    starts = [
        length
        for length in range(prefix_length + 1)
        if not any(_is_inside_number(text, length) for text in texts)
    ]
    suffix_lengths = [
        length
        for length in range(suffix_length + 1)
        if not any(_is_inside_number(text, len(text) - length) for text in texts)
    ]
    for start in starts:
        for length in suffix_lengths:
            if start or length:
                yield [text[start : len(text) - length] for text in texts]


def _get_shared_prefix_length(texts: list[str]) -> int:
    first, last = min(texts), max(texts)
    limit = min(len(first), _MAX_AFFIX_LENGTH)
    return next((offset for offset in range(limit) if first[offset] != last[offset]), limit)


def _is_inside_number(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and text[offset - 1 : offset + 1].isdecimal()


def _normalise_label(label: str) -> str | Decimal:
    text = label.strip().casefold()
    return Decimal(text) if _NUMBER.fullmatch(text) else re.sub(r"\W", ".", text)


def _index_unique_keys(keys: Labels) -> dict[Hashable, int]:
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if counts[key] == 1}
