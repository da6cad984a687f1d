"""Compare the store index with a Python set of the replications in the shards."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irtsim.study.engine.fingerprints import hash_sources
from irtsim.study.engine.store import HEADER, Index, write_shard
from irtsim.study.user_code.dependencies import CodeRecord

KEYS = [1, 2, 2**63 + 5, 2**64 - 1]
BLOCK = st.tuples(
    st.sampled_from(KEYS[:3]), st.integers(1, 9), st.integers(1, 6), st.integers(0, 1)
)


@given(st.lists(st.lists(BLOCK, min_size=1, max_size=4), max_size=4), st.integers(2, 12))
def test_index_lookup_partitions_replications_into_latest_and_missing(shards, stop):
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{position}.parquet") for position in range(len(shards))]
        for path, blocks in zip(paths, shards, strict=True):
            rows = [
                {"key": key, "start": start, "stop": start + size, "epoch": epoch}
                | {"n_rows": size, "traced": False}
                for key, start, size, epoch in blocks
            ]
            write_shard(pa.Table.from_pylist(rows, HEADER), path, "", CodeRecord())
        index = Index.from_shards(paths)
        coverage = index.compute_coverage(np.array(KEYS, np.uint64), stop)
        fetched = index.read_rows(coverage.locations, HEADER).to_pylist()

    for unit, key in enumerate(KEYS):
        key_blocks = [block for blocks in shards for block in blocks if block[0] == key]
        latest_epoch = max((epoch for *_, epoch in key_blocks), default=0)
        expected = {
            replicate
            for _, start, size, epoch in key_blocks
            if epoch == latest_epoch
            for replicate in range(start, min(start + size, stop))
        }
        located = []
        for location, row in zip(coverage.locations, fetched, strict=True):
            if location["unit"] == unit:
                assert (row["key"], row["epoch"]) == (key, latest_epoch)
                assert row["start"] <= location["start"] < location["stop"] <= row["stop"]
                located += range(location["start"], location["stop"])
        missing_ranges = zip(
            coverage.missing_unit, coverage.missing_start, coverage.missing_stop, strict=True
        )
        missing = [
            replicate
            for position, start, end in missing_ranges
            if position == unit
            for replicate in range(start, end)
        ]
        assert (located, missing) == (sorted(expected), sorted(set(range(1, stop)) - expected))


def test_hash_sources_missing_path_raises():
    with pytest.raises(FileNotFoundError, match="no source at"):
        hash_sources("study/no_such_directory")
