"""What the built-in analyses that fit a model have in common."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from irtsim.errors import InputError
from irtsim.fit import IrtFit, fit_irt
from irtsim.items import ItemBank
from irtsim.items.families import list_item_models
from irtsim.kernel import FAMILIES, MIXED, find_model
from irtsim.kernel.nesting import have_same_curves
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.result_conversion import Flagged

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from irtsim.alignment import Indices
    from irtsim.arrays import Floats, Mask
    from irtsim.study.analyses.analysis import AnalysisContext


def resolve_model(data: Data, model: str | None = None) -> str | list[str]:
    """Return `model`, or else the generating one. In a mixed form each item has its own model."""
    if (name := model or data.model) == MIXED.name:
        return list_item_models(data.items.family, data.items.parameters)
    return name


def fit_generating_model(
    data: Data, model: str | None = None, covariates: ArrayLike | None = None, **options: Any
) -> IrtFit:
    """Fit `model`, or else the generating one, with `options` of `fit_irt`."""
    return fit_irt(data.responses, resolve_model(data, model), covariates=covariates, **options)


def fit_groups(
    data: Data,
    group_names: Sequence[str],
    model: str | None = None,
    is_anchor: Mask | None = None,
    fixed_items: ItemBank | None = None,
) -> IrtFit:
    """Fit the groups `group_names`, each with its own mean and variance. Item names are default."""
    rows = select_group_rows(data, group_names)
    return fit_irt(
        data.responses[rows],
        resolve_model(data, model),
        groups=data.group[rows],
        anchor_items=list_item_numbers(is_anchor),
        fixed_items=fixed_items,
    )


def select_group_rows(data: Data, group_names: Sequence[str]) -> Indices:
    """Return the groups' rows, group after group, because a fit's reference is its first label."""
    rows = [np.flatnonzero(data.group == name) for name in group_names]
    for name, group_rows in zip(group_names, rows, strict=True):
        if not len(group_rows):
            raise InputError(f"generate left nobody in the group {name}")
    return np.concatenate(rows)


def list_item_numbers(mask: Mask | None) -> list[int] | None:
    return None if mask is None else (np.flatnonzero(mask) + 1).tolist()


def name_group_quantities(quantity: str, group_names: Sequence[str]) -> list[str]:
    """Return a quantity's name for each of the groups after the first."""
    return [quantity] if len(group_names) == 1 else [f"{quantity}_{name}" for name in group_names]


def shares_curves_with_model(items: ItemBank, model: str) -> bool:
    """Return whether each item's slope and thresholds mean the same under `model`."""
    if model == MIXED.name:
        return True
    family = find_model(model)[0]
    return all(
        category_count == 2 or have_same_curves(FAMILIES[name], family)
        for name, category_count in zip(items.family, items.n_categories, strict=True)
    )


def compute_sum_scores(data: Data) -> Floats:
    """Return sum scores, prorated over missing responses. A person with no response gets NaN."""
    if data.responses.dtype.kind != "f":
        return np.asarray(data.responses.sum(axis=1, dtype=float))
    max_scores = data.items.n_categories - 1.0
    attainable = ~np.isnan(data.responses) @ max_scores
    return np.asarray(
        np.nansum(data.responses, axis=1)
        * max_scores.sum()
        / np.where(attainable, attainable, np.nan)
    )


def require_two_groups(situation: AnalysisContext, **options: object) -> str | None:
    return None if len(situation.scenario.groups) > 1 else "needs two or more `groups`"


def flag_unconverged(converged: bool, values: Mapping[str, object]) -> dict[str, object]:
    """Return a fit's quantities, flagged if the fit did not converge."""
    if converged:
        return dict(values)
    message = "The item parameters did not converge."
    return {name: Flagged(value, "not_converged", message) for name, value in values.items()}


def compute_correlation(first: Floats, second: Floats) -> float:
    """Return Pearson's correlation over complete pairs, or NaN if either side is constant."""
    complete = np.isfinite(first) & np.isfinite(second)
    x, y = first[complete], second[complete]
    if x.size < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return math.nan
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / math.sqrt((x @ x) * (y @ y)))
