"""One form's test information at many abilities, by piecewise polynomial interpolation."""

import numpy as np

from irtsim.arrays import Floats, iter_blocks
from irtsim.kernel import Forms, InformationEvaluator

# On cells of width 0.05/a, 7 points give J to relative rounding error, in the tails too.
_POINTS, _FINENESS = 7, 0.05
_CHEBYSHEV = np.polynomial.chebyshev.chebpts1(_POINTS) / 2
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_CHEBYSHEV))
_BLOCK = 16_384
_MIN_INFORMATION = 1e-200


def compute_information(theta: Floats, form: Forms) -> Floats:
    """Return the test information at each ability in `theta`."""
    values = _interpolate_information(theta, form)
    return (
        np.asarray(InformationEvaluator(form, theta).information()[0]) if values is None else values
    )


def interpolate_log_information(theta: Floats, form: Forms) -> Floats:
    """Return the log test information at each ability in `theta`, without underflow."""
    values = _interpolate_information(theta, form)
    return np.asarray(
        InformationEvaluator(form, theta).log_information()[0] if values is None else np.log(values)
    )


def _interpolate_information(theta: Floats, form: Forms) -> Floats | None:
    """Return None if direct evaluation is faster, or if the information is close to underflow."""
    low, cells_per_unit = float(theta.min()), form.steepest / _FINENESS
    span = (float(theta.max()) - low) * cells_per_unit
    if form.n_terms <= _POINTS or not 1 < span < len(theta) / (2 * _POINTS):
        return None
    knots = low + np.add.outer(_CHEBYSHEV, np.arange(round(span) + 1)) / cells_per_unit
    knot_values = InformationEvaluator(form, knots.ravel()).information().reshape(knots.shape)
    if knot_values.min() < _MIN_INFORMATION:
        return None
    # Differences within a cell are small, so the ill-conditioned monomial basis loses no digits.
    coefficients = _TO_COEFFICIENTS @ (knot_values - knot_values[_POINTS // 2])
    coefficients[-1] += knot_values[_POINTS // 2]
    values = np.empty(len(theta))
    for part in iter_blocks(len(theta), _BLOCK):
        offset = (theta[part] - low) * cells_per_unit
        nearest = np.rint(offset)
        offset -= nearest
        cell = nearest.astype(np.intp)
        value = coefficients[0].take(cell, out=values[part], mode="clip")
        for row in coefficients[1:]:
            value *= offset
            value += row.take(cell, mode="clip")
    return values
