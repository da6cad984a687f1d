"""`irtsim run`: run a study with the Snakefile that ships with the package."""

import gc
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

import click

from irtsim.study.locations import WORKFLOW, find_study, list_shipped_studies
from irtsim.study.snakemake_adapter import run_snakemake

# Options that set the number of parallel jobs, directly or through a profile.
_PARALLELISM_OPTION = re.compile(r"--(cores|jobs|profile|executor)(=|$)|-[nkpF]*[cje]")
_YAML_FILE_OPTIONS = ("--profile", "--workflow-profile", "--slurm-partition-config")
# Snakemake evaluates a resource as Python, in which a partition called `all` is a function.
_NAMED_RESOURCE = re.compile(
    r"((?:^|[:=])(?:slurm_(?:partition|account|qos)|clusters?|constraint|qos)=)([\w.,-]+)$"
)


@click.command("run", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="STUDY [SNAKEMAKE_OPTIONS]")
def command(arguments: tuple[str, ...]) -> None:
    """Run STUDY: a study file, or quickstart, vignette, paper or applications.

    Outputs go to ./results/NAME/. Options go to Snakemake: -n shows what would be computed,
    --cores 4 limits the cores (default: all), --config seed=1 changes a key of the study,
    --forcerun sac computes a rule's rows again, and --profile slurm runs on a cluster.
    """
    study_index = _find_study_index(arguments)
    options = arguments[:study_index] + arguments[study_index + 1 :]
    study = find_study(arguments[study_index])
    try:
        run_snakemake(build_snakemake_arguments(study, options))
    finally:
        gc.freeze()  # Skips a last garbage collection, which saves a fifth of a short study.


def _find_study_index(arguments: Sequence[str]) -> int:
    if arguments and not arguments[0].startswith("-"):
        return 0
    for study_index, (previous_argument, argument) in enumerate(pairwise(arguments), start=1):
        is_file = "=" not in argument and argument.lower().endswith((".yaml", ".yml", ".json"))
        if (
            is_file or argument in list_shipped_studies()
        ) and previous_argument not in _YAML_FILE_OPTIONS:
            return study_index
    raise click.UsageError(f"Name a study file, or one of {', '.join(list_shipped_studies())}.")


def build_snakemake_arguments(study: Path, options: Sequence[str]) -> list[str]:
    split_options = [
        part
        for option in options
        for part in (option.split("=", 1) if re.match("--(config|profile)=", option) else [option])
    ]
    # Snakemake keeps only its last --config, so all of them are gathered into one. It reads the
    # values as YAML, and passes them through a shell, which a quoted path would not survive.
    other_options: list[str] = []
    config = [f"study=file:{quote(study.as_posix())}"]
    in_config = False
    for option in split_options:
        in_config = option in ("--config", "-C") or (in_config and not option.startswith("-"))
        if in_config:
            if not option.startswith("-"):
                config.append(option)
        elif other_options[-1:] == ["--profile"]:
            other_options.append(_resolve_profile(option))
        else:
            other_options.append(_NAMED_RESOURCE.sub(r"\1'\2'", option))
    cores = [] if any(map(_PARALLELISM_OPTION.match, other_options)) else ["--cores", "all"]
    # Explicit, because a profiles/default in the working directory would otherwise override it.
    workflow_profile = ["--workflow-profile", str(WORKFLOW / "profiles" / "default")]
    snakefile = ["--snakefile", str(WORKFLOW / "Snakefile")]
    return ["--config", *config, *snakefile, *workflow_profile, *cores, *other_options]


def _resolve_profile(name: str) -> str:
    shipped = WORKFLOW / "profiles" / "slurm"
    return str(shipped) if name in ("slurm", "profiles/slurm") and not Path(name).is_dir() else name
