"""Tests that scores shaped (chain, draw) are uniform, and independent, each at its own effective sample size (ESS).

A statistic is the average of some function of the scores. Its effect is its departure from what uniform scores would
give, in sds of one draw, so that z is the effect times the root of the ESS. A positive z always says that the draws'
mean, spread or quantile is too high.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit, xlogy

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.reference import CdfError
from conjcheck.validation.checks.draws.error_bars import DRAWS_PER_DF, EffectiveSize, ErrorBars
from conjcheck.validation.checks.draws.scores import normal_scores
from conjcheck.validation.results.verdicts import JOINT_DISTRIBUTION

# By statistic, the level below which the scores are counted.
TAILS = {"lower 1% tail": 0.01, "lower 5% tail": 0.05, "upper 5% tail": 0.95, "upper 1% tail": 0.99}
QUARTILES = {"lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75}
# A CDF that is off by e can move the average of a standardised statistic by up to about this many e.
ERROR_GAIN = 10

# The shape is tested by cosines in the uniform score, with these numbers of half-periods.
_COSINE_ORDERS = (3, 4, 5, 6, 7, 8, 10, 12, 16, 24)
# It is also tested by waves of these frequencies in the normal score, which see further into the tails.
_NORMAL_FREQUENCIES = (3, 6)
# Dependence among more quantities than this is tested with fewer cosines.
_FEW_QUANTITIES = 12
# Of many statistics, at most so many of the largest have their ESS worked out.
_MOST_CANDIDATES = 60
# A weighted reference knows a tail down to the mass of this many of its draws.
_KNOWN_DRAWS = 8
# No score is taken to lie beyond the mass of this many of its draws, since a value that it never drew may yet be right.
_LEAST_DRAWS = 0.1
_LEAST_P = 1e-100


class Test(NamedTuple):
    """The most extreme of `terms` statistics of one kind."""

    quantity: str
    statistic: str
    z: float
    # Of the draws, for this statistic.
    effective_size: EffectiveSize
    terms: int = 1
    # The error on the statistic's own scale, and its standard error.
    size: tuple[float, float] | None = None
    # The independent draws that the reference is worth for it.
    reference_ess: float = np.inf
    # Each term stands for so many statistics, which share its part of the level.
    sharing: float = 1.0

    @property
    def joint(self) -> EffectiveSize:
        """The effective size of the difference between the draws and the reference."""
        return self.effective_size.beside(self.reference_ess)

    @property
    def ess(self) -> float:
        return self.effective_size.ess

    @property
    def p(self) -> float:
        """The two-sided p-value of one term, by Student's t."""
        return float(2 * self.sharing * stdtr(self.joint.df, -abs(self.z)))


def _signed_deviance(share: Values, level: Values) -> Values:
    """The effect of a proportion. It is closer to normal than the plain one when few draws are expected."""
    deviance = 2 * (xlogy(share, share / level) + xlogy(1 - share, (1 - share) / (1 - level)))
    return np.sign(level - share) * np.sqrt(np.maximum(deviance, 0))


def _wave(angles: Array) -> Array:
    """√2 cos. Single precision is ample for a statistic, and many times quicker."""
    return np.sqrt(2) * np.cos(angles, dtype=np.float32).astype(float)


def _cosine(uniform: Array, order: int) -> Array:
    """A function of a uniform score with mean 0 and variance 1. Those of different orders are uncorrelated."""
    return _wave(order * np.pi * uniform)


def _shape_features(uniform: Array) -> list[Array]:
    """Waves in the uniform and the normal score. Each has mean 0 and, to within 1e-7, variance 1."""
    features = [_cosine(uniform, order) for order in _COSINE_ORDERS]
    normal = normal_scores(uniform)
    for frequency in _NORMAL_FREQUENCIES:
        mean_of_cosine = np.exp(-(frequency**2) / 2)
        features.append(_wave(frequency * normal - np.pi / 2))
        features.append(_wave(frequency * normal) - np.sqrt(2) * mean_of_cosine)
    return features


def _dependence_features(scores: Sequence[Array], orders: Sequence[int], *, bounded: bool) -> Array:
    """For each quantity in turn, a rising function of its score and then its cosines. Shaped (feature, draw).

    The rising function is the normal score, unless it must be `bounded`: the product of two dependent normal scores is
    too skewed for a z-test.
    """
    features = []
    for uniform in scores:
        features.append(-_cosine(uniform, 1) if bounded else normal_scores(uniform))
        features += [_cosine(uniform, order) for order in orders]
    return np.array([feature.ravel() for feature in features])


def _no_error(quantity: str | None) -> CdfError:
    """The error of a reference that is exact."""
    return CdfError(0.0)


