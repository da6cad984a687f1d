"""The root mean square of the items' biases, without the part that is Monte Carlo noise.

The bias pooled over items is 0 if easy and hard items are biased in opposite directions, and the
mean of the items' absolute mean errors is positive even for an unbiased estimator. For one item
with n errors of mean m and variance s², m² − s²/n is unbiased for the squared bias. `rms_bias` is
the root of the mean of that over the items of all forms, or 0 where that mean is negative.
"""

import numpy as np
import pandas as pd

from irtsim.arrays import Floats
from irtsim.study.performance_measures import ZERO_TOLERANCE
from irtsim.study.summaries import measures
from irtsim.study.summaries.measures import Codes, Grouped, Measure, divide_or_nan


def compute_rms_bias(
    layout: Grouped, error: Floats, truth: Floats, form: Codes, index: Floats
) -> tuple[Measure, Floats]:
    """Return each group's `rms_bias`, and each row's jackknife pseudo-value of its square.

    It is NaN for a scalar, and where an item's truth changes between replications, as that item's
    mean error then averages over different items.
    """
    pseudo_values = np.full(len(error), np.nan)
    is_used = ~np.isnan(error + index)
    error, truth, group = error[is_used], truth[is_used], layout.group[is_used]
    item = group
    for key in (form[is_used], index[is_used].astype(np.int64)):
        item = pd.factorize(item * (key.max(initial=0) + 1) + key)[0]

    def sum_by_item(values: Floats) -> Floats:
        return np.asarray(np.bincount(item, values)[item], dtype=float)

    count, total, squares = (sum_by_item(error**power) for power in (0, 1, 2))
    squared_bias = divide_or_nan(total**2 - squares, count * (count - 1))
    left_out = divide_or_nan((total - error) ** 2 - (squares - error**2), (count - 1) * (count - 2))
    influence = np.where(count > 2, (count - 1) * (squared_bias - left_out), 0)
    truth_varies = np.abs(truth - sum_by_item(truth) / count) > ZERO_TOLERANCE * (1 + np.abs(truth))
    has_fixed_items = np.bincount(group, truth_varies, layout.n_groups) == 0
    pseudo_values[is_used] = np.where(has_fixed_items[group], squared_bias + influence, np.nan)

    sample = layout.with_values(pseudo_values)
    square, square_mcse = measures.compute_mean(sample)
    # With one form the error rests on the jackknife alone, which needs three replications.
    can_jackknife = np.bincount(group, count > 2, layout.n_groups) > 0
    form_count = np.bincount(
        pd.unique(group * (stride := form.max(initial=0) + 1) + form[is_used]) // stride,
        minlength=layout.n_groups,
    )
    has_mcse = can_jackknife | (form_count > 1)
    return take_root(square, np.where(has_mcse, square_mcse, np.nan)), pseudo_values


def take_root(square: Floats, square_mcse: Floats) -> Measure:
    """Return the root of an estimated square, and how far one SE of the square would raise it.

    That is the delta method's SE for a large square. Unlike it, it stays finite at 0.
    """
    square = np.maximum(square, 0)
    return np.sqrt(square), np.sqrt(square + square_mcse) - np.sqrt(square)
