"""Two models: what is seen through, what is caught, and how far a difference moves the posterior."""

import json

import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import integrate, stats

import conjcheck as cc
from tests.models.ports import forms
from tests.models.ports.faults import FAULTS
from tests.models.ports.forms import EFFECTS, ERRORS, FORMS

# These take over ten seconds each, and are left to the study.
SLOW = ("two-ode-solvers", "rates-integrated-out")
INTEGRATED_OUT = ("effects-integrated-out", "labels-summed-out")
PRIORS = "a ~ normal(0, 5); b ~ normal(0, 5); "
LINE = PRIORS + "sigma ~ exponential(1); y ~ normal(a + b * x, sigma);"


def line(model=LINE, parameters="real a, b; real<lower=0> sigma;"):
    return forms.stan_line(parameters, model)


def stan(parameters, model, transformed=""):
    return cc.StanModel(f"parameters {{ {parameters} }} transformed parameters {{ {transformed} }} model {{ {model} }}")


@pytest.mark.parametrize("name", [name for name in FORMS if name not in SLOW])
def test_a_right_pair_agrees(name):
    a, b, names = FORMS[name]()
    result = cc.same_model(a, b, names=names)
    assert result.verdict == "agree", result.reason
    assert result.difference.step == ("posteriors" if name in INTEGRATED_OUT else "densities")


@pytest.mark.parametrize("fault", {fault.kind: fault for fault in reversed(FAULTS)}.values(), ids=lambda f: f.kind)
def test_the_first_fault_of_each_kind_is_caught_and_named(fault):
    result = cc.same_model(*fault.models())
    assert (result.verdict, result.blame) == ("disagree", "model")
    assert result.difference.variables[0] == fault.variable


def test_the_constant_is_what_one_model_drops():
    whole = stan("real<lower=0> s;", "target += normal_lpdf(s | 0, 2) + log(2);")
    kernel = stan("real u;", "target += u - s^2 / 8;", "real s = exp(u);")
    assert cc.same_model(whole, kernel).difference.constant == approx(np.log(2 / (2 * np.sqrt(2 * np.pi))), abs=1e-7)


def tau_moments(prior):
    """By quadrature, with the effects and their mean integrated out."""

    def density(tau):
        return prior.pdf(tau) * stats.multivariate_normal(np.zeros(8), np.diag(ERRORS**2 + tau**2) + 25).pdf(EFFECTS)

    mass, first, second = (integrate.quad(lambda t, k=k: t**k * density(t), 0, 200, epsabs=0)[0] for k in range(3))
    return first / mass, np.sqrt(second / mass - (first / mass) ** 2)


@pytest.mark.parametrize("scale", [5.2, 1])
def test_a_prior_is_named_with_how_far_it_moves_the_posterior(scale):
    result = cc.same_model(
        forms.pymc_schools(centred=False), forms.non_centred_stan(prior=f"tau ~ normal(0, {scale});")
    )
    assert result.reason.startswith(
        "The prior of tau differs; it moves " + ("no mean" if scale > 5 else "the mean of tau")
    )
    (mean, sd), (other_mean, _) = tau_moments(stats.halfnorm(0, 5)), tau_moments(stats.halfnorm(0, scale))
    shift = result.summary().loc["tau"]
    assert shift["shift"] == approx((other_mean - mean) / sd, abs=4 * shift["shift_error"])
    assert shift["shift_error"] < 0.1 * abs(shift["shift"])

    profile = result.difference.profile
    expected = np.square(profile.values) * (1 / scale**2 - 1 / 25) / 2
    assert profile.entry == "tau" and np.ptp(profile.differences - expected) < 1e-6


def test_a_difference_under_what_is_integrated_out_is_found():
    result = cc.same_model(forms.pymc_schools(centred=True), forms.marginal_stan(prior="tau ~ normal(0, 5.2);"))
    assert (result.verdict, result.basis, result.difference.variables[0]) == ("disagree", "exact", "tau")
    (mean, sd), (other_mean, _) = tau_moments(stats.halfnorm(0, 5)), tau_moments(stats.halfnorm(0, 5.2))
    assert result.summary().loc["tau", "shift"] == approx((other_mean - mean) / sd, abs=1e-3)


@pytest.mark.parametrize(
    ("right", "wrong", "part", "first"),
    [
        ("exponential(1)", "exponential(1.001)", "prior", "sigma"),
        ("b * x", "b * x * 1.0001", "likelihood", "b"),
        ("(1); y ~ normal(a + b * x", "(2); y ~ normal(a + b * x * 1.1", "both", None),
        ("x, sigma);", "x, sigma); target += sigma;", None, "sigma"),
    ],
)
def test_a_stan_programs_priors_are_told_from_its_likelihood(right, wrong, part, first):
    difference = cc.same_model(line(), line(LINE.replace(right, wrong))).difference
    assert difference.part == part and first in (None, difference.variables[0])


