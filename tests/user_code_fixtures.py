"""Small studies around one expression of a user's analysis."""

import time

PREAMBLE = """\
import multiprocessing, os, pathlib, random, subprocess, sys, tempfile, time
import numpy as np
HERE = pathlib.Path(__file__).parent
"""


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    time.sleep(0.02)  # A file as new as the call that reads it is taken for that call's output.


def make_study(project, expression, top_level="", **simulate):
    """Write an.py, whose analysis returns `expression` as x, and return a study that uses it."""
    source = f"{PREAMBLE}{top_level}\ndef f(data):\n    return {{'x': {expression}}}\n"
    write_files(project.directory, {"an.py": source})
    return make_settings(**simulate)


def make_r_study(project, body, top_level="", **simulate):
    write_files(project.directory, {"an.R": f"{top_level}\nf <- function(data) {{\n{body}\n}}\n"})
    return make_settings(**{"analyses": "an.R:f"} | simulate)


def make_settings(**simulate):
    simulate = {"n_persons": 5, "replications": 2, "analyses": "an.py:f"} | simulate
    return {"settings": {"n_items": 5, "target_rho": 0.4}, "simulate": simulate}


def read_estimates(project):
    return project.read_table("replications")["estimate"].tolist()
