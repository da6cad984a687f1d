"""The workloads of the further metrics and of polytomous items."""

from functools import partial

import irtsim
from benchmarks.cases import Case

R_LOAD = "stopifnot(requireNamespace('mirt'), requireNamespace('TAM'))"
R_SETUP = """
set.seed(1); a <- matrix(rlnorm(20, 0, 0.3)); b <- outer(rnorm(20), c(-1.5, -0.5, 0.5, 1.5), "+")
graded <- mirt::simdata(a, -a[, 1] * b, 1000, "graded")
credit <- mirt::simdata(a, cbind(0, t(apply(-a[, 1] * b, 1, cumsum))), 1000, "gpcm")
"""


def build_polytomous_cases():
    """20 items of 5 categories."""
    tests = {model: irtsim.fixed_scale(1, 20, model, seed=1) for model in ("grm", "gpcm")}
    data = {m: irtsim.simulate_response_data(t, 1000, seed=1).responses for m, t in tests.items()}
    yield Case(
        "GRM fit with EAP, 1,000 persons (mirt)",
        lambda seed: irtsim.fit_irt(data["grm"], "grm").eap,
        r='mirt::fscores(mirt::mirt(graded, 1, "graded", verbose=FALSE))',
        target=40,
    )
    yield Case(
        "GPCM fit with EAP, 1,000 persons (TAM)",
        lambda seed: irtsim.fit_irt(data["gpcm"], "gpcm").eap,
        r='TAM::tam.mml.2pl(credit, irtmodel="GPCM", verbose=FALSE)',
        target=10,
    )
    yield Case(
        "Graded responses, 100,000 persons (mirt)",
        lambda seed: irtsim.simulate_response_data(tests["grm"], 100_000, seed=seed),
        r='mirt::simdata(a, -a[, 1] * b, 100000, "graded")',
        target=10,
    )


def time_metrics(measure_seconds):
    """EQC's time for each metric, in ms and as a multiple of that for info on 40 2PL items."""

    def run_eqc(n_items, model, metric, seed):
        target = 0.4 if n_items == 8 else 0.8
        return irtsim.eqc_calibrate(target, n_items, model, reliability_metric=metric, seed=seed)

    baseline_seconds = measure_seconds(partial(run_eqc, 40, "2pl", "info"))
    designs = [(40, "2pl"), (40, "rasch"), (40, "3pl"), (20, "grm"), (20, "gpcm")]
    for n_items, model in [*designs, (8, "2pl"), (200, "2pl"), (200, "3pl")]:
        row = {"Items": f"{n_items} {model}"}
        for metric in ("info", "pointwise", "alpha", "sum", "eap", "wle"):
            seconds = measure_seconds(partial(run_eqc, n_items, model, metric))
            row[metric] = f"{1000 * seconds:.1f} ({seconds / baseline_seconds:.1f}x)"
        yield row
