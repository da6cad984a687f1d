"""Read files that represent a distribution: a pool of difficulties, or a sample of abilities."""

import re
from pathlib import Path

from irtsim.arrays import Floats, mask_missing_codes
from irtsim.io.column_mapping import (
    Columns,
    check_headings_exist,
    extend_heading_pattern,
    format_mapping,
    parse_mapping,
)
from irtsim.io.formats import read_table
from irtsim.io.table import TextTable, is_missing
from irtsim.items import DifficultyPool
from irtsim.limits import MAX_NODES

_POOL_COLUMNS = ("dataset", "difficulty", "se")
_MAX_POOL_ROWS = 1_000_000
_WEIGHT = re.compile(r"weight|wgt|^wts?$|^w$|^freq|^(n|count|observed|prob)$")


def read_pool(path: str | Path) -> DifficultyPool:
    """Read columns `dataset`, `difficulty` and `SE`, as the Item Response Warehouse has them."""
    table = read_table(path, re.compile("|".join(_POOL_COLUMNS)), _MAX_POOL_ROWS)
    for column in _POOL_COLUMNS:
        if column not in table.columns:
            raise table.make_error(
                f"there is no column '{column}'; a pool needs the columns dataset, difficulty and "
                f"SE, not {table.format_headings()}"
            )
    for line, dataset in zip(table.lines, table.columns["dataset"], strict=True):
        if is_missing(dataset):
            raise table.make_error(f"line {line} has no value for 'dataset'")
    difficulty = _parse_measurements(table, "difficulty")
    return DifficultyPool(table.columns["dataset"], difficulty, _parse_non_negative(table, "se"))


def read_abilities(
    path: str | Path, *, columns: Columns | None = None
) -> tuple[Floats, Floats | None]:
    """Read a column `theta` or mirt's `F1`, and any weights from `weight` or TAM's `pweight`.

    `columns` names others, as in `{"theta": "EAP", "weight": None}`.
    """
    roles = parse_mapping(columns, ("theta", "weight"))
    table = read_table(path, extend_heading_pattern(re.compile("theta|f1"), roles), MAX_NODES)
    check_headings_exist(table, roles)
    # With a column F2, mirt's F1 is one of several dimensions.
    theta_headings = ["theta"] if "f2" in table.columns else ["theta", "f1"]
    theta = roles.get("theta") or [name for name in theta_headings if name in table.columns]
    if not theta:
        example = format_mapping({"theta": ["..."]})
        raise table.make_error(
            f"none of the columns {table.format_headings()} is theta. Name it with {example}"
        )
    weight_headings = [
        heading for heading in table.columns if heading != theta[0] and _WEIGHT.search(heading)
    ]
    if "weight" not in roles and weight_headings not in ([], ["weight"], ["weights"], ["pweight"]):
        example = format_mapping({"theta": theta[:1], "weight": weight_headings[:1]})
        raise table.make_error(
            f"the columns {weight_headings} look like weights. Name the one that is, or give "
            f"None as the weight: {example}"
        )
    weight = roles.get("weight", weight_headings)
    return _parse_measurements(table, theta[0]), _parse_non_negative(
        table, weight[0]
    ) if weight else None


def _parse_measurements(table: TextTable, column: str) -> Floats:
    table.check_no_summary_row(next(iter(table.columns)))
    values = table.parse_floats(column)
    if (is_code := mask_missing_codes(values)).any():
        row = int(is_code.argmax())
        raise table.make_error(
            f"line {table.lines[row]} has {column} = {values[row]:g}, a missing-value code "
            f"({is_code.sum():,} in all); delete those rows"
        )
    return values


def _parse_non_negative(table: TextTable, column: str) -> Floats:
    values = table.parse_floats(column)
    if (lowest := values.min()) < 0:
        line = table.lines[values.argmin()]
        raise table.make_error(f"line {line} has {column} = {lowest:g}, which cannot be negative")
    return values
