"""`read_items`: read an item table, in a known layout or through a mapping of its columns."""

from pathlib import Path
from typing import Any

import numpy as np

from irtsim.arrays import Floats
from irtsim.errors import InputError
from irtsim.io.ambiguity_checks import check_detected_layout, check_empty_categories, check_mapping
from irtsim.io.column_mapping import Columns, check_headings_exist, extend_heading_pattern
from irtsim.io.families import parse_family_column, resolve_families
from irtsim.io.formats import read_table
from irtsim.io.item_table import ItemTable
from irtsim.io.layouts import LOCATION_ROLES, MAPPED, STEP_ROLES, Layout, get_parameter_roles
from irtsim.io.mirt_rating_scale import read_rating_scale_steps
from irtsim.io.roles import ITEM_TABLE_HEADING, assign_roles, parse_item_mapping, remove_mirt_prefix
from irtsim.io.steps import Steps, read_locations, read_steps
from irtsim.io.table import ROW_NAMES
from irtsim.io.unused_columns import check_unsupported_parameters, check_unused_columns
from irtsim.io.winsteps import check_ifile_items
from irtsim.io.zero_padding import describe_padding, find_zero_padding
from irtsim.items import ItemBank
from irtsim.items.families import resolve_family_name
from irtsim.kernel import DEFAULT_FAMILY, FAMILIES, PARAMETERS
from irtsim.limits import MAX_ITEMS
from irtsim.options import Options, Positive, parse

# Any one of these sets of headings marks an export of mirt or TAM.
_MIRT_OR_TAM_HEADINGS = (
    {"a1"},
    {"a", "g", "u"},
    {ROW_NAMES, "a", "b1"},
    {"axsi_.cat1"},
    {"alpha", "beta"},
    {"xsi"},
)


class _ReadOptions(Options):
    D: Positive
    rasch: bool
    family: str | None


def read_items(
    path: str | Path,
    D: float = 1.0,
    *,
    family: str | None = None,
    columns: Columns | None = None,
    rasch: bool = False,
) -> ItemBank:
    """Read unidimensional items from CSV or other delimited text, xlsx or Parquet.

    Slopes are multiplied by `D`: give 1.702 for a table in the normal metric. `family` (grm,
    gpcm or rsm) is that of the polytomous items, where the table does not state it. `columns` maps
    roles to headings, as in `{"slope": "Dscrmn", "thresholds": ["t1", "t2"]}`. `rasch=True`
    requires one common slope. The bank's `note` gives the formulas that converted the columns.
    """
    options = parse(_ReadOptions, {"D": D, "rasch": rasch, "family": family}, str(path))
    family = resolve_family_name(options.family) if options.family else None
    mapping = parse_item_mapping(columns)
    table = read_table(path, extend_heading_pattern(ITEM_TABLE_HEADING, mapping), MAX_ITEMS)
    table = remove_mirt_prefix(table)
    check_headings_exist(table, mapping)
    layout, items = assign_roles(table, mapping)
    items.check_names()
    if layout is MAPPED:
        check_mapping(items)
    else:
        check_detected_layout(items)
    if items.has_role("score"):
        check_ifile_items(items)
    check_unsupported_parameters(items)

    slope = _read_slopes(items, options.rasch)
    check_unused_columns(items, layout, mapping, slope)
    thresholds, families, formulas = _read_thresholds(items, layout, slope, family)
    parameters, parameter_formulas = _read_declared_parameters(items, families)
    formulas += parameter_formulas
    constant = _read_scaling_constant(items, options.D)
    latent = _read_latent_moments(items)
    formulas.insert(0, _format_slope_formula(items, constant))
    lacks_variance = bool((slope == 1).all() and np.isnan(items.parse_column("latent_variance")[0]))
    try:
        return ItemBank(
            lambda_base=constant * slope,
            thresholds=thresholds,
            family=families,
            names=items.names,
            note=_build_note(layout, items, formulas, families, latent, lacks_variance),
            latent=latent,
            needs_latent_variance=lacks_variance and _is_variance_estimated(items),
            **parameters,
        )
    except InputError as error:
        raise table.make_error(str(error)) from None


def _read_slopes(items: ItemTable, is_rasch: bool) -> Floats:
    if not items.has_role("slope"):
        return np.ones(len(items))
    slope = items.parse_column("slope")
    items.check_values(~np.isnan(slope), "slope")
    items.check_values(slope > 0, "slope", "slopes must be positive; drop it or reverse its key")
    if is_rasch:
        items.check_values(slope == slope[0], "slope", "a Rasch table has one common slope")
    return slope


