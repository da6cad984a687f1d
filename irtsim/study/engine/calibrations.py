"""The keys and seeds of an arm's rows, and of comparisons between arms."""

from dataclasses import dataclass

import numpy as np

from irtsim.errors import InputError
from irtsim.limits import check_limit
from irtsim.study.engine import costs
from irtsim.study.engine.settings_hashes import hash_arm_settings
from irtsim.study.engine.units import RULES, Units, make_rows
from irtsim.study.keys import Ints, Keys, as_seeds, hash_integers, hash_values
from irtsim.study.limits import MAX_ROWS
from irtsim.study.spec.grid import hash_settings_additively
from irtsim.study.spec.resolved_design import FORM_STREAM, ArmSpec, StudySpec

DEFAULT_TRAJECTORIES = 50


@dataclass(frozen=True)
class ArmRows:
    """An arm's units, and hashes of shape (cells, forms, replicates) that later stages build on."""

    units: Units
    cells: Ints
    stream: Keys  # Hash of the settings and seeds.
    result: Keys  # `stream` and the upstream rows: all that c* depends on.
    key: Keys  # `result` and the options for extra stored columns.

    def get_paired_keys(self, cells: Ints, replicates: int) -> tuple[Keys, Keys]:
        """Return `result` and `key` in `cells`, to pair with another arm's `replicates`."""
        available_count = self.key.shape[2]
        if 1 < available_count < replicates:
            raise InputError(
                f"{replicates} replicates cannot be paired with the {available_count} of "
                f"'{self.units.arms[0].name}'; it needs one, or as many"
            )
        cell_indices = np.searchsorted(self.cells, cells)
        return self.result[cell_indices, :, :replicates], self.key[cell_indices, :, :replicates]


def build_arm_rows(
    study: StudySpec, arm: ArmSpec, cells: Ints, earlier_arms: dict[str, ArmRows]
) -> ArmRows:
    """Expand an arm over those of the study's `cells` that it calibrates."""
    grid = study.grid
    cells = arm.select_cells(grid, cells)
    settings = hash_arm_settings(grid, arm, cells)
    shape = (len(cells), study.forms, settings.explicit_seeds.shape[1])
    check_limit("the number of calibrations", np.prod(shape, dtype=float), MAX_ROWS)
    form, replicate = np.arange(1, shape[1] + 1)[:, None], np.arange(1, shape[2] + 1)
    explicit_seed = settings.explicit_seeds[:, None, :]
    has_explicit_seed = explicit_seed[:, :, :1] >= 0
    has_own_items = settings.has_item_table[:, None, None]
    if study.forms > 1 and (
        has_own_items.any() or (has_explicit_seed.any() and not arm.takes_over)
    ):
        raise InputError("forms: with `items`, or a seed of its own, every form would be the same")

    per_cell = np.s_[:, None, None]
    new_form_factors = [factor for factor in grid.factors if factor.name in arm.new_form_per]
    new_form_hashes = grid.sum_level_hashes(
        cells,
        {
            f.name: [hash_settings_additively(x.settings) for x in f.levels]
            for f in new_form_factors
        },
    )
    form_key = hash_integers(_hash_form_streams(study, arm, cells), settings.form, new_form_hashes)[
        per_cell
    ]
    form_key = np.where(has_explicit_seed, np.uint64(0), hash_integers(form_key, form))
    content = hash_integers(
        hash_values(arm.algorithm), settings.form, settings.population, settings.controls
    )
    with_target = hash_integers(content, settings.target)[per_cell]
    # Targets share EQC's drawn nodes, and so one scan. SAC's runs are independent.
    seed_settings = with_target if arm.kind.is_iterative else content[per_cell]
    seed = np.where(
        has_explicit_seed,
        explicit_seed,
        as_seeds(hash_integers(seed_settings, form_key, replicate)),
    )
    stream = hash_integers(with_target, form_key, seed)

    zero_keys = (np.zeros(1, np.uint64),) * 2
    source, screen = (
        earlier_arms[other.name].get_paired_keys(cells, shape[2]) if other else zero_keys
        for other in (arm.source, arm.screen)
    )
    names = settings.item_names[per_cell]
    result = hash_integers(stream, names, source[0], int(arm.takes_over), screen[0])
    key = hash_integers(result, arm.holdout, *map(hash_values, arm.also_report))
    rows = make_rows(
        shape,
        key=key,
        first=source[1],
        second=screen[1],
        scan=hash_integers(form_key, hash_integers(settings.form, settings.population)[per_cell]),
        seed=seed,
        form_seed=np.where(
            has_explicit_seed | has_own_items | arm.takes_over, -1, as_seeds(form_key)
        ),
        seconds=settings.seconds[per_cell],
        weight=np.maximum(1 / costs.BATCH_UNITS, settings.n_items / costs.BATCH_ITEMS)[per_cell],
        cell=cells[per_cell],
        form=form,
        replicate=replicate,
        n_items=settings.n_items[per_cell],
    )
    units = Units(arm.algorithm if arm.algorithm in RULES else "calibrate", study, (arm,), rows)
    if arm.kind.is_iterative:
        traced = rank_traces(units)[: get_trace_limit(study)]
        rows["traced"][traced] = True
        steps = settings.n_steps[traced // (shape[1] * shape[2])]
        rows["weight"][traced] += steps / costs.BATCH_TRACE_ROWS
    return ArmRows(units, cells, stream, result, key)


def _hash_form_streams(study: StudySpec, arm: ArmSpec, cells: Ints) -> Keys:
    def hash_cell(cell: int) -> int:
        level_stream = study.grid.get_settings(cell).get(FORM_STREAM)
        return hash_values(
            "form", study.seed, arm.form_stream, *([] if level_stream is None else [level_stream])
        )

    values, value_indices = study.grid.map_combinations(cells, [FORM_STREAM], hash_cell)
    return np.array(values, np.uint64)[value_indices]


def get_trace_limit(study: StudySpec) -> int | None:
    """Return how many SAC traces each arm keeps, or None for all."""
    limit = study.keep.trajectories
    if limit is None:
        return DEFAULT_TRAJECTORIES
    return None if limit == "all" else limit


def rank_traces(units: Units) -> Ints:
    """Return the order in which rows keep their traces: by form, cell hash and replicate.

    Adding levels can then drop an existing row's trace, but never requires a new one for it.
    """
    rows = units.rows
    return np.lexsort((rows["replicate"], units.study.grid.hash_cells(rows["cell"]), rows["form"]))


def build_comparison_units(a: ArmRows, b: ArmRows) -> Units:
    """Pair two arms' rows in the cells that both have."""
    cells = np.intersect1d(a.cells, b.cells, assume_unique=True)
    shape = (len(cells), a.key.shape[1], max(a.key.shape[2], b.key.shape[2]))
    (result_a, key_a), (result_b, key_b) = (
        a.get_paired_keys(cells, shape[2]),
        b.get_paired_keys(cells, shape[2]),
    )
    key = hash_integers(hash_values("compare"), result_a, result_b)
    rows = make_rows(
        shape,
        key=key,
        first=key_a,
        second=key_b,
        scan=key,
        seconds=costs.COMPARISON_SECONDS,
        weight=1 / costs.BATCH_UNITS,
        cell=cells[:, None, None],
        form=np.arange(1, shape[1] + 1)[:, None],
        replicate=np.arange(1, shape[2] + 1),
    )
    return Units("compare", a.units.study, a.units.arms + b.units.arms, rows)
