"""The report's sections on calibration: feasibility, convergence, agreement and trajectories."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from irtsim.calibration.compare import AGREEMENT_PERCENT
from irtsim.plots import labels
from irtsim.reliability import METRICS
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.parts import (
    MAX_ROWS,
    Part,
    Plot,
    Section,
    Table,
    format_list,
    make_file_name,
)
from irtsim.study.summaries.calibration import ARM, DESIGN, add_eqc_root
from irtsim.study.summaries.results import StudyResults, left_join
from irtsim.study.text_formatting import format_count

# The figures' modules are lazy, so that a study with no figure never loads matplotlib.
lazy from irtsim.plots.style import PALETTE
lazy from irtsim.plots.trajectories import Runs, plot_trajectories
lazy from irtsim.study.report.figures.calibration_checks import plot_agreement, plot_errors
lazy from irtsim.study.report.figures.feasibility_map import plot_feasibility_map, split_row_factors

UNREACHABLE_STATUSES = ["infeasible", "undefined", "pruned"]
# A run with one of these statuses stopped before its range of reliability was computed.
RANGE_UNKNOWN_STATUSES = ["error", "invalid", "topology_uncertain"]
MAX_MAPS = 2
MAX_ARMS = 30
MAX_TRACES = 8


def read_runs(results: StudyResults) -> pd.DataFrame:
    """Return the few columns of the calibrations that the report's sections share."""
    outcome_columns = ["algorithm", "status", "c_star", "population_rho", "population_se"]
    return results.frame(
        "calibrations",
        [*ARM, "form", "replicate", *results.factor_columns, *DESIGN, *outcome_columns],
    )


def build_feasibility_section(report_labels: ReportLabels, runs: pd.DataFrame) -> Section:
    is_reachable = (~runs["status"].isin(UNREACHABLE_STATUSES)).astype(float)
    runs = runs.assign(reachable=is_reachable.mask(runs["status"].isin(RANGE_UNKNOWN_STATUSES)))
    runs = runs.dropna(subset="target_rho")
    sentences = list(_describe_unreachable_targets(report_labels.results, runs))
    parts: list[Part] = [*sentences]
    if len(runs) and not sentences:
        parts.append("No target was found to be out of reach.")
    if not sentences and runs["cell"].nunique() < 2:
        return Section("Feasibility", parts)

    # Map the studies with an unreachable target, or else the one with the most cells.
    studies = runs.groupby("study", sort=False).agg(
        min_reachable=("reachable", "min"), cell_count=("cell", "nunique")
    )
    map_count = np.clip((studies["min_reachable"] == 0).sum(), 1, MAX_MAPS)
    studies = studies.sort_values(["min_reachable", "cell_count"], ascending=[True, False])
    for study in studies.index[:map_count]:
        parts.append(_build_feasibility_map(study, runs[runs["study"] == study], report_labels))
    return Section("Feasibility", parts)


def _describe_unreachable_targets(results: StudyResults, runs: pd.DataFrame) -> Iterator[str]:
    for (study, arm), arm_runs in runs.groupby(["study", "arm"], sort=False):
        missed_count = arm_runs["cell"][arm_runs["reachable"] == 0].nunique()
        if not missed_count:
            continue
        settings = results.studies[str(study)]
        text = f"{_get_study_prefix(results, study)}For arm {arm}, the target is out of reach"
        if settings["forms"] > 1:
            text += " for some form"
        text += f" in {missed_count:,} of {format_count(arm_runs['cell'].nunique(), 'cell')}."
        if (settings["simulate"] or {}).get("calibration") == arm:
            text += " No data are simulated from such a calibration."
        yield text


def _list_calibration_factors(results: StudyResults, study: str) -> list[str]:
    """Return the factors, other than `target_rho`, that are not settings of `simulate` alone."""
    settings = results.studies[study]
    excluded = {"target_rho", *(settings["simulate"] or {}).get("parameters", [])}
    for name, bundles in settings["levels"].items():
        if all(bundle.keys() <= {"simulate"} for bundle in bundles.values()):
            excluded.add(name)
    return [
        name
        for name in results.factors[study]
        if name not in excluded and not name.startswith("simulate.")
    ]


