"""Test information for fixed forms and abilities, with few NumPy calls for each further scale.

Abilities have shape (nodes,) or (forms, nodes), and results have shape (forms, nodes). Information
has no lower bound: a sum that comes near underflow is recomputed in logs.
"""

import math

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, Mask, iter_blocks, log_sum_exp
from irtsim.kernel.family import LOG2_E, MAX_EXPONENT, Family, append_ones
from irtsim.kernel.forms import Forms

_BLOCK_TERMS = 40_000  # Two buffers of this size fit in the L2 cache.
_SAFE_SUM = 1e-70  # A clipped term is at most a²·1e-90, which is negligible in a sum above this.
ALL = slice(None)


class InformationEvaluator:
    """Evaluates `forms` at `theta`. With `scales`, it holds one copy of the forms for each scale.

    In each method `c` multiplies the slopes, and `rows` selects forms with their abilities.
    """

    def __init__(self, forms: Forms, theta: Floats, scales: Floats | None = None) -> None:
        self._theta = theta
        self._design = append_ones(theta)
        self._evaluators = [_BlockEvaluator(block, scales) for block in forms.blocks]
        scale_list = [1.0] if scales is None else scales.tolist()
        max_distance = max(-float(theta.min()), float(theta.max())) + max(map(abs, forms.span))
        self._max_exponent = LOG2_E * max(scale_list) * forms.steepest * max_distance
        self._min_slope = min(scale_list) * forms.flattest
        self._midpoint = sum(forms.span) / 2

    def information(self, c: float = 1.0, rows: slice = ALL) -> Floats:
        """Return the test information. It is 0 only where it underflows a float."""
        total, is_tiny = self._sum_clipped_terms(c, rows)
        if is_tiny is not None:
            total[is_tiny] = np.exp(self._sum_in_logs(c, rows, is_tiny))
        return total

    def log_information(self, c: float = 1.0, rows: slice = ALL) -> Floats:
        total, is_tiny = self._sum_clipped_terms(c, rows)
        if is_tiny is None:
            return np.log(total, out=total)
        np.log(total, out=total, where=~is_tiny)
        total[is_tiny] = self._sum_in_logs(c, rows, is_tiny)
        return total

    def compute_score_moments(self, c: float = 1.0, rows: slice = ALL) -> tuple[Floats, Floats]:
        """Return the items' expected scores, with shape (items, forms, nodes), and Var(total | θ).

        Expected scores are relative to their values at the thresholds' midpoint, so that their
        variances keep their precision in a test with small slopes.
        """
        design = self._get_design(rows)
        midpoint = np.broadcast_to([[self._midpoint], [1.0]], (*design.shape[:-1], 1))
        design = np.concatenate([design, midpoint], axis=-1)
        moments = (block.compute_score_moments(c, rows, design) for block in self._evaluators)
        means, variances = zip(*moments, strict=True)
        mean = means[0] if len(means) == 1 else np.concatenate(means)
        return mean[..., :-1] - mean[..., -1:], np.add.reduce(variances)[..., :-1]

    def _get_design(self, rows: slice) -> Floats:
        """Return (θ, 1) for the forms in `rows`."""
        return self._design if self._design.ndim == 2 else self._design[rows, None]

    def _sum_clipped_terms(self, c: float, rows: slice) -> tuple[Floats, Mask | None]:
        """Return information with exponents clipped, and a mask of sums too small to be exact."""
        clip = c * self._max_exponent > MAX_EXPONENT
        design = self._get_design(rows)
        total = self._evaluators[0].compute_information(c, rows, design, clip)
        for evaluator in self._evaluators[1:]:
            total += evaluator.compute_information(c, rows, design, clip)
        # With nothing clipped, only slopes near 0 can make a sum underflow.
        has_tiny_sums = (clip or c * self._min_slope < 1e-40) and total.min() < _SAFE_SUM
        return total, (total < _SAFE_SUM if has_tiny_sums else None)

    def _sum_in_logs(self, c: float, rows: slice, mask: Mask) -> Floats:
        """Return log information at the entries of a result that `mask` selects."""
        form_indices, _ = np.nonzero(mask)
        theta = self._theta if self._theta.ndim == 1 else self._theta[rows]
        theta = np.broadcast_to(theta, mask.shape)[mask]
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            sums = [
                evaluator.compute_log_information(c, rows, form_indices, theta)
                for evaluator in self._evaluators
            ]
            return np.asarray(np.logaddexp.reduce(sums))


