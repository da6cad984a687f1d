"""Each test's significance level, and whether its null hypothesis is true.

A null hypothesis is true where a built-in analysis or `simulate.null_where` declares so, or where
the tested quantity's truth is 0. Only stored tables and provenance are read, so that results of
earlier formats are classified too.
"""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtsim.arrays import Floats
from irtsim.study.analyses import ANALYSES, Analysis
from irtsim.study.performance_measures import ALPHA, ZERO_TOLERANCE
from irtsim.study.spec.dotted_keys import Flat, flatten_settings, override_settings
from irtsim.study.spec.factors import as_labels
from irtsim.study.summaries.results import StudyResults


def get_significance_level(study: Mapping[str, Any]) -> float:
    """Return the level of the tests of `study`, an entry of `StudyResults.studies`."""
    return float((study["simulate"] or {}).get("significance_level", ALPHA))


def get_built_in_analysis(study: Mapping[str, Any], label: str) -> Analysis | None:
    """Return the built-in analysis that `study` ran under `label`, or None for a user's."""
    functions = study["simulate"].get("functions", {})
    return ANALYSES.get(functions.get(label, [label])[0])


def get_analysis_options(study: Mapping[str, Any], label: str) -> Mapping[str, Any]:
    """Return the options of the built-in analysis that `study` ran under `label`."""
    options: Mapping[str, Any] = study["simulate"].get("functions", {}).get(label, [label, {}])[1]
    return options


def classify_tests(declared: Floats, truth: Floats) -> Floats:
    """Return 1 where a test's null hypothesis is true, 0 where false, and NaN where unknown."""
    is_known = ~(np.isnan(declared) & np.isnan(truth))
    return np.where(is_known, (declared == 1) | (np.abs(truth) < ZERO_TOLERANCE), np.nan)


class Hypotheses:
    """What the studies of one results directory declare about their tests."""

    def __init__(self, results: StudyResults) -> None:
        self._results = results
        self._get_declared_null = cache(self._find_declared_null)

    def get_significance_levels(self, keys: pd.DataFrame) -> Floats:
        """Return the significance level of each row's `study`."""
        levels = {name: get_significance_level(s) for name, s in self._results.studies.items()}
        return np.array([levels[name] for name in keys["study"]], dtype=float)

    def get_declared_nulls(self, keys: pd.DataFrame) -> Floats:
        """Return 1 where a row is declared null, 0 where non-null, and NaN where neither."""
        columns = keys[["study", "cell", "analysis", "method", "quantity"]].astype(object)
        records = columns.where(columns.notna(), None).itertuples(index=False, name=None)
        return np.array([self._get_declared_null(*record) for record in records], dtype=float)

    def clear_unconfirmed(self, table: pd.DataFrame) -> pd.DataFrame:
        """Clear `is_null` and `power` of a user's quantity whose null hypothesis is never true.

        Its test may be of another value than 0, such as a slope of 1, so a truth other than 0 does
        not show that its rejection rate is power.
        """
        quantity = ["study", "analysis", "quantity"]
        null_counts = table.groupby(quantity, dropna=False)["n_null_tests"].transform("sum")
        undeclared = [
            (name, label)
            for name, study in self._results.studies.items()
            if study["simulate"] and not study["simulate"].get("null_where")
            for label in study["simulate"]["analyses"]
            if not get_built_in_analysis(study, label)
        ]
        is_undeclared = pd.MultiIndex.from_frame(table[["study", "analysis"]]).isin(undeclared)
        is_unconfirmed = is_undeclared & (null_counts == 0).to_numpy(bool, na_value=True)
        table = table.copy()
        for name in ("is_null", "power", "power_mcse"):
            table[name] = table[name].mask(is_unconfirmed)
        table["n_nonnull_tests"] = table["n_nonnull_tests"].mask(is_unconfirmed, 0)
        return table

    @cached_property
    def _cell_labels(self) -> dict[tuple[str, str], dict[Any, Any]]:
        """Each cell's factor levels, by study and cell id."""
        cells = self._results.cells.astype(object)
        records = cells.where(cells.notna(), None).to_dict("records")
        return {(record["study"], record["cell"]): record for record in records}

    def _find_declared_null(
        self, study_name: str, cell: str, label: str, method: str | None, quantity: str
    ) -> bool | None:
        study = self._results.studies[study_name]
        labels = self._cell_labels[study_name, cell]
        if (analysis := get_built_in_analysis(study, label)) and analysis.is_null:
            declared = analysis.is_null(quantity, method, _get_cell_settings(study, labels))
            if declared is not None:
                return declared
        if null_levels := study["simulate"].get("null_where"):
            return all(
                _find_level(as_labels(factor, levels), labels[factor])
                for factor, levels in null_levels.items()
            )
        return None


def _find_level(levels: list[Any], stored_label: object) -> list[Any]:
    """Return the levels equal to `stored_label`. A column of mixed types stores labels as text."""
    return [level for level in levels if stored_label in (level, str(level))]


def _get_cell_settings(study: Mapping[str, Any], labels: Mapping[str, Any]) -> Flat:
    """Rebuild a cell's settings, under their dotted names, from provenance."""
    settings = flatten_settings(study["settings"])
    for factor, levels in study["factors"].items():
        for level in _find_level(levels, labels[factor]):
            bundles = study["levels"].get(factor)
            changes = bundles[str(level)] if bundles else {factor: level}
            settings = override_settings(settings, flatten_settings(changes))
    return {name: value for name, value in settings.items() if value is not None}
