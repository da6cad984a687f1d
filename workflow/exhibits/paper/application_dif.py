"""How much of a factor's effect on the detection of DIF is really one of reliability."""

from itertools import product

import numpy as np
import pandas as pd
from application_layout import build_line_plot, build_wide_table, to_tidy_frame
from paper_bands import Resampled, compute_mean, compute_quantile, divide_or_nan, select_where

from irtsim.plots.style import GREY, MARKERS, PALETTE, new_figure
from irtsim.study.report.parts import Plot

STUDIES = ["dif_500", "dif_1000"]
# Each factor's column, and its high level.
FACTORS = {
    "length": ("n_items", 40),
    "model": ("model", "3pl_g20"),
    "sample_size": ("study", "dif_1000"),
    "pool": ("pool", "irw"),
    "shape": ("latent_shape", "skew_pos"),
}
CELL = [column for column, _ in FACTORS.values()]
ARMS = {0: "uncontrolled", 0.6: "target_060", 0.75: "target_075", 0.9: "target_090"}
VARIANTS = ("baseline", "logodds", "purified", "impact")
RATES = {
    "power": "Power",
    "dif_form_clean_items": "Other items, under DIF",
    "null_clean": "All items, under the null",
}
LABELS = (
    RATES
    | {arm: f"{target or 'c = 1'}" for target, arm in ARMS.items()}
    | {"arm": "Target reliability"}
)
CONTRASTS = {"delta_uncontrolled": "At c = 1", "delta_targeted": "At 0.75", "did": "Difference"}
ETS_DELTA = 2.35


def build_parts(registry, results):
    forms = read_forms(results)
    sample = Resampled(forms, CELL)
    rates = list(compute_pooled_rates(sample))
    for title, variants in (("Figure H.1", VARIANTS[:1]), ("Figure H.3", VARIANTS[1:])):
        registry.add_rows("dif", title, [pair for pair in rates if pair[0].startswith(variants)])
    rates = to_tidy_frame(rates, ["variant", "arm", "rate"], "rejection_rate")
    yield Plot(
        "figure_h_1",
        plot_cells(forms),
        "Figure H.1: the baseline's rejection rates against median reliability, for each cell "
        "and arm, and pooled (black).",
    )
    caption = (
        "pooled rejection rates under the four variants, with 95% intervals. The dashed line is "
        "0.05."
    )
    yield build_line_plot(
        "Figure H.3",
        rates,
        ("arm", "variant", ("rate",)),
        "Rejection rate",
        caption,
        se_multiple=1.96,
        reference=0.05,
        labels=LABELS,
    )
    yield build_wide_table("Pooled rates", rates, "arm", "the same numbers, with bootstrap SEs.")
    yield from describe_counts(registry, sample)

    contrasts = list(
        compute_power_contrasts(
            sample, [name for name, (column, _) in FACTORS.items() if forms[column].nunique() > 1]
        )
    )
    for title, rows, caption in (
        (
            "Table H.1",
            [pair for pair in contrasts if pair[0].startswith("baseline")],
            "each factor's effect on baseline power.",
        ),
        (
            "Table H.2",
            [pair for pair in contrasts if pair[0].endswith(("length", "model"))],
            "length and model under each variant.",
        ),
    ):
        yield registry.add_table(
            "dif", title, rows, f"{caption} did is the effect at 0.75 less that at c = 1."
        )
    plotted = pd.concat(
        to_tidy_frame(contrasts, ["variant", "factor"], name).assign(contrast=label)
        for name, label in CONTRASTS.items()
    )
    plotted = plotted.query("variant in ('baseline', 'logodds') and factor in ('length', 'model')")
    plotted = plotted.assign(value=100 * plotted["value"], se=100 * plotted["se"])
    caption = (
        "effects on power, with 95% intervals, when DIF is fixed in ability (baseline) or in "
        "logits."
    )
    yield build_line_plot(
        "Figure H.2",
        plotted,
        ("contrast", "factor", ("variant",)),
        "Percentage points",
        caption,
        se_multiple=1.96,
        reference=0,
    )

    shifts = registry.add_rows("dif", "Table H.3", compute_logit_shifts(sample, forms))
    table = to_tidy_frame(shifts, ["convention", "model", "arm"], "median_linear_predictor_shift")
    table["convention"] = table["convention"].map({"purified": "ability", "logodds": "logits"})
    delta = table.query("model == '2pl'").assign(
        model="2pl, in ETS delta",
        value=lambda frame: ETS_DELTA * frame["value"],
        se=lambda frame: ETS_DELTA * frame["se"],
    )
    yield build_wide_table(
        "Table H.3",
        pd.concat([table, delta]),
        "arm",
        "the planted shift in logits, by the scale on which it is fixed.",
    )
    fits = registry.add_rows("dif", "Figure G.4", measure_collinearity(sample, forms))
    yield Plot(
        "figure_g_4",
        plot_collinearity(fits, results),
        "Figure G.4: how far the design's factors determine reliability, with the variance "
        "inflation factor.",
    )
    yield from describe_limitations(dict(contrasts), rates, forms)


