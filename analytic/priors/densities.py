"""Priors that are not conjugate, for models with one parameter."""

from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Values
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.fields import checked, without_none
from conjcheck.analytic.core.keywords import hinting
from conjcheck.analytic.priors.families import FAMILIES, Family, Law

# The families that a Density may have, each with its law, by the law's name.
_DENSITY_FAMILIES = {family.law.name: (family, family.law) for family in FAMILIES.values() if family.law}
# PyMC's and SciPy's names for some of the keys.
_OTHER_NAMES = {"nu": "df", "beta": "sigma", "scale": "sigma"}


def _letters(name: str) -> str:
    return "".join(character for character in name.lower() if character.isalpha())


def _find_family(name: object) -> tuple[Family, Law]:
    """Return the family that has this name, ignoring case and punctuation, and its law."""
    for known_name, family_and_law in _DENSITY_FAMILIES.items():
        if _letters(known_name) == _letters(str(name)):
            return family_and_law
    raise unknown("family", name, _DENSITY_FAMILIES)


class Density:
    """A prior that is not conjugate, for `with_prior`. A model truncates it to the range of its parameter.

    Parameters
    ----------
    family : str
        One of "normal", "lognormal", "logit-normal", "student-t", "half-normal", "half-cauchy" and "uniform".
    mu : float, optional
        The location of a normal or t. For a lognormal or logit-normal, it is on the log or logit scale.
    sigma : float, optional
        The scale, for every family but the uniform.
    df : float, optional
        The degrees of freedom of a t.
    lower, upper : float, optional
        The ends of a uniform.
    nu : float, optional
        PyMC's name for `df`.
    beta : float, optional
        PyMC's name for a half-Cauchy's `sigma`.
    scale : float, optional
        SciPy's name for `sigma`.

    Examples
    --------
    >>> import conjcheck as cc
    >>> prior = cc.BetaBinomial.with_prior(cc.Density("uniform", lower=0.2, upper=0.6))
    >>> round(prior.marginal("p").mean(), 6)
    0.4
    """

    @hinting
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
        beta: float | None = None,
        scale: float | None = None,
    ) -> None:
        definition, law = _find_family(family)
        domains = dict(zip(law.keys, definition.arguments.values(), strict=True))
        passed = without_none(mu=mu, sigma=sigma, df=df, lower=lower, upper=upper, nu=nu, beta=beta, scale=scale)
        values = {_OTHER_NAMES.get(key, key): value for key, value in passed.items()}
        is_given_twice = len(values) < len(passed)
        if values.keys() != domains.keys() or is_given_twice:
            raise InputError(f"the {law.name} family takes {', '.join(domains)}; not {', '.join(passed) or 'nothing'}")
        self.family = law.name
        self.keys = {key: checked(key, values[key], domain) for key, domain in domains.items()}
        if self.family == "uniform" and self.keys["lower"] >= self.keys["upper"]:
            raise InputError("lower must be below upper")

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.keys.items())
        return f"Density({self.family!r}, {arguments})"

    def stated(self) -> dict[str, Any]:
        """Return the arguments that build it again."""
        return {"family": self.family, **self.keys}

    # The family is looked up by name each time, because its functions cannot be pickled.

    def bounds(self) -> tuple[float, float]:
        definition, _ = _DENSITY_FAMILIES[self.family]
        return definition.bounds(*self.keys.values())

    def centre(self) -> float:
        """Return a point near the bulk of the density, as a hint for quadrature."""
        _, law = _DENSITY_FAMILIES[self.family]
        return law.centre(*self.keys.values())

    def logpdf(self, x: Values) -> Values:
        _, law = _DENSITY_FAMILIES[self.family]
        lower, upper = self.bounds()
        with np.errstate(all="ignore"):
            return np.where((x >= lower) & (x <= upper), law.logpdf(x, *self.keys.values()), -np.inf)

    def tempered(self, strength: float) -> "Density | None":
        """Return the density with `strength` times the precision, or None for a uniform, which has no scale."""
        if "sigma" not in self.keys:
            return None
        keys = self.keys | {"sigma": self.keys["sigma"] / np.sqrt(strength)}
        return Density(self.family, **keys)
