"""Distributions as people write them, such as 'Gamma(2, 1)', with PyMC's names and order. Nothing is evaluated."""

import ast
import re
from typing import Any

import numpy as np

from conjcheck.analytic.conjugate.beta import BetaBinomial
from conjcheck.analytic.conjugate.lifetimes import InverseGammaExponential
from conjcheck.analytic.conjugate.poisson import GammaPoisson
from conjcheck.analytic.conjugate.scalar import ScalarConjugate
from conjcheck.analytic.core.domains import POSITIVE
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.fields import checked
from conjcheck.analytic.priors.families import FAMILIES
from conjcheck.analytic.priors.named import NamedLaw

# A model with each such prior, which can find the shapes from a mean and an sd.
_WITH_TWO_SHAPES: dict[str, type[ScalarConjugate]] = {
    "Beta": BetaBinomial,
    "Gamma": GammaPoisson,
    "InverseGamma": InverseGammaExponential,
}
_ALSO = {"mean": "mu", "sd": "sigma", "df": "nu"}
_CALL = re.compile(r"\s*(?:pm\.)?([A-Za-z][\w -]*?)\s*(\(.*\))\s*", re.DOTALL)


def is_law(text: object) -> bool:
    return isinstance(text, str) and _CALL.fullmatch(text) is not None


def _literals(brackets: str) -> tuple[list[Any], dict[str, Any]]:
    call = ast.parse(f"f{brackets}", mode="eval").body
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise ValueError
    named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    return [ast.literal_eval(argument) for argument in call.args], named


def _from_moments(family: str, mu: Any, sigma: Any) -> dict[str, Any]:
    """PyMC's other way to state a distribution with two shapes."""
    mu, sigma = checked(f"{family}'s mu", mu, POSITIVE, 0), checked(f"{family}'s sigma", sigma, POSITIVE, 0)
    try:
        prior = _WITH_TWO_SHAPES[family].from_mean(mu, sd=sigma)
    except InputError:
        rule = ": the sd must be below √(mu (1 − mu))" * (family == "Beta" and sigma * sigma >= mu * (1 - mu))
        raise InputError(f"no {family} has a mean of {mu:g} and an sd of {sigma:g}{rule}") from None
    return dict(zip(FAMILIES[family].arguments, prior.stated().values(), strict=True))


def parse_law(text: object) -> NamedLaw:
    match = _CALL.fullmatch(text) if isinstance(text, str) else None
    try:
        if match is None:
            raise ValueError
        values, named = _literals(match[2])
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"{text!r} is not a distribution with plain numbers, such as 'Normal(0, 2.5)'") from None
    family = {name.casefold(): name for name in FAMILIES}.get(re.sub(r"[\W_]", "", match[1]).casefold())
    if family is None:
        raise unknown("distribution", match[1], FAMILIES)
    domains, plain = FAMILIES[family].arguments, FAMILIES[family].plain_names
    values = [values] if family == "Dirichlet" and len(values) > 1 else values
    spellings = _ALSO | {name: key for key, name in plain.items()}
    given = dict(zip(domains, values, strict=False)) | {spellings.get(key, key): v for key, v in named.items()}
    if family in _WITH_TWO_SHAPES and given.keys() == {"mu", "sigma"}:
        given = _from_moments(family, **given)
    if given.keys() != domains.keys() or len(given) != len(values) + len(named):
        raise InputError(f"{text!r} must be {family}({', '.join(plain.get(key, key) for key in domains)})")
    rank = int(family == "Dirichlet")
    found = {key: checked(f"{family}'s {plain.get(key, key)}", given[key], domains[key], rank) for key in domains}
    if family == "Uniform" and found["lower"] >= found["upper"]:
        raise InputError(f"in {text!r}, lower must be below upper")
    return NamedLaw(family, {key: np.asarray(value).tolist() for key, value in found.items()})
