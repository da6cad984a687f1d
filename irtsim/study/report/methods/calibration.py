"""The Methods' paragraph on how each form reached its target reliability."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from irtsim.calibration.registry import ALGORITHMS
from irtsim.references import LEE_2026, Citations
from irtsim.reliability import METRICS
from irtsim.study.description import ArmDesign, DesignDescription
from irtsim.study.report.methods.phrases import join_phrases, join_values
from irtsim.study.text_formatting import format_count, join_with_and

_SCOPES = {"fixed_form": "on a fixed form", "item_superpopulation": "over random forms"}
_FAILURES = {
    "infeasible": "could not reach the target",
    "not_converged": "did not converge",
    "pruned": "did not pass the feasibility check",
}
_SMALLEST_ERROR = 1e-8


def describe_calibration(
    study: Mapping[str, Any],
    description: DesignDescription,
    runs: pd.DataFrame,
    citations: Citations,
) -> Iterator[str]:
    yield from _describe_targets(runs, citations)
    has_targets = runs["target_rho"].notna().any()
    has_uncalibrated_forms = (runs["target_rho"].isna() & runs["c_star"].notna()).any()
    if has_uncalibrated_forms and not has_targets:
        yield "No target reliability was set, so the forms were not calibrated."
    arms = runs.groupby("arm", sort=False)
    data_arm = (study["simulate"] or {}).get("calibration")
    for name, arm_runs in arms:
        algorithm = ALGORITHMS[arm_runs["algorithm"].iloc[0]]
        arm = description.arms.get(str(name), ArmDesign())
        targeted = arm_runs.dropna(subset="target_rho")
        if not algorithm.finds_scale:
            cases = targeted if len(targeted) else arm_runs
            passed_count = (cases["status"] == "ok").sum()
            yield (
                f"A feasibility check passed {passed_count:,} "
                f"of {format_count(len(cases), 'case')}."
            )
        elif len(targeted):
            subject = "That factor" if len(arms) == 1 else f"In the arm {name}, that factor"
            scopes = join_with_and(
                [_SCOPES[scope] for scope in targeted["item_scope"].dropna().unique()]
            )
            method = " ".join(filter(None, [algorithm.prose, scopes]))
            clauses = filter(None, [method, join_phrases(arm.controls)])
            yield f"{subject} was found by {', '.join(clauses)}."
            if arm.scale_bounds:
                yield f"It was kept {join_phrases(f'between {pair}' for pair in arm.scale_bounds)}."
            yield from _describe_outcomes(targeted)
        elif arm.fixed_scales:
            subject = "The slopes" if len(arms) == 1 else f"In the arm {name}, the slopes"
            yield f"{subject} were multiplied by a fixed factor of {join_values(arm.fixed_scales)}."
    if (runs.dropna(subset="target_rho")["item_scope"] == "item_superpopulation").any():
        yield (
            "Over random forms, one factor served all forms, so the reliability of a single form "
            "varied about the target."
        )
    if has_uncalibrated_forms and has_targets:
        yield "Forms with no target reliability were not calibrated."
    if data_arm and len(arms) > 1:
        yield f"Data were drawn from the tests of the arm {data_arm}."


def _describe_targets(runs: pd.DataFrame, citations: Citations) -> Iterator[str]:
    calibrated = runs.dropna(subset=["target_rho", "c_star"])
    metrics = [METRICS[name] for name in calibrated["metric"].dropna().unique()]
    if not metrics:
        return
    targets = join_values(sorted(runs["target_rho"].dropna().unique().tolist()))
    yield (
        "All the slopes of a form were multiplied by one factor, chosen so that the form's "
        f"reliability was {targets} ({citations.cite(LEE_2026)})."
    )
    yield f"The index was {join_phrases(metric.prose for metric in metrics)}."
    yield from citations.define(term for metric in metrics for term in metric.terms)


def _describe_outcomes(runs: pd.DataFrame) -> Iterator[str]:
    """Count one arm's successes and failures, and give the accuracy of the successes."""
    successes = runs[runs["status"] == "ok"]
    text = f"Calibration succeeded in {len(successes):,} of {format_count(len(runs), 'run')}"
    error = (successes["population_rho"] - successes["target_rho"]).abs().max()
    if pd.notna(error):
        bound = "10⁻⁸" if error < _SMALLEST_ERROR else f"{error:.2g}"
        text += f", with true reliabilities within {bound} of their targets"
        if (largest_se := successes["population_se"].max()) > 0:
            text += f" (SEs up to {largest_se:.1g})"
    counts = runs["status"][runs["status"] != "ok"].value_counts()
    failures = [
        f"{count:,} {_FAILURES.get(str(status), f'ended with the status {status}')}"
        for status, count in counts.items()
    ]
    yield f"{text}."
    if failures:
        yield f"Of the other runs, {join_with_and(failures)}."
