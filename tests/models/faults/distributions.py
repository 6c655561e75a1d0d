"""Every distribution of PyMC, as a function of a real `m`, a positive `s` and a probability `p`."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

PATH = np.eye(4, k=1, dtype=int) + np.eye(4, k=-1, dtype=int)
COV = 0.5 + np.eye(3)
CUTS = np.array([-1.0, 0.0, 1.5])
GRID = np.linspace(0, 3, 20)


def shares(p):
    return pt.stack([p / 2, p / 2, 1 - p])


def start():
    return pm.Normal.dist(0, 1)


# By name, its keywords.
DISTRIBUTIONS = {
    "AR": lambda m, s, p: {"rho": [p], "sigma": s, "init_dist": start(), "steps": 4, "ar_order": 1},
    "AsymmetricLaplace": lambda m, s, p: {"kappa": 1 + p, "mu": m, "b": s},
    "Bernoulli": lambda m, s, p: {"p": p},
    "Beta": lambda m, s, p: {"alpha": s, "beta": 3 * p},
    "BetaBinomial": lambda m, s, p: {"n": 10, "alpha": s, "beta": 3 * p},
    "Binomial": lambda m, s, p: {"n": 10, "p": p},
    "CAR": lambda m, s, p: {"mu": m * np.ones(4), "W": PATH, "alpha": p, "tau": s},
    "Categorical": lambda m, s, p: {"p": shares(p)},
    "Cauchy": lambda m, s, p: {"alpha": m, "beta": s},
    "Censored": lambda m, s, p: {"dist": pm.Normal.dist(m, s), "lower": -1, "upper": 2},
    "ChiSquared": lambda m, s, p: {"nu": s},
    "DiracDelta": lambda m, s, p: {"c": 3},
    "Dirichlet": lambda m, s, p: {"a": 1 + s * shares(p)},
    "DirichletMultinomial": lambda m, s, p: {"n": 10, "a": 1 + s * shares(p)},
    "DiscreteUniform": lambda m, s, p: {"lower": -2, "upper": 7},
    "DiscreteWeibull": lambda m, s, p: {"q": p, "beta": s},
    "EulerMaruyama": lambda m, s, p: {
        "dt": 0.1,
        "sde_fn": lambda x, a, b: (a - x, b),
        "sde_pars": (m, s),
        "init_dist": start(),
        "steps": 4,
    },
    "ExGaussian": lambda m, s, p: {"mu": m, "sigma": s, "nu": 3 * p},
    "Exponential": lambda m, s, p: {"lam": s},
    "GARCH11": lambda m, s, p: {"omega": s, "alpha_1": p / 2, "beta_1": 0.3, "initial_vol": s, "steps": 4},
    "Gamma": lambda m, s, p: {"alpha": 3 * p, "beta": s},
    "GaussianRandomWalk": lambda m, s, p: {"mu": m, "sigma": s, "init_dist": start(), "steps": 4},
    "Geometric": lambda m, s, p: {"p": p},
    "Gumbel": lambda m, s, p: {"mu": m, "beta": s},
    "HalfCauchy": lambda m, s, p: {"beta": s},
    "HalfNormal": lambda m, s, p: {"sigma": s},
    "HalfStudentT": lambda m, s, p: {"nu": 8 * p, "sigma": s},
    "HurdleGamma": lambda m, s, p: {"psi": p, "alpha": 2, "beta": s},
    "HurdleLogNormal": lambda m, s, p: {"psi": p, "mu": m, "sigma": s},
    "HurdleNegativeBinomial": lambda m, s, p: {"psi": p, "mu": s, "alpha": 2},
    "HurdlePoisson": lambda m, s, p: {"psi": p, "mu": s},
    "HyperGeometric": lambda m, s, p: {"N": 30, "k": 12, "n": 9},
    "ICAR": lambda m, s, p: {"W": PATH, "sigma": s},
    "Interpolated": lambda m, s, p: {"x_points": GRID, "pdf_points": np.exp(-GRID)},
    "InverseGamma": lambda m, s, p: {"alpha": 6 * p, "beta": s},
    "KroneckerNormal": lambda m, s, p: {"mu": m * np.ones(6), "covs": [s * COV, COV[:2, :2]], "sigma": p},
    "Kumaraswamy": lambda m, s, p: {"a": s, "b": 3 * p},
    "LKJCholeskyCov": lambda m, s, p: {"n": 3, "eta": 2, "sd_dist": pm.Exponential.dist(s), "compute_corr": False},
    "LKJCorr": lambda m, s, p: {"n": 3, "eta": 2},
    "Laplace": lambda m, s, p: {"mu": m, "b": s},
    "LogNormal": lambda m, s, p: {"mu": m, "sigma": s},
    "Logistic": lambda m, s, p: {"mu": m, "s": s},
    "LogitNormal": lambda m, s, p: {"mu": m, "sigma": s},
    "MatrixNormal": lambda m, s, p: {"mu": m * np.ones((3, 2)), "rowcov": s * COV, "colcov": COV[:2, :2]},
    "Mixture": lambda m, s, p: {"w": [p, 1 - p], "comp_dists": [pm.Normal.dist(m, s), pm.Exponential.dist(s)]},
    "Moyal": lambda m, s, p: {"mu": m, "sigma": s},
    "Multinomial": lambda m, s, p: {"n": 10, "p": shares(p)},
    "MvGaussianRandomWalk": lambda m, s, p: {
        "mu": m * np.ones(3),
        "cov": s * COV,
        "init_dist": pm.MvNormal.dist(np.zeros(3), COV),
        "steps": 2,
    },
    "MvNormal": lambda m, s, p: {"mu": m * np.ones(3), "cov": s * COV},
    "MvStudentT": lambda m, s, p: {"nu": 10 * p, "mu": m * np.ones(3), "scale": s * COV},
    "MvStudentTRandomWalk": lambda m, s, p: {
        "nu": 10 * p,
        "mu": m * np.ones(3),
        "scale": s * COV,
        "init_dist": pm.MvNormal.dist(np.zeros(3), COV),
        "steps": 2,
    },
    "NegativeBinomial": lambda m, s, p: {"mu": s, "alpha": 3 * p},
    "Normal": lambda m, s, p: {"mu": m, "sigma": s},
    "NormalMixture": lambda m, s, p: {"w": [p, 1 - p], "mu": [m, 30], "sigma": s},
    "OrderedLogistic": lambda m, s, p: {"eta": m, "cutpoints": CUTS},
    "OrderedMultinomial": lambda m, s, p: {"eta": m, "cutpoints": CUTS, "n": 10},
    "OrderedProbit": lambda m, s, p: {"eta": m, "cutpoints": CUTS, "sigma": s},
    "Pareto": lambda m, s, p: {"alpha": 5 * p, "m": s},
    "Poisson": lambda m, s, p: {"mu": s},
    "PolyaGamma": lambda m, s, p: {"h": s, "z": m},
    "RandomWalk": lambda m, s, p: {"innovation_dist": pm.Laplace.dist(m, s), "init_dist": start(), "steps": 4},
    "Rice": lambda m, s, p: {"nu": 3 * p, "sigma": s},
    "SkewNormal": lambda m, s, p: {"mu": m, "sigma": s, "alpha": 4 * p},
    "SkewStudentT": lambda m, s, p: {"a": 4 * p, "b": 3, "mu": m, "sigma": s},
    "StickBreakingWeights": lambda m, s, p: {"alpha": s, "K": 3},
    "StudentT": lambda m, s, p: {"nu": 6 * p, "mu": m, "sigma": s},
    "Triangular": lambda m, s, p: {"lower": -20, "c": p, "upper": 20 + s},
    "Truncated": lambda m, s, p: {"dist": pm.Gumbel.dist(m, s), "lower": -1, "upper": 2},
    "TruncatedNormal": lambda m, s, p: {"mu": m, "sigma": s, "lower": -1, "upper": 2},
    "Uniform": lambda m, s, p: {"lower": -20, "upper": 20 + s},
    "VonMises": lambda m, s, p: {"mu": m, "kappa": s},
    "Wald": lambda m, s, p: {"mu": s, "lam": 3 * p},
    "Weibull": lambda m, s, p: {"alpha": 3 * p, "beta": s},
    "Wishart": lambda m, s, p: {"nu": 4 + s, "V": s * COV},
    "ZeroInflatedBinomial": lambda m, s, p: {"psi": p, "n": 10, "p": p},
    "ZeroInflatedNegativeBinomial": lambda m, s, p: {"psi": p, "mu": s, "alpha": 2},
    "ZeroInflatedPoisson": lambda m, s, p: {"psi": p, "mu": s},
    "ZeroSumNormal": lambda m, s, p: {"sigma": s, "shape": 4},
}
# With a point mass, they can only be data. PyMC has no density for a free Wishart that has parents.
OBSERVED = {"Censored": [0.5, 2.0], "HurdleGamma": [0.0, 1.5], "HurdleLogNormal": [0.0, 1.5], "Wishart": COV}


def parents():
    return pm.Normal("m", 0.5, 0.5), pm.LogNormal("s", 0.7, 0.2), pm.Beta("p", 8, 8)


def stock(name: str) -> pm.Model:
    with pm.Model() as model:
        data = {"observed": OBSERVED[name]} if name in OBSERVED else {}
        getattr(pm, name)("x", **DISTRIBUTIONS[name](*parents()), **data)
    return model
