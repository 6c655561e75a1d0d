"""Flows as maps, against differences; and solutions from them, against closed forms and quadratures written here."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import conjcheck as cc
from conjcheck.analytic.core import cores
from conjcheck.analytic.solver import clock
from conjcheck.analytic.solver.density.annealing import log_normal
from conjcheck.analytic.solver.integrators.flow.funnels import mass_beyond
from conjcheck.analytic.solver.integrators.flow.necks import Neck
from conjcheck.analytic.solver.integrators.flow.shapes import KNOTS, Shapes
from conjcheck.analytic.solver.integrators.flow.tiers import Features, Tier
from conjcheck.analytic.solver.integrators.flow.transport import Flow
from conjcheck.analytic.solver.integrators.trapezoid import Trapezoid
from conjcheck.analytic.solver.plan import Request, plans
from conjcheck.mcmc_models.compile.traced import TracedModel
from tests.models.judges import weighted_hunt
from tests.models.judges.weighted import assert_covered, flow_plans, forced

STEP = 1e-6


def random_tier(rng, places, parents, groups):
    pairs = np.array(np.triu_indices(parents.size))
    features = Features(parents, pairs, np.arange(parents.size)[:1], *rng.uniform(0.5, 2, (2, parents.size, 1)))
    size = places.size // groups
    means, log_scales = 0.2 * rng.normal(size=(2, places.size, features.size))
    frames = np.eye(size) + 0.3 * rng.normal(size=(groups, size, size))
    shapes = Shapes.standardised(rng.lognormal(0, 0.3, (places.size, KNOTS.size)))
    return Tier(places, features, means, log_scales, frames, shapes)


@pytest.fixture(params=range(3))
def flow(request):
    """Two hyperparameters, and then three groups of two. The effects of one neck are parents in another."""
    rng = np.random.default_rng(request.param)
    first, later = np.split(rng.permutation(8), [2])
    necks = [
        Neck(first[0], later[:2], first[1:], rng.normal(size=(2, 2)), 1.0, -0.5, 0.2),
        Neck(first[1], later[2:], later[:2], rng.normal(size=(4, 3)), -0.5, -1.0, 0.3),
    ]
    return Flow([random_tier(rng, first, first[:0], 1), random_tier(rng, later, first, 3)], necks)


def test_a_flow_is_inverted_even_beyond_its_knots(flow):
    scores = np.random.default_rng(0).normal(size=(8, 200))
    # Deep in a neck, the effects round to their centres.
    for each, spread in ((flow, 1), (Flow(flow.tiers), 3)):
        np.testing.assert_allclose(each.scores_of(each.drawn(spread * scores).points), spread * scores, atol=1e-7)


def test_its_density_is_that_of_the_change_of_variables(flow):
    for scores in 2 * np.random.default_rng(0).normal(size=(5, 8, 1)):
        ahead, behind = (flow.drawn(scores + side * np.eye(8)).points for side in (STEP, -STEP))
        log_volume = np.linalg.slogdet((ahead - behind) / (2 * STEP))[1]
        expected = stats.norm.logpdf(scores).sum() - log_volume
        assert flow.drawn(scores).log_densities[0] == pytest.approx(expected, abs=1e-6)


def test_its_force_is_the_slope_of_the_log_weight(flow):
    def log_weights(scores):
        draws = flow.drawn(scores)
        return log_normal(draws.points) - draws.log_densities

    for scores in 2 * np.random.default_rng(0).normal(size=(5, 8, 1)):
        draws = flow.drawn(scores)
        slopes = (log_weights(scores + STEP * np.eye(8)) - log_weights(scores - STEP * np.eye(8))) / (2 * STEP)
        np.testing.assert_allclose(flow.forces(draws, -draws.points)[:, 0], slopes, rtol=1e-5, atol=1e-5)


def assert_covered_by_a_flow(solution, truths, log_evidence):
    assert "flow" in solution.method
    assert_covered(solution, truths, log_evidence)


def on_grid(centres, log_densities):
    half_step = (centres[1] - centres[0]) / 2
    return stats.rv_histogram((special.softmax(log_densities), np.r_[centres - half_step, centres[-1] + half_step]))


def test_a_lasso_of_sixty_coefficients():
    """In an orthogonal design, each coefficient can be integrated by itself."""
    rng = np.random.default_rng(0)
    x = np.linalg.qr(rng.normal(size=(60, 60)))[0]
    estimates = rng.laplace(0, 1.5, 60) + rng.normal(size=60)
    with pm.Model() as model:
        pm.Normal("y", x @ pm.Laplace("b", 0, pm.HalfNormal("scale", 2), shape=60), 1, observed=x @ estimates)

    scales, b = np.linspace(0.3, 4, 741), np.linspace(-14, 14, 5601)
    priors = stats.laplace.pdf(b, 0, scales[:, None])
    likelihoods = stats.norm.pdf(estimates, b[:, None])
    each = priors @ likelihoods * (b[1] - b[0])
    log_joint = np.log(each).sum(axis=1) + stats.halfnorm.logpdf(scales, scale=2)
    truths = {"scale": on_grid(scales, log_joint)}
    for k in range(60):
        density = (special.softmax(log_joint) / each[:, k]) @ priors * likelihoods[:, k]
        truths[f"b[{k}]"] = on_grid(b, np.log(density))
    log_evidence = special.logsumexp(log_joint) + np.log(scales[1] - scales[0])
    assert_covered_by_a_flow(forced(model, planner=flow_plans), truths, log_evidence)


def test_a_lasso_whose_peak_is_all_kinks():
    """With no signal, every coefficient's mode is zero. A Laplace plus a normal variable has a closed form."""
    estimates = np.random.default_rng(0).normal(size=40)
    with pm.Model() as model:
        pm.Normal("y", pm.Laplace("b", 0, pm.HalfNormal("scale", 0.3), shape=40), 1, observed=estimates)
    scales = np.linspace(0.0005, 1.4995, 1500)
    rates = 1 / scales[:, None]
    sides = [side * rates * estimates + special.log_ndtr(-rates - side * estimates) for side in (1, -1)]
    log_joint = (np.log(rates / 2) + rates**2 / 2 + np.logaddexp(*sides)).sum(axis=1)
    log_joint += stats.halfnorm.logpdf(scales, scale=0.3)
    log_evidence = special.logsumexp(log_joint) + np.log(0.001)
    assert_covered_by_a_flow(forced(model, planner=flow_plans), {"scale": on_grid(scales, log_joint)}, log_evidence)


