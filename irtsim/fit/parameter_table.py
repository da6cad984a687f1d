"""The parameter table: which of a fit's item parameters are free, fixed or tied.

A fit holds its item parameters as a matrix of values with one column for each item. The rows are
the slope a, an intercept d_k = −a·b_k for each step, and the link of each declared parameter that
some item estimates. The table says which cells of that matrix are fixed, which rows are tied
across items, and which cells have a prior. The objective, the search and the covariance read only
the table, never a model's name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtsim.arrays import Floats, Mask
from irtsim.fit.mixed import ItemSet, MixedBlock
from irtsim.kernel import MIXED, TIED, Family, Forms, Model, Parameter, collect_parameters
from irtsim.kernel.parameter import Prior

SLOPE = 0
"""The row of the slopes."""


class PriorTerm(NamedTuple):
    """A prior on the cells `columns` of one row."""

    name: str
    row: int
    columns: NDArray[np.intp] | slice
    prior: Prior

    def get_values(self, block: Family) -> Floats:
        """Return the values that have this prior, from the table's items `block`."""
        values = block.slope[0] if self.row == SLOPE else block.first_parameters[self.name]
        return values[self.columns]


class Ties(NamedTuple):
    """A change of basis after which the first `row_count` rows are tied, and the others are not."""

    row_count: int
    row_order: list[int]
    """The table's row that each new row replaces."""
    basis: Floats | None
    """A column of values is `basis` times its new coordinates. None stands for the identity."""


