"""The objective of a fit with several groups, or with fixed items (Bock and Zimowski, 1997).

The parameter table has one column for an anchor item, and one in each group for any other item.
A group of mean μ and SD σ sees standard normal abilities through slopes aσ and intercepts d + aμ.
So each group's E-step is an ordinary `Point`, and the chain rule combines their derivatives.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from irtsim.alignment import Indices
from irtsim.arrays import Floats, Mask
from irtsim.fit.grid import NormalGrid
from irtsim.fit.objective import RIDGE, Point, Preconditioner, Problem, build_item_solver
from irtsim.fit.parameter_table import SLOPE, ParameterTable
from irtsim.kernel import Family

MEAN, SD = 0, 1
"""The columns of a matrix of latent parameters, which has a row for each group."""


@dataclass(frozen=True, eq=False)
class GroupProblem:
    table: ParameterTable
    problems: tuple[Problem, ...]
    """Each group's patterns, on the items that it answered. Their tables have no priors."""
    columns: tuple[Indices, ...]
    """For each group, the columns of `table` that hold its items."""
    fixed_columns: Mask
    sources: Indices
    """For each cell of `table`, the index of its value in a position. That is the cell's own index,
    unless it is a copy of the same item's cell in an earlier group. `table` has copies as fixed."""

    @cached_property
    def has_reference_group(self) -> bool:
        """Whether the first group sets the scale, with mean 0 and SD 1. Otherwise items do."""
        return not self.fixed_columns.any()

    @cached_property
    def free_latent(self) -> slice:
        """The estimated entries of the flattened matrix of latent parameters."""
        return slice(2 if self.has_reference_group else 0, None)

    @cached_property
    def entries(self) -> list[Indices]:
        """For each group, the indices in a position of its cells, and then of its mean and SD."""
        cells = self.sources
        return [
            np.append(cells[:, columns], cells.size + 2 * group + np.array([MEAN, SD]))
            for group, columns in enumerate(self.columns)
        ]

    def split_position(self, position: Floats) -> tuple[Floats, Floats]:
        """Return the matrices of item parameters and of latent parameters, as views."""
        cells = self.table.is_fixed
        return position[: cells.size].reshape(cells.shape), position[cells.size :].reshape(-1, 2)

    def standardise_items(self, position: Floats, group: int) -> Floats:
        """Return a group's items on the scale where its abilities are standard normal."""
        values = position[self.entries[group]]
        standard = values[:-2].reshape(len(self.sources), -1)
        standard[self.table.intercept_rows] += values[-2] * standard[SLOPE]
        standard[SLOPE] *= values[-1]
        return standard

    def evaluate_groups(self, position: Floats, grids: Sequence[NormalGrid]) -> list[Point]:
        return [
            Point(problem, grid, self.standardise_items(position, group).ravel())
            for group, (problem, grid) in enumerate(zip(self.problems, grids, strict=True))
        ]


