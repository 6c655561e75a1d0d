"""Audits every variable of a model at a few values of its parents, and words the results.

Potentials are deliberate, and are left alone. Positions are shaped (coordinate, position) throughout.
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.solver.density.problem import Problem, marked
from conjcheck.front_ends.parts import Conditional, Simulator, Untraceable
from conjcheck.validation.checks.audit import independent, joint
from conjcheck.validation.checks.audit.terms import VariableAudit
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import MOST_NAMED, number

# At each position, a variable is drawn as often as makes this many values, within the next two limits.
_VALUES = 200_000
_FEWEST_DRAWS = 200
_MOST_DRAWS = 4000
# The draws of a variable that must be drawn in a loop.
_LOOPED_DRAWS = 200
# The most draws of a variable with dependent entries, since each is scored at some forty points.
_JOINT_DRAWS = 1500
# Many rows make a posterior narrow, and multiply a small change in each row's mass. So parents also move this far.
_PARENT_SHIFT = 0.4
# Of a model with more variables, the observed ones come first.
_MOST_VARIABLES = 60


class Audit(NamedTuple):
    # One for each variable that had forward draws.
    checks: list[Check]
    # Advice on each density whose total mass is not 1.
    findings: list[Finding]
    # What was not looked at, each as a phrase.
    unchecked: list[str]
    # The variables whose total mass changes with their parents.
    unnormalised: list[str]


def audit_model(
    simulator: Simulator, problem: Problem, typical: Array, rng: np.random.Generator, *, simulating: bool = False
) -> Audit:
    """Holds each variable's density to its forward draws, near some `typical` positions of the posterior or the prior.

    `simulating` says that the forward draws will be relied on, so that even a known fault in them counts.
    """
    positions = _choose_positions(problem, typical, rng)
    variables = [variable for variable in simulator.variables if variable.size]
    variables.sort(key=lambda variable: not variable.is_observed)

    audit = Audit(checks=[], findings=[], unchecked=[], unnormalised=[])
    not_drawn = [variable.name for variable in variables[_MOST_VARIABLES:]]
    for variable in variables[:_MOST_VARIABLES]:
        try:
            result = _audit_variable(problem, variable, positions, rng)
        except (Untraceable, np.linalg.LinAlgError):
            result = None
        if result is None:
            not_drawn.append(variable.name)
            continue
        if result.fault and variable.has_faulty_draws and not simulating:
            reason = "since PyMC's forward draws of it are known to be wrong"
            audit.unchecked.append(f"the logp of {variable.name}, {reason}")
            continue
        if result.is_drawn:
            audit.checks.append(_as_check(problem, variable, result))
        else:
            not_drawn.append(variable.name)
        if finding := _mass_finding(problem, variable, result):
            audit.findings.append(finding)
        if result.mass_ratio:
            audit.unnormalised.append(variable.name)
    if not_drawn:
        audit.unchecked.append(f"the logp of {listed(not_drawn, MOST_NAMED)} against forward draws")
    return audit


def _choose_positions(problem: Problem, typical: Array, rng: np.random.Generator) -> Array:
    """Three positions at which the model has a density: a typical one, one shifted down, and one shifted up.

    There are none if the model has no density at any typical position.
    """
    typical = typical[:, np.isfinite(problem.log_density(typical)[0]) & np.isfinite(typical).all(axis=0)]
    if not typical.size:
        return typical
    chosen = typical[:, rng.choice(typical.shape[1], 3)]
    is_continuous = ~marked(problem, (unknown for unknown in problem.unknowns if unknown.discrete))
    # Neighbouring coordinates move by different amounts, since a mass may depend on the ratio of two parents alone.
    rates = np.where(np.arange(len(is_continuous)) % 2, 1.0, 0.4)
    directions = is_continuous[:, None] * np.array([0, -1, 1]) * rates[:, None]
    for distance in _PARENT_SHIFT / 4.0 ** np.arange(4):
        shifted = chosen + distance * directions
        if np.isfinite(problem.log_density(shifted)).all():
            return shifted
    return chosen


def _forward_draws(variable: Conditional, positions: Array, rng: np.random.Generator) -> list[Array] | None:
    """An array (entry, draw) for each position, or None if the variable cannot be drawn."""
    count = _LOOPED_DRAWS if variable.is_slow else int(np.clip(_VALUES / variable.size, _FEWEST_DRAWS, _MOST_DRAWS))
    if not variable.is_elementwise:
        count = min(count, _JOINT_DRAWS)
    try:
        draws = [variable.draw_at(position, count, rng) for position in positions.T]
    except Untraceable:
        return None
    return draws if any(np.isfinite(values).any() for values in draws) else None


def _audit_variable(
    problem: Problem, variable: Conditional, positions: Array, rng: np.random.Generator
) -> VariableAudit | None:
    """Runs the audit that suits the variable. Returns None if it cannot be audited."""
    if variable.is_shared or not positions.size:
        return None
    has_parents = bool(variable.parents.size)
    if not has_parents:
        positions = positions[:, :1]
    draws = _forward_draws(variable, positions, rng)
    if draws is None:
        if not has_parents:
            # A flat prior has nothing to get wrong, so it counts as checked.
            return VariableAudit(is_drawn=variable.name in problem.improper)
        if variable.is_elementwise:
            return independent.audit_undrawn(variable, positions, rng)
        return joint.audit_undrawn(variable, positions)
    if variable.is_elementwise:
        return independent.audit_drawn(variable, positions, draws, rng)
    return joint.audit_drawn(problem, variable, positions, draws, rng)


def _listed_parents(problem: Problem, variable: Conditional) -> str:
    parents = [unknown for unknown in problem.unknowns if np.isin(unknown.coordinates, variable.parents).any()]
    return listed([parent.name for parent in parents])


def _mass_change(problem: Problem, variable: Conditional, mass_ratio: float) -> str:
    return f"changes with {_listed_parents(problem, variable)}, by a factor of {number(mass_ratio, digits=3)} or more"


def _as_check(problem: Problem, variable: Conditional, result: VariableAudit) -> Check:
    """The check of a variable that had forward draws."""
    fault = result.fault
    if result.mass_ratio:
        fault = f"the total mass of its logp {_mass_change(problem, variable, result.mass_ratio)}"
    outcome = Verdict.DISAGREE if fault else Verdict.AGREE
    detail = f"the model is wrong in {variable.name}: {fault}" if fault else None
    return Check(kind="density", quantity=variable.name, statistic="audit", outcome=outcome, detail=detail)


def _mass_finding(problem: Problem, variable: Conditional, result: VariableAudit) -> Finding | None:
    """Advice on a density whose total mass is not 1. It is flagged only if that changes the posterior."""
    if result.mass_ratio:
        change = _mass_change(problem, variable, result.mass_ratio)
        sentence = (
            f"The density of {variable.name} is not normalised: its total mass {change}. That acts as a hidden prior "
            f"on {_listed_parents(problem, variable)}; subtract the log of that mass from the logp, or with a "
            "Potential or factor."
        )
        return Finding(topic="normalisation", flagged=True, sentence=sentence)
    if result.constant_mass:
        sentence = (
            f"The density of {variable.name} has a total mass near {result.constant_mass:.2g}, not 1. That leaves the "
            "posterior as it is, but not the log evidence."
        )
        return Finding(topic="normalisation", flagged=False, sentence=sentence)
    return None
