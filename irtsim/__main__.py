"""`python -m irtsim` is the `irtsim` command."""

from irtsim.cli import main

main(prog_name="irtsim")
