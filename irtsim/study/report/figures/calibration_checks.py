"""How close a study's calibrations came to their targets, and to each other."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtsim.arrays import Floats
from irtsim.calibration.compare import AGREEMENT_PERCENT
from irtsim.plots import labels
from irtsim.plots.style import GREY, LIGHT_GREY, MARKERS, PALETTE, new_figure

MAX_POINTS = 2000


def plot_errors(errors: Mapping[str, Floats]) -> Figure:
    """Show the range, central 90% and median of each arm's errors in reliability."""
    figure, (axes,) = new_figure(size=(6.5, 1.5 + 0.28 * len(errors)))
    minimum, lower, median, upper, maximum = np.transpose(
        [np.quantile(values, (0, 0.05, 0.5, 0.95, 1)) for values in errors.values()]
    )
    rows = np.arange(len(errors))
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.9)
    axes.hlines(rows, minimum, maximum, color=PALETTE[0], linewidth=1, label="Range")
    axes.hlines(rows, lower, upper, color=PALETTE[5], linewidth=5, label="Central 90%")
    axes.plot(median, rows, "o", color="black", markersize=4, label="Median")
    axes.set_yticks(rows, [labels.wrap_text(name, 50) for name in errors])
    axes.set_ylim(len(errors) - 0.4, -0.6)
    # The floor of 1e-4 keeps rounding error from being magnified to fill the axis.
    axis_limit = 1.1 * max(float(np.abs([minimum, maximum]).max()), 1e-4)
    axes.set_xlim(-axis_limit, axis_limit)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel("True reliability − target")
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return figure


def plot_agreement(pairs: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot SAC's relative difference from EQC (columns c_sac, c_eqc) for up to eight pairs."""
    figure, (axes,) = new_figure(size=(6.5, 3.6))
    max_percent = 0.0
    for (name, rows), colour, marker in zip(pairs.items(), PALETTE, MARKERS, strict=False):
        percent = 100 * (rows["c_sac"] / rows["c_eqc"] - 1)
        max_percent = max(max_percent, float(percent.abs().max()))
        is_dense = len(rows) > MAX_POINTS
        axes.plot(
            rows["c_eqc"],
            percent,
            marker,
            color=colour,
            ms=2 if is_dense else 4,
            alpha=0.7,
            label=labels.wrap_text(name, 40),
            rasterized=is_dense,
        )
    axes.axhline(0, color=GREY, linestyle="--", linewidth=0.9)
    if max_percent >= AGREEMENT_PERCENT:
        band_label = f"Within {AGREEMENT_PERCENT}%"
        axes.axhspan(
            -AGREEMENT_PERCENT, AGREEMENT_PERCENT, color=LIGHT_GREY, zorder=0, label=band_label
        )
    axis_limit = 1.15 * max(max_percent, 0.01)
    axes.set(
        xlabel="EQC scale $c^*$", ylabel="SAC − EQC (% of EQC)", ylim=(-axis_limit, axis_limit)
    )
    figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    return figure
