"""Reads a comparison such as 'w[b] - w[a] > 0' or '0.05 < p < 0.15' as a weighted sum between two bounds."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.expressions import Expression, Scope, Token, evaluate, names_in, written

# A linear form: the weight of each quantity by its name, with the constant under `_CONSTANT`.
type Weights = dict[str, float]
_CONSTANT = ""

# A side is matched by its outline, which has one character for each token: p for a name, and n for a number.
_OUTLINES = {"name": "p", "number": "n"}
_TERM = r"(n\*?p|p[*/]n|p|n)"


class BoundedSum(NamedTuple):
    """The statement that lower < the sum of weight × quantity < upper."""

    terms: dict[str, float]
    lower: float
    upper: float
    # Whether the lower and the upper end are included.
    closed: tuple[bool, bool]
    # The expression of each term that is no parameter.
    defined: dict[str, Expression]


def read_comparison(tokens: Sequence[Token], scope: Scope) -> BoundedSum:
    """Reads one comparison, or two that put a sum between numbers. Raises `ValueError` for any other form."""
    defined: dict[str, Expression] = {}
    cuts = [i for i, (kind, text) in enumerate(tokens) if kind == "sign" and text[0] in "<>"]
    signs = [tokens[i][1] for i in cuts]
    sides = [_read_side(tokens[start + 1 : end], scope, defined) for start, end in pairwise([-1, *cuts, len(tokens)])]
    if len(signs) not in (1, 2) or signs[0][0] != signs[-1][0]:
        raise ValueError

    # From here on, the sides are in ascending order.
    includes_end = ["=" in sign for sign in signs]
    is_descending = signs[0][0] == ">"
    if is_descending:
        sides.reverse()
        includes_end.reverse()

    if len(signs) == 2:
        least, total, greatest = sides
        if not (_is_number(least) and _is_number(greatest)):
            raise ValueError
        lower = least[_CONSTANT]
        upper = greatest[_CONSTANT]
        closed = (includes_end[0], includes_end[1])
    else:
        smaller, greater = sides
        # The side that was written first keeps its sign, unless it is only a number.
        keeps_greater = not _is_number(greater) if is_descending else _is_number(smaller)
        if keeps_greater:
            total = _difference(greater, smaller)
            lower = 0.0
            upper = np.inf
            closed = (includes_end[0], False)
        else:
            total = _difference(smaller, greater)
            lower = -np.inf
            upper = 0.0
            closed = (False, includes_end[0])

    constant = total.pop(_CONSTANT, 0)
    terms = {name: float(weight) for name, weight in total.items() if weight}
    if not terms or not np.isfinite([constant, *terms.values()]).all():
        raise ValueError
    return BoundedSum(terms, lower - constant, upper - constant, closed, defined)


def _is_number(side: Weights) -> bool:
    return side.keys() == {_CONSTANT}


def _difference(first: Weights, second: Weights) -> Weights:
    difference = dict(first)
    for name, weight in second.items():
        difference[name] = difference.get(name, 0) - weight
    return difference


def _read_side(tokens: Sequence[Token], scope: Scope, defined: dict[str, Expression]) -> Weights:
    """One side as a linear form. Any other arithmetic becomes a single quantity, which is added to `defined`."""
    names = [text for kind, text in tokens if kind == "name"]
    weights = _linear_form(tokens) if all(map(scope.is_scalar, names)) else None
    if weights is not None:
        defined |= {name: scope.defined[name] for name in names if name in scope.defined}
        return weights
    expression = scope.scalar(tokens)
    if not names_in(expression):
        return {_CONSTANT: float(evaluate(expression, {}))}
    name = written(expression, least_binding=2)
    defined[name] = expression
    return {name: 1}


def _linear_form(tokens: Sequence[Token]) -> Weights | None:
    """The weights of a sum of terms such as 2 * a, a / 2, a and 2. None if the tokens are anything else."""
    outline = "".join(_OUTLINES.get(kind, text) for kind, text in tokens)
    if not re.fullmatch(rf"[-+]?{_TERM}([-+]{_TERM})*", outline):
        return None
    weights: Weights = {}
    for term in re.finditer(rf"[-+]?{_TERM}", outline):
        text_by_kind = dict(tokens[term.start() : term.end()])
        weight = float(text_by_kind.get("number", 1))
        if "/" in term[0]:
            weight = weight**-1
        if term[0].startswith("-"):
            weight = -weight
        name = text_by_kind.get("name", _CONSTANT)
        weights[name] = weights.get(name, 0) + weight
    return weights
