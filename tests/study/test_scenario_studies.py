import numpy as np
import pandas as pd
import pytest
from study_harness import IRTSIM, Project

from irtsim import InputError, read_items
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.replay import regenerate
from irtsim.study.tables.export import export_data

CODE = """
import numpy as np
MODULE_RNG = np.random.default_rng(1)

def inspect_data(data, times=1):
    return {
        "first": data.theta[0] * times,
        "last": data.theta[-1],
        "total": np.nansum(data.responses),
        "lost": np.isnan(data.responses).sum(),
        "k": data.cell.get("k", 0),
    }

def generate(data):
    if data.replicate == 3:
        raise ValueError("not today")
    for draws in (data.rng.random(5), np.random.rand(5), MODULE_RNG.random(5)):
        data.responses[:5] ^= draws[:, None] < data.cell["flips"]
    return data
"""
GROUPS = {"reference": {}, "focal": {}}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "analysis.py").write_text(CODE)
    return Project(tmp_path)


def make_study(factors=None, **simulate):
    base = {"n_persons": [60], "replications": 4, "analyses": ["analysis.py:inspect_data"]}
    settings = {"n_items": 8, "target_rho": 0.7}
    return {"settings": settings, "factors": factors or {}, "simulate": base | simulate}


def pivot_estimates(project, quantity, factor):
    rows = project.read_table("replications").query("quantity == @quantity")
    return rows.pivot(index="replicate", columns=factor, values="estimate").to_numpy().T


def test_scenario_levels_share_persons_with_plain_study(project):
    project.run(make_study())
    (plain,) = pivot_estimates(project, "last", "n_persons")
    factor = "simulate.groups.focal.latent_params.mu"
    project.run(make_study({factor: [0, 0.5]}, groups=GROUPS))
    assert pivot_estimates(project, "last", factor) == pytest.approx(np.array([plain, plain + 0.5]))


def test_groups_factor_on_first_group_keeps_order(project):
    factor = "simulate.groups.reference.latent_params.mu"
    project.run(make_study({factor: [0, 1]}, groups=GROUPS))
    assert np.diff(pivot_estimates(project, "first", factor), axis=0) == pytest.approx(1)


def test_share_data_over_new_level_pairs_only_named_factors(project):
    factors = {"target_rho": [0.6, 0.8], "model": ["rasch", "2pl"]}
    project.run(make_study(factors, share_data_over="target_rho"))
    first = pivot_estimates(project, "first", ["model", "target_rho"])
    assert len(np.unique(first, axis=0)) == 2
    factors["target_rho"].insert(0, 0.5)
    assert project.run(make_study(factors, share_data_over="target_rho"))["replicate"] == 8


def test_data_reliability_table_has_each_condition(project):
    factors = {
        "simulate.missing.mcar": [0, 0.25],
        "simulate.groups.focal.latent_params.sigma": [1, 0.5],
    }
    results, page = project.build_report(make_study(factors, groups=GROUPS))
    table = results.table("data_reliability")
    reference = table.query("group == 'reference'")
    assert reference["reliability"].tolist() == pytest.approx([0.7, 0.7, 7 / 11, 7 / 11])
    assert table.query("ability_sd == 0.5")["reliability"].max() < 0.45
    assert (table["calibrated_rho"].round(9) == 0.7).all() and "0.636" in page


