"""The entries of a wide table, and the footnotes that say what they rest on and leave out."""

from collections.abc import Iterator

import pandas as pd

from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_selection import describe_losses, get_lost_shares
from irtsim.study.report.wide_tables.grid import Entry
from irtsim.study.spec.result_queries import WideTable
from irtsim.study.summaries.rivals import QUANTITY
from irtsim.study.text_formatting import format_count

NO_VALUE = "–"
LOSS_MARK = "†"
NULL_MARK = "‡"
_MAX_FIXED_POINT = 1e6
_SHARE_TOLERANCE = 1e-12


def specify_measure(measure: str, rows: pd.DataFrame, report_labels: ReportLabels) -> str:
    """Return `power` or `type_i_error` for a rejection rate that is one throughout `rows`."""
    if measure != "rejection_rate" or measure in report_labels.options.labels:
        return measure
    is_null = _get_null_flags(rows, report_labels)
    if is_null.isna().any() or is_null.nunique() != 1:
        return measure
    return "type_i_error" if is_null.all() else "power"


def get_measure_titles(
    request: WideTable, rows: pd.DataFrame, report_labels: ReportLabels
) -> dict[str, str]:
    """Return the title of each measure of `request`. No two of them are the same."""
    titles = {}
    for name in request.measure:
        specific_name = specify_measure(name, rows, report_labels)
        is_requested = specific_name in request.measure
        titles[name] = report_labels.format_measure(name if is_requested else specific_name)
    return titles


def format_entries(
    request: WideTable, rows: pd.DataFrame, measure: str, report_labels: ReportLabels
) -> Iterator[Entry]:
    """Yield the entry of `measure` for each of `rows`."""
    get_column = report_labels.results.column
    has_loss = get_lost_shares(rows, measure) > _SHARE_TOLERANCE
    has_loss |= rows["_lost_item_count"].to_numpy(float) > 0
    has_loss &= _mask_applicable(rows, measure, report_labels).to_numpy(bool)
    has_null_mark = rows[get_column("is_null")].fillna(False) & (
        measure == "rejection_rate" and _mixes_hypotheses(rows, report_labels)
    )
    values, errors = rows[get_column(measure)], rows[f"{get_column(measure)}_mcse"]
    for value, mcse, is_lost, is_null in zip(values, errors, has_loss, has_null_mark, strict=True):
        marks = LOSS_MARK if is_lost else ""
        if pd.isna(value):
            yield Entry(NO_VALUE, marks=marks)
            continue
        if is_null:
            marks += NULL_MARK
        has_mcse = request.mcse and pd.notna(mcse)
        mcse_text = f"({_format_number(mcse, request.digits)})" if has_mcse else ""
        yield Entry(_format_number(value, request.digits), mcse_text, marks)


def format_note(request: WideTable, rows: pd.DataFrame, report_labels: ReportLabels) -> str:
    min_count, max_count = rows["n_attempted"].min(), rows["n_attempted"].max()
    count_range = f"{min_count:,} to " if min_count < max_count else ""
    sentences = [f"Each condition has {count_range}{format_count(max_count, 'replication')}."]
    if request.mcse:
        sentences.append("Monte Carlo standard errors are in brackets.")
    if "rejection_rate" in request.measure and _mixes_hypotheses(rows, report_labels):
        sentences.append(f"{NULL_MARK} Type I error rate: the null hypothesis is true.")
        if _get_null_flags(rows, report_labels).notna().all():
            sentences.append("The other rejection rates are power.")
    if loss_sentences := list(_describe_losses(request, rows, report_labels)):
        sentences += [LOSS_MARK, *loss_sentences]
    return " ".join(sentences)


def _describe_losses(
    request: WideTable, rows: pd.DataFrame, report_labels: ReportLabels
) -> Iterator[str]:
    """Yield what each quantity lost, naming it and its measure only where others differ."""
    groups = rows.groupby(QUANTITY, sort=False)
    for key, quantity_rows in groups:
        texts = {
            name: describe_losses(quantity_rows[is_applicable], name)
            for name in request.measure
            if (is_applicable := _mask_applicable(quantity_rows, name, report_labels)).any()
        }
        views = {name: View._make([*key, name]) for name in texts}
        if len(set(texts.values())) > 1:
            yield from (
                f"{report_labels.format_view(views[n])}: {t}" for n, t in texts.items() if t
            )
        elif any(texts.values()):
            name, text = texts.popitem()
            subject = report_labels.format_quantity(*views[name][:3], with_unit=False)
            yield f"For {subject}: {text}" if groups.ngroups > 1 else text


def _mask_applicable(rows: pd.DataFrame, measure: str, report_labels: ReportLabels) -> pd.Series:
    """Mark the rows that have `measure`, or lack it because every replication failed."""
    return rows[report_labels.results.column(measure)].notna() | (rows["n_used"] == 0)


def _get_null_flags(rows: pd.DataFrame, report_labels: ReportLabels) -> pd.Series:
    """Return `is_null` for the rows that have a rejection rate."""
    return rows.loc[rows["rejection_rate"].notna(), report_labels.results.column("is_null")]


def _mixes_hypotheses(rows: pd.DataFrame, report_labels: ReportLabels) -> bool:
    """Whether some rejection rates in `rows` are Type I error rates that no title calls so."""
    has_null = bool(_get_null_flags(rows, report_labels).any())
    return has_null and specify_measure("rejection_rate", rows, report_labels) == "rejection_rate"


def _format_number(value: float, digits: int) -> str:
    text = f"{value:z.{digits}f}" if abs(value) < _MAX_FIXED_POINT else f"{value:.2e}"
    return text.replace("-", "−")
