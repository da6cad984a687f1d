"""The replications as groups of rows, read a few whole cells at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irtsim.arrays import Floats, Mask
from irtsim.study.parquet import open_table
from irtsim.study.schemas import REPLICATION
from irtsim.study.summaries.measures import Codes, Grouped
from irtsim.study.summaries.migrations import add_missing_parts
from irtsim.study.summaries.results import CELL, get_stored_names, open_dataset, to_frame

RUN = [*CELL, "n_persons", "analysis"]
GROUP = [*RUN, "method", "quantity"]
BATCH_ROWS = 200_000
_STORED_COLUMNS = [*RUN, "form", *REPLICATION.names]


def read_whole_cells(path: Path, batch_rows: int = BATCH_ROWS) -> Iterator[pd.DataFrame]:
    """Yield the replications, never splitting a cell."""
    with open_table(path) as file:
        has_flags = set(get_stored_names(file.schema_arrow, ["missing_parts"])) <= {
            *file.schema_arrow.names
        }
    frames = _read_whole_cells(path, batch_rows)
    yield from frames if has_flags else map(add_missing_parts, frames)


def _read_whole_cells(path: Path, batch_rows: int) -> Iterator[pd.DataFrame]:
    pending: list[pa.RecordBatch] = []
    pending_cell = None
    dataset = open_dataset(path)
    batches = dataset.to_batches(
        get_stored_names(dataset.schema, _STORED_COLUMNS),
        batch_size=batch_rows,
        batch_readahead=0,
        use_threads=False,
    )
    for batch in filter(len, batches):
        last_cell = [batch[name][-1] for name in CELL]
        is_last_cell = pc.and_(
            *map(pc.equal, (batch[name] for name in CELL), last_cell, strict=False)
        )
        start = pc.index(is_last_cell, True).as_py()
        # One cell may have millions of rows, so its text is held as codes.
        encoded = pa.record_batch(
            [c.dictionary_encode() if pa.types.is_string(c.type) else c for c in batch.columns],
            _STORED_COLUMNS,
        )
        if last_cell != pending_cell and (pending or start):
            pending.append(encoded[:start])
            yield _consume_batches(pending)
        pending.append(encoded[start:])
        pending_cell = last_cell
    if pending:
        yield _consume_batches(pending)


def _consume_batches(batches: list[pa.RecordBatch]) -> pd.DataFrame:
    frame = to_frame(pa.Table.from_batches(batches))
    batches.clear()
    pa.default_memory_pool().release_unused()
    return frame


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, "str"))


def get_group_codes(rows: pd.DataFrame, by: list[str]) -> Codes:
    return np.asarray(rows.groupby(by, sort=False, dropna=False).ngroup(), dtype=np.int64)


def mark_key_changes(*keys: Codes) -> Mask:
    """Mark the rows whose keys differ from those of the previous row."""
    first = np.ones(len(keys[0]), bool)
    first[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return first


def to_floats(column: pd.Series) -> Floats:
    return column.to_numpy(dtype=float, na_value=np.nan)


def build_groups(
    rows: pd.DataFrame, by: list[str], weight: Floats, is_usable: Mask | None = None
) -> tuple[pd.DataFrame, Grouped]:
    """Return the groups' keys, and every row's group and cluster.

    A cluster is a form. If `is_usable` is given, it is a replication in those groups that have
    one usable form and several rows in each replication.
    """
    group, unit = get_group_codes(rows, by), rows["form"].to_numpy(dtype=np.int64)
    keys = rows[by].iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True)

    def cluster_by(unit: Codes) -> Grouped:
        stride = unit.max(initial=0) + 1
        cluster, pairs = pd.factorize(group * stride + unit)
        return Grouped(np.zeros(len(rows)), weight, cluster, pairs // stride, len(keys))

    groups = cluster_by(unit)
    if is_usable is not None and (is_item := rows["index"].notna().to_numpy()).any():
        has_one_form = groups.with_values(np.where(is_usable, 0.0, np.nan)).n_forms <= 1
        clusters_by_run = has_one_form & (np.bincount(group, is_item) > 0)
        groups = cluster_by(
            np.where(clusters_by_run[group], rows["replicate"].to_numpy(np.int64), unit)
        )
    return as_text(keys), groups
