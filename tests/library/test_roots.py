import numpy as np
import pytest
from scipy.special import expit

import irtsim
from irtsim.calibration.roots import choose_root, find_roots
from irtsim.calibration.scan import Scan

BOUNDS = (0.05, 20.0)


def scan_in_logs(function):
    return Scan(lambda scales: function(np.log(scales)), BOUNDS)


@pytest.mark.parametrize("seed", range(30))
def test_find_roots_random_curve_matches_dense_grid(seed):
    rng = np.random.default_rng(seed)
    amplitudes, phases = rng.normal(size=(2, 4))

    def curve(x):
        return np.sin(np.multiply.outer(x, [0.7, 1.3, 2.1, 3.4]) + 3 * phases) @ amplitudes

    dense = np.linspace(*np.log(BOUNDS), 200_001)
    scan, values = scan_in_logs(curve), curve(dense)
    assert scan.rho_range == pytest.approx(expit([values.min(), values.max()]), abs=1e-8)
    for level in np.quantile(values, [0.002, 0.3, 0.6, 0.998]):
        expected = dense[np.flatnonzero(np.diff(values > level))]
        actual = [np.log(root.c) for root in find_roots(scan, expit(level), 1e-12)]
        assert actual == pytest.approx(expected, abs=1e-4)


def test_find_roots_closer_than_grid_spacing_are_found():
    roots = find_roots(scan_in_logs(lambda x: (x - 0.1) ** 3 - 0.01 * (x - 0.1)), 0.5, 1e-12)
    assert [np.log(root.c) for root in roots] == pytest.approx([0, 0.1, 0.2], abs=1e-9)


@pytest.mark.parametrize(
    ("policy", "log_c"),
    [
        ("lowest_any", -2.5),
        ("lowest_increasing", -1.5),
        ("nearest_increasing", 0.5),
        ("highest_any", 2.5),
    ],
)
def test_choose_root_each_policy_selects_expected_root(policy, log_c):
    root, roots = choose_root(scan_in_logs(lambda x: -np.cos(np.pi * x)), 0.5, policy, 1e-12)
    assert (np.log(root.c), len(roots)) == pytest.approx((log_c, 6))


@pytest.mark.parametrize(
    ("kind", "curve"),
    [("tangent", lambda x: -((x - 0.3) ** 2)), ("plateau", lambda x: x - np.clip(x, -0.7, 1.3))],
)
def test_choose_root_tangent_or_plateau_requires_opt_in(kind, curve):
    scan = scan_in_logs(curve)
    with pytest.raises(irtsim.BranchError, match=kind):
        choose_root(scan, 0.5, "lowest_any", 1e-12)
    root, roots = choose_root(scan, 0.5, "lowest_any", 1e-12, (kind,))
    assert (np.log(root.c), len(roots)) == pytest.approx((0.3, 1), abs=0.05)


def test_choose_root_nan_values_raise_topology_error():
    with pytest.raises(irtsim.TopologyError, match="nonfinite"):
        choose_root(scan_in_logs(lambda x: np.where(x > 2, np.nan, x)), 0.5, "lowest_any", 1e-12)


def test_check_feasibility_boundary_targets_agree_with_calibrators():
    design = {"n_items": 10, "seed": 1, "c_bounds": (0.5, 2)}
    min_rho, max_rho = irtsim.check_feasibility(**design).info.rho_range
    cases = {
        min_rho / 2: "below_lower",
        min_rho: "boundary_lower",
        0.6: "feasible",
        max_rho: "boundary_upper",
        0.99: "above_upper",
    }
    for target, status in cases.items():
        metric_range = irtsim.check_feasibility(target_rho=target, **design).info
        assert (metric_range.status, metric_range.best_achievable[1]) == (
            status,
            np.clip(target, min_rho, max_rho),
        )
        if status.startswith("boundary"):
            result = irtsim.eqc_calibrate(target, **design)
            assert (result.root_status, result.c_star) == (status, 0.5 if target == min_rho else 2)
            with pytest.raises(irtsim.BranchError):
                irtsim.sac_calibrate(
                    target, **design, reliability_metric="info", resample_items=False
                )
    for target, remedy in [(min_rho / 2, "lower the first"), (0.99, "raise the second")]:
        with pytest.raises(
            irtsim.InfeasibleTargetError, match=f"{min_rho:.4f} to {max_rho:.4f}.*{remedy}"
        ):
            irtsim.eqc_calibrate(target, **design)
