"""The figures behind the `plot()` methods of the library's results."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter
from pandas import DataFrame

from irtsim.arrays import Floats
from irtsim.calibration.eqc import EqcResult
from irtsim.calibration.feasibility import Feasibility
from irtsim.calibration.results import CalibrationResult
from irtsim.calibration.rho_curve import RhoCurve
from irtsim.calibration.sac import SacResult
from irtsim.errors import InputError
from irtsim.fit import IrtFit
from irtsim.items import ItemBank, ItemSample
from irtsim.kernel import InformationEvaluator, get_model
from irtsim.options import suggest_name
from irtsim.plots.labels import wrap_text
from irtsim.plots.style import GREY, LINE_STYLES, PALETTE, new_figure
from irtsim.plots.trajectories import Runs, add_legend, draw_reliability, draw_scale
from irtsim.populations import LatentSample, Population
from irtsim.populations.population import EmpiricalPopulation
from irtsim.reliability import METRICS

_ABILITY = r"Ability $\theta$"
_TWO_PANELS = (8.0, 3.6)
_MAX_PERSONS_SHOWN = 2_000


@singledispatch
def draw_figure(subject: object, *options: Any, **keyword_options: Any) -> Figure:
    raise InputError(f"there is no figure of a {type(subject).__name__}")


draw_figure.register(ItemSample, lambda sample: draw_figure(sample.bank()))
draw_figure.register(LatentSample, lambda sample: draw_figure(sample.population))


@draw_figure.register
def plot_calibration(result: CalibrationResult) -> Figure:
    """Reliability around the calibrated scale, with the target and the solution marked."""
    figure, (axes,) = new_figure()
    scales, curve = result.c_star * np.geomspace(0.25, 4, 81), result.curve
    if curve.is_expensive:
        # The metric is slow: use fewer scales, forms and simulated patterns.
        scales = scales[::4]
        curve = curve.select_forms(slice(50)).to_approximate(n_draws=4_000)
    _draw_indices(axes, {result.metric: (scales, curve(scales))}, result.target_rho)
    _set_log_scale_axis(axes)
    solution = f"$c^*$ = {result.c_star:.4g}"
    axes.plot(result.c_star, result.achieved_rho, "o", color="black", label=solution)
    axes.legend(frameon=False, fontsize=9)
    _set_title(axes, _describe_result(result))
    return figure


@draw_figure.register
def plot_trajectory(result: SacResult, type: str = "both") -> Figure:
    """SAC's scale (`c`), its estimates of reliability (`rho`), or `both`, step by step."""
    panel_functions = {
        "both": [draw_scale, draw_reliability],
        "c": [draw_scale],
        "rho": [draw_reliability],
    }
    if type not in panel_functions:
        raise InputError(f"type: unknown value {type!r}; {suggest_name(type, panel_functions)}")
    figure, panels = new_figure(len(panel_functions[type]), sharex=True)
    c_init, trace = result.settings.c_init, DataFrame(result.iteration_trace)
    eqc_root = c_init.c_star if isinstance(c_init, EqcResult) else np.nan
    runs = Runs("", [trace], result.target_rho, result.burn_in, eqc_root)
    for draw_panel, axes in zip(panel_functions[type], panels, strict=True):
        draw_panel(axes, runs)
        if draw_panel is draw_scale:
            average = f"$c^*$ = {result.c_star:.4g}"
            axes.axhline(result.c_star, color=PALETTE[2], linestyle="-.", label=average)
    panels[-1].set_xlabel("Iteration")
    _set_title(panels[0], _describe_result(result))
    add_legend(figure, panels)
    return figure


@draw_figure.register
def plot_curve(curve: RhoCurve) -> Figure:
    """The reliability indices against the scale."""
    figure, (axes,) = new_figure()
    order = np.argsort(curve.c)
    lines = {name: (curve.c[order], curve.reliability(name)[order]) for name in curve.metrics}
    _draw_indices(axes, lines, None)
    axes.legend(frameon=False, fontsize=9)
    _set_title(axes, f"{_describe_form(curve.form)}, {curve.population.label} abilities")
    return figure


@draw_figure.register
def plot_feasibility(result: Feasibility) -> Figure:
    """Each metric's reliability between the bounds on the scale."""
    figure, (axes,) = new_figure()
    metric_ranges = [
        metric_range for metric_range in result.ranges.values() if metric_range is not None
    ]
    _draw_indices(axes, {r.metric: (r.scales, r.values) for r in metric_ranges}, result.target_rho)
    _set_log_scale_axis(axes)
    axes.legend(frameon=False, fontsize=9)
    maxima = ", ".join(
        f"{metric_range.metric} up to {metric_range.rho_range[1]:.3f}"
        for metric_range in metric_ranges
    )
    _set_title(
        axes, f"{_describe_form(result.form)}, {result.population.label} abilities: {maxima}"
    )
    return figure


