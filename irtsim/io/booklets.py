"""`read_booklets`: read a table that states which items each booklet contains."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from irtsim.errors import InputError
from irtsim.io.formats import read_table
from irtsim.io.table import (
    ROW_NAME_HEADINGS,
    SUMMARY_ROW,
    TextTable,
    is_missing,
    is_number,
    to_float,
)
from irtsim.limits import MAX_BOOKLETS, MAX_ITEMS
from irtsim.responses.missing import Booklets

type _ItemLists = dict[str, list[str]]
"""Each booklet's item labels, by the booklet's label."""

_BOOKLET_HEADING = re.compile(r"(booklet|form|book)s?([ _.]?(id|name|no\.?|number))?")
_ITEM_HEADING = re.compile(r"items?([ _.]?(id|name|no\.?|number))?")
_BLOCK_HEADING = re.compile(r"(block|cluster|testlet|module)s?([ _.]?(\d+|[a-z]|id|name))?")
_POSITION_HEADING = re.compile(r"(position|pos|slot)[ _.]?\d+")
_BOOKLET_LABEL = re.compile(r"(booklet|form|book|version)[ _.-]?(\d+|[a-z])|[bf][ _.-]?\d+")
_ITEM_LABEL = re.compile(r"(item|i|q)[ _.-]?\d+")
_ANY_HEADING = re.compile(
    "|".join(
        pattern.pattern
        for pattern in (_BOOKLET_HEADING, _ITEM_HEADING, _BLOCK_HEADING, _BOOKLET_LABEL)
    )
)
_INCLUDED, _EXCLUDED = (1, "x", "true", "yes"), (0, "false", "no")


def read_booklets(path: str | Path) -> Booklets:
    """Read each booklet's items from a table in one of three layouts.

    The columns `booklet` and `item`, with one item or a list of items in each row; a matrix of
    booklets and items, in either orientation, that holds 0 or 1; or one list of items under each
    booklet's heading.
    """
    table = read_table(path, _ANY_HEADING, MAX_ITEMS * MAX_BOOKLETS // 10)
    booklet_column = next(filter(_BOOKLET_HEADING.fullmatch, table.columns), None)
    item_column = next(filter(_ITEM_HEADING.fullmatch, table.columns), None)
    if booklet_column and item_column:
        item_lists = _read_pairs(table, booklet_column, item_column)
    else:
        item_lists = _read_wide_table(table, booklet_column, item_column)
    if not item_lists:
        raise table.make_error(f"the columns {table.format_headings()} list no booklet")
    for booklet, items in item_lists.items():
        if not items or not all(items):
            raise table.make_error(f"booklet {booklet} lacks an item")
    if len(item_lists) > MAX_BOOKLETS:
        raise table.make_error(f"there are more booklets than the limit of {MAX_BOOKLETS:,}")
    return Booklets(tuple(map(tuple, item_lists.values())))


def _get_row_labels(table: TextTable, heading: str) -> list[str]:
    for line, label in zip(table.lines, table.columns[heading], strict=True):
        if is_missing(label):
            raise table.make_error(f"line {line} names no {heading or 'item or booklet'}")
    table.check_no_summary_row(heading)
    return table.columns[heading]


def _read_pairs(table: TextTable, booklet_column: str, item_column: str) -> _ItemLists:
    for heading, cells in table.columns.items():
        is_indicator = {"0"} <= set(cells) <= {"0", "1"}
        if is_indicator and heading not in (booklet_column, item_column, *ROW_NAME_HEADINGS):
            raise table.make_error(
                f"the column '{heading}' may exclude items; keep only the rows of included items"
            )
    booklets = _get_row_labels(table, booklet_column)
    item_lists: _ItemLists = {}
    for booklet, cell in zip(booklets, table.columns[item_column], strict=True):
        item_lists.setdefault(booklet, []).extend(_split_item_list(cell))
    return item_lists


def _split_item_list(cell: str) -> list[str]:
    """Split a list of numbers. Other text may be one name, which `build_item_mask` decides."""
    return re.findall(r"\d+", cell) if re.fullmatch(r"\d[\d\s,;]*", cell) else [cell]


def _read_wide_table(
    table: TextTable, booklet_column: str | None, item_column: str | None
) -> _ItemLists:
    row_names = next((heading for heading in ROW_NAME_HEADINGS if heading in table.columns), None)
    if row_names != next(iter(table.columns)):
        row_names = None
    label_column = booklet_column or item_column or row_names
    cells = {
        heading: column
        for heading, column in table.columns.items()
        if heading not in (label_column, row_names)
    }
    block_columns = list(filter(_BLOCK_HEADING.fullmatch, cells))
    if block_columns and (not item_column or len(block_columns) == len(cells)):
        raise table.make_error(
            f"the column '{block_columns[0]}' lists blocks, and a booklet needs its blocks' items. "
            "Give the columns booklet and item, with a row for each item of each booklet"
        )
    for heading in block_columns:
        del cells[heading]
    for heading in filter(SUMMARY_ROW.fullmatch, cells):
        raise table.make_error(f"the column '{heading}' looks like a summary; delete it")
    if label_column is None:
        if not _is_full_match(_BOOKLET_LABEL, cells) or not _has_only_item_lists(cells.values()):
            raise _make_orientation_error(table)
        return {booklet: _parse_item_labels(column) for booklet, column in cells.items()}

    if booklet_column or item_column:
        rows_are_items = bool(item_column)
    else:
        rows_are_items = _infer_rows_are_items(table, table.columns[label_column], list(cells))
    is_matrix = _has_only_indicators(cells.values())
    if rows_are_items and not is_matrix:
        # Under each booklet's heading is either each item's position, or a list of items.
        is_matrix = all(map(_is_permutation, cells.values()))
        if not (is_matrix or item_column) and _has_only_item_lists(cells.values()):
            table.check_no_summary_row(label_column)
            return {booklet: _parse_item_labels(column) for booklet, column in cells.items()}
    labels = _get_row_labels(table, label_column)
    rows = list(zip(*cells.values(), strict=True))
    if not rows_are_items and not is_matrix and _is_full_match(_POSITION_HEADING, cells):
        return dict(zip(labels, map(_parse_item_labels, rows), strict=True))

    item_lists: _ItemLists = {booklet: [] for booklet in (cells if rows_are_items else labels)}
    for heading, column in cells.items():
        for line, label, cell in zip(table.lines, labels, column, strict=True):
            if _is_excluded(cell):
                continue
            if not is_matrix and _parse_indicator(cell) not in _INCLUDED:
                raise table.make_error(f"line {line} has {cell!r:.40} for '{heading}', not 0 or 1")
            booklet, item = (heading, label) if rows_are_items else (label, heading)
            item_lists[booklet].append(item)
    return item_lists


def _infer_rows_are_items(table: TextTable, row_labels: list[str], headings: list[str]) -> bool:
    """Infer the orientation of a table whose first column has no heading, from its labels."""
    rows_are_items = _is_full_match(_BOOKLET_LABEL, headings) or _is_full_match(
        _ITEM_LABEL, row_labels
    )
    rows_are_booklets = _is_full_match(_BOOKLET_LABEL, row_labels) or _is_full_match(
        _ITEM_LABEL, headings
    )
    if rows_are_items == rows_are_booklets:
        raise _make_orientation_error(table)
    return rows_are_items


def _make_orientation_error(table: TextTable) -> InputError:
    return table.make_error(
        f"none of the columns {table.format_headings()} is booklet or item, so a row could be "
        "either. Give the column of row labels the heading booklet or item"
    )


def _is_full_match(pattern: re.Pattern[str], labels: Iterable[str]) -> bool:
    return all(pattern.fullmatch(label.lower()) for label in labels)


def _parse_indicator(cell: str) -> float | str:
    return to_float(cell) if is_number(cell) else cell.lower()


def _is_excluded(cell: str) -> bool:
    return is_missing(cell) or _parse_indicator(cell) in _EXCLUDED


def _has_only_indicators(columns: Iterable[list[str]]) -> bool:
    cells = {cell for column in columns for cell in column}
    return all(_is_excluded(cell) or _parse_indicator(cell) in _INCLUDED for cell in cells)


def _has_only_item_lists(columns: Collection[list[str]]) -> bool:
    """A list has each item once, unlike a column of indicators that has an invalid cell."""
    item_lists = map(_parse_item_labels, columns)
    are_distinct = all(len(set(items)) == len(items) for items in item_lists)
    return are_distinct and not _has_only_indicators(columns)


def _is_permutation(cells: list[str]) -> bool:
    """Return whether the filled cells are 1, 2, ..., n in some order."""
    values = [_parse_indicator(cell) for cell in cells if not _is_excluded(cell)]
    return set(values) == set(range(1, len(values) + 1))


def _parse_item_labels(cells: Iterable[str]) -> list[str]:
    """Drop the blanks that pad a short list."""
    return [_normalise_label(cell) for cell in cells if not is_missing(cell)]


def _normalise_label(cell: str) -> str:
    """pandas writes 3 as 3.0 in a column that has blanks, and R writes 100000 as 1e+05."""
    is_float_notation = re.fullmatch(r"\d+\.0|\d(\.\d+)?[eE]\+\d\d", cell) is not None
    return f"{to_float(cell):.15g}" if is_float_notation else cell
