"""The conjugate pairs in plain PyMC, as a reader of a textbook would write them, with no help from the twins."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform
from scipy.special import multigammaln

type Keys = Mapping[str, Any]

# By name: a function of `prior.numbers()` and `rows.columns`. Free variables are named as the pair's parameters.
PLAIN: dict[str, Callable[[Keys, Keys], pm.Model]] = {}


def _pair(write: Callable[..., None]) -> Callable[..., None]:
    def build(keys: Keys, columns: Keys) -> pm.Model:
        count = np.asarray(columns.get("count", 1), int)
        data = {role: np.repeat(values, count, axis=0) for role, values in columns.items() if role != "count"}
        with pm.Model(coords={"label": keys["labels"]} if keys.get("labels") else None) as model:
            write(keys, **data)
        return model

    PLAIN[write.__name__.replace("_", "-")] = build
    return write


def _lifetimes(dist: Any, y: np.ndarray, event: np.ndarray) -> None:
    pm.Censored("y", dist, lower=None, upper=np.where(event, np.inf, y), observed=y)


def _matrix(name: str, df: float, scale: np.ndarray, *, inverse: bool = False) -> Any:
    """PyMC has no inverse Wishart, and `pm.Wishart` rounds its degrees of freedom down."""
    if not inverse and float(df).is_integer():
        return pm.Wishart(name, nu=int(df), V=scale, dims=("label", "label2"))
    d, sign = len(scale), -1 if inverse else 1
    constant = -df / 2 * (d * np.log(2) + sign * np.linalg.slogdet(scale)[1]) - multigammaln(df / 2, d)

    def logp(value: Any, scale: Any) -> Any:
        log_det = 2 * pt.log(pt.diagonal(pt.linalg.cholesky(value))).sum()
        ratio = pt.linalg.solve(value, scale) if inverse else pt.linalg.solve(scale, value)
        return constant + (sign * df - d - 1) / 2 * log_det - pt.diagonal(ratio).sum() / 2

    return pm.CustomDist(
        name,
        scale,
        logp=logp,
        support_point=lambda *_: pt.as_tensor(scale * df**sign),
        signature="(d,d)->(d,d)",
        default_transform=CholeskyCovTransform(d),
        dims=("label", "label2"),
    )


def _square(k: Keys, *, inverse: bool = False) -> Any:
    pm.modelcontext(None).add_coord("label2", k["labels"])
    return _matrix("cov" if inverse else "precision", k["df"], k["scale"], inverse=inverse)


def _cov(k: Keys) -> np.ndarray:
    return k["cov"] if "cov" in k else np.linalg.inv(k["precision"])


def _design(k: Keys, x: np.ndarray) -> np.ndarray:
    """Polynomial bases only."""
    powers = {
        label if power == 1 else f"{label}^{power}": column**power
        for label, column in zip(k["labels"], x.T, strict=True)
        for power in range(1, k["degree"] + 1)
    }
    columns = ({"intercept": np.ones(len(x))} if k["intercept"] else {}) | powers
    pm.modelcontext(None).add_coord("term", list(columns))
    return np.column_stack(list(columns.values()))


@_pair
def beta_bernoulli(k, y):
    pm.Bernoulli("y", pm.Beta("p", k["alpha"], k["beta"]), observed=y)


@_pair
def beta_binomial(k, y, trials):
    pm.Binomial("y", n=trials.astype(int), p=pm.Beta("p", k["alpha"], k["beta"]), observed=y)


@_pair
def beta_geometric(k, y):
    # PyMC counts the trials, not the failures.
    pm.Geometric("y", pm.Beta("p", k["alpha"], k["beta"]), observed=y + 1)


@_pair
def beta_negative_binomial(k, y):
    pm.NegativeBinomial("y", n=k["successes"], p=pm.Beta("p", k["alpha"], k["beta"]), observed=y)


@_pair
def dirichlet_categorical(k, y):
    pm.Categorical("y", pm.Dirichlet("p", k["alpha"], dims="label"), observed=y)


@_pair
def dirichlet_multinomial(k, y):
    pm.Multinomial("y", n=y.sum(axis=1).astype(int), p=pm.Dirichlet("p", k["alpha"], dims="label"), observed=y)


@_pair
def gamma_poisson(k, y, exposure=1):
    pm.Poisson("y", pm.Gamma("rate", k["shape"], k["rate"]) * exposure, observed=y)


@_pair
def inverse_gamma_poisson(k, y, exposure=1):
    pm.Poisson("y", pm.InverseGamma("rate", k["shape"], k["scale"]) * exposure, observed=y)


@_pair
def gamma_exponential(k, y, event=True):
    _lifetimes(pm.Exponential.dist(pm.Gamma("rate", k["shape"], k["rate"])), y, event)


@_pair
def inverse_gamma_exponential(k, y, event=True):
    _lifetimes(pm.Exponential.dist(scale=pm.InverseGamma("scale", k["shape"], k["scale"])), y, event)


@_pair
def inverse_gamma_weibull(k, y, event=True):
    theta = pm.InverseGamma("theta", k["shape"], k["scale"])
    _lifetimes(pm.Weibull.dist(k["data_shape"], theta ** (1 / k["data_shape"])), y, event)


@_pair
def gamma_gamma(k, y):
    pm.Gamma("y", k["data_shape"], pm.Gamma("rate", k["shape"], k["rate"]), observed=y)


@_pair
def gamma_inverse_gamma(k, y):
    pm.InverseGamma("y", k["data_shape"], pm.Gamma("scale", k["shape"], k["rate"]), observed=y)


@_pair
def gamma_pareto(k, y):
    pm.Pareto("y", pm.Gamma("index", k["shape"], k["rate"]), k["minimum"], observed=y)


@_pair
def pareto_uniform(k, y):
    upper = pm.Pareto("upper", k["shape"], k["minimum"], initval=1.1 * max(k["minimum"], y.max()))
    pm.Uniform("y", 0, upper, observed=y)


@_pair
def von_mises_von_mises(k, y):
    pm.VonMises("y", pm.VonMises("mu", k["mean"], k["kappa"]), k["noise_kappa"], observed=y)


@_pair
def normal_normal(k, y):
    pm.Normal("y", pm.Normal("mu", k["mean"], k["sd"]), k["noise_sd"], observed=y)


@_pair
def gamma_normal(k, y):
    pm.Normal("y", k["mu"], tau=pm.Gamma("precision", k["shape"], k["rate"]), observed=y)


@_pair
def inverse_gamma_normal(k, y):
    pm.Normal("y", k["mu"], pt.sqrt(pm.InverseGamma("variance", k["shape"], k["scale"])), observed=y)


@_pair
def normal_inverse_gamma(k, y):
    variance = pm.InverseGamma("variance", k["shape"], k["scale"])
    pm.Normal("y", pm.Normal("mu", k["mean"], pt.sqrt(variance / k["kappa"])), pt.sqrt(variance), observed=y)


@_pair
def normal_inverse_gamma_lognormal(k, y):
    variance = pm.InverseGamma("variance", k["shape"], k["scale"])
    pm.LogNormal("y", pm.Normal("mu", k["mean"], pt.sqrt(variance / k["kappa"])), pt.sqrt(variance), observed=y)


@_pair
def normal_gamma(k, y):
    precision = pm.Gamma("precision", k["shape"], k["rate"])
    pm.Normal("y", pm.Normal("mu", k["mean"], tau=k["kappa"] * precision), tau=precision, observed=y)


@_pair
def mvnormal_mvnormal(k, y):
    pm.MvNormal("y", pm.MvNormal("mu", k["mean"], _cov(k), dims="label"), k["noise_cov"], observed=y)


@_pair
def wishart_mvnormal(k, y):
    pm.MvNormal("y", k["mu"], tau=_square(k), observed=y)


@_pair
def inverse_wishart_mvnormal(k, y):
    pm.MvNormal("y", k["mu"], _square(k, inverse=True), observed=y)


@_pair
def normal_wishart(k, y):
    precision = _square(k)
    pm.MvNormal("y", pm.MvNormal("mu", k["mean"], tau=k["kappa"] * precision, dims="label"), tau=precision, observed=y)


@_pair
def normal_inverse_wishart(k, y):
    cov = _square(k, inverse=True)
    pm.MvNormal("y", pm.MvNormal("mu", k["mean"], cov / k["kappa"], dims="label"), cov, observed=y)


@_pair
def linear_regression_known_noise(k, y, x):
    design = _design(k, x)
    pm.Normal("y", design @ pm.MvNormal("w", k["mean"], _cov(k), dims="term"), k["noise_sd"], observed=y)


@_pair
def linear_regression(k, y, x):
    design = _design(k, x)
    variance = pm.InverseGamma("variance", k["shape"], k["scale"])
    w = pm.MvNormal("w", k["mean"], variance * _cov(k), dims="term")
    pm.Normal("y", design @ w, pt.sqrt(variance), observed=y)
