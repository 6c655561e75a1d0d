"""The PyMC model of a Bambi model, under the names and meanings that Bambi's own fit reports."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjcheck.front_ends.bambi.terms import (
    correlation_name,
    effect_labels,
    is_distribution,
    reported_name,
    varying_terms,
)

# Ends the name of an intercept at the predictors' means.
CENTRED = "_centred"
# Bytes for a factor's indicators, which Bambi keeps for every row and level.
_MOST_INDICATORS = 1_000_000_000


class Converted(NamedTuple):
    model: pm.Model
    # By variable: the name of its distribution, and the arguments.
    priors: dict[str, tuple[str, dict[str, Any]]]
    # Variables that only serve the sampler, and that Bambi leaves out of a fit.
    hidden: frozenset[str]
    # The names of the common terms.
    coefficients: list[str]


@contextmanager
def small_indicators(rows: int) -> Iterator[None]:
    """Makes Bambi's formula library spend one byte on each indicator. Its own 8 take 4 GB for 5,000 groups of 20."""
    from formulae.categorical import ContrastMatrix, Treatment

    def code_with_intercept(_: Treatment, levels: list[Any]) -> ContrastMatrix:
        if rows * len(levels) > _MOST_INDICATORS:
            raise MemoryError(f"{len(levels):,} levels on {rows:,} rows are too many. Write the model in PyMC instead")
        return ContrastMatrix(np.eye(len(levels), dtype=np.int8), [str(level) for level in levels])

    with patch.object(Treatment, "code_with_intercept", code_with_intercept):
        yield


def converted(spec: Any, correlated: bool = False) -> Converted:
    """Builds the PyMC model afresh, and leaves `spec` as it was.

    With `correlated`, the varying effects of a group are correlated. Bambi itself keeps them independent.
    """
    components = list(spec.conditional_parameters.values())
    # By the name of the intercept: the components for which Bambi centres the predictors.
    centred = {}
    for component in components:
        if spec.center_predictors and component.intercept_term and component.common_terms:
            centred[reported_name(component.intercept_term)] = component

    with _intercepts_renamed(centred):
        priors = _priors(spec)
        model, partial_correlations = _build(spec, correlated)

    # The likelihood's parameters have an entry for every row, and are not reported.
    row_parameters = {*spec.family.likelihood.params, *map(reported_name, components)}
    for deterministic in list(model.deterministics):
        if deterministic.name in row_parameters:
            model.deterministics.remove(deterministic)
    for name, component in centred.items():
        _add_intercept(model, name, component)

    hidden = {name + CENTRED for name in centred} | set(partial_correlations)
    coefficients = []
    for component in components:
        hidden |= {f"{reported_name(term)}_offset" for term in component.group_specific_terms.values()}
        coefficients += [reported_name(term) for term in component.common_terms.values()]
    return Converted(model, priors, frozenset(hidden), coefficients)


@contextmanager
def _intercepts_renamed(centred: Mapping[str, Any]) -> Iterator[None]:
    """Gives each centred intercept a name that says so, which leaves its own name free for the one at zero."""
    aliases = {name: component.intercept_term.alias for name, component in centred.items()}
    try:
        for name, component in centred.items():
            component.intercept_term.alias = name + CENTRED
        yield
    finally:
        for name, component in centred.items():
            component.intercept_term._alias = aliases[name]  # the setter refuses None


def _build(spec: Any, correlated: bool) -> tuple[pm.Model, list[str]]:
    """Has Bambi build the model. Also returns the names of the variables that hold partial correlations."""
    from bambi import Prior
    from bambi.backend import PyMCModel

    backend = PyMCModel()
    blocks = []
    with ExitStack() as patches:
        if correlated:
            main_component = next(iter(spec.conditional_parameters.values()))
            for factor, terms in varying_terms(main_component).items():
                block = _CorrelatedEffects(factor, terms)
                blocks.append(block)
                for term in terms:
                    prior = Prior("Normal", dist=block.effects, noncentered=False, **term.prior.args)
                    patches.enter_context(patch.object(term, "_prior", prior))
        backend.build(spec)
    return backend.model, [name for block in blocks for name in block.partial_names]


