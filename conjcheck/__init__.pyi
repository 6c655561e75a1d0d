"""The public names. Editors and type checkers read this file, and so does `__init__.py`."""

from . import testing as testing
from .analytic.conjugate.beta import (
    BetaBernoulli as BetaBernoulli,
    BetaBinomial as BetaBinomial,
    BetaGeometric as BetaGeometric,
    BetaNegativeBinomial as BetaNegativeBinomial,
)
from .analytic.conjugate.dirichlet import (
    DirichletCategorical as DirichletCategorical,
    DirichletMultinomial as DirichletMultinomial,
)
from .analytic.conjugate.lifetimes import (
    GammaExponential as GammaExponential,
    InverseGammaExponential as InverseGammaExponential,
    InverseGammaWeibull as InverseGammaWeibull,
)
from .analytic.conjugate.mvnormal import MvNormalMvNormal as MvNormalMvNormal
from .analytic.conjugate.normal import (
    GammaNormal as GammaNormal,
    InverseGammaNormal as InverseGammaNormal,
    NormalNormal as NormalNormal,
)
from .analytic.conjugate.normal_gamma import (
    NormalGamma as NormalGamma,
    NormalInverseGamma as NormalInverseGamma,
    NormalInverseGammaLognormal as NormalInverseGammaLognormal,
)
from .analytic.conjugate.poisson import GammaPoisson as GammaPoisson, InverseGammaPoisson as InverseGammaPoisson
from .analytic.conjugate.positive import (
    GammaGamma as GammaGamma,
    GammaInverseGamma as GammaInverseGamma,
    GammaPareto as GammaPareto,
)
from .analytic.conjugate.regression import (
    LinearRegression as LinearRegression,
    LinearRegressionKnownNoise as LinearRegressionKnownNoise,
)
from .analytic.conjugate.uniform import ParetoUniform as ParetoUniform
from .analytic.conjugate.von_mises import VonMisesVonMises as VonMisesVonMises
from .analytic.conjugate.wishart import (
    InverseWishartMvNormal as InverseWishartMvNormal,
    NormalInverseWishart as NormalInverseWishart,
    NormalWishart as NormalWishart,
    WishartMvNormal as WishartMvNormal,
)
from .analytic.core.errors import InputError as InputError, Unsolvable as Unsolvable
from .analytic.log_density import LogDensity as LogDensity
from .analytic.priors.densities import Density as Density
from .analytic.priors.nonconjugate import Mixture as Mixture
from .analytic.solver.solution import Solution as Solution
from .api import (
    check as check,
    check_prior as check_prior,
    compare as compare,
)
from .calibrating import calibrate as calibrate
from .front_ends.numpyro.definition import NumPyroModel as NumPyroModel
from .front_ends.stan.definition import StanModel as StanModel
from .kit import Target as Target, target as target, targets as targets
from .questions import borrow as borrow, contrast as contrast, plan as plan
from .result import Result as Result, load as load
from .sameness import compare_model as compare_model, same_model as same_model
from .solving import solve as solve
from .validation.results.verdicts import Verdict as Verdict

__version__: str
