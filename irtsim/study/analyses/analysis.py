"""What a built-in analysis is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from irtsim.options import Options
from irtsim.responses.scenario import Scenario
from irtsim.study.analyses.data import Condition
from irtsim.study.analyses.execution import Function, analyse_replication
from irtsim.study.analyses.result_conversion import Columns, to_columns

Runner = Callable[[Condition, range], Columns]
DEFAULT_RATE_NAME = "Type I error rate"


class Cost(NamedTuple):
    """Rough seconds for one replication. They size jobs, so an error of 3x is harmless."""

    fixed: float
    per_person: float = 0.0
    per_response: float = 1e-8
    rows_per_item: float = 0.0


class AnalysisContext(NamedTuple):
    scenario: Scenario
    has_generate: bool
    polytomous: bool
    model: str
    """The generating model, or `mixed`."""
    item_names: tuple[str, ...]


class NullCounterpart(NamedTuple):
    """The quantity that gives a test's Type I error rate, and the name of that rate."""

    quantity: str
    rate_name: str = DEFAULT_RATE_NAME


@dataclass(frozen=True)
class Analysis:
    name: str
    run: Runner
    """Gives the rows of some replicates. `each_replicate` makes one from a function of `Data`."""
    cost: Cost
    labels: Mapping[str, str]
    """What each quantity is, in words that fit "Mean of ..."; and each method's name."""
    methods: str | Callable[..., Iterable[str]]
    """Its Methods text, or a function that yields it from a `MethodsContext` and the options."""
    headline: tuple[tuple[str, str], ...] = ()
    """The quantities and measures that the report leads with; by default, all in turn."""
    options: type[Options] = Options
    """What a study file can set. Its function gets them as keyword arguments."""
    why_not: Callable[..., str | None] = lambda situation, **options: None
    """Given an `AnalysisContext` and its options: why it cannot run, as text after its name."""
    is_null: Callable[[str, str | None, Mapping[str, Any]], bool | None] | None = None
    """Given a quantity, a method and a cell's dotted settings: whether the null hypothesis of that
    test is true. With None, it is true where the quantity's truth is 0."""
    get_null_counterparts: Callable[..., Mapping[str, NullCounterpart]] = lambda **options: {}
    """Given its options: the counterpart of each quantity that gives only power."""
    explain_uncontrolled_rates: Callable[..., Mapping[str, str]] = lambda **options: {}
    """Given its options: each quantity whose Type I error rate is not meant to equal the
    significance level, with a sentence that Findings gives instead of comparing the two."""
    dropped_person_quantity: str | None = None
    """The quantity that counts the persons whom it leaves out for having no responses."""
    uses_significance_level: bool = False
    """Whether its rows depend on `significance_level`, which it then gets as an option."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit of each quantity that has one, such as "logits". Titles give it in brackets."""
    titles: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """For a quantity and a measure, a title to replace "Measure of quantity (unit)"."""
    computed_from: Mapping[str, str] = field(default_factory=dict)
    """For a scalar that summarises items, a vector whose lost estimates it lacks too."""
    method_names: tuple[str, ...] = ()
    """The keys of `labels` that are methods. The other keys are quantities."""
    estimate_fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Which of `truth`, `se` and `p_value` a quantity can have; by default, none. A key may be a
    glob pattern. `solve` and `tables` refuse a measure that needs any other field."""
    reliabilities: tuple[str, ...] = ()
    """The quantities that estimate a reliability, which a `target_rho` holds constant."""
    label_bins: Callable[..., Mapping[str, str]] = lambda **options: {}
    """Given its options: the labels of its quantities for single bins of true ability. The report
    draws these together, and gives none a figure of its own unless `figures.quantities` asks."""

    def get_quantities(self) -> dict[str, tuple[str, ...]]:
        """Return each quantity's name or pattern, with its `estimate_fields`."""
        names = (name for name in self.labels if name not in self.method_names)
        return dict.fromkeys(names, ()) | dict(self.estimate_fields)


def each_replicate(function: Function) -> Runner:
    def run(condition: Condition, replicates: range) -> Columns:
        return to_columns(
            row
            for data in condition.generate_datasets(replicates)
            for row in analyse_replication(function, data)
        )

    return run
