"""Large sweeps through the workflow, on two cores: `python -m benchmarks.scale`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import run_python, run_study
from benchmarks.speed import print_table

_SHAPES = ["normal", "bimodal", "skew_pos", "uniform", "heavy_tail"]
_SAC = {"model": "2pl", "n_items": 40, "target_rho": 0.8, "n_iter": 1000, "M_per_iter": 1000}
_SAC_RUNS = 4_000
_SHARES = """
from irtsim import Estimate
def shares(data): return {"share": Estimate(data.responses.mean(axis=0), truth=0.5, se=0.2)}
"""


def build_sweep_study(name, n_targets):
    """500 designs at each of so many targets."""
    factors = {
        "model": ["2pl", "3pl"],
        "latent_shape": _SHAPES,
        "n_items": list(range(11, 61)),
        "target_rho": [round(0.5 + 0.4 * step / n_targets, 6) for step in range(n_targets)],
    }
    return {"name": name, "factors": factors}


def build_recovery_study(n_persons, replications):
    simulate = {"n_persons": n_persons, "replications": replications, "analyses": ["recovery"]}
    settings = {"model": "2pl", "n_items": 20, "target_rho": 0.8}
    return {"name": f"n{n_persons}x{replications}", "settings": settings, "simulate": simulate}


def build_many_rows_study(replications):
    """Ten cells, with an estimate for each of 100 items."""
    simulate = {"n_persons": 20, "replications": replications, "analyses": ["shares.py:shares"]}
    return {
        "name": f"rows{replications}",
        "settings": {"n_items": 100},
        "factors": {"target_rho": {"from": 0.81, "to": 0.9, "by": 0.01}},
        "simulate": simulate | {"seconds_per_replication": 3e-4},
    }


def time_studies(directory):
    Path(directory, "shares.py").write_text(_SHARES)
    yield run_study(directory, build_sweep_study("small", 20)).to_row(
        "10,000 EQC cells, to the report"
    )
    yield run_study(directory, build_sweep_study("large", 200)).to_row(
        "100,000 EQC cells, to the report", Target="240 s, 1 GB"
    )
    yield run_study(directory, build_sweep_study("large", 200)).to_row(
        "The same again, with nothing to do", Target="5 s"
    )
    yield run_study(directory, build_sweep_study("huge", 2000), "-n").to_row(
        "Dry run of 1,000,000 cells", Target="15 s"
    )
    for size in [(1000, 1000), (1000, 10_000), (10_000, 1000)]:
        name = "{:,} persons x {:,} replications".format(*size)
        yield run_study(directory, build_recovery_study(*size)).to_row(name)

    for replications in (1000, 10_000):
        yield run_study(directory, build_many_rows_study(replications)).to_row(
            f"{1000 * replications:,} replication rows"
        )

    arm = {"algorithm": "sac", "resample_items": False}
    content = {"name": "sac", "settings": _SAC, "forms": _SAC_RUNS, "calibrations": {"sac": arm}}
    calls = (
        f"import irtsim\nfor seed in range({_SAC_RUNS}):\n"
        f" try: irtsim.sac_calibrate(**{_SAC}, resample_items=False, seed=seed)\n"
        " except irtsim.InfeasibleTargetError: pass"
    )
    library_usage = run_python(directory, "-c", calls)
    workflow_usage = run_study(directory, content)
    yield library_usage.to_row(f"{_SAC_RUNS:,} SAC runs, as a loop over the library")
    yield workflow_usage.to_row(
        f"The same as a study: {workflow_usage.cpu / library_usage.cpu - 1:+.0%} CPU", Target="+15%"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print_table(list(time_studies(scratch)))
