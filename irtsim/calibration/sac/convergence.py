"""Whether a SAC run converged, stayed on its branch and met its target."""

import math
from dataclasses import dataclass

import numpy as np

from irtsim.calibration.sac.preflight import Preflight
from irtsim.calibration.sac.recursion import IterationTrace
from irtsim.calibration.settings import SacSettings

_MAX_DRIFT = 0.05
_MIN_POST_BURN = 4
# A run has lost its branch after this many consecutive projections onto the branch's bounds, or
# above this rate of them after the burn-in.
_BRANCH_LOSS_STREAK, _BRANCH_LOSS_RATE = 5, 0.10


@dataclass(frozen=True)
class Convergence:
    converged: bool
    mean_first_half: float
    mean_second_half: float
    sd_post_burn: float
    achieved_gap: float
    final_slope: float
    """The preflight curve's d logit(ρ)/d log c at c*."""
    n_projections: int
    n_branch_projections: int
    projection_rate: float
    post_burn_branch_rate: float
    branch_lost: bool
    hit_lower_bound: bool
    hit_upper_bound: bool
    status_flags: tuple[str, ...]
    status: str


def diagnose_convergence(
    trace: IterationTrace,
    c_star: float,
    achieved: float,
    has_population_gap: bool,
    preflight: Preflight,
    settings: SacSettings,
) -> Convergence:
    lower, upper = preflight.bounds
    burn_in = settings.burn_in
    averaged_scales = trace["c_updated"][burn_in:]
    first_mean, second_mean = (
        float(half.mean()) if len(half) else math.nan
        for half in np.split(averaged_scales, [len(averaged_scales) // 2])
    )
    on_branch_bound = np.strings.startswith(trace["projection_source"], "branch")
    scales = np.append(trace["c_evaluated"][0], trace["c_updated"])
    counted_projections = (
        on_branch_bound if settings.bound_hits == "fail" else on_branch_bound[burn_in:]
    )
    branch_rate = float(on_branch_bound[burn_in:].mean())
    is_inside_bounds = lower < c_star < upper
    slope = preflight.curve.compute_slope(c_star, preflight.bounds)
    is_branch_lost = (
        np.convolve(counted_projections, np.ones(_BRANCH_LOSS_STREAK)).max() >= _BRANCH_LOSS_STREAK
        or branch_rate > _BRANCH_LOSS_RATE
        or not is_inside_bounds
        or not 0 < slope < math.inf
    )
    gap = achieved - settings.target_rho
    is_too_short = len(averaged_scales) < _MIN_POST_BURN
    has_achieved_gap = not abs(gap) <= settings.max_gap
    is_stationary = abs(first_mean - second_mean) < _MAX_DRIFT * c_star
    converged = is_stationary and not (
        is_too_short or has_achieved_gap or has_population_gap or is_branch_lost
    )
    flags = {
        "not_converged": not converged,
        "insufficient_post_burn": is_too_short,
        "large_achieved_gap": has_achieved_gap,
        "large_population_gap": has_population_gap,
        "branch_lost": bool(is_branch_lost),
        "hit_lower_bound": bool((scales == lower).any()),
        "hit_upper_bound": bool((scales == upper).any()),
        "projection_applied": bool(trace["projected"].any()),
    }
    return Convergence(
        converged=converged,
        mean_first_half=first_mean,
        mean_second_half=second_mean,
        sd_post_burn=float(averaged_scales.std(ddof=1)) if len(averaged_scales) > 1 else math.nan,
        achieved_gap=gap,
        final_slope=slope,
        n_projections=int(trace["projected"].sum()),
        n_branch_projections=int(on_branch_bound.sum()),
        projection_rate=float(trace["projected"].mean()),
        post_burn_branch_rate=branch_rate,
        branch_lost=flags["branch_lost"],
        hit_lower_bound=flags["hit_lower_bound"],
        hit_upper_bound=flags["hit_upper_bound"],
        status_flags=tuple(name for name, is_set in flags.items() if is_set) or ("ok",),
        status=_select_status(flags, settings),
    )


def _select_status(flags: dict[str, bool], settings: SacSettings) -> str:
    failures = ["branch_lost", "not_converged"]
    if settings.bound_hits == "fail":
        failures += ["hit_both_bounds", "hit_lower_bound", "hit_upper_bound"]
    all_flags = flags | {"hit_both_bounds": flags["hit_lower_bound"] and flags["hit_upper_bound"]}
    return next((failure for failure in failures if all_flags[failure]), "ok")
