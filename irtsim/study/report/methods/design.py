"""The Methods' paragraph on the factors, and on the forms and data that cells share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from irtsim.study.description import DesignDescription, Sharing
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.methods.phrases import MAX_LEVELS
from irtsim.study.report.parts import format_list
from irtsim.study.text_formatting import format_count, join_with_and

MAX_FACTORS = 20
_CLUSTERED = "standard errors are clustered by form"


def describe_factors(name: str, runs: pd.DataFrame, report_labels: ReportLabels) -> str:
    """State the factors, cells, forms, replications and sample sizes of the study `name`."""
    study = report_labels.results.studies[name]
    is_only_study = len(report_labels.results.studies) == 1
    text = "The design" if is_only_study else f"The study {report_labels.overrides.get(name, name)}"
    factors = []
    for factor, levels in study["factors"].items():
        level_names = format_list(
            [report_labels.format_level(level, factor) for level in levels], MAX_LEVELS
        )
        factors.append(f"{report_labels.format_factor(factor)} ({level_names})")
    if factors:
        text += (
            f" {'crossed' if len(factors) > 1 else 'varied'} "
            f"{format_list(factors, MAX_FACTORS)}, and"
        )
    text += f" had {format_count(runs['cell'].nunique(), 'cell')}"
    if study["exclude"]:
        text += ", some combinations being left out"
    if study["forms"] > 1:
        text += f", with {study['forms']:,} test forms in each"
    if simulate := study["simulate"]:
        sizes = format_list([f"{size:,}" for size in simulate["n_persons"]], MAX_LEVELS)
        text += ". Each form in each cell" if study["forms"] > 1 else ". Each cell"
        text += f" had {format_count(simulate['replications'], 'data set')}"
        text += " at each size of" if len(simulate["n_persons"]) > 1 else " of"
        text += f" {sizes} persons"
    return f"{text}."


def describe_sampling_unit(study: Mapping[str, Any], runs: pd.DataFrame) -> str:
    """Say what a simulation's results, and so their Monte Carlo errors, generalise over."""
    runs = runs[(runs["arm"] == study["simulate"]["calibration"]) & (runs["replicate"] == 1)]
    scopes = set(runs["item_scope"].dropna())
    if study["forms"] > 1:
        counts = (runs["status"] == "ok").groupby(runs["cell"]).sum()
        if (counts == study["forms"]).all():
            return f"Each cell has {study['forms']:,} forms, and {_CLUSTERED}."
        count_range = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
        return (
            f"Of the {study['forms']:,} forms drawn for each cell, {count_range} could be "
            "calibrated. Only those gave data, so results are conditional on a form's reaching "
            f"the target. Where a cell has several, {_CLUSTERED}."
        )
    if scopes == {"item_superpopulation"}:
        return "Each replication draws a new form, so results hold over the population of forms."
    subject = "A fixed-form cell" if "item_superpopulation" in scopes else "A cell"
    return (
        f"{subject} uses one form in all its replications, so results are conditional on that "
        "form: the standard errors leave out variation between forms."
    )


def describe_sharing(
    study: Mapping[str, Any],
    description: DesignDescription,
    runs: pd.DataFrame,
    report_labels: ReportLabels,
) -> Iterator[str]:
    """Say which cells have the same forms, and which have the same random numbers."""
    simulate = study["simulate"]
    form_runs = runs[runs["arm"] == description.form_arm]
    scopes = set(form_runs["item_scope"].dropna())
    if description.form_sharing and "fixed_form" in scopes and form_runs["cell"].nunique() > 1:
        sharing, has_random_forms = description.form_sharing, "item_superpopulation" in scopes
        yield from _describe_shared_forms(sharing, study["forms"], has_random_forms, report_labels)
        if has_random_forms:
            yield "Cells with random forms drew each form anew."
        elif simulate and study["forms"] == sharing.distinct_count == 1:
            yield "The whole study therefore rests on one set of items."
    if not simulate:
        return
    if description.data_sharing:
        yield from _describe_shared_data(description.data_sharing, study, report_labels)
    elif shared := simulate.get("share_data_over"):
        factors = _list_factors(shared, report_labels)
        yield f"The same random numbers served at every level of {factors}."
    if unseen := simulate.get("unseen"):
        yield f"The data did not depend on {_list_factors(unseen, report_labels, 'or')}."
    if len(simulate["analyses"]) > 1:
        yield "All analyses were given the same data sets."


def _describe_shared_forms(
    sharing: Sharing, forms_per_cell: int, has_random_forms: bool, report_labels: ReportLabels
) -> Iterator[str]:
    forms = "form" if forms_per_cell == 1 else f"{forms_per_cell:,} forms"
    if sharing.distinct_count == 1:
        subject = "Cells with a fixed form" if has_random_forms else "All cells"
        yield f"{subject} used the same {forms}, apart from any factor on the slopes."
        return
    if not has_random_forms:
        yield f"The study had {sharing.distinct_count * forms_per_cell:,} distinct forms."
    if sharing.shared_over:
        factors = _list_factors(sharing.shared_over, report_labels, "or")
        yield (
            f"Cells that differed only in {factors} used "
            f"the same {forms}, apart from any factor on the slopes."
        )
    if sharing.partly_shared_over:
        factors = _list_factors(sharing.partly_shared_over, report_labels)
        yield f"Some levels of {factors} shared forms, and others did not."
    if sharing.separate_over:
        unit = "combination" if len(sharing.separate_over) > 1 else "level"
        factors = _list_factors(sharing.separate_over, report_labels)
        yield f"Each {unit} of {factors} had its own {forms}."


def _describe_shared_data(
    sharing: Sharing, study: Mapping[str, Any], report_labels: ReportLabels
) -> Iterator[str]:
    if sharing.shared_over:
        factors = _list_factors(sharing.shared_over, report_labels, "or")
        yield (
            f"Cells that differed only in {factors} drew "
            "their abilities and responses from the same random numbers, so their results are "
            "correlated."
        )
    if sharing.partly_shared_over:
        factors = _list_factors(sharing.partly_shared_over, report_labels)
        yield f"Some levels of {factors} shared random numbers for their data, and others did not."
    independent = [
        f"each level of {report_labels.format_factor(name)}" for name in sharing.separate_over
    ]
    if study["forms"] > 1:
        independent.append("each form")
    if len(study["simulate"]["n_persons"]) > 1:
        independent.append("each sample size")
    yield f"Data were drawn independently for {join_with_and([*independent, 'each replication'])}."


def _list_factors(
    names: Sequence[str], report_labels: ReportLabels, conjunction: str = "and"
) -> str:
    return join_with_and([report_labels.format_factor(name) for name in names], conjunction)
