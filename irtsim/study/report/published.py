"""Compare a study's results with published ones, in tables/published_comparison."""

from collections.abc import Sequence
from decimal import Decimal

import pandas as pd

from irtsim.errors import InputError
from irtsim.study.report.parts import Part, Section, Table
from irtsim.study.text_formatting import format_count

NAME = "published_comparison"
COLUMNS = ["table", "row", "quantity", "published", "obtained", "verdict"]
VERDICTS = {
    "match": ("matches", "match"),
    "within_error": ("is within Monte Carlo error", "are within Monte Carlo error"),
    "differs": ("differs", "differ"),
}


def as_printed(value: float, published: str) -> str:
    """Format a number with as many decimals as a published one has."""
    return f"{value:.{max(0, -int(Decimal(published).as_tuple().exponent))}f}"


def comparison_section(rows: pd.DataFrame, source: str, notes: Sequence[Part] = ()) -> Section:
    """Return the section that opens the report: the tally, `notes`, what differs, and every row.

    `rows` has the `COLUMNS`, with `published` and `obtained` as text, and may have others, such
    as a band or an explanation. `source` cites the published values.
    """
    if missing := [name for name in COLUMNS if name not in rows]:
        raise InputError(f"{NAME} lacks the column {missing[0]!r}")
    if unknown := set(rows["verdict"]) - set(VERDICTS):
        raise InputError(
            f"{NAME}: a verdict is one of {', '.join(VERDICTS)}, not {unknown.pop()!r}"
        )
    rows = rows.astype({"published": "str", "obtained": "str"})
    counts = rows["verdict"].value_counts()
    clauses = []
    for verdict, (singular, plural) in VERDICTS.items():
        count = counts.get(verdict, 0)
        clauses.append(f"{count:,} {singular if count == 1 else plural}")
    tally = ", ".join(clauses)
    parts: list[Part] = [f"Of {format_count(len(rows), 'published value')}, {tally}.", *notes]
    differing = rows[rows["verdict"] == "differs"]
    if len(differing):
        parts.append(
            Table(
                "differences",
                differing.reset_index(drop=True),
                "Values that differ.",
                max_rows=len(rows),
            )
        )
    parts.append(Table(NAME, rows, f"Published values are from {source}", max_rows=len(rows)))
    return Section("Comparison with published values", parts, opens=True)
