"""Answers to `solve`: the smallest sample, test or reliability at which a measure meets a bound."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from irtsim.arrays import Floats
from irtsim.errors import InputError
from irtsim.options import parse
from irtsim.plots.labels import Labels
from irtsim.study.performance_measures import REJECTION_RATES
from irtsim.study.spec.result_queries import Question
from irtsim.study.summaries.crossing import MarginCurve, Status
from irtsim.study.summaries.hypotheses import get_significance_level
from irtsim.study.summaries.intervals import POSITIVE, RATES, SIGNED
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.row_grouping import get_group_codes
from irtsim.study.summaries.solution_curves import Curves, build_curves, get_label_columns
from irtsim.study.summaries.solution_text import Answer, describe_answer, describe_cases

type Transform = Callable[[Floats], Floats]
_QUESTION_DTYPES = {"question": "Int64"} | dict.fromkeys(
    ("for", "quantity", "measure", "bound"), "str"
)
_ANSWER_DTYPES = (
    dict.fromkeys(("estimate", "low", "high", "smallest_level"), "float")
    | {"status": "str", "type_i_error": "float"}
    | dict.fromkeys(("is_inflated", "is_per_item", "is_rescaled"), "boolean")
    | dict.fromkeys(("n_failed", "n_attempted", "n_cases_left_out"), "Int64")
    | dict.fromkeys(("left_out_as", "message"), "str")
)


def read_questions(results: StudyResults) -> list[Question]:
    return [parse(Question, entry) for entry in results.provenance.get("solve", ())]


def compute_solutions(performance: pd.DataFrame, results: StudyResults) -> pd.DataFrame:
    """Return a row for each question, and each combination of the factors that it is not for."""
    tables = []
    for number, question in enumerate(read_questions(results), start=1):
        try:
            table = _solve_cases(question, build_curves(question, performance, results), results)
        except InputError as error:
            message = f"This cannot be answered: {str(error).removesuffix('.')}"
            message += "" if message.endswith("?") else "."
            table = pd.DataFrame({"status": [Status.UNANSWERED.value], "message": message})
        values = (number, question.factor, question.quantity, question.measure, question.bound_text)
        columns = map(results.column, _QUESTION_DTYPES)
        tables.append(table.assign(**dict(zip(columns, values, strict=True))))
    question_dtypes, answer_dtypes = (
        {results.column(name): dtype for name, dtype in dtypes.items()}
        for dtypes in (_QUESTION_DTYPES, _ANSWER_DTYPES)
    )
    table = pd.concat(tables or [pd.DataFrame()], ignore_index=True)
    labels = [name for name in get_label_columns(results) if name in table]
    table = table.reindex(columns=[*question_dtypes, *labels, *answer_dtypes])
    return table.astype(question_dtypes | answer_dtypes)


def format_solutions(results: StudyResults) -> str:
    """Return the stored answers as terminal lines, with each question in the study file's keys."""
    table, lines = results.frame("solutions"), []
    labels = Labels(results.provenance.get("figures", {}).get("labels"))
    for number, question in enumerate(read_questions(results), start=1):
        subject = " of ".join(filter(None, [question.measure, question.quantity]))
        if selection := question.get_selection():
            pairs = (f"{name}={','.join(map(str, levels))}" for name, levels in selection.items())
            subject += f" ({'; '.join(pairs)})"
        lines.append(f"Smallest {question.factor} with {subject} {question.bound_text}:")
        rows = table[table[results.column("question")] == number]
        lines += (f"  {line}" for line in describe_cases(question, rows, results, labels))
    return "\n".join(lines)


def _solve_cases(question: Question, curves: Curves, results: StudyResults) -> pd.DataFrame:
    points = _add_margins(question, curves.points)
    case = get_group_codes(curves.labels, list(curves.labels.columns))
    order = np.lexsort((points["level"], case))
    case_indices = np.split(order, np.flatnonzero(np.diff(case[order])) + 1)
    labels = curves.labels.iloc[[indices[0] for indices in case_indices]].reset_index(drop=True)
    columns = {str(name): column.to_numpy() for name, column in points.items()}
    records = [
        _solve_case(
            question,
            {name: values[indices] for name, values in columns.items()},
            get_significance_level(results.studies[study]),
        )
        for indices, study in zip(case_indices, labels["study"], strict=True)
    ]
    answers = pd.DataFrame(records).assign(
        n_cases_left_out=curves.left_out_count, left_out_as=curves.exclusion
    )
    return labels.join(answers.rename(columns=results.column))


