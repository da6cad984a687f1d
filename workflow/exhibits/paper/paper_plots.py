"""The figures. They show the same results as the paper's, in another layout."""

import numpy as np
from calibration_tables import ARMS
from paper_bands import Z
from paper_runs import mask_failures, select_arm
from preset_comparison import iter_arm_runs, iter_form_pairs, split_by_preset

from irtsim import rho_curve
from irtsim.plots.labels import escape_text
from irtsim.plots.style import GREY, LIGHT_GREY, LINE_STYLES, MARKERS, PALETTE, new_figure
from irtsim.plots.trajectories import add_legend
from irtsim.study.report.figures.facets import Facets, plot_facets

INDEX_NAMES = {
    "rho_tilde": r"Mean information, $\tilde\rho$",
    "rho_psd": r"Pointwise, $\rho_{pw}$",
    "rho_bar": r"Inverse information, $\bar w$",
}
SMALLEST_ERROR = 1e-8  # Where a log axis of errors starts.


def plot_distances(comparison):
    """Plot each published value's distance from the obtained one, by table."""
    rows = comparison.dropna(subset="z")
    tables = list(rows["table"].unique())
    figure, (axes,) = new_figure(size=(7, 1.4 + 0.24 * len(tables)))
    axes.axvspan(-Z, Z, color=LIGHT_GREY, alpha=0.7, label="99% band", zorder=0)
    order = rows.groupby("table").cumcount() + 0.5
    spread = order / rows.groupby("table")["z"].transform("size") - 0.5
    height = rows["table"].map(tables.index) + 0.5 * spread
    differs = rows["verdict"] == "differs"
    for index, (label, mask) in enumerate(
        (("match or within error", ~differs), ("differs", differs))
    ):
        axes.plot(rows["z"][mask], height[mask], MARKERS[index], ms=3.5, label=label)
    axes.set_yticks(range(len(tables)), [name.removesuffix(" (unnumbered)") for name in tables])
    axes.invert_yaxis()
    axes.set_xlabel("Ours less published, in standard errors of the difference")
    add_legend(figure, [axes], columns=4)
    return figure


def plot_feasibility(runs):
    figure, grid = new_figure(1, 2, size=(8, 3.5), sharey=True)
    titles = {"info": INDEX_NAMES["rho_tilde"], "msem": INDEX_NAMES["rho_bar"]}
    for axes, (metric, title) in zip(grid, titles.items(), strict=True):
        rows = runs[runs[f"{metric}_status"] != "undefined"]
        missed = rows.assign(missed=rows[f"{metric}_status"] != "feasible")
        shares = missed.pivot_table("missed", "target_rho", "n_items")
        for (n_items, share), marker in zip(shares.items(), MARKERS, strict=False):
            axes.plot(share.index, share, marker=marker, ms=4, label=f"{n_items} items")
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("Target reliability")
    grid[0].set_ylabel("Share of cells out of reach")
    add_legend(figure, [grid[0]], columns=4)
    return figure


def plot_accuracy(runs):
    arms = ["eqc", "sac_info", "sac_msem"]
    figure, grid = new_figure(1, len(arms), size=(9, 3.4), sharex=True, sharey=True)
    for axes, arm in zip(grid, arms, strict=True):
        pools = mask_failures(select_arm(runs, arm)).groupby("pool", sort=False)
        for index, (pool, rows) in enumerate(pools):
            x = rows["target_rho"] + 0.014 * (index - (pools.ngroups - 1) / 2)
            axes.plot(x, rows["delta"], MARKERS[index], ms=2.5, alpha=0.6, label=escape_text(pool))
        axes.set_title(ARMS[arm], fontsize=10)
        axes.set_xlabel("Target reliability")
    grid[0].set_ylabel("Achieved less target")
    add_legend(figure, [grid[0]], columns=4)
    return figure


def plot_scales(runs):
    factors = ["n_items", "model", "target_rho"]
    medians = select_arm(runs, "eqc").groupby(factors, sort=False)["c_star"].median().reset_index()
    layout = Facets("target_rho", "model", ("n_items",))
    figure = plot_facets(medians, "c_star", layout, label="Median c*")
    _set_log_scale(figure.axes[0].yaxis, [0.25, 0.5, 1, 2, 4, 8])
    return figure


def plot_index_gaps(runs):
    rows = select_arm(runs, "eqc")
    figure, grid = new_figure(1, 2, size=(8, 3.6), sharex=True, sharey=True)
    gaps = {"pointwise_gap": r"$\tilde\rho - \rho_{pw}$", "width": r"$\tilde\rho - \bar w$"}
    for axes, (column, title) in zip(grid, gaps.items(), strict=True):
        shapes = rows.groupby("latent_shape", sort=False)
        for (shape, shape_rows), marker in zip(shapes, MARKERS, strict=False):
            axes.loglog(
                shape_rows["c_star"],
                shape_rows[column],
                marker,
                ms=2.5,
                alpha=0.6,
                label=escape_text(shape),
            )
        _set_log_scale(axes.xaxis, [0.25, 0.5, 1, 2, 4, 8])
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("Scale $c^*$")
    grid[0].set_ylabel("Gap in reliability")
    add_legend(figure, [grid[0]], columns=4)
    return figure


def plot_holdout_error(runs):
    errors = runs["holdout_error"].abs().groupby(runs["M"]).mean()
    return _plot_error_decay({"EQC": errors}, "Nodes M", "Mean absolute holdout error")


