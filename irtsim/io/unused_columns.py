"""Reject an item table if a column that has no role could be a parameter that the items lack."""

import re
from itertools import pairwise

import numpy as np

from irtsim.arrays import Floats
from irtsim.errors import InputError
from irtsim.io.ambiguity_checks import is_intercept
from irtsim.io.column_mapping import Roles, collect_headings, format_mapping
from irtsim.io.item_table import ItemTable
from irtsim.io.layouts import LOCATION_ROLES, MAPPED, PARAMETER_HEADING, Layout
from irtsim.io.steps import (
    compare_locations,
    compute_row_means,
    find_step_role,
    is_within_rounding,
    read_locations,
    suggest_step_mapping,
)
from irtsim.io.table import UNNAMED_PREFIX

_STATISTIC = re.compile(
    r"(.*[._ (])?(s\.?e|p|infit|outfit|std?[._ ]*err(or)?)([._ ()].*|\d+)?|se[abcd]\d*|n|m|p#.*"
)
_OTHER_DIMENSION = re.compile(r"a([2-9]|\d\d)|b\.cat\d+\.dim([2-9]|\d\d)|(slope|dim|f)[._ ]?[2-9]")
_STEP = re.compile(
    r".*(step|tau|thre?sh|thr\b|delta|(?<![a-z])c[au]t|boundar).*|"
    r"(c?b|d|t|beta|diff\w*|int\w*)[._ ]?\d+"
)
_DIFFICULTY = re.compile(r"\D*(diffic|locat)\D*|b|beta|delta|loc|xsi|measure")
_INTERCEPT = re.compile(r"\D*(intercept|easiness)\D*")
_LOCATION = re.compile(rf"{_DIFFICULTY.pattern}|{_INTERCEPT.pattern}|shift|offset")


def check_unused_columns(items: ItemTable, layout: Layout, mapping: Roles, slope: Floats) -> None:
    """`mapping` is the user's `columns`, which a suggested mapping extends."""
    standard_errors = _find_unnamed_standard_errors(items)
    numeric_columns = {
        heading: items.table.parse_floats_or_nan(heading)
        for heading in items.unused_columns
        if items.table.is_numeric(heading)
        and heading not in standard_errors
        and not (_STATISTIC.fullmatch(heading) or re.fullmatch(layout.unused_pattern, heading))
    }
    if layout is MAPPED and any(map(items.has_role, LOCATION_ROLES)):
        _check_second_location(items, numeric_columns, slope)
    for heading in _check_location_columns(items, numeric_columns, slope):
        del numeric_columns[heading]
    _check_step_columns(items, numeric_columns, slope)
    _check_other_parameters(items, numeric_columns, mapping)


def _find_unnamed_standard_errors(items: ItemTable) -> list[str]:
    """Find positive columns without a heading, each directly after a parameter's column.

    One such column could be a second step under a merged heading, so at least two are required.
    """
    parameter_headings = collect_headings(items.roles)
    headings = [
        heading
        for previous, heading in pairwise(items.columns)
        if heading.startswith(UNNAMED_PREFIX)
        and previous in parameter_headings
        and not previous.startswith(UNNAMED_PREFIX)
        and not (items.table.parse_floats_or_nan(heading) < 0).any()
    ]
    return headings if len(headings) > 1 else []


def _has_fractions(values: Floats) -> bool:
    return bool((np.nan_to_num(values) % 1).any())


def check_unsupported_parameters(items: ItemTable) -> None:
    """Reject a second dimension or an asymmetry, unless it has the value that removes it."""
    for heading in filter(items.table.is_numeric, items.unused_columns):
        if _OTHER_DIMENSION.fullmatch(heading):
            neutral_value, reason = 0, "it loads on another dimension, and irtsim is unidimensional"
        elif heading == "logs" or (heading == "s" and {"g", "u"} <= items.columns.keys()):
            neutral_value = 0 if heading == "logs" else 1
            reason = (
                "that is the asymmetry of mirt's 5PL, which irtsim lacks; fit a symmetric model"
            )
        else:
            continue
        values = items.table.parse_floats_or_nan(heading)
        items.check_column(np.isnan(values) | (values == neutral_value), heading, reason)


def _check_location_columns(
    items: ItemTable, columns: dict[str, Floats], slope: Floats
) -> list[str]:
    """Reject a column that may locate the steps. Return the locations that add nothing to them."""
    role = find_step_role(items)
    if role not in ("thresholds", "intercepts") or items.has_role("easiness"):
        return []
    columns = {heading: values for heading, values in columns.items() if not heading[-1:].isdigit()}
    named_locations = list(filter(_LOCATION.fullmatch, columns))
    if any(name in items.roles for name in LOCATION_ROLES):
        return named_locations
    steps = items.parse_columns(role)
    means = compute_row_means(steps)
    mean_thresholds = means if role == "thresholds" else -means / slope
    columns = {
        heading: values for heading, values in columns.items() if np.nan_to_num(values).any()
    }
    mean_columns = [
        heading
        for heading, values in columns.items()
        if any(is_within_rounding(values, mean).all() for mean in (means, mean_thresholds))
    ]
    if mean_columns:
        return [*{*mean_columns, *named_locations}]

    candidates = [heading for heading in columns if heading in named_locations]
    if _is_location_missing(steps):
        # In a table with no slopes, a positive column is reported as a possible slope instead.
        candidates += [
            heading
            for heading, values in columns.items()
            if (_has_fractions(values) or np.nanmin(values) < 0)
            and np.nanmax(values) > np.nanmin(values)
            and ("slope" in items.roles or np.nanmin(values) <= 0)
        ]
    if candidates:
        raise _make_location_error(items, role, candidates[0], columns[candidates[0]])
    return named_locations


