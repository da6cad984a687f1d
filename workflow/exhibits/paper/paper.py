"""The tables and figures of the validation studies of Lee (2026), from our runs."""

import calibration_tables
import pandas as pd
import paper_plots as plots
import paper_studies as studies
import preset_comparison
from paper_comparison import build_comparison_sections, compare_with_published, read_published
from paper_design import list_deviations
from paper_runs import (
    RECOVERY_STUDIES,
    REQUEST,
    read_recovery_cells,
    read_runs,
    read_sampling_forms,
    select_arm,
)
from paper_tables import MeasureRegistry, build_measure_table

from irtsim.study.report.parts import Plot, Section, Table

CREDIT = (
    "The paper's pool is 6,143 difficulties of 145 instruments from the Item Response Warehouse, "
    "as the irw R package 1.0.0 gives them (MIT licence, github.com/itemresponsewarehouse/Rpkg)."
)


def explain_request_count(key, obtained, reference):
    expected_count = float(reference["published"]) * obtained.n / int(reference["n_published"])
    if key[2].startswith("n_") and obtained.low <= expected_count <= obtained.high:
        return (
            f"The screen passed {obtained.n} requests here and {reference['n_published']} in the "
            f"paper. At the paper's rate the count would be {expected_count:.0f}, which is "
            "inside the band."
        )
    return None


def exhibits(results):
    runs = {name: read_runs(results, name) for name in results.studies}
    if recovery_runs := [runs.pop(name) for name in RECOVERY_STUDIES if name in runs]:
        runs["recovery"] = pd.concat(recovery_runs, ignore_index=True)
    registry = MeasureRegistry()
    present = [study for study in SECTIONS if study in runs]
    sections = [
        Section(f"Paper: {study}", list(SECTIONS[study](registry, runs[study], results)))
        for study in present
    ]
    deviations = {study: list_deviations(results, study, runs[study]) for study in present}
    published = read_published("published.csv")
    rows = compare_with_published(published, registry.measures, deviations, explain_request_count)
    yield from build_comparison_sections(rows, len(published), deviations)
    yield Section("What exact buys", list(build_preset_parts(runs)), opens=True)
    yield from sections


def build_feasibility_parts(registry, runs, _results):
    caption = "cells whose screening form cannot reach the target; w-bar without heavy_tail."
    yield registry.add_table(
        "feasibility", "Table C.2", calibration_tables.count_unreachable(runs), caption
    )
    yield Plot(
        "figure_c_1_reach", plots.plot_feasibility(runs), "Figure C.1: targets out of reach."
    )
    if (runs["pool"] == "irw").any():
        yield CREDIT


def build_calibration_parts(registry, runs, _results):
    def build_table(title, compute_rows, caption, name=None):
        return registry.add_table("calibration", title, compute_rows(runs), caption, name)

    yield "Delta is a run's own achieved reliability less its target. Brackets hold bootstrap SEs."
    yield build_table(
        "Table B.1",
        calibration_tables.summarise_accuracy,
        "accuracy of the runs that succeeded (and Table 2).",
    )
    yield Plot(
        "figure_c_1_accuracy", plots.plot_accuracy(runs), "Figure C.1: delta in each request."
    )
    yield build_table("Table C.3", calibration_tables.count_statuses, "outcomes by target.")
    eqc = select_arm(runs, "eqc")
    failed = eqc.loc[eqc["solved"] == 0, [*REQUEST, "message"]]
    yield Table("table_c_5", failed, "Table C.5: requests that passed the screen and EQC failed.")
    yield Plot("figure_6", plots.plot_scales(runs), "Figure 6: EQC's c*, over shapes and pools.")
    by_cell = eqc.pivot(index=REQUEST[:-1], columns="target_rho", values="c_star")
    by_cell = by_cell.rename(columns="c* at {}".format).rename_axis(columns=None).reset_index()
    yield Table("table_c_4", by_cell, "Table C.4: EQC's c* by cell.", max_rows=16)
    yield build_table(
        "Table C.9",
        calibration_tables.compute_scale_ratios,
        "c* over the 2PL's, each averaged over pools.",
    )
    caption = "SAC's c* regressed on EQC's. The two calibrate different forms."
    yield build_table(
        "agreement (unnumbered)", calibration_tables.regress_scales, caption, "scale_regression"
    )
    yield build_table(
        "Table B.2", calibration_tables.compare_starts, "SAC's c* against EQC's, by start."
    )
    yield build_table(
        "Table B.5",
        calibration_tables.compare_variance_conventions,
        "shift in rho-tilde if v is 1.",
    )
    yield build_table(
        "Table 1",
        calibration_tables.summarise_index_gaps,
        "gaps between the indices on EQC's nodes.",
    )
    yield Plot(
        "figure_a_1", plots.plot_index_gaps(runs), "Figure A.1: the same gaps in each request."
    )
    caption = "c* of SAC (w-bar) less EQC's, by quartile of the width rho-tilde less w-bar."
    yield build_table("Table C.10", calibration_tables.summarise_metric_gap, caption)
    caption = "the least gap between adjacent indices, and the median width."
    yield build_table("Table C.10 note", calibration_tables.summarise_sandwich, caption)
    yield build_timing_table("table_b_4", runs)


