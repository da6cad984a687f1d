"""The paths of the Snakefile, profiles and example studies, in a wheel or in a checkout."""

from pathlib import Path
from urllib.parse import unquote

from irtsim.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
WORKFLOW = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parent


def list_shipped_studies() -> dict[str, Path]:
    return {file.stem: file for file in sorted((WORKFLOW / "config").rglob("*.yaml"))}


def find_study(name: str | Path) -> Path:
    """Resolve `name` as a path or a `file:` URL, or else as the name of a shipped study."""
    text, shipped = str(name), list_shipped_studies()
    path_text = unquote(text.removeprefix("file:")) if text.startswith("file:") else text
    path = Path(path_text).expanduser()
    if path.is_file():
        return path.absolute()
    if text in shipped:
        return shipped[text]
    raise InputError(f"there is no study file {path}; shipped studies: {', '.join(shipped)}")