def _is_location_missing(steps: Floats) -> bool:
    """Return whether every polytomous item's steps sum to 0, or all items have the same steps."""
    steps = np.nan_to_num(steps[(~np.isnan(steps)).sum(axis=1) > 1])
    if not len(steps):
        return False
    are_shared = len(steps) > 1 and (steps == steps[0]).all()
    return bool(are_shared or is_within_rounding(steps.mean(axis=1), 0.0).all())


def _make_location_error(
    items: ItemTable, step_role: str, heading: str, values: Floats
) -> InputError:
    is_intercept_name = _INTERCEPT.fullmatch(heading) is not None
    is_difficulty_name = _DIFFICULTY.fullmatch(heading) is not None
    is_easiness = is_intercept_name or (step_role == "intercepts" and not is_difficulty_name)
    role = "intercept" if is_easiness else "difficulty"
    located = ItemTable(items.table, items.roles | {role: [heading]})
    if step_role == "thresholds":
        remedy = suggest_step_mapping(located, items.roles[step_role], values)
    elif is_easiness:
        roles = {name: headings for name, headings in located.roles.items() if name != "names"}
        remedy = f"If it is added to each of them, give {format_mapping(roles)}"
    else:
        remedy = "irtsim cannot combine the two: compute each item's thresholds, and map those"
    return items.table.make_error(
        f"column '{heading}' is not used, but could hold {role}, with "
        f"{items.format_role(step_role)} as steps from it. {remedy}. To ignore the column, add "
        f'"{role}": None to columns'
    )


def _check_second_location(items: ItemTable, columns: dict[str, Floats], slope: Floats) -> None:
    """Reject a mapped difficulty beside an intercept that contradicts it, or the reverse."""
    locations, formula = read_locations(items, slope)
    for heading, values in columns.items():
        if _INTERCEPT.fullmatch(heading):
            role, other_locations = "intercept", -values / slope
        elif _DIFFICULTY.fullmatch(heading):
            role, other_locations = "difficulty", values
        else:
            continue
        if role not in items.roles and _has_fractions(values):
            items.check_column(
                compare_locations(locations, other_locations, slope),
                heading,
                f"that column is not used, and contradicts difficulty = {formula}. To ignore it, "
                f'add "{role}": None to columns',
            )


def _check_step_columns(items: ItemTable, columns: dict[str, Floats], slope: Floats) -> None:
    stems = {heading: re.sub(r"\d+", "#", heading) for heading in columns}
    fractional_stems = [stems[heading] for heading in columns if _has_fractions(columns[heading])]
    for heading, values in columns.items():
        stem = stems[heading]
        has_step_name = _STEP.fullmatch(heading) and (_has_fractions(values) or "#" in stem)
        is_numbered_series = "#" in stem and fractional_stems.count(stem) > 1
        is_zero = np.nan_to_num(values) == 0
        if not (has_step_name or is_numbered_series) or is_zero.all():
            continue
        series = [name for name in items.columns if re.sub(r"\d+", "#", name) == stem]
        series.sort(key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
        if role := find_step_role(items):
            remedy = f"Add it to the {role} in columns, or delete it"
        elif items.has_role("difficulty") and items.roles["difficulty"][0] in series:
            remedy = f"Map all of {series} as thresholds, not one of them as difficulty"
        else:
            series = [name for name in series if name in columns]
            remedy = suggest_step_mapping(items, series, read_locations(items, slope)[0])
        items.check_column(is_zero, heading, f"it looks polytomous, with steps. {remedy}")


def _check_other_parameters(items: ItemTable, columns: dict[str, Floats], mapping: Roles) -> None:
    for heading, values in columns.items():
        values = np.nan_to_num(values)
        if not _has_fractions(values):
            if not (PARAMETER_HEADING.fullmatch(heading) and np.ptp(values)):
                continue
            if heading in ("c", "g", "guess"):
                values = values / 100  # Percentages.
        if role := _find_possible_role(items, values):
            raise items.table.make_error(
                f"column '{heading}' is not used, but could hold {role}. If it does, give "
                f"{format_mapping(mapping | {role: [heading]})}; if not, write None in place of "
                f'"{heading}"'
            )


def _find_possible_role(items: ItemTable, values: Floats) -> str | None:
    if "slope" not in items.roles:
        return "slope"
    step_role = find_step_role(items)
    if step_role and (np.nan_to_num(items.parse_columns(step_role))[:, 1:] != 0).any(axis=1).all():
        return None  # Every item is polytomous, and has no asymptotes.
    if "guessing" not in items.roles and values.min() >= 0 and values.max() < 1:
        return None if is_intercept(items, values) else "guessing"
    if "upper" not in items.roles and values.min() > 0.5 and values.max() <= 1:
        return "upper"
    return None
