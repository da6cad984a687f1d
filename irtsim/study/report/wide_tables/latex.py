"""A wide table as LaTeX floats that fit the page and need only booktabs.

A table that is too wide first gets its Monte Carlo SEs below its values, and is then split by
columns. One that is too long continues in further floats. Widths are in digits (0.5 em).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, zip_longest

from irtsim.study.report.wide_tables.grid import (
    Entry,
    Grid,
    Row,
    clear_repeated_labels,
    merge_headings,
)
from irtsim.study.summaries.latex import (
    COLUMN_GAP,
    PAGE_WIDTH,
    SET_COLUMN_GAP,
    escape_latex,
    format_lines,
    measure_text,
    wrap_text,
)

PAGE_LINES = 37
"""Lines of \\small text on a page of the 12pt article class, less the rules and a margin."""
MAX_LABEL_WIDTH = 20
MAX_HEADING_WIDTH = 14
"""A longer word in a column's heading is broken."""
_MAX_SINGLE_COLUMN_WIDTH = 44
"""A wider table is a `table*`, which spans both columns of a two-column document."""
_TITLE_LINES = 2.5
"""Dividing by this lets a label column's title wrap to about three lines."""
_FLOATS_PER_FLUSH = 10
"""LaTeX can hold only 52 unplaced floats."""


def measure_label_column(title: str, labels: Sequence[str]) -> float:
    """Return the width of a label column: its title wraps, and its labels only if they are long."""
    widest_text = max(map(measure_text, (*title.split(), *labels)))
    return min(max(widest_text, measure_text(title) / _TITLE_LINES), MAX_LABEL_WIDTH)


