"""The PyMC model of a Bambi model, under the names and meanings that Bambi's own fit reports."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pymc as pm
import pytensor.tensor as pt

CENTRED = "_centred"
# Bytes for a factor's indicators, which Bambi keeps for every row and level.
_MOST_INDICATORS = 1_000_000_000


class Converted(NamedTuple):
    model: pm.Model
    # By variable: the name of its distribution, and the arguments.
    priors: dict[str, tuple[str, dict[str, Any]]]
    # Variables that only serve the sampler, and that Bambi leaves out of a fit.
    hidden: frozenset[str]
    coefficients: list[str]


def is_bambi(model: object) -> bool:
    return not isinstance(model, pm.Model) and hasattr(model, "build") and hasattr(model, "backend")


@contextmanager
def small_indicators(rows: int) -> Iterator[None]:
    """For making a Bambi model. Its formula library spends 8 bytes on each indicator: 4 GB for 5,000 groups of 20."""
    from formulae.categorical import ContrastMatrix, Treatment

    def coded(_: Treatment, levels: list[Any]) -> ContrastMatrix:
        if rows * len(levels) > _MOST_INDICATORS:
            raise MemoryError(f"{len(levels):,} levels on {rows:,} rows are too many. Write the model in PyMC instead")
        return ContrastMatrix(np.eye(len(levels), dtype=np.int8), [str(level) for level in levels])

    with patch.object(Treatment, "code_with_intercept", coded):
        yield


def _name(term: Any) -> str:
    return term.alias or term.name


def _priors(spec: Any) -> dict[str, tuple[str, dict[str, Any]]]:
    found = {}
    for component in spec.conditional_parameters.values():
        for term in filter(None, [component.intercept_term, *component.common_terms.values()]):
            found[_name(term)] = term.prior
        for term in component.group_specific_terms.values():
            spreads = {key: value for key, value in term.prior.args.items() if hasattr(value, "args")}
            found |= {f"{_name(term)}_{term.hyperprior_alias.get(key, key)}": each for key, each in spreads.items()}
    found |= {_name(component): component.prior for component in spec.marginal_parameters.values()}
    return {name: (prior.name, dict(prior.args)) for name, prior in found.items() if hasattr(prior, "args")}


def _add_intercept(model: pm.Model, name: str, component: Any) -> None:
    """Bambi samples the intercept at the predictors' means, and reports it at zero."""
    centred, terms = model[name + CENTRED], component.common_terms.values()
    means = [np.reshape(term.data, (len(term.data), -1)).mean(axis=0) for term in terms]
    shifts = [
        (mean * model[_name(term)].T).sum(axis=-1)
        if model[_name(term)].ndim > centred.ndim
        else mean[0] * model[_name(term)]
        for mean, term in zip(means, terms, strict=True)
    ]
    with model:
        pm.Deterministic(name, centred - pt.add(*shifts), dims=model.named_vars_to_dims.get(centred.name))


def converted(spec: Any) -> Converted:
    """Builds afresh, and leaves `spec` as it was."""
    from bambi.backend import PyMCModel

    components = list(spec.conditional_parameters.values())
    centred = [each for each in components if spec.center_predictors and each.intercept_term and each.common_terms]
    aliases, backend = [each.intercept_term.alias for each in centred], PyMCModel()
    names = [_name(each.intercept_term) for each in centred]
    try:
        for each, name in zip(centred, names, strict=True):
            each.intercept_term.alias = name + CENTRED
        priors = _priors(spec)
        backend.build(spec)
    finally:
        for each, alias in zip(centred, aliases, strict=True):
            each.intercept_term._alias = alias  # the setter refuses None
    model = backend.model
    # The likelihood's parameters have an entry for every row.
    by_row = {*spec.family.likelihood.params, *map(_name, components)}
    for each in [each for each in model.deterministics if each.name in by_row]:
        model.deterministics.remove(each)
    for each, name in zip(centred, names, strict=True):
        _add_intercept(model, name, each)
    offsets = {f"{_name(term)}_offset" for each in components for term in each.group_specific_terms.values()}
    coefficients = [_name(term) for each in components for term in each.common_terms.values()]
    return Converted(model, priors, frozenset(offsets | {name + CENTRED for name in names}), coefficients)
