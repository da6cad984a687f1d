import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit
from study_harness import evaluate_in_r

from irtsim import eqc_calibrate, simulate_response_data
from irtsim.fit.dif import logistic_regression, score_tables
from irtsim.fit.multiple_testing import adjust_p_values

BOOKLETS = [[1, 2, 3, 4], [3, 4, 5, 6], [1, 2, 3, 4, 5, 6]]


def simulate_graded_data(person_count, **scenario):
    test = eqc_calibrate(0.75, 6, "grm", n_categories=4, seed=3)
    groups = {"a": {}, "b": {"latent_params": {"mu": -0.4}}}
    dif = {"items": [3], "difficulty": 0.5, "slope": 0.7}
    return simulate_response_data(test, person_count, groups=groups, dif=dif, seed=4, **scenario)


def stack_results(tests):
    uniform, product = tests["uniform"], tests["nonuniform"]
    return np.transpose([*uniform[:2], *product[:2], uniform.statistic, product.statistic])


@pytest.mark.r("MASS")
@pytest.mark.parametrize("rest", [False, True])
def test_logistic_regression_polytomous_items_agrees_with_polr(rest):
    data = simulate_graded_data(500)
    responses, is_focal = data.responses.copy(), data.group == "b"
    responses[responses[:, 0] == 1, 0] = 0  # An empty category between two others.
    responses[:, 1] = responses[:, 1].clip(max=2)
    expected = evaluate_in_r(
        f"""
        for (i in 1:6) {{
          score <- rowSums(y) - {int(rest)} * y[, i]
          r <- 1 - focal
          response <- factor(y[, i])
          fit <- function(f) MASS::polr(f, Hess = TRUE, control = list(reltol = 1e-14))
          a <- fit(response ~ score)
          b <- fit(response ~ score + r)
          c <- fit(response ~ score * r)
          cat(coef(summary(b))["r", 1:2], coef(summary(c))["score:r", 1:2],
              deviance(a) - deviance(b), deviance(b) - deviance(c), "")
        }}""",
        y=responses,
        focal=is_focal,
    ).reshape(6, -1)
    tests = logistic_regression(score_tables(responses, is_focal, rest=rest))
    assert stack_results(tests) == pytest.approx(expected, abs=2e-4)


@pytest.mark.r("MASS")
def test_logistic_regression_polytomous_booklets_agrees_with_polr():
    """polr has no strata, so each booklet is fitted alone, with the group term as an offset."""
    data = simulate_graded_data(600, missing={"booklets": BOOKLETS})
    is_focal = data.group == "b"
    expected = evaluate_in_r(
        """
        y[y < 0] <- NA
        for (i in c(1, 3)) {
          rows <- data.frame(y = y[, i], score = rowSums(y, na.rm = TRUE), r = 1 - focal, booklet)
          rows <- na.omit(rows)
          profile <- function(b) sum(sapply(split(rows, rows$booklet), function(part) {
            part$shift <- b * part$r
            deviance(MASS::polr(factor(y) ~ score + offset(shift), part,
                                control = list(reltol = 1e-13)))
          }))
          best <- optimize(profile, c(-2, 2), tol = 1e-5)
          curvature <- (profile(best$minimum + 0.02) + profile(best$minimum - 0.02) -
                        2 * best$objective) / 0.02^2
          cat(best$minimum, sqrt(2 / curvature), profile(0) - best$objective, "")
        }""",
        y=np.nan_to_num(data.responses, nan=-1),
        focal=is_focal,
        booklet=data.booklet,
    ).reshape(2, -1)
    tests = logistic_regression(score_tables(data.responses, is_focal, strata=data.booklet))
    assert stack_results(tests)[[0, 2]][:, [0, 1, 4]] == pytest.approx(expected, abs=2e-4)


