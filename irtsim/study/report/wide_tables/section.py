"""The section "Tables for a paper": the study file's tables, and one for each headline measure."""

from collections.abc import Collection, Sequence

import pandas as pd

from irtsim.errors import InputError
from irtsim.options import parse
from irtsim.plots.labels import fill_null_levels
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_selection import list_varying_factors
from irtsim.study.report.parts import Part, Section, Wide, format_list
from irtsim.study.report.wide_tables.defaults import plan_default_tables
from irtsim.study.report.wide_tables.entries import get_measure_titles, specify_measure
from irtsim.study.report.wide_tables.latex import format_latex
from irtsim.study.report.wide_tables.layout import build_grid
from irtsim.study.report.wide_tables.word import format_html
from irtsim.study.spec.result_queries import WideTable
from irtsim.study.summaries.rivals import QUANTITY
from irtsim.study.summaries.selection import select_performance

MAX_UNFOLDED_ROWS = 40


def build_wide_section(
    report_labels: ReportLabels,
    performance: pd.DataFrame,
    headlines: Sequence[View],
    headline_performance: pd.DataFrame,
    used_names: Collection[str],
) -> Section:
    """Tabulate the study file's `tables` from `performance`, and `headlines` from their own table.

    Default tables avoid `used_names`, the names of the other files in exhibits/.
    """
    requests = [
        parse(WideTable, entry) for entry in report_labels.results.provenance.get("tables", ())
    ]
    parts: list[Part] = []
    tabulated = set[View]()
    for request in requests:
        try:
            rows = _select_rows(request, performance, report_labels)
            parts.append(_build_table(request, rows, performance, report_labels))
        except InputError as error:
            parts.append(f"The table {request.name} cannot be made: {error}")
            continue
        if not request.where and not request.method:
            sources = rows[QUANTITY].drop_duplicates().to_numpy()
            tabulated |= {View._make([*key, name]) for key in sources for name in request.measure}

    remaining = [view for view in headlines if view not in tabulated]
    used_names = [*used_names, *(request.name for request in requests)]
    for request, rows in plan_default_tables(
        remaining, headline_performance, used_names, report_labels
    ):
        parts.append(
            _build_table(request, rows, headline_performance, report_labels, can_fold=True)
        )
    return Section("Tables for a paper", parts)


def _select_rows(
    request: WideTable, performance: pd.DataFrame, report_labels: ReportLabels
) -> pd.DataFrame:
    rows = select_performance(request, request.quantity, performance, report_labels.results)
    counts = {
        "study": rows["study"].nunique(),
        "analysis": rows.groupby("quantity")["analysis"].nunique().max(),
    }
    for name, count in counts.items():
        if count > 1:
            choices = format_list(rows[name].unique())
            raise InputError(f"{count} have that quantity; say which `{name}`: {choices}")
    return rows


def _build_table(
    request: WideTable,
    rows: pd.DataFrame,
    performance: pd.DataFrame,
    report_labels: ReportLabels,
    *,
    can_fold: bool = False,
) -> Wide:
    grid = build_grid(request, rows, report_labels)
    caption = request.caption or _format_caption(request, rows, performance, report_labels)
    return Wide(
        request.name,
        caption,
        format_html(grid),
        format_latex(grid, caption, request.name),
        grid.note,
        len(grid.label_titles),
        folded=caption if can_fold and len(grid.rows) > MAX_UNFOLDED_ROWS else "",
    )


def _format_caption(
    request: WideTable, rows: pd.DataFrame, performance: pd.DataFrame, report_labels: ReportLabels
) -> str:
    """Name the measures, the quantities, the factors that vary, and the levels that are fixed."""
    study = rows["study"].iloc[0]
    caption = _format_subject(request, rows, report_labels)
    if rows["analysis"].nunique() == 1:
        caption += report_labels.format_source(study, rows["analysis"].iloc[0])

    if factors := list_varying_factors(rows, study, report_labels):
        caption += f", by {format_list(list(map(report_labels.format_factor, factors)))}"
    study_factors = list_varying_factors(
        performance[performance["study"] == study], study, report_labels
    )
    fixed = [
        name
        for name in dict.fromkeys([*study_factors, "n_persons"])
        if name not in factors and (name in request.where or rows[name].notna().any())
    ]
    if not fixed:
        return f"{caption}."
    fixed_levels = fill_null_levels(rows.head(1), fixed)[fixed].to_numpy(object)[0]
    return f"{caption} ({report_labels.format_combination(fixed, fixed_levels)})."


def _format_subject(request: WideTable, rows: pd.DataFrame, report_labels: ReportLabels) -> str:
    """Return such as "Bias and RMSE of the items' slopes", or one measure's figure title."""
    sources = rows[QUANTITY].drop_duplicates("quantity").to_numpy()
    if len(sources) == len(request.measure) == 1:
        measure = specify_measure(request.measure[0], rows, report_labels)
        return report_labels.format_view(View._make([*sources[0], measure]))
    first_title, *other_titles = get_measure_titles(request, rows, report_labels).values()
    measures = format_list([first_title, *map(report_labels.to_sentence_case, other_titles)])
    quantities = [report_labels.format_quantity(*source) for source in sources]
    return f"{measures} of {format_list(quantities)}"
