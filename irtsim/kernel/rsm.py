"""The rating scale model (Andrich, 1978): partial-credit items with thresholds b_i + τ_k."""

from collections.abc import Collection

from irtsim.kernel.gpcm import PartialCredit
from irtsim.kernel.model import TIED, Model
from irtsim.references import ANDRICH_1978


class RatingScale(PartialCredit):
    name = "rsm"
    models = (
        Model("rsm", "RSM", 2, frozendict(slope=TIED, steps=TIED), "rating scale", ANDRICH_1978),
    )

    @classmethod
    def prose(cls, parameter_names: Collection[str]) -> str:
        return (
            "On a rating-scale item of slope a and location b, the log odds of category k against "
            "k − 1 were a(θ − b − τₖ) for a person of ability θ, with the same τₖ for all items."
        )
