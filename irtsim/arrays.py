"""Array types, and the conversion of users' numbers to them."""

import hashlib
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from irtsim.errors import InputError

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

# What SPSS, Stata and Mplus users write for a missing value: -9, 99, -999, 998, 99.9 and the like.
_MISSING_CODES = np.array(
    [-9.0]
    + [
        sign * (10.0**digits - offset)
        for sign in (1, -1)
        for digits in range(2, 7)
        for offset in (3, 2, 1, 0.1, 0.01)
    ]
).round(2)


def to_finite_array(values: ArrayLike, name: str) -> Floats:
    """A read-only float copy of `values`, or an error that names the first bad entry."""
    try:
        array = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    require_all(np.isfinite(array), array, name, "finite")
    return read_only(array)


def read_only[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Make `array` read-only, so that a caller cannot modify a cached array through a result."""
    array.flags.writeable = False
    return array


def to_finite_vector(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    """As `to_finite_array`, in one dimension. Given `length`, a single number is repeated."""
    array = to_finite_array(values, name)
    if array.ndim != 1 or array.size == 0:
        raise InputError(f"{name} must be a non-empty list of numbers, not shape {array.shape}")
    if length is None or array.size == length:
        return array
    if np.ndim(values) == 0:
        return to_finite_array(np.full(length, array[0]), name)
    raise InputError(f"{name} has {array.size} values where {length} are needed")


def require_all(is_valid: Mask, values: Floats, name: str, rule: str) -> None:
    """Raise an `InputError` for the first of `values` at which `is_valid` is false."""
    if not is_valid.all():
        first = int(is_valid.argmin())
        raise InputError(f"{name} must be {rule}, but value {first + 1} is {values.flat[first]}")


def mask_missing_codes(values: Floats) -> Mask:
    """Return a mask of missing-value codes. A code counts only as an outlier: 99 is a valid IQ."""
    is_code = np.isin(values, _MISSING_CODES)
    if is_code.all() or not is_code.any():
        return np.zeros(values.shape, bool)
    other_values = values[~is_code]
    gap = np.maximum(values - other_values.max(), other_values.min() - values)
    return np.asarray(is_code & (gap > 3 * other_values.std()))


def reject_missing_codes(values: Floats, name: str) -> None:
    require_all(~mask_missing_codes(values), values, name, "free of missing-value codes")


def normalise_weights(weights: ArrayLike, name: str, length: int) -> Floats:
    """Non-negative weights, scaled to sum to 1."""
    array = to_finite_vector(weights, name, length)
    require_all(array >= 0, array, name, "non-negative")
    if not array.any():
        raise InputError(f"{name} must not all be zero")
    relative = array / array.max()  # So that the sum cannot overflow.
    return np.asarray(relative / relative.sum())


def compute_content_digest(*arrays: Floats) -> str:
    """A hash of the arrays' shapes and values, in which -0.0 equals 0.0."""
    digest = hashlib.blake2b(digest_size=16)
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update((array + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


def logit(rho: float) -> float:
    return math.log(rho / (1 - rho))


def to_logits(rho: Floats) -> Floats:
    """Return the logit of each reliability, which is −inf for a reliability of 0 or less."""
    rho = np.minimum(np.maximum(rho, 0.0), 1 - 1e-16)
    with np.errstate(divide="ignore"):
        return np.log(rho / (1 - rho))


def expit(logits: ArrayLike) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0.0, -np.asarray(logits, float))))


def log1p_exp(x: Floats) -> Floats:
    """log(1 + eˣ), to within 1e-21. Cutting the exponential off avoids slow underflows."""
    return np.maximum(x, 0.0) + np.log1p(np.exp(np.maximum(-np.abs(x), -50.0)))


def log_sum_exp(terms: Floats, axis: int) -> Floats:
    max_terms = terms.max(axis=axis)
    with np.errstate(invalid="ignore"):
        scaled_sums = np.exp((terms - np.expand_dims(max_terms, axis)).clip(-50.0, 0.0)).sum(
            axis=axis
        )
    log_sums: Floats = np.where(max_terms > -np.inf, max_terms + np.log(scaled_sums), -np.inf)
    return log_sums


def iter_blocks(total: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices that cover range(total), each of max(`size`, 1) entries or fewer."""
    size = max(size, 1)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


class Numbers:
    """An array that hashes by its content, so that frozen settings can hold it."""

    def __init__(self, values: ArrayLike) -> None:
        self.values = to_finite_array(values, "the list")
        self.digest = compute_content_digest(self.values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Numbers) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return np.array2string(self.values, threshold=8, separator=", ", precision=4)
