"""The defaults of the two presets. Each entry is an ordinary setting that can be given alone."""

from typing import Any, Literal

type Preset = Literal["exact", "published"]
type Settings = frozendict[str, Any]
type Defaults = frozendict[Preset, Settings]

_EXACT: Settings = frozendict(
    streams="numpy", latent_variance="population", tail_check="analytic", c_bounds=(0.05, 20.0)
)
_PUBLISHED: Settings = frozendict(streams="r", latent_variance="sample", tail_check="heavy_tail")
_EXACT_TARGET = _EXACT | {"check_population": True, "max_gap": 0.005}
_PUBLISHED_TARGET = _PUBLISHED | {"check_population": False, "max_gap": 0.05}


def _build_defaults(*, exact: Settings, published: Settings) -> Defaults:
    return frozendict({"exact": exact, "published": published})


EQC = _build_defaults(
    exact=_EXACT_TARGET | {"M": "quadrature", "allow_msem": True},
    published=_PUBLISHED_TARGET | {"c_bounds": (0.3, 3.0), "M": 10_000, "allow_msem": False},
)
FEASIBILITY = _build_defaults(
    exact=_EXACT | {"M": "quadrature"},
    published=_PUBLISHED | {"c_bounds": (0.1, 10.0), "M": 10_000},
)
FIXED = FEASIBILITY
CURVE = _build_defaults(
    exact=FEASIBILITY["exact"], published=FEASIBILITY["published"] | {"M": 5_000}
)
SAC = _build_defaults(
    exact=frozendict(
        _EXACT_TARGET,
        update="log_logit",
        draws="stratified",
        forms_per_iter="auto",
        bound_hits="flag",
        preflight_controls=frozendict(M="quadrature", n_forms=32, max_forms=512),
        evaluation_controls=frozendict(n_forms="auto", M=500),
    ),
    published=frozendict(
        _PUBLISHED_TARGET,
        c_bounds=(0.01, 20.0),
        update="linear",
        draws="independent",
        forms_per_iter=1,
        bound_hits="fail",
        preflight_controls=frozendict(n_forms=8),
        evaluation_controls=frozendict(n_forms=20),
    ),
)
