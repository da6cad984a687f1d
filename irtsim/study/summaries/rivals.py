"""Analyses of one study that return the same quantity, treated as rival methods of one analysis."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from irtsim.study.summaries.hypotheses import get_built_in_analysis
from irtsim.study.summaries.results import StudyResults, open_dataset
from irtsim.study.summaries.row_grouping import as_text

QUANTITY = ["study", "analysis", "quantity"]


class Rivals:
    """The rival analyses of each quantity. Together they have a joint label, such as "a vs b"."""

    def __init__(self, results: StudyResults, quantities: Iterable[tuple[str, str, str]]) -> None:
        """`quantities` holds the study, analysis and name of each quantity that was returned."""
        self._results = results
        self._built_in_rows: dict[tuple[str, str], pd.DataFrame] = {}
        analyses: dict[tuple[str, str], set[str]] = {}
        for study, analysis, quantity in quantities:
            analyses.setdefault((study, quantity), set()).add(analysis)
        self.members: dict[tuple[str, str], list[str]] = {}
        """The analyses behind a study's joint label, in the order of the study file."""
        self._joint_labels: dict[tuple[str, str], str] = {}
        for (study, quantity), labels in analyses.items():
            if len(labels) > 1:
                members = sorted(labels, key=results.studies[study]["simulate"]["analyses"].index)
                self._joint_labels[study, quantity] = joint_label = " vs ".join(members)
                self.members[study, joint_label] = members

    def select_folded(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rivals' replications, under their joint label, with the analysis as method.

        Pass whole cells in stored order. A built-in's rows are stored under the first of the cells
        that share data, so they are kept between calls and repeated under the others.
        """
        if not self._joint_labels:
            return rows.head(0)
        rows = rows[self._get_joint_labels(rows).notna()]
        if self._data_cells and len(rows):
            groups = as_text(rows).groupby(["study", "cell"], sort=False)
            rows = pd.concat(
                [self._add_built_in_rows(str(key[0]), str(key[1]), group) for key, group in groups]
            )
        return self._relabel(rows, "method")

    def _add_built_in_rows(self, study: str, cell: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Return one cell's `rows`, with the built-ins' rows on the same data."""
        if (cells := self._data_cells.get((study, cell))) is None:
            return rows
        key, labels = (study, cells[0]), _list_built_in_labels(self._results.studies[study])
        if (is_built_in := rows["analysis"].isin(labels)).any():
            self._built_in_rows[key] = rows[is_built_in]
        elif key in self._built_in_rows:
            order = self._results.studies[study]["simulate"]["analyses"]
            rows = pd.concat([self._built_in_rows[key].assign(cell=cell), rows])
            rows = rows.sort_values("analysis", key=lambda x: x.map(order.index), kind="stable")
        if cell == cells[-1]:
            self._built_in_rows.pop(key, None)
        return rows

    @cached_property
    def _data_cells(self) -> dict[tuple[Hashable, Hashable], list[str]]:
        """For each study and cell, the cells that differ only in factors with no effect on data."""
        data_cells: dict[tuple[Hashable, Hashable], list[str]] = {}
        for name, study in self._results.studies.items():
            if unseen := (study["simulate"] or {}).get("unseen"):
                cells = self._results.cells[self._results.cells["study"] == name]
                factors = [x for x in self._results.factors[name] if x not in unseen]
                for _, group in cells.groupby(["study", *factors], sort=False, dropna=False):
                    cell_ids = list(group["cell"])
                    data_cells |= {(name, cell): cell_ids for cell in cell_ids}
        return data_cells

    def fold(self, table: pd.DataFrame, method: str) -> pd.DataFrame:
        """Return a summary table in which rivals have their joint label, and differ in `method`."""
        return self.fold_keeping_index(table, method).reset_index(drop=True)

    def fold_keeping_index(self, table: pd.DataFrame, method: str) -> pd.DataFrame:
        """As `fold`, with each row under the index that it has in `table`.

        A built-in has one row for all levels of a factor that only the user's code reads. As a
        rival it is repeated at each of them, under the same index.
        """
        if not self._joint_labels or table.empty:
            return table
        cells, parts = self._results.cells, []
        is_rival = self._get_joint_labels(table).notna().to_numpy()
        is_repeated = np.zeros(len(table), bool)
        for name, study in self._results.studies.items():
            if not (unseen := (study["simulate"] or {}).get("unseen")):
                continue
            is_selected = (table["study"] == name) & table[unseen].isna().all(axis=1)
            is_selected &= table["analysis"].isin(_list_built_in_labels(study))
            is_repeated |= (is_selected := is_selected.to_numpy(bool) & is_rival)
            rows = table[is_selected].drop(columns=["cell", *unseen]).reset_index(names="_index")
            shared = [column for column in cells if column in rows]
            parts.append(rows.merge(cells, on=shared).set_index("_index")[table.columns])
        table = pd.concat([table[~is_repeated], *parts]) if is_repeated.any() else table
        return self._relabel(table, method)

    def _relabel(self, rows: pd.DataFrame, method: str) -> pd.DataFrame:
        joint_labels = self._get_joint_labels(rows).reset_index(drop=True)
        names = as_text(rows[["analysis", method]]).astype("str").reset_index(drop=True)
        rival_methods = (names["analysis"] + ": " + names[method]).fillna(names["analysis"])
        return rows.assign(
            **{
                "analysis": joint_labels.fillna(names["analysis"]).array,
                method: rival_methods.where(joint_labels.notna(), names[method]).array,
            }
        )

    def _get_joint_labels(self, rows: pd.DataFrame) -> pd.Series:
        """Return each row's joint label, which is missing if its quantity has one analysis."""
        keys = pd.MultiIndex.from_frame(rows[["study", "quantity"]])
        return pd.Series(self._joint_labels, dtype="str").reindex(keys).set_axis(rows.index)


def _list_built_in_labels(study: Mapping[str, Any]) -> list[str]:
    return [label for label in study["simulate"]["analyses"] if get_built_in_analysis(study, label)]


def find_rivals(results: StudyResults) -> Rivals:
    """Scan the stored tables for quantities that several analyses return."""
    quantities: set[tuple[str, str, str]] = set()
    simulations = [study["simulate"] for study in results.studies.values() if study["simulate"]]
    if any(len(simulation["analyses"]) > 1 for simulation in simulations):
        for name in ("replications", "form_summaries"):
            for batch in open_dataset(results.path(name)).to_batches(QUANTITY, batch_readahead=0):
                distinct = pa.table(batch).drop_null().group_by(QUANTITY).aggregate([])
                quantities.update(zip(*distinct.to_pydict().values(), strict=True))
    return Rivals(results, sorted(quantities))
