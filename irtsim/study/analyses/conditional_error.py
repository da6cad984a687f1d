"""The built-in analysis `conditional_error`: the errors of ability estimates, by true ability.

A bin stores its mean squared error and not the root. A tail bin has few persons, so the mean of
the replications' roots would be too small, by an amount that depends on the sample size.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import Annotated, Literal, NamedTuple, get_args

import numpy as np
from pydantic import AfterValidator, Field

from irtsim.arrays import Floats
from irtsim.errors import InputError
from irtsim.options import Real, one_or_more
from irtsim.study.analyses.analysis import Analysis, each_replicate
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.methods_text import MethodsContext
from irtsim.study.analyses.model_fitting import flag_unconverged
from irtsim.study.analyses.person_scores import (
    SCORING_COST,
    AbilityEstimates,
    PersonOptions,
    PersonScorer,
    check_group,
    describe_person_scores,
)
from irtsim.study.analyses.result_conversion import Flagged
from irtsim.study.performance_measures import ALPHA
from irtsim.study.text_formatting import join_with_and

MAX_BIN_EDGES = 19
_CRITICAL_VALUE = NormalDist().inv_cdf(1 - ALPHA / 2)
_Method = Literal["eap", "wle"]
BIN_STATISTICS = {
    "ability": "the persons' ability",
    "bias": "the scores' error",
    "mse": "the scores' squared error",
    "coverage": f"the proportion of {1 - ALPHA:.0%} intervals that cover",
    "persons": "the number of persons",
}


class AbilityBin(NamedTuple):
    """The true abilities from `lower` up to, but not including, `upper`."""

    lower: float
    upper: float

    def format_range(self) -> str:
        if self.lower == -math.inf:
            return f"below {self.upper:z.15g}"
        if self.upper == math.inf:
            return f"from {self.lower:z.15g} upward"
        return f"from {self.lower:z.15g} to {self.upper:z.15g}"

    def get_quantity_name(self, statistic: str) -> str:
        """Return such as "bias_from_-1_to_0". With its edges, only like bins are rivals."""
        return f"{statistic} {self.format_range()}".replace(" ", "_")


def make_bins(bin_edges: Sequence[float]) -> list[AbilityBin]:
    return [AbilityBin(*pair) for pair in pairwise([-math.inf, *bin_edges, math.inf])]


def _check_increasing(bin_edges: list[float]) -> list[float]:
    if any(upper - lower < 1e-9 for lower, upper in pairwise(bin_edges)):
        raise ValueError(f"must be increasing, but is {bin_edges}")
    return bin_edges


class ConditionalErrorOptions(PersonOptions):
    bin_edges: Annotated[
        list[Real],
        one_or_more(float),
        Field(min_length=1, max_length=MAX_BIN_EDGES),
        AfterValidator(_check_increasing),
    ] = Field([-2.0, -1.0, 0.0, 1.0, 2.0])
    """The true abilities that divide the bins. The first and last bins are unbounded."""
    methods: Annotated[list[_Method], one_or_more(str), Field(min_length=1)] = Field(["eap", "wle"])


def evaluate_conditional_error(
    data: Data,
    bin_edges: Sequence[float],
    methods: Sequence[str],
    item_parameters: str,
    group: str | None,
) -> dict[str, object]:
    """Return each method's errors over all evaluated persons, and in each bin of true ability."""
    scorer = PersonScorer(data, item_parameters, group)
    if not scorer.true_ability.size:
        raise InputError("no evaluated person has a response")
    results: dict[str, object] = {}
    for method in methods:
        try:
            estimates = scorer.estimate_abilities(method)
        except InputError as error:
            results[method] = error
            continue
        values = _summarise_errors(estimates, scorer.true_ability, bin_edges)
        results[method] = flag_unconverged(estimates.converged, values)
    return results | {"unscored_persons": scorer.unscored_count}


def _summarise_errors(
    estimates: AbilityEstimates, true_ability: Floats, bin_edges: Sequence[float]
) -> dict[str, object]:
    error = estimates.value - true_ability
    is_covered = np.abs(error) <= _CRITICAL_VALUE * estimates.se
    results: dict[str, object] = {
        "score_rmse": math.sqrt(error @ error / error.size),
        "score_coverage": float(is_covered.mean()),
    }
    person_values = {
        "ability": true_ability,
        "bias": error,
        "mse": error**2,
        "coverage": is_covered,
    }
    empty_bin = Flagged(None, "undefined", "No person's true ability is in this bin.")
    for ability_bin in make_bins(bin_edges):
        is_in_bin = (ability_bin.lower <= true_ability) & (true_ability < ability_bin.upper)
        results[ability_bin.get_quantity_name("persons")] = person_count = int(is_in_bin.sum())
        for statistic, values in person_values.items():
            mean = float(values[is_in_bin].mean()) if person_count else empty_bin
            results[ability_bin.get_quantity_name(statistic)] = mean
    return results


def label_bin_quantities(bin_edges: Sequence[float], **options: object) -> dict[str, str]:
    return {
        ability_bin.get_quantity_name(statistic): (
            f"{label} at true abilities {ability_bin.format_range()}"
        )
        for ability_bin in make_bins(bin_edges)
        for statistic, label in BIN_STATISTICS.items()
    }


def describe_conditional_error(
    context: MethodsContext,
    bin_edges: Sequence[float],
    methods: Sequence[str],
    item_parameters: str,
    group: str | None,
) -> Iterator[str]:
    yield "The estimand of each person's score was that person's true ability."
    yield from describe_person_scores(context, methods, item_parameters, group)
    errors = {
        "eap": "the posterior SD for EAP",
        "wle": "the inverse square root of the test information for WLE",
    }
    yield (
        f"A {1 - ALPHA:.0%} interval was the score plus or minus {_CRITICAL_VALUE:.2f} SEs, where "
        f"the SE was {join_with_and([errors[method] for method in methods])}."
    )
    yield (
        "Persons were divided at true abilities of "
        f"{join_with_and([f'{x:g}' for x in bin_edges])}. In "
        "each bin, the mean error, mean squared error and coverage were averaged over the data "
        "sets that had a person in it, and the RMSE is the root of that average squared error."
    )


CONDITIONAL_ERROR = Analysis(
    "conditional_error",
    each_replicate(evaluate_conditional_error),
    SCORING_COST,
    labels={
        "score_rmse": "each replication's RMSE over all persons' scores",
        "score_coverage": f"the proportion of all persons whose {1 - ALPHA:.0%} interval covers",
        "unscored_persons": "the number of persons left out for having no responses",
        "eap": "EAP",
        "wle": "WLE",
    },
    label_bins=label_bin_quantities,
    methods=describe_conditional_error,
    units={"score_rmse": "ability scale"},
    titles={
        ("score_rmse", "mean"): "RMSE of scores over all persons (ability scale)",
        ("score_coverage", "mean"): "Coverage of true ability over all persons",
    },
    headline=(("score_rmse", "mean"),),
    options=ConditionalErrorOptions,
    why_not=check_group,
    dropped_person_quantity="unscored_persons",
    method_names=get_args(_Method),
    estimate_fields={
        f"{statistic}_{side}_*": () for statistic in BIN_STATISTICS for side in ("below", "from")
    },
)
