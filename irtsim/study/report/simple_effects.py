"""The direction of an interaction: one factor's effect at two levels of the other."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from irtsim.study.report.labels import ReportLabels


def describe_simple_effects(
    values: pd.Series,
    pair: Sequence[str],
    centre: str,
    format_value: Callable[[float], str],
    labels: ReportLabels,
) -> Iterator[str]:
    """Quote the change over one factor of `pair` at the other's two most different levels.

    `values` is indexed by every factor that varies, in the design's order. `centre` is "mean" or
    "median", over the other factors' combinations that have a value at all the compared levels.
    """
    rows = values.rename("_value").reset_index()
    # The change is taken over the factor with more levels, and never over the methods.
    moderator, factor = sorted(pair, key=lambda name: (name != labels.method, rows[name].nunique()))
    if rows[factor].nunique() < 2:
        return
    ends = list(rows[factor].unique()[[0, -1]])
    others = [name for name in values.index.names if name not in pair]
    rows = rows[rows[factor].isin(ends)].assign(_all=0)
    table = rows.pivot(index=["_all", *others], columns=[moderator, factor], values="_value")
    if (table := table.dropna()).empty:
        return
    centres = table.agg(centre).unstack(factor, sort=False)[ends].dropna()
    changes = (centres[ends[1]] - centres[ends[0]]).to_numpy()
    if len(changes) < 2 or changes.min() == changes.max():
        return
    clauses = []
    for index in sorted({changes.argmin(), changes.argmax()}):
        level = labels.format_combination([moderator], [centres.index[index]])
        start, end = map(format_value, centres.iloc[index])
        clauses.append(f"from {start} to {end} ({level})")
    first, last = (labels.format_level(level, factor) for level in ends)
    subject = f"the {centre}" if len(table) > 1 else "the value"
    yield (
        f"As {labels.format_factor(factor)} goes from {first} to {last}, {subject} goes "
        f"{clauses[0]}, but {clauses[1]}."
    )
