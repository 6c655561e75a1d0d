"""Each pair as a user would write it in PyMC, through `compare_model`."""

import numpy as np

import conjcheck as cc
from tests.models.plain_pairs import PLAIN


def test_plain_model_agrees_and_a_slip_of_one_percent_is_blamed(case):
    prior, columns = case.prior, case.rows.columns
    model = PLAIN[prior.name](prior.numbers(), columns)
    data = {role: np.repeat(v, columns["count"].astype(int), axis=0) for role, v in columns.items() if role != "count"}
    if prior.name == "dirichlet-categorical":
        data["y"] = np.take(prior.labels, data["y"].astype(int))

    result = cc.compare_model(prior, model, **data)
    assert result.verdict == "agree", result.reason
    assert result.difference.step == "densities"

    # The slip is made in the statement.
    key, value = next((key, value) for key, value in prior.given("prior").items() if np.any(value))
    result = cc.compare_model(prior.changed(**{key: 1.01 * value}), model, **data)
    assert (result.verdict, result.blame) == ("disagree", "model")
    assert "prior differs" in result.reason
