"""Validate and hash an arm's settings over a whole grid, without visiting every cell.

Settings form nearly independent groups. Each combination of the levels that touch a group is
validated once, by the library's own model, whose dump has every default filled in.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.calibration.algorithm import SECONDS_PER_TERM
from irtsim.calibration.settings.common import TargetSettings
from irtsim.errors import InputError
from irtsim.options import Options, Seed, parse
from irtsim.reliability import METRICS
from irtsim.study.engine.seeds import dump_seed_settings
from irtsim.study.keys import Ints, Keys, hash_values
from irtsim.study.spec.checks import prefix_errors
from irtsim.study.spec.factors import PLACEHOLDER_TARGET, UNCALIBRATED
from irtsim.study.spec.grid import Grid
from irtsim.study.spec.resolved_design import FORM, ArmSpec
from irtsim.study.spec.simulation import POPULATION


class _ExplicitSeed(Options):
    seed: Seed


@dataclass(frozen=True)
class SettingsHashes:
    """For each cell: hashes of its groups of settings, and what the planner needs from them."""

    target: Keys
    form: Keys
    population: Keys
    controls: Keys
    item_names: Keys
    n_items: Ints
    has_item_table: Mask
    n_steps: Ints
    seconds: Floats
    explicit_seeds: Ints  # Cells by replicates; -1 where the study derives the seed.


def hash_arm_settings(grid: Grid, arm: ArmSpec, cells: Ints) -> SettingsHashes:
    controls = sorted(arm.kind.arguments - {*FORM, *POPULATION, "target_rho", "seed"})

    def hash_settings(dump: dict[str, Any], names: Any) -> int:
        return hash_values({name: dump[name] for name in names if name in dump})

    def describe_target(cell: int) -> tuple[Any, ...]:
        return (hash_settings(validate_arm_settings(grid, arm, cell), ["target_rho"]),)

    def describe_population(cell: int) -> tuple[Any, ...]:
        return (hash_settings(validate_arm_settings(grid, arm, cell), POPULATION),)

    def describe_form(cell: int) -> tuple[Any, ...]:
        dump, bank = (
            validate_arm_settings(grid, arm, cell),
            arm.get_arguments(grid, cell).get("items"),
        )
        return (
            hash_settings(dump, FORM),
            hash_values(bank and bank.names),
            dump["n_items"],
            bank is not None,
        )

    def describe_controls(cell: int) -> tuple[Any, ...]:
        dump = validate_arm_settings(grid, arm, cell)
        seconds = arm.kind.cost(dump)
        return hash_settings(dump, controls), dump.get("n_iter", 0), *seconds

    def compute_columns(arguments: Any, compute: Any, *types: str) -> list[Any]:
        values, value_indices = grid.map_combinations(cells, arguments, compute)
        return [
            np.array([v[i] for v in values], kind)[value_indices] for i, kind in enumerate(types)
        ]

    (target,) = compute_columns(["target_rho"], describe_target, "u8")
    # An item table can set the default population.
    (population,) = compute_columns([*POPULATION, "items"], describe_population, "u8")
    form, names, n_items, has_own_items = compute_columns(
        FORM, describe_form, "u8", "u8", "i8", "?"
    )
    # An item table changes the default of resample_items, so it also affects the controls.
    control_hashes, n_steps, fixed_seconds, seconds_per_item = compute_columns(
        [*controls, "items"], describe_controls, "u8", "i8", "f8", "f8"
    )
    return SettingsHashes(
        target=target,
        form=form,
        population=population,
        controls=control_hashes,
        item_names=names,
        n_items=n_items,
        has_item_table=has_own_items,
        n_steps=n_steps,
        seconds=fixed_seconds
        + sum(METRICS[name].seconds for name in arm.also_report)
        + n_items * (seconds_per_item + arm.holdout * SECONDS_PER_TERM),
        explicit_seeds=_get_explicit_seeds(grid, arm, cells),
    )


def validate_arm_settings(grid: Grid, arm: ArmSpec, cell: int) -> dict[str, Any]:
    arguments = arm.get_arguments(grid, cell)
    arguments.pop("seed", None)
    inherited: dict[str, Any] = {}
    # The other settings are checked and hashed as they are in the cells that have a target.
    if uncalibrated := arguments.get("target_rho") == UNCALIBRATED:
        arguments["target_rho"] = PLACEHOLDER_TARGET
    elif "target_rho" not in arguments and issubclass(arm.kind.settings, TargetSettings):
        raise InputError(
            f"target_rho: is required; for slopes as they are, give it as {UNCALIBRATED}, "
            "or use algorithm fixed"
        )
    if arm.source and arm.takes_over:
        # The defaults that SAC has when its c_init is a result, which does not exist yet.
        source = validate_arm_settings(grid, arm.source, cell)
        inherited = {"resample_items": False, "reliability_metric": source["reliability_metric"]}
        if source.get("resample_items"):
            raise InputError(f"c_init: '{arm.source.name}' has no fixed form; use start_at")
    with prefix_errors(grid.describe(cell) and f"where {grid.describe(cell)}"):
        dump = dump_seed_settings(parse(arm.kind.settings, inherited | arguments))
    for name, value in inherited.items():
        if dump[name] != value:
            raise InputError(f"with an arm as c_init, {name} is {value}; use start_at instead")
    return dump | {"target_rho": UNCALIBRATED} if uncalibrated else dump


def _get_explicit_seeds(grid: Grid, arm: ArmSpec, cells: Ints) -> Ints:
    def parse_seeds(cell: int) -> list[int]:
        seed = arm.get_arguments(grid, cell).get("seed", [])
        seeds = seed if isinstance(seed, list) else [seed]
        return [parse(_ExplicitSeed, {"seed": value}).seed for value in seeds]

    seed_lists, value_indices = grid.map_combinations(cells, ["seed"], parse_seeds)
    replicate_count = arm.replications or max([1, *map(len, seed_lists)])
    for seeds in seed_lists:
        if seeds and not len(seeds) == len(set(seeds)) == replicate_count:
            raise InputError(
                f"seed: {replicate_count} replications need {replicate_count} different seeds, "
                f"not {seeds}"
            )
    if not any(seed_lists):
        return np.broadcast_to(np.int64(-1), (len(cells), replicate_count))
    return np.array([seeds or [-1] * replicate_count for seeds in seed_lists], np.int64)[
        value_indices
    ]
