"""Named columns of text cells, and the parsing of cells as numbers."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from irtsim.arrays import Floats
from irtsim.errors import InputError

type Row = tuple[int, list[str]]
"""A line number, and that line's cells."""

ROW_NAMES = ""
"""The heading of R's row names, and of pandas' index."""
ROW_NAME_HEADINGS = (ROW_NAMES, "x", "unnamed: 0")
"""With the headings that R's read.csv and pandas' read_csv give that column."""
UNNAMED_PREFIX = "unnamed column "
"""With its position, the heading of any other column that has none."""
SUMMARY_ROW = re.compile(
    r"((grand |sub)?total|sum|mean|average|median|sd|min|max):?", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-"})


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def to_float(cell: str) -> float:
    """Parse a cell for which `is_numeric_column` is true."""
    return float(cell.replace(",", ".").replace("−", "-"))


@dataclass(frozen=True)
class TextTable:
    """Columns under lower-case headings. `lines` holds each row's line number, from 1."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]

    def make_error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")

    def format_headings(self) -> str:
        return f"{list(filter(None, self.columns))!r:.600}"

    def check_no_summary_row(self, label_column: str) -> None:
        for line, label in zip(self.lines, self.columns[label_column], strict=True):
            if SUMMARY_ROW.fullmatch(label):
                raise self.make_error(
                    f"line {line}, '{label}', looks like a summary row; delete it"
                )

    def is_numeric(self, column: str) -> bool:
        """Return whether every cell of `column` is a number or missing."""
        return all(is_number(cell) or is_missing(cell) for cell in self.columns[column])

    def parse_floats_or_nan(self, column: str) -> Floats:
        """Parse `column`, with NaN for every cell that is not a number."""
        cells = self.columns[column]
        return np.array([to_float(cell) if is_number(cell) else np.nan for cell in cells])

    def parse_floats(
        self,
        column: str,
        describe_row: Callable[[int], str] | None = None,
        *,
        allow_missing: bool = False,
    ) -> Floats:
        """Parse `column` as finite numbers. `describe_row` names a row in an error message."""
        values = self.parse_floats_or_nan(column)
        for row, cell in enumerate(self.columns[column]):
            if is_missing(cell):
                if allow_missing:
                    continue
                problem = f"has no value for '{column}'"
            elif not np.isfinite(values[row]):
                problem = f"has {cell!r:.40} for '{column}', which is not a finite number"
            elif "," in cell and self._decimal_point_cell:
                problem = (
                    f"has '{cell}' for '{column}', but the file also has "
                    f"'{self._decimal_point_cell}'; use one decimal mark, and no thousands "
                    "separators"
                )
            else:
                continue
            subject = describe_row(row) if describe_row else f"line {self.lines[row]}"
            raise self.make_error(f"{subject} {problem}")
        return values

    @cached_property
    def _decimal_point_cell(self) -> str | None:
        """A numeric cell with a decimal point, which rules out the comma as the decimal mark."""
        numeric_columns = (self.columns[column] for column in filter(self.is_numeric, self.columns))
        return next((cell for cells in numeric_columns for cell in cells if "." in cell[:-1]), None)
