"""The thresholds of polytomous items: drawn around their locations, or given by a user."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from irtsim.arrays import Floats, read_only
from irtsim.errors import InputError
from irtsim.items.params import ThresholdParams
from irtsim.kernel import FAMILIES
from irtsim.streams import Stream


def draw_offsets(
    params: ThresholdParams, stream: Stream, shape: tuple[int, int, int], ordered: bool
) -> Floats:
    """Return thresholds minus their item's location, which broadcast to (forms, items, steps).

    The noise is centred, so that it does not change an item's location.
    """
    n_forms, n_items, n_steps = shape
    pattern = params.get_spacing(n_steps) * (np.arange(n_steps) - (n_steps - 1) / 2)
    if params.offsets is not None:
        pattern = params.offsets.values
    noise = stream.normal((n_forms, n_steps * (1 if params.shared else n_items)))
    noise = noise.reshape(n_forms, -1, n_steps) * params.get_sd(n_steps)
    offsets = pattern + noise - noise.mean(axis=2, keepdims=True)
    return np.asarray(np.sort(offsets) if ordered else offsets)


def pad_thresholds(thresholds: Any) -> Floats:
    """Return rows of any lengths as items by steps, with NaN after an item's last threshold."""
    try:
        rows = [np.array(row, float, ndmin=1) for row in getattr(thresholds, "values", thresholds)]
        table = np.full((len(rows), max(map(len, rows))), np.nan)
        for index, row in enumerate(rows):
            table[index, : len(row)] = row
    except (TypeError, ValueError) as error:
        raise InputError(f"thresholds must hold a list of numbers for each item: {error}") from None
    last_step = max(np.flatnonzero(~np.isnan(table).all(axis=0)), default=0)
    return read_only(table[:, : last_step + 1])


def check_thresholds(
    thresholds: Floats, family_names: Sequence[str], item_names: Sequence[str]
) -> None:
    for row, family_name, name in zip(thresholds.tolist(), family_names, item_names, strict=True):
        family = FAMILIES[family_name]
        values = row[: sum(not math.isnan(value) for value in row)]
        if not values or not np.isfinite(values).all():
            problem = "needs finite thresholds, with any blanks after the last"
        elif len(values) >= family.most_categories:
            limit = family.most_categories - 1
            problem = f"has {len(values)} thresholds, but a {family_name} item takes {limit}"
            if limit == 1:
                problem += "; give its family as grm or gpcm"
        elif family.ordered and (np.diff(values) <= 0).any():
            rounded = np.round(values, 4).tolist()
            problem = f"is {family_name}, so its thresholds must increase: {rounded}"
        else:
            continue
        raise InputError(f"item {name!r:.60} {problem}")
