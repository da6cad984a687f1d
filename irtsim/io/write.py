"""Write items and data sets as CSV that R, spreadsheets and `read_items` read correctly."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from irtsim.alignment import align_rows, get_row_index
from irtsim.arrays import Mask, iter_blocks, to_finite_vector
from irtsim.errors import InputError
from irtsim.items import ItemBank
from irtsim.items.names import get_column_names, select_item_columns
from irtsim.responses.generate import DataSet

FORMULA_START = re.compile(r"^[-=+@\t\r]")
_BLOCK_RESPONSES = 1_000_000


def escape_csv_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA_START.match(text) else text


def unescape_csv_text(text: str) -> str:
    """Remove the apostrophe that `escape_csv_text` adds."""
    return text[1:] if text == escape_csv_text(text[1:]) else text


def write_items(path: str | Path, items: ItemBank) -> None:
    """Write `item, beta, lambda, guessing` in full precision.

    A 4PL form adds `family` and `upper_asymptote`.
    A polytomous form has `family` and thresholds `b1, b2, ...` instead of `beta`.
    The one slope column holds the bank's `slope`, so `result.items` gives the calibrated ones.
    """
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".parquet"):
        raise InputError(f"{path}: items are written as CSV, so end the name with .csv")
    columns: dict[str, Iterable[object]] = {"item": map(escape_csv_text, items.names)}
    if items.is_dichotomous:
        columns["beta"] = items.beta.tolist()
    if not items.is_logistic:
        columns["family"] = items.family
    columns["lambda"] = items.lambda_base.tolist()
    columns |= {name: values.tolist() for name, values in items.parameter_columns.items()}
    if not items.is_dichotomous:
        for step, thresholds in enumerate(items.thresholds.T.tolist(), start=1):
            columns[f"b{step}"] = ["" if math.isnan(value) else value for value in thresholds]
    for name, value in zip(("latent_mean", "latent_variance"), items.latent or (), strict=False):
        columns[name] = [value] * len(items)
    if items.needs_latent_variance:
        columns["latent_variance"] = [""] * len(items)
    with _open_csv(path, columns) as file:
        csv.writer(file, lineterminator="\n").writerows(zip(*columns.values(), strict=True))


def write_dataset(
    folder: str | Path,
    responses: ArrayLike,
    theta: ArrayLike,
    items: ItemBank,
    covariates: ArrayLike | None = None,
    **person_columns: ArrayLike,
) -> None:
    """Write responses.csv, and its true parameters as persons.csv and items.csv. NaN becomes NA."""
    columns = {"theta": theta, "covariates": covariates, **person_columns}
    tables = {"responses": responses, **columns}
    first = next((name for name in tables if get_row_index(tables[name]) is not None), "responses")
    aligned = {name: align_rows(columns[name], tables[first], name, first) for name in columns}
    _write_responses_and_persons(Path(folder), responses, items, aligned)


def write_data(folder: str | Path, data: DataSet) -> None:
    """As `write_dataset`, with all the columns of persons and items, and each group's items."""
    person_columns = data.get_person_columns()
    if not data.scenario.groups and np.isin(data.group, list(data.group_items)).all():
        del person_columns["group"]
    _write_responses_and_persons(Path(folder), data.responses, data.items, person_columns)
    for name in data.scenario.groups:
        write_items(Path(folder, f"items-{name}.csv"), data.group_items[name])
    item_names, item_columns = data.items.names, data.get_item_columns()
    dif_items = item_columns.pop("dif_items")
    if data.scenario.dif or dif_items.any():
        _write_columns(Path(folder, "dif_items.csv"), "item", item_names, {"dif": dif_items})
    if item_columns:
        _write_columns(Path(folder, "item_columns.csv"), "item", item_names, item_columns)