def recaptures():
    """Given the mean, each animal's effect can be integrated by itself."""
    rng = np.random.default_rng(1)
    captures = np.r_[rng.binomial(6, special.expit(rng.normal(-0.5, 1, 100))), np.zeros(100, dtype=int)]
    with pm.Model() as model:
        logits = pm.Normal("mean", 0, 1.5) + pm.Normal("z", shape=200)
        pm.ZeroInflatedBinomial("y", psi=pm.Beta("share", 1, 1), n=6, p=pt.sigmoid(logits), observed=captures)

    means, shares = np.linspace(-2, 1, 601), np.linspace(0.25, 0.85, 601)
    z, weights = special.roots_hermitenorm(60)
    counts = np.arange(7)[:, None, None]
    if_present = stats.binom.pmf(counts, 6, special.expit(means[:, None] + z)) @ weights / weights.sum()
    chances = if_present[..., None] * shares + (counts == 0) * (1 - shares)
    log_joint = np.tensordot(np.bincount(captures, minlength=7), np.log(chances), 1)
    log_joint += stats.norm.logpdf(means, 0, 1.5)[:, None]
    truths = {
        "mean": on_grid(means, special.logsumexp(log_joint, axis=1)),
        "share": on_grid(shares, special.logsumexp(log_joint, axis=0)),
    }
    return model, truths, special.logsumexp(log_joint) + np.log((means[1] - means[0]) * (shares[1] - shares[0]))


