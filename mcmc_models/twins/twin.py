"""How a twin is written, so that one compiled graph serves every prior and table of the same form."""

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
        self._by_key: dict[str, Tensor] = {}
        self._recipes: list[Callable[[Numbers], Any]] = []
        self._choices: list[tuple[Callable[[Numbers], Hashable], Hashable]] = []
        self.data: list[Tensor] = []
        self.normalised = True

    def __getitem__(self, key: str) -> Tensor:
        if key not in self._by_key:
            (self._by_key[key],) = self.derive(lambda numbers: (numbers[key],))
        return self._by_key[key]

    def derive(self, recipe: Callable[[Numbers], tuple[Any, ...]]) -> list[Tensor]:
        """Data that `recipe` computes from the numbers."""
        # Always floats: pm.Wishart drops the fraction of a df that is not float data.
        values = [np.asarray(value, dtype=float) for value in recipe(self._numbers)]
        data = [pm.Data(f"data {len(self.data) + i}", value) for i, value in enumerate(values)]
        self._recipes.append(recipe)
        self.data += data
        return data

    def choose[T: Hashable](self, question: Callable[[Numbers], T]) -> T:
        """An answer that the graph's form depends on. Numbers that answer otherwise get their own graph."""
        answer = question(self._numbers)
        self._choices.append((question, answer))
        return answer

    def fits(self, numbers: Numbers) -> bool:
        return all(question(numbers) == answer for question, answer in self._choices)

    def values(self, numbers: Numbers) -> list[np.ndarray]:
        return [np.array(value, dtype=float, order="C") for recipe in self._recipes for value in recipe(numbers)]


def logp_at(distribution: Tensor, parameter: Tensor) -> Tensor:
    """The log density at a model's own variable, which `pm.logp` might clone."""
    value = parameter.type()
    return graph_replace(pm.logp(distribution, value, warn_rvs=False), {value: parameter}, strict=False)


class TwinModel(pm.Model):
    """PyMC's own `logp` fails on a transform whose data no distribution uses, so the terms are added up here."""

    def logp(self, vars: Any = None, jacobian: bool = True, sum: bool = True) -> Any:
        terms = []
        for term in [*self.free_RVs, *self.potentials] if vars is None else vars:
            if term in self.free_RVs:
                stretch = self.rvs_to_transforms[term].log_jac_det(self.rvs_to_values[term]) if jacobian else 0
                term = logp_at(term, term).sum() + pt.sum(stretch)
            terms.append(term.sum())
        terms = self.replace_rvs_by_values(terms)
        return pt.sum(terms) if sum else terms


def plain_logp(given: Given, distribution: Tensor, **params: Tensor) -> Tensor:
    return pm.logp(distribution, given["y"])


class Twin(NamedTuple):
    """`prior` declares the parameters. `likelihood` takes them by name and gives the distribution of y.

    The likelihood broadcasts over rows, and for forward draws over one parameter draw in each row.
    """

    prior: Callable[[Given], object]
    likelihood: Callable[..., Tensor]
    row_logp: Callable[..., Tensor] = plain_logp
    # Whether the rows' order means nothing, so that they may be sorted and equal ones folded into a count.
    exchangeable: bool = True
