"""Hands a model to the solver; and gives back, as a model, the density that a solution was found from."""

from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solution import ModelContext, Solution
from conjcheck.analytic.solver.solve import solve
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import Interpretation, ModelDescription, ProbabilisticModel
from conjcheck.front_ends.parts import Untraceable
from conjcheck.mcmc_models.target import SamplerTarget


def solve_model(model: ProbabilisticModel, request: Request, context: ModelContext | None = None) -> Solution:
    """The model's posterior, found without MCMC. Raises `Unsolvable` if it cannot be found."""
    if not model.free_names:
        raise InputError("the model has no free variable")
    if model.density is None:
        raise _not_integrable(model.why_unreadable)
    try:
        return solve(model.density.problem, request, context or ModelContext(model.name))
    except Untraceable as error:
        raise _not_integrable(str(error)) from None


def _not_integrable(reason: str) -> Unsolvable:
    return Unsolvable(f"the model's density cannot be integrated: {reason}")


class SolvedDensity(ProbabilisticModel):
    """All that a solution keeps of its model. It can be used to judge draws, but it cannot be sampled."""

    noun = "solution"

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._density = ModelDensity(solution.problem)
        self.interpretation = Interpretation(hidden=solution.hidden, optional=solution.optional)

    def describe(self) -> ModelDescription:
        return ModelDescription(self._solution.name, "solved", self._solution.statement)

    @property
    def density(self) -> ModelDensity:
        return self._density

    def target(self) -> SamplerTarget:
        raise InputError("a solution cannot be sampled: give its model")

    def digest(self) -> None:
        return None