@pytest.mark.parametrize("order", [1, -1])
def test_a_bound_that_cuts_off_a_tail_is_found_from_either_side(order):
    models = [stan(f"real a; real{bound} b;", "a ~ std_normal(); b ~ std_normal();") for bound in ("", "<upper=2.7>")]
    result = cc.same_model(*models[::order])
    assert result.difference.has_other_support and result.difference.variables == ["b"]


def test_a_difference_far_from_the_posterior_is_none():
    assert cc.same_model(line(), line(parameters="real a, b; real<lower=0, upper=100> sigma;"))


def test_chains_that_stop_on_a_clipped_plateau_raise_no_alarm():
    plain = stan("real m;", "m ~ normal(0, 30); 40 ~ normal(m, 1);")
    assert cc.same_model(plain, stan("real m;", "m ~ normal(0, 3e1); target += fmax(normal_lpdf(40 | m, 1), -40);"))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", ["m", "renamed"])
def test_a_dropped_ordering_is_found_though_the_chains_start_in_order(name, order):
    y = np.r_[np.linspace(-4, -2, 20), np.linspace(2, 4, 10)]
    with pm.Model() as unordered:
        means = pm.Normal(name, 0, 5, shape=2, initval=[-3, 3])
        pm.NormalMixture("y", pm.Dirichlet("w", [1, 1]), means, 1, observed=y)
    program = """data { vector[30] y; } parameters { ordered[2] m; simplex[2] w; } model { m ~ normal(0, 5);
    for (each in y) target += log_mix(w[1], normal_lpdf(each | m[1], 1), normal_lpdf(each | m[2], 1)); }"""
    result = cc.same_model(*[cc.StanModel(program, {"y": y}), unordered][::order])
    if name == "m":
        assert result.difference.has_other_support and "it may move the mean" in result.reason
    else:
        assert result.verdict == "inconclusive"


@pytest.mark.parametrize(("prior_mean", "verdict"), [(3, "disagree"), (200, "agree")])
def test_a_dropped_sign_counts_only_if_the_other_mode_has_mass(prior_mean, verdict):
    # The modes are near 3 and -3, and their log densities differ by 6 / 25 of the prior's mean.
    with pm.Model() as free:
        pm.Normal("y", pm.Normal("m", prior_mean, 5, initval=3) ** 2, 1, observed=[9.2, 8.5, 9.4])
    positive = stan("real<lower=0> m;", f"m ~ normal({prior_mean}, 5); [9.2, 8.5, 9.4] ~ normal(m^2, 1);")
    assert cc.same_model(positive, free).verdict == verdict


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["p_treated", "p_control"], ["thetaTreat", "thetaCtrl"]),
        (["b1", "b2"], ["beta1", "beta2"]),
        (["b1", "b2"], ["v[1]", "v[2]"]),
        (["first", "other"], ["v[1]", "v[2]"]),
    ],
)
def test_a_pairing_against_the_names_must_be_confirmed(ours, theirs):
    def program(names, means):
        parameters = "vector[2] v;" if "[" in names[0] else f"real {', '.join(names)};"
        return stan(parameters, f"[{', '.join(names)}] ~ normal({means}, 1);")

    assert cc.same_model(program(ours, [0, 5]), program(theirs, [0, 5]))
    swapped = cc.same_model(program(ours, [0, 5]), program(theirs, [5, 0]))
    assert swapped.verdict == "inconclusive"
    assert swapped.difference.suggested == dict(zip(ours, theirs[::-1], strict=True))


def test_a_transposed_square_matrix_must_be_confirmed():
    a, b, names = FORMS["a-transposed-square-matrix"]()
    result = cc.same_model(a, b)
    assert (result.verdict, result.difference.suggested) == ("inconclusive", names)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("means", "verdict"), [([9, 1, 5], "agree"), ([1, 5, 9], "agree"), ([5, 9, 1], "disagree")], ids=str
)
def test_counted_entries_follow_the_labels_as_given_or_as_sorted(means, verdict, order):
    with pm.Model(coords={"site": [100, 9, 20]}) as labelled:
        pm.Normal("a", [9, 1, 5], 1, dims="site")
    counted = stan("vector[3] a;", f"a ~ normal({means}, 1);")
    assert cc.same_model(*[labelled, counted][::order]).verdict == verdict


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("declared", ["real c;", "real<lower=0> c;"])
def test_a_dropped_term_is_not_taken_for_one_that_is_integrated_out(declared, order):
    # Its prior keeps it so small that the other variables do not feel it.
    model = "c ~ normal(0, 0.001); " + LINE.replace("b * x", "b * x + c * cos(9 * x)")
    result = cc.same_model(*[line(model, f"real a, b; real<lower=0> sigma; {declared}"), line()][::order])
    assert (result.verdict, result.difference.variables[0]) == ("disagree", "c")
    assert "left out" in result.reason


