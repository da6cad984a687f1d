"""The crossed factors. A cell is its index in their Cartesian product."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.limits import check_limit
from irtsim.study.keys import Ints, Keys, hash_integers, hash_values
from irtsim.study.limits import MAX_CELLS, MAX_COMBINATIONS
from irtsim.study.spec.dotted_keys import (
    Flat,
    find_clashes,
    get_root_key,
    omit_settings,
    override_settings,
)
from irtsim.study.spec.factors import Factor, Label, as_labels, format_level

type Selection = Mapping[str, Sequence[Any]]

_ORDERED_PREFIXES = ("simulate.groups.", "simulate.missing.booklets.")


@dataclass(frozen=True)
class Grid:
    """Fixed settings and factors, the last of which varies fastest."""

    fixed: Flat
    factors: tuple[Factor, ...]
    exclude: tuple[Selection, ...]

    @property
    def size(self) -> int:
        return math.prod(len(factor.levels) for factor in self.factors)

    def list_cells(self) -> Ints:
        """The cells that are not excluded, in order."""
        check_limit("the number of cells", self.size, MAX_CELLS)
        return self.exclude_cells(np.arange(self.size), self.exclude)

    def exclude_cells(self, cells: Ints, selections: Iterable[Selection]) -> Ints:
        for selection in selections:
            cells = cells[~self.mask_matching_cells(cells, selection)]
        return cells

    def mask_matching_cells(self, cells: Ints, selection: Selection) -> Mask:
        """Which cells have, for every factor that the selection names, one of its labels."""
        mask = np.ones(len(cells), bool)
        for factor in self.factors:
            if factor.name in selection:
                is_selected = np.array(
                    [
                        label in as_labels(factor.name, selection[factor.name])
                        for label in factor.labels
                    ]
                )
                mask &= is_selected[self.get_level_indices(cells, factor)]
        return mask

    def get_level_indices(self, cells: Ints, factor: Factor) -> Ints:
        return cells // self._strides[factor.name] % len(factor.levels)

    def get_labels(self, cell: int) -> dict[str, Label]:
        return {
            factor.name: factor.labels[self._get_level_index(cell, factor)]
            for factor in self.factors
        }

    def get_settings(self, cell: int) -> Flat:
        settings = dict(self._unvaried_settings)
        for factor in self.factors:
            settings |= self._level_settings[factor.name][self._get_level_index(cell, factor)]
        return settings

    def describe(self, cell: int) -> str:
        """Name a cell for a message."""
        return ", ".join(
            f"{name}={format_level(name, label)}" for name, label in self.get_labels(cell).items()
        )

    def describe_many(self, cells: Ints) -> str:
        """Count some cells, and name the levels that they have."""
        parts = [f"{len(cells):,} {'cells' if len(cells) > 1 else 'cell'}"]
        for factor in self.factors:
            level_names = [
                format_level(factor.name, factor.labels[i])
                for i in np.unique(self.get_level_indices(cells, factor))
            ]
            listed_names = (
                level_names if len(level_names) <= 5 else [*level_names[:2], "...", level_names[-1]]
            )
            parts.append(f"{factor.name}={','.join(listed_names)}")
        return "; ".join(parts)

    def hash_cells(self, cells: Ints) -> Keys:
        """Hash each cell's settings, wherever in the file they were given."""
        return hash_integers(
            self.sum_level_hashes(cells, self._level_hashes)
            + np.uint64(hash_settings_additively(self._unvaried_settings))
        )

    @property
    def setting_names(self) -> list[str]:
        return [*self.fixed, *(name for factor in self.factors for name in factor.setting_names)]

    def get_combination_indices(self, cells: Ints, factors: Iterable[Factor]) -> Ints:
        """Return each cell's index among the combinations of the levels of `factors`."""
        combination = np.zeros_like(cells)
        for factor in factors:
            combination = combination * len(factor.levels) + self.get_level_indices(cells, factor)
        return combination

    def sum_level_hashes(self, cells: Ints, hashes: Mapping[str, Sequence[int]]) -> Keys:
        """Sum, for each cell, the hashes of its levels of some factors. Order has no effect."""
        total = np.zeros(len(cells), np.uint64)
        for factor in self.factors:
            if factor.name in hashes:
                total += np.array(hashes[factor.name], np.uint64)[
                    self.get_level_indices(cells, factor)
                ]
        return total

    def map_combinations[Value](
        self,
        cells: Ints,
        arguments: Iterable[str],
        compute: Callable[[int], Value],
        without: Collection[str] = (),
    ) -> tuple[list[Value], Ints]:
        """Call `compute` on one cell for each combination of the levels that set `arguments`.

        Factors named in `without` are ignored. Returns the values, and each cell's index into them.
        """
        argument_names = set(arguments)
        related_factors = (
            f
            for f in self.factors
            if f.name not in without
            and argument_names.intersection(map(get_root_key, f.setting_names))
        )
        combination = self.get_combination_indices(cells, related_factors)
        _, first_indices, value_indices = np.unique(
            combination, return_index=True, return_inverse=True
        )
        check_limit(
            "the number of combinations of related settings", len(first_indices), MAX_COMBINATIONS
        )
        return [compute(cell) for cell in cells[first_indices].tolist()], value_indices

    def check_distinct(self) -> None:
        """Refuse two labels for the same settings: they would be one cell, shown twice."""
        for factor in self.factors:
            labels_by_hash: dict[int, Label] = {}
            hashes = self._level_hashes[factor.name]
            for label, content in zip(factor.labels, hashes, strict=True):
                if content in labels_by_hash:
                    raise InputError(
                        f"factors.{factor.name}: levels {labels_by_hash[content]!r} and {label!r} "
                        "have the same settings. For other forms, give one a form_stream"
                    )
                labels_by_hash[content] = label

    def _get_level_index(self, cell: int, factor: Factor) -> int:
        return cell // self._strides[factor.name] % len(factor.levels)

    @cached_property
    def _strides(self) -> dict[str, int]:
        sizes = [len(factor.levels) for factor in self.factors]
        return {factor.name: math.prod(sizes[i + 1 :]) for i, factor in enumerate(self.factors)}

    @cached_property
    def _unvaried_settings(self) -> Flat:
        varied_names = [name for factor in self.factors for name in factor.setting_names]
        return omit_settings(self.fixed, varied_names)

    @cached_property
    def _level_settings(self) -> dict[str, list[Flat]]:
        """Each level's settings, with the fixed values that only other levels override."""
        settings = {}
        for factor in self.factors:
            overridden = find_clashes(self.fixed, factor.setting_names)
            base = {name: value for name, value in self.fixed.items() if name in overridden}
            settings[factor.name] = [
                override_settings(base, level.settings) for level in factor.levels
            ]
        return settings

    @cached_property
    def _level_hashes(self) -> dict[str, list[int]]:
        return {name: _hash_levels(levels) for name, levels in self._level_settings.items()}


def _hash_levels(levels: Sequence[Flat]) -> list[int]:
    """Hash each level. The order of groups and booklets counts where nothing else differs."""
    hashes = list(map(hash_settings_additively, levels))
    counts = Counter(hashes)
    for index, settings in enumerate(levels):
        if counts[hashes[index]] > 1:
            orders = [
                [
                    name.removeprefix(prefix).split(".")[0]
                    for name in settings
                    if name.startswith(prefix)
                ]
                for prefix in _ORDERED_PREFIXES
            ]
            hashes[index] = hash_values(hashes[index], [list(dict.fromkeys(o)) for o in orders])
    return hashes


def hash_settings_additively(settings: Flat) -> int:
    """Hash settings so that the hashes of their parts add up to it."""
    return (
        sum(hash_values(name, value) for name, value in settings.items() if value is not None)
        % 2**64
    )
