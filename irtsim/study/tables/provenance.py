"""provenance.json: the resolved study, and the code that ran it."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from irtsim.study.engine.fingerprints import STAGES, compute_fingerprint
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.keys import to_json_data
from irtsim.study.output_manifest import stage_outputs
from irtsim.study.privacy import redact_paths
from irtsim.study.spec.dotted_keys import Flat, nest_settings
from irtsim.study.spec.resolved_design import ArmSpec, Design, StudySpec
from irtsim.study.tables.design_description import describe_design
from irtsim.study.user_code.dependencies import CodeRecord

PACKAGES = ("irtsim", "numpy", "scipy", "pyarrow", "pandas", "matplotlib", "snakemake")


def write_provenance(design: Design, code_record: CodeRecord) -> None:
    """`code_record` is what was observed of the user's analyses."""
    required_units = list_required_units(design)
    descriptions = {
        study.name: asdict(describe_design(study, required_units)) for study in design.studies
    }
    record = build_provenance(design) | {
        "analyses_used": code_record.to_provenance(),
        "design_descriptions": descriptions,
    }
    text = json.dumps(record, indent=1, default=str)
    with stage_outputs(design.output, "provenance") as staging_directory:
        (staging_directory / "provenance.json").write_text(text + "\n", encoding="utf-8")


def build_provenance(design: Design) -> dict[str, Any]:
    """Describe the design and versions. A file in a setting appears as its digest in `files`."""
    return {
        "name": design.name,
        "seed": design.seed,
        "left_out": design.left_out,
        "studies": {study.name: describe_study(study) for study in design.studies},
        "files": {
            digest: file | {"path": redact_paths(file["path"], design.base_dir)}
            for digest, file in design.files.items()
        },
        "figures": design.figures.model_dump(mode="json"),
        "solve": [query.model_dump(mode="json", by_alias=True) for query in design.solve],
        "tables": [table.model_dump(mode="json") for table in design.tables],
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "fingerprints": {stage: compute_fingerprint(stage) for stage in STAGES},
    }


def describe_study(study: StudySpec) -> dict[str, Any]:
    grid, simulation = study.grid, study.simulation
    simulate = simulation and simulation.options.model_dump(exclude={"seconds_per_replication"}) | {
        "calibration": simulation.arm.name,
        "analyses": [analysis.label for analysis in simulation.analyses],
        "functions": {
            analysis.label: [analysis.name, analysis.options] for analysis in simulation.analyses
        },
        "digests": {
            function.label: function.digest
            for function in (*simulation.analyses, *simulation.hooks[1:])
        },
        "unseen": simulation.unseen,
        "watch": [redact_paths(pattern, Path()) for pattern in simulation.options.watch],
    }

    def nest_used_settings(settings: Flat) -> dict[str, Any]:
        return nest_settings(
            {name: value for name, value in settings.items() if study.uses_setting(name)}
        )

    bundled_levels = {
        factor.name: {
            str(level.label): nest_used_settings(level.settings) for level in factor.levels
        }
        for factor in grid.factors
        if any(level.settings.get(factor.name) is not level.label for level in factor.levels)
    }
    return dict(
        to_json_data(
            {
                "description": study.description,
                "settings": nest_used_settings(grid.fixed),
                "factors": {factor.name: factor.labels for factor in grid.factors},
                "levels": bundled_levels,
                "exclude": grid.exclude,
                "forms": study.forms,
                "calibrations": {arm.name: _describe_arm(arm) for arm in study.arms},
                "compare": study.compare,
                "simulate": simulate,
                "keep": study.keep.model_dump(),
            }
        )
    )


def _describe_arm(arm: ArmSpec) -> dict[str, Any]:
    options = {
        "algorithm": arm.algorithm,
        "replications": arm.replications,
        "c_init" if arm.takes_over else "start_at": arm.source and arm.source.name,
        "screen": arm.screen and arm.screen.name,
        "only": arm.only,
        "exclude": arm.exclude,
        "form_stream": arm.form_stream,
        "new_form_per": arm.new_form_per,
        "holdout": arm.holdout,
        "also_report": arm.also_report,
    }
    return {name: value for name, value in options.items() if value} | nest_settings(arm.settings)
