"""64-bit content hashes: of one value in Python, and of whole grids at once in NumPy."""

import hashlib
import json
from collections.abc import Mapping
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Keys = NDArray[np.uint64]
type Ints = NDArray[np.int64]


def to_json_data(value: Any) -> Any:
    """Convert `value` to canonical JSON data: 20.0 becomes 20, and a table becomes its digest."""
    if isinstance(value, Mapping):
        return {str(key): to_json_data(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return blake2b(value.astype("<f8").tobytes(), digest_size=16).hexdigest()
    if isinstance(value, list | tuple):
        return [to_json_data(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return getattr(value, "digest", value)


def hash_values(*values: Any) -> int:
    """Hash `values`, ignoring the key order of mappings."""
    text = json.dumps(to_json_data(values), sort_keys=True, default=str)
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def hash_values_in_order(*values: Any) -> int:
    """As `digest`, but sensitive to the order of keys, which a user's function can iterate over."""
    return hash_values(json.dumps(to_json_data(values), default=str))


def hash_file(path: Path | str) -> str | None:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return None


def hash_integers(*parts: int | NDArray[np.integer[Any]]) -> Keys:
    """Hash integers and integer arrays together, in order, with broadcasting (SplitMix64)."""
    state = np.zeros(1, np.uint64)
    for part in parts:
        word = np.uint64(part) if isinstance(part, int) else part.astype(np.uint64, copy=False)
        state = (state ^ word) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return state


def as_seeds(keys: Keys) -> Ints:
    """Truncate hashes to the 63 bits that the library accepts as a seed."""
    return (keys >> 1).astype(np.int64)


def as_hex(keys: Keys) -> NDArray[np.bytes_]:
    """Format each hash as 16 hexadecimal digits."""
    return np.frombuffer(keys.astype(">u8").tobytes().hex().encode(), "S16")
