"""Keys and seeds of the `simulate` stage: a unit for each form, sample size and analysis."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.limits import MAX_RESPONSES, check_limit
from irtsim.reliability import METRICS
from irtsim.study.analyses import ANALYSES, Cost
from irtsim.study.analyses.analysis import AnalysisContext
from irtsim.study.engine import costs
from irtsim.study.engine.calibrations import ArmRows
from irtsim.study.engine.data_streams import hash_generating_population, hash_unshared_settings
from irtsim.study.engine.units import Units, make_rows
from irtsim.study.keys import Ints, Keys, as_seeds, hash_integers, hash_values, hash_values_in_order
from irtsim.study.limits import MAX_ROWS
from irtsim.study.spec.checks import prefix_errors
from irtsim.study.spec.dotted_keys import get_root_key
from irtsim.study.spec.grid import Grid
from irtsim.study.spec.simulation import POPULATION, SCENARIO, Simulation


class _ScenarioHashes(NamedTuple):
    """Values for each cell, which are 0 if it does not change the calibrated population's data.

    `hook` is an index into `Simulation.hooks`.
    """

    population: Keys
    scenario: Keys
    hook: Ints


def build_simulation_units(simulation: Simulation, calibrated: ArmRows) -> list[Units]:
    """Return the replication units, preceded by group reliability units if there is a scenario."""
    scenario_hashes = _check_and_hash_scenarios(
        simulation, calibrated.units.study.grid, calibrated.cells
    )
    replication_units = _build_replication_units(simulation, calibrated, scenario_hashes)
    return (
        [_build_group_reliability_units(calibrated, scenario_hashes), replication_units]
        if any(map(np.any, scenario_hashes))
        else [replication_units]
    )


def _build_group_reliability_units(calibrated: ArmRows, scenario_hashes: _ScenarioHashes) -> Units:
    study, (arm,), per_cell = calibrated.units.study, calibrated.units.arms, np.s_[:, None]
    scenario_key = hash_integers(
        scenario_hashes.population, scenario_hashes.scenario, np.sign(scenario_hashes.hook)
    )[per_cell]
    key = hash_integers(hash_values("scenario"), calibrated.key[..., 0], scenario_key)
    rows = make_rows(
        key.shape,
        key=key,
        first=calibrated.key[..., 0],
        scan=key,
        seconds=costs.SCENARIO_SECONDS + sum(METRICS[name].seconds for name in arm.also_report),
        weight=1 / costs.BATCH_UNITS,
        cell=calibrated.cells[per_cell],
        form=np.arange(1, study.forms + 1),
    )
    return Units("scenario", study, (arm,), rows)


def _build_replication_units(
    simulation: Simulation, calibrated: ArmRows, scenario_hashes: _ScenarioHashes
) -> Units:
    """Expand over (cells, forms, sample sizes, analyses), from the arm's first replicate."""
    study, options, cells = calibrated.units.study, simulation.options, calibrated.cells
    shape = (len(cells), study.forms, len(options.n_persons), len(simulation.analyses))
    condition_count = np.prod(shape[:3], dtype=float)
    check_limit("the number of simulated conditions", condition_count * shape[3], MAX_ROWS)
    per_cell, per_form = np.s_[:, None, None, None], np.s_[:, :, :1, None]
    n_persons = np.array(options.n_persons)[:, None]
    n_items = calibrated.units.rows["n_items"].reshape(calibrated.key.shape)[per_form]
    check_limit("n_persons x n_items", n_persons.max() * n_items.max(initial=0), MAX_RESPONSES)

    # No scenario enters the seed, so its levels share persons and uniforms.
    form, grid = np.arange(1, study.forms + 1)[:, None, None], study.grid
    stream, population = calibrated.stream[per_form], scenario_hashes.population[per_cell]
    if options.share_data_over:
        stream = hash_unshared_settings(simulation, grid, cells)[per_cell]
    seed_population = 0 if options.share_data_over else population
    seed = hash_integers(hash_values("data", study.seed), stream, form, seed_population, n_persons)
    # A summary cannot be extended, so it belongs to one number of replications.
    summarised_replications = options.replications if options.keep == "summaries" else 0
    # Only the user's functions can read the factors' labels and the constants.
    label_hashes = {
        f.name: [hash_values(f.name, label) for label in f.labels] for f in grid.factors
    }
    labels = hash_integers(
        grid.sum_level_hashes(cells, label_hashes), hash_values_in_order(options.constants)
    )
    hooks = np.array(
        [hash_values(hook_spec.name, hook_spec.digest) for hook_spec in simulation.hooks], np.uint64
    )
    hook = np.where(
        scenario_hashes.hook, hash_integers(hooks[scenario_hashes.hook], labels), np.uint64(0)
    )
    scenario = hash_integers(scenario_hashes.scenario, hook)[per_cell]
    data_key = hash_integers(
        seed, calibrated.result[per_form], summarised_replications, population, scenario
    )

    keys, seconds, stored_row_counts = np.zeros(shape, np.uint64), np.zeros(shape), np.zeros(shape)
    is_required = np.ones(shape, bool)
    for i, analysis in enumerate(simulation.analyses):
        function_key = hash_values_in_order(analysis.name, analysis.digest, analysis.options)
        keys[..., i : i + 1] = hash_integers(
            data_key, function_key, labels[per_cell] if analysis.code else 0
        )
        cost = Cost(options.seconds_per_replication, rows_per_item=1)
        if not analysis.code:
            cost = ANALYSES[analysis.name].cost
            is_required[..., i] = mask_distinct_data_cells(simulation, grid, cells)[:, None, None]
        seconds[..., i : i + 1] = cost.fixed + n_persons * (
            cost.per_person + cost.per_response * n_items
        )
        stored_row_counts[..., i : i + 1] = (
            costs.ROWS_OF_A_REPLICATION + cost.rows_per_item * n_items
        )
    rows = make_rows(
        shape,
        key=keys,
        first=calibrated.key[per_form],
        scan=keys,
        seed=as_seeds(seed),
        seconds=seconds + options.seconds_per_replication * np.sign(scenario_hashes.hook)[per_cell],
        weight=1 / (costs.BATCH_UNITS * summarised_replications)
        if summarised_replications
        else stored_row_counts / costs.BATCH_ROWS,
        cell=cells[per_cell],
        form=form,
        n_items=n_items,
        n_persons=n_persons,
        analysis=np.arange(shape[3]),
        hook=scenario_hashes.hook[per_cell],
        stop=options.replications + 1,
    )
    return Units("replicate", study, (simulation.arm,), rows[is_required.ravel()])


