import numpy as np
import pytest
from scipy import integrate, stats

from irtsim import InputError, ItemBank, sac_calibrate
from irtsim.calibration.results import Calibration
from irtsim.populations import make_population
from irtsim.study.analyses import ANALYSES, Condition
from irtsim.study.analyses.block_summary import summarise_block
from irtsim.study.user_code.references import locate_analysis
from irtsim.study.user_code.runner import RunnerSettings, open_local_runner

BETA = np.linspace(-1.5, 1.5, 12)
SLOPES = np.tile([0.8, 1.0, 1.3], 4)


def build_calibration(form=None, c_star=1.4, shape="normal", **latent_params):
    form = form or ItemBank(BETA)
    return Calibration(
        algorithm="eqc",
        target_rho=0.8,
        c_star=c_star,
        achieved_rho=0.8,
        metric="info",
        model=form.model,
        status="ok",
        form=form,
        population=make_population(shape, latent_params),
        generator=None,
    )


def run_analysis(spec, design, n_persons, replicates, directory="."):
    condition = Condition(design, design.population, {"dif": 0.5}, n_persons, key=7)
    if spec in ANALYSES:
        return ANALYSES[spec].run(condition, replicates)
    with open_local_runner(RunnerSettings(analysis=locate_analysis(spec, directory))) as runner:
        return runner.run_replications(condition, replicates, spec)


def draw_data(design, n_persons, replicate):
    condition = Condition(design, design.population, {}, n_persons, key=7)
    return next(condition.generate_datasets(range(replicate, replicate + 1)))


def run_source(directory, body, replicates=range(1, 4), design=None):
    source = "import random, sys\nimport numpy as np\nfrom irtsim import Estimate\n"
    (directory / "mine.py").write_text(f"{source}def analyse(data):\n    {body}\n")
    return run_analysis("mine.py:analyse", design or build_calibration(), 50, replicates, directory)


def get_values(columns, quantity, field="estimate"):
    return columns[field][columns["quantity"] == quantity]


@pytest.mark.parametrize(("spec", "n_persons"), [("indices", 3000), ("scores", 60)])
def test_run_analysis_split_range_gives_same_rows(spec, n_persons):
    design = build_calibration(shape="bimodal")
    unsplit = run_analysis(spec, design, n_persons, range(1, 26))
    parts = [
        run_analysis(spec, design, n_persons, replicates)
        for replicates in (range(1, 8), range(8, 9), range(9, 26))
    ]
    for name, column in unsplit.items():
        np.testing.assert_array_equal(column, np.concatenate([part[name] for part in parts]))
    assert len(set(unsplit["estimate"])) == len(unsplit["estimate"])


def test_indices_replayed_abilities_give_same_values():
    design = build_calibration(ItemBank(BETA, SLOPES))
    columns = run_analysis("indices", design, 200, range(499, 503))
    theta = draw_data(design, 200, 502).theta

    def compute_information(ability):
        p = stats.logistic.cdf(1.4 * SLOPES * (np.asarray(ability)[..., None] - BETA))
        return np.sum((1.4 * SLOPES) ** 2 * p * (1 - p), axis=-1)

    scaled = theta.var(ddof=1) * compute_information(theta)
    expected = [
        1 / (1 + 1 / scaled.mean()),
        np.mean(1 / (1 + 1 / scaled)),
        1 / (1 + np.mean(1 / scaled)),
    ]
    assert columns["estimate"][-3:] == pytest.approx(expected, abs=1e-8)
    mean = integrate.quad(lambda x: compute_information(x) * stats.norm.pdf(x), -9, 9)[0]
    assert get_values(columns, "rho_tilde", "truth") == pytest.approx(mean / (1 + mean))


def test_indices_divergent_expectation_leaves_rho_bar_undefined():
    columns = run_analysis("indices", build_calibration(shape="heavy_tail"), 100, range(1, 6))
    assert np.isnan(get_values(columns, "rho_bar")).all()
    assert list(columns["status"][:3]) == ["ok", "ok", "undefined"]
    summary = summarise_block(columns)
    assert list(summary["n"]) == [5, 5, 0]
    assert summary["q975"][0] == pytest.approx(
        np.percentile(get_values(columns, "rho_tilde"), 97.5)
    )


def test_data_items_superpopulation_draws_form_for_each_replication(tmp_path):
    design = sac_calibrate(0.7, 10, reliability_metric="info", seed=1)
    columns = run_source(tmp_path, "return {'first': data.items.beta[0]}", design=design)
    assert len(set(columns["estimate"])) == 3
    assert columns["estimate"][1] == draw_data(design, 50, 2).items.beta[0]
    assert (
        len(set(get_values(run_analysis("indices", design, 50, range(1, 4)), "rho_tilde", "truth")))
        == 3
    )


