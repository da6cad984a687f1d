"""Check a study's `simulate`, and find the functions that it names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from irtsim.errors import InputError
from irtsim.study.analyses import ANALYSES, check_options
from irtsim.study.spec.checks import check_member, check_selection, prefix_errors
from irtsim.study.spec.dotted_keys import get_root_key
from irtsim.study.spec.factors import Factor
from irtsim.study.spec.file_schema import Simulate
from irtsim.study.spec.grid import Grid
from irtsim.study.spec.resolved_design import FORM_STREAM, ArmSpec
from irtsim.study.spec.simulation import FunctionSpec, Simulation
from irtsim.study.spec.yaml_text import YesOrNo
from irtsim.study.user_code.references import locate_analysis, locate_function

_BUILT_IN_CELL_KEYS = ("n_persons", "c_star", "target_rho", "model")


def make_simulation(
    options: Simulate,
    arm: ArmSpec,
    grid: Grid,
    declared: Sequence[Factor],
    base_dir: Path,
    results_directory: Path,
) -> Simulation:
    """`declared` are the factors with all their levels, also those that no cell has."""
    if options.export > options.replications:
        raise InputError("simulate.export: cannot be more than replications")
    names = [factor.name for factor in declared]
    with prefix_errors("simulate.share_data_over"):
        for name in options.share_data_over:
            check_member("factor", name, names)
    with prefix_errors("simulate.null_where"):
        check_selection(options.null_where, declared)
    for name in options.constants:
        if name in (*names, *_BUILT_IN_CELL_KEYS):
            raise InputError(f"simulate.constants: data.cell has '{name}' already")

    analyses = []
    with prefix_errors("simulate.analyses"):
        for entry in options.analyses:
            code = locate_analysis(entry.name, base_dir, options.watch, results_directory)
            analysis_options = entry.options if code else check_options(entry.name, entry.options)
            if not code and ANALYSES[entry.name].uses_significance_level:
                analysis_options = analysis_options | {
                    "significance_level": options.significance_level
                }
            digest = code.compute_digest() if code else ""
            analyses.append(FunctionSpec(entry.name, entry.label, analysis_options, code, digest))
    hooks = [FunctionSpec("")]
    all_settings = [
        grid.fixed,
        *(level.settings for factor in grid.factors for level in factor.levels),
    ]
    with prefix_errors("simulate.generate"):
        for name in dict.fromkeys(
            str(entry.get("simulate.generate") or "") for entry in all_settings
        ):
            if name:
                code = locate_function(name, base_dir, options.watch, results_directory)
                hooks.append(FunctionSpec(name, name, {}, code, code.compute_digest()))
    if any(function.code for function in (*analyses, *hooks)):
        _refuse_yes_and_no(declared)

    groups = _list_group_names(grid.fixed)
    for factor in grid.factors if groups else ():
        with prefix_errors(f"factors.{factor.name}"):
            for name in _list_group_names(factor.setting_names):
                check_member("group", name, groups)
    unseen = [
        factor.name for factor in grid.factors if not (hooks[1:] or _affects_data(factor, arm))
    ]
    return Simulation(options, arm, tuple(analyses), tuple(hooks), groups, tuple(unseen))


def _list_group_names(settings: Iterable[str]) -> tuple[str, ...]:
    group_names = (name.split(".")[2] for name in settings if name.startswith("simulate.groups."))
    return tuple(dict.fromkeys(group_names))


def _affects_data(factor: Factor, arm: ArmSpec) -> bool:
    heads = set(map(get_root_key, factor.setting_names))
    if factor.name in arm.new_form_per or heads & {"simulate", FORM_STREAM, *arm.kind.arguments}:
        return True
    return any(_affects_data(factor, other) for other in arm.needs)


def _refuse_yes_and_no(factors: Sequence[Factor]) -> None:
    """An analysis would get such levels as text, and `if data.cell[name]` is true for both."""
    for factor in factors:
        texts = [label for label in factor.labels if isinstance(label, str)]
        if texts and all(isinstance(label, YesOrNo) for label in texts):
            raise InputError(
                f"factors.{factor.name}: {' and '.join(texts)} would reach your analysis as text, "
                "which Python always takes as true. Write true and false, or quote them for text"
            )
