"""Refuse, before the run, an entry of `solve` or `tables` that the results could not answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from irtsim.calibration.registry import ALGORITHMS
from irtsim.errors import InputError
from irtsim.options import suggest_name
from irtsim.reliability.registry import get_inexpensive_metrics
from irtsim.study.analyses import ANALYSES, Analysis
from irtsim.study.performance_measures import OF_SUMMARIES, REJECTION_RATES
from irtsim.study.spec.checks import check_member, check_selection, prefix_errors
from irtsim.study.spec.factors import UNCALIBRATED, Factor, Level, as_labels
from irtsim.study.spec.file_schema import Study, StudyFile
from irtsim.study.spec.result_queries import (
    RESCALED_LENGTHS,
    Question,
    WideTable,
    get_reliability_names,
)
from irtsim.study.spec.simulation import GENERATING

_REQUIRED_FIELDS: Mapping[str, frozenset[str]] = frozendict(
    dict.fromkeys(("mean", "median", "empirical_se"), frozenset[str]())
    | dict.fromkeys(REJECTION_RATES, frozenset({"p_value"}))
    | {"model_se": frozenset({"se"}), "coverage": frozenset({"truth", "se"})}
)
"""The fields of an `Estimate` that a measure needs. Every other measure needs `truth` alone."""


@dataclass(frozen=True)
class _Scope:
    """A study that an entry applies to, with its factors."""

    study: Study
    factors: Sequence[Factor]

    def has_scenario(self) -> bool:
        """Whether `simulate` itself gives the data another reliability than the test's."""
        return any(getattr(self.study.simulate, name, None) for name in GENERATING)

    def get_setting_values(self, name: str, where: Mapping[str, list[Any]]) -> Iterator[Any]:
        """Yield each value that the setting `name` has in the cells that `where` selects."""
        factor = next((f for f in self.factors if name in f.setting_names), None)
        default = self.study.settings.get(name)
        if factor is None:
            yield default
            return
        selected = as_labels(factor.name, where.get(factor.name, factor.labels))
        for level in factor.levels:
            if level.label in selected:
                yield level.settings.get(name, default)


def check_questions(
    file: StudyFile, studies: Mapping[str, Study], factors: Mapping[str, list[Factor]]
) -> None:
    for key, entries in (("solve", file.solve), ("tables", file.tables)):
        with prefix_errors(key):
            for entry in entries:
                if entry.study:
                    check_member("study", entry.study, studies)
                names = [entry.study] if entry.study else studies
                _check_entry(entry, [_Scope(studies[name], factors[name]) for name in names])
    file_names = [table.name.lower() for table in file.tables]
    if len(set(file_names)) < len(file_names):
        raise InputError(f"tables: two are named '{max(file_names, key=file_names.count)}'")


def _check_entry(entry: Question | WideTable, scopes: Sequence[_Scope]) -> None:
    factors = [factor for scope in scopes for factor in scope.factors]
    factor_names = [factor.name for factor in factors]
    if any(scope.study.simulate for scope in scopes):
        factor_names.append("n_persons")
    for name in entry.get_factor_names():
        check_member("factor", name, factor_names)
    with prefix_errors("where"):
        _check_levels(entry.where, scopes)

    if isinstance(entry, WideTable):
        _check_performance(entry, entry.quantity, entry.measure, scopes)
    elif entry.quantity is None:
        _check_reliability(entry, scopes)
    else:
        analyses = _check_performance(entry, [entry.quantity], [entry.measure], scopes)
        is_reliability = any(entry.quantity in analysis.reliabilities for analysis in analyses)
        if is_reliability and entry.measure in ("mean", "median"):
            _check_fixed_slopes(entry, scopes)


def _check_levels(where: Mapping[str, list[Any]], scopes: Sequence[_Scope]) -> None:
    levels: dict[str, tuple[Level, ...]] = {}
    for scope in scopes:
        sizes = scope.study.simulate.n_persons if scope.study.simulate else ()
        sample_size = Factor("n_persons", tuple(Level(size, {}) for size in sizes))
        for factor in (*scope.factors, sample_size):
            levels[factor.name] = levels.get(factor.name, ()) + factor.levels
    check_selection(where, (Factor(*pair) for pair in levels.items()))


