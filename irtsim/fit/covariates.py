"""The predictors of a latent regression, checked, and in the form that the search uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irtsim.alignment import summarise_labels
from irtsim.arrays import Floats, Mask, reject_missing_codes
from irtsim.errors import InputError
from irtsim.items.names import get_column_names
from irtsim.limits import MAX_COVARIATES, check_limit


@dataclass(frozen=True)
class Covariates:
    names: tuple[str, ...]
    values: Floats
    """The centred columns @ `basis`, which are uncorrelated and have variance 1."""
    basis: Floats
    centre: Floats
    """The columns' means @ `basis`."""
    levels: tuple[tuple[str, ...] | None, ...]
    """The levels of each column of the table that holds text, and None for a numeric column."""
    headings: tuple[str, ...]

    @classmethod
    def from_table(cls, table: Any, responded: Mask) -> Covariates:
        """Validate and orthonormalise `table`, over the persons who `responded` to some item."""
        headings, columns = _read_columns(table, len(responded))
        encoded, levels = [], []
        for heading, column in zip(headings, columns, strict=True):
            column_levels, indicators = _encode_column(heading, column)
            levels.append(column_levels)
            encoded += indicators
        check_limit("the number of covariates", len(encoded), MAX_COVARIATES)
        names = tuple(name for name, _ in encoded)
        x = np.array([values for _, values in encoded]).T
        means = x[responded].mean(axis=0)
        centred = x - means
        r = np.asarray(np.linalg.qr(centred[responded] / np.sqrt(responded.sum()), mode="r"))
        diagonal = np.pad(r.diagonal(), (0, len(names) - len(r)))
        is_independent = np.abs(diagonal) > 1e-8 * np.sqrt((x**2).mean(axis=0))
        if not is_independent.all():
            raise InputError(
                f"covariates: {names[is_independent.argmin()]} is constant, or follows from the "
                "columns before it. Leave it out: the model needs no intercept"
            )
        basis = np.linalg.inv(r)
        return cls(names, centred @ basis, basis, means @ basis, tuple(levels), tuple(headings))

    def convert_table(self, table: Any, person_count: int) -> Floats:
        """Return `values` for the new persons in `table`, which must have the same columns."""
        headings, columns = _read_columns(table, person_count)
        if sorted(headings) != sorted(self.headings):
            raise InputError(
                f"covariates has the columns {summarise_labels(headings)}, but the fit had "
                f"{summarise_labels(self.headings)}"
            )
        encoded = []
        for heading, levels in zip(self.headings, self.levels, strict=True):
            new_levels, indicators = _encode_column(heading, columns[headings.index(heading)])
            if levels is None and new_levels is None:
                encoded.append(indicators[0][1])
            elif levels and new_levels and set(new_levels) <= set(levels):
                texts = np.asarray(columns[headings.index(heading)]).astype(str)
                encoded += [(texts == level).astype(float) for level in levels[1:]]
            else:
                expected = summarise_labels(levels) if levels else "numbers"
                raise InputError(f"covariates: {heading} must hold {expected}, as in the fit")
        return np.asarray(np.array(encoded).T @ self.basis - self.centre)


def _read_columns(table: Any, person_count: int) -> tuple[Sequence[str], Any]:
    """Return the headings and the columns of `table`."""
    matrix = np.asarray(table)
    if matrix.ndim not in (1, 2) or len(matrix) != person_count or not matrix.size:
        raise InputError(
            f"covariates needs a row for each of {person_count:,} persons, not shape {matrix.shape}"
        )
    columns: Any = matrix.reshape(len(matrix), -1).T
    if hasattr(table, "iloc"):  # Each column has its own type, which may be categorical.
        columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
    headings = get_column_names(table) or [f"x{i}" for i in range(1, len(columns) + 1)]
    if matrix.ndim == 1 and (series_name := getattr(table, "name", None)):
        headings = [str(series_name)]
    return headings, columns


def _encode_column(
    name: str, column: Any
) -> tuple[tuple[str, ...] | None, list[tuple[str, Floats]]]:
    """Return the levels of text, with an indicator for each but the first, or None and the numbers.

    The levels of text are in order of appearance, and those of a categorical in its own order.
    """
    declared_levels = list(map(str, getattr(getattr(column, "dtype", None), "categories", ())))
    column = np.asarray(column)
    if declared_levels:  # A missing value is NaN, which differs from itself.
        column = np.array([str(value) if value == value else "" for value in column.tolist()])
    if column.dtype.kind in "OU" and isinstance(column[0], str):
        for person, value in enumerate(column, start=1):
            if not (isinstance(value, str) and value):
                raise InputError(f"covariates: person {person} has no text for {name}")
        observed_levels = dict.fromkeys(column.tolist())
        levels = [level for level in declared_levels or observed_levels if level in observed_levels]
        check_limit(f"the number of values of the covariate {name}", len(levels), MAX_COVARIATES)
        return tuple(levels), [
            (f"{name}={level}", (column == level).astype(float)) for level in levels[1:] or levels
        ]
    try:
        values = column.astype(float)
    except TypeError, ValueError:
        raise InputError(f"covariates: {name} needs a number for every person") from None
    is_finite = np.isfinite(values)
    if not is_finite.all():
        raise InputError(f"covariates: person {is_finite.argmin() + 1} has no value for {name}")
    reject_missing_codes(values, f"covariates: {name}")
    return None, [(name, values)]
