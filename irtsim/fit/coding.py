"""Detection of responses that are coded from 1 but would be scored as if coded from 0.

If nobody chose the top category, such data hold only valid codes. The evidence is then that nobody
has a 0, although the items make one likely.
"""

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, Mask, iter_blocks, log_sum_exp
from irtsim.errors import InputError
from irtsim.fit.grid import resolve_grid
from irtsim.fit.patterns import BLOCK_ROWS, MISSING
from irtsim.items import ItemBank
from irtsim.kernel import Forms
from irtsim.kernel.likelihood import Curves, Rows, encode_patterns, join_columns

_FALSE_ALARM_RATE = 1e-3
# No person counts as less likely than this, so one or two high scorers are always scored.
_MIN_PERSON_PROBABILITY = 0.05


def check_zero_based_coding(
    categories: NDArray[np.int8], items: ItemBank, latent_mean: float, latent_variance: float
) -> None:
    """Raise `InputError` if the absence of 0 is implausible for any set of items.

    The probability of no 0 is taken under the normal prior, given each person's responses to the
    items on which somebody has a 0. The threshold has a Bonferroni correction for the sets.
    """
    has_zero = (categories == 0).any(axis=0)
    item_sets = [item_set for item_set in _list_item_sets(items) if not has_zero[item_set].any()]
    if not item_sets:
        return
    form = items.forms.standardised(latent_mean, np.sqrt(latent_variance))
    log_probabilities = _compute_log_probabilities_of_no_zero(categories, form, item_sets, has_zero)
    for item_set, log_probability in zip(item_sets, log_probabilities, strict=True):
        if log_probability < np.log(_FALSE_ALARM_RATE / len(item_sets)):
            raise InputError(
                f"responses: nobody has a 0 on {_describe_item_set(item_set, items)}, which is "
                "very unlikely under these items, so the codes may start at 1. Pass lowest_code=1 "
                "if they do, lowest_code=0 if not, or a list with each item's lowest code"
            )


def _list_item_sets(items: ItemBank) -> list[Mask]:
    """Return the sets that may share a coding: all items, those with equally many categories, and
    each polytomous item alone."""
    category_counts = np.asarray(items.n_categories)
    item_sets = [np.ones(len(items), bool)]
    if len(distinct_counts := np.unique(category_counts)) > 1:
        item_sets += [category_counts == count for count in distinct_counts]
    item_indices = np.arange(len(items))
    return item_sets + [item_indices == index for index in np.flatnonzero(category_counts > 2)]


def _compute_log_probabilities_of_no_zero(
    categories: NDArray[np.int8], form: Forms, item_sets: list[Mask], has_zero: Mask
) -> Floats:
    grid, curves = resolve_grid(form)
    log_nonzero = _compute_log_nonzero(curves)
    totals = np.zeros(len(item_sets))
    for rows in iter_blocks(len(categories), BLOCK_ROWS):
        answered = categories[rows] != MISSING
        evidence = np.where(has_zero, categories[rows], MISSING)
        in_evidence = join_columns([evidence[:, columns] != MISSING for columns in form.columns])
        patterns = Rows(
            encode_patterns(evidence, form).astype(float),
            in_evidence.astype(float),
            np.ones(len(evidence)),
        )
        posterior, _ = curves.compute_posterior(patterns, grid.log_weights)
        for index, item_set in enumerate(item_sets):
            at_nodes = np.exp(log_nonzero[:, item_set] @ answered[:, item_set].T)
            probabilities = (posterior * at_nodes).sum(axis=0)
            totals[index] += np.log(probabilities.clip(min=_MIN_PERSON_PROBABILITY)).sum()
    return totals


def _compute_log_nonzero(curves: Curves) -> Floats:
    """Return log P(X > 0) as abilities by items, with the items in the form's order."""
    log_nonzero = np.empty((len(curves.abilities), curves.form.n_items))
    for log_probabilities, columns in zip(curves.log_p, curves.form.columns, strict=True):
        log_nonzero[:, columns] = log_sum_exp(log_probabilities[1:], axis=0)
    return log_nonzero


def _describe_item_set(item_set: Mask, items: ItemBank) -> str:
    first_index = int(item_set.argmax())
    if item_set.all():
        return "any item"
    if item_set.sum() == 1:
        return f"item {items.names[first_index]}"
    return f"any item with {items.n_categories[first_index]} categories"
