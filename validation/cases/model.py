"""What the stages ask of a case's model. Each kind of model, in `validation/models`, answers in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.reference import Reference
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.parts import Response, TargetRecipe
from conjcheck.validation.cases.posterior import Posterior, Queries, Refusal
from conjcheck.validation.options import Settings, Solving
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.analyses import Score

# From a purpose to the case's random stream for it.
type Streams = Callable[[str], np.random.Generator]
# One part of the advice, which is given a random stream of its own.
type Adviser = Callable[[np.random.Generator], PriorCheck]


class SoundDraws(NamedTuple):
    """Draws that were found usable, which stand in for a posterior that could not be found."""

    # Shaped (coordinate, draw).
    positions: Array
    # They sum to 1.
    weights: Array
    # The least effective sample size of any entry.
    ess: float


class CaseModel(ABC):
    """A model with its data, and with whatever has been asked of its posterior."""

    # Whether a methods sentence can be written, which takes knowing the prior and the data.
    has_methods = True

    @property
    def front_end(self) -> ProbabilisticModel | None:
        """The user's model behind it, whose density lets draws be judged even without a reference."""
        return None

    @property
    def variables(self) -> Sequence[Variable]:
        """Those that other people's draws must have, where there is no front end to name them."""
        return ()

    def require_feasible(self, settings: Settings, has_draws: bool) -> None:  # noqa: B027
        """Refuses, before any work starts, settings under which the case would fail or never end."""

    # For the first stage.

    @abstractmethod
    def solve(self, sufficient: float | None) -> Reference | Refusal:
        """A reference with a `sufficient` error will do, if one is stated, unless an exact one is cheap."""

    @property
    def needs_solving(self) -> bool:
        """Whether `solve` has a search ahead of it, which may be long or may fail."""
        return False

    @property
    def stated_solving(self) -> Solving:
        """The tolerance and the budget, as far as the user has given them."""
        return Solving()

    def queries(self, reference: Reference) -> Queries:
        return Queries()

    @property
    def options_needing_reference(self) -> Sequence[str]:
        """The options that were given, and that go unanswered if the model cannot be solved."""
        return ()

    # For the second stage.

    @property
    def recipe(self) -> TargetRecipe | None:
        """How to get the density that is sampled."""
        return None

    @property
    def arms(self) -> Sequence[tuple[TargetRecipe, Reference]]:
        """In place of a recipe: the independent models that the reference compares, each of which is sampled."""
        return ()

    # For the third stage.

    def advisers(self, posterior: Posterior | None, draws: SoundDraws | None, is_brief: bool) -> list[Adviser]:
        """The parts of the advice on the prior and the fit. `draws` are given only where there is no posterior.

        Advice `is_brief` beside the check of a given fit, which it should not outlast.
        """
        return []

    # For the record.

    def details(self, posterior: Posterior, streams: Streams) -> dict[str, Any]:
        """Further fields of the record, by name, that only this kind of model has."""
        return {}

    def response(self) -> Response:
        """What was observed, which models must share if they are to be compared."""
        return Response(np.empty(0))

    def scores(self, posterior: Posterior, name: str | None, rng: np.random.Generator) -> list[Score]:
        """Its evidence and its cross-validation, for a comparison in which it has that name."""
        return []
