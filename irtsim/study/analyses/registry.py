"""The analyses that a study can name. To add one, give it a file and a place in `ANALYSES`."""

from collections.abc import Mapping
from typing import Any

from irtsim.options import parse
from irtsim.study.analyses.classification import CLASSIFICATION
from irtsim.study.analyses.conditional_error import CONDITIONAL_ERROR
from irtsim.study.analyses.dif import DIF
from irtsim.study.analyses.group_difference import GROUP_DIFFERENCE
from irtsim.study.analyses.indices import INDICES
from irtsim.study.analyses.linking import LINKING
from irtsim.study.analyses.model_comparison import MODEL_COMPARISON
from irtsim.study.analyses.recovery import RECOVERY
from irtsim.study.analyses.scores import SCORES

ANALYSES = {
    analysis.name: analysis
    for analysis in (
        INDICES,
        SCORES,
        RECOVERY,
        DIF,
        GROUP_DIFFERENCE,
        CLASSIFICATION,
        CONDITIONAL_ERROR,
        MODEL_COMPARISON,
        LINKING,
    )
}


def is_r_function(name: str) -> bool:
    """Return whether `name`, of the form file:function, names a function in an R script."""
    return name.rpartition(":")[0].lower().endswith(".r")


def check_options(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """A built-in's options, with every default filled in."""
    return parse(ANALYSES[name].options, options, name).model_dump()
