"""Every metric, for items of any family, by its definition. It shares no code with irtsim: means
are by adaptive quadrature, and patterns are all listed."""

import itertools

import numpy as np
from scipy.integrate import quad_vec
from scipy.special import expit, log_expit, log_softmax, logsumexp, softmax

from benchmarks import reference


def compute_probabilities(theta, family, slope, thresholds, guessing, upper_asymptote):
    """Return one item's category probabilities, with categories along the last axis."""
    z = slope * (np.asarray(theta)[..., None] - thresholds)
    ends = np.ones_like(z[..., :1])
    if family in ("gpcm", "rsm"):
        sums = np.concatenate([0 * ends, z.cumsum(axis=-1)], axis=-1)
        return softmax(sums, axis=-1)
    span = upper_asymptote - guessing
    above = np.concatenate([ends, guessing + span * expit(z), 0 * ends], axis=-1)
    below = np.concatenate([0 * ends, 1 - upper_asymptote + span * expit(-z), ends], axis=-1)
    return np.where(above[..., 1:] < 0.5, -np.diff(above), np.diff(below))


def list_item_parameters(bank):
    thresholds = [row[~np.isnan(row)] for row in bank.thresholds]
    asymptotes = bank.guessing, bank.upper_asymptote
    return list(zip(bank.family, bank.lambda_base, thresholds, *asymptotes, strict=True))


def integrate_over_population(function, items, law):
    """Return the population mean of `function`, a vector function of θ."""
    thresholds = np.concatenate([item[2] for item in items])
    breaks = np.arange(np.floor(thresholds.min()) - 2, thresholds.max() + 3)
    cuts = np.append((breaks - law.offset) / law.factor, law.landmarks[::3])
    cuts = np.unique(np.clip(np.append(cuts.round(6), law.support), *law.support))

    def evaluate_integrand(x):
        return function(law.offset + law.factor * x) * np.exp(law.log_density(np.array(x)))

    def integrate_panel(low, high):
        if low == 0 == law.support[0]:  # A gamma density can be infinite there.
            return quad_vec(
                lambda u: 2 * u * evaluate_integrand(u * u), 0, high**0.5, epsabs=1e-13
            )[0]
        return quad_vec(evaluate_integrand, low, high, epsabs=1e-13, epsrel=1e-11, limit=200)[0]

    with np.errstate(all="ignore"):
        return sum(integrate_panel(*ends) for ends in itertools.pairwise(cuts))


def compute_classical_reliabilities(items, law):
    """Alpha and the sum score's reliability."""

    def compute_moments(theta):
        p = [compute_probabilities(theta, *item) for item in items]
        mean, square = (
            np.array([item_p @ np.arange(len(item_p)) ** k for item_p in p]) for k in (1, 2)
        )
        return np.append(np.append(mean, square), [mean.sum() ** 2, (square - mean**2).sum()])

    n = len(items)
    means = integrate_over_population(compute_moments, items, law)
    true_variance = means[-2] - means[:n].sum() ** 2
    total_variance = true_variance + means[-1]
    item_variance = (means[n : 2 * n] - means[:n] ** 2).sum()
    return {
        "alpha": n / (n - 1) * (1 - item_variance / total_variance),
        "sum": true_variance / total_variance,
    }


def compute_score_reliability(metric, items, law):
    """EAP or WLE reliability, over every pattern."""
    patterns = np.array(list(itertools.product(*(range(len(item[2]) + 1) for item in items))))

    def compute_joint(theta):
        likelihood = np.ones(1)
        for item in items:
            likelihood = np.outer(likelihood, compute_probabilities(theta, *item)).ravel()
        return np.array([likelihood, theta * likelihood])

    probability, first_moment = integrate_over_population(compute_joint, items, law)
    is_possible = probability > 1e-30
    if metric == "eap":
        return (
            (first_moment[is_possible] ** 2 / probability[is_possible]).sum()
            - first_moment.sum() ** 2
        ) / law.variance
    (wle, information) = compute_warm_estimates(patterns[is_possible], items)
    probability = probability[is_possible]
    return 1 - probability @ (1 / information) / (probability @ (wle - probability @ wle) ** 2)


def _compute_warm_terms(theta, items):
    """Each item's P′/P, then J and H/2J, by five-point differences."""
    ratios = []
    information = 0
    curvature = 0
    for item in items:
        h = 3e-3 / item[1]
        a, b, p, d, e = (
            np.log(compute_probabilities(theta + k * h, *item) + 1e-300) for k in range(-2, 3)
        )
        first = (a - 8 * b + 8 * d - e) / (12 * h)
        second = (16 * (b + d) - a - e - 30 * p) / (12 * h * h) + first**2
        ratios.append(first)
        information += (np.exp(p) * first**2).sum(axis=-1)
        curvature += (np.exp(p) * first * second).sum(axis=-1)
    return ratios, information, curvature / (2 * information)


