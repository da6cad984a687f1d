"""The study file's sections. Calibrator settings are checked later, by the library's models."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from irtsim.calibration.registry import ALGORITHMS
from irtsim.calibration.settings.common import MetricName
from irtsim.limits import MAX_DRAWS, MAX_PERSONS, check_limit
from irtsim.options import (
    NotBoolean,
    Options,
    Positive,
    Real,
    Seed,
    one_of,
    one_or_more,
    or_keyword,
    parse,
)
from irtsim.study.limits import MAX_LEVELS, MAX_REPLICATIONS
from irtsim.study.performance_measures import ALPHA, MEASURES
from irtsim.study.spec.figures import FigureOptions
from irtsim.study.spec.result_queries import Question, WideTable


def _drop_duplicates(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _check_name(name: str) -> str:
    if not (name[:1].isalnum() and all(c.isalnum() or c in "_-." for c in name)):
        raise ValueError(
            f"{name!r} cannot be a name: use letters, digits, '_', '-' and '.', "
            "and start with a letter or digit"
        )
    return name


Name = Annotated[str, Field(max_length=60, coerce_numbers_to_str=True), AfterValidator(_check_name)]
Count = Annotated[int, Field(ge=1, le=MAX_REPLICATIONS), NotBoolean]
Persons = Annotated[int, Field(ge=2, le=MAX_PERSONS), NotBoolean]
Holdout = Annotated[int, Field(ge=2, le=MAX_DRAWS), NotBoolean]
_CountOrAll = Annotated[int, Field(ge=0), NotBoolean] | Literal["all"]
Kept = Annotated[_CountOrAll, or_keyword("all")]
Texts = Annotated[list[str], one_or_more(str), AfterValidator(_drop_duplicates)]
Metrics = Annotated[list[MetricName], one_or_more(str), AfterValidator(_drop_duplicates)]
Levels = Annotated[list[Any], one_or_more(Any)]
Settings = dict[str, Any]
Selection = dict[str, Levels]
AlgorithmName = Annotated[str, one_of(ALGORITHMS.keys), WithJsonSchema({"enum": [*ALGORITHMS]})]


class Section(Options):
    """A part of the file, in which a key with nothing after it counts as absent."""

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping | None):
            return data
        # A null that is itself the default stays, as it overrides what a study would inherit.
        dropped = {name for name, field in cls.model_fields.items() if field.default is not None}
        return {k: v for k, v in (data or {}).items() if v is not None or k not in dropped}


class Range(Options):
    """Evenly spaced levels, both ends included."""

    start: Real = Field(alias="from")
    to: Real
    by: Positive = 1

    @model_validator(mode="after")
    def _check_step(self) -> Self:
        has_integer_ends = self.start.is_integer() and self.to.is_integer()
        if "by" not in self.model_fields_set and not has_integer_ends:
            raise ValueError(f"from {self.start:g} to {self.to:g} needs a step, such as by: 0.1")
        if self.by < 1e-11:
            raise ValueError(
                f"by is {self.by:g}, but a range is rounded to 12 decimals; list the levels"
            )
        if self.start != self.to and self.start + self.by > self.to + 1e-9:
            raise ValueError(f"from {self.start:g} by {self.by:g} passes {self.to:g} at once")
        return self

    def list_levels(self) -> list[float]:
        count = (self.to - self.start) / self.by + 1
        check_limit("the number of levels", count, MAX_LEVELS)
        # Rounded, so that the third step from 0.1 is the cell that a typed 0.3 is.
        return [round(self.start + i * self.by, 12) for i in range(int(max(count, 0) + 1e-9))]


class OneAtATime(Options):
    """A level `default`, and one level for each value, which changes that setting alone."""

    one_at_a_time: dict[str, Levels]


class Arm(Section):
    """One way of calibrating every cell. Any other key is a setting of its calibrator."""

    model_config = ConfigDict(extra="allow")

    algorithm: AlgorithmName
    replications: Count | None = Field(None, description="Runs per cell and form; default 1.")
    c_init: Positive | str | None = Field(
        None, description="SAC's start, or the arm whose scale, form and population it takes."
    )
    start_at: str | None = Field(None, description="Arm whose scale alone SAC starts from.")
    screen: str | None = Field(None, description="Feasibility arm that prunes this arm's cells.")
    only: Selection = Field({}, description="Levels to which this arm is limited.")
    exclude: list[Selection] = Field([], description="Cells that this arm leaves out.")
    form_stream: str = Field("", description="Arms share forms only if this name is the same.")
    new_form_per: Texts | None = Field(None, description="Overrides the study's new_form_per.")
    holdout: Holdout | None = Field(None, description="Overrides the study's holdout.")
    also_report: Metrics | None = Field(None, description="Overrides the study's also_report.")


class AnalysisEntry(Options):
    name: str
    label: str
    options: Settings


def _parse_sample_sizes(declaration: Any) -> Any:
    if isinstance(declaration, Mapping):
        return parse(Range, declaration).list_levels()
    return declaration if isinstance(declaration, list | tuple) else [declaration]


def _parse_analysis_entries(declaration: Any) -> list[AnalysisEntry]:
    """Parse names, and mappings of a name to its options."""
    entries: dict[str, AnalysisEntry] = {}
    for element in declaration if isinstance(declaration, list | tuple) else [declaration]:
        for name, options in element.items() if isinstance(element, Mapping) else [(element, None)]:
            if not isinstance(name, str) or not isinstance(options, Mapping | None):
                raise ValueError(
                    f"needs a name, or {{name: {{option: value}}}}, not {element!r:.60}"
                )
            options = {str(key): value for key, value in (options or {}).items()}
            label = str(options.pop("label", name))
            entry = AnalysisEntry(name=name, label=label, options=options)
            if not label or not label.isprintable() or entries.setdefault(label, entry) != entry:
                raise ValueError(f"{label!r} needs a `label` of its own, in one line")
    if not entries:
        raise ValueError("needs at least one")
    return list(entries.values())


_Entry = str | dict[str, Settings | None]


class Simulate(Section):
    """Draw data from each calibrated form, and analyse them."""

    calibration: str | None = Field(None, description="Arm to draw from; default the first.")
    n_persons: Annotated[
        list[Persons],
        Field(min_length=1),
        BeforeValidator(
            _parse_sample_sizes, json_schema_input_type=Persons | list[Persons] | Range
        ),
        AfterValidator(_drop_duplicates),
    ]
    replications: Count
    analyses: Annotated[
        list[AnalysisEntry],
        BeforeValidator(_parse_analysis_entries, json_schema_input_type=_Entry | list[_Entry]),
    ] = Field(
        default_factory=lambda: _parse_analysis_entries("scores"),
        description="Built-in names, file.py:function or file.R:function; or {name: options}.",
    )
    latent_shape: str | None = Field(None, description="Generating population, if another.")
    latent_params: Settings | None = None
    groups: dict[Any, Settings | None] | None = Field(
        None, description="For each name: share, latent_shape, latent_params and booklet."
    )
    dif: Settings | None = Field(None, description="group, items, difficulty, sd, slope and scale.")
    missing: Any = Field(None, description="mcar and booklets.")
    generate: str | None = Field(None, description="file.py:function that changes the data last.")
    share_data_over: Texts = Field([], description="Factors whose levels get the same persons.")
    constants: Settings = Field({}, description="Values that your functions read from data.cell.")
    parameters: Texts = Field(
        [], description="Factors that only the analyses read, from data.cell."
    )
    significance_level: Annotated[Real, Field(gt=0, lt=1)] = Field(
        ALPHA, description="A test rejects at p-values up to this."
    )
    target_mcse: dict[Annotated[str, one_of(lambda: MEASURES)], Positive] = Field(
        {}, description="For each measure, a Monte Carlo SE whose cost the report is to give."
    )
    null_where: dict[str, Annotated[list[Any], one_or_more(Any)]] = Field(
        {}, description="The factors' levels at which your tests' null hypotheses are true."
    )
    watch: Texts = Field([], description="Files, folders or patterns that the analyses depend on.")
    timeout: Positive | None = Field(
        None, description="Seconds for one replication; past it, the replication has failed."
    )
    verify: bool = Field(True, description="As the file's verify, for this study alone.")
    keep: Literal["rows", "summaries"] = "rows"
    export: Annotated[int, Field(ge=0), NotBoolean] = Field(
        0, description="Replications per condition to write as CSV."
    )
    seconds_per_replication: Positive = Field(
        0.02, description="Rough cost of your own analysis, for sizing jobs."
    )


class Keep(Section):
    """How many calibrations of each arm appear in the two bulky tables."""

    trajectories: Kept | None = Field(None, description="Default: up to 50.")
    items: Kept = 1000


class DataFile(Section):
    """A file that is downloaded once, unless `--config NAME=PATH` names a local copy."""

    url: str
    sha256: str = Field(pattern="^[0-9a-fA-F]{64}$")
    hint: str = Field("", description="Added to the message if the download fails.")


class Study(Section):
    """A grid of cells, and what is done in each."""

    description: Annotated[str, Field(coerce_numbers_to_str=True)] = ""
    settings: Settings = Field({}, description="Calibrator arguments that every cell shares.")
    bundles: dict[str, Settings] = Field({}, description="Named settings, for use as levels.")
    factors: dict[str, Any] = Field(
        {}, description="Name: a list of levels, {from, to, by} or {one_at_a_time: ...}."
    )
    exclude: list[Selection] = Field([], description="Cells that match any entry are left out.")
    forms: Count = Field(1, description="Forms drawn for each cell.")
    new_form_per: Texts = Field(
        [], description="Factors whose levels do not share forms, or `cell` for all."
    )
    holdout: Holdout | None = Field(None, description="New abilities to check each result on.")
    also_report: Metrics = Field([], description="Slow metrics to compute too: eap, wle.")
    calibrations: dict[Name, Arm] = Field(
        default_factory=lambda: {"eqc": Arm(algorithm="eqc")}, min_length=1
    )
    compare: list[tuple[str, str]] = Field([], description="Pairs of arms: [reference, other].")
    simulate: Simulate | None = None
    keep: Keep = Field(default_factory=Keep)


class StudyFile(Study):
    """An irtsim study file: one study, or shared defaults and several `studies`."""

    name: Name = Field(description="Outputs go to results/NAME/.")
    seed: Seed
    studies: dict[Name, Study] = Field({}, description="Studies that share the keys above.")
    only: Texts = Field([], description="Run these studies alone.")
    variants: dict[str, Settings] = Field(
        {}, description="Changes to this file, applied by --config variant=NAME."
    )
    data: dict[Name, DataFile] = Field({}, description="Files that settings can use by name.")
    figures: FigureOptions = Field(default_factory=FigureOptions)
    solve: Annotated[list[Question], one_or_more(Question)] = Field(
        [], description="Find the smallest n_persons, n_items or target_rho that meets a bound."
    )
    tables: Annotated[list[WideTable], one_or_more(WideTable)] = Field(
        [], description="Wide tables for a paper."
    )
    exhibits: str | None = Field(None, description="file.py:function that adds to the report.")
    watch: Texts = Field([], description="As simulate.watch, for every analysis and the exhibits.")
    verify: bool = Field(
        True, description="Recompute a sample of your own code's stored rows before reusing them."
    )
    lock: bool = Field(True, description="False on a file system that has no locks.")
    results: str = Field("results", pattern=r"^[^{}<>\n]+$", description="Folder for outputs.")
    cells_per_job: Count | None = Field(None, description="Default: sized from estimated cost.")
    seconds_per_job: Positive | None = Field(None, description="Default: 20, or 300 on a cluster.")
