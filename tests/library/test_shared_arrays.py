"""Modifying a result's arrays must not change a cache, and so a later call."""

import subprocess
import sys

import numpy as np
import pytest

import irtsim

POOL = {"dataset": [1, 1, 2], "difficulty": [-1, 0.5, 1], "SE": [0.1, 0.2, 0.1]}
DESIGNS = [
    {"preset": "published", "M": 500},
    {"latent_shape": "skew_pos"},
    {"latent_shape": "empirical", "latent_params": {"theta": [-1, 0, 0.4, 2]}, "M": 9000},
    {"latent_shape": "empirical", "latent_params": {"theta": [-1, 0, 2], "weights": [1, 2, 1]}},
    {"latent_params": {"xcov": [0, 1, 1], "beta": [0.5]}},
    {"item_source": "irw", "item_params": {"difficulty_params": {"pool": POOL}}},
]


def overwrite_arrays(value, seen):
    """Overwrite every writable array that public attributes lead to."""
    if id(value) in seen or len(seen) > 3000:
        return
    seen[id(value)] = value
    if isinstance(value, np.ndarray):
        if value.flags.writeable and value.dtype.kind in "fi":
            value += 1
    elif type(value).__module__.startswith("irtsim") and not hasattr(value, "model_dump"):
        for name in dir(value):
            if not name.startswith("_") and name != "items":
                overwrite_arrays(getattr(value, name), seen)
    elif isinstance(value, tuple):
        for part in value:
            overwrite_arrays(part, seen)


@pytest.mark.filterwarnings("ignore::irtsim.CalibrationWarning")
@pytest.mark.parametrize("design", DESIGNS)
def test_eqc_calibrate_modified_result_leaves_next_call_unchanged(design):
    def calibrate(target):
        return irtsim.eqc_calibrate(target, 25, "2pl", **design, seed=42)

    def compute_outputs():
        result = calibrate(0.8)
        data = irtsim.simulate_response_data(result, 3, seed=1)
        return result.c_star, result.rho_bar, result.scan.rho_range, data.theta.tolist()

    expected = compute_outputs()
    overwrite_arrays(calibrate(0.7), {})
    assert compute_outputs() == expected


def test_eqc_calibrate_new_process_gives_same_scale():
    call = "irtsim.eqc_calibrate(0.8, 25, '2pl', M=500, check_population=False, seed=42).c_star"
    output = subprocess.check_output([sys.executable, "-c", f"import irtsim; print({call})"])
    assert float(output) == pytest.approx(eval(call), rel=1e-12)
