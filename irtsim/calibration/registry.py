"""The algorithms. To add one, give it a file and an entry in `ALGORITHMS`."""

from irtsim.calibration.eqc import EQC
from irtsim.calibration.feasibility import FEASIBILITY
from irtsim.calibration.fixed_scale import FIXED
from irtsim.calibration.sac.calibrate import SAC

ALGORITHMS = {algorithm.name: algorithm for algorithm in (EQC, SAC, FIXED, FEASIBILITY)}
