"""The sets of headings that programs give their item tables.

A layout is recognised by its whole set, never column by column: `c` is catR's guessing but other
programs' intercept, and `d` is mirt's intercept but catR's upper asymptote.
"""
# ruff: noqa: E501 (one layout on each line)

import re
from collections.abc import Collection
from dataclasses import dataclass

from irtsim.io.column_mapping import Roles
from irtsim.kernel import collect_parameters

LOCATION_ROLES = ("difficulty", "intercept", "negated_intercept")
"""Roles with one column, which locates a dichotomous item."""
ABSOLUTE_STEP_ROLES = ("thresholds", "intercepts", "summed_intercepts")
RELATIVE_STEP_ROLES = ("taus", "deviations")
STEP_ROLES = (*ABSOLUTE_STEP_ROLES, *RELATIVE_STEP_ROLES)
LOCATING_ROLES = frozenset({*LOCATION_ROLES, *ABSOLUTE_STEP_ROLES})
"""A table needs at least one of these."""
_SHORT_ROLES = frozendict(upper_asymptote="upper")


def get_parameter_roles() -> dict[str, str]:
    """Return the role of each declared item parameter, by its name."""
    names = [parameter.name for parameter in collect_parameters()]
    return {name: _SHORT_ROLES.get(name, name) for name in names}


@dataclass(frozen=True)
class Layout:
    """One program's headings.

    `template` reads "role=heading ...". A heading that ends in `?` is optional, and `#` stands for
    a step's number. Besides the roles of `read_items`, a template may use these:

        negated_intercept   minus the intercept, as in TAM
        summed_intercepts   cumulative sums of the steps' intercepts; negated if the intercept is
        scoring             each category's scoring weight
        zero_intercept      category 0's intercept, which marks mirt's partial credit items
        easiness            `c` of mirt's rating scale models
        parameters          irtQ's numbered columns, whose meaning depends on the item's model
        count, score, status    Winsteps' statistics
    """

    name: str
    template: str
    family: str | None = None
    """The family of its polytomous items, if the layout determines it."""
    unused_pattern: str = "(?!)"
    """Matches the further headings that the program writes."""
    rejection: str = ""
    """If the layout cannot be read without `columns`: the cause and the remedy."""

    @property
    def role_headings(self) -> list[list[str]]:
        """Each role, with its heading as the template has it."""
        return [pair.split("=") for pair in self.template.split()]

    def match_headings(self, headings: Collection[str]) -> Roles | None:
        """Return each role's headings, or None if a required heading is absent."""
        roles = {}
        for role, template_heading in self.role_headings:
            pattern = _to_pattern(template_heading)
            matches = [match for heading in headings if (match := re.fullmatch(pattern, heading))]
            if not matches:
                if template_heading.endswith("?"):
                    continue
                return None
            if "#" in template_heading:
                matches.sort(key=lambda match: int(match[1]))
                if int(matches[-1][1]) != len(matches):
                    return None  # A step number is skipped.
            roles[role] = [match[0] for match in matches]
        return roles if roles.keys() & LOCATING_ROLES else None


def _to_pattern(template_heading: str) -> str:
    """Convert a template's heading to a regular expression whose group 1 is the step number."""
    return re.escape(template_heading.rstrip("?")).replace(r"\#", r"([1-9]\d?)")


_EXPORT_TAM_ITEM = "Export write.csv(model$item, file), which has every item parameter"
_NAMED = "difficulty=difficulty? guessing=guessing? thresholds=threshold#?"
_MIRT_DICHOTOMOUS = "slope=a1 intercept=d? guessing=g? upper=u?"
_WINSTEPS = "difficulty=measure count=count score=score names=name?"
_LTM_GPCM_REJECTION = (
    "its Catgr columns are thresholds if the model was fitted with IRT.param = TRUE (the default) and "
    "intercepts if with FALSE, and the file does not show which"
)

