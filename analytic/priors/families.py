"""The families in which a prior may be written, under PyMC's names and with its arguments in its order."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from conjcheck.analytic.core.domains import NONNEGATIVE, POSITIVE, REAL, Domain, Values

_LINE = (-np.inf, np.inf)
_HALF_LINE = (0.0, np.inf)
_UNIT = (0.0, 1.0)
_LOCATION_AND_SCALE = {"mu": REAL, "sigma": POSITIVE}
_ALPHA_AND_BETA = {"alpha": NONNEGATIVE, "beta": NONNEGATIVE}
# A lognormal's centre is taken to be no higher than the exponential of this, so that it cannot overflow.
_LARGEST_LOG_CENTRE = 300


class Law(NamedTuple):
    """What a family needs in order to be a `Density`, which is a prior for any closed form with one parameter."""

    # The family's name and its arguments' names in a `Density`. Both are stored in results.
    name: str
    keys: tuple[str, ...]
    # The log density, from x and then the arguments in order.
    logpdf: Callable[..., Values]
    # A point near the bulk of the density, from the arguments in order.
    centre: Callable[..., float]


class Family(NamedTuple):
    """A family of distributions, with what is needed to check a prior that is written in it."""

    # The values that each argument may take.
    arguments: Mapping[str, Domain]
    # The ends of its support. None where the arguments are the bounds, or where it is not of one number on a line.
    range: tuple[float, float] | None
    # The textbooks' names for the arguments, where PyMC's could mislead.
    plain_names: Mapping[str, str] = {}
    law: Law | None = None

    def bounds(self, *values: Any) -> tuple[float, float]:
        """Return the ends of the support, given the arguments in order."""
        if self.range is not None:
            return self.range
        lower, upper = values
        return lower, upper


_NORMAL = Law("normal", ("mu", "sigma"), logpdf=stats.norm.logpdf, centre=lambda mu, sigma: mu)
_STUDENT_T = Law("student-t", ("df", "mu", "sigma"), logpdf=stats.t.logpdf, centre=lambda df, mu, sigma: mu)
_UNIFORM = Law(
    "uniform",
    ("lower", "upper"),
    logpdf=lambda x, lower, upper: np.full(np.shape(x), -np.log(upper - lower)),
    centre=lambda lower, upper: (lower + upper) / 2,
)
_HALF_NORMAL = Law(
    "half-normal", ("sigma",), logpdf=lambda x, sigma: stats.halfnorm.logpdf(x, 0, sigma), centre=lambda sigma: 0
)
_HALF_CAUCHY = Law(
    "half-cauchy", ("sigma",), logpdf=lambda x, sigma: stats.halfcauchy.logpdf(x, 0, sigma), centre=lambda sigma: 0
)
_LOGNORMAL = Law(
    "lognormal",
    ("mu", "sigma"),
    logpdf=lambda x, mu, sigma: stats.norm.logpdf(np.log(x), mu, sigma) - np.log(x),
    centre=lambda mu, sigma: np.exp(min(mu, _LARGEST_LOG_CENTRE)),
)
_LOGIT_NORMAL = Law(
    "logit-normal",
    ("mu", "sigma"),
    logpdf=lambda x, mu, sigma: stats.norm.logpdf(logit(x), mu, sigma) - np.log(x) - np.log1p(-x),
    centre=lambda mu, sigma: expit(mu),
)

FAMILIES = {
    "Normal": Family(_LOCATION_AND_SCALE, _LINE, law=_NORMAL),
    "StudentT": Family({"nu": POSITIVE, **_LOCATION_AND_SCALE}, _LINE, law=_STUDENT_T),
    "Cauchy": Family({"alpha": REAL, "beta": POSITIVE}, _LINE, {"alpha": "location", "beta": "scale"}),
    "Laplace": Family({"mu": REAL, "b": POSITIVE}, _LINE),
    "Logistic": Family({"mu": REAL, "s": POSITIVE}, _LINE),
    "Uniform": Family({"lower": REAL, "upper": REAL}, None, law=_UNIFORM),
    "Flat": Family({}, _LINE),
    "HalfNormal": Family({"sigma": POSITIVE}, _HALF_LINE, law=_HALF_NORMAL),
    "HalfStudentT": Family({"nu": POSITIVE, "sigma": POSITIVE}, _HALF_LINE),
    "HalfCauchy": Family({"beta": POSITIVE}, _HALF_LINE, {"beta": "scale"}, law=_HALF_CAUCHY),
    "HalfFlat": Family({}, _HALF_LINE),
    "Exponential": Family({"lam": POSITIVE}, _HALF_LINE, {"lam": "rate"}),
    "Gamma": Family(_ALPHA_AND_BETA, _HALF_LINE, {"alpha": "shape", "beta": "rate"}),
    "InverseGamma": Family(_ALPHA_AND_BETA, _HALF_LINE, {"alpha": "shape", "beta": "scale"}),
    "LogNormal": Family(_LOCATION_AND_SCALE, _HALF_LINE, law=_LOGNORMAL),
    "Pareto": Family({"alpha": POSITIVE, "m": POSITIVE}, _HALF_LINE),
    "Beta": Family(_ALPHA_AND_BETA, _UNIT),
    "LogitNormal": Family(_LOCATION_AND_SCALE, _UNIT, law=_LOGIT_NORMAL),
    "VonMises": Family({"mu": REAL, "kappa": NONNEGATIVE}, None),
    "Dirichlet": Family({"a": NONNEGATIVE}, None),
}
