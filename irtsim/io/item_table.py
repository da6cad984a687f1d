"""A table with one row for each item, whose errors name the item."""

from collections import Counter
from itertools import takewhile

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.io.column_mapping import Roles, collect_headings
from irtsim.io.layouts import PARAMETER_HEADING
from irtsim.io.table import ROW_NAME_HEADINGS, SUMMARY_ROW, TextTable, is_missing, is_number
from irtsim.io.write import unescape_csv_text

_NAME_HEADINGS = ("item", "item_id", "item_name", "name")
_ID_HEADINGS = ("id", "itemid", "item id", "item.id", "item name", "label")
_MISSING_CODES = (99, 999, 9999)


class ItemTable:
    """A `TextTable` and its columns' roles. The role `names` is inferred if `roles` lacks it."""

    def __init__(self, table: TextTable, roles: Roles) -> None:
        self.table, self.columns, self.roles = table, table.columns, dict(roles)
        if "names" not in roles and (name_column := self._find_name_column()) is not None:
            self.roles["names"] = [name_column]
        self.names = [
            unescape_csv_text(name) or f"item{number}"
            for number, name in enumerate(self.get_cells("names"), start=1)
        ]

    def __len__(self) -> int:
        return len(self.table.lines)

    @property
    def unused_columns(self) -> list[str]:
        used_columns = collect_headings(self.roles)
        return [column for column in self.columns if column not in used_columns]

    @property
    def is_written_by_irtsim(self) -> bool:
        """`write_items` writes exact values, to which the checks of estimates do not apply."""
        return self.roles.get("slope") == ["lambda"]

    def has_role(self, role: str) -> bool:
        return bool(self.roles.get(role))

    def format_role(self, role: str) -> str:
        return ", ".join(self.roles[role])

    def describe_row(self, row: int) -> str:
        return f"item {self.names[row]!r:.60} (line {self.table.lines[row]})"

    def make_row_error(self, row: int, problem: str) -> InputError:
        return self.table.make_error(f"{self.describe_row(row)} {problem}")

    def get_cells(self, role: str) -> list[str]:
        """Return the text of the role's first column. An absent role is all blank."""
        return self.columns[self.roles[role][0]] if self.has_role(role) else [""] * len(self)

    def parse_columns(self, role: str) -> Floats:
        """Return items by the role's columns, with NaN for a blank. An absent role is all NaN."""
        columns = []
        for heading in self.roles.get(role, ()):
            values = self.table.parse_floats(heading, self.describe_row, allow_missing=True)
            if role not in ("count", "score"):
                is_code = np.isin(abs(values), _MISSING_CODES)
                self.check_column(~is_code, heading, "that is a missing-value code")
            columns.append(values)
        return np.column_stack(columns or [np.full(len(self), np.nan)])

    def parse_column(self, role: str, default: float = np.nan) -> Floats:
        """Return the role's first column, with `default` for a blank."""
        return np.nan_to_num(self.parse_columns(role)[:, 0], nan=default)

    def check_values(self, is_valid: Mask, role: str, reason: str = "") -> None:
        """As `check_column`, for the role's first column."""
        if not is_valid.all():
            self.check_column(is_valid, self.roles[role][0], reason)

    def check_column(self, is_valid: Mask, heading: str, reason: str = "") -> None:
        """Raise an error that shows the cell under `heading` of the first invalid item."""
        if is_valid.all():
            return
        row = int(is_valid.argmin())
        cell = self.columns[heading][row]
        problem = f"has no value for '{heading}'" if is_missing(cell) else f"has {heading} = {cell}"
        raise self.make_row_error(row, f"{problem}: {reason}" if reason else problem)

    def check_names(self) -> None:
        counts = Counter(self.names)
        for row, name in enumerate(self.names):
            if counts[name] > 1:
                problem = f"appears {counts[name]} times; give one form, with each item once"
                raise self.make_row_error(row, problem)
            if SUMMARY_ROW.fullmatch(name):
                problem = "looks like a summary row; delete it, or rename the item"
                raise self.make_row_error(row, problem)
        # A summary row may be labelled in the first column instead of the column of names.
        self.table.check_no_summary_row(next(iter(self.columns)))

    def _find_name_column(self) -> str | None:
        """Choose the column of item names. Row numbers are chosen only if nothing else serves."""
        unused_columns = self.unused_columns
        # Further right, a column called x is more likely a parameter.
        leading_columns = takewhile(ROW_NAME_HEADINGS.__contains__, self.columns)
        row_names = [heading for heading in leading_columns if heading in unused_columns]
        candidates = [heading for heading in _NAME_HEADINGS if heading in unused_columns]
        candidates += [
            heading for heading in row_names if not all(map(is_number, self.columns[heading]))
        ]
        candidates += [
            heading
            for heading in _ID_HEADINGS
            if heading in unused_columns and self._has_distinct_cells(heading)
        ]
        candidates += [
            heading
            for heading in unused_columns
            if not PARAMETER_HEADING.fullmatch(heading)
            and self._has_distinct_cells(heading)
            and not any(map(is_number, self.columns[heading]))
        ]
        candidates += row_names
        if "id" in unused_columns:
            candidates.append("id")  # Its repeated names are then reported.
        return next(iter(candidates), None)

    def _has_distinct_cells(self, heading: str) -> bool:
        cells = self.columns[heading]
        return len(set(cells)) == len(cells) and not any(map(is_missing, cells))
