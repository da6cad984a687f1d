"""Find which cells share forms and random numbers, from the seeds that the planner gives them."""

from collections.abc import Collection

import numpy as np

from irtsim.study.description import Sharing
from irtsim.study.engine.settings_hashes import hash_arm_settings
from irtsim.study.engine.units import Units
from irtsim.study.keys import Ints, Keys, hash_integers
from irtsim.study.spec.grid import Grid


def find_form_sharing(calibrations: Units) -> Sharing | None:
    """Return how cells share the forms of one arm, or None if the study file gives their seeds.

    A form from such a seed can also depend on what the calibrator drew before it.
    """
    grid, rows = calibrations.study.grid, calibrations.rows
    rows = rows[(rows["form"] == 1) & (rows["replicate"] == 1)]
    cells = rows["cell"].astype(np.int64)
    settings = hash_arm_settings(grid, calibrations.arms[0], cells)
    if ((rows["form_seed"] < 0) & ~settings.has_item_table).any():
        return None
    return _classify_factors(
        grid, cells, hash_integers(settings.form, rows["form_seed"].astype(np.uint64))
    )


def find_data_sharing(series: Units) -> Sharing:
    """Return how cells share random numbers. Factors that leave the data alone are omitted."""
    rows = series.rows
    rows = rows[(rows["form"] == 1) & (rows["n_persons"] == rows["n_persons"][0])]
    cells, seeds = rows["cell"].astype(np.int64), rows["seed"].astype(np.uint64)
    return _classify_factors(series.study.grid, cells, seeds, series.simulation.unseen)


def _classify_factors(
    grid: Grid, cells: Ints, keys: Keys, ignored: Collection[str] = ()
) -> Sharing:
    """Compare `keys` between cells that differ in one factor only, for each factor in turn."""
    shared, partly_shared, separate = [], [], []
    factors = [factor for factor in grid.factors if factor.name not in ignored]
    for factor in factors:
        other_levels = grid.get_combination_indices(
            cells, (other for other in factors if other is not factor)
        )
        set_count = len(np.unique(other_levels))
        cell_count = len(
            np.unique(hash_integers(other_levels, grid.get_level_indices(cells, factor)))
        )
        key_count = len(np.unique(hash_integers(other_levels, keys)))
        if cell_count == set_count:  # No two cells differ in this factor alone.
            continue
        if key_count == set_count:
            shared.append(factor.name)
        elif key_count < cell_count:
            partly_shared.append(factor.name)
        else:
            separate.append(factor.name)
    return Sharing(
        distinct_count=len(np.unique(keys)),
        shared_over=tuple(shared),
        partly_shared_over=tuple(partly_shared),
        separate_over=tuple(separate),
    )
