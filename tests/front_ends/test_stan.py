"""Stan programs as models. The expected values are closed forms, or come from quadrature."""

import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import conjcheck as cc
from conjcheck.front_ends.registry import open_model
from conjcheck.front_ends.stan.ode_calls import with_step_limit
from conjcheck.front_ends.stan.source import StanSource
from tests.models.judges.weighted import cdf_gaps
from tests.models.restated import RESTATED
from tests.models.restated.constraints import CONSTRAINTS, program

stanli = pytest.importorskip("stanli")

EXAMPLES = Path(__file__).parents[2] / "examples"
COUNTS = """
data { int n; array[n] int<lower=0> y; }
parameters { real<lower=0> rate; }
model { rate ~ gamma(2, 1); y ~ poisson(rate); }
"""
DATA = {"n": 3, "y": [3, 5, 4]}
POSTERIOR = stats.gamma(14, scale=1 / 4)


def assert_matches(solution, truths):
    gaps = cdf_gaps(solution, truths)
    assert gaps.keys() == truths.keys()
    assert max(gaps.values()) <= max(solution.error, 1e-6), gaps


def write_csv(path, fit, chain):
    """As CmdStan does: with six digits, and with dots in the names."""
    names = ["lp__", "divergent__", *(name.replace("[", ".").replace(",", ".").rstrip("]") for name in fit.names)]
    statistics = [fit[name].reshape(fit.n_chains, -1)[chain] for name in names[:2]]
    rows = np.column_stack([*statistics, fit.draws()[chain]])
    header = f"# method = sample\n#     num_samples = {len(rows)}\n{','.join(names)}\n# Adaptation terminated"
    np.savetxt(path, rows, fmt="%.6g", delimiter=",", header=header, footer="# \n#  Elapsed Time: 0", comments="")


def as_cmdstanpy_holds_it(paths, draws):
    """It reads the settings of each chain from a file beside the draws."""
    cmdstanpy = pytest.importorskip("cmdstanpy", minversion="2")
    engine = {"engine": {"value": "nuts", "nuts": {"max_depth": 10}}}
    settings = {"num_samples": draws, "num_warmup": 1000, "algorithm": {"value": "hmc", "hmc": engine}}
    for number, path in enumerate(paths, 1):
        config = dict.fromkeys(["stan_major_version", "stan_minor_version", "stan_patch_version", "model_name"], "2")
        config |= {"id": number, "method": {"value": "sample", "sample": settings}}
        path.with_suffix(".json").write_text(json.dumps(config))
    return cmdstanpy.CmdStanMCMC.from_files(paths, [path.with_suffix(".json") for path in paths])


def sampled(code, data=None, **options):
    return stanli.Model(stan_code=code, data=data).sample(refresh=0, parallel_chains=1, **options)


@pytest.mark.parametrize("kind", CONSTRAINTS)
def test_each_constraint_gives_its_known_marginals_and_rounding_changes_no_verdict(kind, cli):
    *_, truths = CONSTRAINTS[kind]
    code = program(kind)
    solution = cc.solve(cc.StanModel(code), tolerance=0.02)
    assert_matches(solution, truths)

    Path("model.stan").write_text(code)
    fit = sampled(code, chains=2, samples=1500, delta=0.95)
    for chain in range(2):
        write_csv(f"{chain}.csv", fit, chain)
    unrounded = cc.check(cc.StanModel(code), fit, reference=False, advice=False)
    assert unrounded.verdict != "disagree" and unrounded.basis == "invariance"
    flags = ["--draws", "0.csv", "--draws", "1.csv", "--no-reference", "--require", "usable"]
    cli("check", "--model", "model.stan", *flags, status=0 if unrounded.usable else 1)


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_diagonal_that_rounding_shakes_is_not_taken_for_too_few_digits(precision):
    model = cc.StanModel("parameters { corr_matrix[2] R; } model { R ~ lkj_corr(4); }")
    rng = np.random.default_rng(0)
    matrices = np.ones((4, 1000, 2, 2))
    matrices[..., 0, 1] = matrices[..., 1, 0] = 2 * rng.beta(4, 4, (4, 1000)) - 1
    matrices[..., 1] *= 1 + np.finfo(precision).eps * rng.integers(-1, 2, (4, 1000, 2))
    assert cc.check(model, {"R": matrices.astype(precision)}, reference=False).usable
    assert cc.check(model, {"R": matrices.astype(precision)}).usable


