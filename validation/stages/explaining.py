"""Gathers the signs that may explain a poor fit, and all else that its remedy depends on."""

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.draws.origin import Origin
from conjcheck.validation.checks.draws.signs import funnel, separate_modes
from conjcheck.validation.checks.invariance.probe import Probe
from conjcheck.validation.checks.terms import CheckResults, Fit, Standard
from conjcheck.validation.decision.signs import Funnel, Signs


def signs_of(standard: Standard, fit: Fit, results: CheckResults) -> Signs:
    """The shape of the posterior is looked at only for a fit that is in doubt."""
    probe = results.measured.probe
    signs = Signs(
        unnormalised=results.unnormalised,
        unjudged=_unjudged(standard, fit, results),
        unused_weights=fit.draws.unused_weights,
        has_discrete_variables=_has_discrete_variables(standard),
        origin=_origin(standard, fit),
        is_own_run=fit.run is not None,
        is_solved=isinstance(standard.reference, Solution) and not standard.reference._needed_draws,
        reference_error=standard.reference.error if standard.reference else 0.0,
        density_obstacle=probe.obstacle if probe else None,
        budget_needed=_budget_needed(probe),
    )
    examined = results.examined
    if results.unnormalised or not (examined and examined.parameters):
        return signs
    if fit.positions is None:
        signs = signs._replace(lacking=_missing(standard, fit))
    else:
        signs = signs._replace(recovered=_missing(standard, fit))
    if not results.leave_doubt(fit.draws):
        return signs
    if standard.model and fit.positions is not None:
        scale = funnel(standard.model, fit.positions, fit.draws.unmatched)
        signs = signs._replace(funnel=Funnel(*scale) if scale else None)
    if standard.judged:
        entries = standard.judged.entries(fit.draws.values)
        signs = signs._replace(modes=separate_modes(standard.judged, entries, examined.parameters))
    return signs


def _unjudged(standard: Standard, fit: Fit, results: CheckResults) -> list[str]:
    """What serves only a sampler is no loss, and Stan marks its own columns with two underscores."""
    hidden = standard.model.interpretation.hidden if standard.model else ()
    unmatched = [name for name in fit.draws.unmatched if name not in hidden and not name.endswith("__")]
    return list(dict.fromkeys([*results.unjudged, *unmatched]))


def _has_discrete_variables(standard: Standard) -> bool:
    if standard.model and standard.model.density:
        return any(unknown.discrete for unknown in standard.model.density.problem.unknowns)
    return standard.judged is not None and any(map(is_discrete, standard.judged.marginals.values()))


def _budget_needed(probe: Probe | None) -> float | None:
    """One under which the density could be probed, with some to spare."""
    if probe is None or probe.seconds_needed is None:
        return None
    return 2 * max(probe.seconds_needed, current_allowance().whole.seconds)


def _origin(standard: Standard, fit: Fit) -> Origin:
    """PyMC's functions are no remedy for someone whose model they do not take, whatever made the draws."""
    is_plain_pymc = standard.model is not None and standard.model.is_plain_pymc
    if fit.run:
        return Origin("pymc" if is_plain_pymc else None, fit.run.engine.method, fit.run.was_careful)
    origin = fit.draws.origin
    if origin.library == "pymc" and standard.model and not is_plain_pymc:
        return origin._replace(library=None)
    return origin


def _missing(standard: Standard, fit: Fit) -> list[str]:
    """The free variables that are not among the draws, though a user would have them."""
    model = standard.model
    if model is None:
        return []
    excused = {*fit.with_free_values.values, *model.interpretation.hidden, *model.interpretation.optional}
    return [name for name in model.free_names if name not in excused]
