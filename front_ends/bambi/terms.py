"""Reads the parts of a `bambi.Model`, which is called `spec` throughout, and names them as its fit would.

In Bambi, a component is the linear model of one parameter of the likelihood. Its common terms have one coefficient
for all rows, and its group-specific terms have one for each level of a grouping factor.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array


def mean_component(spec: Any) -> Any:
    """The linear model that the main formula describes."""
    return spec.parameters[spec.family.likelihood.parent]


def link_name(spec: Any) -> str:
    return spec.family.link[spec.family.likelihood.parent].name


def inverse_link(spec: Any) -> Callable[[Array], Array]:
    return spec.family.link[spec.family.likelihood.parent].linkinv


def reported_name(term: Any) -> str:
    """The name of a term, or of a component, in a fit."""
    return term.alias or term.name


def as_columns(values: Any) -> Array:
    """A term's data as floats, shaped (row, column)."""
    return np.reshape(values, (len(values), -1)).astype(float)


def other_parameters(spec: Any) -> dict[str, Any]:
    """The likelihood's parameters that have no linear model. Each is the name of a variable, or a constant."""
    parameters = {}
    for name, parameter in spec.marginal_parameters.items():
        if is_distribution(parameter.prior):
            parameters[name] = parameter.alias or name
        else:
            parameters[name] = parameter.prior
    return parameters


def is_distribution(prior: Any) -> bool:
    """Whether this is a `bambi.Prior`, and not a constant in the place of one."""
    return hasattr(prior, "args")


def varying_terms(component: Any) -> dict[str, list[Any]]:
    """The group-specific terms, by grouping factor."""
    terms_by_factor: dict[str, list[Any]] = {}
    for term in component.group_specific_terms.values():
        terms_by_factor.setdefault(term.term.factor.name, []).append(term)
    return terms_by_factor


def effect_labels(terms: Sequence[Any]) -> list[str]:
    """A label for each of the effects that these terms give to one group, such as "1" and "Days"."""
    labels = []
    for term in terms:
        name = term.term.name.rpartition("|")[0]
        # The first axis is that of the groups. A second is that of the predictor's levels.
        axes = list(term.coords.values())
        if len(axes) > 1:
            labels += [f"{name}[{level}]" for level in axes[1]]
        else:
            labels.append(name)
    return labels


def correlation_name(first: str, second: str, factor: str) -> str:
    return f"corr({first},{second}|{factor})"
