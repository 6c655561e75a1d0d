"""Holds the density that conjcheck has for a Stan program to the `lp__` of real CmdStan, and judges CmdStan's fits.

It runs only where CmdStanPy finds CmdStan, as it does in an environment that has conda-forge's `cmdstan`.
"""

import logging
import sys
import tempfile
from pathlib import Path

import cmdstanpy
import numpy as np

import conjcheck as cc
from conjcheck.front_ends.registry import open_model
from tests.claims.manual import LANGUAGES_CMDSTAN
from tests.claims.scorecard import Scorecard
from tests.models.restated import RESTATED
from tests.models.restated.constraints import CONSTRAINTS, program

# An ODE's tolerances are far coarser, but the two solvers take the same steps.
TOLERANCE = 1e-8
ODE = """functions { vector decay(real t, vector y, real k) { return -k * y; } }
data { array[4] real ts; vector[4] y; }
parameters { real<lower=0> k, start; }
model { k ~ lognormal(-1, 1); start ~ normal(5, 1); y ~ normal(ode_rk45(decay, [start]', 0, ts, k)[:, 1], 0.3); }"""

# Each constraint whose Jacobian has a constant, with no statement that drops one.
EVERY_CONSTANT = """parameters { simplex[4] p; sum_to_zero_vector[3] z; corr_matrix[3] R; cov_matrix[2] S;
  cholesky_factor_corr[3] L; real<lower=-1, upper=3> b; real<offset=2, multiplier=5> x; }
model { target += dirichlet_lpdf(p | [2, 3, 5, 4]) + normal_lpdf(z | 0, 2) + lkj_corr_lpdf(R | 4);
  target += wishart_lpdf(S | 9, [[1, 0.5], [0.5, 2]]) + lkj_corr_cholesky_lpdf(L | 3);
  target += uniform_lpdf(b | -1, 3) + student_t_lpdf(x | 9, 2, 5); }"""


def programs() -> dict[str, tuple[str, dict]]:
    # A unit vector's draws do not keep the length on which its `lp__` depends.
    constraints = [kind for kind in CONSTRAINTS if "unit vector" not in kind]
    chosen = {
        "constraints": (program(*constraints), {}),
        "every-constant": (EVERY_CONSTANT, {}),
        "ode": (ODE, {"ts": [1, 2, 4, 8], "y": [3.9, 2.5, 1.7, 0.3]}),
    }
    for name in ("logistic-random-intercepts", "marginal-gp", "weibull", "heavy-tailed-mean"):
        restated = RESTATED[name](0)
        chosen[name] = (restated.program, restated.data)
    return chosen


def examine(path: Path, data: dict) -> tuple[float, cc.Result]:
    """The largest difference in log density over the draws, and the check of the fit."""
    compiled = cmdstanpy.CmdStanModel(stan_file=path)
    fit = compiled.sample(data, seed=1, sig_figs=18, adapt_delta=0.95, show_progress=False, parallel_chains=1)
    model = cc.StanModel(path, data)
    problem = open_model(model).density.problem
    ours = problem.log_density(problem.positions(fit.stan_variables()))[0]
    differences = ours - fit.method_variables()["lp__"].T.ravel()
    if not problem.has_evidence:
        # Stan leaves it to each implementation which constants a `~` drops, and stanli keeps some.
        differences -= np.median(differences)
    return float(np.abs(differences).max()), cc.check(model, fit, advice=False)


def main() -> None:
    try:
        cmdstanpy.cmdstan_path()
    except ValueError:
        return print("CmdStan is left out: it is not installed", file=sys.stderr)
    logging.getLogger("cmdstanpy").disabled = True
    scorecard = Scorecard(LANGUAGES_CMDSTAN)
    print("| Program | Largest difference from `lp__` | Verdict | Basis |\n|---|--:|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (code, data) in programs().items():
            path = Path(folder) / f"{name}.stan"
            path.write_text(code)
            difference, result = examine(path, data)
            print(f"| {name} | {difference:.1e} | {result.verdict} | {result.basis} |", flush=True)
            scorecard.add("density", not difference <= TOLERANCE)
            scorecard.add("disagree", result.verdict == "disagree")
    scorecard.finish()


if __name__ == "__main__":
    main()
