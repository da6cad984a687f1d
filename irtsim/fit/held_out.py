"""The log-likelihood of new persons under a fit's estimates."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from irtsim.arrays import Floats
from irtsim.fit.categories import Categories
from irtsim.fit.patterns import (
    MISSING,
    build_indicators,
    check_responses,
    mask_answered,
    pool_patterns,
)
from irtsim.fit.scores import iterate_posteriors
from irtsim.items.names import make_default_names, select_item_columns
from irtsim.kernel import Forms
from irtsim.limits import MAX_CATEGORIES


def read_new_responses(
    responses: ArrayLike, item_names: tuple[str, ...] | None, item_count: int
) -> NDArray[np.int8]:
    """Return the validated codes, in the order of the fit's items."""
    ordered = select_item_columns(responses, item_names or make_default_names(item_count))
    return check_responses(ordered, np.full(item_count, MAX_CATEGORIES))


def compute_person_logliks(
    codes: NDArray[np.int8],
    fitted: Categories,
    form: Forms,
    covariates: Floats | None = None,
    coefficients: Floats | None = None,
) -> Floats:
    """Return each person's log-likelihood, which is −∞ for a category that `fitted` lacks.

    `form` has the items that vary in `fitted`, for a standard normal ability.
    """
    is_valid = np.zeros((len(fitted.is_used), MAX_CATEGORIES + 1), bool)
    is_valid[:, : fitted.is_used.shape[1]] = fitted.is_used
    is_valid[:, MISSING] = True
    is_valid[fitted.counts < 2] = True
    is_possible = is_valid[np.arange(len(is_valid)), codes]
    categories = fitted.convert_codes(np.where(is_possible, codes, np.int8(MISSING)))
    patterns = pool_patterns(
        build_indicators(categories, form.blocks[0].n_steps),
        mask_answered(categories),
        form.n_items,
        by_sum_score=False,
        covariates=covariates,
    )
    by_row = np.hstack([loglik for *_, loglik in iterate_posteriors(patterns, form, coefficients)])
    return np.where(is_possible.all(axis=1), by_row[patterns.person_rows], -np.inf)
