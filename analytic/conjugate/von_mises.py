"""The model of von Mises angles about an unknown direction.

A von Mises distribution is written here as the complex number kappa × exp(i × mean), which is its natural parameter.
An update adds noise_kappa × exp(i × y) to that, for each angle y.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import i0e

from conjcheck.analytic.conjugate.scalar import ScalarConjugate
from conjcheck.analytic.core.domains import ANGLE, NONNEGATIVE, POSITIVE, Values
from conjcheck.analytic.core.fields import hyper, immutable, known
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point, Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.tabulated import Circular, wrapped
from conjcheck.analytic.updating.conflict import Conflict, Statistic

# A concentration or a mean resultant below this is zero but for rounding.
_NEGLIGIBLE = 1e-12
# The range that is searched for the prior that matches an interval.
_LOG_KAPPA_RANGE = (-20, 30)


def _log_i0(kappa: Values) -> Values:
    """Return the log of the modified Bessel function I₀, without overflow."""
    return np.log(i0e(kappa)) + kappa


@immutable
class VonMisesVonMises(ScalarConjugate):
    """Angles `y` in radians, of known concentration, with a von Mises prior on their mean direction `mu`.

    Parameters
    ----------
    mean : float
        The prior's mean direction, in radians.
    kappa : float
        The prior's concentration. Zero is uniform.
    noise_kappa : float
        The known concentration of one angle.

    Examples
    --------
    Concentrations add like vectors, so 3 and 4 at a right angle give 5.

    >>> import conjcheck as cc
    >>> from math import pi
    >>> posterior = cc.VonMisesVonMises(mean=0, kappa=3, noise_kappa=4).update(y=pi / 2)
    >>> round(posterior.kappa, 6)
    5.0
    """

    name = "von-mises-von-mises"
    statement = "y ~ VonMises(mu, noise_kappa); mu ~ VonMises(mean, kappa)"
    parameter = Variable("mu", Support.CIRCLE)
    roles: ClassVar = {"y": ANGLE}
    reference_keys: ClassVar = {"mean": 0.0, "kappa": 0.0}

    mean: float = hyper(ANGLE)
    kappa: float = hyper(NONNEGATIVE)
    noise_kappa: float = known(POSITIVE)

    @property
    def _natural_parameter(self) -> complex:
        return self.kappa * np.exp(1j * self.mean)

    def _resultant(self, rows: Rows) -> complex:
        """Return what the rows add to the natural parameter."""
        return self.noise_kappa * rows.total(np.exp(1j * rows.y))

    def improper_because(self) -> None:
        return None

    def log_kernel(self, params: Params) -> Values:
        # This is kappa × (cos(mu − mean) − 1), in a form that keeps its digits near the mean.
        return -2 * self.kappa * np.sin((params["mu"] - self.mean) / 2) ** 2

    def log_normaliser(self) -> float:
        return np.log(2 * np.pi * i0e(self.kappa))

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        natural_parameter = self._natural_parameter + self._resultant(rows)
        kappa = abs(natural_parameter)
        constant = kappa - self.kappa - rows.n * (np.log(2 * np.pi) + _log_i0(self.noise_kappa))
        return self.changed(mean=np.angle(natural_parameter), kappa=kappa), constant

    def _distribution(self) -> Distribution:
        return Circular(lambda mu: self.log_kernel({"mu": mu}), wrapped(self.mean))

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Any]:
        return {"mu": rng.vonmises(self.mean, self.kappa, size)}

    def mode(self) -> Point:
        if self.kappa <= _NEGLIGIBLE:
            return Point({}, "no mode: the density is flat")
        return Point({"mu": wrapped(self.mean)})

    def _estimate(self, rows: Rows) -> Point:
        resultant = self._resultant(rows)
        if abs(resultant) < _NEGLIGIBLE * rows.n * self.noise_kappa:
            return Point({}, "no ML estimate: the directions cancel")
        return Point({"mu": np.angle(resultant)})

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.vonmises(self.noise_kappa, loc=theta)

    def _predictive_angle(self, concentration: float) -> Circular:
        """Return the predictive distribution of an angle that has this concentration about mu."""

        def log_kernel(angle: Values) -> Values:
            return _log_i0(np.abs(self._natural_parameter + concentration * np.exp(1j * angle)))

        return Circular(log_kernel, wrapped(self.mean))

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._predictive_angle(self.noise_kappa)

    def statistic(self, rows: Rows) -> Statistic:
        """Return the mean direction, given the resultant's length, which is ancillary."""
        resultant = self._resultant(rows)
        return Statistic(float(np.angle(resultant)), stats.vonmises, lambda mu: {"kappa": abs(resultant), "loc": mu})

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        """Return the conflict from both tails of the mean direction, whose predictive is symmetric and unimodal."""
        if self.kappa == 0:
            return Conflict(1.0)
        resultant = self._resultant(rows)
        direction = self._predictive_angle(abs(resultant))
        offset = wrapped(np.angle(resultant) - self.mean)
        p = min(1.0, 2 * float(direction.sf(direction.centre + abs(offset))))
        return Conflict(p, None, direction, direction.centre + offset, "mean direction")

    def _tempered(self, strength: float) -> Self:
        return self.changed(kappa=strength * self.kappa)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"mu": self.kappa / self.noise_kappa}

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        half_width = (upper - lower) / 2

        def tail_excess(log_kappa: float) -> float:
            prior = cls(mean=0, kappa=np.exp(log_kappa), noise_kappa=1)
            return prior.distribution.sf(half_width) - tail

        return {"mean": (lower + upper) / 2, "kappa": np.exp(brentq(tail_excess, *_LOG_KAPPA_RANGE))}
