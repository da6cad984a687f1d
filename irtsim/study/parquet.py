"""Atomic file writes, and Parquet tables with a format version in their metadata."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from irtsim.errors import InputError

FORMAT_VERSION = "4"
# Each format only adds columns to the one before it.
READABLE_VERSIONS = ("1", "2", "3", FORMAT_VERSION)
PARTIAL_SUFFIX = ".partial"
_VERSION_KEY = b"irtsim.format_version"
_FACTORS_KEY = b"irtsim.factors"

Factors = Mapping[str, Sequence[str]]


@contextmanager
def write_atomically(path: Path | str) -> Iterator[Path]:
    """Yield a temporary path, which is synced to disk and renamed to `path` on success."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{path.name}.{uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial_path
        with partial_path.open("rb+") as file:
            os.fsync(file.fileno())
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as partial_path:
        partial_path.write_text(text, encoding="utf-8")


def write_chunks(
    chunks: Iterable[pa.Table], schema: pa.Schema, path: Path | str, factors: Factors
) -> None:
    """Write `chunks` as one table, with the format version and `factors` in its metadata."""
    factors_json = json.dumps({study: list(names) for study, names in factors.items()})
    schema = schema.with_metadata({_VERSION_KEY: FORMAT_VERSION, _FACTORS_KEY: factors_json})
    with (
        write_atomically(path) as partial_path,
        pq.ParquetWriter(partial_path, schema, compression="zstd") as writer,
    ):
        for chunk in chunks:
            writer.write_table(chunk, row_group_size=250_000)


def write_table(table: pa.Table, path: Path | str, factors: Factors) -> None:
    """Write a whole table, as `write_chunks` does."""
    write_chunks([table], table.schema, path, factors)


def open_table(path: Path | str) -> pq.ParquetFile:
    """Open a study table for streaming. Raise `InputError` if its format is not readable."""
    file = pq.ParquetFile(path)
    version = (file.schema_arrow.metadata or {}).get(_VERSION_KEY, b"none").decode()
    if version not in READABLE_VERSIONS:
        file.close()
        raise InputError(
            f"{path} has format version {version}, but this irtsim reads up to {FORMAT_VERSION}"
        )
    return file


def read_table(path: Path | str, columns: Sequence[str] | None = None) -> pa.Table:
    """Read a study table, or some of its columns."""
    with open_table(path) as file:
        return file.read(columns)


def parse_factor_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the factor names of each study, from a table's schema."""
    factors: dict[str, list[str]] = json.loads(schema.metadata[_FACTORS_KEY])
    return factors
