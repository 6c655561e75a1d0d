"""A ready model is sampled in other coordinates than it is solved in, and must be the same model in both."""

import numpy as np
import pytest
from pytest import approx

from conjcheck.arguments import analysis_options
from conjcheck.front_ends.pymc.targets import as_written
from conjcheck.validation.inputs.solved.building import drafts_of

COUNTS = {"y": [0, 7, 3]}
MODELS = [
    ("meta-analysis", {"y": [0.1, 0.5, 0.9], "se": [0.1, 0.3, 0.05], "priors": "mu=Uniform(-5, 9)"}),
    ("meta-analysis", {"y": [1, 5, 9, 4], "se": [1, 3, 2, 1], "x": np.array([[1, 9], [2, 4], [4, 5], [3, 3]])}),
    ("meta-analysis", {"y": [1, 5, 9], "se": [1, 3, 2], "priors": "mu=Uniform(-1, 1), tau=HalfCauchy(1)"}),
    ("hierarchical-logit", {**COUNTS, "trials": [9, 20, 3], "priors": "mu=Cauchy(9, 0.1)"}),
    ("hierarchical-binomial", {**COUNTS, "trials": [9, 20, 3]}),
    ("hierarchical-poisson", {**COUNTS, "exposure": [0.5, 20, 3]}),
    ("weibull", {"y": [3.0, 5, 9], "event": [1, 0, 1], "count": [2, 1, 0]}),
]


@pytest.mark.parametrize(("name", "options"), MODELS)
def test_the_densities_differ_by_the_jacobian_alone(name, options):
    (draft,) = drafts_of(name, None, analysis_options(options), "check")
    solved, sampled = as_written(draft.model.model), draft.model.target()
    assert set(sampled.names) >= set(solved.names) and sampled.dim == solved.dim

    def log_density(target, position):
        return sum(target.parts(position)) + sum(target.log_jacobians(position).values())

    for position in np.random.default_rng(0).normal(0, 0.7, (2, sampled.dim)):
        steps = 1e-5 * np.eye(sampled.dim)
        values = sampled.constrain(np.vstack([position, position + steps, position - steps]), solved.names)
        mapped, above, below = np.split(solved.unconstrain(values), [1, 1 + sampled.dim])
        log_jacobian = np.linalg.slogdet((above - below) / 2e-5)[1]
        assert log_density(sampled, position) == approx(log_density(solved, mapped[0]) + log_jacobian, abs=1e-5)
        for variable, theirs in solved.constrain(mapped).items():
            assert values[variable][:1] == approx(theirs)
