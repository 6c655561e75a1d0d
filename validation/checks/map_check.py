"""The model's own optimum against the exact mode."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import flatten
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.mcmc_models.geometry.optimise import find_mode
from conjcheck.validation.checks.density import rounding_error
from conjcheck.validation.checks.pairing import Pairing
from conjcheck.validation.results.records import Check
from conjcheck.validation.results.verdicts import Verdict

_MAP_TOLERANCE = 0.001  # posterior sds


def check_map(pairing: Pairing, positions: Array, density_agrees: bool) -> tuple[Check, dict[str, float]]:
    """Gives the check, with its distance in posterior sds, and the optimum."""
    posterior, mode = pairing.posterior, pairing.posterior.mode()
    check = Check(kind="map", quantity="joint mode", statistic="MAP", outcome="skipped")
    exact = flatten(posterior.variables, mode.values)
    if pairing.other_parameters or mode.unbounded or len(exact) < len(posterior.marginals):
        check.detail = pairing.other_parameters or mode.note
        return check, {}
    optimum = pairing.points(find_mode(pairing.target, positions)[None])
    found = {
        name: float(comparable(posterior.marginals[name], values[0]))
        for name, values in flatten(posterior.variables, optimum).items()
    }
    widths = {name: (summary["upper"] - summary["lower"]) / 4 for name, summary in posterior.described.items()}
    check.value = distance = float(np.max([abs(found[name] - exact[name]) / widths[name] for name in exact]))
    height = posterior.logpdf(**optimum)
    rounding = rounding_error(pairing, optimum, height, np.random.default_rng(0))[0]
    check.tolerance = tolerance = float(_MAP_TOLERANCE + np.sqrt(2 * rounding))
    # Where the peak is flat or has an equal elsewhere, height decides and not place.
    as_high = bool(height[0] >= posterior.logpdf(**mode.values) - tolerance**2 / 2)
    if distance <= tolerance or (as_high and density_agrees):
        check.outcome = Verdict.AGREE
    elif density_agrees:
        check.outcome, check.detail = (
            Verdict.INCONCLUSIVE,
            f"the optimiser stopped {distance:.2g} sd from the exact mode",
        )
    else:
        check.outcome = Verdict.DISAGREE
    return check, found
