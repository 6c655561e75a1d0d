"""Plain `cc.solve` on small models as people write them. `make study` runs them all."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import conjcheck as cc
from tests.models.hunt import CASES
from tests.models.hunt.case import Case
from tests.models.judges.hunt import judge
from tests.models.truths.brute_force import brute_force
from tests.models.truths.truth import known

OUTCOMES = {
    "exact": """
        negative_index pareto_minimum flat_with_a_stated_cap flat_centre_of_a_window narrow_notch wiggle_on_a_bell
        unknown_degrees_in_a_prior known_to_twelve_digits excluded_null_region fixed_cost_past_a_limit
        included_with_a_rare_prior prevalence_with_an_unknown_specificity
    """,
    "weighted": "seven_heavy_tails_together three_clusters_in_six_dimensions",
    "improper": """
        flat_dispersion flat_log_dispersion flat_in_one_state flat_rate_switched_off ratio_of_two_flat_rates
        flat_pair_seen_through_a_sum flat_dummy_beside_an_intercept
    """,
    "refused": "atom_behind_an_exponential atom_behind_a_shift atom_behind_a_logistic",
}


@pytest.mark.parametrize(("name", "outcome"), [(name, key) for key in OUTCOMES for name in OUTCOMES[key].split()])
def test_right_answer_or_a_due_refusal(name, outcome):
    finding = judge(CASES[name])
    assert finding.outcome == outcome, finding.remarks
    assert finding.truth_error < 1e-5


def test_notches_between_the_nodes_of_independent_scalars_are_not_overlooked():
    finding = judge(CASES["notches_in_six_effects"])
    assert finding.outcome != "wrong", finding.remarks


def test_brute_force_matches_closed_forms():
    with pm.Model() as model:
        rate, p = pm.Gamma("rate", 2, 1), pm.Beta("p", 2, 3)
        pm.Poisson("y", rate, observed=4)
        pm.Deterministic("thinned", rate * p)
    tables, evidence, _ = brute_force(model, {})
    assert evidence == pytest.approx(stats.nbinom(2, 0.5).logpmf(4), abs=1e-8)
    exact = stats.gamma(6, scale=0.5)
    np.testing.assert_allclose(tables["rate"].cdf, exact.cdf(tables["rate"].points), atol=1e-8)
    np.testing.assert_allclose(tables["rate"].moments, [exact.mean(), exact.std()], rtol=1e-7)
    thinned = tables["thinned"]
    wanted = [stats.beta(2, 3).expect(lambda p, x=x: exact.cdf(x / p)) for x in thinned.points]
    assert np.abs(thinned.cdf - wanted).max() <= thinned.error < 1e-3


def test_a_wrong_cdf_moment_and_evidence_are_each_noticed():
    def write():
        pm.Normal("x")
        return known({"x": stats.norm(0.001)}, 0.001)

    finding = judge(Case(write, {}))
    assert finding.outcome == "wrong"
    assert all(words in " ".join(finding.remarks) for words in ("CDF is off", "the mean is", "log evidence"))


@pytest.mark.parametrize("shape", [2, 2.3, 5])
def test_a_weighted_moment_of_a_heavy_tail_is_right_or_not_determined(shape):
    with pm.Model() as model:
        steps = pm.Gamma("steps", shape, 1, shape=7)
        pm.Poisson("y", steps.sum(), observed=30)
        pm.Deterministic("odds", steps[0] / steps[1])
    odds = cc.solve(model).marginal("odds")
    # The data tell only of the sum, of which the ratio is independent.
    truth = stats.betaprime(shape, shape)
    for given, right in [(odds.mean(), truth.mean()), (odds.std(), truth.std())]:
        is_refused = np.isnan(given) and shape < 5
        assert is_refused or given == pytest.approx(right, rel=0.01)
