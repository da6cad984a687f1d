"""A model: a family, with a constraint on each kind of item parameter."""

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from irtsim.references import Reference


class Constraint(StrEnum):
    FREE = auto()
    """Each item has its own value."""
    FIXED = auto()
    """Every item has the parameter's default."""
    TIED = auto()
    """All items share one value."""


FREE, FIXED, TIED = Constraint

_CORE_PARAMETERS = ("slope", "steps")


@dataclass(frozen=True)
class Model:
    name: str
    label: str
    fewest_items: int
    """The minimum number of items whose responses must vary for a fit."""
    constraints: frozendict[str, Constraint] = frozendict()
    """By parameter name. Locations are always free. `slope` and `steps` (the thresholds' offsets
    from the item's location) are free unless listed, and a declared parameter is fixed."""
    full_name: str = ""
    """What `label` abbreviates, in lower case, for the Methods."""
    reference: Reference | None = None

    def __post_init__(self) -> None:
        if FIXED in map(self.get_constraint, _CORE_PARAMETERS):
            raise ValueError(f"model {self.name}: slope and steps can be free or tied, not fixed")
        if self.common_steps and not self.common_slope:
            # A fit ties intercepts, which are thresholds times the slope.
            raise ValueError(f"model {self.name}: tied steps need a tied slope")

    def get_constraint(self, name: str) -> Constraint:
        return self.constraints.get(name, FREE if name in _CORE_PARAMETERS else FIXED)

    def has_parameter(self, name: str) -> bool:
        """Return whether the parameter can differ from its default under this model."""
        return self.get_constraint(name) is not FIXED

    @cached_property
    def common_slope(self) -> bool:
        return self.get_constraint("slope") is TIED

    @cached_property
    def common_steps(self) -> bool:
        return self.get_constraint("steps") is TIED
