"""The categories of each item that a fit uses. It numbers them from 0."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.fit.patterns import MISSING

_MIN_MISSING_CODE = 7  # Surveys code a missing response as 7, 8, 9 or more.


@dataclass(frozen=True)
class Categories:
    is_used: Mask
    """Items by codes."""

    @classmethod
    def from_codes(cls, codes: NDArray[np.int8], names: tuple[str, ...] | None) -> Categories:
        """Return the categories that somebody chose, or refuse a likely missing-value code."""
        max_code = max(int(codes.max()), 1)
        if max_code == 1:  # As an unsigned integer, `MISSING` is greater than any code.
            return cls(np.array([codes.view(np.uint8).min(axis=0) == 0, codes.max(axis=0) == 1]).T)
        is_used = np.array([(codes == code).any(axis=0) for code in range(max_code + 1)]).T
        observed = np.flatnonzero(is_used.any(axis=0))
        isolated = observed[1:][(np.diff(observed) > 1) & (observed[1:] >= _MIN_MISSING_CODE)]
        if len(isolated):
            code = isolated[0]
            item = int(is_used[:, code].argmax())
            raise InputError(
                f"item {names[item] if names else item + 1} has a response of {code}, but none "
                f"has {code - 1}. If that is a code for a missing response, make it NaN"
            )
        return cls(is_used)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """Each item's number of categories."""
        return np.asarray(self.is_used.sum(axis=1))

    @property
    def has_gap(self) -> Mask:
        """Items that vary, but lack a category between the scale's lowest and their own highest."""
        lowest = min(int(self.is_used.any(axis=0).argmax()), 1)
        end = self.is_used.shape[1] - self.is_used[:, ::-1].argmax(axis=1)
        return np.asarray((self.counts > 1) & (self.counts < end - lowest))

    def pool_items(self) -> Categories:
        """Give every item that varies all the categories that any such item has."""
        varies = self.counts[:, None] > 1
        return Categories(np.where(varies, (self.is_used & varies).any(axis=0), self.is_used))

    def convert_codes(self, codes: NDArray[np.int8]) -> NDArray[np.int8]:
        """Return the responses to the items that vary, as categories from 0."""
        varies, is_used = self.counts > 1, self.is_used
        if not varies.all():
            codes, is_used = codes[:, varies], is_used[varies]
        if (is_used[:, :-1] >= is_used[:, 1:]).all():
            return codes
        # The last column is where the index `MISSING`, which is −1, finds itself.
        lookup = np.column_stack([is_used.cumsum(axis=1) - 1, np.full(len(is_used), MISSING)])
        return np.asarray(lookup.astype(np.int8)[np.arange(len(is_used)), codes])
