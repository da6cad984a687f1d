"""The store: immutable shards, in which each row is one finished unit of work."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.study.engine.fingerprints import compute_fingerprint
from irtsim.study.keys import Ints, Keys
from irtsim.study.parquet import write_atomically, write_text
from irtsim.study.user_code.dependencies import CodeRecord

type Records = NDArray[np.void]

# A unit covers replications start <= r < stop of its key; outside `simulate` that is always [1, 2).
# `n_rows` counts its nested rows, and `traced` is true if SAC's iteration trace is stored.
# `epoch` counts the forced recomputations of the key. Only rows of the latest epoch are used.
HEADER = pa.schema(
    {
        "key": pa.uint64(),
        "start": pa.int64(),
        "stop": pa.int64(),
        "n_rows": pa.int64(),
        "traced": pa.bool_(),
        "epoch": pa.int64(),
    }
)
# A header, with its shard's index, its row in that shard, and the index of the unit looked up.
LOCATION = np.dtype(
    [("key", "u8")]
    + [(name, "i8") for name in ("start", "stop", "n_rows", "epoch", "shard", "row", "unit")]
    + [("traced", "?")]
)
_READ_ERRORS = (pa.ArrowException, OSError)
_FUNCTION_KEY = b"irtsim.function"
_CODE_RECORD_KEY = b"irtsim.code_record"
STALE_SUFFIX = ".stale"


def get_stage_directory(results: Path, stage: str) -> Path:
    return results / "store" / stage / compute_fingerprint(stage)


def find_shards(directory: Path, subdirectory_glob: str = "") -> list[Path]:
    """List the shards in `directory`, or in its subdirectories that match `subdirectory_glob`."""
    return sorted(directory.glob(f"{subdirectory_glob}{'[0-9a-f]' * 16}*-*-*.parquet"))


def count_rows(path: Path) -> int:
    """Count the calibrations, comparisons or replications in a shard; 0 if it is unreadable."""
    try:
        header = read_shard(path, ["start", "stop"])
    except InputError:
        return 0
    return int((header["stop"].to_numpy() - header["start"].to_numpy()).sum())


def write_shard(table: pa.Table, path: Path, function_id: str, code_record: CodeRecord) -> None:
    """`function_id` and `code_record` describe the user's code that computed these rows, if any."""
    metadata = {_FUNCTION_KEY: function_id, _CODE_RECORD_KEY: code_record.model_dump_json()}
    table = table.replace_schema_metadata(metadata)
    with write_atomically(path) as partial_path:
        pq.write_table(table, partial_path, compression="zstd", write_page_checksum=True)


def mark_stale(path: Path, reason: str) -> None:
    """Record that a shard failed verification. Shards are immutable, so this is a second file."""
    write_text(path.with_suffix(STALE_SUFFIX), reason)


def read_stale_reason(path: Path) -> str | None:
    marker = path.with_suffix(STALE_SUFFIX)
    if not marker.exists():
        return None
    return marker.read_text("utf-8") or "verification failed"


def read_shard(path: Path, columns: Sequence[str]) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read(list(columns), use_threads=False)
    except _READ_ERRORS as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from None


@dataclass(frozen=True)
class Coverage:
    """The locations of the stored ranges of some units, and the missing ranges, in unit order."""

    locations: Records
    missing_unit: Ints
    missing_start: Ints
    missing_stop: Ints