def select_exported_rows(units: Units) -> NDArray[np.void]:
    """Return one row of the replication `units` for each condition that has distinct data."""
    rows = units.rows[units.rows["analysis"] == 0]
    cells = np.unique(rows["cell"]).astype(np.int64)
    distinct_cells = cells[mask_distinct_data_cells(units.simulation, units.study.grid, cells)]
    return np.asarray(rows[np.isin(rows["cell"], distinct_cells)])


def mask_distinct_data_cells(simulation: Simulation, grid: Grid, cells: Ints) -> Mask:
    """Mark the first of each set of cells that differ only in factors with no effect on data."""
    data_factors = [factor for factor in grid.factors if factor.name not in simulation.unseen]
    is_first = np.zeros(len(cells), bool)
    is_first[np.unique(grid.get_combination_indices(cells, data_factors), return_index=True)[1]] = (
        True
    )
    return is_first


def _check_and_hash_scenarios(simulation: Simulation, grid: Grid, cells: Ints) -> _ScenarioHashes:
    """Check each scenario against its items, population, sample sizes and analyses; hash it."""
    hooks = [hook_spec.name for hook_spec in simulation.hooks]

    def hash_cell(cell: int) -> tuple[int, int, int]:
        generating = simulation.get_generating(grid, cell)
        settings = simulation.arm.parse_item_and_population_settings(grid, cell)
        bank, item_generator = settings.items, settings.generator
        max_categories = (
            max(bank.n_categories) if bank else item_generator and item_generator.n_categories
        )
        with prefix_errors(grid.describe(cell) and f"where {grid.describe(cell)}"):
            scenario, base = generating.scenario, generating.get_population(settings.population)
            scenario.check(base, settings.item_names, min(simulation.options.n_persons))
            situation = AnalysisContext(
                scenario,
                has_generate=bool(generating.hook),
                polytomous=bool(max_categories != 2),
                model=settings.model,
                item_names=settings.item_names,
            )
            for analysis in (entry for entry in simulation.analyses if not entry.code):
                if reason := ANALYSES[analysis.name].why_not(situation, **analysis.options):
                    raise InputError(f"the analysis {analysis.name} {reason}")
        # `digest` sorts keys, but the order of groups and of named booklets changes the data.
        scenario_settings = generating.select_settings(SCENARIO)
        booklets = scenario.missing.booklets if scenario.missing else None
        return (
            hash_generating_population(generating, settings.population),
            hash_values(scenario_settings, list(scenario.groups), booklets)
            if scenario_settings
            else 0,
            hooks.index(generating.hook),
        )

    related_arguments = ["items", "n_items", "model", "n_categories"]
    if any(get_root_key(name) == "simulate" for name in grid.setting_names):
        related_arguments += ["simulate", *POPULATION]
    cell_hashes, value_indices = grid.map_combinations(cells, related_arguments, hash_cell)
    population, scenario, hook = np.array(cell_hashes, np.uint64).reshape(-1, 3)[value_indices].T
    return _ScenarioHashes(population, scenario, hook.astype(np.int64))
