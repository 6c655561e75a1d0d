"""A check answers soon, keeps to its budget, shows its progress, and loses nothing to an interrupt.

Time is counted or faked here, and never measured.
"""

import io
import re
import sys
import threading
import time
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from scipy import special
from scipy.signal import lfilter

import conjcheck as cc
from conjcheck.analytic.core import allowance, cpu_time
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.core.progress import ProgressReport, report, reporting_to
from conjcheck.analytic.solver.integrators.importance import mode_search
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.plan import Plan
from conjcheck.front_ends.function import problem as function_problem
from conjcheck.mcmc_models import timing
from conjcheck.validation.checks import registry
from conjcheck.validation.models import solved
from conjcheck.validation.workflows import progress, run_case

STANDARD = cc.LogDensity(lambda x: -x @ x / 2, ["x"])


def normals(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.fixture(scope="module")
def tied():
    """Fourteen logistic variables, tied too faintly to matter, but enough that only weighted draws can solve them."""
    with pm.Model() as model:
        pm.Potential("tie", -1e-9 * pm.math.cos(pm.Logistic("x", shape=14).sum()))
    return model


def logistic_chains(correlation, length=1000):
    noise = normals(4, length + 100, 14)
    scores = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)[:, 100:]
    return {"x": special.logit(special.ndtr(scores))}


@pytest.fixture
def requests(monkeypatch):
    """What the solver was asked for, in order."""
    asked = []
    solve = solved.solve_model
    monkeypatch.setattr(solved, "solve_model", lambda *arguments: asked.append(arguments[1]) or solve(*arguments))
    return asked


@pytest.fixture
def allowances(monkeypatch):
    made = []
    make = run_case._allowance
    monkeypatch.setattr(run_case, "_allowance", lambda *case, **more: made.append(make(*case, **more)) or made[-1])
    return made


def test_answers_come_before_the_solver_starts_and_the_density_is_probed_once(monkeypatch):
    probes = []
    probe = registry.probe_density
    monkeypatch.setattr(registry, "probe_density", lambda *given, **more: probes.append(1) or probe(*given, **more))
    with reporting_to((reports := []).append):
        result = cc.check(STANDARD, {"x": normals(4, 1000)})
    before_solving = takewhile(lambda each: not each.text.startswith("Solving"), reports)
    diagnosed, probed = (each.text for each in before_solving if each.kind == "answer")
    assert diagnosed.startswith("So far: The chains have mixed") and probed.startswith("So far: Use this fit")
    assert result.basis == "exact" and "invariance" in set(result.checks()["kind"]) and len(probes) == 1


def test_bad_draws_are_refused_before_any_solving(requests):
    for fit in ({"y": normals(4, 100)}, {"x": normals(4, 100, 3)}, [{"x": normals(4, 100)}, {"y": normals(4, 100)}]):
        with pytest.raises(cc.InputError):
            cc.check(STANDARD, fit)
    result = cc.check(STANDARD, {"x": np.where(normals(4, 100) > 2, np.nan, 0.5)})
    assert result.verdict == "disagree" and "NaN" in str(result) and not requests


def test_a_spent_budget_leaves_the_answer_so_far_and_says_what_would_do(tied):
    fit = logistic_chains(0)
    result = cc.check(tied, fit, budget=0.2)
    assert (result.usable, result.basis) == (True, "invariance")
    budget = float(re.search(r"budget=(\d+) may give them", str(result))[1])
    assert cc.check(tied, fit, budget=budget).basis == "weighted"


@pytest.mark.parametrize("budget", [None, 20])
def test_a_slow_density_is_held_to_the_budget(monkeypatch, allowances, budget):
    """At 2 ms a call, 4,000 draws would take 100 s to move."""
    monkeypatch.setattr(function_problem, "timed_if_slow", lambda call, counted: 2e6)
    calls = []
    model = cc.LogDensity(lambda x: calls.append(1) or -x @ x / 2, ["x", "y"])
    fit = {"x": normals(4, 1000), "y": normals(4, 1000, seed=1)}
    assert cc.check(model, fit, budget=budget).usable
    assert allowances[0].spent <= (budget or 60) and 2e-3 * len(calls) <= 1.05 * (budget or 60)
    assert cc.check(model, fit | {"y": fit["y"] + 1}, budget=budget).verdict == "disagree"


def test_a_density_too_slow_for_the_budget_is_named_with_one_that_works(monkeypatch):
    monkeypatch.setattr(function_problem, "timed_if_slow", lambda call, counted: 5e7)
    fit = {"x": normals(4, 1000)}
    result = cc.check(STANDARD, fit, reference=False)
    assert result.usable is False and result.unchecked == ["the density, since it is too slow for the budget"]
    assert cc.check(STANDARD, fit, reference=False, budget=float(re.search(r"budget=(\d+)", result.remedy)[1])).usable


