"""The label columns, which identify a row's study, cell, form and arm."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from irtsim.study.engine.store import Records
from irtsim.study.engine.units import Units
from irtsim.study.keys import as_hex
from irtsim.study.spec.factors import Label
from irtsim.study.spec.resolved_design import Design

_INTEGER_LABELS = ("form", "replicate", "n_persons")


def build_label_schema(design: Design, extra: Sequence[str]) -> pa.Schema:
    """Return the schema of study, cell, every study's factors, form, and the `extra` labels."""
    labels: dict[str, list[Label]] = {}
    for study in design.studies:
        for factor in study.grid.factors:
            labels.setdefault(factor.name, []).extend(factor.labels)
    factors = {name: _infer_column_type(name, values) for name, values in labels.items()}
    trailing_columns = {
        name: pa.int64() if name in _INTEGER_LABELS else pa.string() for name in ("form", *extra)
    }
    return pa.schema({"study": pa.string(), "cell": pa.string()} | factors | trailing_columns)


def build_label_table(units: Units, rows: Records, schema: pa.Schema) -> pa.Table:
    """Return the labels of `rows`. A factor of another study, or in `unseen`, is null."""
    grid, cells = units.study.grid, rows["cell"].astype(np.int64)
    first_arm, last_arm = units.arms[0], units.arms[-1]
    constants = {"study": units.study.name, "algorithm": first_arm.algorithm}
    constants |= {"arm": first_arm.name, "arm_a": first_arm.name, "arm_b": last_arm.name}
    factors = {factor.name: factor for factor in grid.factors}

    def build_column(field: pa.Field) -> pa.Array:
        if field.name == "cell":
            return pa.array(as_hex(grid.hash_cells(cells))).cast(pa.string())
        if field.name in _INTEGER_LABELS:
            return pa.array(rows[field.name], pa.int64())
        if field.name == "analysis":
            names = [analysis.label for analysis in units.simulation.analyses]
            return pa.array(names).take(rows["analysis"])
        if factor := factors.get(field.name):
            is_text = pa.types.is_string(field.type)
            labels = [
                str(label) if is_text and label is not None else label for label in factor.labels
            ]
            level_indices = grid.get_level_indices(cells, factor)
            if units.rule == "replicate" and field.name in units.simulation.unseen:
                # Only user code can read such a factor. Exported data have no analysis column.
                reads_factor = [
                    bool(analysis.code) and "analysis" in schema.names
                    for analysis in units.simulation.analyses
                ]
                level_indices = pa.array(
                    level_indices, mask=~np.array(reads_factor)[rows["analysis"]]
                )
            return pa.array(labels, field.type).take(level_indices)
        return pa.repeat(pa.scalar(constants.get(field.name), field.type), len(rows))

    return pa.Table.from_arrays([build_column(field) for field in schema], schema=schema)


def _infer_column_type(name: str, labels: list[Label]) -> pa.DataType:
    label_types = {type(label) for label in labels if label is not None}
    if label_types == {bool}:
        return pa.bool_()
    if label_types == {int} and name != "target_rho":
        return pa.int64()
    # Beside fractions, an integer that a float cannot hold exactly is kept as text.
    fits_float = all(abs(label) <= 2**53 for label in labels if isinstance(label, int))
    return (
        pa.float64() if label_types and label_types <= {int, float} and fits_float else pa.string()
    )
