"""The answers to `solve` in sentences, for the table, the report and the terminal."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtsim.arrays import Floats
from irtsim.plots.labels import Labels, fill_null_levels
from irtsim.study.spec.result_queries import Question
from irtsim.study.summaries.crossing import Crossing, Status
from irtsim.study.summaries.hypotheses import get_built_in_analysis
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.solution_curves import Exclusion, get_label_columns
from irtsim.study.text_formatting import format_count, join_with_and

MAX_LISTED_CASES = 8
_STATUS_PHRASES = frozendict(
    {
        Status.BRACKETED: "the levels give a range but no estimate",
        Status.BELOW_GRID: "the smallest level with a result meets the bound",
        Status.ABOVE_GRID: "no level meets the bound",
        Status.NO_RESULT: "no level has a result",
    }
)
_EXCLUSION_PHRASES = frozendict(
    {
        Exclusion.NULL: "the null hypothesis is true",
        Exclusion.NON_NULL: "the null hypothesis is false",
        Exclusion.RESCALED: "a target reliability rescales the slopes at each length",
    }
)


@dataclass(frozen=True)
class Answer:
    """One case of a question. The crossing is on the factor's own scale."""

    question: Question
    crossing: Crossing
    points: Mapping[str, Any]
    """An array for each column of `Curves.points`, in order of level."""
    usable_points: Mapping[str, Any]
    """The points that have a result. The crossing's indices refer to these."""
    significance_level: float

    @property
    def levels(self) -> Floats:
        return np.asarray(self.usable_points["level"])

    @property
    def type_i_error_indices(self) -> list[int]:
        """Of the levels on either side of the answer, those that have a Type I error rate."""
        if (index := self.crossing.index) is None:
            return []
        rates = self.usable_points["type_i_error"]
        return [i for i in range(max(index - 1, 0), index + 1) if not np.isnan(rates[i])]

    def format_level(self, level: float) -> str:
        return _format_level(level, self.question.factor)

    def format_with_unit(self, level: float) -> str:
        return _add_unit(self.format_level(level), self.question.factor)


def round_up(level: Any) -> Any:
    """Return the smallest whole number that is not below `level`, apart from rounding error."""
    return np.ceil(level - 1e-6)


def _format_level(level: float, factor: str) -> str:
    if factor != "target_rho":
        return f"{round_up(level):,.0f}"
    # A level of the study, such as 0.9995, keeps its digits. An interpolated value has three.
    return f"{level if math.isclose(level, round(level, 5)) else round(level, 3):g}"


def _add_unit(text: str, factor: str) -> str:
    if factor == "target_rho":
        return f"a target reliability of {text}"
    unit = factor.removeprefix("n_")
    return f"{text} {unit.removesuffix('s') if text == '1' else unit}"


def describe_answer(answer: Answer) -> str:
    """Return the answer, and then each fact that qualifies it."""
    sentences = [
        *_describe_crossing(answer),
        *_describe_hypotheses(answer),
        *_describe_precision(answer),
        *_describe_losses(answer),
    ]
    return " ".join(sentence[0].upper() + sentence[1:] for sentence in sentences)


def _describe_crossing(answer: Answer) -> Iterator[str]:
    crossing, levels, name = answer.crossing, answer.levels, answer.format_with_unit
    match crossing.status:
        case Status.FOUND:
            low, high = _format_limits(answer)
            interval = "" if low == high else f" (95% interval: {low} to {high})"
            yield f"{name(crossing.estimate)}{interval}."
        case Status.BRACKETED:
            interval = _add_unit(" to ".join(_format_limits(answer)), answer.question.factor)
            yield f"No estimate (95% interval: {interval})."
        case Status.BELOW_GRID:
            yield f"The bound is met at {name(levels[0])}, the smallest level with a result."
            if crossing.is_within_noise:
                yield (
                    "It is met there only within Monte Carlo error: the 95% interval extends "
                    f"to {_format_limits(answer)[1]}."
                )
        case Status.ABOVE_GRID:
            values = answer.usable_points["value"]
            best = values.argmax() if answer.question.at_most is None else values.argmin()
            yield (
                f"No level up to {name(levels[-1])} meets the bound. "
                f"The closest value is {values[best]:.3g}, at {name(levels[best])}."
            )
            if crossing.is_within_noise:
                yield (
                    "The miss is within Monte Carlo error: the 95% interval starts "
                    f"{'' if np.isnan(crossing.low) else 'at '}{_format_limits(answer)[0]}."
                )
        case _:
            yield "No level has a result."
    if crossing.later_miss_index is not None:
        yield f"The bound is missed again at {name(levels[crossing.later_miss_index])}."