def test_functions_includes_and_an_ode(tmp_path, capfd):
    (tmp_path / "decay.stan").write_text("vector decay(real t, vector y, real k) { return -k * y; } // ends here")
    (tmp_path / "model.stan").write_text("""
        functions {
          #include decay.stan
        }
        // #include absent.stan
        data { array[4] real ts; vector[4] y; }
        parameters { real<lower=0> k; }
        model { print("k is ", k); k ~ lognormal(-1, 1); y ~ normal(ode_rk45(decay, [5]', 0, ts, k)[:, 1], 0.3); }
    """)
    ts = np.array([1.0, 2, 4, 8])
    y = np.array([3.9, 2.5, 1.7, 0.3])
    solution = cc.solve(cc.StanModel(tmp_path / "model.stan", {"ts": ts, "y": y}))

    def density(k):
        return stats.lognorm.pdf(k, 1, scale=np.exp(-1)) * stats.norm.pdf(y, 5 * np.exp(-k * ts), 0.3).prod()

    below = integrate.quad(density, 0, 0.3)[0]
    assert solution.marginal("k").cdf(0.3) == pytest.approx(below / integrate.quad(density, 0, 2)[0], abs=1e-4)
    assert "k is" not in capfd.readouterr().out


@pytest.mark.parametrize("solver", ["rk45", "ckrk", "bdf", "adams"])
def test_a_stopped_solver_is_unknown_and_not_zero_until_a_draw_is_there(solver):
    code = f"""functions {{ vector spin(real t, vector y, real w) {{ return [-w * y[2], w * y[1]]'; }} }}
    parameters {{ real w; }} model {{ target += ode_{solver}(spin, [1, 0]', 0, {{1.0}}, w)[1, 1]; }}"""
    problem = open_model(cc.StanModel(code)).density.problem
    points = np.array([[2.0, 400.0]])
    near, far = problem.log_density(points)[0]
    assert near == pytest.approx(np.cos(2), abs=1e-4) and np.isnan(far)
    problem.positions({"w": points[0]})
    assert problem.log_density(points)[0, 1] == pytest.approx(np.cos(400), abs=0.01)


def test_a_posterior_that_needs_more_steps_than_the_start_does_is_found(monkeypatch):
    monkeypatch.setattr("conjcheck.front_ends.step_limit._LIMITS", (15, 60))
    # The solution has the length 1 whatever w is, so w keeps its prior.
    code = """functions { vector spin(real t, vector y, real w) { return [-w * y[2], w * y[1]]'; } }
    parameters { real w; } model { w ~ normal(8, 0.2); target += dot_self(ode_rk45(spin, [1, 0]', 0, {1.0}, w)[1]); }"""
    assert np.isnan(open_model(cc.StanModel(code)).density.problem.log_density(np.array([[8.0]])))
    assert_matches(cc.solve(cc.StanModel(code), tolerance=0.02), {"w": stats.norm(8, 0.2)})


def test_a_limit_on_steps_keeps_the_tolerances_that_were_given():
    code = "ode_bdf_tol(f, [1, 2]', 0, {1, 2}, 1e-3, 1e-4, n, k); integrate_ode_rk45(f, y, 0, t, {a, b}, r, i)"
    limited = "ode_bdf_tol(f,[1,2]',0,{1,2},1e-3,1e-4,min(n,9),k);integrate_ode_rk45(f,y,0,t,{a,b},r,i,1e-6,1e-6,9)"
    assert with_step_limit(code, 9).replace(" ", "") == limited


def test_data_may_be_infinite_or_missing_and_counts_may_be_floats():
    code = COUNTS.replace("int n;", "int n; real low, high, unused;").replace(
        "lower=0> rate", "lower=low, upper=high> rate"
    )
    data = {"n": 3.0, "y": np.array([3.0, 5.0, 4.0]), "low": 0, "high": np.inf, "unused": np.nan}
    assert_matches(cc.solve(cc.StanModel(code, data)), {"rate": POSTERIOR})


