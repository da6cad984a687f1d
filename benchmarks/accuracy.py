"""Measure the accuracy claims of docs/method.md: `python -m benchmarks.accuracy [designs]`."""

import sys
import warnings

import numpy as np
from scipy.special import expit
from scipy.stats import norm

import irtsim
from benchmarks import score_reference
from benchmarks.designs import compute_reference_rho, draw_design
from benchmarks.reference import Law, is_msem_infinite


def calibrate_designs(calibrate, designs):
    """Each feasible design with its result, or with None if the calibration failed."""
    for design in designs:
        try:
            yield design, calibrate(design)
        except irtsim.InfeasibleTargetError:
            continue
        except irtsim.IrtsimError:
            yield design, None


def run_eqc(design):
    return irtsim.eqc_calibrate(**design)


def run_fixed_form_sac(design):
    start = np.exp(np.random.default_rng(design["seed"]).uniform(np.log(0.05), np.log(20)))
    return irtsim.sac_calibrate(**design, resample_items=False, c_init=start)


def compute_superpopulation_rho(result, design, n_forms=None):
    """The mean reliability of new parametric forms, on a plain midpoint grid."""
    rng = np.random.default_rng([design["seed"], 1])
    size = design["n_items"]
    n_forms = n_forms or max(400, 100_000 // size)
    beta = rng.standard_normal((n_forms, size))
    score = norm.ppf((beta.argsort().argsort() + 0.5) / size)
    log_slope = 0.3 * (-0.3 * score + np.sqrt(0.91) * rng.standard_normal(beta.shape))
    slope = result.c_star * np.exp(log_slope * (design["model"] != "rasch"))
    beta = beta - beta.mean(axis=1, keepdims=True)
    g = 0.2 * (design["model"] == "3pl")
    population = design["latent_shape"], design["latent_params"]
    law = Law(*population)
    power = 1 if design["reliability_metric"] == "info" else -1
    theta, log_weights = _build_grid(law, result.c_star)
    rho = np.zeros(n_forms)
    for form, (a, b) in enumerate(zip(slope, beta, strict=True)):
        if power == 1 or not is_msem_infinite(a, np.full(size, g), *population):
            x = np.clip(a * (theta[:, None] - b), -300, 300)
            q = expit(x)
            values = (a**2 * (1 - g) * q * expit(-x) * (q / (g + (1 - g) * q))).sum(axis=1)
            mean = np.exp(log_weights + power * np.log(values)).sum()
            rho[form] = expit(np.log(law.variance) + power * np.log(mean))
    return rho.mean()


def _build_grid(law, c):
    """Nodes in θ, evenly spaced in asinh(x), in log x for a gamma, or in x if it is bounded."""
    count = int(120 * max(1, c))
    if law.support == (0.0, np.inf):
        edges = np.linspace(-3.2, 1.8, 3 * count)
        edges = np.sinh(edges) + 2 * (edges - 1.8) / 5 + np.log(law.landmarks[12] + 4)
        cuts = np.exp(edges)
    elif np.isfinite(law.support[1]):
        cuts = np.linspace(*law.support, count)
    else:
        cuts = 2 * np.sinh(np.linspace(-3.5, 3.5, 2 * count))
    # Two Gauss points in each cell.
    x = (cuts[:-1, None] + np.diff(cuts)[:, None] * (0.5 + np.array([-1, 1]) / 12**0.5)).ravel()
    return law.offset + law.factor * x, law.log_density(x) + np.log(np.diff(cuts) / 2).repeat(2)


def report_accuracy(name, runs, compute_truth):
    runs = list(runs)
    completed = [(design, result) for design, result in runs if result is not None]
    true_rho = np.array([compute_truth(result, design) for design, result in completed])
    gaps = np.abs(true_rho - [design["target_rho"] for design, _ in completed])
    ok = np.array([result.status == "ok" for _, result in completed])
    line = (
        f"{name}: {len(runs)} feasible, {len(runs) - ok.sum()} not ok; true gap of ok runs: "
        f"mean {gaps[ok].mean():.1e}, worst {gaps[ok].max():.1e}"
    )
    if all(result.achieved_se for _, result in completed):
        errors = np.array([result.achieved_rho for _, result in completed]) - true_rho
        z = errors / [result.achieved_se for _, result in completed]
        line += (
            f"; 95% interval covers {np.mean(np.abs(z) < 1.96):.1%}, error/SE has SD {z.std():.2f}"
        )
    print(line, flush=True)


def draw_short_design(seed, metric, models, lengths):
    """One of `draw_design`, made so short that the reference can list every pattern."""
    rng = np.random.default_rng([seed, 2])
    return draw_design(seed) | {
        "reliability_metric": metric,
        "model": str(rng.choice(models)),
        "n_items": int(rng.integers(*lengths)),
        "target_rho": rng.uniform(0.3, 0.85),
    }


def compute_reference_reliability(result, design):
    law = Law(design["latent_shape"], design["latent_params"])
    return score_reference.compute_reliability(result.metric, result.items, law)


def report_scores(n_designs):
    seeds = range(20_000, 20_000 + n_designs)
    for metric in ("pointwise", "alpha", "sum"):
        designs = [draw_design(seed) | {"reliability_metric": metric} for seed in seeds]
        compute_truth = (
            compute_fixed_form_rho if metric == "pointwise" else compute_reference_reliability
        )
        report_accuracy(f"EQC, {metric}", calibrate_designs(run_eqc, designs), compute_truth)
    for metric in ("eap", "wle"):
        # Above 12 items irtsim uses the sufficient statistic, and above 15 it samples patterns.
        designs = [draw_short_design(seed, metric, ["rasch", "2pl"], (10, 16)) for seed in seeds]
        report_accuracy(
            f"EQC, {metric}, no draws",
            calibrate_designs(run_eqc, designs),
            compute_reference_reliability,
        )
        designs = [draw_short_design(seed, metric, ["3pl"], (16, 17)) for seed in seeds]
        report_accuracy(
            f"EQC, {metric}, 3PL",
            calibrate_designs(run_eqc, designs[: n_designs // 2]),
            compute_reference_reliability,
        )
        designs = [draw_short_design(seed, metric, ["3pl"], (11, 15)) for seed in seeds]
        report_accuracy(
            f"SAC, {metric}, 3PL",
            calibrate_designs(run_fixed_form_sac, designs[: n_designs // 2]),
            compute_reference_reliability,
        )


def draw_polytomous_design(seed, metric):
    """Half of the partial-credit forms have many reversed steps."""
    rng = np.random.default_rng([seed, 3])
    design = draw_design(seed)
    design |= {
        "model": str(rng.choice(["grm", "gpcm", "pcm"])),
        "n_items": int(rng.integers(3, 25)),
    }
    design |= {"n_categories": int(rng.integers(3, 8))}
    design["item_params"] = {"threshold_params": {"sd": float(rng.choice([0.2, 1.5]))}}
    if metric in ("eap", "wle"):
        design |= {"n_items": 8 if design["model"] == "grm" else 7, "n_categories": 4}
        design["target_rho"] = rng.uniform(0.4, 0.9)
    return design | ({"reliability_metric": metric} if metric else {})


def report_polytomous(n_designs):
    seeds = range(30_000, 30_000 + n_designs)
    for metric in (None, "pointwise", "alpha", "sum"):
        designs = [draw_polytomous_design(seed, metric) for seed in seeds]
        name = f"polytomous, {metric or 'info and msem'}"
        report_accuracy(
            f"EQC, {name}", calibrate_designs(run_eqc, designs), compute_reference_reliability
        )
        if metric in (None, "alpha"):
            report_accuracy(
                f"SAC, {name}",
                calibrate_designs(run_fixed_form_sac, designs),
                compute_reference_reliability,
            )
    for metric in ("eap", "wle"):
        designs = [draw_polytomous_design(seed, metric) for seed in seeds[: n_designs // 2]]
        for graded in (False, True):
            model_designs = [design for design in designs if (design["model"] == "grm") == graded]
            name = "GRM" if graded else "GPCM and PCM"
            report_accuracy(
                f"EQC, {metric}, {name}",
                calibrate_designs(run_eqc, model_designs),
                compute_reference_reliability,
            )


def compute_fixed_form_rho(result, design):
    return compute_reference_rho(result.items, design)


def main(n_designs):
    warnings.simplefilter("ignore", irtsim.CalibrationWarning)
    designs = [draw_design(seed) for seed in range(10_000, 10_000 + n_designs)]

    report_accuracy(
        "EQC",
        calibrate_designs(run_eqc, designs),
        compute_fixed_form_rho,
    )
    report_accuracy(
        "SAC, fixed form", calibrate_designs(run_fixed_form_sac, designs), compute_fixed_form_rho
    )
    resampled = calibrate_designs(
        lambda design: irtsim.sac_calibrate(**design), designs[: n_designs // 5]
    )
    report_accuracy("SAC, superpopulation", resampled, compute_superpopulation_rho)
    report_scores(n_designs // 16)
    report_polytomous(n_designs // 16)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000)
