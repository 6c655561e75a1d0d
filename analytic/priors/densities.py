"""Priors that are not conjugate, for models with one parameter."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from conjcheck.analytic.core.domains import POSITIVE, REAL, Domain, Values
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.fields import checked


class _Family(NamedTuple):
    keys: Mapping[str, Domain]
    logpdf: Callable[..., Values]
    bounds: Callable[..., tuple[float, float]]
    centre: Callable[..., float]


_LOCATED = {"mu": REAL, "sigma": POSITIVE}
_FAMILIES = {
    "normal": _Family(
        _LOCATED,
        lambda x, mu, sigma: stats.norm.logpdf(x, mu, sigma),
        lambda **_: (-np.inf, np.inf),
        lambda mu, **_: mu,
    ),
    "student-t": _Family(
        {"df": POSITIVE, **_LOCATED},
        lambda x, df, mu, sigma: stats.t.logpdf(x, df, mu, sigma),
        lambda **_: (-np.inf, np.inf),
        lambda mu, **_: mu,
    ),
    "lognormal": _Family(
        _LOCATED,
        lambda x, mu, sigma: stats.norm.logpdf(np.log(x), mu, sigma) - np.log(x),
        lambda **_: (0, np.inf),
        lambda mu, **_: np.exp(min(mu, 300)),
    ),
    "logit-normal": _Family(
        _LOCATED,
        lambda x, mu, sigma: stats.norm.logpdf(logit(x), mu, sigma) - np.log(x) - np.log1p(-x),
        lambda **_: (0, 1),
        lambda mu, **_: expit(mu),
    ),
    "half-normal": _Family(
        {"sigma": POSITIVE}, lambda x, sigma: stats.halfnorm.logpdf(x, 0, sigma), lambda **_: (0, np.inf), lambda **_: 0
    ),
    "half-cauchy": _Family(
        {"sigma": POSITIVE},
        lambda x, sigma: stats.halfcauchy.logpdf(x, 0, sigma),
        lambda **_: (0, np.inf),
        lambda **_: 0,
    ),
    "uniform": _Family(
        {"lower": REAL, "upper": REAL},
        lambda x, lower, upper: np.full(np.shape(x), -np.log(upper - lower)),
        lambda lower, upper: (lower, upper),
        lambda lower, upper: (lower + upper) / 2,
    ),
}
# Other libraries' names for the same keys.
_SPELLINGS = {"nu": "df", "scale": "sigma", "beta": "sigma"}


class Density:
    """A prior by family and keys, such as `Density("lognormal", mu=0, sigma=0.5)`.

    A model truncates it to the support of its parameter.
    """

    def __init__(self, family: str, **keys: float) -> None:
        squeezed = {name.replace("-", ""): name for name in _FAMILIES}
        name = squeezed.get("".join(filter(str.isalpha, str(family).lower())))
        if name is None:
            raise unknown("family", family, _FAMILIES)
        domains = _FAMILIES[name].keys
        given = {_SPELLINGS.get(key, key): value for key, value in keys.items()}
        if given.keys() != domains.keys() or len(given) != len(keys):
            raise InputError(f"the {name} family takes {', '.join(domains)}; not {', '.join(keys) or 'nothing'}")
        self.family, self.keys = name, {key: checked(key, given[key], domains[key]) for key in domains}
        if name == "uniform" and self.keys["lower"] >= self.keys["upper"]:
            raise InputError("lower must be below upper")

    def __repr__(self) -> str:
        return f"Density({self.family!r}, {', '.join(f'{key}={value!r}' for key, value in self.keys.items())})"

    def stated(self) -> dict[str, Any]:
        return {"family": self.family, **self.keys}

    def bounds(self) -> tuple[float, float]:
        return _FAMILIES[self.family].bounds(**self.keys)

    def centre(self) -> float:
        return _FAMILIES[self.family].centre(**self.keys)

    def logpdf(self, x: Values) -> Values:
        lower, upper = self.bounds()
        with np.errstate(all="ignore"):
            return np.where((x >= lower) & (x <= upper), _FAMILIES[self.family].logpdf(x, **self.keys), -np.inf)

    def tempered(self, strength: float) -> "Density | None":
        if "sigma" not in self.keys:
            return None
        return Density(self.family, **self.keys | {"sigma": self.keys["sigma"] / np.sqrt(strength)})
