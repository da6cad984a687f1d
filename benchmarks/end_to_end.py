"""Whole studies, beside a bare Snakemake run and beside SimDesign with TAM.

The cost of one more replication is the difference between a short run and a long one.
"""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import irtsim
from benchmarks.analyses import GROUPS
from benchmarks.processes import run_python, run_study

_BARE = 'rule one:\n    output: "made"\n    run: open(output[0], "w").close()\n'
_SIMDESIGN = """
suppressMessages(library(SimDesign)); set.seed(1)
a <- c({a}); b <- c({b})
generate <- function(condition, fixed_objects) {{
  logits <- t(a * t(outer(rnorm(condition$n), b, "-")))
  1L * (runif(length(logits)) < plogis(logits))
}}
analyse <- function(condition, dat, fixed_objects) {{
  fit <- TAM::tam.mml.2pl(dat, verbose=FALSE); wle <- TAM::tam.wle(fit, progress=FALSE)
  c(a=fit$item_irt$alpha, b=fit$item_irt$beta, eap=fit$EAP.rel, wle=wle$WLE.rel[1])
}}
summarise <- function(condition, results, fixed_objects) colMeans(results)
invisible(runSimulation(createDesign(n=c({n})), {replications}, generate, analyse, summarise,
  verbose=FALSE, save=FALSE))
"""
_RUN_R = "import subprocess; subprocess.run(['Rscript', 'peer.R'], check=True)"
_DIF_SCENARIO = {"groups": GROUPS, "dif": {"items": 0.2, "difficulty": 0.5}}
_FEATURES = {
    "no analysis but the sum": {"analyses": ["total.py:total"]},
    "the same in R (2 ms more)": {"analyses": ["total.R:total"]},
    "groups, DIF and missing data": _DIF_SCENARIO
    | {"missing": {"mcar": 0.2}, "analyses": ["total.py:total"]},
    "dif": _DIF_SCENARIO | {"analyses": ["dif"]},
    "group_difference": _DIF_SCENARIO | {"analyses": ["group_difference"]},
}


def run_simulation(directory, n_items, n_persons, replications, **simulate):
    shutil.rmtree(Path(directory, "results"), ignore_errors=True)
    settings = {"model": "2pl", "n_items": n_items, "target_rho": 0.7}
    simulate |= {"n_persons": n_persons, "replications": replications}
    return run_study(directory, {"name": "whole", "settings": settings, "simulate": simulate})


def time_fixed_cost(directory):
    Path(directory, "bare.smk").write_text(_BARE)
    bare = ["-m", "snakemake", "--snakefile", "bare.smk", "--cores", 2, "--forceall"]

    def run_calibration():
        shutil.rmtree(Path(directory, "results"), ignore_errors=True)
        return run_study(directory, {"name": "one", "settings": {"n_items": 20, "target_rho": 0.8}})

    rounds = [
        (
            run_python(directory, *bare),
            run_calibration(),
            run_simulation(directory, 20, 500, 10, analyses=["recovery"]),
        )
        for _ in range(5)
    ]
    baseline, *study_usages = (sorted(usages)[2] for usages in zip(*rounds, strict=True))
    yield baseline.to_row("A one-rule Snakefile")
    for usage, name in zip(
        study_usages, ("A one-cell study", "With ten replications"), strict=True
    ):
        yield usage.to_row(f"{name}: {usage.wall / baseline.wall:.1f} times as long (3)")


def run_simdesign(directory, n_items, n_persons, replications):
    """Time SimDesign on a test calibrated to the same target as in `run_simulation`."""
    items = irtsim.eqc_calibrate(0.7, n_items, "2pl", seed=1).items
    vectors = {"a": items.slope, "b": items.beta, "n": n_persons}
    sizes = {name: ", ".join(map(str, values)) for name, values in vectors.items()}
    Path(directory, "peer.R").write_text(_SIMDESIGN.format(**sizes, replications=replications))
    return run_python(directory, "-c", _RUN_R)


def time_recovery(directory, has_peer):
    """Our long run has 20 times as many replications as R's, so that both last about as long."""
    for n_items, n_persons, short in [(30, [500, 1000], 100), (10, [100], 300), (60, [5000], 15)]:
        short_run, long_run = (
            run_simulation(directory, n_items, n_persons, count, analyses=["recovery"])
            for count in (short, 20 * short)
        )
        seconds = (long_run.cpu - short_run.cpu) / (19 * short * len(n_persons))
        row = {"recovery": f"{n_items} items, {n_persons}", "Replications": short * len(n_persons)}
        row |= {"CPU s": f"{short_run.cpu:.1f}", "One more, ms": f"{1000 * seconds:.2f}"}
        if has_peer:
            peer_short, peer_long = (
                run_simdesign(directory, n_items, n_persons, count) for count in (2, short)
            )
            peer_seconds = (peer_long.cpu - peer_short.cpu) / ((short - 2) * len(n_persons))
            row |= {
                "SimDesign, CPU s": f"{peer_long.cpu:.1f}",
                "Its ms": f"{1000 * peer_seconds:.0f}",
            }
            row |= {"One more (25x)": f"{peer_seconds / seconds:.1f}x"}
        yield row


def time_features(directory):
    Path(directory, "total.py").write_text(
        "total = lambda data: {'sum': (data.responses == 1).sum()}\n"
    )
    Path(directory, "total.R").write_text(
        "total <- function(data) list(sum = sum(data$responses == 1))\n"
    )
    for name, simulate in _FEATURES.items():
        if ".R:" in simulate["analyses"][0] and not shutil.which("Rscript"):
            continue
        row = {"CPU ms for one more": name}
        for n_persons, n_items, count in [(1000, 40, 4000), (20_000, 100, 200)]:
            short_run, long_run = (
                run_simulation(directory, n_items, n_persons, replications, **simulate)
                for replications in (2, count + 2)
            )
            row[f"{n_persons:,} x {n_items}"] = (
                f"{1000 * (long_run.cpu - short_run.cpu) / count:.2f}"
            )
        yield row


def iter_tables():
    load = ["Rscript", "-e", "library(SimDesign); library(TAM)"]
    has_peer = shutil.which("Rscript") and not subprocess.run(load, capture_output=True).returncode
    with TemporaryDirectory() as directory:
        yield "fixed_cost", time_fixed_cost(directory)
        yield "recovery", time_recovery(directory, has_peer)
        yield "features", time_features(directory)
