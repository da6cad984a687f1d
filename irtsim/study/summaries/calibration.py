"""The convergence, reliabilities, agreement and SAC replication tables."""

import pandas as pd

from irtsim.calibration.registry import ALGORITHMS
from irtsim.reliability import METRICS
from irtsim.study.summaries.migrations import add_plausibility_warnings
from irtsim.study.summaries.results import CELL, StudyResults, left_join

ARM = [*CELL, "arm"]
DESIGN = ["metric", "item_scope", "target_rho", "n_items"]
_SCALE_FINDING_ALGORITHMS = [
    name for name, algorithm in ALGORITHMS.items() if algorithm.finds_scale
]
_ITERATIVE_ALGORITHMS = [name for name, algorithm in ALGORITHMS.items() if algorithm.is_iterative]


def summarise_convergence(results: StudyResults) -> pd.DataFrame:
    """Return one row per cell and arm, over its forms and replicates.

    Means are over every run that returned a scale, converged or not.
    """
    half_columns = ["mean_first_half", "mean_second_half"]
    value_columns = [
        "status",
        "converged",
        "c_star",
        "achieved_rho",
        "population_rho",
        "sd_post_burn",
    ]
    runs = results.frame(
        "calibrations", [*ARM, "algorithm", *DESIGN, *value_columns, *half_columns]
    )
    error = runs["population_rho"] - runs["target_rho"]
    runs = runs.assign(
        ok=runs["status"] == "ok",
        infeasible=runs["status"] == "infeasible",
        error=error,
        abs_error=error.abs(),
        drift=(runs[half_columns[0]] - runs[half_columns[1]]).abs(),
    )
    table = runs.groupby(ARM, sort=False).agg(
        algorithm=("algorithm", "first"),
        **{name: (name, "first") for name in DESIGN},
        n_runs=("ok", "size"),
        n_ok=("ok", "sum"),
        n_infeasible=("infeasible", "sum"),
        n_converged=("converged", "sum"),
        mean_c_star=("c_star", "mean"),
        sd_c_star=("c_star", "std"),
        mean_achieved_rho=("achieved_rho", "mean"),
        mean_population_rho=("population_rho", "mean"),
        mean_error=("error", "mean"),
        max_abs_error=("abs_error", "max"),
        mean_drift=("drift", "mean"),
        mean_sd_post_burn=("sd_post_burn", "mean"),
    )
    is_iterative = table["algorithm"].isin(_ITERATIVE_ALGORITHMS) & table["target_rho"].notna()
    table["n_converged"] = table["n_converged"].where(is_iterative)
    return results.add_factors(table.reset_index())


def summarise_reliabilities(results: StudyResults) -> pd.DataFrame:
    """Return each cell and arm's mean indices and extreme slopes, over its successful runs."""
    indices = [metric.column for metric in METRICS.values()]
    columns = [*ARM, "status", "message", "plausibility_warning", "c_star", *indices]
    columns += ["slope_min", "slope_max"]
    runs = results.frame("calibrations", columns, status="ok", algorithm=_SCALE_FINDING_ALGORITHMS)
    table = (
        add_plausibility_warnings(runs, results.path("calibrations"))
        .groupby(ARM, sort=False)
        .agg(
            n_ok=("status", "size"),
            mean_c_star=("c_star", "mean"),
            **{name: (name, "mean") for name in indices},
            slope_min=("slope_min", "min"),
            slope_max=("slope_max", "max"),
            n_odd=("plausibility_warning", "count"),
            first_oddity=("plausibility_warning", "first"),
        )
    )
    return results.add_factors(table.reset_index())


def summarise_agreement(results: StudyResults) -> pd.DataFrame:
    """Return one row per cell and pair of arms. Only evaluated pairs can agree."""
    pair = [*CELL, "arm_a", "arm_b"]
    value_columns = ["c_eqc", "c_sac", "diff_abs", "diff_pct", "agreement", "comparability_reasons"]
    rows = results.frame("comparisons", [*pair, *value_columns])
    rows["comparability_reasons"] = rows["comparability_reasons"].replace("", None)
    table = rows.groupby(pair, sort=False).agg(
        n_pairs=("agreement", "size"),
        n_evaluated=("agreement", "count"),
        n_agree=("agreement", "sum"),
        mean_c_eqc=("c_eqc", "mean"),
        mean_c_sac=("c_sac", "mean"),
        mean_diff_abs=("diff_abs", "mean"),
        mean_diff_pct=("diff_pct", "mean"),
        max_diff_pct=("diff_pct", "max"),
        reasons=("comparability_reasons", "first"),
    )
    return results.add_factors(table.reset_index())


def summarise_sac_replication(results: StudyResults) -> pd.DataFrame:
    """Return the spread of c* for each cell, form and SAC arm that was run more than once."""
    columns = [*ARM, "form", *DESIGN, "status", "c_star"]
    runs = results.frame("calibrations", columns, algorithm=_ITERATIVE_ALGORITHMS)
    groups = runs.assign(ok=runs["status"] == "ok").groupby([*CELL, "form", "arm"], sort=False)
    table = groups.agg(
        **{name: (name, "first") for name in DESIGN},
        n_runs=("ok", "size"),
        n_ok=("ok", "sum"),
        mean_c_star=("c_star", "mean"),
        mean_c_star_mcse=("c_star", "sem"),
        sd_c_star=("c_star", "std"),
        min_c_star=("c_star", "min"),
        max_c_star=("c_star", "max"),
    ).reset_index()
    table = add_eqc_root(results, table[table["n_runs"] > 1])
    table["abs_mean_minus_eqc"] = (table["mean_c_star"] - table["c_eqc"]).abs()
    return results.add_factors(table)


def add_eqc_root(results: StudyResults, sac: pd.DataFrame) -> pd.DataFrame:
    """Add to SAC rows the EQC arm that solved the same problem, `eqc_arm`, and its root `c_eqc`.

    That is the arm that SAC took its form from, or one that it was found comparable with.
    """
    initial_arms = {
        (study, name): arm["c_init"]
        for study, settings in results.studies.items()
        for name, arm in settings["calibrations"].items()
        if isinstance(arm.get("c_init"), str)
    }
    form, run = [*CELL, "form"], [*ARM, "form"]
    pairs = results.frame("comparisons", [*form, "arm_a", "arm_b"], comparable=True)
    pairs = pairs.rename(columns={"arm_a": "eqc_arm", "arm_b": "arm"}).drop_duplicates(run)
    sac = left_join(sac, pairs, run)
    initial_arm_names = [
        initial_arms.get(key) for key in zip(sac["study"], sac["arm"], strict=True)
    ]
    sac["eqc_arm"] = sac["eqc_arm"].fillna(pd.Series(initial_arm_names, sac.index, dtype="str"))

    columns = [*run, "item_scope", "c_star"]
    roots = results.frame("calibrations", columns, algorithm="eqc", status="ok", replicate=1)
    roots = roots.rename(columns={"arm": "eqc_arm", "c_star": "c_eqc"})
    joined = left_join(sac, roots, [*form, "eqc_arm", "item_scope"])
    return joined.assign(eqc_arm=joined["eqc_arm"].where(joined["c_eqc"].notna()))
