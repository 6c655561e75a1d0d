"""Twins with a beta prior on a probability."""

import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.twins.scalar_priors import ConjugateFamily, scalar
from conjcheck.mcmc_models.twins.twin import Given, Tensor, Twin

BETA = ConjugateFamily(
    keys=("alpha", "beta"),
    dist=pm.Beta.dist,
    kernel=lambda p, alpha, beta: (alpha - 1) * pt.log(p) + (beta - 1) * pt.log1p(-p),
    bounds=(0.0, 1.0),
)


def _probability(given: Given) -> Tensor:
    return scalar("p", given, BETA)


beta_bernoulli = Twin(
    prior=_probability,
    likelihood=lambda given, p: pm.Bernoulli.dist(p),
)
beta_binomial = Twin(
    prior=_probability,
    likelihood=lambda given, p: pm.Binomial.dist(pt.cast(given["trials"], "int64"), p),
)
beta_geometric = Twin(
    prior=_probability,
    # pm.Geometric counts the success as well; failures alone are a negative binomial with one success.
    likelihood=lambda given, p: pm.NegativeBinomial.dist(n=1.0, p=p),
)
beta_negative_binomial = Twin(
    prior=_probability,
    likelihood=lambda given, p: pm.NegativeBinomial.dist(n=given["successes"], p=p),
)
