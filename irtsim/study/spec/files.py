"""Replace the paths in a study's settings by what the files hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
lazy import pooch

from irtsim.arrays import Floats, compute_content_digest
from irtsim.errors import InputError
from irtsim.items import DifficultyPool, ItemBank
from irtsim.options import Options, Positive, parse
from irtsim.responses.missing import Booklets
from irtsim.study.keys import hash_file
from irtsim.study.spec.dotted_keys import Flat
from irtsim.study.spec.file_schema import DataFile
lazy from irtsim import io

POOL = "item_params.difficulty_params.pool"
ABILITIES = "latent_params.theta"
"""Also under `simulate`, and in its groups."""
BOOKLETS = ("simulate.missing", "simulate.missing.booklets")


class ItemTable(Options):
    """An item table's path, and the options of `read_items`."""

    path: str
    D: Positive = 1.0
    rasch: bool = False
    family: str | None = None
    columns: dict[str, str | list[str] | None] | None = None


class AbilityTable(Options):
    path: str
    columns: dict[str, str | None] | None = None


@dataclass(frozen=True, eq=False)
class Abilities:
    """A file's abilities and weights, as one setting, so that an override replaces both."""

    theta: Floats
    weights: Floats | None

    @cached_property
    def digest(self) -> str:
        return compute_content_digest(self.theta, *([] if self.weights is None else [self.weights]))


def unpack_abilities(settings: Flat) -> Flat:
    """Turn each file of abilities into the library's `theta` and `weights`."""
    unpacked = dict(settings)
    for name, abilities in settings.items():
        if isinstance(abilities, Abilities):
            unpacked[name], weights = abilities.theta, name.replace(".theta", ".weights")
            if abilities.weights is not None:
                if settings.get(weights) is not None:
                    raise InputError(f"{weights} is given twice: the file of abilities has weights")
                unpacked[weights] = abilities.weights
    return unpacked


def pack_abilities(settings: Flat) -> Flat:
    """Turn each list of abilities, with its weights, into what a file of them would give."""
    packed = dict(settings)
    for name, theta in settings.items():
        if name.endswith(ABILITIES) and isinstance(theta, list):
            weights = packed.pop(name.replace(".theta", ".weights"), None)
            packed[name] = Abilities(
                np.array(theta, float), None if weights is None else np.array(weights, float)
            )
    return packed


@dataclass
class Files:
    """Finds and reads files: beside the study file, or by their name under `data`."""

    base_dir: Path
    data: Mapping[str, DataFile]
    copies: dict[str, Path]
    described: dict[str, dict[str, str]] = field(default_factory=dict)
    """By digest: each file's path as it was typed, and what it holds."""
    inputs: dict[str, str | None] = field(default_factory=dict)
    """The digests of the files that were read, by their path from the study file or in full."""
    _contents: dict[tuple[str, str], Any] = field(default_factory=dict)

    def load(self, settings: Flat) -> Flat:
        """Return `settings` with each file read, once however often it is named."""
        loaded: Flat = {}
        for name, value in settings.items():
            is_path = isinstance(value, str | Mapping) and (
                name in (POOL, *BOOKLETS) or name.endswith(ABILITIES)
            )
            if name == "items" and isinstance(value, str):
                value = {"path": value}
            if is_path or (name == "items" and value is not None):
                if (name, str(value)) not in self._contents:
                    self._contents[name, str(value)] = self._read_file(name, value)
                loaded[name] = self._contents[name, str(value)]
            else:
                loaded[name] = value
        return loaded

    def _read_file(self, name: str, value: Any) -> ItemBank | DifficultyPool | Abilities | Booklets:
        content: ItemBank | DifficultyPool | Abilities | Booklets
        if name == "items":
            table = parse(ItemTable, value, name)
            value = table.path
            content = io.read_items(
                self._resolve_path(value),
                table.D,
                rasch=table.rasch,
                family=table.family,
                columns=table.columns,
            )
            description = (
                f"{content.n_items} {content.model} items, used as they were ({content.note})"
            )
        elif name in BOOKLETS:
            content = io.read_booklets(self._resolve_path(value))
            description = f"{len(content.items):,} booklets"
        elif name == POOL:
            content = io.read_pool(self._resolve_path(value))
            description = f"{len(content.se):,} difficulties from {len(content.sizes):,} data sets"
        else:
            file = parse(AbilityTable, {"path": value} if isinstance(value, str) else value, name)
            value = file.path
            content = Abilities(*io.read_abilities(self._resolve_path(value), columns=file.columns))
            noun = "abilities" if content.weights is None else "weighted abilities"
            description = f"{len(content.theta):,} {noun}"
        self.described.setdefault(content.digest, {"path": value, "holds": description})
        return content

    def _resolve_path(self, text: str) -> Path:
        if text in self.data and text not in self.copies:
            self.copies[text] = _download_file(text, self.data[text])
        path = self.copies.get(text) or Path(text).expanduser()
        self.inputs[str(path)] = hash_file(self.base_dir / path)
        return self.base_dir / path


def _download_file(name: str, file: DataFile) -> Path:
    cache = pooch.os_cache("irtsim")
    try:
        return Path(pooch.retrieve(file.url, f"sha256:{file.sha256.lower()}", path=cache))
    except (OSError, ValueError) as error:
        raise InputError(
            f"data.{name} could not be downloaded ({error}).\nGet {file.url} some other way, and "
            f"run again with --config {name}=PATH. {file.hint}".strip()
        ) from None
