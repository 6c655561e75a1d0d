"""Real samplers, faulty samplers, hard posteriors and calibration."""

import numpy as np
import pytest

import conjcheck as cc
from conjcheck.mcmc_models.engines.nutpie_nuts import run as nutpie_nuts
from conjcheck.mcmc_models.engines.plan import Chains
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.limits import LIMITS

PRIOR, COUNTS = cc.GammaPoisson(shape=2, rate=1), [1, 0, 3, 2]


def swap_engine(monkeypatch, name, run):
    monkeypatch.setitem(ENGINES, name, ENGINES[name]._replace(run=run))


def metropolis(*, jacobian=True, power=1.0):
    def sample(target, plan):
        density, rng = target.density(jacobian=jacobian), np.random.default_rng(plan.seed)
        positions = np.empty((plan.chains, plan.tune + plan.draws, 1))
        for chain in positions:
            here = np.zeros(1)
            for i in range(len(chain)):
                there = here + rng.normal(0, 0.9, 1)
                if np.log(rng.random()) < power * (density(there)[0] - density(here)[0]):
                    here = there
                chain[i] = here
        return Chains(positions[:, plan.tune :], 0)

    return sample


@pytest.mark.parametrize("sampler", ["pymc", "metropolis", "slice"])
def test_pymc_samplers_agree(sampler):
    prior = cc.NormalInverseGamma(mean=1e9, kappa=1, shape=2, scale=1)
    result = cc.check(prior, y=1e9 + np.random.default_rng(0).normal(size=30), sampler=sampler, samples=1200)
    assert result.verdict == "agree", result.reason


@pytest.mark.parametrize(
    ("fault", "verdict"), [({}, "agree"), ({"jacobian": False}, "disagree"), ({"power": 0.8}, "disagree")]
)
def test_faulty_samplers_are_blamed(monkeypatch, fault, verdict):
    swap_engine(monkeypatch, "metropolis", metropolis(**fault))
    result = cc.check(PRIOR, y=COUNTS, sampler="metropolis", samples=2000)
    assert (result.verdict, result.blame) == (verdict, "sampler" if fault else None)
    if fault:
        first, second = result.cases[0]["runs"]
        assert second["draws"] > first["draws"] and second["seed"] != first["seed"] and first["checks"]


def test_one_unlucky_run_is_not_a_disagreement(monkeypatch):
    def unlucky(target, plan):
        chains = nutpie_nuts(target, plan)
        return chains._replace(positions=chains.positions + (0 if plan.careful else 0.05))

    swap_engine(monkeypatch, "nutpie", unlucky)
    (case,) = cc.check(PRIOR, y=COUNTS).cases
    assert [run["verdict"] for run in case["runs"]] == ["disagree", "agree"]
    assert case["verdict"] == "agree" and "in doubt" in case["notes"][0]


def test_a_crash_is_recorded_and_other_cases_go_on(monkeypatch):
    def fragile(target, plan):
        if any((values == 99).any() for values in target.data):
            raise RuntimeError("broken")
        return nutpie_nuts(target, plan)

    swap_engine(monkeypatch, "nutpie", fragile)
    result = cc.check(PRIOR, y=[99, 1], by=["a", "b"])
    assert [(case["verdict"], case["error"]) for case in result.cases] == [
        ("inconclusive", "RuntimeError: broken"),
        ("agree", None),
    ]


def test_short_chains_do_not_pass_on_wide_error_bars():
    assert cc.check(PRIOR, y=COUNTS, samples=20).verdict == "inconclusive"


def test_sampling_goes_on_to_the_resolution_or_the_budget(monkeypatch):
    result = cc.check(PRIOR, y=COUNTS, resolution=0.03)
    assert result.verdict == "agree" and result.resolution <= 0.03
    monkeypatch.setitem(LIMITS, "draws in a run", 20_000)
    assert "budget" in cc.check(PRIOR, y=COUNTS, resolution=0.03).reason


