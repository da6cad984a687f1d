"""The items of a fit whose parameters are given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from irtsim.alignment import Indices, get_item_lookup, summarise_labels
from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.fit.parameter_table import SLOPE, ParameterTable
from irtsim.items import ItemBank
from irtsim.items.names import make_default_names
from irtsim.kernel import FAMILIES, PARAMETERS, find_model

_MAX_LINK = 200.0  # Stands for the infinite link of an asymptote of 0 or 1.


@dataclass(frozen=True, eq=False)
class FixedItems:
    bank: ItemBank
    rows: Indices
    """For each item of the responses, its index in `bank`, or −1 if it is estimated."""

    @classmethod
    def from_bank(
        cls,
        bank: ItemBank,
        names: tuple[str, ...] | None,
        codes: NDArray[np.int8],
        model_names: Sequence[str],
    ) -> FixedItems:
        """Match `bank` to the responses' columns, and check it against their models and codes.

        If the columns have `names`, the bank may also hold items that were not administered.
        """
        if not isinstance(bank, ItemBank):
            raise InputError(f"fixed_items must be an ItemBank, not {type(bank).__name__}")
        item_names = names or make_default_names(codes.shape[1])
        lookup = get_item_lookup(item_names)
        indices = [lookup.find_index(name) for name in bank.names]
        rows = np.full(len(item_names), -1)
        for row, index in enumerate(indices):
            if index is None and (names is None or set(indices) == {None}):
                raise InputError(
                    f"fixed_items: responses has no column for the item {bank.names[row]!r:.60}; "
                    f"its columns are {summarise_labels(item_names)}"
                )
            if index is not None:
                if rows[index] >= 0:
                    raise InputError(f"fixed_items has two items named {item_names[index]!r:.60}")
                rows[index] = row
        fixed = cls(bank, rows)
        fixed._check_models(model_names)
        fixed._check_codes(codes)
        return fixed

    @property
    def mask(self) -> Mask:
        return self.rows >= 0

    @property
    def category_counts(self) -> NDArray[np.intp]:
        """The number of categories of each item in `mask`."""
        return self.bank.n_categories[self.rows[self.mask]]

    def write_values(self, values: Floats, table: ParameterTable, column_items: Indices) -> None:
        """Write the given parameters to the table's `values`, whose columns hold `column_items`."""
        columns = np.flatnonzero(self.mask[column_items])
        rows = self.rows[column_items[columns]]
        values[SLOPE, columns] = slope = self.bank.slope[rows]
        for step, thresholds in enumerate(self.bank.thresholds[rows].T[: table.n_steps], start=1):
            has_step = ~np.isnan(thresholds)
            values[step, columns[has_step]] = -(slope * thresholds)[has_step]
        for name, row in table.parameter_rows.items():
            with np.errstate(divide="ignore"):
                links = PARAMETERS[name].link.apply(self.bank.get_parameter(name)[rows])
            values[row, columns] = links.clip(-_MAX_LINK, _MAX_LINK)

    def _check_models(self, model_names: Sequence[str]) -> None:
        bank, category_counts = self.bank, self.bank.n_categories
        first_row = self.rows[self.mask][0]
        for index in np.flatnonzero(self.mask).tolist():
            row = self.rows[index]
            family, model = find_model(model_names[index])
            conflicts = [
                f"its {PARAMETERS[name].label} is {values[row]:g}"
                for name, values in bank.parameters.items()
                if values[row] != PARAMETERS[name].default and not model.has_parameter(name)
            ]
            # With two categories, the families differ only in their further parameters.
            if category_counts[row] > 2 and not issubclass(FAMILIES[bank.family[row]], family):
                conflicts.append(f"it is a {bank.family[row]} item")
            if model.common_slope and not np.isclose(bank.slope[row], bank.slope[first_row], 1e-9):
                conflicts.append(f"its slope differs from that of {bank.names[first_row]}")
            if conflicts:
                raise InputError(
                    f"fixed_items: item {bank.names[row]} does not follow the model {model.name}, "
                    f"because {conflicts[0]}"
                )

    def _check_codes(self, codes: NDArray[np.int8]) -> None:
        max_codes = codes.max(axis=0)[self.mask]
        if (max_codes < 0).all():
            raise InputError("fixed_items: nobody answered any of them, so they set no scale")
        exceeds_bank = max_codes >= self.category_counts
        if exceeds_bank.any():
            index = exceeds_bank.argmax()
            raise InputError(
                f"fixed_items: item {self.bank.names[self.rows[self.mask][index]]} has the "
                f"categories 0 to {self.category_counts[index] - 1}, but responses has a "
                f"{max_codes[index]}"
            )
