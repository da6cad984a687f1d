"""Migrate a results directory of format 1, which has no manifest, by recognising irtsim's files."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from irtsim.errors import InputError
from irtsim.study.parquet import open_table
from irtsim.study.schemas import FORMATS, STORED_TABLES, SUMMARY_TABLES

_DATA_SET_FILES = ("responses.csv", "persons.csv", "items.csv")
_MAX_WRITE_SECONDS = 15
"""The longest time between the writes of two formats of one table or figure."""


def infer_format_1_outputs(directory: Path) -> dict[str, list[str]]:
    """Return the files that each rule wrote, by their paths from `directory`."""
    stored_tables = _list_table_files(directory, (f"tables/{name}" for name in STORED_TABLES))
    summary_tables = _list_table_files(directory, (f"tables/{name}" for name in SUMMARY_TABLES))
    exhibits = [f"exhibits/{path.stem}" for path in directory.glob("exhibits/*.tex")]
    outputs = {
        "gather": [name for name in stored_tables if name.endswith(".parquet")],
        "provenance": [],
        "summarise": list(summary_tables),
        "export": list(_list_exports(directory)),
        "report_page": list(
            _list_table_files(directory, ["tables/published_comparison", *exhibits])
        ),
    }
    if '"fingerprints"' in _read_text(directory / "provenance.json"):
        outputs["provenance"].append("provenance.json")
    page = _read_text(directory / "report.html")
    if ": irtsim report</title>" in page:
        outputs["report_page"].append("report.html")
        for figure in re.findall(r"<code>(figures/[\w-]+)\.pdf</code>", page):
            outputs["report_page"] += [f"{figure}.png", f"{figure}.pdf"]
    return {
        rule: [name for name in names if _is_unedited(directory / name)]
        for rule, names in outputs.items()
    }


def _is_unedited(file: Path) -> bool:
    """Whether `file` exists, and is no newer than the files that were written with it."""
    if not file.is_file():
        return False
    if file.suffix == ".html":
        siblings = list(file.parent.glob("figures/*.pdf"))
    else:
        siblings = [file.with_suffix(suffix) for suffix in (".parquet", ".png", ".pdf")]
    times = [
        sibling.stat().st_mtime for sibling in siblings if sibling != file and sibling.exists()
    ]
    return not times or file.stat().st_mtime < max(times) + _MAX_WRITE_SECONDS


def _list_table_files(directory: Path, stems: Iterable[str]) -> Iterator[str]:
    """Yield every format of each table whose Parquet file has irtsim's version stamp."""
    for stem in stems:
        with suppress(OSError, InputError, pa.ArrowException):
            open_table(directory / f"{stem}.parquet").close()
            yield from (f"{stem}.{suffix}" for suffix in FORMATS)


def _list_exports(directory: Path) -> Iterator[str]:
    index = _read_text(directory / "data" / "index.csv")
    if index.startswith("folder,study,cell,"):
        yield "data/index.csv"
        for row in csv.DictReader(index.splitlines()):
            yield from (f"data/{row['folder']}/{name}" for name in _DATA_SET_FILES)


def _read_text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""
