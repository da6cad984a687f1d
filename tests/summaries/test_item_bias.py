"""`rms_bias`, `mse` and `relative_bias`, against their definitions and repeated sampling."""

import numpy as np
import pandas as pd
import pytest

from irtsim.study.summaries.intervals import compute_interval
from irtsim.study.summaries.performance import summarise_replications

ITEM_COUNT, REPLICATION_COUNT = 6, 30


def make_rows(errors, truth):
    """`errors` has the shape (conditions, replications, items)."""
    cell, replicate, item = np.indices(errors.shape).reshape(3, -1)
    truth = np.broadcast_to(truth, errors.shape).ravel()
    keys = {"study": "s", "cell": cell.astype(str), "form": 1, "n_persons": 100, "analysis": "a"}
    keys |= {"method": "m", "quantity": "q", "replicate": replicate + 1, "index": item + 1}
    missing = dict.fromkeys(("se", "p_value", "lower", "upper"), np.nan)
    values = {"estimate": truth + errors.ravel(), "truth": truth, "status": "ok"}
    return pd.DataFrame(keys | missing | values)


@pytest.mark.parametrize("bias", [0.0, 0.5])
def test_rms_bias_correlated_items_square_is_unbiased_and_interval_covers(bias):
    rng = np.random.default_rng(3)
    shape = (400, REPLICATION_COUNT, ITEM_COUNT)
    shared_noise = rng.normal(size=(*shape[:2], 1))
    errors = bias * np.resize([1, -1], ITEM_COUNT) + rng.normal(size=shape) + 0.5 * shared_noise
    table = summarise_replications(make_rows(errors, np.arange(ITEM_COUNT)))
    squares = (errors.mean(axis=1) ** 2 - errors.var(axis=1, ddof=1) / shape[1]).mean(axis=1)
    assert table["rms_bias"].to_numpy() == pytest.approx(np.sqrt(squares.clip(0)))
    lower, upper = compute_interval(table, "rms_bias")
    assert np.mean((lower <= bias) & (bias <= upper)) > 0.92
    if bias:
        assert table["rms_bias_mcse"].mean() == pytest.approx(table["rms_bias"].std(), rel=0.15)


def test_summarise_replications_mse_and_relative_bias_follow_their_definitions():
    errors = np.random.default_rng(4).normal(0.2, 1, (1, REPLICATION_COUNT, ITEM_COUNT))
    truth = np.arange(1.0, ITEM_COUNT + 1)
    (row,) = summarise_replications(make_rows(errors, truth)).to_dict("records")
    for name, values in (("mse", errors[0] ** 2), ("relative_bias", errors[0] / truth)):
        assert row[name] == pytest.approx(values.mean())
        assert row[f"{name}_mcse"] == pytest.approx(pd.Series(values.mean(axis=1)).sem())


def test_summarise_replications_truth_changes_sign_relative_bias_is_missing():
    errors = np.ones((1, REPLICATION_COUNT, ITEM_COUNT))
    table = summarise_replications(make_rows(errors, np.arange(ITEM_COUNT) - 2.5))
    assert table["relative_bias"].isna().all()