def _format_limits(answer: Answer) -> tuple[str, str]:
    low, high, name = answer.crossing.low, answer.crossing.high, answer.format_level
    return (
        f"below {name(answer.levels[0])}" if math.isnan(low) else name(low),
        f"above {name(answer.levels[-1])}" if math.isnan(high) else name(high),
    )


def _describe_hypotheses(answer: Answer) -> Iterator[str]:
    points = answer.usable_points
    if points["is_null"].any():
        yield (
            "The tested effect is 0 here. If that is the null hypothesis, this rate is a Type I "
            "error rate and not power."
        )
    elif indices := answer.type_i_error_indices:
        rates = [
            f"{points['type_i_error'][i]:.3f} at {answer.format_with_unit(answer.levels[i])}"
            for i in indices
        ]
        clause = (
            f"the {points['rate_name'][indices[0]]} is {join_with_and(rates)} "
            f"(nominal {answer.significance_level:g})"
        )
        if points["is_inflated"][indices].any():
            yield f"Caution: {clause}. It is inflated, so this is not the power of a valid test."
        else:
            yield f"{clause}."
    elif points["is_power"].any() and answer.crossing.index is not None:
        yield "The Type I error rate is unknown, as no null condition matches this case."


def _describe_precision(answer: Answer) -> Iterator[str]:
    crossing, points = answer.crossing, answer.usable_points
    if np.isnan(points["lower"][np.isfinite(points["value"])]).any():
        yield "Some levels have too few results for a Monte Carlo error."
    if not crossing.index:
        return
    segment = slice(crossing.index - 1, crossing.index + 1)
    levels = answer.levels[segment]
    advice = (
        f"Add a level between {join_with_and([answer.format_level(level) for level in levels])}."
    )
    is_infinite = np.isinf(points["margin"][segment])
    if is_infinite.any():
        value, level = points["value"][segment][is_infinite][-1], levels[is_infinite][-1]
        yield f"A value of {value:g}, at {answer.format_with_unit(level)}, cannot be interpolated."
        yield advice
    elif crossing.status == Status.BRACKETED:
        yield "Monte Carlo error could explain every miss of the bound. Add replications."
    elif crossing.is_curvature_unknown:
        yield "The levels are too far apart or too few to show how the curve bends between them."
        yield advice


def _describe_losses(answer: Answer) -> Iterator[str]:
    points = answer.points
    missing_levels = points["level"][np.isnan(points["margin"])]
    if len(missing_levels) and len(answer.levels):
        listed = join_with_and([answer.format_level(level) for level in missing_levels])
        yield f"There is no result at {_add_unit(listed, answer.question.factor)}."
    failed, attempted = points["n_failed"], points["n_attempted"]
    if failed.any():
        unit = "replication" if answer.question.quantity else "form"
        worst = (failed / np.maximum(attempted, 1)).argmax()
        yield (
            f"This leaves out {failed.sum():,} of "
            f"{format_count(attempted.sum(), unit)}, which failed "
            f"({failed[worst]:,} of {attempted[worst]:,} "
            f"at {answer.format_with_unit(points['level'][worst])})."
        )
    if lost_count := points["n_values_lost"].sum():
        yield f"Replications that otherwise worked lack {format_count(lost_count, 'single value')}."


