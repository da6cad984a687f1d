"""What SAC returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from irtsim.arrays import Floats
from irtsim.calibration.results import CalibrationResult
from irtsim.calibration.sac.convergence import Convergence
from irtsim.calibration.sac.evaluation import Evaluation
from irtsim.calibration.sac.preflight import Preflight
from irtsim.calibration.sac.recursion import IterationTrace
from irtsim.calibration.scan import Branch
from irtsim.calibration.settings import SacSettings

SAC_COLUMNS: dict[str, type] = (
    {"c_start": float, "init_method": str, "c_final": float, "converged": bool}
    | dict.fromkeys(("mean_first_half", "mean_second_half", "sd_post_burn"), float)
    | {"status_flags": str, "n_steps": int, "n_burn_in": int, "mean_form_reliability": float}
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SacResult(CalibrationResult):
    """`achieved_rho` is from an independent evaluation, and `population_rho` is the true value."""

    settings: SacSettings
    target_rho: float
    c_init: float
    init_method: str
    forms_per_iter: int
    iteration_trace: IterationTrace
    """One row per step, as columns that `pandas.DataFrame` accepts."""
    preflight: Preflight
    achieved_distribution: Evaluation
    convergence: Convergence
    rng_provenance: dict[str, str]

    @property
    def trajectory(self) -> Floats:
        """The scale after each step."""
        return self.iteration_trace["c_updated"]

    @property
    def rho_trajectory(self) -> Floats:
        """Each step's estimate at the scale that the step led to."""
        return self.iteration_trace["rho_updated"]

    @property
    def evaluation_trajectory(self) -> Floats:
        """The scale before each step."""
        return self.iteration_trace["c_evaluated"]

    @property
    def rho_update_trajectory(self) -> Floats:
        """The estimate that drove each step."""
        return self.iteration_trace["rho_update"]

    @property
    def c_final(self) -> float:
        return float(self.trajectory[-1])

    @property
    def n_iter(self) -> int:
        return self.settings.n_iter

    @property
    def burn_in(self) -> int:
        return self.settings.burn_in

    @property
    def branch(self) -> Branch:
        return self.preflight.branch

    @property
    def effective_bounds(self) -> tuple[float, float]:
        return self.preflight.bounds

    @property
    def M_final(self) -> int:
        """The total number of abilities drawn for the evaluation."""
        return self.achieved_distribution.n_forms * self.achieved_distribution.M

    @property
    def representative_achieved_rho(self) -> float:
        """The reliability of the stored form alone."""
        fixed = self.generator is None
        return self.achieved_rho if fixed else float(self.achieved_distribution.values[0])

    @property
    def mean_form_reliability(self) -> float | None:
        return None if self.generator is None else float(self.achieved_distribution.values.mean())

    @property
    def form_mean_information(self) -> Floats | None:
        return self.achieved_distribution.block_means if self.metric == "info" else None

    @property
    def achieved_mean_information(self) -> float | None:
        means = self.form_mean_information
        return None if means is None else float(means.mean())

    @property
    def estimand_signature(self) -> dict[str, str]:
        aggregation = {"item_aggregation": self.settings.item_aggregation} if self.generator else {}
        return super().estimand_signature | aggregation

    def _iter_notes(self) -> Iterator[str]:
        if self.status != "ok":
            flags, gap = ", ".join(self.convergence.status_flags), self.convergence.achieved_gap
            yield f"SAC may not have converged ({flags}; achieved gap {gap:+.4f})"
            half_means = self.convergence.mean_first_half, self.convergence.mean_second_half
            yield "the mean scales in the two halves after burn-in are {:.4g} and {:.4g}".format(
                *half_means
            )
        yield from super()._iter_notes()

    def to_record(self) -> dict[str, Any]:
        diagnostics = ("converged", "mean_first_half", "mean_second_half", "sd_post_burn")
        return (
            super().to_record()
            | {
                name: getattr(self, name)
                for name in ("init_method", "c_final", "mean_form_reliability")
            }
            | {name: getattr(self.convergence, name) for name in diagnostics}
            | {"c_start": self.c_init, "n_steps": self.n_iter, "n_burn_in": self.burn_in}
            | {"status_flags": ",".join(self.convergence.status_flags)}
        )