def test_capture_and_recapture_gets_one_right_answer_on_any_number_of_cores(monkeypatch):
    model, truths, log_evidence = recaptures()
    monkeypatch.setattr(clock, "_LONG", 0.0)
    threads = []
    executor = cores.ThreadPoolExecutor
    monkeypatch.setattr(cores, "ThreadPoolExecutor", lambda count, **more: threads.append(count) or executor(count))
    solutions = []
    for count in (1, 3):
        monkeypatch.setattr(cores, "core_count", lambda count=count: count)
        solutions.append(forced(model, planner=flow_plans))
        assert set(threads) == ({3} if count > 1 else set())
    assert_covered_by_a_flow(solutions[0], truths, log_evidence)
    assert solutions[0].summary().equals(solutions[1].summary())


def test_two_modes_in_fifty_dimensions_are_weighed():
    with pm.Model() as model:
        side = pm.Normal("side", 0, 2)
        pm.Normal("square", side**2, 0.4, observed=3.0)
        pm.Normal("hint", side, 2, observed=1.0)
        pm.Logistic("x", pt.tanh(side), 1, shape=49)
    sides = np.linspace(-3, 3, 6001)
    log_joint = stats.norm.logpdf(sides, 0, 2) + stats.norm.logpdf(3, sides**2, 0.4) + stats.norm.logpdf(1, sides, 2)
    solution = forced(model, planner=flow_plans)
    assert_covered_by_a_flow(
        solution, {"side": on_grid(sides, log_joint)}, special.logsumexp(log_joint) + np.log(0.001)
    )


def centred(prior):
    """Forty groups that do not differ, so that their sd may be as small as you like. Also returns its posterior."""
    counts = np.random.default_rng(0).poisson(15, 40)
    with pm.Model() as model:
        effects = prior(pm.Normal("mean", 2.7, 0.05), pm.HalfNormal("sd", 1))
        pm.Poisson("y", pt.exp(effects), observed=counts)
    sds, means = np.linspace(0.0002, 0.4, 1000), np.linspace(2.5, 2.9, 81)
    z, weights = special.roots_hermitenorm(30)
    rates = np.exp(means[:, None] + sds[:, None, None] * z)
    log_joint = stats.halfnorm.logpdf(sds)[:, None] + stats.norm.logpdf(means, 2.7, 0.05)
    for count, groups in zip(*np.unique(counts, return_counts=True), strict=True):
        log_joint += groups * np.log(stats.poisson.pmf(count, rates) @ weights / weights.sum())
    log_evidence = special.logsumexp(log_joint) + np.log((sds[1] - sds[0]) * (means[1] - means[0]))
    return model, on_grid(sds, special.logsumexp(log_joint, axis=1)), log_evidence


def normal_effects(mean, sd):
    return pm.Normal("u", mean, sd, shape=40)


def two_vectors(mean, sd):
    return pt.concatenate([pm.Normal("u", mean, sd, shape=25), pm.Normal("v", mean, sd, shape=15)])


def two_vectors_in_potentials(mean, sd):
    effects = pt.concatenate([pm.Flat("u", shape=25), pm.Flat("v", shape=15)])
    pm.Potential("prior", pm.logp(pm.Normal.dist(mean, sd), effects))
    return effects


@pytest.mark.parametrize("prior", [normal_effects, two_vectors, two_vectors_in_potentials])
def test_the_neck_of_a_centred_funnel_is_followed(prior):
    model, sd, log_evidence = centred(prior)
    solution = forced(model, planner=flow_plans)
    assert_covered_by_a_flow(solution, {"sd": sd}, None if prior is two_vectors_in_potentials else log_evidence)
    assert solution.marginal("sd").cdf(sd.ppf(0.01)) == pytest.approx(0.01, abs=0.004)


