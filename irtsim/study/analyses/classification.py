"""The built-in analysis `classification`: pass-fail decisions against true ability."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field

from irtsim.arrays import Floats, Mask
from irtsim.errors import InputError
from irtsim.estimate import Estimate
from irtsim.items import ItemBank
from irtsim.options import Real, one_or_more
from irtsim.study.analyses.analysis import Analysis, each_replicate
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.methods_text import MethodsContext
from irtsim.study.analyses.model_fitting import flag_unconverged
from irtsim.study.analyses.person_scores import (
    SCORING_COST,
    PersonOptions,
    PersonScorer,
    check_group,
    describe_person_scores,
)
from irtsim.study.analyses.result_conversion import Flagged

_Method = Literal["sum", "eap", "wle"]
_TIE_TOLERANCE = 1e-6
"""On a symmetric test many scores equal the cut, and rounding error must not decide their side."""


class ClassificationOptions(PersonOptions):
    cut_score: Real = 0.0
    """The lowest passing ability."""
    methods: Annotated[list[_Method], one_or_more(str), Field(min_length=1)] = Field(
        ["sum", "eap", "wle"]
    )


def evaluate_classification(
    data: Data, cut_score: float, methods: Sequence[str], item_parameters: str, group: str | None
) -> dict[str, object]:
    """Compare each method's decisions with whether true ability is at least `cut_score`."""
    scorer = PersonScorer(data, item_parameters, group)
    should_pass = scorer.true_ability >= cut_score
    results: dict[str, object] = {}
    for method in methods:
        if method == "sum":
            # A missing response drops out of both the total and its cut.
            residuals = data.responses - _compute_expected_scores(data.items, cut_score)
            margins, converged = np.nansum(residuals[scorer.is_evaluated], axis=1), True
        else:
            try:
                estimates = scorer.estimate_abilities(method)
            except InputError as error:
                results[method] = error
                continue
            margins, converged = estimates.value - cut_score, estimates.converged
        rates = _compute_rates(margins >= -_TIE_TOLERANCE, should_pass)
        results[method] = flag_unconverged(converged, rates)
    return results | {"unclassified_persons": scorer.unscored_count}


def _compute_expected_scores(items: ItemBank, ability: float) -> Floats:
    expected = np.empty(len(items))
    for block, columns in zip(items.forms.blocks, items.forms.columns, strict=True):
        expected[columns] = block.compute_expected_scores(np.array([ability]))[0]
    return expected


def _compute_rates(passes: Mask, should_pass: Mask) -> dict[str, object]:
    if not passes.size:
        raise InputError("no evaluated person has a response")
    is_correct = passes == should_pass
    rates: dict[str, object] = {"accuracy": float(is_correct.mean())}
    for name, is_counted in (("sensitivity", should_pass), ("specificity", ~should_pass)):
        if is_counted.any():
            rates[name] = float(is_correct[is_counted].mean())
        else:
            message = "All true abilities are on one side of cut_score."
            rates[name] = Flagged(None, "undefined", message)
    return rates | {"pass_rate": Estimate(float(passes.mean()), truth=float(should_pass.mean()))}


def describe_classification(
    context: MethodsContext,
    cut_score: float,
    methods: Sequence[str],
    item_parameters: str,
    group: str | None,
) -> Iterator[str]:
    yield f"A person truly passed if their ability was at least the cut score, {cut_score:g}."
    yield from describe_person_scores(context, methods, item_parameters, group)
    if set(methods) != {"sum"}:
        yield "An ability estimate passed if it was at least the cut score."
    if "sum" in methods:
        has_missing = context.design.scenario.has_missing_responses
        items = " of the items that the person answered" if has_missing else ""
        yield (
            "A sum score passed if it was at least the expected sum score at the cut score, under "
            f"the generating parameters{items}."
        )
    yield (
        "Accuracy was the proportion of correct decisions; sensitivity was that proportion among "
        "the persons who truly passed, and specificity among the others. Each was computed in each "
        "data set that had such persons, and averaged. The pass rate's true value was the "
        "proportion of the sample that truly passed."
    )


CLASSIFICATION = Analysis(
    "classification",
    each_replicate(evaluate_classification),
    SCORING_COST,
    labels={
        "accuracy": "the proportion of correct pass-fail decisions",
        "sensitivity": "the pass rate of persons at or above the cut score",
        "specificity": "the failure rate of persons below the cut score",
        "pass_rate": "the pass rate",
        "unclassified_persons": "the number of persons left out for having no responses",
        "sum": "Sum score",
        "eap": "EAP",
        "wle": "WLE",
    },
    methods=describe_classification,
    titles={
        ("accuracy", "mean"): "Classification accuracy",
        ("sensitivity", "mean"): "Sensitivity of pass-fail decisions",
        ("specificity", "mean"): "Specificity of pass-fail decisions",
    },
    headline=tuple((name, "mean") for name in ("accuracy", "sensitivity", "specificity")),
    options=ClassificationOptions,
    why_not=check_group,
    dropped_person_quantity="unclassified_persons",
    method_names=get_args(_Method),
    estimate_fields={"pass_rate": ("truth",)},
)
