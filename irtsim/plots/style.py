"""The style of every figure, applied to each figure and never to matplotlib's global settings."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colour-blind-safe set, with the colours that are faint on white last.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
# Series differ by more than colour, so that they stay distinct in greyscale.
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
LINE_STYLES = ("-", "--", "-.", ":")
GREY = "#595959"  # reference lines and notes
LIGHT_GREY = "#E6E6E6"  # grids and shaded ranges
DPI = 200


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] | None = None,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Return a styled figure of `size` inches and its axes as a flat list, row by row."""
    size = size or (max(6.0, 3.2 * columns), max(3.8, 2.6 * rows))
    figure = Figure(figsize=size, layout="constrained")
    panels = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for axes in panels:
        axes.set_prop_cycle(color=PALETTE)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color=LIGHT_GREY, linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=9)
    return figure, panels


def save_figure(
    figure: Figure, stem: str | Path, formats: Sequence[str] = ("png", "pdf")
) -> list[Path]:
    """Write `stem` in each format, with identical bytes on every run, and return the paths."""
    paths = [Path(f"{stem}.{suffix}") for suffix in formats]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    dateless_metadata = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    # Compute the layout once; with an active engine, savefig draws each file twice.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    # Journals reject Type 3 fonts, which are matplotlib's default.
    with mpl.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "irtsim"}):
        for suffix, path in zip(formats, paths, strict=True):
            figure.savefig(path, dpi=DPI, metadata=dateless_metadata.get(suffix))
    return paths
