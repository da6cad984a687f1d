"""A study file once it is checked. These objects are pickled for workers, so keep them small."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irtsim.calibration.algorithm import Algorithm
from irtsim.calibration.registry import ALGORITHMS
from irtsim.calibration.settings import (
    ITEM_SETTINGS,
    FeasibilitySettings,
)
from irtsim.calibration.settings.eqc import ScreenSettings
from irtsim.errors import CalibrationWarning
from irtsim.options import parse
from irtsim.reliability import METRICS
from irtsim.study.keys import Ints
from irtsim.study.spec.dotted_keys import Flat, get_root_key, nest_settings, override_settings
from irtsim.study.spec.factors import UNCALIBRATED
from irtsim.study.spec.figures import FigureOptions
from irtsim.study.spec.file_schema import Keep
from irtsim.study.spec.files import unpack_abilities
from irtsim.study.spec.grid import Grid, Selection
from irtsim.study.spec.result_queries import Question, WideTable
from irtsim.study.spec.simulation import GENERATING, POPULATION, Simulation
from irtsim.study.user_code.loader import UserCode

FORM = (*ITEM_SETTINGS, "items")
FORM_STREAM = "form_stream"
"""As a setting, it gives a level forms of its own."""
_METRIC = "reliability_metric"
_PAPER_METRIC_NAMES = [
    alias for name in ScreenSettings.default_metrics for alias in (name, *METRICS[name].aliases)
]


def list_valid_settings() -> frozenset[str]:
    study_settings = frozenset([FORM_STREAM, *(f"simulate.{name}" for name in GENERATING)])
    return study_settings.union(*(algorithm.arguments for algorithm in ALGORITHMS.values()))


def is_setting_used(
    setting: str, algorithms: Iterable[str], parameters: Sequence[str] | None
) -> bool:
    """`parameters` are those of `simulate`, or None if the study does not simulate."""
    accepted = {FORM_STREAM} if parameters is None else {FORM_STREAM, "simulate", *parameters}
    return not accepted.union(*(ALGORITHMS[name].arguments for name in algorithms)).isdisjoint(
        [setting, get_root_key(setting)]
    )


@dataclass(frozen=True)
class ArmSpec:
    """An arm. It starts from `source`, and if it `takes_over`, also has that arm's form."""

    name: str
    algorithm: str
    settings: Flat
    replications: int | None
    source: ArmSpec | None
    takes_over: bool
    screen: ArmSpec | None
    only: Selection
    exclude: tuple[Selection, ...]
    form_stream: str
    new_form_per: tuple[str, ...]
    holdout: int
    also_report: tuple[str, ...]
    is_typed: bool
    """Whether the file has `calibrations`. If not, no error may name that key."""

    @property
    def kind(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    @property
    def needs(self) -> list[ArmSpec]:
        return [arm for arm in (self.source, self.screen) if arm]

    @property
    def depth(self) -> int:
        return max((arm.depth + 1 for arm in self.needs), default=0)

    def select_cells(self, grid: Grid, cells: Ints) -> Ints:
        """Those of `cells` that this arm, and every arm that it needs, calibrates."""
        for arm in self.needs:
            cells = arm.select_cells(grid, cells)
        return grid.exclude_cells(cells[grid.mask_matching_cells(cells, self.only)], self.exclude)

    def get_arguments(self, grid: Grid, cell: int) -> dict[str, Any]:
        """The keyword arguments of this arm's calibrator in a cell."""
        settings, accepted = (
            override_settings(grid.get_settings(cell), self.settings),
            self.kind.arguments,
        )
        arm_settings = {
            name: value for name, value in settings.items() if get_root_key(name) in accepted
        }
        if not self.kind.finds_scale:
            # The paper's feasibility screen uses mean information under either of its metrics.
            if (
                _METRIC not in self.settings
                and str(arm_settings.get(_METRIC)).lower() in _PAPER_METRIC_NAMES
            ):
                del arm_settings[_METRIC]
            if arm_settings.get("target_rho") == UNCALIBRATED:
                del arm_settings["target_rho"]
        return nest_settings(unpack_abilities(arm_settings))

    def parse_item_and_population_settings(self, grid: Grid, cell: int) -> FeasibilitySettings:
        """Return the validated settings of the cell's items and population."""
        arguments = self.get_arguments(grid, cell)
        settings = {name: arguments[name] for name in (*FORM, *POPULATION) if name in arguments}
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
            return parse(FeasibilitySettings, settings)


@dataclass(frozen=True)
class StudySpec:
    """One study. An arm comes after those that it needs."""

    name: str
    description: str
    seed: int
    grid: Grid
    forms: int
    arms: tuple[ArmSpec, ...]
    compare: tuple[tuple[str, str], ...]
    simulation: Simulation | None
    keep: Keep

    def uses_setting(self, setting: str) -> bool:
        """Whether any arm or stage reads a setting. Studies of one file may share others."""
        parameters = self.simulation.options.parameters if self.simulation else None
        return is_setting_used(setting, (arm.algorithm for arm in self.arms), parameters)

    @property
    def codes(self) -> list[UserCode]:
        """The user's analyses and `generate` functions."""
        functions = (*self.simulation.analyses, *self.simulation.hooks) if self.simulation else ()
        return [function.code for function in functions if function.code]

    @property
    def timeout_dependency(self) -> tuple[str, str]:
        """The key and state of a dependency that a shard has if one of its rows timed out."""
        timeout = self.simulation and self.simulation.options.timeout
        return f"timeout:of study {self.name}", repr(timeout)

    def get_arm(self, name: str) -> ArmSpec:
        return next(arm for arm in self.arms if arm.name == name)


@dataclass(frozen=True)
class Design:
    """Everything that a study file asks for."""

    name: str
    seed: int
    studies: tuple[StudySpec, ...]
    left_out: tuple[str, ...]
    """The file's studies that `only` passes over."""
    file: Path | None
    base_dir: Path
    results: Path
    """The directory of the store and the logs."""
    output: Path
    """The directory of the tables and the report: `results`, unless studies are left out."""
    lock: bool
    figures: FigureOptions
    exhibits: UserCode | None
    cells_per_job: int | None
    seconds_per_job: float | None
    files: dict[str, dict[str, str]]
    solve: tuple[Question, ...]
    tables: tuple[WideTable, ...]
    text: bytes
    """The study file as it was read, to which `config` was applied."""
    config: Mapping[str, Any]
    inputs: dict[str, str | None]
    copies: dict[str, str]
    """Where each file under `data` was read from."""

    @property
    def codes(self) -> list[UserCode]:
        codes = [code for study in self.studies for code in study.codes]
        return [*codes, self.exhibits] if self.exhibits else codes

    @property
    def exports(self) -> bool:
        return any(study.simulation and study.simulation.options.export for study in self.studies)

    @property
    def factor_names(self) -> dict[str, list[str]]:
        return {study.name: [f.name for f in study.grid.factors] for study in self.studies}
