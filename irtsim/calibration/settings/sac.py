"""The settings of SAC."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from irtsim.calibration.results import Calibration
from irtsim.calibration.settings import presets
from irtsim.calibration.settings.common import DrawCount, MetricName, Nodes, TargetSettings
from irtsim.limits import MAX_DRAWS, MAX_FORMS, MAX_ITERATIONS, MAX_TERMS, check_limit
from irtsim.options import (
    NotBoolean,
    Options,
    Positive,
    Proportion,
    Real,
    count_constraint,
    in_json,
    or_keyword,
)

_FormCount = Annotated[int, count_constraint(MAX_FORMS, minimum=2), NotBoolean]
_POSITIVE = TypeAdapter[float](Annotated[Positive, Field(allow_inf_nan=False)])


def _validate_initial_scale(value: Any) -> float | Calibration:
    try:
        return value if isinstance(value, Calibration) else _POSITIVE.validate_python(value)
    except ValidationError:
        raise ValueError(f"needs a positive number or an EQC result (got {value!r:.60})") from None


_InitialScale = Annotated[
    float | Calibration,
    PlainValidator(_validate_initial_scale),
    in_json(lambda start: getattr(start, "c_star", start)),
    WithJsonSchema({"type": "number"}),
]


class StepParams(Options):
    """Step n is a/(n + A)^gamma."""

    a: Positive | None = None
    """By default 1 for the linear update, and set from the preflight slope for log_logit."""
    A: Annotated[Real, Field(ge=0)] = 50.0
    gamma: Annotated[Real, Field(gt=0.5, le=1)] = 0.67


class PreflightControls(Options):
    M: Nodes
    n_forms: _FormCount
    max_forms: _FormCount | None = None
    """The pilot grows up to this size while feasibility or the split check is undecided."""
    split_check: bool = True
    max_split_ratio: Annotated[Real, Field(gt=1)] = 1.5
    branch_margin: Annotated[Real, Field(ge=0, le=0.49)] = 0.01


class EvaluationControls(Options):
    n_forms: Annotated[_FormCount | Literal["auto"], or_keyword("auto")]
    """The number of blocks of abilities. Each has its own form if forms are resampled."""
    M: DrawCount
    conf_level: Proportion = 0.95


class SacSettings(TargetSettings):
    presets: ClassVar = presets.SAC

    reliability_metric: MetricName = "msem"
    c_init: _InitialScale | None = None
    resample_items: bool
    item_aggregation: Literal["mean_of_form_reliabilities", "functional_of_mean_information"] = (
        "mean_of_form_reliabilities"
    )
    M_per_iter: DrawCount = 500
    M_pre: DrawCount = 10_000
    """The number of draws for the sample variance of ability."""
    n_iter: Annotated[int, count_constraint(MAX_ITERATIONS), NotBoolean] = 300
    burn_in: Annotated[int, Field(ge=0), NotBoolean]
    step_params: StepParams = Field(default_factory=StepParams)
    update: Literal["log_logit", "linear"]
    draws: Literal["stratified", "independent"]
    forms_per_iter: Annotated[
        Annotated[int, count_constraint(MAX_FORMS), NotBoolean] | Literal["auto"],
        or_keyword("auto"),
    ]
    bound_hits: Literal["flag", "fail"]
    """Whether a converged run that touched a bound is only flagged, or has failed."""
    preflight_controls: PreflightControls
    evaluation_controls: EvaluationControls

    @property
    def pooled(self) -> bool:
        return self.item_aggregation == "functional_of_mean_information"

    @classmethod
    def _fill_defaults(cls, settings: dict[str, Any]) -> None:
        start = settings.get("c_init")
        if isinstance(start, Calibration):
            _inherit_settings(settings, start)
        settings.setdefault("resample_items", "items" not in settings)
        super()._fill_defaults(settings)
        n_iter, size, n_pre = (
            _coerce_count(settings.get(key, cls.model_fields[key].default))
            for key in ("n_iter", "M_per_iter", "M_pre")
        )
        settings.setdefault("burn_in", n_iter // 2)
        sizes = {
            "preflight_controls": min(n_pre, max(500, size)),
            "evaluation_controls": max(1000, size),
        }
        for key, default in sizes.items():
            if isinstance(settings[key], Mapping):
                settings[key] = {"M": min(default, MAX_DRAWS), **settings[key]}

    @model_validator(mode="after")
    def _check_run(self) -> Self:
        if self.burn_in >= self.n_iter:
            raise ValueError(f"burn_in ({self.burn_in}) must be below n_iter ({self.n_iter})")
        self._check_resampling(self.resample_items)
        if self.pooled and not (self.resample_items and self.reliability_metric == "info"):
            raise ValueError(
                f"item_aggregation '{self.item_aggregation}' needs resample_items and "
                "reliability_metric 'info'"
            )
        forms = 1 if self.forms_per_iter == "auto" else self.forms_per_iter
        work = self.n_iter * self.M_per_iter * self.n_items * forms
        check_limit("n_iter x M_per_iter x n_items x forms_per_iter", work, MAX_TERMS)
        if isinstance(self.c_init, Calibration):
            self._check_warm_start(self.c_init)
        return self

    def _get_compatible_models(self) -> tuple[str, ...]:
        """A result's model can be more general than its values: a 3PL may have no guessing."""
        inherited = (self.c_init.model,) if isinstance(self.c_init, Calibration) else ()
        return (*super()._get_compatible_models(), *inherited)

    def _check_warm_start(self, start: Calibration) -> None:
        pairs = {
            "target_rho": (self.target_rho, start.target_rho),
            "reliability_metric": (self.reliability_metric, start.metric),
            "model": (self.model, start.model),
            "n_items": (self.n_items, start.n_items),
            "latent_shape and latent_params": (self.population, start.population),
            "resample_items": (self.resample_items, False),
            "the item scope": ("fixed_form", start.item_scope),
            "the root's direction": ("increasing", start.direction),
        }
        for key, (value, start_value) in pairs.items():
            if value != start_value:
                raise ValueError(
                    f"c_init: {key} is {start_value} in that result, but {value} here. "
                    "To start another design from its scale, pass its c_star as a number"
                )


def _inherit_settings(settings: dict[str, Any], start: Calibration) -> None:
    settings.setdefault("reliability_metric", start.metric)
    settings.setdefault("resample_items", False)
    if "items" not in settings:
        settings.setdefault("n_items", start.n_items)
        settings.setdefault("model", start.model)
    if settings.setdefault("latent_shape", start.population.shape) == start.population.shape:
        settings.setdefault("latent_params", start.population.params)
    item_keys = settings.keys() & {"items", "item_source", "item_params", "n_categories"}
    if not item_keys and (settings["n_items"], settings["model"]) == (start.n_items, start.model):
        settings["items"] = start.form


def _coerce_count(value: Any) -> int:
    """Return a count from which to derive defaults. Field validation reports an invalid `value`."""
    try:
        return max(int(float(value)), 2) if value != 1 else 1
    except TypeError, ValueError, OverflowError:
        return 2
