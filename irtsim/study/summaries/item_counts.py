"""How many item estimates stand behind each row of `performance`, and how many were lost."""

import pandas as pd

from irtsim.study.summaries.hypotheses import get_built_in_analysis
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.rivals import QUANTITY
from irtsim.study.summaries.row_grouping import RUN


def count_item_estimates(performance: pd.DataFrame, results: StudyResults) -> pd.DataFrame:
    """Return `_due` and `_lost` for each row of `performance`, with its index.

    A scalar that is computed from a vector, such as `difficulty_rmse`, has that vector's counts.
    """
    key_columns = [*RUN, results.column("method"), "quantity"]
    lost = performance["n_values_lost"].fillna(0)
    due = performance["n_values"] + lost
    counts = performance[key_columns].assign(
        _due=due.where(due > performance["n_used"], 0), _lost=lost
    )
    source_quantities = []
    for study, analysis, quantity in performance[QUANTITY].to_numpy():
        built_in = get_built_in_analysis(results.studies[study], analysis)
        source_quantities.append(
            built_in.computed_from.get(quantity, quantity) if built_in else quantity
        )
    if source_quantities:
        keys = performance[key_columns].assign(quantity=pd.array(source_quantities, dtype="str"))
        counts = keys.merge(counts.drop_duplicates(key_columns), how="left", on=key_columns)
    return counts[["_due", "_lost"]].fillna(0).set_axis(performance.index)
