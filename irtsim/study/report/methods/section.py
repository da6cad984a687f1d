"""Assemble the Methods section from its paragraphs."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pandas as pd

from irtsim.references import SD, SE, Citations
from irtsim.study.description import DesignDescription
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.methods.analyses import describe_analysis
from irtsim.study.report.methods.calibration import describe_calibration
from irtsim.study.report.methods.design import describe_factors, describe_sharing
from irtsim.study.report.methods.items import describe_items_and_persons
from irtsim.study.report.methods.measures import describe_measures
from irtsim.study.report.methods.planning import describe_planning
from irtsim.study.report.methods.scenario import describe_scenario
from irtsim.study.report.parts import Finding, Part, Section
from irtsim.study.summaries.migrations import read_design_description


def build_methods_section(
    report_labels: ReportLabels, runs: pd.DataFrame, performance: pd.DataFrame
) -> Section:
    """Return the Methods of every study, and then the references that they cite."""
    provenance, citations = report_labels.results.provenance, Citations()
    version = provenance["versions"].get("irtsim", "")
    software = f"The study was run with irtsim {version}, from the seed {provenance['seed']}."
    parts: list[Part] = [" ".join([software, *citations.define([SD, SE])])]
    has_several_studies = len(report_labels.results.studies) > 1
    first_study_of: dict[object, str] = {}
    for key, study_runs in runs.groupby("study", sort=False):
        name = str(key)
        title = report_labels.overrides.get(name, name)
        description = read_design_description(provenance, name)
        first_title = first_study_of.setdefault((description.items, description.populations), title)
        if first_title == title or not description.items:
            items = describe_items_and_persons(description, citations)
        else:
            items = iter([f"These were as in the study {first_title}."])
        rows = performance[performance["study"] == name]
        paragraphs = _get_paragraphs(name, description, study_runs, rows, report_labels, citations)
        for heading, sentences in [("Items and persons", items), *paragraphs]:
            if text := " ".join(sentences):
                parts.append(
                    Finding(f"{heading} ({title})" if has_several_studies else heading, text)
                )
    if text := " ".join(describe_planning(report_labels, citations)):
        parts.append(Finding("Planning", text))
    return Section("Methods", [*parts, *citations.list_references()])


def _get_paragraphs(
    name: str,
    description: DesignDescription,
    runs: pd.DataFrame,
    performance: pd.DataFrame,
    report_labels: ReportLabels,
    citations: Citations,
) -> Iterator[tuple[str, Iterable[str]]]:
    """Yield each paragraph's heading and sentences. The sentences are lazy, to cite in order."""
    study = report_labels.results.studies[name]
    yield "Calibration", describe_calibration(study, description, runs, citations)
    yield "Data", describe_scenario(description, citations)
    sharing = describe_sharing(study, description, runs, report_labels)
    yield "Design", chain([describe_factors(name, runs, report_labels)], sharing)
    if simulate := study["simulate"]:
        for label in simulate["analyses"]:
            rows = performance[performance["analysis"] == label]
            heading = "Analysis"
            if len(simulate["analyses"]) > 1:
                heading += f" “{report_labels.overrides.get(label, label)}”"
            yield (
                heading,
                describe_analysis(name, label, description, rows, report_labels, citations),
            )
        yield "Performance", describe_measures(name, performance, runs, report_labels, citations)
