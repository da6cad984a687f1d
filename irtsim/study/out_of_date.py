"""Mark tables and reports that no longer reflect their study."""

from collections.abc import Mapping
from pathlib import Path

from irtsim.study.engine.plan import Plan
from irtsim.study.engine.store import Index
from irtsim.study.output_manifest import (
    OutputManifest,
    list_output_directories,
    list_stamps,
    read_stamp,
    stage_outputs,
)
from irtsim.study.spec.resolved_design import Design

_NOTICE = (
    "Out of date. The study has changed since these results were made, and no run has replaced "
    "them yet."
)
_BANNER = f'<p role="alert" style="background:#b00020;color:#fff;padding:1rem">{_NOTICE}</p>'


def mark_out_of_date(directory: Path, *, includes_tables: bool) -> None:
    """Put a banner on the report in `directory` and, with `includes_tables`, a file in tables/."""
    page = directory / "report.html"
    if OutputManifest(directory).is_unchanged_output(page.name):
        text = page.read_text("utf-8").replace(_BANNER, "").replace("<body>", f"<body>{_BANNER}", 1)
        with stage_outputs(directory, "report_page", replace_all=False) as staging_directory:
            (staging_directory / page.name).write_text(text, "utf-8")
    if includes_tables and (directory / "tables" / "performance.parquet").exists():
        with stage_outputs(directory, "summarise", replace_all=False) as staging_directory:
            (staging_directory / "tables").mkdir()
            (staging_directory / "tables" / "OUT_OF_DATE.txt").write_text(_NOTICE + "\n")


def mark_other_outputs(
    design: Design, study_digests: Mapping[str, int], plan: Plan, store: Mapping[str, Index]
) -> None:
    """Mark the outputs of runs with another `only`, if they hold a study that has since changed."""
    recomputed_studies = {units.study.name for batch in plan.work.values() for units in batch}
    stale_shards = {path.name for index in store.values() for path in index.stale}
    for directory in list_output_directories(design.results):
        if directory == design.output:
            continue
        records = map(read_stamp, list_stamps(directory, "gather"))
        record = next(filter(None, records), {})
        stored_digests = record.get("studies")
        if (
            stored_digests is None
            or not stale_shards.isdisjoint(record["shards"])
            or any(
                name in recomputed_studies or stored_digests[name] != study_digests[name]
                for name in stored_digests.keys() & study_digests.keys()
            )
        ):
            mark_out_of_date(directory, includes_tables=True)
