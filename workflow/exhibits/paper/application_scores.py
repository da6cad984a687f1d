"""Do tests of mean scores keep their size when the groups' reliabilities differ?"""

import pandas as pd
from application_layout import build_wide_table, to_tidy_frame
from application_treatment import measure_rejection_rate
from paper_bands import Resampled, make_banded_measure

FACTORS = ["delta", "focal_sd"]
ROW = "delta={:g}; focal_sd={:g}"


def build_parts(registry, results):
    tests = registry.add_rows("scores", "Table H.5", summarise_welch_tests(results))
    gaps = registry.add_rows("scores", "Table H.5", summarise_reliability_gaps(results))
    frames = [
        to_tidy_frame(tests, [*FACTORS, "score"], name).assign(figure=name)
        for name in ("reject_rate", "bias_d_hat")
    ]
    gap_frame = (
        frames[0][[*FACTORS, "score"]]
        .merge(to_tidy_frame(gaps, FACTORS, "rho_gap"))
        .assign(figure="rho_gap")
    )
    table = pd.concat([gap_frame, *frames])
    yield build_wide_table(
        "Table H.4",
        table.query("delta == 0"),
        "figure",
        "the rows of Table H.5 with no difference in means.",
    )
    yield build_wide_table(
        "Table H.5",
        table,
        "figure",
        "the reference group's reliability less the focal one's, the rejection rate of Welch's "
        "test, and the bias of the standardised difference.",
    )
    bias = frames[1].query("delta > 0")["value"].mean()
    yield (
        "Flaws of the paper's procedure, which we follow. Each row has a single form of its own, "
        "so form and condition are confounded. The estimate is in observed SDs and the truth in "
        f"latent ones, so part of the bias, which averages {bias:.3f} at a difference of 0.2, is "
        "plain attenuation."
    )


def summarise_welch_tests(results):
    columns = [*FACTORS, "method", "estimate", "truth", "p_value"]
    rows = results.table("replications", columns, study="scores", status="ok")
    for (*levels, score), score_rows in rows.groupby([*FACTORS, "method"], sort=False):
        sample = Resampled(score_rows)
        bias = sample.mean(sample["estimate"] - sample["truth"])
        yield (
            f"{ROW.format(*levels)}; {score}",
            {"reject_rate": measure_rejection_rate(sample), "bias_d_hat": bias},
        )


def summarise_reliability_gaps(results):
    """Yield the first form's gap. Its SE is the SD of the gaps over all forms."""
    rows = results.table("replications", [*FACTORS, "estimate"], study="scores_gap", status="ok")
    for levels, gaps in rows.groupby(FACTORS, sort=False)["estimate"]:
        yield ROW.format(*levels), {"rho_gap": make_banded_measure(gaps.iloc[0], 1, gaps.std())}