def test_only_slow_code_is_timed(monkeypatch):
    def timed(nanoseconds):
        ticks = iter(np.arange(100) * nanoseconds)
        monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter_ns=lambda: next(ticks)))
        return timing.timed_if_slow(lambda: None, 15_000)

    assert timed(100_000) == 15_000 and timed(4_000_000) == 2**22


def test_only_work_that_is_delegated_to_other_threads_counts_as_cpu_time(monkeypatch):
    clocks = SimpleNamespace(process=0.0, thread=0.0)
    fake = SimpleNamespace(process_time=lambda: clocks.process, thread_time=lambda: clocks.thread)
    monkeypatch.setattr(cpu_time, "time", fake)
    monkeypatch.setattr(cpu_time, "_delegated", SimpleNamespace(seconds=0.0))
    clocks.process += 100
    with cpu_time.delegating():
        clocks.process += 7
        clocks.thread += 2
    assert cpu_time.cpu_seconds() == 7


def test_cpu_time_ends_work_that_the_count_has_missed(monkeypatch, tied):
    now = [0.0]
    monkeypatch.setattr(allowance, "cpu_seconds", lambda: now[0])

    def pass_time(each):
        if each.text.startswith("Solving: searching"):
            now[0] += 61

    with reporting_to(pass_time):
        result = cc.check(tied, logistic_chains(0))
    assert (result.usable, result.basis) == (True, "invariance")


def test_the_reference_is_only_as_fine_as_the_draws_need(tied, requests):
    assert cc.check(tied, logistic_chains(0)).posterior.error <= 0.02
    slow = cc.check(tied, logistic_chains(0.995))
    assert slow.usable is False and 0.02 < slow.posterior.error <= 0.03
    assert [request.sufficient for request in requests] == [0.02, 0.03]
    assert cc.check(tied, logistic_chains(0.995), question="x[0] > 0").posterior.error <= 0.02


def test_a_near_call_gets_a_finer_reference_and_says_why(tied, requests):
    fit = logistic_chains(0.8)
    first = fit["x"][..., 0]
    first += 0.19 * np.pi / np.sqrt(3) - first.mean()
    with reporting_to((reports := []).append):
        result = cc.check(tied, fit)
    assert [request.sufficient for request in requests] == [0.03, 0.02] and result.posterior.error <= 0.02
    assert ProgressReport("Starting again, as the call is close, and needs a finer reference.", "notice") in reports


def test_a_search_that_starts_again_says_why():
    """No start leads to the narrow mode, but the draws do."""
    model = cc.LogDensity(
        lambda x: np.logaddexp(-(x[0] ** 2) / 2, np.log(1e4) - ((x[0] - 7777.7) / 1e-4) ** 2 / 2), ["x"]
    )
    x = np.where(normals(4, 1000, seed=1) > 0, normals(4, 1000), 7777.7 + 1e-4 * normals(4, 1000))
    with reporting_to((reports := []).append):
        cc.check(model, {"x": x})
        # Solving afresh would miss that mode again, so it is no remedy.
        assert "cc.solve" not in cc.check(model, {"x": 7777.7 + 1e-4 * normals(4, 1000)}).remedy
    assert "Starting again, as the draws show mass that the solution lacks." in [each.text for each in reports]


def test_a_fault_in_the_solver_does_not_take_the_answer_with_it(monkeypatch):
    monkeypatch.setattr(solved, "solve_model", lambda *arguments: 1 / 0)
    result = cc.check(STANDARD, {"x": normals(4, 1000)})
    assert result.usable and "the solver failed (ZeroDivisionError" in result.details()


def test_the_rough_modes_serve_where_newtons_steps_fail(monkeypatch, tied):
    def at_a_kink(density, points, frames):
        return Modes(points, frames * np.nan, np.full(len(points), np.nan))

    monkeypatch.setattr(mode_search, "climb", at_a_kink)
    monkeypatch.setattr(mode_search, "THOROUGH_SECONDS", 0)
    assert cc.solve(tied, 0.05).marginal("x[0]").cdf(1.0) == pytest.approx(special.expit(1), abs=0.05)


def interrupt(*arguments):
    raise KeyboardInterrupt


