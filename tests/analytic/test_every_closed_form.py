"""Each closed form against quadrature of its twin's density, which shares no code with it."""

import json
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from scipy import integrate, special, stats

from conjcheck.analytic.core.variables import Support, flatten
from conjcheck.analytic.distributions.base import is_discrete, log_density
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.validation.cases.update import our_twin
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.checks.draws.scores import Precision, all_scores
from conjcheck.validation.inputs.examples import example_update
from conjcheck.validation.inputs.priors.stored import stored_posterior
from conjcheck.validation.workflows.exact import exact_record

# By dimension: nodes on each axis, their reach in sds, and the error that such a grid can attain.
GRIDS = {1: (6001, 60, 1e-8), 2: (101, 14, 1e-7), 3: (37, 10, 1e-5), 4: (21, 7.5, 1e-3), 5: (13, 5.5, 5e-3)}


class Quadrature(NamedTuple):
    params: dict
    weights: np.ndarray
    log_evidence: float
    tolerance: float


def free_entries(variables, params):
    """Coordinates of the density: a simplex's last entry follows from the others."""
    entries = np.array(list(flatten(variables, params).values()))
    return entries[:-1] if variables[0].support is Support.SIMPLEX else entries


@cache
def quadrature(name):
    case = example_update(PAIRS[name])
    target, variables = our_twin(case.prior, case.rows), case.prior.variables
    density, centre, steps = target.density(jacobian=True), target.centre, 1e-5 * np.eye(target.dim)
    hessian = np.array([density(centre - step)[1] - density(centre + step)[1] for step in steps]) / 2e-5
    nodes, reach, tolerance = GRIDS[target.dim]
    axes = np.linalg.cholesky(np.linalg.inv(hessian)) * reach
    if variables[0].support is Support.CIRCLE:
        axes = np.array([[np.pi]])
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, nodes)] * target.dim), -1).reshape(-1, target.dim)
    positions = centre + grid @ axes.T
    heights = np.nan_to_num([density(position)[0] for position in positions], nan=-np.inf)
    # The twins' Jacobians leave out a constant, which differences supply.
    ahead, behind = (free_entries(variables, target.constrain(centre + sign * steps)) for sign in (1, -1))
    constant = np.linalg.slogdet((ahead - behind) / 2e-5)[1] - density(centre)[0]
    constant += target.density(jacobian=False)(centre)[0]
    cell = np.linalg.slogdet(axes * 2 / (nodes - 1))[1]
    weights = special.softmax(heights)
    felt = weights > 1e-18
    evidence = special.logsumexp(heights) + cell + constant
    return Quadrature(target.constrain(positions[felt]), weights[felt], evidence, tolerance)


def test_evidence(case):
    oracle = quadrature(case.prior.name)
    assert case.prior.evidence(case.rows) == pytest.approx(oracle.log_evidence, abs=10 * oracle.tolerance)


def test_means_and_covariance(case):
    oracle, summary = quadrature(case.prior.name), case.posterior.summary()
    values = np.array(list(flatten(case.prior.variables, oracle.params).values()))
    if case.prior.variables[0].support is Support.CIRCLE:
        resultant = np.exp(1j * values[0]) @ oracle.weights
        means, cov = np.angle([resultant]), [[-2 * np.log(abs(resultant))]]
    else:
        means, cov = values @ oracle.weights, np.atleast_2d(np.cov(values, aweights=oracle.weights, ddof=0))
    sd = np.sqrt(np.diag(cov))
    assert (summary["mean"].to_numpy() - means) / sd == pytest.approx(0, abs=oracle.tolerance)
    assert summary["sd"].to_numpy() == pytest.approx(sd, rel=2 * oracle.tolerance)
    gaps = (case.posterior.covariance().to_numpy() - cov) / np.outer(sd, sd)
    assert gaps == pytest.approx(0, abs=4 * oracle.tolerance)


def test_mode_is_the_highest_point(case):
    oracle, mode = quadrature(case.prior.name), case.posterior.mode()
    assert case.posterior.logpdf(**mode.values) >= case.posterior.logpdf(**oracle.params).max()
    if mode.note is None:
        target = our_twin(case.prior, case.rows)
        slope = target.density(jacobian=False)(target.unconstrain(mode.values))[1]
        assert slope == pytest.approx(0, abs=1e-7)


