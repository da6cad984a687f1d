"""A study's `simulate`, once it is checked: its functions, and each cell's scenario."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from irtsim.options import parse
from irtsim.populations import Population
from irtsim.responses.scenario import DEFAULT_SCENARIO, Scenario
from irtsim.study.spec.dotted_keys import get_root_key, nest_settings
from irtsim.study.spec.file_schema import Simulate
from irtsim.study.spec.files import unpack_abilities
from irtsim.study.spec.grid import Grid
from irtsim.study.user_code.loader import UserCode

if TYPE_CHECKING:
    from irtsim.study.spec.resolved_design import ArmSpec

POPULATION = ("latent_shape", "latent_params")
SCENARIO = ("groups", "dif", "missing")
GENERATING = (*POPULATION, *SCENARIO, "generate")
"""The keys of `simulate` that are settings, and so can be factors."""


@dataclass(frozen=True)
class FunctionSpec:
    """An analysis or `generate` as written. A user's function has its digest at planning."""

    name: str
    label: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    code: UserCode | None = None
    digest: str = ""


@dataclass(frozen=True)
class Generating:
    """How one cell's data differ from complete responses of the calibrated population."""

    settings: Mapping[str, Any]

    def select_settings(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: self.settings[name] for name in names if name in self.settings}

    def get_population(self, calibrated: Population) -> Population:
        return calibrated.with_overrides(
            self.settings.get("latent_shape"), self.settings.get("latent_params")
        )

    @cached_property
    def scenario(self) -> Scenario:
        return (
            parse(Scenario, settings)
            if (settings := self.select_settings(SCENARIO))
            else DEFAULT_SCENARIO
        )

    @property
    def hook(self) -> str:
        return str(self.settings.get("generate", ""))


@dataclass(frozen=True)
class Simulation:
    options: Simulate
    arm: ArmSpec
    analyses: tuple[FunctionSpec, ...]
    hooks: tuple[FunctionSpec, ...]
    """The `generate` functions, after a placeholder for none at index 0."""
    groups: tuple[str, ...]
    """In the file's order, which a factor must not change."""
    unseen: tuple[str, ...]
    """The factors that make no difference to the data, so that only the user's code sees them."""

    def get_generating(self, grid: Grid, cell: int) -> Generating:
        flat_settings = {
            name: v
            for name, v in grid.get_settings(cell).items()
            if get_root_key(name) == "simulate"
        }
        settings = dict(nest_settings(unpack_abilities(flat_settings)).get("simulate", {}))
        if self.groups and isinstance(groups := settings.get("groups"), Mapping):
            settings["groups"] = {name: groups.get(name, {}) for name in self.groups}
        return Generating(settings)