def test_an_interrupt_returns_the_answer_so_far(monkeypatch, cli):
    monkeypatch.setattr(solved, "solve_model", interrupt)
    fit = {"x": normals(4, 1000)}
    result = cc.check(STANDARD, fit)
    assert (result.usable, result.basis) == (True, "invariance") and "has not finished" in str(result)
    assert "interrupted" in result.details()
    with pytest.raises(KeyboardInterrupt):
        cc.testing.assert_usable(STANDARD, fit)
    with pytest.raises(KeyboardInterrupt):  # nothing was finished
        cc.check(STANDARD)

    Path("m.py").write_text("import conjcheck as cc\nmodel = cc.LogDensity(lambda x: -x @ x / 2, ['x'])")
    np.savez("d.npz", **fit)
    assert cli("check", "--model", "m.py", "--draws", "d.npz", status=130).stdout.startswith("Use this fit")
    assert cc.load("conjcheck-report").basis == "invariance"
    # A report that is already there may be whole, and is not replaced by a part.
    np.savez("d.npz", x=fit["x"] + 1)
    assert cli("check", "--model", "m.py", "--draws", "d.npz", status=130).stdout.startswith("Do not use")
    assert cc.load("conjcheck-report").usable


def test_an_interrupt_that_a_library_turns_into_an_error_keeps_the_answer_before_it(monkeypatch, as_numba_does):
    monkeypatch.setattr(solved, "solve_model", as_numba_does)
    result = cc.check(STANDARD, {"x": normals(4, 1000)})
    assert result.usable and "has not finished" in str(result)


def test_an_interrupt_keeps_the_groups_that_were_finished(monkeypatch):
    advise = run_case.advise
    calls = []
    monkeypatch.setattr(run_case, "advise", lambda *part: interrupt() if calls else calls.append(1) or advise(*part))
    result = cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=[3, 5, 4], by=["a", "b", "c"])
    assert result["a"].conflict_p > 0.05 and "interrupted" in result["c"].reason and not result


class Terminal(io.StringIO):
    def isatty(self):
        return True


def show_long_work(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET", 0.01)
    with progress.showing_progress():
        report(ProgressReport("So far: [b]<x>", "answer"))
        report(ProgressReport("Solving: weighted draws", share=0.5))
        for timer in [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer)]:
            timer.join(5)
        for _ in range(3):
            report(ProgressReport("Solving: weighted draws", share=0.5))
        report(ProgressReport("Starting again, as it must.", "notice"))
        time.sleep(0.25)  # the bar is drawn by a thread of its own


def test_quick_work_is_silent(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET", 1000)
    cc.check(STANDARD, {"x": normals(4, 1000)}).findings()
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_the_answer_so_far_and_few_lines(monkeypatch, capsys):
    show_long_work(monkeypatch)
    assert capsys.readouterr().err.splitlines() == [
        "So far: [b]<x>",
        "Solving: weighted draws",
        "Starting again, as it must.",
    ]


def test_a_terminal_gets_a_bar(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress.multiprocessing, "parent_process", lambda: None)
    monkeypatch.setattr(sys, "stderr", Terminal())
    show_long_work(monkeypatch)
    assert all(text in sys.stderr.getvalue() for text in ("So far: [b]<x>", "━", "Starting again"))


def test_a_notebook_gets_a_bar_that_is_cleared(monkeypatch):
    shown = []
    display = SimpleNamespace(HTML=str, display=lambda html, display_id: SimpleNamespace(update=shown.append))
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell, display=display))
    show_long_work(monkeypatch)
    assert "So far: [b]&lt;x&gt;<br>Starting again" in shown[-2] and '<progress value="0.500">' in shown[-2]
    assert shown[-1] == ""


def test_only_a_refusal_outside_a_check_points_to_check(monkeypatch):
    monkeypatch.setattr(Plan, "started", lambda *arguments: refuse())
    with pytest.raises(cc.Unsolvable, match=r"too large\. Try check"):
        cc.solve(STANDARD)
    details = cc.check(STANDARD, {"x": normals(4, 100)}).details()
    assert "too large" in details and "Try check" not in details


def refuse():
    raise OutOfReach("it is too large")


def test_a_long_list_of_what_was_not_checked_is_cut_short():
    with pm.Model() as model:
        x = pm.Normal("x")
        for number in range(100):
            pm.Deterministic(f"d{number}", x + number)
    (phrase,) = cc.check(model, {"x": normals(4, 200)}, reference=False).unchecked
    assert phrase == "d0, d1, d2, d3, d4, d5, d6, d7 and 92 more"


def test_the_first_probe_is_brief_only_if_a_reference_comes(monkeypatch):
    briefly = []
    probe = registry.probe_density
    monkeypatch.setattr(
        registry, "probe_density", lambda *given, is_brief: briefly.append(is_brief) or probe(*given, is_brief=is_brief)
    )
    assert cc.check(STANDARD, {"x": normals(4, 1000)}).basis == "exact"
    assert briefly == [True]

    def refuse(*_):
        raise OutOfReach("it is too hard")

    monkeypatch.setattr(solved, "solve_model", refuse)
    assert cc.check(STANDARD, {"x": normals(4, 1000)}).basis == "invariance"
    assert briefly == [True, True, False]
