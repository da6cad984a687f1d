"""The reliability that each condition's data really have, group by group."""

import numpy as np
import pandas as pd

from irtsim.responses.scenario import DEFAULT_GROUP
from irtsim.study.schemas import GROUP
from irtsim.study.summaries.results import CELL, StudyResults

_GROUP_COLUMNS = ("share", "ability_mean", "ability_sd", "items_answered", "before_generate")


def summarise_data_reliability(results: StudyResults) -> pd.DataFrame:
    """Return a row for each simulated cell, group and metric, over its calibrated forms.

    A study with no scenario has stored no groups: its data have the calibrated reliability.
    """
    stored = results.values("group_reliabilities", [*CELL, *GROUP.names])
    parts = [stored]
    for name, study in results.studies.items():
        if study["simulate"] and not (stored["study"] == name).any():
            columns = [*CELL, "metric", "n_items", "population_rho", "population_se"]
            arm = study["simulate"]["calibration"]
            tests = results.frame(
                "calibrations", columns, study=name, arm=arm, replicate=1, status="ok"
            )
            tests = tests.rename(
                columns={"population_rho": "reliability", "population_se": "reliability_se"}
            )
            tests = tests.assign(
                group=DEFAULT_GROUP,
                share=1.0,
                before_generate=False,
                calibrated_rho=tests["reliability"],
                items_answered=tests["n_items"],
            )
            parts.append(tests.reindex(columns=stored.columns).astype(stored.dtypes))
    rows = pd.concat(parts, ignore_index=True)
    table = (
        rows.assign(variance=rows["reliability_se"] ** 2)
        .groupby([*CELL, "group", "metric"], sort=False)
        .agg(
            **{name: (name, "first") for name in _GROUP_COLUMNS},
            n_forms=("reliability", "count"),
            calibrated_rho=("calibrated_rho", "mean"),
            reliability=("reliability", "mean"),
            reliability_mcse=("variance", "mean"),
            reliability_min=("reliability", "min"),
            reliability_max=("reliability", "max"),
            message=("message", "first"),
        )
    )
    # The forms share their draws, so the error of their mean is about that of one.
    table["reliability_mcse"] = np.sqrt(
        table["reliability_mcse"].where(table["reliability_mcse"] > 0)
    )
    return results.add_factors(table.reset_index())
