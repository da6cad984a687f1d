"""Tables as text: CSV with every digit, and Markdown and LaTeX rounded for reading."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_float_dtype, is_numeric_dtype

from irtsim.io import escape_csv_text
from irtsim.plots.labels import is_numeric_column
from irtsim.study.summaries.latex import escape_latex
from irtsim.study.summaries.longtable import format_fitted_longtables, format_longtable

type Escape = Callable[[str], str]

CHUNK_ROWS = 20_000
MAX_FITTED_ROWS = 1000
"""A longer table is streamed as one longtable, without measuring its text against the page."""
# An underscore inside a word is not emphasis, and most column names have one.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?")


def format_number(value: float) -> str:
    """Return four decimals, or three digits and an exponent outside the range 5e-5 to 1e6."""
    if math.isnan(value):
        return ""
    return f"{value:.4f}" if value == 0 or 5e-5 <= abs(value) < 1e6 else f"{value:.2e}"


def select_shown_columns(frame: pd.DataFrame) -> list[str]:
    """Return all column names but `cell`, empty columns, and SEs that join their measure."""
    mcse_names = {f"{name}_mcse" for name in frame.columns}
    filled_names = frame.columns[frame.notna().any() | frame.empty]
    return [name for name in filled_names if name != "cell" and name not in mcse_names]


def format_rows(
    frame: pd.DataFrame, names: Sequence[str], exact: Collection[str], escape: Escape = str
) -> list[tuple[str, ...]]:
    """Return the columns `names` as rows of text, with each Monte Carlo SE after its measure.

    Columns in `exact`, such as the factors, are not rounded.
    """

    def format_text(value: object) -> str:
        return escape(" ".join(str(value).splitlines()))

    columns = []
    for name in names:
        is_rounded = is_float_dtype(frame[name]) and name not in exact
        texts = _format_column(frame[name], format_number if is_rounded else format_text)
        if f"{name}_mcse" in frame:
            texts += _format_column(frame[f"{name}_mcse"], lambda se: f" ({format_number(se)})")
        columns.append(texts)
    return list(zip(*columns, strict=True))


def write_text_formats(frame: pd.DataFrame, stem: Path, exact: Collection[str] = ()) -> None:
    """Write `stem`.csv, `stem`.md and `stem`.tex (which needs booktabs and longtable)."""
    lines_by_suffix = {
        "csv": format_csv(frame),
        "md": format_markdown(frame, exact),
        "tex": format_latex(frame, exact),
    }
    for suffix, lines in lines_by_suffix.items():
        with Path(f"{stem}.{suffix}").open("w", encoding="utf-8", newline="") as file:
            file.writelines(lines)


def format_csv(frame: pd.DataFrame) -> Iterator[str]:
    yield frame.head(0).rename(columns=escape_csv).to_csv(index=False, lineterminator="\n")
    text_names = [name for name in frame.columns if not is_numeric_dtype(frame[name])]
    for chunk in _split_chunks(frame):
        for name in text_names:
            chunk[name] = _format_column(chunk[name], escape_csv)
        yield chunk.to_csv(index=False, header=False, lineterminator="\n")


def format_markdown(frame: pd.DataFrame, exact: Collection[str] = ()) -> Iterator[str]:
    names = select_shown_columns(frame)
    alignments = ["---:" if is_numeric_column(frame[name]) else ":---" for name in names]
    rows = _stream_rows(frame, names, exact, lambda text: _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text))
    return (f"| {' | '.join(row)} |\n" for row in chain([next(rows), alignments], rows))


def format_latex(frame: pd.DataFrame, exact: Collection[str] = ()) -> Iterator[str]:
    names = select_shown_columns(frame)
    alignment = "".join("r" if is_numeric_column(frame[name]) else "l" for name in names)
    if len(frame) > MAX_FITTED_ROWS:
        rows = _stream_rows(frame, names, exact, escape_latex)
        return format_longtable([next(rows)], rows, alignment)
    label_names = takewhile(lambda name: name in exact or not is_numeric_column(frame[name]), names)
    all_rows = list(_stream_rows(frame, names, exact, str))
    return format_fitted_longtables(all_rows, alignment, len(list(label_names)))


def escape_csv(value: object) -> str:
    """Stop a spreadsheet from evaluating `value` as a formula. A negative number stays as it is."""
    text = str(value)
    return text if _NEGATIVE_NUMBER.fullmatch(text) else escape_csv_text(text)


def _stream_rows(
    frame: pd.DataFrame, names: Sequence[str], exact: Collection[str], escape: Escape
) -> Iterator[Sequence[str]]:
    """Yield the header, and then every row."""
    yield [escape(str(name)) for name in names]
    for chunk in _split_chunks(frame):
        yield from format_rows(chunk, names, exact, escape)


def _split_chunks(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Text takes ten times the memory of numbers, so a long table is formatted in chunks."""
    return (frame.iloc[start : start + CHUNK_ROWS] for start in range(0, len(frame), CHUNK_ROWS))


def _format_column(column: pd.Series, format_value: Callable[[float], str]) -> NDArray[np.object_]:
    """Format each distinct value once. A missing value has the code -1, and becomes empty."""
    codes, values = pd.factorize(column)
    return np.array([*map(format_value, values.tolist()), ""], dtype=object)[codes]