def test_generate_analysis_export_and_replay_get_same_data(project):
    simulate_options = {
        "generate": "analysis.py:generate",
        "constants": {"flips": 0.5},
        "export": 4,
    }
    spec = make_study(analyses=["analysis.py:inspect_data", "scores"], **simulate_options)
    results, page = project.build_report(spec)
    export_data(project.design, project.make_plan().list_shards("calibrate"))
    rows = project.read_table("replications")
    index = pd.read_csv(project.results / "data/index.csv")
    assert index["message"].notna().tolist() == [False, False, True, False]
    assert (
        rows.query("replicate == 3")["message"].tolist()
        == ["In generate, ValueError: not today"] * 2
    )
    for replicate in (4, 1):
        data_directory = project.results / "data" / index["folder"][replicate - 1]
        y = pd.read_csv(data_directory / "responses.csv").to_numpy()
        regenerated = regenerate(
            project.file, cell=rows["cell"][0], n_persons=60, replicate=replicate
        )
        estimates = rows.query("replicate == @replicate").set_index("quantity")["estimate"]
        assert (regenerated.responses == y).all() and estimates["total"] == y.sum()
        assert estimates["alpha"] == pytest.approx(
            8 / 7 * (1 - y.var(axis=0).sum() / y.sum(axis=1).var())
        )
    assert results.table("data_reliability")["before_generate"].all()
    assert "before" in page

    other = Project(project.directory / "small")
    (other.directory / "analysis.py").write_text(CODE)
    other.run(spec | {"seconds_per_job": 0.001})
    pd.testing.assert_frame_equal(other.read_table("replications"), rows)
    (project.directory / "analysis.py").write_text(CODE + "# edited")
    assert project.run()["replicate"] == 8


def test_built_in_analysis_parameter_factor_has_one_row_set(project):
    spec = make_study(
        {"k": [1, 2]}, parameters=["k"], analyses=["analysis.py:inspect_data", "scores"]
    )
    results, _ = project.build_report(spec)
    for table in (project.read_table("replications"), results.table("performance")):
        assert table.query("analysis == 'scores'")["k"].isna().all()
        assert set(table.query("analysis != 'scores'")["k"]) == {1, 2}
    assert results.table("analysis_runs")["n_attempted"].tolist() == [4, 4, 4]


def test_simulate_constants_options_and_size_range_reach_analysis(project):
    analyses = [
        "analysis.py:inspect_data",
        {"analysis.py:inspect_data": {"times": 2, "label": "twice"}},
    ]
    sizes = {"from": 20, "to": 60, "by": 20}
    project.run(make_study(analyses=analyses, constants={"k": 5}, n_persons=sizes))
    once, twice = (
        pivot_estimates(project, "first", ["analysis", "n_persons"]).reshape(3, 2, 4).swapaxes(0, 1)
    )
    assert (
        twice == pytest.approx(2 * once)
        and (pivot_estimates(project, "k", ["analysis", "n_persons"]) == 5).all()
    )
    assert (
        project.run(make_study(analyses=analyses, constants={"k": 6}, n_persons=sizes))["replicate"]
        == 24
    )


def test_factors_named_method_index_or_group_are_accepted(project):
    factors = {"method": ["a", "b"], "index": [1], "group": ["x"]}
    spec = make_study(factors, parameters=list(factors), groups=GROUPS)
    spec["simulate"]["analyses"].append("group_difference")
    results, _ = project.build_report(spec)
    table = results.table("performance")
    assert set(table["method"].dropna()) == {"a", "b"} and "wle" in set(table["method_"])
    assert set(results.table("data_reliability")["group_"]) == set(GROUPS)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (make_study({"simulate.groups.focl.share": [0.3]}, groups=GROUPS), "did you mean 'focal'"),
        (
            make_study(
                {"simulate.groups.focal.share": [0.5, 0.6]},
                groups={"a": {"share": 0.5}, "focal": {}},
            ),
            "share=0.6.* add up",
        ),
        (
            make_study({"n_items": [8, 4]}, groups=GROUPS, dif={"items": [6]}),
            "n_items=4.* no item '6'",
        ),
        (make_study(missing={"booklets": [[1, 2, 3]]}), "item4 is in no booklet"),
        (make_study({"dif.difficulty": [0, 1]}), "did you mean 'simulate.dif.difficulty'"),
        (make_study({"effect": [0, 1]}), "simulate.parameters"),
        (make_study(share_data_over=["target"]), "no factor 'target'"),
        (make_study(analyses=["dif"]), "dif needs two or more"),
        (make_study(analyses=["indices"], missing={"mcar": 0.1}), "would not see"),
        (
            make_study(analyses=[{"dif": {"purified": True}}], groups=GROUPS),
            "did you mean 'purify'",
        ),
    ],
)
def test_plan_invalid_scenario_is_refused(project, spec, message):
    with pytest.raises(InputError, match=message):
        project.make_plan(spec)


