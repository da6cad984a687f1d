"""Each item's family, from the table's family column, its layout and the `family` argument."""

import re

import numpy as np

from irtsim.io.item_table import ItemTable
from irtsim.io.layouts import MAPPED, Layout
from irtsim.io.steps import Steps
from irtsim.io.table import is_missing
from irtsim.kernel import DEFAULT_FAMILY, FAMILIES

_ALIAS_PATTERNS = {
    "logistic": r"[123] ?-?plm?|rasch|drm|dich\w*",
    "4pl": r"4 ?-?plm?",
    "grm": r"gr|graded( response)?",
    "gpcm": r"g?pc|(generali[sz]ed )?partial credit",
    "rsm": r"rating scale",
}


def parse_family_column(items: ItemTable) -> list[str | None]:
    """Return the family that each item's cell names, or None."""
    return [_parse_family(cell) for cell in items.get_cells("family")]


def _parse_family(cell: str) -> str | None:
    for name, family in FAMILIES.items():
        aliases = [name, *(model.name for model in family.models), _ALIAS_PATTERNS.get(name, name)]
        if re.fullmatch("|".join(aliases), cell.lower()):
            return name
    return None


def resolve_families(
    items: ItemTable, layout: Layout, steps: Steps, family_argument: str | None
) -> list[str]:
    """Return each item's family. Every source that states one must agree."""
    column_families, step_counts = parse_family_column(items), steps.counts
    # A column called type or model may describe something else, such as the response format.
    is_family_column = (
        layout is MAPPED or items.has_role("parameters") or items.roles.get("family") == ["family"]
    )
    is_unknown = np.array([family is None for family in column_families])
    is_unknown &= [not is_missing(cell) for cell in items.get_cells("family")]
    is_needed = (step_counts > 1) & [not (family or family_argument) for family in steps.families]
    items.check_values(
        ~(is_unknown & (is_family_column | is_needed)),
        "family",
        f"irtsim knows these families: {', '.join(FAMILIES)}",
    )

    families = []
    for row, column_family in enumerate(column_families):
        layout_family = steps.families[row]
        if step_counts[row] < 2:
            family = column_family or DEFAULT_FAMILY.name
            if FAMILIES[family].most_categories > 2 and not step_counts[row]:
                raise items.make_row_error(row, f"is {family}, but has no thresholds")
            families.append(family)
            continue
        candidates = set(filter(None, (column_family, layout_family, family_argument)))
        # A special case, as rsm is of gpcm, agrees with its base family.
        candidates -= {getattr(FAMILIES[name].__base__, "name", None) for name in candidates}
        if not candidates:
            raise items.make_row_error(
                row,
                "is polytomous, and graded and partial credit items look the same in this table. "
                "Give family as grm or gpcm (--family; in a study, items: {path, family})",
            )
        if len(candidates) > 1:
            table_family = column_family or layout_family
            other_family = min(candidates - {table_family})
            raise items.make_row_error(row, f"is {table_family} by the table, not {other_family}")
        families.append(candidates.pop())
    return families
