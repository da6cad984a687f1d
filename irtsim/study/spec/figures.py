"""The `figures:` section of a study file. Changing it recomputes no rows."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from irtsim.errors import InputError
from irtsim.options import Options, suggest_name

_Text = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1, max_length=200)]


class FigureOptions(Options):
    """How the report lays out its figures, and how many it draws."""

    x: str | None = Field(None, description="Factor on the horizontal axis; target_rho if unset.")
    colour: str | None = Field(None, description="Factor shown by colour and marker.")
    panel: str | None = Field(None, description="Factor that splits a figure into panels.")
    quantities: tuple[str, ...] | None = Field(
        None, description="Quantities that get a performance figure; the first few if unset."
    )
    labels: dict[_Text, _Text] = Field(
        {}, description="Words for a factor, level (also as factor=level), method or quantity."
    )
    max_performance: int = Field(8, ge=0, le=100, description="Most figures that are shown open.")
    max_trajectories: int = Field(4, ge=0, le=12, description="Most cells with a trajectory plot.")

    def check_factors(self, factors: Iterable[str]) -> None:
        """Refuse a layout that names an unknown factor, or one factor twice."""
        valid = sorted({*factors, "n_persons", "target_rho", "n_items"})
        used_factors: set[str] = set()
        for role, name in (("x", self.x), ("colour", self.colour), ("panel", self.panel)):
            if name is None:
                continue
            if name not in valid:
                raise InputError(
                    f"figures.{role}: {name!r} is not a factor; {suggest_name(name, valid)}"
                )
            if name in used_factors:
                raise InputError(f"figures.{role}: {name!r} already has a role in the figures.")
            used_factors.add(name)
