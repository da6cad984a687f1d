"""`sim_item_params`: random forms, with their realised moments."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
lazy from pandas import DataFrame, concat

from irtsim.arrays import Floats
from irtsim.drawable import Drawable
from irtsim.errors import InputError
from irtsim.items.bank import ItemBank
from irtsim.items.generator import CategoryCount, ItemGenerator, ModelName
from irtsim.items.params import ItemParams, Source
from irtsim.kernel import Forms, get_model_parameters
from irtsim.limits import MAX_FORMS, MAX_ITEMS
from irtsim.options import NotBoolean, Seed, collect_arguments, count_constraint, parse
from irtsim.streams import StreamKind, Streams, resolve_seed


class _Request(ItemParams):
    n_items: Annotated[int, count_constraint(MAX_ITEMS), NotBoolean]
    model: ModelName
    source: Source
    n_categories: CategoryCount | None = None
    n_forms: Annotated[int, count_constraint(MAX_FORMS), NotBoolean]
    seed: Seed | None = None
    streams: StreamKind = "numpy"


@dataclass(frozen=True, eq=False)
class ItemSample(Drawable):
    """Drawn forms. `bank()` gives one of them, ready for a calibrator's `items=`."""

    forms: Forms
    generator: ItemGenerator
    seed: int

    def bank(self, form_id: int = 1) -> ItemBank:
        if form_id not in range(1, len(self.forms) + 1):
            raise InputError(f"form_id must be from 1 to {len(self.forms)}, not {form_id}")
        return ItemBank.from_forms(self.forms, form_id - 1)

    def to_frame(self) -> DataFrame:
        forms = self.forms
        form_id, item_id = np.indices(forms.slope.shape) + 1
        columns: dict[str, Any] = {"form_id": form_id, "item_id": item_id}
        columns |= {"beta": forms.beta, "lambda": forms.slope}
        columns["lambda_unscaled"] = forms.slope / self.generator.params.scale
        (block,) = forms.blocks
        for parameter in get_model_parameters(self.generator.model):
            columns[parameter.column] = block.parameters[parameter.name]
        if self.generator.n_categories > 2:
            steps = np.moveaxis(block.thresholds, 2, 0)
            columns |= {f"b{k}": values for k, values in enumerate(steps, start=1)}
        return DataFrame({name: np.ravel(values) for name, values in columns.items()})

    def achieved(self) -> DataFrame:
        """Realised moments, and correlations of difficulty with log slope, by form and pooled."""
        beta, slope = self.forms.beta, self.forms.slope
        by_form = DataFrame(_compute_moments(beta, slope), index=range(1, len(beta) + 1))
        pooled = DataFrame(
            _compute_moments(beta.reshape(1, -1), slope.reshape(1, -1)), index=["pooled"]
        )
        return concat([by_form, pooled]).rename_axis("form_id")

    def __repr__(self) -> str:
        generator = self.generator
        return (
            f"ItemSample({len(self.forms):,} x {generator.n_items} {generator.model} items, "
            f"{generator.source}, seed {self.seed})"
        )


def _compute_moments(beta: Floats, slope: Floats) -> dict[str, Any]:
    betas, slopes = DataFrame(beta.T), DataFrame(slope.T)
    with np.errstate(invalid="ignore", divide="ignore"):  # Rasch slopes have no correlation.
        moments = {
            "beta_mean": betas.mean(),
            "beta_sd": betas.std(),
            "lambda_mean": slopes.mean(),
            "lambda_sd": slopes.std(),
            "pearson": betas.corrwith(DataFrame(np.log(slope.T))),
            "spearman": betas.rank().corrwith(slopes.rank()),
        }
    return {name: values.to_numpy() for name, values in moments.items()}


def sim_item_params(
    n_items: int,
    model: str = "rasch",
    source: Source = "parametric",
    *,
    n_categories: int | None = None,
    n_forms: int = 1,
    seed: int | None = None,
    **options: Any,
) -> ItemSample:
    """Draw forms. Further keywords are those of a calibrator's `item_params`.

    One form drawn with a seed is the form that the calibrators draw with it under `exact`.

    >>> sim_item_params(20, "2pl", difficulty_params={"sigma": 1.5}, seed=1).bank().n_items
    20
    """
    request = parse(_Request, collect_arguments(locals()))
    params = ItemParams(**{name: getattr(request, name) for name in ItemParams.model_fields})
    generator = ItemGenerator.from_settings(
        request.n_items, request.model, request.source, params, request.n_categories
    )
    seed = resolve_seed(request.seed)
    forms = generator.draw_forms(Streams(request.streams, seed).form, request.n_forms)
    return ItemSample(forms, generator, seed)
