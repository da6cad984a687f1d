"""The Methods text of the analysis `dif`."""

from collections.abc import Iterator, Sequence

from irtsim import references
from irtsim.fit.dif import MIN_ANCHORS
from irtsim.references import Citations
from irtsim.study.analyses.methods_text import (
    MethodsContext,
    describe_fit,
    format_items,
    list_fitted_parameters,
)
from irtsim.study.description import DesignDescription, get_distinct


def describe_dif(
    context: MethodsContext,
    methods: Sequence[str],
    purify: bool,
    passes: int,
    band: int,
    match: str,
    p_adjust: str = "none",
    anchor_items: Sequence[str] | None = None,
    model: str | None = None,
    **other_options: object,
) -> Iterator[str]:
    design, citations = context
    # Results that were stored without a description do not say, and most items are binary.
    has_binary_items = design.has_binary_items or not design.has_polytomous_items
    # Formats 1 to 3 have no regression for forms with polytomous items.
    has_regression = has_binary_items or not design.is_migrated
    regressions = [name for name in methods if name in _REGRESSION_TESTS and has_regression]
    subject = "Every item"
    if design.scenario.has_group_booklets:
        subject += " that both groups answered"
    if anchor_items:
        subject += f" outside the anchor ({format_items(anchor_items)})"
    yield from _describe_multiple_testing(citations, subject, p_adjust, purify)
    if anchor_items and any(design.scenario.dif):
        yield "An anchor item stayed in the anchor even if it had DIF."
    if len(get_distinct(group.name for group in design.scenario.groups if group)) > 2:
        yield "The first group was compared with the other group that had DIF, or else the second."
    if "mh" in methods and has_binary_items:
        yield (
            "The Mantel-Haenszel chi-square test "
            f"({citations.cite(references.HOLLAND_THAYER_1988)}) had a continuity correction, and "
            f"its log odds ratio had the SE of {citations.cite_in_text(references.ROBINS_1986)}."
        )
    if design.has_polytomous_items and ("mh" in methods or design.is_migrated):
        scope = "the only test" if design.is_migrated else "the chi-square test"
        yield (
            f"For forms with polytomous items, {scope} was that of "
            f"{citations.cite_in_text(references.MANTEL_1963)}, which had no continuity correction."
        )
    if regressions:
        yield (
            f"Logistic regression ({citations.cite(references.SWAMINATHAN_ROGERS_1990)}) was "
            "linear in the matching score, with a likelihood-ratio test of "
            f"{'; and of '.join(_REGRESSION_TESTS[name] for name in regressions)}."
        )
        if design.has_polytomous_items and not design.is_migrated:
            yield (
                "For polytomous items it was a proportional-odds regression "
                f"({citations.cite(references.FRENCH_MILLER_1996)}), with an intercept for each "
                "threshold between the categories that occurred."
            )
    uses_matching = set(methods) != {"irt_lr"}
    if uses_matching:
        score = "total score"
        if anchor_items:
            score += " on the anchor items"
        elif design.scenario.has_group_booklets:
            score += " on the items that both groups answered"
        studied_item = "including" if match == "total" else "excluding"
        yield f"Persons were matched on their {score}, {studied_item} the studied item."
        yield from _describe_matching(design, "mh" in methods, bool(regressions), band)
    if purify:
        yield (
            "The matching score was purified for each method: the items that it flagged were "
            "removed from the score used for the other items, and the tests were repeated until "
            f"the flagged items stayed the same, at most {passes} times. If fewer than "
            f"{MIN_ANCHORS} items remained, all were used."
        )
    elif uses_matching and not anchor_items:
        yield "The matching score was not purified."
    if "irt_lr" in methods:
        yield from _describe_irt_test(context, model, has_anchor=bool(anchor_items))
    yield (
        "The null hypothesis was true for the items without DIF, and for all items where the "
        "simulated DIF was zero."
    )
    if "lr_nonuniform" in regressions:
        yield "For the test of non-uniform DIF, it was true wherever the groups' slopes were equal."
    if has_binary_items and {"mh", "lr"} & set(methods):
        yield (
            "The estimand of the log odds ratio was its value at equal ability: the item's slope "
            "times the difference between the groups' difficulties, positive if the item favours "
            "the first group."
        )
        if design.parameter_names or any(x and x.slope_factor != 1 for x in design.scenario.dif):
            yield "It had no true value where the ratio varied with ability."


def _describe_irt_test(
    context: MethodsContext, model: str | None, *, has_anchor: bool
) -> Iterator[str]:
    citation = context.citations.cite(references.THISSEN_1993)
    yield (
        f"The IRT likelihood-ratio test ({citation}) compared two-group models in which the "
        "studied item's parameters were equal or free, with a degree of freedom for each of them. "
        "Each group had its own mean and variance."
    )
    if has_anchor:
        yield "In both models, only the anchor items were otherwise equal in the two groups."
    else:
        yield "In both models, all other items were equal in the two groups, with no purification."
    for parameter in list_fitted_parameters(context.design, [model] if model else []):
        yield (
            f"As an exception, every item's {parameter.label} was equal in the two groups in both "
            "models, so it was not tested and added no degree of freedom."
        )
    yield from describe_fit(context, model)


def _describe_multiple_testing(
    citations: Citations, subject: str, p_adjust: str, purify: bool
) -> Iterator[str]:
    clause = f"{subject} was tested for {citations.abbreviate(references.DIF)}"
    if p_adjust == "none":
        yield f"{clause}, with no adjustment for multiple testing."
        return
    procedure = "Bonferroni's procedure"
    if p_adjust != "bonferroni":
        reference = references.HOLM_1979 if p_adjust == "holm" else references.BENJAMINI_1995
        procedure = f"the procedure of {citations.cite_in_text(reference)}"
    yield f"{clause}, and each method's p-values were adjusted over the items by {procedure}."
    if purify:
        yield "Purification used the unadjusted p-values."
    yield (
        "Rejection rates are per item, except for the familywise Type I error rate: the proportion "
        "of data sets in which any item that was not designated for DIF was flagged."
    )


_REGRESSION_TESTS = {
    "lr": "the group term (uniform DIF)",
    "lr_nonuniform": "the product of group and score, given the group term (non-uniform DIF)",
    "lr_both": "the group term and its product with the score together, on 2 degrees of freedom",
}


def _describe_matching(
    design: DesignDescription, uses_strata: bool, uses_regression: bool, band: int
) -> Iterator[str]:
    scenario = design.scenario
    if scenario.has_group_booklets:
        yield "Booklets with the same common items counted as one booklet."
    if uses_strata:
        stratum = "score" if band == 1 else f"band of {band} scores"
        booklet = " within each booklet" if scenario.has_booklets else ""
        yield f"The chi-square test had one stratum for each {stratum}{booklet}."
    if design.is_migrated:  # Formats 1 to 3 were computed with this rule.
        if scenario.has_missing_responses:
            yield "The total score was prorated over missing responses, and rounded."
        return
    if uses_regression and scenario.has_booklets:
        yield "The regression had an intercept and a slope on the score for each booklet."
    if any(scenario.missing_rates) or any(scenario.uses_generate):
        yield (
            "In the total score, any response that was missing other than by design was replaced "
            "by its expectation under a Rasch model, at the ability estimated from the person's "
            "other responses, and the total was rounded."
        )
