"""Record the files that a user's code opens, the modules it imports and the programs it starts.

Python's audit events report these. They do not report what compiled code or another process opens.
"""

import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from irtsim.study.keys import hash_file
from irtsim.study.user_code.dependencies import (
    CodeRecord,
    get_dependency_state,
    is_installed,
    list_site_directories,
    make_edited_error,
)
from irtsim.study.user_code.loader import UserCode, is_code_file

USAGE_EVENT = "irtsim.usage"
"""An audit event with a kind and a name, for usage that Python does not see, such as R's."""

_WRITE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib", "/usr/share/")
_CLOCK_TICK_SECONDS = 0.01  # Modification times lag the clock by up to this.
_MAX_PARENT_STEPS = 2  # Code this far above the study file still belongs to its project.
_COMMAND_TOKEN = re.compile(r""""([^"]+)"|'([^']+)'|([^\s=;|&<>()"']+)""")
_active_trackers: list[DependencyTracker] = []
_thread_state = threading.local()


class DependencyTracker:
    """Collects one process's usage. A file that the code writes is not one of its dependencies."""

    def __init__(self, codes: Sequence[UserCode], ignored_paths: Iterable[Path]) -> None:
        self._base_directory = codes[0].base_directory
        self._project_directories = [self._base_directory]
        self._project_directories += [code.path.parent for code in codes if code.is_relocatable]
        self._ignored_paths = {path.resolve() for path in ignored_paths}
        self._temporary_paths: set[Path] = set()
        self._read_digests: dict[Path, str | None] = {}
        self._listed_directories: set[Path] = set()
        self._programs: set[str] = set()
        self._r_packages: dict[str, str] = {}
        self._earlier_modules = set(sys.modules)
        self._call_start_time = time.time()
        self.written_files: set[Path] = set()
        """Files written outside the scratch directory and other temporary paths."""
        self.command_count = 0

    def start_call(self) -> None:
        self._call_start_time = time.time()

    def handle_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        match event, arguments:
            case "open", (path, _, flags):
                self._record_file(path, is_write=bool(flags & _WRITE_FLAGS))
            case "os.rename", (_, path, *_):
                self._record_file(path, is_write=True)
            case (("os.listdir" | "os.scandir"), (path,)):
                self._record_listing(path or os.curdir)
            case (("tempfile.mkstemp" | "tempfile.mkdtemp"), (path,)):
                self._temporary_paths.add(Path(os.fsdecode(path)).absolute())
            case "subprocess.Popen", (_, command, directory, _):
                self._record_command(command, directory or os.curdir)
            case "os.system", (command,):
                self._record_command(command, os.curdir)
            case "irtsim.usage", (kind, name):
                self._record_usage(kind, name)

    def build_record(self, imported_names: Iterable[str]) -> CodeRecord:
        """Return the usage so far. Raise `IrtsimError` if a file changed after it was read.

        `imported_names` are top-level modules that the code imports, but may not have loaded.
        """
        with suspend_tracking():
            keys = [f"program:{program}" for program in self._programs]
            keys += self._list_module_keys(imported_names)
            record = CodeRecord(
                dependencies={key: get_dependency_state(key, self._base_directory) for key in keys},
                r_packages=self._r_packages,
            )
            for path, digest in self._read_digests.items():
                current_digest = hash_file(path)
                if path in self.written_files or current_digest != digest:
                    if digest and current_digest and path not in self.written_files:
                        raise make_edited_error(f"file:{self.describe_path(path)}")
                elif name := self._get_project_name(path):
                    record.dependencies[f"file:{name}"] = digest
                elif digest:
                    record.external_files[digest] = path.name
            directories = filter(Path.is_dir, self._listed_directories)
            record.listed_directories = sorted(set(map(self.describe_path, directories)))
        return record

    def describe_path(self, path: Path) -> str:
        """Return the path from the study file, or only the base name if outside the project."""
        return self._get_project_name(path) or f"…/{path.name}"

    def _get_project_name(self, path: Path) -> str | None:
        for candidate in (path, path.parent.resolve() / path.name):
            with suppress(ValueError):  # On another drive.
                relative = Path(os.path.relpath(candidate, self._base_directory))
                if any(map(candidate.is_relative_to, self._project_directories)) or (
                    is_code_file(candidate)
                    and relative.parts.count("..") <= _MAX_PARENT_STEPS
                    and Path.home().name not in relative.parts
                ):
                    return relative.as_posix()
        return None

    def _record_usage(self, kind: str, name: str) -> None:
        match kind:
            case "package":
                package, _, version = name.partition(" ")
                self._r_packages[package] = version
            case "command":
                self._record_command(name, self._base_directory)
            case "directory":
                self._record_listing(name)
            case _:
                self._record_file(name, is_write=kind == "write")

    def _record_file(self, name: object, *, is_write: bool = False) -> None:
        path = self._resolve_tracked_path(name)
        if path is None or path in self.written_files or path.is_dir():
            return
        if (path in self._read_digests and not is_write) or (
            path.suffix != ".py" and _is_library_import()
        ):
            return
        # A data file that changed during this call is the output of a program that the call ran.
        if is_write or (self._is_modified_by_call(path) and not is_code_file(path)):
            self.written_files.add(path)
        elif path.is_file() or not path.exists():
            self._read_digests[path] = hash_file(path)

    def _is_modified_by_call(self, path: Path) -> bool:
        if not (self.command_count and path.is_file()):
            return False
        earliest = self._call_start_time - _CLOCK_TICK_SECONDS
        return earliest < path.stat().st_mtime < time.time() + _CLOCK_TICK_SECONDS

    def _record_listing(self, name: object) -> None:
        path = self._resolve_tracked_path(name)
        if path and path not in self._listed_directories and not _is_library_import():
            self._listed_directories.add(path)

    def _record_command(self, command: Any, directory: Any) -> None:
        """Record the program, and each script that the command line names."""
        self.command_count += 1
        parts = [command] if isinstance(command, str | bytes | os.PathLike) else command
        arguments = [os.fsdecode(part) for part in parts]
        tokens = ["".join(groups) for groups in _COMMAND_TOKEN.findall(" ".join(arguments))]
        self._programs.update(token for token in tokens[:1] if Path(token).name == token)
        for token in {*arguments, *tokens}:
            path = Path(os.fsdecode(directory), token)
            if path.is_file() and is_code_file(path) and self._get_project_name(path.absolute()):
                self._record_file(path)

    def _resolve_tracked_path(self, name: object) -> Path | None:
        """Return the absolute path with links kept, or None if such a path is never tracked."""
        if not isinstance(name, str | bytes | os.PathLike):
            return None
        text = os.path.abspath(os.fsdecode(name))  # noqa: PTH100
        with suppress(ValueError):
            text = source_from_cache(text)
        path = Path(text)
        if is_installed(text + os.sep) or "__pycache__" in path.parts:
            return None
        if not path.is_relative_to(self._base_directory) and (
            text.startswith(_SYSTEM_DIRECTORIES) or path.is_relative_to(Path.home() / ".cache")
        ):
            return None
        if path in self._ignored_paths or not self._temporary_paths.isdisjoint(
            [path, *path.parents]
        ):
            return None
        return path

    def _list_module_keys(self, imported_names: Iterable[str]) -> Iterator[str]:
        """Yield each package by version, or its modules by content if it has no release."""
        loaded_names = set(sys.modules) - self._earlier_modules
        top_names = {name.partition(".")[0] for name in (*imported_names, *loaded_names)}
        for top_name in sorted(top_names - sys.stdlib_module_names - {"irtsim"}):
            yield f"module:{top_name}"
            distributions = _find_distributions(top_name)
            yield from (f"package:{distribution.name}" for distribution in distributions)
            # What was installed from a directory or from git can change under the same version.
            if not distributions or any(
                distribution.read_text("direct_url.json")
                or not is_installed(f"{distribution.locate_file('')}{os.sep}")
                for distribution in distributions
            ):
                yield from (f"module:{n}" for n in loaded_names if n.startswith(f"{top_name}."))


