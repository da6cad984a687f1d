"""Convert what an analysis returns into rows of the replications table."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats
from irtsim.estimate import Estimate
from irtsim.items import ItemBank
from irtsim.study.analyses.estimate_parts import Parts, convert_parts

Columns = dict[str, NDArray[Any]]

MAX_MESSAGE_LENGTH = 500
NOT_FINITE_MESSAGE = "The estimate is missing or infinite."
SUCCESS_STATUSES = ("ok", "undefined")
"""The statuses of a successful replication. An undefined quantity has no estimand."""
NAN_PART_MESSAGES = {
    "truth": "The truth is NaN.",
    "se": "The SE is NaN.",
    "p_value": "The p-value is NaN.",
    "lower": "The interval is NaN.",
}
"""The message of an estimate whose part was given but is NaN. Its status stays "ok"."""
PART_BITS = {name: 1 << bit for bit, name in enumerate(NAN_PART_MESSAGES)}
"""Each such part's bit in the column `missing_parts`."""

# The numeric fields of `Row`, in order, under their names in `Estimate` and in the table.
_PART_NAMES = ("value", "truth", "se", "p_value", "lower", "upper", "index")
_NUMERIC_COLUMNS = ("estimate", *_PART_NAMES[1:])
_COLUMN_TYPES = (
    {"replicate": np.int64, "method": object, "quantity": object}
    | dict.fromkeys(_NUMERIC_COLUMNS, float)
    | dict.fromkeys(("status", "message", "warning"), object)
    | {"missing_parts": float}
)
# A dict with "value" and no keys but these is a mistyped `Estimate`, and not a method's results.
_ESTIMATE_KEYS = frozenset(("value", "estimate", "truth", "se", "p_value", "index"))


class Row(NamedTuple):
    """One quantity of one replication; or, with no quantity, an analysis or method that failed."""

    replicate: int
    method: str | None
    quantity: str | None
    estimate: float = math.nan
    truth: float = math.nan
    se: float = math.nan
    p_value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    item_number: float = math.nan
    status: str = "ok"
    message: str | None = None
    warning: str | None = None
    missing_parts: float = math.nan
    item_values: Floats | None = None
    """The numeric fields by items. `to_columns` expands such a row into one for each item."""


@dataclass(frozen=True)
class Flagged:
    """A value that is stored with a status other than "ok", and left out of the summaries."""

    value: object
    status: str
    message: str
    only_missing: bool = False
    """Whether the status is only for those of its estimates that are not finite."""


def describe_error(error: BaseException) -> str:
    """Return an exception's type and message, truncated and encodable as UTF-8."""
    text = f"{type(error).__name__}: {error}"[:MAX_MESSAGE_LENGTH]
    return text.encode(errors="backslashreplace").decode()


def convert_to_rows(replicate: int, result: object, items: ItemBank) -> list[Row]:
    """Return the rows for an analysis's `result`, with its vectors matched to `items`."""
    if not isinstance(result, Mapping) or not result:
        actual = "an empty dict" if isinstance(result, Mapping) else type(result).__name__
        raise TypeError(f"an analysis returns {{quantity: number or Estimate}}, not {actual}")
    values = [value for value in result.values() if value is not None]
    only_methods = bool(values) and all(isinstance(value, Mapping | Exception) for value in values)
    rows: list[Row] = []
    for key, value in result.items():
        name = _check_name(key)
        if isinstance(value, Mapping) and value:
            if "value" in value and value.keys() <= _ESTIMATE_KEYS:
                raise TypeError(f"{name!r} looks like an estimate: write Estimate(value, truth=)")
            for quantity, estimate in value.items():
                rows += _build_rows(Row(replicate, name, _check_name(quantity)), estimate, items)
        elif isinstance(value, Mapping | Exception) or (only_methods and value is None):
            message = (
                describe_error(value) if isinstance(value, Exception) else "It returned nothing."
            )
            rows.append(Row(replicate, name, None, status="error", message=message))
        else:
            rows += _build_rows(Row(replicate, None, name), value, items)
    return rows


