"""Tie a results directory to one study file, so that another of equal `name` cannot change it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from irtsim.errors import InputError
from irtsim.study.keys import hash_values
from irtsim.study.locations import WORKFLOW, find_study
from irtsim.study.output_manifest import METADATA_DIRECTORY
from irtsim.study.parquet import write_text
from irtsim.study.privacy import hide_user_name, restore_user_name
from irtsim.study.spec.file_loader import read_yaml
from irtsim.study.spec.resolved_design import Design


def check_owner(design: Design) -> None:
    """Raise `InputError` if another study file owns the results directory.

    Ownership ends when that file is deleted, or its `name` or `results` changes.
    """
    if not _get_record_path(design).is_file():
        return
    try:
        owner = json.loads(_get_record_path(design).read_bytes())
    except ValueError:
        raise InputError(
            f"{_get_record_path(design)} is empty or damaged. "
            "If these results are this study's, delete it"
        ) from None
    if owner["shipped"]:
        owner_file = find_study(owner["shipped"])
    else:
        owner_file = design.results.resolve() / restore_user_name(owner["file"])
    if not owner_file.is_file() or (design.file and owner_file.samefile(design.file)):
        return
    with suppress(InputError):
        if _read_destination(owner_file) != owner["destination"]:
            return
    raise InputError(
        f"{design.results} holds the results of {owner_file.resolve()}, which has the same name. "
        "Give this study another `name`, or move or delete that file"
    )


def record_owner(design: Design) -> None:
    """Record `design.file` as the owner of the results directory."""
    if file := design.file:
        path = str(file.resolve())
        with suppress(ValueError):  # A path on another drive has no relative form.
            path = Path(os.path.relpath(path, design.results.resolve())).as_posix()
        is_shipped = WORKFLOW.name == "_workflow" and file.is_relative_to(WORKFLOW)
        owner = {
            "file": hide_user_name(path),
            "shipped": is_shipped and file.stem,
            "destination": _read_destination(file),
        }
        write_text(_get_record_path(design), json.dumps(owner))


def _get_record_path(design: Design) -> Path:
    return design.results / METADATA_DIRECTORY / "study.json"


def _read_destination(file: Path) -> list[str]:
    """Return a study file's `name` and `results`. An absolute path is hashed, for privacy."""
    content = read_yaml(file)
    results = str(content.get("results") or "results")
    return [
        str(content.get("name")),
        f"{hash_values(results):016x}" if Path(results).is_absolute() else results,
    ]
