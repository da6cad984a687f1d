"""The library's work again, through the command line and the workflow."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import irtsim
from benchmarks.processes import run_cli, run_python, run_study

_DESIGN = "--target 0.8 --model 2pl --seed 1 --n-items"
_SAC = "--algorithm sac --set n_iter=1000 --set M_per_iter=1000"
_COMMANDS = {
    "calibrate, EQC": f"calibrate {_DESIGN} 40",
    "calibrate, EQC published": f"calibrate {_DESIGN} 40 --preset published --set M=20000",
    "calibrate, 500 items, skewed, msem": f"calibrate {_DESIGN} 500 --shape skew_pos --metric msem",
    "calibrate, an item table": "calibrate --target 0.8 --items items.csv",
    "calibrate, SAC fixed form": f"calibrate {_DESIGN} 40 {_SAC} --set resample_items=false",
    "calibrate, SAC fresh forms": f"calibrate {_DESIGN} 40 {_SAC}",
    "simulate, 100 persons": f"simulate {_DESIGN} 40 --n-persons 100 --out small",
    "simulate, 1,000,000 persons": f"simulate {_DESIGN} 40 --n-persons 1000000 --out large",
}
_SCENARIO = ["--groups={a: {}, b: {}}", "--dif={items: 0.2, sd: 1}", "--missing={mcar: 0.2}"]
_STEPS = {"algorithm": "sac", "n_iter": 1000, "M_per_iter": 1000, "reliability_metric": "info"}
# Each study repeats one row of the speed table, on so many forms.
_STUDIES = {
    "EQC": (5000, {}),
    "EQC published": (
        1000,
        {"calibrations": {"eqc": {"algorithm": "eqc", "preset": "published", "M": 20000}}},
    ),
    "SAC fixed form": (400, {"calibrations": {"sac": {**_STEPS, "resample_items": False}}}),
    "SAC fresh forms": (200, {"calibrations": {"sac": {**_STEPS, "forms_per_iter": 1}}}),
    "responses and 2PL fit, 1,000 persons": (
        1000,
        {"simulate": {"n_persons": 1000, "replications": 1, "analyses": ["recovery"]}},
    ),
}


def time_interfaces():
    with TemporaryDirectory() as directory:
        irtsim.write_items(
            Path(directory) / "items.csv", irtsim.sim_item_params(40, "3pl", seed=1).bank()
        )
        yield min(run_python(directory, "-c", "import irtsim") for _ in range(5)).to_row(
            "import irtsim"
        )
        for name, line in _COMMANDS.items():
            repeats = 3 if line.startswith("calibrate") else 1
            yield min(run_cli(directory, *line.split()) for _ in range(repeats)).to_row(
                f"irtsim {name}"
            )
        for size in (100, 1_000_000):
            line = f"simulate {_DESIGN} 40 --n-persons {size} --out groups{size}".split()
            yield run_cli(directory, *line, *_SCENARIO).to_row(
                f"irtsim simulate, a scenario, {size:,}"
            )
        for name in ("quickstart", "vignette"):
            yield run_cli(directory, "run", name, "--cores", 2).to_row(f"irtsim run {name}")
        for number, (name, (forms, extra)) in enumerate(_STUDIES.items()):
            settings = {"model": "2pl", "n_items": 40, "target_rho": 0.8}
            usage = run_study(
                directory, {"name": f"s{number}", "settings": settings, "forms": forms, **extra}
            )
            rows = pd.read_parquet(
                Path(directory) / "results" / f"s{number}" / "tables" / "calibrations.parquet"
            )
            per_form = {
                "CPU ms each": f"{1000 * usage.cpu / forms:.1f}",
                "Mean gap": f"{(rows.population_rho - 0.8).abs().mean():.0e}",
            }
            yield usage.to_row(f"workflow, {forms:,} x {name}", **per_form)
