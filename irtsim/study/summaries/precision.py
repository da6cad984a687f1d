"""How many replications, or forms, a stated Monte Carlo SE would take."""

import math

import numpy as np
import pandas as pd

from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.scales import get_measure

DEFAULT_TARGETS = frozendict(coverage=0.005, power=0.01, type_i_error=0.005)
"""The target SEs of a study without `simulate.target_mcse`. Only rates have a natural one."""
_TYPES = (
    dict.fromkeys(("study", "analysis", "method", "quantity", "measure"), "str")
    | dict.fromkeys(("target_mcse", "largest_mcse"), "float")
    | dict.fromkeys(("forms", "replications", "required_forms", "required_replications"), "Int64")
)
_LARGEST_COUNT = 10**15


def compute_required_replications(performance: pd.DataFrame, results: StudyResults) -> pd.DataFrame:
    """Return what it takes for each measure to reach its target SE in every condition.

    The SE falls with the root of the number of independent units. With several forms those are the
    forms, and more replications of each cannot remove the variance between forms.
    """
    records = []
    keys = ["study", "analysis", results.column("method"), "quantity"]
    for key, rows in performance.groupby(keys, sort=False, dropna=False):
        study = results.studies[str(key[0])]
        forms, replications = study["forms"], study["simulate"]["replications"]
        for measure, target in (study["simulate"].get("target_mcse") or DEFAULT_TARGETS).items():
            largest = np.fmax.reduce(get_measure(rows, measure, results)[1])
            if not largest > 0:
                continue
            unit_count = forms if forms > 1 else replications
            required = math.ceil(min(unit_count * min(largest / target, 1e9) ** 2, _LARGEST_COUNT))
            counts = (max(required, 2), replications) if forms > 1 else (1, max(required, 2))
            records.append((*key, measure, target, largest, forms, replications, *counts))
    return pd.DataFrame(records, columns=list(_TYPES)).astype(_TYPES)
