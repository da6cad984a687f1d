"""What went wrong in replications: by quantity in `failures`, and by run in `analysis_runs`.

A run is one analysis of one data set. It has failed if anything that it should give is lost: a
quantity, or an estimate's truth, SE, p-value or interval. A quantity that is undefined in the
population is not lost.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from irtsim.arrays import Mask
from irtsim.study.analyses.result_conversion import NAN_PART_MESSAGES, PART_BITS, SUCCESS_STATUSES
from irtsim.study.summaries.measures import Codes
from irtsim.study.summaries.results import left_join
from irtsim.study.summaries.row_grouping import (
    GROUP,
    RUN,
    as_text,
    get_group_codes,
    mark_key_changes,
)

FIRST_CASE = {f"first_{name}": (name, "first") for name in ("form", "replicate", "message")}
FAILURES = [*GROUP, "status", "n_failed", "unit", "n_runs", *FIRST_CASE]
ANALYSIS_RUNS = [*RUN, "n_attempted", "n_failed", "n_warned", *FIRST_CASE, "first_warning"]
_PART_STATUSES = {
    "truth": "no_truth",
    "se": "no_se",
    "p_value": "no_p_value",
    "lower": "no_interval",
}
_ABSENT_MESSAGE = "The analysis did not return a quantity that it returned in other replications."


class Losses(NamedTuple):
    failures: pd.DataFrame
    analysis_runs: pd.DataFrame


def count_losses(rows: pd.DataFrame) -> Losses:
    """Count losses in the replications of whole cells, keeping each kind's first case to replay."""
    run = get_group_codes(rows, [*RUN, "form", "replicate"])
    first_rows = np.unique(run, return_index=True)[1]
    runs = rows[[*RUN, "form", "replicate", "warning"]].iloc[first_rows].reset_index(drop=True)
    lost_rows = _select_lost_rows(rows.assign(run=run))
    # A failed run is attributed to its first loss, so that `n_runs` counts it once.
    is_failure = ~lost_rows["status"].isin(SUCCESS_STATUSES)
    lost_rows["is_cause"] = is_failure & ~lost_rows["run"].where(is_failure).duplicated()
    causes = lost_rows[lost_rows["is_cause"]].set_index("run")
    absent, is_incomplete = _count_absent(rows, run, first_rows)
    runs["failed"] = is_incomplete | runs.index.isin(causes.index)
    runs["message"] = causes["message"].reindex(runs.index).fillna(_ABSENT_MESSAGE)
    analysis_runs = _count_by_condition(runs.assign(n=1, warned=runs["warning"].notna()))

    by_status = lost_rows.groupby([*GROUP, "status"], sort=False, dropna=False)
    failures = by_status.agg(
        n_failed=("form", "size"),
        n_item_rows=("index", "count"),
        n_runs=("is_cause", "sum"),
        **FIRST_CASE,
    ).reset_index()
    failures["unit"] = np.where(failures["n_item_rows"] > 0, "item estimates", "replications")
    failures = pd.concat([failures, absent], ignore_index=True)
    return _build_losses(failures, analysis_runs, unattributed_status="absent")


def count_summarised_losses(forms: pd.DataFrame) -> Losses:
    """As `count_losses`, from summaries, which keep neither the status nor the replicate."""
    forms = forms[forms["index"].isna()]
    forms = forms.assign(lost=forms["n_attempted"] - forms["n"], replicate=None, status="not_used")
    runs = forms.groupby([*RUN, "form"], sort=False).agg(
        n=("n_attempted", "first"),
        failed=("n_failed_runs", "first"),
        most_lost=("lost", "max"),
        warned=("n_warned", "first"),
        **{name: (name, "first") for name in ("replicate", "message", "warning")},
    )
    runs["failed"] = runs["failed"].fillna(runs["most_lost"])  # Format 1 did not count runs.
    tables = []
    for column, unit in (("lost", "replications"), ("n_values_lost", "item estimates")):
        with_losses = forms[forms[column].fillna(0) > 0]
        by_status = with_losses.groupby([*GROUP, "status"], sort=False, dropna=False)
        table = by_status.agg(n_failed=(column, "sum"), **FIRST_CASE).reset_index()
        tables.append(table.assign(unit=unit, n_runs=0))
    failures = pd.concat(tables, ignore_index=True)
    return _build_losses(failures, _count_by_condition(runs.reset_index()), "not_used")


