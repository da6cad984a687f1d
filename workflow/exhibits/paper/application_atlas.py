"""What reliability customary recipes give when nobody calibrates, and what drives it."""

import numpy as np
import pandas as pd
from paper_bands import RESAMPLES, Resampled, compute_quantile, make_banded_measure
from paper_tables import build_measure_table

from irtsim.plots.style import GREY, LIGHT_GREY, MARKERS, PALETTE, new_figure
from irtsim.study.report.parts import Plot, Table

CELL = ["recipe", "latent_shape", "pool"]
FAMILIES = {
    "A": "Baseline",
    "B": "Length",
    "C": "Spread",
    "D": "Slope",
    "E": "Guessing",
    "F": "Anchored",
}
ALIKE = ["A4", "A5", "A6", "B3", "C1", "C2", "C3", "C4"]
REAL_QUARTILES = (0.648, 0.775, 0.859)  # Of EAP reliability in 223 data sets (Lee, 2026).
# For each term, the recipes at each level other than the reference level.
LEVELS = {
    "f_lambda": ["A1 A2 A3 D2", "A4 E1 E2 E3 F2 F3", "A6", "D1", "D3 F1", "D4"],
    "f_spread": ["C1", "C3", "C4"],
    "f_guess": ["E1", "E2", "E3"],
}
TERMS = {
    "f_length": "Length",
    "f_lambda": "Law of the slopes",
    "f_spread": "Spread of difficulty",
    "beta_sd": "The form's SD of difficulty",
    "f_guess": "Guessing",
    "f_shape": "Shape of ability",
    "pool": "Pool",
}
PANELS = {
    "parametric only": ["f_length", "f_lambda", "f_spread", "f_guess", "f_shape"],
    "both pools": ["f_length", "f_lambda", "beta_sd", "f_guess", "f_shape", "pool"],
}


def build_parts(registry, results):
    forms = read_forms(results, ["atlas", "atlas_pool"], "beta", "std")
    cells, draws = resample_cells(forms)
    yield Plot(
        "figure_g_1",
        plot_recipes(forms),
        "Figure G.1: mean-information reliability at c = 1: median, quartiles, and 5% and 95% "
        "points of each recipe's forms. Filled marks are the eight recipes that look alike. The "
        "band holds the middle half of real data sets.",
    )
    yield registry.add_table(
        "atlas",
        "Figure G.1",
        compute_recipe_medians(forms),
        "the range of the recipes' medians.",
        "recipe_medians",
    )
    registry.add_rows("atlas", "unnumbered", compute_cell_medians(forms, cells, draws))
    by_cell = forms.groupby(CELL, sort=False)[["rho_tilde", "rho_psd", "rho_bar"]].describe()
    yield build_summary_table(by_cell)

    shares = registry.add_rows("atlas", "Figure G.2", compute_variance_shares(cells, draws))
    yield Plot(
        "figure_g_2",
        plot_shares(shares),
        "Figure G.2: each term's share of the explained variation in logit reliability, in the "
        "order of entry.",
    )
    yield build_measure_table("variance_shares", shares, "The same shares, with bootstrap SEs.")

    calibrated_forms = read_forms(results, ["atlas_scale", "atlas_pool_scale"], "lambda", "median")
    slopes = registry.add_rows("atlas", "Figure G.3", compute_median_slopes(calibrated_forms))
    yield Plot(
        "figure_g_3",
        plot_slopes(calibrated_forms[calibrated_forms["form"] == 1]),
        "Figure G.3: the median calibrated slope of each cell's form, and the median over cells. "
        "The dashed line falls as one over the root of length, and the band runs from 0.3 to 2.5.",
    )
    yield build_measure_table(
        "median_slopes", slopes, "Its medians over cells, with SEs from further forms."
    )
    yield from describe_limitations(forms, cells, draws)


def read_forms(results, studies, column, statistic):
    """Each form's indices, and a statistic of one of its items' parameters."""
    columns = ["cell", "form", *CELL, "n_items", "target_rho", "rho_tilde", "rho_psd", "rho_bar"]
    frames = []
    for study in filter(results.studies.__contains__, studies):
        items = results.table("items", ["cell", "form", column], study=study)
        statistics = items.groupby(["cell", "form"], as_index=False)[column].agg(statistic)
        frames.append(
            results.table("calibrations", columns, study=study).merge(statistics, how="left")
        )
    forms = pd.concat(frames, ignore_index=True)
    return forms.assign(rho_bar=forms["rho_bar"].where(forms["latent_shape"] != "heavy_tail"))


