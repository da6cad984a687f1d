"""Display labels of factors and their levels, for figures and prose."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from irtsim.kernel import get_model, list_model_names
from irtsim.populations.catalogue import SHAPES
from irtsim.reliability import METRICS

TITLES = {
    "target_rho": "Target reliability",
    "n_items": "Test length",
    "n_persons": "Sample size",
    "n_categories": "Number of categories",
    "items": "Test",
    "item_source": "Source of items",
    "reliability_metric": "Reliability index",
    "resample_items": "Random forms",
    "c": "Scale of the slopes",
    "M": "Number of nodes",
    "n_iter": "Number of steps",
    "latent_shape": "Ability distribution",
    "latent_params.mu": "Mean ability",
    "latent_params.sigma": "SD of ability",
    "share": "Share of persons",
    "dif.difficulty": "Shift in difficulty",
    "dif.sd": "SD of the shifts",
    "dif.slope": "Factor on slopes",
    "dif.items": "Shifted items",
    "dif.scale": "Scale of the shift",
    "missing.mcar": "Share missing",
    "missing.booklets.blocks": "Number of blocks",
    "missing.booklets.per_person": "Blocks per person",
    "generate": "Change to the data",
    "missing": "Missing responses",
    "dif": "DIF",
    "item_params.difficulty_params.mu": "Mean difficulty",
    "item_params.difficulty_params.sigma": "SD of difficulties",
    "item_params.discrimination_params.sigma_log": "SD of log slopes",
    "item_params.guessing_params.value": "Guessing",
    "item_params.upper_asymptote_params.value": "Upper asymptote",
}
PHRASES = {"target_rho": "target {}", "n_items": "{} items", "n_persons": "{} persons"}
NULL_LEVEL = "default"
_MAX_LEVEL_LENGTH = 60


class Labels:
    """`overrides` relabels a factor by its name, and a level by its text or as `factor=level`."""

    def __init__(self, overrides: Mapping[str, str] | None = None) -> None:
        self.overrides = dict(overrides or {})

    def format_title(self, factor: str) -> str:
        """Return the label of an axis or legend that shows `factor`."""
        if factor in self.overrides:
            return self.overrides[factor]
        name = factor.removeprefix("simulate.")
        if group := re.fullmatch(r"groups\.([^.]+)\.(.+)", name):
            return f"{self.format_title(group[2])} in the {group[1]} group"
        name_parts = re.sub(r"_params\b|[._]", " ", name).split()
        text = TITLES.get(name) or " ".join(name_parts) or name
        if factor.startswith("simulate.latent"):
            text += " in the data"
        return text[:1].upper() + text[1:]

    def format_level(self, value: object, factor: str | None = None) -> str:
        """Return a level's label. A long one loses its middle, since names differ at the ends."""
        text = get_null_label(factor or "") if value is None else " ".join(str(value).split())
        text = re.sub(r"^(-?\d+)\.0$", r"\1", text)
        override = self.overrides.get(f"{factor}={text}")
        if not override and isinstance(value, str):
            override = self.overrides.get(text)
        if override:
            return override
        text = _get_display_name(factor or "", text)
        half = _MAX_LEVEL_LENGTH // 2
        return text if len(text) <= _MAX_LEVEL_LENGTH else f"{text[:half]}…{text[1 - half :]}"

    def format_combination(self, factors: Sequence[str], levels: Iterable[object]) -> str:
        """Join the levels of `factors`, as in "2PL, 20 items". A number gets its factor's name."""
        return ", ".join(self._format_phrase(*pair) for pair in zip(factors, levels, strict=True))

    @staticmethod
    def to_sentence_case(title: str) -> str:
        """Lower the first letter of `title` for use in a sentence, unless it is an acronym."""
        return title if title[1:2].isupper() else title[:1].lower() + title[1:]

    def _format_phrase(self, factor: str, value: object) -> str:
        text = self.format_level(value, factor)
        is_name = (isinstance(value, str) and value != get_null_label(factor)) or (
            factor == "target_rho" and value == "uncalibrated"
        )
        if (is_name or text in self.overrides.values()) and any(map(str.isalpha, text)):
            return text
        if factor in PHRASES and factor not in self.overrides:
            return PHRASES[factor].format(text)
        title = self.overrides.get(factor) or self.to_sentence_case(self.format_title(factor))
        return f"{title} = {text}"


def _get_display_name(factor: str, level: str) -> str:
    if factor == "model" and level in list_model_names():
        return get_model(level).label
    if factor.endswith("latent_shape") and level in SHAPES:
        return SHAPES[level].label or level
    if factor == "reliability_metric" and level in METRICS:
        return METRICS[level].label
    if level.startswith("{"):
        return re.sub(r'[{}":]', "", level).replace("_", " ")
    if factor == "simulate.generate":
        return level.rpartition(":")[2]
    if re.search(r"\.(csv|tsv|txt|xlsx|parquet)$", level, re.IGNORECASE):
        return PurePath(level).stem
    return level


DEFAULT_LABELS = Labels()


def escape_text(text: object) -> str:
    """Escape a user's text so that matplotlib shows it as typed."""
    escaped = str(text).replace("$", r"\$")
    # A legend skips labels that start with an underscore.
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def wrap_text(text: str, width: int) -> str:
    """Wrap `text` at `width`, never around " = ", and escape it for matplotlib."""
    unbreakable = text.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    return escape_text(textwrap.fill(unbreakable, width))


def wrap_heading(text: str, width: int) -> str:
    """Wrap a combination of levels at `width`, breaking after commas where possible."""
    lines = [""]
    for part in text.split(", "):
        if not lines[-1]:
            lines[-1] = part
        elif len(lines[-1]) + len(part) + 2 <= width:
            lines[-1] = ", ".join(filter(None, [lines[-1], part]))
        else:
            lines[-1] += ","
            lines.append(part)
    return "\n".join(wrap_text(line, width + 1) for line in lines)


def fill_null_levels(frame: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Replace each null level, a setting's default, by a label, because `groupby` drops nulls."""
    nullable = [name for name in factors if frame[name].isna().any()]
    return frame.assign(
        **{name: frame[name].astype("str").fillna(get_null_label(name)) for name in nullable}
    )


def get_null_label(factor: str) -> str:
    if factor in (f"simulate.{name}" for name in ("groups", "dif", "missing", "generate")):
        return "none"
    return "uncalibrated" if factor == "target_rho" else NULL_LEVEL


def is_numeric_column(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and not is_bool_dtype(column)
