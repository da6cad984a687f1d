"""Expand the files, directories and patterns that a study names under `watch`."""

import os
from glob import glob
from pathlib import Path

from irtsim.errors import InputError
from irtsim.study.output_manifest import (
    METADATA_DIRECTORY,
    OutputManifest,
    list_output_directories,
)

_GENERATED_NAMES = frozenset(["__pycache__", ".snakemake", METADATA_DIRECTORY])


def expand_watch_pattern(
    pattern: str, base_directory: Path, results_directory: Path | None
) -> dict[str, Path]:
    """Return the files and directories that `pattern` covers, by their path as it spells them.

    The outputs in `results_directory` are excluded, as they change with every run of the study.
    Another study's results are included.
    """
    expanded = os.path.expanduser(pattern)  # noqa: PTH111
    if (base_directory / expanded).exists():
        matches = [expanded]
    else:
        matches = sorted(glob(expanded, root_dir=base_directory, recursive=True))  # noqa: PTH207
    if not matches:
        raise InputError(f"watch: nothing in {base_directory} matches {pattern!r}")

    outputs: set[Path] = set()
    if results_directory:
        outputs = {results_directory / "store", results_directory / "logs"}
        for directory in list_output_directories(results_directory):
            outputs.update(OutputManifest(directory).list_files())
    paths = {}
    for match in matches:
        root = Path(os.path.normpath(base_directory / match))
        for path in [root, *sorted(root.rglob("*", recurse_symlinks=True))]:
            name = Path(match, path.relative_to(root))
            if not _GENERATED_NAMES.isdisjoint(name.parts):
                continue
            if path.is_dir():
                # A run creates the results directory, its parents and its subdirectories.
                is_output = results_directory is not None and (
                    path.is_relative_to(results_directory) or results_directory.is_relative_to(path)
                )
            else:
                is_output = not outputs.isdisjoint([path, *path.parents])
            if not is_output:
                paths[name.as_posix()] = path
    return paths
