"""Which groups and items the analysis `dif` compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Mask
from irtsim.items.names import ItemList, build_item_mask
from irtsim.responses.scenario import Scenario


@dataclass(frozen=True)
class DifLayout:
    reference: str
    focal: str
    """The other group that has DIF, or else the second."""
    is_common: Mask
    """The items that both groups are given."""
    is_anchor: Mask | None
    """The common items that are assumed to have no DIF, if the study names any."""

    @classmethod
    def from_scenario(
        cls, scenario: Scenario, item_names: Sequence[str], anchor_items: ItemList | None
    ) -> Self:
        reference, *others = scenario.groups
        focal = str(scenario.dif_group) if scenario.dif_group in others else others[0]
        is_common = np.ones(len(item_names), bool)
        if scenario.has_group_booklets:
            masks = scenario.build_group_masks(item_names)
            is_common = masks[0] & masks[1 + others.index(focal)]
        if anchor_items is None:
            return cls(reference, focal, is_common, None)
        is_anchor = build_item_mask(anchor_items, item_names, "dif.anchor_items")
        return cls(reference, focal, is_common, is_anchor & is_common)

    @property
    def is_tested(self) -> Mask:
        return self.is_common if self.is_anchor is None else self.is_common & ~self.is_anchor

    def compute_booklet_strata(
        self, scenario: Scenario, item_names: Sequence[str]
    ) -> NDArray[np.intp]:
        """Return each booklet's stratum. Booklets with the same common items share one."""
        masks = scenario.build_booklet_masks(item_names)[:, self.is_common]
        return np.unique(masks, axis=0, return_inverse=True)[1]

    def mark_matchable_items(self, scenario: Scenario, item_names: Sequence[str]) -> Mask:
        """Mark the items of the strata that both groups take and that have a matching item."""
        reference_masks, focal_masks = (
            scenario.build_booklet_masks(item_names, name) & self.is_common
            for name in (self.reference, self.focal)
        )
        focal_keys = {mask.tobytes() for mask in focal_masks}
        is_matchable = np.zeros(len(item_names), bool)
        for mask in reference_masks:
            has_match = mask.sum() > 1 if self.is_anchor is None else self.is_anchor[mask].any()
            if has_match and mask.tobytes() in focal_keys:
                is_matchable |= mask
        return is_matchable
