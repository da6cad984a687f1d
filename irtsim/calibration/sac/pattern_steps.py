"""SAC's steps and evaluation for a `PatternCurve`, which sample response patterns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from irtsim.arrays import Floats, iter_blocks
from irtsim.calibration.sac.estimand import Estimand
from irtsim.calibration.sac.preflight import Preflight
from irtsim.calibration.settings import SacSettings
from irtsim.kernel import Forms
from irtsim.reliability import Curve
from irtsim.reliability.metric import PatternMetric
from irtsim.reliability.pattern_sampling import PatternDraws
from irtsim.reliability.posterior import Posteriors
from irtsim.streams import Stream

_BATCH_FORMS, _MAX_DRAWS = 1_000, 100_000
_TARGET_SE = 2e-4


@dataclass(frozen=True)
class PatternSteps:
    curves: list[Curve]

    def __len__(self) -> int:
        return len(self.curves)

    def estimate_step(self, step: int, c: float) -> float:
        return float(self.curves[step](c)[0])

    def estimate_steps(self, scales: Floats) -> Floats:
        return np.array([self.estimate_step(*pair) for pair in enumerate(scales.tolist())])


def count_required_draws(
    estimand: Estimand, pilot: Forms, c: float, n_means: int, minimum: int
) -> int:
    """Return the patterns per estimate that give the mean of `n_means` estimates `_TARGET_SE`."""
    # Rare patterns account for much of the variance, so a small pilot would underestimate it.
    size = _MAX_DRAWS // (10 if estimand.resamples else 1)
    curve = estimand.create_population_curve(pilot[:1]).to_approximate(size)
    se = curve.estimate(c).se
    return max(minimum, min(int(size * (se / _TARGET_SE) ** 2 / n_means), _MAX_DRAWS))


def generate_steps(
    estimand: Estimand,
    settings: SacSettings,
    preflight: Preflight,
    stream: Stream,
    forms_per_step: int,
) -> Iterator[PatternSteps]:
    n_averaged = (settings.n_iter - settings.burn_in) * forms_per_step
    pilot = preflight.curve.forms
    size = count_required_draws(estimand, pilot, preflight.root, n_averaged, settings.M_per_iter)
    for steps in iter_blocks(settings.n_iter, _BATCH_FORMS // forms_per_step):
        curves = [
            estimand.create_population_curve(estimand.draw_forms(stream, forms_per_step))
            for _ in range(steps.start, steps.stop)
        ]
        seeds = stream.numpy.integers(2**63, size=len(curves)).tolist()
        yield PatternSteps(
            [
                replace(curve, seed=seed, variance=estimand.variance).to_approximate(size)
                for curve, seed in zip(curves, seeds, strict=True)
            ]
        )


def estimate_block_means(
    estimand: Estimand,
    forms: Forms,
    c: float,
    preflight: Preflight,
    stream: Stream,
    n_blocks: int,
    min_block_size: int,
) -> tuple[Floats, int]:
    """Return a column of means for each block of patterns, and the patterns per block.

    Patterns are sampled even if the form has a sufficient statistic.
    """
    size = count_required_draws(estimand, preflight.curve.forms, c, n_blocks, min_block_size)
    metric = cast(PatternMetric, estimand.metric)
    forms = forms.scaled(c)
    columns = []
    for index in range(len(forms)):
        posteriors = Posteriors(forms[index : index + 1], estimand.population, len(forms) == 1)
        draws = PatternDraws(posteriors, metric.create_scorer(posteriors))
        columns += [
            draws.draw_terms(stream, size).mean(axis=1) for _ in range(n_blocks // len(forms))
        ]
    return np.array(columns).T, size
