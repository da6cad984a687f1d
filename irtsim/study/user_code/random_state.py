"""Reseed every generator that outlives a replication, so that batching changes no number.

A generator created at the top of a file would otherwise restart, with the same draws, in each job.
"""

import gc
import random
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from irtsim.responses.generate import DataSet

_GENERATORS = (np.random.BitGenerator, np.random.RandomState, np.random.SeedSequence, random.Random)


def seed_global_generators(seed_integers: Sequence[int]) -> None:
    """Seed what `np.random.rand`, `random.random` and SciPy draw from, by four 32-bit integers."""
    np.random.seed(seed_integers[:2])  # noqa: NPY002
    random.seed(np.array(seed_integers[2:], np.int64).tobytes())


def seed_for_import() -> None:
    """Give the global generators the state in which every process imports a user's file."""
    seed_global_generators([0, 0, 0, 0])


@contextmanager
def restore_global_generators() -> Iterator[None]:
    """On exit, return the global generators to their state on entry."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


class PersistentGenerators:
    """The generators that the user's modules hold, each with the number of its stream."""

    def __init__(self, modules: Sequence[ModuleType]) -> None:
        reachable = list(_find_generators(modules))
        # A SeedSequence is only a seed, and is left alone until a replication spawns from it.
        self._spawn_counts = {
            id(generator): generator.n_children_spawned
            for generator in reachable
            if _is_seed_sequence(generator)
        }
        generators = [generator for generator in reachable if not _is_seed_sequence(generator)]
        self._import_states = [(generator, _get_state(generator)) for generator in generators]
        # Generators that had equal states on import share a stream, and so stay equal.
        states = [repr(state) for _, state in self._import_states]
        self._streams = list(zip(generators, map(states.index, states), strict=True))

    @property
    def has_import_states(self) -> bool:
        return bool(self._import_states)

    def restore_import_states(self) -> None:
        for generator, state in self._import_states:
            if isinstance(generator, random.Random):
                generator.setstate(state)
            else:
                getattr(generator, "_bit_generator", generator).state = state

    def register_new(self, modules: Sequence[ModuleType]) -> bool:
        """Register the generators that a call created and kept. Return whether there were any."""
        stream_numbers = {id(generator): number for generator, number in self._streams}
        generators = [
            generator
            for generator in _find_generators(modules)
            if not _is_seed_sequence(generator)
            or id(generator) in stream_numbers
            or generator.n_children_spawned > self._spawn_counts.get(id(generator), 0)
        ]
        self._streams = [
            (generator, stream_numbers.get(id(generator), _derive_stream_number(generator, index)))
            for index, generator in enumerate(generators)
        ]
        return len(generators) > len(stream_numbers)

    def reseed(self, entropy: int, spawn_key: tuple[int, ...]) -> None:
        """Seed each generator from `entropy`, `spawn_key` and its stream number."""
        for generator, stream_number in self._streams:
            key = (*spawn_key, stream_number)
            seed = np.random.SeedSequence(entropy, spawn_key=key)
            if isinstance(generator, random.Random):
                generator.seed(seed.generate_state(4).tobytes())
            elif isinstance(generator, np.random.RandomState):
                generator.__init__(generator._bit_generator)  # type: ignore[misc]
                generator._bit_generator.state = type(generator._bit_generator)(seed).state
            elif _is_seed_sequence(generator):
                generator.__init__(entropy, spawn_key=key)
            else:
                generator.__init__(seed)


def _is_seed_sequence(generator: Any) -> bool:
    return isinstance(generator, np.random.SeedSequence)


def _get_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    return getattr(generator, "_bit_generator", generator).state


def _derive_stream_number(generator: Any, index: int) -> int:
    """Number a generator created after import by its seed: its `index` depends on the batch."""
    seed = getattr(generator, "seed_seq", generator)
    identity = (seed.entropy, seed.spawn_key) if _is_seed_sequence(seed) else index
    return 2**32 + zlib.crc32(repr(identity).encode())


def _find_generators(modules: Sequence[ModuleType]) -> Iterator[Any]:
    """Search the variables, closures and objects of `modules`, but of no other module."""
    module_names = {module.__name__ for module in modules}
    other_modules = [m for name, m in list(sys.modules.items()) if name not in module_names]
    visited = {id(getattr(module, "__dict__", None)) for module in other_modules}
    visited |= {id(np.random.rand.__self__), id(random.random.__self__)}  # type: ignore[attr-defined]
    stack: list[Any] = [vars(module) for module in reversed(modules)]
    while stack:
        value = stack.pop()
        kind = type(value)
        if id(value) in visited or issubclass(kind, ModuleType | DataSet | random.SystemRandom):
            continue
        visited.add(id(value))
        if issubclass(kind, _GENERATORS):
            yield value
        elif not issubclass(kind, type) or value.__module__ in module_names:
            referents = reversed(gc.get_referents(value))
            stack.extend(part for part in referents if type(part) not in (float, int, str))
