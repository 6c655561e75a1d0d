"""A question about the parameters, and its posterior probability.

Examples are 'rate > 1', '0.05 < p < 0.15', 'w[b] - w[a] > 0' and 'exp(mu) < 0.8'.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.expressions import Expression, Scope, evaluate, names_in
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Support, Variable, flatten
from conjcheck.analytic.derived import without_draws
from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.questions.combinations import combination
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.standard_errors import CdfError
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.validation.cases.comparisons import read_comparison
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.records.advice import Answer

# The most by which a prior's weight is multiplied or divided, in a search for the weight that changes the answer.
WIDEST_STRENGTH = 1e6
# A sum whose distribution is not known is counted in this many exact draws.
_DRAWS = 200_000
# A solved model's draws cost more, so it gets fewer.
_SOLVED_DRAWS = 20_000
# The draws that are made at once.
_BATCH = 10_000
# Moves a bound to just below a whole number, so that a discrete CDF leaves that number out.
_NUDGE = 1e-9
_FORMS = "question must be such as 'rate > 1', '0.05 < p < 0.15', 'w[b] - w[a] > 0' or 'exp(mu) < 0.8'"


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

    # The weight of each quantity in the sum.
    terms: dict[str, float]
    lower: float
    upper: float
    # The probability at which the answer is yes.
    threshold: float
    # Whether each end counts, which matters only to a discrete parameter.
    closed: tuple[bool, bool] = (False, False)
    # The expression of each term that is no parameter.
    defined: Mapping[str, Expression] = {}

    @classmethod
    def parse(cls, text: str, threshold: float, model: Model | Reference) -> "Question":
        """Reads a question about a model's variables."""
        return cls.about(text, threshold, Scope(model.variables))

    @classmethod
    def about(cls, text: str, threshold: float, names: Scope | Iterable[str]) -> "Question":
        """Reads a question that may use the names of a scope, or these names of scalars."""
        if not isinstance(threshold, int | float) or not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {threshold}")
        scope = names if isinstance(names, Scope) else Scope(Variable(name, Support.BY_ENTRY) for name in names)
        try:
            tokens = scope.tokens(str(text))
        except InputError as error:
            raise InputError(f"question: {error}") from None
        try:
            terms, lower, upper, closed, defined = read_comparison(tokens, scope)
        except InputError as error:
            raise InputError(f"{_FORMS}; not {text!r}: {error}") from None
        except (ValueError, ArithmeticError):
            raise InputError(f"{_FORMS}; not {text!r}") from None
        if not lower < upper:
            raise InputError(f"question: no value satisfies {text!r}")
        return cls(terms, lower, upper, threshold, closed, defined)

    def __str__(self) -> str:
        total = " ".join(_term_text(name, weight) for name, weight in self.terms.items()).removeprefix("+ ")
        or_lower = "=" if self.closed[0] else ""
        or_upper = "=" if self.closed[1] else ""
        if self.upper == np.inf:
            return f"{total} >{or_lower} {self.lower:.12g}"
        below_upper = f"{total} <{or_upper} {self.upper:.12g}"
        if self.lower == -np.inf:
            return below_upper
        return f"{self.lower:.12g} <{or_lower} {below_upper}"

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that it depends on, once each."""
        names: list[str] = []
        for term in self.terms:
            names += names_in(self.defined.get(term, term))
        return list(dict.fromkeys(names))

    @property
    def _total(self) -> Expression:
        products = [("*", weight, self.defined.get(name, name)) for name, weight in self.terms.items()]
        return ("sum", *products)

    def range_of_one(self) -> tuple[str, float, float]:
        """For a question about a single quantity: its name, and the range that is asked about."""
        ((name, weight),) = self.terms.items()
        lower, upper = sorted((self.lower / weight, self.upper / weight))
        return name, lower, upper

    def probability(self, posterior: Model | Reference) -> float:
        return self.answer(posterior).probability

    def answer(self, posterior: Model | Reference) -> Answer:
        """The probability, with its standard error if it rests on draws, and its bias if it rests on quadrature."""
        is_solved = isinstance(posterior, Reference) and posterior.source == "model"
        probability = self._exact_probability(posterior)
        is_counted = probability is None
        # The number of independent draws that the probability is as good as.
        effective_draws = np.inf
        if probability is None:
            draw_count = _SOLVED_DRAWS if is_solved else _DRAWS
            probability = self._share_of_draws(posterior, draw_count)
            effective_draws = draw_count
        if isinstance(posterior, Reference) and posterior.weighting:
            # The variance of a weighted reference adds to that of any counting.
            reference_error = posterior.cdf_error(None if is_counted else self.parameters[0])
            effective_draws = 1 / (1 / effective_draws + 1 / reference_error.least_ess)

        error = None
        if effective_draws < np.inf:
            # One draw at least might have gone the other way.
            variance = max(probability * (1 - probability), 1 / effective_draws)
            error = np.sqrt(variance / effective_draws)
        bias = None
        if isinstance(posterior, Reference) and is_solved:
            bias = CdfError(posterior.cdf_error().bias).at(float(np.clip(probability, 0, 1)))
        return Answer(question=str(self), probability=probability, threshold=self.threshold, error=error, bias=bias)

    def _exact_probability(self, posterior: Model | Reference) -> float | None:
        """The probability, if the distribution of the sum is known without draws."""
        if self.defined:
            reference = ClosedForm(posterior) if isinstance(posterior, Model) else posterior
            law = without_draws(reference, self._total)
            return None if law is None else _between(law, self.lower, self.upper, self.closed)

        if len(self.terms) == 1:
            name, lower, upper = self.range_of_one()
            if name not in posterior.marginals:
                raise InputError(f"question: {unknown('parameter', name, posterior.marginals)}")
            # A negative weight has swapped the ends.
            closed = self.closed if self.terms[name] > 0 else self.closed[::-1]
            return _between(posterior.marginals[name], lower, upper, closed)

        model = posterior.model if isinstance(posterior, ClosedForm) else posterior
        combined = combination(model, self.terms) if isinstance(model, Model) else None
        if combined is None:
            return None
        distribution, offset = combined
        return _between(distribution, self.lower - offset, self.upper - offset, self.closed)

    def _share_of_draws(self, posterior: Model | Reference, draw_count: int) -> float:
        rng = np.random.default_rng(0)
        draw = posterior.resample if isinstance(posterior, Reference) else posterior.sample
        shares = []
        for _ in range(draw_count // _BATCH):
            total = evaluate(self._total, flatten(posterior.variables, draw(_BATCH, rng)))
            if np.isnan(total).any():
                raise InputError(f"question: {self} has no value in part of the posterior")
            is_above = total >= self.lower if self.closed[0] else total > self.lower
            is_below = total <= self.upper if self.closed[1] else total < self.upper
            shares.append(np.mean(is_above & is_below))
        return float(np.mean(shares))

    def crossing_strength(self, prior: Model, rows: Rows) -> float | None:
        """The multiple of the prior's weight, nearest to 1, at which the probability meets the threshold."""

        def excess(log_strength: float) -> float:
            tempered = prior.tempered(float(np.exp(log_strength)))
            probability = None if tempered is None else self._exact_probability(tempered.posterior(rows))
            return np.nan if probability is None else probability - self.threshold

        # Step outwards in both directions until the excess changes sign, and then find the root in that step.
        excess_as_stated = excess(0)
        for near, far in pairwise(np.linspace(0, np.log(WIDEST_STRENGTH), 21)):
            for sign in (1, -1):
                if excess(sign * far) * excess_as_stated <= 0:
                    return float(np.exp(brentq(excess, sign * near, sign * far, xtol=1e-9)))
        return None


def _term_text(name: str, weight: float) -> str:
    """Text such as "+ a" or "- 2 * b"."""
    sign = "-" if weight < 0 else "+"
    if abs(weight) == 1:
        return f"{sign} {name}"
    return f"{sign} {abs(weight):.12g} * {name}"


def _between(distribution: Distribution, lower: float, upper: float, closed: Sequence[bool]) -> float:
    """The probability of an interval. `closed` says whether its lower and its upper end are included."""
    if is_discrete(distribution):
        # A difference of CDFs leaves out the lower end, and includes the upper.
        if closed[0]:
            lower -= _NUDGE
        if not closed[1]:
            upper -= _NUDGE
    if upper == np.inf:
        return float(distribution.sf(lower))
    if lower == -np.inf:
        return float(distribution.cdf(upper))
    return float(distribution.cdf(upper) - distribution.cdf(lower))
