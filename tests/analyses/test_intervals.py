"""A user's own interval reaches the `lower` and `upper` columns of the replications table."""

import numpy as np
import pytest
from study_harness import Project

from irtsim import Estimate, ItemBank
from irtsim.study.analyses.result_conversion import convert_to_rows, to_columns

ANALYSES = {
    "interval.py": """
from irtsim import Estimate
def analyse(data):
    return {"mean": Estimate(1.0, 0.5, lower=-data.cell["lower"], upper=float("inf"))}
""",
    "interval.R": """
analyse <- function(data) {
  list(mean = c(value = 1, truth = 0.5, lower = -data$cell$lower, upper = Inf))
}
""",
}


@pytest.mark.parametrize("file", ["interval.py", pytest.param("interval.R", marks=pytest.mark.r)])
def test_study_with_factor_named_lower_stores_bounds_beside_it(tmp_path, file):
    (tmp_path / file).write_text(ANALYSES[file])
    simulate = {"n_persons": [20], "replications": 2, "analyses": [f"{file}:analyse"]}
    simulate["parameters"] = ["lower"]
    study = {"settings": {"n_items": 12, "target_rho": 0.7}}
    project = Project(tmp_path)
    project.run(study | {"factors": {"lower": [2, 3]}, "simulate": simulate})
    table = project.read_table("replications")
    assert table["lower"].tolist() == [2, 2, 3, 3]
    assert table["lower_"].tolist() == [-2, -2, -3, -3]
    assert table["upper"].tolist() == [np.inf] * 4


def test_rows_of_one_nan_bound_drops_that_interval_and_keeps_the_estimate():
    estimate = Estimate([1, 2, 3], lower=0, upper=[4, np.nan, 6])
    columns = to_columns(convert_to_rows(1, {"difficulty": estimate}, ItemBank([0, 0, 0])))
    np.testing.assert_array_equal(columns["lower"], [0, np.nan, 0])
    np.testing.assert_array_equal(columns["upper"], [4, np.nan, 6])
    assert columns["status"].tolist() == ["ok"] * 3
    assert columns["message"].tolist() == [None, "The interval is NaN.", None]
    np.testing.assert_array_equal(columns["missing_parts"], [np.nan, 8, np.nan])


@pytest.mark.parametrize(
    ("estimate", "message"),
    [
        (Estimate(1, lower=0), "both lower and upper"),
        (Estimate(1, lower=2, upper=0), "lower=2 above upper=0"),
        (Estimate([1, 1], lower=[0, 2], upper=[2, 0]), "lower=2 above upper=0"),
    ],
)
def test_rows_of_invalid_interval_raises(estimate, message):
    with pytest.raises(ValueError, match=message):
        convert_to_rows(1, {"difficulty": estimate}, ItemBank([0, 0]))
