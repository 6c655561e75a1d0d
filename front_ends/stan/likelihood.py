"""Tells a Stan program's likelihood from its priors, by what each statement of its model gives a distribution to."""

import re
from typing import NamedTuple

from conjcheck.front_ends.stan.source import StanSource, bracketed_list, names_in

# What may stand before a simple statement.
_OPENING = re.compile(r"\s*(?:[{}]|else\b|(?P<header>(?:if|for|while|profile)\s*\())")
_ADDS_TO_TARGET = re.compile(r"\s*target\s*\+=")
# The first argument of a density or a CDF, as in `normal_lpdf(y[n] | ...)`.
_VARIATE = re.compile(r"_l(?:u?p[dm]f|c?cdf)\s*\(([^|;]*?)(?:\||\)\s*$)")
_INDEX = re.compile(r"\[[^\[\]]*]")
_HIDDEN_TERM = re.compile(r"\w_lp\s*\(|\w_jacobian\s*\(|\bjacobian\s*\+=")


class WithoutLikelihood(NamedTuple):
    code: str
    # Whether some statement adds to the density, and is plainly neither a prior nor a likelihood.
    has_other_terms: bool


def without_likelihood(source: StanSource) -> WithoutLikelihood:
    """The program, less the statements that give its data a distribution."""
    parameters = set(source.declarations("parameters"))
    data = set(source.declarations("data")) | names_in(source.block("transformed data"))
    unknowns = parameters | (names_in(source.block("transformed parameters")) - data)
    has_other_terms = bool(_HIDDEN_TERM.search(source.text))
    kept = []
    for statement in source.block("model").split(";"):
        start = _start_of(statement)
        variates = _variates(statement[start:])
        if variates is None:
            kept.append(statement)
        elif variates & data and not variates & unknowns:
            kept.append(statement[:start])
        else:
            kept.append(statement)
            has_other_terms |= bool(variates & data) or not variates & unknowns
    return WithoutLikelihood(f"{source.through('transformed parameters')} model {{{';'.join(kept)}}}", has_other_terms)


def _start_of(statement: str) -> int:
    """The place after any braces and headers of loops or branches."""
    start = 0
    while match := _OPENING.match(statement, start):
        start = bracketed_list(statement, match.end())[1] if match["header"] else match.end()
    return start


def _variates(statement: str) -> frozenset[str] | None:
    """The names in what a statement gives a distribution to. None if it adds nothing to the density."""
    if "~" in statement:
        text = statement.partition("~")[0]
    elif match := _ADDS_TO_TARGET.match(statement):
        # As brms writes its priors.
        is_sum_of_priors = statement[match.end() :].strip() == "lprior"
        text = "lprior" if is_sum_of_priors else " ".join(_VARIATE.findall(statement))
    else:
        return None
    while _INDEX.search(text):
        text = _INDEX.sub(" ", text)
    # The names of functions are no variables.
    return names_in(re.sub(r"\w+\s*\(", " ", text))
