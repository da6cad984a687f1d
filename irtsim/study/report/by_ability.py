"""The findings and figures on the errors of the persons' scores by true ability."""

from collections.abc import Iterator

import pandas as pd

from irtsim.study.performance_measures import ALPHA
from irtsim.study.report.labels import ReportLabels, View
from irtsim.study.report.measure_selection import MIN_REPLICATIONS, describe_dropped_persons
from irtsim.study.report.parts import Finding, Plot, make_file_name
from irtsim.study.summaries.by_ability import MEASURES_BY_ABILITY
from irtsim.study.text_formatting import format_count
lazy from irtsim.study.report import performance_figures

_SUBJECTS = {"bias": "scores", "rmse": "scores", "coverage": f"{1 - ALPHA:.0%} intervals"}


def describe_errors_by_ability(
    performance: pd.DataFrame, labels: ReportLabels
) -> Iterator[Finding]:
    """Yield a paragraph for each analysis, on the bins with the extremes of each measure."""
    for (study, analysis), rows in _group_by_analysis(labels):
        rows_with_value = _select_supported_bins(rows)
        if rows_with_value.empty:
            continue
        sentences = [
            _describe_method(method, method_rows, labels)
            for method, method_rows in rows_with_value.groupby(labels.method, sort=False)
        ]
        if (count := len(rows_with_value.drop_duplicates(["cell", "n_persons"]))) > 1:
            sentences.append(f"These are medians over {format_count(count, 'condition')}.")
        if (rows[labels.method] == "eap").any():
            sentences.append(
                "EAP shrinks scores toward the mean, so its intervals are meant to cover over all "
                "persons, and not at each ability."
            )
        title = f"Errors of scores by true ability{labels.format_source(study, analysis)}"
        yield Finding(title, " ".join([*sentences, *_describe_losses(rows, performance)]))


def plot_errors_by_ability(performance: pd.DataFrame, labels: ReportLabels) -> Iterator[Plot]:
    """Yield a figure of each measure against true ability, for each analysis."""
    for (study, analysis), rows in _group_by_analysis(labels):
        rows_with_value = _select_supported_bins(rows)
        if rows_with_value.empty:
            continue
        for measure in MEASURES_BY_ABILITY:
            label = f"{labels.format_measure(measure)} of {_SUBJECTS[measure]}"
            view = View(study, analysis, "score", measure)
            figure, notes = performance_figures.plot_by_true_value(
                view, rows_with_value, "true ability", label, labels
            )
            caption = [
                f"{label}{labels.format_source(study, analysis)} "
                f"by true ability, with {1 - ALPHA:.0%} "
                "Monte Carlo intervals. Each bin of persons is drawn at its mean true ability.",
                *_describe_losses(rows, performance),
                *notes,
            ]
            name = make_file_name(performance_figures.get_file_name(view, labels), "by ability")
            yield Plot(name, figure, " ".join(caption))


def _group_by_analysis(labels: ReportLabels) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
    table = labels.results.frame("performance_by_ability")
    for (study, analysis), rows in table.groupby(["study", "analysis"], sort=False):
        yield (str(study), str(analysis)), rows


def _select_supported_bins(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["n_used"] >= rows["n_attempted"].clip(upper=MIN_REPLICATIONS)]


def _describe_method(method: object, rows: pd.DataFrame, labels: ReportLabels) -> str:
    column = labels.results.column
    by_bin = rows.groupby(column("ability_range"), sort=False)

    def quote_extreme(measure: str, is_greatest: bool) -> str:
        medians = by_bin[column(measure)].median()
        index = int(medians.argmax() if is_greatest else medians.argmin())
        return f"{medians.iloc[index]:z.3f} (abilities {medians.index[index]})"

    bias, rmse = (
        f"{quote_extreme(measure, False)} to {quote_extreme(measure, True)}"
        for measure in ("bias", "rmse")
    )
    return (
        f"For {labels.format_level(method, labels.method)}, "
        f"the bias ranges from {bias}, and the RMSE "
        f"from {rmse}; the lowest coverage is {quote_extreme('coverage', False)}."
    )


def _describe_losses(rows: pd.DataFrame, performance: pd.DataFrame) -> Iterator[str]:
    study, analysis = rows[["study", "analysis"]].iloc[0]
    is_selected = (performance["study"] == study) & (performance["_analysis"] == analysis)
    yield from describe_dropped_persons(performance[is_selected])
    worst = rows.iloc[int((rows["n_used"] / rows["n_attempted"]).argmin())]
    if worst["n_used"] < worst["n_attempted"]:
        yield (
            "A bin leaves out the replications that failed or had nobody in it (up to "
            f"{worst['n_attempted'] - worst['n_used']:,} of {worst['n_attempted']:,})."
        )
    if omitted_count := len(rows) - len(_select_supported_bins(rows)):
        yield (
            f"Only the table has the {omitted_count:,} of {len(rows):,} results that this left "
            f"with under {MIN_REPLICATIONS} replications."
        )