@pytest.mark.parametrize(
    ("statement", "rows"),
    [
        ("y ~ normal(mu, 2) T[0, ];", 3),
        ("y ~ normal(rep_vector(mu, 3), 2) T[0, ];", 3),
        ("y[1] ~ normal(mu, 2) T[0, ];", 1),
        (
            "for (i in 1:2) if (i > 1) (y[2:] .^ 2) ~ normal(mu, 2) T[0, ]; else {y[1], y[2]} ~ normal(mu, 2) T[0,];",
            4,
        ),
        ("truncated_lp(y, mu);", 3),
    ],
)
def test_truncation_has_its_whole_normaliser(statement, rows):
    code = f"""functions {{ void truncated_lp(vector v, real m) {{ v ~ normal(m, 2) T[0, ]; }} }}
    parameters {{ real mu; vector<lower=0>[3] y; }} model {{ {statement} }}"""
    means = np.array([-3, -1, 0.1, 0.5, 2])
    log_densities = open_model(cc.StanModel(code)).density.problem.log_density(np.vstack([means, np.zeros((3, 5))]))
    expected = rows * stats.truncnorm.logpdf(1, -means / 2, np.inf, means, 2)
    np.testing.assert_allclose(np.diff(log_densities[0]), np.diff(expected))


@pytest.mark.parametrize(
    ("model", "has_evidence"),
    [
        ("target += normal_lpdf(to_vector(m) | 0, 1); if (on) { target += normal_lpdf(1 | m[1], 1); }", True),
        ("target += normal_lpdf(m[1] | 0, 1);", False),
        ("if (on) { target += 1; target += std_normal_lpdf(m); }", False),
        ("if (on) target += 1; else target += std_normal_lpdf(m);", False),
    ],
)
def test_a_prior_counts_only_if_it_is_sure_to_cover_its_parameter(model, has_evidence):
    source = StanSource(f"data {{ int on; }} parameters {{ vector[2] m; }} model {{ {model} }}")
    assert source.has_every_constant == has_evidence


@pytest.mark.parametrize(
    ("statement", "moved"), [("v[2:3] = v[1:2];", [1, 1, 2]), ("v[{2, 1, 3}] = to_vector(v);", [2, 1, 3])]
)
def test_a_vector_is_assigned_to_itself_from_a_copy(statement, moved):
    branch = f"vector[3] v = 2 * y; {statement} target += [1, 10, 100] * v;"
    model = cc.StanModel(f"parameters {{ vector[3] y; }} model {{ if (y[1] > -9) {{ {branch} }} }}")
    log_density = open_model(model).density.problem.log_density(np.array([[1.0], [2], [3]]))
    assert log_density == pytest.approx(2 * np.dot([1, 10, 100], moved))


def test_a_rejection_is_a_density_of_zero():
    code = 'parameters { real x; } model { x ~ std_normal(); if (x < 0.5) reject("too low"); }'
    assert_matches(cc.solve(cc.StanModel(code)), {"x": stats.truncnorm(0.5, np.inf)})


def test_there_is_an_evidence_only_where_no_constant_is_dropped_and_no_prior_is_flat():
    full = COUNTS.replace("rate ~ gamma(2, 1); y ~ poisson(rate)", "target += PRIOR + poisson_lpmf(y | rate)")
    # The integral of rate^13 exp(-4 rate), over the factorials of the counts.
    evidence = np.log(6227020800 / 4**14 / (6 * 120 * 24))
    solution = cc.solve(cc.StanModel(full.replace("PRIOR", "gamma_lpdf(rate | 2, 1)"), DATA))
    assert solution.log_evidence() == pytest.approx(evidence, abs=1e-4)
    for code in (COUNTS, full.replace("PRIOR", "gamma_lupdf(rate | 2, 1)"), full.replace("PRIOR", "0")):
        assert cc.solve(cc.StanModel(code, DATA)).log_evidence() is None


@pytest.mark.parametrize(
    "code",
    [
        "parameters { real a, b; } model { 1 ~ normal(a + b, 1); }",
        "parameters { vector[45] b; } model { b[2:] ~ std_normal(); 1 ~ bernoulli_logit(b[1]); }",
        "parameters { real t; vector[8] z; } model { z ~ normal(0, exp(t)); [1, 0, 2, 1, 3, 1, 0, 2] ~ normal(z, 1); }",
    ],
)
def test_an_improper_posterior_is_refused(code):
    with pytest.raises(cc.Unsolvable):
        cc.solve(cc.StanModel(code), tolerance=0.02, budget=10)


