"""A wide table as HTML that pastes into Word, which keeps only the styles written on each cell."""

from collections.abc import Sequence
from html import escape

from irtsim.study.report.wide_tables.grid import Grid, clear_repeated_labels, merge_headings


def format_html(grid: Grid) -> str:
    """Cells may wrap, so that Word can fit the table to its page."""
    label_count = len(grid.label_titles)
    header_lines = merge_headings(grid.columns)
    head = []
    for depth, headings in enumerate(header_lines, start=1):
        top = ["top"] if depth == 1 else []
        if depth == len(header_lines):
            cells = [_format_cell("th", t, "left", [*top, "bottom"]) for t in grid.label_titles]
        else:
            cells = [_format_cell("th", "", "left", top)] * label_count
        cells += [_format_cell("th", t, "center", [*top, "bottom"], span) for t, span in headings]
        head.append(f"<tr>{''.join(cells)}</tr>\n")

    body = []
    for number, row in enumerate(clear_repeated_labels(grid.rows), start=1):
        if row.group:
            span = label_count + len(row.entries)
            heading = f'<td colspan="{span}" style="padding:6px 8px 2px"><i>{escape(row.group)}</i>'
            body.append(f"<tr>{heading}</td></tr>\n")
        borders = ["bottom"] if number == len(grid.rows) else []
        cells = [_format_cell("td", label, "left", borders) for label in row.labels]
        for entry in row.entries:
            text = f"{entry.value} {entry.mcse}".strip() + entry.marks
            cells.append(_format_cell("td", text, "right", borders))
        body.append(f"<tr>{''.join(cells)}</tr>\n")
    return (
        '<table style="border-collapse:collapse">\n'
        f"<thead>\n{''.join(head)}</thead>\n<tbody>\n{''.join(body)}</tbody>\n</table>\n"
    )


def _format_cell(tag: str, text: str, align: str, borders: Sequence[str], span: int = 1) -> str:
    style = (
        f"padding:2px 8px;text-align:{align};vertical-align:{'bottom' if tag == 'th' else 'top'}"
    )
    style += "".join(f";border-{side}:1px solid" for side in borders)
    return f'<{tag} colspan="{span}" style="{style}">{escape(text)}</{tag}>'
