"""Every remedy is followed, in the words of the library that made the fit, and the fit is then usable."""

import re
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import signal, special, stats

import conjcheck as cc
from conjcheck.analytic.frozen import Frozen
from conjcheck.front_ends.pymc.targets import as_written
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.catalogue.hard import eight_schools, eight_schools_centred
from tests.models.faults.fits import built, forgotten_normaliser

NORMAL = {"x": stats.norm(1, 2)}


def normals(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def remedy(result):
    return result.cases[0]["remedy"]


def made_by(library, draws, **statistics):
    fit = az.from_dict({"posterior": draws, "sample_stats": statistics})
    fit["posterior"].attrs["inference_library"] = library
    return fit


def number_after(words, text):
    return float(re.search(rf"{words}([\d.]*\d)", text)[1])


def slow(length):
    return {"x": 1 + 2 * signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], normals(4, length + 100))[:, 100:]}


def nuts(model, **plan):
    target = as_written(model)
    chains = ENGINES["nutpie"].run(target, SamplingPlan(4, 1000, 1000, 0, as_given=True)._replace(**plan))
    diverging = (np.arange(chains.positions[..., 0].size) < chains.divergences).reshape(4, -1)
    return target.constrain(chains.positions) | {"diverging": diverging}


def test_more_draws_mend_short_chains():
    advice = remedy(cc.compare(NORMAL, slow(1000)))
    assert (advice["kind"], advice["variable"]) == ("draws", "x")
    assert cc.compare(NORMAL, slow(advice["draws"])).verdict == "agree"


def test_non_centring_mends_a_funnel():
    with pm.Model() as centred:
        eight_schools_centred.model()
    fit = nuts(centred)
    for reference in (True, False):
        result = cc.check(centred, draws=fit, reference=reference)
        assert (result.verdict, remedy(result)["kind"], remedy(result)["variable"]) == (
            "disagree",
            "non-centre",
            "theta",
        )
        assert "draws per chain" not in repr(result)
    with pm.Model() as mended:
        eight_schools.model()
    assert cc.check(mended, draws=nuts(mended, draws=3000)).verdict == "agree"


def test_smaller_steps_mend_divergences():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x") ** 2, 0.4)
    assert remedy(cc.check(model, draws=nuts(model)))["kind"] == "target_accept"
    assert cc.check(model, draws=nuts(model, careful=True, draws=6000)).verdict == "agree"


def test_smc_mends_a_missed_mode_and_its_evidence_is_judged():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0.2, 2) ** 2, 0.5, observed=4.0)
    right = cc.solve(model).sample(20_000, seed=0)["x"]
    one_mode = {"x": right[right < 0][:4000].reshape(4, -1)}
    for reference in (True, False):
        result = cc.check(model, draws=made_by("pymc", one_mode, step_size=one_mode["x"]), reference=reference)
        assert "sample with pm.sample_smc" in result.remedy
        assert (result.verdict, remedy(result)["kind"], remedy(result)["variable"]) == ("disagree", "mode", "x")
    with quiet_pymc():
        fit = pm.sample_smc(model=model, chains=4, cores=1, random_seed=0, progressbar=False)
    for result in (cc.check(model, draws=fit), cc.check(model, sampler="smc", samples=1000)):
        assert result.verdict == "agree" and "log evidence matches" in result.reason
    fit["sample_stats"]["log_marginal_likelihood"] = fit["sample_stats"]["log_marginal_likelihood"] + 1
    assert "log evidence is too high" in cc.check(model, draws=fit).reason


@pytest.mark.parametrize("library", ["numpyro", "cmdstanpy", "emcee"])
def test_the_solution_mends_a_missed_mode_for_those_who_have_no_smc(library):
    model = cc.LogDensity(lambda x: np.logaddexp(-((x[0] - 6) ** 2) / 2, -((x[0] + 6) ** 2) / 2), ["x"])
    one_mode = made_by(library, {"x": 6 + normals(4, 500)}, step_size=normals(4, 500))
    advised = cc.check(model, one_mode).remedy
    assert "cc.solve(model).to_arviz()" in advised and "pm." not in advised
    assert "pm." not in cc.check(model, one_mode, reference=False).remedy
    assert cc.check(model, cc.solve(model).to_arviz()).usable


