"""The workloads of scenarios and analyses, each at its target's size, a small one and a large."""

import sys
from functools import partial
from pathlib import Path

import irtsim
from benchmarks.cases import Case
from irtsim.fit.dif import logistic_regression, mantel_haenszel, score_tables

sys.path.append(str(Path(__file__).parents[1] / "workflow/exhibits/paper"))
from crossed_logistic import fit_both_models

GROUPS = {"reference": {}, "focal": {}}
R_LOAD = "stopifnot(requireNamespace('TAM'), requireNamespace('lme4'))"
R_SETUP = """
made <- list()
two_groups <- function(n, k, slope=rlnorm(k, 0, 0.3), spread=0) {
  key <- paste(n, k, spread)
  if (is.null(made[[key]])) {
    set.seed(1); g <- rep(0:1, each=n / 2)
    logits <- t(slope * t(outer(rnorm(n), rnorm(k), "-"))) + outer(g, rnorm(k, 0, spread))
    made[[key]] <<- list(x=1L * (runif(n * k) < plogis(logits)), g=g)
  }
  made[[key]]
}
regression <- function(d) TAM::tam.mml.2pl(d$x, Y=cbind(g=d$g), verbose=FALSE)
mh <- function(d) {
  total <- rowSums(d$x); kept <- table(total)[as.character(total)] > 1
  apply(d$x[kept, ], 2, function(y) mantelhaen.test(d$g[kept], y, total[kept])$p.value)
}
logistic <- function(d) {
  total <- rowSums(d$x); design <- cbind(1, total, d$g, total * d$g)
  apply(d$x, 2, function(y) sapply(2:4, function(k)
    glm.fit(design[, 1:k], y, family=binomial())$deviance))
}
crossed <- function(d) {
  long <- data.frame(y=c(d$x), p=factor(row(d$x)), i=factor(col(d$x)), g=d$g[row(d$x)])
  lme4::glmer(y ~ g + (1 | p) + (1 + g | i), long, binomial,
    control=lme4::glmerControl(optimizer="bobyqa", calc.derivs=FALSE))
}
"""


def simulate_two_groups(n_persons, n_items, model="2pl", c=1, **scenario):
    test = irtsim.fixed_scale(c, n_items, model, seed=1)
    data = irtsim.simulate_response_data(test, n_persons, seed=1, groups=GROUPS, **scenario)
    return data.responses, data.group == "focal"


def _fit_latent_regression(responses, focal):
    return irtsim.fit_irt(responses, "2pl", covariates=focal).coefficients_se


def _run_mantel_haenszel(*data):
    return mantel_haenszel(score_tables(*data))


def _run_logistic_regression(*data):
    return logistic_regression(score_tables(*data))


def _call_without_seed(function, data, seed):
    return function(*data)


def build_analysis_cases():
    """Our crossed fit is of both models, since one starts the other. lme4's is of the larger."""
    workloads = [
        (
            "Latent regression",
            _fit_latent_regression,
            "regression",
            8,
            [(1000, 20), (200, 10), (20_000, 40)],
        ),
        (
            "Mantel-Haenszel",
            _run_mantel_haenszel,
            "mh",
            200,
            [(2000, 40), (200, 10), (20_000, 100)],
        ),
        (
            "Logistic DIF",
            _run_logistic_regression,
            "logistic",
            50,
            [(2000, 40), (200, 10), (20_000, 100)],
        ),
        ("Crossed logistic", fit_both_models, "crossed", 120, [(500, 20), (100, 10), (1000, 40)]),
    ]
    for name, function, r_function, target, sizes in workloads:
        trial = {"model": "rasch", "c": 1.7, "dif": {"sd": 0.4, "scale": "logit"}}
        design, r_design = (trial, ", 1.7, 0.4") if function is fit_both_models else ({}, "")
        for n_persons, n_items in sizes:
            yield Case(
                f"{name}, {n_persons:,} x {n_items}",
                partial(
                    _call_without_seed, function, simulate_two_groups(n_persons, n_items, **design)
                ),
                r=f"{r_function}(two_groups({n_persons}, {n_items}{r_design}))",
                target=target if (n_persons, n_items) == sizes[0] else None,
            )
