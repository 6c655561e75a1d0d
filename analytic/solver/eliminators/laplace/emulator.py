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

    symbolic: SymbolicFactor
    modes: Trend
    log_sds: Trend
    correlations: Trend

    @classmethod
    def fitted(cls, symbolic: SymbolicFactor, outside: Array, peaks: Peaks) -> "Emulator":
        sds, (rows, columns) = peaks.precisions[symbolic.diagonal] ** -0.5, symbolic.elements
        values = peaks.modes, np.log(sds), peaks.precisions * sds[rows] * sds[columns]
        return cls(symbolic, *(Trend.fitted(outside, each) for each in values))

    def __call__(self, outside: Array) -> Peaks:
        """NaN beyond the range of the fit."""
        sds, (rows, columns) = np.exp(self.log_sds(outside)), self.symbolic.elements
        sds[:, ~self.modes.covers(outside)] = np.nan
        return Peaks(self.modes(outside), self.correlations(outside) / sds[rows] / sds[columns])
