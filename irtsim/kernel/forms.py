"""The layout of items that all computation uses."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, Mask, read_only
from irtsim.kernel.family import Family


@dataclass(frozen=True, eq=False)
class Forms:
    """Forms of equal structure, as one block for each family and number of categories."""

    blocks: tuple[Family, ...]
    columns: tuple[NDArray[np.intp] | slice, ...] = (slice(None),)
    """For each block, the indices of its items in a form."""

    def __len__(self) -> int:
        return len(self.blocks[0].slope)

    def __getitem__(self, rows: slice) -> Forms:
        return Forms(tuple(block[rows] for block in self.blocks), self.columns)

    def scaled(self, c: float | Floats) -> Forms:
        """Multiply every slope by `c`, which may be a column with one scale for each form."""
        blocks = (replace(block, slope=c * block.slope) for block in self.blocks)
        return Forms(tuple(blocks), self.columns)

    def shifted(self, shift: Floats, factor: Floats) -> Forms:
        """Add `shift` to the thresholds and multiply the slopes by `factor`.

        Both have shape (forms, items). A single form is broadcast to their number of forms.
        """
        blocks = []
        for block, columns in zip(self.blocks, self.columns, strict=True):
            thresholds = block.thresholds + shift[:, columns, None]
            shape = thresholds.shape[:2]
            slope = np.broadcast_to(block.slope * factor[:, columns], shape)
            parameters = {
                name: np.broadcast_to(values, shape) for name, values in block.parameters.items()
            }
            blocks.append(type(block)(slope, thresholds, frozendict(parameters)))
        return Forms(tuple(blocks), self.columns)

    def select_items(self, is_selected: Mask) -> Forms:
        """Return the selected items, in their order."""
        new_indices = np.cumsum(is_selected) - 1
        blocks, new_columns = [], []
        for block, columns in zip(self.blocks, self.columns, strict=True):
            block_mask = is_selected[columns]
            if block_mask.any():
                blocks.append(block[:, block_mask])
                new_columns.append(new_indices[columns][block_mask])
        return Forms(tuple(blocks), tuple(new_columns))

    def standardised(self, mean: float, sd: float) -> Forms:
        """Return the same items on the scale of (θ − mean) / sd."""
        blocks = (
            replace(block, slope=sd * block.slope, thresholds=(block.thresholds - mean) / sd)
            for block in self.blocks
        )
        return Forms(tuple(blocks), self.columns)

    def draw_responses(self, theta: Floats, uniforms: Floats, out: NDArray[np.int32]) -> None:
        """Write the first form's responses to `out`, from one uniform for each person and item."""
        for block, columns in zip(self.blocks, self.columns, strict=True):
            survival = block.compute_survival(block.compute_logits(theta), **block.first_parameters)
            block_uniforms = uniforms[:, columns]
            category = np.less(block_uniforms, survival[0]).view(np.int8)
            for probability in survival[1:]:
                category += np.less(block_uniforms, probability).view(np.int8)
            out[:, columns] = category

    @property
    def slope(self) -> Floats:
        """With shape (forms, items)."""
        return self._join_blocks([block.slope for block in self.blocks])

    @property
    def beta(self) -> Floats:
        """Each item's location, the mean of its thresholds, with shape (forms, items)."""
        return self._join_blocks([block.thresholds.mean(axis=2) for block in self.blocks])

    def _join_blocks(self, block_values: list[Floats]) -> Floats:
        joined = np.empty((len(self), self.n_items))
        for values, columns in zip(block_values, self.columns, strict=True):
            joined[:, columns] = values
        return joined

    @cached_property
    def n_items(self) -> int:
        return sum(block.slope.shape[1] for block in self.blocks)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The items' indices in the form, block by block."""
        return np.concatenate([np.arange(self.n_items)[columns] for columns in self.columns])

    @cached_property
    def n_categories(self) -> NDArray[np.intp]:
        counts = np.empty(self.n_items, np.intp)
        for block, columns in zip(self.blocks, self.columns, strict=True):
            counts[columns] = block.n_steps + 1
        return counts

    @cached_property
    def has_sufficient_total(self) -> bool:
        return all(block.has_sufficient_total for block in self.blocks)

    @property
    def total_weights(self) -> Floats:
        """The weight of each of a pattern's indicators in the first form's weighted total."""
        return np.concatenate(
            [(k + 1) * block.slope[0] for block in self.blocks for k in range(block.n_steps)]
        )

    @cached_property
    def n_terms(self) -> int:
        """The number of logits in a form."""
        return sum(block.slope.shape[1] * block.n_steps for block in self.blocks)

    @property
    def steepness(self) -> Floats:
        """Each form's maximum of `Family.steepness`."""
        return np.asarray(np.max([block.steepness.max(axis=1) for block in self.blocks], axis=0))

    @cached_property
    def steepest(self) -> float:
        return max(float(np.abs(block.steepness).max()) for block in self.blocks)

    @cached_property
    def flattest(self) -> float:
        return min(float(block.slope.min()) for block in self.blocks)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest threshold."""
        return (
            min(float(block.thresholds.min()) for block in self.blocks),
            max(float(block.thresholds.max()) for block in self.blocks),
        )

    @cached_property
    def zero_nearness(self) -> int:
        return max(block.zero_nearness for block in self.blocks)

    @cached_property
    def tail_slopes(self) -> tuple[Floats, Floats]:
        """Each form's minimum of `Family.tail_slopes`: the slowest decay dominates in a tail."""
        minima = [[side.min(axis=1) for side in block.tail_slopes] for block in self.blocks]
        left, right = read_only(np.minimum.reduce(minima))
        return left, right
