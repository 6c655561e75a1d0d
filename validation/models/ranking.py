"""Which is the greatest: among separate groups, or among the entries of one vector."""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.derived import batches, without_draws
from conjcheck.analytic.questions.best import of_joint
from conjcheck.analytic.questions.contrast import compared_parameter
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.posterior import Posterior, reported_first
from conjcheck.validation.results.records.analyses import Best
from conjcheck.validation.results.wording import BOUND_PER_ERROR


def entrant(posterior: Posterior, parameter: str | None) -> Best:
    """One group's distribution, which is ranked once all the groups have theirs."""
    if parameter and parameter in posterior.queries.derived:
        holders = (extension for extension in posterior.extensions if parameter in extension.marginals)
        distribution = next(holders).marginals[parameter]
    else:
        variables = reported_first(posterior.reference.variables, posterior.reported[:1])
        parameter = compared_parameter(tuple(variables), parameter)
        distribution = without_draws(posterior.reference, parameter)
    if distribution is None or distribution.discrete:
        raise InputError(
            f"best is for a continuous parameter that is neither an angle nor piled at a bound, not {parameter}"
        )
    return Best(parameter=parameter, state=distribution.state())


def ranked_vector(reference: Reference, parameter: str | None, usual: Sequence[str]) -> Variable:
    """The vector that `parameter` names or, without that, the one `usual` choice."""
    vectors = {}
    for variable in reference.variables:
        if len(variable.shape) == 1 and variable.name not in reference.hidden:
            vectors[variable.name] = variable
    if parameter is None and len(usual) != 1:
        choices = ", ".join(vectors) or "there is none"
        raise InputError(f"best needs by, or a vector to rank as the parameter: {choices}")
    name = parameter or usual[0]
    if name not in vectors:
        raise InputError(f"best: {unknown('vector', name, vectors)}")
    return vectors[name]


def standings_within(
    reference: Reference, vector: Variable, baseline: str | None, rng: np.random.Generator
) -> dict[str, Best]:
    """By label, from joint draws. In a regression, `baseline` is the level whose coefficient is 0."""
    labels = list(vector.labels) if baseline is None else [baseline, *vector.labels]
    values = np.concatenate([draws[vector.name] for draws in batches(reference, len(labels), rng)])
    if baseline is not None:
        values = np.pad(values, [(0, 0), (1, 0)])
    counting_error = BOUND_PER_ERROR * np.sqrt(0.25 / len(values))
    standing = of_joint(values, reference.error + counting_error)
    has_means = all(reference.described.get(entry, {}).get("mean") is not None for entry in vector.entries)
    standings = {}
    for label, probability, loss in zip(labels, standing.probability, standing.expected_loss, strict=True):
        standings[label] = Best(
            parameter=vector.name,
            probability=probability,
            expected_loss=loss if has_means else None,
            error=standing.error,
        )
    return standings
