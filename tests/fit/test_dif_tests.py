from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from study_harness import evaluate_in_r

from irtsim import ItemBank, eqc_calibrate, fixed_scale, simulate_response_data
from irtsim.fit.dif import logistic_regression, mantel_haenszel, purified, score_tables
from irtsim.study.analyses.dif import DifOptions
from irtsim.study.analyses.dif import analyse_dif as run_dif_analysis


def simulate_dif_data(n=800, model="2pl", **scenario):
    groups = {"a": {}, "b": {"latent_params": {"mu": -0.4}}}
    dif = {"items": 0.25, "difficulty": 0.7, "slope": 0.7}
    test = eqc_calibrate(0.8, 12, model, seed=3)
    data = simulate_response_data(test, n, groups=groups, dif=dif, seed=4, **scenario)
    return data.responses, data.group == "b", data


def test_mantel_haenszel_berkeley_admissions_matches_published_values():
    # Bickel, Hammel and O'Connell (1975): men admitted and rejected, then women, by department.
    counts = (
        "512 313 89 19 353 207 17 8 120 205 202 391 138 279 131 244 53 138 94 299 22 351 24 317"
    )
    result = mantel_haenszel(np.array(counts.split(), float).reshape(1, 6, 2, 2)[..., ::-1])
    interval = np.exp(result.estimate + np.array([0, -1.959964, 1.959964]) * result.se)
    assert interval == pytest.approx([0.9047, 0.7719, 1.0603], abs=1e-4)
    assert result.p_value == pytest.approx(stats.chi2.sf(1.4269, 1), abs=1e-4)


@pytest.mark.r
@pytest.mark.parametrize(("rest", "band", "n"), [(False, 1, 800), (True, 3, 800), (False, 1, 60)])
def test_dif_tests_complete_data_agree_with_r(rest, band, n):
    y, focal, _ = simulate_dif_data(n)
    anchors = np.arange(12) % 4 > 0
    expected = evaluate_in_r(
        f"""
        for (i in 1:12) {{
          score <- rowSums(y[, anchors == 1 & 1:12 != i]) + {int(not rest)} * y[, i]
          s <- score %/% {band}
          is_used <- s %in% names(which(table(s) > 1))
          m <- mantelhaen.test(table(focal[is_used], 1 - y[is_used, i], s[is_used]))
          fit <- function(f) glm(f, binomial, control = list(epsilon = 1e-14, maxit = 99))
          r <- 1 - focal
          a <- fit(y[, i] ~ score); b <- fit(y[, i] ~ score + r); c <- fit(y[, i] ~ score * r)
          p <- function(one, two, df) pchisq(deviance(one) - deviance(two), df, lower.tail = FALSE)
          cat(log(m$estimate), diff(log(m$conf.int)) / 2 / qnorm(0.975), m$p.value,
              coef(summary(b))[3, 1:2], p(a, b, 1), coef(c)[4], p(b, c, 1), p(a, c, 2), "")
        }}""",
        y=y,
        focal=focal,
        anchors=anchors,
    ).reshape(12, -1)
    mh = mantel_haenszel(score_tables(y, focal, anchors=anchors, rest=rest, band=band))
    lr = logistic_regression(score_tables(y, focal, anchors=anchors, rest=rest))
    uniform, product = lr["uniform"], lr["nonuniform"]
    actual = [*mh[:2], mh.p_value, *uniform[:2], uniform.p_value, product.estimate, product.p_value]
    actual = np.transpose([*actual, lr["both"].p_value])
    is_finite = np.isfinite(actual)  # R prints a large number for a coefficient that is infinite.
    assert is_finite[:, [2, 5, 7, 8]].all() and is_finite.mean() > (0.99 if n > 60 else 0.8)
    assert actual[is_finite] == pytest.approx(expected[is_finite], abs=1e-6)


