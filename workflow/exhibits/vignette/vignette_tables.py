"""Each of the vignette's tables under one preset, as {row: {quantity: value}}."""

import numpy as np

from irtsim import ItemBank, compute_rho_bar, compute_rho_tilde
from irtsim.populations import make_population
from irtsim.reliability import compute_population_indices
from irtsim.streams import RStream

PRESETS = ("published", "exact")


def select_runs(results, study, preset, arm, **levels):
    """Return the calibrations of one arm, each as a dict."""
    rows = results.table("calibrations", study=study, preset=preset, arm=arm, **levels)
    return rows.to_dict("records")


def get_eqc_root(results, preset):
    return select_runs(results, "replication", preset, "eqc")[0]["c_star"]


def tabulate_kernel(_results, preset):
    stream = RStream(1)
    theta, beta, large_sample = (stream.normal((size,)) for size in (1000, 20, 10_000))
    slopes = np.ones_like(beta)
    if preset == "published":
        test = (1, theta, beta, slopes)
        tilde = compute_rho_tilde(*test)
        bar = compute_rho_bar(*test)
        bar_fixed = compute_rho_bar(*test, theta_var=large_sample.var(ddof=1))
        tilde_guessing = compute_rho_tilde(*test, guessing=0.2)
    else:
        population = make_population("normal")
        tilde, _, bar = compute_population_indices(population, ItemBank(beta))
        bar_fixed = bar  # The population's variance is always the fixed one.
        tilde_guessing = compute_population_indices(population, ItemBank(beta, guessing=0.2))[0]
    return {
        "default": {"rho_bar": bar, "rho_tilde": tilde},
        "theta_var_fixed": {"rho_bar": bar_fixed},
        "guessing_0.20": {"rho_tilde": tilde_guessing},
    }


def tabulate_step_decay(results, preset):
    return {
        f"gamma={float(run['step_params.gamma'])}": {
            **_select_fields(run, "c_star", "achieved_rho", "population_rho"),
            "achieved_gap": run["achieved_rho"] - run["target_rho"],
            "status": run["calibration_status"],
        }
        for run in select_runs(results, "step_decay", preset, "sac")
    }


def tabulate_starts(results, preset):
    runs = [
        *select_runs(results, "targets", preset, "sac", target_rho=0.8),
        *select_runs(results, "cold_starts", preset, ["apc", "user"]),
    ]
    (eqc,) = select_runs(results, "replication", preset, "eqc")
    return {"eqc": _select_fields(eqc, "c_star", "population_rho")} | {
        run["init_method"]: {
            **_select_fields(run, "c_star", "population_rho"),
            "c_init": run["c_start"],
        }
        for run in runs
    }


def tabulate_diagnostics(results, preset):
    (run,) = select_runs(results, "m_per_iter", preset, "sac", M_per_iter=1000)
    verdict = _select_fields(run, "converged", "calibration_status", "status_flags")
    drift = _select_fields(run, "mean_first_half", "mean_second_half", "sd_post_burn")
    bounds = {name: name in run["status_flags"] for name in ("hit_lower_bound", "hit_upper_bound")}
    return {run["init_method"]: verdict | drift | bounds}


def tabulate_comparison(results, preset):
    pairs = results.table("comparisons", study="m_per_iter", preset=preset, M_per_iter=1000)
    quantities = ("c_eqc", "c_sac", "diff_abs", "diff_pct", "agreement")
    return {"target=0.80": _select_fields(pairs.iloc[0], *quantities)}


def tabulate_replication(results, preset):
    row = results.table("sac_replication", study="replication", preset=preset).iloc[0]
    spread = (f"{statistic}_c_star" for statistic in ("mean", "sd", "min", "max"))
    return {f"{row['n_runs']}_runs": _select_fields(row, *spread, "c_eqc", "abs_mean_minus_eqc")}


def tabulate_targets(results, preset):
    return {
        f"target={pair['target_rho']:.2f}": {
            **_select_fields(pair, "c_eqc", "c_sac", "diff_abs"),
            "agree": pair["agreement"],
        }
        for pair in results.table("comparisons", study="targets", preset=preset).to_dict("records")
    }


def tabulate_m_per_iter(results, preset):
    return {
        f"M={run['M_per_iter']}": _select_fields(run, "c_star", "sd_post_burn", "converged")
        for run in select_runs(results, "m_per_iter", preset, "sac")
    }


def _select_fields(row, *names):
    return {name: row[name] for name in names}


TABLES = {
    "kernel": tabulate_kernel,
    "step_decay": tabulate_step_decay,
    "init": tabulate_starts,
    "diagnostics": tabulate_diagnostics,
    "comparison": tabulate_comparison,
    "replication": tabulate_replication,
    "targets": tabulate_targets,
    "m_per_iter": tabulate_m_per_iter,
}
