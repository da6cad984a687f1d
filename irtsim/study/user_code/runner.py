"""Run a `generate` function and an analysis over replications, in this process."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Protocol

import numpy as np

from irtsim.errors import IrtsimError
from irtsim.study.analyses import ANALYSES
from irtsim.study.analyses.data import Condition, Data, Purpose
from irtsim.study.analyses.execution import Function, analyse_replication
from irtsim.study.analyses.result_conversion import Columns, Row, to_columns
from irtsim.study.user_code.dependencies import CodeRecord
from irtsim.study.user_code.dependency_tracker import DependencyTracker, track_dependencies
from irtsim.study.user_code.loader import LoadedFunction, UserCode, select_user_modules
from irtsim.study.user_code.pool_workers import set_worker_seed
from irtsim.study.user_code.random_state import PersistentGenerators, seed_global_generators
from irtsim.study.user_code.shared_files import SharedWriteError, WriteMonitor

type Purposes = tuple[Purpose, Purpose]
"""The streams of a function's global generators, and of the generators that its modules hold."""

MAX_NAMED_FILES = 3
ANALYSIS_PURPOSES = (Purpose.GLOBAL_STATE, Purpose.PERSISTENT_GENERATORS)
_HOOK_PURPOSES = (Purpose.GLOBAL_STATE_OF_HOOK, Purpose.GENERATORS_OF_HOOK)


@dataclass(frozen=True)
class RunnerSettings:
    """The user's functions that one process loads, and how it runs them."""

    hook: UserCode | None = None
    """The `generate` function."""
    analysis: UserCode | None = None
    timeout: float | None = None
    is_exclusive: bool = True
    """Whether no other job runs user code. If one may, writing a shared file is an error."""
    ignored_inodes: tuple[int, ...] = ()
    """Files that change during the run, but not by the user's code."""

    @property
    def codes(self) -> list[UserCode]:
        return [code for code in (self.hook, self.analysis) if code]

    @property
    def label(self) -> str:
        return " and ".join(code.reference for code in self.codes)


class Runner(Protocol):
    def run_replications(
        self, condition: Condition, replicates: range, analysis: str | Function
    ) -> Columns:
        """Return the rows of the user's analysis if there is one, or else those of `analysis`.

        `analysis` is the name of a built-in, or a picklable function of `Data`.
        """

    def register_new_generators(self) -> bool:
        """Return whether the rows so far drew from a generator that was not being reseeded."""

    def check_signatures(self, option_names: Sequence[str]) -> None:
        """Raise `InputError` unless the functions take data, and the analysis these options."""

    def get_r_package_versions(self, names: Sequence[str]) -> dict[str, str]:
        """Return the versions of those of the packages `names` that R finds."""

    def build_record(self) -> CodeRecord: ...


def seed_replication(
    generators: PersistentGenerators, purposes: Purposes, condition: Condition, replicate: int
) -> None:
    """Seed the global generators, `generators` and any worker processes for one replication."""
    global_purpose, module_purpose = purposes
    seed_integers = condition.create_generator(global_purpose, replicate).integers(2**32, size=4)
    seed_global_generators(seed_integers.tolist())
    generators.reseed(condition.key, (module_purpose, replicate))
    # The 0 keeps a worker's key apart from the keys of every other stream, which are shorter.
    set_worker_seed(condition.key, (global_purpose, replicate, 0))


