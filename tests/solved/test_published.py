"""`cc.solve` on the models of the shared data."""

import pytest

import conjcheck as cc
from benchmarks.solved import published


@pytest.mark.parametrize("name", published.SOLVED_MODELS)
def test_evidence_means_and_sds_match_other_quadratures(name, shared):
    model, entry = published.load(name, shared)
    assert published.gap_to_quadrature(cc.solve(model), entry) < 1e-4


@pytest.mark.parametrize("name", published.POSTERIORDB)
def test_posteriordb_is_within_its_monte_carlo_error(name, shared):
    model, entry = published.load(name, shared)
    # There are 81 scores in all, so one beyond 4 has a chance of 1 in 200.
    assert published.gap_to_draws(cc.solve(model), entry) < 4
