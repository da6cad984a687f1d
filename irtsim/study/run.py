"""One run of a study: what is current, what is to be computed, and the state that it records."""

import json
import pickle
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irtsim.study.engine.batches import Packing
from irtsim.study.engine.directory_ownership import check_owner, record_owner
from irtsim.study.engine.fingerprints import STAGES, compute_fingerprint, hash_sources
from irtsim.study.engine.lock import lock_study
from irtsim.study.engine.plan import Plan, make_plan, read_store
from irtsim.study.engine.plan_archive import JobContext, write_plan
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.engine.store import mark_stale
from irtsim.study.keys import hash_values
from irtsim.study.out_of_date import mark_other_outputs, mark_out_of_date
from irtsim.study.output_manifest import (
    METADATA_DIRECTORY,
    OutputManifest,
    delete_stamps,
    list_stamps,
    read_stamp,
    stage_outputs,
)
from irtsim.study.parquet import write_atomically
from irtsim.study.schemas import FORMATS, STORED_TABLES, SUMMARY_TABLES
from irtsim.study.spec.resolved_design import Design
from irtsim.study.tables.jobs import write_jobs
from irtsim.study.tables.provenance import build_provenance, describe_study
from irtsim.study.user_code.dependencies import CodeRecord, create_change_detector
lazy from irtsim.study.verification import are_exports_current, check_user_code

type Record = dict[str, Any]

# The outputs that the rules declare. Snakemake deletes them before their job starts.
DECLARED_OUTPUTS = {
    "gather": [f"tables/{name}.parquet" for name in STORED_TABLES],
    "provenance": ["provenance.json"],
    "summarise": [f"tables/{name}.{suffix}" for name in SUMMARY_TABLES for suffix in FORMATS],
    "report_page": ["report.html"],
}


@dataclass(frozen=True)
class StepInputs:
    """What the rules after the batches read. See `irtsim.study.steps`."""

    design: Design
    shards: dict[str, list[str]]
    stamps: dict[str, Path]
    study_digests: dict[str, int]
    plan_path: Path
    figure_directory: Path


def check_declared_outputs(design: Design) -> OutputManifest:
    """Raise `InputError` if a file of the user's has the name of a declared output."""
    manifest = OutputManifest(design.output)
    manifest.check_writable(name for names in DECLARED_OUTPUTS.values() for name in names)
    return manifest


