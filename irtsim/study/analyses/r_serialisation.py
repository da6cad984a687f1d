"""Python values as R values, and back, in R's binary format (R Internals, section 1.8)."""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from irtsim.alignment import format_label, get_row_index

# R's type codes, and the flags that share a word with them.
_SYMBOL = 1
_PAIR = 2
_CHARACTERS = 9
_LOGICAL = 10
_INTEGER = 13
_REAL = 14
_STRINGS = 16
_LIST = 19
_NULL = 254
_IS_OBJECT = 1 << 8
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10
_UTF8 = 1 << 15

_HEADER = b"B\n" + struct.pack("=3i", 2, 0x40000, 0x20300)
_NA_STRING = struct.pack("=2i", _CHARACTERS, -1)
_NA_REAL_BITS = np.uint64(0x7FF00000000007A2)
NA_INTEGER = -(2**31)
_IS_MATRIX = "irtsim.r_matrix"
"""Marks a DataFrame that was a matrix with labels in R, and returns to R as one."""


class RObject(NamedTuple):
    """A value with R attributes, such as `class` and `levels`."""

    value: Any
    attributes: Mapping[str, Any]


def build_factor(codes: NDArray[Any], levels: Sequence[object]) -> RObject:
    """Return a factor from `codes` that count from 0, with -1 for NA."""
    r_codes = np.where(codes < 0, NA_INTEGER, codes.astype(np.int32) + 1).astype(np.int32)
    return RObject(r_codes, {"levels": list(map(format_label, levels)), "class": "factor"})


def build_data_frame(
    columns: Mapping[Any, Any], row_count: int, row_names: list[str] | None = None
) -> RObject:
    automatic_row_names = np.array([NA_INTEGER, -row_count], np.int32)
    return RObject(columns, {"class": "data.frame", "row.names": row_names or automatic_row_names})


def serialise(value: Any) -> bytes:
    """Return `value` as R's `unserialize` and `readRDS` read it."""
    return _HEADER + encode_value(value)


def encode_value(value: Any) -> bytes:
    """Return `value` without a header. The result can stand for it inside another value."""
    return b"".join(_encode_chunks(value))


def _encode_chunks(value: Any) -> list[bytes]:
    if get_row_index(value) is not None or hasattr(value, "categories"):
        value = _convert_pandas(value)
    value, attributes = value if isinstance(value, RObject) else (value, {})
    if value is None:
        return [struct.pack("=i", _NULL)]
    if isinstance(value, bytes):
        return [value]
    if isinstance(value, Mapping):
        attributes = {"names": list(map(str, value)), **attributes}
        flags, size, chunks = _encode_list(list(value.values()))
    elif isinstance(value, np.ndarray | np.generic):
        if value.ndim > 1:
            attributes = {"dim": np.array(value.shape), **attributes}
        flags, size, chunks = _encode_array(np.asarray(value))
    else:
        flags, size, chunks = _encode_sequence(
            value if isinstance(value, list | tuple) else [value]
        )
    if "class" in attributes:
        flags |= _IS_OBJECT
    if attributes:
        flags |= _HAS_ATTRIBUTES
        for name, attribute in attributes.items():
            chunks += [struct.pack("=2i", _PAIR | _HAS_TAG, _SYMBOL), _encode_strings((name,))]
            chunks += _encode_chunks(attribute)
        chunks += _encode_chunks(None)
    return [struct.pack("=2i", flags, size), *chunks]


def _convert_pandas(table: Any) -> RObject:
    """A Categorical becomes a factor. Row labels are kept if they are text."""
    if isinstance(table, pd.Index | pd.Categorical):
        table = pd.Series(table)
    has_row_names = not pd.api.types.is_numeric_dtype(table.index)
    row_names = list(map(format_label, table.index)) if has_row_names else None
    if table.ndim == 2 and table.attrs.get(_IS_MATRIX):
        has_headings = not isinstance(table.columns, pd.RangeIndex)
        headings = list(map(format_label, table.columns)) if has_headings else None
        return RObject(table.to_numpy(), {"dimnames": [row_names, headings]})
    if table.ndim == 2:
        columns = dict(table.reset_index(drop=True).items())
        return build_data_frame(columns, len(table), row_names if table.index.is_unique else None)
    names = {"names": row_names} if row_names else {}
    if isinstance(table.dtype, pd.CategoricalDtype):
        codes, attributes = build_factor(table.cat.codes.to_numpy(), table.cat.categories)
        return RObject(codes, {**attributes, **names})
    if table.hasnans and pd.api.types.is_numeric_dtype(table):
        return RObject(table.to_numpy(float, na_value=np.nan), names)
    return RObject(
        table.to_numpy(object, na_value=None) if table.hasnans else np.asarray(table), names
    )


def _encode_list(values: Sequence[Any]) -> tuple[int, int, list[bytes]]:
    return _LIST, len(values), [chunk for value in values for chunk in _encode_chunks(value)]


def _encode_array(array: NDArray[Any]) -> tuple[int, int, list[bytes]]:
    kind = array.dtype.kind
    if kind not in "biuf":
        cells = array.ravel("F").tolist()
        if all(cell is None or isinstance(cell, str) for cell in cells):
            return _STRINGS, len(cells), [_encode_string(cell) for cell in cells]
        return _encode_sequence(cells)
    if kind != "f" and (array.itemsize < 4 or array.dtype == np.int32 or _fits_int32(array)):
        type_code = _LOGICAL if kind == "b" else _INTEGER
        return type_code, array.size, [array.astype(np.int32, copy=False).tobytes("F")]
    doubles = array.astype(float, copy=False)
    bits = np.where(np.isnan(doubles), _NA_REAL_BITS, doubles.view(np.uint64))
    return _REAL, array.size, [bits.tobytes("F")]