def _priors(spec: Any) -> dict[str, tuple[str, dict[str, Any]]]:
    """The family and the arguments of each prior, by variable. A varying term is represented by its hyperpriors."""
    priors = {}
    for component in spec.conditional_parameters.values():
        for term in (component.intercept_term, *component.common_terms.values()):
            if term:
                priors[reported_name(term)] = term.prior
        for term in component.group_specific_terms.values():
            for key, argument in term.prior.args.items():
                if is_distribution(argument):
                    priors[f"{reported_name(term)}_{term.hyperprior_alias.get(key, key)}"] = argument
    for parameter in spec.marginal_parameters.values():
        priors[reported_name(parameter)] = parameter.prior

    laws = {}
    for name, prior in priors.items():
        if is_distribution(prior):
            # An ordered prior's transform and start are no part of its law.
            arguments = {key: value for key, value in prior.args.items() if key not in ("transform", "initval")}
            laws[name] = (prior.name, arguments)
    return laws


def _add_intercept(model: pm.Model, name: str, component: Any) -> None:
    """Adds the intercept at zero, which Bambi reports. The one that it samples is at the predictors' means."""
    centred = model[name + CENTRED]
    shifts = []
    for term in component.common_terms.values():
        means = np.reshape(term.data, (len(term.data), -1)).mean(axis=0)
        coefficient = model[reported_name(term)]
        if coefficient.ndim > centred.ndim:
            shifts.append((means * coefficient.T).sum(axis=-1))
        else:
            shifts.append(means[0] * coefficient)
    with model:
        pm.Deterministic(name, centred - pt.add(*shifts), dims=model.named_vars_to_dims.get(centred.name))


class _CorrelatedEffects:
    """The effects of one factor's terms, as sd × L z, where L Lᵀ is uniform over correlation matrices.

    L comes from independent partial correlations, by the C-vine of Lewandowski, Kurowicka and Joe (2009) with η = 1.
    It grows by one row for each effect, as Bambi builds the terms.
    """

    def __init__(self, factor: str, terms: Sequence[Any]) -> None:
        self.factor = factor
        self.labels = effect_labels(terms)
        self.partial_names: list[str] = []
        # The rows of L so far, each up to the diagonal.
        self._cholesky_rows: list[list[Any]] = []
        # The standard normal z of each effect so far, with an entry for each group.
        self._offsets: list[Any] = []

    def effects(self, name: str, sigma: Any, dims: Sequence[str], mu: Any = 0) -> Any:
        """One term's effects, shaped (group,) or (group, level). Bambi calls this in place of a distribution."""
        offset = pm.Normal(f"{name}_offset", dims=dims)
        if len(dims) == 1:
            standardised = self._correlate(offset)
        else:
            level_count = len(pm.modelcontext(None).coords[dims[1]])
            standardised = pt.stack([self._correlate(offset[:, level]) for level in range(level_count)], axis=1)
        return pm.Deterministic(name, sigma * standardised, dims=dims)

    def _correlate(self, offset: Any) -> Any:
        """The next entry of L z, given the next entry of z."""
        self._offsets.append(offset)
        return _dot(self._add_cholesky_row(), self._offsets)

    def _add_cholesky_row(self) -> list[Any]:
        """Adds the next effect's correlations with the earlier ones to the model, and returns its row of L."""
        label = self.labels[len(self._cholesky_rows)]
        row = []
        # The row has length 1, of which this much is left for its remaining entries.
        remaining_length = 1.0
        for j, earlier_row in enumerate(self._cholesky_rows):
            name = correlation_name(self.labels[j], label, self.factor)
            partial_name = f"{name}_partial"
            self.partial_names.append(partial_name)
            shape = (len(self.labels) - j) / 2
            partial_correlation = 2 * pm.Beta(partial_name, shape, shape) - 1
            row.append(partial_correlation * remaining_length)
            remaining_length = remaining_length * pt.sqrt(1 - partial_correlation**2)
            pm.Deterministic(name, _dot(row, earlier_row))
        row.append(remaining_length)
        self._cholesky_rows.append(row)
        return row


def _dot(first: Sequence[Any], second: Sequence[Any]) -> Any:
    return sum(left * right for left, right in zip(first, second, strict=True))
