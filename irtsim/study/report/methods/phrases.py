"""Lists of alternatives in running text."""

from collections.abc import Iterable

from irtsim.study.description import get_distinct
from irtsim.study.text_formatting import join_with_and

MAX_LEVELS = 12


def join_values(values: Iterable[object]) -> str:
    """Join distinct numbers or names, as in "0.6, 0.7 or 0.8"."""
    return join_with_and(_format_distinct(values), "or")


def join_phrases(phrases: Iterable[str]) -> str:
    """Join distinct phrases, which may have commas of their own, as in "a, b; or c"."""
    return "; or ".join(_format_distinct(phrases))


def _format_distinct(values: Iterable[object]) -> list[str]:
    texts = [*get_distinct(f"{x:g}" if isinstance(x, float) else str(x) for x in values)]
    if len(texts) > MAX_LEVELS:
        return [*texts[:3], "…", f"{texts[-1]} ({len(texts):,} in all)"]
    return texts
