"""MkDocs hooks that let one set of pages serve both the repository and the site.

The README becomes the home page, and any other linked file outside docs/ is copied in as text.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
README, DOCS = ROOT / "README.md", ROOT / "docs"
LINK = re.compile(r'(?:(?<=\]\()|(?<=src="))(?!https?:)[^)"#\s]+')


def get_site_path(path: Path) -> str:
    """Return the path in the site of a file in the repository."""
    if path == README:
        return "index.md"
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"files/{path.relative_to(ROOT).as_posix()}.txt"


def on_files(files, config):
    pages = [README, *DOCS.glob("*.md")]
    linked = {
        (page.parent / link).resolve()
        for page in pages
        for link in LINK.findall(page.read_text(encoding="utf-8"))
    }
    for path in sorted({README, *linked}):
        if path.is_file() and not path.is_relative_to(DOCS):
            files.append(File.generated(config, get_site_path(path), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, **_):
    page_directory = Path(page.file.abs_src_path).parent
    return LINK.sub(lambda link: get_site_path((page_directory / link[0]).resolve()), markdown)