class _SeededFunction:
    """A loaded function, whose generators are reseeded before each call."""

    def __init__(
        self, loaded: LoadedFunction, purposes: Purposes, tracker: DependencyTracker
    ) -> None:
        self.loaded, self._purposes, self._tracker = loaded, purposes, tracker
        self._working_directory = Path.cwd()
        self.generators = PersistentGenerators(loaded.list_modules())

    def list_modules(self) -> list[ModuleType]:
        return self.loaded.list_modules()

    def register_new_generators(self) -> bool:
        return self.generators.register_new(self.list_modules())

    def prepare_call(self, condition: Condition, replicate: int) -> None:
        os.chdir(self._working_directory)
        self._tracker.start_call()
        seed_replication(self.generators, self._purposes, condition, replicate)

    def warm_up(self, condition: Condition, replicate: int) -> None:
        """Call the function with its generators as imported, and discard the result.

        A draw that the function caches then comes from the user's seed, and not from whichever
        replicate is first in the job.
        """
        for data in condition.generate_datasets(range(replicate, replicate + 1)):
            self.prepare_call(condition, replicate)
            self.generators.restore_import_states()
            set_worker_seed(None, ())
            analyse_replication(self.call_function, data)

    def call_function(self, data: Data, /, **options: object) -> dict[str, object]:
        return self.loaded.function(data, **options)  # type: ignore[no-any-return]


class _Hook(_SeededFunction):
    """A `generate` function. Its data must not depend on which analysis shares its process."""

    def __init__(self, loaded: LoadedFunction, tracker: DependencyTracker) -> None:
        super().__init__(loaded, _HOOK_PURPOSES, tracker)
        self._has_run = False
        self._module_names = {module.__name__ for module in loaded.list_modules()}
        # A lazy import may find its module already loaded by the analysis.
        self._module_names |= loaded.list_imported_names()

    def list_modules(self) -> list[ModuleType]:
        modules = self.loaded.list_modules()
        return [m for m in modules if m.__name__.partition(".")[0] in self._module_names]

    def call_function(self, data: Data, /, **options: object) -> dict[str, object]:
        module_count = len(sys.modules)
        try:
            return super().call_function(data)
        finally:
            if len(sys.modules) > module_count:
                new_names = select_user_modules(list(sys.modules)[module_count:])
                self._module_names.update(name.partition(".")[0] for name in new_names)

    def attach_to(self, condition: Condition, warm_up_replicate: int) -> Condition:
        if self.generators.has_import_states or not self._has_run:
            self.warm_up(condition, warm_up_replicate)
        if not self._has_run:
            self._has_run = True
            self.register_new_generators()

        def generate(data: Data) -> object:
            self.prepare_call(condition, data.replicate)
            return self.call_function(data)

        return replace(condition, generate=generate)


