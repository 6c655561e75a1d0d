"""Stan programs with every kind of constraint, and with no data, so that their marginals are known."""

import numpy as np
from scipy import stats

# Each has declarations, a model block, and the true marginals of some entries.
CONSTRAINTS = {
    "bounds": (
        "real<upper=3> a; real<lower=-1, upper=3> b; array[2] vector<lower={[1, 2]', [1, 2]'}>[2] c;",
        "3 - a ~ gamma(2, 1); (b + 1) / 4 ~ beta(2, 5); for (i in 1:2) c[i] - [1, 2]' ~ gamma(2 * i, [1, 3]');",
        {
            "a": stats.pearson3(-np.sqrt(2), 1, np.sqrt(2)),
            "b": stats.beta(2, 5, -1, 4),
            "c[2,1]": stats.gamma(4, 1),
            "c[1,2]": stats.gamma(2, 2, 1 / 3),
        },
    ),
    "dependent bounds and an ordering": (
        "real<lower=0, upper=1> low; real<lower=low, upper=1> high; positive_ordered[2] waits;",
        "waits ~ exponential(1);",
        {"low": stats.beta(1, 2), "high": stats.beta(2, 1), "waits[1]": stats.expon(scale=0.5)},
    ),
    "simplexes and zero sums": (
        "array[2] simplex[3] p; sum_to_zero_vector[4] z;",
        "p[1] ~ dirichlet([2, 3, 5]); p[2] ~ dirichlet([9, 2, 2]); z ~ std_normal();",
        {"p[1,2]": stats.beta(3, 7), "p[2,1]": stats.beta(9, 4), "z[4]": stats.norm(0, np.sqrt(0.75))},
    ),
    "matrices": (
        "cholesky_factor_corr[3] L; corr_matrix[2] R; cov_matrix[2] S;",
        "L ~ lkj_corr_cholesky(3); R ~ lkj_corr(4); S ~ wishart(9, [[1, 0.5], [0.5, 2]]);",
        {"L[3,1]": stats.beta(3.5, 3.5, -1, 2), "R[1,2]": stats.beta(4, 4, -1, 2), "S[2,2]": stats.chi2(9, 0, 2)},
    ),
    "a covariance's factor and a unit vector": (
        "cholesky_factor_cov[2] F; unit_vector[3] u;",
        "F ~ wishart_cholesky(7, [[1, 0], [0, 1]]);",
        {"F[1,1]": stats.chi(7), "F[2,1]": stats.norm(), "u[3]": stats.uniform(-1, 2)},
    ),
    # Far down the funnel, rounding loses the coordinates of x.
    "offsets and multipliers": (
        "real mu; real<lower=0> tau; vector<offset=mu, multiplier=tau>[30] x;",
        "mu ~ normal(3, 1); tau ~ std_normal(); x ~ normal(mu, tau);",
        {"mu": stats.norm(3), "tau": stats.halfnorm()},
    ),
}


def program(*kinds: str) -> str:
    declarations = " ".join(CONSTRAINTS[kind][0] for kind in kinds)
    statements = " ".join(CONSTRAINTS[kind][1] for kind in kinds)
    return f"parameters {{ {declarations} }} model {{ {statements} }}"
