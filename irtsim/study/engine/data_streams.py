"""The hashes that seed simulated data, which equivalent spellings of a setting must share.

Settings are reduced to their plainest spelling and then hashed as written. Hashing the validated
settings would be simpler, but would change the data of every existing study.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from irtsim.calibration.algorithm import Algorithm
from irtsim.calibration.settings import CommonSettings
from irtsim.errors import CalibrationWarning, InputError
from irtsim.options import collect_arguments, parse
from irtsim.populations import Population
from irtsim.reliability import METRICS
from irtsim.study.engine.seeds import dump_seed_settings
from irtsim.study.keys import Ints, Keys, hash_integers, hash_values
from irtsim.study.spec.dotted_keys import (
    Flat,
    flatten_settings,
    get_root_key,
    nest_settings,
    omit_settings,
    override_settings,
)
from irtsim.study.spec.factors import PLACEHOLDER_TARGET
from irtsim.study.spec.files import pack_abilities, unpack_abilities
from irtsim.study.spec.grid import Grid, hash_settings_additively
from irtsim.study.spec.resolved_design import FORM
from irtsim.study.spec.simulation import POPULATION, Generating, Simulation

_SIMULATE = "simulate."
_PLACEHOLDER_ITEM_COUNT = 20


def hash_generating_population(generating: Generating, calibrated: Population) -> int:
    """Hash how the generating population differs from the calibrated one; 0 if it does not."""
    settings = _simplify(
        flatten_settings(generating.select_settings(POPULATION)),
        partial(_apply_changes, calibrated),
    )
    return hash_values(nest_settings(settings)) if settings else 0


def hash_unshared_settings(simulation: Simulation, grid: Grid, cells: Ints) -> Keys:
    """Hash, for each cell, the settings that get separate data under `share_data_over`.

    The shared factors' settings are removed before the rest are simplified, so the result cannot
    depend on their levels.
    """
    arm, shared_factors = simulation.arm, simulation.options.share_data_over
    shared_names = [
        name
        for factor in grid.factors
        if factor.name in shared_factors
        for name in factor.setting_names
    ]
    hashes: dict[int, int] = {}

    def hash_cell(cell: int) -> int:
        settings = collect_arguments(
            omit_settings(override_settings(grid.get_settings(cell), arm.settings), shared_names)
        )
        calibrator_settings = _select(settings, *arm.kind.arguments)
        generating_settings = {
            name.removeprefix(_SIMULATE): value
            for name, value in settings.items()
            if name.startswith(tuple(_SIMULATE + argument for argument in POPULATION))
        }
        # Validation is slow, and a target has only one spelling.
        target = {"target_rho": calibrator_settings.pop("target_rho", None)}
        if (key := hash_values(calibrator_settings, generating_settings)) not in hashes:
            hashes[key] = _hash_simplified(arm.kind, calibrator_settings, generating_settings)
        return (hashes[key] + hash_settings_additively(target)) % 2**64

    values, positions = grid.map_combinations(
        cells, ["simulate", *arm.kind.arguments], hash_cell, without=shared_factors
    )
    return hash_integers(np.array(values, np.uint64)[positions])


def _hash_simplified(algorithm: Algorithm, settings: Flat, generating_settings: Flat) -> int:
    """Groups of settings are simplified separately, because one may be invalid without the shared
    settings. Each is validated together with the settings that its defaults depend on."""
    context = _select(settings, "preset", "items", *(POPULATION if "items" in settings else ()))
    controls = algorithm.arguments - {*FORM, *POPULATION, "seed"}
    simplified = _select(settings, "seed")
    for arguments in (FORM, POPULATION, controls):
        group = _select(settings, *arguments)
        fixed = {name: value for name, value in context.items() if name not in group}
        if not {"items", "n_items"} & {*group, *fixed}:
            fixed["n_items"] = _PLACEHOLDER_ITEM_COUNT
        simplified |= _simplify(group, partial(_dump_settings, algorithm, fixed))

    def resolve_population(changes: Flat) -> Population:
        arguments = context | _select(settings, *POPULATION)
        if "items" not in arguments:
            arguments["n_items"] = _PLACEHOLDER_ITEM_COUNT
        return _apply_changes(_validate(algorithm, arguments).population, changes)

    for name, value in _simplify(generating_settings, resolve_population).items():
        simplified[_SIMULATE + name] = value
    return hash_settings_additively(simplified)


def _simplify(settings: Flat, resolve: Callable[[Flat], object]) -> Flat:
    """Return the plainest settings that `resolve` alike. Invalid settings stay as they are."""
    if not settings or (expected := _resolve_or_none(resolve, settings)) is None:
        return settings
    for name in sorted(settings):
        others = {key: value for key, value in settings.items() if key != name}
        for replacement in _list_plainer_spellings(name, settings[name]):
            if _resolve_or_none(resolve, others | replacement) == expected:
                settings = others | replacement
                break
    return pack_abilities(settings)


def _list_plainer_spellings(name: str, value: Any) -> Iterator[Flat]:
    """Yield candidates for a setting, plainest first. The caller checks that they mean the same."""
    yield {}
    if name.startswith(("latent_params.shape_params.", "latent_params.mixture_spec.")):
        yield {f"latent_params.{name.split('.', 2)[2]}": value}
    if name == "reliability_metric":
        yield from ({name: metric} for metric in METRICS)
    elif isinstance(value, str) and value != value.lower():
        yield {name: value.lower()}


def _resolve_or_none(resolve: Callable[[Flat], object], settings: Flat) -> object:
    try:
        return resolve(settings)
    except InputError:
        return None


def _apply_changes(calibrated: Population, changes: Flat) -> Population:
    return Generating(nest_settings(unpack_abilities(changes))).get_population(calibrated)


def _dump_settings(algorithm: Algorithm, fixed: Flat, settings: Flat) -> dict[str, Any]:
    return dump_seed_settings(_validate(algorithm, fixed | settings))


def _validate(algorithm: Algorithm, settings: Flat) -> CommonSettings:
    arguments = nest_settings(unpack_abilities(settings))
    if "target_rho" in algorithm.arguments:
        arguments["target_rho"] = PLACEHOLDER_TARGET
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        return parse(algorithm.settings, arguments)


def _select(settings: Flat, *arguments: str) -> Flat:
    return {name: value for name, value in settings.items() if get_root_key(name) in arguments}
