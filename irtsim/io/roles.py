"""Assign roles to an item table's columns, from `columns` and from the layout that matches."""

import re
from dataclasses import replace
from string import digits

from irtsim.errors import InputError
from irtsim.io.column_mapping import (
    Columns,
    Roles,
    collect_headings,
    format_mapping,
    parse_mapping,
)
from irtsim.io.item_table import ItemTable
from irtsim.io.layouts import (
    LAYOUTS,
    LOCATING_ROLES,
    LTM_GPCM,
    MAPPED,
    PARAMETER_HEADING,
    SLOPE_HEADINGS,
    STEP_ROLES,
    Layout,
    get_parameter_roles,
)
from irtsim.io.table import TextTable, is_missing, is_number, to_float
from irtsim.kernel import PARAMETERS

_LATENT_ROLES = ("latent_mean", "latent_variance")
_SINGLE_COLUMN_ROLES = ("slope", "difficulty", "intercept", "D", "family", "names", *_LATENT_ROLES)
_LIST_ROLES = ("thresholds", "intercepts", "taus", "deviations")
_FAMILY_HEADINGS = ("family", "model", "item_model", "itemtype", "item_type", "type")
# write.csv adds this to the item columns of the whole list coef(model, simplify = TRUE).
_MIRT_LIST_PREFIX = "items."
_MIRT_EXPORT = "write.csv(coef(model, simplify = TRUE), file)"
ITEM_TABLE_HEADING = re.compile(rf"(items\.)?({PARAMETER_HEADING.pattern})")


def parse_item_mapping(columns: Columns | None) -> Roles:
    single_column_roles = (*_SINGLE_COLUMN_ROLES, *get_parameter_roles().values())
    mapping = parse_mapping(columns, (*single_column_roles, *_LIST_ROLES))
    for role in single_column_roles:
        if len(mapping.get(role, ())) > 1:
            raise InputError(f"columns: {role} takes one heading, not {mapping[role]}")
    return {
        role: [heading.removeprefix(_MIRT_LIST_PREFIX) for heading in headings]
        for role, headings in mapping.items()
    }


def remove_mirt_prefix(table: TextTable) -> TextTable:
    columns = {
        heading.removeprefix(_MIRT_LIST_PREFIX): cells for heading, cells in table.columns.items()
    }
    return replace(table, columns=columns)


def assign_roles(table: TextTable, mapping: Roles) -> tuple[Layout, ItemTable]:
    """`mapping` replaces the layout if it locates the items, and otherwise amends it."""
    if any(mapping.get(role) for role in LOCATING_ROLES):
        layout, roles = MAPPED, mapping
    else:
        layout, roles = _detect_layout(table, mapping)
    if layout is LTM_GPCM:
        raise table.make_error(
            f'this is {layout.name}: {layout.rejection}. For TRUE, give family="gpcm" and '
            f'{format_mapping(roles)}; for FALSE, write "intercepts" in place of "thresholds"'
        )
    if layout.rejection:
        raise table.make_error(f"this is {layout.name}: {layout.rejection}")
    step_roles = [role for role in STEP_ROLES if roles.get(role)]
    if len(step_roles) > 1:
        first, second, *_ = (f"{role} {roles[role]}" for role in step_roles)
        raise table.make_error(
            f"the steps are given twice, as {first} and as {second}. In columns, map the "
            "item locations and one list of steps"
        )
    return layout, ItemTable(table, _infer_other_roles(table, roles) | roles)


def _infer_other_roles(table: TextTable, roles: Roles) -> Roles:
    """Find roles whose headings mean the same in every layout, among the unassigned columns."""
    assigned = collect_headings(roles)
    unassigned = [heading for heading in table.columns if heading not in assigned]
    headings = {role: role for role in ("slope", *_LATENT_ROLES)}
    headings |= {role: PARAMETERS[name].column for name, role in get_parameter_roles().items()}
    if {"means", "f1"} <= set(unassigned):
        headings |= {"latent_mean": "means", "latent_variance": "f1"}
    elif "means" in unassigned[:-1]:  # mirt's variance follows it, under the factor's name.
        headings |= zip(_LATENT_ROLES, unassigned[unassigned.index("means") :], strict=False)
    if "d" in unassigned and _is_scaling_constant(table.columns["d"]):
        headings["D"] = "d"
    headings["family"] = next((name for name in _FAMILY_HEADINGS if name in unassigned), "family")
    return {role: [heading] for role, heading in headings.items() if heading in unassigned}


def _detect_layout(table: TextTable, mapping: Roles) -> tuple[Layout, Roles]:
    """Find the layout that explains every parameter heading that is neither mapped nor blank."""
    mapped_headings = collect_headings(mapping)
    unmapped = [heading for heading in table.columns if heading not in mapped_headings]
    parameters = {
        heading
        for heading in filter(PARAMETER_HEADING.fullmatch, unmapped)
        if heading in SLOPE_HEADINGS or not all(map(is_missing, table.columns[heading]))
    }
    # A blank b2 is kept beside a filled b1 or b3, so that the step numbers stay consecutive.
    step_stems = {heading.rstrip(digits) for heading in parameters if heading[-1] in digits}
    headings = [
        heading
        for heading in unmapped
        if heading in parameters
        or not PARAMETER_HEADING.fullmatch(heading)
        or heading.rstrip(digits) in step_stems - {heading}
    ]
    # A column d that holds 1.7 is the scaling constant, not catR's upper asymptote.
    has_constant = (
        "d" in parameters and "a1" not in parameters and _is_scaling_constant(table.columns["d"])
    )
    if has_constant:
        parameters.remove("d")
    matches = [(layout, roles) for layout in LAYOUTS if (roles := layout.match_headings(headings))]
    for layout, roles in sorted(matches, key=lambda match: -len(match[1])):
        unexplained = parameters - collect_headings(roles)
        if all(re.fullmatch(layout.unused_pattern, heading) for heading in unexplained):
            if has_constant and roles.get("upper") == ["d"] and set(table.columns["d"]) != {"1"}:
                del roles["upper"]
            return layout, roles | mapping
    raise _make_unknown_layout_error(table)


def _make_unknown_layout_error(table: TextTable) -> InputError:
    if {"par", "parnum"} & set(table.columns):
        problem = f"this is mirt's long export, with one parameter in each row. Use {_MIRT_EXPORT}"
    elif any(re.fullmatch(r".+\.a1|grouppars\..+", heading) for heading in table.columns):
        problem = f"this is mirt's unsimplified export, all in one row. Use {_MIRT_EXPORT}"
    else:
        other_roles = ("intercept", *get_parameter_roles().values(), *_LIST_ROLES)
        problem = (
            f"the columns {table.format_headings()} are not one of the known layouts. Map them "
            f"with {format_mapping({'slope': ['...'], 'difficulty': ['...']})}. Other roles are "
            f"{', '.join(other_roles)}; see Item tables in the manual"
        )
    return table.make_error(problem)


def _is_scaling_constant(cells: list[str]) -> bool:
    return all(map(is_number, cells)) and all(
        value == 1 or 1.7 <= value < 1.75 for value in map(to_float, cells)
    )
