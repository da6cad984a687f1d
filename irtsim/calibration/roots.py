"""The scales at which a scanned curve meets a target, and the choice among them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
lazy from scipy.optimize import brentq

from irtsim.arrays import logit
from irtsim.calibration.scan import Branch, Direction, Scan, Solution
from irtsim.errors import BranchError, InfeasibleTargetError, TopologyError

type RootKind = Literal["crossing", "boundary", "tangent", "plateau"]
type RootPolicy = Literal["lowest_increasing", "nearest_increasing", "lowest_any", "highest_any"]


@dataclass(frozen=True, eq=False)
class Root:
    """A root bracketed by two of a scan's points. It is solved on first access to `c`."""

    kind: RootKind
    branch: Branch
    points: tuple[int, int]
    target_rho: float
    tol: float
    scan: Scan = field(repr=False)

    @property
    def direction(self) -> Direction:
        return self.branch.direction if self.kind in ("crossing", "boundary") else "flat"

    @property
    def c(self) -> float:
        return self.solution.c

    @cached_property
    def solution(self) -> Solution:

        low, high = (float(self.scan.scales[point]) for point in self.points)
        if self.kind != "crossing":
            return Solution(low if low == high else math.sqrt(low * high))
        target_logit = logit(self.target_rho)
        bracket = math.log(low), math.log(high)
        bracket_logits = {
            end: self.scan.logits[point] for end, point in zip(bracket, self.points, strict=True)
        }

        def compute_residual(log_c: float) -> float:
            return (
                float(
                    bracket_logits[log_c]
                    if log_c in bracket_logits
                    else self.scan.evaluate_logit(log_c)
                )
                - target_logit
            )

        log_c = brentq(compute_residual, *bracket, xtol=self.tol, maxiter=500)
        return self.scan.refine_root(log_c, self.target_rho, self.branch)

    def __repr__(self) -> str:
        return f"Root(c={self.c:.6g}, {self.kind}, {self.direction})"


def find_roots(scan: Scan, target_rho: float, tol: float) -> tuple[Root, ...]:
    """Return every root, in increasing order of scale. A monotone branch has at most one."""
    gaps = scan.logits - logit(target_rho)
    # The slope of ρ in logit(ρ) is at most 1/4, so this bounds the error in ρ by the tolerance.
    on_target = np.abs(gaps) <= 4 * max(tol, 1e-8)
    roots: list[Root] = []

    def add_root(kind: RootKind, branch: Branch, first: int, last: int) -> None:
        roots.append(Root(kind, branch, (first, last), target_rho, tol, scan))

    for index, branch in enumerate(scan.branches):
        first, last = branch.first, branch.last
        following = scan.branches[index + 1 : index + 2]
        if branch.direction == "flat":
            if on_target[first] or on_target[last]:
                add_root("plateau", branch, first, last)
        elif on_target[first]:
            if first == 0:
                add_root("boundary", branch, first, first)
        elif on_target[last]:
            if not following:
                add_root("boundary", branch, last, last)
            elif following[0].direction != "flat":
                add_root("tangent", branch, last, last)
        elif gaps[first] * gaps[last] < 0:
            crossing_index = first + int(np.argmax(gaps[first : last + 1] * gaps[first] <= 0))
            add_root("crossing", branch, crossing_index - 1, crossing_index)
    return tuple(roots)


def get_target_status(scan: Scan, roots: tuple[Root, ...], target_rho: float) -> str:
    if scan.topology_status != "resolved":
        return "uncertain"
    if roots:
        return "feasible"
    return "infeasible_below_range" if target_rho < scan.rho_range[0] else "infeasible_above_range"


def choose_root(
    scan: Scan,
    target_rho: float,
    policy: RootPolicy,
    tol: float,
    extra_kinds: tuple[RootKind, ...] = (),
) -> tuple[Root, tuple[Root, ...]]:
    """Return the root that `policy` selects, and all roots.

    `extra_kinds` lets the `_any` policies select tangents or plateaus too.
    """
    scan = scan.refine_for_target(target_rho)
    if scan.topology_status != "resolved":
        raise TopologyError(f"the scan of the reliability curve was {scan.topology_status}")
    roots = find_roots(scan, target_rho, tol)
    if not roots:
        raise _build_infeasible_error(scan, target_rho)
    if policy.endswith("increasing"):
        candidates = [root for root in roots if root.direction == "increasing"]
    else:
        candidates = [root for root in roots if root.kind in ("crossing", "boundary", *extra_kinds)]
    if not candidates:
        descriptions = ", ".join(
            f"c = {root.c:.4g} ({root.direction} {root.kind})" for root in roots
        )
        raise BranchError(
            f"root_policy '{policy}' admits none of the roots for target {target_rho:g}: "
            f"{descriptions}. Widen c_bounds, or choose another root_policy"
        )
    if policy == "nearest_increasing":
        return min(candidates, key=lambda root: abs(math.log(root.c))), roots
    return candidates[-1 if policy == "highest_any" else 0], roots


def _build_infeasible_error(scan: Scan, target_rho: float) -> InfeasibleTargetError:
    min_rho, max_rho = scan.rho_range
    low, high = scan.bounds
    if target_rho < min_rho:
        remedy = "Raise the target, use fewer items, or lower the first of c_bounds"
    elif (
        scan.c_at_max == high
        and max_rho - scan.values[scan.scales <= high / 2].max(initial=0) < 0.02
    ):
        remedy = "Reliability levels off as c grows: lower the target, or add items"
    elif scan.c_at_max == high:
        remedy = "Lower the target, add items, or raise the second of c_bounds"
    elif scan.c_at_max == low:
        remedy = "Reliability falls as c grows here: lower the first of c_bounds, or add items"
    else:
        remedy = (
            f"Reliability peaks at c = {scan.c_at_max:.3g}, so steeper items will not help: "
            "lower the target, add items, or spread their difficulties over the population"
        )
    digits = 4 if min(abs(target_rho - min_rho), abs(target_rho - max_rho)) > 1e-4 else 8
    return InfeasibleTargetError(
        f"target_rho {target_rho:.10g} is out of reach: c from {low:g} to {high:g} gives "
        f"reliabilities from {min_rho:.{digits}f} to {max_rho:.{digits}f}. {remedy}",
        (min_rho, max_rho),
    )
