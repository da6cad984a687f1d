"""Convert calibrations to and from stored rows, and results to the columns of a shard."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from irtsim.calibration.results import Calibration
from irtsim.items import ItemBank
from irtsim.items.families import get_bank_parameters
from irtsim.kernel import DEFAULT_FAMILY
from irtsim.study import schemas
from irtsim.study.engine.plan import Job
from irtsim.study.engine.plan_archive import JobContext
from irtsim.study.engine.store import Index, Records
from irtsim.study.engine.units import Units
from irtsim.study.keys import Keys
from irtsim.study.spec.grid import Grid
from irtsim.study.spec.resolved_design import ArmSpec
from irtsim.study.user_code.dependencies import CodeRecord

type Row = dict[str, Any]
type NestedColumns = Mapping[str, NDArray[Any]]

_RESULT_COLUMNS = ("status", "message", "target_rho", "n_items", "c_star", "achieved_rho", "metric")
STORED_CALIBRATION = pa.schema(
    [
        *map(schemas.CALIBRATION.field, (*_RESULT_COLUMNS, "item_scope", "population_rho")),
        *schemas.FORM,
    ]
)


@dataclass(frozen=True)
class Task:
    """The input of a stage module, which returns one table for each element of `batch`."""

    job: Job
    context: JobContext
    batch: list[Units]
    upstream: Mapping[int, Row]
    """The stored calibrations that the units need, by key."""
    log_activity: Callable[[str], object]
    """Logs the next computation, so that the log identifies it if the process crashes."""
    code_records: list[CodeRecord] = field(default_factory=list)
    """The stage appends what it observed of the user's code."""


def convert_to_dicts(units: Records) -> list[Row]:
    names = units.dtype.names or ()
    return [dict(zip(names, values, strict=True)) for values in units.tolist()]


def serialise_form(result: Calibration, has_item_names: bool) -> Row:
    form = result.form
    values = np.vstack([form.lambda_base, *form.parameters.values(), form.thresholds.T])
    return {
        "form_values": values.tobytes(),
        "form_families": None if form.is_logistic else " ".join(form.family),
        "item_names": json.dumps(form.names) if has_item_names else None,
        "form_model": result.model,
        "direction": result.direction,
    }


def restore_form(row: Row) -> ItemBank:
    names = json.loads(row["item_names"]) if row["item_names"] else None
    families = row["form_families"].split() if row["form_families"] else []
    slope, *values = np.frombuffer(row["form_values"]).reshape(-1, row["n_items"])
    parameters = get_bank_parameters(families)
    arguments: dict[str, Any] = {parameter.name: values.pop(0) for parameter in parameters}
    if len(values) > 1:
        arguments["thresholds"] = np.transpose(values)
    else:
        arguments["beta"] = values[0]
    family = families or DEFAULT_FAMILY.name
    return ItemBank(lambda_base=slope, family=family, names=names, **arguments)


def restore_calibration(row: Row, grid: Grid, arm: ArmSpec, cell: int) -> Calibration:
    """Rebuild the result that an arm stored for a cell."""
    settings = arm.parse_item_and_population_settings(grid, cell)
    return Calibration(
        algorithm=arm.algorithm,
        target_rho=row["target_rho"],
        c_star=row["c_star"],
        achieved_rho=row["achieved_rho"],
        metric=row["metric"],
        model=row["form_model"],
        status=row["status"],
        form=settings.items or restore_form(row),
        population=settings.population,
        generator=None if row["item_scope"] == "fixed_form" else settings.generator,
        direction=row["direction"],
        reliabilities={row["metric"]: row["population_rho"]},
    )


def read_calibrations(index: Index, keys: Keys) -> dict[int, Row]:
    """Return the stored calibration rows of `keys`, by key. A key of 0 is ignored."""
    keys = np.unique(keys[keys != 0])
    rows = (
        index.read_rows(index.locate_keys(keys), STORED_CALIBRATION).to_pylist()
        if len(keys)
        else []
    )
    return dict(zip(keys.tolist(), rows, strict=True))


def nest_blocks(blocks: Sequence[NestedColumns | None], column: pa.Schema) -> pa.Table:
    """Make a `schemas.nested` column from each unit's NumPy columns. NaN becomes null."""
    struct = column.types[0].value_type
    row_counts = [len(block[struct[0].name]) if block else 0 for block in blocks]
    fields = [
        pa.array(
            np.concatenate([block[member.name] for block in blocks if block])
            if any(row_counts)
            else [],
            member.type,
            from_pandas=True,
        )
        for member in struct
    ]
    offsets = pa.array(np.cumsum([0, *row_counts]), pa.int32())
    values = pa.StructArray.from_arrays(fields, fields=list(struct))
    return pa.Table.from_arrays([pa.ListArray.from_arrays(offsets, values)], schema=column)


def concat_columns(*tables: pa.Table) -> pa.Table:
    fields = [field for table in tables for field in table.schema]
    columns = [column for table in tables for column in table.columns]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))