def test_user_analysis_mutating_data_does_not_affect_others(tmp_path):
    read_only_body = "return {'total': data.responses.sum(), 'dif': data.cell['dif']}"
    before = run_source(tmp_path, read_only_body)
    mutating = run_source(
        tmp_path,
        "data.theta[:] = 9; data.rng.random(); seen = data.responses.sum(), data.cell.pop('dif'); "
        "data.responses[:] = 0; return dict(zip(('total', 'dif'), seen))",
    )
    assert list(before["estimate"]) == list(mutating["estimate"])
    assert list(before["estimate"]) == list(run_source(tmp_path, read_only_body)["estimate"])
    assert set(run_source(tmp_path, "data.items.beta[0] = 1; return {'a': 1}")["status"]) == {
        "error"
    }


def test_data_responses_large_sample_cross_products_do_not_overflow():
    responses = draw_data(build_calibration(), 100_000, 1).responses
    assert list(np.diag(responses.T @ responses)) == list(responses.sum(axis=0))


def test_user_analysis_global_generators_are_reproducible(tmp_path):
    body = "return {'numpy': np.random.rand(), 'python': random.random(), 'own': data.rng.random()}"
    unsplit = run_source(tmp_path, body)["estimate"]
    assert len(set(unsplit)) == 9
    assert list(run_source(tmp_path, body, range(3, 4))["estimate"]) == list(unsplit[-3:])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise ValueError('singular')", "ValueError: singular"),
        ("sys.exit(3)", "SystemExit: 3"),
        ("return 1.5", "not float"),
        ("return {}", "an empty dict"),
        ("return {'a': 1, 'b': data.responses}", "'b' must be one number"),
        ("return {'a': '1.5'}", "'a' must be one number"),
        ("return {1: 2}", "one line of text"),
        ("return {'a': Estimate(1, p_value=2)}", "p-value in [0, 1]"),
    ],
)
def test_user_analysis_any_error_becomes_one_row(tmp_path, body, message):
    columns = run_source(tmp_path, body)
    assert list(columns["replicate"]) == [1, 2, 3]
    assert set(columns["status"]) == {"error"}
    assert set(columns["quantity"]) == {None}
    assert message in columns["message"][0]
    summary = summarise_block(columns)
    assert (summary["n"][0], summary["n_attempted"][0]) == (0, 3)


def test_user_analysis_any_numeric_type_is_stored(tmp_path):
    body = "return {'a': np.True_, 'b': Estimate(np.float32(2), 1, 0.5, 0.25), 'c': np.inf}"
    columns = run_source(tmp_path, body, range(1, 2))
    assert list(columns["status"]) == ["ok", "ok", "missing"]
    assert [columns[name][1] for name in ("estimate", "truth", "se", "p_value")] == [
        2,
        1,
        0.5,
        0.25,
    ]


@pytest.mark.parametrize(
    ("spec", "source", "message"),
    [
        ("recovry", "", "recovery"),
        ("other.py:analyse", "", "no file"),
        ("mine.py:analyze", "def analyse(data): ...", "did you mean 'analyse'"),
        ("mine.py:analyse", "def analyse(data)", "line 1"),
        ("mine.py:analyse", "import no_such_module", "no_such_module"),
        ("mine.py:analyse", "import statistics", "statistics.py has the same name as"),
    ],
)
def test_user_analysis_load_failure_names_its_cause(tmp_path, spec, source, message):
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "statistics.py").touch()
    with pytest.raises(InputError, match=message), locate_analysis(spec, tmp_path).load():
        pass


@pytest.mark.parametrize("slopes", [None, SLOPES])
def test_recovery_shifted_and_scaled_population_links_to_true_scale(slopes):
    design = build_calibration(ItemBank(1 + 2 * BETA, slopes), c_star=0.7, mu=1.0, sigma=2.0)
    columns = run_analysis("recovery", design, 4000, range(1, 13))
    assert set(columns["status"]) == {"ok"}
    for name, truth in (
        ("difficulty_mean", 1),
        ("slope_mean", 0.7 * design.form.lambda_base.mean()),
    ):
        assert get_values(columns, name, "truth") == pytest.approx(truth)
        assert get_values(columns, name).mean() == pytest.approx(truth, rel=0.04)
    assert get_values(columns, "difficulty_rmse").mean() < 0.15
    assert 0.87 < get_values(columns, "difficulty_coverage").mean() < 0.995
    # The error variance of a posterior mean is the part of the variance that it leaves unexplained.
    unexplained = 4 * (1 - get_values(columns, "eap_reliability").mean())
    assert get_values(columns, "eap_rmse").mean() ** 2 == pytest.approx(unexplained, rel=0.04)


def test_scores_one_replication_matches_definitions():
    design = build_calibration(ItemBank(BETA, SLOPES))
    columns = run_analysis("scores", design, 3000, range(1, 2))
    data = draw_data(design, 3000, 1)
    covariance = np.cov(data.responses.T)
    sum_r2 = stats.pearsonr(data.responses.sum(axis=1), data.theta).statistic ** 2
    assert get_values(columns, "alpha") == pytest.approx(
        12 / 11 * (1 - covariance.trace() / covariance.sum())
    )
    assert get_values(columns, "sum_r2") == pytest.approx(sum_r2)
    assert sum_r2 < get_values(columns, "eap_r2") < sum_r2 + 0.03
