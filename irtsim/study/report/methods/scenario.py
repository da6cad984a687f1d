"""The Methods' paragraph on groups, differential item functioning and missing responses."""

from collections.abc import Iterable, Iterator, Sequence

from irtsim.references import DIF, Citations
from irtsim.study.description import (
    BalancedBookletDesign,
    DesignDescription,
    DifDesign,
    GivenBookletDesign,
    GroupDesign,
    ScenarioDesign,
    get_distinct,
)
from irtsim.study.report.methods.phrases import join_phrases, join_values
from irtsim.study.text_formatting import join_with_and

_SCALES = {"theta": "on the ability scale", "logit": "in logits"}


def describe_scenario(description: DesignDescription, citations: Citations) -> Iterator[str]:
    scenario = description.scenario
    if populations := [phrase for phrase in scenario.populations if phrase]:
        clause = f"data were generated from abilities that were {join_phrases(populations)}"
        if (
            description.is_migrated
        ):  # It does not say if other cells kept the calibrated population.
            yield f"In some or all cells, {clause}."
        else:
            yield _make_sentence(clause, scenario.populations)
    groups = [group for group in scenario.groups if group]
    for name in get_distinct(group.name for group in groups):
        shares = join_values(group.share for group in groups if group.name == name)
        abilities = join_phrases(group.population for group in groups if group.name == name)
        clause = f"the group “{name}” was {shares} of the sample, with abilities {abilities}"
        yield _make_sentence(clause, scenario.groups)
    if dif := [design for design in scenario.dif if design]:
        yield _make_sentence(_describe_dif(dif, citations), scenario.dif)
        yield from _describe_dif_changes(dif)
    yield from _describe_missing_responses(scenario)
    if populations or groups or scenario.has_missing_responses:
        yield (
            "The tests' reliabilities refer to complete responses from the calibration population, "
            "so the reliability of the generated data can differ."
        )
    if any(scenario.uses_generate):
        clause = "a function written for this study then changed each data set"
        yield _make_sentence(clause, scenario.uses_generate)
        yield "The reported reliabilities are those before that change."


def _make_sentence(clause: str, cell_values: Iterable[object]) -> str:
    """Turn a clause into a sentence. A false value in `cell_values` limits it to some cells."""
    return f"{clause[0].upper()}{clause[1:]}." if all(cell_values) else f"In some cells, {clause}."


def _describe_dif(designs: Sequence[DifDesign], citations: Citations) -> str:
    group = join_values(f"“{design.group}”" for design in designs)
    items = join_phrases(design.items for design in designs)
    return f"{citations.abbreviate(DIF)} was simulated in the group {group}, on {items}"


def _describe_dif_changes(designs: Sequence[DifDesign]) -> Iterator[str]:
    shifts, sds = (
        [design.difficulty_shift for design in designs],
        [design.shift_sd for design in designs],
    )
    slope_factors = [design.slope_factor for design in designs]
    changes_slopes = set(slope_factors) != {1}
    if any(shifts) or any(sds) or not changes_slopes:
        scale = join_values(_SCALES[design.scale] for design in designs)
        yield (
            f"Each such item's difficulty was shifted by {join_values(shifts)} {scale}, where a "
            "positive shift makes an item harder."
        )
    if any(sds):
        yield (
            "That was the mean of the shifts, which were normal over the items with SD "
            f"{join_values(sds)} and were drawn anew for each data set."
        )
    if changes_slopes:
        yield f"Each such item's slope was multiplied by {join_values(slope_factors)}."


def _describe_missing_responses(scenario: ScenarioDesign) -> Iterator[str]:
    is_assigned = scenario.has_group_booklets
    if balanced := [
        design for design in scenario.booklets if isinstance(design, BalancedBookletDesign)
    ]:
        block_counts = join_values(design.block_count for design in balanced)
        per_person = join_values(design.blocks_per_person for design in balanced)
        usage = "" if is_assigned else ", with all such booklets used in rotation"
        clause = (
            f"the test was cut into {block_counts} blocks of consecutive items, and each person "
            f"took a booklet of {per_person} blocks{usage}"
        )
        yield _make_sentence(clause, scenario.booklets)
    if given_booklets := [
        design for design in scenario.booklets if isinstance(design, GivenBookletDesign)
    ]:
        booklet_counts = join_values(design.booklet_count for design in given_booklets)
        usage = "" if is_assigned else ", used in rotation"
        clause = f"each person took one of {booklet_counts} given booklets{usage}"
        yield _make_sentence(clause, scenario.booklets)
    if is_assigned:
        yield from _describe_group_booklets(scenario)
    if any(scenario.missing_rates):
        rates = join_values(scenario.missing_rates)
        yield f"Each response was missing completely at random with probability {rates}."


def _describe_group_booklets(scenario: ScenarioDesign) -> Iterator[str]:
    groups = [group for group in scenario.groups if group and group.item_count]
    for name in get_distinct(group.name for group in groups):
        assignments = (_format_booklets(group) for group in groups if group.name == name)
        clause = f"the group “{name}” took {join_phrases(assignments)}"
        yield _make_sentence(clause, (group and group.item_count for group in scenario.groups))


def _format_booklets(group: GroupDesign) -> str:
    numbers = join_with_and(list(map(str, group.booklets)))
    if len(group.booklets) == 1:
        booklets = f"booklet {numbers}"
    else:
        booklets = f"booklets {numbers} in rotation" if numbers else "all booklets in rotation"
    common_count = group.common_item_count or "none"
    return f"{booklets} ({group.item_count} items, {common_count} in common with another group)"