@draw_figure.register
def plot_population(population: Population) -> Figure:
    """The distribution of ability, beside the normal with the same mean and variance."""
    figure, (axes,) = new_figure()
    z, sd = np.linspace(-4.5, 4.5, 901), np.sqrt(population.variance)
    theta = population.mean + sd * z
    if isinstance(population, EmpiricalPopulation):
        bins = int(np.clip(np.sqrt(len(population.values)), 10, 60))
        heights, edges = np.histogram(
            population.values, bins, weights=population.weights, density=True
        )
        axes.stairs(heights, edges, fill=True, alpha=0.5, label="Population")
    else:
        axes.plot(theta, population.density(theta), label="Population")
    normal = np.exp(-(z**2) / 2) / (sd * np.sqrt(2 * np.pi))
    axes.plot(theta, normal, color=GREY, linestyle=":", label="Normal")
    axes.set(xlabel=_ABILITY, ylabel="Density", ylim=(0, None))
    axes.legend(frameon=False, fontsize=9)
    _set_title(axes, f"{population.label}: mean {round(population.mean, 6) + 0.0:.3g}, SD {sd:.3g}")
    return figure


@draw_figure.register
def plot_form(bank: ItemBank) -> Figure:
    """Each item's curve, and the test information that they add up to."""
    figure, (left, right) = new_figure(1, 2, size=_TWO_PANELS, sharex=True)
    # Use quantiles, so that one extreme difficulty does not compress the other items' curves.
    low, high = np.nanquantile(bank.thresholds, [0.05, 0.95])
    theta = np.linspace(min(low - 2, -4), max(high + 2, 4), 601)
    scores = [block.compute_expected_scores(theta) for block in bank.forms.blocks]
    _draw_item_curves(left, theta, np.hstack(scores), bank.thresholds.shape[1])
    right.plot(theta, InformationEvaluator(bank.forms, theta).information()[0])
    right.set(xlabel=_ABILITY, ylabel="Test information", ylim=(0, None))
    _set_title(left, _describe_form(bank))
    return figure


@draw_figure.register
def plot_fit(fit: IrtFit) -> Figure:
    """The fitted item curves, and the standard errors of the persons' scores."""
    figure, (left, right) = new_figure(1, 2, size=_TWO_PANELS)
    theta = np.linspace(-4, 4, 401) * max(1.0, np.sqrt(fit.latent_variance))
    _draw_item_curves(left, theta, fit.predict(theta), fit.thresholds.shape[1])
    plotted_persons = slice(None, None, 1 + fit.n_persons // _MAX_PERSONS_SHOWN)
    for name, score, error, reliability, marker in (
        ("EAP", fit.eap, fit.eap_sd, fit.eap_reliability, "o"),
        ("WLE", fit.wle, fit.wle_se, fit.wle_reliability, "^"),
    ):
        label = f"{name}, reliability {reliability:.3f}"
        right.plot(
            score[plotted_persons], error[plotted_persons], marker, markersize=3, label=label
        )
    right.set(xlabel="Score", ylabel="Standard error", ylim=(0, None))
    right.legend(frameon=False, fontsize=9)
    status_text = "" if fit.converged else ": not converged"
    _set_title(left, f"{get_model(fit.model).label} fit to {fit.n_persons:,} persons{status_text}")
    return figure


def _draw_indices(
    axes: Axes, lines: Mapping[str, tuple[Floats, Floats]], target: float | None
) -> None:
    for metric, (scales, values) in lines.items():
        style_index = list(METRICS).index(metric)  # A metric has one style in every figure.
        axes.plot(
            scales,
            values,
            color=PALETTE[style_index % len(PALETTE)],
            linestyle=LINE_STYLES[style_index % len(LINE_STYLES)],
            marker="o" if len(scales) < 10 else "",
            label=", ".join(filter(None, [METRICS[metric].label, METRICS[metric].symbol])),
        )
    if target is not None:
        axes.axhline(target, color="black", linestyle=":", label=f"Target {target:g}")
    axes.set(xlabel="Scale $c$", ylabel="Reliability", ylim=(-0.02, 1.02))


def _set_log_scale_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _draw_item_curves(axes: Axes, theta: Floats, expected_scores: Floats, max_score: int) -> None:
    opacity = float(np.clip(12 / expected_scores.shape[1], 0.1, 0.9))
    axes.plot(theta, expected_scores, color=PALETTE[0], linewidth=0.9, alpha=opacity)
    label = "Chance of a right answer" if max_score == 1 else "Expected item score"
    axes.set(xlabel=_ABILITY, ylabel=label, ylim=(-0.02 * max_score, 1.02 * max_score))


def _describe_form(bank: ItemBank) -> str:
    return f"{get_model(bank.model).label}, {bank.n_items} items"


def _describe_result(result: CalibrationResult) -> str:
    forms = _describe_form(result.form) + (" (random forms)" if result.generator else "")
    status_text = "" if result.status == "ok" else f" ({result.status})"
    return f"{result.algorithm.upper()}{status_text}: {forms}, {result.population.label} abilities"


def _set_title(axes: Axes, text: str) -> None:
    axes.set_title(wrap_text(text, 72), fontsize=10, loc="left")
