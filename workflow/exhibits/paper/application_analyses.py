"""What the application studies of Lee (2026) do with each data set."""

import math

import numpy as np
from crossed_logistic import fit_both_models
from scipy.special import stdtr

from irtsim import Estimate, compute_rho_tilde, fit_irt
from irtsim.fit.dif import logistic_regression, mantel_haenszel, purified, score_tables

ALPHA = 0.05


def dif(data):
    """Count tests and rejections, on the planted items and on the others."""
    focal = data.group == "focal"
    planted = data.dif_items

    def run_mh_test(anchors):
        tables = score_tables(data.responses, focal, anchors=anchors, rest=True, band=3)
        result = mantel_haenszel(tables)
        # R refuses a table with one stratum, and the paper counts that as a failure.
        is_complete_stratum = (tables.sum(axis=2).min(axis=2) > 0) & (
            tables.sum(axis=3).min(axis=2) > 0
        )
        return result._replace(
            p_value=np.where(is_complete_stratum.sum(axis=1) > 1, result.p_value, np.nan)
        )

    tests = {"mh": run_mh_test(None)}
    if data.cell["variant"] == "baseline":
        tests["purified"] = purified(
            lambda anchors: tests["mh"] if anchors is None else run_mh_test(anchors), 1
        )
        if data.cell["planted"]:
            tables = score_tables(data.responses, focal, rest=True)
            tests["lr"] = logistic_regression(tables)["uniform"]
    counts = {
        method: {
            f"{name}_{outcome}": int(is_counted[items].sum())
            for name, items in (("planted", planted), ("other", ~planted))
            for outcome, is_counted in (("rejected", p < ALPHA), ("tested", ~np.isnan(p)))
        }
        for method, (*_, p) in tests.items()
    }
    difficulty_shift = data.group_items["focal"].beta - data.items.beta
    counts["mh"]["logit_shift"] = (data.items.slope * difficulty_shift)[planted].mean()
    return counts


def treatment(data):
    """Fit the Constant and the Varying model, and test whether the effect varies over items."""
    constant, varying = fit_both_models(data.responses, data.group == "treated")
    shift = data.scenario.dif
    truth = -shift.difficulty * (data.items.slope[0] if shift.scale == "theta" else 1)
    results = {
        name: {
            "effect": Estimate(
                fit.effect, truth, fit.se, math.erfc(abs(fit.effect / fit.se) / 2**0.5)
            )
        }
        for name, fit in (("Constant", constant), ("Varying", varying))
    }
    deviance_drop = max(constant.deviance - varying.deviance, 0.0)
    p_two_df = math.exp(-deviance_drop / 2)
    p_one_df = math.erfc(math.sqrt(deviance_drop / 2))
    results["Varying"]["variation"] = Estimate(deviance_drop, p_value=p_two_df)
    results["Varying"]["variation_mixture"] = Estimate(
        deviance_drop, p_value=(p_one_df + p_two_df) / 2
    )
    return results


def scores(data):
    """Welch's test of three scores, and their difference in the reference group's SDs."""
    fit = fit_irt(data.responses, "2pl")
    focal = data.group == "focal"
    if (~fit.constant_items).sum() < 5:
        raise ValueError("fewer than five items vary")
    results = {}
    for name, score in (("EAP", fit.eap), ("sum", data.responses.sum(axis=1)), ("WLE", fit.wle)):
        groups = score[~focal], score[focal]
        errors = np.array([group_scores.var(ddof=1) / len(group_scores) for group_scores in groups])
        df = (
            errors.sum() ** 2
            / (errors**2 / [len(group_scores) - 1 for group_scores in groups]).sum()
        )
        difference = groups[1].mean() - groups[0].mean()
        p_value = 2 * stdtr(df, -abs(difference) / math.sqrt(errors.sum()))
        d_hat = Estimate(difference / groups[0].std(ddof=1), data.cell["delta"], p_value=p_value)
        results[name] = {"d_hat": d_hat}
    return results


def reliability_gap(data):
    """The reference group's reliability less the focal one's, each with its sample's variance."""
    reference_rho, focal_rho = (
        compute_rho_tilde(1.0, data.theta[data.group == name], data.items)
        for name in ("reference", "focal")
    )
    return {"rho_gap": reference_rho - focal_rho}
