"""Tell zeros that pad an item's unused step columns from steps that are estimated at 0."""

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.io.item_table import ItemTable

# An estimate rounded to two decimals is 0 about once in 250, so a larger share is not chance.
_MAX_CHANCE_SHARE = 0.02


def find_zero_padding(items: ItemTable, steps: Floats, *, is_relative: bool) -> Mask:
    """Return the mask of the trailing zeros in `steps` (items by steps) that are padding.

    A table is padded if an item ends in two zeros, a whole column is 0, or several items end in a
    suspicious zero. A table with only one suspicious zero is ambiguous, and is rejected.
    """
    is_blank = np.isnan(steps)
    is_zero_or_blank = (steps == 0) | is_blank
    is_trailing = np.logical_and.accumulate(is_zero_or_blank[:, ::-1], axis=1)[:, ::-1]
    trailing_zeros: Mask = is_trailing & ~is_blank
    zero_counts = trailing_zeros.sum(axis=1)
    filled = ~is_blank[~is_blank.all(axis=1)][:, ~is_blank.all(axis=0)]
    if not filled.all():
        # This table pads with blanks, so a single zero is a value.
        return trailing_zeros & (zero_counts > 1)[:, None]
    if filled.shape[1] < 2 or not zero_counts.any():
        return np.zeros_like(trailing_zeros)

    is_suspicious = zero_counts > 0
    if not is_relative and _has_round_values(steps):
        # A table typed by hand, such as (-1, 0) and (0, 1), may well end in an ordered 0.
        is_suspicious &= np.nan_to_num(steps).max(axis=1) > 0
    item_count = len(filled)
    if (
        zero_counts.max() > 1
        or np.count_nonzero(zero_counts) == item_count > 1
        or is_suspicious.sum() > max(1, _MAX_CHANCE_SHARE * item_count)
    ):
        return trailing_zeros
    if is_suspicious.any():
        raise items.make_row_error(
            int(is_suspicious.argmax()),
            "ends in a step of 0, which may be padding. Leave the cell blank if the item has no "
            "such step, or write 0.000001 if it has",
        )
    return np.zeros_like(trailing_zeros)


def describe_padding(padding: Mask) -> list[str]:
    """Return the remark for the bank's note, if any item is padded."""
    item_count = np.count_nonzero(padding.any(axis=1))
    if not item_count:
        return []
    return [f"trailing steps of 0 are padding in {item_count} of {len(padding)} items"]


def _has_round_values(steps: Floats) -> bool:
    """Return whether every step is a multiple of 0.1 or of 0.25."""
    hundredths = np.round(100 * np.nan_to_num(steps), 6)
    return bool(((hundredths % 10 == 0) | (hundredths % 25 == 0)).all())
