"""The posteriors of response patterns on a grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_expit, logsumexp, softmax

from irtsim import ItemBank
from irtsim.fit.grid import NormalGrid
from irtsim.kernel.likelihood import Curves, Rows


@pytest.mark.parametrize("step", [0.4, 0.375, 0.07])
@pytest.mark.parametrize("slope_scale", [0.01, 1.0, 2.5, 20.0])
def test_compute_posterior_complete_rows_match_direct_sum(slope_scale, step):
    """The scales cover both sides of the limit on the geometric sequence's exponents."""
    rng = np.random.default_rng(1)
    slope, difficulty = slope_scale * rng.uniform(0.5, 1.5, 30), rng.normal(size=30)
    responses = (rng.random((200, 30)) < np.linspace(0, 1, 200)[:, None]).astype(float)
    grid = NormalGrid(step)
    logits = slope * (grid.nodes[:, None] - difficulty)
    log_joint = log_expit(logits) @ responses.T + log_expit(-logits) @ (1 - responses.T)
    log_joint += grid.log_weights[:, None]
    curves = Curves(ItemBank(difficulty, slope).forms, grid.nodes)
    posterior, loglik = curves.compute_posterior(Rows.from_patterns(responses), grid.log_weights)
    assert_allclose(posterior, softmax(log_joint, axis=0), rtol=1e-10, atol=1e-40)
    assert_allclose(loglik, logsumexp(log_joint, axis=0), rtol=1e-12)
