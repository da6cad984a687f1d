"""Transfers the weights of many abilities to a few lattice nodes, for smooth integrands.

Each draw's weight is split among its nearest nodes by their Lagrange polynomials. A sum over the
nodes then equals the sum, over the draws, of the integrand's local interpolant. Some of the new
weights can be negative.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from irtsim.arrays import Floats


class Lattice(NamedTuple):
    """Equally spaced nodes. With `reach`, the spacing grows beyond that far from `centre`."""

    spacing: float
    centre: float
    reach: float | None

    @classmethod
    def from_span(
        cls, fineness: float, slope: float, low: float, high: float, *, is_bounded: bool
    ) -> Lattice:
        """Return nodes about `fineness`/`slope` apart, and sparser in the tails if `is_bounded`."""
        centre, reach = (low + high) / 2, (high - low) / 2 + 2.0
        return cls(fineness / (slope + 2 / reach), centre, reach if is_bounded else None)

    def to_position(self, theta: Floats) -> Floats:
        u = np.subtract(theta, self.centre, order="C")
        if self.reach is None:
            u *= 1 / self.spacing
        else:
            u *= 1 / self.reach
            np.arcsinh(u, out=u)
            u *= self.reach / self.spacing
        return u

    def to_ability(self, position: Floats) -> Floats:
        u = position * self.spacing
        return self.centre + (u if self.reach is None else self.reach * np.sinh(u / self.reach))


def regrid(
    theta: Floats, weights: Floats, lattice: Lattice, order: int
) -> tuple[Floats, Floats] | None:
    """Shared nodes, and weights of shape (rows, nodes), for draws of shape (rows, draws).

    None if the lattice would have no fewer nodes than a row has draws.
    """
    # Transpose, so that consecutive `np.add.at` updates write to different indices.
    offset = lattice.to_position(theta.T)
    cell = np.floor(offset)
    first = cell.min()
    n_rows, n_cells = len(theta), int(cell.max() - first) + 1
    if n_cells + order >= theta.shape[1]:
        return None
    offset -= cell
    cell += n_cells * np.arange(n_rows) - first
    index = cell.astype(np.intp).ravel()

    moments = np.zeros((order, n_rows * n_cells))
    # Reuse the buffer of `cell`, which is no longer needed and is still in the CPU cache.
    term = cell
    term.T[:] = weights
    for power, moment in enumerate(moments):
        if power:
            term *= offset
        np.add.at(moment, index, term.ravel())

    merged = np.zeros((n_rows, n_cells + order - 1))
    for shift, shares in enumerate(_compute_lagrange_basis(order) @ moments):
        merged[:, shift : shift + n_cells] += shares.reshape(n_rows, n_cells)
    return lattice.to_ability(first - (order // 2 - 1) + np.arange(merged.shape[1])), merged


@cache
def _compute_lagrange_basis(order: int) -> Floats:
    """Coefficients, by rising power, of the Lagrange basis on nodes centred on the cell [0, 1]."""
    nodes = np.arange(order) - (order // 2 - 1.0)
    others = [np.delete(nodes, index) for index in range(order)]
    return np.array(
        [
            np.poly(other_nodes)[::-1] / np.prod(node - other_nodes)
            for node, other_nodes in zip(nodes, others, strict=True)
        ]
    )
