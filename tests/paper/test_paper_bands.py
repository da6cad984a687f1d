import math

import numpy as np
import pandas as pd
import pytest
from paper import explain_request_count
from paper_bands import (
    Measure,
    Resampled,
    compute_covariance,
    compute_mean,
    compute_quantile,
    get_band,
    get_verdict,
    measure_extreme,
)
from paper_comparison import compare_with_published, read_published
from paper_studies import compute_sign_test
from scipy import stats


def get_explanation(measures, deviations):
    (explanation,) = compare_with_published(
        read_published("published.csv"), measures, deviations, explain_request_count
    )["explanation"]
    return explanation


def resample_strata(values):
    """Resample an array of (strata, units)."""
    strata = np.repeat(np.arange(len(values)), values.shape[1])
    return Resampled(pd.DataFrame({"stratum": strata, "x": values.ravel()}), ["stratum"])


def test_compute_statistics_missing_values_match_numpy():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 50, 23))
    x[rng.random(x.shape) < 0.3] = np.nan
    y[np.isnan(x)] = np.nan
    for p in (0, 0.1, 0.5, 0.75, 1):
        assert compute_quantile(x, p) == pytest.approx(np.nanquantile(x, p, axis=1))
    assert compute_mean(x) == pytest.approx(np.nanmean(x, axis=1))
    expected = [pd.Series(a).cov(pd.Series(b)) for a, b in zip(x, y, strict=True)]
    assert compute_covariance(x, y) == pytest.approx(expected)
    all_missing = np.full((1, 4), np.nan)
    assert np.isnan(
        [
            compute_mean(all_missing),
            compute_quantile(all_missing, 0.5),
            compute_covariance(all_missing, all_missing),
        ]
    ).all()


@pytest.mark.parametrize("size", [2, 10])
def test_resampled_mean_strata_give_textbook_se(size):
    rng = np.random.default_rng(size)
    values = rng.normal(size=(40, size)) + 100 * rng.normal(size=(40, 1))
    sample = resample_strata(values)
    measure = sample.mean(sample["x"])
    assert measure.value == pytest.approx(values.mean())
    textbook = math.sqrt(values.var(axis=1, ddof=1).sum() / size) / 40
    assert measure.se == pytest.approx(textbook, rel=0.05)
    assert measure.high - measure.value == pytest.approx(2.5758 * 2**0.5 * measure.se, rel=1e-4)


def test_resampled_band_covers_replication_but_not_shifted_run():
    rng = np.random.default_rng(2)
    centres = rng.normal(size=(40, 1))
    same = []
    shifted = []
    for _ in range(200):
        first_run, second_run = centres + rng.normal(size=(2, 40, 2))
        sample = resample_strata(first_run)
        for measure, other in (
            (sample.mean(sample["x"]), second_run.mean()),
            (sample.quantile(sample["x"]), np.median(second_run)),
        ):
            same.append(measure.low <= other <= measure.high)
            shifted.append(measure.low <= other + 1 <= measure.high)
    assert np.mean(same) >= 0.97
    assert np.mean(shifted) <= 0.05


@pytest.mark.parametrize("largest", [True, False])
def test_measure_extreme_band_covers_replicated_extreme(largest):
    runs = np.random.default_rng(3).pareto(3, size=(2000, 2, 500))
    others = runs[:, 1].max(axis=1) if largest else runs[:, 1].min(axis=1)
    measures = [measure_extreme(first_run, largest=largest) for first_run in runs[:, 0]]
    is_covered = [m.low <= other <= m.high for m, other in zip(measures, others, strict=True)]
    assert 0.97 <= np.mean(is_covered) <= 0.998


def test_resampled_count_zero_variance_has_se_of_one_event():
    sample = resample_strata(np.zeros((50, 2)))
    count = sample.count(sample["x"])
    share = sample.share(sample["x"])
    assert [get_verdict(count, n) for n in ("0", "3", "4")] == ["match", "within_error", "differs"]
    assert [get_verdict(share, p) for p in ("0.03", "0.04")] == ["within_error", "differs"]
    assert get_verdict(sample.mean(sample["x"]), "0.00000100") == "differs"


def test_get_verdict_rounding_applies_to_continuous_values_only():
    assert get_verdict(Measure(0.0054, 9), ".005") == "match"
    near = Measure(0.0058, 9, 0.0001, 0.0054, 0.0062)
    assert get_band(near, ".005") == pytest.approx((0.0049, 0.0067))
    assert (get_verdict(near, ".005"), get_verdict(near, ".0050")) == ("within_error", "differs")
    assert get_verdict(Measure(0.7, 9, 0.01, 0.66, 0.74, discrete=True), "1") == "differs"


def test_explain_difference_depends_on_design_deviations():
    key = ("Table C.6", "M=500", "holdout_mae")
    measures = {key: ("nodes", Measure(0.02, 240, 0.001, 0.016, 0.024))}
    full = get_explanation(measures, {"nodes": []})
    assert "No cause is established. Ours is 5.9 standard errors away" in full
    reduced = get_explanation(measures, {"nodes": ["another pool"]})
    assert reduced == "This run is not the paper's design: another pool."


@pytest.mark.parametrize(
    ("key", "count", "n", "reason"),
    [
        (("Table C.2", "target=0.95", "tilde_unreachable"), 10, 128, "The band is too narrow"),
        (("Table C.2", "target=0.95", "tilde_unreachable"), 2, 128, "No cause"),
        (("Table C.3", "eqc; target=0.95", "n_solved"), 115, 120, "The screen passed 120"),
        (("Table C.3", "eqc; target=0.95", "n_solved"), 90, 120, "No cause"),
        (("Table C.3", "eqc; target=0.95", "n_solved"), 90, 109, "No cause"),
    ],
)
def test_explain_difference_known_cause_requires_matching_counts(key, count, n, reason):
    obtained = Measure(count, n, 1, count - 4, count + 4, discrete=True)
    explanation = get_explanation({key: ("study", obtained)}, {"study": []})
    assert explanation.startswith(reason)


@pytest.mark.parametrize(("losses", "wins"), [(20, 28), (43, 5), (24, 24), (0, 6)])
def test_compute_sign_test_matches_binomial_test(losses, wins):
    assert compute_sign_test(losses, wins) == pytest.approx(
        stats.binomtest(wins, losses + wins).pvalue
    )


def test_read_published_equals_reference_values_without_timings(shared):
    reference = pd.read_csv(shared / "data/paper-values.csv", dtype=str)
    reference = reference[~reference["quantity"].str.endswith("_sec")]
    expected = reference[["table", "row", "quantity", "value", "n"]]
    assert read_published("published.csv").to_numpy().tolist() == expected.to_numpy().tolist()
