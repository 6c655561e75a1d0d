"""Twins with a beta prior on a probability."""

import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.twins.scalar_priors import Law, scalar
from conjcheck.mcmc_models.twins.twin import Given, Tensor, Twin

BETA = Law(("alpha", "beta"), pm.Beta.dist, lambda p, a, b: (a - 1) * pt.log(p) + (b - 1) * pt.log1p(-p), (0.0, 1.0))


def _probability(given: Given) -> Tensor:
    return scalar("p", given, BETA)


beta_bernoulli = Twin(_probability, lambda given, p: pm.Bernoulli.dist(p))
beta_binomial = Twin(_probability, lambda given, p: pm.Binomial.dist(pt.cast(given["trials"], "int64"), p))
# pm.Geometric counts the success as well; failures alone are a negative binomial with one success.
beta_geometric = Twin(_probability, lambda given, p: pm.NegativeBinomial.dist(n=1.0, p=p))
beta_negative_binomial = Twin(_probability, lambda given, p: pm.NegativeBinomial.dist(n=given["successes"], p=p))
