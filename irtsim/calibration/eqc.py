"""Empirical quadrature calibration (EQC): solve ρ(c) = target on fixed nodes."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from irtsim.arrays import Floats
from irtsim.calibration.algorithm import Algorithm, cost_on_nodes
from irtsim.calibration.fixed_form import build_fixed_form, require_defined, scan_fixed_form
from irtsim.calibration.population_reliability import compute_population_fields
from irtsim.calibration.results import CalibrationResult, result_columns
from irtsim.calibration.roots import Root, RootKind, RootPolicy, choose_root
from irtsim.calibration.scan import Scan
from irtsim.calibration.settings import EqcSettings, Preset
from irtsim.errors import CalibrationWarning, TopologyError
from irtsim.items import ItemBank, Source
from irtsim.options import collect_arguments, parse
from irtsim.populations.sample import Sample
from irtsim.reliability.curve import ReliabilityEstimate
from irtsim.reliability.indices import compute_indices
from irtsim.reliability.registry import get_information_metrics
from irtsim.streams import resolve_seed


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EqcResult(CalibrationResult):
    """`achieved_rho` is the reliability on EQC's nodes, and `population_rho` is the true value."""

    settings: EqcSettings
    target_rho: float
    n_roots: int
    root_status: str
    roots: tuple[Root, ...] = field(repr=False)
    scan: Scan

    @property
    def theta_quad(self) -> Floats | None:
        """The drawn abilities, or None under quadrature of the population."""
        nodes = self.curve.measure
        return nodes.values.copy() if isinstance(nodes, Sample) else None

    @property
    def M(self) -> int | None:
        return None if self.settings.M == "quadrature" else self.settings.M

    def _iter_notes(self) -> Iterator[str]:
        yield from super()._iter_notes()
        if self.status != "ok":
            yield "leave out M, to integrate over the population itself"
        if self.n_roots > 1:
            yield f"{self.n_roots} scales give the target; this is the {self.settings.root_policy}"

    def to_record(self) -> dict[str, Any]:
        """Return a study's row, with the indices of any `M` draws at the population's variance."""
        record, population = super().to_record(), self.population
        if self.M is not None:
            indices = compute_indices(
                replace(self.curve, variance=population.variance), self.c_star
            )
            for metric in get_information_metrics():
                undefined = metric.explain_undefined(population, self.n_items)
                record[f"nodes_{metric.column}"] = 0.0 if undefined else indices[metric.name]
        return record


def eqc_calibrate(
    target_rho: float,
    n_items: int | None = None,
    model: str | None = None,
    *,
    n_categories: int | None = None,
    items: ItemBank | None = None,
    latent_shape: str | None = None,
    latent_params: Mapping[str, Any] | None = None,
    item_source: Source | None = None,
    item_params: Mapping[str, Any] | None = None,
    reliability_metric: str = "info",
    M: int | str | None = None,
    c_bounds: tuple[float, float] | None = None,
    root_policy: RootPolicy = "lowest_increasing",
    preset: Preset = "exact",
    seed: int | None = None,
    **options: Any,
) -> EqcResult:
    """Find the scale c* at which slopes c*·λ give one form the target reliability.

    Algorithm 1 of Lee (2026, arXiv:2512.16012). The defaults are Rasch items with normal
    difficulties, and standard normal abilities. `EqcSettings` lists the further options.
    A target that no scale within `c_bounds` gives raises `InfeasibleTargetError`.

    >>> result = eqc_calibrate(0.8, 25, "2pl", latent_shape="skew_pos", seed=1)
    >>> round(result.population_rho, 10)
    0.8
    """
    settings = parse(EqcSettings, collect_arguments(locals()))
    metric, target = settings.metric, settings.target_rho
    require_defined(metric, settings.population, settings.n_items)
    seed = resolve_seed(settings.seed)
    fixed = build_fixed_form(settings, seed)
    scan = scan_fixed_form(fixed, metric, settings.c_bounds)
    extra_kinds: list[RootKind] = []
    if settings.allow_tangent:
        extra_kinds.append("tangent")
    if settings.allow_plateau:
        extra_kinds.append("plateau")
    root, roots = choose_root(scan, target, settings.root_policy, settings.tol, tuple(extra_kinds))

    curve = fixed.create_curve(metric)
    _, achieved, se = root.solution
    estimate = None if achieved is None or fixed.sample else ReliabilityEstimate(achieved, se)
    population_fields = compute_population_fields(
        fixed.create_population_curve(metric), root.c, estimate
    )
    if achieved is None:
        achieved, se = (
            curve.estimate(root.c)
            if fixed.sample
            else (population_fields["population_rho"], population_fields["population_se"])
        )
    if abs(achieved - target) > max(curve.get_tolerance(se), 100 * settings.tol):
        raise TopologyError(
            f"reliability jumps past {target:g} at c = {root.c:.6g} (it is {achieved:.6g} there), "
            "so no scale on this branch gives the target. Choose another root_policy"
        )
    root_status, calibration_status = _get_statuses(root, len(roots))
    misses_target = settings.misses_target(
        population_fields["population_rho"], population_fields["population_se"]
    )
    result = EqcResult(
        algorithm="eqc",
        target_rho=target,
        c_star=root.c,
        achieved_rho=achieved,
        achieved_se=se if fixed.sample is None else None,
        metric=metric.name,
        model=settings.model,
        status="missed_target" if misses_target else "ok",
        calibration_status="missed_target" if misses_target else calibration_status,
        root_status=root_status,
        form=fixed.form,
        population=fixed.population,
        recipe=settings.generator,
        direction=root.direction,
        **population_fields,
        theta_var=fixed.variance,
        n_roots=len(roots),
        roots=roots,
        scan=root.scan,
        curve=curve,
        seed=seed,
        settings=settings,
    )
    if misses_target:
        warnings.warn(result.message, CalibrationWarning, stacklevel=2)
    return result


def _get_statuses(root: Root, n_roots: int) -> tuple[str, str]:
    """Return IRTsimrel's `root_status` and `calibration_status`."""
    if root.kind == "crossing":
        return "uniroot_success", "ok" if n_roots == 1 else "ok_multiple_roots"
    if root.kind == "boundary":
        return "boundary_lower" if root.points[0] == 0 else "boundary_upper", "boundary"
    return f"{root.kind}_root", root.kind


def _get_columns() -> dict[str, type]:
    return result_columns() | {
        f"nodes_{metric.column}": float for metric in get_information_metrics()
    }


EQC = Algorithm(
    "eqc",
    "empirical quadrature calibration (EQC)",
    EqcSettings,
    eqc_calibrate,
    cost_on_nodes,
    _get_columns,
)
