"""Where difficulties and slopes come from. To add a source, give it a line in `SOURCES`.

Every function draws arrays of shape (forms, items). The order of draws is IRTsimrel's.
"""

import inspect
import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from irtsim.arrays import Floats, Numbers, to_finite_vector
from irtsim.items.params import ItemParams
from irtsim.kernel import Parameter, collect_parameters
from irtsim.streams import Stream

type Size = tuple[int, int]


class ItemSource(NamedTuple):
    difficulties: Callable[[ItemParams, Stream, Size], Floats]
    slopes: Callable[[ItemParams, Stream, Floats], Floats]
    """Given the difficulties, before centring. Not called under a common slope."""
    centre: Callable[[ItemParams], float] | None
    """The mean that centring gives each form, or None if forms are never centred."""
    settings: tuple[str, ...]
    """The keys of `item_params` that it reads."""


def _draw_parametric_difficulties(params: ItemParams, stream: Stream, size: Size) -> Floats:
    settings = params.difficulty_params
    if settings.distribution == "uniform":
        return settings.mu + settings.sigma * math.sqrt(3) * (2 * stream.uniform(size) - 1)
    return settings.mu + settings.sigma * stream.normal(size)


def _draw_pooled_difficulties(params: ItemParams, stream: Stream, size: Size) -> Floats:
    settings = params.difficulty_params
    assert settings.pool is not None
    return settings.mu + settings.pool.draw_difficulties(stream.numpy, *size)


def _draw_lognormal_slopes(params: ItemParams, stream: Stream, beta: Floats) -> Floats:
    settings = params.discrimination_params
    if params.method == "copula":
        ranks = np.lexsort((stream.uniform(beta.shape), beta))
        score = np.empty_like(beta)
        np.put_along_axis(score, ranks, _compute_normal_scores(beta.shape[1]), axis=1)
    elif params.method == "conditional" and np.ptp(beta, axis=1).all():
        score = (beta - beta.mean(axis=1, keepdims=True)) / beta.std(axis=1, ddof=1, keepdims=True)
    else:
        return _draw_correlated_slopes(
            stream, np.zeros_like(beta), settings.mu_log, settings.sigma_log, 0.0
        )
    return _draw_correlated_slopes(stream, score, settings.mu_log, settings.sigma_log, settings.rho)


@lru_cache(maxsize=64)
def _compute_normal_scores(n_items: int) -> Floats:
    return np.array([NormalDist().inv_cdf((rank + 0.5) / n_items) for rank in range(n_items)])


def _draw_correlated_slopes(
    stream: Stream, score: Floats, mu: float, sd: float, rho: float
) -> Floats:
    return np.exp(mu + sd * (rho * score + math.sqrt(1 - rho**2) * stream.normal(score.shape)))


def _draw_hierarchical_difficulties(params: ItemParams, stream: Stream, size: Size) -> Floats:
    settings = params.hierarchical_params
    return settings.mu[1] + settings.tau[1] * stream.normal(size)


def _draw_hierarchical_slopes(params: ItemParams, stream: Stream, beta: Floats) -> Floats:
    settings = params.hierarchical_params
    return _draw_correlated_slopes(
        stream,
        (beta - settings.mu[1]) / settings.tau[1],
        settings.mu[0],
        settings.tau[0],
        settings.rho,
    )


def _evaluate_custom_values(
    source: Numbers | Callable[..., Any], name: str, stream: Stream, size: Size
) -> Floats:
    """Repeat the user's list for every form, or call their function once for each form."""
    n_forms, n_items = size
    name = f"item_params.{name}"
    if isinstance(source, Numbers):
        is_scalar = source.values.size == 1 and not name.endswith("beta")
        values = source.values.item() if is_scalar else source.values
        return np.broadcast_to(to_finite_vector(values, name, n_items), size)
    extra = {"rng": stream.numpy} if "rng" in inspect.signature(source).parameters else {}
    return np.array(
        [to_finite_vector(source(n_items, **extra), name, n_items) for _ in range(n_forms)]
    )


def _draw_custom_difficulties(params: ItemParams, stream: Stream, size: Size) -> Floats:
    assert params.custom_params is not None
    return _evaluate_custom_values(params.custom_params.beta, "custom_params.beta", stream, size)


def _draw_custom_slopes(params: ItemParams, stream: Stream, beta: Floats) -> Floats:
    assert params.custom_params is not None and params.custom_params.lambda_base is not None
    slopes = params.custom_params.lambda_base
    return _evaluate_custom_values(
        slopes, "custom_params.lambda", stream, (len(beta), beta.shape[1])
    )


def draw_parameter(parameter: Parameter, params: ItemParams, stream: Stream, size: Size) -> Floats:
    """Draw a declared parameter, such as guessing."""
    if (values := params.get_custom_values(parameter)) is not None:
        return _evaluate_custom_values(values, f"custom_params.{parameter.name}", stream, size)
    settings = params.get_distribution(parameter)
    if settings.distribution == "beta":
        return stream.numpy.beta(settings.shape1, settings.shape2, size)
    if settings.distribution == "uniform":
        return settings.min + (settings.max - settings.min) * stream.uniform(size)
    return _evaluate_custom_values(settings.value, f"{parameter.name}_params.value", stream, size)


_DISTRIBUTIONS = tuple(f"{parameter.name}_params" for parameter in collect_parameters())
_GENERATED = ("method", "difficulty_params", "discrimination_params", *_DISTRIBUTIONS)

SOURCES = {
    "parametric": ItemSource(
        _draw_parametric_difficulties,
        _draw_lognormal_slopes,
        lambda params: params.difficulty_params.mu,
        _GENERATED,
    ),
    "irw": ItemSource(
        _draw_pooled_difficulties,
        _draw_lognormal_slopes,
        lambda params: params.difficulty_params.mu,
        _GENERATED,
    ),
    "hierarchical": ItemSource(
        _draw_hierarchical_difficulties,
        _draw_hierarchical_slopes,
        lambda params: params.hierarchical_params.mu[1],
        ("hierarchical_params", *_DISTRIBUTIONS),
    ),
    "custom": ItemSource(_draw_custom_difficulties, _draw_custom_slopes, None, ("custom_params",)),
}
