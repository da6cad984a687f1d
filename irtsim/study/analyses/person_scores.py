"""The persons' scores on the generating scale, for the analyses that compare them with ability."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from irtsim import references
from irtsim.arrays import Floats, Mask
from irtsim.fit.scores import Scores, score_responses
from irtsim.options import Options, suggest_name
from irtsim.study.analyses.analysis import AnalysisContext, Cost
from irtsim.study.analyses.data import Data
from irtsim.study.analyses.methods_text import MethodsContext, describe_fit
from irtsim.study.analyses.model_fitting import fit_generating_model
from irtsim.study.analyses.scale_link import compute_unit, get_ability_moments
from irtsim.study.text_formatting import join_with_and

SCORING_COST = Cost(1e-2, 2e-6, 6e-7)
"""The cost of fitting one data set and scoring its persons."""


class PersonOptions(Options):
    item_parameters: Literal["estimated", "known"] = "estimated"
    """Whether scores come from a fit to each data set, or from the generating parameters."""
    group: str | None = None
    """The group whose persons are evaluated. By default, all. A fit always uses all."""


class AbilityEstimates(NamedTuple):
    """One kind of score, for each evaluated person."""

    value: Floats
    se: Floats
    converged: bool


class PersonScorer:
    """Scores the evaluated persons of one data set: those of `group` who have a response."""

    def __init__(self, data: Data, item_parameters: str, group: str | None) -> None:
        self._data, self._has_known_items = data, item_parameters == "known"
        is_member = np.ones(len(data.theta), bool) if group is None else data.group == group
        self.is_evaluated: Mask = is_member & ~np.isnan(data.responses).all(axis=1)
        self.unscored_count = int(is_member.sum() - self.is_evaluated.sum())
        self.true_ability: Floats = data.theta[self.is_evaluated]

    def estimate_abilities(self, method: str) -> AbilityEstimates:
        """`method` is "eap" or "wle". Raise `InputError` if the model cannot be fitted."""
        scores, origin, unit, converged = self._linked_scores
        value, se = (scores.eap, scores.eap_sd) if method == "eap" else (scores.wle, scores.wle_se)
        rows = self.is_evaluated
        return AbilityEstimates(origin + unit * value[rows], unit * se[rows], converged)

    @cached_property
    def _linked_scores(self) -> tuple[Scores, float, float, bool]:
        """The scores, the origin and unit of their scale, and whether their fit converged."""
        data = self._data
        mean, sd = get_ability_moments(data)
        if self._has_known_items:
            scores = score_responses(
                data.responses, data.items, mean=mean, variance=sd**2, lowest_code=0
            )
            return scores, 0.0, 1.0, True
        fit = fit_generating_model(data)
        return fit, mean, compute_unit(data, data.model, sd, fit.latent_variance), fit.converged


def check_group(situation: AnalysisContext, group: str | None, **options: object) -> str | None:
    """Return why the option `group` cannot be used, or None."""
    names = situation.scenario.groups
    if group is None or group in names:
        return None
    return f"has group: {group}, which is not one of `groups`; {suggest_name(group, names)}"


def describe_person_scores(
    context: MethodsContext, methods: Sequence[str], item_parameters: str, group: str | None
) -> Iterator[str]:
    """Yield the Methods text on how the EAP and WLE among `methods` were computed, and for whom."""
    design, citations = context
    has_groups, scores = any(design.scenario.groups), []
    if "eap" in methods:
        scores.append(f"{citations.abbreviate(references.EAP)} score")
    if "wle" in methods:
        scores.append(citations.abbreviate(references.WLE))
    if scores and item_parameters == "known":
        yield f"The generating item parameters gave each person's {join_with_and(scores)}."
        if any(design.scenario.dif):
            yield "These parameters did not include any DIF."
        if "eap" in methods:
            population = "ability in all groups together" if has_groups else "ability"
            yield f"EAP's prior was normal, with the true mean and variance of {population}."
    elif scores:
        yield from describe_fit(context)
        yield (
            f"That fit gave each person's {join_with_and(scores)}. "
            "Scores were rescaled with the true "
            "mean of ability, and with its true SD or, for a model with a common slope, that slope."
        )
        if has_groups:
            yield "The fit ignored the groups, so that mean and SD are those of all persons."
    if group is not None:
        yield f"Only the persons in the group {group} were evaluated."
    if design.scenario.has_missing_responses:
        yield "A person with no responses was left out, and counted."
