"""The report's account of how the user's own code was checked."""

from irtsim.study.report.parts import Part
from irtsim.study.summaries.results import StudyResults
from irtsim.study.text_formatting import join_with_and
from irtsim.study.user_code.dependencies import CodeRecord
from irtsim.study.user_code.notices import describe_nondeterminism


def describe_code_checks(results: StudyResults, record: CodeRecord) -> list[Part]:
    parts: list[Part] = [describe_nondeterminism(*pair) for pair in record.nondeterministic.items()]
    unverified_studies = [
        name
        for name, study in results.studies.items()
        if (simulate := study["simulate"])
        and not simulate.get("verify", True)
        and any(simulate["digests"].values())
    ]
    if unverified_studies:
        parts.append(
            "With verify: false, any rows of "
            f"{join_with_and(unverified_studies)} from an earlier run "
            "were reused without verification. They may be stale if the code reads something "
            "that irtsim does not track."
        )
    return parts
