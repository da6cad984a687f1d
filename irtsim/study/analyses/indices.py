"""The built-in analysis `indices`: the three reliability indices of each sample of abilities."""

from typing import TYPE_CHECKING

import numpy as np

from irtsim.reliability import METRICS, compute_population_indices, compute_sample_indices
from irtsim.study.analyses.analysis import Analysis, AnalysisContext, Cost
from irtsim.study.analyses.data import Condition
from irtsim.study.analyses.methods_text import describe_indices
from irtsim.study.analyses.result_conversion import NOT_FINITE_MESSAGE, Columns

if TYPE_CHECKING:
    from irtsim.arrays import Floats
    from irtsim.items import ItemBank
    from irtsim.populations import Population

QUANTITIES = np.array(["rho_tilde", "rho_psd", "rho_bar"], dtype=object)
STATUSES = np.array(["ok", "missing", "undefined"], dtype=object)
MESSAGES = np.array([None, NOT_FINITE_MESSAGE, "E[1/J] diverges in this population."], dtype=object)


def analyse_indices(condition: Condition, replicates: range) -> Columns:
    """Return each sample's indices, with the generating population's as truth.

    No responses are drawn. Where E[1/J] diverges a sample still has a finite rho_bar, but it
    estimates nothing, so it is left out.
    """
    is_fixed_form = condition.calibration.generator is None
    estimate, truth, diverges = (
        _compute_for_fixed_form if is_fixed_form else _compute_for_random_forms
    )(condition, replicates)
    status_codes = np.where(np.isfinite(estimate), 0, 1)
    status_codes[diverges, -1] = 2
    estimate[diverges, -1] = truth[diverges, -1] = np.nan
    return {
        "replicate": np.repeat(np.arange(replicates.start, replicates.stop), QUANTITIES.size),
        "method": np.full(estimate.size, None),
        "index": np.full(estimate.size, np.nan),
        "quantity": np.tile(QUANTITIES, len(replicates)),
        "estimate": estimate.ravel(),
        "truth": truth.ravel(),
        **{name: np.full(estimate.size, np.nan) for name in ("se", "p_value", "lower", "upper")},
        "status": STATUSES[status_codes.ravel()],
        "message": MESSAGES[status_codes.ravel()],
        "missing_parts": np.full(estimate.size, np.nan),
        "warning": np.full(estimate.size, None),
    }


def _compute_for_fixed_form(
    condition: Condition, replicates: range
) -> tuple[Floats, Floats, list[bool]]:
    items, population = condition.calibration.items, condition.population
    # Whole blocks, so that not even rounding depends on which replicates were asked for.
    blocks = [
        np.column_stack(compute_sample_indices(block.theta, items))[rows]
        for block, rows in condition.draw_ability_blocks(replicates)
    ]
    truth = np.array(compute_population_indices(population, items), dtype=float)
    n = len(replicates)
    return (
        np.concatenate(blocks),
        np.tile(truth, (n, 1)),
        [_has_divergent_msem(population, items)] * n,
    )


def _compute_for_random_forms(
    condition: Condition, replicates: range
) -> tuple[Floats, Floats, list[bool]]:
    estimate, truth, diverges = [], [], []
    for data in condition.generate_datasets(replicates):
        estimate.append(compute_sample_indices(data.theta, data.items))
        truth.append(compute_population_indices(data.population, data.items))
        diverges.append(_has_divergent_msem(data.population, data.items))
    return np.array(estimate, dtype=float), np.array(truth, dtype=float), diverges


def _has_divergent_msem(population: Population, items: ItemBank) -> bool:
    limits = METRICS["msem"].find_divergence_scales(items.forms, population.tail_rates)
    return limits is not None and bool(limits[0] <= 1)


def _get_refusal_reason(situation: AnalysisContext) -> str | None:
    scenario = situation.scenario
    if not (situation.has_generate or scenario.groups or scenario.has_missing_responses):
        return None
    return (
        "draws no responses, so it would not see groups, missing or generate. Leave it out: "
        "the table data_reliability says what they do to reliability"
    )


INDICES = Analysis(
    "indices",
    analyse_indices,
    Cost(5e-6, 6e-8, 0.0),
    labels={
        "rho_tilde": "the sample's mean-information reliability",
        "rho_psd": "the sample's pointwise reliability",
        "rho_bar": "the sample's MSEM-based reliability",
    },
    methods=describe_indices,
    why_not=_get_refusal_reason,
    estimate_fields=dict.fromkeys(QUANTITIES, ("truth",)),
    reliabilities=tuple(QUANTITIES),
)
