"""The paragraphs of Findings that say what failed, why, and under which levels."""

from collections.abc import Iterator

import pandas as pd

from irtsim.plots.labels import fill_null_levels
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.measure_selection import list_varying_factors
from irtsim.study.report.parts import format_list
from irtsim.study.text_formatting import format_count, join_with_and

MAX_PARAGRAPHS = 8
NOTABLE_RATE_RATIO = 1.5
"""A level is named if its failure rate is over this multiple of that at the other levels."""
_CAUSES = {
    "error": "raised an error",
    "timeout": "ran past the timeout",
    "not_converged": "had a fit that did not converge",
    "empty_category": "lost items in which a response category never occurred",
    "missing": "gave a missing or infinite estimate",
    "absent": "omitted a quantity",
    "no_truth": "gave an estimate without its true value",
    "no_se": "gave an estimate without its SE",
    "no_p_value": "gave an estimate without its p-value",
    "no_interval": "gave an estimate without its interval",
    "not_used": "lost one or more results",
}


def describe_failures(labels: ReportLabels, calibrations: pd.DataFrame) -> Iterator[str]:
    runs = labels.results.frame("analysis_runs")
    paragraphs = [*_describe_calibrations(labels, calibrations), *_describe_analyses(labels, runs)]
    yield from paragraphs[:MAX_PARAGRAPHS] or ["Nothing failed."]
    if len(paragraphs) > MAX_PARAGRAPHS:
        yield "The section Failures has the rest."
    if warned_count := runs["n_warned"].sum():
        warning = runs.nlargest(1, "n_warned")["first_warning"].iloc[0]
        yield (
            f"{warned_count:,} of {format_count(runs['n_attempted'].sum(), 'analysis run')} gave a "
            f"warning, such as “{warning}”. A warning does not exclude a run from the results."
        )


def _describe_calibrations(labels: ReportLabels, calibrations: pd.DataFrame) -> Iterator[str]:
    studies = labels.results.studies
    table = calibrations.assign(n_attempted=1, n_failed=calibrations["status"] != "ok")
    for key, rows in table.groupby(["study", "arm"], sort=False):
        if not rows["n_failed"].any():
            continue
        study, arm = map(str, key)
        names = [f"arm {arm}"] if len(studies[study]["calibrations"]) > 1 else []
        if len(studies) > 1:
            names.append(study)
        source = f" of {' in '.join(names)}" if names else ""
        statuses = [name.replace("_", " ") for name in rows["status"][rows["n_failed"]].unique()]
        levels = _list_failing_levels(rows, study, labels)
        preposition = "most often with" if rows["n_failed"].sum() > 1 else "with"
        suffix = f", {preposition} {levels}" if levels else ""
        yield (
            f"{_format_count(rows, 'calibration')}{source} "
            f"failed ({format_list(statuses)}){suffix}."
        )


def _describe_analyses(labels: ReportLabels, runs: pd.DataFrame) -> Iterator[str]:
    columns = ["study", "analysis", "status", "n_runs", "first_message"]
    failures = labels.results.values("failures", columns)
    for key, rows in runs.groupby(["study", "analysis"], sort=False):
        if not rows["n_failed"].any():
            continue
        study, analysis = map(str, key)
        causes = failures[(failures["study"] == study) & (failures["analysis"] == analysis)]
        sentences = [
            f"{_format_count(rows, 'analysis run')}"
            f"{labels.format_source(study, analysis, always=True)} "
            f"failed, wholly or in part{_list_causes(causes[causes['n_runs'] > 0])}."
        ]
        if levels := _list_failing_levels(rows, study, labels):
            sentences.append(f"Runs failed most often with {levels}.")
        factors = list_varying_factors(rows, study, labels)
        all_failed = fill_null_levels(rows, factors).query("n_failed == n_attempted")
        if factors and len(all_failed):
            example = labels.format_condition(factors, all_failed.iloc[0].to_dict())
            example = f"such as {example}" if len(all_failed) > 1 else example
            count = format_count(len(all_failed), "condition")
            sentences.append(f"No run was complete in {count} ({example}).")
        yield " ".join([*sentences, "The results describe only what was not lost."])


def _list_causes(failures: pd.DataFrame) -> str:
    """Return such as ": 7 raised an error", with each failed run under its first loss."""
    counts = failures.groupby("status")["n_runs"].sum().sort_values(ascending=False)
    clauses = []
    for status, count in counts.items():
        clause = _CAUSES.get(str(status), f"had the status {status}")
        if status in ("error", "not_used"):
            worst = failures[failures["status"] == status].nlargest(1, "n_runs")
            clause += "".join(f" (such as “{text}”)" for text in worst["first_message"].dropna())
        clauses.append(f"{'each' if len(counts) == 1 and count > 1 else f'{count:,}'} {clause}")
    return f": {join_with_and(clauses)}" if clauses else ""


def _format_count(rows: pd.DataFrame, noun: str) -> str:
    return f"{rows['n_failed'].sum():,} of {format_count(rows['n_attempted'].sum(), noun)}"


def _list_failing_levels(rows: pd.DataFrame, study: str, labels: ReportLabels) -> str:
    """Name up to three levels at which failures are far more common than at the factor's others."""
    factors, levels = list_varying_factors(rows, study, labels), []
    rows = fill_null_levels(rows, factors)
    for name in factors:
        counts = rows.groupby(name, sort=False)[["n_failed", "n_attempted"]].sum()
        failed, attempted = counts.to_numpy(dtype=int).T
        worst = (failed / attempted).argmax()
        other_rate = (failed.sum() - failed[worst]) / (attempted.sum() - attempted[worst])
        if failed[worst] / attempted[worst] > NOTABLE_RATE_RATIO * other_rate:
            level = labels.format_combination([name], [counts.index[worst]])
            excess = failed[worst] / failed.sum() - attempted[worst] / attempted.sum()
            levels.append((excess, f"{level} ({failed[worst]:,} of {attempted[worst]:,})"))
    return format_list([text for _, text in sorted(levels, reverse=True)[:3]])
