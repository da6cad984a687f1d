"""Whatever the order of an estimate's labels, each value is stored under its own item."""

import numpy as np
import pandas as pd
import pytest

from irtsim import Estimate, ItemBank, fixed_scale, simulate_response_data
from irtsim.study.analyses.result_conversion import convert_to_rows, to_columns
from irtsim.study.user_code.references import locate_function

ITEMS = ItemBank(np.arange(1.0, 13) / 10)
NUMBERS = pd.Series(np.arange(1.0, 13), ITEMS.names)
"""Each item's value is its number, so a right row has estimate = truth = index."""
SORTED_AS_TEXT = NUMBERS.sort_index()


def tabulate_result(result, items=ITEMS):
    return pd.DataFrame(to_columns(convert_to_rows(1, result, items)))


def assert_matched(rows, expected_numbers):
    assert rows["index"].tolist() == list(expected_numbers)
    assert rows["estimate"].tolist() == rows["truth"].tolist() == rows["index"].tolist()


def test_rows_of_shuffled_series_match_each_part_to_its_item():
    rng = np.random.default_rng(1)
    for size in rng.integers(1, 13, size=30):
        value, truth, se = (NUMBERS.sample(n, random_state=rng) for n in (size, 12, 12))
        rows = tabulate_result({"b": Estimate(value, truth, se.to_frame(), lower=-se, upper=truth)})
        assert_matched(rows, value)
        assert rows["se"].tolist() == rows["upper"].tolist() == (-rows["lower"]).tolist()
        assert rows["se"].tolist() == value.tolist()


@pytest.mark.parametrize(
    ("estimate", "expected_numbers"),
    [
        (Estimate(SORTED_AS_TEXT.add_prefix("C(item)"), NUMBERS), SORTED_AS_TEXT),
        (Estimate(SORTED_AS_TEXT.to_frame().T, NUMBERS), SORTED_AS_TEXT),
        (Estimate(NUMBERS.iloc[[4, 1]], NUMBERS.to_numpy()), [5, 2]),
        (Estimate(NUMBERS.iloc[[1, 4]], [2, 5]), [2, 5]),
        (Estimate([5, 2], NUMBERS, index=[5, 2]), [5, 2]),
        (Estimate(pd.Series([5, 2], [7, 9]), pd.Series([2, 5], [9, 7]), index=[5, 2]), [5, 2]),
        (Estimate(NUMBERS.reset_index(drop=True), NUMBERS), NUMBERS),
        (Estimate(NUMBERS.set_axis(["slope"] * 12), NUMBERS), NUMBERS),
    ],
)
def test_rows_of_mixed_labels_match_each_part_to_its_item(estimate, expected_numbers):
    assert_matched(tabulate_result({"b": estimate}), expected_numbers)


def test_rows_of_sorted_series_with_true_parameters_has_no_error():
    rows = tabulate_result({"b": Estimate(SORTED_AS_TEXT / 10, truth=ITEMS.beta)})
    assert rows["estimate"].tolist() == rows["truth"].tolist() == (rows["index"] / 10).tolist()


def test_rows_of_numeric_item_names_reads_labels_as_names():
    items = ItemBank([0, 0, 0, 0], names=["1", "2", "4", "5"])
    assert tabulate_result({"b": pd.Series([0.1, 0.2], [5, 4])}, items)["index"].tolist() == [4, 3]


@pytest.mark.parametrize(
    ("estimate", "message"),
    [
        (Estimate([1, 2], index=[99, 4000]), "from 1 to 12, not 99, 4000"),
        (Estimate(1, index=13), "from 1 to 12, not 13"),
        (Estimate([1, 2], index=1), "length 2, but its index has 1"),
        (np.ones(11), "11 values for a test of 12 items"),
        (pd.Series([1, 2], ["a", "b"]), "has the labels a, b"),
        (pd.Series(range(12)).iloc[::-1], "has the labels 11, 10"),
        (NUMBERS.iloc[[0, 0, 1]], "2 values for the item 'item1'"),
        (Estimate(NUMBERS, NUMBERS.iloc[1:]), "0 values for the item 'item1'"),
        (Estimate(SORTED_AS_TEXT, se=SORTED_AS_TEXT.to_numpy()), "its se has no labels"),
        (Estimate(NUMBERS.to_numpy(), SORTED_AS_TEXT), "its value has no labels"),
        (Estimate(NUMBERS.iloc[:2], index=[2, 1]), "contradict its index"),
    ],
)
def test_rows_of_labels_that_do_not_match_the_test_raise(estimate, message):
    with pytest.raises(ValueError, match=message):
        tabulate_result({"b": estimate})


R_SOURCE = """
evaluate <- function(data, code) {
  numbers <- setNames(seq_len(nrow(data$items)), data$items$item)
  sorted <- numbers[order(names(numbers), method = "radix")]
  list(b = eval(parse(text = code)))
}
"""


@pytest.fixture(scope="module")
def tabulate_r(tmp_path_factory):
    """A function that stores an R expression as the quantity `b`."""
    directory = tmp_path_factory.mktemp("labels")
    (directory / "labels.R").write_text(R_SOURCE)
    with locate_function("labels.R:evaluate", directory).load() as imported:

        def tabulate_expression(code, items=ITEMS):
            data = simulate_response_data(fixed_scale(1.0, items=items), 20, seed=1)
            return tabulate_result(imported.function(data, code=code), items)

        yield tabulate_expression


@pytest.mark.r
@pytest.mark.parametrize(
    "code",
    [
        "list(value = sorted, truth = numbers)",
        "list(value = as.matrix(sorted), truth = numbers)",
        "list(value = t(sorted), truth = as.matrix(numbers))",
        "list(value = tapply(sorted, factor(names(sorted), names(sorted)), mean), truth = numbers)",
        "list(value = sorted, truth = data$items$beta[1] * 10 * numbers)",
        "data.frame(value = sorted, truth = sorted)",
        """{
          item <- factor(names(numbers), names(sorted))
          list(value = round(coef(lm(numbers ~ 0 + item))), truth = numbers)
        }""",
    ],
)
def test_from_r_labels_in_any_container_match_each_part_to_its_item(tabulate_r, code):
    assert_matched(tabulate_r(code), SORTED_AS_TEXT)


@pytest.mark.r
def test_from_r_named_vector_as_long_as_the_test_keeps_its_meaning(tabulate_r):
    items = ItemBank([0, 0, 0, 0])
    (row,) = tabulate_r("c(value = 1, truth = 2, se = 3, p_value = 0.5)", items).itertuples()
    assert (row.quantity, row.estimate, row.truth, row.se, row.p_value) == ("b", 1, 2, 3, 0.5)
    rows = tabulate_r("c(aic = 1, bic = 2, df = 3, loglik = 4)", items)
    assert rows["quantity"].tolist() == ["aic", "bic", "df", "loglik"]
    rows = tabulate_r("c(V2 = 2, V1 = 1, V3 = 3, V4 = 4)", items)
    assert rows["index"].tolist() == rows["estimate"].tolist() == [2, 1, 3, 4]


@pytest.mark.r
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("list(value = sorted, se = unname(sorted))", "its se has no labels"),
        ("list(value = setNames(1:12, letters[1:12]))", "has the labels a, b"),
        ("data.frame(value = 1:12, se = 1)[12:1, ]", "rows were reordered"),
        ("1:11", "11 values for a test of 12 items"),
    ],
)
def test_from_r_labels_that_do_not_match_the_test_raise(tabulate_r, code, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tabulate_r(code)
