"""The columns of the stored units, and of the tables that are gathered from them."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from irtsim.calibration.registry import ALGORITHMS
from irtsim.kernel import collect_parameters
from irtsim.study.performance_measures import MEASURES

STORED_TABLES = (
    "calibrations",
    "items",
    "trajectories",
    "comparisons",
    "replications",
    "form_summaries",
    "group_reliabilities",
)
SUMMARY_TABLES = (
    "convergence",
    "reliabilities",
    "agreement",
    "sac_replication",
    "data_reliability",
    "performance",
    "item_performance",
    "performance_by_truth",
    "performance_by_ability",
    "method_differences",
    "effects",
    "required_replications",
    "solutions",
    "failures",
    "analysis_runs",
)
FORMATS = ("parquet", "csv", "md", "tex")
_ARROW_TYPES = {float: pa.float64(), int: pa.int64(), str: pa.string(), bool: pa.bool_()}


def _build_schema(fields: Mapping[str, type]) -> pa.Schema:
    return pa.schema({name: _ARROW_TYPES[python_type] for name, python_type in fields.items()})


def _make_float_fields(*names: str) -> dict[str, type]:
    return dict.fromkeys(names, float)


CALIBRATION = _build_schema(
    {"target_rho": float, "n_items": int}
    | {
        name: python_type
        for algorithm in ALGORITHMS.values()
        for name, python_type in algorithm.columns().items()
    }
    | _make_float_fields("holdout_rho", "seconds")
)
# The additional columns that rebuild a result. `form_values` holds the slopes, family parameters
# and thresholds, as float64.
FORM = pa.schema(
    {
        "form_values": pa.binary(),
        "form_families": pa.string(),
        "item_names": pa.string(),
        "form_model": pa.string(),
        "direction": pa.string(),
    }
)
ITEM = _build_schema(
    {"item": str}
    | _make_float_fields("beta", "slope", "lambda_base", "lambda")
    | _make_float_fields(*(parameter.column for parameter in collect_parameters()))
    | {"item_family": str}
).append(pa.field("item_thresholds", pa.list_(pa.float64())))
ITERATION_TRACE = _build_schema(
    {"iteration": int}
    | _make_float_fields("c_evaluated", "rho_update", "gradient", "step_size", "c_raw", "c_updated")
    | {"rho_updated": float, "projected": bool, "projection_side": str, "projection_source": str}
)
COMPARISON = _build_schema(
    _make_float_fields("c_eqc", "c_sac", "achieved_eqc", "achieved_sac")
    | {"eqc_status": str, "sac_status": str, "diff_abs": float, "diff_pct": float}
    | {"comparable": bool, "comparability_reasons": str, "agreement": bool, "agreement_status": str}
)
REPLICATION = _build_schema(
    {"replicate": int, "method": str, "quantity": str, "index": int}
    | _make_float_fields("estimate", "truth", "se", "p_value", "lower", "upper")
    | {"status": str, "message": str, "warning": str, "missing_parts": int}
)
SUMMARY_FIELDS: dict[str, type] = (
    {"method": str, "quantity": str, "index": int, "n": int}
    | _make_float_fields("mean", "sd", "q025", "q975", "truth", "error_sd")
    | {"n_attempted": int, "message": str}
    | _make_float_fields("median", "spread_mcse")
    | {"n_failed_runs": int, "n_warned": int, "warning": str, "n_values_lost": int}
)
SUMMARY = _build_schema(SUMMARY_FIELDS)
GROUP_FIELDS: dict[str, type] = (
    {"group": str}
    | _make_float_fields("share", "ability_mean", "ability_sd", "items_answered")
    | {"metric": str, "calibrated_rho": float, "before_generate": bool}
    | _make_float_fields("reliability", "reliability_se")
    | {"message": str}
)
GROUP = _build_schema(GROUP_FIELDS)


def build_nested_schema(name: str, rows: pa.Schema) -> pa.Schema:
    """Return a one-column schema whose values are lists of structs with the fields of `rows`."""
    return pa.schema({name: pa.list_(pa.struct(rows))})


TRAJECTORY = build_nested_schema("ledger", ITERATION_TRACE)
REPLICATIONS = build_nested_schema("replications", REPLICATION)
SUMMARIES = build_nested_schema("summaries", SUMMARY)
GROUPS = build_nested_schema("groups", GROUP)

FACTOR_COLUMNS = ("target_rho", "n_items")
_LABEL_COLUMNS = (
    "study",
    "cell",
    "form",
    "arm",
    "arm_a",
    "arm_b",
    "algorithm",
    "n_persons",
    "analysis",
)
_UNRESERVED_MEASURES = ("mse", "relative_bias", "rms_bias", "power", "type_i_error")
RESERVED = frozenset((*_LABEL_COLUMNS, *MEASURES)).union(
    *(
        schema.names
        for schema in (CALIBRATION, ITEM, ITERATION_TRACE, COMPARISON, REPLICATION, SUMMARY)
    )
) - {
    *FACTOR_COLUMNS,
    "method",
    "index",
    "slope",
    "lower",
    "upper",
    "missing_parts",
    *_UNRESERVED_MEASURES,
}
# Columns that were added after studies could have factors of these names, so they are not reserved.
RENAMEABLE_COLUMNS = (
    frozenset(GROUP_FIELDS).union(
        (
            "method",
            "index",
            "slope",
            "method_a",
            "method_b",
            "reliability_mcse",
            "question",
            "for",
            "measure",
        ),
        ("bound", "smallest_level", "low", "high", "lower", "upper", "missing_parts"),
        (name + suffix for name in _UNRESERVED_MEASURES for suffix in ("", "_mcse")),
        ("is_null", "n_null_tests", "n_nonnull_tests", "unit", "n_runs"),
        ("true_parameter", "true_bin", "true_min", "true_mean", "true_max"),
        ("is_inflated", "is_per_item", "is_rescaled", "n_cases_left_out", "left_out_as"),
    )
    - RESERVED
)


def get_column_name(name: str, factors: Collection[str]) -> str:
    """Append underscores to a column name that collides with a factor, such as `group`."""
    if (measure := name.removesuffix("_mcse")) in _UNRESERVED_MEASURES and measure != name:
        # An SE is named after its measure's column.
        name = f"{get_column_name(measure, factors)}_mcse"
    while name in factors and name.rstrip("_") in RENAMEABLE_COLUMNS:
        name += "_"
    return name