def test_run_unknown_option_of_user_function_is_refused(project):
    """Planning imports no user code, so the first job checks the signature."""
    with pytest.raises(InputError, match="unexpected keyword argument 'time'"):
        project.run(make_study(analyses=[{"analysis.py:inspect_data": {"time": 2}}]))


def test_simulate_command_groups_writes_true_items(project):
    (project.directory / "b.csv").write_text("booklet,items\n1,1 2 3\n2,3 4\n")
    options = ["--target", "0.7", "--n-items", "4", "--model", "grm", "--n-persons", "10"]
    options += ["--groups", "{reference: , focal: }", "--dif", "{items: [2], difficulty: 0.5}"]
    output = project.run_process(
        [*IRTSIM, "simulate", *options, "--missing", "b.csv", "--out", "out"]
    )
    data_directory = project.directory / "out/replicate-1"
    first, second = (read_items(data_directory / f"items-{name}.csv").thresholds for name in GROUPS)
    assert (second - first).mean(axis=1) == pytest.approx([0, 0.5, 0, 0])
    assert pd.read_csv(data_directory / "responses.csv").isna().sum().tolist() == [5, 5, 0, 5]
    assert (
        pd.read_csv(data_directory / "persons.csv")["group"].tolist()
        == ["reference"] * 5 + ["focal"] * 5
    )
    assert "own reliability (info): reference 0." in output


def plan_data_seeds(project, settings=None, arm=None, factors=None, **simulate):
    content = make_study(factors, **simulate)
    content["settings"] |= settings or {}
    content["calibrations"] = {"eqc": {"algorithm": "eqc"} | (arm or {})}
    return plan_replication_rows(project, content)["seed"].tolist()


def plan_replication_rows(project, content):
    return list_required_units(project.create_run(content).design)[-1].rows


SHARED = {"factors": {"target_rho": [0.6, 0.8]}, "share_data_over": ["target_rho"]}
SKEWED = {"latent_shape": "skew_pos", "latent_params": {"k": 2}}
EQUIVALENT_SPELLINGS = {
    "defaults": [
        {},
        {"settings": {"latent_shape": "normal", "model": "rasch", "preset": "exact"}},
        {"settings": {"latent_params.sigma": 1, "item_params.difficulty_params.mu": 0}},
        {"latent_shape": "normal", "latent_params": {"mu": 0}},
    ],
    "model": [
        {"settings": {"model": "2pl"}},
        {"arm": {"model": "2PL"}},
        {"settings": {"model": "3pl"}, "arm": {"model": "2pl"}},
    ],
    "metric": [
        {"settings": {"reliability_metric": "msem"}},
        {"arm": {"reliability_metric": "bar"}},
    ],
    "calibrated shape": [
        {"settings": SKEWED},
        {"settings": {"latent_shape": "skew_pos", "latent_params.shape_params.k": 2}},
        {"settings": SKEWED} | SKEWED,
    ],
    "generating shape": [SKEWED, SKEWED | {"latent_params": {"k": 2, "sigma": 1}}],
}
# The first condition's seed for each first spelling, at commit 59f707b.
RELEASED_SEEDS = {
    False: [
        8589692657425123399,
        5301924625318855400,
        5934268282622297887,
        868023741016349978,
        3811755382695248485,
    ],
    True: [
        6758435979826011101,
        2629293287195515448,
        3553774532082214458,
        9022485159162829529,
        3115639671766909063,
    ],
}


