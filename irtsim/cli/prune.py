"""`irtsim prune`: the only command that deletes computed rows."""

from collections import Counter
from contextlib import ExitStack

import click

from irtsim.cli.study_options import add_study_arguments, parse_config
lazy from irtsim.study.engine.directory_ownership import check_owner
lazy from irtsim.study.engine.lock import lock_study
lazy from irtsim.study.output_manifest import delete_files
lazy from irtsim.study.spec.load import load_design
lazy from irtsim.study.store_status import list_obsolete_files, list_unused_shards


@click.command("prune")
@add_study_arguments
@click.option("--delete", is_flag=True, help="Delete them. Without this they are only listed.")
def command(
    study: str, config: tuple[str, ...], more_config: tuple[str, ...], delete: bool
) -> None:
    """List the stored rows that STUDY, as it is now, does not use, and say why."""
    # Ignore `only`: the rows of the studies that it excludes are still required.
    design = load_design(study, parse_config(config + more_config) | {"only": []})
    check_owner(design)
    with lock_study(design) if delete and design.results.is_dir() else ExitStack():
        shards, obsolete_files = list_unused_shards(design), list_obsolete_files(design)
        files = [*(shard.path for shard in shards), *obsolete_files]
        megabytes = sum(file.stat().st_size for file in files) / 1e6
        row_counts = Counter[str]()
        for shard in shards:
            click.echo(shard.path)
            row_counts[shard.reason] += shard.n_rows
        for reason, count in row_counts.most_common():
            click.echo(f"{count:>12,} rows: {reason}")
        if delete:
            delete_files(files, design.results)
    summary = f"{len(shards):,} unused shards with {row_counts.total():,} rows"
    summary += f", and {len(obsolete_files):,} other old files"
    if delete:
        click.echo(f"Deleted {summary} ({megabytes:,.1f} MB).")
    else:
        click.echo(f"Found {summary} ({megabytes:,.1f} MB). Add --delete to delete them.")