def test_orbits_measure_the_mass_of_a_neck_that_draws_have_missed():
    with pm.Model() as model:
        pm.Normal("u", 1, pm.Exponential("sd", 1), shape=30)
    problem = TracedModel(model)
    density = next(flow_plans(problem, Request(0.02))).started(problem).density
    neck = Neck(0, np.arange(1, 31), np.arange(0), np.ones((30, 1)), rate=1.0)
    rng = np.random.default_rng(0)
    sds = rng.exponential(size=4000)
    positions = np.vstack([np.log(sds), rng.normal(1, sds, (30, 4000))])
    assert mass_beyond(density, neck, positions) < 0.002
    # It is counted from about half of the least sd, in steps.
    assert 0.02 < mass_beyond(density, neck, positions[:, sds > 0.1]) < stats.expon.cdf(0.07)


@pytest.mark.parametrize(
    "prior",
    [
        lambda mean, sd: pt.log(pm.Normal("u", pt.exp(mean), sd, shape=40)),
        lambda mean, sd: pm.GaussianRandomWalk("u", sigma=sd, init_dist=pm.Normal.dist(mean, 3), steps=39),
    ],
    ids=["curved centres", "an intrinsic prior"],
)
def test_a_neck_that_no_flow_can_follow_is_left_to_other_methods(prior):
    with pytest.raises(cc.Unsolvable, match=r"cannot follow u \(40\) as sd shrinks"):
        forced(centred(prior)[0], planner=flow_plans)


def test_an_improper_posterior_is_refused():
    with pm.Model() as model:
        slope = pm.Flat("slope")
        pm.Bernoulli("y", logit_p=slope + pm.Logistic("u", shape=50), observed=np.ones(50))
    with pytest.raises(cc.Unsolvable):
        forced(model, planner=flow_plans)


def test_skewed_effects_under_a_wide_scale():
    model, truth = weighted_hunt.pose("heavy_tails/idle_effects", 201)
    assert weighted_hunt.judged(cc.solve(model), truth)["outcome"] == "right"


def test_item_responses_have_the_symmetry_of_their_data():
    """Each person has a twin who gave the opposite answers, so every difficulty is as likely negative as positive."""
    rng = np.random.default_rng(0)
    answers = rng.logistic(size=(60, 24)) < rng.normal(size=(60, 1)) * rng.lognormal(0, 0.3, 24)
    with pm.Model() as model:
        gaps = pm.Normal("ability", shape=120)[:, None] - pm.Normal("difficulty", 0, 2, shape=24)
        pm.Bernoulli("y", logit_p=pm.LogNormal("slope", 0, 0.5, shape=24) * gaps, observed=np.r_[answers, ~answers])
    solution = cc.solve(model, tolerance=0.02)
    for item in range(24):
        assert solution.marginal(f"difficulty[{item}]").cdf(0) == pytest.approx(0.5, abs=solution.error)
    at = np.linspace(-2, 2, 9)
    for person in range(60):
        own, twins = (solution.marginal(f"ability[{k}]") for k in (person, 60 + person))
        np.testing.assert_allclose(own.cdf(at), twins.sf(-at), atol=2 * solution.error)


def test_a_slow_lattice_waits_for_weighted_draws_unless_it_is_asked_for():
    rng = np.random.default_rng(0)
    herd, period = np.divmod(np.arange(60), 4)
    with pm.Model() as model:
        effects = pm.HalfNormal("sd", 2) * pm.Normal("z", shape=15)
        eta = pm.Normal("b", 0, 3, shape=4)[period] + effects[herd]
        pm.Binomial("y", 15, logit_p=eta, observed=rng.binomial(15, 0.15, 60))
    problem = TracedModel(model)
    unasked = [plan.integrator for plan in plans(problem, Request())]
    assert unasked[0] is not Trapezoid and unasked[-1] is Trapezoid
    assert next(plans(problem, Request(1e-4))).integrator is Trapezoid
