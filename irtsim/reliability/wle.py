"""`wle`: 1 − E[SE²] / Var(WLE), under the true items. It can be negative."""

from collections.abc import Callable

import numpy as np

from irtsim import references
from irtsim.arrays import Floats
from irtsim.kernel.likelihood import Curves, Rows
from irtsim.kernel.wle import build_scan_points, compute_wle
from irtsim.reliability.metric import PatternMetric, Variance
from irtsim.reliability.posterior import Posteriors


class Wle(PatternMetric):
    name, column = "wle", "rho_wle"
    label = "WLE"
    prose = "WLE (person separation) reliability, 1 − E[SE²]/Var(WLE)"
    terms = (references.WLE, references.SE, references.EXPECTATION)

    def create_scorer(self, posteriors: Posteriors) -> Callable[[Rows], Floats]:
        scan = Curves(posteriors.form, build_scan_points(posteriors.form))

        def score_patterns(rows: Rows) -> Floats:
            estimate, se = compute_wle([rows], scan, posteriors.tolerance)
            estimate -= posteriors.prior_mean
            return np.array([estimate, estimate**2, se**2])

        return score_patterns

    def formula(self, means: Floats, variance: Variance) -> Floats:
        return np.asarray(1 - means[2] / np.maximum(means[1] - means[0] ** 2, 1e-300))
