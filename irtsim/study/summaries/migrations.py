"""Read facts that formats 1 to 3 stored as text, whose wording can no longer change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from irtsim.kernel import get_model, list_model_names
from irtsim.study.analyses.result_conversion import PART_BITS
from irtsim.study.description import (
    ArmDesign,
    BalancedBookletDesign,
    DesignDescription,
    DifDesign,
    GivenBookletDesign,
    GroupDesign,
    ItemDesign,
    ScenarioDesign,
)
from irtsim.study.parquet import open_table

_DESCRIPTION = TypeAdapter(DesignDescription)
_FORMAT_3_PLAUSIBILITY_WARNING = "((?:slopes run from|the indices are far apart).*)"
_FORMAT_3_MISSING_PARTS = {
    "truth": "The truth is NaN.",
    "se": "The SE is NaN.",
    "p_value": "The p-value is NaN.",
}


def add_missing_parts(rows: pd.DataFrame) -> pd.DataFrame:
    """Fill `missing_parts` from `message`, for replications stored without that column."""
    flags = sum(
        PART_BITS[part] * rows["message"].str.contains(text, regex=False, na=False)
        for part, text in _FORMAT_3_MISSING_PARTS.items()
    )
    return rows.assign(missing_parts=flags)


def add_plausibility_warnings(runs: pd.DataFrame, table_path: Path) -> pd.DataFrame:
    """Fill `plausibility_warning` from `message`, if the table was stored without that column."""
    with open_table(table_path) as file:
        if "plausibility_warning" in file.schema_arrow.names:
            return runs
    warnings = runs["message"].str.extract(_FORMAT_3_PLAUSIBILITY_WARNING, expand=False)
    return runs.assign(plausibility_warning=warnings)


def read_design_description(provenance: Mapping[str, Any], study: str) -> DesignDescription:
    """Return the description of `study` from the provenance of any format."""
    if "design_descriptions" in provenance:
        return _DESCRIPTION.validate_python(provenance["design_descriptions"][study])
    return migrate_design_description(provenance.get("described", {}).get(study, {}))


def migrate_design_description(aspects: Mapping[str, Sequence[Any]]) -> DesignDescription:
    """Convert format 3's `described`, which maps each aspect of a design to its distinct values.

    It does not say which values occurred together, nor what cells shared. Formats 1 and 2 have no
    aspects, and give an empty description.
    """
    arms = {key.removeprefix("arm ") for key in aspects if key.startswith("arm ")}
    return DesignDescription(
        items=tuple(_migrate_items(aspects)),
        populations=tuple(aspects.get("populations", ())),
        arms={name: _migrate_arm(aspects, name) for name in arms},
        scenario=_migrate_scenario(aspects),
        is_migrated=True,
    )


def _migrate_items(aspects: Mapping[str, Sequence[Any]]) -> Iterator[ItemDesign]:
    models = {get_model(name).label: name for name in list_model_names()}
    for label, item_count in product(aspects.get("models", ()), aspects.get("lengths", ())):
        yield ItemDesign(model=models.get(label), item_count=item_count)
    if "families" in aspects:
        parameter_names = ("guessing",) if "guesses" in aspects else ()
        yield ItemDesign(
            model=None, families=tuple(aspects["families"]), parameter_names=parameter_names
        )
    fields = {
        "common slope": "has_common_slope",
        "polytomous": "is_polytomous",
        "given": "given_form",
        "difficulties": "difficulties",
        "slopes": "slopes",
        "thresholds": "thresholds",
    }
    for key, field in fields.items():
        yield from (ItemDesign(model=None, **{field: value}) for value in aspects.get(key, ()))
    for phrase in aspects.get("guessing", ()):
        yield ItemDesign(model=None, parameter_distributions=(("guessing", phrase),))


def _migrate_arm(aspects: Mapping[str, Sequence[Any]], name: str) -> ArmDesign:
    phrases = aspects[f"arm {name}"]
    if any(phrase.startswith("of ") for phrase in phrases):
        # A fixed scale was stored as "of 1.5", but the default of 1 as a phrase on quadrature.
        scales = (float(text[3:]) if text.startswith("of ") else 1.0 for text in phrases)
        return ArmDesign(fixed_scales=tuple(scales))
    return ArmDesign(controls=tuple(phrases), scale_bounds=tuple(aspects.get(f"bounds {name}", ())))


def _migrate_scenario(aspects: Mapping[str, Sequence[Any]]) -> ScenarioDesign:
    def get_rows(*keys: str) -> Iterator[tuple[Any, ...]]:
        """Yield rows that together hold every value of each key."""
        columns = [aspects.get(key, ()) for key in keys]
        return islice(zip(*map(cycle, columns), strict=False), max(map(len, columns)))

    def add_absent[Value](feature: str, values: Iterable[Value]) -> tuple[Value | None, ...]:
        return (*values, None) if f"no {feature}" in aspects else tuple(values)

    groups = (
        GroupDesign(name=name, share=share, population=population)
        for name in aspects.get("groups", ())
        for share, population in get_rows(f"share {name}", f"group {name}")
    )
    dif_keys = ("dif group", "dif items", "dif scale", "dif difficulty", "dif sd", "dif slope")
    dif = (
        DifDesign(
            group=group,
            items=items,
            scale="logit" if scale == "in logits" else "theta",
            difficulty_shift=shift,
            shift_sd=shift_sd,
            slope_factor=slope_factor,
        )
        for group, items, scale, shift, shift_sd, slope_factor in get_rows(*dif_keys)
    )
    booklets: list[BalancedBookletDesign | GivenBookletDesign] = [
        BalancedBookletDesign(block_count=block_count, blocks_per_person=per_person)
        for block_count, per_person in get_rows("blocks", "per person")
    ]
    booklets += [GivenBookletDesign(booklet_count=count) for count in aspects.get("booklets", ())]
    flags = {"generate": True, "no generate": False}
    return ScenarioDesign(
        populations=tuple(aspects.get("generating", ())) or (None,),
        groups=add_absent("groups", groups),
        dif=add_absent("dif", dif),
        booklets=add_absent("booklets", booklets),
        missing_rates=tuple(aspects.get("mcar", ())),
        uses_generate=tuple(flag for key, flag in flags.items() if key in aspects),
    )
