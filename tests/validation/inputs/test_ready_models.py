"""Ready models against quadrature written for each."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import conjcheck as cc

SCHOOLS = "school,effect,se\nA,28,15\nB,8,10\nC,-3,16\nD,7,11\nE,-1,9\nF,1,11\nG,18,10\nH,12,18\n"
META = ("-", "--model", "meta-analysis", "--y", "effect", "--se", "se", "--by", "school")
# Freireich and others' (1963) remissions under 6-MP.
WEEKS = np.array([6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35])
RELAPSED = np.arange(21) < 9


def on_a_grid(log_likelihood, first, second):
    """Two parameters under lognormal priors, each given as (mu, sigma): their values, weights and evidence."""
    z = np.linspace(-7, 7, 561)
    a, b = np.meshgrid(*(np.exp(mu + sigma * z) for mu, sigma in (first, second)), indexing="ij")
    with np.errstate(all="ignore"):
        weights = np.exp(log_likelihood(a[..., None], b[..., None]).sum(axis=-1))
    weights = np.nan_to_num(weights) * np.outer(*[stats.norm.pdf(z) * (z[1] - z[0])] * 2)
    return a, b, weights / weights.sum(), np.log(weights.sum())


def test_a_meta_analysis_from_table_to_report(cli, tmp_path):
    prior = ("--prior", 'mu="Normal(0, 5)", tau="Cauchy(0, 5)"', "--question", "mu > 0")
    output = cli("check", *META, *prior, "--out", "out", stdin=SCHOOLS).stdout
    (case,) = cc.load("out").cases
    y, se = np.array([row.split(",")[1:] for row in SCHOOLS.split()[1:]], dtype=float).T
    tau = stats.halfcauchy.ppf((np.arange(20_000) + 0.5) / 20_000, scale=5)[:, None]
    precisions = 1 / (se**2 + tau**2)
    variance = 1 / (1 / 25 + precisions.sum(axis=1))
    mean = variance * (precisions @ y)
    weights = np.sqrt(variance * precisions.prod(axis=1)) * np.exp((mean**2 / variance - precisions @ y**2) / 2)
    new = case["exact"]["parameters"]["theta_new"]
    below = stats.norm.cdf(new["upper"], mean, np.sqrt(variance + tau[:, 0] ** 2))
    above = np.average(stats.norm.sf(0, mean, variance**0.5), weights=weights)
    assert (np.average(below, weights=weights), case["question"]["probability"]) == approx((0.975, above), abs=1e-4)
    assert case["verdict"] == "agree" and case["prior"]["tau"] == "HalfCauchy(scale=5)"
    names = ["mu", "tau", "theta_new", *(f"theta[{school}]" for school in "ABCDEFGH")]
    assert list(case["exact"]["parameters"]) == list(case["mcmc"]["parameters"]) == names
    assert f"{above:.3f}" in output and f"{above:.3f}" in case["methods"] and "8 studies" in case["methods"]
    assert "a new group" in output and "Shrinkage" in (tmp_path / "out/report.html").read_text()


def test_rat_tumours(shared):
    known = json.loads((shared / "solved_models.json").read_text())["models"]["rat_tumours"]
    priors = {"mu": "Uniform(0, 1)", "kappa": "Exponential(0.05)"}
    solution = cc.solve("hierarchical-binomial", y=known["data"]["y"], trials=known["data"]["n"], priors=priors)
    assert solution.log_evidence() == approx(known["log_evidence"], abs=1e-4)
    for ours, theirs in (("mu", "phi"), ("p_new", "phi"), ("kappa", "kappa"), ("p[71]", "p[70]")):
        assert solution.marginal(ours).mean() == approx(known["posterior"][theirs]["mean"], rel=1e-4)


def test_pooled_rates_add_up_each_groups_rows():
    y, exposure = np.array([5, 1, 14, 3, 19]), np.array([94, 16, 126, 5, 31])
    mu, shape, weights, evidence = on_a_grid(
        lambda mu, shape: stats.nbinom.logpmf(y, shape, shape / (shape + mu * exposure)), (-1, 1), (0.5, 0.7)
    )
    table = {"y": [2, *y[1:], 3, 9], "exposure": [90, *exposure[1:], 4, 1], "by": [*"abcde", "a", None]}
    solution = cc.solve("hierarchical-poisson", **table, priors="mu ~ LogNormal(-1, 1), shape=LogNormal(0.5, 0.7)")
    new = solution.marginal("rate_new")
    assert solution.log_evidence() == approx(evidence, abs=1e-4)
    assert solution.marginal("rate[a]").mean() == approx((weights * (shape + 5) / (shape / mu + 94)).sum(), rel=1e-4)
    assert new.var() + new.mean() ** 2 == approx((weights * mu**2 * (1 + 1 / shape)).sum(), rel=1e-3)
    assert new.cdf(0.5) == approx((weights * stats.gamma.cdf(0.5, shape, scale=mu / shape)).sum(), abs=1e-4)


def test_censored_weibull(tmp_path):
    def log_likelihood(shape, scale):
        lifetime = stats.weibull_min(shape, scale=scale)
        return np.where(RELAPSED, lifetime.logpdf(WEEKS), lifetime.logsf(WEEKS))

    shape, scale, weights, evidence = on_a_grid(log_likelihood, (0, 0.5), (3, 1))
    priors = {"shape": "LogNormal(0, 0.5)", "scale": "LogNormal(3, 1)"}
    result = cc.check_prior("weibull", y=WEEKS, event=RELAPSED, priors=priors, times=[12, 24])
    (case,), means = result.cases, result.summary()["mean"]
    assert case["exact"]["log_evidence"] == approx(evidence, abs=1e-4)
    assert means["survival[12]"] == approx((weights * np.exp(-((12 / scale) ** shape))).sum(), abs=1e-4)
    assert means["median"] == approx((weights * scale * np.log(2) ** (1 / shape)).sum(), rel=1e-3)
    # The published Kaplan-Meier estimate after the last relapse.
    assert case["survival"]["steps"][-1][1] == approx(0.448, abs=5e-4)
    assert "21 lifetimes with 9 events" in case["methods"] and "survival[24]" in case["methods"]
    assert "fitted survival curve" in result.save(tmp_path).read_text()


@pytest.mark.parametrize(
    ("flags", "table", "message"),
    [
        (("--prior", 'sigma="HalfNormal(1)"'), SCHOOLS, "unknown parameter 'sigma'. Choices: mu, tau"),
        (("--prior", 'tau="Normal(1, 1)"'), SCHOOLS, "the prior of tau: Normal(mu=1, sigma=1) reaches outside"),
        (("--prior", "Normal(0, 1)"), SCHOOLS, "each parameter a distribution"),
        (("--prior", "mu=Flat()", "--prior", "mu=Flat()"), SCHOOLS, "two priors"),
        (("--trials", "se"), SCHOOLS, "takes no trials"),
        (("--versus", "A"), SCHOOLS, "theta[b] - theta[a]"),
        ((), SCHOOLS.replace("16", "0"), "line 4), column 'se'"),
        ((), SCHOOLS.replace("B", "A"), "'A' has 2 rows"),
        ((), "school,effect,se\nA,28,15\n", "two groups or more"),
    ],
)
def test_refusals(cli, flags, table, message):
    assert message in cli("exact", *META, *flags, stdin=table, status=2).output


def test_priors_without_a_table(cases_from, cli):
    priors = "mu=LogNormal(0, 1), shape=Gamma(3, 0.5)"
    (case,) = cases_from("prior", "--model", "hierarchical-poisson", "--prior", priors)
    new = case["exact"]["parameters"]["rate_new"]
    # E mu² = e², and E 1/shape = 0.5 / (3 − 1).
    assert (new["mean"], new["sd"]) == approx((np.e**0.5, (1.25 * np.e**2 - np.e) ** 0.5), rel=1e-3)
    assert case["reason"].startswith("With 95% probability the prior puts mu from 0.141 to 7.1")
    assert case["methods"] is None and "rate_new that of a new group" in case["notes"][0]
    lifetimes = cc.check_prior("weibull", priors="shape=Gamma(4, 2), scale=Exponential(0.1)")
    assert lifetimes.summary()["mean"][["shape", "scale"]].tolist() == approx([2, 10], rel=1e-4)
    assert "tau needs a proper prior" in cli("prior", *META[1:3], "--prior", "mu=Normal(0, 1)", status=2).output
    assert "needs a table" in cli("exact", *META[1:3], status=2).output


def test_a_case_file_holds_ready_models_beside_closed_forms(cases_from):
    Path("cases").mkdir()
    Path("cases/schools.csv").write_text(SCHOOLS)
    Path("cases/c.toml").write_text("""
        [[case]]
        data = { y = [3] }
        model = "gamma-poisson"
        prior = "Gamma(3, 5)"
        [[case]]
        data = "schools.csv"
        model = "meta-analysis"
        y = "effect"
        se = "se"
        by = "school"
        prior = { mu = "Normal(0, 5)", tau = "HalfCauchy(5)" }
        samples = 2000
    """)
    closed, solved = cases_from("suite", "cases/c.toml", "--jobs", 1)
    assert (closed["verdict"], solved["verdict"], solved["runs"][0]["draws"]) == ("agree", "agree", 2000)
    assert solved["prior"]["tau"] == "HalfCauchy(scale=5)" and solved["pooling"]["own"]["A"] == 28


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('model = "meta-analysis"\nprior = { sigma = "HalfNormal(1)" }', "case 1: prior: unknown parameter 'sigma'"),
        ('model = "meta-analysis"\nquestion = "rate > 1"', "'rate'"),
        ('model = "meta-analysis"\ntimes = 3', "takes no times"),
        ('model = "meta-analisys"', "Did you mean 'meta-analysis'"),
        ('model = "gamma-poisson"\nfamily = "poisson"', "has a closed form"),
        ('model = "mine.py"', "never runs code"),
        ('model = "mine.py"\nformula = "y ~ se"', "in place of the model"),
    ],
)
def test_a_case_files_refusals(cli, keys, message):
    Path("mine.py").write_text("open('ran', 'w').close()")
    Path("c.toml").write_text(f"[[case]]\ndata = {{ y = [1, 2], se = [1, 1] }}\n{keys}")
    assert message in cli("suite", "c.toml", status=2).output and not Path("ran").exists()


def test_three_precise_studies_are_sampled_without_divergences():
    result = cc.check("meta-analysis", y=[0.1, 0.5, 0.9], se=[0.1] * 3)
    (run,) = result.cases[0]["runs"]
    assert (result.verdict, run["divergences"]) == ("agree", 0)


def test_a_solution_has_the_notes_that_a_check_has(tmp_path):
    (tmp_path / "t.csv").write_text("y,se\n1,1\n,1\n3,1\n2,\n5,2\n")
    for model, columns in (("meta-analysis", {"y": "y", "se": "se"}), ("y ~ se", {})):
        notes = cc.solve(model, data=tmp_path / "t.csv", **columns).notes
        assert notes[0] == "Rows left out for a missing value: 2." and "lines 3" in notes[1]
        assert notes[1:] == cc.check_prior(model, tmp_path / "t.csv", **columns).cases[0]["notes"]
