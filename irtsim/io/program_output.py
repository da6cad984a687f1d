"""Recognise program output that is not one table, to explain why it cannot be read."""

from itertools import pairwise

from irtsim.errors import InputError
from irtsim.io.table import Row, is_missing, is_number

_FLEXMIRT_RECORD_TYPES = ("0", "1")  # A group and an item.


def reject_flexmirt_prm(rows: list[Row]) -> None:
    """Each row of a -prm file holds a record type, a label, four integers and parameters."""
    # With no header to go by, the rows may have been split at the wrong delimiter.
    records = [" ".join(cells).split() for _, cells in rows]
    if all(_is_flexmirt_record(fields) for fields in records):
        raise InputError(
            "this looks like flexMIRT's -prm.txt, which has no header, and whose columns depend on "
            "each item's model. Convert it to a table in R: "
            'write.csv(irtQ::bring.flexmirt(file, "par")$Group1$full_df, "items.csv")'
        )


def _is_flexmirt_record(fields: list[str]) -> bool:
    return len(fields) > 5 and fields[0] in _FLEXMIRT_RECORD_TYPES and fields[2].isdecimal()


def has_second_header(rows: list[Row]) -> bool:
    """Return whether a row after the first repeats it, or is a header of another width."""
    header = rows[0][1]
    return any(
        cells == header or (len(cells) > 2 and len(cells) != len(header))
        for (_, cells), (_, next_cells) in pairwise(rows[1:])
        if _is_header(cells, next_cells) and not any(map(is_missing, cells))
    )


def _is_header(cells: list[str], next_cells: list[str]) -> bool:
    return len(cells) > 1 and not any(map(is_number, cells)) and any(map(is_number, next_cells))


def reject_listing(rows: list[Row]) -> None:
    """A listing has several headers: rows of text, each above a row that has numbers."""
    header_lines = [
        line_number
        for (line_number, cells), (_, next_cells) in pairwise(rows)
        if _is_header(cells, next_cells)
    ]
    if len(header_lines) > 1:
        raise InputError(
            f"this looks like a program's output listing: it has {len(header_lines)} tables, with "
            f"headers on lines {str(header_lines[:8]).strip('[]')}. Copy the one table that you "
            "need, with its header, into a separate file"
        )
