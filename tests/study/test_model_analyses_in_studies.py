import pytest
from study_harness import Project

from irtsim import InputError
from irtsim.study.summaries.build import summarise_study
from irtsim.study.summaries.results import StudyResults

GROUPS = {"old": {"booklet": 1}, "new": {"booklet": 2}}
LINKED = [[1, 2, 3, 4, 5, 6], [4, 5, 6, 7, 8]]
UNLINKED = [[1, 2, 3, 4], [5, 6, 7, 8]]


def make_study(analysis, booklets=None, factors=None, **simulate):
    if booklets:
        simulate = {"groups": GROUPS, "missing": {"booklets": booklets}} | simulate
    return {
        "settings": {"n_items": 8, "target_rho": 0.7},
        "factors": factors or {"model": ["2pl"]},
        "simulate": {"n_persons": [200], "replications": 2, "analyses": [analysis]} | simulate,
    }


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (
            make_study({"recovery": {"models": "2pl"}}, factors={"model": ["2pl", "grm"]}),
            "model=grm: the analysis recovery cannot fit 2pl to items with more than two",
        ),
        (make_study({"recovery": {"models": ["2pl", "2PL"]}}), "names a model twice"),
        (make_study({"recovery": {"slope_prior": [0, 0]}}), "slope_prior"),
        (make_study({"model_comparison": {"models": ["2pl", "grm"]}}), "dichotomous items here"),
        (
            make_study("model_comparison", [[1, 2], [3, 4, 5, 6, 7, 8]]),
            "cannot identify 2pl with these booklets",
        ),
        (make_study("linking"), "needs two or more `groups`"),
        (make_study("linking", UNLINKED), "no common item links it to the group old"),
        (make_study("group_difference", UNLINKED), "cannot identify the mean of the group new"),
        (
            make_study("linking", [[1, 2, 3, 4, 5, 6, 7], [7, 8]]),
            "cannot identify 2pl with 2 items: it needs 3, in the group new",
        ),
        (make_study({"linking": {"anchor_items": [1, 8]}}, LINKED), "no common anchor item"),
        (make_study({"linking": {"anchor_items": [9]}}, LINKED), "there is no item '9'"),
        (make_study({"dif": {"anchor_items": ["Q1"]}}, LINKED), "there is no item 'Q1'"),
        (make_study({"dif": {"anchor_items": [4, 5, 6]}}, LINKED), "no item to test"),
        (make_study({"dif": {"anchor_items": [4], "purify": True}}, LINKED), "cannot go with"),
        (make_study("dif", UNLINKED), "two or more items that the groups old and new both take"),
        (
            make_study(
                "dif",
                [*LINKED[:1], [3, 4, 7, 8], [5, 6, 7, 8]],
                groups=GROUPS | {"new": {"booklet": [2, 3]}},
            ),
            "cannot match persons on a score for item3",
        ),
        (
            make_study("linking", LINKED, groups=GROUPS | {"new": {"booklet": 2, "share": 0.001}}),
            "groups.new: its share of 200 persons is nobody",
        ),
    ],
)
def test_make_plan_unidentified_or_unknown_is_refused(tmp_path, study, message):
    with pytest.raises(InputError, match=message):
        Project(tmp_path).make_plan(study)


def test_model_comparison_study_classifies_nulls_and_counts_group_items(tmp_path):
    factors = {"model": ["rasch", "2pl"], "simulate.dif.difficulty": [0, 0.5]}
    project = Project(tmp_path)
    project.run(make_study("model_comparison", LINKED, factors))
    summarise_study(project.design.output)
    results = StudyResults(project.design.output)
    tests = results.frame("performance").query("quantity == 'lr_test'")
    is_null = tests.set_index(["simulate.dif.difficulty", "model"])["is_null"]
    assert is_null[0].to_dict() == {"rasch": True, "2pl": False}
    assert is_null[0.5].isna().all()
    answered = project.read_table("group_reliabilities").groupby("group")["items_answered"].mean()
    assert answered.to_dict() == {"old": 6, "new": 5}
