"""Angles about an unknown direction."""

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


def _log_i0(kappa: Values) -> Values:
    return np.log(i0e(kappa)) + kappa


@immutable
class VonMisesVonMises(ScalarConjugate):
    """Angles in radians, of known concentration, about an unknown direction."""

    name = "von-mises-von-mises"
    statement = "y ~ VonMises(mu, noise_kappa); mu ~ VonMises(mean, kappa)"
    parameter = Variable("mu", Support.CIRCLE)
    roles: ClassVar = {"y": ANGLE}
    reference_keys: ClassVar = {"mean": 0.0, "kappa": 0.0}

    mean: float = hyper(ANGLE)
    kappa: float = hyper(NONNEGATIVE)
    noise_kappa: float = known(POSITIVE)

    @property
    def _pull(self) -> complex:
        return self.kappa * np.exp(1j * self.mean)

    def _resultant(self, rows: Rows) -> complex:
        return self.noise_kappa * rows.total(np.exp(1j * rows.y))

    def improper_because(self) -> None:
        return None

    def log_kernel(self, params: Params) -> Values:
        return -2 * self.kappa * np.sin((params["mu"] - self.mean) / 2) ** 2

    def log_normaliser(self) -> float:
        return np.log(2 * np.pi * i0e(self.kappa))

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        pull = self._pull + self._resultant(rows)
        constant = abs(pull) - self.kappa - rows.n * (np.log(2 * np.pi) + _log_i0(self.noise_kappa))
        return self.changed(mean=np.angle(pull), kappa=abs(pull)), constant

    def _distribution(self) -> Distribution:
        return Circular(lambda mu: self.log_kernel({"mu": mu}), wrapped(self.mean))

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Any]:
        return {"mu": rng.vonmises(self.mean, self.kappa, size)}

    def mode(self) -> Point:
        return Point({"mu": wrapped(self.mean)}) if self.kappa > 1e-12 else Point({}, "no mode: the density is flat")

    def _estimate(self, rows: Rows) -> Point:
        resultant = self._resultant(rows)
        if abs(resultant) < 1e-12 * rows.n * self.noise_kappa:
            return Point({}, "no ML estimate: the directions cancel")
        return Point({"mu": np.angle(resultant)})

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.vonmises(self.noise_kappa, loc=theta)

    def _direction_of(self, concentration: float) -> Circular:
        return Circular(lambda y: _log_i0(np.abs(self._pull + concentration * np.exp(1j * y))), wrapped(self.mean))

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._direction_of(self.noise_kappa)

    def statistic(self, rows: Rows) -> Statistic:
        """The mean direction, given the resultant's length, which is ancillary."""
        resultant = self._resultant(rows)
        return Statistic(float(np.angle(resultant)), stats.vonmises, lambda mu: {"kappa": abs(resultant), "loc": mu})

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        resultant = self._resultant(rows)
        if self.kappa == 0:
            return Conflict(1.0)
        direction = self._direction_of(abs(resultant))
        offset = wrapped(np.angle(resultant) - self.mean)
        p = min(1.0, 2 * float(direction.sf(direction.centre + abs(offset))))
        return Conflict(p, None, direction, direction.centre + offset, "mean direction")

    def _tempered(self, strength: float) -> Self:
        return self.changed(kappa=strength * self.kappa)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"mu": self.kappa / self.noise_kappa}

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        def excess(log_kappa: float) -> float:
            return cls(mean=0, kappa=np.exp(log_kappa), noise_kappa=1).distribution.sf((upper - lower) / 2) - tail

        return {"mean": (lower + upper) / 2, "kappa": np.exp(brentq(excess, -20, 30))}