def _read_thresholds(
    items: ItemTable, layout: Layout, slope: Floats, family: str | None
) -> tuple[Floats, list[str], list[str]]:
    """Return the thresholds (items by steps), each item's family, and the note's formulas."""
    locations, location_formula = read_locations(items, slope)
    if items.has_role("easiness"):
        steps = read_rating_scale_steps(items, slope, family)
    elif items.has_role("parameters"):
        steps = _read_irtq_steps(items)
    else:
        steps = read_steps(items, layout, slope, locations, location_formula)
    families = resolve_families(items, layout, steps, family)
    has_steps = steps.counts > 0
    first_role = next(filter(items.has_role, (*LOCATION_ROLES, *STEP_ROLES)))
    items.check_values(has_steps | ~np.isnan(locations), first_role)
    thresholds = steps.thresholds.copy()
    thresholds[~has_steps, 0] = locations[~has_steps]
    if not items.is_written_by_irtsim:
        check_empty_categories(items, thresholds, slope)

    formulas = []
    is_tam_dichotomous = items.has_role("negated_intercept") and steps.counts.max() == 1
    if not has_steps.all() or is_tam_dichotomous:
        formulas.append(f"difficulty = {location_formula}")
    if has_steps.any() and not is_tam_dichotomous:
        formulas += [f"thresholds = {steps.formula}", *steps.remarks]
    return thresholds, families, formulas


def _read_irtq_steps(items: ItemTable) -> Steps:
    """Read par.2, par.3, ... as thresholds, except where they are a dichotomous item's b and g."""
    is_polytomous = np.array(
        [family != DEFAULT_FAMILY.name for family in parse_family_column(items)]
    )
    thresholds = np.where(is_polytomous[:, None], items.parse_columns("parameters")[:, 1:], np.nan)
    padding = find_zero_padding(items, thresholds, is_relative=False)
    padding[:, 0] = False
    thresholds[padding] = np.nan
    formula = f"{', '.join(items.roles['parameters'][1:])} of the polytomous items"
    return Steps(thresholds, formula, [None] * len(items), describe_padding(padding))


def _read_declared_parameters(
    items: ItemTable, families: list[str]
) -> tuple[dict[str, Any], list[str]]:
    """Return the further parameters that the table has, by name, and the note's formulas."""
    parameters, formulas = {}, []
    for name, role in get_parameter_roles().items():
        if not items.has_role(role):
            continue
        parameter = PARAMETERS[name]
        has_parameter = [parameter in FAMILIES[family].declared_parameters for family in families]
        values = items.parse_column(role, parameter.default)
        if items.has_role("parameters"):  # irtQ keeps a threshold in the same column.
            values = np.where(has_parameter, values, parameter.default)
        reason = f"{name} must be {parameter.describe_range()}"
        items.check_values(parameter.is_valid(values), role, reason)
        parameters[name] = values
        if parameter.is_active(values) or any(has_parameter):
            formulas.append(f"{name} = {items.format_role(role)}")
    return parameters, formulas


def _read_scaling_constant(items: ItemTable, D: float) -> Floats:
    constant = items.parse_column("D", D)
    items.check_values(constant > 0, "D", "the scaling constant must be positive")
    if D != 1:
        reason = f"but D was given as {D:g}; leave out that argument"
        items.check_values(np.abs(constant - D) < 0.01, "D", reason)
    return constant


def _read_latent_moments(items: ItemTable) -> tuple[float, float] | None:
    """Return the table's latent mean and variance, or None if they are absent or 0 and 1."""
    mean = items.parse_column("latent_mean", 0.0)
    items.check_values(mean == mean[0], "latent_mean", "a table can have only one latent mean")
    variance = items.parse_column("latent_variance", 1.0)
    reason = "a table can have only one latent variance, above 0"
    items.check_values((variance == variance[0]) & (variance > 0), "latent_variance", reason)
    return None if (mean[0], variance[0]) == (0, 1) else (float(mean[0]), float(variance[0]))


def _is_variance_estimated(items: ItemTable) -> bool:
    """Return whether slopes of 1 come from a fit that estimated the latent variance instead.

    mirt and TAM do so. `write_items` passes that on as a blank column latent_variance.
    """
    if "latent_variance" in items.roles:
        return items.has_role("latent_variance")
    return any(headings <= items.columns.keys() for headings in _MIRT_OR_TAM_HEADINGS)


def _format_slope_formula(items: ItemTable, constant: Floats) -> str:
    factor = f"{constant[0]:g}" if np.ptp(constant) == 0 else items.format_role("D")
    if not items.has_role("slope"):
        return f"slope = {factor}"
    heading = items.format_role("slope")
    return f"slope = {heading} (D = 1)" if factor == "1" else f"slope = {factor} * {heading}"


def _build_note(
    layout: Layout,
    items: ItemTable,
    formulas: list[str],
    families: list[str],
    latent: tuple[float, float] | None,
    lacks_variance: bool,
) -> str:
    parts = [f"read as {layout.name}: {', '.join(formulas)}"]
    unused_columns = list(filter(None, items.unused_columns))
    has_family_column = any(parse_family_column(items))
    if set(families) != {DEFAULT_FAMILY.name}:
        source = f", by the column {items.format_role('family')}" if has_family_column else ""
        parts.append(f"{' and '.join(sorted(set(families)))} items{source}")
    if not has_family_column:
        unused_columns += items.roles.get("family", [])
    if lacks_variance:
        parts.append("the table has no latent variance")
    elif latent:
        parts.append("the table has latent mean {:.4g} and variance {:.4g}".format(*latent))
    if unused_columns:
        parts.append(f"not used: {', '.join(unused_columns)}")
    return "; ".join(parts)