def test_a_centred_funnel_is_not_taken_for_improper_where_rounding_levels_its_neck():
    restated = RESTATED["centred-meta-analysis"](103)
    exact = cc.solve(restated.model("PyMC"))
    assert_matches(cc.solve(restated.model("Stan"), tolerance=0.02), {"tau": exact.marginal("tau")})


def test_random_generated_quantities_are_told_from_derived_ones():
    generated = """generated quantities {
      real twice = 2 * rate; int is_high = rate > 3;
      int sure = bernoulli_rng(1e-12); real later = sure + rate; real branched = 0;
      real wait = 1 / rate;
      if (sure == 1) { branched = 1; }
      real failing = normal_rng(0, 6 - rate);
    }"""
    assert StanSource(COUNTS + generated).random_quantities == {"sure", "later", "branched", "failing"}
    solution = cc.solve(cc.StanModel(COUNTS + generated.replace("6 - rate", "1"), DATA))
    assert [variable.name for variable in solution.variables] == ["rate", "twice", "is_high", "wait"]
    assert_matches(solution, {"twice": stats.gamma(14, scale=0.5), "wait": stats.invgamma(14, scale=4)})


def test_a_failing_generated_quantity_leaves_the_parameters_alone():
    code = COUNTS + "generated quantities { real noise = normal_rng(0, 4 - rate); }"
    assert_matches(cc.solve(cc.StanModel(code, DATA)), {"rate": POSTERIOR})


@pytest.fixture(scope="module")
def schools():
    model = cc.StanModel(EXAMPLES / "schools.stan", EXAMPLES / "schools.json")
    return cc.solve(model, tolerance=0.02), sampled((EXAMPLES / "schools.stan").read_text(), EXAMPLES / "schools.json")


@pytest.mark.xdist_group("stan schools")
def test_a_stanli_fit_is_judged_and_advised_on(schools, tmp_path):
    solution, fit = schools
    result = cc.check(solution, fit, question="theta[1] > theta[3]", derive=["spread = 2 * tau"])
    assert result.verdict == "agree"
    assert result.cases[0]["mcmc"]["divergences"] == fit.divergences.sum()
    assert "new_school" in " ".join(result.unchecked)
    # By quadrature, half the priors' weight moves the median of mu by 0.343 sd, and widens tau by 28.1%.
    weaker = result.cases[0]["prior_check"]["sensitivity"][1]
    assert (weaker["shifted_parameter"], weaker["widened_parameter"]) == ("mu", "tau")
    assert abs(weaker["shift"] - 0.343) < 3 * weaker["shift_error"] < 0.05
    assert abs(weaker["widening"] - 0.281) < 3 * weaker["widening_error"] < 0.05
    findings = result.findings().set_index("topic")
    assert "cannot be run forwards" in findings.loc["fit", "sentence"]
    result.save(tmp_path / "report")
    report = (tmp_path / "report/report.html").read_text()
    assert "theta[8]" in report and "may drop constants" in report and "prior is improper" not in report


def test_a_prior_that_matters_is_flagged_from_lprior(tmp_path):
    program = tmp_path / "tight.stan"
    program.write_text((EXAMPLES / "schools.stan").read_text().replace("mu | 0, 5", "mu | 0, 2"))
    findings = cc.check_prior(cc.StanModel(program, EXAMPLES / "schools.json")).findings()
    assert findings.set_index("topic").loc["sensitivity", "flagged"]


@pytest.mark.xdist_group("stan schools")
def test_files_and_cmdstanpys_fit_of_them_are_judged_as_the_fit_itself_is(schools, tmp_path):
    solution, fit = schools
    paths = [tmp_path / f"{chain}.csv" for chain in range(fit.n_chains)]
    for chain, path in enumerate(paths):
        write_csv(path, fit, chain)
    expected = cc.check(solution, fit, advice=False)
    for given in (paths, as_cmdstanpy_holds_it(paths, fit.draws().shape[1])):
        result = cc.check(solution, given, advice=False)
        assert result.cases[0]["mcmc"]["divergences"] == fit.divergences.sum()
        np.testing.assert_allclose(result.accuracy()["coverage"], expected.accuracy()["coverage"], atol=1e-4)
    with pytest.raises(cc.InputError, match=r"absent\.csv"):
        cc.check(solution, tmp_path / "absent.csv")