class GroupPoint:
    """The objective at one position: the table's values, and then each group's mean and SD.

    `points` holds each group's E-step at that position.
    """

    refresh_distance: ClassVar[float] = 0.01  # Its preconditioner costs as much as an E-step.

    def __init__(self, problem: GroupProblem, position: Floats, points: Sequence[Point]) -> None:
        self.problem = problem
        self.table = problem.table
        self.position = position
        self.points = points
        self.items = position[self.problem.sources]
        _, self.latent = self.problem.split_position(position)
        self.gradient = np.zeros(len(position))
        for group, point in enumerate(points):
            by_group = self.apply_chain_rule(point.gradient[:, None], group)
            self.gradient[self.problem.entries[group]] += by_group[:, 0]
        self.objective = self.loglik = sum(point.loglik for point in points)
        if self.table.priors:
            item_gradient, _ = self.problem.split_position(self.gradient)
            self.objective += self.table.add_prior_gradient(self.block, item_gradient)

    @property
    def block(self) -> Family:
        return self.table.build_form(self.items).blocks[0]

    @property
    def node_count(self) -> int:
        return max(point.node_count for point in self.points)

    def apply_chain_rule(self, derivatives: Floats, group: int) -> Floats:
        """Convert `derivatives`, whose rows are a group's standardised cells, to its `entries`."""
        slope = self.items[SLOPE, self.problem.columns[group]]
        by_row = derivatives.reshape(len(self.items), len(slope), -1)
        by_shift = by_row[self.table.intercept_rows].sum(axis=0)
        mean, sd = self.latent[group]
        converted = np.empty((len(derivatives) + 2, derivatives.shape[1]))
        converted[:-2] = derivatives
        converted[: len(slope)] = sd * by_row[SLOPE] + mean * by_shift
        converted[-2] = slope.dot(by_shift)
        converted[-1] = slope.dot(by_row[SLOPE])
        return converted

    def apply_step(self, step: Floats) -> GroupPoint:
        position = self.position + step
        grids = [point.grid for point in self.points]
        return GroupPoint(self.problem, position, self.problem.evaluate_groups(position, grids))

    def ensure_adequate_grid(self) -> GroupPoint:
        points = [point.ensure_adequate_grid() for point in self.points]
        if points == list(self.points):
            return self
        return GroupPoint(self.problem, self.position, points)

    def find_runaway_items(self) -> Mask:
        """Return the estimated columns that diverge in every group that has them."""
        is_identified = np.zeros(self.items.shape[1], bool)
        for point, columns in zip(self.points, self.problem.columns, strict=True):
            is_identified[columns] |= ~point.find_runaway_items()
        return ~(is_identified | self.problem.fixed_columns)

    @property
    def item_information(self) -> Floats:
        """As `Point.item_information`, for each column of the table."""
        return self._compute_complete_information()[0]

    def _compute_complete_information(self) -> tuple[Floats, Floats, Floats]:
        """Return the information if standardised abilities were known, in three blocks.

        They are (columns, rows, rows), (columns, rows, latent parameters), and the square block of
        the latent parameters.
        """
        row_count, column_count = self.items.shape
        of_items = np.zeros((column_count, row_count, row_count))
        cross = np.zeros((column_count, row_count, self.latent.size))
        of_latent = np.zeros((self.latent.size, self.latent.size))
        # A standardised column's derivatives by (mean, SD), divided by its slope.
        by_latent = np.zeros((row_count, 2))
        by_latent[self.table.intercept_rows, MEAN] = by_latent[SLOPE, SD] = 1.0
        by_cells = np.eye(row_count)
        for group, point in enumerate(self.points):
            columns, pair = self.problem.columns[group], slice(2 * group, 2 * group + 2)
            slope = self.items[SLOPE, columns]
            by_cells[self.table.intercept_rows, SLOPE] = self.latent[group, MEAN]
            by_cells[SLOPE, SLOPE] = self.latent[group, SD]
            information = point.item_information
            of_items[columns] += by_cells.T @ information @ by_cells
            with_latent = information @ by_latent
            cross[columns, :, pair] = by_cells.T @ with_latent * slope[:, None, None]
            of_latent[pair, pair] = by_latent.T @ (with_latent.T @ slope**2).T
        return of_items, cross, of_latent

    def build_preconditioner(self, is_constant: Mask) -> Preconditioner:
        """As `Point.build_preconditioner`, with an expansion for each group."""
        problem, table = self.problem, self.table
        is_held = is_constant[table.intercept_rows.start] | problem.fixed_columns
        information, cross, of_latent = self._compute_complete_information()
        self._merge_copies(information, cross)
        information += problem.problems[0].ridge
        if table.priors:
            table.add_prior_curvature(self.block, information, clip=True)
        solve_items = build_item_solver(information, table.ties, hold_ties=bool(is_held.any()))
        # Eliminate the items: a direction changes one latent parameter, and the items compensate.
        free = problem.free_latent
        cross = cross[:, :, free]
        cross[is_held] = 0.0
        compensations = solve_items(cross).T.reshape(-1, self.items.size)
        reduced = of_latent[free, free] - compensations @ cross.T.reshape(compensations.shape).T
        reduced += RIDGE * np.eye(len(reduced))
        latent_directions = np.hstack([-compensations, np.eye(self.latent.size)[free]])
        expansions = list(self._iterate_expansions(is_held))
        directions = np.array([*latent_directions, *(direction for direction, _ in expansions)])
        steps = np.array(
            [
                *np.linalg.solve(reduced, latent_directions),
                *(direction / divisor for direction, divisor in expansions),
            ]
        )

        def compute_step(gradient: Floats) -> Floats:
            step: Floats = directions.dot(gradient).dot(steps)
            item_step, _ = problem.split_position(step)
            item_gradient, _ = problem.split_position(gradient)
            right_sides = np.where(is_held, 0.0, item_gradient).T[:, :, None]
            item_step += solve_items(right_sides)[:, :, 0].T
            item_step[table.is_fixed] = 0.0
            return step

        return compute_step

    def _merge_copies(self, information: Floats, cross: Floats) -> None:
        """Move each copied cell's diagonal information to its source, in place.

        Its other entries are dropped, which keeps the matrix block diagonal and positive definite.
        """
        sources = self.problem.sources
        source_columns = sources % sources.shape[1]
        rows, columns = np.nonzero(source_columns != np.arange(sources.shape[1]))
        if len(rows):
            diagonal = source_columns[rows, columns], rows, rows
            np.add.at(information, diagonal, information[columns, rows, rows])
            information[columns, rows] = information[columns, :, rows] = cross[columns, rows] = 0.0

    def _iterate_expansions(self, is_held: Mask) -> Iterator[tuple[Floats, float]]:
        """Yield the directions that shift and stretch one group's abilities, with informations."""
        for group, point in enumerate(self.points):
            shift, stretch = np.zeros((2, len(self.position)))
            item_shift, latent_shift = self.problem.split_position(shift)
            item_stretch, latent_stretch = self.problem.split_position(stretch)
            if group or not self.problem.has_reference_group:
                latent_shift[group, MEAN] = latent_stretch[group, SD] = self.latent[group, SD]
            elif is_held.any():
                continue
            else:  # The items move instead, and the other groups compensate.
                item_shift[self.table.intercept_rows] = item_stretch[SLOPE] = self.items[SLOPE]
                latent_shift[1:, MEAN] = -1.0
                latent_stretch[1:] = -self.latent[1:]
            person_count = float(point.person_counts.sum())
            yield shift, person_count
            yield stretch, 2 * person_count
