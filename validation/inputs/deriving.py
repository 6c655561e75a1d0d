"""What is asked of a case beyond its parameters: derived quantities, and which group is best."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.expressions import Expression, Scope
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.derived import batches, without_draws
from conjcheck.analytic.questions.best import of_joint
from conjcheck.analytic.questions.contrast import compared_parameter
from conjcheck.validation.cases.case import Case
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.analyses import Best


def scope_of(
    variables: Iterable[Variable],
    derive: Sequence[str] | Mapping[str, str],
    standing: Mapping[str, Expression] | None = None,
) -> Scope:
    """`standing` are the quantities that a model shows unasked."""
    scope = Scope(variables, standing)
    texts = [f"{name}={text}" for name, text in derive.items()] if isinstance(derive, Mapping) else derive
    for text in [texts] if isinstance(texts, str) else texts:
        try:
            scope.define(str(text))
        except InputError as error:
            raise InputError(f"derive {text!r:.200}: {error}") from None
    require_within("derived quantities", len(scope.defined) - len(standing or ()))
    return scope


def _entrant(parameter: str | None, case: Case, rng: np.random.Generator) -> Best:
    """Its distribution, which is ranked once all the groups have theirs."""
    if parameter and parameter in case.defined:
        law = next(each.marginals[parameter] for each in case.extensions if parameter in each.marginals)
    else:
        first = case.description.reported[:1]
        parameter = compared_parameter(
            tuple(sorted(case.exact.variables, key=lambda v: v.name not in first)), parameter
        )
        law = without_draws(case.exact, parameter)
    if law is None or law.discrete:
        raise InputError(
            f"best is for a continuous parameter that is neither an angle nor piled at a bound, not {parameter}"
        )
    return Best(parameter=parameter, state=law.state())


def ranked(cases: Sequence[Case], parameter: str | None) -> list[Case]:
    """The groups among these cases, each with an entry in one ranking."""
    names = [case.name for case in cases if case.group is not None and not case.description.stage_of]
    if len(names) < 2:
        raise InputError("best compares groups, so it needs by, and a column that holds two groups or more")
    key, entering = digest_of({}, [names, cases[0].identity])[:12], set(names)
    return [
        replace(case, additions={**case.additions, "best": partial(_entrant, parameter)}).described(ranked_with=key)
        if case.name in entering
        else case
        for case in cases
    ]


def ranked_within(case: Case, parameter: str | None, baselines: Mapping[str, str]) -> Case:
    """The entries of one vector. `baselines` has, for a term of a regression, the level whose coefficient is 0."""
    vectors = {
        each.name: each for each in case.exact.variables if len(each.shape) == 1 and each.name not in case.exact.hidden
    }
    usual = [case.description.pooling.variable] if case.description.pooling else list(baselines)
    if parameter is None and len(usual) != 1:
        raise InputError(
            f"best needs by, or a vector to rank as the parameter: {', '.join(vectors) or 'there is none'}"
        )
    if (name := parameter or usual[0]) not in vectors:
        raise InputError(f"best: {unknown('vector', name, vectors)}")
    labels = [*[baselines.get(name, "")] * (name in baselines), *vectors[name].labels]

    def standings(case: Case, rng: np.random.Generator) -> dict[str, Best]:
        values = np.concatenate([draws[name] for draws in batches(case.exact, len(labels), rng)])
        values = np.pad(values, [(0, 0), (len(labels) - values.shape[1], 0)])
        # 99 times in 100.
        found = of_joint(values, case.exact.error + 2.58 * np.sqrt(0.25 / len(values)))
        has_means = all(case.exact.described.get(entry, {}).get("mean") is not None for entry in vectors[name].entries)
        return {
            label: Best(
                parameter=name, probability=chance, expected_loss=loss if has_means else None, error=found.error
            )
            for label, chance, loss in zip(labels, found.probability, found.expected_loss, strict=True)
        }

    return replace(case, additions={**case.additions, "best_within": standings})