class Tester:
    """Makes tests of the scores of one set of draws.

    `cdf_error` gives the reference's error for a quantity, or its worst for None. Its bias is allowed for in full, and
    its variance enters each test as a second sample's would.
    """

    def __init__(self, bars: ErrorBars, cdf_error: Callable[[str | None], CdfError] = _no_error) -> None:
        self.bars = bars
        self._cdf_error = cdf_error
        worst = cdf_error(None)
        self._reference_bias = worst.bias
        self._least_score = _LEAST_DRAWS / worst.ess

    def uniformity(self, quantity: str, uniform: Array, distances: Array | None = None) -> list[Test]:
        """Tests the mean, the spread, the tails, the quartiles, the shape and the most extreme draw, in that order.

        `distances` are those of the draws from the true mean, in true sds.
        """
        mean, spread = self.moments(quantity, uniform)
        # A tail that was visited too seldom also looks too well mixed, so its ESS is held to the moments'.
        tails = self._levels(quantity, uniform, TAILS, most_ess=min(mean.ess, spread.ess))
        quartiles = self._levels(quantity, uniform, QUARTILES)
        shape = self._shape(quantity, uniform)
        return [mean, spread, tails, quartiles, shape, self._extreme_score(quantity, uniform, distances)]

    def moments(self, quantity: str, uniform: Array) -> tuple[Test, Test]:
        """Tests the mean and the spread of the normal scores."""
        normal = normal_scores(np.clip(uniform, self._least_score, 1 - self._least_score))
        mean = self._mean(quantity, normal)
        return mean, self._spread(quantity, normal, mean)

    def extreme_draw(self, quantity: str, chances: Array, sides: Array) -> Test:
        """Tests the most extreme draw, from each draw's chance of lying so far out, and the side on which it lies.

        This is a union bound, which holds under any dependence.
        """
        with np.errstate(divide="ignore", over="ignore"):
            bounds = (np.maximum(chances, _LEAST_P) / self.bars.shares).ravel()
        return self._from_p(quantity, "most extreme draw", bounds.min(), sides.flat[bounds.argmin()])

    def range(self, quantity: str, end_masses: Array, ess: float) -> Test:
        """Tests the masses below and above all the draws, which show a tail that is cut off too far out to count."""
        least_known = self._least_known_mass(quantity) + self._reference_bias
        mass = sum(end_mass - 2 * self._reference_bias for end_mass in end_masses if end_mass > least_known)
        # Beside a reference that is a sample, this is the chance that the outermost of both are all the reference's.
        reference_ess = self._cdf_error(quantity).least_ess
        tries = ess if reference_ess == np.inf else reference_ess * np.log1p(ess / reference_ess)
        expected_draws = mass * tries
        p = (1 + expected_draws) * np.exp(-expected_draws)
        return self._from_p(quantity, "range", p, end_masses[0] - end_masses[1])._replace(size=(mass, 0.0))

    def dependence(self, scores: Mapping[str, Array], exact: Mapping[str, Array] | None = None) -> Test:
        """Tests every pair of quantities, by the products of functions of their scores.

        The products' averages are held to those of the scores of `exact` draws, or else to those of independent scores.
        """
        names = list(scores)
        orders = (2, 3, 4) if len(names) <= _FEW_QUANTITIES else (2,)
        features = _dependence_features(list(scores.values()), orders, bounded=exact is not None)
        quantity_of = np.arange(len(features)) // (len(orders) + 1)
        left, right = np.nonzero(quantity_of[:, None] < quantity_of[None, :])
        effects = ((features * self.bars.shares.ravel()) @ features.T)[left, right]
        exact_count = np.inf
        if exact is not None:
            exact_features = _dependence_features([exact[name] for name in names], orders, bounded=True)
            exact_count = exact_features.shape[1]
            squares = exact_features**2
            means = (exact_features @ exact_features.T)[left, right] / exact_count
            mean_squares = (squares @ squares.T)[left, right] / exact_count
            effects = (effects - means) / np.sqrt(np.maximum(mean_squares - means**2, 1e-6))

        def statistic_at(index: int) -> tuple[str, Array]:
            first = left[index]
            second = right[index]
            product = (features[first] * features[second]).reshape(self.bars.chains, self.bars.length)
            return f"dependence of {names[quantity_of[first]]} and {names[quantity_of[second]]}", product

        return self._most_extreme(JOINT_DISTRIBUTION, effects, statistic_at, reference_draws=exact_count)

    def gross_error_p(self, quantity: str, uniform: Array, worst_ess: float) -> float:
        """A p-value that holds however badly chains mix, so long as each draw alone follows the posterior.

        It joins Markov's bound on the share of draws in the far tails with Chernoff's bound on their mean.
        """
        tail_masses = np.minimum(uniform, 1 - uniform).ravel()
        furthest_tenth = np.quantile(tail_masses, 0.1, weights=self.bars.shares.ravel(), method="inverted_cdf")
        markov = 2 * (furthest_tenth + self._least_known_mass(quantity)) / 0.1
        limit = -ndtri(max(self._reference_bias, self._least_score, 1e-16))
        shift = self._beyond_bias(self.bars.mean(np.clip(normal_scores(uniform), -limit, limit)))
        chernoff = 2 * np.exp(-(shift**2) / (2 / worst_ess + 2 / self._cdf_error(quantity).ess))
        return float(2 * min(markov, chernoff))

    def _least_known_mass(self, quantity: str) -> float:
        """The least probability that the reference can tell from zero."""
        return self._reference_bias + _KNOWN_DRAWS / self._cdf_error(quantity).least_ess

    def _beyond_bias(self, effects: Values) -> Values:
        """The part of each effect that the reference's own bias cannot explain."""
        return np.sign(effects) * np.maximum(np.abs(effects) - ERROR_GAIN * self._reference_bias, 0)

    def _mean(self, quantity: str, normal: Array) -> Test:
        shift = self.bars.mean(normal)
        effective_size = self.bars.size_of_mean(normal)
        reference_ess = self._cdf_error(quantity).ess
        root_ess = np.sqrt(effective_size.beside(reference_ess).ess)
        z = float(self._beyond_bias(shift) * root_ess)
        return Test(quantity, "mean", z, effective_size, size=(shift, 1 / root_ess), reference_ess=reference_ess)

    def _spread(self, quantity: str, normal: Array, mean: Test) -> Test:
        """Tests the variance about the draws' own mean, so that a shift is not a wrong spread as well."""
        squares = (normal - self.bars.mean(normal)) ** 2
        variance = self.bars.mean(squares) / (1 - 1 / max(mean.ess, 2))
        effective_size = self.bars.size_of_mean(squares)
        # Wilson and Hilferty's cube root makes a chi-squared mean normal.
        effect = (np.cbrt(variance) - 1 + 2 / (9 * effective_size.ess)) * 3 / np.sqrt(2)
        joint_ess = effective_size.beside(mean.reference_ess).ess
        z = float(self._beyond_bias(effect) * np.sqrt(joint_ess))
        size = (np.sqrt(variance) - 1, np.sqrt(variance / (2 * joint_ess)))
        return Test(quantity, "spread", z, effective_size, size=size, reference_ess=mean.reference_ess)

    def _levels(self, quantity: str, uniform: Array, levels: Mapping[str, float], most_ess: float = np.inf) -> Test:
        """Tests the share of the scores below each level. The test's size is that share."""
        statistics = list(levels)
        cuts = np.array(list(levels.values()))
        shares = np.clip([self.bars.mean(uniform < cut) for cut in cuts], 0, 1)

        def statistic_at(index: int) -> tuple[str, Array]:
            return statistics[index], (uniform < cuts[index]).astype(float)

        test = self._most_extreme(quantity, _signed_deviance(shares, cuts), statistic_at, most_ess)
        share = shares[statistics.index(test.statistic)]
        level = levels[test.statistic]
        return test._replace(size=(share, np.sqrt(level * (1 - level) / test.joint.ess)))

    def _shape(self, quantity: str, uniform: Array) -> Test:
        features = _shape_features(uniform)
        effects = np.array([self.bars.mean(feature) for feature in features])
        return self._most_extreme(quantity, effects, lambda index: ("shape", features[index]))

    def _extreme_score(self, quantity: str, uniform: Array, distances: Array | None) -> Test:
        """Looks for a single wild draw, which would pass every other test."""
        tail_masses = np.maximum(np.minimum(uniform, 1 - uniform), 1e-17)
        chances = 2 * (tail_masses + self._least_known_mass(quantity))
        if distances is not None:
            # Chebyshev's bound reaches past the least probability that the reference knows.
            chances = np.minimum(chances, np.clip(distances, 1, 1e100) ** -2.0)
        return self.extreme_draw(quantity, chances, uniform - 0.5)

    def _most_extreme(
        self,
        quantity: str,
        effects: Array,
        statistic_at: Callable[[int], tuple[str, Array]],
        most_ess: float = np.inf,
        reference_draws: float = np.inf,
    ) -> Test:
        """Of several statistics with these `effects`, the test of the one with the largest z.

        `statistic_at` gives a statistic's name and its series. An ESS is costly, so it is worked out only where it
        could matter. `reference_draws` is the number of exact draws, if the effects were measured against some.
        """
        effects = self._beyond_bias(effects)
        most_ess = min(most_ess, self.bars.most_ess)
        reference_ess = self._cdf_error(quantity).least_ess
        best: Test | None = None
        for index in np.argsort(-np.abs(effects))[:_MOST_CANDIDATES]:
            if best is not None and abs(effects[index]) * np.sqrt(most_ess) <= abs(best.z):
                break
            statistic, series = statistic_at(index)
            ess, df = self.bars.size_of_mean(series)
            ess = 1 / (1 / min(ess, most_ess) + 1 / reference_draws)
            effective_size = EffectiveSize(ess, max(min(df, ess / DRAWS_PER_DF), 1))
            z = float(effects[index] * np.sqrt(effective_size.beside(reference_ess).ess))
            if best is None or abs(z) > abs(best.z):
                best = Test(quantity, statistic, z, effective_size, terms=len(effects), reference_ess=reference_ess)
        assert best is not None
        return best

    def _from_p(self, quantity: str, statistic: str, p: float, side: float) -> Test:
        """A test whose z has this p-value, and the sign of `side`."""
        effective_size = EffectiveSize(self.bars.most_ess, max(self.bars.size / DRAWS_PER_DF, 1))
        z = -stdtrit(effective_size.df, np.clip(p / 2, _LEAST_P, 0.5))
        return Test(quantity, statistic, float(np.copysign(z, side)), effective_size)
