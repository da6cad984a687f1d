"""Winsteps' item file (IFILE): splitting its fixed-width text, and checking its items."""

import re
from collections.abc import Iterator

import numpy as np

from irtsim.io.item_table import ItemTable
from irtsim.io.table import Row

_HEADER = re.compile(r"^[; ]*(ENTRY|NUMBER) +MEASURE +[^\t\n]*$", re.IGNORECASE | re.MULTILINE)
_HEADER_SEARCH_CHARACTERS = 10_000
_MAX_ABS_LOGIT = 15
_STATUS_CODES = range(-9, 10)


def split_fixed_width_ifile(text: str) -> Iterator[Row] | None:
    """Return the header and item rows of a fixed-width IFILE, or None for any other text.

    Splitting at spaces would be wrong: NAME is an unquoted label of any length, and the row of an
    extreme or deleted item starts with a semicolon.
    """
    header = _HEADER.search(text, endpos=_HEADER_SEARCH_CHARACTERS)
    if header is None:
        return None
    return _split_lines(text[header.start() :].split("\n"), text.count("\n", 0, header.start()) + 1)


def _split_lines(lines: list[str], first_line_number: int) -> Iterator[Row]:
    header = _clear_semicolon(lines[0]).upper()
    headings = header.split()
    yield first_line_number, headings
    for line_number, line in enumerate(lines[1:], start=first_line_number + 1):
        if line.strip("; "):
            yield line_number, _split_item_line(_clear_semicolon(line), header)


def _clear_semicolon(line: str) -> str:
    """Replace a leading semicolon by a space, which keeps the fields' offsets."""
    return re.sub(r"^( *);", r"\1 ", line)


def _split_item_line(line: str, header: str) -> list[str]:
    headings, fields = header.split(), line.split()
    if "NAME" not in headings:
        return fields
    name_index = headings.index("NAME")
    trailing_count = len(headings) - name_index - 1
    if not trailing_count and _is_aligned(line, header):
        # Fields after SCORE can be blank or run together, so counting them is not reliable.
        name_offset = header.rindex("NAME")
        statistics = line[:name_offset].split()
        statistics += [""] * (name_index - len(statistics))
        return [*statistics, line[name_offset:].strip()]
    name_end = max(len(fields) - trailing_count, name_index)
    return [*fields[:name_index], " ".join(fields[name_index:name_end]), *fields[name_end:]]


def _is_aligned(line: str, header: str) -> bool:
    """Return whether the first fields end under their headings, and a field starts under NAME."""
    line_ends, header_ends = (
        [field.end() for field in re.finditer(r"\S+", text)][:5] for text in (line, header)
    )
    name_offset = header.rindex("NAME")
    return line_ends == header_ends and line[name_offset - 1 : name_offset] == " "


def check_ifile_items(items: ItemTable) -> None:
    """Reject what an IFILE cannot describe: polytomous items, and measures that are not logits."""
    items.check_values(
        items.parse_column("score", 0.0) <= items.parse_column("count", np.inf),
        "score",
        "that is above its count, so it is polytomous, and the IFILE has no thresholds",
    )
    items.check_values(
        np.isin(items.parse_column("status", 1.0), _STATUS_CODES),
        "status",
        "that is not a Winsteps status, so the fields do not match the header; export it as CSV",
    )
    not_estimated = "it was not estimated; delete its row"
    items.check_values(items.parse_column("status", 1.0) > -2, "status", not_estimated)
    items.check_values(items.parse_column("count", 1.0) > 0, "count", not_estimated)
    items.check_values(
        np.abs(items.parse_column("difficulty", 0.0)) < _MAX_ABS_LOGIT,
        "difficulty",
        "that is not a logit; export it with USCALE=1 and UIMEAN=0",
    )
