"""The interface through which a study or the command line runs a calibration algorithm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from irtsim.calibration.settings import CommonSettings
from irtsim.reliability import find_metric

SECONDS_PER_TERM = 3e-9  # For one item at one ability.


@dataclass(frozen=True)
class Algorithm:
    name: str
    prose: str
    settings: type[CommonSettings]
    run: Callable[..., Any]
    """Takes the settings as keywords. Its result's `to_record()` is a row, with a `status`."""
    cost: Callable[[Mapping[str, Any]], tuple[float, float]]
    """Estimates the seconds for these settings: a fixed cost, and a cost per item."""
    columns: Callable[[], Mapping[str, type]]
    finds_scale: bool = True
    """Whether its result is a `Calibration`, from which data can be drawn."""
    is_iterative: bool = False
    """Whether it iterates from `c_init` and records a trace. Such runs share no draws."""

    @cached_property
    def arguments(self) -> frozenset[str]:
        """The settings that a study can give it. A study derives `form_seed` itself."""
        return frozenset(self.settings.model_fields) - {"form_seed"}


def cost_on_nodes(settings: Mapping[str, Any]) -> tuple[float, float]:
    """Return the fixed and per-item seconds of an algorithm that integrates over fixed nodes."""
    metric_seconds = find_metric(settings.get("reliability_metric") or "info").seconds
    draw_seconds = 0 if settings["M"] == "quadrature" else settings["M"] * 1e-7
    return 1e-3 + metric_seconds + draw_seconds, 2e-5
