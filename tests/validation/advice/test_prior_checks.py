"""Advice on priors, priors that are not conjugate, and learning in sequence."""

import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import conjcheck as cc
from conjcheck.validation.advice.fit import check_fit
from conjcheck.validation.cases.update import Update
from conjcheck.validation.checks.density.overall import check_density

KICKS = ("kicks.csv", "--model", "gamma-poisson", "--y", "deaths")


def flagged(result):
    return set(result.findings().query("flagged")["topic"])


@pytest.mark.parametrize(("shape", "rate"), [(2, 1), (200, 100), (0.5, 3), (70, 100)])
def test_poisson_conflict_is_the_sum_over_rarer_totals(kicks, shape, rate):
    masses = stats.nbinom(shape, rate / (rate + 280)).pmf(np.arange(100_000))
    result = cc.check_prior(cc.GammaPoisson(shape=shape, rate=rate), y=kicks)
    assert result.conflict_p == approx(masses[masses <= masses[196]].sum(), rel=1e-6, abs=0)
    assert ("conflict" in flagged(result)) == (shape == 200)


def test_conflict_under_a_u_shaped_prior():
    masses = stats.betabinom(30, 0.4, 0.7).pmf(np.arange(31))
    found = cc.check_prior(cc.BetaBinomial(alpha=0.4, beta=0.7), y=[9], trials=[30]).conflict_p
    assert found == approx(masses[masses <= masses[9]].sum())


def test_normal_conflict_is_two_sided():
    found = cc.check_prior(cc.NormalNormal(mean=0, sd=1, noise_sd=2), y=[3, 4, 5, 8]).conflict_p
    assert found == approx(2 * stats.norm.sf(5 / np.sqrt(2)))


def test_conflict_p_is_uniform_when_the_prior_is_right(case):
    prior, rng = case.prior, np.random.default_rng(0)
    rows = case.rows.take(np.arange(8) % len(case.rows)).replace(count=np.ones(8))
    rows = rows.replace(event=np.ones(8)) if "event" in rows.columns else rows
    runs = 10 if prior.name == "inverse-gamma-poisson" else 120  # each of its p-values takes forty integrals
    p = np.array([prior.conflict(rows.replace(y=y), rng).p for y in prior.simulate(prior.sample(runs, rng), rows, rng)])
    # A discrete statistic can only make p larger.
    is_discrete = prior.roles["y"].description.startswith(("a count", "0 or 1", "a label"))
    assert stats.kstest(p, "uniform", alternative="greater" if is_discrete else "two-sided").pvalue > 1e-4


def test_simulated_conflict_matches_quadrature():
    prior = stats.lognorm(0.5)
    masses = np.array(
        [integrate.quad(lambda r, t=t: prior.pdf(r) * stats.poisson.pmf(t, 4 * r), 0, 30)[0] for t in range(60)]
    )
    model = cc.GammaPoisson.with_prior(cc.Density("lognormal", mu=0, sigma=0.5))
    check = cc.check_prior(model, y=[3, 2, 4, 1]).cases[0]["prior_check"]
    assert check["conflict_p"] == approx(masses[masses <= masses[10]].sum(), abs=4 * check["conflict_error"])


def test_question_and_the_strength_at_which_it_turns():
    result = cc.check_prior(cc.GammaPoisson(shape=3, rate=5), y=[3], exposure=[2], question="rate > 1", threshold=0.5)
    answer = result.cases[0]["prior_check"]["question"]
    strength = answer["crossing_strength"]
    assert answer["probability"] == approx(stats.gamma.sf(7, 6))
    assert stats.gamma.sf(2 + 5 * strength, 3 + 3 * strength) == approx(0.5)
    assert "question" in flagged(result)


def test_repeated_priors_get_shifts_and_bayes_factors(cases_from, kicks):
    (case,) = cases_from("prior", *KICKS, "--prior", "shape=2, rate=1", "--prior", "shape=200, rate=100")
    other = case["prior_check"]["sensitivity"][-1]
    assert other["shift"] == approx((396 / 380 - 198 / 281) / (198**0.5 / 281))
    totals = [stats.nbinom.logpmf(196, a, b / (b + 280)) for a, b in ((200, 100), (2, 1))]
    assert other["log_bayes_factor"] == approx(totals[0] - totals[1])


