"""Units of work, as columns: one calibration, one comparison, or one series of replications."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtsim.study.engine.store import Records
from irtsim.study.spec.resolved_design import ArmSpec, StudySpec
from irtsim.study.spec.simulation import Simulation

# An algorithm with no rule of its own runs under `calibrate`.
RULES = ("feasibility", "calibrate", "eqc", "sac", "compare", "scenario", "replicate")
UNIT = np.dtype(
    [
        ("key", "u8"),  # Hash of everything that the stored row depends on.
        ("first", "u8"),  # Keys of the calibrations that it reads, or 0.
        ("second", "u8"),
        ("scan", "u8"),  # Equal in units that share a root scan.
        ("seed", "i8"),
        ("form_seed", "i8"),  # -1 if no `form_seed` is passed to the calibrator.
        ("seconds", "f4"),  # Estimated run time per replication.
        ("weight", "f4"),  # Fraction of a batch's memory limit, per replication.
        *((name, "i4") for name in ("cell", "form", "replicate", "n_items")),
        *((name, "i4") for name in ("n_persons", "analysis", "hook", "start", "stop", "epoch")),
        ("traced", "?"),
    ]
)


@dataclass(frozen=True)
class Units:
    """Units that one rule computes for one arm, pair or simulation, in the tables' order."""

    rule: str
    study: StudySpec
    arms: tuple[ArmSpec, ...]
    rows: Records

    @property
    def stage(self) -> str:
        return self.rule if self.rule in ("compare", "scenario", "replicate") else "calibrate"

    @property
    def simulation(self) -> Simulation:
        assert self.study.simulation is not None, "the study of these units has no simulation"
        return self.study.simulation

    @property
    def stop(self) -> int:
        """The exclusive end of each unit's required replication range."""
        return self.simulation.options.replications + 1 if self.rule == "replicate" else 2

    @property
    def keeps_replications(self) -> bool:
        """Whether each replication is stored, so that a range can be split into blocks."""
        return self.rule == "replicate" and self.simulation.options.keep == "rows"

    @property
    def digest(self) -> str:
        return blake2b(np.ascontiguousarray(self.rows).view(np.uint8).data).hexdigest()

    def select_rows(self, selection: NDArray[Any]) -> Units:
        return replace(self, rows=self.rows[selection])


def make_rows(shape: tuple[int, ...], **columns: Any) -> Records:
    """Broadcast columns over axes such as (cell, form, replicate), and flatten them."""
    rows = np.zeros(shape, UNIT)
    for name, values in ({"start": 1, "stop": 2} | columns).items():
        rows[name] = values
    return rows.ravel()
