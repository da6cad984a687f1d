"""One form's item parameters."""

import inspect
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from pandas import DataFrame

from irtsim.alignment import align_rows
from irtsim.arrays import Floats, compute_content_digest, read_only, require_all, to_finite_vector
from irtsim.drawable import Drawable
from irtsim.errors import InputError
from irtsim.items.families import (
    assign_families,
    check_common_steps,
    check_parameter_values,
    get_bank_parameters,
    infer_model,
)
from irtsim.items.names import make_default_names
from irtsim.items.thresholds import check_thresholds, pad_thresholds
from irtsim.kernel import DEFAULT_FAMILY, FAMILIES, PARAMETERS, Forms
from irtsim.limits import MAX_ITEMS, check_limit
from irtsim.options import suggest_name


@dataclass(frozen=True, init=False, eq=False)
class ItemBank(Drawable):
    """A fixed form: difficulties or thresholds, slopes (D = 1), and any further parameters.

    The slopes are given as `lambda_base` and read as `slope`; a calibrator scales a copy of them.
    The values are used as they are, and never re-centred. Each further parameter, such as
    `guessing` or `upper_asymptote`, is a keyword and an attribute. `family` is logistic, grm, gpcm
    or rsm, for all items or for each; a logistic item with an upper asymptote becomes a 4pl item.
    Pandas arguments are matched to `beta` or `thresholds` by index.

    Banks with equal values are equal, whatever their names. `note` says where the values came from,
    and `latent` gives the mean and variance of the abilities that they were estimated on, which
    calibrators then take as their default. `needs_latent_variance` marks Rasch or PCM estimates
    whose variance is unknown: `latent_params.sigma` is then required.

    >>> ItemBank([-1.0, 0.0, 1.0], lambda_base=[0.8, 1.0, 1.3])
    ItemBank(3 items, 2pl, beta -1.00 to 1.00)
    >>> ItemBank(thresholds=[[-1, 0, 1], [0.2]], guessing=[0, 0.2], family=["grm", "logistic"])
    ItemBank(2 items, mixed, beta 0.00 to 0.20)
    """

    beta: Floats
    """Each item's location: the mean of its thresholds."""
    lambda_base: Floats
    parameters: frozendict[str, Floats]
    """The further parameters of its families, by name. Other families' items have the default."""
    thresholds: Floats
    """Items by steps, padded with NaN."""
    family: tuple[str, ...]
    names: tuple[str, ...]
    note: str
    latent: tuple[float, float] | None
    needs_latent_variance: bool

    def __init__(
        self,
        beta: ArrayLike | None = None,
        lambda_base: ArrayLike | None = None,
        guessing: ArrayLike | None = None,
        *,
        thresholds: Any = None,
        family: str | Sequence[str] = DEFAULT_FAMILY.name,
        names: Sequence[str] | None = None,
        note: str = "",
        latent: tuple[float, float] | None = None,
        needs_latent_variance: bool = False,
        **parameters: Any,
    ) -> None:
        if (beta is None) == (thresholds is None):
            raise InputError("an ItemBank takes either beta or thresholds")
        steps = (
            pad_thresholds(thresholds) if beta is None else to_finite_vector(beta, "beta")[:, None]
        )
        n_items = len(steps)
        check_limit("the number of items", n_items, MAX_ITEMS)
        locations = (thresholds, "thresholds") if beta is None else (beta, "beta")
        arguments = {"lambda_base": lambda_base, "guessing": guessing, **parameters}
        arguments = {
            name: align_rows(values, locations[0], name, locations[1])
            for name, values in arguments.items()
        }
        lambda_base = arguments.pop("lambda_base")
        slope = to_finite_vector(
            1.0 if lambda_base is None else lambda_base, "lambda_base", n_items
        )
        require_all(slope > 0, slope, "lambda_base", "positive")
        names = make_default_names(n_items) if names is None else tuple(map(str, names))
        if len(names) != n_items:
            raise InputError(f"names has {len(names)} values where {n_items} are needed")
        arrays = _convert_parameters(arguments, n_items)
        families = assign_families(family, arrays, names)
        if beta is None or set(families) != {DEFAULT_FAMILY.name}:
            check_thresholds(steps, families, names)
            check_common_steps(steps, families, names)
        for parameter in (declared := get_bank_parameters(families)):
            if parameter.name not in arrays:
                arrays[parameter.name] = read_only(np.full(n_items, parameter.default))
        for name in set(families):
            check_parameter_values(FAMILIES[name], arrays)
        vars(self).update(
            beta=steps[:, 0] if steps.shape[1] == 1 else read_only(np.nanmean(steps, axis=1)),
            lambda_base=slope,
            parameters=frozendict(
                {parameter.name: arrays[parameter.name] for parameter in declared}
            ),
            thresholds=steps,
            family=families,
            names=names,
            note=note,
            latent=latent,
            needs_latent_variance=needs_latent_variance,
        )

    @property
    def slope(self) -> Floats:
        """These items' slopes. In `result.items` and in data, they are the calibrated ones."""
        return self.lambda_base

    @property
    def guessing(self) -> Floats:
        return self.get_parameter("guessing")

    def get_parameter(self, name: str) -> Floats:
        """Return a further parameter's values. An item whose family lacks it has the default."""
        if name in self.parameters:
            return self.parameters[name]
        return read_only(np.full(self.n_items, PARAMETERS[name].default))

    if not TYPE_CHECKING:  # With it, a type checker would accept any attribute.

        def __getattr__(self, name):
            if name in PARAMETERS:
                return self.get_parameter(name)
            return object.__getattribute__(self, name)

    @property
    def active_parameters(self) -> list[str]:
        """The names of the further parameters that differ from their defaults in some item."""
        parameters = self.parameters.items()
        return [name for name, values in parameters if PARAMETERS[name].is_active(values)]

    @property
    def parameter_columns(self) -> dict[str, Floats]:
        """The further parameters, by their columns in a table."""
        return {PARAMETERS[name].column: values for name, values in self.parameters.items()}

    @property
    def n_items(self) -> int:
        return len(self.beta)

    @property
    def n_categories(self) -> NDArray[np.intp]:
        return np.asarray(1 + (~np.isnan(self.thresholds)).sum(axis=1))

    @cached_property
    def is_logistic(self) -> bool:
        """Whether every item is a Rasch, 2PL or 3PL item."""
        return set(self.family) == {DEFAULT_FAMILY.name}

    @cached_property
    def is_dichotomous(self) -> bool:
        """Whether every item's family has two categories, so that `beta` is its one threshold."""
        return all(FAMILIES[name].most_categories == 2 for name in set(self.family))

    @classmethod
    def from_forms(cls, forms: Forms, index: int = 0) -> ItemBank:
        """Return one of a generator's forms."""
        (block,) = forms.blocks
        arguments: dict[str, Any] = {
            name: values[index] for name, values in block.parameters.items()
        }
        if block.n_steps == 1:
            arguments["beta"] = block.thresholds[index, :, 0]
        else:
            arguments["thresholds"] = block.thresholds[index]
        return cls(lambda_base=block.slope[index], family=block.name, **arguments)

    @cached_property
    def forms(self) -> Forms:
        item_indices: dict[tuple[str, int], list[int]] = {}
        for index, key in enumerate(zip(self.family, self.n_categories.tolist(), strict=True)):
            item_indices.setdefault(key, []).append(index)
        blocks, block_columns = [], []
        for (name, n_categories), indices in item_indices.items():
            family = FAMILIES[name]
            columns = np.array(indices) if len(item_indices) > 1 else slice(None)
            thresholds = self.thresholds[None, columns, : n_categories - 1]
            parameters = {
                parameter.name: self.parameters[parameter.name][None, columns]
                for parameter in family.declared_parameters
            }
            blocks.append(
                family(self.lambda_base[None, columns], thresholds, frozendict(parameters))
            )
            block_columns.append(columns)
        return Forms(tuple(blocks), tuple(block_columns))

    @property
    def model(self) -> str:
        """The simplest model that holds these values, or `mixed`. A common slope may be any."""
        return infer_model(self.family, self.lambda_base, self.thresholds, self.parameters).name

    @cached_property
    def digest(self) -> str:
        arrays = [self.beta, self.lambda_base, *self.parameters.values()]
        if not self.is_logistic:
            letters = np.frombuffer(" ".join(self.family).encode(), np.uint8)
            arrays += [np.nan_to_num(self.thresholds, nan=np.inf), letters.astype(float)]
        if self.latent:
            arrays.append(np.array(self.latent))
        return compute_content_digest(*arrays)

    def scaled(self, c: float, latent: tuple[float, float] | None = None) -> ItemBank:
        """Return the same form with every slope multiplied by `c`, and with any new `latent`."""
        slope = to_finite_vector(c * self.lambda_base, "lambda_base")
        require_all(slope > 0, slope, "lambda_base", "positive")
        if latent is None:
            return self._replace_fields(lambda_base=slope)
        return self._replace_fields(lambda_base=slope, latent=latent, needs_latent_variance=False)

    def shifted(self, shift: Floats, factor: Floats) -> ItemBank:
        """Return the form with `shift` added to its thresholds, and its slopes times `factor`."""
        return self._replace_fields(
            beta=read_only(self.beta + shift),
            thresholds=read_only(self.thresholds + shift[:, None]),
            lambda_base=read_only(self.lambda_base * factor),
        )

    def _replace_fields(self, **changes: object) -> ItemBank:
        bank = copy(self)
        for cached in ("forms", "digest"):
            vars(bank).pop(cached, None)
        vars(bank).update(changes, note="")
        return bank

    def to_frame(self) -> DataFrame:
        """Return a row for each item. Polytomous forms have their thresholds as b1, b2, ..."""
        columns: dict[str, Any] = {"item": self.names, "beta": self.beta}
        columns |= {"lambda_base": self.lambda_base, **self.parameter_columns}
        if not self.is_logistic:
            columns["family"] = self.family
        if not self.is_dichotomous:
            columns |= {f"b{k}": values for k, values in enumerate(self.thresholds.T, start=1)}
        return DataFrame(columns)

    def __len__(self) -> int:
        return self.n_items

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemBank) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        note = f"; {self.note}" if self.note else ""
        span = f"beta {self.beta.min():.2f} to {self.beta.max():.2f}"
        return f"ItemBank({self.n_items} items, {self.model}, {span}{note})"


def _convert_parameters(arguments: Mapping[str, Any], n_items: int) -> dict[str, Floats]:
    """Return the further parameters that were given, each as an array with a value per item."""
    arrays = {}
    for name, values in arguments.items():
        if name not in PARAMETERS:
            keywords = [*PARAMETERS, *inspect.signature(ItemBank).parameters][:-1]
            raise InputError(f"ItemBank: unknown argument {name!r}; {suggest_name(name, keywords)}")
        if values is not None:
            arrays[name] = to_finite_vector(values, name, n_items)
    return arrays
