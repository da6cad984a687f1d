"""A plan as one file, which is all that a job reads: the study file may change while it waits."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from irtsim.study.engine.plan import Job, Plan
from irtsim.study.engine.store import Records
from irtsim.study.engine.units import Units
from irtsim.study.parquet import write_atomically

STATE_DIRECTORY = Path(".snakemake", "irtsim")
"""Plans hold absolute paths, so they are kept outside the results. Every node can read this."""


@dataclass(frozen=True)
class JobContext:
    """What the jobs of a run share, besides the study."""

    directory: Path = STATE_DIRECTORY
    uses_soft_lock: bool = False
    ignored_inodes: tuple[int, ...] = ()
    """The files that the run's own output is redirected to."""

    def get_plan_path(self, plan_id: str) -> Path:
        return self.directory / f"{plan_id}.zip"

    def get_shared_write_marker(self, job: Job) -> Path:
        """Return the file whose existence says that the job's function writes shared files."""
        return self.directory / f"{job.function_id}.writes-shared-files"


def write_plan(plan: Plan, context: JobContext) -> None:
    """Write each job and its units. A study is written once, however many jobs it has."""
    study_numbers: dict[str, int] = {}
    with (
        write_atomically(context.get_plan_path(plan.id)) as partial_path,
        ZipFile(partial_path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("context", pickle.dumps(context))
        for name, batch in plan.work.items():
            entries = []
            for units in batch:
                if units.study.name not in study_numbers:
                    study_numbers[units.study.name] = len(study_numbers)
                    archive.writestr(f"study-{len(study_numbers) - 1}", pickle.dumps(units.study))
                arm_names = [arm.name for arm in units.arms]
                entries.append((units.rule, study_numbers[units.study.name], arm_names, units.rows))
            archive.writestr(f"{name}.job", pickle.dumps(plan.jobs[name]))
            archive.writestr(f"{name}.units", pickle.dumps(entries))


def read_job(path: Path | str, name: str) -> tuple[Job, JobContext]:
    with ZipFile(path) as archive:
        return pickle.loads(archive.read(f"{name}.job")), pickle.loads(archive.read("context"))


def read_units(path: Path | str, name: str) -> list[Units]:
    with ZipFile(path) as archive:
        entries: list[tuple[str, int, list[str], Records]]
        entries = pickle.loads(archive.read(f"{name}.units"))
        study_numbers = {number for _, number, _, _ in entries}
        studies = {n: pickle.loads(archive.read(f"study-{n}")) for n in study_numbers}
    return [
        Units(rule, studies[number], tuple(map(studies[number].get_arm, arm_names)), rows)
        for rule, number, arm_names, rows in entries
    ]
