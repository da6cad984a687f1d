"""Convert a table's locations and steps, in any parameterisation, to thresholds."""

from dataclasses import dataclass, field

import numpy as np

from irtsim.arrays import Floats, Mask
from irtsim.io.column_mapping import format_mapping
from irtsim.io.item_table import ItemTable
from irtsim.io.layouts import (
    LOCATION_ROLES,
    MAPPED,
    RELATIVE_STEP_ROLES,
    STEP_ROLES,
    TAM_ITEM_IRT,
    Layout,
    get_parameter_roles,
)
from irtsim.io.zero_padding import describe_padding, find_zero_padding

_ROUNDING_TOLERANCE = 0.011
"""The largest difference between two values that rounding to two decimals explains."""


@dataclass
class Steps:
    """The thresholds that a table's step columns give."""

    thresholds: Floats
    """Items by steps, padded with NaN. The row of an item with no steps is all NaN."""
    formula: str
    """How they were computed from the columns, for the bank's note."""
    families: list[str | None]
    """Each item's family, where the layout determines it."""
    remarks: list[str] = field(default_factory=list)

    @property
    def counts(self) -> np.typing.NDArray[np.intp]:
        return np.asarray((~np.isnan(self.thresholds)).sum(axis=1))


def compute_row_means(steps: Floats) -> Floats:
    """Return each row's mean without its NaNs, and NaN for a row with no values."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(steps, axis=1) / (~np.isnan(steps)).sum(axis=1))


def is_within_rounding(first: Floats, second: Floats | float) -> Mask:
    """Compare elementwise. NaN, a blank cell, agrees with anything."""
    return ~(np.abs(first - second) > _ROUNDING_TOLERANCE)


def compare_locations(first: Floats, second: Floats, slope: Floats) -> Mask:
    """As `is_within_rounding`, where one location is a rounded intercept over a rounded slope."""
    return ~(np.abs(first - second) > _ROUNDING_TOLERANCE * (1 + (1 + np.abs(second)) / slope))


def find_step_role(items: ItemTable) -> str | None:
    return next(filter(items.has_role, STEP_ROLES), None)


def read_locations(items: ItemTable, slope: Floats) -> tuple[Floats, str]:
    """Return each item's difficulty, NaN where it is blank, and the formula that gave it."""
    locations, formulas = np.full(len(items), np.nan), []
    for role in filter(items.has_role, LOCATION_ROLES):
        values, formula = items.parse_column(role), items.format_role(role)
        if role == "intercept":
            values, formula = -values / slope, _format_ratio(items, f"-{formula}")
        elif role == "negated_intercept":
            values, formula = values / slope, _format_ratio(items, formula)
        items.check_values(
            compare_locations(locations, values, slope),
            role,
            "that contradicts its difficulty; in columns, map only one of the two",
        )
        locations = np.where(np.isnan(locations), values, locations)
        formulas.append(formula)
    return locations, " or ".join(formulas)


def read_steps(
    items: ItemTable, layout: Layout, slope: Floats, locations: Floats, location_formula: str
) -> Steps:
    role = find_step_role(items)
    families = [layout.family] * len(items)
    if role is None:
        return Steps(np.full((len(items), 1), np.nan), "", families)
    if role == "summed_intercepts":
        return _read_summed_intercepts(items, layout, slope)

    values, headings = items.parse_columns(role), items.format_role(role)
    remarks = []
    # write_items pads with blanks, so every zero in its files is a threshold.
    if not items.is_written_by_irtsim:
        padding = find_zero_padding(items, values, is_relative=role in RELATIVE_STEP_ROLES)
        values = _remove_padding(values, padding, role, locations)
        remarks = describe_padding(padding)

    if role in RELATIVE_STEP_ROLES:
        if layout is TAM_ITEM_IRT:
            reason = "TAM's $item_irt omits guessing; export write.csv(model$item, file)"
            items.check_values(~np.isnan(values[:, 0]), role, reason)
        sign, operator = (1, "+") if role == "taus" else (-1, "-")
        formula = f"{location_formula} {operator} ({headings})"
        return Steps(locations[:, None] + sign * values, formula, families, remarks)

    thresholds, formula = values, headings
    if role == "intercepts":
        thresholds, formula = -values / slope[:, None], _format_ratio(items, f"-({headings})")
    is_mean = is_within_rounding(locations, compute_row_means(thresholds))
    if role == "intercepts" and layout is MAPPED and items.has_role("intercept"):
        if not is_mean.all():
            thresholds = thresholds + np.nan_to_num(locations)[:, None]
            formula = _format_ratio(items, f"-({items.format_role('intercept')} + ({headings}))")
    elif not is_mean.all():
        items.check_values(
            is_mean,
            next(filter(items.has_role, LOCATION_ROLES)),
            f"that is not the mean of its {role}. "
            + suggest_step_mapping(items, items.roles[role], locations),
        )
    return Steps(thresholds, formula, families, remarks)


