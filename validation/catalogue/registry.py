"""The conjugate pairs, by name.

Each has a closed form, a twin (the same model in PyMC, for samplers), and an example for the built-in suite.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from conjcheck.analytic.conjugate import (
    beta,
    dirichlet,
    lifetimes,
    normal,
    normal_gamma,
    poisson,
    positive,
    regression,
    wishart,
)
from conjcheck.analytic.conjugate.mvnormal import MvNormalMvNormal
from conjcheck.analytic.conjugate.uniform import ParetoUniform
from conjcheck.analytic.conjugate.von_mises import VonMisesVonMises
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.catalogue import example_data as data
from conjcheck.validation.catalogue.example_data import SIZES, SIZES_COV, SIZES_MEAN, Data, censored, drawn
from conjcheck.validation.catalogue.ready import READY

if TYPE_CHECKING:
    from conjcheck.mcmc_models.twins.twin import Twin


class Pair(NamedTuple):
    model: type[Model]
    # The module of mcmc_models.twins that defines the twin, under the model's name with underscores.
    twin_module: str
    # The example's prior, as the model's keywords, and its data.
    prior: Mapping[str, Any]
    data: Data

    def twin(self) -> "Twin":
        """Loads the twin. That is done on demand, so that closed-form work never imports PyMC."""
        attribute = self.model.name.replace("-", "_")
        return resolve_name(f"conjcheck.mcmc_models.twins.{self.twin_module}:{attribute}")


# Scale matrices for the Wishart and the inverse Wishart priors on the lengths and masses.
_SIZES_PRECISION = [[900, -0.004], [-0.004, 3e-7]]
_SIZES_SCATTER = [[8e-4, 15], [15, 2e6]]

# `conjcheck suite` runs these.
CORE = (
    Pair(beta.BetaBernoulli, "beta", {"alpha": 9.7, "beta": 10.3}, data.PLACENTA_PREVIA),
    Pair(beta.BetaBinomial, "beta", {"alpha": 1.5, "beta": 30}, data.DEFECTS),
    Pair(dirichlet.DirichletCategorical, "dirichlet", {"alpha": [3, 9, 1.5, 3.5]}, data.PEAS),
    Pair(dirichlet.DirichletMultinomial, "dirichlet", {"alpha": [4, 2.5, 1.5]}, data.POLLS),
    Pair(poisson.GammaPoisson, "poisson", {"shape": 2.5, "rate": 4}, data.HORSE_KICKS),
    Pair(poisson.InverseGammaPoisson, "poisson", {"shape": 3, "scale": 1.4}, data.ASTHMA),
    Pair(lifetimes.GammaExponential, "lifetimes", {"shape": 2, "rate": 150}, data.AIR_CONDITIONER),
    Pair(
        lifetimes.InverseGammaExponential,
        "lifetimes",
        {"shape": 3, "scale": 2400},
        censored("bulb lifetimes", lambda rng: rng.exponential(1000, 30), at=1500),
    ),
    Pair(normal.NormalNormal, "normal", {"mean": 2480, "sd": 25, "noise_sd": 40}, data.WEIGHINGS),
    Pair(normal.GammaNormal, "normal", {"shape": 2, "rate": 3e-5, "mu": 0.5}, data.GAUGE),
    Pair(
        normal_gamma.NormalInverseGamma, "normal", {"mean": 2480, "kappa": 2, "shape": 3, "scale": 4e3}, data.WEIGHINGS
    ),
    Pair(MvNormalMvNormal, "gaussian", {"mean": [0.2, 4000], "cov": [1e-4, 9e4], "noise_cov": SIZES_COV}, SIZES),
    Pair(wishart.WishartMvNormal, "wishart", {"df": 5.5, "scale": _SIZES_PRECISION, "mu": SIZES_MEAN}, SIZES),
    Pair(
        wishart.NormalWishart,
        "wishart",
        {"mean": [0.2, 4000], "kappa": 1.5, "df": 5.5, "scale": _SIZES_PRECISION},
        SIZES,
    ),
    Pair(
        regression.LinearRegressionKnownNoise,
        "gaussian",
        {"mean": 0, "precision": 2, "noise_sd": 0.2},
        data.BISHOP_LINE,
    ),
    Pair(
        regression.LinearRegression,
        "gaussian",
        {"mean": [1, 0.3, 0.005], "cov": [2, 1e-3, 1e-6], "shape": 3, "scale": 40, "degree": 2},
        data.STOPPING,
    ),
)

# `conjcheck suite --all` adds these.
FURTHER = (
    Pair(
        beta.BetaGeometric, "beta", {"alpha": 2, "beta": 25}, drawn("retries", lambda rng: rng.geometric(0.06, 30) - 1)
    ),
    Pair(
        beta.BetaNegativeBinomial,
        "beta",
        {"alpha": 3, "beta": 14, "successes": 4},
        drawn("refusals", lambda rng: rng.negative_binomial(4, 0.15, 20)),
    ),
    Pair(
        positive.GammaGamma,
        "positive",
        {"shape": 3, "rate": 120, "data_shape": 2.5},
        drawn("rainfall", lambda rng: rng.gamma(2.5, 50, 20)),
    ),
    Pair(
        positive.GammaInverseGamma,
        "positive",
        {"shape": 4, "rate": 0.01, "data_shape": 3.5},
        drawn("repair times", lambda rng: 300 / rng.gamma(3.5, size=20)),
    ),
    Pair(
        positive.GammaPareto,
        "positive",
        {"shape": 5, "rate": 2, "minimum": 1000},
        drawn("claims", lambda rng: 1000 * (1 + rng.pareto(2.2, 25))),
    ),
    Pair(
        ParetoUniform,
        "uniform",
        {"shape": 1.5, "minimum": 200},
        drawn("serial numbers", lambda rng: rng.uniform(0, 340, 12)),
    ),
    Pair(
        lifetimes.InverseGammaWeibull,
        "lifetimes",
        {"shape": 3, "scale": 2500, "data_shape": 1.7},
        censored("bearing lifetimes", lambda rng: 60 * rng.weibull(1.7, 25), at=80),
    ),
    Pair(normal.InverseGammaNormal, "normal", {"shape": 3, "scale": 2e-5, "mu": 0.5}, data.GAUGE),
    Pair(normal_gamma.NormalGamma, "normal", {"mean": 0.499, "kappa": 1.5, "shape": 2, "rate": 3e-5}, data.GAUGE),
    Pair(
        normal_gamma.NormalInverseGammaLognormal,
        "normal",
        {"mean": 4, "kappa": 0.5, "shape": 3, "scale": 4.5},
        data.AIR_CONDITIONER,
    ),
    Pair(wishart.InverseWishartMvNormal, "wishart", {"df": 5.5, "scale": _SIZES_SCATTER, "mu": SIZES_MEAN}, SIZES),
    Pair(
        wishart.NormalInverseWishart,
        "wishart",
        {"mean": [0.2, 4000], "kappa": 1.5, "df": 5.5, "scale": _SIZES_SCATTER},
        SIZES,
    ),
    Pair(
        VonMisesVonMises,
        "von_mises",
        {"mean": 2.6, "kappa": 1.5, "noise_kappa": 4},
        drawn("wind directions", lambda rng: rng.vonmises(3.05, 4, 15)),
    ),
)

PAIRS = {pair.model.name: pair for pair in (*CORE, *FURTHER)}


def find_pair(name: str) -> Pair:
    """The pair of this name. Raises `InputError` for any other name, even that of a ready model."""
    if name in READY:
        raise InputError(f"{name} has no closed form, so only the commands check, exact, prior and suite take it")
    if name not in PAIRS:
        raise unknown("model", name, [*READY, *PAIRS])
    return PAIRS[name]
