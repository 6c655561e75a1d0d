"""A user's model beside the conjugate one that it should be."""

from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytest
from pymc.logprob.transforms import LogTransform
from scipy import stats

import conjcheck as cc
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.mcmc_models.user_model import model_target
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.density.overall import check_density

pytestmark = pytest.mark.xdist_group("compare_model")

PRIOR, COUNTS = cc.GammaPoisson(shape=2.5, rate=2.4), np.array([1, 0, 3, 2, 0, 1])
NORMAL, HEIGHTS = cc.NormalInverseGamma(mean=0, kappa=2, shape=3, scale=4), np.array([0.3, -1.2, 2.2, 0.9, 1.4])


def poisson(prior=lambda: pm.Gamma("rate", 2.5, 2.4), y=COUNTS):
    with pm.Model() as model:
        pm.Poisson("y", prior(), observed=y)
    return model


@cache
def _adjustable():
    with pm.Model() as model:
        rate = pm.Gamma("lam", pm.Data("shape", 2.5), pm.Data("rate", 2.4))
        pm.Poisson("deaths", rate, observed=pm.Data("counts", COUNTS))
    return model


def adjusted(shape=2.5, rate=2.4, counts=COUNTS):
    """One model for many tests, and so one compile."""
    pm.set_data({"shape": shape, "rate": rate, "counts": counts}, model=_adjustable())
    return _adjustable()


def compared(model, prior=PRIOR, y=COUNTS, **options):
    return cc.compare_model(prior, model, y=y, **options)


def test_right_model_agrees_and_the_result_has_the_exact_posterior():
    result = compared(adjusted(), names={"rate": "lam"}, question="rate > 1")
    assert (result.verdict, result.difference.step) == ("agree", "densities")
    assert result.difference.constant == pytest.approx(0, abs=1e-6)
    assert (result.posterior.shape, result.posterior.rate) == (9.5, 8.4)
    assert result.cases[0]["question"]["probability"] == pytest.approx(stats.gamma(9.5, scale=1 / 8.4).sf(1))
    assert not result.findings().empty


def test_a_stan_program_can_be_the_model():
    program = """data { array[6] int y; } parameters { real<lower=0> rate; }
    model { rate ~ gamma(2.5, RATE); y ~ poisson(rate); }"""
    assert compared(cc.StanModel(program.replace("RATE", "2.4"), {"y": COUNTS}))
    result = compared(cc.StanModel(program.replace("RATE", "1 / 2.4"), {"y": COUNTS}))
    assert "prior differs" in result.reason
    # The means are 9.5 over each rate, and the sd is the root of 9.5 over the first.
    shift = result.difference.shifts["rate"]
    assert shift.size == pytest.approx(9.5**0.5 * (8.4 / (6 + 1 / 2.4) - 1), abs=4 * shift.error)
    assert shift.error < 0.1


@pytest.mark.parametrize(
    ("model", "part"),
    [
        (lambda: adjusted(rate=2.424), "prior differs"),
        (lambda: poisson(lambda: pm.HalfFlat("lam")), "prior differs"),
        (lambda: poisson(lambda: pm.Uniform("lam", 0, 1.5)), "prior differs"),
        (lambda: adjusted(counts=COUNTS[1:]), "likelihood differs"),
        (lambda: adjusted(2.0, 1.0, COUNTS[1:]), "both differ"),
    ],
)
def test_reason_names_the_part_that_differs(model, part):
    result = compared(model(), names={"rate": "lam"})
    assert (result.verdict, result.blame) == ("disagree", "model")
    assert part in result.reason


class Doubled(LogTransform):
    def log_jac_det(self, value, *inputs):
        return 2 * value


def doubled(make_up):
    with poisson(lambda: pm.Gamma("rate", 2.5, 2.4, default_transform=Doubled())) as model:
        pm.Potential("correction", -pm.Data("make_up", make_up) * pm.math.log(model["rate"]))
    return model


def test_wrong_jacobian_blames_the_model_unless_its_density_makes_up_for_it():
    result = compared(model := doubled(0.0))
    assert (result.verdict, result.blame) == ("disagree", "model")
    assert result.difference.variables == ["rate"]

    pm.set_data({"make_up": 1.0}, model=model)
    result = compared(model)
    assert result.verdict == "agree"


class Solved(ClosedForm):
    source = "model"


def test_jacobian_and_gradient_are_checked_where_the_density_cannot_be():
    reference, rng = Solved(PRIOR.update(y=COUNTS)), np.random.default_rng(0)
    found = check_density(Pairing(reference, model_target(doubled(0.0)), False), rng)
    assert {c.quantity: c.outcome for c in found.checks} == {
        "shape": "skipped",
        "Jacobian": "disagree",
        "gradient": "agree",
    }


class SlippedGradient(pytensor.graph.Op):
    itypes = otypes = (pytensor.tensor.dscalar,)

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.array(inputs[0])

    def pullback(self, inputs, outputs, cotangents):
        return [1.01 * cotangents[0]]


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_wrong_gradient_blames_the_model():
    result = compared(poisson(lambda: SlippedGradient()(pm.Gamma("rate", 2.5, 2.4))))
    assert (result.blame, result.difference.step) == ("model", "gradients")
    assert "gradient for rate" in result.reason


