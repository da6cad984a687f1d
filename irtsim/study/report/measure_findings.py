"""The paragraph of Findings on one measure of one quantity.

A claim that conditions are "beyond Monte Carlo error" is Bonferroni-adjusted for their number.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtsim.arrays import Floats, Mask
from irtsim.plots.labels import fill_null_levels
from irtsim.study.performance_measures import ALPHA, REJECTION_RATES
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_selection import (
    describe_losses,
    list_varying_factors,
    mark_few_replications,
    select_applicable_rows,
)
from irtsim.study.report.parts import Finding, format_list
from irtsim.study.report.simple_effects import describe_simple_effects
from irtsim.study.summaries.effects import INTERACTION_SEPARATOR, split_by_hypothesis
from irtsim.study.summaries.hypotheses import get_significance_level
from irtsim.study.summaries.intervals import RATES, compute_critical_value, compute_interval
from irtsim.study.summaries.row_grouping import to_floats
from irtsim.study.summaries.scales import get_measure, transform_measure
from irtsim.study.summaries.type_i_error import TOLERATED_RATIO, is_inflated
from irtsim.study.text_formatting import format_count, join_with_and

NOTABLE_SHARE = 0.05
MAX_LISTED_METHODS = 8
MAX_LISTED_VALUES = 3
_CONDITION = ["cell", "n_persons"]
_HYPOTHESES = {
    False: "where the null hypothesis is false",
    True: "where the null hypothesis is true",
    None: "where the hypothesis is not classified",
}


@dataclass(frozen=True)
class SupportingTables:
    """The summaries that a paragraph draws on, beside the performance table."""

    effects: pd.DataFrame
    differences: pd.DataFrame
    by_truth: pd.DataFrame


def describe_measure(
    view: View, rows: pd.DataFrame, tables: SupportingTables, labels: ReportLabels
) -> Iterator[Finding]:
    """Yield a paragraph on the rows of `view`, or one each on its non-null and null conditions."""
    method_count = rows[labels.method].nunique()
    rows = select_applicable_rows(rows, view.measure, labels)
    strata = list(split_by_hypothesis(rows, view.measure, labels.results))
    for is_null, conditions in strata:
        title = labels.format_view(view) + labels.format_source(*view[:2])
        if len(strata) > 1:
            title += f", {_HYPOTHESES[is_null]}"
        sentences = [*Conditions(view, conditions, is_null, labels).describe(tables)]
        methods = conditions[labels.method].dropna().unique()
        if 0 < len(methods) < method_count:
            names = format_list([labels.format_level(name, labels.method) for name in methods])
            sentences.insert(1, f"This is for {names} only.")
        yield Finding(
            title, " ".join([*sentences, describe_losses(conditions, view.measure)]).strip()
        )


class Conditions:
    """The values of one measure in conditions that may be pooled, one row for each method."""

    def __init__(
        self, view: View, rows: pd.DataFrame, is_null: bool | None, labels: ReportLabels
    ) -> None:
        self.view, self.is_null, self.labels = view, is_null, labels
        self.raw_rows = rows[rows[labels.results.column(view.measure)].notna()]
        self.factors = list_varying_factors(self.raw_rows, view.study, labels)
        self.rows = fill_null_levels(self.raw_rows, self.factors)
        self.value, self.mcse = get_measure(self.rows, view.measure, labels.results)
        self.is_unstable = transform_measure(self.rows, view.measure, labels.results).is_unstable
        self.is_few = mark_few_replications(self.rows, view.measure) & ~self.is_unstable
        self.has_methods = labels.method in self.factors
        has_doubtful = (self.is_unstable | self.is_few).any()
        self.lists_values = len(self.rows) <= MAX_LISTED_VALUES and not has_doubtful

    def describe(self, tables: SupportingTables) -> Iterator[str]:
        yield from self._describe_range()
        by_truth = []
        if self.view.measure in ("rms_bias", "bias"):
            by_truth = list(self._describe_bias_by_truth(tables.by_truth))
        # Bins of items can show a bias that is too small to detect over single items.
        if not by_truth or self.departures.any():
            yield from self._describe_departures()
        yield from by_truth
        if self.view.measure == "rejection_rate":
            yield (
                "It is not known where the null hypothesis is true, so these rates may mix power "
                "with Type I error, and are not averaged. A test counts as null where its truth is "
                "0, or where simulate.null_where says so."
            )
            return
        # Estimates of an `rms_bias` of 0 differ only in their noise, which factors do affect.
        is_noise = self.view.measure == "rms_bias" and not self.departures.any()
        if np.ptp(self.value) > 0 and not is_noise:
            effects = self._select_effects(tables.effects)
            yield from self._describe_effects(effects)
            yield from self._describe_methods(effects, tables.differences)

    @cached_property
    def departures(self) -> Mask:
        """The rows whose Type I error rate, coverage or bias is off nominal."""
        results, measure = self.labels.results, self.view.measure
        error_rate = ALPHA / len(self.rows)
        if measure == "type_i_error":
            return is_inflated(self.rows, results, error_rate)
        lower, upper = compute_interval(self.rows, measure, results.column, error_rate, exact=True)
        if measure == "coverage":
            return (upper < 1 - ALPHA) & (self.value < 1 - TOLERATED_RATIO * ALPHA)
        # The items are biased if their pooled bias is, which is the more precise of the two.
        pooled_lower, pooled_upper = compute_interval(self.rows, "bias", results.column, error_rate)
        return (lower > 0) | (pooled_lower > 0) | (pooled_upper < 0)

    @cached_property
    def _decimal_count(self) -> int:
        """Enough for three significant digits of a typical value."""
        if self.view.measure in RATES:
            return 3
        size = float(np.median(np.abs(self.value)) or np.abs(self.value).max() or 1)
        if self.view.measure in ("bias", "rms_bias"):  # These may be 0 but for noise.
            size = float(np.fmax(size, 10 * np.fmin.reduce(self.mcse)))
        return int(np.clip(2 - np.floor(np.log10(size)), 0, 12))

    def _format_value(self, value: float) -> str:
        decimals = self._decimal_count
        return f"{value:z,.{decimals}f}" if abs(value) < 10.0 ** (6 - decimals) else f"{value:.3g}"

    def _format_levels(self, index: int | np.intp) -> str:
        """Return the levels of one row in brackets, if the rows differ in any."""
        levels = self.labels.format_condition(self.factors, self.rows.iloc[int(index)].to_dict())
        return f" ({levels})" if levels else ""

    def _format_count(self, is_selected: Mask) -> str:
        """Return such as "3 of 8 conditions, all with 100 persons"."""
        noun = "results" if self.has_methods else "conditions"
        if is_selected.all():
            return f"both {noun}" if len(self.rows) == 2 else f"all {len(self.rows):,} {noun}"
        text = f"{is_selected.sum():,} of {len(self.rows):,} {noun}"
        selected = self.rows[is_selected]
        shared = [name for name in self.factors if selected[name].nunique() == 1]
        if shared and len(selected) > 1:
            levels = [
                self.labels.format_condition([name], selected.iloc[0].to_dict()) for name in shared
            ]
            text += f", all with {join_with_and(levels)}"
        return text

    def _quote_value(self, index: int | np.intp) -> str:
        """Return such as "0.126 (100 persons; Monte Carlo SE 0.0031)"."""
        notes = [self.labels.format_condition(self.factors, self.rows.iloc[int(index)].to_dict())]
        if np.isfinite(self.mcse[index]):
            notes.append(f"Monte Carlo SE {self.mcse[index]:.2g}")
        note = "; ".join(filter(None, notes))
        return self._format_value(self.value[index]) + (f" ({note})" if note else "")

    def _describe_range(self) -> Iterator[str]:
        if len(self.rows) > 1 and np.ptp(self.value) == 0:
            yield f"{self._format_value(self.value[0])} in every condition with a value."
            return
        if len(self.rows) == 1 or self.lists_values:
            yield f"{join_with_and([self._quote_value(index) for index in range(len(self.rows))])}."
            if self.is_unstable.any():
                yield "A few extreme replications dominate that value."
            return
        is_sound = ~(self.is_unstable | self.is_few)
        quoted = self.value[is_sound] if is_sound.sum() > 1 else self.value
        scope = format_count(len(self.rows.drop_duplicates(_CONDITION)), "condition")
        if self.has_methods:
            scope += f" and {format_count(self.rows[self.labels.method].nunique(), 'method')}"
        yield (
            f"The median over {scope} is {self._format_value(np.median(self.value))}, and the "
            f"range {self._format_value(quoted.min())} to {self._format_value(quoted.max())}."
        )
        verb = "leaves out" if len(quoted) < len(self.value) else "includes"
        reasons = (
            (self.is_unstable, "that a few extreme replications dominate"),
            (
                self.is_few,
                "for which most replications or estimates were lost, or under ten remain",
            ),
        )
        for is_doubtful, reason in reasons:
            if count := int(is_doubtful.sum()):
                worst = np.where(is_doubtful, np.nan_to_num(self.mcse), -1).argmax()
                yield (
                    f"That range {verb} {format_count(count, 'value')} {reason}"
                    f"{', the least precise being' if count > 1 else ':'} "
                    f"{self._quote_value(worst)}."
                )

    def _describe_departures(self) -> Iterator[str]:
        measure = self.view.measure
        if measure == "power" and (is_affected := self.rows["_has_inflated_size"].to_numpy()).any():
            scope = f" in {self._format_count(is_affected)}" if len(self.rows) > 1 else ""
            rate_name = self.rows["_rate_name"][is_affected].iloc[0]
            yield f"The test's {rate_name} is inflated{scope}, which raises its power too."
        if explanation := self.labels.explain_uncontrolled_rate(self.view):
            yield explanation
            return
        level = get_significance_level(self.labels.results.studies[self.view.study])
        claims = {
            "type_i_error": (f"above the nominal {level:g}", self.value),
            "coverage": (f"below {1 - ALPHA:g}", -self.value),
            "bias": ("different from 0", np.abs(self.value)),
            "rms_bias": ("above 0", self.value),
        }
        if measure not in claims:
            return
        if np.isnan(self.mcse).all():
            yield "Its Monte Carlo SE is not available, so it is not compared with a nominal value."
            return
        claim, severity = claims[measure]
        if not self.departures.any():
            subject = "It is not" if len(self.rows) == 1 else "No single value is"
            yield f"{subject} clearly {claim}, given Monte Carlo error."
            return
        is_sound = self.departures & ~self.is_few
        worst = np.where(
            is_sound if is_sound.any() else self.departures, severity, -np.inf
        ).argmax()
        multiple = ""
        if measure == "type_i_error":
            claim = f"inflated {claim}"
            multiple = f", {self.value[worst] / level:.1f} times that level"
        if len(self.rows) == 1:
            yield f"It is clearly {claim}{multiple}."
            return
        subject = "the worst" if self.departures.all() else "the worst of those"
        if self.departures.sum() == 1:
            subject = "there it"
        yield (
            f"It is clearly {claim} in {self._format_count(self.departures)}; {subject} is "
            f"{self._format_value(self.value[worst])}{multiple}{self._format_levels(worst)}."
        )

    def _describe_bias_by_truth(self, by_truth: pd.DataFrame) -> Iterator[str]:
        """Describe the condition in which the bias differs most between bins of true values."""
        results, method = self.labels.results, self.labels.method
        keys = ["study", "analysis", "quantity", *_CONDITION, method]
        if by_truth.empty:
            return
        bins = self.raw_rows[keys].assign(_row=np.arange(len(self.rows))).merge(by_truth, on=keys)
        bins = bins.dropna(subset="bias_mcse").reset_index(drop=True)
        if bins.empty:
            return
        groups = bins.groupby(["_row", results.column("true_parameter")])["bias"]
        lowest, highest = bins.loc[groups.idxmin()], bins.loc[groups.idxmax()]
        unit_count = np.where(lowest["n_forms"] > 1, lowest["n_forms"], lowest["n_used"])
        critical = compute_critical_value(unit_count.astype(float), ALPHA / len(bins))
        # The sum of two SEs bounds that of their difference, however the bins' errors correlate.
        margin = critical * (to_floats(lowest["bias_mcse"]) + to_floats(highest["bias_mcse"]))
        clear_gap = to_floats(highest["bias"]) - to_floats(lowest["bias"]) - margin
        if clear_gap.max() <= 0:
            return
        ends = [table.iloc[int(clear_gap.argmax())] for table in (lowest, highest)]
        ends.sort(key=lambda row: row[results.column("true_mean")])
        parameter = self.labels.format_true_parameter(ends[0][results.column("true_parameter")])
        bias = [f"{row['bias']:+.{self._decimal_count}f}" for row in ends]
        truth = [f"{row[results.column('true_mean')]:z.2f}" for row in ends]
        pooled = to_floats(self.rows["bias"])[ends[0]["_row"]]
        scope = (
            f"In the clearest case{self._format_levels(ends[0]['_row'])} it"
            if self.factors
            else "It"
        )
        yield (
            f"The bias depends on the items' {parameter}. {scope} is {bias[0]} for items whose "
            f"{parameter} averages {truth[0]}, and {bias[1]} for those at {truth[1]}, while the "
            f"bias pooled over all items is {self._format_value(pooled)}."
        )

    def _select_effects(self, effects: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `effects` for these conditions, over all methods."""
        effects = effects[(effects[list(View._fields)] == list(self.view)).all(axis=1)]
        is_null = effects["is_null"]
        effects = effects[is_null.isna() if self.is_null is None else is_null == self.is_null]
        return effects[effects["method"].isna()] if effects["method"].isna().any() else effects

    def _describe_effects(self, effects: pd.DataFrame) -> Iterator[str]:
        terms = effects[effects["level"].isna()]
        if terms.empty:
            return
        clear_terms = terms[terms["beyond_noise"].fillna(True)]
        notable_terms = clear_terms[clear_terms["share"] >= NOTABLE_SHARE].nlargest(3, "share")
        if clear_terms.empty:
            yield "No factor has an effect that is clear of Monte Carlo error."
            return
        if notable_terms.empty:
            yield f"No factor clearly accounts for {NOTABLE_SHARE:.0%} of the variation."
            return
        if len(self.factors) == 1:  # Its share is 100% whatever its effect.
            term = notable_terms.to_dict("records")[0]
            if term["beyond_noise"]:
                levels = "" if self.lists_values else self._quote_levels(term, effects)
                yield f"It clearly depends on {self._format_term(term['term'])}{levels}."
            return
        clauses: list[str] = []
        for term in notable_terms.to_dict("records"):
            share = f"{term['share']:.0%}" if term["share"] < 0.995 else "over 99%"
            verb = f"for {share}" if clauses else f"accounts for {share} of the variation"
            levels = self._quote_levels(term, effects)
            clauses.append(f"{self._format_term(term['term'])} {verb}{levels}")
        text, scale = format_list(clauses), terms["scale"].iloc[0]
        if scale != "linear":
            text = f"on the {scale} scale, {text}"
        if terms["beyond_noise"].isna().all():
            text += ", with no allowance for Monte Carlo error"
        yield f"{text[0].upper()}{text[1:]}."
        if notable_terms["share"].sum() > 1 + 1e-9:
            yield "These shares overlap, as the conditions analysed are not a complete design."
        interactions = [name for name in notable_terms["term"] if name not in self.factors]
        if interactions:
            # The factors' marginal centres average over the effects that the interaction separates.
            values = pd.Series(self.value, pd.MultiIndex.from_frame(self.rows[self.factors]))
            yield from describe_simple_effects(
                values[~(self.is_unstable | self.is_few)],
                interactions[0].split(INTERACTION_SEPARATOR),
                self._centre,
                self._format_value,
                self.labels,
            )

    def _format_term(self, term: str) -> str:
        if term in self.factors:
            return self.labels.format_factor(term)
        names = [self.labels.format_factor(name) for name in term.split(INTERACTION_SEPARATOR)]
        return f"the interaction of {join_with_and(names)}"

    def _quote_levels(self, term: dict[Any, Any], effects: pd.DataFrame) -> str:
        """Return, in brackets, the levels of a factor with the least and greatest centre."""
        levels = effects[(effects["term"] == term["term"]) & effects["level"].notna()]
        # A median is robust to unstable values only while they are a minority.
        is_stable = 2 * levels["n_unstable"] < levels["n_conditions"]
        levels, scope = (
            levels[is_stable],
            "" if is_stable.all() else ", of the levels that are stable",
        )
        if len(levels) < 2 or term["term"] == self.labels.method:
            return ""
        centres = levels[self._centre]
        ends = levels.loc[sorted({centres.idxmin(), centres.idxmax()}), [self._centre, "level"]]
        clauses = [
            f"{self._format_value(centre)} {'with' if any(map(str.isalpha, level)) else 'at'} "
            f"{self.labels.format_level(level, term['term'])}"
            for centre, level in ends.to_numpy()
        ]
        return f" ({self._centre} {join_with_and(clauses)}{scope})"

    @property
    def _centre(self) -> str:
        """Rates are bounded and can be averaged. Other measures may have outliers."""
        return "mean" if self.view.measure in RATES else "median"

    def _describe_methods(self, effects: pd.DataFrame, differences: pd.DataFrame) -> Iterator[str]:
        """Compare the methods over the conditions in which all of them have a value."""
        method = self.labels.method
        if not self.has_methods:
            return
        values = self.rows[[*_CONDITION, method]].assign(_value=self.value)
        names = list(values[method].unique())
        complete = values.pivot(index=_CONDITION, columns=method, values="_value").dropna()
        if len(names) > MAX_LISTED_METHODS or complete.empty:
            return
        centres = complete.agg(self._centre)
        clauses = [
            f"{self._format_value(centres[name])} for {self.labels.format_level(name, method)}"
            for name in names
        ]
        subject = f"The {self._centre} is" if len(complete) > 1 else "It is"
        if len(complete) < len(values.drop_duplicates(_CONDITION)):
            scope = format_count(len(complete), "condition")
            subject = f"Over the {scope} that all methods share, {subject.lower()}"
        is_clear = effects["beyond_noise"][effects["term"] == method].head(1).fillna(True).any()
        if is_clear and not self.lists_values:
            yield f"{subject} {join_with_and(clauses)}."
        if len(names) == 2:
            yield from self._describe_paired_difference(differences, names)

    def _describe_paired_difference(self, table: pd.DataFrame, names: list[str]) -> Iterator[str]:
        measure, column = self.view.measure, self.labels.results.column
        if measure in REJECTION_RATES and self.rows[column("is_null")].notna().all():
            measure = "rejection_rate"
        if column(measure) not in table or table.empty:
            return
        keys = ["study", "analysis", "quantity", *_CONDITION]
        pairs = self.raw_rows[[*keys, "n_forms"]].drop_duplicates(keys).merge(table, on=keys)
        pairs = pairs[pairs[column("method_a")].isin(names) & pairs[column("method_b")].isin(names)]
        difference, mcse = get_measure(pairs, measure, self.labels.results)
        if not np.isfinite(mcse).any():
            return
        difference = np.where(pairs[column("method_a")] == names[0], difference, -difference)
        unit_count: Floats = np.where(pairs["n_forms"] > 1, pairs["n_forms"], pairs["n_pairs"])
        margin = compute_critical_value(unit_count.astype(float), ALPHA / len(pairs)) * mcse
        first, second = (self.labels.format_level(name, self.labels.method) for name in names)
        counts = {"higher": (difference > margin).sum(), "lower": (difference < -margin).sum()}
        clauses = [f"{word} in {count:,}" for word, count in counts.items() if count]
        if clauses:
            yield (
                f"Compared with {first} on the same data, the value for {second} is clearly "
                f"{join_with_and(clauses)} of {format_count(len(pairs), 'condition')}."
            )
        else:
            yield "Compared on the same data, the two do not clearly differ in any condition."
