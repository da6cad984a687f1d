"""Build a study's `DesignDescription` from its resolved settings and its planned units."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from irtsim.errors import CalibrationWarning
from irtsim.populations import Population
from irtsim.responses.missing import BalancedBooklets
from irtsim.responses.scenario import Scenario
from irtsim.study.description import (
    ArmDesign,
    BalancedBookletDesign,
    DesignDescription,
    DifDesign,
    GivenBookletDesign,
    GroupDesign,
    Phrase,
    ScenarioDesign,
    get_distinct,
)
from irtsim.study.engine.settings_hashes import validate_arm_settings
from irtsim.study.engine.units import Units
from irtsim.study.spec.resolved_design import FORM, ArmSpec, StudySpec
from irtsim.study.spec.simulation import POPULATION, Simulation
from irtsim.study.tables.item_description import describe_items
from irtsim.study.tables.sharing import find_data_sharing, find_form_sharing
from irtsim.study.user_code.r_bridge import RCode

_R_PACKAGE_USE = re.compile(
    r"""\b(?:library|require|requireNamespace)\(\s*["']?([\w.]+)|([A-Za-z][\w.]*)::"""
)


def describe_design(study: StudySpec, planned: Sequence[Units]) -> DesignDescription:
    """Describe one study. `planned` holds its units, and may hold other studies' too."""
    grid, simulation = study.grid, study.simulation
    study_units = [units for units in planned if units.study is study and len(units.rows)]
    form_arm = simulation.arm if simulation else study.arms[0]
    while form_arm.takes_over and form_arm.source:
        form_arm = form_arm.source
    calibrations = [
        units for units in study_units if units.stage == "calibrate" and units.arms[0] is form_arm
    ]
    series = [units for units in study_units if units.stage == "replicate"]

    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        items = (
            describe_items(arm.parse_item_and_population_settings(grid, cell))
            for arm in study.arms
            for cell in _select_distinct_cells(study, arm, FORM)
        )
        populations = (
            _describe_population(arm.parse_item_and_population_settings(grid, cell).population)
            for arm in study.arms
            for cell in _select_distinct_cells(study, arm, [*POPULATION, "items"])
        )
        return DesignDescription(
            items=get_distinct(items),
            populations=get_distinct(populations),
            arms={arm.name: _describe_arm(study, arm) for arm in study.arms},
            scenario=_describe_scenarios(study, simulation) if simulation else ScenarioDesign(),
            form_arm=form_arm.name,
            form_sharing=find_form_sharing(calibrations[0]) if calibrations else None,
            data_sharing=find_data_sharing(series[0]) if series else None,
            r_packages=_find_r_packages(simulation) if simulation else {},
        )


def _select_distinct_cells(study: StudySpec, arm: ArmSpec, settings: Iterable[str]) -> list[int]:
    """Return one of the arm's cells for each combination of the levels that set `settings`."""
    cells = arm.select_cells(study.grid, study.grid.list_cells())
    return study.grid.map_combinations(cells, settings, int)[0]


def _describe_arm(study: StudySpec, arm: ArmSpec) -> ArmDesign:
    controls = arm.kind.arguments - {*FORM, *POPULATION, "target_rho", "seed"}
    cells = _select_distinct_cells(study, arm, controls)
    settings = [validate_arm_settings(study.grid, arm, cell) for cell in cells]
    if scale_field := arm.kind.settings.model_fields.get("c"):
        # `validated` omits `c` where it has its default.
        scales = (values.get("c", scale_field.default) for values in settings)
        return ArmDesign(fixed_scales=get_distinct(scales))
    phrases = (_describe_controls(arm, values) for values in settings)
    bounds = ("{:g} and {:g}".format(*values["c_bounds"]) for values in settings)
    return ArmDesign(
        controls=get_distinct(filter(None, phrases)), scale_bounds=get_distinct(bounds)
    )


def _describe_controls(arm: ArmSpec, settings: dict[str, Any]) -> Phrase:
    if arm.kind.is_iterative:
        steps = f"{settings['n_iter']:,} steps of {settings['M_per_iter']:,} abilities"
        return f"with {steps}, averaged after the first {settings['burn_in']:,}"
    if settings.get("M") == "quadrature":
        return "integrating over the population by quadrature"
    return f"on {settings['M']:,} drawn abilities" if "M" in settings else ""


def _describe_population(population: Population) -> Phrase:
    params = population.params
    if params.shape_params:
        shape = params.shape_params.describe_shape()
    else:
        shape = f"drawn from {len(params.theta.values) if params.theta else 0:,} given values"
    if params.beta:
        shape += f" about a regression on {len(params.beta.values)} covariates"
    mean, sd = round(population.mean, 9), population.variance**0.5
    return f"{shape} with mean {mean:z.4g} and SD {sd:.4g}"


def _describe_scenarios(study: StudySpec, simulation: Simulation) -> ScenarioDesign:
    populations: list[Phrase | None] = []
    groups: list[GroupDesign | None] = []
    scenarios, uses_generate = [], []
    related_settings = ["simulate", *POPULATION, "items", "n_items"]
    for cell in _select_distinct_cells(study, simulation.arm, related_settings):
        generating = simulation.get_generating(study.grid, cell)
        settings = simulation.arm.parse_item_and_population_settings(study.grid, cell)
        calibrated = settings.population
        population = generating.get_population(calibrated)
        populations.append(None if population == calibrated else _describe_population(population))
        groups += _describe_groups(generating.scenario, population, settings.item_names) or [None]
        scenarios.append(generating.scenario)
        uses_generate.append(bool(generating.hook))
    return ScenarioDesign(
        populations=get_distinct(populations),
        groups=get_distinct(groups),
        dif=get_distinct(map(_describe_dif, scenarios)),
        booklets=get_distinct(map(_describe_booklets, scenarios)),
        missing_rates=get_distinct(
            scenario.missing.mcar if scenario.missing else 0 for scenario in scenarios
        ),
        uses_generate=get_distinct(uses_generate),
    )


def _describe_groups(
    scenario: Scenario, population: Population, item_names: Sequence[str]
) -> list[GroupDesign]:
    populations = scenario.make_populations(population)
    designs = [
        GroupDesign(
            name=name,
            share=f"{100 * scenario.shares[name]:.3g}%",
            population=_describe_population(populations[name]),
            booklets=tuple(group.booklet or ()),
        )
        for name, group in scenario.groups.items()
    ]
    if not scenario.has_group_booklets:
        return designs
    masks = scenario.build_group_masks(item_names)
    is_common = masks.sum(axis=0) > 1
    return [
        replace(design, item_count=int(mask.sum()), common_item_count=int(is_common[mask].sum()))
        for design, mask in zip(designs, masks, strict=True)
    ]


def _describe_dif(scenario: Scenario) -> DifDesign | None:
    if not (dif := scenario.dif):
        return None
    if dif.items == 1:
        items = "all items"
    elif isinstance(dif.items, float):
        items = f"{100 * dif.items:.3g}% of the items, spread evenly over the ranks of difficulty"
    else:
        items = f"{'items' if len(dif.items) > 1 else 'item'} {', '.join(dif.items)}"
    return DifDesign(
        group=str(scenario.dif_group),
        items=items,
        scale=dif.scale,
        difficulty_shift=dif.difficulty,
        shift_sd=dif.sd,
        slope_factor=dif.slope,
    )


def _describe_booklets(scenario: Scenario) -> BalancedBookletDesign | GivenBookletDesign | None:
    booklets = scenario.missing.booklets if scenario.missing else None
    if isinstance(booklets, BalancedBooklets):
        return BalancedBookletDesign(
            block_count=booklets.blocks, blocks_per_person=booklets.per_person
        )
    return GivenBookletDesign(booklet_count=len(booklets.items)) if booklets else None


def _find_r_packages(simulation: Simulation) -> dict[str, tuple[str, ...]]:
    """Return the packages that each R analysis names, which R's own record mixes with theirs."""
    packages = {}
    for analysis in simulation.analyses:
        if isinstance(analysis.code, RCode):
            uses = _R_PACKAGE_USE.findall(analysis.code.path.read_text("utf-8", "replace"))
            packages[analysis.label] = get_distinct(loaded or prefix for loaded, prefix in uses)
    return packages
