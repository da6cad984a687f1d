import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from irtsim import (
    InputError,
    ItemBank,
    eqc_calibrate,
    fixed_scale,
    read_booklets,
    sac_calibrate,
    score_responses,
    simulate_response_data,
)

CALIBRATION = eqc_calibrate(0.8, 20, "2pl", seed=1)
TWO_GROUPS = {"reference": {}, "focal": {}}
IMPACT = {"reference": {}, "focal": {"latent_params": {"mu": -0.5, "sigma": 0.7}}}
MIXED = ItemBank(
    thresholds=[[-1, 0, 1], [0.2], [0.5, -0.5], [-0.3]],
    lambda_base=[1.4, 0.9, 1.1, 1.0],
    guessing=[0, 0.2, 0, 0],
    family=["grm", "logistic", "gpcm", "logistic"],
)


def simulate_data(n=400, test=CALIBRATION, **scenario):
    return simulate_response_data(test, n, seed=7, **scenario)


def test_simulate_response_data_scenario_changes_only_named_parts():
    baseline, alike, impact = (
        simulate_data(),
        simulate_data(groups=TWO_GROUPS),
        simulate_data(groups=IMPACT),
    )
    assert (baseline.responses == alike.responses).all()
    assert impact.theta == pytest.approx(
        np.r_[baseline.theta[:200], 0.7 * baseline.theta[200:] - 0.5]
    )
    dif = simulate_data(groups=TWO_GROUPS, dif={"items": 0.2, "difficulty": 0.8})
    changed = dif.responses != baseline.responses
    assert (changed.any(axis=0) == dif.dif_items).all() and not changed[:200].any()
    assert (dif.responses <= baseline.responses).all() and dif.responses.dtype == np.int32
    some, more = (simulate_data(missing={"mcar": p}).responses for p in (0.1, 0.3))
    assert np.isnan(more[np.isnan(some)]).all()
    assert np.isnan(more).mean() == pytest.approx(0.3, abs=0.02)
    assert (more == baseline.responses)[~np.isnan(more)].all()


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(60, 999))
def test_group_sizes_any_shares_are_within_one_person(weights, n):
    shares = np.array(weights) / sum(weights)
    data = simulate_data(n, groups={f"g{i}": {"share": share} for i, share in enumerate(shares)})
    sizes = np.unique(data.group, return_counts=True)[1]
    assert sizes.sum() == n and np.abs(sizes - shares * n).max() < 1


def test_group_abilities_different_shape_are_independent():
    groups = {"a": {"latent_shape": "skew_pos"}, "b": {}}
    first, second = simulate_data(4000, groups=groups).theta.reshape(2, -1)
    assert stats.skew(first) > 0.7 and abs(stats.skew(second)) < 0.2
    assert (second == simulate_data(4000).theta[2000:]).all()


@pytest.mark.parametrize(
    ("n_items", "ranks"), [(20, [5, 9, 12, 16]), (40, [5, 10, 14, 18, 23, 27, 31, 36])]
)
def test_dif_items_share_has_published_ranks(n_items, ranks):
    data = simulate_data(
        test=fixed_scale(n_items=n_items, seed=1), groups=TWO_GROUPS, dif={"items": 0.2}
    )
    assert sorted(stats.rankdata(data.items.beta)[data.dif_items]) == ranks


@given(st.integers(1, 20))
def test_dif_items_any_share_has_expected_count(count):
    assert simulate_data(10, groups=TWO_GROUPS, dif={"items": count / 20}).dif_items.sum() == count


@pytest.mark.parametrize("scale", ["theta", "logit"])
def test_responses_with_dif_follow_shifted_items(scale):
    dif = {"items": [3, "ITEM5"], "difficulty": 0.6, "slope": 0.5, "scale": scale}
    data = simulate_data(200_000, groups=TWO_GROUPS, dif=dif)
    a, b, focal = data.items.slope[2], data.items.beta[2], data.group == "focal"
    logits = 0.5 * a * (data.theta[focal] - b) - 0.6 * (0.5 * a if scale == "theta" else 1)
    assert np.flatnonzero(data.dif_items).tolist() == [2, 4]
    assert data.responses[focal, 2].mean() == pytest.approx(expit(logits).mean(), abs=0.004)
    assert data.group_items["reference"] == data.items


def test_dif_sd_shifts_vary_by_seed_and_scale_with_sd():
    def draw_shifts(sd, seed):
        dif = {"difficulty": 0.2, "sd": sd}
        data = simulate_response_data(CALIBRATION, 4, groups=TWO_GROUPS, dif=dif, seed=seed)
        return data.group_items["focal"].beta - data.items.beta - 0.2

    many = np.array([draw_shifts(0.3, seed) for seed in range(200)])
    assert [many.mean(), many.std(axis=0).mean()] == pytest.approx([0, 0.3], abs=0.015)
    assert draw_shifts(0.6, 0) == pytest.approx(2 * many[0])


