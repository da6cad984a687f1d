"""`irtsim calibrate`: calibrate one design, and print the result."""

import json
from pathlib import Path
from typing import Any

import click

from irtsim.calibration.results import CalibrationResult
from irtsim.cli.calibration_options import (
    FILE,
    add_calibration_options,
    calibrate_settings,
    format_result,
    format_result_json,
    gather_settings,
)
from irtsim.errors import InfeasibleTargetError, InputError, IrtsimError
from irtsim.io import write_items


@click.command("calibrate")
@add_calibration_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--write-items", "output", type=FILE, help="Write the calibrated items as CSV.")
def command(as_json: bool, output: Path | None, **design: Any) -> None:
    """Find the scale c* on the slopes that gives a test the target reliability.

    With no --target, it gives the test's reliabilities as it is, or at the scale --c.
    The exit status is 0 unless a target was missed.

    \b
      irtsim calibrate --target 0.8 --n-items 30 --model 2pl --shape skew_pos
      irtsim calibrate --target 0.8 --items mine.csv --write-items calibrated.csv
      irtsim calibrate --items mine.csv --also-report eap --also-report wle
    """
    try:
        result = calibrate_settings(gather_settings(**design))
        if output is not None and result.status == "ok":
            input_paths = [design[name] for name in ("items", "pool", "abilities")]
            _write_calibrated_items(result, output, input_paths)
    except IrtsimError as error:
        if as_json:
            click.echo(_format_error_json(error))
        raise
    click.echo(format_result_json(result) if as_json else format_result(result))
    if result.status != "ok":
        message = f"the calibration's status is {result.status}"
        if output:
            message += ", so no items were written"
        raise click.ClickException(message)
    if output is not None and not as_json:
        click.echo(f"Wrote the calibrated items to {output}")


def _format_error_json(error: IrtsimError) -> str:
    record: dict[str, object] = {"status": error.status, "message": str(error)}
    if isinstance(error, InfeasibleTargetError):
        record["reachable"] = error.reachable
    return json.dumps(record, indent=2)


def _write_calibrated_items(
    result: CalibrationResult, output: Path, input_paths: list[Path | None]
) -> None:
    if result.generator is not None:
        raise InputError(
            "--write-items: this target holds on average over random forms, so no one form has "
            "it. Add --set resample_items=false to calibrate one form"
        )
    if output.exists() and any(output.samefile(path) for path in input_paths if path):
        raise InputError(f"--write-items would overwrite the input {output}; choose another name")
    write_items(output, result.items)
