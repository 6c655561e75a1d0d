import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import conjcheck as cc
from conjcheck.mcmc_models.interrupts import ctrl_c_delayed, ctrl_c_kept
from conjcheck.validation.stages import judge

pytestmark = pytest.mark.usefixtures("ctrl_c_raises")


def test_ctrl_c_that_a_library_turns_into_an_error_is_no_verdict(monkeypatch, as_numba_does):
    monkeypatch.setattr(judge, "check_model", as_numba_does)
    with pytest.raises(KeyboardInterrupt):
        cc.check(cc.GammaPoisson(shape=2, rate=1), y=[1, 2, 3])


def test_delayed_ctrl_c_comes_when_the_block_ends():
    steps = []
    with pytest.raises(KeyboardInterrupt), ctrl_c_kept():
        with ctrl_c_delayed():
            signal.raise_signal(signal.SIGINT)
            steps.append("inside")
        steps.append("after")
    assert steps == ["inside"]


def test_a_programs_own_handler_decides():
    seen = []
    signal.signal(signal.SIGINT, lambda number, frame: seen.append(number))
    with ctrl_c_kept(), ctrl_c_delayed():
        signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert seen == [signal.SIGINT]


def test_other_threads_set_no_handler():
    def handler_inside():
        with ctrl_c_kept(), ctrl_c_delayed():
            return signal.getsignal(signal.SIGINT)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(handler_inside).result() is signal.default_int_handler