def read_forms(results):
    """A row for each form, with a column for each arm's reliability and each variant's counts."""
    key = [*CELL, "form"]
    labels = ["target_rho", "variant", "planted"]
    runs = results.table("calibrations", [*key, *labels, "status", "rho_tilde"], study=STUDIES)
    runs = runs.query("variant == 'baseline' and planted == 0")
    runs = runs.assign(
        arm=runs["target_rho"].fillna(0).map(ARMS),
        rho=runs["rho_tilde"].where(runs["status"] == "ok"),
    )
    forms = runs.pivot(index=key, columns="arm", values="rho").add_prefix("rho ")
    for study, variant in product(STUDIES, ("baseline", "logodds", "impact")):
        columns = [*key, *labels, "method", "quantity", "estimate"]
        rows = results.table("replications", columns, study=study, variant=variant, status="ok")
        names = (
            rows["method"].where(rows["method"] != "mh", variant)
            + " "
            + rows["target_rho"].fillna(0).map(ARMS)
        )
        names += np.where(rows["planted"] > 0, " dif ", " null ") + rows["quantity"]
        counts = rows.assign(name=names).pivot(index=key, columns="name", values="estimate")
        forms = forms.combine_first(counts)
    count_columns = {}
    for variant, arm, outcome in product((*VARIANTS, "lr"), ARMS.values(), ("rejected", "tested")):
        dif, null = (f"{variant} {arm} {condition}" for condition in ("dif", "null"))
        null = null.replace("logodds", "baseline").replace("lr", "baseline")
        count_columns[f"{variant} {arm} power {outcome}"] = forms[f"{dif} planted_{outcome}"]
        count_columns[f"{variant} {arm} dif_form_clean_items {outcome}"] = forms[
            f"{dif} other_{outcome}"
        ]
        count_columns[f"{variant} {arm} null_clean {outcome}"] = (
            forms[f"{null} planted_{outcome}"] + forms[f"{null} other_{outcome}"]
        )
    return forms.filter(regex="^rho |logit_shift").join(pd.DataFrame(count_columns)).reset_index()


def pool_rejections(sample, name):
    """Return the ratio of all rejections to all successful tests."""
    rejected = sample[f"{name} rejected"]
    tested = sample[f"{name} tested"]
    return sample.measure(np.nansum(rejected, axis=1) / np.nansum(tested, axis=1), tested)


def compute_pooled_rates(sample):
    for rate, variant, arm in product(RATES, VARIANTS, ARMS.values()):
        yield (
            f"{variant}; {arm}; {rate}",
            {"rejection_rate": pool_rejections(sample, f"{variant} {arm} {rate}")},
        )


def describe_counts(registry, sample):
    median = sample.quantile(sample["rho uncontrolled"])
    registry.add_rows(
        "dif", "Figure H.1", [("baseline; uncontrolled", {"realized_rho_median": median})]
    )
    unreachable = sample.count(1.0 * np.isnan(sample["rho target_090"]))
    registry.add_rows(
        "dif",
        "Figure H.3",
        [("baseline; target_090", {"n_form_clusters_unreachable": unreachable})],
    )
    tested = sample["baseline target_090 null_clean tested"]
    failed = sample.measure(
        1 - np.nansum(tested, axis=1) / np.nansum(sample["n_items"] + 0 * tested, axis=1), tested
    )
    registry.add_rows(
        "dif", "unnumbered", [("baseline; target_090; null_clean", {"mh_failure_rate": failed})]
    )
    by_regression = [
        (f"baseline; {arm}; power", {"rate_lr": pool_rejections(sample, f"lr {arm} power")})
        for arm in ARMS.values()
    ]
    powers = ", ".join(
        f"{measures['rate_lr'].value:.3f}"
        for _, measures in registry.add_rows("dif", "unnumbered", by_regression)
    )
    yield (
        f"At c = 1 the median reliability is {median.value:.3f}. At 0.9, {unreachable.value:.0f} "
        f"of {unreachable.n:,} forms cannot be calibrated, and {failed.value:.2%} of the tests "
        "under the null fail; both are left out. Logistic regression's power in the four arms is "
        f"{powers}."
    )


def compute_power_contrasts(sample, factors):
    """Yield each factor's effect on power, with equal weight on every form."""
    for variant in VARIANTS:
        names = (f"{variant} {arm} power" for arm in ("uncontrolled", "target_075"))
        powers = [
            divide_or_nan(sample[f"{name} rejected"], sample[f"{name} tested"]) for name in names
        ]
        for factor in factors if variant == "baseline" else ("length", "model"):
            column, level = FACTORS[factor]
            high = (sample.frame[column] == level).to_numpy()
            uncontrolled, targeted = (
                compute_mean(power[:, high]) - compute_mean(power[:, ~high]) for power in powers
            )
            draws = zip(CONTRASTS, (uncontrolled, targeted, targeted - uncontrolled), strict=True)
            yield (
                f"{variant}; {factor}",
                {name: sample.measure(contrast, powers[0]) for name, contrast in draws},
            )