def _build_feasibility_map(study: str, runs: pd.DataFrame, report_labels: ReportLabels) -> Plot:
    factors = _list_calibration_factors(report_labels.results, study)
    runs = labels.fill_null_levels(runs, factors)
    # Arms get separate rows only if they differ in the share of targets that they reach.
    arms_differ = runs.groupby("arm")["reachable"].mean().nunique() > 1
    shown_factors, pooled_factors = split_row_factors(
        runs, ["arm", *factors] if arms_differ else factors
    )
    prefix = _get_study_prefix(report_labels.results, study)
    arms = format_list([f"arm {name}" for name in runs["arm"].unique()])
    caption = f"{prefix}Share of the calibrations of {arms} whose target can be reached"
    if pooled_factors:
        factor_labels = [report_labels.format_factor(name) for name in pooled_factors]
        caption += f", pooled over {format_list(factor_labels)}"
    caption += (
        ". Where there is room, a wholly reachable tile shows its mean scale c*. Any grey tile has "
        "no result."
    )
    runs = runs.assign(c_star=runs["c_star"].where(runs["status"] == "ok"))
    figure = plot_feasibility_map(runs, shown_factors, report_labels)
    return Plot(make_file_name("feasibility", prefix), figure, caption)


def build_reliabilities_section(report_labels: ReportLabels) -> Section:
    results = report_labels.results
    table = results.frame("reliabilities").dropna(axis="columns", how="all")
    if table.empty:
        return Section("Reliabilities", [])
    parts: list[Part] = []
    if implausible_count := table["n_odd"].sum():
        worst = table[table["n_odd"] > 0].nlargest(1, "slope_max")
        factors = [name for name in results.factors[worst["study"].iloc[0]] if name in table]
        levels = labels.fill_null_levels(worst, factors)[["arm", *factors]].iloc[0]
        parts.append(
            f"In {implausible_count:,} of "
            f"{format_count(table['n_ok'].sum(), 'test')}, the slopes are "
            "beyond real tests' or the indices are far apart. For "
            f"{report_labels.format_combination(['arm', *factors], levels)}, "
            f"{worst['first_oddity'].iloc[0]}."
        )
    definitions = [
        f"{metric.column} is {metric.prose}"
        for metric in METRICS.values()
        if metric.column in table
    ]
    caption = (
        "The true reliability of each cell's whole tests in the calibrated population, and their "
        f"range of slopes. {'; '.join(definitions)}."
    )
    table = table.drop(columns="first_oddity", errors="ignore")
    return Section(
        "Reliabilities",
        [*parts, _build_table_worst_first("reliabilities", table, caption, "slope_max")],
    )


def build_convergence_section(results: StudyResults, runs: pd.DataFrame) -> Section:
    parts: list[Part] = []
    evaluated_runs = runs.dropna(subset=["population_rho", "target_rho"])
    errors = {}
    for (study, arm), arm_runs in evaluated_runs.groupby(["study", "arm"], sort=False):
        arm_errors = arm_runs["population_rho"] - arm_runs["target_rho"]
        errors[f"{_get_study_prefix(results, study)}{arm}"] = arm_errors.to_numpy()
    if len(evaluated_runs) > 1 and max(map(np.max, map(np.abs, errors.values()))) > 1e-8:
        caption = (
            "Error in the population's reliability at c*, over all runs that returned a scale."
        )
        if len(errors) > MAX_ARMS:
            caption += f" The first {MAX_ARMS} arms are shown."
        figure = plot_errors(dict(list(errors.items())[:MAX_ARMS]))
        parts.append(Plot("calibration_error", figure, caption))
    table = results.frame("convergence").drop(columns=["algorithm", "n_infeasible"])
    table = table.drop(columns=[name for name in DESIGN if name not in results.factor_columns])
    caption = "Each cell and arm. The error is the true reliability at c* minus the target."
    parts.append(_build_table_worst_first("convergence", table, caption, "max_abs_error"))
    replication_table = results.frame("sac_replication")
    if len(replication_table):
        replication_table = replication_table.drop(
            columns=[n for n in DESIGN if n not in results.factor_columns]
        )
        caption = "SAC's scale over repeated runs on one form (Monte Carlo SE in brackets)."
        parts.append(
            _build_table_worst_first("sac_replication", replication_table, caption, "sd_c_star")
        )
    return Section("Convergence", parts)


