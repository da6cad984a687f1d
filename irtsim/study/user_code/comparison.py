"""Compare two computations of one replication."""

import numpy as np

from irtsim.study.analyses.result_conversion import Columns

# Another processor, such as a cluster's login node, sums in another order. An optimiser with
# numerical gradients amplifies that rounding to about 1e-7.
_RELATIVE_TOLERANCE = 1e-5
_ABSOLUTE_TOLERANCE = 1e-7


def select_replicate(columns: Columns, replicate: int) -> Columns:
    is_selected = columns["replicate"] == replicate
    return {name: column[is_selected] for name, column in columns.items()}


def find_differing_quantities(first: Columns, second: Columns) -> set[str]:
    """Name each quantity whose status or numbers differ, or which only one computation has."""
    first_rows, second_rows = _group_by_quantity(first), _group_by_quantity(second)
    differing = first_rows.keys() ^ second_rows.keys()
    number_names = [name for name, column in first.items() if column.dtype.kind == "f"]
    for quantity in first_rows.keys() & second_rows.keys():
        rows, other_rows = first_rows[quantity], second_rows[quantity]
        is_equal = np.array_equal(first["status"][rows], second["status"][other_rows]) and all(
            np.allclose(
                first[name][rows],
                second[name][other_rows],
                _RELATIVE_TOLERANCE,
                _ABSOLUTE_TOLERANCE,
                equal_nan=True,
            )
            for name in number_names
        )
        if not is_equal:
            differing.add(quantity)
    return differing


def _group_by_quantity(columns: Columns) -> dict[str, list[int]]:
    row_indices: dict[str, list[int]] = {}
    pairs = zip(columns["method"], columns["quantity"], strict=True)
    for row_index, (method, quantity) in enumerate(pairs):
        name = quantity or "failure"
        row_indices.setdefault(f"{name} ({method})" if method else name, []).append(row_index)
    return row_indices
