"""The tables and figures of IRTsimrel 0.3's SAC vignette and kernel reference, from our runs."""

from pathlib import Path

import pandas as pd
from vignette_figures import plot_paths, plot_single_run
from vignette_tables import PRESETS, TABLES, select_runs

from irtsim.study.report.parts import Plot, Section, Table
from irtsim.study.report.published import as_printed, comparison_section

SOURCE = (
    "Lee, J. (2026), the R package IRTsimrel 0.3: its vignette on stochastic approximation "
    "calibration, and the reference page of compute_rho_bar."
)
NOTE = (
    "A value matches if, under the published preset, it is equal in every printed digit. The "
    "column exact has the default preset's answer for the same test and settings. It differs "
    "mainly because it uses the population's variance, where published uses a sample's, and "
    "because its SAC forgets a distant start."
)
ONE_FORM = " The EQC root is that of one form, so it differs from the root over all forms."
CAPTIONS = {
    "kernel": "The four kernel examples: 20 items at c = 1. Under exact, the population's values.",
    "step_decay": "Step decay, from a poor start of 0.5, with a new form at each step.",
    "init": "The three ways to start SAC, on EQC's form.",
    "diagnostics": "Convergence diagnostics of a run that starts at the EQC root.",
    "comparison": "EQC against SAC on the same form.",
    "replication": "Eight SAC runs, with seeds 100 to 800, that start at the EQC root.",
    "targets": "EQC against SAC across targets.",
    "m_per_iter": "The effect of the number of abilities drawn at each step.",
}
# The labels that R printed for false and true, keyed by the published label.
BOOLEAN_LABELS = {"TRUE": ("FALSE", "TRUE"), "YES": ("NO", "YES")}


def exhibits(results):
    tables = {name: combine_presets(tabulate, results) for name, tabulate in TABLES.items()}
    parts = {name: Table(name, table, CAPTIONS[name]) for name, table in tables.items()}
    yield comparison_section(
        compare_with_published(tables), SOURCE, [NOTE, *describe_published_failure(results)]
    )
    yield Section("Kernel examples", [parts["kernel"]])
    yield Section("Step decay", [build_step_decay_plot(results), parts["step_decay"]])
    yield Section("Initialisation", [build_starts_plot(results), parts["init"]])
    yield Section("Diagnostics", [parts["diagnostics"], *build_single_run_plots(results)])
    names = ("comparison", "replication", "targets", "m_per_iter")
    yield Section("EQC against SAC", [parts[name] for name in names])


def describe_published_failure(results):
    """Yield a note if the only calibration that failed is the one that fails in the vignette."""
    runs = results.table("calibrations", ["study", "preset", "step_params.gamma", "status"])
    failed = runs[runs["status"] != "ok"].to_numpy().tolist()
    if failed == [["step_decay", "published", 1.0, "not_converged"]]:
        yield (
            "The one calibration that this report counts as failed is the vignette's own example "
            "of a failure: with step decay γ = 1 and a poor start, SAC does not converge under the "
            "published preset. The vignette prints the same status for that run."
        )


def combine_presets(tabulate, results):
    """Return one of the vignette's tables with each row under both presets."""
    by_preset = {preset: tabulate(results, preset) for preset in PRESETS}
    return pd.DataFrame(
        {"row": row, "preset": preset, **by_preset[preset][row]}
        for row in by_preset["published"]
        for preset in PRESETS
    )


def compare_with_published(tables):
    rows = pd.read_csv(Path(__file__).with_name("published.csv"), comment="#", dtype=str)
    indexed = {name: table.set_index(["row", "preset"]) for name, table in tables.items()}
    obtained, exact = (
        [
            format_as_published(indexed[table].loc[(row, preset), quantity], published)
            for table, row, quantity, published in rows.to_numpy()
        ]
        for preset in PRESETS
    )
    verdict = (rows["published"] == obtained).map({True: "match", False: "differs"})
    return rows.assign(obtained=obtained, verdict=verdict, exact=exact)


def format_as_published(value, published):
    if pd.isna(value):
        return "NA"
    if published in BOOLEAN_LABELS:
        return BOOLEAN_LABELS[published][bool(value)]
    return value if isinstance(value, str) else as_printed(value, published)


def build_step_decay_plot(results):
    def get_runs(preset):
        rows = select_runs(results, "step_decay", preset, "sac")
        return {f"γ = {run['step_params.gamma']:.2f}": run for run in rows}

    caption = "Slower decay recovers sooner from a poor start." + ONE_FORM
    return Plot("step_decay", plot_paths(results, get_runs), caption)


def build_starts_plot(results):
    def get_runs(preset):
        return {
            "EQC start": select_runs(results, "targets", preset, "sac", target_rho=0.8)[0],
            "APC start": select_runs(results, "cold_starts", preset, "apc")[0],
            "Start at 1": select_runs(results, "cold_starts", preset, "user")[0],
        }

    return Plot("initialisation", plot_paths(results, get_runs), "The effect of the start.")


def build_single_run_plots(results):
    for kind in ("scale", "reliability"):
        caption = f"The {kind} during one run from the APC start, with a new form at each step."
        caption += ONE_FORM if kind == "scale" else ""
        yield Plot(f"trajectory_{kind}", plot_single_run(results, kind), caption)
