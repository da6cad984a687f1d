"""Archive, beside the results, what it takes to compute them again."""

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from irtsim.study.keys import hash_file
from irtsim.study.report.archive_contents import MAX_FILE_BYTES, ArchiveContents, select_contents
from irtsim.study.report.environment_archive import write_requirements, write_wheel
from irtsim.study.report.parts import Code, Part, Table, format_list
from irtsim.study.spec.resolved_design import Design
from irtsim.study.user_code.dependencies import CodeRecord, make_edited_error

ARCHIVE_DIRECTORY = "source"


def write_archive(design: Design, record: CodeRecord, directory: Path) -> list[Part]:
    """Fill `directory`, and return the report's account of it.

    `record` says what the analyses and the exhibits used.
    """
    base_directory, working_directory = design.base_dir.resolve(), Path.cwd().resolve()
    contents = select_contents(design, record)
    root = Path(os.path.commonpath([base_directory, *contents.files, *contents.directories]))

    def get_target(path: Path) -> Path:
        return directory / "study" / path.relative_to(root)

    for path in (base_directory, *contents.directories):
        get_target(path).mkdir(parents=True, exist_ok=True)
    for path, (source, digest) in contents.files.items():
        _copy_file(source, get_target(path), digest)
    for path in contents.placeholders:
        get_target(path).touch()
    for path, destination in contents.links.items():
        get_target(path).unlink()
        get_target(path).symlink_to(os.path.relpath(destination, path.parent))
    study_file = get_target(base_directory / (design.file.name if design.file else "study.yaml"))
    study_file.write_bytes(design.text)

    is_in_archive = working_directory.is_relative_to(root)
    run_directory = get_target(working_directory if is_in_archive else base_directory)
    config = _archive_data_files(design, directory, run_directory) | {"results": "rerun"}
    command = ["irtsim", "run", _get_relative_path(study_file, run_directory), "--config"]
    for key, value in config.items():
        command.append(f"{key}={value if isinstance(value, str) else json.dumps(value)}")
    write_requirements(record, directory)
    quoted_directory = shlex.quote(_get_relative_path(run_directory, directory))
    steps = [
        "python -m venv env && . env/bin/activate",
        f"pip install -r requirements.txt {write_wheel(directory)}",
        f"mkdir -p {quoted_directory} && cd {quoted_directory}",
        shlex.join(command),
    ]
    # Without a file that it read, an analysis may give other numbers and no error.
    checks = []
    for name in contents.required_files:
        path_text = shlex.quote(_get_relative_path(study_file.parent / name, directory))
        checks.append(
            f"test -e {path_text} || {{ echo Add this file first: {path_text}; exit 1; }}"
        )
    script = "\n".join(["set -e", *checks, *steps]) + ' "$@"\n'
    (directory / "rerun.sh").write_text(script, encoding="utf-8")
    return _describe_archive(contents, steps, needs_r=bool(record.r_packages))


def _archive_data_files(design: Design, directory: Path, run_directory: Path) -> dict[str, Any]:
    """Copy the files named under `data`. Return the `--config` values that find the copies."""
    config = {key: value for key, value in design.config.items() if key not in design.copies}
    for name, source in design.copies.items():
        if source in design.inputs:
            target = directory / "data" / name / Path(source).name
            _copy_file(Path(source), target, design.inputs[source])
            config[name] = _get_relative_path(target, run_directory)
    return config


def _describe_archive(contents: ArchiveContents, steps: list[str], *, needs_r: bool) -> list[Part]:
    parts: list[Part] = [
        f"The directory {ARCHIVE_DIRECTORY}, beside this page, holds the study file, its code, the "
        "inputs that the study file names, irtsim itself, and the versions of all other packages. "
        "To run the study again, copy that directory somewhere and give these commands in it, "
        "which are also in rerun.sh. The numbers will agree to rounding, though not always to the "
        "last bit.",
        Code("\n".join(steps)),
    ]
    if needs_r:
        parts.append("It needs R too, with the versions in r-packages.txt.")
    if contents.placeholders:
        names = sorted({path.parent.name for path in contents.placeholders})
        parts.append(
            f"The study's code listed the contents of {format_list(names)}. The archive has those "
            "files' names, but the files are empty. To archive them whole, name them under watch."
        )
    if contents.omitted_files:
        caption = (
            "Files that the study read, and that the archive lacks. To include one, keep it in the "
            "study file's directory and name it under watch; a hidden file must be named exactly, "
            f"and none may exceed {MAX_FILE_BYTES // 10**6} MB. Each digest is the first 32 digits "
            "of the file's SHA-256."
        )
        frame = pd.DataFrame(sorted(contents.omitted_files), columns=["file", "digest"])
        parts.append(Table("omitted_files", frame, caption, max_rows=len(frame), plain=True))
    return parts


def _get_relative_path(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix()


def _copy_file(source: Path, target: Path, expected_digest: str | None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(target.stat().st_mode | source.stat().st_mode & 0o111)
    if hash_file(target) != expected_digest:
        raise make_edited_error(f"file:{source.name}")