def test_advice_changes_the_status_only_under_strict(cli, kicks):
    cli("prior", *KICKS, "--prior", "shape=200, rate=100", "--json")
    cli("check", *KICKS, "--prior", "shape=200, rate=100", "--json", "--strict", status=4)
    cli("prior", *KICKS, "--prior", "shape=2, rate=1", "--json", "--strict")


def test_vague_prior_that_is_not(shared):
    prior, x = cc.LinearRegression(mean=0, cov=1e6, shape=1e-3, scale=1e-3), [f"x{i}" for i in range(1, 7)]
    findings = cc.check_prior(prior, shared / "nist_longley.csv", y="y", x=x).findings().set_index("topic")
    assert "from -3,482,259 under the reference prior to -365,357" in findings["sentence"]["vagueness"]


def test_old_faithful_is_not_normal(shared):
    assert "fit" in flagged(
        cc.check_prior(cc.NormalInverseGamma.reference(), shared / "old_faithful.csv", y="eruptions")
    )


@pytest.mark.parametrize(
    ("prior", "y"),
    [
        (cc.GammaPoisson.reference(), lambda rng: rng.negative_binomial(1, 0.2, 100)),
        (cc.GammaPoisson.reference(), lambda rng: rng.poisson(2, 300) * (rng.random(300) < 0.75)),
        (cc.GammaExponential.reference(), lambda rng: rng.gamma(5, size=60)),
        (cc.NormalGamma.reference(), lambda rng: rng.standard_t(2, 300)),
        (cc.VonMisesVonMises.reference(noise_kappa=9), lambda rng: rng.vonmises(3, 1, 60)),
        (cc.DirichletMultinomial.reference(), lambda rng: rng.multinomial(50, rng.dirichlet([1, 1, 1], 20))),
    ],
)
def test_misfit_is_flagged(prior, y):
    assert "fit" in flagged(cc.check_prior(prior, y=y(np.random.default_rng(0))))


def test_lognormal_prior_on_the_horse_kicks(cases_from, kicks):
    (case,) = cases_from("check", *KICKS, "--prior", 'family="lognormal", mu=0, sigma=0.5')
    rate = case["exact"]["parameters"]["rate"]
    assert (rate["mean"], rate["sd"]) == approx((0.705029, 0.049679), abs=5e-7)
    assert case["exact"]["quadrature_error"] < 1e-10


@pytest.mark.parametrize(
    ("keys", "kernel"),
    [
        ({"family": "normal", "mu": 0.2, "sigma": 0.3}, lambda p: mpmath.npdf(p, 0.2, 0.3)),
        ({"family": "half-normal", "sigma": 0.3}, lambda p: mpmath.npdf(p, 0, 0.3)),
        ({"family": "student-t", "df": 3, "mu": 0.2, "sigma": 0.1}, lambda p: (1 + (p - 0.2) ** 2 / 0.03) ** -2),
        ({"family": "half-cauchy", "sigma": 0.2}, lambda p: 1 / (1 + 25 * p**2)),
        ({"family": "uniform", "lower": -1, "upper": 0.5}, lambda p: 1.0 * (p <= 0.5)),
        ({"family": "lognormal", "mu": -1, "sigma": 1}, lambda p: mpmath.npdf(mpmath.log(p), -1, 1) / p),
        ({"family": "logit-normal", "mu": 0, "sigma": 1}, lambda p: mpmath.npdf(mpmath.log(p / (1 - p))) / p / (1 - p)),
    ],
    ids=lambda value: value["family"] if isinstance(value, dict) else "",
)
def test_other_families_are_truncated_to_the_support(keys, kernel):
    def integral(successes, failures):
        return float(mpmath.quad(lambda p: kernel(p) * p**successes * (1 - p) ** failures, [0, 0.2, 0.5, 1]))

    prior, y = cc.BetaBernoulli.with_prior(cc.Density(**keys)), [1] * 6 + [0] * 4
    result = cc.check(prior, y=y)
    assert result.verdict == "agree", result.reason
    assert prior.log_evidence(y=y) == approx(np.log(integral(6, 4) / integral(0, 0)), abs=1e-9)
    assert result.posterior.predictive().pmf(1) == approx(integral(7, 4) / integral(6, 4), abs=1e-9)


