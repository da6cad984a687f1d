"""Run irtsim as a user would, and measure the whole tree of processes."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# An intermediate process, because a child's peak memory starts from its parent's.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(done.returncode)
"""
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float
    """Of the largest single process."""

    def to_row(self, name, **extra_columns):
        times = {"Wall s": f"{self.wall:.2f}", "CPU s": f"{self.cpu:.2f}"}
        return {"Work": name, **times, "Peak MB": f"{self.peak_mb:.0f}", **extra_columns}


def run_python(directory, *arguments):
    command = [sys.executable, "-c", _MEASUREMENT_SCRIPT, sys.executable, *map(str, arguments)]
    process = subprocess.run(command, cwd=directory, text=True, capture_output=True)
    if process.returncode:
        sys.exit(process.stderr[-3000:])
    wall, cpu, peak = map(float, process.stdout.split())
    return Usage(wall, cpu, peak * _BYTES_PER_UNIT / 1e6)


def run_cli(directory, *arguments):
    return run_python(directory, "-m", "irtsim", *arguments)


def run_study(directory, content, *options):
    file = Path(directory) / f"{content['name']}.yaml"
    file.write_text(json.dumps({"seed": 1, **content}))
    return run_cli(directory, "run", file, "--cores", 2, *options)
