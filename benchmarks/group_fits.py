"""Slope priors, multiple groups and the likelihood-ratio test of DIF, against mirt's defaults."""

import irtsim
from benchmarks import analyses
from benchmarks.cases import Case
from irtsim.fit import compute_likelihood_ratio_dif

R_LOAD = "suppressMessages(library(mirt))"
R_SETUP = f"""{analyses.R_SETUP}
d <- two_groups(1000, 30); x <- d$x; colnames(x) <- paste0("item", 1:30)
with_prior <- mirt.model("F = 1-30\\nPRIOR = (1-30, a1, lnorm, 0, 0.5)")
fit_groups <- function() multipleGroup(x, 1, factor(d$g), verbose=FALSE,
  invariance=c(colnames(x), "free_means", "free_var"))
"""


def build_mirt_cases():
    """Both sides of the DIF case include the fit in which all items are equal."""
    responses, focal = analyses.simulate_two_groups(1000, 30)
    yield Case(
        "2PL with a slope prior, 1,000 x 30",
        lambda seed: irtsim.fit_irt(responses, "2pl", slope_prior=(0, 0.5)),
        r='mirt(x, with_prior, "2PL", verbose=FALSE)',
        target=100,
    )
    yield Case(
        "Two groups, all items anchored, 1,000 x 30",
        lambda seed: irtsim.fit_irt(responses, "2pl", groups=focal),
        r="fit_groups()",
        target=150,
    )
    yield Case(
        "Likelihood-ratio DIF tests, 1,000 x 30",
        lambda seed: compute_likelihood_ratio_dif(responses, "2pl", focal),
        r='DIF(fit_groups(), c("a1", "d"), scheme="drop", verbose=FALSE)',
        target=200,
    )
