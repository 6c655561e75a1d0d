"""The twin for uniform data."""

import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.twins.scalar_priors import Law, scalar
from conjcheck.mcmc_models.twins.twin import Numbers, Twin

PARETO = Law(("shape", "minimum"), pm.Pareto.dist, lambda x, shape, minimum: -(shape + 1) * pt.log(x))


def _least_upper(numbers: Numbers) -> float:
    priors = numbers.get("mixture") or [numbers.get("seen", numbers)]
    return numbers["y"].max(initial=min(prior.get("minimum", 0) for prior in priors))


pareto_uniform = Twin(
    lambda given: scalar("upper", given, PARETO, floor=_least_upper), lambda given, upper: pm.Uniform.dist(0, upper)
)