def describe_cases(
    question: Question, rows: pd.DataFrame, results: StudyResults, labels: Labels
) -> list[str]:
    """Return a line for each of a question's `rows` of `solutions`, or a summary of many."""
    factors = _find_varying_labels(question, rows, results)
    if len(rows) > MAX_LISTED_CASES:
        lines = [" ".join(_summarise_cases(question, rows, results))]
    elif factors:
        lines = []
        for row in fill_null_levels(rows, factors).to_dict("records"):
            case = _format_case(row, _select_case_factors(row, factors, results), results, labels)
            lines.append(f"With {case}: {labels.to_sentence_case(row['message'])}")
    else:
        lines = list(rows["message"])
    return [*lines, *_describe_scope(rows, results)]


def _select_case_factors(
    row: Mapping[Any, Any], factors: list[str], results: StudyResults
) -> list[str]:
    """Return `factors`, without those that the row's built-in analysis does not depend on."""
    study = results.studies[row["study"]]
    if not study["simulate"] or not get_built_in_analysis(study, row.get("analysis", "")):
        return factors
    return [name for name in factors if name not in study["simulate"].get("unseen", ())]


def _format_case(
    row: Mapping[Any, Any], columns: list[str], results: StudyResults, labels: Labels
) -> str:
    """Such as "2PL, 20 items, method sum". A series' name alone would not say what it names."""
    nouns = {results.column(name): name for name in ("study", "analysis", "method", "arm", "group")}
    return ", ".join(
        f"{nouns[name]} {labels.format_level(row[name], name)}"
        if name in nouns
        else labels.format_combination([name], [row[name]])
        for name in columns
    )


def _find_varying_labels(
    question: Question, rows: pd.DataFrame, results: StudyResults
) -> list[str]:
    """Return the columns that tell a question's `rows` of `solutions` apart.

    If cases were left out, the factors and the method are needed to tell the rest from those.
    """
    names = [name for name in get_label_columns(results) if name in rows]
    required = set[str]()
    if rows[results.column("left_out_as")].notna().any():
        required = {name for study in rows["study"] for name in results.factors[study]}
        required.discard(question.factor)
        if (method := results.column("method")) in rows and rows[method].notna().any():
            required.add(method)
    return [name for name in names if name in required or rows[name].nunique(dropna=False) > 1]


def _summarise_cases(
    question: Question, rows: pd.DataFrame, results: StudyResults
) -> Iterator[str]:
    estimates = rows["estimate"].dropna()
    total = f"of {len(rows):,} cases"
    if len(estimates):
        ends = (_format_level(end, question.factor) for end in (estimates.min(), estimates.max()))
        span = _add_unit(" to ".join(dict.fromkeys(ends)), question.factor)
        yield f"In {len(estimates):,} {total} the estimate is {span}."
    for status, phrase in _STATUS_PHRASES.items():
        if count := (rows["status"] == status).sum():
            yield f"In {count:,} {total} {phrase}."
    if count := rows[results.column("is_inflated")].sum():
        yield (
            f"Caution: in {count:,} {total} the Type I error rate is inflated, up to "
            f"{rows[results.column('type_i_error')].max():.3f}, so the test is not valid there."
        )
    if count := (rows["n_failed"] > 0).sum():
        yield f"In {count:,} {total} some results failed, and are left out."
    yield "The table solutions gives each case."


def _describe_scope(rows: pd.DataFrame, results: StudyResults) -> Iterator[str]:
    column = results.column
    if rows[column("is_per_item")].any():
        yield (
            "The bound applies to every item of every form, so each value is the worst item's. "
            "Monte Carlo error makes that item look worse than it is; the interval allows for this."
        )
    if rows[column("is_rescaled")].any():
        yield (
            "Under a target reliability the slopes are rescaled at each length, so a longer test "
            "has weaker items and the same reliability."
        )
    first = rows.iloc[0]
    if pd.notna(exclusion := first[column("left_out_as")]):
        cases = format_count(first[column("n_cases_left_out")], "case")
        yield f"This leaves out {cases} in which {_EXCLUSION_PHRASES[exclusion]}."
