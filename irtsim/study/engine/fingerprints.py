"""Hashes of the source code and library versions that stored rows depend on."""

from collections.abc import Iterable
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

from irtsim.study.locations import PACKAGE

STAGES = ("calibrate", "compare", "scenario", "replicate")
LIBRARIES = ("numpy", "scipy")

# An exclusion list, so that a new subpackage is part of the fingerprint by default.
# `io` is excluded because unit keys already hash the content that it parsed from input files.
_NON_NUMERICAL_SOURCES = ("cli", "plots", "io", "fit", "study")
_COMMON_STAGE_SOURCES = ("study/stages", "study/schemas.py", "study/engine/store.py")
_REPLICATE_SOURCES = (
    "fit",
    "study/analyses",
    "study/user_code",
    "study/performance_measures.py",
    "study/jackknife.py",
)


@cache
def compute_fingerprint(stage: str) -> str:
    """Hash a stage's code. This names its shard directory, so other code's rows are not reused."""
    excluded_files = {
        file
        for relative_path in _NON_NUMERICAL_SOURCES
        for file in list_package_sources(relative_path)
    }
    numerical_files = [file for file in list_package_sources(".") if file not in excluded_files]
    stage_sources = list(_COMMON_STAGE_SOURCES)
    if stage == "replicate":
        stage_sources += _REPLICATE_SOURCES
    return _hash_files(numerical_files, stage_sources)


def hash_sources(*relative_paths: str) -> str:
    """Hash files and directories of the package, and the numerical libraries' versions."""
    return _hash_files([], relative_paths)


@cache
def list_package_sources(relative_path: str) -> list[Path]:
    """List the source files at `relative_path` in the package.

    Raise if there are none: edits to a moved file would otherwise stop invalidating results.
    """
    path = PACKAGE / relative_path
    candidates = [path] if path.is_file() else sorted(path.rglob("*"))
    files = [
        file
        for file in candidates
        if file.suffix in (".py", ".jinja", ".R", ".js", ".css")
        and PACKAGE / "_workflow" not in file.parents
    ]
    if not files:
        raise FileNotFoundError(f"irtsim has no source at {path}")
    return files


def _hash_files(files: list[Path], relative_paths: Iterable[str]) -> str:
    hasher = blake2b(_get_library_versions(), digest_size=6)
    for path in (
        *files,
        *(file for relative_path in relative_paths for file in list_package_sources(relative_path)),
    ):
        hasher.update(_hash_file(path))
    return hasher.hexdigest()


@cache
def _get_library_versions() -> bytes:
    return repr([version(name) for name in LIBRARIES]).encode()


@cache
def _hash_file(path: Path) -> bytes:
    return blake2b(path.read_bytes()).digest()
