"""Models that come with no word of their prior or data: a posterior that is given, and a built-in hard target."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solution import ModelContext, Solution
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.registry import open_model
from conjcheck.front_ends.solving import SolvedDensity, solve_model
from conjcheck.mcmc_models.target import DISPERSED, Geometry, SamplerTarget
from conjcheck.validation.cases.model import CaseModel
from conjcheck.validation.cases.parts import TargetRecipe
from conjcheck.validation.catalogue.hard import HARD

# Finer than a user's model gets, since a sampler's author may ask for a fine resolution.
_HARD_TOLERANCE = 1e-5


@dataclass(frozen=True)
class KnownPosterior(CaseModel):
    """Draws can be held against it, but there is nothing to sample."""

    reference: Reference
    has_methods = False

    @cached_property
    def front_end(self) -> ProbabilisticModel | None:
        """A solution keeps its density, which stays of use even if the draws cause the solution to be withdrawn."""
        return SolvedDensity(self.reference) if isinstance(self.reference, Solution) else None

    @property
    def variables(self) -> Sequence[Variable]:
        return self.reference.variables

    def solve(self, sufficient: float | None) -> Reference:
        return self.reference


@dataclass(frozen=True)
class HardTarget(CaseModel):
    """It holds only the target's name, and each process builds the rest."""

    name: str
    has_methods = False

    def solve(self, sufficient: float | None) -> Reference:
        return _hard_reference(self.name)

    @property
    def recipe(self) -> TargetRecipe:
        return TargetRecipe(self._target, is_hard=True)

    def _target(self, geometry: Geometry | None) -> SamplerTarget:
        target = open_model(HARD[self.name].model).target()
        target.spread = HARD[self.name].spread or DISPERSED
        return target


@cache
def _hard_reference(name: str) -> Reference:
    if closed_form := HARD[name].closed_form:
        return closed_form
    return solve_model(open_model(HARD[name].model), Request(_HARD_TOLERANCE), ModelContext(name))
