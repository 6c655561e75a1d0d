"""An answer that draws are held against, exact or weighted, as the checks see it."""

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
    values: Array
    # A reference that knows the whole joint distribution has one group.
    group: str = ""


class Weighting(NamedTuple):
    """What a reference's importance weights are worth."""

    ess: float
    pareto_k: float
    # The log evidence is within this, 99 times in 100.
    log_evidence_error: float


class Extension(NamedTuple):
    """Quantities that follow from some variables: their distributions, and their values at draws of those."""

    variables: Sequence[Variable]
    marginals: Mapping[str, Distribution]
    values: Callable[[Params], dict[str, Array]]


def summary_table(described: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    columns = ["mean", "sd", "map", "median", "lower", "upper"]
    table = pd.DataFrame.from_dict(dict(described), orient="index").reindex(columns=[*columns, "note"])
    return table[columns].astype(float).assign(note=table["note"])


class Reference(ABC):
    """Named quantities with their distributions. What it has no way to know, it leaves at the default."""

    name: str
    statement: str = ""
    variables: tuple[Variable, ...]
    # By entry, such as "tau" or "theta[0]". An entry that is constant has none.
    marginals: Mapping[str, Distribution]
    # "model": found by integrating the density that the sampler is given, and so no test of that density.
    source: Literal["independent", "model"] = "independent"
    # A bound on the error of every marginal CDF. For a weighted reference it holds 99 times in 100.
    error: float = 0.0
    weighting: Weighting | None = None
    # False where only the marginals are known, and `sample` draws each by itself.
    is_joint: bool = True
    # Variables that only serve a sampler; and free ones, such as predictions, that others' draws may lack.
    hidden: frozenset[str] = frozenset()
    optional: frozenset[str] = frozenset()
    # Those of the marginals that are of no variable's entry, such as predictions, and how their values are found.
    derived: Mapping[str, Distribution] = {}
    extensions: Sequence[Extension] = ()

    @abstractmethod
    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        """Independent joint draws by variable, shaped (*size, ...)."""

    def resample(self, size: int | tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        """As `sample`, but a weighted reference gives the draws that it already has, some more than once."""
        return self.sample(size, rng)

    @property
    def basis(self) -> Basis:
        """Whether its error is deterministic, or a Monte Carlo error."""
        return "weighted" if self.weighting else "exact"

    def cdf_error(self, name: str | None = None) -> CdfError:
        """Of an entry; otherwise the worst, which stands for any function of several. All get the largest bias."""
        return self.derived[name].error_parts if name and name in self.derived else CdfError(self.error)

    def standard_errors(self, name: str) -> StandardErrors:
        """Of an entry's mean, sd, median and interval ends. They are zero for a closed form."""
        return standard_errors(self.marginal(name), self.cdf_error(name))

    def quantile_error(self, name: str, probability: float) -> float:
        """The standard error of one of an entry's quantiles."""
        return quantile_error(self.marginal(name), self.cdf_error(name), probability)

    def log_evidence(self) -> float | None:
        """None under an improper prior, or where the prior and data are not known."""
        return None

    def pivots(self, params: Params) -> list[Pivot]:
        """Independent functions of the parameters, which test how those depend on each other."""
        return []

    def mode(self) -> Point:
        return Point({})

    def entries(self, params: Params) -> dict[str, Array]:
        """The values of each entry that has a marginal. Derived ones have values at draws, not at a lone point."""
        found = flatten(self.variables, params)
        for extension in self.extensions:
            if all(np.ndim(params.get(each.name, 0)) > len(each.shape) for each in extension.variables):
                found |= extension.values(params)
        return {name: values for name, values in found.items() if name in self.marginals}

    def marginal(self, name: str) -> Distribution:
        """The distribution of one entry, such as "tau" or "theta[0]"."""
        if name not in self.marginals:
            raise unknown("parameter", name, self.marginals)
        return self.marginals[name]

    def summary(self) -> pd.DataFrame:
        """Mean, sd, MAP, median and central 95% interval. The note says why a value is missing."""
        return summary_table(self.described)

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        """Each entry's mean, sd, MAP, median and central 95% interval, and a note on any that is missing."""
        mode = self.mode()
        peak = {name: float(value) for name, value in self.entries(mode.values).items()}
        return {name: describe(d, mode.note) | {"map": peak.get(name)} for name, d in self.marginals.items()}


class Part(Reference):
    """Some of a reference's variables."""

    def __init__(self, whole: Reference, variables: Sequence[Variable]) -> None:
        self.whole, self.variables = whole, tuple(variables)
        self.name, self.statement, self.source, self.error = whole.name, whole.statement, whole.source, whole.error
        self.weighting = whole.weighting
        names = (name for variable in variables for name in variable.entries)
        self.marginals = {name: whole.marginals[name] for name in names if name in whole.marginals}

    def _own(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        return {variable.name: draws[variable.name].astype(float) for variable in self.variables}

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        return self._own(self.whole.sample(size, seed))

    def resample(self, size: int | tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return self._own(self.whole.resample(size, rng))

    def cdf_error(self, name: str | None = None) -> CdfError:
        return super().cdf_error(name) if name in self.derived else self.whole.cdf_error(name)

    def log_evidence(self) -> float | None:
        return self.whole.log_evidence()

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        return {name: self.whole.described[name] for name in self.marginals}


class DensityReference(Reference):
    """A reference that has a density of its own, to hold a model's against."""

    @abstractmethod
    def log_posterior(self, params: Params) -> Values:
        """Normalised."""

    @abstractmethod
    def log_prior(self, params: Params) -> Values:
        """Up to a constant."""

    @abstractmethod
    def log_likelihood(self, params: Params) -> Values: ...

    @abstractmethod
    def summation(self) -> tuple[float, int]:
        """The size of the terms that cancel in the density, and their number: these set its rounding error."""
