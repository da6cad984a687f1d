"""Locate and import a function that a study file names as `file.py:function`."""

import ast
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

from irtsim.errors import InputError
from irtsim.options import suggest_name
from irtsim.study.keys import hash_file
from irtsim.study.user_code.dependencies import is_installed
from irtsim.study.user_code.pool_workers import register_entry_module
from irtsim.study.user_code.random_state import seed_for_import
from irtsim.study.user_code.watch import expand_watch_pattern

_CODE_SUFFIXES = (".py", ".r", ".sh", ".jl", ".m", ".do", ".bat", ".ps1", ".stan")
_EXECUTABLE_PREFIXES = (b"#!", b"\x7fELF")


@dataclass(frozen=True)
class UserCode:
    """A function in a file, and the files that the study says it depends on."""

    file_name: str
    """The path as the study file gives it."""
    function_name: str
    base_directory: Path
    """The study file's directory."""
    watch: tuple[str, ...] = ()
    results_directory: Path | None = None
    """The study's own outputs there never count as watched."""

    suffix: ClassVar[str] = ".py"

    @classmethod
    def locate(
        cls,
        reference: str,
        base_directory: Path,
        watch: Sequence[str] = (),
        results_directory: Path | None = None,
    ) -> Self:
        """Find the file of a `reference` such as `mine.py:analyse`, without running it."""
        file_name, _, function_name = reference.rpartition(":")
        has_suffix = file_name.lower().endswith(cls.suffix.lower())
        if not has_suffix or not re.fullmatch(r"[\w.]+", function_name):
            raise InputError(f"{reference!r} is not of the form file{cls.suffix}:function.")
        code = cls(
            file_name,
            function_name,
            Path(base_directory).resolve(),
            tuple(watch),
            results_directory and results_directory.resolve(),
        )
        if not code.path.is_file():
            raise InputError(f"{reference!r}: there is no file {code.path}.")
        return code

    @property
    def reference(self) -> str:
        return f"{self.file_name}:{self.function_name}"

    @property
    def declared_path(self) -> Path:
        """The absolute path, with any symbolic link kept."""
        return Path(os.path.normpath(self.base_directory / Path(self.file_name).expanduser()))

    @property
    def path(self) -> Path:
        return (self.base_directory / Path(self.file_name).expanduser()).resolve()

    @property
    def is_relocatable(self) -> bool:
        """Whether the file's directory keeps its relative path when the project is copied."""
        is_relative = not Path(self.file_name).expanduser().is_absolute()
        return is_relative and self.declared_path.parent == self.path.parent

    def compute_digest(self) -> str:
        """Hash what is known to matter before the function runs: its source and watched files."""
        contents = [(file.name, hash_file(file)) for file in self.list_source_files()]
        for pattern in self.watch:
            contents += [
                (name, hash_file(path)) for name, path in self.expand_pattern(pattern).items()
            ]
        return hashlib.sha256(repr([self.function_name, contents]).encode()).hexdigest()

    def expand_pattern(self, pattern: str) -> dict[str, Path]:
        return expand_watch_pattern(pattern, self.base_directory, self.results_directory)

    def list_source_files(self) -> list[Path]:
        """Return the file, and the modules in its directory that it imports, transitively."""
        files = [self.path]
        for file in files:
            for name in list_imported_names(file):
                module_files = [self.path.with_name(f"{name}.py")]
                module_files += sorted(self.path.with_name(name).glob("__init__.py"))
                files += [path for path in module_files if path.is_file() and path not in files]
        return files

    @contextmanager
    def load(self) -> Iterator[LoadedFunction]:
        """Import the file as a script would be. On exit its modules are unloaded."""
        earlier_modules, search_path = set(sys.modules), list(sys.path)
        dont_write_bytecode = sys.dont_write_bytecode
        # Cached bytecode misses an edit made within a second of the last run.
        sys.dont_write_bytecode = True
        sys.path.append(str(self.path.parent))
        invalidate_caches()
        try:
            with chdir(os.curdir):
                yield LoadedFunction(self._import_function(), earlier_modules)
        finally:
            for name in select_user_modules(set(sys.modules) - earlier_modules):
                del sys.modules[name]
            sys.path[:], sys.dont_write_bytecode = search_path, dont_write_bytecode

    def _import_function(self) -> Callable[..., Any]:
        for name in list_imported_names(self.path):
            neighbour = self.path.with_name(f"{name}.py")
            if neighbour.is_file() and (other_origin := _find_shadowing_module(neighbour)):
                raise InputError(f"{neighbour} has the same name as {other_origin}; rename it.")
        module = ModuleType(self._choose_module_name())
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module
        register_entry_module(module.__name__, self.path)
        bytecode = compile(_parse_file(self.path), self.path, "exec", dont_inherit=True)
        seed_for_import()
        try:
            exec(bytecode, vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self.path} fails on import: {type(error).__name__}: {error}"
            ) from error
        function: object = getattr(module, self.function_name, None)
        if not callable(function):
            names = [name for name, value in vars(module).items() if callable(value)]
            hint = suggest_name(self.function_name, names)
            raise InputError(f"{self.path} has no function {self.function_name!r}; {hint}")
        return function

    def _choose_module_name(self) -> str:
        """Use the file's stem, so that its neighbours can import it, unless that name is taken."""
        stem = self.path.stem
        if not ("." in stem or stem in sys.modules or _find_shadowing_module(self.path)):
            return stem
        return "irtsim_user_code_too" if "irtsim_user_code" in sys.modules else "irtsim_user_code"


