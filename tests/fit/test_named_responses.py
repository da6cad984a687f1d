import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import norm

from irtsim import (
    InputError,
    ItemBank,
    eqc_calibrate,
    fit_irt,
    score_responses,
    simulate_response_data,
)
from irtsim.fit.dif import score_tables

BANK = ItemBank([-1.5, 0, 1.5], [2, 0.6, 1.2], names=["Q1", "Q2", "Q10"])
SORTED_AS_TEXT = pd.DataFrame({"Q1": [1, 1, 0], "Q10": [0, 1, 0], "Q2": [1, 0, 1]})


def integrate_eap(pattern):
    def compute_joint_density(theta):
        p = expit(BANK.lambda_base * (theta - BANK.beta))
        return np.where(pattern, p, 1 - p).prod() * norm.pdf(theta)

    return (
        quad(lambda theta: theta * compute_joint_density(theta), -9, 9)[0]
        / quad(compute_joint_density, -9, 9)[0]
    )


@pytest.mark.parametrize(
    "table",
    [
        SORTED_AS_TEXT,
        SORTED_AS_TEXT.rename(columns=str.lower),
        SORTED_AS_TEXT.assign(id=["a", "b", "c"]),
        pd.concat({"resp": SORTED_AS_TEXT}, axis=1),
        pa.Table.from_pandas(SORTED_AS_TEXT),
        pd.DataFrame(SORTED_AS_TEXT[["Q1", "Q2", "Q10"]].to_numpy()),
    ],
)
def test_score_responses_named_columns_are_matched_to_items(table):
    expected = [integrate_eap(pattern) for pattern in ([1, 1, 0], [1, 0, 1], [0, 1, 0])]
    assert score_responses(table, BANK).eap == pytest.approx(expected, abs=1e-6)


def test_score_responses_foreign_headings_raise_unless_items_are_unnamed():
    with pytest.raises(InputError, match="0 columns for the item 'Q10'"):
        score_responses(SORTED_AS_TEXT.rename(columns={"Q10": "Q3"}), BANK)
    unnamed = ItemBank(BANK.beta, BANK.lambda_base)
    assert score_responses(SORTED_AS_TEXT, unnamed).eap[0] == pytest.approx(
        integrate_eap([1, 0, 1]), abs=1e-6
    )


def test_fit_irt_data_frame_keeps_names_and_treats_na_as_missing():
    rng = np.random.default_rng(1)
    values = 1.0 * (rng.random((200, 3)) < expit(rng.normal(size=(200, 1))))
    values[3, 1] = np.nan
    frame = pd.DataFrame(values, columns=SORTED_AS_TEXT.columns)
    for dtype in ("Int64", "boolean", "int8[pyarrow]"):
        fit = fit_irt(frame.astype(dtype))
        assert fit.loglik == fit_irt(values).loglik
        assert fit.coef()["item"].tolist() == ["Q1", "Q10", "Q2"]
    with pytest.raises(InputError, match=r"person 4 has 9\.0 on item Q10"):
        fit_irt(frame.fillna(9))


def test_fit_irt_zero_slope_item_is_flagged_unstable():
    rng = np.random.default_rng(2)
    half = 1 * (rng.random((300, 5)) < expit(1.3 * rng.normal(size=(300, 1))))
    # Every pattern comes with both answers to the last item, so its slope is next to 0.
    responses = np.column_stack([np.tile(half, (2, 1)), np.repeat([0, 1], 300)])
    fit = fit_irt(responses[:-3], "2pl")
    assert fit.unstable_items.tolist() == [False] * 5 + [True]
    assert "unstable_items" in fit.flags
    assert "unstable_items" not in fit_irt(half, "2pl").flags


@pytest.fixture(scope="module")
def trial():
    """The data, their responses with shuffled rows, and the treatment in the original order."""
    groups = {"control": {}, "treated": {"latent_params": {"mu": 0.8}}}
    data = simulate_response_data(
        eqc_calibrate(0.8, 15, "2pl", seed=1), 2000, groups=groups, seed=2
    )
    responses = pd.DataFrame(data.responses).sample(frac=1, random_state=0)
    return data, responses, pd.Series(data.group == "treated", name="treated")


def test_fit_irt_shuffled_responses_are_matched_to_covariates_by_index(trial):
    _, responses, treated = trial
    for covariates in (treated, treated.astype(float).to_frame()):
        fit = fit_irt(responses, "2pl", covariates=covariates)
        assert fit.coefficients == pytest.approx([0.76673862], abs=1e-5)
    with pytest.raises(InputError, match="covariates has no row 0"):
        fit_irt(responses, covariates=treated.set_axis(treated.index + 1))


def test_to_frame_shuffled_responses_keeps_their_index(trial):
    data, responses, _ = trial
    for score in (fit_irt, lambda table: score_responses(table, data.items)):
        expected = score(data.responses).to_frame()
        pd.testing.assert_frame_equal(score(responses).to_frame().sort_index(), expected)


def test_score_tables_shuffled_responses_are_matched_to_focal_by_index(trial):
    data, responses, treated = trial
    expected = score_tables(data.responses, treated.to_numpy())
    np.testing.assert_array_equal(score_tables(responses, treated), expected)
