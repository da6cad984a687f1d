"""SAC's preflight: find an increasing branch that contains the root, from a separate pilot."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace

from irtsim.calibration.fixed_form import FixedForm, draw_nodes, scan_fixed_form
from irtsim.calibration.roots import Root, choose_root
from irtsim.calibration.sac.estimand import Estimand, compute_curve_sd
from irtsim.calibration.scan import Branch, Scan
from irtsim.calibration.settings import SacSettings
from irtsim.calibration.spline_scan import scan_curve
from irtsim.errors import BranchError, InfeasibleTargetError, TopologyError
from irtsim.items import ItemBank
from irtsim.populations.sample import Sample
from irtsim.reliability.curve import Curve
from irtsim.streams import Stream

_PILOT_TOL = 1e-6
_PILOT_COARSENESS = 12.0
_SD_FORM_COUNT = 200
# The standard errors by which a target must differ from the ends of the pilot's range.
_DECISION_MARGIN = 4.0


@dataclass(frozen=True, eq=False)
class Preflight:
    root: float
    n_roots: int
    branch: Branch
    bounds: tuple[float, float]
    """The branch without its margins. Iterates are projected onto this interval."""
    slope: float
    """d logit(ρ)/d log c at the root."""
    split_roots: tuple[float, ...]
    scan: Scan
    curve: Curve = field(repr=False)
    between_form_sd: float = 0.0


def run_preflight(estimand: Estimand, settings: SacSettings, stream: Stream) -> Preflight:
    controls = settings.preflight_controls
    size = controls.M
    sample = None if size == "quadrature" else draw_nodes(estimand.population, stream, size)
    if isinstance(estimand.source, ItemBank):
        checked = settings.tail_check == "analytic"
        fixed = FixedForm(
            estimand.source, estimand.population, sample, estimand.variance, checked, estimand.seed
        )
        scan = scan_fixed_form(fixed, estimand.metric, settings.c_bounds)
        return _choose_branch(fixed.create_curve(estimand.metric), scan, settings)

    n_forms, max_forms = controls.n_forms, controls.max_forms or 0
    while True:
        curve = _draw_pilot_curve(estimand, sample, stream, n_forms)
        scan = scan_curve(curve, settings.c_bounds)
        is_last_attempt = n_forms >= max_forms
        if is_last_attempt or not _is_target_within_pilot_error(curve, scan, settings.target_rho):
            try:
                preflight = _choose_branch(curve, scan, settings)
            except BranchError:
                if is_last_attempt:
                    raise
            else:
                # The pilot can miss the rare extreme forms that account for much of the variance.
                large_sample = estimand.create_population_curve(
                    estimand.draw_forms(stream, _SD_FORM_COUNT)
                )
                return replace(
                    preflight, between_form_sd=compute_curve_sd(large_sample, preflight.root)
                )
        n_forms = min(4 * n_forms, max_forms)


def _draw_pilot_curve(
    estimand: Estimand, sample: Sample | None, stream: Stream, n_forms: int
) -> Curve:
    curve = estimand.create_population_curve(estimand.draw_forms(stream, n_forms))
    curve = replace(curve, variance=estimand.variance, coarseness=_PILOT_COARSENESS)
    if sample is None:
        return curve
    return replace(curve, measure=sample, tail_rates=estimand.tail_rates)


def _is_target_within_pilot_error(curve: Curve, scan: Scan, target: float) -> bool:
    """Whether the target is within the pilot's error of its peak, or of its value at a bound."""
    margin = _DECISION_MARGIN / math.sqrt(len(curve.forms))
    # The SD of reliabilities is at most 0.5, so most points need no further evaluation.
    extreme_indices = {0, int(scan.logits.argmax()), int(scan.logits.argmin())}
    distances = {
        float(scan.scales[index]): abs(scan.values[index] - target) for index in extreme_indices
    }
    return any(
        gap < margin / 2 and gap < margin * compute_curve_sd(curve, c)
        for c, gap in distances.items()
    )


def _choose_branch(curve: Curve, scan: Scan, settings: SacSettings) -> Preflight:
    controls = settings.preflight_controls
    root, roots = _choose_increasing_root(scan, settings)
    split = controls.split_check and len(curve.forms) >= 4
    split_roots = _check_split(curve, root, settings) if split else ()

    lower, log_root, upper = (math.log(c) for c in (root.branch.lower, root.c, root.branch.upper))
    margin = min(
        controls.branch_margin * (upper - lower),
        0.45 * (log_root - lower),
        0.45 * (upper - log_root),
    )
    bounds = root.branch.lower * math.exp(margin), root.branch.upper * math.exp(-margin)
    slope = curve.compute_slope(root.c, bounds) if bounds[0] < root.c < bounds[1] else math.nan
    if not slope > 0:
        raise BranchError(f"the root c = {root.c:.6g} is at an end of its increasing branch")
    return Preflight(root.c, len(roots), root.branch, bounds, slope, split_roots, scan, curve)


def _choose_increasing_root(scan: Scan, settings: SacSettings) -> tuple[Root, tuple[Root, ...]]:
    tol = max(settings.tol, _PILOT_TOL)
    root, roots = choose_root(scan, settings.target_rho, settings.root_policy, tol)
    if (root.kind, root.direction) != ("crossing", "increasing"):
        raise BranchError(
            f"SAC needs a root inside c_bounds where reliability rises, but c = {root.c:.4g} is a "
            f"{root.direction} {root.kind}. Widen c_bounds, change root_policy, or use EQC"
        )
    return root, roots


def _check_split(curve: Curve, full_root: Root, settings: SacSettings) -> tuple[float, ...]:
    """Return the roots of the odd and of the even pilot forms, or raise if they disagree."""

    def build_error(code: str, detail: str) -> TopologyError:
        return TopologyError(
            f"SAC preflight split the {len(curve.forms)} pilot forms in two, and {detail} "
            f"({code}). Raise preflight_controls.n_forms, or move the target away from the end "
            "of its range"
        )

    def find_root(half: Curve) -> float:
        # Scan near the full pilot's root first, which is cheap and usually sufficient.
        for bounds in (narrow_bounds, settings.c_bounds):
            with suppress(BranchError, InfeasibleTargetError):
                return _choose_increasing_root(scan_curve(half, bounds), settings)[0].c
        raise build_error("split_root_unavailable", "one half has no increasing root in c_bounds")

    branch, max_ratio = full_root.branch, settings.preflight_controls.max_split_ratio
    narrow_bounds = (
        max(full_root.c / max_ratio, branch.lower),
        min(full_root.c * max_ratio, branch.upper),
    )
    roots = tuple(find_root(curve.select_forms(slice(first, None, 2))) for first in (0, 1))
    detail = f"the halves give c={roots[0]:.4g} and c={roots[1]:.4g}"
    if not all(branch.lower < root < branch.upper for root in roots):
        detail += f", not both on the branch from {branch.lower:.4g} to {branch.upper:.4g}"
        raise build_error("split_root_outside_full_branch", detail)
    if max(roots) / min(roots) > max_ratio:
        detail += f", whose ratio exceeds preflight_controls.max_split_ratio={max_ratio:g}"
        raise build_error("split_log_root_mismatch", detail)
    return roots
