import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from irtsim.study.analyses.block_summary import summarise_block
from irtsim.study.parquet import write_table
from irtsim.study.summaries.failures import count_losses
from irtsim.study.summaries.performance import (
    summarise_replications,
)
from irtsim.study.summaries.pooled_forms import pool_form_summaries
from irtsim.study.summaries.row_grouping import read_whole_cells

KEYS = {"study": "s", "cell": "a", "form": 1, "n_persons": 100, "analysis": "mine", "quantity": "q"}


def make_replications(estimate, **columns):
    missing = dict.fromkeys(
        ("truth", "se", "p_value", "lower", "upper", "missing_parts", "index"), np.nan
    ) | {"method": None}
    rows = {"estimate": estimate, "replicate": np.arange(1, len(estimate) + 1)}
    frame = pd.DataFrame(
        KEYS | rows | missing | {"status": "ok", "message": None, "warning": None} | columns
    )
    return frame.astype({"method": "str", "quantity": "str", "message": "str", "warning": "str"})


def count_failures(rows):
    return count_losses(rows).failures


def test_summarise_replications_one_form_matches_published_formulas():
    rng = np.random.default_rng(1)
    n, truth = 200, 0.5
    estimate, se, p = rng.normal(0.6, 0.3, n), rng.uniform(0.2, 0.4, n), rng.uniform(0, 0.4, n)
    row = summarise_replications(make_replications(estimate, truth=truth, se=se, p_value=p)).iloc[0]

    error, sd = estimate - truth, estimate.std(ddof=1)
    mse, covered, rejected = (
        np.mean(error**2),
        np.mean(abs(error) <= 1.959964 * se),
        np.mean(p <= 0.05),
    )
    expected = {
        "mean": estimate.mean(),
        "bias": error.mean(),
        "bias_mcse": sd / np.sqrt(n),
        "empirical_se": sd,
        "empirical_se_mcse": np.std([np.delete(estimate, i).std(ddof=1) for i in range(n)])
        * np.sqrt(n - 1),
        "median": np.median(estimate),
        "model_se": np.sqrt(np.mean(se**2)),
        "rmse": np.sqrt(mse),
        "rmse_mcse": np.sqrt(np.sum((error**2 - mse) ** 2) / (n * (n - 1))) / (2 * np.sqrt(mse)),
        "median_abs_error": np.median(abs(error)),
        "coverage": covered,
        "coverage_mcse": np.sqrt(covered * (1 - covered) / n),
        "rejection_rate": rejected,
        "rejection_rate_mcse": np.sqrt(rejected * (1 - rejected) / n),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(("n_forms", "form_sd"), [(1, 0.0), (40, 1.0)])
def test_summarise_replications_repeated_studies_mcse_matches_sd(n_forms, form_sd):
    rng = np.random.default_rng(2)
    shape = (500, n_forms, 400 // n_forms)
    study, form, replicate = np.indices(shape).reshape(3, -1)
    truth = rng.normal(size=shape[:2])[study, form]
    error = 0.3 + form_sd * rng.normal(size=shape[:2])[study, form] + rng.normal(size=study.size)
    layout = {"cell": study.astype(str), "form": form + 1, "replicate": replicate + 1}
    p_value = np.exp(-(error**2))
    table = summarise_replications(
        make_replications(truth + error, truth=truth, se=0.8, p_value=p_value, **layout)
    )
    for name in ("bias", "empirical_se", "rmse", "median_abs_error", "coverage", "rejection_rate"):
        assert table[f"{name}_mcse"].mean() == pytest.approx(table[name].std(), rel=0.13), name
    assert table["empirical_se"].mean() == pytest.approx(np.hypot(1, form_sd), rel=0.03)
    assert set(table["n_forms"]) == {n_forms}


def test_summarise_replications_failures_are_counted_and_excluded():
    rows = make_replications(
        [1.0, np.nan, 3.0, 99.0],
        quantity=["q", None, "q", "q"],
        status=["ok", "error", "ok", "not_converged"],
        message=[None, "ValueError: no", None, "slow"],
    )
    (row,) = summarise_replications(rows).to_dict("records")
    assert (row["mean"], row["n_attempted"], row["n_failed"], row["n_used"]) == (2, 4, 2, 2)
    assert np.isnan([row["bias"], row["coverage"], row["rejection_rate"]]).all()
    failures = count_failures(rows)[["status", "n_failed", "first_replicate", "first_message"]]
    assert failures.to_numpy().tolist() == [
        ["error", 1, 2, "ValueError: no"],
        ["not_converged", 1, 4, "slow"],
    ]


def test_summarise_replications_all_failed_keeps_a_row():
    rows = make_replications([np.nan] * 3, quantity=[None] * 3, status="error")
    (row,) = summarise_replications(rows).to_dict("records")
    assert (row["n_attempted"], row["n_failed"], row["n_used"]) == (3, 3, 0)


def test_median_evenly_split_forms_mcse_is_positive():
    values = [1.0, 4.0, 2.0, 3.0]
    row = summarise_replications(make_replications(values, form=[1, 1, 2, 2])).iloc[0]
    # Woodruff's interval for four independent values runs from the quantile 0.01 to 0.99.
    assert row["median_mcse"] == pytest.approx(3 * 0.98 / (2 * 1.96), rel=1e-3)


def test_summarise_replications_one_replication_has_no_mcse():
    row = summarise_replications(make_replications([2.0], truth=1.5)).iloc[0]
    assert row["bias"] == row["rmse"] == row["median_abs_error"] == 0.5
    assert row.filter(like="_mcse").isna().all()


@pytest.mark.parametrize("n_forms", [1, 4])
@pytest.mark.parametrize("has_truth", [True, False])
def test_pool_form_summaries_scalars_match_replications(n_forms, has_truth):
    rng = np.random.default_rng(3)
    n = 30 * n_forms
    rows = make_replications(
        rng.normal(size=n),
        truth=rng.normal(size=n) if has_truth else np.nan,
        form=np.arange(n) // 30 + 1,
        status=rng.choice(["ok", "not_converged"], n, p=[0.8, 0.2]),
    )
    forms = pd.concat(
        pd.DataFrame(
            KEYS
            | {"form": form}
            | summarise_block(
                {k: form_rows[k].to_numpy() for k in form_rows} | {"method": np.full(30, None)}
            )
        )
        for form, form_rows in rows.groupby("form")
    )
    names = [name + end for name in ("mean", "bias", "empirical_se") for end in ("", "_mcse")]
    names += ["truth", "n_attempted", "n_used", "n_forms"]
    pd.testing.assert_frame_equal(
        pool_form_summaries(forms)[names], summarise_replications(rows)[names]
    )


@pytest.mark.parametrize("batch_rows", [1, 5, 7, 1000])
def test_whole_cells_any_batch_size_keeps_cells_intact(tmp_path, batch_rows):
    cells = np.repeat(list("abcde"), [5, 5, 17, 1, 12])
    rows = make_replications(np.arange(40.0), cell=cells)
    write_table(pa.Table.from_pandas(rows), tmp_path / "rows.parquet", {})
    chunks = list(read_whole_cells(tmp_path / "rows.parquet", batch_rows))
    assert [cell for chunk in chunks for cell in chunk["cell"].unique()] == list("abcde")
    assert pd.concat(chunks)["estimate"].tolist() == list(range(40))
    assert max(map(len, chunks)) <= 17 + batch_rows


def test_summarise_replications_streamed_chunks_match_one_pass(tmp_path):
    rng = np.random.default_rng(4)
    quantity = rng.choice(["q", "r", None], 120)
    status = np.where(pd.isna(quantity), "error", "ok")
    layout = {"cell": np.repeat(list("abc"), 40), "form": np.arange(120) // 20 % 2 + 1}
    rows = make_replications(
        rng.normal(size=120), truth=0.1, quantity=quantity, status=status, **layout
    )
    write_table(pa.Table.from_pandas(rows), tmp_path / "rows.parquet", {})
    chunks = list(read_whole_cells(tmp_path / "rows.parquet", 25))
    for summarise, streamed in (
        (summarise_replications, [summarise_replications(chunk, 10) for chunk in chunks]),
        (count_failures, [count_failures(chunk) for chunk in chunks]),
    ):
        pd.testing.assert_frame_equal(
            pd.concat(streamed, ignore_index=True),
            summarise(rows).reset_index(drop=True),
            check_dtype=False,
        )


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: rng.standard_t(5, shape),
        lambda rng, shape: rng.lognormal(size=shape),
        lambda rng, shape: rng.uniform(size=shape),
    ],
)
def test_sd_error_any_tails_matches_sampling_sd(draw):
    estimates = draw(np.random.default_rng(5), (300, 1000))
    study, replicate = np.indices(estimates.shape).reshape(2, -1)
    table = summarise_replications(
        make_replications(estimates.ravel(), cell=study.astype(str), replicate=replicate + 1)
    )
    claimed = np.sqrt(np.mean(table["empirical_se_mcse"] ** 2))
    assert 1 / 1.25 < claimed / estimates.std(axis=1, ddof=1).std() < 1.25
