"""Write sections as one HTML file that needs no network, and their figures as files."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.page_tables import MAX_VALUES, serialise_table
from irtsim.study.report.parts import Code, Finding, Part, Plot, Section, Table, Wide
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.run_summary import summarise_run
lazy from irtsim.plots.style import save_figure

MAX_PAGE_VALUES = 2 * MAX_VALUES
PIXELS_PER_INCH = 105
_ASSET_DIRECTORY = Path(__file__).parent
_SCRIPTS = ("page.js", "page_exports.js", "page_data.js", "page_tables.js", "page_print.js")
_CAPTION_NUMBER = re.compile(r"((?:Figure|Table) [A-Z]?[\d.]*\d\w?)[:.] ")
_WIDE_TABLE_PAGE = (
    '<!doctype html>\n<meta charset="utf-8">\n<p>{{ caption }}</p>\n{{ html | safe }}'
    "<p><small>{{ note }}</small></p>\n"
)


def render_page(results: StudyResults, sections: Sequence[Section], output_directory: Path) -> str:
    """Return the page's HTML, and save its figures and wide tables under `output_directory`."""
    serialiser = _PartSerialiser(results, output_directory)
    serialised_sections = [
        {"title": section.title, "parts": list(map(serialiser.serialise_part, section.parts))}
        for section in sections
        if section.parts
    ]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    # DataTables, as the itables package bundles it. find_spec avoids the cost of importing itables.
    bundle_directory = Path(str(getattr(find_spec("itables"), "origin", ""))).with_name("html")
    return environment.from_string(_read_asset("page.html.jinja")).render(
        name=results.provenance["name"],
        overview=summarise_run(results).tally,
        sections=serialised_sections,
        style=(bundle_directory / "dt_bundle.css").read_text("utf-8") + _read_asset("page.css"),
        library=_encode_file(bundle_directory / "dt_bundle.js"),
        script="\n".join(map(_read_asset, _SCRIPTS)),
    )


class _PartSerialiser:
    """Turns parts into template variables, in page order, and writes the files that they have."""

    def __init__(self, results: StudyResults, output_directory: Path) -> None:
        self._labels = ReportLabels(results)
        self._output_directory = output_directory
        self._figure_stems = set[str]()
        self._caption_counts = Counter[str]()
        self._value_budget = MAX_PAGE_VALUES

    def serialise_part(self, part: Part) -> dict[str, Any]:
        common = {"kind": type(part).__name__, "folded": getattr(part, "folded", "")}
        match part:
            case str():
                return common | {"kind": "str", "text": part}
            case Code() | Finding():
                return common | vars(part)
            case Plot():
                return common | self._add_caption_number(self._save_figure(part), "Figure")
            case Table():
                return common | self._add_caption_number(self._serialise_table(part), "Table")
            case Wide():
                return common | self._add_caption_number(self._save_wide_table(part), "Table")

    def _add_caption_number(self, variables: dict[str, Any], kind: str) -> dict[str, Any]:
        """Add the next number of `kind`, unless the caption starts with one, such as a paper's."""
        caption = variables["caption"]
        if match := _CAPTION_NUMBER.match(caption):
            return variables | {"number": match[1], "caption": caption[match.end() :]}
        self._caption_counts[kind] += 1
        return variables | {"number": f"{kind} {self._caption_counts[kind]}"}

    def _serialise_table(self, table: Table) -> dict[str, Any]:
        is_exhibit = (self._output_directory / "exhibits" / f"{table.name}.csv").exists()
        directory_name = "exhibits" if is_exhibit else "tables"
        variables = serialise_table(table, self._labels, self._value_budget, directory_name)
        self._value_budget -= variables["value_count"]
        return variables

    def _save_figure(self, plot: Plot) -> dict[str, Any]:
        stem = plot.name
        # Two quantities may differ only in characters that a file name omits.
        if stem.lower() in self._figure_stems:
            stem = f"{stem}_{len(self._figure_stems)}"
        self._figure_stems.add(stem.lower())
        formats = ("svg", "pdf") if plot.folded else ("svg", "pdf", "png")
        paths = save_figure(plot.figure, self._output_directory / "figures" / stem, formats)
        return {
            "caption": plot.caption,
            "stem": stem,
            "width_inches": plot.figure.get_figwidth(),
            "height_inches": plot.figure.get_figheight(),
            "width": round(PIXELS_PER_INCH * plot.figure.get_figwidth()),
            "height": round(PIXELS_PER_INCH * plot.figure.get_figheight()),
            "svg": _encode_file(paths[0]),
            "pdf": _encode_file(paths[1]),
        }

    def _save_wide_table(self, table: Wide) -> dict[str, Any]:
        directory = self._output_directory / "exhibits"
        directory.mkdir(exist_ok=True)
        page = Environment(autoescape=True).from_string(_WIDE_TABLE_PAGE).render(vars(table))
        (directory / f"{table.name}.html").write_text(page, encoding="utf-8")
        latex_path = directory / f"{table.name}.tex"
        latex_path.write_text(table.latex, encoding="utf-8")
        return vars(table) | {"latex": _encode_file(latex_path)}


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text("utf-8")


def _encode_file(path: Path) -> str:
    return b64encode(path.read_bytes()).decode()
