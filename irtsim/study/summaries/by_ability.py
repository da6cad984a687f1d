"""Bias, RMSE and coverage of the persons' scores by true ability, from `conditional_error`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irtsim.study.analyses.conditional_error import (
    BIN_STATISTICS,
    CONDITIONAL_ERROR,
    AbilityBin,
    make_bins,
)
from irtsim.study.summaries.measures import divide_or_nan
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.row_grouping import RUN, get_group_codes, to_floats

MEASURES_BY_ABILITY = ("bias", "rmse", "coverage")
_KEYS = [*RUN, "method"]
_TYPES = (
    dict.fromkeys([*_KEYS, "ability_range"], "str")
    | {"n_persons": "Int64", "true_mean": "float"}
    | dict.fromkeys(("n_forms", "n_attempted", "n_used", "n_truths", "n_intervals"), "Int64")
    | {name + suffix: "float" for name in MEASURES_BY_ABILITY for suffix in ("", "_mcse")}
)


def summarise_by_ability(performance: pd.DataFrame, results: StudyResults) -> pd.DataFrame:
    """Return a row for each condition, method and bin. `performance` has no factor columns yet."""
    tables = [
        _summarise_bin(rows, ability_bin)
        for rows, bins in _select_analyses(performance, results)
        for ability_bin in bins
    ]
    if not tables:
        return pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)
    table = pd.concat(tables, ignore_index=True)
    order = np.argsort(get_group_codes(table, _KEYS), stable=True)
    return table.iloc[order][list(_TYPES)].astype(_TYPES)


def _select_analyses(
    performance: pd.DataFrame, results: StudyResults
) -> Iterator[tuple[pd.DataFrame, list[AbilityBin]]]:
    """Yield the rows and the bins of each use of `conditional_error`."""
    for name, study in results.studies.items():
        for label, (function, options) in (study["simulate"] or {}).get("functions", {}).items():
            if function == CONDITIONAL_ERROR.name:
                is_selected = (performance["study"] == name) & (performance["analysis"] == label)
                yield performance[is_selected], make_bins(options["bin_edges"])


def _summarise_bin(rows: pd.DataFrame, ability_bin: AbilityBin) -> pd.DataFrame:
    statistics = {
        name: rows[rows["quantity"] == ability_bin.get_quantity_name(name)].set_index(_KEYS)
        for name in BIN_STATISTICS
    }
    table = statistics["bias"][["n_forms", "n_attempted", "n_used"]].copy()
    for name in ("bias", "mse", "coverage"):
        table[name] = statistics[name]["mean"]
        table[f"{name}_mcse"] = statistics[name]["mean_mcse"]
    table["rmse"] = np.sqrt(to_floats(table["mse"]))
    table["rmse_mcse"] = divide_or_nan(
        to_floats(table["mse_mcse"]), 2 * to_floats(table["rmse"])
    )  # Delta method
    person_count = (statistics["persons"]["mean"] * statistics["persons"]["n_used"]).fillna(0)
    return table.assign(
        ability_range=ability_bin.format_range(),
        true_mean=statistics["ability"]["mean"],
        n_truths=person_count.round(),
        n_intervals=person_count.round(),
    ).reset_index()
