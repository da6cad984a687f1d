"""Item responses from a calibrated design."""

from collections.abc import Callable, Mapping, Sequence
from runpy import run_path
from typing import Annotated, Any

import numpy as np
lazy from pandas import DataFrame

from irtsim.calibration.results import Calibration
from irtsim.errors import InputError
from irtsim.limits import MAX_PERSONS, MAX_RESPONSES, check_limit
from irtsim.options import NotBoolean, Options, Seed, collect_arguments, count_constraint, parse
from irtsim.populations import Population
from irtsim.responses.generate import DataSet, Part
from irtsim.responses.scenario import Scenario
from irtsim.streams import create_keyed_generator, resolve_seed


class _SimulationOptions(Options):
    n_persons: Annotated[int, count_constraint(MAX_PERSONS), NotBoolean]
    seed: Seed | None


class ResponseData(DataSet):
    """A data set with its true parameters.

    Attributes:
        responses: Persons by items, in categories from 0, with NaN for what is missing.
        theta: Each person's true ability, beside their `group`, `covariates` and `booklet`.
        items: The calibrated items. Their `slope` generates the responses.
        group_items: The true items of each group, as `group_populations` has its population.
        dif_items: Which items the scenario's `dif` names.
    """

    def __init__(
        self,
        calibration: Calibration,
        population: Population,
        scenario: Scenario,
        n_persons: int,
        seed: int,
        items_from: DataSet | None = None,
    ) -> None:
        """`items_from` supplies the items of every group, which are otherwise drawn anew."""
        self.seed = seed

        def create_generator(group_index: int) -> np.random.Generator:
            key = f"persons of group {group_index}" if group_index else "persons"
            return create_keyed_generator(seed, key)

        self.group_populations = scenario.make_populations(population)
        persons = scenario.draw_persons(
            population, self.group_populations, create_generator, (n_persons,)
        )
        super().__init__(calibration, population, scenario, persons)
        if items_from:
            self.items, self.group_items = items_from.items, items_from.group_items
        _ = self.responses  # Draw them now, so that a later change to `items` cannot affect them.

    def _create_generator(self, part: Part) -> np.random.Generator:
        return create_keyed_generator(self.seed, "simulated form" if part == "form" else part)

    def to_frame(self) -> DataFrame:
        return DataFrame(self.responses, columns=list(self.items.names))

    def __repr__(self) -> str:
        labels = {name: population.label for name, population in self.group_populations.items()}
        if self.scenario.groups:
            origin = ": " + "; ".join(f"{name} from {label}" for name, label in labels.items())
        else:
            origin = f" from {self.population.label}"
        return (
            f"ResponseData({len(self.theta):,} persons{origin}, "
            f"{self.items.n_items} items at c* = {self.calibration.c_star:.4f}, seed {self.seed})"
        )


def simulate_response_data(
    result: Calibration,
    n_persons: int,
    *,
    latent_shape: str | None = None,
    latent_params: Mapping[str, Any] | None = None,
    groups: Mapping[str, Any] | None = None,
    dif: Mapping[str, Any] | None = None,
    missing: Any = None,
    generate: Callable[[Any], object] | str | None = None,
    share_data_over: Sequence[str] = (),
    seed: int | None = None,
) -> ResponseData:
    """Draw abilities and their responses, from the calibrated population unless told otherwise.

    After `resample_items`, each call draws a new form. A failed calibration is refused.

    Args:
        latent_shape: Another shape, with the calibrated `mu` and `sigma`.
        latent_params: Changes only what it names.
        groups: For each group's name, its `share`, `latent_shape`, `latent_params` and `booklet`.
        dif: `group`, `items`, `difficulty`, `sd`, `slope` and `scale`.
        missing: `mcar` and `booklets`.
        generate: A function, or `file.py:function`, that changes the data last of all.
        share_data_over: The settings in which the calls to be paired differ. Calls with one
            `seed` share persons and uniforms whatever differs, so this only requires a seed.

    >>> from irtsim import eqc_calibrate
    >>> test = eqc_calibrate(0.8, 20, seed=1)
    >>> data = simulate_response_data(test, 500, missing={"mcar": 0.25}, seed=2)
    >>> data.responses.shape, round(data.reliability()["all"], 4)
    ((500, 20), 0.75)
    """
    if not isinstance(result, Calibration):
        raise InputError(f"result must be a calibrator's result, not {result!r:.60}")
    if result.status != "ok":
        raise InputError(
            f"the calibration's status is {result.status}, so its data would not have the "
            f"target reliability {result.target_rho}"
        )
    request = parse(_SimulationOptions, {"n_persons": n_persons, "seed": seed})
    check_limit("n_persons x n_items", request.n_persons * result.n_items, MAX_RESPONSES)
    population = result.population.with_overrides(latent_shape, latent_params)
    scenario = parse(
        Scenario, collect_arguments({"groups": groups, "dif": dif, "missing": missing})
    )
    scenario.check(population, result.form.names, request.n_persons)
    if share_data_over and seed is None:
        raise InputError("share_data_over: give every call the same seed")
    data = ResponseData(result, population, scenario, request.n_persons, resolve_seed(request.seed))
    if generate is not None:
        data._apply_generate(generate if callable(generate) else _load_function(generate))
    return data


def _load_function(name: str) -> Callable[[Any], object]:
    path, _, function_name = str(name).rpartition(":")
    try:
        function: Callable[[Any], object] = run_path(path)[function_name]
    except (OSError, KeyError, ImportError, SyntaxError) as error:
        raise InputError(f"generate: {name!r} is no file.py:function ({error!r})") from None
    return function