@dataclass(frozen=True)
class Index:
    """Maps each key to its shard and row. An unreadable shard counts as absent."""

    paths: list[Path]
    damaged: list[Path]
    stale: dict[Path, str]
    """Shards that are not used, each with the reason."""
    function_ids: list[str]
    code_records: list[CodeRecord]
    """Like `function_ids`, one for each of `paths`."""
    locations: Records
    _shard_cache: dict[tuple[int, tuple[str, ...]], pa.Table] = field(default_factory=dict)

    @classmethod
    def from_shards(
        cls,
        shards: Iterable[Path | str],
        detect_change: Callable[[CodeRecord], str | None] = lambda _: None,
    ) -> Index:
        paths: list[Path] = []
        damaged, stale, function_ids, code_records = [], {}, [], []
        parts = [np.zeros(0, LOCATION)]
        for path in map(Path, shards):
            try:
                header = read_shard(path, HEADER.names)
            except InputError:
                damaged.append(path)
                continue
            metadata = header.schema.metadata
            code_record = CodeRecord.model_validate_json(metadata[_CODE_RECORD_KEY])
            if reason := read_stale_reason(path) or detect_change(code_record):
                stale[path] = reason
                continue
            function_ids.append(metadata[_FUNCTION_KEY].decode())
            code_records.append(code_record)
            part = np.zeros(len(header), LOCATION)
            for name in HEADER.names:
                part[name] = header[name].to_numpy()
            part["shard"], part["row"] = len(paths), np.arange(len(header))
            paths.append(path)
            parts.append(part)
        locations = np.concatenate(parts)
        # By key, then latest epoch, first start, last stop, and traced before untraced.
        secondary_sort_keys = (
            ~locations["traced"],
            -locations["stop"],
            locations["start"],
            -locations["epoch"],
        )
        locations = locations[np.lexsort((*secondary_sort_keys, locations["key"]))]
        keys = np.ascontiguousarray(locations["key"])
        is_latest = locations["epoch"] == locations["epoch"][np.searchsorted(keys, keys)]
        if not is_latest.all():
            locations = locations[is_latest]
        return cls(paths, damaged, stale, function_ids, code_records, locations)

    @property
    def all_paths(self) -> list[Path]:
        return sorted([*self.paths, *self.damaged, *self.stale])

    def get_epochs(self, keys: Keys) -> Ints:
        """Return each key's latest epoch, or 0 if it is not stored."""
        if not self.locations["epoch"].any():
            return np.zeros(len(keys), np.int64)
        candidates = self.locations[
            np.searchsorted(self.locations["key"], keys).clip(max=len(self.locations) - 1)
        ]
        return np.where(candidates["key"] == keys, candidates["epoch"], 0)

    def compute_coverage(
        self,
        keys: Keys,
        stop: int = 2,
        needs_trace: Mask | bool = False,
        is_forced: Mask | bool = False,
    ) -> Coverage:
        """Look up replications 1 <= r < `stop` of each key. Forced keys count as missing."""
        stored_keys = np.ascontiguousarray(self.locations["key"])
        first_indices = np.searchsorted(stored_keys, keys, "left")
        end_indices = np.searchsorted(stored_keys, keys, "right")
        is_stored = (end_indices > first_indices) & ~np.asarray(is_forced)
        needs_trace = np.broadcast_to(needs_trace, keys.shape)
        is_stored[is_stored] = (
            self.locations["traced"][first_indices[is_stored]] >= needs_trace[is_stored]
        )
        stored_units = np.flatnonzero(is_stored)
        first_blocks = self.locations[first_indices[stored_units]]
        first_blocks["unit"] = stored_units
        is_complete = (first_blocks["start"] == 1) & (first_blocks["stop"] >= stop)
        first_blocks["stop"] = stop

        # Only a series that was computed in several blocks needs a loop.
        used_ranges: list[tuple[int, int, int, int]] = []
        missing_ranges: list[tuple[int, int, int]] = []
        starts, stops = self.locations["start"], self.locations["stop"]
        for unit in stored_units[~is_complete].tolist():
            next_replicate = 1
            for i in range(first_indices[unit], end_indices[unit]):
                begin, end = max(int(starts[i]), next_replicate), min(int(stops[i]), stop)
                if begin < end:
                    if begin > next_replicate:
                        missing_ranges.append((unit, next_replicate, begin))
                    used_ranges.append((i, unit, begin, end))
                    next_replicate = end
            if next_replicate < stop:
                missing_ranges.append((unit, next_replicate, stop))

        blocks = np.array(used_ranges, np.int64).reshape(-1, 4)
        partial_blocks = self.locations[blocks[:, 0]]
        partial_blocks["unit"], partial_blocks["start"], partial_blocks["stop"] = blocks[:, 1:].T
        locations = np.concatenate([first_blocks[is_complete], partial_blocks])
        absent_units = np.flatnonzero(~is_stored)
        absent_ranges = np.column_stack(
            [absent_units, np.ones_like(absent_units), np.full_like(absent_units, stop)]
        )
        missing = np.concatenate([absent_ranges, np.array(missing_ranges, np.int64).reshape(-1, 3)])
        missing = missing[np.argsort(missing[:, 0], kind="stable")]
        return Coverage(locations[np.argsort(locations["unit"], kind="stable")], *missing.T)

    def locate_keys(self, keys: Keys, stop: int = 2) -> Records:
        """Return the locations of `keys`, as `cover` does. Raise `InputError` if any is missing."""
        coverage = self.compute_coverage(keys, stop)
        if n_missing := len(coverage.missing_unit):
            names = "".join(f"; {path} is damaged" for path in self.damaged)
            raise InputError(f"{n_missing:,} rows are not in the store{names}; run the study again")
        return coverage.locations

    def read_rows(self, locations: Records, schema: pa.Schema) -> pa.Table:
        """Read the columns of `schema` at `locations`, in their order, one shard at a time."""
        if not len(locations):
            return schema.empty_table()
        order = np.argsort(locations["shard"], kind="stable")
        shards, starts = np.unique(locations["shard"][order], return_index=True)
        parts = [
            self._read_cached(int(shard), tuple(schema.names)).take(rows)
            for shard, rows in zip(
                shards, np.split(locations["row"][order], starts[1:]), strict=True
            )
        ]
        return pa.concat_tables(parts).take(np.argsort(order)).combine_chunks()

    def _read_cached(self, shard: int, columns: tuple[str, ...]) -> pa.Table:
        """Cache the last shard read, because the next chunk of a table usually starts in it."""
        if (shard, columns) not in self._shard_cache:
            self._shard_cache.clear()
            self._shard_cache[shard, columns] = read_shard(self.paths[shard], columns)
        return self._shard_cache[shard, columns]
