"""The twin for data that are uniform from zero to an unknown upper end, which has a Pareto prior."""

import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.twins.scalar_priors import ConjugateFamily, scalar
from conjcheck.mcmc_models.twins.twin import Numbers, Twin

PARETO = ConjugateFamily(
    keys=("shape", "minimum"),
    dist=pm.Pareto.dist,
    kernel=lambda x, shape, minimum: -(shape + 1) * pt.log(x),
)


def _least_upper_end(numbers: Numbers) -> float:
    """Returns the least value that both the rows and the prior allow."""
    # The prior's minimum is that of a mixture's components, of an earlier batch ("seen"), or its own.
    priors = numbers.get("mixture") or [numbers.get("seen", numbers)]
    prior_minimum = min(prior.get("minimum", 0) for prior in priors)
    return numbers["y"].max(initial=prior_minimum)


pareto_uniform = Twin(
    prior=lambda given: scalar("upper", given, PARETO, floor=_least_upper_end),
    likelihood=lambda given, upper: pm.Uniform.dist(0, upper),
)
