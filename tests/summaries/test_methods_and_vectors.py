import numpy as np
import pandas as pd
import pytest
from scipy import stats
from study_harness import Project

from irtsim import Estimate, ItemBank
from irtsim.study.analyses.result_conversion import convert_to_rows, to_columns
from irtsim.study.replay import regenerate
from irtsim.study.summaries.differences import compute_method_differences
from irtsim.study.summaries.failures import count_losses
from irtsim.study.summaries.performance import ITEM, summarise_replications


def make_rows(cells, item_count=4):
    """Build stored rows from what an analysis returned in each replication of each cell."""
    items = ItemBank(np.zeros(item_count))
    parts = (
        pd.DataFrame(
            to_columns(
                r for i, result in enumerate(cell, 1) for r in convert_to_rows(i, result, items)
            )
        ).assign(cell=str(n))
        for n, cell in enumerate(cells)
    )
    return pd.concat(parts, ignore_index=True).assign(study="s", n_persons=9, analysis="a", form=1)


@pytest.fixture(scope="module")
def repeated_studies():
    """150 studies of 60 replications, in which items and methods share much of their error."""
    rng = np.random.default_rng(1)

    def draw_replication():
        shared = rng.normal() + 0.5 * rng.normal(size=4) + [0, 0, 1, 2]
        errors = {"a": shared, "b": 1.2 * shared + 0.3 * rng.normal(size=4)}
        p = {name: 2 * stats.norm._sf(np.abs(result)) for name, result in errors.items()}
        return {m: {"q": Estimate(e, np.zeros(4), 1.0, p[m])} for m, e in errors.items()}

    return make_rows([draw_replication() for _ in range(60)] for _ in range(150))


@pytest.mark.parametrize("measure", ["bias", "empirical_se", "rmse", "coverage", "rejection_rate"])
def test_compute_method_differences_repeated_studies_mcse_matches_sd(repeated_studies, measure):
    pooled = summarise_replications(repeated_studies).query("method == 'a'")
    differences = compute_method_differences(repeated_studies)
    for table in (pooled, differences):
        assert table[f"{measure}_mcse"].mean() == pytest.approx(table[measure].std(), rel=0.17)
    both = summarise_replications(repeated_studies)[measure].to_numpy().reshape(-1, 2)
    assert differences[measure].to_numpy() == pytest.approx(both[:, 1] - both[:, 0])


def test_summarise_replications_vector_matches_direct_computation(repeated_studies):
    rows = repeated_studies.query("cell == '0' and method == 'a'")
    errors = rows["estimate"].to_numpy().reshape(60, 4)
    pooled, items = summarise_replications(rows).iloc[0], summarise_replications(rows, by=ITEM)
    assert [pooled["n_used"], pooled["n_values"], pooled["n_forms"]] == [60, 240, 1]
    assert pooled["bias_mcse"] == pytest.approx(stats.sem(errors.mean(axis=1)))
    assert pooled["empirical_se"] == pytest.approx(errors.var(axis=0, ddof=1).mean() ** 0.5)
    assert items["rmse"].to_numpy() == pytest.approx((errors**2).mean(axis=0) ** 0.5)
    assert items["index"].tolist() == [1, 2, 3, 4]


def test_compute_method_differences_failed_method_is_not_paired():
    b = [{"q": 2.0}, ValueError("no"), None, {"q": np.nan}, {"q": 9.0}]
    rows = make_rows([[{"a": {"q": float(i)}, "b": result} for i, result in enumerate(b)]])
    assert summarise_replications(rows)["n_failed"].tolist() == [0, 3]
    paired = compute_method_differences(rows).iloc[0]
    assert [paired["n_pairs"], paired["mean"], paired["mean_mcse"]] == pytest.approx([2, 3.5, 1.5])
    failures, runs = count_losses(rows)
    assert dict(failures[["status", "n_failed"]].to_numpy()) == {"error": 2, "missing": 1}
    assert runs["n_failed"].tolist() == [3]


def test_summarise_replications_missing_item_is_counted():
    rows = make_rows([[{"v": [1.0, 2.0]}, {"v": [np.nan, 4.0]}]], item_count=2)
    pooled = summarise_replications(rows).iloc[0]
    assert pooled[["n_used", "n_values", "n_values_lost"]].tolist() == [2, 3, 1]
    assert summarise_replications(rows, by=ITEM)["n_failed"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "value",
    [
        Estimate([1, 2], truth=[1, 2, 3]),
        Estimate(1, truth=[1, 2]),
        Estimate([1, 2], se=[1, -1]),
        Estimate([1, 2], index=[0, 1]),
        np.ones((2, 2)),
        {"value": 1, "se": 2},
        {"deeper": {"still": 1}},
    ],
)
def test_rows_of_malformed_result_raises(value):
    with pytest.raises((TypeError, ValueError), match=r"'q'|'deeper'"):
        convert_to_rows(1, {"q": value}, ItemBank([0, 0]))


def test_summarise_study_built_in_analyses_match_known_truths(tmp_path):
    groups = {"a": {}, "b": {"latent_params": {"mu": 0.3}}}
    simulate = {"n_persons": [1000], "replications": 60, "groups": groups}
    simulate |= {"analyses": ["group_difference", "recovery", {"dif": {"purify": True}}]}
    factors = {"simulate.dif.difficulty": [0, 0.6]}
    spec = {"settings": {"n_items": 15, "target_rho": 0.75}, "factors": factors}
    project = Project(tmp_path)
    simulate["dif"] = {"items": 0.2}
    results, _ = project.build_report(spec | {"simulate": simulate})
    table = results.table("performance").set_index([*factors, "quantity", "method"]).sort_index()
    effect = table.loc[0, "effect"]
    assert effect["truth"].to_numpy() == pytest.approx(0.3)
    assert abs(effect["bias"]["latent_regression"]) < 0.025 < -effect["bias"]["sum"]
    assert table.loc[0, "size"]["rejection_rate"].between(0.025, 0.075).all()
    assert (table.loc[0.6, "power"]["rejection_rate"][["mh", "lr"]] > 0.85).all()
    assert table.loc[0.6, "log_odds_ratio"]["bias"].abs().max() < 0.03
    assert table.loc[0, "difficulty"]["coverage"].item() == pytest.approx(0.95, abs=0.03)

    first = project.read_table("replications").query("method == 'sum'").iloc[0]
    data = regenerate(project.file, cell=first["cell"], n_persons=1000, replicate=1)
    welch = stats.ttest_ind(*data.responses.sum(axis=1).reshape(2, -1), equal_var=False)
    assert first["p_value"] == pytest.approx(welch.pvalue)

    from_rows = {name: results.table(name) for name in ("performance", "item_performance")}
    results, _ = project.build_report(spec | {"simulate": simulate | {"keep": "summaries"}})
    for name, rows in from_rows.items():
        for column in ("bias", "bias_mcse", "n_used"):
            assert results.table(name)[column].tolist() == pytest.approx(
                rows[column].tolist(), nan_ok=True
            )
