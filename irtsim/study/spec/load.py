"""Turn a study file into a `Design`, or say which key is wrong."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from irtsim.calibration.registry import ALGORITHMS
from irtsim.errors import InputError
from irtsim.study.keys import hash_values
from irtsim.study.locations import find_study
from irtsim.study.schemas import RESERVED
from irtsim.study.spec.arms import make_arms
from irtsim.study.spec.checks import check_member, check_selection, check_settings, prefix_errors
from irtsim.study.spec.dotted_keys import (
    find_first_clash,
    flatten_settings,
    get_root_key,
    override_settings,
)
from irtsim.study.spec.factors import UNCALIBRATED, Factor, Level, make_factor
from irtsim.study.spec.file_loader import parse_study_file, read_yaml
from irtsim.study.spec.file_schema import Study, StudyFile
from irtsim.study.spec.files import Files
from irtsim.study.spec.grid import Grid, Selection
from irtsim.study.spec.query_validation import check_questions
from irtsim.study.spec.resolved_design import (
    ArmSpec,
    Design,
    StudySpec,
    is_setting_used,
    list_valid_settings,
)
from irtsim.study.spec.simulation import GENERATING
from irtsim.study.spec.simulation_builder import make_simulation
from irtsim.study.user_code.loader import UserCode


def load_design(study_file: str | Path, config: Mapping[str, Any] | None = None) -> Design:
    """Load a study file, or a shipped study by its name, with `--config` values applied."""
    path = find_study(study_file)
    with prefix_errors(path.name):
        content, text = read_yaml(path), path.read_bytes()
        return replace(make_design(content, path.parent, config or {}), file=path, text=text)


def make_design(content: Mapping[str, Any], base_dir: Path, config: Mapping[str, Any]) -> Design:
    """Check the parsed content of a study file, whose paths are relative to `base_dir`."""
    file, copies = parse_study_file(content, config)
    files = Files(base_dir, file.data, copies)
    studies = {name: _apply_file_defaults(entry, file) for name, entry in file.studies.items()}
    studies = studies or {file.name: _apply_file_defaults(Study(), file)}
    factors = {}
    for name, study in studies.items():
        with prefix_errors(f"studies.{name}" if file.studies else ""):
            factors[name] = _make_factors(study)
    with prefix_errors("only"):
        for name in file.only:
            check_member("study", name, studies)
    _refuse_unused_settings(studies, factors)
    file_exclusions = _distribute_exclusions(file.exclude, factors)
    file.figures.check_factors(factor.name for entry in factors.values() for factor in entry)
    check_questions(file, studies, factors)

    designs = []
    for name, study in studies.items():
        if name in (file.only or studies):
            with prefix_errors(f"studies.{name}" if file.studies else ""):
                grid = _make_grid(study, factors[name], file_exclusions[name], files)
                designs.append(_make_study(name, file, study, factors[name], grid, files))
    results, output = get_result_directories(file)
    exhibits = None
    if file.exhibits:
        with prefix_errors("exhibits"):
            exhibits = UserCode.locate(file.exhibits, base_dir, file.watch, results)
    return Design(
        name=file.name,
        seed=file.seed,
        studies=tuple(designs),
        left_out=tuple(name for name in studies if name not in (file.only or studies)),
        file=None,
        base_dir=base_dir,
        results=results,
        output=output,
        lock=file.lock,
        figures=file.figures,
        exhibits=exhibits,
        cells_per_job=file.cells_per_job,
        seconds_per_job=file.seconds_per_job,
        files=files.described,
        solve=tuple(file.solve),
        tables=tuple(file.tables),
        text=json.dumps(content, indent=1, default=str).encode(),
        config=dict(config),
        inputs=files.inputs,
        copies={name: str(path) for name, path in files.copies.items()},
    )


def get_result_directories(file: StudyFile) -> tuple[Path, Path]:
    """Return the directories of the store and the tables. `only` gets a separate one for tables."""
    results = Path(file.results).expanduser() / file.name
    if not file.only or set(file.only) >= set(file.studies):
        return results, results
    study_names = "+".join(name for name in file.studies if name in file.only)
    suffix = study_names if len(study_names) <= 80 else f"{hash_values(study_names):016x}"
    return results, results / f"only-{suffix}"


def _accepts_setting(study: Study, setting: str) -> bool:
    algorithms = (arm.algorithm for arm in study.calibrations.values())
    return is_setting_used(
        setting, algorithms, study.simulate.parameters if study.simulate else None
    )


def _refuse_unused_settings(
    studies: Mapping[str, Study], factors: Mapping[str, list[Factor]]
) -> None:
    """Studies share settings and bundles, so each must have an effect in just one of them."""
    setting_locations: dict[str, str] = {}
    used_settings: set[str] = set()
    for name, study in studies.items():
        locations = {s: f"factors.{f.name}" for f in factors[name] for s in f.setting_names}
        locations |= {s: "settings" for s, value in study.settings.items() if value is not None}
        setting_locations |= locations
        used_settings.update(setting for setting in locations if _accepts_setting(study, setting))
    for setting, location in setting_locations.items():
        if setting not in used_settings:
            algorithm_names = [
                name
                for name, algorithm in ALGORITHMS.items()
                if get_root_key(setting) in algorithm.arguments
            ]
            needs = f"an arm of {' or '.join(algorithm_names)}" if algorithm_names else "`simulate`"
            raise InputError(f"{location}: no arm or stage takes '{setting}'; it needs {needs}")


def _apply_file_defaults(study: Study, file: StudyFile) -> Study:
    inherited = set(Study.model_fields) - study.model_fields_set - {"exclude"}
    with prefix_errors("settings"):
        settings = override_settings(
            flatten_settings(file.settings), flatten_settings(study.settings)
        )
    combined = {"settings": settings, "bundles": file.bundles | study.bundles}
    inherited_values = {key: getattr(file, key) for key in inherited & file.model_fields_set}
    return study.model_copy(update=inherited_values | combined)


def _make_factors(study: Study) -> list[Factor]:
    parameters = study.simulate.parameters if study.simulate else []
    with prefix_errors("simulate.parameters"):
        for name in parameters:
            check_member("factor", name, study.factors)
            if get_root_key(name) in map(get_root_key, list_valid_settings()):
                raise InputError(f"'{name}' is a calibrator's setting")
    with prefix_errors("settings"):
        check_settings(study.settings, list_valid_settings())
    bundles = {}
    for name, bundle in study.bundles.items():
        with prefix_errors(f"bundles.{name}"):
            bundles[name] = flatten_settings(bundle)
            check_settings(bundles[name], list_valid_settings())

    valid_names = list_valid_settings().union(parameters)
    factors: list[Factor] = []
    for name, declaration in study.factors.items():
        with prefix_errors(f"factors.{name}"):
            factor = make_factor(name, declaration, bundles, valid_names | {"simulate"})
            check_settings(factor.setting_names, valid_names)
            _check_factor(factor, factors, study)
            factors.append(factor)
    return factors


def _check_factor(factor: Factor, earlier: Sequence[Factor], study: Study) -> None:
    name = factor.name
    if name in RESERVED or not name.isprintable() or not name:
        raise InputError(f"{name!r} cannot name a factor, as the tables need it for a column")
    if "×" in name.split():
        raise InputError("a factor's name cannot contain ' × ', which marks an interaction")
    if name in ("target_rho", "n_items"):
        for level in factor.levels:
            value = level.settings.get(name)
            if isinstance(level.label, str) or value not in (level.label, UNCALIBRATED):
                word = f" or {UNCALIBRATED}" if name == "target_rho" else ""
                raise InputError(f"levels are numbers{word}, not {level.label!r}")
    settings = factor.setting_names
    if settings and not any(_accepts_setting(study, setting) for setting in settings):
        raise InputError(f"no arm or stage of this study takes '{settings[0]}'")
    for other in earlier:
        if clash := find_first_clash(factor.setting_names, other.setting_names):
            raise InputError(f"'{clash}' is also set by the factor '{other.name}'")


def _distribute_exclusions(
    selections: Sequence[Selection], factors: Mapping[str, list[Factor]]
) -> dict[str, list[Selection]]:
    """Apply the top-level `exclude` to the studies that have the factors which it names."""
    all_levels: dict[str, tuple[Level, ...]] = {}
    for study_factors in factors.values():
        all_levels |= {f.name: all_levels.get(f.name, ()) + f.levels for f in study_factors}
    with prefix_errors("exclude"):
        for selection in selections:
            check_selection(selection, (Factor(*pair) for pair in all_levels.items()))
    return {
        name: [
            selection
            for selection in selections
            if set(selection) <= {f.name for f in study_factors}
        ]
        for name, study_factors in factors.items()
    }


def _make_grid(
    study: Study, factors: list[Factor], file_exclusions: list[Selection], files: Files
) -> Grid:
    with prefix_errors("exclude"):
        for selection in study.exclude:
            check_selection(selection, factors)
    fixed = study.settings
    if study.simulate:
        generating = study.simulate.model_dump(include=set(GENERATING), exclude_none=True)
        with prefix_errors("simulate"):
            fixed = override_settings(fixed, flatten_settings({"simulate": generating}))
    declared = Grid(fixed, tuple(factors), (*file_exclusions, *study.exclude))
    cells = declared.list_cells()
    if not len(cells):
        raise InputError("exclude: no cell is left")

    # A level that no cell has is dropped unread, so that its file is not downloaded.
    loaded = []
    for factor in factors:
        level_indices = np.flatnonzero(
            np.bincount(declared.get_level_indices(cells, factor))
        ).tolist()
        levels = [factor.levels[number] for number in level_indices]
        with prefix_errors(f"factors.{factor.name}"):
            levels = [replace(level, settings=files.load(level.settings)) for level in levels]
        loaded.append(Factor(factor.name, tuple(levels)))
    with prefix_errors("settings"):
        grid = Grid(files.load(fixed), tuple(loaded), declared.exclude)
    grid.check_distinct()
    return grid


def _make_study(
    name: str, file: StudyFile, study: Study, factors: list[Factor], grid: Grid, files: Files
) -> StudySpec:
    arms = make_arms(study, factors, files)
    calibrating = {key: arm for key, arm in arms.items() if arm.kind.finds_scale}
    with prefix_errors("compare"):
        for pair in study.compare:
            for arm in pair:
                check_member("EQC or SAC arm", arm, calibrating)
            if pair[0] == pair[1]:
                raise InputError(f"'{pair[0]}' is compared with itself")
    simulation = None
    if study.simulate:
        first = next((key for key in study.calibrations if key in calibrating), "eqc")
        with prefix_errors("simulate.calibration"):
            check_member("EQC or SAC arm", study.simulate.calibration or first, calibrating)
        source = calibrating[study.simulate.calibration or first]
        if "target_rho" not in source.kind.arguments and "target_rho" in study.factors:
            raise InputError(
                f"simulate.calibration: data from '{source.name}' would be labelled with targets "
                f"that they do not have. Name another arm, or use the level {UNCALIBRATED}"
            )
        simulate_options = study.simulate
        watched = simulate_options.model_copy(
            update={
                "watch": [*file.watch, *simulate_options.watch],
                "verify": file.verify and simulate_options.verify,
            }
        )
        simulation = make_simulation(
            watched, source, grid, factors, files.base_dir, get_result_directories(file)[0]
        )
        if simulate_options.watch and not any(
            f.code for f in (*simulation.analyses, *simulation.hooks)
        ):
            raise InputError("simulate.watch: the built-in analyses read no files")
    return StudySpec(
        name=name,
        description=study.description,
        seed=file.seed,
        grid=grid,
        forms=study.forms,
        arms=tuple(arms.values()),
        compare=tuple(dict.fromkeys(_order_reference_first(pair, arms) for pair in study.compare)),
        simulation=simulation,
        keep=study.keep,
    )


def _order_reference_first(pair: tuple[str, str], arms: Mapping[str, ArmSpec]) -> tuple[str, str]:
    """The table's columns are called c_eqc and c_sac, whichever order the pair is written in."""
    first, second = sorted(pair, key=lambda name: arms[name].kind.is_iterative)
    return first, second
