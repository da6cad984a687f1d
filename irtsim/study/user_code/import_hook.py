"""Run a callback after each import of a user's module, in a process that irtsim does not drive."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

from irtsim.study.user_code.dependencies import is_installed
from irtsim.study.user_code.random_state import restore_global_generators, seed_for_import

type ImportCallback = Callable[[ModuleType], object]


class _CallbackLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, callback: ImportCallback, is_entry: bool) -> None:
        super().__init__(name, path)
        self._callback, self._is_entry = callback, is_entry

    def exec_module(self, module: ModuleType) -> None:
        if self._is_entry:
            with restore_global_generators():
                seed_for_import()
                super().exec_module(module)
        else:
            super().exec_module(module)
        self._callback(module)


class _UserModuleFinder(MetaPathFinder):
    def __init__(self, entry_modules: Mapping[str, Path], callback: ImportCallback) -> None:
        self._entry_modules, self._callback = entry_modules, callback

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname, path)
        if spec is None and fullname in self._entry_modules:
            spec = spec_from_file_location(fullname, self._entry_modules[fullname])
        if not (spec and spec.origin and isinstance(spec.loader, SourceFileLoader)):
            return None
        if is_installed(spec.origin):
            return None
        is_entry = Path(spec.origin).resolve() in self._entry_modules.values()
        spec.loader = _CallbackLoader(fullname, spec.origin, self._callback, is_entry)
        return spec


def install_import_hook(entry_modules: Mapping[str, Path], callback: ImportCallback) -> None:
    """Call `callback` with each user's module once it has executed. This replaces an earlier hook.

    `entry_modules` maps module names to the files that a study names. These are importable under
    those names, and execute with the global generators seeded as in a job.
    """
    sys.meta_path[:] = [f for f in sys.meta_path if not isinstance(f, _UserModuleFinder)]
    sys.meta_path.insert(
        sys.meta_path.index(PathFinder), _UserModuleFinder(entry_modules, callback)
    )
