"""A posterior that would take any number of nodes ends in a refusal, within the memory that is counted."""

import tracemalloc

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import conjcheck as cc
from conjcheck.analytic.solver import memory
from conjcheck.analytic.solver.nodes import lattice
from conjcheck.validation.inputs.solved.formulas import formula_drafts
from conjcheck.validation.options import AnalysisOptions


def sparse_shares():
    pm.Multinomial("y", 5, pm.Dirichlet("p", [0.1] * 3), observed=[5, 0, 0])


def curved_ridge():
    pm.Binomial("y", 100_000, pm.Uniform("p", shape=2).prod(), observed=40_000)


def kinks_beside_a_gaussian():
    pm.Normal("z", pm.Laplace("x", 0, 1, shape=3).sum(), 0.01)


@pytest.mark.parametrize("build", [sparse_shares, curved_ridge, kinks_beside_a_gaussian])
def test_a_solve_keeps_within_its_room(build, monkeypatch):
    """At a fiftieth of the room, so that it is quick. The batches, which do not shrink with it, take as much again."""
    monkeypatch.setattr(memory, "_ROOM", room := memory._ROOM / 50)
    monkeypatch.setattr(lattice, "_MOST_NEIGHBOURS", lattice._MOST_NEIGHBOURS // 50)
    with pm.Model() as model:
        build()
    tracemalloc.start()
    try:
        with pytest.raises(cc.Unsolvable, match="did not reach"):
            cc.solve(model, tolerance=1e-4)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * room


def test_a_formula_with_many_groups_takes_a_byte_for_each_indicator():
    pytest.importorskip("bambi")
    rows, groups = 10_000, 1_000
    data = pd.DataFrame({"y": np.random.default_rng(0).normal(size=rows), "g": np.arange(rows) % groups})
    tracemalloc.start()
    try:
        formula_drafts("y ~ (1|g)", data, AnalysisOptions())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * rows * groups
