"""Random streams: NumPy's, keyed by purpose, and R's, which reproduce the published digits."""

import secrets
import zlib
from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
lazy from scipy.special import ndtri

from irtsim.arrays import Floats

type StreamKind = Literal["numpy", "r"]
type Size = tuple[int, ...]


def resolve_seed(seed: int | None) -> int:
    """Return `seed`, or if it is None a random seed that R's generator accepts too."""
    return secrets.randbelow(2**31) if seed is None else seed


def create_keyed_generator(seed: int, purpose: str) -> np.random.Generator:
    """A generator that is independent of those with any other seed or purpose."""
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()),))
    return np.random.Generator(np.random.SFC64(sequence))


class Stream:
    """Uniform and normal draws. Other distributions come from the generator `numpy`."""

    def __init__(self, numpy: np.random.Generator) -> None:
        self.numpy = numpy

    def uniform(self, size: Size) -> Floats:
        return self.numpy.random(size)

    def normal(self, size: Size) -> Floats:
        return self.numpy.standard_normal(size)

    def draw_by_row[Drawn](self, n_rows: int, draw: Callable[[Stream, int], Drawn]) -> Drawn:
        """Return `draw(stream, n_rows)`. R's stream gives the numbers of one call for each row."""
        return draw(self, n_rows)


class _InversionStream(Stream):
    """Draws normals as R does: by the inverse CDF of two uniforms combined for precision."""

    def normal(self, size: Size) -> Floats:

        pairs = self.uniform((*size[:-1], 2 * size[-1]))
        combined = pairs[..., ::2] * 2.0**27
        np.floor(combined, out=combined)
        combined += pairs[..., 1::2]
        combined *= 2.0**-27
        return np.asarray(ndtri(combined, out=combined))


class _BufferedStream(_InversionStream):
    """Serves consecutive columns of a matrix of uniforms that was drawn in advance."""

    def __init__(self, numpy: np.random.Generator, source: Callable[[slice], Floats]) -> None:
        super().__init__(numpy)
        self._source = source
        self.columns_used = 0

    def uniform(self, size: Size) -> Floats:
        self.columns_used += size[-1]
        return self._source(slice(self.columns_used - size[-1], self.columns_used))


class RStream(_InversionStream):
    """The Mersenne Twister, seeded and read as `set.seed`, `runif` and `rnorm` do."""

    def __init__(self, seed: int) -> None:
        # The key determines the random numbers, so it must not change.
        super().__init__(create_keyed_generator(seed, "laws that R's stream lacks"))
        # R fills the state from x ← 69069x + 1 (mod 2³²), after 51 values that it throws away.
        powers = np.power(np.uint32(69069), np.arange(52 + 624, dtype=np.uint32))
        integers = powers[1:] * np.uint32(seed % 2**32) + powers[:-1].cumsum(dtype=np.uint32)
        self._twister = np.random.Generator(np.random.MT19937(0))
        self._twister.bit_generator.state = {
            "bit_generator": "MT19937",
            "state": {"key": integers[-624:], "pos": 624},
        }

    def uniform(self, size: Size) -> Floats:
        # Each full-range 32-bit integer is one unmodified output of the Mersenne Twister.
        integers = self._twister.integers(2**32, size=size, dtype=np.uint32)
        draws = integers.astype(float)
        draws *= 2.0**-32
        if not integers.all():
            draws[integers == 0] = 0.5 * 2.328306437080797e-10
        return draws

    def draw_by_row[Drawn](self, n_rows: int, draw: Callable[[Stream, int], Drawn]) -> Drawn:
        if n_rows == 1:
            return draw(self, 1)
        # A dry run on a scratch generator counts the uniforms that one row consumes.
        scratch = np.random.default_rng(0)
        dry_run = _BufferedStream(
            scratch, lambda columns: scratch.random((1, columns.stop - columns.start))
        )
        draw(dry_run, 1)
        uniforms = self.uniform((n_rows, dry_run.columns_used))
        return draw(_BufferedStream(self.numpy, lambda columns: uniforms[:, columns]), n_rows)


class Streams:
    """The separate random streams of one calibration."""

    def __init__(self, kind: StreamKind, seed: int, form_seed: int | None = None) -> None:
        self.kind, self.seed, self.form_seed = kind, seed, form_seed

    @cached_property
    def main(self) -> Stream:
        return RStream(self.seed) if self.kind == "r" else self._create_keyed_stream("main")

    @cached_property
    def form(self) -> Stream:
        if self.form_seed is not None:
            return Stream(create_keyed_generator(self.form_seed, "form"))
        return self.main if self.kind == "r" else self._create_keyed_stream("form")

    @cached_property
    def preflight(self) -> Stream:
        return (
            RStream(self._derive_r_seed(1))
            if self.kind == "r"
            else self._create_keyed_stream("preflight")
        )

    @cached_property
    def evaluation(self) -> Stream:
        return (
            RStream(self._derive_r_seed(2))
            if self.kind == "r"
            else self._create_keyed_stream("evaluation")
        )

    @cached_property
    def truth(self) -> Stream:
        """For the forms that estimate a superpopulation's true reliability."""
        return self._create_keyed_stream("truth")

    def provenance(self) -> dict[str, str]:
        """Return a description of each stream's generator and seed."""
        if self.kind == "r":
            seeds = {"main": self.seed, "form": self.seed}
            seeds |= {"preflight": self._derive_r_seed(1), "evaluation": self._derive_r_seed(2)}
            origins = {name: f"R's Mersenne Twister, seed {seed}" for name, seed in seeds.items()}
        else:
            names = ("main", "form", "preflight", "evaluation")
            origins = {name: f"SFC64, seed {self.seed}, key '{name}'" for name in names}
        if self.form_seed is not None:
            origins["form"] = f"SFC64, seed {self.form_seed}, key 'form'"
        return origins

    def _create_keyed_stream(self, purpose: str) -> Stream:
        return Stream(create_keyed_generator(self.seed, purpose))

    def _derive_r_seed(self, number: int) -> int:
        period = 2_147_483_646
        return (self.seed % period + 1_000_003 * number) % period + 1