class LocalRunner:
    """The `Runner` that calls the functions directly. It cannot enforce a timeout."""

    def __init__(self, settings: RunnerSettings, stack: ExitStack) -> None:
        self._settings = settings
        self._hook: _Hook | None = None
        self._analysis: _SeededFunction | None = None
        self._tracker: DependencyTracker | None = None
        self._conditions: tuple[Condition, Condition] | None = None
        self.warm_up_replicate = 1
        if not (codes := settings.codes):
            return
        self._tracker = stack.enter_context(track_dependencies(codes))
        directories = [codes[0].base_directory, Path.cwd(), *(code.path.parent for code in codes)]
        self._monitor = WriteMonitor(self._tracker, directories, settings.ignored_inodes)
        with self._attribute_errors_to_races():
            if settings.hook:
                self._hook = _Hook(stack.enter_context(settings.hook.load()), self._tracker)
            if settings.analysis:
                loaded = stack.enter_context(settings.analysis.load())
                self._analysis = _SeededFunction(loaded, ANALYSIS_PURPOSES, self._tracker)

    def run_replications(
        self, condition: Condition, replicates: range, analysis: str | Function
    ) -> Columns:
        if not self._tracker:
            return self._run_analysis(condition, replicates, analysis)
        is_first_call = self._conditions is None
        with self._attribute_errors_to_races():
            prepared = self.prepare_condition(condition, replicates.start)
            # The first replication runs alone, so that a restart or a repeat costs little.
            first = replicates[:1] if is_first_call else replicates
            parts = [self._run_monitored(prepared, first, analysis)]
            if is_first_call and self._analysis and self._analysis.register_new_generators():
                parts = [self._run_monitored(prepared, first, analysis)]
            if rest := replicates[len(first) :]:
                parts.append(self._run_monitored(prepared, rest, analysis))
        return concatenate_columns(parts)

    def prepare_condition(self, condition: Condition, first_replicate: int) -> Condition:
        """Return `condition` with the `generate` function, after warming both functions up."""
        if self._conditions and self._conditions[0] is condition:
            return self._conditions[1]

        def announce(replicate: int) -> None:
            self._check_exclusive()
            condition.announce(replicate)

        prepared = replace(condition, announce=announce)
        if self._hook:
            prepared = self._hook.attach_to(prepared, self.warm_up_replicate)
        if self._analysis and self._analysis.generators.has_import_states:
            self._analysis.warm_up(prepared, first_replicate)
        self._conditions = (condition, prepared)
        return prepared

    def register_new_generators(self) -> bool:
        results = [function.register_new_generators() for function in self._list_functions()]
        return any(results)

    def check_signatures(self, option_names: Sequence[str]) -> None:
        for code, function in zip(self._settings.codes, self._list_functions(), strict=True):
            names = option_names if function is self._analysis else ()
            function.loaded.check_signature(code.reference, names)

    def get_r_package_versions(self, names: Sequence[str]) -> dict[str, str]:
        versions: dict[str, str] = {}
        for function in self._list_functions():
            installed = function.loaded.get_r_package_versions(names)
            versions |= {name: version for name, version in installed.items() if version}
        return versions

    def build_record(self) -> CodeRecord:
        if not self._tracker:
            return CodeRecord()
        self._check_exclusive()
        record = self._tracker.build_record(self._list_functions()[0].loaded.list_imported_names())
        if names := sorted(map(self._tracker.describe_path, self._tracker.written_files)):
            record.shared_files[self._settings.label] = names[:MAX_NAMED_FILES]
        return record

    def _list_functions(self) -> list[_SeededFunction]:
        return [function for function in (self._hook, self._analysis) if function]

    def _run_monitored(
        self, condition: Condition, replicates: range, analysis: str | Function
    ) -> Columns:
        columns = self._run_analysis(condition, replicates, analysis)
        if isinstance(analysis, str):
            self._monitor.detect_writes(
                lambda: self._run_analysis(condition, replicates[-1:], analysis)
            )
        self._check_exclusive()
        return columns

    def _run_analysis(
        self, condition: Condition, replicates: range, analysis: str | Function
    ) -> Columns:
        function: Callable[..., object]
        if self._analysis:
            function = self._analysis.loaded.function
        elif isinstance(analysis, str):
            return ANALYSES[analysis].run(condition, replicates)
        else:
            function = analysis
        rows: list[Row] = []
        for data in condition.generate_datasets(replicates):
            if self._analysis:
                self._analysis.prepare_call(condition, data.replicate)
            rows += analyse_replication(function, data)
        return to_columns(rows)

    def _check_exclusive(self) -> None:
        if self._tracker and self._tracker.written_files and not self._settings.is_exclusive:
            raise SharedWriteError

    @contextmanager
    def _attribute_errors_to_races(self) -> Iterator[None]:
        """Retry a missing file or a crash exclusively, if another job may have caused it."""
        try:
            yield
        except IrtsimError:
            assert self._tracker
            if not self._settings.is_exclusive and (
                self._tracker.written_files or self._monitor.find_changes()
            ):
                raise SharedWriteError from None
            raise


def concatenate_columns(parts: Iterable[Columns]) -> Columns:
    first, *others = parts
    if not others:
        return first
    return {name: np.concatenate([first[name], *(p[name] for p in others)]) for name in first}


@contextmanager
def open_local_runner(settings: RunnerSettings) -> Iterator[LocalRunner]:
    """Load the functions in `settings`, if there are any, and unload them on exit."""
    with ExitStack() as stack:
        yield LocalRunner(settings, stack)