def format_latex(grid: Grid, caption: str, name: str) -> str:
    typesetter = _Typesetter(grid, stacks_errors=False)
    if typesetter.measure_table(range(len(grid.columns))) > PAGE_WIDTH:
        typesetter = _Typesetter(grid, stacks_errors=True)
    text_lines = len(wrap_text(caption, PAGE_WIDTH - 20)) + len(wrap_text(grid.note, PAGE_WIDTH))
    max_lines = max(PAGE_LINES - text_lines, PAGE_LINES // 3)

    floats: list[list[str]] = []
    free_lines = 0
    column_blocks = list(typesetter.split_columns())
    for columns in column_blocks:
        for tabular, line_count in typesetter.format_tabulars(columns, max_lines):
            if line_count > free_lines:
                floats.append([])
                free_lines = max_lines
            floats[-1].append(tabular)
            free_lines -= line_count + 2

    width = max(map(typesetter.measure_table, column_blocks))
    environment = "table" if width <= _MAX_SINGLE_COLUMN_WIDTH else "table*"
    lines = ["% Needs \\usepackage{booktabs}."]
    for index, tabulars in enumerate(floats):
        heading = f"\\caption{{{escape_latex(caption)}}}\n\\label{{tab:{name}}}"
        if index:
            heading = f"\\tablename~\\ref{{tab:{name}}} (continued)\\par"
            if index % _FLOATS_PER_FLUSH == 0:
                lines.append("\\clearpage")
        lines += [
            f"\\begin{{{environment}}}",
            "\\centering",
            heading,
            f"\\smallskip\\small{SET_COLUMN_GAP}",
            "\n\\par\\bigskip\n".join(tabulars),
            f"\\par\\smallskip{{\\footnotesize {escape_latex(grid.note)}\\par}}",
            f"\\end{{{environment}}}",
        ]
    return "\n".join(lines) + "\n"


class _Typesetter:
    """Measures and formats the parts of `grid`. With `stacks_errors`, SEs go below their values."""

    def __init__(self, grid: Grid, *, stacks_errors: bool) -> None:
        self._grid, self._stacks_errors = grid, stacks_errors
        self._label_widths = [
            measure_label_column(title, [row.labels[index] for row in grid.rows])
            for index, title in enumerate(grid.label_titles)
        ]
        self._column_widths = list(map(self._measure_column, range(len(grid.columns))))

    def measure_table(self, columns: Sequence[int]) -> float:
        widths = [*self._label_widths, *(self._column_widths[index] for index in columns)]
        return sum(widths) + COLUMN_GAP * (len(widths) - 1)

    def split_columns(self) -> Iterator[list[int]]:
        """Yield blocks of column indices that fit the page, keeping a top heading's together."""
        columns, block = self._grid.columns, list[int]()
        for _, run in groupby(range(len(columns)), lambda index: columns[index][0]):
            indices = list(run)
            fits = self.measure_table(indices) <= PAGE_WIDTH
            for unit_columns in [indices] if fits else [[index] for index in indices]:
                if block and self.measure_table(block + unit_columns) > PAGE_WIDTH:
                    yield block
                    block = []
                block += unit_columns
        yield block

    def format_tabulars(self, columns: Sequence[int], max_lines: int) -> Iterator[tuple[str, int]]:
        """Yield tabulars of `columns` with at most `max_lines` lines, and their line counts."""
        header, header_line_count = self._format_header(columns)
        alignment = "l" * len(self._label_widths) + "r" * len(columns)
        opening = [
            f"\\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
            "\\toprule",
            *header,
            "\\midrule",
        ]
        rows = [
            replace(row, entries=tuple(row.entries[index] for index in columns))
            for row in self._grid.rows
        ]
        width = self.measure_table(columns)
        while rows:
            body: list[str] = []
            row_count = 0
            for row in clear_repeated_labels(rows):
                row_lines = self._format_row(row, width)
                if body and header_line_count + len(body) + len(row_lines) > max_lines:
                    break
                body += row_lines
                row_count += 1
            rows = rows[row_count:]
            tabular = "\n".join([*opening, *body, "\\bottomrule", "\\end{tabular}"])
            yield tabular, header_line_count + len(body)

    def _measure_column(self, index: int) -> float:
        heading_words = [word for heading in self._grid.columns[index] for word in heading.split()]
        heading_width = min(max(map(measure_text, heading_words), default=0), MAX_HEADING_WIDTH)
        texts = {text for row in self._grid.rows for text in self._split_entry(row.entries[index])}
        return max(heading_width, *map(measure_text, texts))

    def _split_entry(self, entry: Entry) -> list[str]:
        if self._stacks_errors and entry.mcse:
            return [entry.value + entry.marks, entry.mcse]
        return [f"{entry.value} {entry.mcse}".strip() + entry.marks]

    def _format_header(self, columns: Sequence[int]) -> tuple[list[str], int]:
        """Return the header's source lines, and the number of lines that it takes on the page."""
        label_count = len(self._label_widths)
        header_lines = merge_headings([self._grid.columns[index] for index in columns])
        source, line_count = [], 0
        for headings in header_lines:
            is_last = headings is header_lines[-1]
            titles = self._grid.label_titles if is_last else [""] * label_count
            wrapped = list(map(wrap_text, titles, self._label_widths, strict=True))
            cells = [format_lines(lines, "l") for lines in wrapped]
            rules, start = "", 0
            for heading, span in headings:
                widths = [self._column_widths[index] for index in columns[start : start + span]]
                wrapped.append(wrap_text(heading, sum(widths) + COLUMN_GAP * (span - 1)))
                cells.append(f"\\multicolumn{{{span}}}{{c}}{{{format_lines(wrapped[-1], 'c')}}}")
                first_column = label_count + start + 1
                rules += f"\\cmidrule(lr){{{first_column}-{first_column + span - 1}}}"
                start += span
            source.append(" & ".join(cells) + " \\\\" + ("" if is_last else rules))
            line_count += max(map(len, wrapped))
        return source, line_count + len(header_lines) // 2

    def _format_row(self, row: Row, table_width: float) -> list[str]:
        """Return one source line for each line that `row` and its group heading take."""
        span = len(row.labels) + len(row.entries)
        source = [
            f"\\multicolumn{{{span}}}{{@{{}}l}}{{\\textit{{{escape_latex(line)}}}}} \\\\"
            for line in wrap_text(row.group, max(table_width, _MAX_SINGLE_COLUMN_WIDTH) / 1.1)
        ]
        cells = [
            *map(wrap_text, row.labels, self._label_widths, strict=True),
            *map(self._split_entry, row.entries),
        ]
        lines = zip_longest(*cells, fillvalue="")
        return source + [" & ".join(map(escape_latex, line)) + " \\\\" for line in lines]
