"""Check a study's arms, and link each to the arms that it needs."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from irtsim.calibration.registry import ALGORITHMS
from irtsim.errors import InputError
from irtsim.study.keys import hash_values
from irtsim.study.spec.checks import check_member, check_selection, check_settings, prefix_errors
from irtsim.study.spec.dotted_keys import find_first_clash, flatten_settings, get_root_key
from irtsim.study.spec.factors import Factor
from irtsim.study.spec.file_schema import Arm, Study
from irtsim.study.spec.files import Files
from irtsim.study.spec.resolved_design import FORM, ArmSpec
from irtsim.study.spec.simulation import POPULATION

_INHERITED_SETTINGS = (*FORM, *POPULATION, "target_rho", "reliability_metric")


def make_arms(study: Study, factors: Sequence[Factor], files: Files) -> dict[str, ArmSpec]:
    """Return the arms in the file's order, except that each follows those that it needs."""
    arms: dict[str, ArmSpec] = {}
    for name in _sort_by_dependency(study.calibrations):
        with prefix_errors(f"calibrations.{name}" if _has_calibrations_section(study) else ""):
            arms[name] = _make_arm(name, study, factors, arms, files)
    return arms


def _has_calibrations_section(study: Study) -> bool:
    return "calibrations" in study.model_fields_set


def _list_dependencies(arm: Arm) -> list[str]:
    return [name for name in (arm.c_init, arm.start_at, arm.screen) if isinstance(name, str)]


def _sort_by_dependency(arms: dict[str, Arm]) -> list[str]:
    for name, arm in arms.items():
        with prefix_errors(f"calibrations.{name}"):
            for dependency in _list_dependencies(arm):
                check_member("arm", dependency, arms)
    try:
        TopologicalSorter({name: _list_dependencies(arm) for name, arm in arms.items()}).prepare()
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise InputError(f"calibrations: arms need each other ({cycle})") from None

    def list_with_dependencies(name: str) -> list[str]:
        return [
            *(
                arm
                for dependency in _list_dependencies(arms[name])
                for arm in list_with_dependencies(dependency)
            ),
            name,
        ]

    return list(dict.fromkeys(arm for name in arms for arm in list_with_dependencies(name)))


def _make_arm(
    name: str, study: Study, factors: Sequence[Factor], arms: dict[str, ArmSpec], files: Files
) -> ArmSpec:
    arm = study.calibrations[name]
    settings = flatten_settings(arm.model_extra or {})
    check_settings(settings, ALGORITHMS[arm.algorithm].arguments | set(Arm.model_fields))
    if isinstance(arm.c_init, float):
        settings["c_init"] = arm.c_init
    source = arm.c_init if isinstance(arm.c_init, str) else arm.start_at
    _check_links(arm, source, arms)
    if source:
        settings["c_init"] = None  # Neither `settings` nor a factor may give another start.
    for factor in factors:
        if clash := find_first_clash(settings, factor.setting_names):
            raise InputError(f"'{clash}' is also set by the factor '{factor.name}'")
    for selection in (arm.only, *arm.exclude):
        check_selection(selection, factors)

    new_form_factors = study.new_form_per if arm.new_form_per is None else arm.new_form_per
    names = [factor.name for factor in factors]
    with prefix_errors("new_form_per"):
        for factor_name in new_form_factors:
            check_member("factor", factor_name, ["cell", *names])
    extra_metrics = study.also_report if arm.also_report is None else arm.also_report
    finds_scale = ALGORITHMS[arm.algorithm].finds_scale
    spec = ArmSpec(
        name=name,
        algorithm=arm.algorithm,
        settings=files.load(settings),
        replications=arm.replications,
        source=arms[source] if source else None,
        takes_over=isinstance(arm.c_init, str),
        screen=arms[arm.screen] if arm.screen else None,
        only=arm.only,
        exclude=tuple(arm.exclude),
        form_stream=arm.form_stream,
        new_form_per=tuple(
            names if "cell" in new_form_factors else dict.fromkeys(new_form_factors)
        ),
        holdout=(arm.holdout or study.holdout or 0) if finds_scale else 0,
        also_report=tuple(sorted(extra_metrics)) if finds_scale else (),
        is_typed=_has_calibrations_section(study),
    )
    if spec.source and spec.takes_over:
        if arm.form_stream or arm.new_form_per is not None:
            raise InputError(f"c_init hands over the form of '{source}'; use start_at instead")
        return _inherit_source_settings(spec, spec.source)
    return spec


def _check_links(arm: Arm, source: str | None, arms: dict[str, ArmSpec]) -> None:
    if not ALGORITHMS[arm.algorithm].is_iterative and (arm.c_init is not None or arm.start_at):
        raise InputError("only a SAC arm takes c_init or start_at")
    if arm.c_init is not None and arm.start_at:
        raise InputError("give c_init or start_at, not both")
    if source and not arms[source].kind.finds_scale:
        raise InputError(f"'{source}' is a feasibility arm, and has no scale to start from")
    if arm.screen and arms[arm.screen].kind.finds_scale:
        raise InputError(f"screen: '{arm.screen}' is not a feasibility arm")


def _inherit_source_settings(arm: ArmSpec, source: ArmSpec) -> ArmSpec:
    inherited = {
        name: v for name, v in source.settings.items() if get_root_key(name) in _INHERITED_SETTINGS
    }
    for name, value in arm.settings.items():
        # The metric may be spelt out; it is compared with the source's once defaults are known.
        is_inherited = get_root_key(name) in _INHERITED_SETTINGS and name != "reliability_metric"
        if is_inherited and hash_values(value) != hash_values(inherited.get(name)):
            raise InputError(
                f"c_init takes '{name}' over from '{source.name}'; set it there, or use start_at"
            )
    return replace(
        arm,
        settings=inherited | arm.settings,
        form_stream=source.form_stream,
        new_form_per=source.new_form_per,
    )
