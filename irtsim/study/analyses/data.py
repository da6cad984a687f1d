"""A replication's data, which depend on its key and its number and on nothing else."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from irtsim.errors import InputError
from irtsim.populations.population import Persons
from irtsim.responses.generate import DataSet, Part
from irtsim.responses.scenario import DEFAULT_SCENARIO, Scenario

if TYPE_CHECKING:
    from irtsim.calibration.results import Calibration
    from irtsim.populations import Population

# Abilities are drawn for a block of replicates at once. Each size divides the ones before it, so
# a round number of replications wastes no draws.
BLOCK_SIZES = (1000, 500, 250, 50, 10)
ABILITIES_PER_BLOCK = 2**17


class Purpose(IntEnum):
    """What a random stream is for. Each purpose has its own, so none can shift another."""

    ABILITIES = 0
    FORM = 1
    RESPONSES = 2
    ANALYSIS = 3
    GLOBAL_STATE = 4
    PERSISTENT_GENERATORS = 5
    DIF = 6
    MISSING = 7
    GENERATE = 8
    GLOBAL_STATE_OF_HOOK = 9
    GENERATORS_OF_HOOK = 10


@dataclass(frozen=True)
class Condition:
    """One calibrated form at one sample size: all that its replications share."""

    calibration: Calibration
    population: Population
    cell: Mapping[str, Any]
    n_persons: int
    key: int
    scenario: Scenario = DEFAULT_SCENARIO
    generate: Callable[[Data], object] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """The analysis's keyword arguments."""
    announce: Callable[[int], object] = int
    """Called with each replicate's number before its data are yielded."""

    @cached_property
    def populations(self) -> dict[str, Population]:
        return self.scenario.make_populations(self.population)

    def create_generator(self, purpose: Purpose, *index: int) -> np.random.Generator:
        """Return the generator of one block (for abilities) or one replicate (for the rest)."""
        return np.random.default_rng(np.random.SeedSequence(self.key, spawn_key=(purpose, *index)))

    def draw_ability_blocks(self, replicates: range) -> Iterator[tuple[Persons, slice]]:
        """Yield each whole block of abilities, one replicate a row, and the rows asked for."""
        if replicates.start < 1 or replicates.step != 1:
            raise InputError(f"Replicates are consecutive and count from 1; got {replicates}.")
        max_size = ABILITIES_PER_BLOCK // self.n_persons
        size = next((candidate for candidate in BLOCK_SIZES if candidate <= max_size), 1)
        start, stop = replicates.start - 1, replicates.stop - 1
        for first in range(start - start % size, stop, size):

            def create_generator(
                group_index: int, block_index: int = first // size
            ) -> np.random.Generator:
                if group_index:
                    return self.create_generator(Purpose.ABILITIES, block_index, group_index)
                return self.create_generator(Purpose.ABILITIES, block_index)

            shape = (size, self.n_persons)
            block = self.scenario.draw_persons(
                self.population, self.populations, create_generator, shape
            )
            yield block, slice(max(start - first, 0), min(stop - first, size))

    def generate_datasets(self, replicates: range) -> Iterator[Data]:
        """Yield the data of each replicate in turn."""
        replicate_numbers = iter(replicates)
        for (theta, covariates), rows in self.draw_ability_blocks(replicates):
            for row in range(rows.start, rows.stop):
                persons = Persons(theta[row], None if covariates is None else covariates[row])
                replicate = next(replicate_numbers)
                self.announce(replicate)
                yield Data(self, replicate, persons)


class Data(DataSet):
    """One replication, as an analysis sees it.

    Every analysis gets its own copy of the same data, and may change it freely.

    Attributes:
        responses: Persons by items, in categories from 0, with NaN for what is missing.
        theta: The persons' true abilities.
        group: Each person's group, by name.
        covariates: Each person's row of `xcov`, or None if the population has no covariates.
        booklet: Each person's booklet, from 1, or None.
        items: The true, calibrated items; a new form each time under superpopulation scope.
        group_items, group_populations: The true items and population of each group.
        dif_items: Which items the scenario's `dif` names.
        cell: The factors' values and the constants, with n_persons, c_star, target_rho and model.
        model: The model that generated the responses, or `mixed`.
        population: The population that the abilities come from, before any group's changes.
        replicate: The replication's number, from 1.
        rng: A generator for any random numbers that the analysis needs.
        scratch_directory: A private, empty directory, which is deleted with the data.

    Any attribute that a `generate` function assigned is there too.
    """

    def __init__(self, condition: Condition, replicate: int, persons: Persons) -> None:
        super().__init__(condition.calibration, condition.population, condition.scenario, persons)
        self._condition, self.replicate = condition, replicate
        self.model = condition.calibration.model
        self.group_populations = dict(condition.populations)
        self._generate = condition.generate

    def _create_generator(self, part: Part) -> np.random.Generator:
        return self._condition.create_generator(Purpose[part.upper()], self.replicate)

    def apply_generate_once(self) -> Data:
        """Return these data, after applying any `generate` function to them once."""
        if generate := self._generate:
            self._generate = None
            self._apply_generate(generate)
        return self

    @property
    def options(self) -> dict[str, Any]:
        options = self._condition.options
        return deepcopy(dict(options)) if options else {}

    @cached_property
    def cell(self) -> dict[str, Any]:
        calibration = self._condition.calibration
        built_in_values = {
            "n_persons": self._condition.n_persons,
            "c_star": calibration.c_star,
            "target_rho": calibration.target_rho,
            "model": calibration.model,
        }
        return built_in_values | deepcopy(dict(self._condition.cell))