def _write_responses_and_persons(
    directory: Path, responses: ArrayLike, items: ItemBank, person_columns: Mapping[str, Any]
) -> None:
    """Write responses.csv, items.csv and persons.csv. `person_columns` includes theta."""
    theta = to_finite_vector(person_columns["theta"], "theta")
    responses = np.asarray(select_item_columns(responses, items.names))
    if responses.shape != (len(theta), len(items)):
        raise InputError(
            f"responses has shape {responses.shape}, for {len(theta)} persons and "
            f"{len(items)} items"
        )
    is_missing = np.isnan(responses) if responses.dtype.kind == "f" else np.zeros((), bool)
    responses = np.where(is_missing, 0, responses) if is_missing.any() else responses
    is_valid = (responses.min(axis=0) >= 0) & (responses.max(axis=0) < items.n_categories)
    if responses.dtype.kind == "f":
        is_valid &= (responses == responses.round()).all(axis=0)
    if not is_valid.all():
        item = int(is_valid.argmin())
        max_category = items.n_categories[item] - 1
        raise InputError(
            f"responses to {items.names[item]} must all be whole numbers from 0 to {max_category}"
        )
    write_items(directory / "items.csv", items)
    person_numbers = range(1, len(theta) + 1)
    columns = {**person_columns, "theta": theta}
    _write_columns(directory / "persons.csv", "person", person_numbers, columns)
    with _open_csv(directory / "responses.csv", map(escape_csv_text, items.names)) as file:
        for rows in iter_blocks(len(theta), _BLOCK_RESPONSES // len(items)):
            block_is_missing = is_missing[rows] if is_missing.ndim else is_missing
            file.write(_format_responses(responses[rows], block_is_missing))


def _write_columns(
    path: Path, key_heading: str, keys: Sequence[object], columns: Mapping[str, Any]
) -> None:
    """Write a row for each of `keys`. A heading that is already in use gains an underscore."""
    vectors = {key_heading: np.asarray(keys)}
    for name, column in columns.items():
        for heading, vector in _split_column(name, column):
            if len(vector) != len(keys):
                raise InputError(f"{name} has {len(vector)} rows, for {len(keys)} {key_heading}s")
            while heading in vectors:
                heading += "_"
            vectors[heading] = vector
    with _open_csv(path, map(escape_csv_text, vectors)) as file:
        for rows in iter_blocks(len(keys), _BLOCK_RESPONSES // len(vectors)):
            cells = (_format_cells(vector[rows]) for vector in vectors.values())
            csv.writer(file, lineterminator="\n").writerows(zip(*cells, strict=True))


def _split_column(name: str, column: Any) -> list[tuple[str, NDArray[Any]]]:
    """Return a vector's heading and values, or those of each column of a matrix or data frame."""
    if column is None:
        return []
    is_covariates = name == "covariates"
    if np.ndim(column) < 2:
        return [("x1" if is_covariates else name, _convert_to_vector(column))]
    is_frame = get_row_index(column) is not None
    vectors = [vector for _, vector in column.items()] if is_frame else list(np.transpose(column))
    if labels := get_column_names(column):
        headings = [label if is_covariates else f"{name}_{label}" for label in labels]
    else:
        prefix = "x" if is_covariates else f"{name}_"
        headings = [f"{prefix}{number}" for number in range(1, len(vectors) + 1)]
    return list(zip(headings, map(_convert_to_vector, vectors), strict=True))


def _convert_to_vector(column: Any) -> NDArray[Any]:
    if getattr(column, "hasnans", False):
        return np.asarray(column.astype(object).where(column.notna(), None))
    return np.array(column, ndmin=1, copy=None)


def _format_cells(vector: NDArray[Any]) -> list[object]:
    """A missing value becomes NA, true and false become 1 and 0, and text is never a formula."""
    kind = vector.dtype.kind
    if kind in "iu" or (kind == "f" and not np.isnan(vector).any()):
        return list(vector.tolist())
    return list(map(_format_cell, vector.tolist()))


def _format_cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "NA"
    return value if isinstance(value, Real) else escape_csv_text(str(value))


def _format_responses(responses: NDArray[Any], is_missing: Mask) -> str:
    """Format CSV rows with one byte for each response, then expand NA and categories above 9."""
    text = np.full((len(responses), 2 * responses.shape[1]), ord(","), dtype=np.uint8)
    text[:, ::2] = np.where(is_missing, ord("!"), responses + np.uint8(ord("0")))
    text[:, -1] = ord("\n")
    lines = text.tobytes().decode("ascii")
    for category in range(10, int(responses.max()) + 1):
        lines = lines.replace(chr(ord("0") + category), str(category))
    return lines.replace("!", "NA")


@contextmanager
def _open_csv(path: Path, header: Iterable[str]) -> Iterator[TextIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(header)
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
