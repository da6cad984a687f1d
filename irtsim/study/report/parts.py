"""What a report is made of. A study's `exhibits` function returns these too."""

import re
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

import pandas as pd
lazy import matplotlib.figure

from irtsim.errors import InputError
from irtsim.study.summaries.results import NUMBERED_ROWS
from irtsim.study.text_formatting import join_with_and

if TYPE_CHECKING:  # `dataclass` evaluates annotations, which would resolve a lazy import.
    from matplotlib.figure import Figure

MAX_ROWS = 60


@dataclass(frozen=True)
class Table:
    """A table that readers can filter and sort. An exhibit's is also saved, under its name.

    Numbers are shown to four decimals, but for factors and the columns in `exact`. Without
    JavaScript the page shows `max_rows`. With `folded` it is collapsed under that heading, and with
    `plain` it has no filters.
    """

    name: str
    frame: pd.DataFrame
    caption: str = ""
    _: KW_ONLY
    max_rows: int = MAX_ROWS
    exact: Collection[str] = ()
    folded: str = ""
    plain: bool = False

    def __post_init__(self) -> None:
        _validate_part(self.name, self.frame, pd.DataFrame)
        index = self.frame.index
        is_row_number = isinstance(index, pd.RangeIndex) or (
            index.dtype.kind == "i" and self.frame.attrs.get(NUMBERED_ROWS)
        )
        # An index that labels the rows, as after groupby, describe or corr, becomes columns.
        if any(index.names) or not is_row_number:
            default_names = ["row"]
            if index.nlevels > 1:
                default_names = [f"row_{level}" for level in range(1, index.nlevels + 1)]
            names = [
                name or default for name, default in zip(index.names, default_names, strict=True)
            ]
            object.__setattr__(
                self, "frame", self.frame.reset_index(names=names, allow_duplicates=True)
            )


@dataclass(frozen=True)
class Plot:
    """A matplotlib figure, shown on the page and saved as figures/NAME.svg, .pdf and .png.

    With `folded` it is collapsed under that heading, and has no PNG file.
    """

    name: str
    figure: Figure
    caption: str = ""
    _: KW_ONLY
    folded: str = ""

    def __post_init__(self) -> None:
        _validate_part(self.name, self.figure, matplotlib.figure.Figure)


@dataclass(frozen=True)
class Wide:
    """A finished table for a paper, whose first `label_count` columns identify its rows."""

    name: str
    caption: str
    html: str
    latex: str
    note: str
    label_count: int
    _: KW_ONLY
    folded: str = ""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Finding:
    """A paragraph that starts with `lead` in bold."""

    lead: str
    text: str


Part = str | Table | Plot | Wide | Code | Finding


@dataclass(frozen=True)
class Section:
    """A heading and its parts. A string is a paragraph of plain text.

    An exhibit's section follows the standard results, or with `opens` comes before everything.
    """

    title: str
    parts: Sequence[Part]
    _: KW_ONLY
    opens: bool = False

    def __post_init__(self) -> None:
        is_list = isinstance(self.parts, list | tuple)
        if not is_list or not all(isinstance(part, Part) for part in self.parts):
            raise InputError(f"section {self.title!r} needs a list of str, Table and Plot")


def make_file_name(*components: object) -> str:
    """Join `components` into a name of at most 90 letters, digits and underscores."""
    return re.sub(r"[^A-Za-z0-9]+", "_", " ".join(map(str, components))).strip("_")[:90]


def format_list(values: Sequence[object], max_count: int = 8) -> str:
    """Join `values` for running text. With more than `max_count`, elide those in the middle."""
    texts = [str(value) for value in values]
    if len(texts) > max_count:
        return f"{', '.join(texts[:3])}, …, {texts[-1]} ({len(texts):,} in all)"
    return join_with_and(texts)


def _validate_part(name: str, content: object, expected_type: type) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", name):
        raise InputError(f"{name!r} cannot name a file: use letters, digits, '_' and '-'")
    if not isinstance(content, expected_type):
        raise InputError(f"{name!r} needs a {expected_type.__name__}, not {type(content).__name__}")
