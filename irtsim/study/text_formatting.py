"""Phrases that the plan, the summaries and the report share."""

from collections.abc import Sequence


def format_count(number: int, noun: str) -> str:
    """Return a number with its noun: "1 cell", "1,200 cells"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_with_and(phrases: Sequence[str], conjunction: str = "and") -> str:
    """Return such as "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
