"""The tables of the feasibility, calibration and superpopulation studies.

Each function takes a study's runs, and yields (row, {quantity: Measure}) under the paper's names.
"""

import itertools

import numpy as np
from paper_bands import (
    Resampled,
    compute_covariance,
    compute_mean,
    compute_quantile,
    divide_or_nan,
    measure_extreme,
    select_where,
    to_indicators,
)
from paper_runs import MODEL_PAIRS, mask_failures, select_arm

ARMS = {
    "eqc": "EQC",
    "sac_info": "SAC (rho-tilde)",
    "sac_msem": "SAC (w-bar)",
    "sac_super": "SAC (superpopulation)",
}
QUARTILES = ("Q1 narrowest", "Q2", "Q3", "Q4 widest")


def count_unreachable(runs):
    rows = runs.assign(
        tilde=runs["info_status"] != "feasible",
        wbar=(runs["msem_status"] != "feasible").where(runs["msem_status"] != "undefined"),
    )
    for target, target_rows in rows.groupby("target_rho"):
        sample = Resampled(target_rows, MODEL_PAIRS)
        counts = {f"{name}_unreachable": sample.count(sample[name]) for name in ("tilde", "wbar")}
        yield f"target={target}", counts


def count_statuses(runs):
    for arm in ("eqc", "sac_info", "sac_msem"):
        for target, target_rows in select_arm(runs, arm).groupby("target_rho"):
            sample = Resampled(target_rows, MODEL_PAIRS)
            solved, unreachable = sample["solved"], sample["unreachable"]
            counts = {"solved": solved, "unreachable": unreachable}
            counts["failed_otherwise"] = 1 - solved - unreachable
            yield f"{arm}; target={target}", {f"n_{k}": sample.count(v) for k, v in counts.items()}


def summarise_accuracy(runs, arms=("eqc", "sac_info", "sac_msem")):
    for arm in arms:
        rows = mask_failures(select_arm(runs, arm))
        pools = [
            (f"; pool={pool}", pool_rows) for pool, pool_rows in rows.groupby("pool", sort=False)
        ]
        for suffix, subset in [("", rows), *(pools if arm != "eqc" else [])]:
            sample = Resampled(subset, MODEL_PAIRS)
            delta = sample["delta"]
            yield (
                ARMS[arm] + suffix,
                {
                    "n_ok": sample.count(sample["solved"]),
                    "mean_delta": sample.mean(delta),
                    "mae": sample.mean(abs(delta)),
                    "max_abs": measure_extreme(abs(delta[0]), largest=True),
                    "within_001": sample.share(to_indicators(abs(delta) <= 0.01, delta)),
                },
            )


def summarise_superpopulation_accuracy(runs):
    return summarise_accuracy(runs, ["sac_super"])


def compare_aggregations(runs):
    rows = mask_failures(select_arm(runs, "sac_super"))
    for pool, pool_rows in rows.groupby("pool", sort=False):
        sample = Resampled(pool_rows, MODEL_PAIRS)
        primary = sample["delta"]
        gap = select_where(
            ~np.isnan(primary), sample["achieved_rho"] - sample["mean_form_reliability"]
        )
        yield (
            f"pool={pool}",
            {
                "mean_delta_primary": sample.mean(primary),
                "mean_delta_descriptive": sample.mean(primary - gap),
                "median_jensen_gap": sample.quantile(gap),
                "p90_jensen_gap": sample.quantile(gap, 0.9),
            },
        )


def pair_scales(runs, arm, solved_by="sac_info"):
    """An arm's rows beside EQC's scale, in the requests that EQC and `solved_by` both solved."""
    rows = select_arm(runs, arm, c_eqc=("eqc", "c_star"), other_solved=(solved_by, "solved"))
    paired = (rows["other_solved"] == 1) & rows["c_eqc"].notna() & rows["c_star"].notna()
    return rows.assign(**{name: rows[name].where(paired) for name in ("c_eqc", "c_star", "delta")})


