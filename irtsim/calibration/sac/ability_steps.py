"""SAC's steps and evaluation for an `AbilityCurve`, which sample abilities in batches."""

from collections.abc import Callable, Iterator

import numpy as np

from irtsim.arrays import Floats, iter_blocks
from irtsim.calibration.sac.estimand import Estimand
from irtsim.calibration.sac.preflight import Preflight
from irtsim.calibration.sac.series_approximation import N_POINTS, ScaleSeries
from irtsim.calibration.settings import SacSettings
from irtsim.kernel import Forms, InformationEvaluator
from irtsim.populations.draws import Draws
from irtsim.populations.regrid import Lattice, regrid
from irtsim.streams import Stream

_BATCH_DRAWS, _BATCH_FORMS = 32_000, 1_000
_EVALUATION_BATCH_DRAWS = 100_000
# Regridding moves a step's estimate by about 1e-8, far below the step's own noise.
_ORDER, _FINENESS = 6, 0.3
# A lattice is valid for scales up to this multiple of the scale that it was built for.
_HEADROOM = 1.15


class StepBatch:
    """Each step's abilities and forms. Draws are regridded onto shared nodes if that saves work."""

    def __init__(self, estimand: Estimand, draws: Draws, forms: Forms, forms_per_step: int) -> None:
        self._estimand, self._draws = estimand, draws
        self._forms, self._forms_per_step = forms, forms_per_step
        self._divergence_scales = estimand.metric.find_divergence_scales(forms, estimand.tail_rates)
        self._nodes, self._weights = draws
        self._series: ScaleSeries | None = None
        self._max_valid_scale = 0.0

    def __len__(self) -> int:
        return len(self._draws.theta)

    def estimate_step(self, step: int, c: float) -> float:
        if c > self._max_valid_scale:
            self._regrid_draws(c)
        estimand, count = self._estimand, self._forms_per_step
        rows = slice(step * count, (step + 1) * count) if estimand.resamples else slice(None)
        if self._nodes.ndim == 2:
            values = estimand.compute_integrands(
                InformationEvaluator(self._forms[rows], self._nodes[step]), c
            )
        elif estimand.resamples or len(self) < N_POINTS:
            values = estimand.compute_integrands(self._probe, c, rows)
        else:
            if self._series is None or not self._series.covers(c):
                self._series = ScaleSeries(
                    self._bind_fixed_form(), np.abs(self._weights).max(axis=0), c
                )
            values = self._series.evaluate_scale(c)
        means = values.dot(self._weights[step])
        if count == 1 and self._divergence_scales is None:
            return float(estimand.metric.formula(means.T[0], estimand.variance))
        divergence_scales = (
            None if self._divergence_scales is None else self._divergence_scales[rows]
        )
        return float(estimand.aggregate_forms(means, c, divergence_scales))

    def estimate_steps(self, scales: Floats) -> Floats:
        if scales.max() > self._max_valid_scale:
            self._regrid_draws(float(scales.max()))
        if self._nodes.ndim == 2:
            return np.array([self.estimate_step(*pair) for pair in enumerate(scales.tolist())])
        if self._estimand.resamples:
            forms = self._forms.scaled(scales.repeat(self._forms_per_step)[:, None])
            values = self._estimand.compute_integrands(
                InformationEvaluator(forms, self._nodes), 1.0
            )
        else:
            values = (
                self._series.evaluate_scales(scales)
                if self._series
                else self._bind_fixed_form()(scales)
            )
        by_step = values.reshape(*values.shape[:-2], len(self), self._forms_per_step, -1)
        means = np.vecdot(by_step, self._weights[:, None])
        divergence_scales = (
            None
            if self._divergence_scales is None
            else self._divergence_scales.reshape(-1, self._forms_per_step)
        )
        return self._estimand.aggregate_forms(means, scales[:, None], divergence_scales)

    def _bind_fixed_form(self) -> Callable[[Floats], Floats]:
        """Return a function from scales to the fixed form's integrands.

        The closure holds no reference to the batch, so that the batch's draws can be freed.
        """
        estimand, form, nodes = self._estimand, self._forms, self._nodes
        return lambda scales: estimand.compute_integrands(
            InformationEvaluator(form, nodes, scales), 1.0
        )

    def _regrid_draws(self, c: float) -> None:
        self._series = None
        forms, metric = self._forms, self._estimand.metric
        self._max_valid_scale = c * _HEADROOM
        # In the left tail, guessing doubles the growth rate of 1/J.
        steepest = float(forms.steepness.mean()) * max(metric.get_sharpness(forms) - 1, 1)
        lattice = Lattice.from_span(
            _FINENESS, self._max_valid_scale * steepest, *forms.span, is_bounded=metric.is_bounded
        )
        regridded = regrid(*self._draws, lattice, _ORDER)
        self._nodes, self._weights = regridded or self._draws
        if regridded:
            self._probe = InformationEvaluator(forms, self._nodes)
        else:
            self._max_valid_scale = np.inf


def generate_steps(
    estimand: Estimand,
    settings: SacSettings,
    preflight: Preflight,
    stream: Stream,
    forms_per_step: int,
) -> Iterator[StepBatch]:
    size = settings.M_per_iter
    sampler = estimand.create_sampler(preflight.curve.forms, preflight.root, size)

    def draw_batch(stream: Stream, count: int) -> StepBatch:
        abilities = sampler.draw(stream, count)
        forms = estimand.draw_forms(stream, count * forms_per_step)
        return StepBatch(estimand, abilities, forms, forms_per_step)

    per_batch = min(_BATCH_DRAWS // size, _BATCH_FORMS // (forms_per_step * estimand.memory_factor))
    for steps in iter_blocks(settings.n_iter, per_batch):
        count = steps.stop - steps.start
        # R draws each step's abilities, then its form. With several forms per step, any order is
        # valid.
        interleaved = estimand.resamples and forms_per_step == 1
        yield stream.draw_by_row(count, draw_batch) if interleaved else draw_batch(stream, count)


def estimate_block_means(
    estimand: Estimand,
    forms: Forms,
    c: float,
    preflight: Preflight,
    stream: Stream,
    n_blocks: int,
    block_size: int,
) -> tuple[Floats, int]:
    """Return each block's means of the integrands, without regridding, and `block_size`."""
    sampler = estimand.create_sampler(preflight.curve.forms, c, block_size)
    batch_means = []
    for rows in iter_blocks(
        n_blocks, _EVALUATION_BATCH_DRAWS // (block_size * estimand.memory_factor)
    ):
        theta, weights = sampler.draw(stream, rows.stop - rows.start)
        probe = (
            InformationEvaluator(forms[rows], theta)
            if estimand.resamples
            else InformationEvaluator(forms, theta.ravel())
        )
        values = estimand.compute_integrands(probe, c)
        batch_means.append(np.vecdot(values.reshape(*values.shape[:-2], *theta.shape), weights))
    return np.concatenate(batch_means, axis=-1), block_size