def test_a_variable_that_only_predicts_may_be_left_out():
    with forms.pymc_line() as predicting:
        pm.Normal("z_new")
    result = cc.same_model(predicting, line())
    assert result.verdict == "agree" and "Only the PyMC model has z_new" in result.reason


@pytest.mark.parametrize(("rate", "verdict"), [(1, "agree"), (1.01, "disagree")])
def test_data_far_from_zero_may_be_in_single_precision(rate, verdict):
    def pressure(y, rate):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("m", 1013, 50), pm.Exponential("s", rate), observed=y)
        return model

    y = np.random.default_rng(0).normal(1013, 0.5, 200)
    result = cc.same_model(pressure(y, 1), pressure(y.astype(np.float32).astype(float), rate))
    assert result.verdict == verdict and not result.difference.other_data


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("means", ["[1, 2, 3, 4, 5, 6]", "[1, 4, 2, 5, 3, 6]"], ids=["by rows", "by columns"])
def test_a_flattened_matrix_is_matched(means, order):
    matrix = stan("matrix[2, 3] M;", "M[1] ~ normal([1, 2, 3], 1); M[2] ~ normal([4, 5, 6], 1);")
    assert cc.same_model(*[matrix, stan("vector[6] M;", f"M ~ normal({means}, 1);")][::order])


def test_axes_that_are_named_are_not_transposed_to_excuse_a_fault():
    def grid(means):
        with pm.Model(coords={"row": ["a", "b"], "column": ["c", "d"]}) as model:
            pm.Normal("M", means, 1, dims=("row", "column"))
        return model

    means = np.array([[0, 1], [5, 0]])
    assert cc.same_model(grid(means), grid(means.T)).verdict == "disagree"


def test_one_entry_of_a_vector_is_named():
    models = [stan("vector[4] b; real c;", f"b ~ normal(0, [1, 1, {sd}, 1]); c ~ normal(sum(b), 1);") for sd in (1, 2)]
    assert cc.same_model(*models).difference.variables == ["b[3]"]


def test_swapped_coefficients_and_shuffled_entries_are_not_excused():
    assert cc.same_model(line(), line(LINE.replace("a + b * x", "b + a * x"))).verdict == "disagree"
    shuffled = stan("vector[3] v;", "v ~ normal([2, 3, 1], 1);")
    assert cc.same_model(stan("vector[3] u;", "u ~ normal([1, 2, 3], 1);"), shuffled).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("a", "b", "mapping"),
    [
        (line, forms.line_with_variance, {"sigma": "sqrt(v)"}),
        (
            lambda: stan("real<lower=0> v;", "v ~ inv_gamma(5, 9);"),
            lambda: stan("real<lower=0> t;", "t ~ gamma(5, 9);"),
            {"v": "1 / t"},
        ),
        (
            lambda: stan("real<lower=0, upper=1> p;", "p ~ beta(3, 9);"),
            lambda: stan("real<lower=0, upper=1> q;", "q ~ beta(9, 3);"),
            {"p": "1 - q"},
        ),
        (
            lambda: stan("real<lower=0, upper=1> p;", "p ~ beta(3, 9);"),
            lambda: stan("real p;", "target += 3 * log_inv_logit(p) + 9 * log1m_inv_logit(p);"),
            {"p": "expit(p)"},
        ),
        (
            forms.centred_stan,
            lambda: forms.stan_schools("vector[8] theta;", "theta ~ std_normal(); y ~ normal(mu + tau * theta, se);"),
            {"theta": "mu + tau * theta"},
        ),
    ],
)
def test_another_meaning_is_inconclusive_until_its_mapping_is_given(a, b, mapping):
    result = cc.same_model(a(), b())
    assert result.verdict == "inconclusive" and f"names={mapping!r}" in result.reason
    assert cc.same_model(a(), b(), names=mapping)


