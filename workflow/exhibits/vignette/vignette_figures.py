"""The vignette's figures, each with one panel for each preset."""

from vignette_tables import PRESETS, get_eqc_root, select_runs

from irtsim.plots.style import GREY, LINE_STYLES, new_figure
from irtsim.plots.trajectories import Runs, add_legend, draw_reliability, draw_scale


def plot_paths(results, get_runs):
    """Plot the scale's path in each of `runs(preset)`, which is {label: calibration}."""
    figure, grid = _create_panels()
    for preset, axes in zip(PRESETS, grid, strict=True):
        for (label, run), style in zip(get_runs(preset).items(), LINE_STYLES, strict=False):
            steps = _read_trajectory(results, run)
            axes.plot(steps["iteration"], steps["c_updated"], style, linewidth=1.3, label=label)
        axes.axhline(get_eqc_root(results, preset), color=GREY, linewidth=0.8, label="EQC root")
    grid[0].set_ylabel("Scale $c$")
    add_legend(figure, grid)
    return figure


def plot_single_run(results, kind):
    figure, grid = _create_panels()
    draw = {"scale": draw_scale, "reliability": draw_reliability}[kind]
    for preset, axes in zip(PRESETS, grid, strict=True):
        (run,) = select_runs(results, "trajectory", preset, "sac")
        trajectories = [_read_trajectory(results, run)]
        root = get_eqc_root(results, preset)
        draw(axes, Runs(preset, trajectories, run["target_rho"], run["n_burn_in"], root))
    grid[1].set_ylabel("")
    add_legend(figure, grid)
    return figure


def _create_panels():
    figure, grid = new_figure(1, len(PRESETS), size=(8, 3.3), sharey=True)
    for preset, axes in zip(PRESETS, grid, strict=True):
        axes.set_title(f"Preset: {preset}", fontsize=10)
        axes.set_xlabel("Iteration")
    return figure, grid


def _read_trajectory(results, run):
    return results.table("trajectories", **{name: run[name] for name in ("study", "cell", "arm")})