def resample_cells(forms):
    """Each cell's median, and its sums for the analysis of variance, in every resample."""
    forms = forms.assign(y=np.log(forms["rho_tilde"] / (1 - forms["rho_tilde"])))
    cell_draws = []
    overall_median = forms["rho_tilde"].median()
    for number, (_, cell_forms) in enumerate(groups := forms.groupby(CELL, sort=False)):
        sample = Resampled(cell_forms, seed=number)
        x, y = sample["beta"], sample["y"]
        sums = {
            "x": x,
            "y": y,
            "xx": x * x,
            "xy": x * y,
            "above": sample["rho_tilde"] > overall_median,
        }
        cell_draws.append(
            {"median": compute_quantile(sample["rho_tilde"], 0.5)}
            | {k: v.sum(axis=1) for k, v in sums.items()}
        )
    cells = groups.agg(n=("form", "size"), n_items=("n_items", "first")).reset_index()
    return cells, {
        name: np.transpose([cell[name] for cell in cell_draws]) for name in cell_draws[0]
    }


def summarise_draws(draws, unit_count):
    return make_banded_measure(draws[0], unit_count, draws[1:].std(ddof=1))


def compute_recipe_medians(forms):
    groups = enumerate(forms.groupby("recipe", sort=False))
    medians = pd.DataFrame(
        {
            name: compute_quantile(Resampled(recipe_forms, CELL, seed)["rho_tilde"], 0.5)
            for seed, (name, recipe_forms) in groups
        }
    )
    measures = {
        f"{name}_{end}": summarise_draws(subset.agg(end, axis=1).to_numpy(), subset.shape[1])
        for name, subset in (("full", medians), ("alike", medians[ALIKE]))
        for end in ("min", "max")
    }
    yield "recipe medians of rho_tilde", measures


def compute_cell_medians(forms, cells, resampled):
    medians = resampled["median"]
    # Each resample's median is the quantile at its share above the run's median (Woodruff, 1952).
    overall = np.quantile(forms["rho_tilde"], resampled["above"].sum(axis=1) / len(forms))
    statistics = {
        "cell_median_min": medians.min(axis=1),
        "cell_median_max": medians.max(axis=1),
        "overall_median": overall,
    }
    yield (
        "rho_tilde",
        {
            name: summarise_draws(draws_of_statistic, len(cells))
            for name, draws_of_statistic in statistics.items()
        },
    )
    for cell, draws in zip(cells.to_dict("records"), medians.T, strict=True):
        yield (
            "; ".join(cell[name] for name in CELL),
            {"tilde_median": summarise_draws(draws, cell["n"])},
        )


def build_summary_table(descriptives):
    table = descriptives.drop(columns="count", level=1)
    table.columns = [f"{index} {statistic}" for index, statistic in table.columns]
    return Table(
        "atlas_cells",
        table,
        "The three indices over each cell's forms.",
        folded="Every cell of the atlas",
    )


def compute_variance_shares(cells, draws, panels=PANELS):
    """Sequential sums of squares are the squares of the last row of a Cholesky factor."""
    levels = {"f_length": cells["n_items"], "f_shape": cells["latent_shape"], "pool": cells["pool"]}
    for term, groups in LEVELS.items():
        numbers = {recipe: n for n, group in enumerate(groups) for recipe in group.split()}
        levels[term] = cells["recipe"].map(numbers).fillna(-1)
    for panel, terms in panels.items():
        in_panel = ((cells["pool"] == "parametric") | ("pool" in terms)).to_numpy()
        if "pool" in terms and cells["pool"].nunique() < 2:
            continue
        n = cells["n"].to_numpy()[in_panel]
        sums = {name: values[:, in_panel] for name, values in draws.items()}
        blocks = [
            np.zeros((len(n), 1))
            if term == "beta_sd"
            else pd.get_dummies(levels[term][in_panel], drop_first=True).to_numpy(float)
            for term in terms
        ]
        design = np.column_stack([np.ones(len(n)), *blocks])
        term_of = np.array(["", *np.repeat(terms, [block.shape[1] for block in blocks])])
        gram = np.tile(design.T * n @ design, (RESAMPLES + 1, 1, 1))
        cross_products = sums["y"] @ design
        for index in np.flatnonzero(term_of == "beta_sd"):
            gram[:, index] = gram[:, :, index] = sums["x"] @ design
            gram[:, index, index] = sums["xx"].sum(axis=1)
            cross_products[:, index] = sums["xy"].sum(axis=1)
        squares = np.linalg.solve(np.linalg.cholesky(gram), cross_products[..., None])[..., 0] ** 2
        for term in terms:
            share = squares[:, term_of == term].sum(axis=1) / squares[:, 1:].sum(axis=1)
            yield f"{panel}; {term}", {"share_of_explained": summarise_draws(share, int(n.sum()))}


def compute_median_slopes(forms):
    """Yield medians over each cell's first form. The SE resamples one form for each cell."""
    rng = np.random.default_rng(0)
    for (n_items, target), target_forms in forms.groupby(["n_items", "target_rho"]):
        slopes = target_forms.pivot(index=CELL, columns="form", values="lambda").to_numpy()
        form_indices = rng.integers(slopes.shape[1], size=(RESAMPLES + 1, len(slopes)))
        form_indices[0] = 0
        medians = compute_quantile(slopes[np.arange(len(slopes)), form_indices], 0.5)
        se = medians[1:].std(ddof=1) * np.sqrt(slopes.shape[1] / max(slopes.shape[1] - 1, 1))
        yield (
            f"I={n_items}; target={target}",
            {"median_lambda_median": make_banded_measure(medians[0], len(slopes), se)},
        )