@pytest.mark.parametrize(
    ("prior", "data"),
    [
        (cc.BetaBinomial(alpha=0.01, beta=0.01), {"y": [0], "trials": [20]}),
        (cc.BetaBinomial(alpha=0.01, beta=0.01), {"y": [20], "trials": [20]}),
        (cc.BetaBernoulli(alpha=0.01, beta=0.01), {"y": [1] * 20}),
        (cc.GammaPoisson(shape=0.001, rate=0.001), {"y": [0] * 20}),
        (cc.GammaExponential(shape=2000, rate=1), {"y": [0.001, 0, 5], "event": [1, 0, 0]}),
        (cc.InverseGammaWeibull(shape=2, scale=1, data_shape=2), {"y": [0, 2, 5], "event": [0, 1, 0]}),
        (cc.LinearRegression.reference().update(y=[1, 2], x=[3, 3]), {"y": [2, 5, 4, 7], "x": [1, 2, 4, 5]}),
        (cc.DirichletMultinomial(alpha=0.05), {"y": [[10, 0, 3, 0, 0]]}),
        (cc.NormalInverseGamma(mean=0, kappa=1e-3, shape=2, scale=1), {"y": 1e9 + np.arange(9)}),
        (cc.NormalNormal(mean=0, sd=1e10, noise_sd=1), {"y": 1e9 + np.arange(9)}),
    ],
    ids=lambda value: repr(value) if not isinstance(value, dict) else "",
)
def test_hard_posteriors_agree(prior, data):
    result = cc.check(prior, **data)
    assert result.verdict == "agree", result.reason


@pytest.mark.xdist_group("linear-regression")
@pytest.mark.parametrize(
    ("file", "x", "degree"), [("longley", [f"x{i}" for i in range(1, 7)], 1), ("filip", "x", 10), ("wampler4", "x", 5)]
)
def test_collinear_regressions_agree(shared, file, x, degree):
    result = cc.check(cc.LinearRegression.reference(degree=degree), shared / f"nist_{file}.csv", y="y", x=x)
    assert result.verdict == "agree", result.reason


def test_twin_is_calibrated(cli, tmp_path):
    cli("calibrate", "--model", "gamma-poisson", "--prior", "shape=2, rate=1", "--simulations", 100, "--jobs", 1)
    (case,) = cc.load("conjcheck-report").cases
    assert [ranks["title"] for ranks in case["calibration"]["ranks"]] == ["rate", "log likelihood"]
    assert "<img" in (tmp_path / "conjcheck-report/report.html").read_text()


def conjugate_sampler(spoil):
    def sample(data, rng):
        return {"rate": spoil(rng.gamma(2 + data["y"].sum(), 1 / (1 + len(data["y"])), (2, 400)), rng)}

    return sample


@pytest.mark.parametrize(
    ("spoil", "simulations", "verdict"),
    [
        (lambda draws, rng: np.repeat(draws, 5, axis=1), 200, "agree"),
        (lambda draws, rng: draws, 5, "inconclusive"),
        (lambda draws, rng: rng.gamma(2, 1, draws.shape), 30, "disagree"),
        (lambda draws, rng: draws + 0.05 * draws.std(), 60, "disagree"),
        (lambda draws, rng: draws + 0.1 * draws.std() * rng.choice([-1, 1]), 100, "disagree"),
        (lambda draws, rng: draws * (3 if draws.mean() > 5 else 1), 100, "disagree"),
        (lambda draws, rng: draws * np.nan, 20, "disagree"),
    ],
    ids=["autocorrelated", "too few", "ignores the data", "small bias", "bias that cancels", "rarely wrong", "NaN"],
)
def test_calibration_of_other_samplers(spoil, simulations, verdict):
    result = cc.calibrate(PRIOR, n=20, simulations=simulations, sampler=conjugate_sampler(spoil))
    assert result.verdict == verdict, result.reason


def test_ranks_of_the_log_likelihood_expose_a_sampler_that_ignores_the_data():
    ignorant = conjugate_sampler(lambda draws, rng: rng.gamma(2, 1, draws.shape))
    checks = cc.calibrate(PRIOR, simulations=60, sampler=ignorant).checks().query("kind == 'rank'")
    assert checks.set_index("quantity")["outcome"].to_dict() == {"rate": "agree", "log likelihood": "disagree"}


def test_calibration_needs_a_proper_prior():
    with pytest.raises(cc.InputError, match="proper"):
        cc.calibrate(cc.GammaPoisson.reference())


def test_records_name_the_sampler_that_ran():
    own = cc.calibrate(PRIOR, simulations=2, sampler=conjugate_sampler(lambda draws, rng: draws)).to_dict()
    assert own["settings"]["sampler"] == own["cases"][0]["calibration"]["sampler"] == "your own, sample"
    assert cc.compare(PRIOR, PRIOR.sample((4, 100), 0)).to_dict()["settings"]["sampler"] == "external"
    assert cc.check_prior(PRIOR, y=COUNTS).to_dict()["settings"]["sampler"] is None
