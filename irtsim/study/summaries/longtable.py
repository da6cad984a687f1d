"""Rows of text as LaTeX longtables, wrapped and split by columns so that they fit the page."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from irtsim.study.summaries.latex import (
    COLUMN_GAP,
    PAGE_WIDTH,
    SET_COLUMN_GAP,
    escape_latex,
    measure_text,
    wrap_text,
)

# Widths are in digits, as in latex.py.
MAX_COLUMN_WIDTH = 30
MAX_TITLE_WIDTH = 10
"""A longer title wraps, unless its column's values are as wide."""
MAX_LABELS_WIDTH = 40
"""Label columns that are wider are not repeated. Row numbers link the longtables instead."""
_NORMAL_SIZE_PAGE_WIDTH = 65
_DEFAULT_COLUMN_GAP = 2.4


def format_longtable(
    head: Iterable[Sequence[str]], body: Iterable[Sequence[str]], alignment: str
) -> Iterator[str]:
    """Yield the lines of one longtable, from rows of cells that are already escaped."""
    yield f"\\begin{{longtable}}{{{alignment}}}\n\\toprule\n"
    yield from (" & ".join(row) + " \\\\\n" for row in head)
    yield "\\midrule\n\\endhead\n"
    yield from (" & ".join(row) + " \\\\\n" for row in body)
    yield "\\bottomrule\n\\end{longtable}\n"


def format_fitted_longtables(
    rows: Sequence[Sequence[str]], alignment: str, label_count: int
) -> Iterator[str]:
    """Yield longtables of `rows`, the first of which has the titles, within the text width.

    Each longtable repeats the first `label_count` columns.
    """
    columns = list(zip(*rows, strict=True))
    natural_width = sum(_measure_widest(column) + _DEFAULT_COLUMN_GAP for column in columns)
    if natural_width <= _NORMAL_SIZE_PAGE_WIDTH:
        titles, *body = (list(map(escape_latex, row)) for row in rows)
        yield from format_longtable([titles], body, alignment)
        return

    widths = list(map(_measure_column, columns, alignment, strict=True))
    labels_width = sum(width + COLUMN_GAP for width in widths[:label_count])
    widest = max(widths[label_count:], default=0)
    can_repeat_labels = 0 < labels_width <= min(MAX_LABELS_WIDTH, PAGE_WIDTH - widest)
    if sum(widths) + COLUMN_GAP * (len(widths) - 1) > PAGE_WIDTH and not can_repeat_labels:
        columns.insert(0, ("row", *map(str, range(1, len(rows)))))
        widths.insert(0, _measure_widest(columns[0]))
        alignment, label_count = "r" + alignment, 1

    yield f"{{\\small{SET_COLUMN_GAP}\n"
    for block in _split_columns(widths, label_count):
        wrapped_rows = [
            _wrap_row([columns[i][row_index] for i in block], [widths[i] for i in block])
            for row_index in range(len(rows))
        ]
        body_lines = (line for lines in wrapped_rows[1:] for line in lines)
        block_alignment = "@{}" + "".join(alignment[index] for index in block) + "@{}"
        yield from format_longtable(wrapped_rows[0], body_lines, block_alignment)
    yield "}\n"


def _measure_widest(texts: Iterable[str]) -> float:
    return max(map(measure_text, set(texts)), default=0)


def _measure_column(column: Sequence[str], alignment: str) -> float:
    """Return the width to wrap `column` at. In a column of numbers, an SE goes below its value."""
    title, *cells = column
    if alignment == "r":
        cells = [word for cell in cells for word in cell.split()]
    title_width = min(_measure_widest(title.replace("_", "_ ").split()), MAX_TITLE_WIDTH)
    return min(max(title_width, _measure_widest(cells)), MAX_COLUMN_WIDTH)


def _split_columns(widths: Sequence[float], label_count: int) -> Iterator[list[int]]:
    """Yield blocks of column indices that fit the page, each starting with the label columns."""
    block = list(range(label_count))
    for index in range(label_count, len(widths)):
        width = sum(widths[other] + COLUMN_GAP for other in block) + widths[index]
        if width > PAGE_WIDTH:
            yield block
            block = list(range(label_count))
        block.append(index)
    yield block


def _wrap_row(cells: Sequence[str], widths: Sequence[float]) -> list[list[str]]:
    """Return the escaped lines of one row."""
    lines = zip_longest(*map(wrap_text, cells, widths, strict=True), fillvalue="")
    return [list(map(escape_latex, line)) for line in lines] or [[""] * len(cells)]
