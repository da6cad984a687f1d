"""Arrange rows of the performance table in a grid, with the figures' labels and with footnotes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from irtsim.limits import check_limit
from irtsim.plots.labels import fill_null_levels
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.measure_selection import list_varying_factors
from irtsim.study.report.wide_tables.entries import (
    NO_VALUE,
    format_entries,
    format_note,
    get_measure_titles,
)
from irtsim.study.report.wide_tables.grid import Entry, Grid, Row
from irtsim.study.report.wide_tables.latex import measure_label_column
from irtsim.study.spec.result_queries import WideTable
from irtsim.study.summaries.latex import COLUMN_GAP

MAX_ENTRIES = 20_000
MAX_LABELS_WIDTH = 32
"""In digits. Outer factors whose columns would exceed it become headings of groups of rows."""
_HYPHEN_AS_MINUS = re.compile(r"(?<!\S)-(?=\d)")

type _Key = tuple[int, ...]
"""The index of the level of each factor on one side of the table."""


def build_grid(request: WideTable, rows: pd.DataFrame, report_labels: ReportLabels) -> Grid:
    """Put each of `request.measure` in each of `rows` at the position that `request` gives it."""
    check_limit("the number of entries", len(rows) * len(request.measure), MAX_ENTRIES)
    measure_key = report_labels.results.column("measure")
    down, across = _assign_sides(request, rows, report_labels)
    rows = fill_null_levels(rows, [name for name in (*down, *across) if name in rows])
    measure_titles = get_measure_titles(request, rows, report_labels)
    levels = _Levels(request, rows, [*down, *across], measure_titles, report_labels)

    entries: dict[tuple[_Key, _Key], Entry] = {}
    for measure in request.measure:
        records = rows.assign(**{measure_key: measure}).to_dict("records")
        measure_entries = format_entries(request, rows, measure, report_labels)
        for record, entry in zip(records, measure_entries, strict=True):
            position = levels.get_key(down, record), levels.get_key(across, record)
            entries[position] = entry
    row_keys = sorted({row_key for row_key, _ in entries})
    column_keys = sorted({column_key for _, column_key in entries})
    check_limit("the number of entries", len(row_keys) * len(column_keys), MAX_ENTRIES)

    split = _count_group_factors(down, levels)
    grid_rows = [
        Row(
            _capitalise_text(
                ", ".join(map(levels.get_phrase, down[:split], row_key[:split], strict=True))
            ),
            tuple(map(levels.get_label, down[split:], row_key[split:], strict=True)),
            tuple(
                entries.get((row_key, column_key), Entry(NO_VALUE)) for column_key in column_keys
            ),
        )
        for row_key in row_keys
    ]
    default_headings = (measure_titles[request.measure[0]],)
    columns = [levels.get_headings(across, key) or default_headings for key in column_keys]
    return Grid(
        tuple(map(report_labels.format_title, down[split:])),
        columns,
        grid_rows,
        format_note(request, rows, report_labels),
    )


def _assign_sides(
    request: WideTable, rows: pd.DataFrame, report_labels: ReportLabels
) -> tuple[list[str], list[str]]:
    """Return the columns of `rows` that go down and across, including those `request` omits."""
    results = report_labels.results
    down, across = (
        [name if name in results.factor_columns else results.column(name) for name in side]
        for side in (request.down, request.across)
    )
    assigned = {*down, *across}
    factors = list_varying_factors(rows, rows["study"].iloc[0], report_labels)
    down += [name for name in factors if name not in assigned and name != report_labels.method]
    does_vary = {
        "quantity": len(request.quantity) > 1,
        results.column("measure"): len(request.measure) > 1,
        report_labels.method: report_labels.method in factors,
    }
    across += [name for name, varies in does_vary.items() if varies and name not in assigned]
    return down, across


class _Levels:
    """The ordered levels of the factors, quantities and measures of one table, in words."""

    def __init__(
        self,
        request: WideTable,
        rows: pd.DataFrame,
        names: Sequence[str],
        measure_titles: Mapping[str, str],
        report_labels: ReportLabels,
    ) -> None:
        self.report_labels = report_labels
        study = rows["study"].iloc[0]
        analyses = dict(zip(rows["quantity"], rows["analysis"], strict=True))
        quantity_titles = {
            name: _capitalise_text(report_labels.format_quantity(study, analyses[name], name))
            for name in request.quantity
            if name in analyses
        }
        self._titles = {
            "quantity": quantity_titles,
            report_labels.results.column("measure"): measure_titles,
        }
        self.values: dict[str, list[Any]] = {
            name: list(self._titles[name] if name in self._titles else rows[name].unique())
            for name in names
        }
        self._indices = {
            name: {value: index for index, value in enumerate(values)}
            for name, values in self.values.items()
        }

    def get_key(self, names: Sequence[str], record: Mapping[Any, Any]) -> _Key:
        return tuple(self._indices[name][record[name]] for name in names)

    def get_label(self, name: str, index: int) -> str:
        """Return a level as it appears under its factor's title, such as "20"."""
        value = self.values[name][index]
        if name in self._titles:
            return self._titles[name][value]
        return _HYPHEN_AS_MINUS.sub("−", self.report_labels.format_level(value, name))

    def get_phrase(self, name: str, index: int) -> str:
        """Return a level as it appears without its factor's title, such as "20 items"."""
        if name in self._titles:
            return self.get_label(name, index)
        value = self.values[name][index]
        return _HYPHEN_AS_MINUS.sub("−", self.report_labels.format_combination([name], [value]))

    def get_headings(self, names: Sequence[str], key: _Key) -> tuple[str, ...]:
        """Return a column's headings. The last factor's title spans its levels, if they need it."""
        phrases = tuple(map(self.get_phrase, names, key, strict=True))
        if not names:
            return phrases
        name = names[-1]
        indices = range(len(self.values[name]))
        if all(self.get_label(name, index) == self.get_phrase(name, index) for index in indices):
            return phrases
        return *phrases[:-1], self.report_labels.format_title(name), self.get_label(name, key[-1])


def _count_group_factors(down: Sequence[str], levels: _Levels) -> int:
    """Return how many outer factors of `down` have no room for a column. The last always has."""
    width = 0.0
    for position, name in reversed(list(enumerate(down))):
        labels = [levels.get_label(name, index) for index in range(len(levels.values[name]))]
        width += measure_label_column(levels.report_labels.format_title(name), labels) + COLUMN_GAP
        if width > MAX_LABELS_WIDTH:
            return position + 1
    return 0


def _capitalise_text(text: str) -> str:
    return text[:1].upper() + text[1:]
