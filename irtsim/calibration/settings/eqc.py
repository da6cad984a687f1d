"""Settings of EQC, `check_feasibility` and `rho_curve`, which integrate one form on fixed nodes."""

from typing import Any, ClassVar, Self

from pydantic import model_validator

from irtsim.calibration.settings import presets
from irtsim.calibration.settings.common import CommonSettings, MetricName, Nodes, TargetSettings
from irtsim.options import Proportion, parse


class NodeSettings(CommonSettings):
    M: Nodes
    """How many abilities to draw, or `quadrature` to integrate over the population itself."""
    reliability_metric: MetricName | None = None


class EqcSettings(NodeSettings, TargetSettings):
    presets: ClassVar = presets.EQC

    reliability_metric: MetricName = "info"
    allow_msem: bool
    allow_tangent: bool = False
    allow_plateau: bool = False

    @model_validator(mode="after")
    def _check_metric(self) -> Self:
        if not self.metric.is_bounded and not self.allow_msem:
            raise ValueError(
                "reliability_metric: published EQC does not solve msem. "
                "Use SAC, the exact preset, or allow_msem"
            )
        return self


class ScreenSettings(NodeSettings):
    """The settings of `check_feasibility` and `rho_curve`, which solve for no scale."""

    default_metrics: ClassVar = ("info", "msem")


class FeasibilitySettings(ScreenSettings):
    presets: ClassVar = presets.FEASIBILITY

    target_rho: Proportion | None = None


class CurveSettings(ScreenSettings):
    presets: ClassVar = presets.CURVE


def parse_screen[Screen: ScreenSettings](
    settings: type[Screen], arguments: dict[str, Any]
) -> Screen:
    """Validate `arguments`, ignoring those of EQC's that only affect the choice of a root."""
    ignored = EqcSettings.model_fields.keys() - settings.model_fields.keys()
    return parse(
        settings, {name: value for name, value in arguments.items() if name not in ignored}
    )
