"""A study's factors, levels, analyses and quantities in words, or as its file relabels them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from irtsim.options import parse
from irtsim.plots import labels
from irtsim.study.analyses import ANALYSES, Analysis
from irtsim.study.performance_measures import REJECTION_RATES
from irtsim.study.spec.figures import FigureOptions
from irtsim.study.summaries.hypotheses import get_analysis_options, get_built_in_analysis
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.rivals import QUANTITY, Rivals

MEASURE_NAMES = {
    "mean": "Mean",
    "median": "Median",
    "bias": "Bias",
    "empirical_se": "Empirical SE",
    "model_se": "Model SE",
    "rmse": "RMSE",
    "median_abs_error": "Median absolute error",
    "coverage": "Coverage",
    "rejection_rate": "Rejection rate",
    "mse": "MSE",
    "relative_bias": "Relative bias",
    "rms_bias": "Root mean square bias",
    "power": "Power",
    "type_i_error": "Type I error rate",
    "reliability": "Reliability",
}
_UNITLESS_MEASURES = ("coverage", "relative_bias", *REJECTION_RATES)


class View(NamedTuple):
    """One measure of one quantity, over a study's conditions."""

    study: str
    analysis: str
    """An analysis's label, or the joint label of rival analyses."""
    quantity: str
    measure: str


class ReportLabels(labels.Labels):
    def __init__(self, results: StudyResults) -> None:
        self.results, self.method = results, results.column("method")
        self.options = parse(FigureOptions, results.provenance["figures"], "figures")
        user_labels = self.options.labels
        method_labels = {self.method: "Method"}
        for study in results.studies.values():
            for label in study["simulate"]["analyses"] if study["simulate"] else ():
                analysis = get_built_in_analysis(study, label)
                for name, text in analysis.labels.items() if analysis else ():
                    text = user_labels.get(name, text)
                    method_labels[f"{self.method}={name}"] = text
                    # Among rival analyses, a method's name starts with its analysis's label.
                    rival_text = f"{user_labels.get(label, label)}: {text}"
                    method_labels[f"{self.method}={label}: {name}"] = rival_text
        super().__init__(method_labels | user_labels)

    @cached_property
    def rivals(self) -> Rivals:
        quantities = self.results.frame("performance", QUANTITY).dropna().drop_duplicates()
        return Rivals(self.results, quantities.itertuples(index=False, name=None))

    def get_built_in(self, study: str, analysis: str) -> Analysis | None:
        """Return the built-in analysis of that label, or the first among rivals of that label."""
        members = self.rivals.members.get((study, analysis), [analysis])
        candidates = (get_built_in_analysis(self.results.studies[study], name) for name in members)
        return next(filter(None, candidates), None)

    def explain_uncontrolled_rate(self, view: View) -> str | None:
        """Return why the Type I error rate of `view` has no nominal level, or None if it has."""
        if view.measure != "type_i_error":
            return None
        study = self.results.studies[view.study]
        for label in self.rivals.members.get((view.study, view.analysis), [view.analysis]):
            if analysis := get_built_in_analysis(study, label):
                options = get_analysis_options(study, label)
                explanation = analysis.explain_uncontrolled_rates(**options).get(view.quantity)
                if explanation:
                    return explanation
        return None

    def get_bin_labels(self, study: str, analysis: str) -> Mapping[str, str]:
        """Return the labels of the analysis's quantities for single bins of true ability."""
        functions = self.results.studies[study]["simulate"].get("functions", {})
        bin_labels: dict[str, str] = {}
        for label in self.rivals.members.get((study, analysis), [analysis]):
            function, options = functions.get(label, [None, {}])
            if function in ANALYSES:
                bin_labels |= ANALYSES[function].label_bins(**options)
        return bin_labels

    def format_quantity(
        self, study: str, analysis: str, format_quantity: str, *, with_unit: bool = True
    ) -> str:
        if label := self.overrides.get(format_quantity):
            return label
        if not (built_in := self.get_built_in(study, analysis)):
            return format_quantity.replace("_", " ")
        text = built_in.labels.get(format_quantity) or self.get_bin_labels(study, analysis).get(
            format_quantity
        )
        text = text or format_quantity.replace("_", " ")
        unit = built_in.units.get(format_quantity)
        return f"{text} ({unit})" if unit and with_unit else text

    def format_measure(self, name: str) -> str:
        return self.overrides.get(name) or MEASURE_NAMES.get(name, name)

    def format_view(self, format_view: View) -> str:
        """Return such as "RMSE of the items' slopes"."""
        built_in = self.get_built_in(*format_view[:2])
        is_relabelled = (
            format_view.quantity in self.overrides or format_view.measure in self.overrides
        )
        if built_in and not is_relabelled and (title := built_in.titles.get(format_view[2:])):
            return title
        quantity = self.format_quantity(
            *format_view[:3], with_unit=format_view.measure not in _UNITLESS_MEASURES
        )
        if format_view.measure in REJECTION_RATES and not is_relabelled:
            quantity = f"the test of {quantity}"
        return f"{self.format_measure(format_view.measure)} of {quantity}"

    def format_true_parameter(self, quantity: str) -> str:
        """Return such as "true difficulty"."""
        return f"true {self.overrides.get(quantity) or quantity.replace('_', ' ')}"

    def format_source(self, study: str, analysis: str, *, always: bool = False) -> str:
        """Name the analysis and the study, in brackets, if others could be meant."""
        studies, names = self.results.studies, []
        has_several = len(studies[study]["simulate"]["analyses"]) > 1
        is_joint = (study, analysis) in self.rivals.members  # Its methods name the analyses.
        if has_several and not is_joint and (always or analysis not in ANALYSES):
            names.append(self.overrides.get(analysis, analysis))
        if sum(bool(other["simulate"]) for other in studies.values()) > 1:
            names.append(study)
        return f" ({' in '.join(names)})" if names else ""

    def format_factor(self, name: str) -> str:
        """Return a factor's name for running text."""
        return self.options.labels.get(name) or self.to_sentence_case(self.format_title(name))

    def format_condition(self, factors: Sequence[str], row: Mapping[Any, object]) -> str:
        """Return the levels that `row` has of `factors`, such as "2PL, 20 items"."""
        return self.format_combination(factors, [row[name] for name in factors])
