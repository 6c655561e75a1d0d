"""The largest jobs that are accepted, and the coarsest results."""

from typing import NamedTuple

from conjcheck.analytic.core import limits

LIMITS = {
    "bytes in a file": 2_000_000_000,
    "groups": 10_000,
    "chains": 256,
    "draws in a run": 5_000_000,
    "sampled values": 100_000_000,  # draws × parameters
    "values in a sampler's test": 1_000_000_000,  # in one look
    "distinct data values for MCMC": 5_000_000,  # distinct rows × parameters
    "dimensions for SMC": 200,  # its proposal is a dense normal, and past this a run takes hours
    "sample sizes in a plan": 1000,
    "size of a planned study": 1_000_000_000,
    "survival times": 50,
    "rows to predict": 1000,
    "derived quantities": 1000,
    "models side by side": 50,
    "fits side by side": 20,
    "simulations": 100_000,
    "rows in a simulation": 100_000,
}


class Resolutions(NamedTuple):
    resolution: float  # of a mean, in posterior sds
    sd_resolution: float  # of an sd, as a fraction of it


# Each takes a little over 500 effective draws.
COARSEST = Resolutions(0.25, 0.18)
# The most that may be asked for in their place. The least ESS that is judged at all resolves less than this.
LOOSEST = Resolutions(2.0, 1.0)

# The counted seconds for the check of a fit that is given.
DEFAULT_BUDGET = 60.0


def require_within(limit: str, size: float) -> None:
    limits.require_within(limit, size, LIMITS)
