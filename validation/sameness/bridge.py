"""How far a gap moves the posterior.

The draws of both models are pooled, and weighted to each in turn by bridge sampling (Meng and Wong, 1996). Where the
posteriors are close, the same draws serve both and their noise cancels. Where they are apart, each keeps its own. No
weight is large, so there is no tail to fear. The errors come from leaving out one chain at a time.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.results.records.sameness import Shift
from conjcheck.validation.sameness.exploring import CHAINS, Explorer
from conjcheck.validation.sameness.gaps import Correspondence, shared_values
from conjcheck.validation.sameness.links import Link

# The draws that each chain adds, until the largest shift is known to a share of itself or to so many sds.
_LENGTHS = (32, 64, 128)
_RELATIVE_ERROR = 0.1
_ABSOLUTE_ERROR = 0.003
# No more are taken if the last took over so many counted seconds for one value of the density at each.
_MOST_SECONDS = 0.15
# Chains are in several modes if their means scatter by this many of their own sds.
_APART = 2.0


def shifts(pair: Correspondence, explorers: Sequence[Explorer], links: Sequence[Link]) -> dict[str, Shift]:
    """For each entry of these links that varies."""
    values = []
    gaps = []
    is_first = []
    chains = []
    for length in _LENGTHS:
        for number, explorer in enumerate(explorers):
            positions = explorer.draws(length).reshape(-1, CHAINS * length)
            of_draws = pair.rough_gaps(number, positions)
            shared = shared_values(links, number, pair.sides[number], positions)
            # A draw whose gap is not known speaks for its own model alone.
            gaps.append(np.where(np.isnan(of_draws), -np.inf if number else np.inf, of_draws))
            values.append(shared)
            is_first.append(np.full(of_draws.size, number == 0))
            chains.append(np.repeat(np.arange(CHAINS), length))
        means, sds, sizes, errors = _estimates(*map(np.hstack, (values, gaps, is_first, chains)))
        largest = np.nan_to_num(np.abs(sizes)).argmax()
        is_known = not errors[largest] > max(_RELATIVE_ERROR * abs(sizes[largest]), _ABSOLUTE_ERROR)
        seconds = 1e-9 * CHAINS * length * sum(side.problem.log_density.work for side in pair.sides)
        if is_known or seconds > _MOST_SECONDS:
            break
    names = [name for link in links for name in link.ours.names]
    return {
        name: Shift(means=means[:, k].tolist(), sds=sds[:, k].tolist(), size=sizes[k], error=errors[k])
        for k, name in enumerate(names)
        if sds[0, k] > 1e-12 * abs(means[0, k])
    }


def _estimates(values: Array, gaps: Array, is_first: Array, chains: Array) -> tuple[Array, Array, Array, Array]:
    """The means and sds (model, entry); and each entry's shift, with its standard error."""
    is_finite = np.isfinite(values).all(axis=0)

    def moments(is_kept: Array) -> tuple[Array, Array]:
        weights = _weights(gaps[is_kept], is_first[is_kept])
        kept = values[:, is_kept]
        means = weights @ kept.T
        variances = [(kept - mean[:, None]) ** 2 @ of_model for mean, of_model in zip(means, weights, strict=True)]
        return means, np.sqrt(variances)

    def shift(means: Array, sds: Array) -> Array:
        return (means[1] - means[0]) / sds[0]

    means, sds = moments(is_finite)
    without_each = [shift(*moments(is_finite & (chains != chain))) for chain in range(CHAINS)]
    sizes = shift(means, sds)
    errors = np.sqrt((CHAINS - 1) * np.var(without_each, axis=0))
    # How many chains lie in each mode says nothing of its mass.
    is_stuck = _is_stuck(values[:, is_first], chains[is_first]) | _is_stuck(values[:, ~is_first], chains[~is_first])
    return means, sds, sizes, np.where(is_stuck, np.maximum(errors, np.abs(sizes) / 2), errors)


def _is_stuck(values: Array, chains: Array) -> Array:
    """Whether the chains keep apart, in each entry."""
    by_chain = np.array([values[:, chains == chain] for chain in range(CHAINS)])
    return by_chain.mean(axis=2).std(axis=0) > _APART * by_chain.std(axis=2).mean(axis=0)


def _weights(gaps: Array, is_first: Array) -> Array:
    """Each draw's weight under each model, shaped (model, draw)."""
    finite = gaps[np.isfinite(gaps)]
    log_ratio = 0.0

    def surplus(log_ratio: float) -> float:
        return float(expit(gaps - log_ratio).sum() - is_first.sum())

    if finite.size:
        lower = finite.min() - 50
        upper = finite.max() + 50
        if surplus(lower) <= 0:
            log_ratio = lower
        elif surplus(upper) >= 0:
            log_ratio = upper
        else:
            log_ratio = brentq(surplus, lower, upper, maxiter=2000)
    weights = np.array([expit(gaps - log_ratio), expit(log_ratio - gaps)])
    return weights / weights.sum(axis=1, keepdims=True)
