"""A wide table as text, ready to be written in any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class Entry:
    value: str
    mcse: str = ""
    """In brackets, or empty."""
    marks: str = ""
    """Footnote symbols."""


@dataclass(frozen=True)
class Row:
    group: str
    """The levels of the outer factors that have no column. They head a run of rows."""
    labels: tuple[str, ...]
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Grid:
    label_titles: tuple[str, ...]
    columns: Sequence[tuple[str, ...]]
    """Each column's headings, from the top line down."""
    rows: Sequence[Row]
    note: str


def merge_headings(columns: Sequence[tuple[str, ...]]) -> list[list[tuple[str, int]]]:
    """Return each header line's headings, with the number of `columns` that each spans."""
    lines = []
    for depth in range(1, len(columns[0])):
        runs = groupby(column[:depth] for column in columns)
        lines.append([(headings[-1], len(list(run))) for headings, run in runs])
    return [*lines, [(column[-1], 1) for column in columns]]


def clear_repeated_labels(rows: Sequence[Row]) -> Iterator[Row]:
    """Yield `rows` without the group and the outer labels that repeat the previous row's."""
    previous: tuple[str, ...] = ()
    for row in rows:
        current = (row.group, *row.labels)
        group, *labels = (
            "" if current[:depth] == previous[:depth] else text
            for depth, text in enumerate(current, start=1)
        )
        yield Row(group, tuple(labels), row.entries)
        previous = current
