"""Reliability of an item bank over abilities or a population that the caller supplies."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from irtsim.arrays import Floats, expit, normalise_weights, to_finite_vector
from irtsim.errors import InputError
from irtsim.items import ItemBank
from irtsim.limits import MAX_SLOPE, check_limit
from irtsim.options import Options, Positive, Real, parse
from irtsim.populations import Population
from irtsim.populations.sample import Sample
from irtsim.reliability.indices import compute_indices
from irtsim.reliability.info import Info
from irtsim.reliability.interpolation import compute_information, interpolate_log_information
from irtsim.reliability.metric import InformationMetric
from irtsim.reliability.msem import Msem
from irtsim.reliability.pointwise import Pointwise

_LEGACY_LOG_FLOOR = math.log(1e-10)


@dataclass(frozen=True)
class RhoDiagnostics:
    """A reliability, with the intermediate quantities of its computation."""

    rho: float
    rho_logit: float
    metric: str
    theta_var: float
    theta_var_source: Literal["supplied", "sample_variance", "weighted_population_variance"]
    log_mean_information: float
    log_msem: float
    log_info_range: tuple[float, float]
    below_legacy_floor_count: int
    """The unweighted number of abilities with J below 1e-10, the floor in early IRTsimrel."""
    below_legacy_floor_rate: float
    approximation: Literal["finite_sample", "weighted_nodes"]
    status: Literal["ok", "zero_scale", "zero_information", "nonfinite_information"]
    theta_measure: str = "empirical"


class RhoBoth(NamedTuple):
    rho_tilde: float | RhoDiagnostics
    rho_bar: float | RhoDiagnostics


class _Scalars(Options):
    c: Annotated[Real, Field(ge=0)]
    theta_var: Positive | None


class _Evaluation:
    """Validated arguments, and the log information that both metrics share."""

    def __init__(
        self,
        c: float,
        theta_vec: ArrayLike,
        items: ItemBank,
        theta_var: float | None,
        weights: ArrayLike | None,
    ) -> None:
        scalars = parse(_Scalars, {"c": c, "theta_var": theta_var})
        theta = to_finite_vector(theta_vec, "theta_vec")
        if len(theta) < 2:
            raise InputError("theta_vec needs at least 2 abilities")
        self.c = scalars.c
        self.is_weighted = weights is not None
        self.has_supplied_variance = theta_var is not None
        probabilities = (
            None if weights is None else normalise_weights(weights, "weights", len(theta))
        )
        sample = Sample(theta, probabilities)
        self.variance = scalars.theta_var or (
            sample.variance if self.is_weighted else float(theta.var(ddof=1))
        )
        if not 0 < self.variance < math.inf:
            raise InputError(f"theta_vec has variance {self.variance:g}: give theta_var")
        check_limit("c times the largest lambda_base", self.c * items.lambda_base.max(), MAX_SLOPE)
        self.log_information = interpolate_log_information(theta, items.forms.scaled(self.c))
        self.rule = sample.exact_rule
        self.node_log_information = (
            self.log_information
            if probabilities is None
            else self.log_information[probabilities > 0]
        )

    def compute_logit(self, metric: InformationMetric) -> float:
        return float(
            metric.integrate_log_information(self.node_log_information, self.rule, self.variance)
        )

    def build_result(
        self, metric: InformationMetric, return_diagnostics: bool
    ) -> float | RhoDiagnostics:
        rho_logit = self.compute_logit(metric)
        rho = float(expit(rho_logit))
        if not return_diagnostics:
            return rho
        below_floor_count = int((self.log_information < _LEGACY_LOG_FLOOR).sum())
        return RhoDiagnostics(
            rho=rho,
            rho_logit=rho_logit,
            metric=metric.name,
            theta_var=self.variance,
            theta_var_source="supplied"
            if self.has_supplied_variance
            else ("weighted_population_variance" if self.is_weighted else "sample_variance"),
            log_mean_information=self.compute_logit(Info()) - math.log(self.variance),
            log_msem=math.log(self.variance) - self.compute_logit(Msem()),
            log_info_range=(float(self.log_information.min()), float(self.log_information.max())),
            below_legacy_floor_count=below_floor_count,
            below_legacy_floor_rate=below_floor_count / len(self.log_information),
            approximation="weighted_nodes" if self.is_weighted else "finite_sample",
            status=self._get_status(),
        )

    def _get_status(
        self,
    ) -> Literal["ok", "zero_scale", "zero_information", "nonfinite_information"]:
        if self.c == 0:
            return "zero_scale"
        if not (self.node_log_information < np.inf).all():
            return "nonfinite_information"
        return "ok" if (self.node_log_information > -np.inf).all() else "zero_information"


class Indices(NamedTuple):
    """The three indices of Lee (2026), in decreasing order of value."""

    rho_tilde: Any
    rho_psd: Any
    rho_bar: Any


_PAPER_METRICS = (Info(), Pointwise(), Msem())


def _create_rho_function(*metrics: InformationMetric) -> Callable[..., Any]:
    def compute_rho(
        c: float,
        theta_vec: ArrayLike,
        beta_vec: ArrayLike | ItemBank,
        lambda_base: ArrayLike | None = None,
        theta_var: float | None = None,
        guessing: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        *,
        return_diagnostics: bool = False,
    ) -> float | RhoDiagnostics | RhoBoth:
        """compute_rho_tilde gives v·E[J]/(v·E[J] + 1), compute_rho_bar v/(v + E[1/J]), or both.

        Items have slopes `c`·`lambda_base`, difficulties `beta_vec` and lower asymptotes
        `guessing`. The means run over `theta_vec`, with `weights` if given. v is `theta_var`, or
        else the variance of `theta_vec`: with n - 1, or the weighted variance (Lee, 2026).
        An `ItemBank` of any families can replace `beta_vec`.
        """
        if not isinstance(beta_vec, ItemBank):
            items = ItemBank(beta_vec, lambda_base, guessing)
        elif lambda_base is None and guessing is None:
            items = beta_vec
        else:
            raise InputError("an ItemBank has its own lambda_base and guessing: leave them out")
        evaluation = _Evaluation(c, theta_vec, items, theta_var, weights)
        first, *others = (evaluation.build_result(metric, return_diagnostics) for metric in metrics)
        return RhoBoth(first, *others) if others else first

    # pickle finds a function by its qualified name.
    suffix = metrics[0].column if len(metrics) == 1 else "rho_both"
    compute_rho.__name__ = compute_rho.__qualname__ = f"compute_{suffix}"
    return compute_rho


compute_rho_tilde = _create_rho_function(Info())
compute_rho_bar = _create_rho_function(Msem())
compute_rho_both = _create_rho_function(Info(), Msem())


def compute_population_indices(population: Population, items: ItemBank) -> Indices:
    """Return the true indices of calibrated `items`. `rho_bar` is 0 if E[1/J] diverges."""
    indices = compute_indices(Info().create_population_curve(items.forms, population), 1.0)
    return Indices(*(indices[metric.name] for metric in _PAPER_METRICS))


def compute_sample_indices(theta: Floats, items: ItemBank) -> Indices:
    """Return the indices over the last axis of `theta`, using each row's sample variance."""
    values = compute_information(theta.ravel(), items.forms).reshape(theta.shape)
    variance, weights = theta.var(axis=-1, ddof=1), np.full(theta.shape[-1], 1 / theta.shape[-1])
    return Indices(
        *(
            metric.formula(
                metric.compute_integrand(values, variance[..., None]) @ weights, variance
            )
            for metric in _PAPER_METRICS
        )
    )
