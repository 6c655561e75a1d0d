"""What is refused early, what may go on, and that the machine's speed decides neither."""

import time

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import conjcheck as cc
from conjcheck.analytic.solver import clock, plan
from conjcheck.analytic.solver.integrators import budget
from conjcheck.analytic.solver.nodes.lattice import Lattice


@pytest.fixture
def counted(monkeypatch):
    """Makes every model a costly one, and gives the clocks that count the work."""
    clocks = []
    for module in (budget, plan):
        monkeypatch.setattr(module, "PATIENCE", 0.0)
    monkeypatch.setattr(plan, "Clock", lambda *given: clocks.append(clock.Clock(0.3, given[1])) or clocks[-1])
    return clocks


def three(distribution, **parameters):
    with pm.Model() as model:
        distribution("x", shape=3, **parameters)
    return model


def test_costly_work_goes_on_if_it_is_projected_to_converge(counted):
    solution = cc.solve(three(pm.Gamma, alpha=3, beta=1))
    assert solution.basis == "exact"
    assert solution.marginal("x[1]").cdf(2.0) == pytest.approx(stats.gamma(3).cdf(2), abs=solution.error)


def test_costly_work_on_a_kink_is_refused_before_the_first_pass(counted):
    with pytest.raises(cc.Unsolvable, match=r"x \(3\).*kink"):
        cc.solve(three(pm.Laplace, mu=0, b=1), 1e-4)
    assert {each.stage.split()[0] for each in counted} == {"starting", "searching"}


def test_hours_of_work_are_refused_before_any(counted):
    x = np.random.default_rng(0).normal(size=(200_000, 5))
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("b", shape=5), observed=x[:, 0] > 0)
    with pytest.raises(cc.Unsolvable, match=r"b \(5\) would take about \d+ minutes"):
        cc.solve(model, 1e-4)
    assert not any(each.spent for each in counted)


def test_a_slower_machine_gives_the_same_solution(monkeypatch):
    with pm.Model() as model:
        x = pm.Gamma("x", 3, 1, shape=2)
        pm.Deterministic("bent", abs(x[0] - x[1]))
    first, true_time = cc.solve(model).state(), time.thread_time
    monkeypatch.setattr(time, "thread_time", lambda: 3 * true_time())
    assert cc.solve(model).state() == first


def test_cpu_time_stops_work_that_the_count_cannot_see(monkeypatch):
    running, true_time = clock.Clock(clock.PATIENCE), time.thread_time
    running.tick(1)
    monkeypatch.setattr(time, "thread_time", lambda: true_time() + 59)
    with pytest.raises(clock.OutOfTime):
        running.tick(1)


def test_a_continuous_change_point_is_refused_before_its_many_modes_grow_costly(monkeypatch):
    monkeypatch.setattr(budget, "_FOR_EACH_MODE", 1e-3)
    sizes, lattice = [], Lattice.__init__
    monkeypatch.setattr(Lattice, "__init__", lambda self, *given: lattice(self, *given) or sizes.append(self.size))
    years = np.arange(35)
    counts = np.random.default_rng(0).poisson(np.where(years < 18, 5, 2.5))
    with pm.Model() as model:
        rates = pm.Exponential("rates", 0.3, shape=2)
        pm.Poisson("counts", pm.math.switch(years < pm.Uniform("year", 0, 34), rates[0], rates[1]), observed=counts)
    with pytest.raises(cc.Unsolvable, match="a discrete variable for a change point"):
        cc.solve(model, 1e-4)
    assert max(sizes) < 100_000