def test_smc_is_not_told_to_use_smc():
    truth = cc.solve(cc.LogDensity(lambda x: np.logaddexp(-((x[0] - 6) ** 2) / 2, -((x[0] + 6) ** 2) / 2), ["x"]))
    fit = made_by("pymc", {"x": 6 + normals(4, 500)}, log_marginal_likelihood=np.full((4, 500), np.nan))
    assert "cc.solve(model)" in cc.check(truth, fit).remedy
    assert "ten times as many particles" in cc.check(truth, fit, reference=False).remedy


def test_nuts_mends_a_variational_fit():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("b"), 0.3, observed=1.0)
    with quiet_pymc():
        approximation = pm.fit(3000, model=model, random_seed=0, progressbar=False)
    draws = approximation.sample(2000, random_seed=0)
    as_arrays = {name: values.to_numpy() for name, values in draws.posterior.items()}
    results = [cc.check(model, approximation), cc.check(model, draws), cc.check(model, as_arrays, kind="variational")]
    for result in results:
        assert result.usable is False and "variational approximation, so sample with NUTS" in result.remedy
    assert results[0].cases[0]["mcmc"]["kind"] == "independent"
    assert cc.check(model, nuts(model)).usable


def test_stans_files_get_stans_words(cli):
    Path("m.py").write_text("import conjcheck as cc\nmodel = cc.LogDensity(lambda x: -x @ x / 2, ['x'])")
    x = 0.6 * normals(2000)
    rows = "".join(f"0,{int(place < 50)},{value}\n" for place, value in enumerate(x))
    Path("nuts.csv").write_text(f"lp__,divergent__,x\n{rows}")
    Path("advi.csv").write_text("# method = variational\nlp__,x\n" + "".join(f"0,{value}\n" for value in x))
    for name, words in {"nuts": "Raise adapt_delta to 0.98", "advi": "More draws would not mend a variational"}.items():
        output = cli("check", "--model", "m.py", "--draws", f"{name}.csv", "--no-advice", status=1).stdout
        assert output.splitlines()[2].startswith(words)


def test_numpyros_keyword_mends_its_divergences():
    jax = pytest.importorskip("jax")
    infer = pytest.importorskip("numpyro.infer")

    def log_density(x):
        return -(x[0] ** 2) / 2 - (x[1] - x[0] ** 2) ** 2 / (2 * 0.4**2)

    def fit(**keywords):
        kernel = infer.NUTS(potential_fn=lambda values: -log_density([values["x"], values["y"]]), **keywords)
        mcmc = infer.MCMC(kernel, num_warmup=1000, num_samples=30_000, progress_bar=False)
        mcmc.run(jax.random.key(0), init_params={"x": 0.1, "y": 0.1})
        draws = {name: np.array(values, dtype=float) for name, values in mcmc.get_samples(True).items()}
        return made_by("numpyro", draws, diverging=np.array(mcmc.get_extra_fields(True)["diverging"]))

    solution = cc.solve(cc.LogDensity(log_density, ["x", "y"]))
    first = cc.check(solution, fit())
    assert first.usable is False
    assert cc.check(solution, fit(target_accept_prob=number_after("raise target_accept_prob to ", first.remedy))).usable


