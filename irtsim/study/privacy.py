"""Keep absolute paths and the user's name out of results, which are shared and published."""

import os
import re
from pathlib import Path

_ABSOLUTE_PATH = re.compile(r"""(?<![\w.:/\\)…])(?:[A-Za-z]:|~)?(?:[/\\][^\s/\\'":,()]+)+[/\\]""")


def redact_paths(text: str, project_directory: Path) -> str:
    """Make the paths in `text` relative to `project_directory`, or else cut them to a file name.

    >>> redact_paths("no /srv/study/a/b.csv or '/srv/lab/c.csv' (1/2/3)", Path("/srv/study"))
    "no a/b.csv or '…/c.csv' (1/2/3)"
    """
    for directory, replacement in ((project_directory, "."), (Path.home(), "~")):
        if directory.name:
            pattern = rf"(?<![\w./\\]){re.escape(str(directory))}(?![\w.-])"
            text = re.sub(pattern, replacement, text)
    return _ABSOLUTE_PATH.sub("…/", re.sub(r"(?<![\w./\\])\.[/\\]", "", text))


def hide_user_name(path: str) -> str:
    """Replace each component of the POSIX-style `path` that names the home directory."""
    return "/".join("{user}" if part == Path.home().name else part for part in path.split("/"))


def restore_user_name(path: str) -> str:
    """Invert `hide_user_name`."""
    return path.replace("{user}", Path.home().name)


def redact_file(path: Path, project_directory: Path) -> None:
    """Apply `redact_paths` to each line of a log."""
    redacted_path = path.with_name(f".{path.name}.{os.getpid()}")
    with (
        path.open(encoding="utf-8", errors="replace") as source,
        redacted_path.open("w", encoding="utf-8") as target,
    ):
        target.writelines(redact_paths(line, project_directory) for line in source)
    redacted_path.replace(path)
