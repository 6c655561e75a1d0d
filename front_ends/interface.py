"""What conjcheck asks of a model, whichever library it was written in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from conjcheck.analytic.arviz_export import Observed
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.expressions import Expression
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.parts import Priors, Simulator
from conjcheck.front_ends.rows import Predictor, RowLikelihood, SurvivalModel
from conjcheck.mcmc_models.target import SamplerTarget

if TYPE_CHECKING:
    import pandas as pd

type PartName = Literal["log_prior", "simulator", "observed"]

# A derived variable only repeats what the free ones say, so one with more entries than this is not worth its tests.
_LONGEST_JUDGED = 100


def is_worth_judging(variable: Variable, free_names: Collection[str], hidden: Collection[str]) -> bool:
    """Whether its draws are worth testing. Where some variables are hidden, long derived ones stand in for them."""
    if variable.name in hidden:
        return False
    return variable.name in free_names or bool(hidden) or len(variable.entries) <= _LONGEST_JUDGED


@dataclass(frozen=True)
class ModelDescription:
    """What a report says of a model."""

    name: str
    # The library or the family, such as "PyMC" or "poisson regression".
    kind: str
    statement: str
    # Each prior in words, by variable.
    priors: Mapping[str, str] = field(default_factory=dict)
    # The number of observations; and the total of the response, where that counts events.
    rows: int = 0
    events: float | None = None
    # The data in words, where the number of rows does not say how much there is.
    amount: str | None = None
    # The arrays from which the hash of the data is made.
    data: Mapping[str, Array] = field(default_factory=dict)
    # Any labels that enter that hash too.
    labels: Sequence[str] | None = None
    # The variables that matter most.
    reported: Sequence[str] = ()
    # Choices in the analysis that a methods sentence must state.
    choices: Sequence[str] = ()
    notes: Sequence[str] = ()


def amount_of(data: Mapping[str, Array]) -> str | None:
    """Observed arrays in words, if some row holds several values."""
    rows = sum(len(values) for values in data.values())
    size = sum(values.size for values in data.values())
    if size == rows:
        return None
    return f"{size:,} values in {rows:,} {'row' if rows == 1 else 'rows'}"


@dataclass(frozen=True)
class Interpretation:
    """What is known of a formula or a ready model beyond its density. Of a user's own model, nothing is."""

    # Variables that only serve a sampler.
    hidden: Collection[str] = ()
    # Free variables, such as predictions, that other people's draws may lack.
    optional: Collection[str] = ()
    # Free variables whose priors are no belief, and so are not varied for advice.
    unscalable: Collection[str] = ()
    # Derived quantities, such as odds ratios, that are shown unasked.
    ratios: Mapping[str, Expression] = field(default_factory=dict)
    # By term of a regression: the level that the others are compared with.
    baselines: Mapping[str, str] = field(default_factory=dict)
    # The distribution of each row, for a closer check of the fit; or the reason that the fit cannot be checked.
    likelihood: RowLikelihood | str | None = None
    survival: SurvivalModel | None = None


