"""The Methods' paragraph on how the questions under `solve` were answered."""

from collections.abc import Iterator

from irtsim.references import Citations
from irtsim.study.description import get_distinct
from irtsim.study.performance_measures import REJECTION_RATES
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.methods.phrases import join_phrases
from irtsim.study.spec.result_queries import Question
from irtsim.study.summaries.intervals import RATES, SIGNED
from irtsim.study.summaries.solutions import read_questions
from irtsim.study.text_formatting import join_with_and


def describe_planning(report_labels: ReportLabels, citations: Citations) -> Iterator[str]:
    if not (questions := read_questions(report_labels.results)):
        return
    factors = join_with_and(
        get_distinct(report_labels.format_factor(question.factor) for question in questions), "or"
    )
    yield (
        f"The smallest {factors} that met a bound was interpolated linearly between two adjacent "
        "levels of the design, and never extrapolated."
    )
    scales = get_distinct(
        text for question in questions for text in _describe_scales(question, report_labels)
    )
    yield f"The interpolation used {join_with_and(scales)}."
    if any(question.quantity is None for question in questions):
        yield "A bound on reliability applied to the mean of the forms' true reliabilities."
    if metrics := get_distinct(question.metric for question in questions if question.metric):
        yield f"Its index was {join_phrases(metric.prose for metric in metrics)}."
        yield from citations.define(term for metric in metrics for term in metric.terms)
    if any(question.measure in SIGNED for question in questions):
        yield "A bound on bias applied to its absolute value, and to every item separately."
    yield (
        "An answer's 95% interval came from the measure's Monte Carlo limits, widened for the "
        "curvature that neighbouring levels showed. Where that curvature could not be estimated, "
        "the interval's limits were levels of the design."
    )


def _describe_scales(question: Question, report_labels: ReportLabels) -> Iterator[str]:
    """Yield the transformations that `solutions` applies to the factor and to the measure."""
    if question.factor == "target_rho":
        yield f"the logit of {report_labels.format_factor(question.factor)}"
    elif question.factor == "n_persons" and question.measure in REJECTION_RATES:
        yield (
            f"the square root of {report_labels.format_factor(question.factor)} "
            "for a rejection rate"
        )
    else:
        yield f"the log of {report_labels.format_factor(question.factor)}"
    if question.quantity is None:
        yield "the logit of reliability"
    elif question.measure in RATES:
        yield "the probit of a rate"
    elif question.measure not in (*SIGNED, "rms_bias"):
        yield "the log of a positive measure"
