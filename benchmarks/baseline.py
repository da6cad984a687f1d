"""The formulas written out in plain NumPy, with no tuning: a baseline that needs no R."""

import numpy as np
from scipy.optimize import brentq


def draw_form(rng, n_items):
    return rng.lognormal(0, 0.3, n_items), rng.standard_normal(n_items)


def compute_rho(c, theta, slope, beta, variance=1.0, metric="info"):
    p = 1 / (1 + np.exp(-c * slope * (theta[:, None] - beta)))
    information = (p * (1 - p)) @ (c * slope) ** 2
    odds = variance * (information.mean() if metric == "info" else 1 / (1 / information).mean())
    return odds / (1 + odds)


def run_eqc(seed, target=0.8, n_items=40, size=20_000):
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal(size)
    items = draw_form(rng, n_items)
    return brentq(
        lambda c: compute_rho(c, theta, *items, theta.var(ddof=1)) - target, 0.3, 3, xtol=1e-4
    )


def run_sac(seed, resample, target=0.8, n_items=40, n_iter=1000, size=1000):
    rng = np.random.default_rng(seed)
    items = draw_form(rng, n_items)
    scales = [1.0]
    for n in range(1, n_iter + 1):
        items = draw_form(rng, n_items) if resample else items
        gap = compute_rho(scales[-1], rng.standard_normal(size), *items) - target
        scales.append(min(max(scales[-1] - gap / (n + 50) ** 0.67, 0.01), 20))
    return np.mean(scales[n_iter // 2 + 1 :])


def compute_curve(seed, n_items=40, size=5000):
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal(size)
    items = draw_form(rng, n_items)
    scales = np.linspace(0.1, 5, 50)
    return [
        [compute_rho(c, theta, *items, metric=metric) for metric in ("info", "msem")]
        for c in scales
    ]


def simulate_responses(seed, n_persons=100_000, n_items=40):
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal(n_persons)
    (slope, beta) = draw_form(rng, n_items)
    p = 1 / (1 + np.exp(-slope * (theta[:, None] - beta)))
    return (rng.random(p.shape) < p).astype(np.int8)


def fit_2pl(data, tolerance=1e-4):
    """EM for the 2PL on 21 nodes with one Newton step an item, then EAP and WLE scores."""
    nodes = np.linspace(-6, 6, 21)
    design = np.column_stack([nodes, np.ones(21)])
    coefficients = np.tile([1.0, 0.0], (data.shape[1], 1))
    change = 1.0
    while change > tolerance:
        p = 1 / (1 + np.exp(-coefficients @ design.T))
        posterior = np.exp(data @ np.log(p) + (1 - data) @ np.log(1 - p) - nodes**2 / 2)
        posterior /= posterior.sum(axis=1, keepdims=True)
        persons = posterior.sum(axis=0)
        score = (data.T @ posterior - persons * p) @ design
        hessian = np.einsum("iq,qa,qb->iab", persons * p * (1 - p), design, design)
        step = np.linalg.solve(hessian, score[..., None])[..., 0]
        coefficients = coefficients + step
        change = np.abs(step).max()
    (slope, intercept) = coefficients.T
    eap = posterior @ nodes
    wle = eap.copy()
    for _ in range(10):
        p = 1 / (1 + np.exp(-np.outer(wle, slope) - intercept))
        information = p * (1 - p) @ slope**2
        correction = p * (1 - p) * (1 - 2 * p) @ slope**3 / (2 * information)
        wle += ((data - p) @ slope + correction) / information
    return coefficients, eap, wle