@pytest.mark.parametrize("record", ["settings", "acceptance"])
def test_a_careful_run_is_not_told_to_be_careful(record):
    model = cc.LogDensity(lambda x: -x @ x / 2, ["x"])
    statistics = {"diverging": normals(4, 1000, seed=1) > 2}
    if record == "acceptance":
        statistics["acceptance_rate"] = np.full((4, 1000), 0.995)

    def fit(x):
        made = made_by("nutpie", {"x": x}, **statistics)
        if record == "settings":
            made["sample_stats"].attrs["inference_library_settings"] = '{"step": {"target_accept": 0.98, "a": 1}}'
        return made

    result = cc.check(model, fit(0.7 * normals(4, 1000)))
    assert remedy(result)["kind"] == "reparameterise" and "target_accept" not in result.remedy
    assert "cc.solve(model).to_arviz()" in result.remedy and cc.check(model, cc.solve(model).to_arviz()).usable
    assert remedy(cc.check(model, fit(normals(4, 1000))))["kind"] == "none"


def test_nuts_that_keeps_out_of_a_tail_is_told_to_take_smaller_steps():
    x = special.ndtri(0.03 + 0.97 * special.ndtr(normals(4, 1000)))
    result = cc.compare({"x": stats.norm()}, {"x": x, "diverging": np.zeros((4, 1000))})
    assert "raise target_accept to 0.98, since the sampler keeps out of a tail of x" in result.remedy


def test_a_funnel_is_named_where_only_the_joint_distribution_fails():
    """Each marginal is right, but the effects do not narrow with their scale, and the chains are slow."""
    with pm.Model() as model:
        pm.Normal("u", 0, pm.LogNormal("tau", 0, 0.5), shape=8)
    sticky = signal.lfilter([np.sqrt(1 - 0.8**2)], [1, -0.8], normals(4, 4100))[:, 100:]
    tau = np.exp(0.5 * sticky)
    effects = normals(4, 4000, 8, seed=1)
    result = cc.check(model, {"tau": tau, "u": np.exp(0.5 * normals(4, 4000, 1, seed=2)) * effects})
    assert result.verdict == "disagree" and "non-centre u, which forms a funnel with tau" in result.remedy
    assert cc.check(model, {"tau": tau, "u": tau[..., None] * effects}).usable


def test_a_fit_of_another_form_is_not_told_to_do_what_it_has_done():
    centred = cc.solve(built(eight_schools_centred.model))
    non_centred = cc.solve(built(eight_schools.model))
    (standardised,) = set(non_centred.free_names) - set(centred.free_names)
    draws = non_centred.sample(20_000, seed=0)
    is_wide = draws["tau"] > 1
    fit = {name: values[is_wide][:4000].reshape(4, 1000, *values.shape[1:]) for name, values in draws.items()}
    fit["diverging"] = normals(4, 1000) > 2
    assert remedy(cc.check(centred, fit, advice=False))["kind"] == "target_accept"
    del fit[standardised]
    assert remedy(cc.check(centred, fit, advice=False))["kind"] == "non-centre"
    assert "sample the non-centred model" in cc.check(non_centred, fit).remedy


def test_new_seeds_mend_copied_chains():
    assert "its own seed" in cc.compare(NORMAL, {"x": np.tile(1 + 2 * normals(1000), (4, 1))}).remedy
    assert cc.compare(NORMAL, {"x": [1 + 2 * normals(1000, seed=seed) for seed in range(4)]}).usable


def test_draws_of_the_right_model_mend_those_of_another():
    assert "made from this model and these data" in cc.compare(NORMAL, {"x": 2 * normals(4, 1000)}).remedy
    far_off = {"x": 2 * normals(4, 1000) - 3, "diverging": np.arange(4000).reshape(4, -1) < 1}
    assert cc.compare(NORMAL, far_off).remedy.endswith("made from this model and these data.")
    narrow = {"x": 0.5 * normals(4, 1000), "diverging": np.zeros((4, 1000))}
    assert "made from this" in cc.check(cc.LogDensity(lambda x: -x @ x / 2, ["x"]), narrow, reference=False).remedy
    assert cc.compare(NORMAL, {"x": 1 + 2 * normals(4, 1000)}).usable