@pytest.mark.xdist_group("stan schools")
def test_arviz_both_ways_and_a_pickle(schools):
    import arviz as az

    solution, fit = schools
    tree = pickle.loads(pickle.dumps(solution)).to_arviz(400)
    assert list(tree.posterior["theta_dim_0"]) == [1, 2, 3, 4, 5, 6, 7, 8]
    data = json.loads((EXAMPLES / "schools.json").read_text())
    expected = stats.norm.logpdf(data["y"], tree.posterior["theta"], data["se"])
    np.testing.assert_allclose(tree.log_likelihood["log_lik"], expected)

    draws = {name: fit.draws(name) for name in ("mu", "tau", "z", "theta")}
    draws["mu"] = draws["mu"] + 1
    named = az.from_dict({"posterior": draws}, coords={"school": list("ABCDEFGH")}, dims={"z": ["school"]})
    assert cc.check(solution, named, advice=False).verdict == "disagree"


def test_the_sum_of_the_priors_moves_a_median_as_the_closed_form_does():
    code = COUNTS.replace("model { rate ~ gamma(2, 1);", "LPRIOR model { target += lprior;")
    code = code.replace("LPRIOR", "transformed parameters { real lprior = gamma_lpdf(rate | 9, 4); }")
    _, weaker = cc.check_prior(cc.StanModel(code, DATA)).cases[0]["prior_check"]["sensitivity"]
    power = weaker["prior"]["power"]
    before = stats.gamma(21, scale=1 / 7)
    after = stats.gamma(13 + 8 * power, scale=1 / (3 + 4 * power))
    assert weaker["shift"] == pytest.approx((after.median() - before.median()) / before.std(), abs=0.05)
    with pytest.raises(cc.InputError, match="would need a variable lprior"):
        cc.check_prior(cc.StanModel(COUNTS, DATA))


def test_without_a_fit_it_is_sampled_and_what_is_skipped_is_named():
    result = cc.check(cc.StanModel(COUNTS, DATA))
    assert (result.verdict, result.basis) == ("agree", "exact")
    advice = " ".join(result.findings()["sentence"])
    assert "lprior" in advice and "log_lik" in advice
    with pytest.raises(cc.InputError, match="cannot be run forwards"):
        cc.calibrate(cc.StanModel(COUNTS, DATA))


def test_pymcs_own_samplers_take_a_program_with_a_constraint():
    model = cc.StanModel("parameters { simplex[3] p; } model { p ~ dirichlet([20, 30, 50]); }")
    assert cc.check(model, sampler="slice", samples=500, advice=False).usable


def test_a_target_and_a_model_that_bridgestan_holds():
    compiled = stanli.bridgestan_model(stan_code=COUNTS, data=DATA)
    for model in (compiled, pickle.loads(pickle.dumps(cc.StanModel(compiled)))):
        target = cc.target(model)
        assert_matches(target.posterior, {"rate": POSTERIOR})
        position = target.unconstrain({"rate": 2.0})
        assert target.constrain(position)["rate"] == pytest.approx(2)
        assert target.value_and_grad(position)[1] == pytest.approx([14 - 4 * 2])
    with pytest.raises(cc.InputError, match="JAX cannot trace a Stan program"):
        target.jax()


