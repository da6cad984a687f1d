"""The manual's examples run, its links resolve, and its site builds."""

import re
import subprocess
import sys
from inspect import getfullargspec, isfunction
from pathlib import Path
from unittest.mock import patch

import pytest
from bs4 import BeautifulSoup
from ruamel.yaml import YAML

import irtsim
from irtsim.calibration.registry import ALGORITHMS
from irtsim.kernel import FAMILIES
from irtsim.reliability import METRICS
from irtsim.study.analyses import ANALYSES
from irtsim.study.locations import list_shipped_studies

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "config" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PYTHON_FENCE = re.compile(r"^ *(?:```|~~~) *py", re.MULTILINE | re.IGNORECASE)
# The tutorial's blocks are files, and its own test runs them as a study.
PAGES_WITH_CODE = [
    page for page in PAGES if PYTHON_FENCE.search(page.read_text()) and page.stem != "tutorial"
]


@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=lambda page: page.name)
def test_docs_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(), {}
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    # A fence that the pattern misses would be an example that never runs.
    assert len(blocks) == len(PYTHON_FENCE.findall(text))
    with patch.dict(FAMILIES), patch.dict(METRICS), patch.dict(ALGORITHMS), patch.dict(ANALYSES):
        for block in blocks:
            exec(compile(block, page.name, "exec"), namespace)
    assert namespace.keys() - {"__builtins__"}, "the examples defined and imported nothing"


def get_heading_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_docs_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in get_heading_anchors(target), f"{path}#{anchor}"


def test_readme_links_every_docs_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_readme_study_equals_shipped_study():
    documented = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    documented = YAML(typ="safe").load(documented)
    shipped = YAML(typ="safe").load(list_shipped_studies()[documented["name"]])
    presentation_keys = ("description", "tables", "figures")
    assert documented == {
        key: value for key, value in shipped.items() if key not in presentation_keys
    }


def test_gallery_lists_every_shipped_study():
    documented = re.findall(r"`irtsim run (\w+)`", (ROOT / "docs/gallery.md").read_text())
    assert sorted(documented) == sorted(list_shipped_studies())


def test_api_page_lists_every_public_name_and_option_table():
    text = (ROOT / "docs/api.md").read_text()
    assert sorted(re.findall(r"^::: .*\.(\w+)", text, re.MULTILINE)) == sorted(irtsim.__all__)
    functions_with_kwargs = [
        name
        for name in irtsim.__all__
        if isfunction(function := getattr(irtsim, name)) and getfullargspec(function).varkw
    ]
    assert sorted(re.findall(r"<!-- options (\w+) -->", text)) == functions_with_kwargs


def test_mkdocs_build_strict_loads_only_local_resources(tmp_path):
    pytest.importorskip("mkdocs", reason="needs the docs extra")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    for page in tmp_path.glob("*.html"):
        soup = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")
        # The theme would fetch a script to draw these.
        assert not soup.select(".mermaid"), page.name
        for tag in soup.select("script[src], img[src], link[href]"):
            url = tag.get("src") or tag["href"]
            assert (tmp_path / url.lstrip("/")).is_file(), f"{page.name}: {url}"
    assert "<code>form_seed</code></td>" in (tmp_path / "api.html").read_text(encoding="utf-8")
