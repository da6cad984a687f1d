"""Archive the software that ran a study: a wheel of irtsim, and the versions of other packages."""

from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from irtsim.study.locations import PACKAGE, WORKFLOW
from irtsim.study.user_code.dependencies import CodeRecord

# A checkout may hold its owner's files too, so only these are taken.
_PACKAGE_SUFFIXES = (".py", ".R", ".js", ".css", ".jinja", ".json", ".typed", ".smk")
_WORKFLOW_PATTERNS = (
    "Snakefile",
    "workflow/rules/*.smk",
    "profiles/default/*.yaml",
    "profiles/slurm/*.yaml",
)


def write_requirements(record: CodeRecord, directory: Path) -> None:
    """Write requirements.txt and, if R was used, r-packages.txt."""
    versions = _find_installed_versions(["irtsim", *record.select_dependencies("package")])
    del versions["irtsim"]
    pins = "".join(f"{name}=={version}\n" for name, version in sorted(versions.items()))
    (directory / "requirements.txt").write_text(pins, encoding="utf-8")
    if record.r_packages:
        lines = "".join(f"{name}\t{version}\n" for name, version in record.r_packages.items())
        (directory / "r-packages.txt").write_text(lines, encoding="utf-8")


def _find_installed_versions(names: Iterable[str]) -> dict[str, str]:
    """Return the versions of the packages `names`, and of all that they require."""
    stack = [(str(canonicalize_name(name)), "") for name in names]
    visited: set[tuple[str, str]] = set()
    versions = {}
    while stack:
        name, extra = entry = stack.pop()
        if entry in visited:
            continue
        visited.add(entry)
        if not (distribution := next(iter(metadata.distributions(name=name)), None)):
            continue
        fields = distribution.metadata
        versions[name] = fields["Version"]
        for line in fields.get_all("Requires-Dist") or ():
            if "extra ==" in line and not extra:
                continue  # Parsing these is slow, and none would apply.
            requirement = Requirement(line)
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                required_name = canonicalize_name(requirement.name)
                stack += [(required_name, option) for option in ("", *requirement.extras)]
    return versions


def write_wheel(directory: Path) -> str:
    """Write a wheel of irtsim, which is in no registry, and return its file name."""
    distribution = metadata.distribution("irtsim")
    info_directory = f"irtsim-{distribution.version}.dist-info"
    contents = {name: path.read_bytes() for name, path in _list_package_files()}
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        contents[f"{info_directory}/{name}"] = (distribution.read_text(name) or "").encode()
    record_lines = []
    for name, data in contents.items():
        digest = urlsafe_b64encode(sha256(data).digest()).rstrip(b"=").decode()
        record_lines.append(f"{name},sha256={digest},{len(data)}\n")
    record_lines.append(f"{info_directory}/RECORD,,\n")
    contents[f"{info_directory}/RECORD"] = "".join(record_lines).encode()
    wheel_name = f"irtsim-{distribution.version}-py3-none-any.whl"
    with ZipFile(directory / wheel_name, "w") as archive:
        for name, data in contents.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED, 1)
    return wheel_name


def _list_package_files() -> Iterator[tuple[str, Path]]:
    """Yield each file's name in the wheel, and its path."""
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix in _PACKAGE_SUFFIXES:
            yield f"irtsim/{path.relative_to(PACKAGE).as_posix()}", path
    for pattern in _WORKFLOW_PATTERNS:
        for path in sorted(WORKFLOW.glob(pattern)):
            yield f"irtsim/_workflow/{path.relative_to(WORKFLOW).as_posix()}", path
