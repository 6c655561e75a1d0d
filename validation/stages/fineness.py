"""How fine a weighted reference must be for a given fit: some times their ESS, and finer on a near call."""

import math
from collections.abc import Sequence

from conjcheck.analytic.solver.plan import WEIGHTED
from conjcheck.validation.decision.draws import finest, shortfall
from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.results.records.draws import Mcmc
from conjcheck.validation.results.verdicts import CLOSE

# This tolerance takes about 5,000 effective draws, where the usual one takes over 10,000.
COARSE = 0.03
# It does for draws with a smaller ESS than this. Those are too few for `agree`, however fine a weighted reference is.
_FEW_DRAWS = 800
# A realised error is near its limit within so many of the reference's standard errors.
_NEAR = 2.5
# By kind of error, the sd for one draw of the reference. The coverage's is that of a count, at its limit.
_SDS = {"mean_error": 1.0, "sd_error": 1.0, "coverage": math.sqrt(CLOSE["coverage"] * (1 - CLOSE["coverage"]))}


def sufficient_for(summaries: Sequence[Mcmc | None]) -> float:
    """The tolerance that the best of these fits needs."""
    for mcmc in summaries:
        sizes = [sampled.ess_bulk for sampled in mcmc.parameters.values() if sampled.ess_bulk] if mcmc else []
        if min(sizes, default=math.inf) >= _FEW_DRAWS:
            return WEIGHTED
    return COARSE


def is_near_call(mcmc: Mcmc, evidence: Evidence, reference_ess: float) -> bool:
    """Whether the usual reference might give another answer than this coarse one, to draws that do not disagree."""
    # How far each kind's worst error is past its limit, in units of what the reference leaves in doubt.
    margins = []
    for kind, limit in CLOSE.items():
        errors = [getattr(sampled, kind) for sampled in mcmc.parameters.values()]
        if sizes := [abs(error) for error in errors if error is not None]:
            excess = limit - min(sizes) if kind == "coverage" else max(sizes) - limit
            margins.append(excess * math.sqrt(reference_ess) / (_NEAR * _SDS[kind]))
    worst_margin = max(margins, default=-math.inf)
    if worst_margin > -1:
        return worst_margin < 1
    if "resolution" not in evidence.diagnostics:
        return False
    if shortfall(evidence, COARSEST) == math.inf:
        return True
    reached = (evidence.value("resolution") or math.inf, evidence.value("sd resolution") or math.inf)
    excesses = [resolution - aim for resolution, aim in zip(reached, COARSEST, strict=True)]
    gains = [floor * (1 - WEIGHTED / COARSE) for floor in finest(evidence)]
    return max(excesses) > 0 and all(excess <= gain for excess, gain in zip(excesses, gains, strict=True))
