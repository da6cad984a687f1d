"""Write the CSV file that lists the cells of each job of a run."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from irtsim.io.write import FORMULA_START, escape_csv_text
from irtsim.study.engine.plan import Plan
from irtsim.study.spec.resolved_design import Design
from irtsim.study.tables.labels import build_label_schema, build_label_table


def write_jobs(design: Design, plan: Plan, path: Path) -> None:
    labels = build_label_schema(design, ["arm"])
    labels = labels.remove(labels.get_field_index("form"))
    path.parent.mkdir(parents=True, exist_ok=True)
    fields = [pa.field("job", pa.string()), *labels]
    schema = pa.schema(field.with_name(escape_csv_text(field.name)) for field in fields)
    with csv.CSVWriter(path, schema) as writer:
        for name, batch in plan.work.items():
            for units in batch:
                rows = units.rows[np.unique(units.rows["cell"], return_index=True)[1]]
                columns = [
                    pa.repeat(name, len(rows)),
                    *build_label_table(units, rows, labels).columns,
                ]
                writer.write_table(pa.table(list(map(_escape_formulas, columns)), schema.names))


def _escape_formulas(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return column
    return pc.replace_substring_regex(column, FORMULA_START.pattern, r"'\0")
