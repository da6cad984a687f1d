"""The data set type, shared by the library, the command line, studies and exports."""

import shutil
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from irtsim.alignment import get_row_index
from irtsim.arrays import Floats, Mask, iter_blocks
from irtsim.calibration.results import Calibration
from irtsim.errors import InputError
from irtsim.items import ItemBank
from irtsim.populations.population import Persons, Population
from irtsim.responses.columns import (
    ITEM_COLUMNS,
    PERSON_COLUMNS,
    Unit,
    align_to_items,
    align_to_persons,
    infer_unit,
)
from irtsim.responses.group_reliability import compute_group_reliability
from irtsim.responses.scenario import Scenario
from irtsim.streams import Stream

Part = Literal["form", "responses", "dif", "missing", "generate", "analysis"]
_BLOCK_TERMS = 32_000


class DataSet(ABC):
    """Responses to a calibrated test, with named columns of persons and of items.

    Each part is drawn when it is first read, from a random stream of its own. A `generate`
    function adds a column by assigning an attribute with a row for each person or each item.
    """

    def __init__(
        self, calibration: Calibration, population: Population, scenario: Scenario, persons: Persons
    ) -> None:
        self.calibration, self.population, self.scenario = calibration, population, scenario
        self._theta = persons.theta
        # A copy, so that responses drawn later do not follow a change to it.
        self.theta = persons.theta.copy()
        self.covariates = persons.covariates
        self._added_units: dict[str, Unit] = {}

    @abstractmethod
    def _create_generator(self, part: Part) -> np.random.Generator: ...

    @cached_property
    def rng(self) -> np.random.Generator:
        """For any random numbers that an analysis, or a `generate` function, needs."""
        return self._create_generator("analysis")

    @cached_property
    def scratch_directory(self) -> Path:
        """A private, empty directory for this replication's files, deleted with the data."""
        path = Path(mkdtemp(prefix="irtsim-"))
        weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        return path

    @cached_property
    def items(self) -> ItemBank:
        """The calibrated form, or a fresh one at c* if the target concerned random forms."""
        generator = self.calibration.generator
        if generator is None:
            return self.calibration.items
        form = ItemBank.from_forms(generator.draw_forms(Stream(self._create_generator("form")), 1))
        return form.scaled(self.calibration.c_star)

    @cached_property
    def group(self) -> NDArray[np.str_]:
        """Each person's group, by name."""
        sizes = [rows.stop - rows.start for rows in self._group_rows.values()]
        return np.repeat(list(self._group_rows), sizes)

    @cached_property
    def group_populations(self) -> dict[str, Population]:
        return self.scenario.make_populations(self.population)

    @cached_property
    def dif_items(self) -> Mask:
        """The items that `dif` names, also where its effect is 0."""
        dif, items = self.scenario.dif, self.items
        return (
            dif.select_items(items.beta, items.names).copy() if dif else np.zeros(len(items), bool)
        )

    @cached_property
    def group_items(self) -> dict[str, ItemBank]:
        """The true items of each group."""
        banks = dict.fromkeys(self._group_rows, self.items)
        if dif := self.scenario.dif:
            noise = (
                self._create_generator("dif").standard_normal(len(self.items)) if dif.sd else 0.0
            )
            changes = dif.compute_item_changes(self.dif_items, self.items.lambda_base, noise)
            banks[str(self.scenario.dif_group)] = self.items.shifted(*changes)
        return banks

    @cached_property
    def booklet(self) -> NDArray[np.int_] | None:
        """Each person's booklet, from 1, or None if there are no booklets."""
        missing = self.scenario.missing
        if not (missing and missing.booklets):
            return None
        return self._booklet_indices + 1

    @cached_property
    def responses(self) -> NDArray[Any]:
        """Persons by items, in categories from 0: int32, or floats if any can be NaN."""
        rng = self._create_generator("responses")
        # In a narrower type, a user's responses.T @ responses would overflow silently.
        responses = np.empty((len(self._theta), len(self.items)), dtype=np.int32)
        for name, group_rows in self._group_rows.items():
            form = self.group_items[name].forms
            theta, output = self._theta[group_rows], responses[group_rows]
            for rows in iter_blocks(len(output), _BLOCK_TERMS // form.n_terms):
                form.draw_responses(theta[rows], rng.random(output[rows].shape), output[rows])
        return (
            self._apply_missingness(responses) if self.scenario.has_missing_responses else responses
        )

    def reliability(self, metric: str | None = None) -> dict[str, float]:
        """Each group's true reliability, under its own population, items and booklets.

        The metric is by default the calibration's. The effect of `generate` is not included.
        """
        return {
            name: compute_group_reliability(
                self.calibration, self.scenario, name, population, metric
            ).rho
            for name, population in self.group_populations.items()
        }

    def get_person_columns(self) -> dict[str, Any]:
        """Return `theta`, `covariates`, `group`, `booklet` and any that `generate` added."""
        return self._get_columns(PERSON_COLUMNS, "person")

    def get_item_columns(self) -> dict[str, Any]:
        """Return `dif_items` and the columns that `generate` added."""
        return self._get_columns(ITEM_COLUMNS, "item")

    def get_added_values(self) -> dict[str, Any]:
        """Return all that `generate` added: columns, and other values such as a single number."""
        return {name: getattr(self, name) for name in self._added_units}

    @cached_property
    def _group_rows(self) -> dict[str, slice]:
        return self.scenario.get_group_rows(len(self._theta))

    @cached_property
    def _booklet_indices(self) -> NDArray[np.int_]:
        booklet_count = len(self.scenario.build_booklet_masks(self.items.names))
        return self.scenario.assign_booklets(len(self._theta), booklet_count)

    def _apply_missingness(self, responses: NDArray[np.int32]) -> Floats:
        missing = self.scenario.missing
        observed = responses.astype(float)
        assert missing is not None
        if missing.booklets:
            is_omitted = ~missing.build_masks(self.items.names)
            np.putmask(observed, is_omitted[self._booklet_indices], np.nan)
        if missing.mcar:
            rng = self._create_generator("missing")
            for rows in iter_blocks(len(observed), _BLOCK_TERMS // observed.shape[1]):
                observed[rows][rng.random(observed[rows].shape) < missing.mcar] = np.nan
        return observed

    def _get_columns(self, built_in_names: Sequence[str], unit: Unit) -> dict[str, Any]:
        """Return the built-in columns, then those that `generate` added for `unit`."""
        added_names = [name for name, added in self._added_units.items() if added == unit]
        return {name: getattr(self, name) for name in (*built_in_names, *added_names)}

    def _apply_generate(self, generate: Callable[[Self], object]) -> None:
        """Let the user's function change these data, with a random stream of its own."""
        # Copies, because the function may change the arrays in place.
        originals = {
            name: np.array(column)
            for name, column in ({"responses": self.responses} | self.get_person_columns()).items()
            if column is not None
        }
        built_in_names = set(dir(self))
        self.rng = self._create_generator("generate")
        result: Any = generate(self)
        if isinstance(result, DataSet):
            vars(self).update(vars(result))
        elif result is not None:
            if np.ndim(result) != 2:
                actual = type(result).__name__
                raise InputError(f"generate must return the data, or their responses, not {actual}")
            self.responses = result
        for name in ("rng", "scratch_directory"):  # The analysis gets new ones.
            vars(self).pop(name, None)
        self._added_units = {
            name: infer_unit(value, len(self.responses), self.items.names)
            for name, value in vars(self).items()
            if name not in built_in_names and not name.startswith("_")
        }
        self._align_columns(originals)
        self._check_columns()
        self.responses = self._convert_responses(np.asarray(self.responses, float))

    def _align_columns(self, originals: Mapping[str, Any]) -> None:
        item_names = self.items.names
        responses = align_to_items(self.responses, item_names, "responses", axis=1)
        columns = {"responses": responses} | self.get_person_columns()
        columns = {name: column for name, column in columns.items() if column is not None}
        vars(self).update(align_to_persons(columns, originals))
        for name, column in self.get_item_columns().items():
            setattr(self, name, align_to_items(column, item_names, name))
        if get_row_index(self.responses) is not None:
            self.responses = self.responses.to_numpy(float, na_value=np.nan)  # type: ignore[attr-defined]
        # The analyses index these by position, which a Series would take for a label.
        for name in ("theta", "group", "booklet", "dif_items"):
            if (column := getattr(self, name)) is not None:
                array = np.ravel(column)
                setattr(self, name, array.astype(str) if array.dtype == object else array)

    def _check_columns(self) -> None:
        shape = np.shape(self.responses)
        for name, column in self.get_person_columns().items():
            if column is not None and shape != (len(column), len(self.items)):
                raise InputError(
                    f"generate left responses of shape {shape}, for {len(self.items)} items and "
                    f"the {len(column):,} persons of data.{name}"
                )
        if (
            np.shape(self.dif_items) != (len(self.items),)
            or not np.isin(self.dif_items, (0, 1)).all()
        ):
            raise InputError(
                f"generate must leave a true or false value in data.dif_items for each of the "
                f"{len(self.items)} items"
            )
        self.dif_items = self.dif_items.astype(bool)

    def _convert_responses(self, responses: Floats) -> NDArray[Any]:
        """Check that each response is a category or NaN. Return int32 if none is NaN."""
        is_missing = np.isnan(responses)
        is_category = (responses == responses.round()) & (responses >= 0)
        is_category &= responses < self.items.n_categories
        is_valid_item = (is_missing | is_category).all(axis=0)
        if not is_valid_item.all():
            item = self.items.names[is_valid_item.argmin()]
            raise InputError(
                f"generate left a response to {item} that is neither a category nor NaN"
            )
        return responses if is_missing.any() else responses.astype(np.int32)
