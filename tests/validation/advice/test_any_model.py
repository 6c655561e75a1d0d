"""Advice on the priors of any model: the prior predictive, and power-scaling from the draws."""

import re

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytest import approx
from scipy import special, stats

import conjcheck as cc
from conjcheck.analytic.core.progress import reporting_to
from conjcheck.front_ends.registry import open_model
from conjcheck.validation.models import solved
from tests.models.faults.fits import built

X = np.random.default_rng(0).normal(size=60)
YES = np.random.default_rng(1).logistic(size=60) < X
COUNTS = np.random.default_rng(2).poisson(3, 60)


def normals(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def refuse(*arguments):
    raise cc.Unsolvable("it was not to be solved")


def prior_predictive(model):
    """The finding, which takes no posterior."""
    start = {name: np.resize(value, (1, 4, *np.shape(value))) for name, value in model.initial_point().items()}
    fit = {rv.name: 0.5 + 0 * start[model.rvs_to_values[rv].name] for rv in model.free_RVs}
    findings = cc.check(model, fit, reference=False).findings()
    return findings[findings["topic"] == "prior predictive"].iloc[0]


def line(sd):
    return pm.Normal("a", 0, sd) + pm.Normal("b", 0, sd) * X


ABSURD = {
    "all but certain of most": lambda: pm.Bernoulli("y", logit_p=line(100), observed=YES),
    "of the outcomes, yet cannot": lambda: pm.Binomial("y", 20, logit_p=line(100), observed=COUNTS),
    "all but certain of 9": lambda: pm.Multinomial(
        "y", 5, pm.math.softmax(pm.Normal("a", 0, 200, shape=3)), observed=np.tile([1, 2, 2], (9, 1))
    ),
    "values are within 0.01 of 0 or 1": lambda: pm.Beta(
        "y", mu=pt.clip(pt.sigmoid(line(100)), 1e-4, 1 - 1e-4), nu=10, observed=special.expit(X)
    ),
    "90% of y from 0 to 0": lambda: pm.Poisson("y", pm.Gamma("rate", 0.001, 0.001), observed=COUNTS),
    "cannot even be simulated": lambda: pm.Poisson("y", pt.exp(line(100)), observed=COUNTS),
    "1,000 times as far out": lambda: pm.Poisson("y", pt.exp(line(8)), observed=COUNTS),
    "100 times as far out": lambda: pm.Normal("y", line(1e4), 1, observed=X),
    "expect no data like these": lambda: pm.Normal("y", line(1), 1, observed=170 + X),
}
SENSIBLE = {
    "logistic": lambda: pm.Bernoulli("y", logit_p=line(2.5), observed=YES),
    "rare event": lambda: pm.Bernoulli("y", logit_p=line(1) - 8, observed=X > 5),
    "rare count": lambda: pm.Poisson("y", pt.exp(line(1) - 8), observed=0 * COUNTS),
    "log link": lambda: pm.Poisson("y", pt.exp(line(1.5)), observed=COUNTS),
    "heavy tails": lambda: pm.Normal("y", line(10), pm.HalfCauchy("s", 5), observed=X),
    "large units": lambda: pm.Normal("y", 1e9 + line(1e8), 1e7, observed=1e9 + 1e7 * X),
}


@pytest.mark.parametrize("words", ABSURD)
def test_absurd_priors_are_flagged(words):
    finding = prior_predictive(built(ABSURD[words]))
    assert finding.flagged and words in finding.sentence


@pytest.mark.parametrize("name", SENSIBLE)
def test_sensible_priors_are_not(name):
    finding = prior_predictive(built(SENSIBLE[name]))
    assert not finding.flagged and finding.sentence.startswith("The priors alone put")


def test_the_sentence_has_the_true_figures():
    normal = prior_predictive(built(lambda: pm.Normal("y", pm.Normal("a", 100, 40), 30, observed=100 + X)))
    ends = re.search(r"90% of y from (\S+) to (\S+),", normal.sentence).groups()
    assert list(map(float, ends)) == approx(stats.norm(100, 50).interval(0.9), abs=8)
    logistic = prior_predictive(built(lambda: pm.Bernoulli("y", logit_p=pm.Normal("a", 0, 10), observed=YES)))
    share = float(re.search(r"put (\d+)% of the probabilities", logistic.sentence)[1])
    assert share == approx(200 * special.ndtr(special.logit(0.01) / 10), abs=3.5)


def test_ordered_cutpoints_are_drawn_in_order(monkeypatch):
    monkeypatch.setattr(solved, "solve_model", refuse)
    with pm.Model() as model:
        cuts = pm.Normal("cuts", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        pm.OrderedLogistic("y", eta=np.zeros(5), cutpoints=cuts, compute_p=False)
    # The greater of two standard normals has the mean 1 / √π.
    assert list(cc.check_prior(model).summary()["mean"]) == approx([-(np.pi**-0.5), np.pi**-0.5], abs=0.07)


def test_without_data_nothing_is_solved(monkeypatch, tmp_path):
    monkeypatch.setattr(solved, "solve_model", refuse)
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=line(100))
    result = cc.check_prior(model)
    assert "That is absurd" in result.reason and list(result.plot()) == ["Prior predictive: probability of y"]
    assert list(result.summary()["sd"]) == approx([100, 100], rel=0.06)
    assert "That is absurd" in result.save(tmp_path).read_text()


@pytest.mark.parametrize(
    "outcome",
    [
        lambda a: pm.Censored("y", pm.Normal.dist(a, 1), lower=0, upper=None),
        lambda a: pm.HurdleGamma("y", psi=0.5, alpha=2, beta=pt.exp(a)),
    ],
)
def test_an_outcome_with_a_point_mass_needs_no_data_either(outcome):
    result = cc.check_prior(built(lambda: outcome(pm.Normal("a"))))
    assert result.reason.startswith("The priors alone put 90% of y from 0 to ")


def test_an_absurd_prior_leads_and_every_flag_is_printed():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("a", 0, 100) + 0 * pm.Normal("idle"), observed=YES)
    first, second = str(cc.check_prior(model)).splitlines()
    assert "That is absurd" in first and "depends on the prior of idle" in second