def to_columns(rows: Iterable[Row]) -> Columns:
    """Return rows as NumPy columns, in which NaN and None are missing values."""
    row_list = list(rows)
    columns = transpose_rows(row_list, _COLUMN_TYPES)
    if item_values := [row.item_values for row in row_list if row.item_values is not None]:
        is_vector = np.array([row.item_values is not None for row in row_list])
        row_counts = np.ones(len(row_list), int)
        row_counts[is_vector] = [values.shape[1] for values in item_values]
        columns = {name: np.repeat(column, row_counts) for name, column in columns.items()}
        is_item_row = np.repeat(is_vector, row_counts)
        for name, values in zip(_NUMERIC_COLUMNS, np.hstack(item_values), strict=True):
            columns[name][is_item_row] = values
    return columns


def transpose_rows(rows: Sequence[Any], dtypes: Mapping[str, type]) -> Columns:
    """Return the leading fields of `rows` as columns, with the names and types of `dtypes`."""
    return {
        name: np.array([row[index] for row in rows], dtype=dtype)
        for index, (name, dtype) in enumerate(dtypes.items())
    }


def _check_name(name: object) -> str:
    if not isinstance(name, str) or not name or not name.isprintable():
        raise TypeError(f"a quantity's or method's name must be one line of text, not {name!r}")
    return str(name)


def _build_rows(empty_row: Row, value: Any, items: ItemBank) -> Iterator[Row]:
    """Yield the rows of one quantity, whose replicate and names are those of `empty_row`."""
    if isinstance(value, float | int) and math.isfinite(value):
        yield Row(*empty_row[:3], float(value))
        return
    if isinstance(value, Flagged):
        for row in _build_rows(empty_row, value.value, items):
            if value.only_missing and row.status != "missing":
                yield row
            else:
                yield row._replace(status=value.status, message=value.message)
        return
    estimate = value if isinstance(value, Estimate) else Estimate(value)
    parts = convert_parts(str(empty_row.quantity), estimate, items)
    numbers: list[Any] = [parts.get(name, math.nan) for name in _PART_NAMES]
    if isinstance(parts["value"], float):
        yield _build_scalar_row(empty_row, numbers, parts)
        return
    item_values = np.empty((len(numbers), len(parts["value"])))
    for index, part in enumerate(numbers):
        item_values[index] = part
    if _are_all_valid(item_values, parts):
        yield empty_row._replace(item_values=item_values)
    else:
        for item_numbers in item_values.T.tolist():
            yield _build_scalar_row(empty_row, item_numbers, parts)


def _are_all_valid(item_values: Floats, parts: Parts) -> bool:
    """Return whether no item needs an error, a status or a message of its own."""
    _, _, se, p_value, lower, upper, _ = item_values
    must_be_finite = [name in parts for name in _PART_NAMES[:4]]
    if not np.isfinite(item_values[:4][must_be_finite]).all():
        return False
    if "lower" in parts and not (lower <= upper).all():
        return False
    return not ((se < 0) | (p_value < 0) | (p_value > 1)).any()


def _build_scalar_row(empty_row: Row, numbers: list[float], parts: Parts) -> Row:
    row = Row(*empty_row[:3], *numbers)  # type: ignore[arg-type]
    if row.se < 0 or row.p_value < 0 or row.p_value > 1 or math.isinf(row.truth):
        raise ValueError(f"{row.quantity!r} needs a finite truth, se >= 0 and a p-value in [0, 1]")
    if row.lower > row.upper:
        raise ValueError(f"{row.quantity!r} has lower={row.lower:g} above upper={row.upper:g}")
    if math.isnan(row.lower) != math.isnan(row.upper):
        row = row._replace(lower=math.nan, upper=math.nan)
    if not math.isfinite(row.estimate):
        return row._replace(status="missing", message=NOT_FINITE_MESSAGE)
    nan_parts = [
        name for name in NAN_PART_MESSAGES if name in parts and math.isnan(getattr(row, name))
    ]
    if not nan_parts:
        return row
    message = " ".join(NAN_PART_MESSAGES[name] for name in nan_parts)
    return row._replace(message=message, missing_parts=sum(PART_BITS[name] for name in nan_parts))
