"""Marginal maximum likelihood fits, EAP and WLE scores, and tests of DIF."""

from irtsim.fit.fit_irt import fit_irt
from irtsim.fit.likelihood_ratio_dif import LikelihoodRatioDif, compute_likelihood_ratio_dif
from irtsim.fit.result import IrtFit
from irtsim.fit.scores import Scores, score_responses

__all__ = [
    "IrtFit",
    "LikelihoodRatioDif",
    "Scores",
    "compute_likelihood_ratio_dif",
    "fit_irt",
    "score_responses",
]
