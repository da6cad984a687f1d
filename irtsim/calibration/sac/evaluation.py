"""The reliability at c*, from draws that are independent of the recursion's and not regridded."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from irtsim.arrays import Floats
from irtsim.calibration.population_reliability import compute_between_form_sd
from irtsim.calibration.sac.estimand import Estimand, count_required_forms
from irtsim.calibration.sac.preflight import Preflight
from irtsim.calibration.sac.sampling import SAMPLING
from irtsim.calibration.settings.sac import EvaluationControls
from irtsim.items import ItemBank
from irtsim.limits import MAX_TERMS, check_limit
from irtsim.streams import Stream

_AUTO_SE, _AUTO_BLOCKS = 0.001, 40


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Blocks of abilities, each with a fresh form if forms are resampled."""

    mean: float
    """The achieved reliability: of the pooled blocks, or the aggregate over random forms."""
    se: float
    interval: tuple[float, float]
    conf_level: float
    n_forms: int
    M: int
    values: Floats = field(repr=False)
    """Each block's reliability."""
    block_means: Floats = field(repr=False)
    """Each block's means of the metric's integrands, such as E[J]."""
    first_form: ItemBank | None = field(repr=False)

    @property
    def sd(self) -> float:
        return float(self.values.std(ddof=1))

    @property
    def quantiles(self) -> dict[float, float]:
        return {p: float(np.quantile(self.values, p)) for p in (0.025, 0.5, 0.975)}


def evaluate_scale(
    estimand: Estimand, c: float, controls: EvaluationControls, preflight: Preflight, stream: Stream
) -> Evaluation:
    n_blocks = controls.n_forms
    if n_blocks == "auto":
        n_blocks = count_required_forms(preflight.between_form_sd, _AUTO_SE, _AUTO_BLOCKS)
    n_terms = n_blocks * controls.M * estimand.source.n_items
    check_limit("evaluation_controls: n_forms x M x n_items", n_terms, MAX_TERMS)
    forms = estimand.draw_forms(stream, n_blocks)
    sampling = SAMPLING[estimand.metric.curve_type]
    means, block_size = sampling.estimate_block_means(
        estimand, forms, c, preflight, stream, n_blocks, controls.M
    )
    divergence_scales = estimand.metric.find_divergence_scales(forms, estimand.tail_rates)
    by_block = estimand.compute_form_reliabilities(means, c, divergence_scales)
    form_means = means if estimand.resamples else means.mean(axis=-1, keepdims=True)
    mean = float(estimand.aggregate_forms(form_means, c, divergence_scales))
    se = compute_between_form_sd(by_block, estimand.pooled) / math.sqrt(n_blocks)
    half_width = se * NormalDist().inv_cdf((1 + controls.conf_level) / 2)
    interval = max(mean - half_width, 0.0), min(mean + half_width, 1.0)
    return Evaluation(
        mean,
        se,
        interval,
        controls.conf_level,
        n_blocks,
        block_size,
        by_block,
        means,
        ItemBank.from_forms(forms) if estimand.resamples else None,
    )
