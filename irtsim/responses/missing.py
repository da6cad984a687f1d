"""Responses that are missing by design, in booklets, or completely at random."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import combinations
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainValidator, WithJsonSchema, model_validator

from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.items.names import (
    ItemList,
    build_item_mask,
    get_column_names,
    make_default_names,
    parse_item_list,
)
from irtsim.limits import MAX_BOOKLETS, MAX_ITEMS, check_limit
from irtsim.options import NotBoolean, Options, Real, count_constraint, parse


class BalancedBooklets(Options):
    """Blocks of consecutive items, and a booklet for each choice of `per_person` of them."""

    blocks: Annotated[int, count_constraint(MAX_ITEMS), NotBoolean]
    per_person: Annotated[int, count_constraint(MAX_ITEMS), NotBoolean]

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if self.per_person > self.blocks:
            raise ValueError(f"per_person is {self.per_person}, of only {self.blocks} blocks")
        if math.comb(self.blocks, self.per_person) > MAX_BOOKLETS:
            raise ValueError(
                f"there are more than {MAX_BOOKLETS:,} choices of {self.per_person} of "
                f"{self.blocks} blocks; give a table of the booklets that you want"
            )
        return self

    def build_masks(self, names: Sequence[str]) -> Mask:
        if self.blocks > len(names):
            raise InputError(f"missing.booklets: {len(names)} items make no {self.blocks} blocks")
        block = np.arange(len(names)) * self.blocks // len(names)
        choices = combinations(range(self.blocks), self.per_person)
        return np.array([np.isin(block, choice) for choice in choices])


@dataclass(frozen=True)
class Booklets:
    """Each booklet's items, by name or by number from 1."""

    items: tuple[ItemList, ...]
    by_position: bool = False
    """Whether the numbers are positions even if the items have numbers for names."""

    @classmethod
    def from_table(cls, table: Any) -> Booklets:
        """Build from lists of items, or from a matrix of 0 and 1 with a row for each booklet."""
        headings = get_column_names(table)
        rows = table.values() if isinstance(table, Mapping) else table
        item_lists = [
            parse_item_list(row) for row in (np.asarray(table) if hasattr(table, "shape") else rows)
        ]
        check_limit("the number of booklets", len(item_lists), MAX_BOOKLETS)
        is_matrix = {item for booklet in item_lists for item in booklet} <= {"0", "1"}
        if is_matrix:
            item_lists = [
                tuple(
                    headings[i] if headings else str(i + 1)
                    for i, x in enumerate(booklet)
                    if x == "1"
                )
                for booklet in item_lists
            ]
        if not item_lists or not all(item_lists):
            raise ValueError("every booklet needs an item")
        return cls(tuple(item_lists), by_position=is_matrix and not headings)

    @property
    def digest(self) -> str:
        content = (self.items, "by position") if self.by_position else self.items
        return blake2b(repr(content).encode(), digest_size=16).hexdigest()

    def build_masks(self, names: Sequence[str]) -> Mask:
        error_prefix = "missing.booklets: booklet"
        labels = make_default_names(len(names)) if self.by_position else names
        booklets = enumerate(self.items, start=1)
        masks = np.array(
            [build_item_mask(items, labels, f"{error_prefix} {n}") for n, items in booklets]
        )
        if not (is_administered := masks.any(axis=0)).all():
            raise InputError(
                f"missing.booklets: {names[int(is_administered.argmin())]} is in no booklet"
            )
        return masks


def _parse_booklets(value: Any) -> BalancedBooklets | Booklets:
    if isinstance(value, BalancedBooklets | Booklets):
        return value
    if isinstance(value, Mapping) and not all(map(np.ndim, value.values())):
        return parse(BalancedBooklets, value)
    if isinstance(value, str) or not np.iterable(value):
        raise ValueError(
            "needs {blocks, per_person}, or a list of each booklet's items "
            "(irtsim.read_booklets reads a file)"
        )
    return Booklets.from_table(value)


class Missing(Options):
    mcar: Annotated[Real, Field(ge=0, lt=1)] = 0.0
    """The probability that a response is missing completely at random."""
    booklets: (
        Annotated[
            BalancedBooklets | Booklets,
            PlainValidator(_parse_booklets),
            WithJsonSchema({"type": ["object", "array", "string"]}),
        ]
        | None
    ) = None
    """Persons are assigned to booklets in rotation."""

    @model_validator(mode="before")
    @classmethod
    def _wrap_booklet_table(cls, data: Any) -> Any:
        return data if isinstance(data, Mapping | Missing) else {"booklets": data}

    def build_masks(self, names: Sequence[str]) -> Mask:
        """Return a booklets-by-items mask. Without booklets it is one row of all items."""
        return self.booklets.build_masks(names) if self.booklets else np.ones((1, len(names)), bool)