class ProbabilisticModel(ABC):
    """A model with its data. A front end gives its density and its target, and any of the optional parts.

    An optional part is None where the library cannot supply it. None means unknown, and never that the model lacks
    such a thing. A step that needs a missing part is skipped, and says so.
    """

    # What its author calls this kind of model, for messages.
    noun: str
    interpretation = Interpretation()
    # Whether the gradient is its author's own code, and so is what made any draws that are given with it.
    has_authors_gradient = False
    # Whether `target` has other free variables than `density`.
    is_reparameterised = False
    # Whether its author could hand it to any of PyMC's samplers.
    is_plain_pymc = False
    # Whether evaluating it could end the process, so that it must not share one with other cases.
    may_crash = False
    # The library, if any, whose every fit of this model has all its free variables.
    library_with_whole_fits: str | None = None

    @abstractmethod
    def describe(self) -> ModelDescription: ...

    @property
    def name(self) -> str:
        """The name that its solution carries."""
        return "model"

    @property
    @abstractmethod
    def density(self) -> ModelDensity | None:
        """The log density for the solver and the checks. None if it cannot be read, and `why_unreadable` says why."""

    @property
    def why_unreadable(self) -> str:
        return ""

    def as_opened(self) -> AbstractContextManager[None]:
        """Within this, the model has the data that it was opened with, even if its author has changed them since."""
        return nullcontext()

    @property
    def for_simulation(self) -> "ProbabilisticModel":
        """The model as far as it can be run forwards, which it may be even if it has no density to integrate."""
        return self

    def confirmed(self) -> Self:
        """The model, once `density` has been held to the library's own. If they differ, it comes without a density.

        The solver does this as it goes, so it is needed only for a model that has not been solved.
        """
        return self

    @abstractmethod
    def target(self) -> SamplerTarget:
        """The log density for a sampler, as the model's author would sample it."""

    @abstractmethod
    def digest(self) -> str | None:
        """A text that changes with the model or its data. None if a change could go unseen."""

    # The variables. A front end whose density may be unreadable must still name them.

    @property
    def variables(self) -> Sequence[Variable]:
        """The free variables, and those that are derived from them."""
        assert self.density
        return self.density.variables

    @property
    def free_names(self) -> Sequence[str]:
        assert self.density
        return self.density.free_names

    @property
    def derived_names(self) -> Sequence[str]:
        """Every derived variable, even one that could not be read and so is not among `variables`."""
        return ()

    @property
    def judged_variables(self) -> list[Variable]:
        hidden = self.interpretation.hidden
        return [variable for variable in self.variables if is_worth_judging(variable, self.free_names, hidden)]

    # Its numerical habits.

    @property
    def has_inner_solver(self) -> bool:
        """Whether its density calls a solver, such as that of an ODE, and so is right only to that one's tolerance."""
        return False

    def may_lack_gradient(self, positions: Array) -> bool:
        """Whether the library's gradient may fail at some of these positions. Only `target` can say for sure."""
        assert self.density
        return not np.isfinite(self.density.problem.gradient(self.free_names)(positions)).all()

    # The optional parts.

    @property
    def known_posterior(self) -> Reference | None:
        """The posterior, if it needs no solving."""
        return None

    @property
    def priors(self) -> Priors | None:
        return None

    @property
    def log_prior(self) -> Function | None:
        """The sum of the log priors, without Jacobians, of a model that does not give each by itself."""
        return None

    @property
    def simulator(self) -> Simulator | None:
        return None

    @property
    def observed(self) -> Observed | None:
        """The data, with their log likelihood row by row."""
        return None

    def log_likelihood(self, positions: Array) -> Array | None:
        """That of all the data, at each position. None where the model does not tell it from the priors."""
        if self.observed is None or self.density is None or "observed" in self.missing_parts:
            return None
        by_variable = self.observed.log_likelihood(self.density.free_values(positions))
        sums = [terms.reshape(len(terms), -1).sum(axis=1) for terms in by_variable.values()]
        return np.sum(sums, axis=0) if sums else None

    @property
    def has_other_terms(self) -> bool:
        """Whether its density may have a term, such as a Potential, that is neither a prior nor in `log_likelihood`."""
        return self.simulator is None or bool(self.simulator.potentials)

    @property
    def missing_parts(self) -> Mapping[PartName, str]:
        """For an optional part that is None: a clause that says why, and what would supply it."""
        return {}

    @property
    def has_discrete_data(self) -> bool | None:
        """Whether the likelihood is a probability and not a density. None if that is unknown, or it is a mix."""
        return None

    def predictor(self, new_rows: NewRows) -> Predictor:
        """The model at new rows."""
        raise InputError(f"predict: the {self.describe().kind} model has no inputs that new rows could set")

    def made_from(self, table: "pd.DataFrame", make: Callable[["pd.DataFrame"], Any]) -> Self:
        """The same model, told that `make` built it from `table`. It may then predict by building a longer one."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """What was read from the model is left behind, and another process reads it again."""
        state = {}
        for name, value in vars(self).items():
            if not isinstance(getattr(type(self), name, None), cached_property):
                state[name] = value
        return state
