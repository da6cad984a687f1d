"""The interface of a reliability metric: a formula in means over abilities or response patterns.

A metric declares its integrands, formula, domain and Methods text, and creates the curve that
computes it as a function of the scale.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from irtsim.arrays import Floats, to_logits
from irtsim.kernel import Forms, InformationEvaluator
from irtsim.kernel.likelihood import Rows
from irtsim.populations import Population
from irtsim.populations.quadrature import Rule
from irtsim.populations.sample import Sample
from irtsim.references import Term
from irtsim.reliability.ability_curve import AbilityCurve
from irtsim.reliability.curve import Curve, TailRates
from irtsim.reliability.pattern_curve import PatternCurve
from irtsim.reliability.posterior import Posteriors

type Variance = float | Floats


class Metric(ABC):
    curve_type: ClassVar[type[Curve]]
    name: ClassVar[str]
    column: ClassVar[str]
    """Its attribute on results, and its column in tables."""
    label: ClassVar[str]
    """Its name in a figure."""
    symbol: ClassVar[str] = ""
    """Its symbol in matplotlib's mathtext, which a legend puts after `label`."""
    prose: ClassVar[str]
    """Its unambiguous name and definition in a Methods section."""
    terms: ClassVar[tuple[Term, ...]] = ()
    """The symbols and abbreviations in `prose`, which the Methods define."""
    aliases: ClassVar[tuple[str, ...]] = ()
    is_bounded: ClassVar[bool] = True
    """Whether its integrands stay bounded in the tails."""
    decays_in_tails: ClassVar[bool] = False
    """Whether bounded integrands tend to 0 in the tails, as information does, or to a constant."""
    has_item_integrands: ClassVar[bool] = False
    """Whether its integrands take memory for each item."""
    seconds: ClassVar[float] = 0.0
    """The approximate time of one evaluation, for sizing jobs. 0 if it is negligible."""

    def create_curve(
        self,
        forms: Forms,
        measure: Population | Sample,
        variance: float,
        tail_rates: TailRates = (math.inf, math.inf),
        *,
        seed: int = 0,
    ) -> Curve:
        """Return the reliability of `forms` over `measure` as a function of the scale."""
        return self.curve_type(forms, measure, variance, self, tail_rates, seed=seed)

    def create_population_curve(
        self, forms: Forms, population: Population, *, pooled: bool = False, seed: int = 0
    ) -> Curve:
        """Return the true reliability of `forms` in `population` as a function of the scale."""
        coarseness = 1.0 if len(forms) == 1 else 4.0
        variance, tail_rates = population.variance, population.tail_rates
        return self.curve_type(
            forms, population, variance, self, tail_rates, pooled, coarseness, seed
        )

    @abstractmethod
    def formula(self, means: Floats, variance: Variance) -> Floats:
        """Return the reliability. If there are several `means`, they lie along the first axis."""

    def pool_booklets(self, rho: Floats) -> Floats:
        """Combine the reliabilities of equally frequent booklets, along the first axis."""
        return np.asarray(rho.mean(axis=0))

    def adjust_for_mcar(self, rho: Floats, response_rate: float) -> Floats | None:
        """Return the reliability under MCAR at `response_rate`, or None if there is no formula."""
        return None

    def explain_undefined(self, population: Population, n_items: int) -> str | None:
        """Return the end of the message "... reliability is undefined", or None if defined."""
        return None

    def find_divergence_scales(self, forms: Forms, tail_rates: TailRates) -> Floats | None:
        """Return the scale at which each form's mean diverges and ρ is 0; None if none does."""
        return None

    def get_sharpness(self, forms: Forms) -> int:
        """Return the factor by which quadrature panels must be narrower than for information.

        It is how much closer to the real axis the integrands' poles lie than the items' poles.
        """
        return 1

    def compute_shares(self, probe: InformationEvaluator, rule: Rule) -> Floats:
        """Return each node's share of the means, summed over forms, to stratify SAC's draws."""
        return np.zeros(len(rule.nodes))


class PatternMetric(Metric):
    """A metric in the means of functions of response patterns, such as their EAP scores."""

    curve_type = PatternCurve
    seconds = 0.1

    @abstractmethod
    def create_scorer(self, posteriors: Posteriors) -> Callable[[Rows], Floats]:
        """Return a function from patterns to the values to average, shaped (means, patterns)."""


class AbilityMetric(Metric):
    """A metric in the means of some functions of ability."""

    curve_type = AbilityCurve
    has_item_integrands = True

    @abstractmethod
    def integrands(
        self, probe: InformationEvaluator, c: float, rows: slice, variance: Variance
    ) -> Floats:
        """Return the values to average, with shape (forms, nodes) or (means, forms, nodes)."""

    def compute_logits(self, probe: InformationEvaluator, rule: Rule, variance: float) -> Floats:
        """Return each form's logit(ρ), integrated over the nodes of `rule`."""
        means = self.integrands(probe, 1.0, slice(None), variance) @ rule.weights
        return to_logits(self.formula(means, variance))


class InformationMetric(AbilityMetric):
    """A metric that depends on the items only through test information."""

    decays_in_tails = True
    has_item_integrands = False

    @abstractmethod
    def compute_integrand(self, information: Floats, variance: Variance) -> Floats: ...

    @abstractmethod
    def integrate_log_information(
        self, log_information: Floats, rule: Rule, variance: float
    ) -> Floats:
        """Return logit(ρ), computed in logs so that small information does not underflow."""

    def integrands(
        self, probe: InformationEvaluator, c: float, rows: slice, variance: Variance
    ) -> Floats:
        return self.compute_integrand(probe.information(c, rows), variance)

    def compute_logits(self, probe: InformationEvaluator, rule: Rule, variance: float) -> Floats:
        return self.integrate_log_information(probe.log_information(), rule, variance)
