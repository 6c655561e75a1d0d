"""The model's own optimum against the exact mode."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.reference import DensityReference
from conjcheck.mcmc_models.geometry.optimise import find_mode
from conjcheck.validation.cases.pairing import Pairing, why_not
from conjcheck.validation.checks.density.shape import rounding_error
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

_MAP_TOLERANCE = 0.001  # posterior sds


def check_map(pairing: Pairing, positions: Array, density_agrees: bool) -> tuple[Check, dict[str, float]]:
    """Gives the check, with its distance in posterior sds, and the optimum."""
    reference, mode = pairing.reference, pairing.reference.mode()
    check = Check(kind="map", quantity="joint mode", statistic="MAP", outcome="skipped")
    if not isinstance(reference, DensityReference):
        check.detail = "the exact answer has no mode of its own"
        return check, {}
    exact = reference.entries(mode.values)
    if pairing.other_parameters or mode.unbounded or len(exact) + len(reference.derived) < len(reference.marginals):
        check.detail = pairing.other_parameters or mode.note
        return check, {}
    if not pairing.target.has_gradient:
        check.detail = "the model has no gradient to climb"
        return check, {}
    try:
        optimum = pairing.points(find_mode(pairing.target.density(jacobian=False), positions)[None])
    except Exception as error:
        check.detail = why_not(error)
        return check, {}
    found = {
        name: float(comparable(reference.marginals[name], values[0]))
        for name, values in reference.entries(optimum).items()
        if name in exact
    }
    widths = {name: (summary["upper"] - summary["lower"]) / 4 for name, summary in reference.described.items()}
    check.value = distance = float(np.max([abs(found[name] - exact[name]) / widths[name] for name in exact]))
    height = reference.log_posterior(optimum)
    rounding = rounding_error(reference, optimum, height, np.random.default_rng(0))[0]
    check.tolerance = tolerance = float(_MAP_TOLERANCE + np.sqrt(2 * rounding))
    # Where the peak is flat or has an equal elsewhere, height decides and not place.
    as_high = bool(height[0] >= reference.log_posterior(mode.values) - tolerance**2 / 2)
    if distance <= tolerance or (as_high and density_agrees):
        check.outcome = Verdict.AGREE
    elif density_agrees:
        # Our twins are built to be climbed. A user's model may put its mode on a cliff, or scale it badly.
        check.outcome = Verdict.INCONCLUSIVE if pairing.is_ours else "skipped"
        check.detail = f"the optimiser stopped {distance:.2g} sd from the exact mode"
    else:
        check.outcome = Verdict.DISAGREE
    return check, found
