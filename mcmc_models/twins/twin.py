"""How a twin is written, so that one compiled graph serves every prior and table of the same form.

A twin is a conjugate model written again in PyMC. It takes every number through a `Given`, as data of the graph.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from conjcheck.mcmc_models.tensors import Tensor

# The prior's keys, the known values, and the data columns by role.
type Numbers = Mapping[str, Any]


class Given:
    """A twin's only access to its numbers. It notes every request, to repeat them for the next case."""

    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        self._data_by_key: dict[str, Tensor] = {}
        self._recipes: list[Callable[[Numbers], Any]] = []
        # Each question that was asked, with its answer.
        self._choices: list[tuple[Callable[[Numbers], Hashable], Hashable]] = []
        # The graph's shared variables, in the order in which they were made.
        self.data: list[Tensor] = []
        # A twin clears this if its log density lacks a constant, as that of an improper prior does.
        self.normalised = True

    def __getitem__(self, key: str) -> Tensor:
        """Returns one of the numbers as data of the graph."""
        if key not in self._data_by_key:
            self._data_by_key[key] = self.derive_one(lambda numbers: numbers[key])
        return self._data_by_key[key]

    def derive(self, recipe: Callable[[Numbers], tuple[Any, ...]]) -> list[Tensor]:
        """Returns, as data of the graph, each of the values that `recipe` computes from the numbers."""
        first = len(self.data)
        for value in recipe(self._numbers):
            # Always floats: pm.Wishart drops the fraction of a df that is not float data.
            self.data.append(pm.Data(f"data {len(self.data)}", np.asarray(value, dtype=float)))
        self._recipes.append(recipe)
        return self.data[first:]

    def derive_one(self, recipe: Callable[[Numbers], Any]) -> Tensor:
        """Does the same for a recipe that computes a single value."""
        (data,) = self.derive(lambda numbers: (recipe(numbers),))
        return data

    def choose[T: Hashable](self, question: Callable[[Numbers], T]) -> T:
        """Returns an answer that the graph's form depends on. Numbers that answer otherwise get their own graph."""
        answer = question(self._numbers)
        self._choices.append((question, answer))
        return answer

    def fits(self, numbers: Numbers) -> bool:
        """Whether the graph that was built through this serves other numbers too."""
        return all(question(numbers) == answer for question, answer in self._choices)

    def values(self, numbers: Numbers) -> list[np.ndarray]:
        """Returns the values of `data` for these numbers."""
        values = []
        for recipe in self._recipes:
            values += [np.array(value, dtype=float, order="C") for value in recipe(numbers)]
        return values


def logp_at(distribution: Tensor, parameter: Tensor) -> Tensor:
    """Returns the log density at a model's own variable, which `pm.logp` might clone."""
    value = parameter.type()
    return graph_replace(pm.logp(distribution, value, warn_rvs=False), {value: parameter}, strict=False)


class TwinModel(pm.Model):
    """PyMC's own `logp` fails on a transform whose data no distribution uses, so the terms are added up here."""

    def logp(self, vars: Any = None, jacobian: bool = True, sum: bool = True) -> Any:
        variables = [*self.free_RVs, *self.potentials] if vars is None else vars
        terms = self.replace_rvs_by_values([self._term(variable, jacobian).sum() for variable in variables])
        return pt.sum(terms) if sum else terms

    def _term(self, variable: Tensor, jacobian: bool) -> Tensor:
        if variable not in self.free_RVs:  # a Potential is its own term
            return variable
        log_jacobian = self.rvs_to_transforms[variable].log_jac_det(self.rvs_to_values[variable]) if jacobian else 0
        return logp_at(variable, variable).sum() + pt.sum(log_jacobian)


def _logp_of_y(given: Given, distribution: Tensor, **parameters: Tensor) -> Tensor:
    return pm.logp(distribution, given["y"])


class Twin(NamedTuple):
    """A conjugate model in PyMC. Its functions are called inside a model."""

    # Declares the parameters.
    prior: Callable[[Given], object]
    # (given, **parameters) -> the distribution of y. It broadcasts over rows, and for forward draws over one draw of
    # the parameters in each row.
    likelihood: Callable[..., Tensor]
    # (given, that distribution, **parameters) -> the log likelihood of each row
    row_logp: Callable[..., Tensor] = _logp_of_y
    # Whether the rows' order means nothing, so that they may be sorted and equal ones folded into a count.
    exchangeable: bool = True