def _is_library_import() -> bool:
    """Whether the event comes from importing a library, such as matplotlib reading its cache."""
    frame: FrameType | None = sys._getframe()
    while frame:
        filename = frame.f_code.co_filename
        if filename.startswith("<frozen importlib"):
            return True
        if not (filename.startswith("<") or is_installed(filename)):
            return False
        frame = frame.f_back
    return False


def _find_distributions(top_name: str) -> list[metadata.Distribution]:
    """Return the distributions that provide a module. Most have its name: a fast lookup."""
    if distributions := list(metadata.distributions(name=top_name))[:1]:
        return distributions
    module_file = getattr(sys.modules.get(top_name), "__file__", None) or ""
    if not module_file.startswith(tuple(list_site_directories())):
        return []
    return [metadata.distribution(name) for name in _map_distributions().get(top_name, [])]


_map_distributions = cache(metadata.packages_distributions)
_TRACKED_EVENTS = frozenset(
    f"open os.rename os.listdir os.scandir os.system subprocess.Popen tempfile.mkstemp "
    f"tempfile.mkdtemp {USAGE_EVENT}".split()
)


def _dispatch_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _TRACKED_EVENTS and _active_trackers and not _is_suspended():
        # An exception here would abort the audited call, as when the working directory is gone.
        with suspend_tracking(), suppress(OSError):
            _active_trackers[-1].handle_audit_event(event, arguments)


def _is_suspended() -> bool:
    return getattr(_thread_state, "is_suspended", False)


@contextmanager
def suspend_tracking() -> Iterator[None]:
    """Ignore this thread's events, for irtsim's own file access."""
    was_suspended = _is_suspended()
    _thread_state.is_suspended = True
    try:
        yield
    finally:
        _thread_state.is_suspended = was_suspended


@cache
def _install_audit_hook() -> None:
    sys.addaudithook(_dispatch_audit_event)


@contextmanager
def track_dependencies(
    codes: Sequence[UserCode], ignored_paths: Iterable[Path] = ()
) -> Iterator[DependencyTracker]:
    """Track this process's usage on behalf of `codes`, except for `ignored_paths`."""
    _install_audit_hook()
    tempfile.gettempdir()  # Its first call writes a test file, which is not the user's.
    tracker = DependencyTracker(codes, ignored_paths)
    _active_trackers.append(tracker)
    try:
        yield tracker
    finally:
        _active_trackers.remove(tracker)
