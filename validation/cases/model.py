"""What the stages ask of a case's model. Each kind of model, in `validation/models`, answers in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.clock import Progress
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.parts import Response, TargetRecipe
from conjcheck.validation.cases.posterior import Posterior, Queries, Refusal
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.analyses import Score

# From a purpose to the case's random stream for it.
type Streams = Callable[[str], np.random.Generator]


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
    def solve(self, is_hurried: bool, progress: Progress) -> Reference | Refusal:
        """With `is_hurried`, a reference some times finer than the draws will do, unless an exact one is cheap."""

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

    def advise(self, posterior: Posterior, rng: np.random.Generator, progress: Progress) -> PriorCheck | None:
        """Advice on the prior and the fit, if this kind of model has any."""
        return None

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