def describe_limitations(forms, cells, draws):
    difficulty_sd = forms.query("recipe == 'C4' and pool == 'parametric'")["beta"].mean()
    yield (
        "Flaws of the paper's procedure, which we follow. Recipe C4 is described as uniform on "
        f"(−2, 2), whose SD is 1.15, but its forms have an SD of {difficulty_sd:.2f}. A5, B3 "
        "and C2 are one recipe, as are A2 and D2, and D3 and F1; under the pool so are all of C."
    )
    terms = PANELS["parametric only"]
    first, last = (
        dict(compute_variance_shares(cells, draws, {"": order}))["; f_lambda"][
            "share_of_explained"
        ].value
        for order in (["f_lambda", *terms[:1], *terms[2:]], [*terms[:1], *terms[2:], "f_lambda"])
    )
    yield (
        "The recipes are not a balanced design, so Figure G.2 depends on their list and on the "
        f"order of the terms: the law of the slopes has {first:.0%} if it enters first, and "
        f"{last:.0%} if last."
    )
    zero_share = (forms.query("latent_shape == 'skew_pos'")["rho_bar"] == 0).mean()
    yield (
        "The paper takes the inverse-information index on drawn nodes, a few of which decide it "
        f"for steep forms under skew. Ours is exact, and is 0 for {zero_share:.1%} of those "
        "with skewed abilities."
    )


def plot_recipes(forms):
    points = (
        forms.groupby("recipe", sort=False)["rho_tilde"]
        .quantile([0.05, 0.25, 0.5, 0.75, 0.95])
        .unstack()
    )
    family = pd.factorize(points.index.str[0])[0]
    height = np.arange(len(points)) + 0.7 * family
    colours = [PALETTE[family_index] for family_index in family]
    figure, (axes,) = new_figure(size=(6.5, 6.2))
    axes.axvspan(REAL_QUARTILES[0], REAL_QUARTILES[2], color=LIGHT_GREY, alpha=0.7, zorder=0)
    axes.axvline(REAL_QUARTILES[1], color=GREY, linestyle="--", linewidth=0.9)
    axes.hlines(height, points[0.05], points[0.95], colours, linewidth=1)
    axes.hlines(height, points[0.25], points[0.75], colours, linewidth=4)
    fills = np.where(points.index.isin(ALIKE), "black", "white")
    axes.scatter(points[0.5], height, 22, fills, edgecolors="black", zorder=3)
    axes.set_yticks(height, [f"{FAMILIES[name[0]]} {name}" for name in points.index])
    axes.invert_yaxis()
    axes.set_xlabel(r"Mean-information reliability, $\tilde\rho$")
    return figure


def plot_shares(rows):
    shares = pd.Series(
        {tuple(row.split("; ")): measures["share_of_explained"].value for row, measures in rows}
    )
    panels = shares.index.unique(0)
    figure, grid = new_figure(1, len(panels), size=(4.2 * len(panels) + 0.6, 2.8), sharex=True)
    for axes, panel in zip(grid, panels, strict=True):
        bars = axes.barh([TERMS[term] for term in shares[panel].index], 100 * shares[panel])
        axes.bar_label(bars, fmt="%.1f", padding=2, size=8)
        axes.invert_yaxis()
        axes.set(title=panel.capitalize(), xlabel="Share (%)", xlim=(0, 115 * shares.max()))
    return figure


def plot_slopes(forms):
    figure, (axes,) = new_figure()
    axes.axhspan(0.3, 2.5, color=LIGHT_GREY, alpha=0.7, zorder=0)
    for (target, target_forms), colour, marker in zip(
        forms.groupby("target_rho"), PALETTE, MARKERS, strict=False
    ):
        axes.plot(
            target_forms["n_items"], target_forms["lambda"], marker, color=colour, ms=3, alpha=0.3
        )
        medians = target_forms.groupby("n_items")["lambda"].median()
        axes.plot(medians, color=colour, marker=marker, label=f"Target {target}")
    lengths = medians.index.to_numpy(float)
    axes.plot(lengths, 1.05 * (lengths / 20) ** -0.5, "--", color=GREY, linewidth=0.9)
    axes.set(xscale="log", yscale="log", xlabel="Test length", ylabel="Median slope")
    axes.minorticks_off()
    axes.set_xticks([5, 10, 20, 40, 60], [5, 10, 20, 40, 60])
    axes.set_yticks([0.3, 0.5, 1, 2.5, 5], [0.3, 0.5, 1, 2.5, 5])
    axes.legend(frameon=False)
    return figure
