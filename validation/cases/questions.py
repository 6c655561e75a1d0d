"""A question about the parameters: 'rate > 1', '0.05 < p < 0.15', 'w[b] - w[a] > 0' or 'exp(mu) < 0.8'."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.expressions import Expression, Scope, Token, evaluate, names_in, written
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Support, Variable, flatten
from conjcheck.analytic.derived import without_draws
from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.questions.combinations import combination
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.standard_errors import CdfError
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.records.advice import Answer

WIDEST_STRENGTH = 1e6
# A sum whose distribution is not known is counted in exact draws, a batch at a time. A solved model's cost more.
_DRAWS, _SOLVED_DRAWS, _BATCH = 200_000, 20_000, 10_000
_FORMS = "question must be such as 'rate > 1', '0.05 < p < 0.15', 'w[b] - w[a] > 0' or 'exp(mu) < 0.8'"


def _linear(tokens: Sequence[tuple[str, str]]) -> Counter[str]:
    """One side of a comparison as weights by name, with its constant under the empty name."""
    shape = "".join({"name": "p", "number": "n"}.get(kind, text) for kind, text in tokens)
    term = r"(n\*?p|p[*/]n|p|n)"
    if not re.fullmatch(rf"[-+]?{term}([-+]{term})*", shape):
        raise ValueError
    weights: Counter[str] = Counter()
    for match in re.finditer(rf"[-+]?{term}", shape):
        parts = dict(tokens[match.start() : match.end()])
        weight = float(parts.get("number", 1)) ** (-1 if "/" in match[0] else 1)
        weights[parts.get("name", "")] += -weight if match[0][0] == "-" else weight  # type: ignore[assignment]
    return weights


def _side(tokens: Sequence[Token], scope: Scope, defined: dict[str, Expression]) -> Counter[str]:
    """As `_linear` gives it. Any other arithmetic becomes one quantity, which is added to `defined`."""
    names = [text for kind, text in tokens if kind == "name"]
    with suppress(ValueError):
        if all(map(scope.is_scalar, names)):
            weights = _linear(tokens)
            defined |= {name: scope.defined[name] for name in names if name in scope.defined}
            return weights
    if not names_in(expression := scope.scalar(tokens)):
        return Counter({"": float(evaluate(expression, {}))})
    name = written(expression, least_binding=2)
    defined[name] = expression
    return Counter({name: 1})


def scope_of(
    variables: Iterable[Variable],
    derive: str | Sequence[str] | Mapping[str, str],
    unasked: Mapping[str, Expression] | None = None,
) -> Scope:
    """All that a question may name: the variables, what the user derives, and what the model shows `unasked`."""
    if isinstance(derive, Mapping):
        definitions = [f"{name}={text}" for name, text in derive.items()]
    elif isinstance(derive, str):
        definitions = [derive]
    else:
        definitions = list(derive)
    scope = Scope(variables, unasked)
    for definition in definitions:
        try:
            scope.define(str(definition))
        except InputError as error:
            raise InputError(f"derive {definition!r:.200}: {error}") from None
    require_within("derived quantities", len(scope.defined) - len(unasked or ()))
    return scope


class Question(NamedTuple):
    """Whether a weighted sum of parameters, or of functions of them, lies between two values."""

    terms: dict[str, float]
    lower: float
    upper: float
    threshold: float
    # Whether each end counts, which matters only to a discrete parameter.
    closed: tuple[bool, bool] = (False, False)
    # Those of the terms that are no parameter.
    defined: Mapping[str, Expression] = {}

    @classmethod
    def parse(cls, text: str, threshold: float, model: Model | Reference) -> "Question":
        return cls.about(text, threshold, Scope(model.variables))

    @classmethod
    def about(cls, text: str, threshold: float, names: Scope | Iterable[str]) -> "Question":
        if not isinstance(threshold, int | float) or not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}")
        scope = names if isinstance(names, Scope) else Scope(Variable(name, Support.BY_ENTRY) for name in names)
        try:
            tokens = scope.tokens(str(text))
        except InputError as error:
            raise InputError(f"question: {error}") from None
        try:
            question = cls._of_tokens(tokens, threshold, scope)
        except InputError as error:
            raise InputError(f"{_FORMS}; not {text!r}: {error}") from None
        except (ValueError, ArithmeticError):
            raise InputError(f"{_FORMS}; not {text!r}") from None
        if not question.lower < question.upper:
            raise InputError(f"question: no value satisfies {text!r}")
        return question

    @classmethod
    def _of_tokens(cls, tokens: list[tuple[str, str]], threshold: float, scope: Scope) -> "Question":
        defined: dict[str, Expression] = {}
        cuts = [i for i, (kind, text) in enumerate(tokens) if kind == "sign" and text[0] in "<>"]
        signs = [tokens[i][1] for i in cuts]
        sides = [_side(tokens[start + 1 : end], scope, defined) for start, end in pairwise([-1, *cuts, len(tokens)])]
        if len(signs) not in (1, 2) or signs[0][0] != signs[-1][0]:
            raise ValueError
        if len(signs) == 1 and not sides[0].keys() - {""}:  # a number on the left
            sides, signs = sides[::-1], [signs[0].translate(str.maketrans("<>", "><"))]
        if len(signs) == 1:
            total = sides[0]
            total.subtract(sides[1])
            ends, closed = [-np.inf, 0.0] if signs[0][0] == "<" else [np.inf, 0.0], [False, "=" in signs[0]]
        elif sides[0].keys() == sides[2].keys() == {""}:
            total, ends, closed = sides[1], [sides[0][""], sides[2][""]], ["=" in sign for sign in signs]
        else:
            raise ValueError
        step, constant = 1 if signs[0][0] == "<" else -1, total.pop("", 0)
        terms = {name: float(weight) for name, weight in total.items() if weight}
        if not terms or not np.isfinite([constant, *terms.values()]).all():
            raise ValueError
        (lower, upper), (from_lower, to_upper) = ends[::step], closed[::step]
        return cls(terms, lower - constant, upper - constant, threshold, (from_lower, to_upper), defined)

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in names_in(self.defined.get(term, term))))

    def __str__(self) -> str:
        total = " ".join(
            f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.12g} * '}{name}"
            for name, weight in self.terms.items()
        ).removeprefix("+ ")
        from_lower, to_upper = ("=" * closed for closed in self.closed)
        if self.upper == np.inf:
            return f"{total} >{from_lower} {self.lower:.12g}"
        return f"{self.lower:.12g} <{from_lower} " * (self.lower > -np.inf) + f"{total} <{to_upper} {self.upper:.12g}"

    @property
    def _total(self) -> Expression:
        return ("sum", *(("*", weight, self.defined.get(name, name)) for name, weight in self.terms.items()))

    def range_of_one(self) -> tuple[str, float, float]:
        """For a question about a single quantity: its name, and the range that is asked about."""
        ((name, weight),) = self.terms.items()
        lower, upper = sorted((self.lower / weight, self.upper / weight))
        return name, lower, upper

    def _exactly(self, posterior: Model | Reference) -> float | None:
        if self.defined:
            reference = ClosedForm(posterior) if isinstance(posterior, Model) else posterior
            law = without_draws(reference, self._total)
            return None if law is None else _between(law, self.lower, self.upper, self.closed)
        if len(self.terms) == 1:
            name, lower, upper = self.range_of_one()
            if name not in posterior.marginals:
                raise InputError(f"question: {unknown('parameter', name, posterior.marginals)}")
            return _between(posterior.marginals[name], lower, upper, self.closed[:: int(np.sign(self.terms[name]))])
        model = posterior.model if isinstance(posterior, ClosedForm) else posterior
        found = combination(model, self.terms) if isinstance(model, Model) else None
        return found and _between(found[0], self.lower - found[1], self.upper - found[1], self.closed)

    def answer(self, posterior: Model | Reference) -> Answer:
        probability, error = self._exactly(posterior), None
        draws = np.inf
        if probability is None:
            draws = _SOLVED_DRAWS if isinstance(posterior, Reference) and posterior.source == "model" else _DRAWS
            probability = self._share_of_draws(posterior, int(draws))
        if isinstance(posterior, Reference):
            name = self.parameters[0] if draws == np.inf else None
            draws = 1 / (1 / draws + 1 / posterior.cdf_error(name).least_ess) if posterior.weighting else draws
        if draws < np.inf:
            error = np.sqrt(max(probability * (1 - probability), 1 / draws) / draws)
        bias = None
        if isinstance(posterior, Reference) and posterior.source == "model":
            bias = CdfError(posterior.cdf_error().bias).at(float(np.clip(probability, 0, 1)))
        return Answer(question=str(self), probability=probability, threshold=self.threshold, error=error, bias=bias)

    def _share_of_draws(self, posterior: Model | Reference, draws: int) -> float:
        rng, shares = np.random.default_rng(0), []
        draw = posterior.resample if isinstance(posterior, Reference) else posterior.sample
        for _ in range(draws // _BATCH):
            total = evaluate(self._total, flatten(posterior.variables, draw(_BATCH, rng)))
            if np.isnan(total).any():
                raise InputError(f"question: {self} has no value in part of the posterior")
            above = total >= self.lower if self.closed[0] else total > self.lower
            shares.append(np.mean(above & (total <= self.upper if self.closed[1] else total < self.upper)))
        return float(np.mean(shares))

    def probability(self, posterior: Model | Reference) -> float:
        return self.answer(posterior).probability

    def crossing_strength(self, prior: Model, rows: Rows) -> float | None:
        """The multiple of the prior's weight, nearest to 1, at which the probability meets the threshold."""

        def excess(log_strength: float) -> float:
            tempered = prior.tempered(float(np.exp(log_strength)))
            probability = None if tempered is None else self._exactly(tempered.posterior(rows))
            return np.nan if probability is None else probability - self.threshold

        start, steps = excess(0), np.linspace(0, np.log(WIDEST_STRENGTH), 21)
        for near, far in pairwise(steps):
            for sign in (1, -1):
                if excess(sign * far) * start <= 0:
                    return float(np.exp(brentq(excess, sign * near, sign * far, xtol=1e-9)))
        return None


def _between(distribution: Distribution, lower: float, upper: float, closed: Sequence[bool]) -> float:
    if is_discrete(distribution):
        lower, upper = lower - 1e-9 * closed[0], upper - 1e-9 * (not closed[1])
    if upper == np.inf:
        return float(distribution.sf(lower))
    return float(distribution.cdf(upper) - (distribution.cdf(lower) if lower > -np.inf else 0))