def test_a_conflict_gives_the_datas_own_interval_however_tight_the_prior():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), 10_000, observed=50_000 + 10_000 * X)
    ends = re.search(r"they say (\S+) to (\S+) ", cc.check_prior(model).reason).groups()
    interval = stats.norm(50_000 + 10_000 * X.mean(), 10_000 / np.sqrt(60)).interval(0.95)
    assert [float(end.replace(",", "")) for end in ends] == approx(interval, rel=1e-3)


def test_a_model_out_of_reach_still_gets_its_prior_predictive():
    result = cc.check_prior(built(ABSURD["all but certain of most"]), budget=1e-4)
    assert "That is absurd" in result.reason and "No prior was varied" in result.details()


def test_it_is_shown_before_the_solver_starts_and_outlasts_an_interrupt(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(solved, "solve_model", interrupt)
    with reporting_to((reports := []).append):
        result = cc.check_prior(built(ABSURD["all but certain of most"]))
    assert "That is absurd" in result.reason
    assert [each.text for each in reports if each.kind == "answer"] == [f"So far: {result.reason}"]


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda: pm.Normal("y", pm.Flat("a"), 1, observed=X), "the prior of a is flat"),
        (lambda: pm.Potential("y", -(pm.Normal("a") ** 2)), "the part that y may have"),
    ],
)
def test_what_cannot_be_simulated_is_named(write, words):
    finding = prior_predictive(built(write))
    assert not finding.flagged and words in finding.sentence


def from_draws(prior_sd, estimate, error):
    """The advice on a normal mean from exact draws, and the posterior's mean and sd under powers of its two factors."""

    def posterior(of_prior=1.0, of_likelihood=1.0):
        precision = of_prior / prior_sd**2 + of_likelihood / error**2
        return of_likelihood * estimate / error**2 / precision, precision**-0.5

    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, prior_sd), error, observed=estimate)
    mean, sd = posterior()
    return cc.check(model, {"mu": mean + sd * normals(4, 1000)}, reference=False), posterior


