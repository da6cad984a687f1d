"""Reduce one form's replications to a row for each quantity, for `keep: summaries`."""

import math
from typing import Any

import numpy as np

from irtsim.arrays import Floats
from irtsim.study.analyses.result_conversion import SUCCESS_STATUSES, Columns, transpose_rows
from irtsim.study.jackknife import compute_sd_se
from irtsim.study.schemas import SUMMARY_FIELDS


def summarise_block(columns: Columns) -> Columns:
    """Return a row for each scalar. A vector gets one for its means, and one per item."""
    replicate, is_ok = columns["replicate"], columns["status"] == "ok"
    has_no_quantity = np.equal(columns["quantity"], np.array(None))
    row_keys = list(zip(columns["method"].tolist(), columns["quantity"].tolist(), strict=True))
    key_codes = {key: code for code, key in enumerate(dict.fromkeys(row_keys))}
    row_codes = np.fromiter(map(key_codes.__getitem__, row_keys), int, len(row_keys))
    quantity_keys = [key for key in key_codes if key[1] is not None]
    working_methods = {method for method, _ in quantity_keys}
    # A method that always raised keeps a row, as does an analysis that did.
    error_keys = [
        (method, quantity)
        for method, quantity in key_codes
        if quantity is None and method not in working_methods and (method or not quantity_keys)
    ]
    has_warning = np.not_equal(columns["warning"], np.array(None))
    attempts, run = np.unique(replicate, return_inverse=True)
    was_returned = np.zeros((len(attempts), len(key_codes)), bool)
    was_returned[run, row_codes] = True
    has_failed = was_returned.sum(axis=1) != len(quantity_keys)
    has_failed[run[~(is_ok | np.isin(columns["status"], SUCCESS_STATUSES))]] = True
    run_fields = {
        "n_attempted": len(attempts),
        "n_failed_runs": has_failed.sum(),
        "n_warned": np.unique(replicate[has_warning]).size,
        "warning": next(iter(columns["warning"][has_warning]), None),
    }
    rows = []
    for method, quantity in (*quantity_keys, *error_keys):
        has_key = row_codes == key_codes[method, quantity]
        is_used = has_key & is_ok
        message = next(iter(columns["message"][(has_key | has_no_quantity) & ~is_ok]), None)
        fields = run_fields | {"method": method, "quantity": quantity, "message": message}
        index = columns["index"][is_used]
        values = np.array([columns[name][is_used] for name in ("estimate", "truth")])
        counts = np.bincount(run[is_used], minlength=len(attempts))
        sums = np.array([np.bincount(run[is_used], row, len(attempts)) for row in values])
        # The items of a replication that has no usable estimate are counted with that replication.
        lost_count = np.count_nonzero(counts[run[has_key & ~is_ok]])
        means = sums[:, counts > 0] / counts[counts > 0]
        rows.append(_summarise_values(means, fields | {"n_values_lost": lost_count}))
        for item in np.unique(index[~np.isnan(index)]):
            rows.append(_summarise_values(values[:, index == item], fields | {"index": item}))
    types = {name: object if kind is str else float for name, kind in SUMMARY_FIELDS.items()}
    return transpose_rows(rows, types)


def _summarise_values(estimates_and_truths: Floats, fields: dict[str, Any]) -> list[Any]:
    """Return a row of `SUMMARY_FIELDS`, of which `fields` holds those that are known already."""
    estimates, truths = estimates_and_truths
    row = dict.fromkeys(SUMMARY_FIELDS, math.nan) | fields | {"n": estimates.size}
    if estimates.size:
        row |= {"mean": estimates.mean(), "truth": truths.mean()}
        quantiles = np.quantile(estimates, (0.025, 0.5, 0.975))
        row |= zip(("q025", "median", "q975"), quantiles, strict=True)
    if estimates.size > 1:
        deviations = estimates if np.isnan(truths).any() else estimates - truths
        row |= {"sd": estimates.std(ddof=1), "error_sd": (estimates - truths).std(ddof=1)}
        one_group = np.zeros(estimates.size, int)
        row["spread_mcse"] = compute_sd_se(deviations - deviations.mean(), one_group, 1)[0]
    return [row[name] for name in SUMMARY_FIELDS]