def test_mantel_haenszel_polytomous_items_gives_stratified_mean_score_test():
    y, focal, _ = simulate_dif_data(model="grm")
    excess = variance = 0
    for total in np.unique(y.sum(axis=1)):
        x, group = y[y.sum(axis=1) == total, 0], focal[y.sum(axis=1) == total]
        if len(x) > 1:
            excess += (x[group] - x.mean()).sum()
            variance += group.sum() * (1 - group.mean()) * x.var(ddof=1)
    result = mantel_haenszel(score_tables(y, focal))
    assert result.statistic[0] == pytest.approx(excess**2 / variance)


def test_mantel_haenszel_booklets_equal_strata_of_complete_data():
    y, focal, data = simulate_dif_data(missing={"booklets": {"blocks": 3, "per_person": 2}})
    pooled = mantel_haenszel(score_tables(y, focal, strata=data.booklet))
    parts = [
        score_tables(y[in_booklet][:, ~np.isnan(y[in_booklet][0])], focal[in_booklet])[:1]
        for in_booklet in (data.booklet == 1, data.booklet == 2)
    ]
    assert pooled.p_value[0] == pytest.approx(mantel_haenszel(np.hstack(parts)).p_value[0])


def test_purified_contaminated_score_reduces_bias_in_items_without_dif():
    y, focal, data = simulate_dif_data(2500)

    def run_test(anchors):
        return mantel_haenszel(score_tables(y, focal, anchors=anchors))

    has_no_dif = ~data.dif_items
    assert (
        np.abs(purified(run_test, 10).estimate[has_no_dif]).mean()
        < 0.6 * np.abs(run_test(None).estimate[has_no_dif]).mean()
    )


def test_dif_tests_constant_item_has_no_p_value():
    y, focal, _ = simulate_dif_data()
    y[:, 0] = 1
    tables = score_tables(y, focal)
    for result in (mantel_haenszel(tables), *logistic_regression(tables).values()):
        assert np.isnan(result.p_value).tolist() == [True] + [False] * 11


@pytest.mark.r
@pytest.mark.parametrize(("person_count", "rest"), [(800, False), (800, True), (90, False)])
def test_logistic_regression_booklets_agrees_with_r(person_count, rest):
    booklets = [range(1, 8), range(5, 13), [1, 2, 3, 10, 11, 12], range(1, 13)]
    y, focal, data = simulate_dif_data(
        person_count, missing={"booklets": [list(row) for row in booklets]}
    )
    expected = evaluate_in_r(
        f"""
        y[y < 0] <- NA
        for (i in 1:12) {{
          score <- rowSums(y, na.rm = TRUE) - {int(rest)} * y[, i]
          fit <- function(f) glm(f, binomial, control = list(epsilon = 1e-13, maxit = 99))
          r <- 1 - focal
          a <- fit(y[, i] ~ score * factor(booklet))
          b <- fit(y[, i] ~ score * factor(booklet) + r)
          c <- fit(y[, i] ~ score * factor(booklet) + r + score:r)
          cat(coef(summary(b))["r", 1:2], coef(summary(c))["score:r", 1:2],
              deviance(a) - deviance(b), deviance(b) - deviance(c), "")
        }}""",
        y=np.nan_to_num(y, nan=-1),
        focal=focal,
        booklet=data.booklet,
    ).reshape(12, -1)
    tests = logistic_regression(score_tables(y, focal, rest=rest, strata=data.booklet))
    uniform, product = tests["uniform"], tests["nonuniform"]
    actual = np.transpose([*uniform[:2], *product[:2], uniform.statistic, product.statistic])
    is_finite = np.isfinite(actual)  # R prints a large number for an infinite coefficient.
    assert is_finite[:, 4:].all()
    assert is_finite.mean() > (0.99 if person_count > 90 else 0.7)
    assert actual[is_finite] == pytest.approx(expected[is_finite], abs=1e-4)


