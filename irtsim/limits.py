"""Size limits, which are checked before anything is allocated."""

from irtsim.errors import InputError

MAX_ITEMS = 5_000
MAX_CATEGORIES = 32
MAX_PERSONS = 10_000_000
MAX_GROUPS = 100
MAX_BOOKLETS = 1_000
MAX_COVARIATES = 200
MAX_RESPONSES = 1_000_000_000
MAX_ITERATIONS = 1_000_000
MAX_DRAWS = 10_000_000
MAX_FORMS = 100_000
MAX_ITEM_DRAWS = 50_000_000
MAX_TERMS = 10**12
MAX_SLOPE = 1_000_000
MAX_NODES = 5_000_000
MAX_SCORED_STEPS = 1_000


def check_limit(description: str, value: float, limit: float) -> None:
    """Raise an `InputError` that names `description` if `value` exceeds `limit`."""
    if value > limit:
        raise InputError(f"{description} is {value:,.0f}, above the limit of {limit:,.0f}")
