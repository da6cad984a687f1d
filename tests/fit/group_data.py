"""Seeded responses of several groups, drawn without irtsim's own item families."""

import numpy as np


def draw_groups(model, *, seed=1, sizes=(300, 200), item_count=8, dif=0.0, missing_rate=0.0):
    """Return responses and labels. Group g has mean −0.5g and SD 1 + 0.3g.

    The first item is harder by `dif` in every group but the first.
    """
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    theta = -0.5 * group + (1 + 0.3 * group) * rng.standard_normal(len(group))
    slope = np.resize([1.0, 1.5, 0.8, 1.2], item_count)
    if model in ("rasch", "pcm", "rsm"):
        slope = np.full(item_count, 1.2)
    logits = theta[:, None] - np.linspace(-1, 1, item_count)
    logits[:, 0] -= dif * (group > 0)
    steps = [-0.8, 0.1, 0.7] if model in ("grm", "gpcm", "pcm", "rsm") else [0.0]
    logits = slope * (logits - np.array(steps)[:, None, None])
    survival = 1 / (1 + np.exp(-logits))
    if model == "3pl":
        survival = 0.2 + 0.8 * survival
    elif model in ("gpcm", "pcm", "rsm"):
        odds = np.exp(logits.cumsum(axis=0))
        survival = odds[::-1].cumsum(axis=0)[::-1] / (1 + odds.sum(axis=0))
    responses = (rng.random(survival.shape[1:]) < survival).sum(axis=0).astype(float)
    responses[rng.random(responses.shape) < missing_rate] = np.nan
    return responses, np.array(list("abcd"))[group]


def integrate_logliks(responses, slopes, thresholds, mean=0.0, variance=1.0):
    """Return each person's log-likelihood under partial-credit items (Gauss-Hermite rule)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(81)
    theta = np.reshape(mean, (-1, 1)) + np.sqrt(variance) * nodes
    likelihood = np.ones((len(responses), len(nodes)))
    for column, slope, steps in zip(responses.T, slopes, thresholds, strict=True):
        odds = np.exp(slope * (np.arange(len(steps) + 1) * theta[..., None] - [0, *steps.cumsum()]))
        is_chosen = column[:, None, None] == np.arange(len(steps) + 1)
        probability = (odds * is_chosen).sum(axis=2) / odds.sum(axis=2)
        likelihood *= np.where(np.isnan(column)[:, None], 1.0, probability)
    return np.log(likelihood @ weights / weights.sum())


def compute_hessian(function, point, step=1e-3):
    """Return the Hessian of `function` at `point`, by central differences."""
    units = step * np.eye(len(point))
    hessian = np.empty((len(point), len(point)))
    for i, j in zip(*np.triu_indices(len(point)), strict=True):
        along, across = units[i] + units[j], units[i] - units[j]
        difference = function(point + along) + function(point - along)
        difference -= function(point + across) + function(point - across)
        hessian[i, j] = hessian[j, i] = difference / (4 * step**2)
    return hessian