def draw_null_data(design, rng, top_category=1, person_count=4000):
    """Return 24 Rasch items without DIF, in order of difficulty, for a focal mean of -1."""
    focal, items, booklet = np.arange(person_count) >= person_count // 2, np.arange(24), None
    logits = (rng.normal(size=person_count) - focal)[:, None] - np.linspace(-2, 2, 24)
    y = 1.0 * rng.binomial(top_category, expit(logits))
    if "booklets" in design:
        masks = np.array([np.isin(items // 6, pair) for pair in combinations(range(4), 2)])
        booklet = np.arange(person_count) % 6
        y[~masks[booklet]] = np.nan
    if "mcar" in design:
        y[rng.random(y.shape) < 0.3] = np.nan
    if design == "not reached":
        y[items >= rng.integers(10, 25, (person_count, 1))] = np.nan
    if design == "two-stage":
        is_routed_up = y[:, 8:16].sum(axis=1) > 3 * top_category
        y[is_routed_up, :8] = y[~is_routed_up, 16:] = np.nan
    return y, focal, booklet


@pytest.mark.parametrize("anchors", [None, np.arange(24) % 3 > 0])
@pytest.mark.parametrize("design", ["booklets", "booklets and mcar", "not reached", "two-stage"])
def test_score_tables_missing_responses_keep_type_i_error(design, anchors):
    """A prorated score, unstratified in the regression, gave rates of 0.15 to 0.4 here."""
    rng, p_values = np.random.default_rng(1), []
    for _ in range(10):
        y, focal, booklet = draw_null_data(design, rng)
        tables = score_tables(y, focal, anchors=anchors, strata=booklet)
        tests = (mantel_haenszel(tables), logistic_regression(tables)["uniform"])
        p_values.append([test.p_value for test in tests])
    assert np.isfinite(p_values).all()
    assert (np.array(p_values) < 0.05).mean(axis=(0, 2)) == pytest.approx([0.05, 0.05], abs=0.04)


def test_score_tables_polytomous_two_stage_test_keeps_type_i_error():
    rng = np.random.default_rng(2)
    samples = [draw_null_data("two-stage", rng, top_category=3) for _ in range(8)]
    p_values = [mantel_haenszel(score_tables(y, focal)).p_value for y, focal, _ in samples]
    assert np.mean(np.array(p_values) < 0.05) == pytest.approx(0.05, abs=0.04)


@pytest.mark.parametrize("rest", [False, True])
def test_score_tables_sparse_responses_counts_each_response_once(rest):
    rng = np.random.default_rng(3)
    for _ in range(30):
        y = np.where(rng.random((20, 5)) < rng.random(), np.nan, rng.integers(0, 3, (20, 5)))
        tables = score_tables(y, np.arange(20) % 2, anchors=rng.random(5) < 0.5, rest=rest)
        assert tables.sum(axis=(1, 2, 3)).tolist() == np.isfinite(y).sum(axis=0).tolist()


def test_logistic_regression_groups_in_separate_booklets_has_no_test():
    y, focal, _ = simulate_dif_data()
    for test in logistic_regression(score_tables(y, focal, strata=focal)).values():
        assert np.isnan(test.p_value).all()


def test_dif_analysis_booklets_keeps_type_i_error_of_regression():
    """Without a term for the booklet, the rate was 0.22."""
    test = fixed_scale(items=ItemBank(np.linspace(-2, 2, 24)))
    scenario = {
        "groups": {"reference": {}, "focal": {"latent_params": {"mu": -1}}},
        "missing": {"booklets": {"blocks": 4, "per_person": 2}},
    }
    rejections = []
    for seed in range(20):
        data = simulate_response_data(test, 2000, seed=seed, **scenario)
        results = run_dif_analysis(data, **dict(DifOptions(methods=["lr"])))
        rejections.append(results["lr"]["size"].value)
    assert np.mean(rejections) == pytest.approx(0.05, abs=0.03)
