"""NumPyro models. The expected values are closed forms, or come from quadrature."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import conjcheck as cc
from conjcheck.front_ends.registry import open_model
from tests.models.judges.weighted import cdf_gaps

numpyro = pytest.importorskip("numpyro")
jax = pytest.importorskip("jax")
jnp = jax.numpy
dist = numpyro.distributions

Y = np.array([1.2, 0.4, 2.1, 1.7, 0.9, 1.5, 2.4, 0.2, 1.1, 1.8])


def normal_mean(y, scale=1.0):
    mu = numpyro.sample("mu", dist.Normal(0, scale))
    with numpyro.plate("row", len(y)):
        numpyro.sample("y", dist.Normal(mu, 1), obs=y)


def posterior_of(y, scale=1.0):
    precision = len(y) + scale**-2
    return stats.norm(np.sum(y) / precision, precision**-0.5)


def assert_matches(solution, truths):
    gaps = cdf_gaps(solution, truths)
    assert gaps.keys() == truths.keys()
    assert max(gaps.values()) <= max(solution.error, 1e-6), gaps


def test_it_runs_in_64_bits_and_leaves_jax_as_it_was():
    """In 32 bits, numbers this large are 64 apart."""

    def shifted(y):
        mu = numpyro.sample("mu", dist.Normal(1e9, 1))
        numpyro.deterministic("excess", mu - 1e9)
        numpyro.sample("y", dist.Normal(mu, 1), obs=jnp.asarray(y))

    with jax.enable_x64(False):
        solution = pickle.loads(pickle.dumps(cc.solve(cc.NumPyroModel(shifted, 1e9 + Y))))
        assert jnp.ones(1).dtype == np.float32
    assert_matches(solution, {"excess": posterior_of(Y)})
    assert solution.log_evidence() == pytest.approx(stats.multivariate_normal(cov=1 + np.eye(10)).logpdf(Y), abs=1e-4)
    assert solution.sample(2000, seed=0)["excess"].std() == pytest.approx(11**-0.5, rel=0.1)


def test_masked_rows_count_nowhere():
    def masked(y):
        mu = numpyro.sample("mu", dist.Normal())
        with numpyro.plate("row", len(y)), numpyro.handlers.mask(mask=~jnp.isnan(y)):
            numpyro.sample("y", dist.Normal(mu, 1), obs=y)

    model = cc.NumPyroModel(masked, np.insert(Y, [2, 5], np.nan))
    solution = cc.solve(model)
    assert_matches(solution, {"mu": posterior_of(Y)})
    tree = solution.to_arviz(40)
    np.testing.assert_allclose(tree.log_likelihood["y"], stats.norm.logpdf(Y, tree.posterior["mu"].values[..., None]))
    result = cc.check(solution, solution.sample((4, 1000), seed=0))
    assert result.verdict == "agree" and not result.findings()["flagged"].any()
    assert "data run from 0.2 to 2.4" in " ".join(result.findings()["sentence"])


@pytest.mark.parametrize("family", ["Normal", "LogNormal"])
def test_the_entries_that_an_obs_mask_leaves_flat_count_nowhere(family):
    y = np.array([1.0, 9, 2, 3])
    is_seen = np.array([True, False, True, True])

    def imputing():
        mu = numpyro.sample("mu", dist.Normal(0, 2))
        with numpyro.plate("rows", 4):
            numpyro.sample("y", getattr(dist, family)(mu, 1), obs=y, obs_mask=is_seen)

    seen = y[is_seen] if family == "Normal" else np.log(y[is_seen])
    truth = stats.norm(seen.sum() / 3.25, 3.25**-0.5)
    solution = cc.solve(cc.NumPyroModel(imputing), tolerance=0.02)
    assert_matches(solution, {"mu": truth})
    log_jacobian = 0 if family == "Normal" else -seen.sum()
    evidence = stats.multivariate_normal.logpdf(seen, cov=np.eye(3) + 4) + log_jacobian
    assert solution.log_evidence() == pytest.approx(evidence, abs=solution.log_evidence_error)
    rng = np.random.default_rng(0)
    fit = {"mu": truth.rvs((4, 1000), rng), "y_unobserved": rng.lognormal(0, 1, (4, 1000, 4)).cumsum(axis=1)}
    assert cc.check(solution, fit, advice=False).usable


def test_an_outcome_is_found_in_any_letter_case_and_is_never_left_out(cli, cases_from):
    Path("model.py").write_text(
        "import numpyro, numpyro.distributions as dist\n"
        "def model(y=None, sd=1):\n"
        "    numpyro.sample('y', dist.Normal(numpyro.sample('mu', dist.Normal()), sd), obs=y)\n"
    )
    Path("upper.csv").write_text("Y\n1\n2\n3\n")
    Path("other.csv").write_text("response\n1\n2\n3\n")
    (case,) = cases_from("exact", "upper.csv", "--model", "model.py")
    assert case["exact"]["parameters"]["mu"]["mean"] == pytest.approx(1.5, abs=1e-3)
    assert "DATA lacks y" in cli("exact", "other.csv", "--model", "model.py", status=2).output


def test_discrete_sites_are_summed_out():
    def outliers(y):
        share = numpyro.sample("share", dist.Beta(2, 5))
        with numpyro.plate("row", len(y)):
            is_wide = numpyro.sample("is_wide", dist.Bernoulli(share), infer={"enumerate": "parallel"})
            sd = numpyro.deterministic("sd", 1 + 2 * is_wide)
            numpyro.sample("y", dist.Normal(0, sd), obs=y)

    def density(share):
        mixture = share * stats.norm.pdf(Y, 0, 3) + (1 - share) * stats.norm.pdf(Y)
        return stats.beta.pdf(share, 2, 5) * mixture.prod()

    solution = cc.solve(cc.NumPyroModel(outliers, Y))
    total = integrate.quad(density, 0, 1, epsabs=0)[0]
    assert solution.marginal("share").cdf(0.3) == pytest.approx(integrate.quad(density, 0, 0.3)[0] / total, abs=1e-4)
    assert solution.log_evidence() == pytest.approx(np.log(total), abs=1e-4)
    result = cc.check(solution, solution.sample((4, 1000), seed=0))
    assert result.verdict == "agree" and "is_wide and sd" in result.unchecked
    assert "The priors alone put" in " ".join(result.findings()["sentence"])


def test_an_ode_ends_far_out_in_the_tails():
    from jax.experimental.ode import odeint

    ts = np.array([0.0, 1, 2, 4])
    y = np.array([3.9, 2.5, 1.7])

    def decay():
        k = numpyro.sample("k", dist.LogNormal(-1, 1))
        numpyro.sample("y", dist.Normal(odeint(lambda y, t, k: -k * y, 5.0, jnp.array(ts), k)[1:], 0.3), obs=y)

    def density(k):
        return stats.lognorm.pdf(k, 1, scale=np.exp(-1)) * stats.norm.pdf(y, 5 * np.exp(-k * ts[1:]), 0.3).prod()

    expected = integrate.quad(density, 0, 0.3)[0] / integrate.quad(density, 0, 2)[0]
    assert cc.solve(cc.NumPyroModel(decay)).marginal("k").cdf(0.3) == pytest.approx(expected, abs=1e-4)


def test_a_fit_in_32_bits_is_judged_with_its_divergences_and_in_numpyros_words():
    def funnel():
        scale = numpyro.sample("scale", dist.LogNormal(0, 2))
        with numpyro.plate("effect", 8):
            numpyro.sample("x", dist.Normal(0, scale))

    with jax.enable_x64(False):
        mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(funnel), num_warmup=200, num_samples=1000, progress_bar=False)
        with pytest.raises(cc.InputError, match="no draws yet"):
            cc.check(cc.NumPyroModel(funnel), mcmc)
        mcmc.run(jax.random.key(0))
        result = cc.check(cc.NumPyroModel(funnel), mcmc, reference=False, advice=False)
    assert not result.usable
    assert result.cases[0]["mcmc"]["divergences"] == mcmc.get_extra_fields()["diverging"].sum()
    assert "pm." not in str(result)


def test_priors_are_varied_as_the_closed_form_has_it_on_the_data_as_they_were():
    y = Y + 3
    solution = cc.solve(cc.NumPyroModel(normal_mean, y, scale=0.3))
    result = cc.check(solution, solution.sample((4, 1000), seed=0))
    expected = posterior_of(y, 0.3 * np.sqrt(2))
    y[:] = 0
    assert_matches(solution.with_prior_powers({"mu": 0.5}), {"mu": expected})
    flagged = result.findings().query("flagged")
    assert {"conflict", "sensitivity"} <= set(flagged["topic"])


def test_standardised_effects_are_no_belief_to_vary():
    def regression():
        beta = numpyro.sample("beta", dist.Normal().expand([2]))
        effects = numpyro.sample("tau", dist.HalfNormal()) * numpyro.sample("z", dist.Normal().expand([10]))
        numpyro.sample("y", dist.Normal(np.ones((10, 2)) @ beta + effects, 1), obs=Y)

    assert open_model(cc.NumPyroModel(regression)).priors.unscalable == {"z"}


class Unnormalised(dist.Normal):
    """Its density lacks the factor that its scale gives."""

    def log_prob(self, value):
        return -(((value - self.loc) / self.scale) ** 2) / 2


def test_the_audit_finds_a_density_that_is_not_its_samplers():
    def model():
        numpyro.sample("y", Unnormalised(1, numpyro.sample("sd", dist.Gamma(4, 4))), obs=Y)

    solution = cc.solve(cc.NumPyroModel(model))
    result = cc.check(solution, solution.sample((4, 1000), seed=0), advice=False)
    assert result.verdict == "disagree" and "wrong in y" in result.reason


def test_calibration_passes_an_exact_sampler_and_fails_a_narrow_one():
    def sampler(narrowing):
        def draw(data, rng):
            truth = posterior_of(data["y"])
            return {"mu": rng.normal(truth.mean(), narrowing * truth.std(), (4, 400))}

        return draw

    model = cc.NumPyroModel(normal_mean, Y)
    assert cc.calibrate(model, sampler=sampler(1), jobs=1).verdict == "agree"
    assert cc.calibrate(model, sampler=sampler(0.5), jobs=1).verdict == "disagree"


@pytest.mark.parametrize("keeps_data", [False, True])
def test_a_refit_has_the_posterior_of_its_new_data(keeps_data):
    refitting = open_model(cc.NumPyroModel(normal_mean, Y)).simulator.refitting(keeps_data=keeps_data)
    new = {"y": refitting.draw({"mu": 2.0}, np.random.default_rng(0))["y"]}
    truth = posterior_of(np.r_[Y, new["y"]] if keeps_data else new["y"])
    _, gradient = refitting.target(new).value_and_grad(np.array([0.3]))
    assert gradient == pytest.approx((truth.mean() - 0.3) / truth.var())


def without_data():
    numpyro.sample("count", dist.Poisson(numpyro.sample("rate", dist.Gamma(2, 1))))


def subsampled():
    with numpyro.plate("row", 10, subsample_size=3) as rows:
        numpyro.sample("y", dist.Normal(numpyro.sample("mu", dist.Normal()), 1), obs=jnp.array(Y)[rows])


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (without_data, (), "count is discrete and is not observed"),
        (subsampled, (), "random subsample"),
        (normal_mean, (), "missing 1 required positional argument: 'y'"),
        (normal_mean, (3.0,), r"TypeError in normal_mean, line \d+"),
        (normal_mean, (np.array([np.nan]),), "no density at any starting point"),
        (lambda: None, (), "no free variable"),
    ],
)
@pytest.mark.filterwarnings("ignore:Out-of-support")
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(cc.InputError, match=message):
        cc.solve(cc.NumPyroModel(function, *arguments))


@pytest.mark.parametrize(
    ("definition", "data"),
    [
        ("def model(y, scale=1): BODY", "data.json"),
        ("def model(scale=1, y=None): BODY", "data.csv"),
        (f"def inner(y, scale): BODY\nmodel = cc.NumPyroModel(inner, np.array({Y.tolist()}), 1)", None),
    ],
)
def test_a_file_may_name_the_function_or_the_model(cli, cases_from, definition, data):
    body = "numpyro.sample('y', dist.Normal(numpyro.sample('mu', dist.Normal(0, scale)), 1), obs=y)"
    imports = "import conjcheck as cc, numpy as np, numpyro, numpyro.distributions as dist\n"
    Path("model.py").write_text(imports + definition.replace("BODY", body))
    Path("data.json").write_text(json.dumps({"y": Y.tolist(), "unused": 1}))
    Path("data.csv").write_text("\n".join(["y", *map(str, Y)]))
    (case,) = cases_from("exact", *([data] if data else []), "--model", "model.py")
    assert case["model"] == "NumPyro" and case["fingerprint"]
    assert case["exact"]["parameters"]["mu"]["mean"] == pytest.approx(posterior_of(Y).mean(), abs=1e-4)


def test_the_digest_follows_the_data_and_the_code():
    def digest(*arguments):
        return open_model(cc.NumPyroModel(normal_mean, *arguments)).digest()

    long = np.arange(3000.0)
    changed = np.where(long == 1500, 0, long)
    assert digest(long) == digest(long.copy())
    assert len({digest(long), digest(changed), digest(long, 2.0)}) == 3


def test_a_model_works_though_arviz_was_imported_before_numpyro():
    script = """
import arviz
import numpyro.distributions as dist
from numpyro import sample
import conjcheck as cc
print(cc.target(cc.NumPyroModel(lambda: sample("s", dist.Exponential(2)))).log_density([0.0]))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert float(printed) == pytest.approx(np.log(2) - 2)
