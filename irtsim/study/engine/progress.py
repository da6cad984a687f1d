"""The console output of a run: its plan, a progress line, and the causes of job failures."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from threading import Event, Thread

from tqdm import tqdm

from irtsim.study.engine.plan import Job, Plan
from irtsim.study.engine.store import Index
from irtsim.study.engine.units import RULES, Units
from irtsim.study.spec.resolved_design import Design
from irtsim.study.text_formatting import format_count

POLL_SECONDS = 1.0
LOG_EVERY_SECONDS = 30.0  # Used if stderr is not a terminal.


def describe_plan(
    design: Design, required_units: Sequence[Units], store: Mapping[str, Index], plan: Plan
) -> str:
    """Tabulate the required, reused and new rows, and the job count, of each rule."""
    n_cells = sum(len(study.grid.list_cells()) for study in design.studies)
    row_counts, new_row_counts, job_counts = Counter[str](), Counter[str](), Counter[str]()
    for units in required_units:
        row_counts[units.rule] += len(units.rows) * (units.stop - 1)
    for job in plan.jobs.values():
        new_row_counts[job.rule] += job.n_rows
        job_counts[job.rule] += 1
    format_line = "  {:<12}{:>14}{:>14}{:>14}{:>8}".format
    damaged_paths = (path for index in store.values() for path in index.damaged)
    stale_reasons = dict.fromkeys(
        store["replicate"].stale.values() if new_row_counts["replicate"] else ()
    )
    lines = [
        *(
            f"Ignoring {path}, which cannot be read; `irtsim prune --delete` removes it."
            for path in damaged_paths
        ),
        *(f"Some stored rows are stale, and are not reused: {reason}." for reason in stale_reasons),
        f"Study {design.name}: {format_count(n_cells, 'cell')}, in {design.output}",
        format_line("rule", "rows", "reused", "to compute", "jobs"),
    ]
    for rule in (rule for rule in RULES if rule in row_counts):
        counts = (
            row_counts[rule],
            row_counts[rule] - plan.n_missing[rule],
            new_row_counts[rule],
            job_counts[rule],
        )
        lines.append(format_line(rule, *(f"{count:,}" for count in counts)))
    if n_shared := plan.n_missing.total() - new_row_counts.total():
        lines.append(f"Rows that are the same as others, and so cost nothing: {n_shared:,}.")
    return "\n".join(lines)


class Progress:
    """Polls for the jobs' shards, on any executor, and estimates the time left from job costs."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._pending_jobs = list(jobs)
        self._n_rows = sum(job.n_rows for job in self._pending_jobs)
        self._stop_event = Event()
        self._thread = Thread(target=self._poll_outputs, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop_event.set()
        if self._thread.is_alive():
            self._thread.join()

    def _poll_outputs(self) -> None:
        if not self._pending_jobs:
            return
        total_seconds = sum(job.seconds for job in self._pending_jobs)
        start_time = time.monotonic()
        is_terminal = sys.stderr.isatty()
        last_print_time = 0.0
        is_stopping = False
        while self._pending_jobs and not is_stopping:
            is_stopping = self._stop_event.wait(POLL_SECONDS)
            self._pending_jobs = [
                job for job in self._pending_jobs if not Path(job.output).exists()
            ]
            elapsed = time.monotonic() - start_time
            is_final = is_stopping or not self._pending_jobs
            if is_terminal or is_final or elapsed - last_print_time >= LOG_EVERY_SECONDS:
                end = "\r" if is_terminal and not is_final else "\n"
                print(
                    self._format_line(total_seconds, elapsed), end=end, file=sys.stderr, flush=True
                )
                last_print_time = elapsed

    def _format_line(self, total_seconds: float, elapsed: float) -> str:
        rows_done = self._n_rows - sum(job.n_rows for job in self._pending_jobs)
        return tqdm.format_meter(
            max(total_seconds - sum(job.seconds for job in self._pending_jobs), 0),
            total_seconds,
            elapsed,
            prefix=f"{rows_done:,} of {self._n_rows:,} rows",
            bar_format="{desc} |{bar:20}| {elapsed} gone, about {remaining} left ",
            ascii=True,
        )


def explain_failures(logs: Sequence[Path], max_logs: int = 3) -> str:
    """Describe the last activity and output in the first `max_logs` logs, and the remedy."""
    lines, has_crashed = [], False
    for log in logs[:max_logs]:
        status_line, _, output = log.read_text("utf-8", "replace").partition("\n")
        if not status_line.strip():
            continue  # The job could not write its log, and printed the error itself.
        _, fatal_marker, traceback = output.partition("Fatal Python error")
        if fatal_marker:
            has_crashed = True
            output = fatal_marker + "\n".join(traceback.splitlines()[:5])
        elif "Error" not in output:
            has_crashed = True
            output += (
                "\nIt exited with no error message; it may have been killed, or exceeded mem_mb."
            )
        output_tail = output.strip()[-1500:]
        lines.append(f"\nJob {status_line.strip()} when it stopped:\n{output_tail}\nLog: {log}")
    if len(logs) > max_logs:
        lines.append(f"\n{len(logs) - max_logs:,} more jobs failed.")
    lines.append("\nThe study is unfinished. The other jobs' rows are kept.")
    if has_crashed:
        lines.append(
            "If an analysis crashed, it will again: `irtsim simulate --study` writes that "
            "replicate's data, to find the cause with."
        )
    else:
        lines.append("Remove the cause, and run the same command to go on.")
    return "\n".join(lines)
