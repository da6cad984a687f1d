"""The interval of an interpolated crossing, on curves whose true crossing is known."""

import numpy as np
import pytest

from irtsim.study.summaries.crossing import MarginCurve, Status

TRUE_SIZE = 280
LOG_RMSE_CURVES = {
    "power_law": lambda n: np.log(n**-0.5),
    "bias_floor": lambda n: np.log(1 / n + 1 / 150) / 2,
    "small_sample_inflation": lambda n: np.log(n**-0.5 * (1 + (150 / n) ** 2)),
}
GRIDS = [[100, 2000], [100, 110, 300], [50, 150, 400], [200, 600, 1800], [10, 50, 1000, 5000]]


def find_crossing(sizes, margin, half_width=0.0):
    sizes, margin = np.array(sizes, float), np.array(margin, float)
    curve = MarginCurve(np.log(sizes), sizes, margin, margin - half_width, margin + half_width)
    return curve.find_crossing()


@pytest.mark.parametrize("curve", LOG_RMSE_CURVES.values(), ids=LOG_RMSE_CURVES)
@pytest.mark.parametrize("sizes", GRIDS, ids=str)
def test_find_crossing_curved_measure_interval_covers_true_size(curve, sizes):
    margin, truth = curve(TRUE_SIZE) - curve(np.array(sizes, float)), np.log(TRUE_SIZE)
    exact = find_crossing(sizes, margin)
    assert exact.low - 1e-9 <= truth <= exact.high + 1e-9
    mcse = 0.03
    errors = np.random.default_rng(1).normal(0, mcse, (100, len(sizes)))
    crossings = [find_crossing(sizes, margin + error, 1.96 * mcse) for error in errors]
    assert sum(result.low > truth or result.high < truth for result in crossings) <= 7


def test_find_crossing_straight_exact_curve_has_no_width():
    crossing = find_crossing([100, 200, 400], np.log(np.array([100, 200, 400]) / TRUE_SIZE))
    assert np.exp([crossing.low, crossing.estimate, crossing.high]) == pytest.approx(TRUE_SIZE)


def test_find_crossing_one_outlying_neighbour_leaves_interval_narrow():
    sizes = np.array([70, 140, 280, 560]) * 1.4
    margin = np.log(sizes / TRUE_SIZE) / 2 - [6, 0, 0, 0]
    crossing = find_crossing(sizes, margin, np.array([3, 0.01, 0.01, 0.01]))
    assert 260 < np.exp(crossing.low) < TRUE_SIZE < np.exp(crossing.high) < 300


@pytest.mark.parametrize(
    ("margin", "status", "is_within_noise", "later_miss_index"),
    [
        ([-1, 1, 2], Status.FOUND, False, None),
        ([-1, 1, -1], Status.FOUND, False, 2),
        ([-1, np.inf, np.inf], Status.BRACKETED, False, None),
        ([-0.05, 0.05, 0.05], Status.BRACKETED, False, None),
        ([1, 2, 3], Status.BELOW_GRID, False, None),
        ([0.05, 2, 3], Status.BELOW_GRID, True, None),
        ([-3, -2, -1], Status.ABOVE_GRID, False, None),
        ([-3, -2, -0.05], Status.ABOVE_GRID, True, None),
    ],
)
def test_find_crossing_each_pattern_has_its_status(
    margin, status, is_within_noise, later_miss_index
):
    crossing = find_crossing([100, 200, 400], margin, 0.1)
    assert (crossing.status, crossing.is_within_noise) == (status, is_within_noise)
    assert crossing.later_miss_index == later_miss_index
    assert np.isnan(crossing.estimate) == (status != Status.FOUND)