MAPPED = Layout("mapped", "")
"""Stands for a layout when `columns` locates the items."""
LTM_GPCM = Layout("ltm's gpcm", "slope=dscrmn thresholds=catgr.#", rejection=_LTM_GPCM_REJECTION)
MIRT_RATING_SCALE = Layout("mirt's rating scale parameters", f"{_MIRT_DICHOTOMOUS} thresholds=b# easiness=c")  # fmt: skip
TAM_ITEM_IRT = Layout("TAM's $item_irt", "slope=alpha difficulty=beta taus=tau.cat#", "gpcm")

LAYOUTS = (
    Layout("irtsim's columns", "difficulty=beta? slope=lambda_base? guessing=guessing? thresholds=b#?", unused_pattern="lambda_scaled"),
    Layout("irtsim's columns", "difficulty=beta? slope=lambda guessing=guessing? thresholds=b#?", unused_pattern="lambda_base|lambda_unscaled|slope"),
    Layout("named columns", f"slope=slope? {_NAMED}"),
    Layout("named columns", f"slope=discrimination {_NAMED}"),
    Layout("named columns", f"slope=discrim {_NAMED}"),
    Layout("irtsim's fit", "slope=slope difficulty=difficulty guessing=guessing thresholds=b#"),
    Layout("plain a, b, c", "slope=a? difficulty=b? guessing=c? thresholds=b#?"),
    Layout("plain a, b, c", "slope=a_param? difficulty=b_param guessing=c_param?"),
    Layout("plain a, cb1, cb2", "slope=a thresholds=cb#"),
    Layout("catR's a, b, c, d", "slope=a difficulty=b guessing=c upper=d"),
    Layout("mirt's IRT parameters", "slope=a difficulty=b? guessing=g upper=u? thresholds=b#?"),
    Layout("mirt's slopes and intercepts", f"{_MIRT_DICHOTOMOUS} intercepts=d#?", "grm"),
    Layout("mirt's slopes and intercepts", f"{_MIRT_DICHOTOMOUS} summed_intercepts=d# scoring=ak#", "gpcm", "ak0|d0"),
    Layout("mirt's slopes and intercepts", "slope=a1 summed_intercepts=d# zero_intercept=d0", "gpcm"),
    MIRT_RATING_SCALE,
    Layout("ltm's coef", "slope=dscrmn difficulty=dffclt guessing=gussng?"),
    Layout("ltm's coef", "slope=dscrmn thresholds=extrmt#", "grm"),
    LTM_GPCM,
    Layout("ltm's grm with IRT.param = FALSE", "slope=beta intercepts=beta.#", rejection="its beta is a slope, not a difficulty. Refit with IRT.param = TRUE, and export write.csv(coef(model), file)"),
    Layout("irtQ's parameters", "family=model slope=par.1 difficulty=par.2 guessing=par.3? parameters=par.#"),
    Layout("irtQ's parameters", "family=model slope=par1 difficulty=par2 guessing=par3? parameters=par#"),
    Layout("Winsteps' IFILE", f"{_WINSTEPS} status=st?", unused_pattern=".*"),
    Layout("Winsteps' IFILE", f"{_WINSTEPS} status=status", unused_pattern=".*"),
    Layout("TAM's $item", "slope=b.cat1.dim1 summed_intercepts=axsi_.cat# negated_intercept=axsi_.cat1 guessing=guess? scoring=b.cat#.dim1", "gpcm", r"xsi\.item"),
    TAM_ITEM_IRT,
    Layout("TAM's $item_irt", "slope=alpha difficulty=beta", rejection=f"it omits a 3PL's guessing. {_EXPORT_TAM_ITEM}"),
    Layout("TAM's $xsi", "difficulty=xsi", rejection=f"it omits slopes, guessing and sometimes the last item, and lists raters and steps as items. {_EXPORT_TAM_ITEM}"),
)  # fmt: skip

SLOPE_HEADINGS = {
    heading.rstrip("?")
    for layout in LAYOUTS
    for role, heading in layout.role_headings
    if role == "slope" and not layout.rejection
}
PARAMETER_HEADING = re.compile(
    "|".join(
        _to_pattern(heading)
        for layout in LAYOUTS
        for role, heading in layout.role_headings
        if role not in ("family", "count", "score", "status", "names")
    )
)
