"""The tables of the nodes, steps, sampling and recovery studies, and the worked example.

Each function yields (row, {quantity: Measure}) under the paper's names.
"""

import itertools

import numpy as np
from paper_bands import Measure, Resampled, to_indicators
from paper_runs import MODEL_PAIRS, RECOVERY_CELL, select_arm
from scipy.special import bdtr

from irtsim import ItemBank
from irtsim.reliability import compute_sample_indices
from irtsim.streams import RStream

EXAMPLE_SEED, EXAMPLE_DRAWS = 20260827, 200_000
# Column: its name in the paper's table of distances, and in Table A.1.
INDICES = {
    "nodes_rho_tilde": ("rho-tilde", "rho_tilde"),
    "nodes_rho_psd": ("rho-PSD", "rho_psd"),
    "nodes_rho_bar": ("w-bar", "w_bar"),
}
# The index that each fitted reliability is held to estimate, which the others are set against.
COUNTERPARTS = {"EAP": "nodes_rho_psd", "WLE": "nodes_rho_bar"}


def summarise_nodes(runs):
    for size, size_rows in runs.groupby("M"):
        sample = Resampled(size_rows, ["cell"])
        error = sample["holdout_error"]
        yield (
            f"M={size}",
            {
                "holdout_mae": sample.mean(abs(error)),
                "holdout_sd": sample.sd(error),
                "solver_residual": Measure(
                    size_rows["delta"].abs().max(), size_rows["delta"].count()
                ),
                "sd_c_star": Measure(
                    size_rows.groupby("cell")["c_star"].std().mean(), len(size_rows)
                ),
            },
        )


def summarise_steps(runs):
    rows = select_arm(runs, "sac_cold", c_eqc=("eqc", "c_star"))
    for number, (tuning, tuning_rows) in enumerate(rows.groupby("tuning", sort=False), start=1):
        sample = Resampled(tuning_rows, ["cell"])
        gap = sample["c_star"] - sample["c_eqc"]
        delta = sample["delta"]
        change = "centre" if tuning == "default" else tuning.removeprefix("step_params.")
        yield (
            f"cfg{number:02} ({change})",
            {
                "c_bias": sample.mean(gap),
                "c_rmse": sample.rms(gap),
                "mean_delta": sample.mean(delta),
                "mae_delta": sample.mean(abs(delta)),
                "converged_rate": sample.share(sample["converged"]),
            },
        )


def summarise_sampling(forms):
    for size, size_rows in forms.groupby("n_persons"):
        sample = Resampled(size_rows, MODEL_PAIRS)
        yield (
            f"N={size}",
            {
                "median_tilde_sd": sample.quantile(sample["sd"]),
                "median_bias": sample.quantile(sample["bias"]),
                "median_95_range": sample.quantile(sample["q975"] - sample["q025"]),
                "median_sd_over_root_n_law": sample.quantile(sample["sd_ratio"]),
            },
        )


def summarise_separation(cells):
    sample = Resampled(cells, RECOVERY_CELL)
    for score, (index, (name, _)) in itertools.product(COUNTERPARTS, INDICES.items()):
        yield (
            f"{score} vs {name}",
            {"median_abs": sample.quantile(_compute_distance(sample, score, index))},
        )


def summarise_correspondence(cells):
    sample = Resampled(cells, RECOVERY_CELL)
    for score, second in COUNTERPARTS.items():
        for first in (index for index in INDICES if index != second):
            advantage = _compute_distance(sample, score, first) - _compute_distance(
                sample, score, second
            )
            against, favouring = (
                sample.count(to_indicators(wins, advantage))
                for wins in (advantage < 0, advantage > 0)
            )
            yield (
                f"{score}; {INDICES[first][1]} vs {INDICES[second][1]}",
                {
                    "n_favouring_first": against,
                    "n_favouring_second": favouring,
                    "median_difference": sample.quantile(advantage),
                    "sign_test_p": Measure(
                        compute_sign_test(against.value, favouring.value), against.n
                    ),
                },
            )


def compute_sign_test(losses, wins):
    return min(1.0, 2 * float(bdtr(min(losses, wins), int(losses + wins), 0.5)))


def _compute_distance(sample, score, index):
    return abs(sample[f"{score.lower()}_reliability"] - sample[index])


def read_example_form(results):
    items = results.table("items", study="example")
    return ItemBank(items["beta"], items["lambda_base"])


def summarise_example(run, form):
    theta = RStream(EXAMPLE_SEED).normal((EXAMPLE_DRAWS,))
    theta = (theta - theta.mean()) / theta.std(ddof=1)
    indices = compute_sample_indices(theta, form.scaled(run["c_star"]))
    values = {name: run[name] for name in ("c_star", "achieved_rho")}
    values |= dict(zip(("rho_tilde", "rho_psd", "w_bar"), np.array(indices), strict=True))
    row = f"2pl; {run['n_items']} items; target={run['target_rho']}"
    yield row, {name: Measure(float(value), 1) for name, value in values.items()}
