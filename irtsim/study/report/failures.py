"""The report's section on what failed. Every count is shown with its condition."""

import pandas as pd

from irtsim.study.report.parts import Part, Section, Table
from irtsim.study.summaries.results import CELL, StudyResults


def build_failures_section(results: StudyResults) -> Section:
    columns = [*CELL, *results.factor_columns, "arm", "status", "message"]
    failed = results.frame("calibrations", columns).query("status != 'ok'")
    by_status = failed.groupby([*CELL, "arm", "status"], sort=False)
    calibrations = by_status.head(1).assign(n_runs=by_status.size().to_numpy())
    runs = results.frame("analysis_runs").query("n_failed > 0 or n_warned > 0")
    runs = runs.sort_values(["n_failed", "n_warned"], ascending=False, kind="stable")
    tables = {
        "calibrations": (
            calibrations[[*columns[:-1], "n_runs", "message"]],
            "Calibrations that did not succeed, by cell, with the first one's message.",
        ),
        "analysis_runs": (
            _add_cell_id(runs),
            "Analysis runs that failed, wholly or in part, or that gave a warning, by condition, "
            "most failures first. A run with only a warning is used.",
        ),
        "failures": (
            _add_cell_id(results.frame("failures")),
            "What each quantity lost, by condition, counted in the unit shown. One run can lose "
            "several quantities; n runs counts it once, under its first loss. A row with no "
            "quantity stands for runs that gave nothing. Under no_se, no_p_value, no_interval and "
            "no_truth the estimate is used, but not in the measures that need that part.",
        ),
    }
    parts: list[Part] = [Table(name, *table) for name, table in tables.items() if len(table[0])]
    return Section("Failures", parts or ["Nothing failed."])


def _add_cell_id(frame: pd.DataFrame) -> pd.DataFrame:
    """Add the id, which is what `irtsim simulate --study` needs to draw the same data again."""
    return frame.assign(cell_id=frame["cell"])
