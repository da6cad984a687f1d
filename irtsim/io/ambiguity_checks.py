"""Reject item tables whose headings are known, but whose values show another meaning."""

import re

import numpy as np

from irtsim.arrays import Floats
from irtsim.io.column_mapping import format_mapping
from irtsim.io.item_table import ItemTable
from irtsim.io.layouts import MIRT_RATING_SCALE, STEP_ROLES, get_parameter_roles

# TAM's estimate for a category with no responses diverges, usually to about ±37.
_MAX_ABS_STEP_LOGIT = 12
_TAM_NON_ITEM = re.compile(r"(.*[_:])?(cat|step|rater)\d+(:.*)?", re.IGNORECASE)


def is_intercept(items: ItemTable, values: Floats) -> bool:
    """Return whether `values` equal −a·b, within the rounding error of two decimals."""
    slope, difficulty = items.parse_column("slope", 1.0), items.parse_column("difficulty")
    tolerance = 0.006 * (1 + np.abs(slope) + np.abs(difficulty))
    return bool((np.abs(values + slope * difficulty) <= tolerance).all() and values.any())


def _is_intercept_not_asymptote(items: ItemTable) -> bool:
    values = items.parse_column("upper", 1.0)
    return bool((values != 1).any()) and is_intercept(items, values)


def check_detected_layout(items: ItemTable) -> None:
    """Check headings that other programs use for other quantities. `columns` overrides this."""
    roles = {
        role: items.roles[role]
        for role in (
            "slope",
            "difficulty",
            "intercept",
            *get_parameter_roles().values(),
            "thresholds",
        )
        if items.has_role(role)
    }
    if roles.get("difficulty") == ["difficulty"] and _is_classical(items):
        problem = (
            "these look like classical statistics (proportions correct and item-total "
            "correlations), which irtsim cannot use. Only if they are IRT parameters"
        )
    elif "slope" not in roles and all(name.lower().startswith("beta ") for name in items.names):
        roles["intercept"] = roles.pop("difficulty", ["beta"])
        problem = "these look like eRm's easiness parameters, whose sign is reversed. If so"
    elif roles.get("guessing") == ["c"] and is_intercept(items, items.parse_column("guessing")):
        roles["guessing"] = []
        problem = "'c' is −a·b: flexMIRT's intercept, not guessing. If so"
    elif roles.get("upper") == ["d"] and _is_intercept_not_asymptote(items):
        roles["upper"] = []
        problem = "'d' is −a·b: an intercept, not catR's upper asymptote. If so"
    elif roles.get("upper") == ["d"] and (items.parse_column("upper", 1.0) <= 0.5).any():
        problem = (
            "'d' has values of 0.5 or less, so it may be a slip probability, which is 1 minus the "
            "upper asymptote. Only if it is the asymptote"
        )
    else:
        return
    raise items.table.make_error(f"{problem}, give {format_mapping(roles)}")


def _is_classical(items: ItemTable) -> bool:
    difficulty, slope = items.parse_column("difficulty"), items.parse_column("slope", 0.0)
    is_proportion = (difficulty >= 0) & (difficulty <= 1)
    is_percentage = (difficulty.min() > 5) & (difficulty <= 100)
    return len(items) > 2 and bool(((is_proportion | is_percentage) & (slope < 1)).all())


def check_mapping(items: ItemTable) -> None:
    """Reject mappings that the program which wrote the table contradicts."""
    if items.roles.get("difficulty") == ["xsi"]:
        labels = items.columns.get("parameter", items.names)
        items.check_values(
            np.array([not _TAM_NON_ITEM.fullmatch(name) for name in labels]),
            "difficulty",
            "in TAM's $xsi, this row is a step or a rater; export write.csv(model$item, file)",
        )
    if items.roles.get("difficulty") == ["d"] and {"a1", "g", "u"} <= items.columns.keys():
        raise items.table.make_error(
            "these are mirt's columns, in which d is an intercept, not a difficulty. Leave out "
            "columns, and irtsim converts them"
        )
    scale_roles = MIRT_RATING_SCALE.match_headings(items.columns)
    if scale_roles is None or "c" in items.roles.get("intercept", ()):
        return
    has_easiness = np.nan_to_num(items.table.parse_floats_or_nan("c")).any()
    is_polytomous = any(len(items.roles.get(role, ())) > 1 for role in STEP_ROLES)
    if has_easiness and is_polytomous and items.roles.get("guessing") != ["c"]:
        raise items.table.make_error(
            "these are the columns of mirt's rating scale models, in which c is each item's "
            "easiness. Leave out columns, and irtsim converts them"
        )


def check_empty_categories(items: ItemTable, thresholds: Floats, slope: Floats) -> None:
    """Reject a polytomous item whose step estimate diverged because a category was empty."""
    logits = np.abs(thresholds) * np.minimum(slope, 1)[:, None]
    has_diverged = (logits > _MAX_ABS_STEP_LOGIT).any(axis=1)
    has_diverged &= (~np.isnan(thresholds)).sum(axis=1) > 1
    if not has_diverged.any():
        return
    row = int(has_diverged.argmax())
    step = int(np.argmax(logits[row] > _MAX_ABS_STEP_LOGIT))
    if step == 0 and thresholds[row, 0] < 0:
        cause = "nobody scored 0, as when responses are coded from 1. Code them from 0"
    else:
        cause = "a category has no responses. Recode the categories as 0, 1, 2, ... without a gap"
    problem = f"has a threshold of {thresholds[row, step]:.3g}: {cause}, and fit the model again"
    raise items.make_row_error(row, problem)
