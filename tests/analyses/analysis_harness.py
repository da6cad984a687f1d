"""Run a built-in analysis on the replications of one condition, without a study."""

import pandas as pd

from irtsim.options import parse
from irtsim.responses.scenario import Scenario
from irtsim.study.analyses import ANALYSES, Condition, check_options


def make_condition(calibration, n_persons, options=None, generate=None, **scenario):
    return Condition(
        calibration,
        calibration.population,
        cell={},
        n_persons=n_persons,
        key=1,
        scenario=parse(Scenario, scenario),
        generate=generate,
        options=options or {},
    )


def run_analysis(name, options, calibration, n_persons, replication_count=1, **scenario):
    condition = make_condition(calibration, n_persons, check_options(name, options), **scenario)
    return pd.DataFrame(ANALYSES[name].run(condition, range(1, replication_count + 1)))


def draw_first_data(calibration, n_persons, **scenario):
    """Return the data of the first replication of `run_analysis`."""
    return next(make_condition(calibration, n_persons, **scenario).generate_datasets(range(1, 2)))


def select_rows(rows, method, quantity):
    return rows[(rows["method"] == method) & (rows["quantity"] == quantity)]


def compute_z_scores(rows):
    return (rows["estimate"] - rows["truth"]) / rows["se"]
