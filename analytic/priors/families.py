"""The families in which a prior may be written, under PyMC's names and with its arguments in its order."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from conjcheck.analytic.core.domains import NONNEGATIVE, POSITIVE, REAL, Domain, Values

_LINE, _HALF_LINE, _UNIT = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)
_LOCATED = {"mu": REAL, "sigma": POSITIVE}
_TWO_SHAPES = {"alpha": NONNEGATIVE, "beta": NONNEGATIVE}


class Law(NamedTuple):
    """What lets a family be a `Density`, the prior of any closed form with one parameter."""

    # These two are stored in results.
    name: str
    keys: tuple[str, ...]
    # Each takes the arguments in order.
    logpdf: Callable[..., Values]
    centre: Callable[..., float]


class Family(NamedTuple):
    arguments: Mapping[str, Domain]
    # None where the arguments are the bounds, or where it is not of one number on a line.
    range: tuple[float, float] | None
    # The textbooks' names for the arguments, where PyMC's could mislead.
    plain_names: Mapping[str, str] = {}
    law: Law | None = None

    def bounds(self, *values: Any) -> tuple[float, float]:
        lower, upper = self.range or values
        return lower, upper


FAMILIES = {
    "Normal": Family(_LOCATED, _LINE, law=Law("normal", ("mu", "sigma"), stats.norm.logpdf, lambda mu, sigma: mu)),
    "StudentT": Family(
        {"nu": POSITIVE, **_LOCATED},
        _LINE,
        law=Law("student-t", ("df", "mu", "sigma"), stats.t.logpdf, lambda df, mu, sigma: mu),
    ),
    "Cauchy": Family({"alpha": REAL, "beta": POSITIVE}, _LINE, {"alpha": "location", "beta": "scale"}),
    "Laplace": Family({"mu": REAL, "b": POSITIVE}, _LINE),
    "Logistic": Family({"mu": REAL, "s": POSITIVE}, _LINE),
    "Uniform": Family(
        {"lower": REAL, "upper": REAL},
        None,
        law=Law(
            "uniform",
            ("lower", "upper"),
            lambda x, lower, upper: np.full(np.shape(x), -np.log(upper - lower)),
            lambda lower, upper: (lower + upper) / 2,
        ),
    ),
    "Flat": Family({}, _LINE),
    "HalfNormal": Family(
        {"sigma": POSITIVE},
        _HALF_LINE,
        law=Law("half-normal", ("sigma",), lambda x, sigma: stats.halfnorm.logpdf(x, 0, sigma), lambda sigma: 0),
    ),
    "HalfStudentT": Family({"nu": POSITIVE, "sigma": POSITIVE}, _HALF_LINE),
    "HalfCauchy": Family(
        {"beta": POSITIVE},
        _HALF_LINE,
        {"beta": "scale"},
        Law("half-cauchy", ("sigma",), lambda x, sigma: stats.halfcauchy.logpdf(x, 0, sigma), lambda sigma: 0),
    ),
    "HalfFlat": Family({}, _HALF_LINE),
    "Exponential": Family({"lam": POSITIVE}, _HALF_LINE, {"lam": "rate"}),
    "Gamma": Family(_TWO_SHAPES, _HALF_LINE, {"alpha": "shape", "beta": "rate"}),
    "InverseGamma": Family(_TWO_SHAPES, _HALF_LINE, {"alpha": "shape", "beta": "scale"}),
    "LogNormal": Family(
        _LOCATED,
        _HALF_LINE,
        law=Law(
            "lognormal",
            ("mu", "sigma"),
            lambda x, mu, sigma: stats.norm.logpdf(np.log(x), mu, sigma) - np.log(x),
            lambda mu, sigma: np.exp(min(mu, 300)),
        ),
    ),
    "Pareto": Family({"alpha": POSITIVE, "m": POSITIVE}, _HALF_LINE),
    "Beta": Family(_TWO_SHAPES, _UNIT),
    "LogitNormal": Family(
        _LOCATED,
        _UNIT,
        law=Law(
            "logit-normal",
            ("mu", "sigma"),
            lambda x, mu, sigma: stats.norm.logpdf(logit(x), mu, sigma) - np.log(x) - np.log1p(-x),
            lambda mu, sigma: expit(mu),
        ),
    ),
    "VonMises": Family({"mu": REAL, "kappa": NONNEGATIVE}, None),
    "Dirichlet": Family({"a": NONNEGATIVE}, None),
}
