"""Differential item functioning: how one group's items differ from the calibrated ones."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainValidator, WithJsonSchema

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.items.names import ItemList, build_item_mask, parse_item_list
from irtsim.options import Options, Real


def _parse_share_or_item_list(value: Any) -> float | ItemList:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        return parse_item_list([value] if isinstance(value, str) else value)
    if isinstance(value, int) and value == 1:
        raise ValueError("write 1.0 for all the items, or [1] for the first")
    if not 0 <= value <= 1:
        raise ValueError(f"{value} is no share from 0 to 1; name single items in a list: [{value}]")
    return float(value)


class Dif(Options):
    group: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None
    """The group whose items differ. By default the second of two groups."""
    items: Annotated[
        float | ItemList,
        PlainValidator(_parse_share_or_item_list),
        WithJsonSchema({"type": ["number", "array"]}),
    ] = 1.0
    """A share, spread evenly over the ranks of difficulty, or a list of names or numbers."""
    difficulty: Annotated[Real, Field(ge=-100, le=100)] = 0.0
    """How much harder each of those items is."""
    sd: Annotated[Real, Field(ge=0, le=100)] = 0.0
    """The SD of that shift over the items. The shifts are drawn anew for each data set."""
    slope: Annotated[Real, Field(ge=0.01, le=100)] = 1.0
    """Multiplies their slopes."""
    scale: Literal["theta", "logit"] = "theta"
    """The unit of `difficulty` and `sd`."""

    def select_items(self, beta: Floats, names: Sequence[str]) -> Mask:
        """Return which items have DIF, for difficulties of shape (items,) or (forms, items)."""
        if not isinstance(self.items, float):
            return np.broadcast_to(build_item_mask(self.items, names, "dif.items"), beta.shape)
        n_items = len(names)
        dif_item_count = int(self.items * n_items + 0.5 + 1e-9)
        if self.items and not dif_item_count:
            raise InputError(f"dif.items: a share of {self.items:g} is none of {n_items} items")
        # Space the ranks evenly, leaving out the easiest and hardest items if enough others remain.
        interior_ranks = np.floor(np.linspace(0, n_items - 1, dif_item_count + 2)[1:-1] + 0.5)
        ranks = interior_ranks if dif_item_count <= n_items - 2 else np.arange(dif_item_count)
        has_dif_by_rank = np.zeros(n_items, bool)
        has_dif_by_rank[ranks.astype(int)] = True
        return np.asarray(has_dif_by_rank[beta.argsort(kind="stable").argsort()])

    def compute_item_changes(
        self, has_dif: Mask, slope: Floats, noise: Floats | float
    ) -> tuple[Floats, Floats]:
        """Return the shift of each item's thresholds, and the factor on its slope."""
        shift = self.difficulty + self.sd * noise
        if self.scale == "logit":
            shift = shift / (slope * self.slope)
        return np.where(has_dif, shift, 0.0), np.where(has_dif, self.slope, 1.0)
