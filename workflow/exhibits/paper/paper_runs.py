"""Each study's results as a frame with one row for each unit that is resampled."""

import numpy as np
import pandas as pd

REQUEST = ["model", "latent_shape", "pool", "n_items", "target_rho"]
# A request has one form, so the same request under the nearest model stands in for a replicate.
MODEL_PAIRS = ["guesses", *REQUEST[1:]]
RECOVERY_CELL = ["model", "target_rho", "latent_shape", "n_items"]
RECOVERY_STUDIES = ["recovery_500", "recovery_1000"]


def read_runs(results, study):
    """A study's calibrations. `delta` is the error that a run reports, `error` its true one."""
    runs = results.table("calibrations", study=study)
    # The library's 0 stands for an infinite E[1/J], which the paper reports as missing.
    rho_bar = runs["nodes_rho_bar"].where(runs["nodes_rho_bar"] > 0)
    was_attempted = runs["status"] != "pruned"
    return runs.assign(
        solved=(runs["status"] == "ok").astype(float).where(was_attempted),
        unreachable=runs["status"].isin(["infeasible", "branch_unavailable"]).where(was_attempted),
        delta=runs["achieved_rho"] - runs["target_rho"],
        error=runs["population_rho"] - runs["target_rho"],
        holdout_error=runs["holdout_rho"] - runs["target_rho"],
        nodes_rho_bar=rho_bar,
        pointwise_gap=runs["nodes_rho_tilde"] - runs["nodes_rho_psd"],
        width=runs["nodes_rho_tilde"] - rho_bar,
        guesses=runs["model"].str.startswith("3pl") if "model" in runs else False,
    )


def select_arm(runs, arm, **others):
    """One arm's rows, with `name=(other arm, column)` added for the same cell and form."""
    rows = runs[runs["arm"] == arm].set_index(["cell", "form"])
    for name, (other, column) in others.items():
        rows[name] = runs[runs["arm"] == other].set_index(["cell", "form"])[column]
    return rows.reset_index()


def mask_failures(rows):
    """Set the outcomes of failed runs to NaN. Their rows remain as units to resample."""
    outcomes = ["c_star", "delta", "error", "seconds"]
    return rows.assign(**{name: rows[name].where(rows["solved"] == 1) for name in outcomes})


def read_sampling_forms(results, runs):
    """For each request and sample size, how the sample's rho_tilde is distributed."""
    summaries = results.table("form_summaries", study="sampling", quantity="rho_tilde")
    sizes = pd.DataFrame({"n_persons": results.studies["sampling"]["simulate"]["n_persons"]})
    units = select_arm(runs, "eqc")[["cell", "model", *MODEL_PAIRS, "achieved_rho"]]
    forms = units.merge(sizes, how="cross").merge(
        summaries[["cell", "n_persons", "mean", "sd", "q025", "q975"]], how="left"
    )
    first = forms.groupby("cell")[["sd", "n_persons"]].transform("first")
    expected = first["sd"] * np.sqrt(first["n_persons"].astype(float) / forms["n_persons"])
    return forms.assign(bias=forms["mean"] - forms["achieved_rho"], sd_ratio=forms["sd"] / expected)


def read_recovery_cells(results, runs):
    """For each cell, the three indices on EQC's nodes and the mean of each fitted quantity."""
    keys = ["study", "cell"]
    summaries = results.table("form_summaries", study=list(runs["study"].unique()))
    means = summaries.pivot_table("mean", [*keys, "n_persons"], "quantity").reset_index()
    indices = ["nodes_rho_tilde", "nodes_rho_psd", "nodes_rho_bar"]
    return runs[[*keys, *RECOVERY_CELL, *indices]].merge(means, on=keys)