def test_mass_outside_the_exact_support_is_the_models_fault():
    prior = cc.NormalNormal.with_prior(cc.Density("half-normal", sigma=1), noise_sd=1)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[0.2, -0.4])
    assert cc.compare_model(prior, model, y=[0.2, -0.4]).blame == "model"


def test_a_wrong_constant_is_only_reported():
    with pm.Model() as model:
        pm.Binomial("y", 5, pm.Beta("p", 2, 3), observed=2)
    (case,) = cc.compare_model(cc.BetaBernoulli(alpha=2, beta=3), model, y=[1, 0, 0, 1, 0]).cases
    assert case["verdict"] == "agree"
    assert f"{np.log(10):.6g}" in case["reason"]


def test_sigma_is_checked_through_the_map_to_the_variance():
    with pm.Model() as model:
        sigma = pm.HalfFlat("sigma")
        jacobian = pm.Data("jacobian", 1.0) * pm.math.log(2 * sigma)
        pm.Potential("spread", pm.logp(pm.InverseGamma.dist(3, pm.Data("scale", 4.0)), sigma**2) + jacobian)
        pm.Normal("y", pm.Normal("mu", 0, sigma / pm.math.sqrt(2.0)), sigma, observed=HEIGHTS)
    result = compared(model, NORMAL, HEIGHTS)
    assert result.verdict == "agree"

    for change, reason in [({"scale": 4.04}, "prior differs"), ({"scale": 4.0, "jacobian": 0.0}, "out the Jacobian")]:
        pm.set_data(change, model=model)
        result = compared(model, NORMAL, HEIGHTS)
        assert result.blame == "model" and reason in result.reason


@pytest.mark.parametrize("names", [{}, {"rate": lambda draws: np.exp(draws["log_rate"].copy(order="C"))}])
@pytest.mark.parametrize(("jacobian", "verdict", "blame"), [(1.0, "agree", None), (0.0, "disagree", "model")])
def test_log_rate_with_the_prior_as_a_potential(names, jacobian, verdict, blame):
    with poisson(lambda: pm.Deterministic("rate", pm.math.exp(pm.Flat("log_rate")))) as model:
        prior = pm.logp(pm.Gamma.dist(2.5, 2.4), model["rate"])
        pm.Potential("prior", prior + pm.Data("jacobian", jacobian) * model["log_rate"])
    result = compared(model, names=names)
    assert (result.verdict, result.blame) == (verdict, blame)


def test_flat_weights_and_sigma():
    x = np.linspace(2, 6, 12)
    y = x + np.resize(HEIGHTS, 12)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b") * x, pm.HalfFlat("sigma"), observed=y)
    prior = cc.LinearRegression(mean=0, precision=0, shape=-1.5, scale=0)
    result = compared(model, prior, y, x=x, names={"w[intercept]": "a", "w[x]": "b"})
    assert (result.verdict, result.difference.step) == ("agree", "densities")


def test_imputed_values_are_integrated_out():
    y = np.append(HEIGHTS, np.nan)
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=y)
    result = compared(model, cc.NormalNormal(mean=0, sd=1, noise_sd=1), y)
    assert (result.verdict, result.difference.step) == ("agree", "posteriors")
    assert compared(model, cc.NormalNormal(mean=0, sd=1.1, noise_sd=1), y).verdict == "disagree"


@pytest.mark.filterwarnings("ignore")
def test_a_model_in_single_precision_agrees_and_a_minibatch_is_refused():
    with pytensor.config.change_flags(floatX="float32"):
        model = poisson()
    assert compared(model)
    with pytest.raises(cc.InputError, match="Minibatch"):
        compared(poisson(y=pm.Minibatch(COUNTS.astype("int32"), batch_size=2)))


def test_a_discrete_parameter_is_not_the_continuous_one():
    assert compared(poisson(lambda: pm.Poisson("rate", 3))).verdict == "disagree"


def test_labels_are_matched_by_coords():
    with pm.Model(coords={"label": list("cba")}) as model:
        pm.Multinomial("y", 11, pm.Dirichlet("p", np.array([3.0, 2, 1]), dims="label"), observed=[[3, 5, 3]])
    result = compared(model, cc.DirichletMultinomial(alpha=[1, 2, 3], labels=list("abc")), [[3, 5, 3]])
    assert result.verdict == "agree"


def test_another_name_is_found_and_a_wrong_one_is_an_error():
    model = poisson(lambda: pm.Gamma("theta", 2.5, 2.4))
    assert compared(model).difference.found == {"rate": "theta"}
    with pytest.raises(cc.InputError, match=r"'rate'.*'lam'"):
        compared(model, names={"rate": "lam"})


def test_a_report_of_another_prior_does_not_clear_the_prior(tmp_path):
    with pm.Model() as model:
        pm.Poisson("deaths", pm.Gamma("rate", 2, 1), observed=[0, 1, 0, 2, 1])
    for rate, is_cleared in [(1, True), (1.05, False)]:
        result = cc.compare_model(cc.GammaPoisson(shape=2, rate=rate), model, y=[0, 1, 0, 2, 1])
        assert ('class="finding agree"' in result.save(tmp_path / str(rate)).read_text()) == is_cleared
