"""Read a study file's YAML, and apply variants and `--config` values to it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from irtsim.errors import InputError
from irtsim.limits import check_limit
from irtsim.options import parse, suggest_name
from irtsim.study.limits import MAX_FILE_BYTES
from irtsim.study.spec.file_schema import StudyFile
from irtsim.study.spec.yaml_text import parse_yaml


def read_yaml(path: Path) -> dict[str, Any]:
    check_limit("the file's size in bytes", path.stat().st_size, MAX_FILE_BYTES)
    content = parse_yaml(path.read_bytes())
    if not isinstance(content, dict):
        raise InputError("a study file is a mapping of keys, such as name, seed and factors")
    return content


def parse_study_file(
    content: Mapping[str, Any], config: Mapping[str, Any]
) -> tuple[StudyFile, dict[str, Path]]:
    """Return the file with `config` applied, and the local copies of data files that it names."""
    changes = {key: _parse_config_value(value) for key, value in config.items()}
    for variant in _split_names(changes.pop("variant", None)):
        variants = parse(StudyFile, content).variants
        if variant not in variants:
            raise InputError(f"there is no variant '{variant}'; {suggest_name(variant, variants)}")
        content = _merge_mappings(content, variants[variant])
        if isinstance(changed := variants[variant].get("studies"), Mapping):
            dropped = {name for name, study in changed.items() if study is None}
            content["studies"] = {k: v for k, v in content["studies"].items() if k not in dropped}
    if "only" in changes:
        changes["only"] = _split_names(changes["only"])
    data = content.get("data")
    data_names = [name for name in changes if isinstance(data, Mapping) and name in data]
    copies = {name: Path(str(changes.pop(name))).expanduser().absolute() for name in data_names}
    return parse(StudyFile, _merge_mappings(content, changes)), copies


def _parse_config_value(value: Any, is_nested: bool = False) -> Any:
    """From a command line, a list or mapping comes as text, or with its numbers as text."""
    if isinstance(value, Mapping):
        return {key: _parse_config_value(item, True) for key, item in value.items()}
    if isinstance(value, list):
        return [_parse_config_value(item, True) for item in value]
    if isinstance(value, str) and (is_nested or value.startswith(("[", "{"))):
        with suppress(InputError):
            parsed = parse_yaml(value)
            return parsed if not is_nested or isinstance(parsed, int | float | None) else value
    return value


def _split_names(value: Any) -> list[str]:
    names = value if isinstance(value, list) else str(value or "").split(",")
    return [str(name).strip() for name in names if name]


def _merge_mappings(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        are_mappings = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merge_mappings(merged[key], value) if are_mappings else value
    return merged
