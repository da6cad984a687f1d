"""The counts that close a run's terminal output and head its report."""

from collections.abc import Iterator
from typing import NamedTuple

from irtsim.study.summaries.results import CELL, StudyResults
from irtsim.study.summaries.solutions import format_solutions
from irtsim.study.text_formatting import format_count


class Outcome(NamedTuple):
    tally: str
    fatal: str
    """Why the run must count as failed, or an empty string."""
    answers: str
    """The answers to `solve`, as lines for the terminal."""


def _tally_calibrations(results: StudyResults) -> Iterator[str]:
    table = results.frame("calibrations", [*CELL, "form", "status", "target_rho"])
    is_uncalibrated = table["target_rho"].isna() & (table["status"] == "ok")
    if not is_uncalibrated.all():
        status_counts = table["status"][~is_uncalibrated].value_counts()
        failure_counts = status_counts.drop("ok", errors="ignore")
        failures = ", ".join(f"{count:,} {status}" for status, count in failure_counts.items())
        failures = f"{failure_counts.sum():,} failed ({failures})" if failures else "none failed"
        yield (
            f"{status_counts.get('ok', 0):,} of "
            f"{format_count(status_counts.sum(), 'calibration')} succeeded, and {failures}."
        )
    if test_count := len(table[is_uncalibrated].drop_duplicates([*CELL, "form"])):
        yield f"{format_count(test_count, 'test')} had no target reliability."


def summarise_run(results: StudyResults) -> Outcome:
    tally = " ".join(
        [f"{format_count(len(results.cells), 'cell')}.", *_tally_calibrations(results)]
    )
    if left_out := results.provenance.get("left_out"):
        tally = f"Only part of the study file, without {', '.join(left_out)}. {tally}"
    answers = format_solutions(results)
    runs = results.frame("analysis_runs")
    if runs.empty:
        return Outcome(tally, "", answers)
    attempted, failed, warned = runs[["n_attempted", "n_failed", "n_warned"]].sum()
    tally += f" {format_count(attempted, 'analysis run')}, of which "
    tally += f"{failed:,} failed, wholly or in part" if failed else "none failed"
    tally += f", and {warned:,} gave a warning." if warned else "."

    usage = results.frame("performance", ["study", "analysis", "n_used"])
    used_counts = usage.groupby(["study", "analysis"], sort=False)["n_used"].transform("sum")
    always_failed = usage[used_counts == 0].head(1).merge(runs, on=["study", "analysis"])
    fatal = [
        f"{first['analysis']} failed in every replication of {first['study']}. The first, in cell "
        f"{first['cell']}, said: {first['first_message']}\n"
        "If the cause lay outside the analysis, fix it and run with --forcerun replicate."
        for first in always_failed.head(1).to_dict("records")
    ]
    return Outcome(tally, "".join(fatal), answers)