def test_a_renamed_variable_with_a_fault_gets_its_mapping_and_then_its_verdict():
    renamed = line(LINE.replace("sigma", "s").replace("(1)", "(2)"), "real a, b; real<lower=0> s;")
    result = cc.same_model(line(), renamed)
    assert (result.verdict, result.difference.suggested) == ("inconclusive", {"sigma": "s"})
    assert cc.same_model(line(), renamed, names={"sigma": "s"}).difference.variables == ["sigma"]


def test_a_function_maps_the_second_models_draws():
    assert cc.same_model(line(), forms.line_with_variance(), names={"sigma": lambda draws: np.sqrt(draws["v"])})


def test_variables_that_each_model_alone_has_are_not_passed_over():
    result = cc.same_model(
        stan("real m, a;", "[m, a] ~ std_normal();"),
        stan("real m; vector[2] c;", "m ~ std_normal(); c ~ normal(5, 1);"),
    )
    assert result.verdict == "inconclusive" and "only the first Stan program has a" in result.reason


def test_a_derived_quantity_that_differs_is_said_to():
    models = [stan("real a;", "a ~ std_normal();", f"real effect = {formula};") for formula in ("exp(a)", "a")]
    assert "they compute effect differently" in cc.same_model(*models).reason


def test_labels_that_differ_must_be_mapped():
    def arms(labels, means):
        with pm.Model(coords={"arm": labels}) as model:
            pm.Normal("effect", means, 1, dims="arm")
        return model

    a = arms(["control", "treated"], [0, 2])
    b = arms(["drug", "placebo"], [2, 0])
    assert cc.same_model(a, b).verdict == "inconclusive"
    assert cc.same_model(a, b, names={"control": "placebo", "treated": "drug"})
    assert cc.same_model(a, b, names={"control": "drug", "treated": "placebo"}).verdict == "disagree"


def test_a_conjugate_posterior_and_a_solution_are_models_too():
    model = stan("real<lower=0> rate;", "rate ~ gamma(10, 3);")
    assert cc.same_model(cc.solve(model), cc.GammaPoisson(shape=2, rate=1).update(y=[3, 5]))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"names": {"s": "sigma"}}, "from the first model to the second.*'s'"),
        ({"names": {"sigma": "sd"}}, "second model.*'sd'"),
        ({"names": {"sigma": 2}}, "a name, an expression or a function"),
        ({"names": {"sigma": lambda draws: draws["sd"]}}, "raised KeyError"),
        ({"names": ["sigma"]}, "must be a mapping"),
        ({"b": {"a": [1.0]}}, "the second model must be"),
    ],
)
def test_bad_input_is_named(keywords, message):
    with pytest.raises(cc.InputError, match=message):
        cc.same_model(**{"a": line(), "b": line()} | keywords)


def test_the_assertion_fails_with_the_reason_first():
    assert cc.testing.assert_same_model(line(), line())
    with pytest.raises(AssertionError, match=r"^disagree: The prior of b differs"):
        cc.testing.assert_same_model(line(), line(LINE.replace("b ~ normal(0, 5)", "b ~ normal(0, 2)")))


def test_the_command_line_gives_a_status_and_a_report(cli, tmp_path):
    program = "data { vector[2] y; } parameters { real NAME; } model { NAME ~ normal(0, SD); y ~ normal(NAME, 1); }"
    for file, name, sd in [("a", "mu", "2"), ("b", "m", "2"), ("c", "m", "3")]:
        (tmp_path / f"{file}.stan").write_text(program.replace("NAME", name).replace("SD", sd))
    (tmp_path / "y.json").write_text(json.dumps({"y": [1, 2]}))
    (tmp_path / "own.py").write_text(
        "import pymc as pm\nwith pm.Model() as model:\n    pm.Normal('y', pm.Normal('mu', 0, 2), 1, observed=[1, 2])"
    )
    assert "one posterior" in cli("same", "a.stan", "own.py", "--data", "y.json").stdout
    assert "--var 'mu=m'" in cli("same", "a.stan", "c.stan", "--data", "y.json", status=3).stdout
    cli("same", "a.stan", "c.stan", "--data", "y.json", "--var", "mu=m", "--out", "out", status=1)
    loaded = cc.load(tmp_path / "out")
    assert loaded.difference.variables == ["mu"] and "Log density by mu" in loaded.plot()
    assert "a.stan and c.stan are different" in (tmp_path / "out/report.html").read_text()
    (tmp_path / "bad.stan").write_text("parameters { real m }\nmodel { }")
    complaint = cli("same", "a.stan", "bad.stan", "--data", "y.json", status=2).stderr
    assert "^" in map(str.strip, complaint.splitlines())
    assert "FILE.stan" in cli("same", "a.stan", "y.json", status=2).stderr
