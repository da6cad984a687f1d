"""True reliability by SciPy's adaptive quadrature. It shares no code with irtsim."""

import numpy as np
from scipy import stats
from scipy.integrate import tanhsinh
from scipy.special import expit, log_expit, logsumexp

SHAPES = [
    "normal", "bimodal", "trimodal", "multimodal", "skew_pos", "skew_neg", "heavy_tail",
    "light_tail", "uniform", "floor", "ceiling", "custom",
]  # fmt: skip


def log_information(theta, slope, beta, guessing):
    """The textbook formula a²(p - g)²(1 - p)/((1 - g)²p), term by term in logs."""
    x = slope * (np.asarray(theta)[..., None] - beta)
    with np.errstate(divide="ignore"):
        log_p = np.logaddexp(np.log(guessing), np.log1p(-guessing) + log_expit(x))
    terms = 2 * np.log(slope) + np.log1p(-guessing) + 2 * log_expit(x) + log_expit(-x) - log_p
    return logsumexp(terms, axis=-1)


def get_mixture_parameters(shape, params):
    """Weights, means and SDs of the shapes that are normal mixtures."""
    get = params.get
    if shape == "custom":
        weights, means, sds = (np.array(params[key], float) for key in ("weights", "means", "sds"))
        if not get("standardize_custom", True):
            return weights, means, sds
        means = means - weights @ means
        sd = np.sqrt(weights @ (means**2 + sds**2))
        return weights, means / sd, sds / sd
    if shape == "light_tail":
        return np.full(4, 0.25), np.array([-1.3, -0.43, 0.43, 1.3]), np.full(4, 0.25)
    delta = get("delta", 0.8)
    m = get("m", 1.2)
    w0 = get("w0", 1 / 3)
    m1 = get("m1", 0.5)
    m2 = get("m2", 1.3)
    inner = get("w_inner", 0.3)
    w = get("w_floor", get("w_ceil", 0.3))
    extreme_mean = get("m_floor", -1.5) if shape == "floor" else get("m_ceil", 1.5)
    weights, means = map(
        np.array,
        {
            "normal": ([1.0], [0.0]),
            "bimodal": ([0.5, 0.5], [-delta, delta]),
            "trimodal": ([(1 - w0) / 2, w0, (1 - w0) / 2], [-m, 0, m]),
            "multimodal": ([inner, inner, 0.5 - inner, 0.5 - inner], [-m1, m1, -m2, m2]),
        }.get(shape, ([w, 1 - w], [extreme_mean, -w * extreme_mean / (1 - w)])),
    )
    return weights, means, np.full(len(means), np.sqrt(1 - weights @ means**2))


class Law:
    """θ = offset + factor·x, where x has a log density on a support with some landmarks."""

    def __init__(self, shape="normal", params=None):
        params = params or {}
        offset, factor, self.variance = 0.0, 1.0, 1.0
        self.support = (-np.inf, np.inf)
        self.landmarks = np.arange(-12.0, 13)
        if shape.startswith("skew"):
            k = params.get("k", 4)
            sign = 1 if shape == "skew_pos" else -1
            self.log_density = stats.gamma(k).logpdf
            self.support = (0.0, np.inf)
            offset, factor = -sign * np.sqrt(k), sign / np.sqrt(k)
            self.landmarks = np.append(k + np.sqrt(k) * self.landmarks, 3.0 ** np.arange(12))
        elif shape == "heavy_tail":
            df = params.get("df", 5)
            self.log_density = stats.t(df).logpdf
            factor = np.sqrt((df - 2) / df)
        elif shape == "uniform":
            self.support = (-1.0, 1.0)
            factor = np.sqrt(3)
            self.log_density = lambda x: np.full(x.shape, -np.log(2))
        else:
            weights, means, sds = get_mixture_parameters(shape, params)
            self.variance = weights @ (means**2 + sds**2) - (weights @ means) ** 2
            self.landmarks = np.ravel(means + np.outer(np.arange(-12, 13, 3), sds))
            self.log_density = lambda x: logsumexp(
                stats.norm.logpdf(x[..., None], means, sds), b=weights, axis=-1
            )
        sigma = params.get("sigma", 1.0)
        self.offset = params.get("mu", 0.0) + sigma * offset
        self.factor = sigma * factor
        self.variance *= sigma**2

    def log_mean(self, log_function, breaks):
        """log E[f(θ)], integrated piece by piece between the breaks and landmarks."""
        cuts = np.append((breaks - self.offset) / self.factor, self.landmarks)
        cuts = np.unique(np.clip(np.append(cuts.round(6), self.support), *self.support))
        with np.errstate(all="ignore"):
            integrals = tanhsinh(
                lambda x: log_function(self.offset + self.factor * x) + self.log_density(x),
                cuts[:-1],
                cuts[1:],
                log=True,
                minlevel=4,
                maxlevel=9,
                rtol=np.log(1e-13),
                atol=np.log(1e-40),
            )
        return logsumexp(integrals.integral)


def compute_true_reliability(metric, slope, beta, guessing, law):
    """`metric` is info, msem or pointwise. For msem, E[1/J] must be finite."""
    log_v = np.log(law.variance)
    steps = 2.0 ** np.arange(-2, 6)
    spacing = min(1.0, 4 / slope.max())
    inner = np.append(np.arange(beta.min(), beta.max(), spacing), beta.max())
    breaks = np.concatenate([inner, beta.min() - steps, beta.max() + steps])

    def compute_log_odds(theta):
        return log_v + log_information(theta, slope, beta, guessing)

    if metric == "pointwise":
        return np.exp(law.log_mean(lambda theta: log_expit(compute_log_odds(theta)), breaks))
    power = 1 if metric == "info" else -1
    return expit(power * law.log_mean(lambda theta: power * compute_log_odds(theta), breaks))


def is_msem_infinite(slope, guessing, shape, params=None):
    """1/J grows like exp(a·|θ|) for the flattest item, and twice that leftward under guessing."""
    params = params or {}
    decay = np.sqrt(params.get("k", 4)) / params.get("sigma", 1.0)
    growth = {
        "heavy_tail": np.inf,
        "skew_pos": slope.min(),
        "skew_neg": (slope * np.where(guessing > 0, 2, 1)).min(),
    }
    return growth.get(shape, 0.0) >= decay
