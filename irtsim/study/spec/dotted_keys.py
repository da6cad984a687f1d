"""Settings as one flat mapping, so that `step_params.a` can be overridden alone."""

from collections.abc import Collection, Container, Iterable, Mapping
from itertools import accumulate
from typing import Any

from irtsim.errors import InputError
from irtsim.limits import MAX_GROUPS, check_limit

type Flat = dict[str, Any]


def flatten_settings(settings: Mapping[Any, Any], prefix: str = "") -> Flat:
    """Join nested keys with dots. A file's mapping of path and options stays one value."""
    if prefix == "simulate.groups.":
        check_limit("the number of groups", len(settings), MAX_GROUPS)
    flat: Flat = {}
    parents: set[str] = set()
    for key, value in settings.items():
        name = f"{prefix}{key}"
        if prefix == "simulate.groups.":
            if "." in str(key):
                raise InputError(f"groups: {key!r} cannot name a group, as it has a dot")
            value = value or {}
        is_nested = (
            isinstance(value, Mapping)
            and (bool(value) or prefix != "simulate.groups.")  # A group's name is enough.
            and name != "items"
            and not name.endswith("latent_params.theta")
        )
        part = flatten_settings(value, f"{name}.") if is_nested else {name: value}
        if duplicate := _find_overlap(part, flat, parents):
            raise InputError(f"'{duplicate}' is given twice")
        flat |= part
        parents |= _collect_parents(part)
    return flat


def nest_settings(flat: Flat) -> dict[str, Any]:
    """Undo `flatten`. A null is left out, so that it stands for the default."""
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        if value is not None:
            *parents, leaf = name.split(".")
            section = nested
            for parent in parents:
                section = section.setdefault(parent, {})
            section[leaf] = value
    return nested


def get_root_key(name: str) -> str:
    """The calibrator argument that a dotted name belongs to."""
    return name.partition(".")[0]


def find_first_clash(names: Iterable[str], others: Iterable[str]) -> str | None:
    """The first of `names` that is, contains or lies inside one of `others`."""
    other_names = set(others)
    return _find_overlap(names, other_names, _collect_parents(other_names))


def omit_settings(settings: Flat, names: Collection[str]) -> Flat:
    """Return `settings` without those that are, contain or lie inside one of `names`."""
    overlapping = find_clashes(settings, names)
    return {name: value for name, value in settings.items() if name not in overlapping}


def find_clashes(names: Iterable[str], others: Iterable[str]) -> set[str]:
    """Return all of `names` that are, contain or lie inside one of `others`."""
    other_names = set(others)
    parents = _collect_parents(other_names)
    return {name for name in names if _find_overlap([name], other_names, parents)}


def override_settings(base: Flat, changes: Flat) -> Flat:
    """Return `base` with `changes` in place of whatever they overlap."""
    return omit_settings(base, changes) | changes


def _find_overlap(
    names: Iterable[str], others: Container[str], parents_of_others: Container[str]
) -> str | None:
    """Each name takes a few set lookups, so that thousands of booklets take linear time."""
    for name in names:
        is_inside_other = any(parent in others for parent in _collect_parents([name]))
        if is_inside_other or name in others or name in parents_of_others:
            return name
    return None


def _collect_parents(names: Iterable[str]) -> set[str]:
    """Return every proper prefix: `a` and `a.b` for `a.b.c`."""
    return {parent for name in names for parent in accumulate(name.split(".")[:-1], "{}.{}".format)}