def compute_cell_medians(sample, forms, column):
    """Each cell's median in every resample, and the cells. All have equally many forms."""
    cells = sample.frame[CELL].drop_duplicates()
    return compute_quantile(
        sample[column].reshape(-1, len(cells), len(forms) // len(cells)), 0.5
    ), cells


def compute_logit_shifts(sample, forms):
    for (row, variant), arm in product(
        (("purified", "baseline"), ("logodds", "logodds")), ARMS.values()
    ):
        medians, cells = compute_cell_medians(sample, forms, f"{variant} {arm} dif logit_shift")
        for model in ("2pl", "3pl_g20"):
            model_medians = select_where((cells["model"] == model).to_numpy(), medians)
            yield (
                f"{row}; {model}; {arm}",
                {"median_linear_predictor_shift": sample.quantile(model_medians)},
            )


def measure_collinearity(sample, forms):
    medians, cells = zip(
        *(compute_cell_medians(sample, forms, f"rho {arm}") for arm in ARMS.values()), strict=True
    )
    design = np.column_stack(
        [np.ones(len(cells[0])), *(cells[0][name] == high for name, high in FACTORS.values())]
    )
    for row, arm_medians in (("uncontrolled arm", medians[:1]), ("all arms pooled", medians)):
        rho = np.hstack(arm_medians)
        yield (
            row,
            {
                "r2_rho_on_factors": sample.measure(
                    compute_r_squared(np.tile(design, (len(arm_medians), 1)), rho), rho
                )
            },
        )


def compute_r_squared(design, values):
    residuals = values - values @ np.linalg.pinv(design).T @ design.T
    return 1 - residuals.var(axis=-1) / values.var(axis=-1)


def describe_limitations(contrasts, rates, forms):
    shape = contrasts["baseline; shape"]["delta_uncontrolled"]
    null = rates.query("variant == 'impact' and rate == 'null_clean'")["value"]
    failed_tests = forms["n_items"] - forms["baseline target_090 null_clean tested"]
    pool_sentence = ""
    if forms["pool"].nunique() > 1:
        pool_share = failed_tests[forms["pool"] == "irw"].sum() / max(failed_tests.sum(), 1)
        pool_sentence = f" At 0.9, {pool_share:.0%} of them are in forms from the pool."
    yield (
        "Flaws of the paper's procedure, which we follow. The shape of ability changes only the "
        "calibration, and never reaches the examinees, who are normal. Its contrast at c = 1 is "
        f"therefore null by construction: {shape.value:.3f} (SE {shape.se:.3f}). The matching "
        "score is banded and leaves the studied item out, which matches too little: with impact, "
        f"{null.min():.0%} to {null.max():.0%} of items are flagged on forms with no DIF. "
        f"Calibration ignores impact. Tests that fail leave the denominator.{pool_sentence}"
    )


def plot_cells(forms):
    figure, grid = new_figure(1, 3, size=(9, 3.4), sharex=True)
    cells = forms.groupby(CELL)
    for axes, (rate, title) in zip(grid, RATES.items(), strict=True):
        points = []
        for arm, colour, marker in zip(ARMS.values(), PALETTE, MARKERS, strict=False):
            rejected, tested = (
                cells[f"baseline {arm} {rate} {outcome}"].sum()
                for outcome in ("rejected", "tested")
            )
            style = {
                "color": colour,
                "ms": 3.5,
                "alpha": 0.6,
                "label": LABELS[arm] if axes is grid[0] else "",
            }
            axes.plot(cells[f"rho {arm}"].median(), rejected / tested, marker, **style)
            points.append((forms[f"rho {arm}"].median(), rejected.sum() / tested.sum()))
        axes.plot(*np.transpose(sorted(points)), "k.-")
        axes.axhline(0.05, color=GREY, linestyle="--", linewidth=0.9)
        axes.set_title(title, fontsize=10)
    figure.supxlabel("Median reliability", fontsize=10)
    grid[0].set_ylabel("Rejection rate")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, title="Target")
    return figure


def plot_collinearity(rows, results):
    fits = {f"DIF: {row}": measures["r2_rho_on_factors"].value for row, measures in rows}
    if "treatment_length" in results.studies:
        factors = results.studies["treatment_length"]["factors"]
        levels = factors["n_items"], factors["target_rho"]
        for name, pairs in (("diagonal", zip(*levels, strict=False)), ("grid", product(*levels))):
            length, target = np.transpose(list(pairs))
            design = np.column_stack([np.ones(len(length)), np.log(length)])
            fits[f"Treatment: arm B's {name}"] = max(compute_r_squared(design, target), 0)
    figure, (axes,) = new_figure(size=(6.5, 2.4))
    labels = [f"{r_squared:.3f} (VIF {1 / (1 - r_squared):.1f})" for r_squared in fits.values()]
    axes.bar_label(axes.barh(list(fits), list(fits.values())), labels, padding=3, size=8)
    axes.invert_yaxis()
    axes.set(xlabel="R² of reliability on the factors", xlim=(0, 1.4), xticks=np.linspace(0, 1, 6))
    return figure
