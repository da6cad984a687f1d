"""Compile LaTeX for the tests, and fail on anything that does not fit the page."""

import re
import shutil
import subprocess

import pytest


def compile_latex(body, directory, packages="booktabs", options="12pt"):
    """Return the text of the compiled article. 12pt has the fewest characters to a line."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not installed")
    preamble = f"\\documentclass[{options}]{{article}}\\usepackage{{{packages}}}"
    source = f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}"
    (directory / "main.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "main"]
    process = subprocess.run(command, cwd=directory, capture_output=True)
    log = process.stdout.decode(errors="replace")
    assert process.returncode == 0, log[-800:]
    assert not re.findall("(?:Overfull|Float too large).*", log)
    command = ["pdftotext", "-layout", "main.pdf", "-"]
    process = subprocess.run(command, cwd=directory, capture_output=True, check=True)
    return process.stdout.decode().replace("−", "-")
