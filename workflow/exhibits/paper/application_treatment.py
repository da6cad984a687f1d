"""Item-level treatment effects: at which reliabilities does ignoring them understate the SE?"""

import math

import numpy as np
import pandas as pd
from application_layout import build_line_plot, build_wide_table, to_tidy_frame
from paper_bands import (
    Resampled,
    Z,
    compute_covariance,
    compute_mean,
    make_banded_measure,
    measure_extreme,
    to_indicators,
)

ALPHA = 0.05
CONVENTIONS = {"theta_fixed": "treatment_theta", "logit_fixed": "treatment_logit"}
ROW_FIELDS = ["convention", "mean", "sd", "target", "model"]
LABELS = {"sd": "SD of the effects", "mean": "mean effect", "I": "Test length"}


def build_parts(registry, results):
    scales = results.table(
        "calibrations", ["target_rho", "c_star"], study="treatment_theta", effect=0, spread=0
    )
    yield registry.add_table(
        "treatment",
        "Table E.1",
        summarise_slopes(scales),
        "the common slope that gives each target.",
    )
    rows = {name: list(summarise_arm_a(results, name)) for name in CONVENTIONS}
    all_rows = [*rows["theta_fixed"], *rows["logit_fixed"]]
    for title in ("Table E.2", "Table E.3", "Table E.4", "Table E.6"):
        registry.add_rows("treatment", title, all_rows)
    rates, ratios = (
        to_tidy_frame(all_rows, ROW_FIELDS, name) for name in ("reject_rate", "se_ratio")
    )
    constant = rates.query("model == 'Constant'").drop(columns="model")
    ratios = ratios.query("model == 'Constant'").drop(columns="model")

    fixed = constant.query("convention == 'theta_fixed'")
    plotted = pd.concat(
        [
            fixed.query("mean == 0.4 and sd == 0").assign(rate="Power: mean 0.4, SD 0"),
            fixed.query("mean == 0 and sd == 0.4").assign(rate="Size: mean 0, SD 0.4"),
        ]
    )
    caption = "the Constant model's rejection rate, ± 1 SE. The dashed line is 0.05."
    yield build_line_plot(
        "Figure 7", plotted, ("target", "rate"), "Rejection rate", caption, reference=ALPHA
    )
    caption = "(A) the Constant model's mean SE over the SD of its estimates, ± 1 SE."
    yield build_line_plot(
        "Figure E.1",
        ratios.query("convention == 'theta_fixed'"),
        ("target", "sd", ("mean",)),
        "SE ratio",
        caption,
        reference=1,
        labels=LABELS,
        name="a",
    )
    detection = registry.add_rows("treatment", "Figure E.1", summarise_arm_b(results))
    detected = to_tidy_frame(detection, ["I", "sd", "target"], "detection_rate").astype({"I": int})
    caption = "(B) how often the effects' variation is detected, ± 1 SE."
    yield build_line_plot(
        "Figure E.1",
        detected,
        ("target", "I", ("sd",)),
        "Detection rate",
        caption,
        reference=ALPHA,
        labels=LABELS,
        name="b",
    )

    def tabulate_by_target(title, frame, caption):
        return build_wide_table(title, frame, "target", caption, "target {}")

    yield tabulate_by_target(
        "Table E.2",
        rates.query("convention == 'theta_fixed'").drop(columns="convention"),
        "both models' rejection rates, with the effects fixed on the ability scale.",
    )
    yield tabulate_by_target(
        "Table E.3",
        constant.query("convention == 'logit_fixed'").drop(columns="convention"),
        "the Constant model's, with the effects fixed in logits.",
    )
    paired = pd.concat([ratios.assign(figure="SE ratio"), constant.assign(figure="rejection rate")])
    yield tabulate_by_target(
        "Table E.4",
        paired.query("sd == 0.4").drop(columns="sd"),
        "the Constant model at an SD of 0.4.",
    )
    benchmark_rows = registry.add_rows(
        "treatment", "behind Table E.5", summarise_benchmark(results)
    )
    frames = (
        to_tidy_frame(benchmark_rows, ["mean", "sd", "model"], name).assign(figure=name)
        for name in ("reject_rate", "se_ratio", "sig_het_rate")
    )
    yield build_wide_table(
        "Table E.5",
        pd.concat(frames),
        "figure",
        "the benchmark, at a slope of 1.7: rejection rate, SE ratio, and detection of variation.",
    )
    yield tabulate_by_target(
        "Table E.6",
        paired.query("convention == 'theta_fixed' and target in (0.5, 0.9)").drop(
            columns="convention"
        ),
        "the Constant model at the lowest and highest targets.",
    )
    yield registry.add_table(
        "treatment",
        "Table E.6",
        decompose_detection(dict(detection)),
        "the rise in detection from 10 items at 0.8 to 40 at 0.94, and the parts due to each.",
        "table_e_6_split",
    )
    yield from describe_limitations(dict(benchmark_rows), results)


