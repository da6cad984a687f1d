"""Labels are matched to items and to persons, whatever their order."""

import numpy as np
import pandas as pd
import pytest

from irtsim import InputError, ItemBank, fixed_scale, simulate_response_data
from irtsim.alignment import align_rows, find_items
from irtsim.items.names import make_default_names


def simulate_data(names, **scenario):
    bank = ItemBank(np.linspace(-1, 1, len(names)), names=names)
    return simulate_response_data(fixed_scale(1.0, items=bank), 4, seed=1, **scenario)


def get_dif_items(names, entries):
    data = simulate_data(names, groups={"a": {}, "b": {}}, dif={"items": entries, "difficulty": 1})
    return [name for name, has_dif in zip(names, data.dif_items, strict=True) if has_dif]


@pytest.mark.parametrize("template", ["{}", "item{}", "C(item)[{}]", "{}.d", "a1.{}:1"])
@pytest.mark.parametrize("names", [make_default_names(21), [f"Q{n} sad" for n in range(30, 9, -1)]])
def test_find_items_any_subset_with_affixes_returns_its_indices(template, names):
    rng = np.random.default_rng(1)
    for size in rng.integers(2, 22, size=20):
        expected = rng.permutation(21)[:size].tolist()
        labels = [template.format(names[index]) for index in expected]
        assert find_items(labels, names).tolist() == expected


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["item10", "item20"], make_default_names(12)),
        (["(Intercept)", "itemitem2", "itemitem3"], make_default_names(3)),
        ([1, 2], make_default_names(3)),
        ([1, 2, 3, 4], ["1", "2", "4", "5"]),
    ],
)
def test_find_items_foreign_label_returns_none(labels, names):
    assert find_items(labels, names) is None


@pytest.mark.parametrize(
    ("names", "entries", "expected"),
    [
        (["1", "2", "4", "5"], [4], ["4"]),
        (["1000001", "1000002", "1000003"], [1000002], ["1000002"]),
        (["007", "008", "010"], [10], ["010"]),
        (["Q1 sad", "Q2 glad", "Q3"], ["q1 sad", 3], ["Q1 sad", "Q3"]),
        (["Q1 sad", "Q2, glad", "Q3"], ["Q2, glad"], ["Q2, glad"]),
        (["Item 1", "Item 2", "Item 3"], ["Item 1 Item 3"], ["Item 1", "Item 3"]),
        (["Q1", "Q1 sad", "Q2 glad"], ["Q1 sad Q2 glad"], ["Q1 sad", "Q2 glad"]),
        (["Q1 sad", "Q2", "Q3"], ["Q1 sad; Q2 Q3"], ["Q1 sad", "Q2", "Q3"]),
    ],
)
def test_dif_items_by_name_or_number_selects_those_items(names, entries, expected):
    assert get_dif_items(names, entries) == expected


def test_item_mask_absent_numeric_name_raises():
    names = ["1", "2", "4", "5"]
    with pytest.raises(InputError, match="no item '3'"):
        get_dif_items(names, [3])
    with pytest.raises(InputError, match="no item '3'"):
        simulate_data(names, missing={"booklets": [[1, 2], [3, 5]]})


def test_booklets_matrix_without_headings_goes_by_position_under_numeric_names():
    marks = [[1, 1, 1, 0], [0, 0, 1, 1]]
    data = simulate_data(["5", "4", "2", "1"], missing={"booklets": marks})
    np.testing.assert_array_equal(np.isfinite(data.responses[:2]), marks)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [("abd", "x has no row 'c'"), ("abcd", "responses has no row 'd'"), ("abca", "repeated")],
)
def test_align_rows_other_labels_raises(labels, cause):
    with pytest.raises(InputError, match=cause):
        align_rows(pd.Series(0, list(labels)), pd.Series(0, list("abc")), "x")