def _check_performance(
    entry: Question | WideTable,
    quantities: Sequence[str],
    measures: Sequence[str],
    scopes: Sequence[_Scope],
) -> list[Analysis]:
    """Return the analyses that `entry` selects, or none if a user's analysis is among them."""
    simulations = [scope.study.simulate for scope in scopes if scope.study.simulate]
    if not simulations:
        raise InputError(
            f"the quantity '{quantities[0]}' needs `simulate`{_format_metric_hint(quantities[0])}"
        )
    if all(simulation.keep == "summaries" for simulation in simulations):
        for measure in measures:
            if measure not in OF_SUMMARIES:
                raise InputError(f"under keep: summaries there is no {measure}")
    selected = [analysis for simulation in simulations for analysis in simulation.analyses]
    if entry.analysis:
        check_member("analysis", entry.analysis, [analysis.label for analysis in selected])
        selected = [analysis for analysis in selected if analysis.label == entry.analysis]
    if any(analysis.name not in ANALYSES for analysis in selected):
        return []  # What a user's function returns is known only once it has run.

    analyses = [ANALYSES[analysis.name] for analysis in selected]
    for method in entry.method or ():
        check_member(
            "method", method, [name for analysis in analyses for name in analysis.method_names]
        )
    fields = {quantity: _get_estimate_fields(quantity, analyses) for quantity in quantities}
    for measure in measures:
        required = _REQUIRED_FIELDS.get(measure, frozenset({"truth"}))
        if not any(required <= available for available in fields.values()):
            missing = " and no ".join(sorted(required - fields[quantities[0]]))
            raise InputError(f"'{quantities[0]}' has no {missing}, so it has no {measure}")
    return analyses


def _get_estimate_fields(quantity: str, analyses: Sequence[Analysis]) -> set[str]:
    """Return the fields that `quantity` can have, or raise `InputError` if none returns it."""
    declared = [
        (pattern, fields)
        for analysis in analyses
        for pattern, fields in analysis.get_quantities().items()
    ]
    matches = [fields for pattern, fields in declared if fnmatchcase(quantity, pattern)]
    if matches:
        return set().union(*matches)
    if any(quantity in analysis.method_names for analysis in analyses):
        raise InputError(f"'{quantity}' is a method, not a quantity; give it as `method`")
    advice = suggest_name(quantity, [pattern for pattern, _ in declared if "*" not in pattern])
    raise InputError(f"there is no quantity '{quantity}'{_format_metric_hint(quantity)}; {advice}")


def _format_metric_hint(quantity: str) -> str:
    if quantity not in get_reliability_names():
        return ""
    return f" (to solve for a test's reliability, give `measure: {quantity}` and no quantity)"


def _check_reliability(question: Question, scopes: Sequence[_Scope]) -> None:
    if question.factor == "n_persons" or "n_persons" in question.where:
        raise InputError(f"a test's {question.measure} does not depend on n_persons")
    if question.analysis or question.method:
        raise InputError(f"a test's {question.measure} has no analysis or method; give a quantity")
    _check_fixed_slopes(question, scopes)
    metric = question.metric
    if metric is None:
        return
    for scope in scopes:
        arms = scope.study.calibrations.values()
        targets = [
            *scope.get_setting_values("reliability_metric", question.where),
            *((arm.model_extra or {}).get("reliability_metric") for arm in arms),
        ]
        targets += (
            ALGORITHMS[arm.algorithm].settings.model_fields["reliability_metric"].default
            for arm in arms
        )
        reported = [*scope.study.also_report, *(m for arm in arms for m in arm.also_report or ())]
        names = {str(name).lower() for name in (*targets, *reported)}
        is_always_stored = metric in get_inexpensive_metrics() and not scope.has_scenario()
        if is_always_stored or not names.isdisjoint([metric.name, *metric.aliases]):
            return
    raise InputError(f"the measure {question.measure} needs also_report: [{metric.name}]")


def _check_fixed_slopes(question: Question, scopes: Sequence[_Scope]) -> None:
    """Refuse to solve a reliability for `n_items` if every selected test has a target."""
    if question.factor != "n_items":
        return
    for scope in scopes:
        if all(factor.name != "n_items" for factor in scope.factors):
            continue
        for arm in scope.study.calibrations.values():
            algorithm, settings = ALGORITHMS[arm.algorithm], arm.model_extra or {}
            targets = list(scope.get_setting_values("target_rho", question.where))
            has_target = UNCALIBRATED not in (
                [settings["target_rho"]] if "target_rho" in settings else targets
            )
            if algorithm.finds_scale and not (has_target and "target_rho" in algorithm.arguments):
                return
    raise InputError(RESCALED_LENGTHS)
