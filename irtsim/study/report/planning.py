"""The report's answers to `solve`."""

import pandas as pd

from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.parts import Part, Section, Table
from irtsim.study.spec.result_queries import Question
from irtsim.study.summaries.intervals import SIGNED
from irtsim.study.summaries.solution_text import MAX_LISTED_CASES, describe_cases, round_up
from irtsim.study.summaries.solutions import read_questions

_METHOD = (
    "Each estimate is interpolated between two levels of the study, and nothing is extrapolated. "
    "Its 95% interval covers Monte Carlo error and the error of interpolation."
)
_ONE_FORM = (
    " The study has one test form, so the interval does not cover differences between forms."
)


def build_planning_section(report_labels: ReportLabels) -> Section:
    results, parts = report_labels.results, list[Part]()
    table = results.frame("solutions")
    numbers = table[results.column("question")]
    for number, question in enumerate(read_questions(results), start=1):
        rows = table[numbers == number]
        parts.append(_format_question(question, rows, report_labels))
        parts += describe_cases(question, rows, results, report_labels)
    if table["estimate"].notna().any():
        studies = table.loc[table["estimate"].notna(), "study"].unique()
        has_one_form = all(results.studies[name]["forms"] == 1 for name in studies)
        parts.append(_METHOD + _ONE_FORM if has_one_form else _METHOD)
    if parts:
        # Persons and items are shown as in the sentences. The stored table is not rounded.
        is_count = table[results.column("for")] != "target_rho"
        limits = list(map(results.column, ("estimate", "low", "high")))
        table[limits] = table[limits].round(3).mask(is_count, round_up(table[limits]), axis=0)
        parts.append(
            Table(
                "solutions",
                table,
                "Each question's estimate in each case, its 95% interval from low to high, and the "
                "smallest level of the study that meets the bound.",
                exact=[*limits, results.column("smallest_level")],
                folded="" if numbers.value_counts().max() > MAX_LISTED_CASES else "Every answer",
            )
        )
    return Section("Planning", parts)


def _format_question(question: Question, rows: pd.DataFrame, report_labels: ReportLabels) -> str:
    subject = _describe_measure(question, rows, report_labels)
    # Where several levels are selected, each answer names its own.
    selection = [
        report_labels.format_combination([name], levels)
        for name, levels in question.get_selection().items()
        if len(levels) == 1
    ]
    scope = f" ({', '.join(selection)})" if selection else ""
    return (
        f"What is the smallest {report_labels.format_factor(question.factor)} "
        f"at which the {subject} is "
        f"{question.bound_text}{scope}?"
    )


def _describe_measure(question: Question, rows: pd.DataFrame, report_labels: ReportLabels) -> str:
    if question.quantity is None:
        return (
            f"mean reliability ({question.metric.name})" if question.metric else "mean reliability"
        )
    first = rows.iloc[0]
    if isinstance(analysis := first.get("analysis"), str):
        view = View(first["study"], analysis, question.quantity, question.measure)
        title = report_labels.format_view(view)
    else:
        title = f"{report_labels.format_measure(question.measure)} of {question.quantity}"
    if not title.startswith(report_labels.format_measure("type_i_error")):  # It keeps its capital.
        title = report_labels.to_sentence_case(title)
    return f"absolute {title}" if question.measure in SIGNED else title
