"""The STUDY argument and `--config` option that `status` and `prune` share."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from irtsim.errors import InputError


def add_study_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Accept `STUDY --config KEY=VALUE ...`, as `irtsim run` does."""
    decorators = (
        click.argument("more_config", nargs=-1, metavar=""),
        click.argument("study"),
        click.option(
            "--config",
            "-C",
            multiple=True,
            metavar="KEY=VALUE ...",
            help="The same values as in the run.",
        ),
    )
    for decorate in decorators:
        function = decorate(function)
    return function


def parse_config(pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"--config takes KEY=VALUE, not '{pair}'")
    return {key: value for key, _, value in (pair.partition("=") for pair in pairs)}