def _fits_int32(array: NDArray[Any]) -> bool:
    return bool(array.min(initial=0) > NA_INTEGER and array.max(initial=0) < -NA_INTEGER)


def _encode_sequence(values: Sequence[Any]) -> tuple[int, int, list[bytes]]:
    """Values of one scalar type become a vector, and any others a list."""
    if values and all(isinstance(value, bool | np.bool_) for value in values):
        return _encode_array(np.array(values))
    if values and all(isinstance(value, int | float | np.number) for value in values):
        return _encode_array(np.array(values, float))
    if any(_is_list_element(value) for value in values):
        return _encode_list(values)
    return _STRINGS, len(values), [_encode_strings(tuple(map(str, values)))]


def _is_list_element(value: object) -> bool:
    is_container = isinstance(value, Mapping | list | tuple | np.ndarray) or hasattr(value, "iloc")
    return value is None or is_container or isinstance(value, int | float | np.number | np.bool_)


@lru_cache(maxsize=256)
def _encode_strings(strings: Sequence[str]) -> bytes:
    return b"".join(map(_encode_string, strings))


def _encode_string(string: str | None) -> bytes:
    if string is None:
        return _NA_STRING
    encoded = string.encode(errors="replace")
    return struct.pack("=2i", _CHARACTERS | _UTF8, len(encoded)) + encoded


def deserialise(content: bytes) -> Any:
    """Read lists, doubles and strings that have no attributes."""
    stream = BytesIO(content)
    stream.seek(len(_HEADER))

    def read_value() -> Any:
        type_code = struct.unpack("=i", stream.read(4))[0] & 255
        if type_code == _NULL:
            return None
        (size,) = struct.unpack("=i", stream.read(4))
        if type_code == _CHARACTERS:
            return stream.read(max(size, 0)).decode(errors="replace")
        if type_code == _REAL:
            # R's NA is a signalling NaN, which NumPy would warn of in every sum.
            values = np.frombuffer(stream.read(8 * size))
            return np.where(np.isnan(values), np.nan, values)
        return [read_value() for _ in range(size)]

    return read_value()


def decode_value(encoded: Any) -> Any:
    """Return the value that `plain` in values.R encoded.

    A vector or matrix becomes an array; or a Series or DataFrame, if it has labels. One value with
    no label becomes a scalar, a factor a categorical Series, and a named list a dict.

    Raises:
        TypeError: The value has no counterpart in Python, or a list repeats a name.
    """
    if encoded is None:
        return None
    (kind,), *fields = encoded
    if kind == "vector":
        vector = decode_vector(encoded)
        is_scalar = isinstance(vector, np.ndarray) and vector.shape == (1,)
        return vector.item() if is_scalar else vector
    if kind == "error":
        raise TypeError(f"R returned an error: {fields[0][0]}")
    if kind == "other":
        raise TypeError(f"R returned a {fields[0][0]} value, which cannot be passed to Python")
    names, elements = fields[:2]
    if kind == "frame":
        return _decode_data_frame(names, elements, fields[2])
    values = list(map(decode_value, elements))
    return zip_names(names, values) if names else values


def decode_vector(encoded: Any) -> Any:
    """As `decode_value` for a vector or matrix, but one value stays an array."""
    _, (r_type,), values, dimensions, labels, levels = encoded
    is_na = np.isnan(values)
    if r_type in ("factor", "character"):
        codes = np.where(is_na, -1, values - 1).astype(int)
        if r_type == "factor":
            categorical = pd.Categorical.from_codes(codes, levels)
            return pd.Series(categorical, labels[0] if any(labels) else None)
        values = (
            np.array([*levels, None], object)[codes]
            if is_na.any()
            else np.array(levels, str)[codes]
        )
    elif r_type != "double" and not is_na.any():
        values = values.astype(bool if r_type == "logical" else int)
    if len(dimensions):
        values = values.reshape(dimensions.astype(int), order="F")
    if not any(labels) or values.ndim > 2:
        return values
    axes = [axis_labels or None for axis_labels in labels]
    if values.ndim == 1:
        return pd.Series(values, axes[0])
    frame = pd.DataFrame(values, index=axes[0], columns=axes[1])
    frame.attrs[_IS_MATRIX] = True
    return frame


def decode_columns(names: list[str], elements: list[Any]) -> dict[str, Any]:
    """Return a data frame's columns by name. A column may be a matrix."""
    columns = [
        decode_vector(element) if element[0] == ["vector"] else decode_value(element)
        for element in elements
    ]
    return zip_names(names, columns)


def _decode_data_frame(names: list[str], elements: list[Any], row_names: Any) -> Any:
    columns = decode_columns(names, elements)
    for name, column in columns.items():
        if isinstance(column, list | dict) or np.ndim(column) != 1:
            raise TypeError(f"the column {name!r} of a data frame must be a vector")
    arrays = {name: getattr(column, "array", column) for name, column in columns.items()}
    is_numbered = isinstance(row_names, np.ndarray)
    return pd.DataFrame(arrays, row_names.astype(int) if is_numbered else row_names)


def zip_names(names: list[str], values: Sequence[Any]) -> dict[str, Any]:
    """Return a dict of `values`, or raise TypeError if one name would hide another."""
    if len(set(names)) < len(names):
        raise TypeError(f"R returned two values named {max(names, key=names.count)!r}")
    return dict(zip(names, values, strict=True))
