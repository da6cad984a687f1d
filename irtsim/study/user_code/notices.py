"""What the terminal and the report say about the behaviour of a user's code."""

from collections.abc import Iterator, Sequence

from irtsim.study.user_code.dependencies import CodeRecord


def describe_code_record(record: CodeRecord) -> Iterator[str]:
    for analysis_name, quantities in record.nondeterministic.items():
        yield describe_nondeterminism(analysis_name, quantities)
    for function, file_names in record.shared_files.items():
        yield (
            f"The jobs of {function} ran one at a time, because files outside "
            f"data.scratch_directory changed while it ran: {', '.join(file_names)}. Write them in "
            "that directory to let its jobs run in parallel."
        )


def describe_nondeterminism(analysis_name: str, quantities: Sequence[str]) -> str:
    return (
        f"These quantities of {analysis_name} are nondeterministic: {', '.join(quantities)}. They "
        "changed when a replication was repeated on the same data, so a rerun will not reproduce "
        "them, and their stored values are reused unchecked."
    )
