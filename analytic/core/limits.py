"""The largest models and tables that are accepted."""

from conjcheck.analytic.core.errors import InputError

# The largest allowed number of each thing.
LIMITS = {
    "values for ArviZ": 200_000_000,  # draws × (parameters + observations)
    "rows": 50_000_000,
    "categories": 500,
    "regression weights": 200,
    "dimensions of a mean": 200,
    "dimensions of a matrix": 20,
    "mixture components": 50,
    "successes": 10_000,
    "outcomes of a control arm": 10_000,
}


def require_within(limit: str, size: float, limits: dict[str, int] = LIMITS) -> None:
    """Raise an `InputError` if `size` is past the limit that has this name."""
    if size > limits[limit]:
        raise InputError(f"{size:,.0f} is past the limit of {limits[limit]:,} {limit}")
