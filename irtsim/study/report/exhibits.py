"""Run a study's own `exhibits` function."""

import sys
import traceback
from collections import Counter
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from irtsim.errors import InputError
from irtsim.study.report.parts import Plot, Section, Table
from irtsim.study.summaries.results import StudyResults
from irtsim.study.user_code.dependencies import CodeRecord
from irtsim.study.user_code.dependency_tracker import USAGE_EVENT, track_dependencies
from irtsim.study.user_code.loader import UserCode

_ARROW_READERS = (("parquet", "read_table"), ("feather", "read_table"), ("csv", "read_csv"))


def run_exhibits(code: UserCode, results: StudyResults) -> tuple[list[Section], CodeRecord]:
    """Call the user's function. It returns a Section, or returns or yields several."""
    _track_arrow_readers()
    table_directory = results.directory / "tables"
    ignored_paths = [
        results.directory / "provenance.json",
        table_directory,
        *table_directory.iterdir(),
    ]
    with track_dependencies([code], ignored_paths) as tracker, code.load() as loaded:
        sections = _collect_sections(loaded.function, code, results)
        return sections, tracker.build_record(loaded.list_imported_names())


def _collect_sections(
    function: Callable[..., Any], code: UserCode, results: StudyResults
) -> list[Section]:
    reference = f"{code.path}:{code.function_name}"
    try:
        returned = function(results)
        values = [returned] if isinstance(returned, Section | None) else list(returned)
    except (Exception, SystemExit) as error:
        location = reference
        for frame in traceback.extract_tb(error.__traceback__):
            if Path(frame.filename).parent == code.path.parent:
                location = f"{frame.filename}, line {frame.lineno}"
        raise InputError(f"exhibits: {location}: {type(error).__name__}: {error}") from error
    sections = [value for value in values if isinstance(value, Section)]
    if len(sections) < len(values):
        raise InputError(f"exhibits: {reference} must return a list of Section objects")
    for kind in (Table, Plot):
        parts = (part for section in sections for part in section.parts)
        name_counts = Counter(part.name.lower() for part in parts if isinstance(part, kind))
        if repeated := [name for name, count in name_counts.items() if count > 1]:
            raise InputError(f"exhibits: two {kind.__name__}s are named {repeated[0]!r}")
    return sections


@cache
def _track_arrow_readers() -> None:
    """Arrow opens files in C++. Exhibits have no rows whose verification would reveal a change."""
    for module_name, function_name in _ARROW_READERS:
        module = import_module(f"pyarrow.{module_name}")
        setattr(module, function_name, _add_usage_event(getattr(module, function_name)))


def _add_usage_event(read: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(read)
    def read_tracked(*arguments: Any, **keywords: Any) -> Any:
        source = arguments[0] if arguments else keywords.get("source")
        if isinstance(source, str | PathLike):
            sys.audit(USAGE_EVENT, "directory" if Path(source).is_dir() else "read", source)
        return read(*arguments, **keywords)

    return read_tracked
