"""The recipes of docs/r.md, run as they are printed, with fewer replications."""

import re
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML
from study_harness import evaluate_in_r

from irtsim.study.replay import regenerate
from irtsim.study.summaries.build import summarise_study
from irtsim.study.summaries.results import StudyResults

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "r.md"


def read_listing(file_name):
    pattern = rf"```\w+\n# {re.escape(file_name)}\n(.*?)```"
    return re.search(pattern, MANUAL.read_text("utf-8"), re.DOTALL)[1]


def run_recipe(project, name, replications):
    study = YAML(typ="safe").load(read_listing(f"{name}.yaml"))
    study["simulate"]["replications"] = replications
    project.file.with_name(f"{name}.R").write_text(read_listing(f"{name}.R"), "utf-8")
    project.run(study | {"name": "demo"})
    summarise_study(project.results)
    results = StudyResults(project.results)
    assert set(results.table("replications")["status"]) == {"ok"}
    return results


@pytest.mark.r("mirt")
def test_item_fit_recipe_has_nominal_type_i_error_and_higher_power(project):
    rates = run_recipe(project, "item_fit", 8).table("performance").set_index("model")
    assert rates.loc["rasch", "type_i_error"] == pytest.approx(0.05, abs=0.05)
    assert rates.loc["2pl", "power"] > 0.2


@pytest.mark.r("mirt")
def test_linking_recipe_recovers_group_mean_and_sd(project):
    table = run_recipe(project, "linking", 6).table("performance").set_index("quantity")
    assert table["truth"].to_dict() == pytest.approx({"sd": 1.2, "mean": 0.5})
    assert table["mean"].to_dict() == pytest.approx({"sd": 1.2, "mean": 0.5}, abs=0.1)


@pytest.mark.r
def test_link_scales_exact_parameters_returns_their_transformation():
    script = """
        old <- cbind(a = c(0.8, 1.1, 1.7, 1.3), b = c(2, -1, 0.2, 0.9))
        new <- cbind(a = old[, "a"] * 1.3, b = (old[, "b"] + 0.4) / 1.3)
        rownames(old) <- c("only_old", "x", "y", "z")
        rownames(new) <- c("only_new", "x", "y", "z")
        new["only_new", ] <- c(2, -2)
        cat(link_scales(old, new[4:1, ]))"""
    assert evaluate_in_r(read_listing("linking.R") + script) == pytest.approx([1.3, -0.4], abs=1e-4)


@pytest.mark.r
def test_careless_recipe_matches_flags_computed_in_python(project):
    results = run_recipe(project, "careless", 3)
    rows = results.table("replications", target_rho=0.9, replicate=2).set_index("quantity")
    data = regenerate(project.file, cell=rows["cell"].iloc[0], n_persons=500, replicate=2)
    correlation = np.corrcoef(data.responses.mean(axis=0), data.responses)[0, 1:]
    is_flagged = ~(correlation >= 0.1)
    expected = {
        "sensitivity": is_flagged[data.careless].mean(),
        "specificity": 1 - is_flagged[~data.careless].mean(),
    }
    assert rows["estimate"].to_dict() == pytest.approx(expected)
    assert sum(expected.values()) > 1.3  # Flags that ignored the responses would give 1.
