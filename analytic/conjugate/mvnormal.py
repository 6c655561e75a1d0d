"""Multivariate normal data of known covariance."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import solve_triangular

from conjcheck.analytic.conjugate.gaussian import GaussianPrior, Squares
from conjcheck.analytic.conjugate.normal import LOG_2PI
from conjcheck.analytic.core.domains import POSITIVE, REAL, Array, Values
from conjcheck.analytic.core.fields import immutable, known
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.elliptical import Elliptical


def by_column(predictive: Elliptical) -> dict[str, Distribution]:
    return {f"y[{label}]": entry for label, entry in zip(predictive.labels, predictive.entries(), strict=True)}


@immutable
class MvNormalMvNormal(GaussianPrior):
    """Several normal columns of known covariance."""

    name = "mvnormal-mvnormal"
    statement = "y ~ MvNormal(mu, noise_cov); mu ~ MvNormal(mean, cov)"
    roles: ClassVar = {"y": REAL}
    size_limit = "dimensions of a mean"
    vector = "mu"

    noise_cov: Any = known(POSITIVE, rank=2)

    @property
    def _noise_root(self) -> Array:
        return np.linalg.cholesky(self.noise_cov)

    def _data(self, rows: Rows) -> tuple[Squares, float]:
        centre, scatter = rows.centred(rows.y)
        whiten = solve_triangular(self._noise_root, np.eye(self.size), lower=True)
        squares = Squares.empty(self.size).plus(np.sqrt(rows.n) * whiten, np.sqrt(rows.n) * whiten @ centre)
        constant = rows.n * (np.log(np.diag(whiten)).sum() - self.size * LOG_2PI / 2)
        return squares, constant - np.trace(whiten @ scatter @ whiten.T) / 2

    def _predictive(self, new: Mapping[str, Values]) -> Elliptical:
        return Elliptical(self.mean, np.hstack([self.squares.root(), self._noise_root]), self.names)

    def predictive_marginals(self, new: Mapping[str, Values]) -> dict[str, Distribution]:
        return by_column(self._predictive(new))

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        mu = params["mu"]
        return mu[:, None] + rng.standard_normal((len(mu), len(rows), self.size)) @ self._noise_root.T
