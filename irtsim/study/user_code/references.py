"""Resolve a study's reference to a function, such as `mine.R:analyse`."""

from collections.abc import Sequence
from pathlib import Path

from irtsim.errors import InputError
from irtsim.options import suggest_name
from irtsim.study.analyses.registry import ANALYSES, is_r_function
from irtsim.study.user_code.loader import UserCode
from irtsim.study.user_code.r_bridge import RCode


def locate_function(
    reference: str,
    base_directory: Path,
    watch: Sequence[str] = (),
    results_directory: Path | None = None,
) -> UserCode:
    """Find the function's file, in the language that its suffix names. No code runs."""
    language = RCode if is_r_function(reference) else UserCode
    return language.locate(reference, base_directory, watch, results_directory)


def locate_analysis(
    name: str,
    base_directory: Path,
    watch: Sequence[str] = (),
    results_directory: Path | None = None,
) -> UserCode | None:
    """Return None for a built-in analysis, or else the user's function."""
    if name in ANALYSES:
        return None
    if ":" not in name:
        raise InputError(
            f"Analysis {name!r} is neither built in nor of the form file.py:function; "
            + suggest_name(name, ANALYSES)
        )
    return locate_function(name, base_directory, watch, results_directory)