@dataclass(frozen=True, eq=False)
class ParameterTable:
    item_sets: tuple[ItemSet, ...]
    """The items of each model."""
    parameters: tuple[Parameter, ...]
    """The declared parameters that have a row, in the order of the rows."""
    is_fixed: Mask
    """Rows by items. The intercepts after an item's last step are fixed, at a value that makes
    their categories impossible. A fixed declared parameter has its default."""
    priors: tuple[PriorTerm, ...]
    ties: Ties | None

    @classmethod
    def from_item_sets(
        cls,
        item_sets: Sequence[ItemSet],
        step_counts: NDArray[np.intp],
        priors: Mapping[str, Prior],
    ) -> ParameterTable:
        """Build the table for items with `step_counts` steps. `priors` overrides the defaults.

        A prior named "slope" applies to slopes that are not tied.
        """
        parameters = tuple(
            parameter
            for parameter in collect_parameters(item_set.family for item_set in item_sets)
            if any(item_set.model.has_parameter(parameter.name) for item_set in item_sets)
        )
        n_steps = int(step_counts.max(initial=1))
        is_fixed = np.arange(1 + n_steps + len(parameters))[:, None] > step_counts
        prior_terms = []
        if "slope" in priors and not item_sets[0].model.common_slope:
            prior_terms.append(PriorTerm("slope", SLOPE, slice(None), priors["slope"]))
        for row, parameter in enumerate(parameters, start=1 + n_steps):
            prior = priors.get(parameter.name, parameter.prior)
            for _, model, columns in item_sets:
                if model.has_parameter(parameter.name):
                    is_fixed[row, columns] = False
                    # A tied parameter is one parameter, so its prior counts once.
                    is_tied = model.get_constraint(parameter.name) is TIED
                    cells = slice(1) if is_tied else columns
                    prior_terms.append(PriorTerm(parameter.name, row, cells, prior))
        ties = _find_ties(item_sets[0].model, n_steps, parameters)
        return cls(tuple(item_sets), parameters, is_fixed, tuple(prior_terms), ties)

    @cached_property
    def model(self) -> Model:
        return self.item_sets[0].model if len(self.item_sets) == 1 else MIXED

    @cached_property
    def n_steps(self) -> int:
        return len(self.is_fixed) - 1 - len(self.parameters)

    @cached_property
    def intercept_rows(self) -> slice:
        return slice(1, 1 + self.n_steps)

    @cached_property
    def parameter_rows(self) -> dict[str, int]:
        """The row of each declared parameter that has one."""
        rows = enumerate(self.parameters, start=1 + self.n_steps)
        return {parameter.name: row for row, parameter in rows}

    @cached_property
    def untied_parameter_rows(self) -> list[int]:
        """The rows of the declared parameters that have a value for each item."""
        tied_rows = self.ties.row_order[: self.ties.row_count] if self.ties else []
        return [row for row in self.parameter_rows.values() if row not in tied_rows]

    @cached_property
    def derivative_rows(self) -> slice | list[int]:
        """The rows of `Family.log_odds_slopes` that match the table's rows after the slope."""
        names = list(self._default_parameters)
        rows = [*range(self.n_steps)]
        rows += [self.n_steps + names.index(parameter.name) for parameter in self.parameters]
        return slice(len(rows)) if rows == [*range(len(rows))] else rows

    @property
    def has_sufficient_sum_score(self) -> bool:
        """Whether complete patterns with equal sum scores have equal posteriors."""
        if not self.model.common_slope or self.parameters:
            return False
        shape = (1, self.is_fixed.shape[1])
        arrays = np.empty(shape), np.empty((*shape, self.n_steps)), self._default_parameters
        return self.item_sets[0].family(*arrays).has_sufficient_total

    def build_form(self, values: Floats) -> Forms:
        """Return the items that have the matrix `values`, as one block."""
        slope = values[SLOPE] + 1e-150  # A slope of 0 would have no thresholds.
        thresholds = values[self.intercept_rows] / -slope
        parameters = self._default_parameters
        for row, parameter in enumerate(self.parameters, start=1 + self.n_steps):
            parameters |= {parameter.name: parameter.link.invert(values[row : row + 1])}
            if len(self.item_sets) > 1:
                parameters[parameter.name][:, self.is_fixed[row]] = parameter.default
        arrays = slope[None], thresholds.T[None], parameters
        if len(self.item_sets) > 1:
            return Forms((MixedBlock(*arrays, item_sets=self.item_sets),))
        return Forms((self.item_sets[0].family(*arrays),))

    def select_columns(self, columns: NDArray[np.intp]) -> ParameterTable:
        """Return the table of the items `columns`, with the same rows and no priors."""
        item_sets = self.item_sets
        if len(item_sets) > 1:
            indices = np.arange(self.is_fixed.shape[1])
            item_sets = tuple(
                ItemSet(family, model, np.flatnonzero(np.isin(columns, indices[set_columns])))
                for family, model, set_columns in item_sets
            )
        return replace(self, item_sets=item_sets, is_fixed=self.is_fixed[:, columns], priors=())

    def remove_priors(self, cells: Mask) -> ParameterTable:
        """Return the table without any prior on `cells`, which is broadcast to rows by items."""
        is_kept = ~np.broadcast_to(cells, self.is_fixed.shape)
        indices = np.arange(self.is_fixed.shape[1])
        terms = (
            term._replace(columns=indices[term.columns][is_kept[term.row, term.columns]])
            for term in self.priors
        )
        return replace(self, priors=tuple(terms))

    def fix_cells(self, cells: Mask) -> ParameterTable:
        """Return the table in which `cells` are fixed, and have no prior."""
        return replace(self.remove_priors(cells), is_fixed=self.is_fixed | cells)

    def add_prior_gradient(self, block: Family, gradient: Floats) -> float:
        """Add the gradient of the log priors at the items `block`, and return their sum."""
        total = 0.0
        for term in self.priors:
            log_density, term_gradient = term.prior.evaluate_log_density(term.get_values(block))
            total += log_density
            gradient[term.row, term.columns] += term_gradient
        return total

    def add_prior_curvature(self, block: Family, information: Floats, *, clip: bool) -> None:
        """Add minus the Hessian of the log priors to `information`: (items, rows, rows).

        A lognormal prior is log-convex in its tail. `clip` omits such terms, so that `information`
        stays positive definite.
        """
        for term in self.priors:
            curvature = term.prior.compute_curvature(term.get_values(block))
            if clip and term.row == SLOPE:
                curvature = np.maximum(curvature, 0.0)
            information[term.columns, term.row, term.row] += curvature

    def count_parameters(self, fixed_items: Mask) -> int:
        """Return the number of free parameters, if the items `fixed_items` are not estimated."""
        is_estimated = ~self.mask_constant_cells(fixed_items)
        if self.ties:
            is_estimated[self.ties.row_order[: self.ties.row_count], 1:] = False
        return int(is_estimated.sum())

    def mask_constant_cells(self, frozen_items: Mask) -> Mask:
        """Return the cells that a search must not change: the fixed ones, those of `frozen_items`,
        and those that are tied to them."""
        is_constant: Mask = self.is_fixed | frozen_items
        if self.ties and frozen_items.any():
            is_constant[self.ties.row_order[: self.ties.row_count]] = True
        return is_constant

    def apply_ties(self, values: Floats) -> Floats:
        """Return the matrix `values` with each tied row replaced by its mean."""
        if self.ties is None or self.ties.row_count == self.model.common_slope:
            return values  # A fit starts from equal slopes in any case.
        basis = np.eye(len(values)) if self.ties.basis is None else self.ties.basis
        coordinates = np.linalg.solve(basis, values)
        tied_rows = coordinates[: self.ties.row_count]
        tied_rows[:] = tied_rows.mean(axis=1, keepdims=True)
        return np.asarray(basis @ coordinates)

    @cached_property
    def _default_parameters(self) -> frozendict[str, Floats]:
        """Every declared parameter of the items' families, at its default."""
        parameters = collect_parameters(item_set.family for item_set in self.item_sets)
        shape = (1, self.is_fixed.shape[1])
        return frozendict(
            {parameter.name: np.full(shape, parameter.default) for parameter in parameters}
        )


def _find_ties(model: Model, n_steps: int, parameters: Sequence[Parameter]) -> Ties | None:
    """Under tied steps, the first intercept stays free, and its differences from the rest tie."""
    is_tied = [model.common_slope, False, *[model.common_steps] * (n_steps - 1)]
    is_tied += [model.get_constraint(parameter.name) is TIED for parameter in parameters]
    if not any(is_tied):
        return None
    rows = list(range(len(is_tied)))
    row_order = sorted(rows, key=lambda row: not is_tied[row])
    if row_order == rows:
        return Ties(sum(is_tied), row_order, None)
    basis = np.eye(len(rows))
    if model.common_steps:
        basis[1 : 1 + n_steps, 1] = 1.0
    return Ties(sum(is_tied), row_order, basis[:, row_order])
