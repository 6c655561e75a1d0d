"""The model of multivariate normal data of known covariance."""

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
    """Return the marginal of each column of y, by name, from their joint predictive distribution."""
    return {f"y[{label}]": entry for label, entry in zip(predictive.labels, predictive.entries(), strict=True)}


@immutable
class MvNormalMvNormal(GaussianPrior):
    """Several normal columns `y` of known covariance, with a multivariate normal prior on their mean `mu`.

    A scalar stands for a constant vector or a multiple of the identity, and a list for a diagonal matrix.

    Parameters
    ----------
    mean : float or array_like
        The prior's mean.
    cov, precision : float or array_like, optional
        The prior's covariance matrix, or its inverse. Give exactly one.
    noise_cov : float or array_like
        The known covariance matrix of one row.
    labels : sequence, optional
        The names of the columns; by default those of the data.

    Examples
    --------
    This prior is worth one row, at zero.

    >>> import conjcheck as cc
    >>> posterior = cc.MvNormalMvNormal(mean=0, cov=1, noise_cov=1).update(y=[[2, 6]])
    >>> posterior.mean.round(6).tolist()
    [1.0, 3.0]
    """

    name = "mvnormal-mvnormal"
    statement = "y ~ MvNormal(mu, noise_cov); mu ~ MvNormal(mean, cov)"
    roles: ClassVar = {"y": REAL}
    size_limit = "dimensions of a mean"
    vector = "mu"

    noise_cov: Any = known(POSITIVE, rank=2)

    @property
    def _noise_cholesky(self) -> Array:
        return np.linalg.cholesky(self.noise_cov)

    def _likelihood_squares(self, rows: Rows) -> tuple[Squares, float]:
        # The rows inform mu only through their mean. Their scatter about it goes into the constant.
        sample_mean, scatter = rows.centred(rows.y)
        whitening = solve_triangular(self._noise_cholesky, np.eye(self.size), lower=True)
        design = np.sqrt(rows.n) * whitening
        squares = Squares.empty(self.size).plus(design, design @ sample_mean)
        log_normalising_factor = rows.n * (np.log(np.diag(whitening)).sum() - self.size * LOG_2PI / 2)
        return squares, log_normalising_factor - np.trace(whitening @ scatter @ whitening.T) / 2

    def _predictive(self, new: Mapping[str, Values]) -> Elliptical:
        # Setting two roots side by side adds their covariances.
        root = np.hstack([self.squares.covariance_root(), self._noise_cholesky])
        return Elliptical(self.mean, root, self.names)

    def predictive_marginals(self, new: Mapping[str, Values]) -> dict[str, Distribution]:
        return by_column(self._predictive(new))

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        mu = params["mu"]
        noise = rng.standard_normal((len(mu), len(rows), self.size)) @ self._noise_cholesky.T
        return mu[:, None] + noise