def test_every_one_parameter_model_takes_other_priors(case):
    if not hasattr(case.prior, "with_prior"):
        pytest.skip("only priors on one parameter can be of another family")
    centre = case.posterior.distribution.median()
    density = cc.Density("student-t", df=3, mu=centre, sigma=abs(centre) / 2)
    other = case.prior.with_prior(density, **case.prior.given("known"))
    for prior in (other, cc.Mixture([case.prior, case.prior.tempered(0.3)], [1, 3])):
        update = Update("", prior, case.rows)
        pairing = update.pairing(update.reference, update.twin())
        outcomes = {c.quantity: c.outcome for c in check_density(pairing, np.random.default_rng(0)).checks}
        assert outcomes == dict.fromkeys(("shape", "constant", "Jacobian", "gradient"), "agree")


def test_a_prior_mu_is_not_the_known_mu(cases_from, kicks):
    prior = ("--prior", 'family="lognormal", mu=0, sigma=1', "--known", "mu=0.7")
    (case,) = cases_from("exact", "kicks.csv", "--model", "gamma-normal", "--y", "deaths", *prior)
    assert (case["prior"]["mu"], case["known"]["mu"]) == (0, 0.7)


@pytest.mark.parametrize(
    "prior",
    [
        "interval=[0.1, 2], mass=0.9",
        'family="half-cauchy", sigma=1',
        "mixture=[{weight=1, shape=2, rate=1}, {weight=3, shape=60, rate=100}]",
    ],
)
def test_stored_posterior_as_next_prior_equals_one_batch(cli, cases_from, kicks, tmp_path, prior):
    for name, part in (("a.csv", kicks[::2]), ("b.csv", kicks[1::2])):
        (tmp_path / name).write_text("\n".join(["deaths", *map(str, part)]))
    cli("exact", "a.csv", *KICKS[1:], "--prior", prior, "--out", "first")
    (second,) = cases_from("check", "b.csv", "--prior-from", "first/results.json", "--y", "deaths")
    (whole,) = cases_from("exact", *KICKS, "--prior", prior)
    for key in ("mean", "sd", "map"):
        assert second["exact"]["parameters"]["rate"][key] == approx(whole["exact"]["parameters"]["rate"][key])
    evidence = cc.load("first").cases[0]["exact"]["log_evidence"] + second["exact"]["log_evidence"]
    assert evidence == approx(whole["exact"]["log_evidence"])


def test_sequential_line(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 20)
    y, prior = rng.normal(-0.3 + 0.5 * x, 0.2), cc.LinearRegressionKnownNoise(mean=0, precision=2, noise_sd=0.2)
    result = cc.check(prior, x=x, y=y, sizes=[1, 2])
    assert [(case["n"], case["verdict"]) for case in result.cases] == [(20, "agree"), (1, "agree"), (2, "agree")]
    path = result.cases[0]["sequential"]
    assert [frame["n"] for frame in path["frames"]] == [0, 1, 2, 20]
    assert path["parameters"]["w[x]"]["mle"][0] is None
    assert path["parameters"]["w[x]"]["mle"][-1] == approx(np.polyfit(x, y, 1)[0])
    assert "As rows arrive" in result.save(tmp_path).read_text()


def test_the_fit_is_judged_alike_under_any_prior(case):
    flat = Update("", case.prior.reference_prior(), case.rows)
    assert check_fit(flat, np.random.default_rng(0)).fit == check_fit(case, np.random.default_rng(0)).fit
