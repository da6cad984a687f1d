"""Generate each replication's data and analyse them, with a built-in or the user's function."""

from irtsim.study.analyses.analysis import Analysis, Cost, each_replicate
from irtsim.study.analyses.data import Condition, Data
from irtsim.study.analyses.registry import ANALYSES, check_options
from irtsim.study.analyses.result_conversion import Columns

__all__ = [
    "ANALYSES",
    "Analysis",
    "Columns",
    "Condition",
    "Cost",
    "Data",
    "check_options",
    "each_replicate",
]
