"""The models of `solved_models.json` and `posteriordb` in the shared data, and how far a solution is from them."""

import json
import re
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"


def eight_schools(y, s):
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
    pm.Normal("y", theta, s, observed=y)


def linear_regression(x, y):
    pm.Normal("y", pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x, pm.HalfNormal("sigma", 5), observed=y)


def bioassay(x, n, y):
    pm.Binomial("y", n, pm.math.invlogit(pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x), observed=y)


def rat_tumours(y, n):
    phi, kappa = pm.Uniform("phi", 0, 1), pm.Exponential("kappa", 0.05)
    pm.Binomial("y", n, pm.Beta("p", phi * kappa, (1 - phi) * kappa, shape=len(y)), observed=y)


def pumps(t, y):
    lam = pm.Gamma("lam", pm.Exponential("alpha", 1), pm.Gamma("beta", 0.1, 1), shape=len(y))
    pm.Poisson("y", lam * t, observed=y)


def varying_intercepts(g, x, y):
    a = pm.Normal("a", pm.Normal("mu", 0, 10), pm.HalfNormal("tau", 1), shape=85)
    pm.Normal("y", a[g] + pm.Normal("b", 0, 10) * x, pm.HalfNormal("sigma", 1), observed=y)


def logistic_regression_4(X, y):
    pm.Bernoulli("y", logit_p=X @ pm.Normal("beta", 0, 2.5, shape=4), observed=y)


def _autoregression(K, y, **_):
    lags = np.column_stack([y[K - k : -k] for k in range(1, K + 1)])
    mean = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=int(K))
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=y[K:])


def _arma(y, **_):
    mu, phi, theta = pm.Normal("mu", 0, 10), pm.Normal("phi", 0, 2), pm.Normal("theta", 0, 2)
    errors = pytensor.scan(
        lambda surprise, error, theta: surprise - theta * error,
        sequences=[y - mu - phi * pt.concatenate([[mu], y[:-1]])],
        outputs_info=[pt.zeros((), "float64")],
        non_sequences=[theta],
        return_updates=False,
    )
    pm.Potential("likelihood", pm.logp(pm.Normal.dist(0, pm.HalfCauchy("sigma", 2.5)), errors))


def _non_centred_schools(y, sigma, **_):
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("theta_trans", shape=8)
    pm.Normal("y", pm.Deterministic("theta", theta), sigma, observed=y)


def _gaussian_process(x, y, **_):
    kernel = pm.HalfNormal("alpha", 2) ** 2 * pm.gp.cov.ExpQuad(1, ls=pm.Gamma("rho", 25, 4))
    cov = kernel(x[:, None].astype(float)) + pm.HalfNormal("sigma", 1) * np.eye(len(y))
    pm.MvNormal("y", np.zeros(len(y)), cov, observed=y)


def _kid_scores(kid_score, mom_iq, **_):
    beta = pm.Flat("beta", shape=2)
    pm.Normal("y", beta[0] + beta[1] * mom_iq, pm.HalfCauchy("sigma", 2.5), observed=kid_score)


def _flat_regression(response, *predictors):
    x = np.column_stack([np.ones(len(response)), *predictors])
    pm.Normal("y", x @ pm.Flat("beta", shape=x.shape[1]), pm.HalfFlat("sigma"), observed=response)


def _earnings(earn, height, male, **_):
    _flat_regression(np.log(earn), height, male, height * male)


def _mesquite(weight, diam1, diam2, canopy_height, total_height, density, group, **_):
    _flat_regression(np.log(weight), *np.log([diam1, diam2, canopy_height, total_height, density]), group)


def _garch(y, sigma1, **_):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Beta("alpha1", 1, 2)
    beta1 = pm.Deterministic("beta1", (1 - alpha1) * pm.Uniform("share"))
    later = pytensor.scan(
        lambda news, variance, beta1: news + beta1 * variance,
        sequences=[alpha0 + alpha1 * (y[:-1] - mu) ** 2],
        outputs_info=[pt.as_tensor(np.float64(sigma1**2))],
        non_sequences=[beta1],
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([[sigma1**2], later])), observed=y)


def _kilpisjarvi(x, y, pmualpha, psalpha, pmubeta, psbeta, **_):
    mean = pm.Normal("alpha", pmualpha, psalpha) + pm.Normal("beta", pmubeta, psbeta) * x
    pm.Normal("y", mean, pm.HalfFlat("sigma"), observed=y)


def _two_normals(y, **_):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    theta = pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, pm.HalfNormal("sigma", 2, shape=2), observed=y)


def _correlated_predictors(X, y, **_):
    pm.Normal("y", X @ pm.Normal("beta", 0, 10, shape=X.shape[1]), pm.HalfNormal("sigma", 10), observed=y)


SOLVED_MODELS = {
    write.__name__: write
    for write in (
        eight_schools,
        linear_regression,
        bioassay,
        rat_tumours,
        pumps,
        varying_intercepts,
        logistic_regression_4,
    )
}
POSTERIORDB = {
    "arK-arK": _autoregression,
    "arma-arma11": _arma,
    "eight_schools-eight_schools_noncentered": _non_centred_schools,
    "gp_pois_regr-gp_regr": _gaussian_process,
    "kidiq-kidscore_momiq": _kid_scores,
    "earnings-logearn_interaction": _earnings,
    "garch-garch11": _garch,
    "kilpisjarvi_mod-kilpisjarvi": _kilpisjarvi,
    "low_dim_gauss_mix-low_dim_gauss_mix": _two_normals,
    "mesquite-logmesquite": _mesquite,
    "sblrc-blr": _correlated_predictors,
}


def load(name: str, folder: Path = SHARED) -> tuple[pm.Model, dict]:
    """The model, and its entry in the shared data."""
    if name in SOLVED_MODELS:
        entry = json.loads((folder / "solved_models.json").read_text())["models"][name]
    else:
        entry = json.loads((folder / "posteriordb" / f"{name}.json").read_text())
    with pm.Model() as model:
        (SOLVED_MODELS | POSTERIORDB)[name](**{key: np.array(value) for key, value in entry["data"].items()})
    return model, entry


def gap_to_quadrature(solution, entry: dict) -> float:
    """The largest error in the log evidence, or in a mean or sd as a share of the sd."""
    gaps = [solution.log_evidence() - entry["log_evidence"]]
    for name, exact in entry["posterior"].items():
        found = solution.marginal(name)
        gaps += [(found.mean() - exact["mean"]) / exact["sd"], found.std() / exact["sd"] - 1]
    return float(np.abs(gaps).max())


def gap_to_draws(solution, entry: dict) -> float:
    """The largest error in a mean, or in the CDF at a 5% or 95% quantile, in Monte Carlo standard errors."""
    scores = []
    for name, drawn in entry["reference"].items():
        found = solution.marginal(re.sub(r"(?<=\[)\d+", lambda index: str(int(index[0]) - 1), name))
        scores.append((found.mean() - drawn["mean"]) / drawn["mcse_mean"])
        # The draws are thinned until they are nearly independent, so the mean's effective size serves the tails too.
        error = np.sqrt(0.05 * 0.95) * drawn["mcse_mean"] / drawn["sd"]
        scores += [(found.cdf(drawn["q05"]) - 0.05) / error, (found.cdf(drawn["q95"]) - 0.95) / error]
    return float(np.abs(scores).max())
