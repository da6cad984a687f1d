"""The `irtsim` command. Each subcommand is a module here, imported only when it is called."""

from importlib import import_module
from typing import Any

import click

lazy from irtsim.errors import IrtsimError

COMMANDS = ("init", "run", "status", "prune", "calibrate", "simulate")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"irtsim.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits without a message when stdout is a closed pipe.
        except (IrtsimError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="irtsim")
def main() -> None:
    """IRT simulation studies in which every cell has the reliability that it claims."""
