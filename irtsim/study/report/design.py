"""The report's account of the study file, and of the code that ran it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from irtsim.plots.labels import get_null_label
from irtsim.study.report.parts import MAX_ROWS, Part, Section, Table, format_list
from irtsim.study.spec.dotted_keys import flatten_settings
from irtsim.study.summaries.results import StudyResults

MAX_VALUE_LENGTH = 200
MAX_LEVELS = 12


def build_design_section(results: StudyResults) -> Section:
    files = results.provenance["files"]
    studies = _replace_digests(results.studies, files)
    rows = [(name, *row) for name, study in studies.items() for row in _generate_design_rows(study)]
    frame = pd.DataFrame(rows, columns=["study", "role", "name", "value"])
    file_notes = [
        f"{file['path']} held {file['holds']}." for file in islice(files.values(), MAX_LEVELS)
    ]
    caption = "The study file's keys. Settings that are not listed have their defaults."
    is_short = len(frame) < MAX_ROWS
    return Section(
        "Design",
        [Table("design", frame, caption, max_rows=len(frame), plain=is_short), *file_notes],
    )


def build_provenance_section(results: StudyResults, rerun: Sequence[Part]) -> Section:
    record = results.provenance
    rows = [("seed", record["seed"]), *record["versions"].items()]
    dependencies = record.get("analyses_used", {})
    rows += dependencies.get("packages", {}).items()
    rows += [
        (f"{name} (R)", version) for name, version in dependencies.get("r_packages", {}).items()
    ]
    note = "provenance.json has the resolved study, and the fingerprints of the code behind it."
    frame = pd.DataFrame(dict(rows).items(), columns=["name", "value"]).astype(str)
    return Section("Provenance", [*rerun, Table("provenance", frame, note, plain=True)])


def _replace_digests(value: Any, files: Mapping[str, Mapping[str, str]]) -> Any:
    """Replace each file digest in `value`, at any depth, with that file's path."""
    if isinstance(value, Mapping):
        return {key: _replace_digests(child, files) for key, child in value.items()}
    return files[value]["path"] if isinstance(value, str) and value in files else value


def _generate_design_rows(study: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    for name, levels in study["factors"].items():
        yield "factor", name, _format_levels(name, levels)
    if fixed := _get_fixed_settings(study):
        yield "settings", "", _format_settings(fixed)
    for factor, label, settings_text in _generate_bundled_levels(study):
        yield "level", f"{factor}: {label}", settings_text
    for selection in study["exclude"]:
        yield "excluded", "", _format_settings(selection)
    yield "forms", "per cell", str(study["forms"])
    for name, arm in study["calibrations"].items():
        yield "arm", name, _format_settings(arm)
    simulate = study["simulate"] or {}
    analyses = [
        f"{function} ({_format_settings(options)})" if options else function
        for function, options in simulate.get("functions", {}).values()
    ]
    simulate = simulate | {"analyses": analyses}
    for name in ("n_persons", "replications", "analyses", "constants", "share_data_over"):
        if value := simulate.get(name):
            yield (
                "simulate",
                name,
                format_list(value) if isinstance(value, list) else _format_value(value),
            )


def _format_levels(factor: str, levels: list[object]) -> str:
    return format_list(
        [get_null_label(factor) if level is None else _format_value(level) for level in levels],
        MAX_LEVELS,
    )


def _generate_bundled_levels(study: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yield the factor, label and settings of the levels whose settings differ from their label."""
    for factor, levels in study["levels"].items():
        for label, settings in islice(levels.items(), MAX_LEVELS):
            if (
                factor != "target_rho"
                and settings
                and (settings_text := _format_settings(settings)) != f"{factor} = {label}"
            ):
                yield factor, label, settings_text


def _get_fixed_settings(study: Mapping[str, Any]) -> dict[str, Any]:
    settings = flatten_settings(study["settings"])
    return {name: value for name, value in settings.items() if name not in study["factors"]}


def _format_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} = {_format_value(value)}" for name, value in flatten_settings(settings).items()
    )


def _format_value(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"
