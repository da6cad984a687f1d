"""EAP and WLE scores under given item parameters, and their reliabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
lazy from pandas import DataFrame

from irtsim.alignment import get_row_index
from irtsim.arrays import Floats
from irtsim.errors import InputError
from irtsim.fit.coding import check_zero_based_coding
from irtsim.fit.grid import resolve_grid
from irtsim.fit.patterns import Patterns, check_responses, mask_answered, pool_patterns
from irtsim.items import ItemBank
from irtsim.items.names import select_item_columns
from irtsim.kernel import Forms
from irtsim.kernel.likelihood import Curves, encode_patterns, join_columns
from irtsim.kernel.wle import build_scan_points, compute_wle
from irtsim.options import (
    NotBoolean,
    Options,
    Positive,
    Real,
    collect_arguments,
    one_or_more,
    parse,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores:
    """Each person's scores, computed on first use. They are NaN for a person with no responses."""

    latent_mean: float
    latent_variance: float
    _patterns: Patterns
    _form: Forms
    _coefficients: Floats | None = None
    _person_index: Any = None

    @property
    def n_persons(self) -> int:
        return len(self._patterns.person_rows)

    @property
    def eap(self) -> Floats:
        """Posterior means under the normal prior."""
        return self._eap[0]

    @property
    def eap_sd(self) -> Floats:
        return self._eap[1]

    @property
    def wle(self) -> Floats:
        """Warm's weighted likelihood estimates, which are finite for perfect scores too."""
        return self._wle[0]

    @property
    def wle_se(self) -> Floats:
        """1 / √J at the estimate."""
        return self._wle[1]

    @property
    def eap_reliability(self) -> float:
        """var(EAP) / (var(EAP) + mean posterior variance)."""
        observed, error = _compute_variances(*self._eap)
        return observed / (observed + error)

    @property
    def wle_reliability(self) -> float:
        """1 - mean(SE²) / var(WLE). It can be negative, and is never clipped."""
        observed, error = _compute_variances(*self._wle)
        return 1 - error / observed

    def to_frame(self) -> DataFrame:
        """Return a row of scores for each person, with the index of a data frame of responses."""
        columns = {name: getattr(self, name) for name in ("eap", "eap_sd", "wle", "wle_se")}
        return DataFrame(columns, index=self._person_index)

    @property
    def _latent_sd(self) -> float:
        return float(np.sqrt(self.latent_variance)) + 1e-150

    @property
    def _standard_form(self) -> Forms:
        """The items on the scale where ability has mean 0 and variance 1."""
        return self._form.standardised(self.latent_mean, self._latent_sd)

    @cached_property
    def _eap(self) -> tuple[Floats, Floats]:
        moments = _compute_posterior_moments(
            self._patterns, self._standard_form, self._coefficients
        )
        moments *= self._latent_sd
        moments[0] += self.latent_mean
        return self._expand_persons(moments)

    @cached_property
    def _wle(self) -> tuple[Floats, Floats]:
        scan = Curves(self._form, build_scan_points(self._form))
        return self._expand_persons(compute_wle(self._patterns, scan))

    def _expand_persons(self, by_row: Floats) -> tuple[Floats, Floats]:
        values = by_row[:, self._patterns.person_rows]
        if self._patterns.answered is not None:
            values[:, ~self._patterns.answered.any(axis=1)] = np.nan
        values.flags.writeable = False
        return values[0], values[1]

    def __repr__(self) -> str:
        return f"Scores({self.n_persons:,} persons, {self._format_reliabilities()})"

    def _format_reliabilities(self) -> str:
        return f"reliability {self.eap_reliability:.4f} (EAP), {self.wle_reliability:.4f} (WLE)"


class _ScoringOptions(Options):
    mean: Real
    variance: Positive
    lowest_code: Annotated[
        list[Annotated[int, Field(ge=0, le=1), NotBoolean]], one_or_more(int)
    ] = Field([0])


