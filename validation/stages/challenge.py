"""Before a sampler is blamed, its draws may challenge a reference that was found by a search."""

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.posterior import Posterior, Refusal
from conjcheck.validation.checks.terms import Fit
from conjcheck.validation.stages.solve import posterior_of

_WITHDRAWN = "the reference is withdrawn, since the draws show mass that it lacks"
# Draws that have passed every test of their distribution can show little that is new, so only so many are looked at.
_FEW_DRAWS = 1001


def challenge(case: Case, posterior: Posterior, fit: Fit, is_in_doubt: bool) -> Posterior | Refusal:
    """The same posterior, unless the draws show mass that it lacks. Then a better one or, failing that, a refusal."""
    solution = posterior.reference
    if not isinstance(solution, Solution):
        return posterior
    free_values = _free_values(case, solution, fit)
    if not free_values:
        return posterior
    if not is_in_doubt:
        free_values = {name: values[:: len(values) // _FEW_DRAWS + 1] for name, values in free_values.items()}
    try:
        better = solution.challenged(free_values)
    except OutOfReach as refusal:
        return Refusal(OutOfReach(f"{_WITHDRAWN}: {refusal.reason}", refusal.remedy))
    except Unsolvable as reason:
        return Refusal(Unsolvable(f"{_WITHDRAWN}: {reason}"))
    if better is solution:
        return posterior
    return posterior_of(case, better, posterior.queries)


def _free_values(case: Case, solution: Solution, fit: Fit) -> dict[str, Array]:
    """Shaped (draw, ...). Those that the draws lack may follow from the derived ones; if not, there are none."""
    draws = fit.with_free_values.values
    if draws.keys() >= set(solution.free_names):
        return {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}
    model = case.model.front_end
    if model is None or model.density is None or fit.positions is None:
        return {}
    return model.density.free_values(fit.positions)
