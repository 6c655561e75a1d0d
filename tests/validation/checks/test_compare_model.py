"""A user's PyMC model in place of the twin."""

from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytest
from pymc.logprob.transforms import LogTransform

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


def compared(model, prior=PRIOR, y=COUNTS, samples=600, **options):
    return cc.compare_model(prior, model, y=y, samples=samples, **options)


def by_quantity(result):
    return result.checks().query("kind in ('density', 'map')").set_index("quantity")["outcome"].to_dict()


def outcomes(result):
    checks = result.checks()
    return {kind: set(rows["outcome"]) for kind, rows in checks.groupby("kind")}


def test_right_model_passes_every_check():
    result = compared(adjusted(), names={"rate": "lam"})
    assert set(outcomes(result)) >= {"density", "map", "predictive"}
    assert set(by_quantity(result)) == {"shape", "constant", "Jacobian", "gradient", "joint mode"}
    assert set(result.checks()["outcome"]) == {"agree"}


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
    result = compared(model(), samples=200, names={"rate": "lam"})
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
    assert "log Jacobian of the model's transform of rate" in result.reason

    pm.set_data({"make_up": 1.0}, model=model)
    result = compared(model)
    assert (result.verdict, by_quantity(result)["Jacobian"]) == ("agree", "skipped")


class Solved(ClosedForm):
    source = "model"


def test_jacobian_and_gradient_are_checked_where_the_density_cannot_be():
    reference, rng = Solved(PRIOR.update(y=COUNTS)), np.random.default_rng(0)
    found = check_density(Pairing(reference, model_target(doubled(0.0)), {}, False), rng)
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
    result = compared(poisson(lambda: SlippedGradient()(pm.Gamma("rate", 2.5, 2.4))), samples=100)
    assert (result.blame, by_quantity(result)["shape"]) == ("model", "agree")
    assert "gradient for rate" in result.reason


def test_checks_that_cannot_run_leave_the_verdict(monkeypatch):
    def broken(*arguments):
        raise RuntimeError("no way")

    for path in ("overall.check_jacobian", "overall.check_gradient", "mode.find_mode"):
        monkeypatch.setattr(f"conjcheck.validation.checks.density.{path}", broken)
    monkeypatch.setattr("conjcheck.mcmc_models.user_model.first_row", lambda *_, **__: broken)
    result = compared(adjusted(), names={"rate": "lam"})
    skipped = result.checks().query("outcome == 'skipped'")
    assert result.verdict == "agree" and set(skipped["quantity"]) == {"Jacobian", "gradient", "joint mode", "y"}
    assert skipped["detail"].str.contains("RuntimeError: no way").all()


def test_mass_outside_the_exact_support_is_the_models_fault():
    prior = cc.NormalNormal.with_prior(cc.Density("half-normal", sigma=1), noise_sd=1)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[0.2, -0.4])
    assert cc.compare_model(prior, model, y=[0.2, -0.4], samples=200).blame == "model"


def test_a_wrong_constant_is_only_a_note():
    with pm.Model() as model:
        pm.Binomial("y", 5, pm.Beta("p", 2, 3), observed=2)
    (case,) = cc.compare_model(cc.BetaBernoulli(alpha=2, beta=3), model, y=[1, 0, 0, 1, 0]).cases
    assert case["verdict"] == "agree"
    assert f"{np.log(10):.6g}" in case["notes"][0]


def test_sigma_is_checked_through_the_map_to_the_variance():
    with pm.Model() as model:
        sigma = pm.HalfFlat("sigma")
        jacobian = pm.Data("jacobian", 1.0) * pm.math.log(2 * sigma)
        pm.Potential("spread", pm.logp(pm.InverseGamma.dist(3, pm.Data("scale", 4.0)), sigma**2) + jacobian)
        pm.Normal("y", pm.Normal("mu", 0, sigma / pm.math.sqrt(2.0)), sigma, observed=HEIGHTS)
    result = compared(model, NORMAL, HEIGHTS)
    assert result.verdict == "agree"
    assert by_quantity(result) == dict.fromkeys(["shape", "constant", "Jacobian", "gradient"], "agree") | {
        "joint mode": "skipped"
    }

    for change, reason in [({"scale": 4.04}, "prior differs"), ({"scale": 4.0, "jacobian": 0.0}, "out the Jacobian")]:
        pm.set_data(change, model=model)
        result = compared(model, NORMAL, HEIGHTS, samples=200)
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
    result = compared(model, prior, y, samples=None, x=x, names={"w[intercept]": "a", "w[x]": "b"})
    assert (result.verdict, by_quantity(result)["shape"], result.cases[0]["error"]) == ("agree", "agree", None)


def test_imputed_values_are_sampled_too():
    y = np.append(HEIGHTS, np.nan)
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=y)
    result = compared(model, cc.NormalNormal(mean=0, sd=1, noise_sd=1), y)
    assert (result.verdict, by_quantity(result)["shape"], by_quantity(result)["gradient"]) == (
        "agree",
        "skipped",
        "agree",
    )


def in_single_precision():
    with pytensor.config.change_flags(floatX="float32"):
        return poisson()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (in_single_precision, "rate is float32"),
        (lambda: poisson(y=np.append(COUNTS, np.nan)), "imputes missing values of y"),
        (lambda: poisson(lambda: pm.Poisson("rate", 3)), "must be continuous"),
        (lambda: poisson(y=pm.Minibatch(COUNTS.astype("int32"), batch_size=2)), "Minibatch"),
    ],
)
def test_refusals_name_the_cause(model, message):
    with pytest.raises(cc.InputError, match=message):
        compared(model())


def test_labels_are_matched_by_coords():
    with pm.Model(coords={"label": list("cba")}) as model:
        pm.Multinomial("y", 11, pm.Dirichlet("p", np.array([3.0, 2, 1]), dims="label"), observed=[[3, 5, 3]])
    result = compared(model, cc.DirichletMultinomial(alpha=[1, 2, 3], labels=list("abc")), [[3, 5, 3]])
    assert (result.verdict, set(by_quantity(result).values())) == ("agree", {"agree"})


def test_unknown_variable_is_named():
    with pytest.raises(cc.InputError, match=r"'rate'.*theta"):
        cc.compare_model(PRIOR, poisson(lambda: pm.Gamma("theta", 2.5, 2.4)), y=COUNTS)
