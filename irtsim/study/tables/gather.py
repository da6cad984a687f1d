"""Stream the required rows from the shards into the study's tables, in chunks of bounded size."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from irtsim.kernel import collect_parameters
from irtsim.study import schemas
from irtsim.study.engine.calibrations import get_trace_limit, rank_traces
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.engine.store import Index, Records
from irtsim.study.engine.units import Units
from irtsim.study.output_manifest import stage_outputs
from irtsim.study.parquet import write_chunks
from irtsim.study.spec.resolved_design import Design
from irtsim.study.stages.records import (
    STORED_CALIBRATION,
    NestedColumns,
    Row,
    concat_columns,
    nest_blocks,
    restore_form,
)
from irtsim.study.tables.labels import build_label_schema, build_label_table
from irtsim.study.user_code.dependencies import CodeRecord, merge_records

CHUNK_ROWS = 100_000

type Indices = NDArray[np.integer[Any]]

# A reader yields a table of values, and the unit index of each of its rows.
Chunks = Iterator[tuple[pa.Table, Indices]]
Reader = Callable[[Units, Index], Chunks]


def split_into_chunks(locations: Records, n_rows: Indices | int) -> Iterator[Records]:
    """Split `locations`, each of which yields `n_rows` rows, into chunks of about CHUNK_ROWS."""
    chunk_indices = np.cumsum(np.maximum(n_rows, np.ones(len(locations), int))) // CHUNK_ROWS
    if len(locations):
        yield from np.split(locations, np.flatnonzero(np.diff(chunk_indices)) + 1)


def _locate_units(units: Units, index: Index) -> Records:
    return index.locate_keys(units.rows["key"], units.stop)


def _make_flat_reader(schema: pa.Schema) -> Reader:
    def read_chunks(units: Units, index: Index) -> Chunks:
        for chunk in split_into_chunks(_locate_units(units, index), 1):
            yield index.read_rows(chunk, schema), chunk["unit"]

    return read_chunks


def unnest_column(column: pa.Table) -> tuple[pa.Table, Indices]:
    lists = column[0].combine_chunks()
    return pa.Table.from_struct_array(lists.flatten()), pc.list_parent_indices(lists).to_numpy()


def _read_items(units: Units, index: Index) -> Chunks:
    form_limit = units.study.keep.items
    locations = _locate_units(units, index)[: None if form_limit == "all" else form_limit]
    for chunk in split_into_chunks(locations, units.rows["n_items"][locations["unit"]]):
        blocks = [
            _build_item_columns(row)
            for row in index.read_rows(chunk, STORED_CALIBRATION).to_pylist()
        ]
        values, parent_indices = unnest_column(
            nest_blocks(blocks, schemas.build_nested_schema("items", schemas.ITEM))
        )
        yield values, chunk["unit"][parent_indices]


def _build_item_columns(row: Row) -> NestedColumns | None:
    if not row["form_values"]:
        return None
    form = restore_form(row)
    return {
        "item": np.array(form.names, object),
        "beta": form.beta,
        "lambda_base": form.slope,
        **dict.fromkeys(("slope", "lambda"), row["c_star"] * form.slope),
        **{
            parameter.column: form.get_parameter(parameter.name)
            for parameter in collect_parameters()
        },
        "item_family": np.array(form.family, object),
        "item_thresholds": np.fromiter(
            (thresholds[~np.isnan(thresholds)] for thresholds in form.thresholds), object
        ),
    }


def _read_trajectories(units: Units, index: Index) -> Chunks:
    ranked = _locate_units(units, index)[rank_traces(units)]
    locations: Records = ranked[ranked["traced"]]
    locations = locations[: get_trace_limit(units.study)]
    locations.sort(order="unit")
    for chunk in split_into_chunks(locations, locations["n_rows"]):
        values, parent_indices = unnest_column(index.read_rows(chunk, schemas.TRAJECTORY))
        yield values, chunk["unit"][parent_indices]


def _read_groups(units: Units, index: Index) -> Chunks:
    locations = _locate_units(units, index)
    for chunk in split_into_chunks(locations, locations["n_rows"]):
        values, parent_indices = unnest_column(index.read_rows(chunk, schemas.GROUPS))
        yield values, chunk["unit"][parent_indices]


def read_replications(units: Units, index: Index, locations: Records | None = None) -> Chunks:
    """Read the replications at `locations` (default: all), omitting any outside their ranges."""
    if locations is None:
        locations = _locate_units(units, index)
    column = schemas.REPLICATIONS if units.keeps_replications else schemas.SUMMARIES
    for chunk in split_into_chunks(locations, locations["n_rows"]):
        values, parent_indices = unnest_column(index.read_rows(chunk, column))
        if units.keeps_replications:
            replicate = values["replicate"].to_numpy()
            is_required = (replicate >= chunk["start"][parent_indices]) & (
                replicate < chunk["stop"][parent_indices]
            )
            values, parent_indices = values.filter(is_required), parent_indices[is_required]
        yield values, chunk["unit"][parent_indices]


@dataclass(frozen=True)
class _TableDefinition:
    includes: Callable[[Units], bool]
    labels: tuple[str, ...]
    values: pa.Schema
    read: Reader


TABLES = {
    "calibrations": _TableDefinition(
        lambda units: units.stage == "calibrate",
        ("arm", "algorithm", "replicate"),
        schemas.CALIBRATION,
        _make_flat_reader(schemas.CALIBRATION),
    ),
    "items": _TableDefinition(
        lambda units: units.stage == "calibrate" and units.arms[0].kind.finds_scale,
        ("arm", "replicate"),
        schemas.ITEM,
        _read_items,
    ),
    "trajectories": _TableDefinition(
        lambda units: units.stage == "calibrate" and units.arms[0].kind.is_iterative,
        ("arm", "replicate"),
        schemas.ITERATION_TRACE,
        _read_trajectories,
    ),
    "comparisons": _TableDefinition(
        lambda units: units.rule == "compare",
        ("arm_a", "arm_b", "replicate"),
        schemas.COMPARISON,
        _make_flat_reader(schemas.COMPARISON),
    ),
    "replications": _TableDefinition(
        lambda units: units.keeps_replications,
        ("n_persons", "analysis"),
        schemas.REPLICATION,
        read_replications,
    ),
    "form_summaries": _TableDefinition(
        lambda units: units.rule == "replicate" and not units.keeps_replications,
        ("n_persons", "analysis"),
        schemas.SUMMARY,
        read_replications,
    ),
    "group_reliabilities": _TableDefinition(
        lambda units: units.rule == "scenario", (), schemas.GROUP, _read_groups
    ),
}


def write_tables(
    design: Design,
    required_units: Sequence[Units],
    store: Mapping[str, Index],
    output_directory: Path,
) -> None:
    """Write every table, even if empty. Raise `InputError` if a required row is not stored."""
    factors = {name for names in design.factor_names.values() for name in names}
    for name, definition in TABLES.items():
        labels = build_label_schema(design, definition.labels)
        value_schema = pa.schema(
            field.with_name(schemas.get_column_name(field.name, factors))
            for field in definition.values
        )
        schema = pa.schema(
            [*labels, *(field for field in value_schema if field.name not in labels.names)]
        )
        chunks = (
            _add_labels(
                units, values.rename_columns(value_schema.names), unit_indices, labels
            ).select(schema.names)
            for units in filter(definition.includes, required_units)
            for values, unit_indices in definition.read(units, store[units.stage])
            if len(values)
        )
        write_chunks(
            chunks, schema, output_directory / "tables" / f"{name}.parquet", design.factor_names
        )


def _add_labels(
    units: Units, values: pa.Table, unit_indices: Indices, labels: pa.Schema
) -> pa.Table:
    # target_rho and n_items are stored with every calibration, whether or not they are factors.
    labels = pa.schema([field for field in labels if field.name not in values.column_names])
    distinct_indices, inverse_indices = np.unique(unit_indices, return_inverse=True)
    return concat_columns(
        build_label_table(units, units.rows[distinct_indices], labels).take(inverse_indices), values
    )


def write_gathered_tables(
    design: Design, shards: Mapping[str, Sequence[str]]
) -> tuple[list[str], CodeRecord]:
    """Write the tables from each stage's shards, and return the shards' names and code record."""
    store = {stage: Index.from_shards(paths) for stage, paths in shards.items()}
    code_record = merge_records(store["replicate"].code_records)
    with stage_outputs(design.output, "gather") as staging_directory:
        write_tables(design, list_required_units(design), store, staging_directory)
    shard_names = [path.name for index in store.values() for path in index.paths]
    return shard_names, code_record
