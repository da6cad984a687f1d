"""Reasons why a model cannot be fitted in a cell, found before any job starts."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from irtsim.arrays import Mask
from irtsim.errors import InputError
from irtsim.fit.identification import check_identification
from irtsim.items import ModelName
from irtsim.items.names import ItemList, parse_item_list
from irtsim.kernel import MIXED, find_model, get_model, list_model_names
from irtsim.options import one_or_more
from irtsim.study.analyses.analysis import AnalysisContext
from irtsim.study.text_formatting import format_count


def _check_distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError(f"{', '.join(names)} names a model twice")
    return names


ModelList = Annotated[list[ModelName], one_or_more(str), AfterValidator(_check_distinct)]
MODEL_LABELS = {name: f"{get_model(name).label} fit" for name in list_model_names()}


AnchorItems = Annotated[
    ItemList,
    BeforeValidator(parse_item_list),
    Field(min_length=1),
    WithJsonSchema({"type": "array", "items": {"type": ["string", "integer"]}}),
]


def explain_unfit_models(
    context: AnalysisContext, names: Iterable[str], group_names: Iterable[str] | None = None
) -> str | None:
    """Return why a model does not suit the items, or is not identified by the groups' booklets.

    The groups, by default all, are taken as one sample.
    """
    scenario = context.scenario
    booklets = np.vstack(
        [
            scenario.build_booklet_masks(context.item_names, name)
            for name in group_names or scenario.shares
        ]
    )
    is_given = booklets.any(axis=0)
    item_names = list(compress(context.item_names, is_given))
    for name in names:
        model = get_model(name)
        if name != MIXED.name and context.polytomous and find_model(name)[0].most_categories == 2:
            return f"cannot fit {name} to items with more than two categories"
        if len(item_names) < model.fewest_items:
            item_count = format_count(len(item_names), "item")
            return f"cannot identify {name} with {item_count}: it needs {model.fewest_items}"
        is_constant = np.zeros(len(item_names), bool)
        try:
            check_identification(booklets[:, is_given], model, None, item_names, is_constant)
        except InputError as error:
            return f"cannot identify {name} with these booklets ({error})"
    return None


def explain_unfit_groups(
    context: AnalysisContext,
    model: str | None,
    is_anchor: Mask | None = None,
    group_names: Sequence[str] | None = None,
) -> str | None:
    """Return why a fit with a mean and a variance for each group would not be identified."""
    group_names = group_names or list(context.scenario.groups)
    for name in group_names:
        if reason := explain_unfit_models(context, [model or context.model], [name]):
            return (
                f"{reason}, in the group {name}" if context.scenario.has_group_booklets else reason
            )
    return explain_unlinked_groups(context, is_anchor, group_names)


def explain_unlinked_groups(
    context: AnalysisContext, is_anchor: Mask | None, group_names: Sequence[str]
) -> str | None:
    """Return which group has no chain of common anchor items to the first of `group_names`."""
    scenario = context.scenario
    indices = list(map(list(scenario.groups).index, group_names))
    masks = scenario.build_group_masks(context.item_names)[indices]
    if is_anchor is not None:
        masks &= is_anchor
    is_linked = np.arange(len(masks)) == 0
    for _ in group_names:  # A chain passes through each group at most once.
        is_linked |= masks[:, masks[is_linked].any(axis=0)].any(axis=1)
    if is_linked.all():
        return None
    kind = "item" if is_anchor is None or is_anchor.all() else "anchor item"
    return (
        f"cannot identify the mean of the group {group_names[int(is_linked.argmin())]}, because no "
        f"common {kind} links it to the group {group_names[0]}"
    )
