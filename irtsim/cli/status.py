"""`irtsim status`: count a study's done, missing and failed rows."""

import click
lazy from tabulate import tabulate

from irtsim.cli.study_options import add_study_arguments, parse_config
lazy from irtsim.study.engine.directory_ownership import check_owner
lazy from irtsim.study.spec.load import load_design
lazy from irtsim.study.store_status import count_rows_by_status


@click.command("status")
@add_study_arguments
def command(study: str, config: tuple[str, ...], more_config: tuple[str, ...]) -> None:
    """Count the rows of STUDY that are done, missing and failed. It is safe during a run."""
    design = load_design(study, parse_config(config + more_config))
    check_owner(design)
    row_counts = count_rows_by_status(design)
    rows = [
        [
            counts.study,
            counts.rule,
            counts.arms,
            counts.done,
            counts.missing,
            counts.failed.total(),
            ", ".join(f"{count:,} {status}" for status, count in counts.failed.most_common()),
        ]
        for counts in row_counts
    ]
    headers = ["study", "rule", "arm", "done", "missing", "failed", ""]
    click.echo(tabulate(rows, headers, intfmt=",", disable_numparse=[0, 2]))
    missing_count = sum(counts.missing for counts in row_counts)
    summary = f"{missing_count:,} rows are missing from" if missing_count else "Every row is in"
    click.echo(f"\n{summary} {design.results / 'store'}. A failed row is done, and is not redrawn.")