def compute_warm_estimates(patterns, items):
    """Maximise the weighted likelihood on a dense grid, then refine by the secant method."""
    thresholds = np.concatenate([item[2] for item in items])
    slopes = [item[1] for item in items]
    margin = 7 / np.median(slopes)
    grid, step = np.linspace(
        thresholds.min() - margin, thresholds.max() + margin, 1500, retstep=True
    )
    ratios, _, correction = _compute_warm_terms(grid, items)
    best = []
    for chunk in np.array_split(patterns, 1 + len(patterns) // 2000):
        gradient = (
            sum(item_ratios.T[x] for item_ratios, x in zip(ratios, chunk.T, strict=True))
            + correction
        )
        best.append((gradient.cumsum(axis=1) - gradient / 2).argmax(axis=1))
    rows = np.arange(len(patterns))

    def evaluate_score(theta):
        ratios, information, correction = _compute_warm_terms(theta, items)
        score = sum(item_ratios[rows, x] for item_ratios, x in zip(ratios, patterns.T, strict=True))
        return score + correction, information

    theta = grid[np.concatenate(best)]
    previous_theta = theta + step / 2
    (previous_gradient, _) = evaluate_score(previous_theta)
    (gradient, information) = evaluate_score(theta)
    for _ in range(4):
        moving = np.abs(theta - previous_theta) > 1e-7
        move = np.divide(
            gradient * (previous_theta - theta),
            gradient - previous_gradient,
            out=0 * gradient,
            where=moving,
        )
        previous_theta = theta
        previous_gradient = gradient
        theta = theta + move.clip(-step, step)
        gradient, information = evaluate_score(theta)
    return theta, information


def log_information(theta, family, slope, thresholds, guessing, upper_asymptote):
    """Σ P′²/P for one item, in logs, so that far tails count."""
    if family == "logistic":
        return reference.log_information(theta, slope, thresholds, guessing)
    z = slope * (np.asarray(theta)[..., None] - thresholds)
    if family == "4pl":
        log_span, z = np.log(upper_asymptote - guessing), z[..., 0]
        with np.errstate(divide="ignore"):
            log_p = np.logaddexp(np.log(guessing), log_span + log_expit(z))
            log_q = np.logaddexp(np.log1p(-upper_asymptote), log_span + log_expit(-z))
        return 2 * (np.log(slope) + log_span + log_expit(z) + log_expit(-z)) - log_p - log_q
    if family in ("gpcm", "rsm"):
        log_p = log_softmax(np.concatenate([0 * z[..., :1], z.cumsum(axis=-1)], axis=-1), axis=-1)
        k, j = np.triu_indices(log_p.shape[-1], 1)
        return logsumexp(log_p[..., k] + log_p[..., j], b=(slope * (j - k)) ** 2, axis=-1)

    def compute_log_difference(one, other):
        return np.maximum(one, other) + np.log(-np.expm1(-np.abs(one - other)))

    ends = np.full_like(z[..., :1], np.inf)
    upper = np.concatenate([ends, z], axis=-1)
    lower = np.concatenate([z, -ends], axis=-1)
    left = compute_log_difference(log_expit(upper), log_expit(lower))
    log_p = np.where(lower > 0, compute_log_difference(log_expit(-upper), log_expit(-lower)), left)
    terms = log_p + 2 * compute_log_difference(log_expit(-upper), log_expit(lower))
    return 2 * np.log(slope) + logsumexp(np.nan_to_num(terms, nan=-np.inf), axis=-1)


def compute_information_reliability(metric, items, law):
    thresholds = np.concatenate([item[2] for item in items])
    spacing = min(1.0, 2 / max(item[1] for item in items))
    steps = 2.0 ** np.arange(-2, 6)
    inner = np.arange(thresholds.min(), thresholds.max(), spacing)
    breaks = np.concatenate([inner, thresholds.min() - steps, thresholds.max() + steps])

    def compute_log_odds(theta):
        terms = [log_information(theta, *item) for item in items]
        return np.log(law.variance) + np.nan_to_num(logsumexp(terms, axis=0), neginf=-1e300)

    if metric == "pointwise":
        return np.exp(law.log_mean(lambda theta: log_expit(compute_log_odds(theta)), breaks))
    power = 1 if metric == "info" else -1
    return expit(power * law.log_mean(lambda theta: power * compute_log_odds(theta), breaks))


def compute_reliability(metric, bank, law):
    """For msem, E[1/J] must be finite."""
    if metric in ("info", "msem", "pointwise"):
        return compute_information_reliability(metric, list_item_parameters(bank), law)
    if metric in ("eap", "wle"):
        return compute_score_reliability(metric, list_item_parameters(bank), law)
    return compute_classical_reliabilities(list_item_parameters(bank), law)[metric]
