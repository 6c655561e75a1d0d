"""Tests that scores shaped (chain, draw) are uniform, and independent, each at its own effective sample size.

A positive z always says that the draws' mean, spread or quantile is too high.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit, xlogy

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.reference import CdfError
from conjcheck.validation.checks.draws.error_bars import ErrorBars, Precise
from conjcheck.validation.checks.draws.scores import normal_scores

TAILS = {"lower 1% tail": 0.01, "lower 5% tail": 0.05, "upper 5% tail": 0.95, "upper 1% tail": 0.99}
QUARTILES = {"lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75}
_WAVES = (3, 4, 5, 6, 7, 8, 10, 12, 16, 24)
# Waves in the normal score, which see further into the tails than those in the uniform one.
_RIPPLES = (3, 6)
# A CDF that is off by e can move the average of a standardised statistic by up to about this many e.
ERROR_GAIN = 10
# A weighted reference knows a tail down to the mass of the first number of its draws. No score is taken to lie beyond
# the mass of the second, since a value that it never drew may yet be right.
_KNOWN_DRAWS, _LEAST_DRAWS = 8, 0.1
_LEAST_P = 1e-100


class Test(NamedTuple):
    """The most extreme of `terms` statistics of one kind."""

    quantity: str
    statistic: str
    z: float
    precision: Precise
    terms: int = 1
    # On the statistic's own scale, with its standard error.
    size: tuple[float, float] | None = None
    # The independent draws that the reference is worth for it.
    reference_ess: float = np.inf
    # Each term stands for so many statistics, which share its part of the level.
    sharing: float = 1.0

    @property
    def joint(self) -> Precise:
        """Of the difference between the draws and the reference."""
        return self.precision.beside(self.reference_ess)

    @property
    def ess(self) -> float:
        return self.precision.ess

    @property
    def p(self) -> float:
        return float(2 * self.sharing * stdtr(self.joint.df, -abs(self.z)))


def _signed_deviance(share: Values, level: Values) -> Values:
    """Closer to normal than the plain z of a proportion when few draws are expected."""
    deviance = 2 * (xlogy(share, share / level) + xlogy(1 - share, (1 - share) / (1 - level)))
    return np.sign(level - share) * np.sqrt(np.maximum(deviance, 0))


def _wave(uniform: Array, order: int) -> Array:
    return np.sqrt(2) * np.cos(order * np.pi * uniform)


def _ripples(z: Array) -> list[Array]:
    """Each has mean 0 and, to within 1e-7, variance 1."""
    return [np.sqrt(2) * f for w in _RIPPLES for f in (np.sin(w * z), np.cos(w * z) - np.exp(-(w**2) / 2))]


class Tester:
    def __init__(self, bars: ErrorBars, error_of: Callable[[str | None], CdfError] = lambda _: CdfError(0.0)) -> None:
        """The reference's bias is allowed for in full. Its variance enters each test as a second sample's would."""
        self.bars, self._error_of, worst = bars, error_of, error_of(None)
        self.reference_error, self._rarest = worst.bias, _LEAST_DRAWS / worst.ess

    def _floor(self, quantity: str) -> float:
        """The least probability that is known."""
        return self.reference_error + _KNOWN_DRAWS / self._error_of(quantity).least_ess

    def _beyond_error(self, effects: Values) -> Values:
        """What the reference's own error cannot explain."""
        return np.sign(effects) * np.maximum(np.abs(effects) - ERROR_GAIN * self.reference_error, 0)

    def _most_extreme(
        self,
        quantity: str,
        effects: Array,
        describe: Callable[[int], tuple[str, Array]],
        most_ess: float = np.inf,
        reference_draws: float = np.inf,
    ) -> Test:
        """`effects` are z-scores per root draw. An ESS is costly, and is worked out only where it could matter."""
        effects, most_ess, best = self._beyond_error(effects), min(most_ess, self.bars.most_ess), None
        reference_ess = self._error_of(quantity).least_ess
        for index in np.argsort(-np.abs(effects))[:60]:
            if best and abs(effects[index]) * np.sqrt(most_ess) <= abs(best.z):
                break
            statistic, series = describe(index)
            ess, df = self.bars.precision(series)
            ess = 1 / (1 / min(ess, most_ess) + 1 / reference_draws)
            precision = Precise(ess, max(min(df, ess / 6), 1))
            z = float(effects[index] * np.sqrt(precision.beside(reference_ess).ess))
            if best is None or abs(z) > abs(best.z):
                best = Test(quantity, statistic, z, precision, len(effects), None, reference_ess)
        assert best is not None
        return best

    def _levels(self, quantity: str, uniform: Array, levels: Mapping[str, float], most_ess: float = np.inf) -> Test:
        names, cuts = list(levels), np.array(list(levels.values()))
        shares = np.clip([self.bars.mean(uniform < cut) for cut in cuts], 0, 1)
        effects = _signed_deviance(shares, cuts)
        test = self._most_extreme(quantity, effects, lambda i: (names[i], 1.0 * (uniform < cuts[i])), most_ess)
        share, level = shares[names.index(test.statistic)], levels[test.statistic]
        return test._replace(size=(share, np.sqrt(level * (1 - level) / test.joint.ess)))

    def mean(self, quantity: str, z: Array) -> Test:
        shift, precision = self.bars.mean(z), self.bars.precision(z)
        root = np.sqrt(precision.beside(theirs := self._error_of(quantity).ess).ess)
        return Test(quantity, "mean", float(self._beyond_error(shift) * root), precision, 1, (shift, 1 / root), theirs)

    def spread(self, quantity: str, z: Array, mean: Test) -> Test:
        """About the draws' own mean, so that a shift is not a wrong spread as well."""
        squares = (z - self.bars.mean(z)) ** 2
        ratio, precision = self.bars.mean(squares) / (1 - 1 / max(mean.ess, 2)), self.bars.precision(squares)
        # Wilson and Hilferty's cube root makes a chi-squared mean normal.
        effect = (np.cbrt(ratio) - 1 + 2 / (9 * precision.ess)) * 3 / np.sqrt(2)
        ess = precision.beside(mean.reference_ess).ess
        size, z_score = (np.sqrt(ratio) - 1, np.sqrt(ratio / (2 * ess))), self._beyond_error(effect) * np.sqrt(ess)
        return Test(quantity, "spread", float(z_score), precision, 1, size, mean.reference_ess)

    def moments(self, quantity: str, uniform: Array) -> tuple[Test, Test]:
        z = normal_scores(np.clip(uniform, self._rarest, 1 - self._rarest))
        mean = self.mean(quantity, z)
        return mean, self.spread(quantity, z, mean)

    def _of_p(self, quantity: str, statistic: str, p: float, side: float) -> Test:
        precision = Precise(self.bars.most_ess, max(self.bars.size / 6, 1))
        z = -stdtrit(precision.df, np.clip(p / 2, _LEAST_P, 0.5))
        return Test(quantity, statistic, float(np.copysign(z, side)), precision)

    def extreme_draw(self, quantity: str, chances: Array, sides: Array) -> Test:
        """From each draw's chance of lying so far out. A union bound, which holds under any dependence."""
        with np.errstate(divide="ignore", over="ignore"):
            odds = (np.maximum(chances, _LEAST_P) / self.bars.shares()).ravel()
        return self._of_p(quantity, "most extreme draw", odds.min(), sides.flat[odds.argmin()])

    def _wildest(self, quantity: str, uniform: Array, distances: Array | None) -> Test:
        """One wild draw would pass every other test."""
        chances = 2 * (np.maximum(np.minimum(uniform, 1 - uniform), 1e-17) + self._floor(quantity))
        if distances is not None:
            # Chebyshev's bound reaches past the least probability that the reference knows.
            chances = np.minimum(chances, np.clip(distances, 1, 1e100) ** -2.0)
        return self.extreme_draw(quantity, chances, uniform - 0.5)

    def range(self, quantity: str, ends: Array, ess: float) -> Test:
        """Of the mass below and above all the draws, which shows a tail that is cut off too far out for a count to."""
        mass = sum(end - 2 * self.reference_error for end in ends if end > self._floor(quantity) + self.reference_error)
        # Beside a reference that is a sample, this is the chance that the outermost of both are all the reference's.
        theirs = self._error_of(quantity).least_ess
        expected = mass * (ess if theirs == np.inf else theirs * np.log1p(ess / theirs))
        test = self._of_p(quantity, "range", (1 + expected) * np.exp(-expected), ends[0] - ends[1])
        return test._replace(size=(mass, 0.0))

    def uniformity(self, quantity: str, uniform: Array, distances: Array | None = None) -> list[Test]:
        """The mean and the spread come first. `distances` are those of the draws from the true mean, in true sds."""
        mean, spread = self.moments(quantity, uniform)
        waves = [*(_wave(uniform, order) for order in _WAVES), *_ripples(normal_scores(uniform))]
        return [
            mean,
            spread,
            # A tail that was visited too seldom also looks too well mixed, so its ESS is held to the moments'.
            self._levels(quantity, uniform, TAILS, min(mean.ess, spread.ess)),
            self._levels(quantity, uniform, QUARTILES),
            self._most_extreme(quantity, np.array(list(map(self.bars.mean, waves))), lambda i: ("shape", waves[i])),
            self._wildest(quantity, uniform, distances),
        ]

    def dependence(self, scores: Mapping[str, Array], exact: Mapping[str, Array] | None = None) -> Test:
        """Products of waves in two scores, against those of `exact` draws, or else of independent scores."""
        names, orders = list(scores), (2, 3, 4) if len(scores) <= 12 else (2,)

        def basis_of(uniforms: Mapping[str, Array]) -> Array:
            # The product of two dependent normal scores is too skewed for a z-test, so a wave stands in.
            first = normal_scores if exact is None else lambda uniform: -_wave(uniform, 1)
            features = ((first(uniforms[name]), *(_wave(uniforms[name], k) for k in orders)) for name in names)
            return np.array([feature.ravel() for own in features for feature in own])

        basis = basis_of(scores)
        owner = np.arange(len(basis)) // (len(orders) + 1)
        left, right = np.nonzero(owner[:, None] < owner[None, :])
        effects, count = ((basis * self.bars.shares().ravel()) @ basis.T)[left, right], np.inf
        if exact is not None:
            theirs = basis_of(exact)
            count = theirs.shape[1]
            means, squares = ((power @ power.T)[left, right] / count for power in (theirs, theirs**2))
            effects = (effects - means) / np.sqrt(np.maximum(squares - means**2, 1e-6))

        def describe(index: int) -> tuple[str, Array]:
            i, j = left[index], right[index]
            product = (basis[i] * basis[j]).reshape(self.bars.chains, self.bars.length)
            return f"dependence of {names[owner[i]]} and {names[owner[j]]}", product

        return self._most_extreme("joint distribution", effects, describe, reference_draws=count)

    def gross(self, quantity: str, uniform: Array, worst_ess: float) -> float:
        """A p-value that holds however badly chains mix, so long as each draw alone follows the posterior."""
        edges = np.minimum(uniform, 1 - uniform).ravel()
        furthest_tenth = np.quantile(edges, 0.1, weights=self.bars.shares().ravel(), method="inverted_cdf")
        markov = 2 * (furthest_tenth + self._floor(quantity)) / 0.1
        limit = -ndtri(max(self.reference_error, self._rarest, 1e-16))
        shift = self._beyond_error(self.bars.mean(np.clip(normal_scores(uniform), -limit, limit)))
        chernoff = 2 * np.exp(-(shift**2) / (2 / worst_ess + 2 / self._error_of(quantity).ess))
        return float(2 * min(markov, chernoff))
