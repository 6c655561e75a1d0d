"""The PyMC model of a Bambi model, under the names and meanings that Bambi's own fit reports."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
    # An ordered prior's transform and start are no part of its law.
    return {
        name: (prior.name, {k: v for k, v in prior.args.items() if k not in ("transform", "initval")})
        for name, prior in found.items()
        if hasattr(prior, "args")
    }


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


def varying_terms(component: Any) -> dict[str, list[Any]]:
    """By grouping factor."""
    found = dict[str, list[Any]]()
    for term in component.group_specific_terms.values():
        found.setdefault(term.term.factor.name, []).append(term)
    return found


def effect_labels(terms: Sequence[Any]) -> list[str]:
    """One for each of a group's effects, such as "1" and "Days"."""
    found = []
    for term in terms:
        name, levels = term.term.name.rpartition("|")[0], list(term.coords.values())[1:]
        found += [f"{name}[{level}]" for level in levels[0]] if levels else [name]
    return found


def correlation_name(first: str, second: str, factor: str) -> str:
    return f"corr({first},{second}|{factor})"


class _Correlated:
    """The effects of one factor's terms, as sd × L z, where L Lᵀ is uniform over correlation matrices.

    L comes from independent partial correlations, by the C-vine of Lewandowski, Kurowicka and Joe (2009) with η = 1.
    """

    def __init__(self, factor: str, terms: Sequence[Any]) -> None:
        self.factor, self.labels = factor, effect_labels(terms)
        self.partials: list[str] = []
        self._rows: list[list[Any]] = []
        self._offsets: list[Any] = []

    def _next_row(self) -> list[Any]:
        label, row, left = self.labels[len(self._rows)], list[Any](), 1.0
        for j, earlier in enumerate(self._rows):
            name, shape = correlation_name(self.labels[j], label, self.factor), (len(self.labels) - j) / 2
            self.partials.append(f"{name}_partial")
            partial_correlation = 2 * pm.Beta(self.partials[-1], shape, shape) - 1
            row.append(partial_correlation * left)
            left = left * pt.sqrt(1 - partial_correlation**2)
            pm.Deterministic(name, sum(ours * theirs for ours, theirs in zip(row, earlier, strict=True)))
        self._rows.append([*row, left])
        return self._rows[-1]

    def effects(self, name: str, sigma: Any, dims: Sequence[str], mu: Any = 0) -> Any:
        """Bambi calls this for each term in turn, in place of a distribution."""
        offset, found = pm.Normal(f"{name}_offset", dims=dims), []
        for column in (
            [offset] if len(dims) == 1 else [offset[:, i] for i in range(len(pm.modelcontext(None).coords[dims[1]]))]
        ):
            self._offsets.append(column)
            found.append(sum(weight * each for weight, each in zip(self._next_row(), self._offsets, strict=True)))
        return pm.Deterministic(name, sigma * (found[0] if len(dims) == 1 else pt.stack(found, axis=1)), dims=dims)


def converted(spec: Any, correlated: bool = False) -> Converted:
    """Builds afresh, and leaves `spec` as it was. Bambi itself keeps a group's effects independent."""
    from bambi import Prior
    from bambi.backend import PyMCModel

    components = list(spec.conditional_parameters.values())
    centred = [each for each in components if spec.center_predictors and each.intercept_term and each.common_terms]
    aliases, backend = [each.intercept_term.alias for each in centred], PyMCModel()
    names = [_name(each.intercept_term) for each in centred]
    blocks = list[_Correlated]()
    try:
        for each, name in zip(centred, names, strict=True):
            each.intercept_term.alias = name + CENTRED
        priors = _priors(spec)
        with ExitStack() as restoring:
            for factor, terms in varying_terms(components[0]).items() if correlated else ():
                blocks.append(block := _Correlated(factor, terms))
                for term in terms:
                    prior = Prior("Normal", dist=block.effects, noncentered=False, **term.prior.args)
                    restoring.enter_context(patch.object(term, "_prior", prior))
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
    offsets |= {name for block in blocks for name in block.partials}
    coefficients = [_name(term) for each in components for term in each.common_terms.values()]
    return Converted(model, priors, frozenset(offsets | {name + CENTRED for name in names}), coefficients)