def plot_scale_spread(runs):
    spread = runs.groupby(["n_items", "M", "cell"])["c_star"].std().groupby(level=[0, 1]).mean()
    series = {f"{n_items} items": sd for n_items, sd in spread.unstack(0).items()}
    return _plot_error_decay(
        series, "Nodes M", "SD of $c^*$ over forms and nodes", show_root_law=False
    )


def plot_sampling(forms):
    medians = forms.pivot_table("sd", "n_persons", "latent_shape", "median", sort=False)
    return _plot_error_decay(
        dict(medians.items()), "Persons N", r"Median SD of $\tilde\rho$ over samples"
    )


def plot_true_errors_by_nodes(runs):
    series = {
        preset: preset_runs["error"].abs().groupby(preset_runs["M"]).mean()
        for preset, preset_runs in split_by_preset(runs, "nodes").items()
    }
    return _plot_error_decay(series, "Nodes M", "Mean absolute true error")


def plot_recovery(cells):
    figure, grid = new_figure(1, 2, size=(8, 3.6), sharey=True)
    for axes, score in zip(grid, ("EAP", "WLE"), strict=True):
        for index, (name, label) in enumerate(INDEX_NAMES.items()):
            gap = cells[f"{score.lower()}_reliability"] - cells[f"nodes_{name}"]
            x = cells["target_rho"] + 0.02 * (index - 1)
            axes.plot(x, gap, MARKERS[index], ms=3, alpha=0.7, label=label)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set_yscale("symlog", linthresh=0.03)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_xticks(cells["target_rho"].unique())
        axes.set_title(score, fontsize=10)
        axes.set_xlabel("Target reliability")
    grid[0].set_ylabel("Fitted reliability less index")
    add_legend(figure, [grid[0]], columns=4)
    return figure


def plot_example(run, form):
    curve = rho_curve(np.linspace(0.1, 3, 60), items=form, seed=0)
    figure, (axes,) = new_figure()
    for (name, label), style in zip(INDEX_NAMES.items(), LINE_STYLES, strict=False):
        axes.plot(curve.c, getattr(curve, name), style, label=label)
    target, root = run["target_rho"], run["c_star"]
    axes.plot([0, root, root], [target, target, 0], color=GREY, linewidth=0.8)
    axes.annotate(f" $c^*$ = {root:.6f}", (root, 0.05), color=GREY)
    axes.set(xlim=(0, 3), ylim=(0, 1), xlabel="Scale $c$", ylabel="Reliability")
    axes.legend(frameon=False, fontsize=9, loc="center right")
    return figure


def plot_true_errors(runs):
    errors = {}
    for label, preset, rows in iter_arm_runs(runs):
        errors.setdefault(preset, {})[label] = rows["error"].abs().dropna().clip(SMALLEST_ERROR)
    labels = list(errors["exact"])
    figure, (axes,) = new_figure(size=(7, 1.3 + 0.5 * len(labels)))
    for index, (preset, by_arm) in enumerate(errors.items()):
        points = np.array(
            [arm_errors.quantile([0.1, 0.5, 0.9, 1]) for arm_errors in by_arm.values()]
        ).T
        (low, median, high, largest) = points
        colour = PALETTE[index]
        height = np.arange(len(labels)) + 0.3 * (index - 0.5)
        axes.hlines(height, low, high, color=colour, linewidth=2.5)
        axes.hlines(height, high, largest, color=colour, linewidth=0.7)
        axes.semilogx(median, height, MARKERS[index], color=colour, label=preset)
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.set_xlabel("Absolute error in true reliability")
    add_legend(figure, [axes], columns=4)
    return figure


def plot_form_agreement(runs):
    figure, (axes,) = new_figure(size=(7, 3.6))
    for form, preset, rows in iter_form_pairs(runs):
        gaps = np.sort((rows["c_star"] / rows["c_eqc"] - 1).abs().dropna().clip(SMALLEST_ERROR))
        style = {"color": PALETTE[preset == "exact"], "ls": LINE_STYLES[form != "same form"]}
        share = np.arange(1, len(gaps) + 1) / len(gaps)
        axes.semilogx(gaps, share, drawstyle="steps-post", label=f"{form}, {preset}", **style)
    axes.set_xlabel("Relative difference between SAC's $c^*$ and EQC's")
    axes.set_ylabel("Share of requests at or below")
    add_legend(figure, [axes], columns=2)
    return figure


def _plot_error_decay(series, xlabel, ylabel, *, show_root_law=True):
    """Plot errors against a sample size, on log axes."""
    figure, (axes,) = new_figure()
    for (label, values), marker in zip(series.items(), MARKERS, strict=False):
        sizes = values.index.to_numpy(float)
        axes.loglog(sizes, values, marker=marker, ms=4, label=escape_text(label))
    if show_root_law:
        first = next(iter(series.values())).iloc[0]
        axes.plot(
            sizes, first * np.sqrt(sizes[0] / sizes), "--", color=GREY, label="Square-root law"
        )
    _set_log_scale(axes.xaxis, sizes)
    _set_log_scale(axes.yaxis, np.outer(10.0 ** np.arange(-4, 0), [1, 1.5, 2, 3, 5, 7]).ravel())
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.legend(frameon=False, fontsize=9)
    return figure


def _set_log_scale(axis, ticks):
    """Give an axis a log scale with plain numbers, at those ticks that its data reach."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    visible_ticks = [tick for tick in ticks if low <= tick <= high]
    axis.set_ticks(visible_ticks, [f"{tick:,g}" for tick in visible_ticks])
    axis.set_ticks([], minor=True)
