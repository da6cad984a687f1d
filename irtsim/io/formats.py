"""Read delimited text, xlsx and Parquet as a `TextTable`, locating the header by its headings."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

lazy import openpyxl
lazy import pyarrow
lazy import pyarrow.parquet
lazy from bs4 import UnicodeDammit

from irtsim.errors import InputError
from irtsim.io.program_output import has_second_header, reject_flexmirt_prm, reject_listing
from irtsim.io.table import ROW_NAMES, UNNAMED_PREFIX, Row, TextTable, is_missing, is_number
from irtsim.io.winsteps import split_fixed_width_ifile
from irtsim.limits import check_limit

MAX_FILE_BYTES = 200_000_000
_HEADER_SEARCH_ROWS = 30
_LISTING_SEARCH_ROWS = 5_000
# The first delimiter wins a tie, so that "0,5" under a single heading is one number.
_DELIMITERS = (";", "\t", ",", "|", " ")
_NUMBERING_HEADING = re.compile(r";?(entry|id|item|no\.?|nr\.?|num(ber)?|seq|#)")


class _HeaderScore(NamedTuple):
    """The evidence that a row is the header, compared in this order."""

    is_above_numbers: bool
    match_count: int
    """The number of its cells that are expected headings."""
    width: int
    is_above_last_number: bool


def read_table(path: str | Path, heading_pattern: re.Pattern[str], max_rows: int) -> TextTable:
    """Read the table whose header has the most headings that match `heading_pattern`."""
    path = Path(path)
    readers = {".xlsx": _read_xlsx_rows, ".parquet": _read_parquet_rows}
    read_rows = readers.get(path.suffix.lower(), _read_text_rows)
    try:
        check_limit("the file's size in bytes", path.stat().st_size, MAX_FILE_BYTES)
        rows = list(islice(read_rows(path, heading_pattern), max_rows + _HEADER_SEARCH_ROWS + 1))
        if not rows:
            raise InputError("the file is empty")
        score, header_index = _find_header(rows, heading_pattern)
        if not (score.is_above_numbers or score.match_count):
            reject_flexmirt_prm(rows)
            raise InputError(
                f"there is no header above a row of numbers; the file starts {rows[0][1]!r:.120}. "
                "Add a first row that names the columns"
            )
        if len(rows) - header_index - 1 > max_rows:
            raise InputError(f"there are more rows than the limit of {max_rows:,}")
        if has_second_header(rows[header_index : header_index + _LISTING_SEARCH_ROWS]):
            reject_listing(rows)
        try:
            return _build_table(path, rows[header_index:], heading_pattern)
        except InputError:
            reject_listing(rows)
            raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except csv.Error as error:
        raise InputError(f"{path}: a quotation mark is unclosed or misplaced ({error})") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_text_rows(path: Path, heading_pattern: re.Pattern[str]) -> Iterator[Row]:
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text = io.StringIO(decoded.unicode_markup, newline=None).read()  # Normalises line endings.
    if (ifile_rows := split_fixed_width_ifile(text)) is not None:
        return ifile_rows

    def split_rows(delimiter: str, *, strict: bool) -> Iterator[Row]:
        lines = (line.strip(" \n") + "\n" for line in io.StringIO(text))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        return _normalise_rows((reader.line_num, cells) for cells in reader)

    def score_delimiter(delimiter: str) -> tuple[bool, _HeaderScore]:
        score = _score_first_rows(split_rows(delimiter, strict=False), heading_pattern)
        # Matching headings come first, because a space also finds numbers in a cell such as "1 2".
        return score.match_count > 1, score

    # Without `strict`, an unclosed quotation mark would merge all later rows into one cell.
    return split_rows(max(_DELIMITERS, key=score_delimiter), strict=True)


def _read_xlsx_rows(path: Path, heading_pattern: re.Pattern[str]) -> Iterator[Row]:
    content = io.BytesIO(path.read_bytes())
    try:
        workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"this is not an xlsx workbook ({error})") from None

    def read_sheet(title: str) -> Iterator[Row]:
        return _normalise_rows(enumerate(workbook[title].iter_rows(values_only=True), start=1))

    scores = {}
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # Some programs record a wrong size, which would truncate rows.
        scores[sheet.title] = _score_first_rows(read_sheet(sheet.title), heading_pattern)
    titles = [
        title for title, score in scores.items() if score.is_above_numbers and score.match_count
    ]
    if len(titles) > 1:
        raise InputError(f"sheets {titles} each hold a table; save one of them as a separate file")
    return read_sheet(max(scores, key=scores.__getitem__))


def _read_parquet_rows(path: Path, _: re.Pattern[str]) -> Iterator[Row]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield from _normalise_rows([(0, file.schema_arrow.names)])
            batches = (batch.to_pydict().values() for batch in file.iter_batches())
            records = (record for columns in batches for record in zip(*columns, strict=True))
            yield from _normalise_rows(enumerate(records, start=1))
    except pyarrow.ArrowException as error:
        raise InputError(f"this is not a Parquet file ({error})") from None


def _normalise_rows(rows: Iterable[tuple[int, Iterable[object]]]) -> Iterator[Row]:
    """Convert cells to stripped text, and skip empty rows."""
    for line_number, values in rows:
        cells = ["" if value is None else str(value).strip() for value in values]
        if any(cells):
            yield line_number, cells


def _strip_trailing_blanks(cells: list[str]) -> list[str]:
    end = len(cells)
    while not cells[end - 1]:
        end -= 1
    return cells[:end]


def _score_first_rows(rows: Iterator[Row], heading_pattern: re.Pattern[str]) -> _HeaderScore:
    return _find_header(list(islice(rows, _HEADER_SEARCH_ROWS)), heading_pattern)[0]


def _find_header(rows: list[Row], heading_pattern: re.Pattern[str]) -> tuple[_HeaderScore, int]:
    """Return the score and index of the row, among the first, that is most likely the header."""
    best_score, best_index = _HeaderScore(False, 0, 0, False), 0
    first_rows = [_strip_trailing_blanks(cells) for _, cells in rows[:_HEADER_SEARCH_ROWS]]
    for index, (cells, next_cells) in enumerate(pairwise([*first_rows, ["(end of file)"]])):
        match_count = sum(heading_pattern.fullmatch(cell.lower()) is not None for cell in cells)
        if any(map(is_number, cells)) and (index or not match_count):
            continue  # A data row, in which an answer key "A" or "B" may match a heading.
        if all(map(is_missing, cells)):
            continue
        width = len(cells) if len(next_cells) <= len(cells) + 1 else 0
        is_above_numbers = any(map(is_number, next_cells))
        score = _HeaderScore(is_above_numbers, match_count, width, is_number(next_cells[-1]))
        if score > best_score:
            best_score, best_index = score, index
        # Stop at a convincing header: choosing a later one would drop the rows between them.
        if (is_above_numbers and match_count) or match_count == len(cells) == len(next_cells) > 1:
            break
    return best_score, best_index


def _build_table(path: Path, rows: list[Row], heading_pattern: re.Pattern[str]) -> TextTable:
    """Build the table whose header is the first of `rows`."""
    headings = [heading.lower() for heading in rows[0][1]]
    rows = [(line_number, _strip_trailing_blanks(cells)) for line_number, cells in rows[1:]]
    if not rows:
        raise InputError("there is a header but no rows")
    if _has_row_names(headings, rows):
        headings.insert(0, ROW_NAMES)
    for line_number, cells in rows:
        if len(cells) > len(headings):
            raise InputError(
                f"line {line_number} has {len(cells)} fields, but the header has {len(headings)}. "
                "Put quotation marks around any value that contains the delimiter"
            )
        cells += [""] * (len(headings) - len(cells))
    columns: dict[str, list[str]] = {}
    for index, heading in enumerate(headings):
        column = [cells[index] for _, cells in rows]
        if not heading and not any(column):
            continue
        if not heading and index > 0:
            heading = f"{UNNAMED_PREFIX}{index + 1}"
        if heading in columns:
            if heading_pattern.fullmatch(heading):
                raise InputError(f"two columns are called '{heading}'")
            heading += f" (column {index + 1})"
        columns[heading] = column
    return TextTable(path, columns, [line_number for line_number, _ in rows])


def _has_row_names(headings: list[str], rows: list[Row]) -> bool:
    """Detect R's write.table, which gives its row names (text, or rising numbers) no heading."""
    if any(len(cells) != len(headings) + 1 for _, cells in rows):
        return False
    first_cells = [cells[0] for _, cells in rows]
    if not all(map(str.isdecimal, first_cells)):
        return not any(map(is_number, first_cells))
    if _NUMBERING_HEADING.fullmatch(headings[0]):
        # A fraction cannot be an item number. The surplus field is then further right, such as
        # the second word of an unquoted label.
        second_cells = [cells[1] for _, cells in rows]
        if all(map(is_number, second_cells)) and not all(map(str.isdecimal, second_cells)):
            return False
    # With no decimal mark in any cell, the surplus field may be the result of a decimal comma.
    has_decimal_mark = any("." in cell or "," in cell for _, cells in rows for cell in cells)
    return has_decimal_mark and all(
        int(earlier) < int(later) for earlier, later in pairwise(first_cells)
    )