def build_agreement_section(results: StudyResults) -> Section:
    table = results.frame("agreement")
    if table.empty:
        return Section("Agreement", [])
    n_pairs, n_evaluated, n_agree = table[["n_pairs", "n_evaluated", "n_agree"]].sum()
    parts: list[Part] = [
        f"Of {format_count(n_pairs, 'pair')} of calibrations, "
        f"{n_evaluated:,} could be compared: both "
        f"succeeded, with the same form, population and metric. In {n_agree:,} of these the scales "
        f"differ by less than {AGREEMENT_PERCENT}%."
    ]
    pair = ["study", "arm_a", "arm_b"]
    rows = results.frame("comparisons", [*pair, "c_eqc", "c_sac"], agreement=[True, False])
    pairs = {
        f"{_get_study_prefix(results, study)}{second} against {first}": group
        for (study, first, second), group in rows.groupby(pair, sort=False)
    }
    if pairs:
        caption = "The difference between the two scales, for each comparable pair."
        if len(pairs) > len(PALETTE):
            caption += f" The first {len(PALETTE)} pairs of arms are shown."
        parts.append(Plot("agreement", plot_agreement(pairs), caption))
    parts.append(
        _build_table_worst_first("agreement", table, "Each cell and pair of arms.", "max_diff_pct")
    )
    return Section("Agreement", parts)


def build_trajectories_section(report_labels: ReportLabels) -> Section:
    results, max_count = report_labels.results, report_labels.options.max_trajectories
    traced_runs = select_traced_runs(results)
    if traced_runs.empty or not max_count:
        return Section("Trajectories", [])
    # Show one failed run, if there is any, and evenly spaced runs over the design.
    indices = np.unique(np.linspace(0, len(traced_runs) - 1, max_count).round().astype(int))
    first_failure = traced_runs[traced_runs["status"] != "ok"].head(1)
    selected_runs = pd.concat([first_failure, traced_runs.iloc[indices]]).drop_duplicates(ARM)
    cells = [read_traces(results, row) for row in selected_runs.head(max_count).to_dict("records")]
    caption = (
        f"SAC's scale, and its reliability on each step's draws, for {len(cells)} of the "
        f"{len(traced_runs):,} cells and arms with a stored trace. c* is the average after the "
        "burn-in."
    )
    return Section("Trajectories", [Plot("trajectories", plot_trajectories(cells), caption)])


def select_traced_runs(results: StudyResults) -> pd.DataFrame:
    """Return one run of each cell and arm with a SAC trace: one that failed, or else the first."""
    run_columns = [*ARM, "form", "replicate"]
    traced_runs = results.frame("trajectories", run_columns, iteration=1)
    columns = [*run_columns, *results.factor_columns, *DESIGN, "status", "n_burn_in"]
    runs = left_join(
        traced_runs,
        results.frame("calibrations", columns, cell=list(traced_runs["cell"].unique())),
        run_columns,
    )
    failed_first = runs.sort_values("status", key=lambda status: status == "ok", kind="stable")
    return add_eqc_root(results, failed_first.drop_duplicates(ARM).sort_index())


def read_traces(results: StudyResults, run: dict[Any, Any]) -> Runs:
    """Return the SAC traces of a `select_traced_runs` row, and of other replicates on its form."""
    report_labels = ReportLabels(results)
    run_key = {name: run[name] for name in (*ARM, "form")}
    replicates = list(dict.fromkeys([run["replicate"], *range(1, MAX_TRACES + 1)]))[:MAX_TRACES]
    columns = ["replicate", "iteration", "c_updated", "rho_updated"]
    steps = results.frame("trajectories", columns, replicate=replicates, **run_key)
    factors = [name for name in results.factors[run["study"]] if not pd.isna(run[name])]
    levels = report_labels.format_condition(["arm", *factors], run)
    status = "" if run["status"] == "ok" else f" ({run['status']})"
    return Runs(
        f"{_get_study_prefix(results, run['study'])}{levels}{status}",
        [trace for _, trace in steps.groupby("replicate")],
        run["target_rho"],
        run["n_burn_in"],
        run["c_eqc"],
    )


def _get_study_prefix(results: StudyResults, study: object) -> str:
    return f"{study}: " if len(results.studies) > 1 else ""


def _build_table_worst_first(name: str, table: pd.DataFrame, caption: str, column: str) -> Table:
    """Return the table, sorted by descending `column` if it has more than `MAX_ROWS` rows."""
    if len(table) <= MAX_ROWS:
        return Table(name, table, caption)
    ordered = table.sort_values(column, ascending=False, kind="stable")
    return Table(name, ordered, f"{caption} Largest {column.replace('_', ' ')} first.")
