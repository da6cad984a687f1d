"""Choose the rows, the layout and the decimals of each headline measure's default table."""

import math
from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from irtsim.plots.labels import fill_null_levels
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_selection import (
    list_varying_factors,
    select_applicable_rows,
    select_view_rows,
)
from irtsim.study.report.parts import make_file_name
from irtsim.study.spec.result_queries import WideTable
lazy from irtsim.study.report.figures.facets import choose_layout

MAX_ENTRIES = 600
"""A larger design has factors held at their first level until its table is within this."""
MAX_COLUMNS = 6
MIN_DIGITS, MAX_DIGITS = 3, 6


def plan_default_tables(
    views: Sequence[View],
    performance: pd.DataFrame,
    used_names: Collection[str],
    report_labels: ReportLabels,
) -> Iterator[tuple[WideTable, pd.DataFrame]]:
    """Yield a request and its rows for each of `views`, with a name that is not in `used_names`.

    The views of one analysis that have a single value each share a table.
    """
    lowercase_names = {name.lower() for name in used_names}

    def make_name(study: str, analysis: str, *suffixes: str) -> str:
        study_suffix = f"in {study}" if len(report_labels.results.studies) > 1 else ""
        name = make_file_name(analysis, study_suffix, *suffixes) or "table"
        if name.lower() in lowercase_names:
            name = f"{name}_{len(lowercase_names)}"
        lowercase_names.add(name.lower())
        return name

    single_valued: dict[tuple[str, str], list[View]] = {}
    for view in views:
        rows = select_view_rows(view, performance)
        if len(rows) == 1:
            single_valued.setdefault((view.study, view.analysis), []).append(view)
            continue
        rows = select_applicable_rows(rows, view.measure, report_labels)
        rows, down, across = _select_sides(rows, view.study, report_labels)
        request = WideTable(
            name=make_name(*view),
            quantity=[view.quantity],
            measure=[view.measure],
            down=down,
            across=across,
            digits=_select_digit_count(rows, [view.measure], report_labels),
        )
        yield request, rows
    for source, source_views in single_valued.items():
        by_quantity = {view.quantity: select_view_rows(view, performance) for view in source_views}
        rows = pd.concat(by_quantity.values())
        measures = list(dict.fromkeys(view.measure for view in source_views))
        request = WideTable(
            name=make_name(*source, "headline"),
            quantity=list(by_quantity),
            measure=measures,
            down=["quantity"],
            digits=_select_digit_count(rows, measures, report_labels),
        )
        yield request, rows


def _select_sides(
    rows: pd.DataFrame, study: str, report_labels: ReportLabels
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return the rows to show, and the factors that go down and across, following the figure."""
    factors = list_varying_factors(rows, study, report_labels)
    rows = fill_null_levels(rows, factors)
    design_factors = [name for name in factors if name != report_labels.method]
    if not design_factors:
        return rows, factors, []
    options = report_labels.options
    layout = choose_layout(rows, design_factors, options.x, options.colour, options.panel)
    by_priority = [layout.x, *filter(None, [layout.colour]), *layout.panels, *layout.held_factors]
    # Hold factors with so many levels that no table could show them first, then minor ones.
    unshowable = [name for name in by_priority if rows[name].nunique() > MAX_ENTRIES]
    for name in [*unshowable, *reversed(by_priority)]:
        if len(rows) > MAX_ENTRIES:
            rows = rows[rows[name] == rows[name].iloc[0]]
    by_priority = [name for name in by_priority if rows[name].nunique() > 1]

    across = [report_labels.method] if report_labels.method in factors else []
    for name in by_priority:
        column_count = math.prod(rows[other].nunique() for other in (*across, name))
        leaves_rows = len(set(by_priority) - {*across, name}) > 0
        if column_count <= MAX_COLUMNS and leaves_rows:
            across.append(name)
    # The factor on the figure's axis changes fastest, whichever side it is on.
    across.sort(key=lambda name: name == layout.x)
    return rows, [name for name in reversed(by_priority) if name not in across], across


def _select_digit_count(
    rows: pd.DataFrame, measures: Sequence[str], report_labels: ReportLabels
) -> int:
    """Return enough decimals to show the first digit of the median positive Monte Carlo SE."""
    errors = pd.concat(rows[f"{report_labels.results.column(name)}_mcse"] for name in measures)
    errors = errors[errors.between(10.0**-MAX_DIGITS, math.inf, inclusive="left")]
    if errors.empty:
        return MIN_DIGITS
    return max(math.ceil(-math.log10(errors.median())), MIN_DIGITS)
