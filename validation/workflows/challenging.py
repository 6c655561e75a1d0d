"""Before a sampler is blamed, its draws may challenge a reference that was found by a search."""

from collections.abc import Mapping
from dataclasses import replace

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.case import Case


def _free_values(case: Case, solution: Solution, draws: Mapping[str, Array]) -> dict[str, Array]:
    """Shaped (draw, ...). Those that the draws lack may follow from their Deterministics; if not, there are none."""
    if draws.keys() >= set(solution.free_names):
        return {name: each.reshape(-1, *each.shape[2:]) for name, each in draws.items()}
    model = case.own_model
    if not (draws and model and model.problem) or (positions := model.positions(draws)) is None:
        return {}
    return {
        variable.name: quantity.value(positions).T.reshape(-1, *variable.shape)
        for quantity, variable in zip(model.problem.quantities, model.variables, strict=True)
        if variable.name in solution.free_names
    }


def challenged(case: Case, draws: Mapping[str, Array]) -> Case:
    """The same case, unless the draws (chain, draw, ...) show mass that its reference lacks.

    Then it has a better reference or, failing that, none.
    """
    solution = case.reference
    if not isinstance(solution, Solution) or not (free := _free_values(case, solution, draws)):
        return case
    try:
        better = solution.challenged(free)
    except Unsolvable as reason:
        withdrawn = Unsolvable(f"the exact answer is withdrawn, since the draws show mass that it lacks: {reason}")
        return replace(case, reference=None, refusal=withdrawn)
    if better is solution:
        return case
    notes = [note for note in case.description.notes if note not in solution.notes]
    return replace(case, reference=better).described(notes=[*notes, *better.notes])
