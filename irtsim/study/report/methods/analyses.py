"""The Methods' paragraph on one analysis: a built-in's own text, or an account of a user's code."""

from collections.abc import Iterator, Mapping
from itertools import islice

import pandas as pd

from irtsim.references import Citations
from irtsim.study.analyses.methods_text import MethodsContext
from irtsim.study.analyses.registry import is_r_function
from irtsim.study.description import DesignDescription
from irtsim.study.report.labels import ReportLabels
from irtsim.study.report.parts import format_list
from irtsim.study.text_formatting import join_with_and

MAX_QUANTITIES = 12
_BASE_R_PACKAGES = frozenset(
    ["R", "base", "compiler", "datasets", "grDevices", "graphics", "grid", "methods", "parallel"]
) | {"splines", "stats", "stats4", "tcltk", "tools", "utils"}


def describe_analysis(
    study: str,
    label: str,
    description: DesignDescription,
    performance: pd.DataFrame,
    report_labels: ReportLabels,
    citations: Citations,
) -> Iterator[str]:
    """Describe the analysis `label`. `performance` holds its rows of the performance table."""
    functions = report_labels.results.studies[study]["simulate"].get("functions", {})
    function, options = functions.get(label, [label, {}])
    if analysis := report_labels.get_built_in(study, label):
        if isinstance(analysis.methods, str):
            yield analysis.methods
        else:
            yield from analysis.methods(MethodsContext(description, citations), **options)
        return

    language = "R" if is_r_function(function) else "Python"
    yield f"Each data set was analysed by {language} code written for this study."
    dependencies = report_labels.results.provenance.get("analyses_used", {})
    if is_r_function(function):
        named_packages = description.r_packages.get(label, ())
        yield from _describe_r_packages(dependencies.get("r_packages", {}), named_packages)
    yield from _describe_estimands(study, label, performance, report_labels)


def _describe_r_packages(
    versions: Mapping[str, str], named_packages: tuple[str, ...]
) -> Iterator[str]:
    """Give the versions of the packages that the code names, or else of all that R loaded."""
    if "R" not in versions:
        return
    loaded = sorted(versions.keys() - _BASE_R_PACKAGES, key=str.casefold)
    listed_packages = [name for name in loaded if name in named_packages] or loaded
    if not listed_packages:
        yield f"It ran in {versions['R']}, with no contributed package."
        return
    packages = join_with_and([f"{name} {versions[name]}" for name in listed_packages])
    noun = "packages" if len(listed_packages) > 1 else "package"
    yield f"It ran in {versions['R']}, with the {noun} {packages}."
    if len(listed_packages) < len(loaded):
        yield "The report's section Provenance gives the versions of all other loaded packages."


def _describe_estimands(
    study: str, label: str, performance: pd.DataFrame, report_labels: ReportLabels
) -> Iterator[str]:
    def list_quantities(rows: pd.DataFrame) -> str:
        names = rows["quantity"].dropna().unique()
        return format_list(
            [report_labels.format_quantity(study, label, name) for name in names], MAX_QUANTITIES
        )

    if not (quantities := list_quantities(performance)):
        return
    methods = [
        report_labels.format_level(x, report_labels.method)
        for x in performance[report_labels.method].dropna().unique()
    ]
    if methods:
        noun = "methods" if len(methods) > 1 else "method"
        yield f"It returned {quantities}, by the {noun} {format_list(methods, MAX_QUANTITIES)}."
    else:
        yield f"It returned {quantities}."
    with_truth = performance[performance["truth"].notna()]
    for quantity, truths in islice(with_truth.groupby("quantity", sort=False), MAX_QUANTITIES):
        lowest, highest = (f"{value:z.3g}" for value in truths["truth"].agg(["min", "max"]))
        mean = lowest if lowest == highest else f"{lowest} to {highest}, by condition"
        name = report_labels.format_quantity(study, label, str(quantity))
        yield f"The code supplied the true value of {name}, whose mean was {mean}."
