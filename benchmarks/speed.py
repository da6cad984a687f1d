"""Time the library, the CLI and the workflow: `python -m benchmarks.speed [part of a name ...]`.

Times are CPU time on one thread, the median of several runs. R's IRTsimrel, TAM, mirt, lme4
and SimDesign are timed in the same run if `Rscript` can load them.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # Before NumPy loads.

import shutil
import subprocess
import sys
import time
import tracemalloc
import warnings
from statistics import median

from tabulate import tabulate

import irtsim
from benchmarks import analyses, cases, end_to_end, group_fits, metric_workloads
from benchmarks.interfaces import time_interfaces

_SECONDS_PER_CASE = 1.0
_RUNS = (3, 40)
_R_TIMER = f"""
timed <- function(run) {{
  run(0L); seconds <- c()
  while (length(seconds) < {_RUNS[0]} ||
         (sum(seconds) < {_SECONDS_PER_CASE} && length(seconds) < {_RUNS[1]}))
    seconds <- c(seconds, sum(system.time(run(length(seconds) + 1L), gcFirst=FALSE)[1:2]))
  median(seconds)
}}
"""


def measure_cpu_seconds(run):
    run(0)
    seconds = []
    while len(seconds) < _RUNS[0] or (sum(seconds) < _SECONDS_PER_CASE and len(seconds) < _RUNS[1]):
        start = time.process_time()
        run(len(seconds) + 1)
        seconds.append(time.process_time() - start)
    return median(seconds)


def measure_peer_seconds(calls, load, setup):
    """Each R call's time, or nothing if the peers are not installed."""
    if not shutil.which("Rscript") or _run_rscript(load).returncode:
        return {}
    calls = list(dict.fromkeys(calls))
    timings = [f'cat("\\nseconds", timed(function(seed) {call}), "\\n")' for call in calls]
    process = _run_rscript("\n".join([load, _R_TIMER, setup, *timings]))
    if process.returncode:
        sys.exit(process.stderr[-2000:])
    lines = [line.split() for line in process.stdout.splitlines() if line.startswith("seconds")]
    return {call: float(line[1]) for call, line in zip(calls, lines, strict=True)}


def _run_rscript(code):
    return subprocess.run(["Rscript", "-"], input=code, text=True, capture_output=True)


def measure_case(case, peers):
    seconds = measure_cpu_seconds(case.run)
    peer = peers.get(case.r)
    tracemalloc.start()
    result = case.run(1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    missed = peer and case.target and peer / seconds < case.target
    return {
        "Work": case.name,
        "ms": f"{1000 * seconds:.2f}" if seconds < 0.01 else f"{1000 * seconds:.0f}",
        "Peak MB": f"{peak / 1e6:.1f}",
        "Error": case.error and f"{case.error(result):.0e}",
        "vs NumPy": case.numpy and f"{measure_cpu_seconds(case.numpy) / seconds:.1f}x",
        "R ms": "< 1" if peer == 0 else peer and f"{1000 * peer:.0f}",  # R counts whole ms.
        "vs R": f"{peer / seconds:.1f}x" if peer else None,
        "Target": case.target and f"{case.target}x{' MISSED' if missed else ''}",
    }


def main(filters):
    warnings.simplefilter("ignore", irtsim.CalibrationWarning)
    for module, group in (
        (cases, cases.build_target_cases),
        (cases, cases.build_design_cases),
        (cases, cases.build_function_cases),
        (metric_workloads, metric_workloads.build_polytomous_cases),
        (analyses, analyses.build_analysis_cases),
        (group_fits, group_fits.build_mirt_cases),
    ):
        selected = [
            case for case in group() if _matches_filters(f"{group.__name__} {case.name}", filters)
        ]
        if selected:
            calls = [case.r for case in selected if case.r]
            peers = measure_peer_seconds(calls, module.R_LOAD, module.R_SETUP)
            print_table([measure_case(case, peers) for case in selected])
    if _matches_filters("metrics", filters):
        print_table(list(metric_workloads.time_metrics(measure_cpu_seconds)))
    if _matches_filters("interfaces", filters):
        print_table(list(time_interfaces()))
    for name, rows in end_to_end.iter_tables():
        if _matches_filters(f"end_to_end {name}", filters):
            print_table(list(rows))


def _matches_filters(name, filters):
    return not filters or any(part in name for part in filters)


def print_table(rows):
    print(tabulate(rows, "keys", "github", disable_numparse=True), end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
