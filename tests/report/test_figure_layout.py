from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from irtsim.errors import InputError
from irtsim.plots.labels import DEFAULT_LABELS
from irtsim.study.report.figures.facets import (
    MAX_PANELS,
    Facets,
    choose_layout,
    plot_facets,
    select_shown_rows,
)
from irtsim.study.report.figures.feasibility_map import (
    MAX_ROWS,
    plot_feasibility_map,
    split_row_factors,
)
from irtsim.study.report.figures.nested_loop import plot_nested_loop
from irtsim.study.spec.figures import FigureOptions
from irtsim.study.summaries.intervals import compute_interval


def build_design(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def test_plot_facets_three_factors_draws_each_point_in_its_panel_and_series():
    frame = build_design(model=["rasch", "2pl"], shape=list("abc"), target_rho=[0.9, 0.7])
    frame["y"] = np.arange(12.0)
    layout = choose_layout(frame, ["model", "shape", "target_rho"])
    assert layout == Facets("target_rho", "shape", ("model",))
    figure = plot_facets(frame, "y", layout)
    values_by_panel = {
        axes.get_title(): [list(line.get_ydata()) for line in axes.lines] for axes in figure.axes
    }
    assert values_by_panel == {"Rasch": [[1, 0], [3, 2], [5, 4]], "2PL": [[7, 6], [9, 8], [11, 10]]}
    assert [text.get_text() for text in figure.legends[0].texts] == list("abc")


@pytest.mark.parametrize("seed", range(25))
def test_choose_layout_random_design_has_few_panels_and_one_row_per_point(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3, 9, 25], size=rng.integers(1, 5))
    levels = {f"f{i}": np.arange(n).astype(rng.choice([int, str])) for i, n in enumerate(sizes)}
    frame = build_design(**levels)
    roles = rng.permutation([*levels, None, None, None])[:3]
    layout = choose_layout(frame, list(levels), *roles)
    shown_rows, note = select_shown_rows(frame, layout)
    role_names = [name for name in (layout.x, layout.colour, *layout.panels) if name]
    assert not shown_rows.duplicated(role_names).any()
    assert np.prod([shown_rows[name].nunique() for name in layout.panels]) <= MAX_PANELS
    assert bool(note) == (len(shown_rows) < len(frame))


def test_plot_facets_held_factor_is_named_in_the_figure():
    frame = build_design(n_persons=[100, 200], n_items=range(20, 40), model=["2pl"]).assign(y=1.0)
    layout = choose_layout(frame, ["n_persons", "n_items", "model"])
    figure = plot_facets(select_shown_rows(frame, layout)[0], "y", layout)
    assert figure.get_supxlabel() == "Sample size\nHeld fixed: 2PL, 20 items"


@pytest.mark.parametrize("seed", range(4))
def test_off_scale_labels_several_series_do_not_overlap(seed):
    rng = np.random.default_rng(seed)
    frame = build_design(method=list("abcd"), model=["rasch", "2pl"], n_items=[10, 11, 30])
    is_off_scale = frame["n_items"] == rng.choice([10, 30])
    wild_values = rng.choice([-1, 1], len(frame)) * 10 ** rng.uniform(1, 6, len(frame))
    frame["y"] = np.where(is_off_scale, wild_values, 0.5)
    if seed % 2:
        figure = plot_facets(frame, "y", Facets("n_items", "method", ("model",)), limits=(0, 1))
    else:
        loops = ["n_items", "model"]
        figure = plot_nested_loop(frame, "y", loops, "method", "y", None, (0, 1), DEFAULT_LABELS)
    figure.draw_without_rendering()
    texts = [text for axes in figure.axes if axes.axison for text in axes.texts]
    values = sorted(float(text.get_text().replace("−", "-")) for text in texts)
    assert values == pytest.approx(sorted(frame["y"][is_off_scale]), rel=0.005)
    boxes = [text.get_window_extent() for text in texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    for text, box in zip(texts, boxes, strict=True):
        assert text.axes.bbox.x0 <= box.x0 < box.x1 <= text.axes.bbox.x1 + 1


def test_plot_feasibility_map_too_many_rows_pools_factor():
    frame = build_design(model=["2pl", "3pl"], n_items=range(10, 60), target_rho=[0.9, 0.5])
    reachable = (frame["target_rho"] == 0.5) | ((frame["model"] == "2pl") & (frame["n_items"] < 20))
    rows, pooled = split_row_factors(frame, ["model", "n_items"])
    assert (rows, pooled) == (["model"], ["n_items"])
    assert frame["n_items"].nunique() > MAX_ROWS
    axes = plot_feasibility_map(frame.assign(reachable=1.0 * reachable, c_star=1.0), rows).axes[0]
    assert axes.collections[0].get_array().tolist() == [[1, 0.2], [1, 0]]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["2PL", "3PL"]


@pytest.mark.parametrize("method", ["wilson", "exact"])
@pytest.mark.parametrize("covered_count", [0, 1, 37, 40])
def test_interval_rate_equals_scipys(covered_count, method):
    share = covered_count / 40
    error = np.sqrt(share * (1 - share) / 40)
    rows = pd.DataFrame(
        [{"coverage": share, "coverage_mcse": error, "n_intervals": 40, "n_used": 40, "n_forms": 1}]
    )
    expected = stats.binomtest(covered_count, 40).proportion_ci(method=method)
    limits = compute_interval(rows, "coverage", exact=method == "exact")
    assert np.ravel(limits) == pytest.approx(expected)


def test_interval_several_forms_uses_students_t():
    rows = pd.DataFrame(
        [{"bias": 1.0, "bias_mcse": 0.1, "n_forms": 4, "n_truths": 400, "n_used": 400}]
    )
    assert compute_interval(rows, "bias")[1][0] == pytest.approx(1.3182, abs=1e-4)


def test_check_factors_misspelt_factor_suggests_name():
    with pytest.raises(InputError, match=r"figures\.colour.*did you mean 'model'"):
        FigureOptions(colour="modle").check_factors(["model"])
