"""A few of the study's models, whose truth is their exact solution in PyMC."""

import pytest

import conjcheck as cc
from tests.models.restated import RESTATED
from tests.models.restated.restatement import weighted, worst_gap


@pytest.mark.parametrize(("name", "language"), [("gamma-poisson", "Stan"), ("centred-meta-analysis", "NumPyro")])
def test_the_weighted_error_covers_the_truth(name, language):
    pytest.importorskip({"Stan": "stanli", "NumPyro": "numpyro"}[language])
    restated = RESTATED[name](0)
    exact = cc.solve(restated.model("PyMC"), tolerance=5e-4)
    solution = weighted(restated.model(language))
    gap, entry = worst_gap(solution, exact, language)
    assert gap <= solution.error + exact.error, entry
