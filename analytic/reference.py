"""The interface through which the checks see a posterior that draws are held against.

Such a posterior is called a reference. It is exact if it comes from a closed form or from quadrature, and weighted if
it comes from importance sampling. An entry is one scalar of a variable, such as "tau" or "theta[0]".
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import unknown
from conjcheck.analytic.core.variables import Params, Point, Variable, flatten
from conjcheck.analytic.distributions.base import Distribution, describe
from conjcheck.analytic.standard_errors import CdfError, StandardErrors, quantile_error, standard_errors

type Seed = int | np.random.Generator | None
type Basis = Literal["exact", "weighted"]


class Pivot(NamedTuple):
    """A function of the parameters with a known distribution, independent of the other pivots in its group."""

    name: str
    distribution: Distribution
    # The function's value at each draw.
    values: Array
    # A reference that knows the whole joint distribution has one group.
    group: str = ""


class Weighting(NamedTuple):
    """The diagnostics of a weighted reference's importance weights."""

    # The effective sample size.
    ess: float
    # The shape of the weights' Pareto tail.
    pareto_k: float
    # The log evidence is within this, 99 times in 100.
    log_evidence_error: float


class Extension(NamedTuple):
    """Further quantities that follow from some of a reference's variables, such as predictions."""

    # The variables that they depend on.
    variables: Sequence[Variable]
    marginals: Mapping[str, Distribution]
    # From draws of those variables to draws of each quantity.
    values: Callable[[Params], dict[str, Array]]


def summary_table(described: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """Return summaries by entry as a table, with NaN for a number that is missing."""
    numeric_columns = ["mean", "sd", "map", "median", "lower", "upper"]
    table = pd.DataFrame.from_dict(dict(described), orient="index").reindex(columns=[*numeric_columns, "note"])
    return table[numeric_columns].astype(float).assign(note=table["note"])


class Reference(ABC):
    """Named quantities with their distributions. A subclass leaves at the default whatever it cannot know."""

    name: str
    # The model in words.
    statement: str = ""
    variables: tuple[Variable, ...]
    # By entry. An entry that is constant has none.
    marginals: Mapping[str, Distribution]
    # "model" means that it was found by integrating the density that the sampler is given, and is no test of that.
    source: Literal["independent", "model"] = "independent"
    # A bound on the error of every marginal CDF. For a weighted reference it holds 99 times in 100.
    error: float = 0.0
    weighting: Weighting | None = None
    # False where only the marginals are known, and `sample` draws each by itself.
    is_joint: bool = True
    # Variables that only serve a sampler.
    hidden: frozenset[str] = frozenset()
    # Free variables, such as predictions, that others' draws may lack.
    optional: frozenset[str] = frozenset()
    # Those of the marginals that belong to no variable, such as predictions.
    derived: Mapping[str, Distribution] = {}
    # How the values of those are found from draws.
    extensions: Sequence[Extension] = ()

    @abstractmethod
    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        """Return independent joint draws by variable, shaped (*size, ...)."""

    def resample(self, size: int | tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        """Return draws as `sample` does, but a weighted reference gives those that it has, some more than once."""
        return self.sample(size, rng)

    @property
    def basis(self) -> Basis:
        """Whether its error is deterministic, or a Monte Carlo error."""
        return "weighted" if self.weighting else "exact"

    def cdf_error(self, name: str | None = None) -> CdfError:
        """Return the error of an entry's CDF. Every entry is given the largest bias of any.

        Without a name it is the worst error, which stands for that of any function of several entries.
        """
        if name and name in self.derived:
            return self.derived[name].error_parts
        return CdfError(self.error)

    def standard_errors(self, name: str) -> StandardErrors:
        """Return the standard errors of an entry's mean, sd, median and interval ends. A closed form's are zero."""
        return standard_errors(self.marginal(name), self.cdf_error(name))

    def quantile_error(self, name: str, probability: float) -> float:
        """Return the standard error of one of an entry's quantiles."""
        return quantile_error(self.marginal(name), self.cdf_error(name), probability)

    def log_evidence(self) -> float | None:
        """Return the log marginal likelihood; None under an improper prior, or if the prior and data are not known."""
        return None

    def pivots(self, params: Params) -> list[Pivot]:
        """Return independent functions of the parameters at these draws, which test how those depend on each other."""
        return []

    def mode(self) -> Point:
        return Point({})

    def entries(self, params: Params) -> dict[str, Array]:
        """Return the values of each entry that has a marginal. Derived ones have values at draws, not at one point."""
        by_entry = flatten(self.variables, params)
        for extension in self.extensions:
            if all(_has_draws(params, variable) for variable in extension.variables):
                by_entry |= extension.values(params)
        return {name: values for name, values in by_entry.items() if name in self.marginals}

    def marginal(self, name: str) -> Distribution:
        """Return the distribution of one entry, such as "tau" or "theta[0]"."""
        if name not in self.marginals:
            raise unknown("parameter", name, self.marginals)
        return self.marginals[name]

    def summary(self) -> pd.DataFrame:
        """Return each entry's mean, sd, MAP, median and central 95% interval. The note says why a value is missing."""
        return summary_table(self.described)

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        """The rows of `summary`, by entry."""
        mode = self.mode()
        peak = {name: float(value) for name, value in self.entries(mode.values).items()}
        summaries = {}
        for name, marginal in self.marginals.items():
            summaries[name] = describe(marginal, mode.note) | {"map": peak.get(name)}
        return summaries


def _has_draws(params: Params, variable: Variable) -> bool:
    """Return whether `params` holds the variable, with at least one axis of draws before its own."""
    return variable.name in params and np.ndim(params[variable.name]) > len(variable.shape)


class Part(Reference):
    """A reference that is restricted to some of another's variables."""

    def __init__(self, whole: Reference, variables: Sequence[Variable]) -> None:
        self.whole = whole
        self.variables = tuple(variables)
        self.name = whole.name
        self.statement = whole.statement
        self.source = whole.source
        self.error = whole.error
        self.weighting = whole.weighting
        names = [name for variable in variables for name in variable.entries]
        self.marginals = {name: whole.marginals[name] for name in names if name in whole.marginals}

    def _restrict(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        return {variable.name: draws[variable.name].astype(float) for variable in self.variables}

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        return self._restrict(self.whole.sample(size, seed))

    def resample(self, size: int | tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return self._restrict(self.whole.resample(size, rng))

    def cdf_error(self, name: str | None = None) -> CdfError:
        return super().cdf_error(name) if name in self.derived else self.whole.cdf_error(name)

    def log_evidence(self) -> float | None:
        return self.whole.log_evidence()

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        return {name: self.whole.described[name] for name in self.marginals}


class DensityReference(Reference):
    """A reference that has a density of its own, against which a model's density can be checked."""

    @abstractmethod
    def log_posterior(self, params: Params) -> Values:
        """Return the normalised log posterior density."""

    @abstractmethod
    def log_prior(self, params: Params) -> Values:
        """Return the log prior density, up to a constant."""

    @abstractmethod
    def log_likelihood(self, params: Params) -> Values: ...

    @abstractmethod
    def summation(self) -> tuple[float, int]:
        """Return the size of the terms that cancel in the density, and their number, which set its rounding error."""
