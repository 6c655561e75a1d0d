"""`cc.solve` against truths that are found without it. `make study` runs the costliest models too, and more seeds."""

from dataclasses import replace

import pytest

from tests.models.judges.zoo import examine
from tests.models.zoo import FAMILIES

# To keep the suite short. Another test is of each one's kind.
LEFT_TO_THE_STUDY = {
    "marginal-gp-squared",
    "varying-slopes-centred",
    "correlated-slopes-non-centred",
    "correlated-slopes-by-hand",
    "nested-non-centred",
    "crossed-plain",
    "beta-binomial-by-potential",
    "logit-normal-centred",
    "log-normal-poisson-non-centred",
    "logistic-five",
    "rotated-logistic-10",
    "five-parameter-mixture-exchangeable",
    "two-change-points",
    "garch",
    "hilbert-space-gp",
    "positive-effects",
    "logistic-random-intercepts",
    "group-variances",
    "robust-effects",
    "all-or-nothing-groups",
    "batting-averages",
    "signal-or-noise",
    "dirichlet-rows",
    "many-rows",
    "smooth-switch",
    "continuous-switch",
    "order-by-potential",
    "varying-slopes-non-centred",
    "log-normal-poisson-centred",
    "arma",
    "free-weights",
    "local-level-cumsum",
    "latent-autoregression",
    "periodic-signal",
    "diagnostic-test",
    "tobit",
    "unknown-threshold",
    "circular-mean-and-spread",
    "penalised-spline",
    "changing-spread",
}


@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in LEFT_TO_THE_STUDY])
def test_right_answer_or_a_due_refusal(name):
    outcome = examine(FAMILIES[name])
    assert not outcome.faults, str(outcome)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("name", ["line", "meta-analysis-centred", "weibull-censored", "cauchy-location"])
def test_other_sizes_units_and_priors(name, seed):
    outcome = examine(FAMILIES[name], seed)
    assert not outcome.faults, str(outcome)


def test_a_truth_moved_by_a_thousandth_of_an_sd_is_noticed():
    family = FAMILIES["pair-normal-normal"]

    def write(rng):
        model, truth = family.write(rng)
        exact = truth()
        moved = exact | {"mu": exact["mu"].shifted(exact["mu"].sd / 1000)}
        return model, lambda: replace(moved, log_evidence=exact.log_evidence + 0.001)

    faults = " ".join(examine(family._replace(write=write)).faults)
    assert all(words in faults for words in ("above the tolerance", "too small", "log evidence"))