def minimise_deviance(response, score, booklet, shared_predictors):
    """Fit the stratified model directly from its category probabilities."""
    strata = [booklet == label for label in np.unique(booklet)]
    ranks = [np.unique(response[rows], return_inverse=True)[1] for rows in strata]

    def compute_deviance(parameters):
        shared = shared_predictors @ parameters[4 * len(strata) :]
        total = 0.0
        for index, (rows, rank) in enumerate(zip(strata, ranks, strict=True)):
            slope, first, *log_gaps = parameters[4 * index : 4 * index + 4]
            cuts = np.cumsum([first, *np.exp(log_gaps)])[: rank.max()]
            cuts = np.array([-np.inf, *cuts, np.inf])
            linear = slope * (score[rows] - score[rows].mean()) + shared[rows]
            probabilities = expit(cuts[rank + 1] - linear) - expit(cuts[rank] - linear)
            total -= 2 * np.log(probabilities).sum()
        return total

    start = np.zeros(4 * len(strata) + shared_predictors.shape[1])
    return optimize.minimize(compute_deviance, start).fun


def test_logistic_regression_category_absent_from_one_booklet_matches_direct_fit():
    data = simulate_graded_data(240, missing={"booklets": BOOKLETS})
    responses, is_focal, booklet = data.responses.copy(), data.group == "b", data.booklet
    responses[(booklet == booklet[0]) & (responses[:, 2] == 2), 2] = 3
    score = np.nansum(responses, axis=1)
    predictors = np.transpose([is_focal, is_focal * score])
    deviances = [
        minimise_deviance(responses[:, 2], score, booklet, predictors[:, :column_count])
        for column_count in range(3)
    ]
    tests = logistic_regression(score_tables(responses, is_focal, strata=booklet))
    assert stack_results(tests)[2, 4:] == pytest.approx(-np.diff(deviances), abs=1e-5)


def test_logistic_regression_binary_item_in_polytomous_form_matches_binary_fit():
    data = simulate_graded_data(400)
    responses = data.responses.copy()
    responses[:, 0] = responses[:, 0] > 1
    responses[:, 1] = 2
    tables = score_tables(responses, data.group == "b")
    actual = stack_results(logistic_regression(tables))
    assert actual[:1] == pytest.approx(stack_results(logistic_regression(tables[:1, ..., :2])))
    assert np.isnan(actual).all(axis=1).tolist() == [False, True, False, False, False, False]


@pytest.mark.r
@pytest.mark.parametrize(
    ("adjustment", "r_name"), [("holm", "holm"), ("bh", "BH"), ("bonferroni", "bonferroni")]
)
def test_adjust_p_values_ties_and_nan_agrees_with_r(adjustment, r_name):
    p_values = np.random.default_rng(1).random(20).round(2) ** 4
    p_values[5] = p_values[6]
    expected = evaluate_in_r(f"cat(p.adjust(p, '{r_name}'))", p=p_values)
    actual = adjust_p_values(np.append(np.nan, p_values), adjustment)
    assert actual == pytest.approx([np.nan, *expected], rel=1e-5, nan_ok=True)


def test_dif_analysis_p_adjust_gives_familywise_rate_and_methods_text(project):
    simulate = {
        "n_persons": [300],
        "replications": 6,
        "groups": {"a": {}, "b": {}},
        "dif": {"items": [1], "difficulty": 0.5},
        "analyses": ["dif", {"dif": {"p_adjust": "bonferroni", "label": "adjusted"}}],
    }
    settings = {"model": "grm", "n_items": 6, "n_categories": 3, "target_rho": 0.7}
    _, page = project.build_report({"settings": settings, "simulate": simulate})
    rows = project.read_table("replications")
    assert set(rows["method"]) == {"mh", "lr", "lr_nonuniform"}
    raw, adjusted = (
        rows[(rows["analysis"] == label) & (rows["quantity"] == "size")]
        for label in ("dif", "adjusted")
    )
    assert adjusted["p_value"].tolist() == pytest.approx(
        (6 * raw["p_value"]).clip(upper=1).tolist()
    )
    keys = ["replicate", "method"]
    familywise = rows[rows["quantity"] == "familywise"].groupby(keys)["p_value"].first()
    assert familywise.tolist() == adjusted.groupby(keys)["p_value"].min().tolist()
    for text in ("proportional-odds regression", "Familywise Type I error rate", "by Bonferroni"):
        assert text in page
