"""Rough costs, which size batches and never change a number. A factor of three is close enough."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Seconds for one unit.
COMPARISON_SECONDS = 2e-4
SCENARIO_SECONDS = 2e-3

# Upper bounds on what a worker holds in memory at once.
BATCH_UNITS = 20_000
BATCH_ITEMS = 2_000_000
BATCH_TRACE_ROWS = 500_000
BATCH_ROWS = 1_000_000
ROWS_OF_A_REPLICATION = 10


def estimate_memory_mb(n_persons: NDArray[np.integer[Any]], n_items: NDArray[Any]) -> int:
    """Memory to request for a batch: the interpreter, its rows, and its largest data set."""
    return 1500 + int((n_persons.astype(float) * (n_items + 100)).max() * 24 / 1e6)


def estimate_export_mb(n_persons: NDArray[np.integer[Any]], n_items: NDArray[Any]) -> float:
    """Return the total size as CSV of data sets of these sizes.

    A response takes 2 bytes with its comma. A row of persons.csv or items.csv takes about 30.
    """
    return float((2.0 * n_persons * n_items + 30.0 * (n_persons + n_items)).sum() / 1e6)