class Run:
    """Creating one reads the study and its results. Only `start` writes, or runs the user's code.

    A rule that makes tables or the report also leaves a stamp, named for all that they were made
    from. A missing stamp makes the rule run, whatever Snakemake's metadata and file times say.
    """

    def __init__(self, design: Design, packing: Packing, context: JobContext) -> None:
        self.design, self.context, self._packing = design, context, packing
        check_owner(design)
        self._manifest = check_declared_outputs(design)
        self.required_units, self.store = list_required_units(design), read_store(design)
        self._study_digests = self._hash_studies()
        self.stamps: dict[str, Path] = {}
        self._choose_stamps()
        # The id covers every file in the store, so a new shard never takes an old one's name.
        shard_names = [path.name for index in self.store.values() for path in index.all_paths]
        locations = [design.base_dir, design.output.absolute()]
        self.id = f"{hash_values(self.stamps['gather'].name, shard_names, locations):016x}"
        self.step_inputs_path = context.directory / f"{hash_values(locations[1]):016x}.pickle"
        self.figure_directory = design.output / METADATA_DIRECTORY / "figures"
        self._lock = ExitStack()

    def make_plan(self, forced_rules: Collection[str] = ()) -> Plan:
        """Plan the missing rows, and those of `forced_rules` with all that is built on them."""
        return make_plan(
            self.design, self.required_units, self.store, self._packing, self.id, forced_rules
        )

    def start(self, forced_rules: Collection[str], report: Callable[[str], object]) -> Plan:
        """Lock the study, verify its stored rows, mark what is out of date, and write the plan.

        `report` gets messages for the user.
        """
        design = self.design
        self._lock = lock_study(design)
        has_user_code = any(study.codes for study in design.studies)
        if has_user_code:
            is_forced = "replicate" in forced_rules
            stale_shards = check_user_code(self.required_units, self.store, report, not is_forced)
            for path, reason in stale_shards.items():
                mark_stale(path, reason)
            if stale_shards:
                self.store = read_store(design)
        plan = self.make_plan(forced_rules)

        record_owner(design)
        self._manifest.save_migration()
        are_tables_stale = bool(plan.jobs) or not self.stamps["gather"].exists()
        if are_tables_stale or not self.stamps["report_page"].exists():
            mark_out_of_date(design.output, includes_tables=are_tables_stale)
        if are_tables_stale:
            mark_other_outputs(design, self._study_digests, plan, self.store)
        if not design.exports:
            with stage_outputs(design.output, "export"):
                pass  # Publishing no file deletes the earlier exports.
        elif (
            has_user_code
            and not plan.jobs
            and self.stamps["export"].exists()
            and not are_exports_current(design, self.required_units, self.store["calibrate"])
        ):
            report("The exported data sets are stale: generate now gives other data.")
            delete_stamps(design.output, "export")
            delete_stamps(design.output, "check")
        if plan.jobs:
            for rule in self.stamps:
                delete_stamps(design.output, rule)
            write_plan(plan, self.context)
            write_jobs(design, plan, design.results / "logs" / f"{plan.id}-jobs.csv")
        with write_atomically(self.step_inputs_path) as partial_path:
            partial_path.write_bytes(pickle.dumps(self.get_step_inputs(plan)))
        return plan

    def release_lock(self) -> None:
        self._lock.close()

    def get_step_inputs(self, plan: Plan) -> StepInputs:
        return StepInputs(
            self.design,
            {stage: plan.list_shards(stage) for stage in STAGES},
            self.stamps,
            self._study_digests,
            self.context.get_plan_path(plan.id),
            self.figure_directory,
        )

    def _hash_studies(self) -> dict[str, int]:
        """Hash all that each study's stored tables depend on."""
        sources = ("study/tables", "study/spec", "study/description.py", "io/write.py")
        code = [*map(compute_fingerprint, STAGES), hash_sources(*sources)]
        digests = {}
        for study in self.design.studies:
            settings = json.dumps(describe_study(study) | {"description": ""}, default=str)
            rows = [units.digest for units in self.required_units if units.study is study]
            digests[study.name] = hash_values(settings, rows, code)
        return digests

    def _choose_stamps(self) -> None:
        design, exhibits = self.design, self.design.exhibits
        usable_shards = {path.name for index in self.store.values() for path in index.paths}
        detect_change = create_change_detector(design.base_dir)

        def has_usable_shards(record: Record) -> bool:
            return usable_shards >= set(record["shards"])

        def has_same_dependencies(record: Record) -> bool:
            return not detect_change(CodeRecord(**record["code_record"]))

        def are_exhibits_current(record: Record) -> bool:
            # Exhibits have no rows to verify, so they rerun if they used something untracked.
            code_record = CodeRecord(**record["code_record"])
            is_tracked = not (code_record.external_files or code_record.listed_directories)
            return is_tracked and has_same_dependencies(record)

        studies = list(self._study_digests.items())
        gather = self._choose_stamp("gather", studies, has_usable_shards)
        export = None
        if design.exports:
            export = self._choose_stamp("export", [gather], has_same_dependencies)
        settings = json.dumps(build_provenance(design), default=str)
        described = self._choose_stamp("provenance", [gather, settings])
        summaries = self._choose_stamp("summarise", [described, hash_sources("study/summaries")])
        page_contents = [
            summaries,
            exhibits and exhibits.compute_digest(),
            [design.text.hex(), design.config, design.inputs],
            hash_sources("study/report", "plots"),
        ]
        page = self._choose_stamp("report_page", page_contents, are_exhibits_current)
        self._choose_stamp("check", [page, export])

    def _choose_stamp(
        self, rule: str, contents: list[Any], is_current: Callable[[Record], bool] = lambda _: True
    ) -> str:
        """Keep the rule's stamp if it is current, or else name one that does not exist yet."""
        output, prefix = self.design.output, f"{rule}-{hash_values(contents):016x}"
        earlier_stamps = list_stamps(output, rule)
        suffix = hash_values(earlier_stamps and earlier_stamps[0].name)
        self.stamps[rule] = output / METADATA_DIRECTORY / "done" / f"{prefix}-{suffix:016x}"
        for stamp in earlier_stamps:
            record = read_stamp(stamp) if stamp.name.startswith(prefix) else None
            if record is not None and self._manifest.has_all_files(rule) and is_current(record):
                self.stamps[rule] = stamp
        return self.stamps[rule].name
