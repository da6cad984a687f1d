"""Items of several models as one block, so that the fitter needs only one layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.kernel import TIED, Family, Model, find_model

_LOG_P_ABSENT = -1_000.0  # For a category that an item's family does not have.


class ItemSet(NamedTuple):
    """The items of a fit that follow one model."""

    family: type[Family]
    model: Model
    columns: NDArray[np.intp] | slice


def group_items_by_model(model_names: Sequence[str]) -> list[ItemSet]:
    """Return the item sets for one model name, or for one name for each item."""
    models = [find_model(name) for name in dict.fromkeys(model_names)]
    if len(models) == 1:
        return [ItemSet(*models[0], slice(None))]
    for _, model in models:
        for name, constraint in model.constraints.items():
            if constraint is TIED:
                raise InputError(
                    f"model: {model.name} has one {name} for all items, so it cannot be mixed"
                )
    return [
        ItemSet(family, model, np.flatnonzero(np.equal(model_names, model.name)))
        for family, model in models
    ]


@dataclass(frozen=True, eq=False)
class MixedBlock(Family):
    """One form, in which each item set's family computes that set's columns.

    A family with fewer steps than the block fills the first entries along each axis of steps.
    """

    item_sets: tuple[ItemSet, ...] = field(kw_only=True)

    def log_probabilities(self, z: Floats, *args: Any, **kwargs: Any) -> Floats:
        log_p = np.full((len(z) + 1, *z.shape[1:]), _LOG_P_ABSENT)
        for (_, _, columns), block in self._iterate_blocks():
            block_z = z[: block.n_steps, :, columns]
            block_log_p = block.log_probabilities(block_z, **block.first_parameters)
            log_p[: block.n_steps + 1, :, columns] = block_log_p
        return log_p

    def log_odds_slopes(self, z: Floats, *args: Any, **kwargs: Any) -> Floats:
        slopes = np.zeros((len(z) + len(self.parameters), *z.shape))
        for (_, model, columns), block in self._iterate_blocks():
            steps = slice(block.n_steps)
            block_slopes = block.log_odds_slopes(z[steps, :, columns], **block.first_parameters)
            slopes[steps, steps, :, columns] = block_slopes[steps]
            for block_row, name in enumerate(block.parameters, start=block.n_steps):
                if model.has_parameter(name):
                    row = len(z) + list(self.parameters).index(name)
                    slopes[row][steps, :, columns] = block_slopes[block_row]
        return slopes

    def compute_information(
        self, x: Floats, clip: bool, buffer: Floats | None, *args: Any, **kwargs: Any
    ) -> Floats:
        """Only `Curves` calls this, so `x` has shape (1, steps, abilities, items)."""
        _, _, information, _ = self.compute_warm_terms(x[0] * -np.log(2))
        return information[None]

    @property
    def steepness(self) -> Floats:
        steepness = np.empty_like(self.slope)
        for item_set, block in self._iterate_blocks():
            steepness[:, item_set.columns] = block.steepness
        return steepness

    def find_unidentified_items(self, z: Floats, response_counts: Floats) -> Mask:
        is_unidentified = np.empty(self.slope.shape[1], bool)
        for (_, _, columns), block in self._iterate_blocks():
            is_unidentified[columns] = block.find_unidentified_items(
                z[: block.n_steps, :, columns], response_counts[:, columns]
            )
        return is_unidentified

    def _iterate_blocks(self) -> Iterator[tuple[ItemSet, Family]]:
        """Skip the item sets that are empty, as they can be for one group of persons."""
        pairs = zip(self.item_sets, self._blocks, strict=True)
        return ((item_set, block) for item_set, block in pairs if block.slope.size)

    @cached_property
    def _blocks(self) -> list[Family]:
        """Each item set, as a block of its family."""
        blocks = []
        for family, _, columns in self.item_sets:
            thresholds = self.thresholds[:, columns, : family.most_categories - 1]
            parameters = {
                parameter.name: self.parameters[parameter.name][:, columns]
                for parameter in family.declared_parameters
            }
            blocks.append(family(self.slope[:, columns], thresholds, frozendict(parameters)))
        return blocks