def build_superpopulation_parts(registry, runs, _results):
    rows = calibration_tables.summarise_superpopulation_accuracy(runs)
    name = "table_b_1_superpopulation"
    yield registry.add_table(
        "superpopulation", "Table B.1", rows, "accuracy over random forms.", name
    )
    caption = "The reliability of mean information (primary), and mean reliability (descriptive)."
    yield build_measure_table(
        "aggregations", calibration_tables.compare_aggregations(runs), caption
    )
    yield build_timing_table("table_b_4_superpopulation", runs[runs["arm"] == "sac_super"])


def build_timing_table(name, runs):
    solved = runs[runs["arm"].isin(calibration_tables.ARMS) & (runs["solved"] == 1)]
    medians = solved.groupby([solved["arm"].map(calibration_tables.ARMS), "n_items"])[
        "seconds"
    ].median()
    caption = "Table B.4: median seconds for a calibration in this run. Timings are not compared."
    return Table(name, medians.reset_index(), caption)


def build_nodes_parts(registry, runs, _results):
    yield Plot(
        "figure_5", plots.plot_holdout_error(runs), "Figure 5: EQC's error on new abilities."
    )
    yield registry.add_table(
        "nodes", "Table C.6", studies.summarise_nodes(runs), "holdout error by nodes."
    )
    caption = "Figure C.2: every run has a new form, so more nodes barely steady c*."
    yield Plot("figure_c_2", plots.plot_scale_spread(runs), caption)
    cells = runs.assign(size=runs["holdout_error"].abs()).groupby([*REQUEST[:2], "n_items", "M"])
    by_cell = cells.agg(holdout_mae=("size", "mean"), sd_c_star=("c_star", "std")).reset_index()
    yield Table("table_c_7", by_cell, "Table C.7: the same by cell.", max_rows=14)


def build_steps_parts(registry, runs, _results):
    caption = "SAC's c* against EQC's, which is for another form, and its delta, over all runs."
    yield registry.add_table("steps", "Table B.3", studies.summarise_steps(runs), caption)


def build_sampling_parts(registry, runs, results):
    forms = read_sampling_forms(results, runs)
    caption = "rho-tilde in samples of N abilities: medians over forms."
    yield registry.add_table("sampling", "Table C.8", studies.summarise_sampling(forms), caption)
    yield Plot("figure_c_3", plots.plot_sampling(forms), "Figure C.3: its SD by sample size.")


def build_recovery_parts(registry, runs, results):
    cells = read_recovery_cells(results, runs)
    title = "estimand separation (unnumbered)"
    caption = "fitted reliability against each index."
    yield registry.add_table(
        "recovery", title, studies.summarise_separation(cells), caption, "separation"
    )
    caption = "cells in which each of two indices is nearer the fitted reliability."
    yield registry.add_table(
        "recovery", "Table A.1", studies.summarise_correspondence(cells), caption
    )
    caption = "Each cell's mean fitted reliability against the indices. Linear within ±0.03."
    yield Plot("fitted_reliability", plots.plot_recovery(cells), caption)
    recovered = cells.filter(regex="^(slope|difficulty)_(rmse|correlation)$|_reliability$")
    labels = cells[["model", "target_rho", "latent_shape", "n_items", "n_persons"]]
    caption = "Means over replications. The paper defines its RMSEs otherwise."
    yield Table("recovery_cells", labels.join(recovered), caption, max_rows=12)


def build_example_parts(registry, runs, results):
    run = runs.iloc[0]
    form = studies.read_example_form(results)
    yield Plot("figure_4", plots.plot_example(run, form), "Figure 4: the example's true curves.")
    caption = "the root, and the indices there on the paper's 200,000 abilities."
    yield registry.add_table(
        "example", "Figure 4", studies.summarise_example(run, form), caption, "example"
    )


def build_preset_parts(runs):
    if rows := list(preset_comparison.compute_true_errors(runs)):
        yield (
            "Both presets calibrate the same fixed forms, with the same n_iter and M_per_iter. "
            "The true error is the population's reliability at c*, by quadrature, less the target. "
            "EQC under exact solves on that same quadrature, so its error is only the solver's. "
            "Over random forms the truth is itself estimated, with an SE of about 0.001."
        )
        caption = (
            "True errors of the runs that each preset calls a success: median, 10% to 90% (thick) "
            f"and largest (thin). Errors below {plots.SMALLEST_ERROR:g} are drawn there."
        )
        yield Plot("true_errors", plots.plot_true_errors(runs), caption)
        yield build_measure_table("true_errors", rows, "Absolute errors; the share within 0.005.")
    if rows := list(preset_comparison.compute_true_errors_by_nodes(runs)):
        caption = "EQC on the same number of drawn nodes. Without M, exact uses quadrature."
        yield Plot("true_errors_by_nodes", plots.plot_true_errors_by_nodes(runs), caption)
        yield build_measure_table("true_errors_by_nodes", rows, caption)
    if rows := list(preset_comparison.compute_form_agreement(runs)):
        caption = "SAC against EQC when it draws another form, as in the paper, and on EQC's own."
        yield Plot("form_agreement", plots.plot_form_agreement(runs), caption)
        yield build_measure_table("form_agreement", rows, caption)


SECTIONS = {
    "feasibility": build_feasibility_parts,
    "calibration": build_calibration_parts,
    "superpopulation": build_superpopulation_parts,
    "nodes": build_nodes_parts,
    "steps": build_steps_parts,
    "sampling": build_sampling_parts,
    "recovery": build_recovery_parts,
    "example": build_example_parts,
}