def regress_scales(runs):
    sample = Resampled(pair_scales(runs, "sac_info"), MODEL_PAIRS)
    eqc, sac = sample["c_eqc"], sample["c_star"]
    covariance = compute_covariance(eqc, sac)
    variance = compute_covariance(eqc, eqc)
    slope = divide_or_nan(covariance, variance)
    line = {
        "intercept": compute_mean(sac) - slope * compute_mean(eqc),
        "slope": slope,
        "r": divide_or_nan(covariance, np.sqrt(variance * compute_covariance(sac, sac))),
    }
    yield "SAC vs EQC multiplier", {name: sample.measure(v, sac) for name, v in line.items()}


def summarise_scale_agreement(rows):
    sample = Resampled(rows, MODEL_PAIRS)
    eqc, sac = sample["c_eqc"], sample["c_star"]
    return {
        "median_ratio_to_eqc": sample.quantile(sac / eqc),
        "q10": sample.quantile(sac / eqc, 0.1),
        "q90": sample.quantile(sac / eqc, 0.9),
        "median_abs_dev": sample.quantile(abs(sac - eqc)),
        "within_5_percent": sample.share(to_indicators(abs(sac / eqc - 1) < 0.05, sac)),
        "achieved_reliability_mae": sample.mean(abs(sample["delta"])),
    }


def compare_starts(runs):
    # The paper's n is the same for both starts, so cold runs count whatever their status.
    for start, arm in (("cold", "sac_cold"), ("warm", "sac_info")):
        yield start, summarise_scale_agreement(pair_scales(runs, arm))


def summarise_index_gaps(runs):
    sample = Resampled(select_arm(runs, "eqc"), MODEL_PAIRS)
    for index, column in (("rho_pw", "pointwise_gap"), ("w_bar", "width")):
        gap = sample[column]
        yield (
            f"rho_tilde - {index}",
            {"median_gap": sample.quantile(gap), "p90_gap": sample.quantile(gap, 0.9)},
        )


def summarise_sandwich(runs):
    sample = Resampled(select_arm(runs, "eqc"), MODEL_PAIRS)
    upper, width = sample["pointwise_gap"], sample["width"]
    narrower = np.fmin(upper[0], width[0] - upper[0])
    yield (
        "all",
        {
            "min_gap": measure_extreme(narrower, largest=False),
            "median_width": sample.quantile(width),
        },
    )


def compare_variance_conventions(runs):
    for shape, shape_rows in select_arm(runs, "eqc").groupby("latent_shape"):
        sample = Resampled(shape_rows, MODEL_PAIRS)
        shift = abs(sample["nodes_rho_tilde"] - sample["achieved_rho"])
        yield shape, {"median_abs_shift": sample.quantile(shift)}


def summarise_metric_gap(runs):
    rows = mask_failures(
        select_arm(runs, "sac_msem", c_eqc=("eqc", "c_star"), width=("eqc", "width"))
    )
    sample = Resampled(rows, MODEL_PAIRS)
    gaps = sample["c_star"] - sample["c_eqc"]
    widths = select_where(~np.isnan(gaps), sample["width"])
    cuts = [-np.inf, *(compute_quantile(widths, p)[:, None] for p in (0.25, 0.5, 0.75)), np.inf]
    groups = dict(zip(QUARTILES, itertools.pairwise(cuts), strict=True))
    for name, (low, high) in (groups | {"all": (-np.inf, np.inf)}).items():
        inside = (low < widths) & (widths <= high)
        gap = select_where(inside, gaps)
        yield (
            name,
            {
                "median_sandwich_width": sample.quantile(select_where(inside, widths)),
                "median_c_gap": sample.quantile(gap),
                "share_gap_nonneg": sample.share(to_indicators(gap >= 0, gap)),
            },
        )


def compute_scale_ratios(runs):
    # The paper has at most 96 ratios, one for each shape, length and target: pools are averaged.
    matched = ["n_items", "target_rho", "latent_shape", "model"]
    scales = select_arm(runs, "eqc").groupby(matched)["c_star"].mean().unstack("model")
    if "2pl" not in scales:
        return
    sample = Resampled(scales.reset_index(), matched[:2])
    points = {"median_ratio": 0.5, "q25_ratio": 0.25, "q75_ratio": 0.75}
    for model in scales.columns.drop("2pl"):
        ratios = sample[model] / sample["2pl"]
        yield model, {name: sample.quantile(ratios, p) for name, p in points.items()}
