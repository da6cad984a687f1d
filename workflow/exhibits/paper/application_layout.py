"""Convert measures to tidy frames, and those to wide tables and line plots."""

import pandas as pd

from irtsim.plots.labels import Labels
from irtsim.study.report.figures.facets import Facets, plot_facets
from irtsim.study.report.parts import Plot, Table, make_file_name


def to_tidy_frame(rows, names, quantity):
    """Convert (row, {quantity: Measure}) pairs, whose row is like "mean=0; sd=0.2; Constant"."""
    records = [
        dict(zip(names, (_parse_level(part) for part in row.split("; ")), strict=True))
        | {"value": measures[quantity].value, "se": measures[quantity].se}
        for row, measures in rows
        if quantity in measures
    ]
    return pd.DataFrame(records)


def _parse_level(part):
    name, equals, value = part.partition("=")
    return float(value) if equals else name


def build_wide_table(title, frame, across, caption, heading="{}"):
    """A column for each level of `across`, with standard errors."""
    row_columns = [name for name in frame if name not in (across, "value", "se")]
    table = frame[row_columns].drop_duplicates()
    for level, level_rows in frame.groupby(across, sort=False):
        name = heading.format(level)
        columns = level_rows.drop(columns=across).rename(
            columns={"value": name, "se": f"{name}_mcse"}
        )
        table = table.merge(columns, on=row_columns, how="left")
    name = make_file_name(title).lower()
    caption = f"{title}: {caption}"
    return Table(
        name, table.reset_index(drop=True), caption, exact=row_columns, plain=True, max_rows=99
    )


def build_line_plot(
    title, frame, layout, label, caption, *, se_multiple=1.0, reference=None, labels=None, name=""
):
    """`value` against the factors in `layout`, with bars of `se_multiple` standard errors."""
    bars = {
        "low": frame["value"] - se_multiple * frame["se"],
        "high": frame["value"] + se_multiple * frame["se"],
    }
    figure = plot_facets(
        frame.assign(**bars),
        "value",
        Facets(*layout),
        interval=("low", "high"),
        label=label,
        reference=reference,
        factor_labels=Labels({"target": "Target reliability"} | (labels or {})),
    )
    return Plot(make_file_name(title, name).lower(), figure, f"{title}: {caption}")