def score_responses(
    responses: ArrayLike,
    items: ItemBank,
    *,
    mean: float | None = None,
    variance: float | None = None,
    lowest_code: int | Sequence[int] | None = None,
) -> Scores:
    """Score a persons-by-items matrix of categories (NaN if missing) under known items.

    A data frame's columns are matched to the items by name, and an array's by position.
    `mean` and `variance` are those of EAP's normal prior: by default the bank's `latent`, or else
    0 and 1. A bank with `needs_latent_variance` has no default variance. WLE uses no prior.

    `lowest_code`, 0 or 1, is the code of the lowest category: one for all items, or a list in the
    items' order. By default it is 0, and data that implausibly lack a 0 are refused.

    >>> score_responses([[1, 1, 0], [1, 0, 0]], ItemBank([-1.0, 0.0, 1.0])).wle.round(2)
    array([ 0.64, -0.64])
    """
    if not isinstance(items, ItemBank):
        raise InputError(f"items must be an ItemBank, not {type(items).__name__}")
    if items.needs_latent_variance and variance is None:
        raise InputError(
            "items: this Rasch or PCM table has no latent variance, and EAP scores depend on it. "
            "Pass the fit's as variance. It is coef(model, simplify = TRUE)$cov in mirt, and "
            "model$variance in TAM. WLE scores are the same for any value"
        )
    defaults = dict(zip(("mean", "variance"), items.latent or (0.0, 1.0), strict=True))
    arguments = {
        "mean": mean,
        "variance": variance,
        "lowest_code": np.asarray(lowest_code, object).tolist(),
    }
    options = parse(_ScoringOptions, defaults | collect_arguments(arguments))
    if (code_count := len(options.lowest_code)) not in (1, len(items)):
        raise InputError(f"lowest_code has {code_count} values, but there are {len(items)} items")
    form = items.forms
    categories = check_responses(
        select_item_columns(responses, items.names), items.n_categories, options.lowest_code
    )
    if lowest_code is None:
        check_zero_based_coding(categories, items, options.mean, options.variance)
    answered = mask_answered(join_columns([categories[:, columns] for columns in form.columns]))
    is_sufficient = len(form.blocks) == 1 and form.blocks[0].has_sufficient_total
    by_sum_score = is_sufficient and np.ptp(items.lambda_base) == 0
    return Scores(
        latent_mean=options.mean,
        latent_variance=options.variance,
        _patterns=pool_patterns(
            encode_patterns(categories, form), answered, len(items), by_sum_score=by_sum_score
        ),
        _form=form,
        _person_index=get_row_index(responses),
    )


def iterate_posteriors(
    patterns: Patterns, form: Forms, coefficients: Floats | None
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Yield the nodes, the posteriors and the marginal log-likelihoods of each block of rows."""
    grid, curves = resolve_grid(form)
    for rows in patterns:
        posterior, loglik = curves.compute_posterior(rows, grid.log_weights, 1.0, coefficients)
        while (wider := grid.extend_for_posterior(posterior.sum(axis=1))) is not grid:
            grid, curves = resolve_grid(form, wider)
            posterior, loglik = curves.compute_posterior(rows, grid.log_weights, 1.0, coefficients)
        yield grid.nodes, posterior, loglik


def _compute_posterior_moments(
    patterns: Patterns, form: Forms, coefficients: Floats | None
) -> Floats:
    moments = []
    for nodes, posterior, _ in iterate_posteriors(patterns, form, coefficients):
        mean = nodes @ posterior
        moments.append([mean, np.sqrt(np.maximum(nodes**2 @ posterior - mean**2, 0.0))])
    return np.hstack(moments)


def _compute_variances(scores: Floats, errors: Floats) -> tuple[float, float]:
    """Return the variance of the scores and the mean error variance, or NaN if none differ."""
    scored = ~np.isnan(scores)
    scores, errors = scores[scored], errors[scored]
    if not len(scores) or scores.min() == scores.max():
        return np.nan, np.nan
    scores -= scores.mean()
    return float(scores @ scores) / (len(scores) - 1), float(errors @ errors) / len(errors)
