"""The columns that `generate` labels, changes or adds reach Python, R and exported files."""

import numpy as np
import pandas as pd
import pytest

from irtsim import InputError, fixed_scale, simulate_response_data
from irtsim.io import write_data, write_dataset
from irtsim.study.user_code.references import locate_function

DESIGN = fixed_scale(1.0, 12, seed=1)
GROUPS = {"reference": {}, "focal": {}}


def simulate_data(generate=None):
    return simulate_response_data(DESIGN, 30, groups=GROUPS, generate=generate, seed=2)


def shuffle_table(table):
    shuffled = table.sample(frac=1, random_state=1)
    return shuffled.sort_index(axis=1) if table.ndim == 2 else shuffled


def pivot_by_text_labels(data):
    wide = data.to_frame().rename(index="person{}".format).rename_axis("person")
    long = wide.reset_index().melt("person", var_name="item")
    return long.pivot(index="person", columns="item", values="value")


def assign_shuffled_columns(data):
    data.responses = shuffle_table(data.to_frame())
    data.theta = pd.Series(data.theta).iloc[::-1]


def assert_same_persons(data, rows=slice(None)):
    expected = simulate_data()
    for name in ("responses", "theta", "group"):
        np.testing.assert_array_equal(getattr(data, name), getattr(expected, name)[rows])


@pytest.mark.parametrize(
    "generate",
    [lambda data: shuffle_table(data.to_frame()), pivot_by_text_labels, assign_shuffled_columns],
)
def test_generate_reordered_labels_restore_the_order_of_persons_and_items(generate):
    assert_same_persons(simulate_data(generate))


def test_generate_reordering_every_column_keeps_its_order():
    def reverse_persons(data):
        data.responses = data.to_frame().iloc[::-1]
        data.theta, data.group = data.theta[::-1], data.group[::-1]

    assert_same_persons(simulate_data(reverse_persons), slice(None, None, -1))


def test_generate_labelled_columns_are_aligned_and_listed():
    def generate(data):
        data.ability = shuffle_table(pd.Series(data.theta))
        data.location = shuffle_table(pd.Series(data.items.beta, data.items.names))
        data.dif_items = data.location > 0
        data.effect = 0.3

    data = simulate_data(generate)
    assert data.get_person_columns()["ability"].tolist() == data.theta.tolist()
    assert data.get_item_columns()["location"].tolist() == data.items.beta.tolist()
    assert data.dif_items.tolist() == (data.items.beta > 0).tolist()
    assert list(data.get_added_values()) == ["ability", "location", "effect"]


def shift_theta_and_shuffle(data):
    data.theta += 1
    return shuffle_table(data.to_frame())


@pytest.mark.parametrize(
    ("generate", "message"),
    [
        (lambda data: data.to_frame().rename(columns={"item3": "x"}), "items of data.responses"),
        (lambda data: data.to_frame().rename(index={0: "x"}), "not the persons' numbers"),
        (shift_theta_and_shuffle, "data.theta has no labels"),
        (lambda data: setattr(data, "dif_items", [1, 2]), "data.dif_items for each of the 12"),
    ],
)
def test_generate_labels_that_do_not_match_raise(generate, message):
    with pytest.raises(InputError, match=message):
        simulate_data(generate)


@pytest.fixture(scope="module")
def run_r(tmp_path_factory):
    """A function that evaluates R code, in which `data` is a data set."""
    directory = tmp_path_factory.mktemp("columns")
    (directory / "run.R").write_text("run <- function(data, code) eval(parse(text = code))")
    with locate_function("run.R:run", directory).load() as imported:
        yield lambda data, code: imported.function(data, code=code)


@pytest.mark.r
@pytest.mark.parametrize(
    "code",
    [
        "data$responses[, 12:1]",
        "as.data.frame(data$responses)[30:1, 12:1]",
        "data$responses <- as.data.frame(data$responses)[30:1, 12:1]; data",
        "rownames(data$responses) <- 1:30; data$responses <- data$responses[30:1, 12:1]; data",
    ],
)
def test_generate_in_r_reordered_labels_restore_the_order_of_persons_and_items(run_r, code):
    assert_same_persons(simulate_data(lambda data: run_r(data, code)))


@pytest.mark.r
def test_generate_in_r_built_in_columns_keep_their_python_shapes(run_r):
    code = """
    data$covariates <- 1:30 / 2
    data$theta <- data$theta + cbind(data$covariates) %*% 2
    data$group <- rep(c(0, 1), 15)
    data"""
    data = simulate_data(lambda data: run_r(data, code))
    assert data.covariates.shape == (30, 1)
    assert data.theta == pytest.approx(simulate_data().theta + np.arange(1, 31))
    assert data.group[:2].tolist() == ["0", "1"]


