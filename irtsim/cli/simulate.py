"""`irtsim simulate`: data sets with their true parameters, as CSV."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
from pydantic import Field
from tqdm import tqdm

from irtsim.cli.calibration_options import (
    add_calibration_options,
    calibrate_settings,
    format_result,
    format_result_json,
    gather_settings,
)
from irtsim.cli.study_options import parse_config
from irtsim.errors import InputError
from irtsim.io import write_data
from irtsim.limits import MAX_PERSONS, MAX_RESPONSES, check_limit
from irtsim.options import Options, parse
from irtsim.responses.generate import DataSet
from irtsim.responses.simulate import simulate_response_data
from irtsim.streams import create_keyed_generator
from irtsim.study.analyses.r_data import build_r_list
from irtsim.study.analyses.r_serialisation import serialise
from irtsim.study.analyses.result_conversion import describe_error
from irtsim.study.spec.dotted_keys import Flat, get_root_key, nest_settings
from irtsim.study.spec.file_schema import Texts
from irtsim.study.spec.files import Files, unpack_abilities
from irtsim.study.spec.simulation import SCENARIO
from irtsim.study.text_formatting import format_count
from irtsim.study.user_code.random_state import seed_global_generators
from irtsim.study.user_code.references import locate_function
lazy from irtsim.study.replay import regenerate

MAX_DATASETS = 100_000
_COUNT = click.IntRange(min=1)


class _GenerationOptions(Options):
    """The keys of a study's `simulate` that `simulate_response_data` takes."""

    latent_shape: str | None = None
    latent_params: dict[str, Any] | None = None
    groups: dict[str, Any] | None = None
    dif: dict[str, Any] | None = None
    missing: Any = None
    generate: str | None = None
    share_data_over: Texts = Field([])


def _make_scenario_option(
    name: str, example: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        f"--{name.replace('_', '-')}", metavar="YAML", help=f"As in a study: {example}"
    )


@click.command("simulate")
@click.option(
    "--n-persons", type=click.IntRange(1, MAX_PERSONS), required=True, help="Size of a data set."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new or empty directory.",
)
@click.option("--replications", type=click.IntRange(1, MAX_DATASETS), help="Default: 1.")
@add_calibration_options
@_make_scenario_option("groups", "'{reference: {}, focal: {latent_params: {mu: -0.5}}}'.")
@_make_scenario_option("dif", "'{items: 0.2, difficulty: 0.5}'.")
@_make_scenario_option("missing", "'{mcar: 0.1}', or a file of booklets.")
@_make_scenario_option("generate", "file.py:function.")
@_make_scenario_option("share_data_over", "target_rho. Runs with one --seed share their persons.")
@click.option("--rds", is_flag=True, help="Also write data.rds: the list that an R analysis gets.")
@click.option("--study", "study_file", metavar="FILE", help="Regenerate a data set of this study.")
@click.option("--cell", metavar="ID", help="With --study: the cell's id, or its start.")
@click.option("--replicate", type=_COUNT, help="With --study: the replication's number.")
@click.option("--form", type=_COUNT, help="With --study: the form's number. Default: 1.")
@click.option("--substudy", "study", metavar="NAME", help="With --study: if the file has several.")
@click.option("--config", multiple=True, metavar="KEY=VALUE", help="With --study: as in the run.")
def command(
    n_persons: int,
    out: Path,
    replications: int | None,
    study_file: str | None,
    config: tuple[str, ...],
    rds: bool,
    **options: Any,
) -> None:
    """Calibrate a design and write data sets, or regenerate one replication of a study.

    A data set is responses.csv, with the true parameters in persons.csv and items.csv. To draw
    from another population than the calibrated one, use --set simulate.latent_shape=NAME.

    \b
      irtsim simulate --target 0.8 --n-items 30 --n-persons 500 --replications 10 --out data
      irtsim simulate --study study.yaml --cell 3fa9 --n-persons 500 --replicate 17 --out one
    """
    replication_key = {key: options.pop(key) for key in ("cell", "replicate", "form", "study")}
    replication_key = {key: value for key, value in replication_key.items() if value is not None}
    scenario = {key: options.pop(key) for key in (*SCENARIO, "generate", "share_data_over")}
    options["extra"] += tuple(f"simulate.{key}={text}" for key, text in scenario.items() if text)
    settings = gather_settings(**options)
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty, and old data sets would mix with the new ones")
    if study_file is None:
        if replication_key or config:
            raise click.UsageError(
                "--cell, --replicate, --form, --substudy and --config need --study."
            )
        _simulate_and_write(settings, n_persons, replications or 1, out, rds)
        return
    if settings or replications:
        extra_options = ", ".join(settings) or "--replications"
        raise click.UsageError(
            f"--study regenerates one data set as it was: leave out {extra_options}."
        )
    if not {"cell", "replicate"} <= replication_key.keys():
        raise click.UsageError("--study needs --cell and --replicate, from its replications table.")

    data = regenerate(
        study_file, n_persons=n_persons, config=parse_config(config), **replication_key
    )
    _write_data_set(out, data, rds)
    click.echo(f"Wrote replicate {data.replicate} of cell {replication_key['cell']} to {out}")


