"""The curve of an `AbilityMetric`: means over ability, by quadrature.

It works with logit(ρ), which stays finite when the reliability itself rounds to 0 or 1.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from irtsim.arrays import Floats, expit, iter_blocks
from irtsim.kernel import InformationEvaluator
from irtsim.populations.quadrature import Resolution, Rule, round_panel_width
from irtsim.reliability.curve import Curve, ReliabilityEstimate, compute_difference_quotient

if TYPE_CHECKING:
    from irtsim.reliability.metric import AbilityMetric, InformationMetric

_BLOCK_VALUES = 500_000


@dataclass(frozen=True, eq=False)
class AbilityCurve(Curve):
    """Its values are deterministic, and lie between 0 and 1."""

    metric: AbilityMetric

    def __call__(self, scales: ArrayLike) -> Floats:
        return expit(self.compute_logits(np.array(scales, dtype=float, ndmin=1)))

    def compute_logits(self, scales: Floats) -> Floats:
        return self._aggregate_forms(self._compute_form_logits(scales))

    def estimate(self, c: float) -> ReliabilityEstimate:
        return ReliabilityEstimate(float(self(c)[0]), 0.0)

    def evaluate_forms(self, c: float) -> Floats:
        return expit(self._compute_form_logits(np.array([c]))[0])

    def compute_slope(self, c: float, bounds: tuple[float, float]) -> float:
        # Both scales use one rule, so that quadrature error cancels in the difference.
        def compute_logits(scales: Floats) -> Floats:
            return self._aggregate_forms(self._integrate_on_shared_rule(scales))

        return compute_difference_quotient(compute_logits, c, 0.001, bounds)

    def get_tolerance(self, se: float) -> float:
        return 2e-8

    def evaluate_metrics(self, metrics: Sequence[InformationMetric], c: float) -> list[float]:
        """Return the reliability at scale `c` under each metric, from one pass of the kernel."""
        scales = np.array([c])
        curves = [
            self if metric is self.metric else replace(self, metric=metric, pooled=False)
            for metric in metrics
        ]
        finest = max(curves, key=lambda curve: (not curve.metric.is_bounded, curve._sharpness))
        rule = self.measure.get_rule(finest.get_resolution(scales))
        logits = np.empty((len(metrics), 1, len(self.forms)))
        for rows, probe in self._iter_probes(scales, rule):
            log_information = probe.log_information()
            logits[:, 0, rows] = [
                metric.integrate_log_information(log_information, rule, self.variance)
                for metric in metrics
            ]
        aggregates = [
            curve._aggregate_forms(curve._mask_divergent(form_logits, scales))[0]
            for curve, form_logits in zip(curves, logits, strict=True)
        ]
        reliabilities: list[float] = expit(aggregates).tolist()
        return reliabilities

    def compute_shares(self, c: float, rule: Rule) -> Floats:
        """Return each node's importance: its share of the metric's integral, plus its weight."""
        shares = np.exp(rule.log_weights) * len(self.forms)
        for _, probe in self._iter_probes(np.array([c]), rule):
            shares += self.metric.compute_shares(probe, rule)
        return shares

    def get_resolution(self, scales: Floats) -> Resolution:
        """Return the requirements on one quadrature rule for a few neighbouring scales."""
        scale_list = scales.tolist()
        smallest, largest = min(scale_list), max(scale_list)
        is_bounded = self.metric.is_bounded or largest >= self._max_divergence_scale
        if is_bounded:
            rate = -smallest * self.forms.flattest if self.metric.decays_in_tails else 0.0
            growth = rate, rate
        else:
            left, right = self.forms.tail_slopes
            form_scales = np.full(len(left), largest)
            if self._divergence_scales is not None and len(left) > 1:
                # A form this close to divergence contributes almost nothing to a mean over forms.
                form_scales = np.minimum(form_scales, 0.8 * self._divergence_scales)
            growth = float((form_scales * left).max()), float((form_scales * right).max())
        width = self._get_panel_width(largest)
        return Resolution.from_span(width, self.forms.span, growth, is_bounded)

    def _compute_form_logits(self, scales: Floats) -> Floats:
        """Return logit(ρ), with shape (scales, forms)."""
        logits = np.empty((len(scales), len(self.forms)))
        is_finite = scales < self._max_divergence_scale
        if not is_finite.all():
            logits[~is_finite] = -np.inf
            if is_finite.any():
                logits[is_finite] = self._compute_form_logits(scales[is_finite])
            return logits
        start = 0
        # Consecutive scales with the same panel width share one call of the kernel.
        for _, group in groupby(map(self._get_panel_width, scales.tolist())):
            stop = start + len(list(group))
            logits[start:stop] = self._integrate_on_shared_rule(scales[start:stop])
            start = stop
        return logits

    def _integrate_on_shared_rule(self, scales: Floats) -> Floats:
        rule = self.measure.get_rule(self.get_resolution(scales))
        logits = np.empty((len(scales), len(self.forms)))
        for block in iter_blocks(len(scales), self._get_block_size(rule)):
            for rows, probe in self._iter_probes(scales[block], rule):
                block_logits = self.metric.compute_logits(probe, rule, self.variance)
                logits[block, rows] = block_logits.reshape(block.stop - block.start, -1)
        return self._mask_divergent(logits, scales)

    def _get_block_size(self, rule: Rule) -> int:
        """Return the number of (form, scale) pairs that one probe may hold."""
        values_per_node = 8 * self.forms.n_terms if self.metric.has_item_integrands else 1
        return _BLOCK_VALUES // (len(rule.nodes) * values_per_node)

    def _mask_divergent(self, logits: Floats, scales: Floats) -> Floats:
        """Set `logits` to −inf, in place, wherever a form's mean diverges."""
        if self._divergence_scales is not None:
            logits[scales[:, None] >= self._divergence_scales] = -np.inf
        return logits

    def _iter_probes(
        self, scales: Floats, rule: Rule
    ) -> Iterator[tuple[slice, InformationEvaluator]]:
        """Yield blocks of forms, each with a probe of those forms at every scale."""
        block_size = self._get_block_size(rule) // len(scales)
        for rows in iter_blocks(len(self.forms), block_size):
            forms = self.forms if block_size >= len(self.forms) else self.forms[rows]
            yield rows, InformationEvaluator(forms, rule.nodes, scales)

    def _aggregate_forms(self, logits: Floats) -> Floats:
        if logits.shape[1] == 1:
            return logits[:, 0]
        with np.errstate(divide="ignore"):
            if self.pooled:
                return np.asarray(np.log(np.exp(logits).mean(axis=1)))
            return np.asarray(np.log(expit(logits).sum(axis=1) / expit(-logits).sum(axis=1)))

    def _get_panel_width(self, c: float) -> float:
        """Return a power of two, so that scales and forms can share cached rules."""
        self._check_scale(c)
        max_width = 2 * math.pi * self.coarseness / (c * self.forms.steepest * self._sharpness)
        return round_panel_width(max_width)

    @cached_property
    def _sharpness(self) -> int:
        return self.metric.get_sharpness(self.forms)

    @cached_property
    def _divergence_scales(self) -> Floats | None:
        return self.metric.find_divergence_scales(self.forms, self.tail_rates)

    @cached_property
    def _max_divergence_scale(self) -> float:
        scales = self._divergence_scales
        return math.inf if scales is None else float(scales.max())