@pytest.mark.parametrize(
    ("code", "data", "message"),
    [
        (COUNTS.replace("rate;", "rate"), DATA, r"model\.stan', line 3, column"),
        (COUNTS.replace("poisson", "poison"), DATA, r"model\.stan', line 4(.|\n)*poison"),
        ("#include absent.stan\n" + COUNTS, DATA, "Could not find include file 'absent.stan'"),
        (COUNTS, {"n": 3, "Y": [1, 2, 3]}, r"needs y as data, not found in data\.json"),
        (COUNTS, {"n": 2, "y": [1, 2, 3]}, r"y has the size \(3\), but is declared with \(2\)"),
        (COUNTS, {"n": 1, "y": [-1]}, r"y.* is -1"),
        (COUNTS, {"n": 1, "y": [0.5]}, r"name=y"),
        (COUNTS, {"n": 1, "y": ["one"]}, r"data\.json.*\by\b"),
        (COUNTS, "n <- 3", "not Stan's JSON"),
        (COUNTS, [1, 2], "one JSON object"),
        ("generated quantities { real y = normal_rng(0, 1); }", {}, "has no parameters"),
        ("parameters { complex z; } model { abs(z) ~ std_normal(); }", {}, "Compile it with BridgeStan"),
        ("functions { vector f(vector v, int n) { return n ? f(v, n - 1) : v; } }" + COUNTS, DATA, "f may call itself"),
        ("transformed data { real y = normal_rng(0, 1); } parameters { real x; }", {}, "each seed has another"),
        ("data { real y; } parameters { real x; } model { y ~ normal(x, 1); }", {"y": "NaN"}, "no density.*nan"),
    ],
)
def test_bad_input_is_named(cli, code, data, message):
    Path("model.stan").write_text(code)
    Path("data.json").write_text(data if isinstance(data, str) else json.dumps(data))
    assert re.search(message, cli("exact", "data.json", "--model", "model.stan", status=2).output)


def test_draws_of_another_program_are_refused():
    other = sampled("parameters { real mu; real<lower=0> s; } model { mu ~ std_normal(); s ~ gamma(2, 1); }")
    model = cc.StanModel("parameters { real mu, b; } model { mu ~ normal(3, 1); b ~ std_normal(); }")
    with pytest.raises(cc.InputError, match="another Stan program: they lack b, and have s"):
        cc.check(model, other)
    with pytest.raises(cc.InputError, match="no variable 'rate'; they have mu and s"):
        cc.check(cc.StanModel(COUNTS, DATA), other)


def test_programs_side_by_side_get_leave_one_out_and_resume(cli, cases_from):
    rows = "generated quantities { vector[n] log_lik; for (i in 1:n) log_lik[i] = poisson_lpmf(y[i] | rate); }"
    Path("a.stan").write_text(COUNTS + rows)
    Path("b.stan").write_text(COUNTS.replace("2, 1", "1, 3"))
    Path("data.json").write_text(json.dumps(DATA))
    command = ("exact", "data.json", "--model", "a.stan", "--model", "b.stan", "--jobs", 2, "--resume", "--out", "out")
    first = cases_from(*command)
    with_rows, without = first[0]["comparison"]
    # Given the other rows, each is negative binomial.
    elpd = sum(stats.nbinom.logpmf(y, 14 - y, 3 / 4) for y in DATA["y"])
    assert with_rows["elpd_loo"] == pytest.approx(elpd, abs=0.05)
    assert "log_lik" in " ".join(without["warnings"])

    Path("b.stan").write_text(COUNTS.replace("2, 1", "1, 4"))
    second = cases_from(*command)
    assert [case["fingerprint"] == old["fingerprint"] for case, old in zip(second, first, strict=True)] == [True, False]


def test_a_crash_takes_no_other_case_with_it_even_with_one_job():
    class Crashing(cc.StanModel):
        """Its process dies when it is first evaluated, as it would if Stan crashed."""

        def _bridge_for(self, code, *, has_step_limit):
            os._exit(139)

    crashed, sound = cc.check([Crashing(COUNTS, DATA), cc.StanModel(COUNTS, DATA)], jobs=1, advice=False).cases
    assert "died" in crashed["error"]
    assert sound["verdict"] == "agree"


def test_a_case_file_finds_its_program_beside_it(cli, cases_from):
    Path("cases").mkdir()
    Path("cases/counts.stan").write_text(COUNTS)
    Path("cases/counts.json").write_text(json.dumps(DATA), encoding="utf-16")
    Path("cases/cases.toml").write_text('[[case]]\nmodel = "counts.stan"\ndata = "counts.json"\n')
    (case,) = cases_from("suite", "cases/cases.toml")
    assert (case["model"], case["n"], case["verdict"]) == ("Stan", 3, "agree")
