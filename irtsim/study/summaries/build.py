"""Make every summary table of a study, and write each in four formats."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from irtsim.study.output_manifest import stage_outputs
from irtsim.study.parquet import write_table
from irtsim.study.schemas import SUMMARY
from irtsim.study.summaries import by_truth, differences
from irtsim.study.summaries.by_ability import summarise_by_ability
from irtsim.study.summaries.calibration import (
    summarise_agreement,
    summarise_convergence,
    summarise_reliabilities,
    summarise_sac_replication,
)
from irtsim.study.summaries.data_reliability import summarise_data_reliability
from irtsim.study.summaries.effects import compute_effects
from irtsim.study.summaries.error_correlation import ErrorCorrelation
from irtsim.study.summaries.failures import count_losses, count_summarised_losses
from irtsim.study.summaries.hypotheses import Hypotheses
from irtsim.study.summaries.performance import ITEM, summarise_replications
from irtsim.study.summaries.pooled_forms import pool_form_summaries
from irtsim.study.summaries.precision import compute_required_replications
from irtsim.study.summaries.results import StudyResults
from irtsim.study.summaries.rivals import find_rivals
from irtsim.study.summaries.row_grouping import RUN, read_whole_cells
from irtsim.study.summaries.run_summary import Outcome, summarise_run
from irtsim.study.summaries.selection import add_failed_conditions
from irtsim.study.summaries.solutions import compute_solutions
from irtsim.study.summaries.text import write_text_formats


def summarise_study(output_directory: str | Path) -> Outcome:
    """Write the summary tables beside the stored ones, in `output_directory`/tables/."""
    results = StudyResults(output_directory)
    tables = {
        "convergence": summarise_convergence(results),
        "reliabilities": summarise_reliabilities(results),
        "agreement": summarise_agreement(results),
        "sac_replication": summarise_sac_replication(results),
        "data_reliability": summarise_data_reliability(results),
    }
    form_summaries = results.values("form_summaries", [*RUN, "form", *SUMMARY.names])
    error_correlation, hypotheses, rivals = (
        ErrorCorrelation(results),
        Hypotheses(results),
        find_rivals(results),
    )
    chunk_tables = [
        {
            "performance": summarise_replications(
                rows, linkage=error_correlation, hypotheses=hypotheses
            ),
            "item_performance": summarise_replications(rows, by=ITEM, hypotheses=hypotheses),
            "performance_by_truth": by_truth.summarise_by_truth(rows),
            "method_differences": pd.concat(
                differences.compute_method_differences(compared_rows, hypotheses)
                for compared_rows in (rows, rivals.select_folded(rows))
            ),
            **count_losses(rows)._asdict(),
        }
        for rows in read_whole_cells(results.path("replications"))
    ]
    chunk_tables.append(
        {
            "performance": pool_form_summaries(form_summaries, linkage=error_correlation),
            "item_performance": pool_form_summaries(form_summaries, ITEM),
            "performance_by_truth": by_truth.make_empty_table(),
            "method_differences": differences.make_empty_table(),
            **count_summarised_losses(form_summaries)._asdict(),
        }
    )
    for name in chunk_tables[0]:
        table = pd.concat([chunk[name] for chunk in chunk_tables], ignore_index=True)
        if "is_null" in table:
            table = hypotheses.clear_unconfirmed(table)
        tables[name] = results.add_factors(table)
        if name == "performance":
            by_ability = summarise_by_ability(table, results)
            tables["performance_by_ability"] = results.add_factors(by_ability)
    group_indices = np.concatenate([chunk["performance"].index for chunk in chunk_tables])
    indexed_performance = add_failed_conditions(
        tables["performance"].set_axis(group_indices), results
    )
    tables["effects"] = compute_effects(indexed_performance, results, error_correlation, rivals)
    tables["required_replications"] = compute_required_replications(indexed_performance, results)
    tables["solutions"] = compute_solutions(indexed_performance.reset_index(drop=True), results)
    with stage_outputs(results.directory, "summarise") as staging_directory:
        for name, table in tables.items():
            write_summary(table, staging_directory / "tables" / f"{name}.parquet", results)
    return summarise_run(results)


def write_summary(
    frame: pd.DataFrame, path: Path, results: StudyResults, exact: Collection[str] = ()
) -> None:
    """Write a table to the Parquet file `path`, and beside it as CSV, Markdown and LaTeX."""
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    write_table(table, path, results.factors)
    write_text_formats(
        frame, path.with_suffix(""), [*results.exact_columns, "smallest_level", *exact]
    )
