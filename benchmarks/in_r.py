"""What R's programs print for data at a target of 0.8: `python -m benchmarks.in_r`.

It needs `Rscript`, with mirt and TAM. Each data set has 100,000 persons of normal ability.
"""

import subprocess
import tempfile

import irtsim
from benchmarks.speed import print_table
from irtsim.io import write_dataset

DESIGNS = {"rasch": 25, "2pl": 25, "3pl": 30, "grm": 10, "gpcm": 10}
FITS = """
x <- read.csv(file.path(directory, "responses.csv"))
type <- c(rasch="Rasch", `2pl`="2PL", `3pl`="3PL", grm="graded", gpcm="gpcm")[[model]]
by_mirt <- function() mirt::mirt(x, 1, type, verbose=FALSE)
by_tam <- function() switch(model, rasch=TAM::tam.mml(x, verbose=FALSE),
  TAM::tam.mml.2pl(x, irtmodel=toupper(model), verbose=FALSE))
"""
# The metric that was targeted, and the call that should give the target back.
CHECKS = {
    "alpha": ("alpha", "ncol(x) / (ncol(x) - 1) * (1 - sum(diag(cov(x))) / sum(cov(x)))"),
    "marginal_rxx": ("pointwise", "mirt::marginal_rxx(by_mirt())"),
    "empirical_rxx": ("eap", "mirt::empirical_rxx(mirt::fscores(by_mirt(), full.scores.SE=TRUE))"),
    "TAM's EAP": ("eap", "by_tam()$EAP.rel"),
    "TAM's WLE": ("wle", "TAM::tam.wle(by_tam(), progress=FALSE)$WLE.rel[1]"),
}


def compute_in_r(model, metric, call):
    test = irtsim.eqc_calibrate(0.8, DESIGNS[model], model, reliability_metric=metric, seed=1)
    data = irtsim.simulate_response_data(test, 100_000, seed=2)
    with tempfile.TemporaryDirectory() as directory:
        write_dataset(directory, data.responses, data.theta, data.items)
        code = f'directory <- commandArgs(TRUE); model <- "{model}"\n{FITS}\ncat("\\n", {call})'
        process = subprocess.run(
            ["Rscript", "-", directory], input=code, text=True, capture_output=True, check=True
        )
    return f"{float(process.stdout.split()[-1]):.3f}"


def build_row(model):
    in_tam = model not in ("3pl", "grm")
    checks = {name: check for name, check in CHECKS.items() if in_tam or "TAM" not in name}
    return {"Items": f"{DESIGNS[model]} {model}"} | {
        n: compute_in_r(model, *c) for n, c in checks.items()
    }


if __name__ == "__main__":
    print_table([build_row(model) for model in DESIGNS])
