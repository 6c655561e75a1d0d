"""Draws that carry their sampler's log density. They are exact draws here, and `lp__` is written from SciPy."""

from functools import cache

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import conjcheck as cc

SHAPE = (4, 500)
MODEL = """parameters { real mu; real<lower=0> tau; vector[6] theta; real<lower=0, upper=1> p; simplex[3] w; }
model { mu ~ std_normal(); tau ~ gamma(20, 10); theta ~ normal(mu, tau); p ~ beta(4, 6); w ~ dirichlet([5, 6, 7]); }"""


def exact_draws(tau_prior=None, stretch=1.0):
    """With the log density of their values, which has no Jacobian."""
    rng = np.random.default_rng(0)
    tau_prior = tau_prior or stats.gamma(20, scale=0.1)
    mu = stretch * rng.normal(size=SHAPE)
    tau = tau_prior.rvs(SHAPE, rng)
    theta = rng.normal(mu[..., None], tau[..., None], (*SHAPE, 6))
    p = rng.beta(4, 6, SHAPE)
    w = rng.dirichlet([5, 6, 7], SHAPE)
    lp = stats.norm.logpdf(mu) + tau_prior.logpdf(tau) + stats.norm.logpdf(theta, mu[..., None], tau[..., None]).sum(-1)
    return {"mu": mu, "tau": tau, "theta": theta, "p": p, "w": w}, lp + stats.beta(4, 6).logpdf(p) + np.log(w) @ [
        4,
        5,
        6,
    ]


def usual(draws):
    return np.log(draws["tau"] * draws["p"] * (1 - draws["p"]) * draws["w"].prod(-1))


# By transform: its log Jacobian.
JACOBIANS = {
    "usual": usual,
    "none": lambda draws: 0,
    "softplus": lambda draws: usual(draws) + np.log(-np.expm1(-draws["tau"]) / draws["tau"]),
    "upper bound": lambda draws: usual(draws) + np.log(20 - draws["tau"]),
    "multiplier": lambda draws: usual(draws) + 6 * np.log(draws["tau"]),
}


@cache
def model():
    return cc.StanModel(MODEL)


def checked(draws, **columns):
    result = cc.check(model(), draws | columns, reference=False, advice=False)
    own = result.checks().query("statistic == 'own log density'")["outcome"]
    return result, own.item() if len(own) else None


@pytest.mark.parametrize("transform", JACOBIANS)
def test_a_right_port_is_not_blamed_and_a_wrong_prior_is(transform):
    draws, lp = exact_draws()
    result, outcome = checked(draws, lp__=lp + JACOBIANS[transform](draws) + 7)
    assert result.usable and outcome == ("agree" if transform == "usual" else "skipped")

    # Its mean is off by 0.04 sd, which the draws alone do not show.
    draws, lp = exact_draws(stats.gamma(20, scale=0.101))
    assert checked(draws)[0].usable
    result, _ = checked(draws, lp__=lp + JACOBIANS[transform](draws))
    assert (result.verdict, result.blame, result.usable) == ("disagree", "model", False)
    assert "follows tau" in result.reason and "same_model" in result.remedy


@pytest.mark.parametrize("form", [".6g", ".3g", ".4f", ".2f", "float32"])
def test_a_right_port_is_not_blamed_for_its_digits(form):
    draws, lp = exact_draws()
    stored = np.float32 if form == "float32" else np.vectorize(lambda value: float(format(value, form)))
    result, outcome = checked(
        {name: stored(values) for name, values in (draws | {"lp__": lp + usual(draws) - 900}).items()}
    )
    assert result.blame != "model" and outcome in ("agree", "skipped")


def test_the_sampler_is_blamed_only_if_the_density_is_known_to_be_right():
    draws, lp = exact_draws(stretch=2)
    assert (checked(draws)[0].verdict, checked(draws)[0].blame) == ("disagree", None)
    assert checked(draws, lp__=lp + usual(draws))[0].blame == "sampler"
    # This may as well be a model that lacks its Jacobians.
    assert checked(draws, lp__=lp)[0].blame is None


def test_a_variable_that_only_the_fit_has_may_explain_its_density():
    draws, lp = exact_draws()
    extra = np.random.default_rng(1).normal(size=SHAPE)
    result, outcome = checked(draws, extra=extra, lp__=lp + usual(draws) - extra**2 / 20)
    assert outcome == "skipped" and result.usable and "extra is not in both" in " ".join(result.cases[0]["notes"])

    draws, lp = exact_draws(stats.gamma(20, scale=0.101))
    z = (draws["theta"] - draws["mu"][..., None]) / draws["tau"][..., None]
    assert checked(draws, z=z, y_rep=extra, lp__=lp + JACOBIANS["multiplier"](draws))[0].blame == "model"


@pytest.mark.parametrize("order", [2, 3])
def test_pymcs_own_density_of_a_covariance_is_not_taken_for_another_models(order):
    with pm.Model() as covariance:
        pm.LKJCholeskyCov("factor", n=order, eta=2, sd_dist=pm.Gamma.dist(20, 20), compute_corr=False)
    factors = pm.draw(covariance["factor"], 400, random_seed=0)
    rows, columns = np.tril_indices(order)
    log_density = covariance.compile_logp(mode="FAST_COMPILE")
    free = np.where(rows == columns, np.log(np.abs(factors)), factors)
    lp = np.array([log_density({covariance.value_vars[0].name: point}) for point in free])
    fit = {"posterior": {"factor": factors[None]}, "sample_stats": {"lp": lp[None]}}
    checks = cc.check(covariance, fit, reference=False, advice=False).checks().set_index("statistic")
    assert checks.loc["own log density", "outcome"] == "skipped"


def test_a_linear_predictor_called_lp_and_a_column_out_of_order_are_left_alone():
    draws, lp = exact_draws()
    assert checked(draws, lp__=(lp + usual(draws))[::-1])[1] == "skipped"
    assert checked(draws, lp=draws["mu"] + 1)[1] == "skipped"


@pytest.mark.parametrize(("name", "sign"), [("lp", 1), ("lp", -1), ("logp", 1), ("potential_energy", -1)])
def test_a_closed_form_takes_each_librarys_column(name, sign):
    def blame(rate):
        draws = stats.gamma(10, scale=1 / rate).rvs(SHAPE, np.random.default_rng(0))
        lp = stats.gamma(10, scale=1 / rate).logpdf(draws) + np.log(draws)
        fit = {"posterior": {"rate": draws}, "sample_stats": {name: sign * lp}}
        return cc.compare(cc.GammaPoisson(shape=10, rate=3), fit).blame

    assert (blame(3), blame(3.03)) == (None, "model")
