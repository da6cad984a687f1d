import numpy as np
import pytest
from scipy import integrate

import irtsim
from irtsim.plots.labels import escape_text
from irtsim.plots.style import new_figure, save_figure


def get_lines(axes):
    return {line.get_label(): line.get_xydata().T for line in axes.lines}


@pytest.fixture(scope="module")
def eqc():
    return irtsim.eqc_calibrate(0.75, 15, "3pl", latent_shape="skew_pos", seed=1)


def test_plot_calibration_curve_meets_target_at_solution(eqc):
    scales, values = next(iter(get_lines(eqc.plot().axes[0]).values()))
    assert np.interp(eqc.c_star, scales, values) == pytest.approx(0.75, abs=1e-6)


def test_plot_trajectory_shows_trace_and_eqc_root(eqc):
    sac = irtsim.sac_calibrate(0.75, c_init=eqc, n_iter=60, seed=1)
    scale, reliability = map(get_lines, sac.plot().axes)
    assert scale["SAC run"][1].tolist() == sac.trajectory.tolist()
    assert scale["EQC root"][1, 0] == eqc.c_star
    assert reliability["SAC run"][1].tolist() == sac.rho_trajectory.tolist()
    assert [axes.get_ylabel() for axes in sac.plot("rho").axes] == ["Reliability"]
    with pytest.raises(irtsim.InputError, match="did you mean 'both'"):
        sac.plot("bth")


def test_plot_curve_unsorted_scales_are_sorted():
    curve = irtsim.rho_curve([2, 0.5, 1], 10, metric="msem", seed=1)
    ((scales, values),) = get_lines(curve.plot().axes[0]).values()
    assert (scales.tolist(), values.tolist()) == ([0.5, 1, 2], curve.rho_bar[[1, 2, 0]].tolist())


@pytest.mark.parametrize(("shape", "n_lines"), [("normal", 3), ("heavy_tail", 2)])
def test_plot_feasibility_undefined_metric_is_omitted(shape, n_lines):
    result = irtsim.check_feasibility(10, target_rho=0.8, latent_shape=shape, seed=1)
    assert len(result.plot().axes[0].lines) == n_lines


def test_plot_population_density_integrates_to_one(eqc):
    theta, density = get_lines(eqc.population.plot().axes[0])["Population"]
    assert integrate.trapezoid(density, theta) == pytest.approx(1, abs=0.002)
    sample = irtsim.make_population("empirical", {"theta": [-1, 1], "weights": [1, 3]})
    heights, edges, _ = sample.plot().axes[0].patches[0].get_data()
    assert (heights * np.diff(edges))[[0, -1]] == pytest.approx([0.25, 0.75])


def test_plot_form_information_has_expected_maximum():
    curves, information = irtsim.ItemBank([0.0, 0.0], 2.0).plot().axes
    assert len(curves.lines) == 2
    assert information.lines[0].get_ydata().max() == pytest.approx(2.0)


def test_plot_fit_constant_item_keeps_every_score(eqc):
    responses = irtsim.simulate_response_data(eqc, 200, seed=1).responses
    fit = irtsim.fit_irt(np.c_[responses, np.ones(200)], "rasch")
    eap, wle = get_lines(fit.plot().axes[1]).values()
    assert (eap[0].tolist(), wle[1].tolist()) == (fit.eap.tolist(), fit.wle_se.tolist())


def test_save_escaped_label_gives_identical_bytes(tmp_path):
    def save_and_read(stem):
        figure, (axes,) = new_figure()
        axes.plot([0, 1], label=escape_text(r"_a $\nonsense$"))
        assert len(axes.legend().get_texts()) == 1
        return [path.read_bytes() for path in save_figure(figure, tmp_path / stem)]

    assert save_and_read("v1.0") == save_and_read("again")
    assert (tmp_path / "v1.0.pdf").read_bytes().startswith(b"%PDF")
