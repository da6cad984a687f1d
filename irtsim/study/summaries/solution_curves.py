"""The points through which `solve` interpolates: a measure and its limits in each condition."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.study.performance_measures import REJECTION_RATES
from irtsim.study.spec.result_queries import RELIABILITY, RESCALED_LENGTHS, Question
from irtsim.study.summaries.hypotheses import get_built_in_analysis
from irtsim.study.summaries.intervals import (
    SIGNED,
    compute_critical_value,
    compute_interval,
    get_denominator_column,
)
from irtsim.study.summaries.item_counts import count_item_estimates
from irtsim.study.summaries.measures import Codes
from irtsim.study.summaries.results import CELL, StudyResults, left_join
from irtsim.study.summaries.row_grouping import get_group_codes, to_floats
from irtsim.study.summaries.selection import select_levels, select_performance
from irtsim.study.summaries.solution_item_bias import get_magnitude_limits, get_worst_item_bias
from irtsim.study.summaries.type_i_error import match_type_i_errors


class Exclusion(StrEnum):
    """Why a question does not apply to a case."""

    NULL = auto()
    NON_NULL = auto()
    RESCALED = auto()


@dataclass(frozen=True)
class Curves:
    """The conditions that a question is about. A case is those that differ only in its factor."""

    labels: pd.DataFrame
    """For each condition, the columns that identify its case."""
    points: pd.DataFrame
    """For each condition: `level`, `value`, its 95% limits `lower` and `upper` (NaN if unknown),
    `n_attempted`, `n_failed`, and the columns of `_POINT_DEFAULTS`."""
    left_out_count: int
    """The number of cases that the question does not apply to."""
    exclusion: Exclusion | None


_POINT_DEFAULTS = frozendict[str, Any](
    n_values_lost=0,
    type_i_error=np.nan,
    is_inflated=False,
    rate_name="",
    is_power=False,
    is_null=False,
    is_per_item=False,
    is_rescaled=False,
    is_saturated=False,
)
_MISSING_MEASURE_HINTS = frozendict(
    power=". Declare the null conditions in simulate.null_where, or bound rejection_rate",
    type_i_error=". Add a null condition, or declare one in simulate.null_where",
    relative_bias=", which needs a truth that is never 0 and has one sign",
)


def get_label_columns(results: StudyResults) -> list[str]:
    """Return the columns that can tell one case of a question from another."""
    series_columns = map(results.column, ("analysis", "method", "arm", "group"))
    return ["study", *results.factor_columns, "n_persons", *series_columns]


def build_curves(question: Question, performance: pd.DataFrame, results: StudyResults) -> Curves:
    """Raise `InputError` if the results cannot answer `question` as it is asked."""
    if question.quantity is None:
        rows = select_levels(question, _get_reliabilities(question, results))
    else:
        rows = select_performance(question, [question.quantity], performance, results)
    if question.study:
        rows = rows[rows["study"] == question.study]
    if question.factor != "n_persons":
        # A study that holds the factor at one value has no curve.
        studies = [name for name, factors in results.factors.items() if question.factor in factors]
        rows = rows[rows["study"].isin(studies)]
    if question.factor not in rows or rows[question.factor].isna().all():
        raise InputError(f"no result has both {question.factor} and {_describe_measure(question)}")
    rows = rows.dropna(subset=question.factor)

    label_columns = [n for n in get_label_columns(results) if n in rows and n != question.factor]
    case = pd.Series(get_group_codes(rows, label_columns), rows.index)
    exclusion, is_excluded = _find_exclusion(question, rows, results)
    is_left_out = pd.Series(is_excluded, rows.index).groupby(case).transform("any")
    if is_left_out.all():
        is_left_out[:] = False  # A rejection rate that is null in every case is answered as asked.
    rows = rows[~is_left_out]
    if question.quantity:
        points = _get_performance_points(question, rows, performance, results)
    else:
        points = _get_reliability_points(rows, results)
    if points["value"].isna().all():
        hint = _MISSING_MEASURE_HINTS.get(question.measure, "")
        raise InputError(f"no result has {_describe_measure(question)}{hint}")
    points["level"] = to_floats(rows[question.factor])
    for name in ("n_attempted", "n_failed"):
        points[name] = rows[name].to_numpy(int, na_value=0)
    if question.factor == "n_items":
        points["is_rescaled"] = _mask_rescaled(rows, results)
    points = points.assign(**{k: v for k, v in _POINT_DEFAULTS.items() if k not in points})
    labels, left_out_count = rows[label_columns].reset_index(drop=True), case[is_left_out].nunique()
    return Curves(labels, points, left_out_count, exclusion if left_out_count else None)


def _describe_measure(question: Question) -> str:
    if question.quantity:
        return f"the measure {question.measure} of {question.quantity}"
    return f"the measure {question.measure}"


def _find_exclusion(
    question: Question, rows: pd.DataFrame, results: StudyResults
) -> tuple[Exclusion | None, Mask]:
    """Return why `question` does not apply to some of `rows`, and their mask."""
    if question.factor == "n_items":
        is_invalid = _mask_rescaled(rows, results) & _mask_reliabilities(question, rows, results)
        if is_invalid.all():
            raise InputError(RESCALED_LENGTHS)
        if is_invalid.any():
            return Exclusion.RESCALED, is_invalid
    if question.measure == "type_i_error":
        return Exclusion.NON_NULL, ~rows[results.column("is_null")].to_numpy(bool, na_value=True)
    if _is_power_question(question, rows):
        return Exclusion.NULL, rows[results.column("is_null")].to_numpy(bool, na_value=False)
    return None, np.zeros(len(rows), bool)


def _is_power_question(question: Question, rows: pd.DataFrame) -> bool:
    if question.quantity and question.measure == "mean" and question.at_most is None:
        # A quantity whose estimates are its own rejections, as dif's `power` is.
        return np.allclose(
            to_floats(rows["mean"]), to_floats(rows["rejection_rate"]), equal_nan=True
        )
    return question.measure == "power" or (
        question.measure == "rejection_rate" and question.at_most is None
    )


def _mask_reliabilities(question: Question, rows: pd.DataFrame, results: StudyResults) -> Mask:
    """Mark the rows whose bounded value is a reliability."""
    if question.quantity is None or question.measure not in ("mean", "median"):
        return np.full(len(rows), question.quantity is None)
    analyses = (
        get_built_in_analysis(results.studies[study], label)
        for study, label in zip(rows["study"], rows["analysis"], strict=True)
    )
    return np.array([bool(a and question.quantity in a.reliabilities) for a in analyses])


def _mask_rescaled(rows: pd.DataFrame, results: StudyResults) -> Mask:
    """Mark the rows whose test had its slopes scaled to a target reliability."""
    keys = [*CELL, "arm"]
    targets = results.frame("calibrations", [*keys, "target_rho"]).drop_duplicates(keys)
    simulated_arms = {
        name: study["simulate"]["calibration"]
        for name, study in results.studies.items()
        if study["simulate"]
    }
    arm = rows["study"].map(simulated_arms).astype("str")
    if "arm" in rows:
        arm = rows["arm"].astype("str").fillna(arm)
    return left_join(rows[CELL].assign(arm=arm), targets, keys)["target_rho"].notna().to_numpy()


def _get_performance_points(
    question: Question, rows: pd.DataFrame, performance: pd.DataFrame, results: StudyResults
) -> pd.DataFrame:
    measure, column = question.measure, results.column
    value = to_floats(rows[column(measure)])
    lower, upper = compute_interval(rows, measure, column)
    points = pd.DataFrame({"value": value, "lower": lower, "upper": upper})
    if measure in SIGNED:
        points = get_magnitude_limits(value, lower, upper)
        worst_items = get_worst_item_bias(question, rows, results)
        is_per_item = worst_items["value"].notna()
        points = points.mask(is_per_item, worst_items, axis=0).assign(is_per_item=is_per_item)
    lost_items = count_item_estimates(performance, results).loc[rows.index, "_lost"]
    points["n_values_lost"] = _count_incomplete_values(measure, rows) + lost_items.to_numpy(int)
    if measure in ("mean", "median"):
        points["is_saturated"] = _mask_saturated_proportions(value, rows)
    if _is_power_question(question, rows):
        # A vector of tests, some of them null, has its power apart from its rejection rate.
        has_both = to_floats(rows[column(get_denominator_column("type_i_error"))]) > 0
        has_both &= rows[column("power")].notna().to_numpy()
        powers = np.column_stack(
            [to_floats(rows[column("power")]), *compute_interval(rows, "power", column)]
        )
        points.loc[has_both, ["value", "lower", "upper"]] = powers[has_both]
        matched = match_type_i_errors(performance, results).loc[rows.index]
        points["type_i_error"] = to_floats(matched["type_i_error"])
        points["is_inflated"] = matched["is_inflated"].to_numpy(bool, na_value=False)
        points["rate_name"] = matched["rate_name"].to_numpy()
        points["is_null"] = rows[column("is_null")].to_numpy(bool, na_value=False)
        points["is_power"] = ~points["is_null"]
    return points


def _count_incomplete_values(measure: str, rows: pd.DataFrame) -> Codes:
    """Count the estimates that lack something `measure` needs, such as a truth or an SE."""
    usable_column = get_denominator_column(
        "rejection_rate" if measure in REJECTION_RATES else measure
    )
    value_count, usable_count = (
        rows[name].to_numpy(np.int64, na_value=0) for name in ("n_values", usable_column)
    )
    return np.asarray(value_count - usable_count)


def _mask_saturated_proportions(value: Floats, rows: pd.DataFrame) -> Mask:
    """Mark the values of 0 or 1 of a quantity whose estimates never leave [0, 1]."""
    is_outside = (to_floats(rows["estimate_min"]) < 0) | (to_floats(rows["estimate_max"]) > 1)
    return np.isin(value, (0, 1)) & ~is_outside.any()


def _get_reliability_points(rows: pd.DataFrame, results: StudyResults) -> pd.DataFrame:
    value = to_floats(rows[results.column(RELIABILITY)])
    # A study of one form has that form's exact reliability.
    mcse = np.where(
        rows["n_attempted"] == 1, 0, to_floats(rows[results.column("reliability_mcse")])
    )
    half_width = compute_critical_value(to_floats(rows["n_forms"])) * mcse
    return pd.DataFrame({"value": value, "lower": value - half_width, "upper": value + half_width})


def _get_reliabilities(question: Question, results: StudyResults) -> pd.DataFrame:
    """Return mean reliabilities over forms: each group's under a scenario, otherwise the test's."""
    metric = question.metric
    groups = results.values("group_reliabilities", [*CELL, "group", "metric", RELIABILITY])
    scenario_studies = set(groups["study"])
    target_metric = groups.groupby(CELL)["metric"].transform("first")
    groups = groups[groups["metric"] == (metric.name if metric else target_metric)]
    unreported = scenario_studies - set(groups["study"])
    if metric and any(question.study in (name, None) for name in unreported):
        raise InputError(
            f"under a scenario, the data's {metric.name} needs also_report: [{metric.name}]"
        )
    column = metric.column if metric else "population_rho"
    tests = results.frame("calibrations", [*CELL, "arm", column], replicate=1)
    tests = tests.rename(columns={column: RELIABILITY})
    tests = tests[~tests["study"].isin(scenario_studies)]
    tests = tests[tests.groupby(["study", "arm"])[RELIABILITY].transform("count") > 0]
    forms = pd.concat([groups.drop(columns="metric"), tests])
    table = forms.groupby([*CELL, "arm", "group"], sort=False, dropna=False)[RELIABILITY].agg(
        reliability="mean", reliability_mcse="sem", n_forms="count", n_attempted="size"
    )
    table["n_failed"] = table["n_attempted"] - table["n_forms"]
    return results.add_factors(table.reset_index())