def _solve_case(
    question: Question, points: dict[str, Any], significance_level: float
) -> dict[str, Any]:
    """Return one row of the table. `points` has an array for each column, in order of level."""
    has_result = ~np.isnan(points["margin"])
    usable = {name: values[has_result] for name, values in points.items()}
    levels = usable["level"]
    transform, inverse = _get_factor_transforms(question)
    sizes = levels / (1 - levels) if question.factor == "target_rho" else levels
    crossing = MarginCurve(
        transform(levels), sizes, usable["margin"], usable["margin_lower"], usable["margin_upper"]
    ).find_crossing()
    is_per_item = bool(usable["is_per_item"].any())
    if is_per_item and crossing.status == Status.FOUND and np.isnan(crossing.low):
        # No level is shown to miss the bound, so an estimate would follow the items' noise alone.
        crossing = replace(crossing, status=Status.BRACKETED, estimate=np.nan)
    estimate, low, high = inverse(np.array([crossing.estimate, crossing.low, crossing.high]))
    crossing = replace(crossing, estimate=estimate, low=low, high=high)
    answer = Answer(question, crossing, points, usable, significance_level)
    record = {
        "estimate": estimate,
        "low": low,
        "high": high,
        "smallest_level": np.nan if crossing.index is None else levels[crossing.index],
        "status": crossing.status.value,
        "is_per_item": is_per_item,
        "is_rescaled": points["is_rescaled"].any(),
        "n_failed": points["n_failed"].sum(),
        "n_attempted": points["n_attempted"].sum(),
        "message": describe_answer(answer),
    }
    if indices := answer.type_i_error_indices:
        record |= {name: usable[name][indices].max() for name in ("type_i_error", "is_inflated")}
    return record


def _add_margins(question: Question, points: pd.DataFrame) -> pd.DataFrame:
    """Add the `margin` of `MarginCurve`, and its limits `margin_lower` and `margin_upper`."""
    transform = _get_measure_transform(question, points["value"].to_numpy())
    sign = 1 if question.at_most is None else -1
    with np.errstate(divide="ignore"):
        transformed = transform(points[["value", "lower", "upper"]].to_numpy(float).T)
    margin, *limits = sign * (transformed - transform(np.array(question.bound)))
    lower, upper = limits[::sign]
    is_saturated = points["is_saturated"].to_numpy()
    margin = np.where(is_saturated, np.where(margin >= 0, np.inf, -np.inf), margin)
    return points.assign(
        margin=margin,
        margin_lower=np.minimum(np.where(np.isnan(lower), -np.inf, lower), margin),
        margin_upper=np.maximum(np.where(np.isnan(upper), np.inf, upper), margin),
    )


def _get_measure_transform(question: Question, values: Floats) -> Transform:
    """Return a scale on which the measure is nearly linear in the transformed factor."""
    if question.quantity is None:
        return lambda rho: logit(np.clip(rho, 1e-9, 1 - 1e-9))
    if question.measure in RATES:
        return lambda rate: ndtri(np.clip(rate, 0, 1))
    is_positive = question.bound > 0 and not (values <= 0).any()
    if question.measure in POSITIVE or (
        is_positive and question.measure not in (*SIGNED, "rms_bias")
    ):
        return lambda value: np.log(np.maximum(value, 0))
    return lambda value: value


def _get_factor_transforms(question: Question) -> tuple[Transform, Transform]:
    """Return the scale of the question's factor, and its inverse."""
    if question.factor == "target_rho":
        return logit, expit
    if question.factor == "n_persons" and question.measure in REJECTION_RATES:
        return np.sqrt, np.square  # The probit of a z test's power is linear in √N.
    return np.log, np.exp
