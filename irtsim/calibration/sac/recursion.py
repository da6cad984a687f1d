"""The projected Robbins-Monro recursion, and the Polyak-Ruppert average of its iterates."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, logit
from irtsim.calibration.settings import SacSettings

IterationTrace = dict[str, NDArray[Any]]

_LARGEST_LOGIT_GAP = 5.0


class Steps(Protocol):
    """The draws of a batch of consecutive steps."""

    def __len__(self) -> int: ...

    def estimate_step(self, step: int, c: float) -> float: ...

    def estimate_steps(self, scales: Floats) -> Floats:
        """Return every step's estimate, each at its entry of `scales`."""


class Trajectory(NamedTuple):
    rho_update: Floats
    c_raw: Floats
    c_updated: Floats
    rho_updated: Floats


@dataclass(frozen=True)
class Update:
    """The rule that updates the scale from a noisy reliability."""

    in_logs: bool
    target: float
    pooled: bool
    burn_in: int
    step_sizes: Floats

    @classmethod
    def from_settings(cls, settings: SacSettings, slope: float) -> Update:
        """`slope` is the preflight's d logit(ρ)/d log c at its root."""
        in_logs, params = settings.update == "log_logit", settings.step_params
        # Large enough that the steps of the burn-in can return from either bound.
        newton_gain = max(4.0, 0.29 * (1 + params.A) ** params.gamma) / slope
        gain = params.a or (newton_gain if in_logs else 1.0)
        sizes = gain / (np.arange(1, settings.n_iter + 1) + params.A) ** params.gamma
        return cls(in_logs, settings.target_rho, settings.pooled, settings.burn_in, sizes)

    def compute_residual(self, n: int, rho: float) -> float:
        """Return the error of step `n`. After the burn-in, its expectation is zero at the root."""
        target = self.target
        if self.in_logs and n < self.burn_in:
            gap = logit(min(max(rho, 1e-12), 1 - 1e-12)) - logit(target)
            return min(max(gap, -_LARGEST_LOGIT_GAP), _LARGEST_LOGIT_GAP)
        # The logit of a noisy value is biased, so the averaged steps linearise it at the target.
        gap = (rho - target) * ((1 - target) / (1 - rho) if self.pooled else 1.0)
        return gap / (target * (1 - target)) if self.in_logs else gap

    def move_scale(self, c: float, change: float) -> float:
        return c * math.exp(min(change, 700.0)) if self.in_logs else c + change

    def average_iterates(self, scales: Floats) -> float:
        averaged_scales = scales[self.burn_in :]
        return float(
            np.exp(np.log(averaged_scales).mean()) if self.in_logs else averaged_scales.mean()
        )


def run_robbins_monro(
    batches: Iterable[Steps], c: float, update: Update, bounds: tuple[float, float]
) -> Trajectory:
    """c ← Π[c - aₙ·(ρ̂ₙ(c) - ρ*)], on c and ρ or on log c and logit ρ."""
    lower, upper = bounds
    sizes = update.step_sizes.tolist()
    rows: list[tuple[float, float, float]] = []
    updated_reliabilities = []
    for steps in batches:
        first = len(rows)
        for n in range(first, first + len(steps)):
            rho = steps.estimate_step(n - first, c)
            raw = update.move_scale(c, -sizes[n] * update.compute_residual(n, rho))
            c = min(max(raw, lower), upper)
            rows.append((rho, raw, c))
        updated_reliabilities.append(
            steps.estimate_steps(np.array([row[2] for row in rows[first:]]))
        )
    rho_update, c_raw, c_updated = np.array(rows).T.copy()
    return Trajectory(rho_update, c_raw, c_updated, np.concatenate(updated_reliabilities))


def build_iteration_trace(
    trajectory: Trajectory,
    start: float,
    update: Update,
    bounds: tuple[float, float],
    requested_bounds: tuple[float, float],
) -> IterationTrace:
    """Return one row per step. `projection_source` tells a bound of `c_bounds` from a branch's."""
    side = (trajectory.c_raw < bounds[0]) + 2 * (trajectory.c_raw > bounds[1])
    sources = [
        f"{'requested' if bound == requested_bound else 'branch'}_{name}"
        for bound, requested_bound, name in zip(
            bounds, requested_bounds, ("lower", "upper"), strict=True
        )
    ]
    return {
        "iteration": np.arange(1, len(side) + 1),
        "c_evaluated": np.append(start, trajectory.c_updated[:-1]),
        "rho_update": trajectory.rho_update,
        "gradient": trajectory.rho_update - update.target,
        "step_size": update.step_sizes,
        "c_raw": trajectory.c_raw,
        "c_updated": trajectory.c_updated,
        "rho_updated": trajectory.rho_updated,
        "projected": side > 0,
        "projection_side": np.array(["none", "lower", "upper"])[side],
        "projection_source": np.array(["none", *sources])[side],
    }
