"""Checks that several sections of a study file share."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from irtsim.errors import InputError
from irtsim.options import suggest_name
from irtsim.study.spec.factors import Factor, as_labels, suggest_setting
from irtsim.study.spec.grid import Selection


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prefix any `InputError` with the part of the file that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}" if location else str(error)) from None


def check_member(kind: str, name: str, valid: Collection[str]) -> None:
    if name not in valid:
        raise InputError(f"there is no {kind} '{name}'; {suggest_name(name, valid)}")


def check_settings(names: Iterable[str], valid_settings: Collection[str]) -> None:
    """Refuse a dotted name that is not, and lies inside none of, `valid_settings`."""
    for name in names:
        if not any(name == valid or name.startswith(f"{valid}.") for valid in valid_settings):
            raise InputError(f"unknown key '{name}'; {suggest_setting(name, valid_settings)}")


def check_selection(selection: Selection, factors: Iterable[Factor]) -> None:
    """Refuse a selection that names an unknown factor or level: it would match nothing."""
    labels = {factor.name: factor.labels for factor in factors}
    for name, selected_levels in selection.items():
        check_member("factor", name, labels)
        for label in as_labels(name, selected_levels):
            if label not in labels[name]:
                hint = suggest_name(label, map(str, labels[name][:50]))
                raise InputError(f"{name} has no level {label!r}; {hint}")
