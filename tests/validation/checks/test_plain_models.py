"""Each pair as a user would write it in PyMC, through `compare_model`."""

import numpy as np

import conjcheck as cc
from tests.models.plain_pairs import PLAIN

# Their plain models observe y censored, or as a count of trials.
UNPREDICTED = ("beta-geometric", "gamma-exponential", "inverse-gamma-exponential", "inverse-gamma-weibull")


def test_plain_model_agrees_and_a_slip_of_one_percent_is_blamed(case):
    prior, columns = case.prior, case.rows.columns
    model = PLAIN[prior.name](prior.numbers(), columns)
    data = {role: np.repeat(v, columns["count"].astype(int), axis=0) for role, v in columns.items() if role != "count"}
    if prior.name == "dirichlet-categorical":
        data["y"] = np.take(prior.labels, data["y"].astype(int))

    result = cc.compare_model(prior, model, **data, samples=700)
    assert result.verdict == "agree", result.reason
    skipped = set(result.checks().query("outcome == 'skipped'")["quantity"])
    assert skipped <= {"y" if prior.name in UNPREDICTED else None, "Jacobian", "joint mode"}
    assert ("Jacobian" in skipped) == all(transform is None for transform in model.rvs_to_transforms.values())
    assert ("joint mode" in skipped) <= (prior.name == "pareto-uniform")

    # The slip is made in the statement, so that the model is compiled once.
    key, value = next((key, value) for key, value in prior.given("prior").items() if np.any(value))
    result = cc.compare_model(prior.changed(**{key: 1.01 * value}), model, **data, samples=20, chains=2)
    assert (result.verdict, result.blame) == ("disagree", "model")
    assert "prior differs" in result.reason
