"""Choose the files of the source archive: the code, and the inputs that the study file names.

Any other file that the code opened may be private, so it is only listed, by name and digest.
"""

import os
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from irtsim.study.keys import hash_file
from irtsim.study.spec.resolved_design import Design
from irtsim.study.user_code.dependencies import CodeRecord
from irtsim.study.user_code.loader import UserCode, is_code_file

MAX_FILE_BYTES = 200_000_000
_MAX_PLACEHOLDERS = 10_000


@dataclass
class ArchiveContents:
    """Each path is where a rerun will look, given as an absolute path in the present project."""

    base_directory: Path
    files: dict[Path, tuple[Path, str | None]] = field(default_factory=dict)
    """The file to copy to each path, and the digest that it must have."""
    links: dict[Path, Path] = field(default_factory=dict)
    """Those of `files` that are symbolic links to another of them."""
    directories: set[Path] = field(default_factory=set)
    placeholders: list[Path] = field(default_factory=list)
    """Empty files, which stand for the entries of a directory that was only listed."""
    omitted_files: set[tuple[str, str]] = field(default_factory=set)
    """Names and digests. A file outside the project has only its base name."""

    @property
    def required_files(self) -> list[str]:
        """The omitted files that a rerun can be checked for. A hidden one is a local setting."""
        return sorted(name for name, _ in self.omitted_files if not name.startswith(("…", ".")))

    def add_file(self, name: str, digest: str | None, source: Path | None = None) -> None:
        """Archive the file that the study calls `name`, if a rerun could find it."""
        path = self.get_path(name)
        source = source or path
        is_unreachable = Path(name).expanduser().is_absolute() and not self.is_inside(path)
        if is_unreachable or source.stat().st_size > MAX_FILE_BYTES:
            self.omit_file(name, digest)
        else:
            self.files[path] = (source, digest)

    def omit_file(self, name: str, digest: str | None) -> None:
        if Path(name).expanduser().is_absolute():
            path = self.get_path(name)
            is_inside = self.is_inside(path)
            name = (
                path.relative_to(self.base_directory).as_posix() if is_inside else f"…/{path.name}"
            )
        self.omitted_files.add((name, digest or ""))

    def get_path(self, name: str) -> Path:
        return Path(os.path.normpath(self.base_directory / Path(name).expanduser()))

    def is_inside(self, path: Path) -> bool:
        return path.is_relative_to(self.base_directory)


def select_contents(design: Design, record: CodeRecord) -> ArchiveContents:
    contents = ArchiveContents(design.base_dir.resolve())
    for name, digest in design.inputs.items():
        if name not in design.copies.values():
            contents.add_file(name, digest)
    for code in design.codes:
        _add_code(contents, code)
    for name, digest in record.select_dependencies("file").items():
        path = contents.get_path(name)
        if is_code_file(path) and not _is_hidden(Path(name)):
            contents.add_file(name, digest)
        elif path not in contents.files:
            contents.omit_file(name, digest)
    archived_digests = {digest for _, digest in contents.files.values()}
    archived_digests.update(design.inputs.values())
    for digest, base_name in record.external_files.items():
        if digest not in archived_digests:
            contents.omit_file(f"…/{base_name}", digest)
    for name in record.listed_directories:
        _add_listed_directory(contents, name, design.results.resolve())
    return contents


def _add_code(contents: ArchiveContents, code: UserCode) -> None:
    """Add a function's source files where the study names them, though that may be by a link."""
    entry_file, *modules = code.list_source_files()
    contents.add_file(code.file_name, hash_file(entry_file), entry_file)
    for module in modules:
        declared_path = Path(code.file_name).parent / module.relative_to(entry_file.parent)
        contents.add_file(declared_path.as_posix(), hash_file(module), module)
    # Keep a link within the project, as the code finds other files from its real directory.
    if code.declared_path.is_symlink() and code.declared_path in contents.files:
        for source in filter(contents.is_inside, [entry_file, *modules]):
            contents.add_file(str(source), hash_file(source))
            contents.links[code.declared_path] = entry_file

    for pattern in code.watch:
        for name, path in code.expand_pattern(pattern).items():
            is_hidden = name != Path(pattern).as_posix() and _is_hidden(Path(name), pattern)
            if path.is_dir():
                if not is_hidden and (contents.is_inside(path) or not Path(name).is_absolute()):
                    contents.directories.add(path)
            elif is_hidden:
                contents.omit_file(name, hash_file(path))
            elif path.is_file():
                contents.add_file(name, hash_file(path))


def _add_listed_directory(contents: ArchiveContents, name: str, results_directory: Path) -> None:
    directory = contents.get_path(name)
    if (
        directory == contents.base_directory
        or not (contents.is_inside(directory) and directory.is_dir())
        or _is_hidden(Path(name))
        or directory.is_relative_to(results_directory)
        or results_directory.is_relative_to(directory)
    ):
        return
    contents.directories.add(directory)
    omitted_paths = {contents.get_path(name) for name, _ in contents.omitted_files}
    entry_limit = max(_MAX_PLACEHOLDERS - len(contents.placeholders), 0)
    for path in islice(directory.iterdir(), entry_limit):
        if path.is_dir():
            contents.directories.add(path)
        elif path not in contents.files and path not in omitted_paths:
            contents.placeholders.append(path)


def _is_hidden(path: Path, pattern: str = "") -> bool:
    """Whether `path` has a hidden component that `pattern` does not spell out.

    Files such as .env and .Renviron hold passwords more often than inputs.
    """
    named_parts = {"..", *Path(pattern).parts}
    return any(part.startswith(".") and part not in named_parts for part in path.parts)
