"""The `columns` argument, which maps each role to the heading or headings that hold it."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from irtsim.errors import InputError
from irtsim.io.table import TextTable
from irtsim.options import suggest_name

type Columns = Mapping[str, str | Sequence[str] | None]
type Roles = dict[str, list[str]]
"""Each role's lower-case headings. An empty list states that the table has no such column."""


def format_mapping(roles: Roles) -> str:
    """Format `roles` as the `columns` argument, for an error message."""
    columns = {
        role: headings if len(headings) > 1 else next(iter(headings), None)
        for role, headings in roles.items()
    }
    text = json.dumps(columns, ensure_ascii=False).replace(": null", ": None")
    return f"columns={text} (on the command line, --column ROLE=NAME)"


def parse_mapping(columns: Columns | None, valid_roles: Collection[str]) -> Roles:
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns must map roles to headings, not {columns!r:.60}")
    roles = {}
    for role, value in (columns or {}).items():
        if role not in valid_roles:
            raise InputError(f"columns: unknown role {role!r}; {suggest_name(role, valid_roles)}")
        if value in (None, "None"):
            value = []
        headings = value if isinstance(value, list | tuple) else [value]
        roles[role] = [str(heading).strip().lower() for heading in headings]
    return roles


def collect_headings(roles: Roles) -> set[str]:
    return {heading for headings in roles.values() for heading in headings}


def extend_heading_pattern(pattern: re.Pattern[str], roles: Roles) -> re.Pattern[str]:
    """Return a pattern that also matches the headings in `roles`."""
    escaped = [re.escape(heading) for heading in collect_headings(roles) if heading]
    return re.compile("|".join([pattern.pattern, *escaped]))


def check_headings_exist(table: TextTable, roles: Roles) -> None:
    for role, headings in roles.items():
        for heading in headings:
            if heading not in table.columns:
                raise table.make_error(
                    f"columns names '{heading}' for {role}, but the columns are "
                    f"{table.format_headings()}"
                )
