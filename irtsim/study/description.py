"""The facts of a study's design that the report states, with every default filled in.

Each tuple holds the distinct values over the study's cells. A field of type `Phrase` is text to
print. Code that must decide something reads another field, and never a phrase.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal

type Phrase = str


@dataclass(frozen=True, kw_only=True)
class ItemDesign:
    """How the items of some cells were made. A phrase is empty where it does not apply."""

    model: str | None
    """None if migrated results do not say which model the phrases belong to."""
    families: tuple[str, ...] = ()
    item_count: int | None = None
    """None for a given form, whose phrase has its length."""
    has_common_slope: bool | None = None
    is_polytomous: bool | None = None
    parameter_names: tuple[str, ...] = ()
    """The item parameters, besides slopes and thresholds, that differ from their defaults."""
    given_form: Phrase = ""
    difficulties: Phrase = ""
    slopes: Phrase = ""
    thresholds: Phrase = ""
    parameter_distributions: tuple[tuple[str, Phrase], ...] = ()
    """For a generated form, each of `parameter_names` with its distribution."""


@dataclass(frozen=True, kw_only=True)
class ArmDesign:
    """The settings of one calibration arm."""

    controls: tuple[Phrase, ...] = ()
    scale_bounds: tuple[Phrase, ...] = ()
    fixed_scales: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class GroupDesign:
    name: str
    share: Phrase
    population: Phrase
    booklets: tuple[int, ...] = ()
    """The numbers of the booklets that the group takes, if the study file assigns it any."""
    item_count: int | None = None
    """How many items its booklets have. None unless some group is assigned its booklets."""
    common_item_count: int | None = None
    """How many of those items another group takes too."""


@dataclass(frozen=True, kw_only=True)
class DifDesign:
    group: str
    items: Phrase
    scale: Literal["theta", "logit"]
    difficulty_shift: float
    shift_sd: float
    slope_factor: float


@dataclass(frozen=True, kw_only=True)
class BalancedBookletDesign:
    block_count: int
    blocks_per_person: int


@dataclass(frozen=True, kw_only=True)
class GivenBookletDesign:
    booklet_count: int


@dataclass(frozen=True, kw_only=True)
class ScenarioDesign:
    """How data differ from complete responses of the calibrated population.

    A None among a field's values stands for the cells that lack that feature.
    """

    populations: tuple[Phrase | None, ...] = ()
    groups: tuple[GroupDesign | None, ...] = ()
    dif: tuple[DifDesign | None, ...] = ()
    booklets: tuple[BalancedBookletDesign | GivenBookletDesign | None, ...] = ()
    missing_rates: tuple[float, ...] = ()
    uses_generate: tuple[bool, ...] = ()

    @property
    def has_booklets(self) -> bool:
        return any(self.booklets)

    @property
    def has_group_booklets(self) -> bool:
        return any(group.booklets for group in self.groups if group)

    @property
    def has_missing_responses(self) -> bool:
        return self.has_booklets or any(self.missing_rates)


@dataclass(frozen=True, kw_only=True)
class Sharing:
    """Which factors' levels have the same form, or the same random numbers for their data."""

    distinct_count: int
    """How many distinct ones the cells have, for one form number and one sample size."""
    shared_over: tuple[str, ...]
    partly_shared_over: tuple[str, ...]
    separate_over: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class DesignDescription:
    """One study's design. A field has its default if the results were stored without it."""

    items: tuple[ItemDesign, ...] = ()
    populations: tuple[Phrase, ...] = ()
    arms: dict[str, ArmDesign] = field(default_factory=dict)
    scenario: ScenarioDesign = ScenarioDesign()
    form_arm: str | None = None
    """The arm that `form_sharing` describes: the one that gives data, or else the first."""
    form_sharing: Sharing | None = None
    """None if it is not known, as where the study file gives the calibrator's seed."""
    data_sharing: Sharing | None = None
    r_packages: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By analysis label, the R packages that its source code names."""
    is_migrated: bool = False
    """Whether the results are of formats 1 to 3, and so were computed by those releases' rules."""

    @property
    def has_binary_items(self) -> bool:
        return any(design.is_polytomous is False for design in self.items)

    @property
    def has_polytomous_items(self) -> bool:
        return any(design.is_polytomous for design in self.items)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return get_distinct(name for design in self.items for name in design.parameter_names)


def get_distinct[Value: Hashable](values: Iterable[Value]) -> tuple[Value, ...]:
    """Return each distinct value once, in order of first appearance."""
    return tuple(dict.fromkeys(values))