def _write_data_set(output_directory: Path, data: DataSet, rds: bool) -> None:
    write_data(output_directory, data)
    if rds:
        (output_directory / "data.rds").write_bytes(serialise(build_r_list(data)))


def _simulate_and_write(
    settings: Flat, n_persons: int, replications: int, output_directory: Path, rds: bool
) -> None:
    simulate_settings = {
        name: settings.pop(name) for name in list(settings) if get_root_key(name) == "simulate"
    }
    simulate_settings = unpack_abilities(Files(Path(), {}, {}).load(simulate_settings))
    generating = dict(
        parse(
            _GenerationOptions,
            nest_settings(simulate_settings).get("simulate", {}),
            "--set simulate",
        )
    )
    if generating["share_data_over"] and "seed" not in settings:
        raise InputError("share_data_over: give every run the same --seed")
    result = calibrate_settings(settings)
    click.echo(format_result(result))
    check_limit("the number of responses", replications * n_persons * result.n_items, MAX_RESPONSES)
    hook = generating.pop("generate")
    with locate_function(hook, Path()).load() if hook else nullcontext() as code:
        generating["generate"] = code and _wrap_hook_errors(code.function, hook)
        for replicate in tqdm(range(1, replications + 1), unit="data set", delay=2, disable=None):
            # Keyed by `replicate`, so that raising --replications leaves earlier data sets equal.
            rng = create_keyed_generator(result.seed, f"replicate {replicate}")
            seed = int(rng.integers(2**63))
            seed_global_generators(rng.integers(2**32, size=4).tolist())
            data = simulate_response_data(result, n_persons, seed=seed, **generating)
            _write_data_set(output_directory / f"replicate-{replicate}", data, rds)
    (output_directory / "calibration.json").write_text(
        format_result_json(result) + "\n", encoding="utf-8"
    )
    if simulate_settings:
        reliability_text = ", ".join(
            f"{name} {rho:.4f}" for name, rho in data.reliability().items()
        )
        hook_note = ", before generate" if hook else ""
        click.echo(f"The data's own reliability ({result.metric}{hook_note}): {reliability_text}")
    populations = "; ".join(
        dict.fromkeys(population.label for population in data.group_populations.values())
    )
    click.echo(
        f"Wrote {format_count(replications, 'data set')} of {n_persons:,} persons "
        f"({populations}) to {output_directory}"
    )


def _wrap_hook_errors(
    function: Callable[[DataSet], object], name: str
) -> Callable[[DataSet], object]:
    def generate(data: DataSet) -> object:
        try:
            return function(data)
        except Exception as error:
            raise InputError(f"{name} failed: {describe_error(error)}") from None

    return generate
