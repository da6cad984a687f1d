"""mirt's columns a1, b1, b2, ..., c, which two different models write.

With `rsm` and `gpcmIRT`, the kth adjacent-category logit is a1·(θ − bk) + c. With `grsm` and
`grsmIRT`, the kth cumulative logit is a1·(θ + bk + c). Both were checked against mirt 1.46.1's
`probtrace`. In each, c is an easiness.
"""

import numpy as np

from irtsim.arrays import Floats
from irtsim.io.item_table import ItemTable
from irtsim.io.steps import Steps


def read_rating_scale_steps(items: ItemTable, slope: Floats, family: str | None) -> Steps:
    """`family` is the argument of `read_items`."""
    steps, easiness = items.parse_columns("thresholds"), items.parse_column("easiness")
    step_counts = (~np.isnan(steps)).sum(axis=1)
    items.check_values((step_counts == 0) | ~np.isnan(easiness), "easiness")
    items.check_values(
        (step_counts > 1) | (np.nan_to_num(easiness) == 0),
        "easiness",
        "on a dichotomous item, that may be guessing or an easiness; use the headings a, b, c for "
        "a 3PL table",
    )
    scale_steps = steps[step_counts > 1]
    could_be_graded = len(scale_steps) > 0 and not (np.diff(scale_steps) >= 0).any()
    if could_be_graded and family is None:
        raise items.table.make_error(
            "mirt's graded and partial credit rating scales have the same columns. Give family as "
            "grm for itemtype grsm, rsm for rsm, or gpcm for gpcmIRT (on the command line, "
            "--family)"
        )
    headings = items.format_role("thresholds")
    if could_be_graded and family == "grm":
        return Steps(-(steps + easiness[:, None]), f"-(({headings}) + c)", ["grm"] * len(items))
    thresholds = steps - (easiness / slope)[:, None]
    is_one_scale = len(items) > 1 and (steps == steps[0]).all() and family != "gpcm"
    families: list[str | None] = ["rsm" if is_one_scale else "gpcm"] * len(items)
    return Steps(thresholds, f"({headings}) - c / a1", families)