def read_fits(results, study, factors, quantity, **where):
    columns = [*factors, "method", "estimate", "se", "p_value"]
    rows = results.table(
        "replications", columns, study=study, quantity=quantity, status="ok", **where
    )
    return ((levels, Resampled(fits)) for levels, fits in rows.groupby([*factors, "method"]))


def measure_rejection_rate(sample):
    return sample.share(to_indicators(sample["p_value"] < ALPHA, sample["p_value"]))


def summarise_effect(sample):
    estimates = sample["estimate"]
    with np.errstate(divide="ignore"):
        ratio = compute_mean(sample["se"]) / np.sqrt(compute_covariance(estimates, estimates))
    return {
        "reject_rate": measure_rejection_rate(sample),
        "se_ratio": sample.measure(ratio, estimates),
    }


def summarise_slopes(scales):
    for target, target_scales in scales.groupby("target_rho"):
        sample = Resampled(target_scales)
        values = target_scales["c_star"].to_numpy()
        extremes = {
            f"disc_{end}": measure_extreme(values, largest=end == "max") for end in ("min", "max")
        }
        yield f"target={target}", {"disc_mean": sample.mean(sample["c_star"])} | extremes


def summarise_arm_a(results, convention):
    fits = read_fits(results, CONVENTIONS[convention], ["effect", "spread", "target_rho"], "effect")
    for (effect, spread, target, model), sample in fits:
        yield (
            f"{convention}; mean={effect:g}; sd={spread:g}; target={target}; {model}",
            summarise_effect(sample),
        )


def summarise_arm_b(results):
    fits = read_fits(
        results, "treatment_length", ["n_items", "spread", "target_rho"], "variation_mixture"
    )
    for (n_items, spread, target, _), sample in fits:
        yield (
            f"I={n_items}; sd={spread:g}; target={target}",
            {"detection_rate": measure_rejection_rate(sample)},
        )


def decompose_detection(rates):
    """Split the change in detection. The four corner cells are independent, so variances add."""
    weights = {
        "diagonal_change": [-1, 0, 0, 1],
        "item_attribution": [-0.5, 0.5, -0.5, 0.5],
        "reliability_attribution": [-0.5, -0.5, 0.5, 0.5],
    }
    for spread in (0.1, 0.2, 0.4):
        corners = [
            rates[f"I={n}; sd={spread}; target={target}"]["detection_rate"]
            for target in (0.8, 0.94)
            for n in (10, 40)
        ]
        values, errors = np.transpose([(corner.value, corner.se) for corner in corners])
        measures = {
            name: make_banded_measure(
                values @ coefficients, corners[0].n, math.hypot(*errors * coefficients)
            )
            for name, coefficients in weights.items()
        }
        yield f"resolved fits; sd={spread}", measures


def summarise_benchmark(results):
    factors = ["effect", "spread"]
    variation_rates = {
        levels: measure_rejection_rate(variation_sample)
        for levels, variation_sample in read_fits(
            results, "treatment_benchmark", factors, "variation"
        )
    }
    for levels, sample in read_fits(results, "treatment_benchmark", factors, "effect"):
        test = {"sig_het_rate": variation_rates[levels]} if levels in variation_rates else {}
        yield "mean={:g}; sd={:g}; {}".format(*levels), summarise_effect(sample) | test


def describe_limitations(benchmark_rows, results):
    size = benchmark_rows["mean=0; sd=0; Varying"]["sig_het_rate"].value
    power = benchmark_rows["mean=0.4; sd=0; Constant"]["reject_rate"].value
    studies = [name for name in results.studies if name.startswith("treatment")]
    attempted, failed = results.table("analysis_runs", study=studies)[
        ["n_attempted", "n_failed"]
    ].sum()
    yield (
        "Flaws of the paper's procedure. The conditions of one target and length share their "
        "forms, persons and uniforms, here as there, so their errors go together, and figures "
        "tend to leave their bands in groups. Arm B shares data sets with arm A where the grids "
        "meet. The test of variation on two degrees of freedom is cautious: its size is "
        f"{size:.3f}. The paper calls its test at a mean of 0.4 one-sided, but reports the "
        f"two-sided power, which here is {power:.2f}. It refitted or dropped boundary fits with 10 "
        f"items alone. We keep every boundary fit, and lost {failed:,} of {attempted:,} data sets."
    )


def explain_opposite_se_ratios(key, obtained, reference):
    """Where the Constant model is the true one, its SE ratio has a known value."""
    published = float(reference["published"])
    if key[2] != "se_ratio" or "sd=0;" not in key[1] or (obtained.value - 1) * (published - 1) > 0:
        return None
    obtained_z, published_z = (
        abs(value - 1) / obtained.se for value in (obtained.value, published)
    )
    if max(obtained_z, published_z) > Z:
        return None
    return (
        "Chance. The model is true here, so the ratio should be near 1. Ours is "
        f"{obtained_z:.1f} standard errors to one side of 1, and the paper's "
        f"{published_z:.1f} to the other."
    )
