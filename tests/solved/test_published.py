"""`cc.solve` on the models of the shared data."""

import pytest

import conjcheck as cc
from tests.models import published
from tests.models.judges.weighted import against_posteriordb


@pytest.mark.parametrize("name", published.SOLVED_MODELS)
def test_evidence_means_and_sds_match_other_quadratures(name, shared):
    model, entry = published.load(name, shared)
    assert published.gap_to_quadrature(cc.solve(model), entry) < 1e-4


@pytest.mark.parametrize("name", published.POSTERIORDB)
def test_weighted_draws_match_posteriordb(name, shared):
    assert against_posteriordb(name, shared) < 4


# Two take a lattice many seconds, and are left to the study.
@pytest.mark.parametrize("name", [name for name in published.POSTERIORDB if not name.startswith(("garch", "low_dim"))])
def test_posteriordb_is_within_its_monte_carlo_error(name, shared):
    model, entry = published.load(name, shared)
    # There are 153 scores in all, so one beyond 4 has a chance of 1 in 100.
    assert published.gap_to_draws(cc.solve(model), entry) < 4
