"""Our figures beside the published ones, with a band, a verdict and a reason for each miss."""

import math
from dataclasses import replace
from pathlib import Path

import pandas as pd
from paper_bands import (
    FALSE_ALARM_RATE,
    REPLAY_PRECISION,
    get_band,
    get_rounding_tolerance,
    get_verdict,
)
from paper_plots import plot_distances
from paper_tables import is_count
from scipy.stats import fisher_exact

from irtsim.study.report.parts import Plot, Section
from irtsim.study.report.published import comparison_section

SOURCE = "Lee, J. (2026), arXiv:2512.16012, and its replication repository."
RULE = (
    "A figure matches if it is equal in every printed digit or within 1e-7. It is within error if "
    "it lies in a 99% band around ours, from resampling within the design's strata and counting "
    "the error of both runs. Our random numbers are not the paper's, unless a figure says so, so a "
    "count that matches does so by luck or because it hardly varies."
)
DIFFERENCE_TEMPLATE = (
    "{table}, {row}, {quantity}: published {published}, ours {obtained}. {explanation}"
)
# The paper stores this count of Table B.1 in a table of statuses, under other names.
KEY_ALIASES = {("Table B.1", "ok", "n_conditions"): ("Table B.1", "SAC (superpopulation)", "n_ok")}


def read_published(name):
    return pd.read_csv(Path(__file__).with_name(name), comment="#", dtype=str)


def build_comparison_sections(rows, n_published, deviations):
    """Yield the sections that open the report."""
    changed = [
        f"{study}: {', '.join(study_deviations)}."
        for study, study_deviations in deviations.items()
        if study_deviations
    ]
    if changed:
        warning = (
            "These studies are not as the paper ran them. Their figures are no replication of "
            "the paper's, whatever the verdicts below say."
        )
        yield Section("Not the paper's design", [warning, *changed], opens=True)
    if rows.empty:
        return
    # Under another design many values differ, and the section above gives the reason.
    differences = [] if changed else rows.dropna(subset="explanation").to_dict("records")
    notes = [*(DIFFERENCE_TEMPLATE.format(**row) for row in differences), RULE]
    if missing := n_published - len(rows):
        notes.insert(0, f"The paper's other {missing} figures have no counterpart in this run.")
    section = comparison_section(rows, SOURCE, notes)
    if rows["z"].notna().any():
        caption = "Every figure that has a standard error."
        plot = Plot("published_distances", plot_distances(rows), caption)
        section = replace(section, parts=[*section.parts[:-1], plot, section.parts[-1]])
    yield section


def compare_with_published(references, measures, deviations, find_cause):
    """Return a row for each published figure that this run has a value for.

    `measures` maps (table, row, quantity) to (study, Measure), and `deviations` maps a study to
    the ways in which it is not the paper's. `find_cause` may explain a figure that differs.
    """
    rows = []
    for reference in references.to_dict("records"):
        key = (reference["table"], reference["row"], reference["quantity"])
        published = reference["published"]
        study, obtained = measures.get(KEY_ALIASES.get(key, key), (None, None))
        if obtained is None or not obtained.n or math.isnan(obtained.value):
            continue
        outcome = get_verdict(obtained, published)
        (low, high) = get_band(obtained, published)
        reason = (
            explain_difference(key, obtained, reference, deviations[study], find_cause)
            if outcome == "differs"
            else None
        )
        rows.append(
            {name: reference[name] for name in ("table", "row", "quantity", "published")}
            | {
                # The worked example has no band, and is compared to seven decimals.
                "obtained": f"{obtained.value:.{9 if math.isnan(low) else 5}g}",
                "verdict": outcome,
                "band_low": None if math.isnan(low) else f"{low:.5g}",
                "band_high": None if math.isnan(high) else f"{high:.5g}",
                "z": compute_z_score(obtained, published),
                "n_published": float(reference["n_published"]),
                "n_obtained": obtained.n,
                "explanation": reason,
            }
        )
    return pd.DataFrame(rows).astype({"n_published": "Int64"} if rows else {})


def compute_z_score(obtained, published):
    """Return obtained − published, net of rounding, in SEs of a difference of two runs."""
    difference = obtained.value - float(published)
    if not obtained.se > 0 or (abs(difference) <= REPLAY_PRECISION and not obtained.discrete):
        return math.nan
    excess = max(abs(difference) - get_rounding_tolerance(obtained, published), 0)
    return math.copysign(excess, difference) / (math.sqrt(2) * obtained.se)


def explain_difference(key, obtained, reference, deviations, find_cause):
    """Return a cause of the difference only if this run's values support it."""
    if deviations:
        return f"This run is not the paper's design: {', '.join(deviations)}."
    if cause := find_cause(key, obtained, reference) or explain_rare_events(
        key, obtained, reference
    ):
        return cause
    z = compute_z_score(obtained, reference["published"])
    distance = "" if math.isnan(z) else f" Ours is {abs(z):.1f} standard errors away."
    return (
        f"No cause is established.{distance} About 1 figure in {1 / FALSE_ALARM_RATE:.0f} "
        "leaves its band by chance."
    )


def explain_rare_events(key, obtained, reference):
    """The band's SE uses the obtained rate alone, and is too small if that is near 0 or 1."""
    if not obtained.discrete:
        return None
    sizes = (obtained.n, int(float(reference["n_published"])))
    events = (obtained.value, float(reference["published"]))
    if not is_count(key[2]):
        events = [share * n for share, n in zip(events, sizes, strict=True)]
    table = [[round(k), n - round(k)] for k, n in zip(events, sizes, strict=True)]
    if (p := fisher_exact(table).pvalue) < FALSE_ALARM_RATE:
        return None
    return (
        "The band is too narrow for so few events: Fisher's exact test of "
        f"{table[0][0]:,} in {sizes[0]:,} against {table[1][0]:,} in {sizes[1]:,} gives p = "
        f"{p:.3f}."
    )
