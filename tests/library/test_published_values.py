"""Figures from Lee (2026), arXiv:2512.16012, and from its replication package."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import irtsim
from irtsim import ItemBank, eqc_calibrate, make_population, sac_calibrate
from irtsim.reliability import compute_population_indices

ONE_ITEM = ItemBank([0.0])


def build_quantile_form(n_items):
    return ItemBank(stats.norm.ppf((np.arange(n_items) + 0.5) / n_items))


def build_paper_population(shape):
    x = np.linspace(-8, 8, 4001)
    weights = {
        "normal": stats.norm.pdf(x),
        "skew_pos": stats.gamma(4).pdf(2 * x + 4),
        "bimodal": stats.norm.pdf(x, -1, 0.6) + stats.norm.pdf(x, 1, 0.6),
        "heavy_tail": stats.t(5).pdf(x),
    }[shape]
    x -= np.average(x, weights=weights)
    x /= np.sqrt(np.average(x**2, weights=weights))
    return make_population("empirical", {"theta": x, "weights": weights})


@pytest.mark.parametrize(
    ("n_items", "c", "shape", "published"),
    [
        (5, 3, "normal", (0.80040013399622, 0.773114119142631, 0.632736643648855)),
        (5, 3, "bimodal", (0.796391573480894, 0.783040975973541, 0.770856995043747)),
        (10, 5, "heavy_tail", (0.934802550235825, 0.901311397449529, 2.30050119876457e-05)),
        (10, 10, "normal", (0.965734240501603, 0.927833071121653, 5.88474722077676e-12)),
        (20, 3, "normal", (0.939970572220157, 0.925405145815515, 0.905962931711785)),
        (20, 3, "skew_pos", (0.940890202859396, 0.92231929835455, 0.0397096424039105)),
        (20, 3, "bimodal", (0.93763222337924, 0.930901121210175, 0.929830884191267)),
        (20, 3, "heavy_tail", (0.94194358467168, 0.920603556470078, 0.135535015297096)),
        (40, 5, "normal", (0.982052178504902, 0.972523988365998, 0.784694216278225)),
        (60, 10, "bimodal", (0.99372202196785, 0.992135695770286, 0.991088464523395)),
    ],
)
def test_population_indices_rasch_ceilings_match_paper(n_items, c, shape, published):
    indices = compute_population_indices(
        build_paper_population(shape), build_quantile_form(n_items).scaled(c)
    )
    assert indices == pytest.approx(published, rel=1e-11, abs=0)


@pytest.mark.parametrize(
    ("c", "mean_information", "pointwise"),
    [
        (1, 1.83208780131508, 0.641917604654876),
        (5, 13.7782428193329, 0.906368544898554),
        (10, 28.1836519640313, 0.927833070366002),
        (100, 284.032421673783, 0.522644599913775),
        (20000, 56810.9942293604, 0.00562626931700668),
    ],
)
def test_population_indices_large_scale_match_paper(c, mean_information, pointwise):
    indices = compute_population_indices(make_population(), build_quantile_form(10).scaled(c))
    assert np.exp(logit(indices.rho_tilde)) == pytest.approx(mean_information, rel=2e-7)
    assert indices.rho_psd == pytest.approx(pointwise, abs=1e-7)


@pytest.mark.parametrize(
    ("shape", "rate"),
    [
        ("normal", 2.84054974239989),
        ("skew_pos", 2.87640395521504),
        ("heavy_tail", 2.98823730348675),
    ],
)
def test_rho_curve_limiting_rate_matches_paper(shape, rate):
    curve = irtsim.rho_curve([3000], items=build_quantile_form(10), latent_shape=shape)
    assert np.exp(logit(curve.rho_tilde[0])) / 3000 == pytest.approx(rate, rel=1e-6)


@pytest.mark.parametrize(
    ("policy", "root"),
    [("lowest_increasing", 0), ("lowest_any", 0), ("nearest_increasing", 0), ("highest_any", 2)],
)
def test_eqc_calibrate_counterexample_has_three_roots(policy, root):
    roots, odds = [0.315071350140587, 1.63933952649415, 76.1346267614304], 0.02 * 1.08418764
    mixture = {"weights": [0.9998, 1e-4, 1e-4], "means": [3, 0, -100], "sds": [0.15] * 3}
    result = eqc_calibrate(
        odds / (1 + odds),
        items=ONE_ITEM,
        latent_shape="custom",
        latent_params={**mixture, "standardize_custom": False},
        c_bounds=(0.05, 200),
        root_policy=policy,
    )
    assert [candidate.c for candidate in result.roots] == pytest.approx(roots, rel=1e-9)
    assert [candidate.direction for candidate in result.roots] == [
        "increasing",
        "decreasing",
        "increasing",
    ]
    assert (result.c_star, result.n_roots) == (result.roots[root].c, 3)
    assert (result.status, result.calibration_status) == ("ok", "ok_multiple_roots")


def test_rho_curve_one_item_msem_matches_closed_form():
    curve = irtsim.rho_curve([2, 4, 6, 8, 10], items=ONE_ITEM)
    published = [
        -1.64760577335319,
        -5.92357307344956,
        -15.1096285314734,
        -28.5342640972007,
        -46.0879769945719,
    ]
    assert np.log(curve.rho_bar) == pytest.approx(published, abs=1e-10)


def test_rho_curve_one_item_uniform_matches_closed_form():
    c, uniform = np.array([1, 2, 4, 8, 16]), {"mu": 1.5, "sigma": 12**-0.5}
    curve = irtsim.rho_curve(c, items=ONE_ITEM, latent_shape="uniform", latent_params=uniform)
    information = c * (expit(-c) - expit(-2 * c))
    assert curve.rho_tilde == pytest.approx(information / (12 + information), rel=1e-11, abs=0)


@pytest.mark.parametrize(
    ("g", "factor"),
    [(0.01, 0.953483129434464), (0.2, 0.597640521891475), (0.99, 0.00501675050335726)],
)
def test_population_indices_guessing_factor_matches_paper(g, factor):
    wide = make_population("uniform", {"sigma": 30})
    odds = [
        logit(compute_population_indices(wide, ItemBank([0], 1, floor)).rho_tilde)
        for floor in (g, 0)
    ]
    assert np.exp(odds[0] - odds[1]) == pytest.approx(factor, rel=1e-10)


def test_eqc_calibrate_worked_example_matches_paper():
    result = eqc_calibrate(0.85, 20, "2pl", M=20_000, seed=20260826, preset="published")
    assert result.c_star == pytest.approx(1.27785738949549, abs=1e-7)
    assert result.theta_var == pytest.approx(1.00556275435495, abs=1e-12)
    assert result.beta_vec[[0, -1]] == pytest.approx([-0.897700310402304, 0.331252706714067])
    assert result.lambda_base[[0, -1]] == pytest.approx([0.777485978016964, 1.1334052991858])
    assert eqc_calibrate(0.85, items=result.form).c_star == pytest.approx(1.2825499359, abs=1e-9)


# From the replication files of Lee (2026, arXiv:2512.16012): c* by EQC, and then by SAC's arms.
@pytest.mark.parametrize(
    ("design", "seed", "scales"),
    [
        ((0.6, 20, "2pl"), 82032, [0.55600390, 0.57368290, 0.58155967, 0.54692512]),
        ((0.5, 60, "2pl"), 51878, [0.24770604, 0.23883928, 0.23898813]),
        ((0.6, 20, "3pl"), 332094, [0.70002019, 0.69518025, 0.71517903, 0.71515241]),
    ],
)
def test_calibrate_published_seeds_reproduce_paper_scales(design, seed, scales):
    eqc = eqc_calibrate(*design, M=20_000, c_bounds=(0.1, 10), seed=seed, preset="published")
    common = {"c_init": eqc.c_star, "seed": seed + 1, "preset": "published", "n_iter": 1000}
    common |= {"M_per_iter": 1000, "M_pre": 20_000, "c_bounds": (0.05, 20)}
    arms = [
        {"reliability_metric": "info", "resample_items": False},
        {"resample_items": False},
        {"reliability_metric": "info", "item_aggregation": "functional_of_mean_information"},
    ]
    sac = [sac_calibrate(*design, **common, **arm).c_star for arm in arms[: len(scales) - 1]]
    assert [eqc.c_star, *sac] == pytest.approx(scales, abs=1e-7)