def test_booklets_balanced_design_is_balanced_within_groups():
    data = simulate_data(
        600, groups=TWO_GROUPS, missing={"booklets": {"blocks": 4, "per_person": 2}}
    )
    for name in TWO_GROUPS:
        seen = 1.0 - np.isnan(data.responses[data.group == name])
        assert set(seen.sum(axis=1)) == {10} and set((seen.T @ seen).ravel()) == {50, 150}


@pytest.mark.parametrize(
    "text",
    [
        "booklet,item\nA,item1\nA,item2\nA,3\nB,ITEM3\nB,item4\n",
        "Our design\n\nBooklet;Items\n1;1 2 3\n2;item3, item4\n",
        "Booklet\titem1\titem2\titem3\titem4\nA\t1\t1\t1\t0\n\nB\t0\t0\t1\t1\n",
        "booklet,item\nA,1 2 3\nB,3 4\n",
        "item,A,B\nitem1,x,\nitem2,x,\nitem3,x,x\nitem4,,x\n",
    ],
)
def test_read_booklets_any_layout_gives_same_design(tmp_path, text):
    (file := tmp_path / "booklets.csv").write_text(text)
    marks = [[1, 1, 1, 0], [0, 0, 1, 1]]
    frame = pd.DataFrame(marks, columns=MIXED.names).iloc[:, ::-1]
    for table in (read_booklets(file), [[1, 2, 3], [3, "item4"]], np.array(marks), frame):
        data = simulate_data(2, fixed_scale(items=MIXED), missing={"booklets": table})
        assert (~np.isnan(data.responses)).tolist() == marks


SCENARIOS = [
    {"groups": IMPACT, "dif": {"items": 0.5, "difficulty": 1.0, "slope": 0.6}},
    {"missing": {"booklets": [[1, 2], [2, 3, 4]]}},
    {"groups": IMPACT, "missing": {"mcar": 0.2}},
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_reliability_mixed_form_matches_large_sample(scenario):
    data = simulate_data(200_000, fixed_scale(2.0, items=MIXED), **scenario)
    for name, rho in data.reliability("eap").items():
        in_group, population = data.group == name, data.group_populations[name]
        prior = {"mean": population.mean, "variance": population.variance}
        eap = score_responses(data.responses[in_group], data.group_items[name], **prior).eap
        assert rho == pytest.approx(np.nanvar(eap) / population.variance, abs=0.012)


@pytest.mark.parametrize("scenario", [*SCENARIOS[::2], {"missing": [range(1, 6), range(4, 21)]}])
def test_reliability_information_metrics_match_person_information(scenario):
    data = simulate_data(200_000, **scenario)
    for name, items in data.group_items.items():
        in_group, variance = data.group == name, data.group_populations[name].variance
        p = expit(items.slope * (data.theta[in_group, None] - items.beta))
        odds = variance * (items.slope**2 * p * (1 - p) * ~np.isnan(data.responses[in_group])).sum(
            axis=1
        )
        expected = {
            "info": odds.mean() / (1 + odds.mean()),
            "msem": 1 / (1 + (1 / odds).mean()),
            "pointwise": (odds / (1 + odds)).mean(),
        }
        for metric, rho in expected.items():
            assert data.reliability(metric)[name] == pytest.approx(rho, abs=0.002)


def test_reliability_random_forms_and_dif_equals_mean_over_draws():
    test = sac_calibrate(0.8, 20, "2pl", reliability_metric="info", resample_items=True, seed=1)
    scenario = {"groups": TWO_GROUPS, "dif": {"items": 0.5, "difficulty": 1.0, "sd": 1.0}}
    banks = (simulate_response_data(test, 2, seed=s, **scenario).group_items for s in range(300))
    reliabilities = [
        fixed_scale(items=group_items["focal"]).population_rho for group_items in banks
    ]
    assert simulate_data(2, test, **scenario).reliability()["focal"] == pytest.approx(
        np.mean(reliabilities), abs=0.005
    )


def test_generate_function_is_applied_last():
    def randomise_first_rows(data):
        data.responses[:10] = data.rng.integers(2, size=(10, 20))

    changed, baseline = (
        simulate_data(generate=randomise_first_rows).responses,
        simulate_data().responses,
    )
    assert (changed[10:] == baseline[10:]).all() and (changed[:10] != baseline[:10]).any()
    assert (simulate_data(generate=randomise_first_rows).responses == changed).all()
    assert (simulate_data(generate=lambda data: 1 - data.responses).responses == 1 - baseline).all()


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"groups": {"a": {"share": 0.5}, "b": {"share": 0.6}}}, "add up to 1.1"),
        ({"groups": {"a": {"share": 1}, "b": {}}}, "nothing for 'b'"),
        ({"groups": {"a": {"share": 0.9999}, "b": {}}}, "groups.b: .* nobody"),
        ({"groups": {"../a": {}}}, "cannot name a group"),
        ({"groups": {"a": {"latent_params": {"mean": 1}}}}, "groups.a: .*'mean'"),
        ({"dif": {"difficulty": 1}}, "needs two or more"),
        ({"groups": TWO_GROUPS, "dif": {"group": "focl"}}, "did you mean 'focal'"),
        ({"groups": TWO_GROUPS, "dif": {"items": 4}}, r"in a list: \[4\]"),
        ({"groups": TWO_GROUPS, "dif": {"items": [0, 1]}}, "no item '0'"),
        ({"groups": TWO_GROUPS, "dif": {"items": 0.01}}, "none of 20 items"),
        ({"missing": {"mcar": 10}}, "mcar"),
        ({"missing": {"booklets": [range(1, 20)]}}, "item20 is in no booklet"),
        ({"missing": {"booklets": {"blocks": 2, "per_person": 3}}}, "only 2 blocks"),
        ({"missing": {"booklets": {"blocks": 20, "per_person": 10}}}, "more than 1,000"),
        ({"generate": lambda data: data.responses[1:]}, "400 persons"),
        ({"generate": lambda data: data.responses + 1}, "neither a category"),
    ],
)
def test_simulate_response_data_invalid_scenario_names_the_key(scenario, message):
    with pytest.raises(InputError, match=message):
        simulate_data(**scenario)


