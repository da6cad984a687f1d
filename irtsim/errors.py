"""The exception and warning types."""


class IrtsimError(Exception):
    """The base of irtsim's errors. A study records `status` for a row that raises one."""

    status = "error"


class InputError(IrtsimError, ValueError):
    """An argument, file or setting is wrong. The message names it."""

    status = "invalid"


class InfeasibleTargetError(IrtsimError):
    """No scale within `c_bounds` gives the target. `reachable` is the attainable range."""

    status = "infeasible"

    def __init__(self, message: str, reachable: tuple[float, float]) -> None:
        super().__init__(message, reachable)  # Both go in `args`, so that the error pickles.
        self.reachable = reachable

    def __str__(self) -> str:
        return str(self.args[0])


class UndefinedMetricError(IrtsimError):
    """The metric is undefined for the design, as msem is if E[1/J] is infinite at every scale."""

    status = "undefined"


class BranchError(IrtsimError):
    """The target is in range, but no root is of the kind that the algorithm needs."""

    status = "branch_unavailable"


class TopologyError(BranchError):
    """The scan, or the split check of SAC's pilot, could not locate the root reliably."""

    status = "topology_uncertain"


class CalibrationWarning(UserWarning):
    """A result was returned, but should be checked before it is used."""
