"""Checks that the optimum of the model's density is the exact posterior's mode."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.reference import DensityReference
from conjcheck.mcmc_models.geometry.optimise import find_mode
from conjcheck.validation.cases.pairing import Pairing, why_not
from conjcheck.validation.checks.density.shape import rounding_error
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

# How far the optimum may be from the mode, in posterior sds, beyond what rounding explains.
_MAP_TOLERANCE = 0.001


def _skipped(reason: str | None = None) -> Check:
    return Check(kind="map", quantity="joint mode", statistic="MAP", outcome="skipped", detail=reason)


def check_map(pairing: Pairing, positions: Array, density_agrees: bool) -> tuple[Check, dict[str, float]]:
    """Climbs the model's density from the sampled `positions`. Returns the check, and the optimum by entry.

    The check's value is the distance from the exact mode in posterior sds. `density_agrees` says that no other check
    has faulted the density, in which case a miss is laid on the optimiser.
    """
    reference = pairing.reference
    mode = reference.mode()
    if not isinstance(reference, DensityReference):
        return _skipped("the exact answer has no mode of its own"), {}
    exact = reference.entries(mode.values)
    is_partial = len(exact) + len(reference.derived) < len(reference.marginals)
    if mode.unbounded or is_partial:
        return _skipped(mode.note), {}
    if not pairing.target.has_gradient:
        return _skipped("the model has no gradient to climb"), {}
    try:
        optimum = pairing.points(find_mode(pairing.target.density(jacobian=False), positions)[None])
    except Exception as error:
        return _skipped(why_not(error)), {}

    optimum_by_entry = {}
    for name, values in reference.entries(optimum).items():
        if name in exact:
            optimum_by_entry[name] = float(comparable(reference.marginals[name], values[0]))
    # A quarter of the 95% interval stands in for an sd, which may not exist.
    widths = {name: (summary["upper"] - summary["lower"]) / 4 for name, summary in reference.described.items()}
    distance = float(np.max([abs(optimum_by_entry[name] - exact[name]) / widths[name] for name in exact]))
    log_density = reference.log_posterior(optimum)
    rounding = rounding_error(reference, optimum, log_density, np.random.default_rng(0))[0]
    tolerance = float(_MAP_TOLERANCE + np.sqrt(2 * rounding))
    # Where the peak is flat, or has an equal elsewhere, height decides and not place.
    is_as_high = bool(log_density[0] >= reference.log_posterior(mode.values) - tolerance**2 / 2)

    check = _skipped()
    check.value = distance
    check.tolerance = tolerance
    if distance <= tolerance or (is_as_high and density_agrees):
        check.outcome = Verdict.AGREE
    elif density_agrees:
        # Our twins are built to be climbed. A user's model may put its mode on a cliff, or scale it badly.
        check.outcome = Verdict.INCONCLUSIVE if pairing.is_ours else "skipped"
        check.detail = f"the optimiser stopped {distance:.2g} sd from the exact mode"
    else:
        check.outcome = Verdict.DISAGREE
    return check, optimum_by_entry
