"""Modes and precisions read from a response surface (Box and Wilson, 1951), in place of Newton's method.

With much data the hyperparameters hardly vary, and a quadratic in them is as good as the Hessian that it saves. Any
Gaussian is a valid proposal, so its error costs only efficiency.
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.sparse_cholesky import SymbolicFactor
from conjcheck.analytic.solver.density.trend import Trend
from conjcheck.analytic.solver.eliminators.laplace.newton import Peaks


class Emulator(NamedTuple):
    """A precision is fitted as its log diagonal and its correlation form, which vary far less than it does."""

    # Says which element of the precision each slot holds.
    symbolic: SymbolicFactor
    modes: Trend
    log_sds: Trend
    correlations: Trend

    @classmethod
    def fitted(cls, symbolic: SymbolicFactor, hyperparameters: Array, peaks: Peaks) -> "Emulator":
        """Fits the peaks that Newton's method found at some hyperparameters (coordinate, position)."""
        rows, columns = symbolic.elements
        sds = peaks.precisions[symbolic.diagonal] ** -0.5
        return cls(
            symbolic,
            modes=Trend.fitted(hyperparameters, peaks.modes),
            log_sds=Trend.fitted(hyperparameters, np.log(sds)),
            correlations=Trend.fitted(hyperparameters, peaks.precisions * sds[rows] * sds[columns]),
        )

    def __call__(self, hyperparameters: Array) -> Peaks:
        """Returns the fitted peaks. Their precisions are NaN beyond the range of the fit."""
        rows, columns = self.symbolic.elements
        sds = np.exp(self.log_sds(hyperparameters))
        sds[:, ~self.modes.covers(hyperparameters)] = np.nan
        return Peaks(self.modes(hyperparameters), self.correlations(hyperparameters) / sds[rows] / sds[columns])
