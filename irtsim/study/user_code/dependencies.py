"""What a user's code was seen to use, and whether any of that has changed since.

Tracking is deliberately incomplete: it covers opened files, imports and versions. Whatever it
misses is left to `irtsim.study.verification`, which recomputes a sample of the stored rows.
"""

import os
import shutil
import site
import sysconfig
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from irtsim.errors import IrtsimError
from irtsim.study.keys import hash_file
from irtsim.study.locations import PACKAGE

type Dependencies = Mapping[str, str | None]
"""Maps "kind:name" to a digest or version, or to None for something that was absent."""
_PROVENANCE_KINDS = ("package", "file", "program")


class CodeRecord(BaseModel):
    """What was observed of a user's code. Paths are relative to the study file's directory."""

    dependencies: dict[str, str | None] = {}
    r_packages: dict[str, str] = {}
    """The versions of R and its loaded packages, which only a running R can check."""
    external_files: dict[str, str] = {}
    """The base name of each file read outside the project, by digest. Its path is private."""
    listed_directories: list[str] = []
    shared_files: dict[str, list[str]] = {}
    """The files that each function wrote outside its scratch directory."""
    nondeterministic: dict[str, list[str]] = {}
    """Each analysis's quantities that differed when a replication was repeated."""

    def select_dependencies(self, kind: str) -> dict[str, str]:
        """Return the digest or version of each dependency of one `kind` that existed."""
        return {
            key.removeprefix(f"{kind}:"): state
            for key, state in sorted(self.dependencies.items())
            if state and key.startswith(f"{kind}:")
        }

    def to_provenance(self) -> dict[str, Any]:
        """Return `analyses_used` of provenance.json, in which each kind of dependency has a key."""
        dependencies = {f"{kind}s": self.select_dependencies(kind) for kind in _PROVENANCE_KINDS}
        return dependencies | self.model_dump(exclude={"dependencies"})

    @classmethod
    def from_provenance(cls, analyses_used: Mapping[str, Any]) -> Self:
        dependencies = {
            f"{kind}:{name}": state
            for kind in _PROVENANCE_KINDS
            for name, state in analyses_used.get(f"{kind}s", {}).items()
        }
        return cls.model_validate({**analyses_used, "dependencies": dependencies})


def merge_records(records: Iterable[CodeRecord]) -> CodeRecord:
    """Merge the records of several jobs, which must agree on every dependency that they share."""
    merged = CodeRecord()
    for record in records:
        for key, state in record.dependencies.items():
            if merged.dependencies.setdefault(key, state) != state:
                raise make_edited_error(key)
        merged.r_packages |= record.r_packages
        merged.external_files |= record.external_files
        merged.listed_directories = sorted({*merged.listed_directories, *record.listed_directories})
        for target, source in (
            (merged.shared_files, record.shared_files),
            (merged.nondeterministic, record.nondeterministic),
        ):
            for function, names in source.items():
                target[function] = sorted({*target.get(function, ()), *names})
    return merged


def get_dependency_state(key: str, base_directory: Path) -> str | None:
    """Return the current digest or version of the dependency `key`, or None if it is absent."""
    kind, _, name = key.partition(":")
    match kind:
        case "file":
            return hash_file(base_directory / name)
        case "module":
            return _hash_module(name)
        case "package":
            distributions = metadata.distributions(name=name, path=_get_search_path())
            return next((distribution.version for distribution in distributions), None)
        case "program":
            path = shutil.which(name)
            return path and hash_file(path)
    return None


def create_change_detector(
    base_directory: Path, setting_states: Dependencies = frozendict()
) -> Callable[[CodeRecord], str | None]:
    """Return a function that describes a record's first changed dependency, or returns None.

    `setting_states` holds the dependencies that are settings of the study, such as a timeout.
    """

    @cache
    def get_state(key: str) -> str | None:
        return setting_states.get(key) or get_dependency_state(key, base_directory)

    def detect_change(record: CodeRecord) -> str | None:
        for key, state in record.dependencies.items():
            if get_state(key) != state:
                return f"{_describe_key(key)} has changed"
        return None

    return detect_change


def make_edited_error(key: str) -> IrtsimError:
    return IrtsimError(f"{_describe_key(key)} was edited during this run; run the study again")


def _describe_key(key: str) -> str:
    return "the " + key.replace(":", " ", 1)


def _hash_module(name: str) -> str | None:
    """Hash the file that importing `name` would load, without importing its parent packages."""
    search_path, origin = _get_search_path(), None
    for part in name.split("."):
        if (spec := PathFinder.find_spec(part, search_path)) is None:
            return None
        origin = spec.origin
        search_path = [str(Path(directory, part)) for directory in search_path]
    return origin and hash_file(origin)


def is_installed(path: str) -> bool:
    """Whether `path` belongs to Python, irtsim or a package in site-packages."""
    return path.startswith(_get_installation_prefixes())


def list_site_directories() -> list[str]:
    return [*site.getsitepackages(), site.getusersitepackages()]


@cache
def _get_installation_prefixes() -> tuple[str, ...]:
    directories = [sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), str(PACKAGE)]
    directories += list_site_directories()
    directories += [os.path.realpath(directory) for directory in directories]
    return tuple(directory + os.sep for directory in directories)


def _get_search_path() -> list[str]:
    """Return the part of `sys.path` that Snakemake and its jobs have in common."""
    python_path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [*filter(None, python_path), *list_site_directories()]
