"""A model's statement gives its distributions as its author would write them in PyMC."""

import numpy as np
import pymc as pm
import pytest

from conjcheck.front_ends.pymc.describing import describe_model


@pytest.mark.parametrize(
    ("make", "law"),
    [
        (lambda s: pm.Exponential("x", 4), "Exponential(4)"),
        (lambda s: pm.Exponential("x", scale=2), "Exponential(0.5)"),
        (lambda s: pm.Exponential("x", s, shape=3), "Exponential(s)"),
        (lambda s: pm.Exponential("x", scale=s), "Exponential(a function of s)"),
        (lambda s: pm.Gamma("x", 3, 5), "Gamma(3, 5)"),
        (lambda s: pm.Gamma("x", mu=2, sigma=1), "Gamma(4, 2)"),
        (lambda s: pm.Normal("x", np.zeros(3), tau=4), "Normal(0, 0.5)"),
        (lambda s: pm.Normal("x", [0, 1], s), "Normal(known values, s)"),
        (lambda s: pm.Censored("x", pm.Exponential.dist(2), None, 5), "Censored(Exponential(2), -inf, 5)"),
    ],
)
def test_a_prior_keeps_its_numbers(make, law):
    with pm.Model() as model:
        make(pm.HalfNormal("s"))
    assert describe_model(model).priors["x"] == law