R_COLUMNS = """list(
  seconds = c(NA, 2:30 / 7), school = factor(rep(c("b", "a", NA), 10), c("b", "a")),
  careless = rep(c(TRUE, FALSE), 15), note = rep(c("NA", NA, "é"), 10), age = 1:30,
  times = matrix(1:360 / 2, 30, dimnames = list(NULL, data$items$item)),
  background = data.frame(sex = factor(rep(c("f", "m"), 15)), income = 1:30 / 4),
  covariates = cbind(age = 1:30 / 2, one = 1), dif_items = 1:12 > 10, effect = 0.3,
  truth = list(rho = 0.5, labels = c("x", "y"))
)"""


@pytest.mark.r
def test_generate_in_r_added_columns_reach_python_and_r(run_r):
    code = f"""
    columns <- {R_COLUMNS}
    data[names(columns)] <- columns
    data$group <- rep(c("focal", "new"), 15)
    data$items$exposed <- 1:12 <= 2
    data$items$beta <- data$items$beta + 1
    data"""
    data = simulate_data(lambda data: run_r(data, code))
    assert data.age.tolist() == list(range(1, 31))
    assert data.school.cat.categories.tolist() == ["b", "a"]
    assert data.note[:3].tolist() == ["NA", None, "é"]
    assert data.careless.sum() == 15
    assert np.flatnonzero(data.dif_items).tolist() == [10, 11]
    assert np.flatnonzero(data.get_item_columns()["exposed"]).tolist() == [0, 1]
    assert data.items.beta == pytest.approx(DESIGN.items.beta + 1)
    checks = f"""
    columns <- {R_COLUMNS}
    c(mapply(identical, columns, data[names(columns)]),
      group = identical(data$group, factor(rep(c("focal", "new"), 15))),
      exposed = identical(data$items$exposed, 1:12 <= 2))"""
    results = run_r(data, checks)
    assert results == dict.fromkeys(results, True)
    assert len(results) == 13


@pytest.mark.r
def test_generate_in_python_added_columns_reach_r(run_r):
    def generate(data):
        data.school = pd.Categorical(["b", "a"] * 15, ["b", "a"])
        data.note = ["x", "y", "z"] * 10
        data.identifier = np.arange(30) + 2**40
        data.covariates = pd.DataFrame({"sex": ["f", None] * 15, "age": range(30)})
        data.weight = np.float32(0.5)

    checks = """c(
      school = identical(data$school, factor(rep(c("b", "a"), 15), c("b", "a"))),
      note = identical(data$note, rep(c("x", "y", "z"), 10)),
      identifier = identical(data$identifier, 0:29 + 2^40),
      covariates = identical(data$covariates, data.frame(sex = rep(c("f", NA), 15), age = 0:29)),
      weight = identical(data$weight, 0.5))"""
    names = ("school", "note", "identifier", "covariates", "weight")
    assert run_r(simulate_data(generate), checks) == dict.fromkeys(names, True)


@pytest.mark.r
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("data$items$guessing <- 0.2", "only beta and slope"),
        ("data$items <- data$items[12:1, ]", "same items, in the same order"),
        ("data$population$mean <- 1", r"data\$population: it is read-only"),
        ("data$scenario <- 1", "reserved"),
        ("data$link <- plogis", r"data\$link: R returned a function"),
    ],
)
def test_generate_in_r_change_that_cannot_pass_raises(run_r, code, message):
    with pytest.raises(TypeError, match=message):
        simulate_data(lambda data: run_r(data, f"{code}; data"))


def test_scratch_directory_after_generate_is_new_and_is_deleted_with_the_data():
    data = simulate_data(lambda data: (data.scratch_directory / "input.dat").touch())
    directory = data.scratch_directory
    assert not list(directory.iterdir())
    assert not data.get_added_values()
    del data
    assert not directory.exists()


def test_write_data_added_columns_are_exported(tmp_path):
    def generate(data):
        data.group = np.array(["=young", "old"] * 15)
        data.covariates = pd.DataFrame({"age": range(30), "person": ["-", None] * 15})
        data.times = np.full((30, 2), [0.5, np.nan])
        data.school = pd.Series(["b", None, "a"] * 10, dtype="category")
        data.exposed = data.dif_items = np.arange(12) == 1
        data.effect = 0.3

    data = simulate_response_data(DESIGN, 30, generate=generate, seed=2)
    write_data(tmp_path, data)
    assert (tmp_path / "persons.csv").read_text().splitlines()[:3] == [
        "person,theta,age,person_,group,times_1,times_2,school",
        f"1,{data.theta[0]},0,'-,'=young,0.5,NA,b",
        f"2,{data.theta[1]},1,NA,old,0.5,NA,NA",
    ]
    for file, heading in (("item_columns.csv", "exposed"), ("dif_items.csv", "dif")):
        lines = (tmp_path / file).read_text().splitlines()
        assert lines[:3] == [f"item,{heading}", "item1,0", "item2,1"]


def test_write_dataset_shuffled_responses_are_matched_to_theta_by_index(tmp_path):
    data = simulate_data()
    responses = shuffle_table(data.to_frame())
    write_dataset(tmp_path, responses, pd.Series(data.theta), data.items)
    persons = pd.read_csv(tmp_path / "persons.csv")
    assert persons["theta"].to_numpy() == pytest.approx(data.theta[responses.index])