@dataclass(frozen=True)
class LoadedFunction:
    function: Callable[..., Any]
    earlier_modules: set[str]
    """The names in `sys.modules` before the function's file was imported."""

    def list_modules(self) -> list[ModuleType]:
        """Return the user's modules that have been imported since, in order of name."""
        names = select_user_modules(set(sys.modules) - self.earlier_modules)
        return [sys.modules[name] for name in names]

    def list_imported_names(self) -> set[str]:
        """Return what those modules import by name, which may have been loaded before them."""
        files = (Path(str(module.__file__)) for module in self.list_modules())
        return {name for file in files for name in list_imported_names(file)}

    def check_signature(self, reference: str, option_names: Iterable[str]) -> None:
        try:
            signature(self.function).bind(None, **dict.fromkeys(option_names))
        except TypeError as error:
            raise InputError(
                f"{reference} cannot be called with its data and options: {error}"
            ) from None

    def get_r_package_versions(self, names: Sequence[str]) -> dict[str, str]:
        """Return the installed versions of R packages, if the function runs in R."""
        return {}


def select_user_modules(names: Iterable[str]) -> list[str]:
    """Return, sorted, the loaded modules among `names` that are not installed or built in."""
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in sorted(names)}
    return [
        name for name, file in files.items() if isinstance(file, str) and not is_installed(file)
    ]


def is_code_file(path: Path) -> bool:
    """Whether `path` is source code or an executable, by its suffix or its first bytes."""
    if path.suffix.lower() in _CODE_SUFFIXES:
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4).startswith(_EXECUTABLE_PREFIXES)
    return False


def list_imported_names(path: Path) -> list[str]:
    """Return the top-level names in a Python file's absolute import statements."""
    if path.suffix.lower() != ".py":
        return []
    names: set[str] = set()
    for node in ast.walk(_parse_file(path)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return sorted({name.partition(".")[0] for name in names})


def _find_shadowing_module(file: Path) -> str | None:
    """Return the origin of another module that `import` would load in place of `file`."""
    if module := sys.modules.get(file.stem):
        origin = getattr(module, "__file__", "a built-in")
    else:
        origin = getattr(find_spec(file.stem), "origin", None)
    return origin if origin and Path(origin).resolve() != file.resolve() else None


def _parse_file(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path.name)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} cannot be read as Python: {error}") from error
