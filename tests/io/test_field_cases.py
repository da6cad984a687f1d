"""Item tables that are easy to misread. The files in field_cases/ hold invented numbers."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

from irtsim import InputError, ItemBank, eqc_calibrate, read_items

CASES = Path(__file__).parent / "field_cases"


def get_suggested_columns(path, **options):
    """Return the `columns` argument that the error for `path` shows."""
    with pytest.raises(InputError) as error:
        read_items(path, **options)
    assert len(str(error.value).removeprefix(str(path))) < 520
    return ast.literal_eval(re.search(r"columns=(\{.*?\})", str(error.value))[1])


def get_thresholds(bank):
    return [row[~np.isnan(row)].round(9).tolist() for row in bank.thresholds]


def test_read_items_winsteps_two_word_labels_keep_columns():
    bank = read_items(CASES / "winsteps_two_word_labels.txt")
    assert (bank, bank.names) == (ItemBank([-0.41, 0.3, 1.1]), ("Item 1", "Item 2", "Item 3"))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_read_items_winsteps_fixed_fields_keep_any_label(read_content, newline):
    lines = [
        "; ITEM  A title, with a comma",
        ";ENTRY MEASURE ST   COUNT    SCORE MODLSE G M R NAME",
        '     1   -1.25  1    90.0     68.0    .27 1 R . Add 2, then "3',
        ";    2    5.20  0    90.0       .0   1.83     . Hard; nobody right",
        "     3     .30  1    90.0     40.0    .24 1 R .",
    ]
    bank = read_content(newline.join(lines))
    assert bank == ItemBank([-1.25, 5.2, 0.3])
    assert bank.names == ('Add 2, then "3', "Hard; nobody right", "item3")


def test_read_items_unquoted_label_with_space_does_not_shift_columns(read_content):
    with pytest.raises(InputError, match=r"line 2 has 5 fields.*quotation marks"):
        read_content("entry b n name\n1 -0.4 70 Item 1\n2 0.3 70 Item 2\n")


@pytest.mark.parametrize(
    "columns", [None, {"slope": "Discrimination", "thresholds": ["Step1", "Step2"]}]
)
def test_read_items_location_and_steps_suggested_mapping_keeps_location(columns):
    path = CASES / "location_and_steps.csv"
    bank = read_items(path, columns=get_suggested_columns(path, columns=columns))
    assert get_thresholds(bank)[0] == [-2, -1]
    assert eqc_calibrate(0.7, items=bank).c_star == pytest.approx(1.783, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a,b,step1,step2\n1,1,.5,-.5\n1,0,.3,-.3", None),
        ("a,b,step1,step2\n1,1,.5,1.5\n1,0,-.3,.3", None),
        ("a,b,b1,b2\n1,1,-.5,.5\n1,0,-.3,.3", None),
        ("a,b,step2,step1\n1,1,.5,-.5\n1,0,.3,-.3", None),
        ("a,easiness,t,u\n1,-1,-.5,.5\n1,0,-.3,.3", {"slope": "a", "thresholds": ["t", "u"]}),
        ("a,shift,t,u\n1,-1,.5,-.5\n1,0,.3,-.3", {"slope": "a", "intercepts": ["t", "u"]}),
    ],
)
def test_read_items_suggested_step_mapping_gives_true_thresholds(write_file, text, columns):
    path = write_file(text)
    columns = get_suggested_columns(path, family="gpcm", columns=columns)
    bank = read_items(path, family="gpcm", columns=columns)
    assert get_thresholds(bank) == [[0.5, 1.5], [-0.3, 0.3]]


def test_read_items_undecidable_steps_suggest_no_role(write_file):
    path = write_file("a,b,step1,step2\n1,1,-.2,.5\n1,0,-.3,.9")
    assert get_suggested_columns(path)["KIND"] == ["step1", "step2"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"difficulty": "b"}, "intercept = 0.7: that column is not used"),
        ({"intercept": "intercept"}, "b = 0.5: that column is not used"),
        ({"difficulty": "b", "intercept": "intercept"}, "contradicts its difficulty"),
        ({"thresholds": ["b"], "intercepts": ["intercept"]}, "steps are given twice"),
    ],
)
def test_read_items_mapping_with_conflicting_locations_raises(read_content, columns, message):
    with pytest.raises(InputError, match=message):
        read_content("a,b,intercept\n2,0.5,0.7", columns={"slope": "a", **columns})


def test_read_items_location_mapped_to_none_is_ignored():
    columns = {"slope": "Discrimination", "thresholds": ["Step1", "Step2"], "difficulty": None}
    bank = read_items(CASES / "location_and_steps.csv", columns=columns)
    assert get_thresholds(bank)[0] == [-0.5, 0.5]
    assert bank.note.endswith("not used: difficulty")


def test_read_items_zero_padded_taus_add_no_category():
    columns = {"difficulty": "b", "taus": ["d1", "d2"]}
    bank = read_items(CASES / "zero_padded_steps.csv", family="pcm", columns=columns)
    assert get_thresholds(bank) == [[0.4], [-1.1], [1.3], [-0.9, 0.3], [0.8], [-0.6]]
    assert eqc_calibrate(0.7, items=bank).c_star == pytest.approx(1.468, abs=1e-3)
    assert "padding in 5 of 6 items" in bank.note


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b1,b2,b3\n.4,0,0\n-1,-.5,0\n-1,0,1", [[0.4], [-1, -0.5], [-1, 0, 1]]),
        ("b1,b2\n-.43,0\n-1.27,0\n-.31,.72", [[-0.43], [-1.27], [-0.31, 0.72]]),
        ("model,par.1,par.2,par.3,par.4\nGPCM,1,-1,.5,0\nGPCM,1,.3,0,0", [[-1, 0.5], [0.3]]),
        ("b,b1,b2\n.4,0,0\n1,.5,1.5", [[0.4], [0.5, 1.5]]),
        ("b1,b2\n-1,0\n0,1\n-2,0", [[-1, 0], [0, 1], [-2, 0]]),
        ("b1,b2\n.53,0\n.21,", [[0.53, 0], [0.21]]),
    ],
)
def test_read_items_trailing_zero_is_padding_only_in_padded_table(read_content, text, expected):
    assert get_thresholds(read_content(text, family="gpcm")) == expected


@pytest.mark.parametrize("padding", ["", "NA", "0"])
@pytest.mark.parametrize("guessing", ["g", "c"])
def test_read_items_empty_step_column_gives_3pl(read_content, guessing, padding):
    bank = read_content(f"a,b1,b2,{guessing}\n2,-.5,{padding},.2\n.5,1.25,{padding},.1")
    assert bank == ItemBank([-0.5, 1.25], [2, 0.5], [0.2, 0.1])


def test_read_items_mirt_rating_scale_subtracts_easiness():
    bank = read_items(CASES / "mirt_rating_scale.csv")
    assert (get_thresholds(bank)[1], bank.family[1]) == ([-0.3, 1.7], "rsm")


@pytest.mark.parametrize(
    "columns", [{"thresholds": ["b1", "b2"]}, {"difficulty": "c", "taus": ["b1", "b2"]}]
)
def test_read_items_mirt_rating_scale_wrong_mapping_raises(columns):
    with pytest.raises(InputError, match=r"easiness. Leave out columns"):
        read_items(CASES / "mirt_rating_scale.csv", columns={"slope": "a1", **columns})


def test_read_items_intercept_is_added_to_intercepts():
    columns = {"slope": "a", "intercept": "shift", "intercepts": ["k1", "k2"]}
    bank = read_items(CASES / "intercept_and_intercepts.csv", family="grm", columns=columns)
    assert get_thresholds(bank) == [[-1, 1], [0, 1], [-3, 1]]
    assert "thresholds = -(shift + (k1, k2)) / a" in bank.note


def test_read_items_unnamed_standard_errors_are_ignored():
    columns = {
        "slope": "Slope",
        "difficulty": "Location",
        "guessing": "Guessing",
        "deviations": ["Step 1", "Step 2"],
    }
    bank = read_items(CASES / "unheaded_se_columns.xlsx", 1.7, family="gpcm", columns=columns)
    assert get_thresholds(bank) == [[0.2], [0.6], [0.55, 0.05], [-0.4]]
    assert (bank.slope[0], bank.guessing[0]) == pytest.approx((2.21, 0.22))


def test_read_items_location_that_is_mean_of_thresholds_is_ignored():
    columns = {"thresholds": ["Threshold 1", "Threshold 2"]}
    bank = read_items(CASES / "location_beside_thresholds.csv", family="pcm", columns=columns)
    assert get_thresholds(bank) == [[-0.4, 1.4], [-0.6, 1.4], [0.1, 1.7]]


def test_read_items_ids_take_precedence_over_row_numbers(read_content):
    assert read_items(CASES / "irtq_ids.csv").names == ("ALG7", "GEO2", "NUM4")
    assert read_content(",ItemID,b\n0,1000002,1\n1,17,0").names == ("1000002", "17")


def test_read_items_ltm_gpcm_requires_its_parameterisation(write_file):
    # ltm's linpred.GPCM: Dscrmn * (z - Catgr), or Catgr + Dscrmn * z if IRT.param = FALSE.
    path = write_file('"","Catgr.1","Catgr.2","Dscrmn"\n"Q1",1,-3,2\n')
    columns = get_suggested_columns(path)
    assert get_thresholds(read_items(path, family="gpcm", columns=columns)) == [[1, -3]]
    columns["intercepts"] = columns.pop("thresholds")
    assert get_thresholds(read_items(path, family="gpcm", columns=columns)) == [[-0.5, 1.5]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tam_coded_from_1.csv", "'L1'.*Code them from 0"),
        ("headerless-prm.txt", "flexMIRT's -prm.txt.*bring.flexmirt"),
        ("program_listing.txt", "output listing.*lines 3, 10, 15.*separate file"),
    ],
)
def test_read_items_unreadable_field_case_names_cause_and_remedy(name, message):
    with pytest.raises(InputError, match=message):
        read_items(CASES / name)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("item a se b\nQ1 1 .1 0\n\ngroup mu sd\nG1 0 1", {}, "output listing"),
        ("X MEASURE ST COUNT SCORE SE NAME\n1 -.4 1 70 47 .2 Item 1", {}, "not a Winsteps status"),
        ("a1,d,g,u\n1,1,0,1", {"columns": {"difficulty": "d"}}, "d is an intercept"),
        ("b1,b2\n-1.5,.5", {"columns": {"difficulty": "b1"}}, "'b1', 'b2'. as thresholds"),
        ("x0,t,u,x\nA,-1,1,2\nB,-.5,.5,-1", {"columns": {"thresholds": ["t", "u"]}}, "'x' is not"),
        (",beta.1,beta.2,beta\nQ1,-1,1,1.5", {}, "beta is a slope.*IRT.param = TRUE"),
        (",xsi\nR1,-.8\nCat1,-1.3", {"columns": {"difficulty": "xsi"}}, "'Cat1'.*step or a rater"),
        ("a,b1,b2,b3\n1,-1,35,-34", {"family": "gpcm"}, "a category has no responses"),
    ],
)
def test_read_items_other_program_output_names_cause(read_content, text, options, message):
    with pytest.raises(InputError, match=message):
        read_content(text, **options)
