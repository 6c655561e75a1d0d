"""Each pair through the harness, as it is and with planted faults."""

from dataclasses import replace

import numpy as np
import pytest

import conjcheck as cc
from conjcheck.mcmc_models.twins.building import twin_target
from conjcheck.validation.cases.update import Update, our_twin
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.checks.density.overall import check_density
from conjcheck.validation.inputs.closed_form.building import case_of
from conjcheck.validation.options import Settings
from conjcheck.validation.workflows.run_case import run_case


def paired(case, numbers=None, rows=None):
    twin = PAIRS[case.prior.name].twin()
    target = twin_target(twin, numbers or case.prior.numbers(), (case.rows if rows is None else rows).columns)
    return case.pairing(case.reference, target)


def fault_in(pairing):
    return check_density(pairing, np.random.default_rng(0)).fault


def test_built_in_case_agrees(case):
    record = run_case(case_of(case), Settings())
    assert (record.verdict, record.error) == ("agree", None), record.reason
    assert record.resolution <= 0.1
    passed = {check.kind for check in record.checks if check.outcome == "agree"}
    assert passed == {"density", "moment", "distribution", "map", "predictive", "diagnostic"}
    assert {finding.topic for finding in record.prior_check.findings} >= {"meaning", "conflict", "sensitivity", "fit"}


def test_posterior_as_prior_has_a_twin(case):
    assert fault_in(paired(replace(case, prior=case.posterior))) is None


def test_each_key_off_by_one_percent_is_caught(case):
    numbers = case.prior.numbers()
    for key, value in case.prior.given("prior", "known").items():
        # A zero has no percent, so it moves by a hundredth.
        wrong = 1.01 * value if np.any(value) else value + 0.01
        assert fault_in(paired(case, numbers | {key: wrong})), key


def test_rate_for_scale_and_sd_for_variance_are_caught(case):
    numbers = case.prior.numbers()
    inverted = {
        key: np.linalg.inv(v) if np.ndim(v) else 1 / v for key, v in numbers.items() if key in ("rate", "scale")
    }
    squared = {key: value**2 for key, value in numbers.items() if key in ("sd", "noise_sd")}
    rooted = {key: np.diag(np.diag(value) ** 0.5) for key, value in numbers.items() if key in ("cov", "noise_cov")}
    if not (faults := inverted | squared | rooted):
        pytest.skip("this prior has no rate, scale, sd or covariance")
    for key, wrong in faults.items():
        assert fault_in(paired(case, numbers | {key: wrong})), key


def test_dropped_prior_is_caught_and_is_the_reference_twin(case):
    reference = case.prior.reference_prior()
    assert "prior differs" in fault_in(paired(case, reference.numbers()))
    assert fault_in(paired(replace(case, prior=reference))) is None


def test_dropped_row_is_blamed_on_the_model(case, monkeypatch):
    count = case.rows.count - np.eye(len(case.rows))[0]
    short = replace(case, rows=case.rows.replace(count=count))
    monkeypatch.setattr(Update, "twin", lambda self, geometry: our_twin(short.prior, short.rows, geometry))
    record = run_case(case_of(case), Settings(samples=100))
    assert (record.verdict, record.blame) == ("disagree", "model")
    assert "likelihood differs" in record.reason


def test_calibration_runs(case):
    design = {role: case.rows[role] for role in ("x", "trials", "exposure") if role in case.rows.columns}

    def exact_sampler(data, rng):
        rows = case.rows.replace(**data, count=np.ones(len(case.rows)))
        return case.prior.posterior(rows).sample((2, 200), rng)

    result = cc.calibrate(case.prior, n=len(case.rows), simulations=25, sampler=exact_sampler, **design)
    assert result.verdict == "agree", result.reason


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.xdist_group(name))
        for name, pair in PAIRS.items()
        if "df" in pair.prior or "noise_cov" in pair.prior
    ],
)
def test_matrix_models_in_several_dimensions(name, d):
    rng = np.random.default_rng(d)
    root, pair = rng.normal(size=(d, d + 2)), PAIRS[name]
    values = {"df": d + 1.5, "kappa": 0.7, "mean": rng.normal(size=d), "mu": rng.normal(size=d)}
    prior = pair.model(**{key: values.get(key, root @ root.T) for key in pair.prior})
    case = Update(name, *prior.bind({"y": rng.normal(size=(20, d + 2)) @ root.T}))
    record = run_case(case_of(case), Settings(samples=1000))
    assert record.verdict == "agree", record.reason


def test_one_compiled_model_serves_other_priors_and_tables():
    first = our_twin(*cc.GammaPoisson(shape=2, rate=1).bind({"y": [1, 2]}))
    second = our_twin(*cc.GammaPoisson(shape=0.5, rate=7).bind({"y": [0, 0, 0, 4, 4], "exposure": 2}))
    assert first.program is second.program
    assert max(len(values) for values in second.data if values.ndim) == 2


@pytest.mark.parametrize(("exchangeable", "seen"), [(True, [0, 4]), (False, [4, 0, 4])])
def test_folding_rows_is_the_twins_choice(exchangeable, seen):
    prior, rows = cc.GammaPoisson(shape=2, rate=1).bind({"y": [4, 0, 4]})
    twin = PAIRS[prior.name].twin()._replace(exchangeable=exchangeable)
    assert seen in [values.tolist() for values in twin_target(twin, prior.numbers(), rows.columns).data]
