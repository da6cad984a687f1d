"""Seed the worker processes that a user's function starts with `multiprocessing`.

Under `spawn` and `forkserver` a worker imports the user's modules again. Their generators would
restart in every replication, and the global generators would be unseeded. So each worker gets a
stream of its own, keyed by the replication and by the order in which workers start. A forked worker
inherits the replication's generators, except that Python reseeds `random` from the system.
"""

import os
import random
import sys
import zlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
lazy import multiprocessing

import numpy as np

from irtsim.study.user_code.import_hook import install_import_hook
from irtsim.study.user_code.random_state import PersistentGenerators, seed_global_generators


@dataclass
class _WorkerSetup:
    """Pickled with each new `Process`, so that unpickling it initialises the worker."""

    entry_modules: dict[str, Path] = field(default_factory=dict)
    entropy: int | None = None
    spawn_key: tuple[int, ...] = ()
    worker_count: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        self.count_worker()
        return _initialise_worker, (self.entry_modules, self.entropy, self.worker_key)

    def count_worker(self) -> None:
        self.worker_count += 1

    @property
    def worker_key(self) -> tuple[int, ...]:
        return (*self.spawn_key, self.worker_count)


_setup = _WorkerSetup()


def register_entry_module(name: str, path: Path) -> None:
    """Let workers import the file `path` as the module `name`."""
    _install_setup()
    _setup.entry_modules[name] = path
    set_worker_seed(None, ())


def set_worker_seed(entropy: int | None, spawn_key: tuple[int, ...]) -> None:
    """Key the streams of workers that start from now on. With no `entropy` they are unseeded."""
    _setup.entropy, _setup.spawn_key, _setup.worker_count = entropy, spawn_key, 0


@cache
def _install_setup() -> None:
    # Every Process copies its parent's `_config`, and pickles it before its target.
    multiprocessing.current_process()._config["irtsim_setup"] = _setup  # type: ignore[attr-defined]
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_setup.count_worker, after_in_child=_seed_forked_worker)


def _seed_forked_worker() -> None:
    if _setup.entropy is not None:
        seed = np.random.SeedSequence(_setup.entropy, spawn_key=_setup.worker_key)
        random.seed(seed.generate_state(4).tobytes())
        set_worker_seed(_setup.entropy, _setup.worker_key)


def _initialise_worker(
    entry_modules: dict[str, Path], entropy: int | None, spawn_key: tuple[int, ...]
) -> _WorkerSetup:
    seed = np.random.SeedSequence(entropy, spawn_key=spawn_key)
    seed_global_generators(seed.generate_state(4).tolist())
    module_entropy = int(seed.generate_state(1, np.uint64)[0])

    def reseed_module(module: ModuleType) -> None:
        module_key = zlib.crc32(module.__name__.encode())
        PersistentGenerators([module]).reseed(module_entropy, (module_key,))

    sys.dont_write_bytecode = True
    install_import_hook(entry_modules, reseed_module)
    return _WorkerSetup(entry_modules, entropy, spawn_key)
