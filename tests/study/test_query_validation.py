"""Entries of `solve` and `tables` that are refused before the run, and those that are not."""

from fnmatch import fnmatchcase

import pytest
from study_harness import Project

from irtsim import InputError
from irtsim.study.analyses import ANALYSES

GROUPS = {"groups": {"a": {}, "b": {}, "c": {}}}
STUDY = {"settings": {"target_rho": 0.8}, "factors": {"n_items": [10, 20]}}
SIMULATE = {"n_persons": [50, 100], "replications": 2, "analyses": ["recovery", "scores"]}
BOUND = {"for": "n_persons", "at_least": 0.8}
POWER = BOUND | {"measure": "rejection_rate"}
LENGTH = BOUND | {"for": "n_items"}


@pytest.mark.parametrize(
    ("question", "simulate", "message"),
    [
        (POWER | {"quantity": "eap"}, {}, "no quantity 'eap'.*give `measure: eap`"),
        (POWER | {"quantity": "eap"}, GROUPS | {"analyses": "group_difference"}, "is a method"),
        (POWER | {"quantity": "alpha"}, {}, "'alpha' has no p_value"),
        (BOUND | {"quantity": "slope_mean", "measure": "coverage"}, {}, "has no se"),
        (BOUND | {"quantity": "difficulty_rsme"}, {}, "did you mean 'difficulty_rmse'"),
        (BOUND | {"quantity": "alpha", "analysis": "recovery"}, {}, "no quantity 'alpha'"),
        (BOUND | {"quantity": "alpha", "analysis": "score"}, {}, "no analysis 'score'"),
        (BOUND | {"quantity": "alpha", "method": "sum"}, {}, "no method 'sum'"),
        (BOUND | {"quantity": "alpha", "where": {"n_items": 15}}, {}, "has no level 15"),
        (POWER | {"quantity": "alpha"}, {"keep": "summaries"}, "there is no rejection_rate"),
        (BOUND | {"measure": "alpha"}, {}, "does not depend on n_persons"),
        (LENGTH | {"measure": "alpha"}, {}, "target_rho: uncalibrated"),
        (LENGTH | {"quantity": "eap_reliability"}, {}, "target_rho: uncalibrated"),
        (LENGTH | {"quantity": "alpha"}, None, "needs `simulate`"),
        (BOUND | {"for": "target_rho", "measure": "alpha"}, {}, "no factor 'target_rho'"),
        ({"for": "n_persons", "quantity": "alpha"}, {}, "either at_most or at_least"),
        (BOUND | {"quantity": "slope", "measure": "power", "at_least": 80}, {}, "below 1"),
    ],
)
def test_check_questions_unanswerable_question_is_refused(tmp_path, question, simulate, message):
    study = STUDY | {
        "solve": question,
        "simulate": None if simulate is None else SIMULATE | simulate,
    }
    with pytest.raises(InputError, match=message):
        Project(tmp_path).create_run(study)


@pytest.mark.parametrize(
    ("metric", "simulate"), [("eap", None), ("sum", SIMULATE | {"missing": {"mcar": 0.5}})]
)
def test_check_questions_unreported_metric_needs_also_report(tmp_path, metric, simulate):
    study = STUDY | {"settings": {"target_rho": "uncalibrated"}, "simulate": simulate}
    study["solve"] = LENGTH | {"measure": metric}
    with pytest.raises(InputError, match=rf"also_report: \[{metric}\]"):
        Project(tmp_path).create_run(study)
    assert Project(tmp_path).create_run(study | {"also_report": metric}).design.solve


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {}, "calibrations": {"as_drawn": {"algorithm": "fixed"}}},
        {"factors": STUDY["factors"] | {"target_rho": ["uncalibrated", 0.8]}},
        {"simulate": SIMULATE, "solve": LENGTH | {"quantity": "slope_correlation"}},
    ],
)
def test_check_questions_answerable_test_length_is_accepted(tmp_path, change):
    study = STUDY | {"solve": LENGTH | {"measure": "alpha"}} | change
    assert Project(tmp_path).create_run(study).design.solve


def test_get_quantities_built_in_analyses_declare_what_they_return(tmp_path):
    simulate = {"n_persons": 300, "replications": 1}
    with_groups = [name for name in ANALYSES if name not in ("indices", "model_comparison")]
    project = Project(tmp_path)
    project.run(
        {
            "settings": {"n_items": 8, "target_rho": 0.8},
            "factors": {"model": ["rasch", "3pl", "grm"]},
            "studies": {
                "plain": {"simulate": simulate | {"analyses": "indices"}},
                "binary": {
                    "factors": {"model": ["rasch"]},
                    "simulate": simulate | {"analyses": "model_comparison"},
                },
                "groups": {
                    "simulate": simulate
                    | GROUPS
                    | {"analyses": with_groups, "dif": {"group": "b", "difficulty": 0.3}}
                },
            },
        }
    )
    rows = project.read_table("replications").dropna(subset="quantity")
    assert set(rows["analysis"]) == set(ANALYSES)
    for (name, quantity), group in rows.groupby(["analysis", "quantity"]):
        declared = ANALYSES[name].get_quantities()
        matches = [fields for key, fields in declared.items() if fnmatchcase(quantity, key)]
        returned = {field for field in ("truth", "se", "p_value") if group[field].notna().any()}
        assert matches and returned == set().union(*matches), (name, quantity)
        assert set(group["method"].dropna()) <= set(ANALYSES[name].method_names)
