"""The options with which `calibrate` and `simulate` describe one design, and its calibration."""

import json
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from irtsim.calibration.registry import ALGORITHMS
from irtsim.calibration.results import CalibrationResult
from irtsim.errors import CalibrationWarning, InputError
from irtsim.kernel import FAMILIES, list_model_names
from irtsim.populations.catalogue import SHAPES
from irtsim.reliability import METRICS
from irtsim.study.spec.dotted_keys import Flat, find_first_clash, flatten_settings, nest_settings
from irtsim.study.spec.files import ABILITIES, POOL, Files, unpack_abilities
lazy from irtsim.study.spec.yaml_text import parse_yaml

FILE = click.Path(dir_okay=False, path_type=Path)
_CALIBRATORS = [name for name, algorithm in ALGORITHMS.items() if algorithm.finds_scale]


def _make_choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


_OPTIONS = (
    click.option(
        "--target",
        "--target-rho",
        "target_rho",
        type=float,
        help="Target reliability. With none, the slopes stay as they are.",
    ),
    click.option(
        "--c", "c", type=float, help="With no target: multiply the slopes by this. Default: 1."
    ),
    click.option("--n-items", type=int, help="Length of a generated form."),
    click.option("--model", type=_make_choice(*list_model_names()), help="Default: rasch."),
    click.option(
        "--n-categories", type=int, help="Of generated grm, gpcm or pcm items. Default: 5."
    ),
    click.option("--items", type=FILE, help="Your own item table, in place of a generated form."),
    click.option("--D", "D", type=float, help="1.702 if that table is in the normal metric."),
    click.option(
        "--family", type=_make_choice(*FAMILIES, "pcm"), help="Of that table's polytomous items."
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        help="Which column of --items or --abilities holds what, such as slope=Dscrmn, "
        "theta=EAP or thresholds=t1,t2.",
    ),
    click.option("--pool", type=FILE, help="Draw difficulties from this pool."),
    click.option(
        "--shape",
        "--latent-shape",
        "latent_shape",
        metavar="NAME",
        help=f"Ability distribution: {', '.join(SHAPES)}. Default: normal.",
    ),
    click.option("--abilities", type=FILE, help="Your own abilities, in place of a shape."),
    click.option(
        "--algorithm",
        type=_make_choice(*_CALIBRATORS),
        help="Default: eqc, or fixed with no target.",
    ),
    click.option(
        "--metric",
        "reliability_metric",
        type=_make_choice(*METRICS),
        help="Default: info for EQC, msem for SAC.",
    ),
    click.option(
        "--also-report", type=_make_choice(*METRICS), multiple=True, help="Compute eap or wle too."
    ),
    click.option("--preset", type=_make_choice("exact", "published"), help="Default: exact."),
    click.option("--seed", type=int, help="Default: one is drawn, and reported."),
    click.option(
        "--set",
        "extra",
        multiple=True,
        metavar="KEY=VALUE",
        help="Any other calibrator argument, such as latent_params.mu=0.5 or 'c_bounds=[0.1, 5]'.",
    ),
)


def add_calibration_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for decorate in reversed(_OPTIONS):
        function = decorate(function)
    return function


def gather_settings(extra: Sequence[str], **options: Any) -> Flat:
    """Return the options that are set and the `--set` pairs, under dotted keys."""
    settings = {name: value for name, value in options.items() if value not in (None, ())}
    for pair in extra:
        _merge_settings(settings, flatten_settings(_parse_set_option(pair)), "--set")
    return settings


def calibrate_settings(settings: Flat) -> CalibrationResult:
    """Read the files that `settings` names, and calibrate. The result's status may not be ok."""
    settings = _load_files(dict(settings))
    has_target = settings.get("target_rho") is not None
    extra_metrics = settings.pop("also_report", ())
    if "items" not in settings and "n_items" not in settings:
        raise click.UsageError("Give --n-items for a generated form, or --items for your own.")
    algorithm = settings.pop("algorithm", "eqc" if has_target else "fixed")
    if algorithm not in _CALIBRATORS:
        raise InputError(f"algorithm must be {' or '.join(_CALIBRATORS)}, not {algorithm!r}")
    needs_target = "target_rho" in ALGORITHMS[algorithm].arguments
    if has_target != needs_target or (has_target and "c" in settings):
        raise click.UsageError(
            "Give a target such as --target 0.8 for eqc or sac, or else at most a scale, --c."
        )
    # The printed result already contains the warning's text.
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        result: CalibrationResult = ALGORITHMS[algorithm].run(**nest_settings(settings))
    for metric in extra_metrics:
        result.reliability(metric)
    return result


def format_result(result: CalibrationResult) -> str:
    note = f"\n  items       {result.form.note}" if result.form.note else ""
    return f"{result!r}{note}"


def format_result_json(result: CalibrationResult) -> str:
    design = {
        name: getattr(result, name) for name in ("algorithm", "target_rho", "model", "n_items")
    }
    sources = {"population": result.population.label, "items_note": result.form.note or None}
    # JSON has no NaN, so write null. NaN is the only value for which `value == value` is false.
    record = {name: value if value == value else None for name, value in result.to_record().items()}
    return json.dumps(design | sources | record, indent=2)


def _parse_set_option(pair: str) -> dict[str, Any]:
    key, separator, text = pair.partition("=")
    if not separator:
        raise InputError(f"--set takes KEY=VALUE, not '{pair}'")
    try:
        return {key.strip(): parse_yaml(text)}
    except InputError:
        raise InputError(f"--set {key}: '{text}' is not a number, word, list or mapping") from None


def _parse_column_option(pair: str) -> tuple[str, str | list[str]]:
    role, separator, names = pair.partition("=")
    if not separator:
        raise InputError(f"--column takes ROLE=NAME, not '{pair}'")
    return role.strip(), names.split(",") if "," in names else names


def _load_files(settings: Flat) -> Flat:
    """Convert the file options to a study's keys, and load the files as a study does."""
    columns = dict(map(_parse_column_option, settings.pop("columns", ())))
    ability_columns = {role: columns.pop(role) for role in ("theta", "weight") if role in columns}
    table_options = {name: settings.pop(name) for name in ("D", "family") if name in settings}
    if "items" in settings:
        settings["items"] = {"path": str(settings["items"]), "columns": columns, **table_options}
    elif table_options or columns:
        raise click.UsageError(
            f"--{next(iter(table_options), 'column')} applies only to the table given with --items."
        )
    if ability_columns and "abilities" not in settings:
        raise click.UsageError("--column theta and weight apply only to --abilities.")
    if "pool" in settings:
        _merge_settings(settings, {"item_source": "irw", POOL: str(settings.pop("pool"))}, "--pool")
    if "abilities" in settings:
        ability_settings = {
            "latent_shape": "empirical",
            ABILITIES: {"path": str(settings.pop("abilities")), "columns": ability_columns},
        }
        _merge_settings(settings, ability_settings, "--abilities")
    return unpack_abilities(Files(Path(), {}, {}).load(settings))


def _merge_settings(settings: Flat, additions: Flat, option: str) -> None:
    if duplicate_key := find_first_clash(additions, settings):
        raise InputError(f"{option} sets {duplicate_key}, which another option sets too")
    settings.update(additions)
