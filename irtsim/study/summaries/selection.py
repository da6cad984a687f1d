"""The rows of results that an entry of `solve` or `tables` is about."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irtsim.errors import InputError
from irtsim.options import suggest_name
from irtsim.study.spec.factors import as_labels
from irtsim.study.spec.result_queries import OfResults
from irtsim.study.summaries.results import StudyResults


def add_failed_conditions(performance: pd.DataFrame, results: StudyResults) -> pd.DataFrame:
    """Where an analysis or method never worked, give it a row for what it returned elsewhere."""
    has_no_quantity, method = performance["quantity"].isna(), results.column("method")
    if not has_no_quantity.any():
        return performance
    table = performance.assign(_row_index=np.arange(len(performance)))
    analysis_key, has_method = ["study", "analysis"], table[method].notna()
    returned = table.loc[~has_no_quantity, [*analysis_key, method, "quantity"]].drop_duplicates()
    failed_analyses = table[has_no_quantity & ~has_method].drop(columns=[method, "quantity"])
    failed_methods = table[has_no_quantity & has_method].drop(columns="quantity")
    with_method_quantities = failed_methods.merge(returned, on=[*analysis_key, method])
    rivals = returned.dropna().drop(columns=method).drop_duplicates()
    with_rival_quantities = failed_methods[
        ~failed_methods["_row_index"].isin(with_method_quantities["_row_index"])
    ].merge(rivals, on=analysis_key)
    rows = pd.concat(
        [
            table[~has_no_quantity],
            failed_analyses.merge(returned, on=analysis_key),
            with_method_quantities,
            with_rival_quantities,
        ]
    )
    rows = rows.sort_values("_row_index", kind="stable")
    return rows[performance.columns].set_axis(performance.index[rows["_row_index"].to_numpy()])


def select_performance(
    query: OfResults, quantities: Sequence[str], performance: pd.DataFrame, results: StudyResults
) -> pd.DataFrame:
    """Select the rows of `query`. Raise `InputError` for a name that the results lack."""
    rows = performance if query.study is None else performance[performance["study"] == query.study]
    names = {"analysis": query.analysis and [query.analysis], "quantity": quantities}
    for name, requested in (names | {"method": query.method}).items():
        column = rows[results.column(name)]
        for value in requested or ():
            if not (column == value).any():
                raise InputError(
                    f"there is no {name} '{value}'; {suggest_name(value, column.dropna())}"
                )
        rows = rows[column.isin(requested)] if requested else rows
    return select_levels(query, rows)


def select_levels(query: OfResults, rows: pd.DataFrame) -> pd.DataFrame:
    for name, levels in query.where.items():
        requested, column = as_labels(name, levels), rows[name]
        accepted = [*requested, *map(str, requested)] if column.dtype == "str" else requested
        rows = rows[column.astype(object).isin(accepted) | (column.isna() & (None in requested))]
        if rows.empty:
            raise InputError(f"no result has {name} = {', '.join(map(str, levels))}")
    return rows