@pytest.mark.parametrize(("prior_sd", "estimate", "error"), [(1, 2, 1), (1, 6, 1), (10, 1, 1), (1, 0, 10)])
def test_reweighted_draws_give_the_conjugate_answer(prior_sd, estimate, error):
    result, posterior = from_draws(prior_sd, estimate, error)
    mean, sd = posterior()
    _, prior, likelihood = result.cases[0]["prior_check"]["sensitivity"]
    for row, factor in ((prior, "of_prior"), (likelihood, "of_likelihood")):
        new_mean, new_sd = posterior(**{factor: row["prior"]["power"]})
        assert row["shift"] == approx((new_mean - mean) / sd, abs=4 * row["shift_error"])
        assert row["widening"] == approx(new_sd / sd - 1, abs=4 * row["widening_error"])
        assert row["pareto_k"] < 0.7
    assert "Pareto k" in result.details()


@pytest.mark.parametrize(
    ("prior_sd", "estimate", "error", "topics", "words"),
    [
        (10, 1, 1, [], "depends little"),
        (1, 2, 1, ["sensitivity"], "moves the median of mu"),
        (1, 6, 1, ["conflict", "sensitivity"], "conflict with the prior of mu"),
        (1, 0, 10, ["sensitivity"], "The data do little to narrow mu"),
    ],
)
def test_a_conflict_is_told_from_a_prior_that_only_matters(prior_sd, estimate, error, topics, words):
    findings = from_draws(prior_sd, estimate, error)[0].findings().query("topic != 'prior predictive'")
    assert list(findings[findings["flagged"]]["topic"]) == topics and words in " ".join(findings["sentence"])


def test_the_conflict_from_draws_has_the_p_value_of_the_normal_model():
    sentence = from_draws(1, 4.5, 1)[0].findings()["sentence"][0]
    assert float(re.search(r"p = (\S+)\)", sentence)[1]) == approx(2 * special.ndtr(-4.5 / np.sqrt(2)), rel=0.5)


def test_unsound_draws_give_no_sensitivity_and_say_so():
    model = built(lambda: pm.Normal("y", pm.Normal("mu"), 1, observed=X))
    findings = cc.check(model, {"mu": 3 + normals(4, 500)}, reference=False).findings()
    assert "No prior was varied" in findings["sentence"][0] and not findings["flagged"].any()


def test_draws_stand_in_where_solving_again_is_refused(monkeypatch):
    monkeypatch.setattr(cc.Solution, "with_prior_powers", lambda *arguments, **keywords: refuse())
    findings = cc.check_prior(built(lambda: pm.Normal("y", pm.Normal("mu"), 1, observed=6.0))).findings()
    flagged = findings[findings["flagged"]].set_index("topic")["sentence"]
    assert "they pull it out to" in flagged["conflict"] and "Pareto k" in flagged["sensitivity"]


def test_a_shift_is_in_the_sd_that_is_printed():
    """The median moves from a narrow mode to a far one, which the sd spans already."""
    with pm.Model() as model:
        pm.NormalMixture("y", [0.5, 0.5], [mu := pm.Normal("mu", 0, 4), mu - 10], 0.05, observed=0.0)
    case = cc.check_prior(model).cases[0]
    yours, weaker = case["prior_check"]["sensitivity"]
    moved = weaker["parameters"]["mu"]["median"] - yours["parameters"]["mu"]["median"]
    assert case["exact"]["parameters"]["mu"]["sd"] > 20 * 0.05
    assert weaker["shift"] == approx(moved / case["exact"]["parameters"]["mu"]["sd"], rel=1e-3)


def looped(step, sequence, *constants):
    outputs = [pt.zeros(())]
    return pytensor.scan(step, [sequence], outputs, list(constants), return_updates=False)


LOOPS = {
    "scaled inside": lambda z, rho, q: looped(lambda z, before, rho, q: rho * before + q * z, z, rho, q),
    "scaled after": lambda z, rho, q: q * looped(lambda z, before, rho: rho * before + z, z, rho),
    "indexed": lambda z, rho, q: looped(lambda t, before, z, rho, q: rho * before + q * z[t], pt.arange(9), z, rho, q),
}


@pytest.mark.parametrize("form", LOOPS)
def test_standardised_effects_are_recognised_inside_a_loop(form):
    with pm.Model() as model:
        level = LOOPS[form](pm.Normal("z", shape=9), pm.Beta("rho", 5, 2), pm.HalfNormal("q"))
        pm.Normal("y", level + pm.Normal("b", shape=9) * X[:9], 1, observed=X[:9])
    assert open_model(model).priors.unscalable == {"z"}
