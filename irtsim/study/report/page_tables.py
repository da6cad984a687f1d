"""Serialise a table for the page: its first rows as text, and all as JSON for page_data.js."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype

from irtsim.plots.labels import is_numeric_column
from irtsim.study.performance_measures import MEASURES
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.parts import Table
from irtsim.study.spec.factors import UNCALIBRATED
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.text import escape_csv, format_rows, select_shown_columns

MAX_VALUES = 600_000
"""Maximum number of values in one table. Later tables get fewer once the page's budget is spent."""
MIN_ROWS = 1000
"""Number of rows that a table may hold even when the page's budget is spent."""
MAX_UNWRAPPED_LENGTH = 45
MAX_PHRASED_LEVELS = 300
_MAX_EXACT_INTEGER = 2**53
_YES_NO = frozendict({True: "yes", False: "no"})
_LABEL_COLUMNS = (
    *("study", "n_persons", "analysis", "method", "quantity", "is_null", "index", "arm", "group"),
    *("metric", "arm_a", "arm_b", "method_a", "method_b", "measure", "term", "table", "question"),
)


def serialise_table(
    table: Table, labels: ReportLabels, value_budget: int, directory_name: str
) -> dict[str, Any]:
    """Return the template's variables for `table`, cut to `value_budget` values.

    `directory_name` is the results' subdirectory that has the complete table as CSV.
    """
    results, full_frame, caption = labels.results, table.frame, table.caption
    filled_column_count = max(int(full_frame.notna().any().sum()), 1)
    frame = full_frame.head(max(min(value_budget, MAX_VALUES) // filled_column_count, MIN_ROWS))
    if len(frame) < len(full_frame):
        caption += (
            f" The page holds {len(frame):,} of its {len(full_frame):,} rows; "
            f"{directory_name}/{table.name}.csv has them all."
        )
    shown_names = [
        name
        for name in select_shown_columns(frame)
        if name in results.factor_columns or not _is_redundant(name, full_frame)
    ]
    for name in ("n_persons", "quantity"):
        if name in shown_names and len(frame) > 1 and full_frame[name].nunique(dropna=False) == 1:
            shown_names.remove(name)
            caption += f" In every row, {_format_title(name, labels)} is {frame[name].iloc[0]}."

    first_rows = frame.head(table.max_rows)
    is_uncalibrated = _mask_uncalibrated(frame, results)
    if is_uncalibrated.any():
        targets = first_rows["target_rho"].astype(object)
        targets = targets.mask(is_uncalibrated[: len(first_rows)], UNCALIBRATED)
        first_rows = first_rows.assign(target_rho=targets)
        if "target_rho" not in shown_names:
            shown_names.insert(0, "target_rho")

    flag_name = results.column("is_null")
    if flag_name in frame and is_bool_dtype(frame[flag_name]):
        first_rows = first_rows.assign(**{flag_name: first_rows[flag_name].map(dict(_YES_NO))})

    exact_names = [*results.exact_columns, *table.exact]
    columns = {name: _serialise_column(frame, name, exact_names, labels) for name in frame.columns}
    if "target_rho" in columns:
        columns["target_rho"]["uncalibratedRows"] = np.flatnonzero(is_uncalibrated).tolist()
    return {
        "caption": caption,
        "header": [columns[name]["title"] for name in shown_names],
        "styles": [columns[name]["style"] for name in shown_names],
        "rows": format_rows(first_rows, shown_names, exact_names),
        "row_count": len(full_frame),
        "value_count": len(frame) * filled_column_count,
        "data": {
            "name": table.name,
            "length": len(frame),
            "columns": list(columns.values()),
            "order": [frame.columns.get_loc(name) for name in shown_names],
            "searchColumns": list(_build_search_columns(frame, labels)),
            "isPlain": table.plain,
        },
    }


def _is_redundant(name: str, frame: pd.DataFrame) -> bool:
    """Whether column `name` is constant at its usual value, or repeats another column."""
    if name in ("study", "analysis", "question"):
        return frame[name].nunique() == 1
    usual_values = {"n_forms": 1, "share": 1, "before_generate": False}
    if name in usual_values:
        return list(frame[name].dropna().unique()) == [usual_values[name]]
    if name in ("n_values", "n_values_lost") and "n_used" in frame:
        return bool((frame["n_values"] == frame["n_used"]).all())
    if name in ("n_truths", "n_intervals", "n_tests"):
        return not frame[name].any()
    return False


def _format_title(name: str, labels: ReportLabels) -> str:
    short_name = str(name).removeprefix("simulate.").replace("latent_params.", "")
    return labels.options.labels.get(name) or short_name.replace("_", " ").replace(".", " ")


def _mask_uncalibrated(frame: pd.DataFrame, results: StudyResults) -> np.typing.NDArray[np.bool_]:
    """Mark the rows whose null target_rho stands for the level `uncalibrated`."""
    if not {"study", "target_rho"} <= set(frame.columns):
        return np.zeros(len(frame), bool)
    study_names = [
        name
        for name, study in results.studies.items()
        if None in study["factors"].get("target_rho", ())
    ]
    is_solved_for = frame.get(results.column("for")) == "target_rho"
    has_no_target = (frame["study"].isin(study_names) & frame["target_rho"].isna()).to_numpy(bool)
    return has_no_target & ~np.asarray(is_solved_for, bool)


def _serialise_column(
    frame: pd.DataFrame, name: str, exact_names: Collection[str], labels: ReportLabels
) -> dict[str, Any]:
    results, column, error_name = labels.results, frame[name], f"{name}_mcse"
    is_factor = name in results.factor_columns
    fields: dict[str, Any] = {
        "name": escape_csv(name),
        "title": _format_title(name, labels),
        "style": _get_css_class(column),
        "isRounded": is_float_dtype(column) and name not in exact_names,
        "isLabel": is_factor or name in map(results.column, _LABEL_COLUMNS),
        "errorIndex": frame.columns.get_loc(error_name) if error_name in frame else None,
    }
    method_names = map(results.column, ("method", "method_a", "method_b"))
    if is_factor or name == "n_persons":
        fields["phrases"] = _list_phrases(column, name, labels)
        fields["proseTitle"] = labels.format_title(name)
    elif name == results.column("measure"):
        fields["phrases"] = [(text, labels.format_measure(text)) for text in _list_texts(column)]
    elif name == results.column("term"):
        fields["phrases"] = [(text, labels.format_title(text)) for text in _list_texts(column)]
    elif name in method_names:
        fields["phrases"] = _list_phrases(column, labels.method, labels)
    elif measure := next((key for key in MEASURES if results.column(key) == name), None):
        fields["proseTitle"] = labels.format_measure(measure)
    fields |= _encode_values(column)
    if name == results.column("is_null") and is_bool_dtype(column):
        fields["title"] = "null is true"
        fields["csvTexts"] = dict(enumerate(fields["texts"]))
        fields["texts"] = [_YES_NO[text == "True"] for text in fields["texts"]]
        fields["phrases"] = [("yes", "null true"), ("no", "null false")]
    return fields


def _list_texts(column: pd.Series) -> list[str]:
    return list(map(str, column.dropna().unique()))


def _list_phrases(column: pd.Series, factor: str, labels: ReportLabels) -> list[tuple[object, str]]:
    """Pair each level in `column`, as the script reads it, with the prose's words for it."""
    levels = column.dropna().unique().tolist()
    if len(levels) > MAX_PHRASED_LEVELS:
        return []
    keys = (
        _encode_numbers(np.array(levels, float)) if is_numeric_column(column) else map(str, levels)
    )
    phrases = (labels.format_combination([factor], [level]) for level in levels)
    return list(zip(keys, phrases, strict=True))


def _build_search_columns(frame: pd.DataFrame, labels: ReportLabels) -> Iterator[dict[str, Any]]:
    """Yield a hidden column with the prose's words for each row's quantity, if `frame` has one.

    Its `measures` give each measure's column index, and its figure's title for each quantity.
    """
    key_names = ["study", "analysis", "quantity"]
    if not set(key_names) <= set(frame.columns) or frame.empty:
        return
    codes, keys = pd.MultiIndex.from_frame(frame[key_names].astype("str").fillna("")).factorize()
    simulations = {name for name, study in labels.results.studies.items() if study["simulate"]}
    texts = [labels.format_quantity(*key) if key[0] in simulations else "" for key in keys]
    view_titles = [
        {
            "index": frame.columns.get_loc(name),
            "titles": [
                labels.format_view(View._make([*key, measure])) if text else ""
                for key, text in zip(keys, texts, strict=True)
            ],
        }
        for measure in MEASURES
        if (name := labels.results.column(measure)) in frame
    ]
    yield {"texts": texts, "values": codes.tolist(), "measures": view_titles}


def _get_css_class(column: pd.Series) -> str:
    if is_numeric_column(column):
        return "number"
    max_length = max(map(len, _list_texts(column)), default=0)
    return "prose" if max_length > MAX_UNWRAPPED_LENGTH else ""


def _encode_values(column: pd.Series) -> dict[str, Any]:
    """Encode numbers as they are, and anything else as indices into its distinct texts."""
    if column.isna().all():
        return {"texts": [], "values": []}
    if is_numeric_column(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if is_float_dtype(column) or np.nanmax(np.abs(values)) < _MAX_EXACT_INTEGER:
            return {"values": _encode_numbers(values)}
    codes, distinct_values = pd.factorize(column)
    texts = list(map(str, distinct_values))
    csv_texts = {code: escape_csv(text) for code, text in enumerate(texts)}
    csv_texts = {code: text for code, text in csv_texts.items() if text != texts[code]}
    return {"texts": texts, "csvTexts": csv_texts, "values": codes.tolist()}


def _encode_numbers(values: np.typing.NDArray[np.float64]) -> list[object]:
    """Return JSON values: integers without ".0", infinities as text, and NaN as None."""
    encoded = values.astype(object)
    is_integer = np.abs(values) < _MAX_EXACT_INTEGER
    is_integer[is_integer] = values[is_integer] % 1 == 0
    encoded[is_integer] = values[is_integer].astype(np.int64).astype(object)
    encoded[np.isposinf(values)] = "Infinity"
    encoded[np.isneginf(values)] = "-Infinity"
    encoded[np.isnan(values)] = None
    return list(encoded)
