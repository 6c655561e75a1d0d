"""Parses distributions as people write them, such as 'Gamma(2, 1)', with PyMC's names and order of arguments.

Arguments must be literals, and nothing is evaluated.
"""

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

# The families that may be stated by a mean and an sd, each with a model that can find its shapes from those.
_MODEL_FOR_MOMENTS: dict[str, type[ScalarConjugate]] = {
    "Beta": BetaBinomial,
    "Gamma": GammaPoisson,
    "InverseGamma": InverseGammaExponential,
}
# Other names for PyMC's arguments, in any family.
_ARGUMENT_ALIASES = {"mean": "mu", "sd": "sigma", "df": "nu"}
_CALL = re.compile(r"\s*(?:pm\.)?(?P<family>[A-Za-z][\w -]*?)\s*(?P<arguments>\(.*\))\s*", re.DOTALL)


def is_law(text: object) -> bool:
    """Whether this has the form of a distribution: a name, and then brackets."""
    return isinstance(text, str) and _CALL.fullmatch(text) is not None


def parse_law(text: object) -> NamedLaw:
    """Returns the distribution that the text states, with its arguments checked and under PyMC's names."""
    try:
        written_family, positional, keywords = _parse_call(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"{text!r} is not a distribution with plain numbers, such as 'Normal(0, 2.5)'") from None
    family = _find_family(written_family)
    domains = FAMILIES[family].arguments
    plain_names = FAMILIES[family].plain_names
    # A Dirichlet's one argument is a vector, whose brackets may be left out.
    if family == "Dirichlet" and len(positional) > 1:
        positional = [positional]

    aliases = _ARGUMENT_ALIASES | {plain_name: key for key, plain_name in plain_names.items()}
    stated = dict(zip(domains, positional, strict=False))
    for keyword, value in keywords.items():
        stated[aliases.get(keyword, keyword)] = value
    if family in _MODEL_FOR_MOMENTS and stated.keys() == {"mu", "sigma"}:
        stated = _shapes_from_moments(family, **stated)
    has_surplus = len(stated) != len(positional) + len(keywords)
    if stated.keys() != domains.keys() or has_surplus:
        signature = ", ".join(plain_names.get(key, key) for key in domains)
        raise InputError(f"{text!r} must be {family}({signature})")

    rank = 1 if family == "Dirichlet" else 0
    arguments = {}
    for key, domain in domains.items():
        value = checked(f"{family}'s {plain_names.get(key, key)}", stated[key], domain, rank)
        arguments[key] = np.asarray(value).tolist()
    if family == "Uniform" and arguments["lower"] >= arguments["upper"]:
        raise InputError(f"in {text!r}, lower must be below upper")
    return NamedLaw(family, arguments)


def _parse_call(text: object) -> tuple[str, list[Any], dict[str, Any]]:
    """Returns the name before the brackets, the positional arguments and the keyword arguments."""
    match = _CALL.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        raise ValueError("not a name with brackets")
    # The name may hold spaces or hyphens, so Python's parser gets another.
    call = ast.parse(f"f{match['arguments']}", mode="eval").body
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        raise ValueError("not a single call")
    positional = [ast.literal_eval(argument) for argument in call.args]
    keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    return match["family"], positional, keywords


def _find_family(written: str) -> str:
    """Returns PyMC's name for a family that is written in any letter case, and with any spaces or hyphens."""
    folded = re.sub(r"[\W_]", "", written).casefold()
    for family in FAMILIES:
        if family.casefold() == folded:
            return family
    raise unknown("distribution", written, FAMILIES)


def _shapes_from_moments(family: str, mu: Any, sigma: Any) -> dict[str, Any]:
    """Returns the two arguments of the family's member with this mean and sd, which is PyMC's other way to state it."""
    mu = checked(f"{family}'s mu", mu, POSITIVE, 0)
    sigma = checked(f"{family}'s sigma", sigma, POSITIVE, 0)
    try:
        prior = _MODEL_FOR_MOMENTS[family].from_mean(mu, sd=sigma)
    except InputError:
        message = f"no {family} has a mean of {mu:g} and an sd of {sigma:g}"
        if family == "Beta" and sigma * sigma >= mu * (1 - mu):
            message += ": the sd must be below √(mu (1 − mu))"
        raise InputError(message) from None
    return dict(zip(FAMILIES[family].arguments, prior.stated().values(), strict=True))