def test_all_the_digits_mend_rounded_draws():
    x = 1000 + normals(4, 1000)
    truth = {"x": stats.norm(1000, 1)}
    assert "all their digits" in cc.compare(truth, {"x": np.round(x)}).remedy
    assert cc.compare(truth, {"x": x}).usable


def test_a_wider_proposal_mends_uneven_weights():
    def weighted(width):
        x = width * normals(1, 4000)
        log_weights = stats.norm.logpdf(x) - stats.norm.logpdf(x, scale=width)
        return cc.compare({"x": stats.norm()}, {"x": x}, log_weights=log_weights, kind="independent")

    assert "wider proposal" in weighted(0.3).remedy and weighted(1.3).usable


def test_naming_the_weights_mends_draws_that_need_them():
    x = 1.5 * normals(1, 4000)
    fit = {"x": x, "weight": stats.norm.pdf(x) / stats.norm.pdf(x, scale=1.5)}
    assert "name it with weights=" in cc.compare({"x": stats.norm()}, fit, kind="independent").remedy
    assert cc.compare({"x": stats.norm()}, fit, kind="independent", weights="weight").usable


def test_a_smaller_tolerance_mends_a_coarse_reference():
    def against(tolerance):
        class Solved(Frozen):
            error = tolerance

        return cc.compare(Solved(NORMAL), {"x": 1 + 2 * normals(4, 1000)})

    coarse = against(0.02)
    assert coarse.usable and remedy(coarse)["kind"] == "reference"
    assert against(number_after("tolerance=", coarse.remedy)).verdict == "agree"


def test_the_missing_variables_complete_a_check():
    with pm.Model() as model:
        pm.Normal("b", pm.Normal("a"))
    a = normals(4, 1000)
    partial = cc.check(model, {"a": a}, reference=False)
    assert partial.usable is False and "give the draws of b too" in partial.remedy
    assert cc.check(model, {"a": a, "b": a + normals(4, 1000, seed=1)}, reference=False).usable


def test_a_proper_prior_mends_an_improper_posterior():
    def model(prior):
        with pm.Model() as built_model:
            pm.Normal("y", prior("a") + pm.Flat("b"), 1, observed=0.0)
        return built_model

    a = normals(4, 1000)
    fit = {"a": a, "b": normals(4, 1000, seed=1) - a}
    result = cc.check(model(pm.Flat), fit)
    assert result.usable is False and "use proper priors" in result.remedy
    assert cc.check(model(pm.Normal), fit).usable


def test_the_normaliser_mends_a_wrong_logp():
    wrong = built(forgotten_normaliser)
    assert "mend the logp of y" in cc.check(wrong, cc.solve(wrong).sample((4, 500), seed=0)).remedy
    with pm.Model() as mended:
        pm.CustomDist(
            "y",
            pm.HalfNormal("scale", 2),
            logp=lambda y, scale: -abs(y) / scale - pm.math.log(2 * scale),
            random=lambda scale, rng=None, size=None: rng.laplace(0, scale, size),
            observed=np.random.default_rng(0).laplace(size=50),
        )
    assert cc.check(mended, cc.solve(mended).sample((4, 500), seed=0)).usable


def test_the_models_formula_mends_a_deterministic():
    with pm.Model() as model:
        pm.Deterministic("twice", 2 * pm.Normal("x"))
    x = normals(4, 500)
    assert "compute twice as the model does" in cc.check(model, {"x": x, "twice": -2 * x}).remedy
    assert cc.check(model, {"x": x, "twice": 2 * x}).usable


def test_a_finite_gradient_mends_a_failing_one():
    def check(gradient, x):
        return cc.check(cc.LogDensity(lambda x: -x @ x / 2, ["x"], gradient), {"x": x})

    cut_off = special.ndtri(special.ndtr(1.9) * special.ndtr(normals(4, 1000)))
    assert "so mend that" in check(lambda x: np.where(x > 1.9, np.nan, -x), cut_off).remedy
    assert check(lambda x: -x, normals(4, 1000)).usable