def test_ml_estimate_has_the_highest_likelihood(case):
    best = case.prior.estimate(case.rows).values
    target = our_twin(case.prior, case.rows)
    nearby = {name: best[name] + 1e-3 * (draws - best[name]) for name, draws in case.posterior.sample(20, 0).items()}
    others = [target.parts(target.unconstrain({k: v[i] for k, v in nearby.items()}))[1] for i in range(20)]
    peak = case.prior.log_likelihood({name: np.asarray(best[name]) for name in nearby}, case.rows)
    assert peak - 0.01 < max(others) <= peak + 1e-9


def test_predictive_is_the_likelihood_integrated(case):
    oracle, row = quadrature(case.prior.name), case.rows.take(slice(1)).replace(count=np.ones(1))
    if "event" in row.columns:
        row = row.replace(event=np.ones(1))
    predictive = case.posterior.predictive(**case.posterior.design_of(row, 0))
    found = predictive.logpmf(row.y[0]) if hasattr(predictive, "logpmf") else predictive.logpdf(row.y[0])
    wanted = np.log(np.exp(case.prior.log_likelihood(oracle.params, row)) @ oracle.weights)
    assert found == pytest.approx(wanted, abs=10 * oracle.tolerance)
    prior_predictive = case.prior.predictive(**case.posterior.design_of(row, 0))
    density = getattr(prior_predictive, "logpmf", None) or prior_predictive.logpdf
    assert density(row.y[0]) == pytest.approx(case.prior.evidence(row), abs=1e-9)


def test_quantiles_bound_the_integrated_density(case):
    posterior = case.posterior
    for distribution in (*posterior.marginals.values(), *posterior.predictive_marginals(posterior.new_row()).values()):
        lower, upper = distribution.ppf([0.1, 0.8])
        if is_discrete(distribution):
            masses = np.exp(log_density(distribution, np.arange(upper + 1)))
            assert masses[:-1].sum() < 0.8 <= masses.sum() == pytest.approx(distribution.cdf(upper))
        else:
            assert integrate.quad(distribution.pdf, lower, upper)[0] == pytest.approx(0.7, abs=1e-6)
            assert distribution.sf(upper) == pytest.approx(0.2)


def test_exact_draws_follow_every_marginal_and_pivot(case):
    draws = case.posterior.sample((2, 2000), 0)
    scores, _ = all_scores(case.reference, draws, Precision(), np.random.default_rng(0))
    assert min(stats.kstest(uniform.ravel(), "uniform").pvalue for uniform in scores.values()) > 1e-5


def test_simulated_rows_follow_the_predictive(case):
    posterior, rng = case.posterior, np.random.default_rng(0)
    y = posterior.simulate(posterior.sample(4000, rng), case.rows.take(slice(1)), rng)[:, 0]
    marginals = posterior.predictive_marginals(posterior.design_of(case.rows, 0))
    for exact, column in zip(marginals.values(), posterior.predictive_columns(y), strict=True):
        for cut in exact.ppf([0.1, 0.5, 0.9]):
            assert np.mean(comparable(exact, column) <= cut) == pytest.approx(exact.cdf(cut), abs=0.035)


def same_posterior(found, wanted):
    np.testing.assert_allclose(found.logpdf(**wanted.sample(5, 0)), wanted.logpdf(**wanted.sample(5, 0)), atol=1e-7)


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 1000), reference=st.booleans())
def test_order_and_batches_do_not_matter(case, seed, reference):
    model = prior = case.prior.reference_prior() if reference else case.prior
    for row in np.random.default_rng(seed).permutation(len(case.rows)):
        model = model.posterior(case.rows.take([row]))
    same_posterior(model, prior.posterior(case.rows))


def test_counts_equal_repeated_rows(case):
    repeated = case.rows.take(np.repeat(np.arange(len(case.rows)), 3))
    weighted = case.rows.replace(count=3 * case.rows.count)
    same_posterior(case.prior.posterior(weighted), case.prior.posterior(repeated))
    assert case.prior.evidence(weighted) == pytest.approx(case.prior.evidence(repeated))


def test_no_rows_give_the_prior(case):
    assert case.prior.update(y=[]) == case.prior
    assert case.prior.log_evidence(y=[]) == 0


def test_stored_posterior_goes_on_updating(case):
    record = case.description()
    record.exact = exact_record(case.reference)
    restored = stored_posterior(type(record).model_validate(json.loads(record.model_dump_json())))
    same_posterior(restored.posterior(case.rows), case.prior.posterior(case.rows.replace(count=2 * case.rows.count)))