ABILITIES = np.random.default_rng(0).gamma(4, 0.3, 500)
MIXTURE = {"weights": [0.5, 0.5], "means": [0, 2], "sds": [1, 1], "standardize_custom": False}


@pytest.mark.parametrize(
    ("shape", "params"),
    [
        ("empirical", {"theta": ABILITIES}),
        ("empirical", {"theta": ABILITIES, "weights": ABILITIES, "mu": -2, "sigma": 3}),
        ("custom", MIXTURE),
        ("skew_pos", {"mu": 1, "sigma": 2}),
    ],
)
@pytest.mark.parametrize("changes", [{"mu": 0.5}, {"mu": 0}, {"sigma": 1}, {"mu": -1, "sigma": 2}])
def test_group_mu_and_sigma_any_shape_are_its_mean_and_sd(shape, params, changes):
    test = eqc_calibrate(0.6, 10, latent_shape=shape, latent_params=params, seed=1)
    groups = {"reference": {}, "focal": {"latent_params": changes}}
    data = simulate_response_data(test, 20_000, groups=groups, seed=2)
    mean = changes.get("mu", test.population.mean)
    sd = changes.get("sigma", test.population.variance**0.5)
    population, theta = data.group_populations["focal"], data.theta[data.group == "focal"]
    assert (population.mean, population.variance) == pytest.approx((mean, sd**2), abs=1e-9)
    assert (theta.mean(), theta.std()) == pytest.approx((mean, sd), abs=0.04 * sd)


TWO_FORMS = {"booklets": [list(range(1, 15)), list(range(11, 21)), [1, 20]]}


def test_simulate_response_data_group_booklets_mask_same_responses():
    groups = {"old": {"booklet": 1}, "new": {"booklet": [3, 2]}, "any": {}}
    data = simulate_data(300, groups=groups, missing=TWO_FORMS)
    assert np.bincount(data.booklet[data.group == "old"]).tolist() == [0, 100]
    assert np.bincount(data.booklet[data.group == "new"]).tolist() == [0, 0, 50, 50]
    assert set(data.booklet[data.group == "any"]) == {1, 2, 3}
    expected = simulate_data(300).responses.astype(float)
    for row, number in zip(expected, data.booklet, strict=True):
        row[~np.isin(np.arange(1, 21), TWO_FORMS["booklets"][number - 1])] = np.nan
    np.testing.assert_array_equal(data.responses, expected)


def test_reliability_group_booklets_matches_each_booklet_as_test():
    data = simulate_data(groups={"old": {"booklet": 1}, "new": {"booklet": 2}}, missing=TWO_FORMS)
    for name, columns in {"old": slice(14), "new": slice(10, 20)}.items():
        booklet = ItemBank(data.items.beta[columns], data.items.slope[columns])
        expected = fixed_scale(1.0, items=booklet).reliability(CALIBRATION.metric)
        assert data.reliability()[name] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("booklet", "missing", "message"),
    [
        (2, None, "groups.old.booklet: needs `missing.booklets`"),
        (4, TWO_FORMS, "groups.new.booklet: there is no booklet 4; missing.booklets has 3"),
        (3, TWO_FORMS, "item15 is in no booklet that a group takes"),
        ([2, 2], TWO_FORMS, "repeats a booklet"),
        (0, TWO_FORMS, "groups.new.booklet"),
    ],
)
def test_simulate_response_data_invalid_group_booklet_raises(booklet, missing, message):
    with pytest.raises(InputError, match=message):
        simulate_data(groups={"old": {"booklet": 1}, "new": {"booklet": booklet}}, missing=missing)