def _remove_padding(values: Floats, padding: Mask, role: str, locations: Floats) -> Floats:
    """Blank the padding. An item whose steps are all 0 has one threshold, at its location."""
    values = np.where(padding, np.nan, values)
    is_dichotomous = padding[:, 0]
    if role == "thresholds":
        values[is_dichotomous, 0] = np.nan_to_num(locations[is_dichotomous])
    elif role in RELATIVE_STEP_ROLES:
        values[is_dichotomous, 0] = 0
    else:
        values[is_dichotomous & np.isnan(locations), 0] = 0
    return values


def _read_summed_intercepts(items: ItemTable, layout: Layout, slope: Floats) -> Steps:
    """Read mirt's d1, d2, ... of partial credit items, or TAM's AXsi, which are their negatives."""
    sums, scoring = items.parse_columns("summed_intercepts"), items.parse_columns("scoring")
    is_tam = items.has_role("negated_intercept")
    if items.has_role("scoring"):
        width = min(scoring.shape[1], sums.shape[1])
        expected_weights = np.arange(1, width + 1) * (slope[:, None] if is_tam else 1)
        is_uneven = np.abs(scoring[:, :width] / expected_weights - 1) > 0.01
        items.check_column(
            np.asarray(~(is_uneven & ~np.isnan(sums[:, :width])).any(axis=1)),
            items.roles["scoring"][-1],
            "its categories are not scored 0, 1, 2, ..., and irtsim has no nominal model",
        )
    # In mirt's table of a mixed test, graded items have no scoring weights, and no sums.
    is_graded = np.isnan(scoring[:, 0]) & ~np.isnan(sums[:, 0]) & items.has_role("scoring")
    intercepts = np.where(is_graded[:, None], sums, np.diff(sums, prepend=0.0))
    sign, operator = (1, "") if is_tam else (-1, "-")
    headings = items.format_role("summed_intercepts")
    formula = _format_ratio(items, f"{operator}(successive differences of {headings})")
    if is_graded.any():
        formula += f", or {_format_ratio(items, f'-({headings})')} for grm items"
    families = ["grm" if graded else layout.family for graded in is_graded]
    return Steps(intercepts / (sign * slope)[:, None], formula, families)


def _format_ratio(items: ItemTable, numerator: str) -> str:
    return f"{numerator} / {items.format_role('slope')}" if items.has_role("slope") else numerator


def suggest_step_mapping(items: ItemTable, step_columns: list[str], locations: Floats) -> str:
    """Advise on mapping `step_columns`, naming a role only where their values support it."""
    steps = np.column_stack([items.table.parse_floats_or_nan(name) for name in step_columns])
    steps[(np.nan_to_num(steps) == 0).all(axis=1)] = np.nan
    means = compute_row_means(steps)
    roles = {
        role: headings
        for role, headings in items.roles.items()
        if role in ("slope", "difficulty", "intercept", *get_parameter_roles().values())
    }

    def format_with(role: str) -> str:
        return format_mapping(roles | {role: step_columns})

    if is_within_rounding(means, 0.0).all():
        # Thresholds usually increase, so steps that are added do, and subtracted steps decrease.
        trend = np.nansum(np.sign(np.diff(np.where(steps == 0, np.nan, steps))))
        if trend > 0:
            return (
                f"They sum to 0 and mostly increase, like steps that are added to the location: "
                f'give {format_with("taus")}. If your program subtracts them, write "deviations" '
                'in place of "taus"'
            )
        if trend < 0:
            return (
                f"They sum to 0 and mostly decrease, like steps that are subtracted from the "
                f"location: give {format_with('deviations')}. If your program adds them, write "
                '"taus" in place of "deviations"'
            )
    elif is_within_rounding(means, locations).all() and not np.isnan(means + locations).all():
        return f"Their mean is the location, so give {format_with('thresholds')}"
    return (
        f'Give {format_with("KIND")}, where KIND is "taus" if the steps are added to the location, '
        '"deviations" if they are subtracted from it, and otherwise "thresholds" or "intercepts"'
    )