class _BlockEvaluator:
    """Evaluates one block's share of the sums."""

    def __init__(self, block: Family, scales: Floats | None) -> None:
        self.block = block
        self.coefficients = block.logit_coefficients
        self.parameters = {
            name: block.parameters[name][:, :, None] for name in block.active_parameters
        }
        """The active parameters, with shape (forms, items, 1)."""
        if scales is not None:
            copies = np.multiply.outer(scales, self.coefficients)
            self.coefficients = copies.reshape(-1, *self.coefficients.shape[1:])
            for name, values in self.parameters.items():
                self.parameters[name] = np.concatenate([values] * len(scales))
        self.squared_slopes = np.square(self.coefficients[:, :1, :, 0])

    def compute_information(self, c: float, rows: slice, design: Floats, clip: bool) -> Floats:
        coefficients = self.coefficients[rows] * (-c * LOG2_E)
        weights = self.squared_slopes[rows] * (c * c)
        parameters = {name: values[rows] for name, values in self.parameters.items()}
        n_forms, n_steps, n_items, _ = coefficients.shape
        n_terms, n_nodes = n_steps * n_items, design.shape[-1]
        if n_forms * n_terms * n_nodes <= _BLOCK_TERMS:
            return self._sum_items(coefficients, design, weights, parameters, clip)
        total = np.empty((n_forms, n_nodes))
        buffers = np.empty((2, max(_BLOCK_TERMS, 32 * n_terms)))
        width = min(n_nodes, max(_BLOCK_TERMS // n_terms // 32, 1) * 32)
        for forms in iter_blocks(n_forms, _BLOCK_TERMS // (n_terms * width)):
            form_design = design if design.ndim == 2 else design[forms]
            form_parameters = {name: values[forms] for name, values in parameters.items()}
            for nodes in iter_blocks(n_nodes, width):
                total[forms, nodes] = self._sum_items(
                    coefficients[forms],
                    form_design[..., nodes],
                    weights[forms],
                    form_parameters,
                    clip,
                    buffers,
                )
        return total

    def compute_score_moments(self, c: float, rows: slice, design: Floats) -> tuple[Floats, Floats]:
        z = ((c * self.coefficients[rows]) @ design).transpose(1, 2, 0, 3)
        parameters = self.block.default_parameters
        for name, values in self.parameters.items():
            parameters[name] = values[rows].transpose(1, 0, 2)
        first, *others = self.block.compute_survival(z, **parameters)
        mean = second_moment = first
        for step, probability in enumerate(others, start=2):
            mean = mean + probability
            second_moment = second_moment + (2 * step - 1) * probability
        variance = second_moment.sum(axis=0) - np.einsum("i...,i...->...", mean, mean)
        return mean, np.maximum(variance, 0)

    def _sum_items(
        self,
        coefficients: Floats,
        design: Floats,
        weights: Floats,
        parameters: dict[str, Floats],
        clip: bool,
        buffers: Floats | None = None,
    ) -> Floats:
        first = second = None
        if buffers is not None:
            shape = (*coefficients.shape[:3], design.shape[-1])
            first, second = buffers[:, : math.prod(shape)].reshape(2, *shape)
        if clip:
            with np.errstate(over="ignore"):
                x = np.matmul(coefficients, design, out=first)
        else:
            x = np.matmul(coefficients, design, out=first)
        terms = self.block.compute_information(x, clip, second, **parameters)
        total: Floats = (weights @ terms)[:, 0]
        return total

    def compute_log_information(
        self, c: float, rows: slice, form_indices: NDArray[np.intp], theta: Floats
    ) -> Floats:
        """Return log information for each pair of a form index and an ability."""
        slopes, intercepts = (c * self.coefficients[rows]).transpose(3, 1, 0, 2)
        log_weights = 2 * np.log(slopes[0])
        parameters = self.block.default_parameters
        result = np.empty(len(theta))
        for pairs in iter_blocks(len(theta), _BLOCK_TERMS // slopes[:, 0].size):
            forms = form_indices[pairs]
            z = slopes[:, forms] * theta[pairs, None] + intercepts[:, forms]
            for name, values in self.parameters.items():
                parameters[name] = values[rows][forms, :, 0]
            terms = log_weights[forms] + self.block.log_information(z, **parameters)
            terms[np.isinf(z).any(axis=0)] = -np.inf
            result[pairs] = log_sum_exp(terms, axis=1)
        return result