@pytest.mark.parametrize("is_shared", [False, True])
def test_data_seeds_equivalent_spellings_match_the_released_seed(project, is_shared):
    for index, spellings in enumerate(EQUIVALENT_SPELLINGS.values()):
        for spelling in spellings:
            seeds = plan_data_seeds(project, **spelling, **(SHARED if is_shared else {}))
            assert set(seeds) == {RELEASED_SEEDS[is_shared][index]}, spelling


def test_share_data_over_inline_abilities_get_the_seeds_of_their_file(project):
    (project.directory / "a.csv").write_text("theta,weight\n-1,1\n0,2\n1.5,1\n")
    from_file, inline = (
        plan_data_seeds(project, {"latent_shape": "empirical", "latent_params": params}, **SHARED)
        for params in ({"theta": "a.csv"}, {"theta": [-1, 0, 1.5], "weights": [1, 2, 1]})
    )
    assert from_file == inline


def test_plan_levels_that_differ_only_in_booklet_order_are_two_cells(project):
    booklets = {"A": [1, 2, 3, 4, 5], "B": [4, 5, 6, 7, 8]}
    orders = {"forward": booklets, "backward": dict(reversed(booklets.items()))}
    content = make_study({"order": list(orders)})
    content["settings"]["n_items"] = 8
    content["bundles"] = {name: {"simulate.missing.booklets": b} for name, b in orders.items()}
    assert len(set(plan_replication_rows(project, content)["key"])) == 2


def test_share_data_over_setting_redundant_at_one_level_still_pairs_the_levels(project):
    shapes = {"latent_shape": ["normal", "skew_pos"]}
    seeds = plan_data_seeds(
        project, factors=shapes, share_data_over=["latent_shape"], latent_shape="skew_pos"
    )
    assert seeds[0] == seeds[1]


def test_generating_shape_same_as_calibrated_gives_the_plain_study(project):
    project.run(make_study())
    (expected,) = pivot_estimates(project, "total", "n_persons")
    project.build_report(make_study({"simulate.latent_shape": ["normal", "uniform"]}))
    normal, uniform = pivot_estimates(project, "total", "simulate.latent_shape")
    assert normal.tolist() == expected.tolist() != uniform.tolist()


@pytest.mark.parametrize(
    "make_section",
    [
        lambda mapping: {"missing": {"booklets": mapping}},
        lambda mapping: {"groups": {name: {} for name in mapping}},
        lambda mapping: {"constants": {"sets": mapping}},
        lambda mapping: {"analyses": [{"analysis.py:inspect_data": {"times": mapping}}]},
    ],
)
def test_row_keys_reordered_mapping_change(project, make_section):
    mapping = {"A": [1, 2, 3, 4, 5], "B": [4, 5, 6, 7, 8]}
    first, regenerated, reordered = (
        plan_replication_rows(project, make_study(**make_section(dict(items))))["key"][0]
        for items in (mapping.items(), mapping.items(), reversed(mapping.items()))
    )
    assert first == regenerated != reordered


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_study({"a × b": [1, 2]}, parameters=["a × b"]), "marks an interaction"),
        (make_study({"k": [1, 2**63]}, parameters=["k"]), "factors.k: .* 64-bit integers"),
        (make_study({"k": ["\ud800"]}, parameters=["k"]), "not valid Unicode"),
        (
            make_study(latent_shape="empirical", latent_params={"theta": [0, 10**400]}),
            "hold numbers",
        ),
        (make_study(groups={f"g{index}": {} for index in range(101)}), "number of groups is 101"),
        (make_study(n_persons=[10**6], replications=500, export=500), "23,000, above the limit"),
    ],
)
def test_plan_unusable_name_or_size_is_refused(project, content, message):
    with pytest.raises(InputError, match=message):
        project.make_plan(content)


def test_run_large_integer_level_beside_a_fraction_keeps_its_digits(project):
    project.run(make_study({"k": [0.5, 2**53 + 1]}, parameters=["k"]))
    assert set(project.read_table("replications")["k"]) == {"0.5", "9007199254740993"}
