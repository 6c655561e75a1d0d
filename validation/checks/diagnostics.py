"""Whether chains can be judged at all."""

import numpy as np
from arviz_stats.base import array_stats
from scipy.stats import rankdata

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.tabulated import comparable, sample_moments
from conjcheck.validation.results.records import Sampled
from conjcheck.validation.results.verdicts import LEAST_ESS

FEWEST_DRAWS = 8
WORST_BLUR = 0.002


def summarise(distribution: Distribution, values: Array, *, diagnose: bool = True) -> Sampled:
    values = comparable(distribution, values)
    mean, sd = sample_moments(distribution, values)
    with np.errstate(all="ignore"):
        lower, median, upper = np.quantile(values, [0.025, 0.5, 0.975])
        summary = {"mean": mean, "sd": sd, "median": median, "lower": lower, "upper": upper}
        if not diagnose or values.shape[1] < FEWEST_DRAWS or not np.ptp(values) > 0:
            return Sampled(**summary)
        # ArviZ takes a range under 1e-15 for a constant.
        unit = sd if 0 < sd < np.inf else 1.0
        standard = np.clip((values - median) / unit, -1e150, 1e150)
        chains = values if len(values) > 1 else values[0, : values.size // 2 * 2].reshape(2, -1)
        return Sampled(
            **summary,
            mcse_mean=unit * float(array_stats.mcse(standard, method="mean")),
            mcse_sd=unit * float(array_stats.mcse(standard, method="sd")),
            ess_bulk=float(array_stats.ess(values, method="bulk")),
            r_hat=float(array_stats.rhat(np.clip(chains, -1e300, 1e300))),
        )


def stuck_chain(values: Array, clear: Array) -> int | None:
    """A chain that never moves. One that only sits on an edge of the support may be right to."""
    still = (values == values[:, :1]).all(axis=1) & (clear[:, 0] | ~clear.any())
    return int(np.argmax(still)) if still.any() else None


def copied(values: Array, clear: Array, blur: float, ess: float) -> str | None:
    """How the chains repeat each other or themselves, if they do: their ESS would then be overstated."""
    fresh = clear & (np.diff(values, axis=1, prepend=np.nan) != 0)
    moves = values[fresh]
    # Rounding makes some values meet by chance.
    if len(moves) > 50 and 1 - len(np.unique(moves)) / len(moves) > 0.05 + 4 * blur * values.size:
        return "the same draws occur more than once, as when chains are copies of each other"
    # Chains that have not mixed can drift together without being copies.
    if ess < LEAST_ESS or not 1 < len(values) <= 1000:
        return None
    with np.errstate(all="ignore"):
        likeness = np.abs(np.triu(np.nan_to_num(np.corrcoef(rankdata(values, axis=1))), 1))
    if likeness.max() > np.tanh(max(0.3, 7 * np.sqrt(len(values) / ess))):
        first, second = np.unravel_index(likeness.argmax(), likeness.shape)
        return f"chains {first + 1} and {second + 1} move together, as copies or chains with one seed do"
    return None
