"""Every variable of a model, at a few values of its parents. Potentials are deliberate, and are left alone."""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, marked
from conjcheck.front_ends.parts import Conditional, Simulator, Untraceable
from conjcheck.validation.checks.audit import independent, joint
from conjcheck.validation.checks.audit.terms import Audited
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import listed, number

# Forward draws at each position: as many as make so many values, within these limits; and of a loop.
_VALUES, _FEWEST_DRAWS, _MOST_DRAWS, _LOOPED_DRAWS = 200_000, 200, 4000, 200
# Each draw of a vector is scored at some forty points.
_JOINT_DRAWS = 1500
# Many rows make a posterior narrow, and multiply a small change in each row's mass. So parents also move this far.
_APART = 0.4
# Of a model with more variables, the observed ones come first.
_MOST_VARIABLES = 60


class Audit(NamedTuple):
    checks: list[Check]
    findings: list[Finding]
    unchecked: list[str]
    unnormalised: list[str]


def _positions(problem: Problem, typical: Array, rng: np.random.Generator) -> Array:
    """One typical position, and one on each side of others, at all of which the model has a density."""
    typical = typical[:, np.isfinite(problem.log_density(typical)[0]) & np.isfinite(typical).all(axis=0)]
    if not typical.size:
        return typical
    chosen = typical[:, rng.choice(typical.shape[1], 3)]
    moves = ~marked(problem, (each for each in problem.unknowns if each.discrete))[:, None] * np.array([0, -1, 1])
    # Some parents rise as others fall, since a mass may depend on their ratio alone.
    moves = moves * np.where(np.arange(len(moves)) % 2, 1.0, 0.4)[:, None]
    for reach in _APART / 4.0 ** np.arange(4):
        if np.isfinite(problem.log_density(chosen + reach * moves)).all():
            return chosen + reach * moves
    return chosen


def _draws(variable: Conditional, positions: Array, rng: np.random.Generator) -> list[Array] | None:
    count = _LOOPED_DRAWS if variable.is_slow else int(np.clip(_VALUES / variable.size, _FEWEST_DRAWS, _MOST_DRAWS))
    count = count if variable.is_elementwise else min(count, _JOINT_DRAWS)
    try:
        draws = [variable.draw_at(position, count, rng) for position in positions.T]
    except Untraceable:
        return None
    return draws if any(np.isfinite(each).any() for each in draws) else None


def _audited(problem: Problem, variable: Conditional, positions: Array, rng: np.random.Generator) -> Audited | None:
    if variable.is_shared or not positions.size:
        return None
    positions = positions if variable.parents.size else positions[:, :1]
    if (draws := _draws(variable, positions, rng)) is None:
        # A flat prior has nothing to get wrong.
        if not variable.parents.size:
            return Audited(is_drawn=variable.name in problem.improper)
        if variable.is_elementwise:
            return independent.audit_undrawn(variable, positions, rng)
        return joint.audit_undrawn(variable, positions)
    if variable.is_elementwise:
        return independent.audit_drawn(variable, positions, draws, rng)
    return joint.audit_drawn(problem, variable, positions, draws, rng)


def _add(audit: Audit, problem: Problem, variable: Conditional, found: Audited) -> None:
    name, fault = variable.name, found.fault
    if found.mass_ratio:
        parents = listed([u.name for u in problem.unknowns if np.isin(u.coordinates, variable.parents).any()])
        change = f"changes with {parents}, by a factor of {number(found.mass_ratio, digits=3)} or more"
        sentence = (
            f"The density of {name} is not normalised: its total mass {change}. That acts as a hidden prior on "
            f"{parents}; subtract the log of that mass from the logp, or with a Potential."
        )
        audit.findings.append(Finding(topic="normalisation", flagged=True, sentence=sentence))
        audit.unnormalised.append(name)
        fault = f"the total mass of its logp {change}" if found.is_drawn else None
    elif found.constant_mass:
        sentence = (
            f"The density of {name} has a total mass near {found.constant_mass:.2g}, not 1. That leaves the posterior "
            "as it is, but not the log evidence."
        )
        audit.findings.append(Finding(topic="normalisation", flagged=False, sentence=sentence))
    if found.is_drawn:
        outcome, detail = (
            Verdict.DISAGREE if fault else Verdict.AGREE,
            fault and f"the model is wrong in {name}: {fault}",
        )
        audit.checks.append(Check(kind="density", quantity=name, statistic="audit", outcome=outcome, detail=detail))


def audit_model(
    simulator: Simulator, problem: Problem, typical: Array, rng: np.random.Generator, *, simulating: bool = False
) -> Audit:
    """`typical` are some positions (coordinate, draw) from the posterior, or from the prior."""
    audit, positions = Audit([], [], [], []), _positions(problem, typical, rng)
    variables = sorted((each for each in simulator.variables if each.size), key=lambda each: not each.is_observed)
    left = [variable.name for variable in variables[_MOST_VARIABLES:]]
    for variable in variables[:_MOST_VARIABLES]:
        try:
            found = _audited(problem, variable, positions, rng)
        except (Untraceable, np.linalg.LinAlgError):
            found = None
        if found and found.fault and variable.has_faulty_draws and not simulating:
            audit.unchecked.append(
                f"the logp of {variable.name}, since PyMC's forward draws of it are known to be wrong"
            )
            continue
        if found is None or not found.is_drawn:
            left.append(variable.name)
        if found is not None:
            _add(audit, problem, variable, found)
    if left:
        audit.unchecked.append(f"the logp of {listed(left)} against forward draws")
    return audit
