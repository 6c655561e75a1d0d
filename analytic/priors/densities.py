"""Priors that are not conjugate, for models with one parameter."""

from typing import Any

import numpy as np

from conjcheck.analytic.core import keywords
from conjcheck.analytic.core.domains import Values
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.fields import checked
from conjcheck.analytic.priors.families import FAMILIES

_LAWS = {family.law.name: (family, family.law) for family in FAMILIES.values() if family.law}
# Other libraries' names for the same keys.
_SPELLINGS = {"nu": "df", "scale": "sigma", "beta": "sigma"}


class Density:
    """A prior by family and keys, such as `Density("lognormal", mu=0, sigma=0.5)`.

    A model truncates it to the support of its parameter.
    """

    @keywords.hinting
    def __init__(
        self,
        family: str,
        *,
        mu: float | None = None,
        sigma: float | None = None,
        df: float | None = None,
        lower: float | None = None,
        upper: float | None = None,
        nu: float | None = None,
        scale: float | None = None,
        beta: float | None = None,
    ) -> None:
        keys = keywords.given(Density.__init__, locals())
        squeezed = {name.replace("-", ""): name for name in _LAWS}
        name = squeezed.get("".join(filter(str.isalpha, str(family).lower())))
        if name is None:
            raise unknown("family", family, _LAWS)
        domains = dict(zip(_LAWS[name][1].keys, _LAWS[name][0].arguments.values(), strict=True))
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
        return _LAWS[self.family][0].bounds(*self.keys.values())

    def centre(self) -> float:
        return _LAWS[self.family][1].centre(*self.keys.values())

    def logpdf(self, x: Values) -> Values:
        lower, upper = self.bounds()
        with np.errstate(all="ignore"):
            return np.where((x >= lower) & (x <= upper), _LAWS[self.family][1].logpdf(x, *self.keys.values()), -np.inf)

    def tempered(self, strength: float) -> "Density | None":
        if "sigma" not in self.keys:
            return None
        return Density(self.family, **self.keys | {"sigma": self.keys["sigma"] / np.sqrt(strength)})
