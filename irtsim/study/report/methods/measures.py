"""The Methods' paragraph on the performance measures, their errors, and failures."""

from collections.abc import Iterator

import pandas as pd

from irtsim.references import MORRIS_2019, Citations
from irtsim.study.performance_measures import ALPHA, MEASURES, REJECTION_RATES
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.methods.design import describe_sampling_unit
from irtsim.study.summaries.hypotheses import get_significance_level
from irtsim.study.text_formatting import join_with_and

_EFFECT_SCALES = {
    "probit": "rates on the probit scale",
    "log": "positive measures on the log scale",
}


def describe_measures(
    study: str,
    performance: pd.DataFrame,
    runs: pd.DataFrame,
    report_labels: ReportLabels,
    citations: Citations,
) -> Iterator[str]:
    """Define the measures that have a value in `performance`, which holds the rows of `study`."""
    results = report_labels.results
    measures = {name for name in MEASURES if performance[results.column(name)].notna().any()}
    has_items = bool((performance["n_values"] > performance["n_used"]).any())
    yield from _describe_estimation_measures(measures, has_items)
    if "coverage" in measures:
        yield (
            f"Coverage was the share of {1 - ALPHA:.0%} intervals, the estimate ± 1.96 SEs, that "
            "contained the true value."
        )
        if _has_user_intervals(study, report_labels):
            yield "Where an analysis returned an interval's limits, those were used instead."
    if measures.intersection(REJECTION_RATES):
        level = get_significance_level(results.studies[study])
        yield f"A test rejected its null hypothesis if its p-value was at most {level:g}."
        yield from _describe_rejection_rates(measures)
    if has_items:
        yield "Measures were pooled over items, with SEs that allow for items sharing a data set."
    with_errors = {
        name for name in measures if performance[results.column(f"{name}_mcse")].notna().any()
    }
    if with_errors:
        yield _describe_monte_carlo_errors(with_errors, results.studies[study]["forms"], citations)
    yield describe_sampling_unit(results.studies[study], runs)
    yield from _describe_comparisons(study, report_labels)
    yield from _describe_failures(study, report_labels)


def _describe_estimation_measures(measures: set[str], has_items: bool) -> Iterator[str]:
    if "mean" in measures:
        yield "Each quantity was summarised by its mean over replications."
    if "bias" not in measures:
        if "empirical_se" in measures:
            yield "Its empirical SE was its SD over replications."
        return
    yield "An error was an estimate minus its true value, and bias was the mean error."
    if "relative_bias" in measures:
        yield "Relative bias was the mean of the error divided by the true value."
    if "rmse" in measures:
        yield "The root mean squared error (RMSE) was the root of the mean squared error (MSE)."
    if "empirical_se" in measures:
        scope = ", within each item" if has_items else ""
        yield f"The empirical SE was the SD of the errors over replications{scope}."
    if "rms_bias" in measures:
        yield (
            "Since items' biases can cancel, the root mean square (RMS) item bias was also "
            "computed, after subtracting from each item's squared mean error its Monte Carlo "
            "variance."
        )


def _describe_monte_carlo_errors(measures: set[str], form_count: int, citations: Citations) -> str:
    text = f"Monte Carlo SEs follow {citations.cite_in_text(MORRIS_2019)}"
    jackknifed = []
    if "empirical_se" in measures and form_count == 1:  # With several forms, its SE is clustered.
        jackknifed.append("the empirical SE")
    if "rms_bias" in measures:
        jackknifed.append("the RMS item bias")
    return (
        f"{text}, but come from a jackknife for {join_with_and(jackknifed)}."
        if jackknifed
        else f"{text}."
    )


def _describe_rejection_rates(measures: set[str]) -> Iterator[str]:
    if "type_i_error" in measures:
        yield "The Type I error rate was the rate of rejection where the null hypothesis was true."
    if "power" in measures:
        yield "Power was the rate of rejection where the null hypothesis was false."


def _has_user_intervals(study: str, report_labels: ReportLabels) -> bool:
    """Return whether any stored estimate of `study` has limits of its own."""
    results = report_labels.results
    if all(
        report_labels.get_built_in(study, label)
        for label in results.studies[study]["simulate"]["analyses"]
    ):
        return False
    lower = results.column("lower")
    return bool(results.frame("replications", [lower], study=study)[lower].notna().any())


def _describe_comparisons(study: str, report_labels: ReportLabels) -> Iterator[str]:
    """Say how the tables `method_differences` and `effects` were computed, if they have rows."""
    results = report_labels.results
    if len(results.frame("method_differences", ["study"], study=study)):
        yield "Rival methods were compared pairwise, on the replications where both gave a result."
    effects = results.frame("effects", ["scale", "is_null"], study=study)
    if effects.empty:
        return
    text = "A factor's effect was its share of a measure's variance over the conditions"
    scales = set(effects["scale"].dropna())
    if clauses := [clause for scale, clause in _EFFECT_SCALES.items() if scale in scales]:
        text += f", with {join_with_and(clauses)}"
    yield f"{text}."
    if effects["is_null"].nunique() > 1:
        yield "Null and non-null conditions were analysed separately."


def _describe_failures(study: str, report_labels: ReportLabels) -> Iterator[str]:
    counts = report_labels.results.frame(
        "analysis_runs", ["n_attempted", "n_failed"], study=study
    ).sum()
    if counts["n_failed"]:
        yield (
            f"Of {counts['n_attempted']:,} analyses of a data set, {counts['n_failed']:,} failed "
            "wholly or in part. The affected estimates were left out, and no data were redrawn."
        )
    elif counts["n_attempted"]:
        yield "No analysis failed, so no replication was dropped."
