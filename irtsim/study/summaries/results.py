"""Read a study's results directory."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from irtsim.errors import InputError
from irtsim.study import schemas
from irtsim.study.parquet import open_table, parse_factor_names

CELL = ["study", "cell"]
_IDS = pa.schema(dict.fromkeys(CELL, pa.string()))
NUMBERED_ROWS = "irtsim.numbered_rows"
"""Marks a frame, and those filtered from it, whose index only counts its rows."""
_CURRENT_SCHEMAS = {
    "calibrations": schemas.CALIBRATION,
    "items": schemas.ITEM,
    "replications": schemas.REPLICATION,
    "form_summaries": schemas.SUMMARY,
    **dict.fromkeys(("performance", "failures"), pa.schema({"method": pa.string()})),
}
# Without these, a factor that some sub-study lacks would turn from 20 into 20.0.
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


class StudyResults:
    """The tables and provenance under results/NAME/, as an `exhibits` function receives them."""

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return dict(json.loads((self.directory / "provenance.json").read_bytes()))

    @property
    def studies(self) -> dict[str, dict[str, Any]]:
        """Each sub-study's resolved settings, by name."""
        return dict(self.provenance["studies"])

    @cached_property
    def factors(self) -> dict[str, list[str]]:
        """Each sub-study's factor names."""
        return {name: list(study["factors"]) for name, study in self.studies.items()}

    @cached_property
    def factor_columns(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.factors.values() for name in names))

    @property
    def exact_columns(self) -> list[str]:
        """The columns that hold the user's own numbers, which are shown unrounded."""
        return [*self.factor_columns, "target_rho"]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """One row per cell: its study, id and factors."""
        cells = self.frame("calibrations", [*CELL, *self.factor_columns])
        # An arm at a fixed scale stores no target, so take each cell's from any arm that does.
        return cells.groupby(CELL, sort=False, as_index=False).first()

    def path(self, name: str) -> Path:
        return self.directory / "tables" / f"{name}.parquet"

    def table(self, name: str, columns: Sequence[str] | None = None, **where: Any) -> pd.DataFrame:
        """Read a table. A keyword keeps the rows whose column has that value, or one of those.

        For example, `results.table("calibrations", study="nodes", arm=["eqc", "sac"])`. Numbers
        have NumPy's types, which any model takes, so a column with gaps holds floats.
        """
        frame = self.frame(name, columns, **where)
        numpy_types = {"Int64": "int64", "boolean": "bool"}
        column_types = (
            (name, numpy_types.get(str(column.dtype)), column.hasnans)
            for name, column in frame.items()
        )
        return frame.astype(
            {
                name: "float" if has_nulls else dtype
                for name, dtype, has_nulls in column_types
                if dtype
            }
        )

    def frame(self, name: str, columns: Sequence[str] | None = None, **where: Any) -> pd.DataFrame:
        """As `table`, with pandas' nullable types, so that integers with nulls stay integers."""
        dataset, row_filter = open_dataset(self.path(name)), pc.scalar(True)
        for column, expected in where.items():
            values = expected if isinstance(expected, list) else [expected]
            row_filter &= pc.field(column).isin(pa.array(values, dataset.schema.field(column).type))
        selected_columns = None if columns is None else list(dict.fromkeys(columns))
        frame = to_frame(dataset.to_table(selected_columns, filter=row_filter, batch_readahead=1))
        frame.attrs[NUMBERED_ROWS] = True
        return frame

    def column(self, name: str) -> str:
        """Return the heading of irtsim's column `name`, which gives way to a factor's name."""
        return schemas.get_column_name(name, self.factor_columns)

    def values(self, name: str, columns: Sequence[str]) -> pd.DataFrame:
        """Read some of irtsim's columns of a table, without any underscore that `column` adds."""
        if name == "group_reliabilities" and not self.path(name).exists():  # Before format 3.
            return to_frame(pa.schema([*_IDS, *schemas.GROUP]).empty_table())[list(columns)]
        return self.frame(name, list(map(self.column, columns))).set_axis(list(columns), axis=1)

    def add_factors(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Put the factor columns after a frame's `study` and `cell`."""
        frame = frame.rename(columns=self.column)
        if clashes := set(frame.columns) & set(self.factor_columns) - {*schemas.FACTOR_COLUMNS}:
            raise InputError(f"the factor {clashes.pop()!r} has a summary column's name; rename it")
        value_columns = [name for name in frame.columns if name in CELL or name not in self.cells]
        joined = left_join(frame[value_columns], self.cells, CELL)
        for name, study in self.studies.items() if "analysis" in joined else ():
            simulate = study["simulate"] or {}
            functions = simulate.get("functions", {}).items()
            built_in = [label for label, (function, _) in functions if ":" not in function]
            is_built_in = (joined["study"] == name) & joined["analysis"].isin(built_in)
            for factor in simulate.get("unseen", ()):
                joined[factor] = joined[factor].mask(is_built_in)
        return joined[list(dict.fromkeys([*self.cells.columns, *value_columns]))]


def get_stored_names(schema: pa.Schema, names: Sequence[str]) -> list[str]:
    factors = {
        name for factor_names in parse_factor_names(schema).values() for name in factor_names
    }
    return [schemas.get_column_name(name, factors) for name in names]


def open_dataset(path: Path) -> ds.Dataset:
    """Open a table of any format. Columns that were added after it was written read as null."""
    with open_table(path) as file:
        stored = file.schema_arrow
    current_schema = _CURRENT_SCHEMAS.get(path.stem, pa.schema([]))
    current_fields = zip(
        current_schema, get_stored_names(stored, current_schema.names), strict=True
    )
    added_fields = [
        field.with_name(name) for field, name in current_fields if name not in stored.names
    ]
    return ds.dataset(path, pa.schema([*stored, *added_fields], stored.metadata))


def left_join(left: pd.DataFrame, right: pd.DataFrame, on: list[str]) -> pd.DataFrame:
    if left.empty:  # pandas cannot merge two empty columns of Arrow strings.
        return pd.concat([left, right.drop(columns=on).head(0)], axis=1)
    return left.merge(right, on=on, how="left")


def to_frame(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(
        types_mapper=NULLABLE.get, ignore_metadata=True, use_threads=False
    )
    return frame
