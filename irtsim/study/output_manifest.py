"""Which files in a results directory are irtsim's, so that it never overwrites or deletes another.

A rule writes into a staging directory, and `stage_outputs` moves the files to their final paths.
Each rule's manifest holds its files' digests. A file that no manifest lists, or that has changed
since, is the user's.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from irtsim.errors import InputError
from irtsim.study.format_1_migration import infer_format_1_outputs
from irtsim.study.keys import hash_file
from irtsim.study.parquet import write_text

METADATA_DIRECTORY = ".irtsim"
type RuleManifest = dict[str, list[str | None]]
"""The digests that each file may have, by its path from the output directory."""


class OutputManifest:
    """The files that each rule has written in one output directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._manifest_directory = directory / METADATA_DIRECTORY / "written"
        self._is_saved = self._manifest_directory.is_dir()
        self._manifests = {
            path.stem: self._read_manifest(path) for path in self._manifest_directory.glob("*.json")
        }
        if not self._is_saved:
            for rule, names in infer_format_1_outputs(directory).items():
                self._manifests[rule] = {name: [hash_file(directory / name)] for name in names}

    def _read_manifest(self, path: Path) -> RuleManifest:
        try:
            return dict(json.loads(path.read_bytes()))
        except ValueError, TypeError:
            raise InputError(
                f"{path} is empty or damaged, so irtsim cannot tell its own outputs from your "
                f"files. Move everything but `store` out of {self.directory}, with "
                f"{METADATA_DIRECTORY}, and run the study again. The computed rows are reused"
            ) from None

    def has_all_files(self, rule: str) -> bool:
        return all((self.directory / name).exists() for name in self._manifests.get(rule, ()))

    def list_files(self) -> list[Path]:
        """Return the path of every rule's outputs, whether or not they have changed since."""
        return [self.directory / name for names in self._manifests.values() for name in names]

    def check_writable(self, names: Iterable[str]) -> None:
        """Raise `InputError` if a file of the user's has one of `names`."""
        for name in names:
            if (self.directory / name).exists() and not self.is_unchanged_output(name):
                reason = "was not written by irtsim"
                if any(name in manifest for manifest in self._manifests.values()):
                    reason = "has been changed since irtsim wrote it"
                raise InputError(
                    f"{self.directory / name} {reason}, and has the name of a result. Move or "
                    "delete it, or give the study another `name` or `results`"
                )

    def publish_files(self, rule: str, staging_directory: Path, *, replace_all: bool) -> None:
        """Move in the staged files. With `replace_all`, delete the rule's other outputs."""
        staged: RuleManifest = {
            path.relative_to(staging_directory).as_posix(): [hash_file(path)]
            for path in sorted(staging_directory.rglob("*"))
            if path.is_file()
        }
        self.check_writable(staged)
        previous = self._manifests.get(rule, {})
        # Both digests are saved first, so that a kill leaves no file that the manifest lacks.
        self._save_rule(
            rule, previous | {name: previous.get(name, []) + staged[name] for name in staged}
        )
        for name in staged:
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging_directory / name, self.directory / name)
        for path in filter(Path.is_dir, staging_directory.rglob("*")):  # Empty ones too.
            (self.directory / path.relative_to(staging_directory)).mkdir(
                parents=True, exist_ok=True
            )
        if not replace_all:
            self._save_rule(rule, previous | staged)
            return
        obsolete_names = filter(self.is_unchanged_output, previous.keys() - staged.keys())
        delete_files([self.directory / name for name in obsolete_names], self.directory)
        self._save_rule(rule, staged)

    def save_migration(self) -> None:
        """Save manifests inferred from format 1, before Snakemake deletes the evidence for them."""
        if not self._is_saved:
            self._save_rule("gather", self._manifests.get("gather", {}))

    def is_unchanged_output(self, name: str) -> bool:
        digests = {d for manifest in self._manifests.values() for d in manifest.get(name, ()) if d}
        return bool(digests) and hash_file(self.directory / name) in digests

    def _save_rule(self, rule: str, manifest: RuleManifest) -> None:
        self._manifests[rule] = manifest
        for name in [rule] if self._is_saved else self._manifests:
            write_text(self._manifest_directory / f"{name}.json", json.dumps(self._manifests[name]))
        self._is_saved = True


@contextmanager
def stage_outputs(directory: Path, rule: str, *, replace_all: bool = True) -> Iterator[Path]:
    """Yield an empty directory, whose files are then published as `rule`'s in `directory`."""
    delete_stamps(directory, rule)
    staging_directory = directory / METADATA_DIRECTORY / "staging" / rule
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir(parents=True)
    try:
        yield staging_directory
        OutputManifest(directory).publish_files(rule, staging_directory, replace_all=replace_all)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def list_output_directories(results_directory: Path) -> list[Path]:
    """Return the results directory, and the directory of each `only` run in it."""
    metadata_directories = results_directory.glob(f"only-*/{METADATA_DIRECTORY}")
    return [results_directory, *sorted(path.parent for path in metadata_directories)]


def list_stamps(directory: Path, rule: str) -> list[Path]:
    return sorted((directory / METADATA_DIRECTORY / "done").glob(f"{rule}-*"))


def read_stamp(path: Path) -> dict[str, Any] | None:
    """Return the record in a stamp, or None if it is absent or damaged, so that its rule reruns."""
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError, ValueError:
        return None


def delete_stamps(directory: Path, rule: str) -> None:
    """Delete the stamp which says that a rule's files are current."""
    for stamp in list_stamps(directory, rule):
        stamp.unlink(missing_ok=True)


def delete_files(files: Iterable[Path], root: Path) -> None:
    """Delete `files`, and the directories below `root` that this leaves empty."""
    for file in files:
        file.unlink()
        with suppress(OSError):
            for parent in file.relative_to(root).parents[:-1]:
                (root / parent).rmdir()