def _select_lost_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are not ok, and under a status such as `no_se` those that lack a part.

    A part is expected if any row of the quantity in that condition has it or is flagged in
    `missing_parts`.
    """
    is_ok, group = (rows["status"] == "ok").to_numpy(), get_group_codes(rows, GROUP)
    flags = rows["missing_parts"].to_numpy(np.int64, na_value=0)
    columns = [*GROUP, "form", "replicate", "index", "run", "status", "message"]
    tables = [as_text(rows.loc[~is_ok, columns])]
    for part, status in _PART_STATUSES.items():
        has_part = rows[part].notna().to_numpy()
        is_flagged = (flags & PART_BITS[part]) > 0
        is_expected = (np.bincount(group, is_ok & (has_part | is_flagged)) > 0)[group]
        lacking = as_text(rows.loc[is_ok & is_expected & ~has_part, columns])
        tables.append(lacking.assign(status=status, message=NAN_PART_MESSAGES[part]))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _count_absent(rows: pd.DataFrame, run: Codes, first_rows: Codes) -> tuple[pd.DataFrame, Mask]:
    """Count the runs that omitted each quantity, and mark the runs that omitted any.

    `first_rows` holds the index of each run's first row.
    """
    condition, group = get_group_codes(rows, RUN), get_group_codes(rows, GROUP)
    has_quantity = rows["quantity"].notna().to_numpy()
    quantity_rows = np.flatnonzero(has_quantity)
    quantity_rows = quantity_rows[np.unique(group[has_quantity], return_index=True)[1]]
    is_first_item = mark_key_changes(run, group)  # A vector's rows are consecutive.
    returned_count = np.bincount(run, has_quantity & is_first_item)
    expected_count = np.bincount(condition[quantity_rows], minlength=condition.max() + 1)
    is_incomplete = (returned_count > 0) & (returned_count < expected_count[condition[first_rows]])

    # A quantity is due from each run that returned anything, unless its method raised there.
    due_count = np.bincount(condition[first_rows], returned_count > 0)[condition[quantity_rows]]
    method = get_group_codes(rows, [*RUN, "method"])
    method_errors = np.bincount(method, ~has_quantity & rows["method"].notna())
    due_count -= np.where(due_count > 0, method_errors[method[quantity_rows]], 0)
    absent = as_text(rows[GROUP].iloc[quantity_rows]).assign(
        status="absent",
        n_failed=due_count - np.bincount(group, is_first_item)[group[quantity_rows]],
        unit="replications",
        n_runs=0,
        first_message=_ABSENT_MESSAGE,
    )
    return absent[absent["n_failed"] > 0], is_incomplete


def _count_by_condition(runs: pd.DataFrame) -> pd.DataFrame:
    counts = runs.groupby(RUN, sort=False).agg(
        n_attempted=("n", "sum"),
        n_failed=("failed", "sum"),
        n_warned=("warned", "sum"),
        first_warning=("warning", "first"),
    )
    first_cases = runs[runs["failed"].astype(bool)].groupby(RUN, sort=False).agg(**FIRST_CASE)
    return left_join(as_text(counts.reset_index()), as_text(first_cases.reset_index()), RUN)


def _build_losses(
    failures: pd.DataFrame, analysis_runs: pd.DataFrame, unattributed_status: str
) -> Losses:
    """Sort `failures` by condition, and give both tables their columns and types.

    Failed runs that no row counts yet go to the condition's first row of `unattributed_status`.
    """
    if len(failures):
        failed_runs = analysis_runs[RUN].assign(n_failed_runs=analysis_runs["n_failed"])
        failures = failed_runs.merge(failures, on=RUN)
        attributed = failures.groupby(RUN)["n_runs"].transform("sum")
        is_recipient = failures["status"] == unattributed_status
        is_recipient &= ~failures.duplicated([*RUN, "status"])
        failures["n_runs"] += (failures["n_failed_runs"] - attributed).where(is_recipient, 0)
    return Losses(
        _select_columns(failures, FAILURES), _select_columns(analysis_runs, ANALYSIS_RUNS)
    )


def _select_columns(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    integer_columns = [
        name
        for name in columns
        if name.startswith("n_") or name in ("first_form", "first_replicate")
    ]
    types = dict.fromkeys(columns, "str") | dict.fromkeys(integer_columns, "Int64")
    return table.reindex(columns=columns).astype(types).reset_index(drop=True)
