"""A MkDocs hook that lists what `**options` takes, from the models that validate it.

`<!-- options NAME -->` in a page becomes the table for the function NAME.
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from markdown.extensions.toc import slugify
from pydantic import BaseModel

import irtsim
from irtsim.calibration.fixed_scale import FixedSettings
from irtsim.calibration.settings import (
    CurveSettings,
    EqcSettings,
    FeasibilitySettings,
    SacSettings,
)
from irtsim.fit.fit_irt import build_options_model
from irtsim.items.simulate import _Request
from irtsim.kernel import PARAMETERS
from irtsim.populations.params import LatentParams

FIT_FUNCTIONS = ("compute_likelihood_ratio_dif", "fit_irt")
MODELS = {
    "eqc_calibrate": EqcSettings,
    "sac_calibrate": SacSettings,
    "fixed_scale": FixedSettings,
    "check_feasibility": FeasibilitySettings,
    "rho_curve": CurveSettings,
    "sim_item_params": _Request,
    "sim_latent": LatentParams,
    **dict.fromkeys(FIT_FUNCTIONS, build_options_model(tuple(PARAMETERS))),
}
TYPE_DESCRIPTIONS = {
    "BetaPrior": "pair of numbers",
    "bool": "true or false",
    "dict": "dict",
    "float": "number",
    "int": "whole number",
    "ItemBank": "`ItemBank`",
    "LognormalPrior": "pair of numbers",
    "Numbers": "numbers",
    "str": "name",
    "tuple": "pair of numbers",
}


def describe_types(annotation: Any) -> Iterator[str]:
    origin, type_arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        yield from describe_types(annotation.__value__)
    elif origin is Literal:
        yield from (f"`{argument}`" for argument in type_arguments)
    elif origin in (Annotated, Union, UnionType):
        for argument in type_arguments[:1] if origin is Annotated else type_arguments:
            yield from describe_types(argument)
    elif annotation is not NoneType:
        kind = origin or annotation
        yield TYPE_DESCRIPTIONS["dict" if issubclass(kind, BaseModel) else kind.__name__]


def describe_default(model: type[BaseModel], name: str) -> str:
    """Return the default under the preset `exact`, and under `published` if that differs."""
    field = model.model_fields[name]
    field_default = None if field.is_required() or field.default_factory else field.default
    presets = getattr(model, "presets", {"exact": {}, "published": {}})
    exact, published = (
        presets[preset].get(name, field_default) for preset in ("exact", "published")
    )
    if isinstance(exact, frozendict):
        exact, published = dict(exact), dict(published)
    if exact == published:
        return "" if exact is None else f"`{exact}`"
    return f"`{exact}`; published `{published}`"


def read_option_sections(pages: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return the Markdown link and the text of each section that explains settings."""
    sections = []
    for page in pages:
        text = (Path(__file__).parents[1] / page).read_text(encoding="utf-8")
        for section in text.split("\n## ")[1:]:
            title = section.partition("\n")[0]
            if title != "Data":  # Its arguments share names with the calibrators'.
                sections.append((f"[{title}]({page}#{slugify(title, '-')})", section))
    return sections


def find_section_link(name: str, function: str) -> str:
    """Link to the section with a table row for `name`, or else the first that names it."""
    pages = ("fitting.md",) if function in FIT_FUNCTIONS else ("library.md", "method.md")
    candidates = read_option_sections(pages)
    if function == "sim_latent":
        candidates = [section for section in candidates if "Populations" in section[0]]
    for pattern in (rf"^\| (?:[^|]*, )?`{name}`[^|]*\|", f"`{name}`"):
        for link, text in candidates:
            if re.search(pattern, text, re.MULTILINE):
                return link
    raise LookupError(f"no section of {' or '.join(pages)} explains the option `{name}`")


def build_option_table(function: str) -> str:
    model = MODELS[function]
    explicit_parameters = inspect.signature(getattr(irtsim, function)).parameters
    rows = [
        f"| `{name}` | {', '.join(describe_types(field.annotation))} "
        f"| {describe_default(model, name)} | {find_section_link(name, function)} |"
        for name, field in model.model_fields.items()
        if name not in explicit_parameters
    ]
    return "\n".join(["| Further keyword | Takes | Default | See |", "|---|---|---|---|", *rows])


def on_page_markdown(markdown, **_):
    return re.sub(r"<!-- options (\w+) -->", lambda marker: build_option_table(marker[1]), markdown)
