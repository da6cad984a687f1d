"""A response matrix, checked, and then pooled into the rows that a model distinguishes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from pandas import isna

from irtsim.arrays import Floats, Mask, iter_blocks
from irtsim.errors import InputError
from irtsim.items.names import get_column_names
from irtsim.kernel.likelihood import Rows, join_columns
from irtsim.limits import MAX_ITEMS, MAX_PERSONS, MAX_RESPONSES, check_limit

BLOCK_ROWS = 2_048
_MAX_CACHED_RESPONSES = 4_000_000  # A larger matrix is converted to floats block by block.
MISSING = -1


def check_responses(
    responses: ArrayLike, n_categories: ArrayLike, lowest_code: ArrayLike = 0
) -> NDArray[np.int8]:
    """Return the responses as categories from 0, with `MISSING` for NaN, or name an invalid one.

    `n_categories` and `lowest_code` each hold one value for all items, or one for each.
    """
    matrix = _convert_to_matrix(responses)
    limits = np.asarray(n_categories)
    if limits.ndim and len(limits) != matrix.shape[1]:
        raise InputError(
            f"responses has {matrix.shape[1]} columns, but there are {len(limits)} items"
        )
    if isinstance(responses, np.ma.MaskedArray):
        matrix = np.where(np.ma.getmaskarray(np.asanyarray(responses)), np.nan, matrix)
    codes = matrix
    if np.asarray(lowest_code).any():
        matrix = codes - np.asarray(lowest_code, np.int8)
    with np.errstate(invalid="ignore"):
        categories = matrix.astype(np.int8)
    if matrix.dtype.kind != "f" and 0 <= matrix.min() <= matrix.max() < limits.min():
        return categories
    valid = categories == matrix
    valid &= categories.view(np.uint8) < limits.astype(np.uint8)
    if valid.all():
        return categories
    categories[~valid] = MISSING
    valid |= np.isnan(matrix)
    if not valid.all():
        person, item = np.unravel_index(valid.argmin(), valid.shape)
        names = get_column_names(responses) or range(1, matrix.shape[1] + 1)
        lowest = np.broadcast_to(lowest_code, len(names))[item]
        highest = lowest + np.broadcast_to(n_categories, len(names))[item] - 1
        expected = (
            f"{lowest}, {highest}"
            if highest == lowest + 1
            else f"whole numbers from {lowest} to {highest}"
        )
        raise InputError(
            f"responses must be {expected} or NaN "
            f"(missing), but person {person + 1} has {codes[person, item]} on item {names[item]}"
        )
    return categories


def mask_answered(categories: NDArray[np.int8]) -> Mask | None:
    """Return a mask of the responses that are not missing, or None if none is missing."""
    return None if categories.min() > MISSING else categories != MISSING


def _convert_to_matrix(responses: ArrayLike) -> NDArray[Any]:
    try:
        matrix = np.asarray(responses)
        if matrix.dtype.kind not in "biuf":
            matrix = np.where(isna(matrix), np.nan, matrix.astype(object)).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"responses must be a matrix of numbers, with NaN for missing: {error}"
        ) from None
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"responses must be a persons-by-items matrix, not shape {matrix.shape}")
    check_limit("the number of persons", matrix.shape[0], MAX_PERSONS)
    check_limit("the number of items (columns of responses)", matrix.shape[1], MAX_ITEMS)
    check_limit("the number of responses", matrix.size, MAX_RESPONSES)
    return matrix


@dataclass(frozen=True)
class Patterns:
    """Rows of responses, each standing for `counts` persons. Person i has row `person_rows[i]`."""

    indicators: Mask | Floats
    answered: Mask | None
    counts: Floats
    person_rows: NDArray[np.intp]
    covariates: Floats | None = None

    def __iter__(self) -> Iterator[Rows]:
        return (
            iter(self._cached_rows)
            if self.indicators.size <= _MAX_CACHED_RESPONSES
            else self._convert_blocks()
        )

    @property
    def respondent_count(self) -> int:
        """The number of persons who answered some item."""
        if self.answered is None:
            return len(self.person_rows)
        return int(self.answered.any(axis=1).sum())

    @cached_property
    def _cached_rows(self) -> list[Rows]:
        return list(self._convert_blocks())

    def _convert_blocks(self) -> Iterator[Rows]:
        for rows in iter_blocks(len(self.counts), BLOCK_ROWS):
            answered = None if self.answered is None else self.answered[rows].astype(float)
            covariates = None if self.covariates is None else self.covariates[rows]
            yield Rows(self.indicators[rows].astype(float), answered, self.counts[rows], covariates)


def build_indicators(categories: NDArray[np.int8], n_steps: int) -> Mask:
    """Return the patterns of a fit, whose items are one block with `n_steps` steps."""
    return join_columns([categories == step for step in range(1, n_steps + 1)])


def find_perfect_scores(patterns: Patterns, step_counts: NDArray[np.intp]) -> Mask:
    """Return the persons who have the lowest or the highest score on the items they answered."""
    n_steps = patterns.indicators.shape[1] // len(step_counts)
    weights = np.arange(1.0, n_steps + 1).repeat(len(step_counts))
    is_perfect = []
    for rows in patterns:
        total = rows.indicators @ weights
        max_total = rows.sum_answered(step_counts[None].astype(float))[0]
        is_perfect.append((max_total > 0) & (np.minimum(total, max_total - total) < 1e-6))
    return np.concatenate(is_perfect)[patterns.person_rows]


def pool_patterns(
    indicators: Mask,
    answered: Mask | None,
    n_items: int,
    *,
    by_sum_score: bool,
    covariates: Floats | None = None,
) -> Patterns:
    """Pool the persons whose posteriors are necessarily equal.

    With `by_sum_score`, which needs equal slopes and a sufficient total, they are the persons with
    the same sum score. Their mean indicators then represent them exactly, because the rest of the
    log-likelihood is linear in the indicators.
    """
    n_persons, n_columns = indicators.shape
    if answered is not None or covariates is not None:
        return Patterns(indicators, answered, np.ones(n_persons), np.arange(n_persons), covariates)
    if by_sum_score:
        key = np.einsum("pi,i->p", indicators, np.arange(n_columns) // n_items + 1)
    elif 2**n_columns <= 4 * n_persons:
        key = np.zeros(n_persons, dtype=np.intp)
        for column in indicators.T:
            key = 2 * key + column
    else:
        return Patterns(indicators, None, np.ones(n_persons), np.arange(n_persons))
    _, first, person_rows, counts = np.unique(
        key, return_index=True, return_inverse=True, return_counts=True
    )
    if not by_sum_score:
        return Patterns(indicators[first], None, counts.astype(float), person_rows)
    totals = np.zeros((len(counts), n_columns))
    for rows in iter_blocks(
        n_persons, BLOCK_ROWS
    ):  # Counts this small are exact in single precision.
        members = np.equal.outer(np.arange(len(counts)), person_rows[rows])
        totals += members.astype(np.float32) @ indicators[rows].astype(np.float32)
    return Patterns(totals / counts[:, None], None, counts.astype(float), person_rows)
