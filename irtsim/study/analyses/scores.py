"""The built-in analysis `scores`: how closely observed scores follow true ability."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats
from irtsim.errors import InputError
from irtsim.study.analyses.analysis import Analysis, Cost, each_replicate
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.methods_text import describe_scores
from irtsim.study.analyses.model_fitting import (
    compute_correlation,
    compute_sum_scores,
    fit_generating_model,
    flag_unconverged,
)
from irtsim.study.analyses.result_conversion import Flagged


def analyse_scores(data: Data) -> dict[str, object]:
    """Return coefficient alpha and the squared correlations of three scores with true ability.

    EAP and WLE scores come from the generating model as fitted to the same responses.
    """
    total = compute_sum_scores(data)
    classical: dict[str, object] = {
        "alpha": compute_alpha(data.responses),
        "sum_r2": compute_correlation(total, data.theta) ** 2,
    }
    try:
        fit = fit_generating_model(data)
    except InputError as error:
        # Too few items vary for a fit, which the classical quantities do not need.
        return classical | dict.fromkeys(("eap_r2", "wle_r2"), Flagged(None, "error", str(error)))
    fitted = {
        "eap_r2": compute_correlation(fit.eap, data.theta) ** 2,
        "wle_r2": compute_correlation(fit.wle, data.theta) ** 2,
    }
    return classical | flag_unconverged(fit.converged, fitted)


def compute_alpha(responses: NDArray[Any]) -> float:
    """Return I/(I − 1) · (1 − Σ item variances / variance of the sum score)."""
    if responses.dtype.kind == "f":
        return _compute_pairwise_alpha(responses)
    n_items = responses.shape[1]
    total_variance = responses.sum(axis=1).var()
    if n_items < 2 or total_variance == 0:
        return math.nan
    return float(n_items / (n_items - 1) * (1 - responses.var(axis=0).sum() / total_variance))


def _compute_pairwise_alpha(responses: Floats) -> float:
    """Return alpha from the mean variance and covariance, at the mean number of items answered."""
    is_answered = ~np.isnan(responses)
    counts = is_answered.sum(axis=1)
    centred = np.where(
        is_answered, responses - np.nansum(responses, axis=0) / is_answered.sum(axis=0).clip(1), 0
    )
    squares, n_pairs = (centred**2).sum(), counts @ (counts - 1)
    if not (n_pairs and squares):
        return math.nan
    covariance = ((centred.sum(axis=1) ** 2).sum() - squares) / n_pairs
    length = counts[counts > 0].mean()
    return float(length * covariance / (squares / counts.sum() + (length - 1) * covariance))


SCORES = Analysis(
    "scores",
    each_replicate(analyse_scores),
    Cost(1e-3, 1e-6, 1e-7),
    labels={"alpha": "coefficient alpha"}
    | {
        f"{name}_r2": f"the squared correlation of {score} with ability"
        for name, score in (("sum", "the sum score"), ("eap", "EAP"), ("wle", "WLE"))
    },
    methods=describe_scores,
    reliabilities=("alpha", "sum_r2", "eap_r2", "wle_r2"),
)
