"""What a study file asks of its results: `solve` and `tables`. Changing them recomputes no rows."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from irtsim.errors import InputError
from irtsim.options import NotBoolean, Options, Real, one_of, one_or_more
from irtsim.reliability import METRICS
from irtsim.reliability.metric import Metric
from irtsim.study.performance_measures import MEASURES, REJECTION_RATES

RELIABILITY = "reliability"
RESCALED_LENGTHS = (
    "a target_rho rescales the slopes at each length, so reliability cannot be solved for n_items. "
    "Give target_rho: uncalibrated, which keeps the items' quality fixed"
)
Names = Annotated[list[str], one_or_more(str)]
_Measure = Annotated[str, one_of(lambda: MEASURES)]


def get_reliability_names() -> list[str]:
    """Return the values of `measure` that stand for a test's reliability."""
    return [RELIABILITY, *METRICS, *(metric.column for metric in METRICS.values())]


class OfResults(Options):
    study: str | None = Field(None, description="If several studies have these factors.")
    analysis: str | None = Field(None, description="If several analyses have the quantity.")
    method: Names | None = Field(None, description="Default: every method.")
    where: dict[str, Annotated[list[Any], one_or_more(Any)]] = Field(
        {}, description="Keep only these levels."
    )

    def get_factor_names(self) -> list[str]:
        return list(self.where)

    def get_selection(self) -> dict[str, list[Any]]:
        """Return every key that narrows this entry, with the values that it keeps."""
        names = {"study": self.study, "analysis": self.analysis}
        selection = {key: [name] for key, name in names.items() if name}
        if self.method:
            selection["method"] = self.method
        return selection | self.where


class Question(OfResults):
    """The smallest level of a factor at which a measure meets a bound."""

    factor: Literal["n_persons", "n_items", "target_rho"] = Field(alias="for")
    quantity: str | None = Field(None, description="Leave it out for a test's reliability.")
    measure: Annotated[str, one_of(lambda: [*MEASURES, *get_reliability_names()])] = "mean"
    at_most: Real | None = None
    at_least: Real | None = None

    @model_validator(mode="after")
    def _check_bound(self) -> Self:
        if (self.at_most is None) == (self.at_least is None):
            raise ValueError("needs either at_most or at_least")
        if (self.quantity is None) == (self.measure in MEASURES):
            raise ValueError(
                "needs a quantity with a measure of performance, or else `measure: reliability` "
                "(or a metric, such as alpha) alone"
            )
        if self.measure in ("coverage", *REJECTION_RATES, *get_reliability_names()):
            if not 0 < self.bound < 1:
                raise ValueError(f"a bound on {self.measure} is above 0 and below 1")
        elif self.measure not in ("mean", "median") and self.bound <= 0:
            raise ValueError(f"a bound on {self.measure} is above 0")
        return self

    @property
    def bound(self) -> float:
        return self.at_least or self.at_most or 0.0

    @property
    def bound_text(self) -> str:
        return f"{'at least' if self.at_most is None else 'at most'} {self.bound:g}"

    @property
    def metric(self) -> Metric | None:
        """The reliability metric that `measure` names, if it names one."""
        return next((m for m in METRICS.values() if self.measure in (m.name, m.column)), None)

    def get_factor_names(self) -> list[str]:
        return [self.factor, *self.where]


class WideTable(OfResults):
    """A table for a paper. A factor that varies, and is given no place, goes down."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$", description="Of its files.")
    quantity: Names = Field(min_length=1)
    measure: Annotated[list[_Measure], one_or_more(str)] = Field(["mean"], min_length=1)
    down: Names = Field([], description="Factors, and also method, quantity or measure.")
    across: Names = Field([])
    digits: Annotated[int, Field(ge=0, le=10), NotBoolean] = 3
    mcse: bool = Field(True, description="Show Monte Carlo SEs in brackets.")
    caption: str = ""

    def get_factor_names(self) -> list[str]:
        dimensions = [*self.down, *self.across]
        if duplicates := [name for name in dimensions if dimensions.count(name) > 1]:
            raise InputError(f"'{duplicates[0]}' is listed twice under down and across")
        factors = [name for name in dimensions if name not in ("method", "quantity", "measure")]
        return [*self.where, *factors]
