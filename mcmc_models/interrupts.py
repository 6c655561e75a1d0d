"""Handles Ctrl-C around compiled code, which may lose the interrupt or be left running by it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# (the signal's number, the current frame)
type Handler = Callable[[int, Any], Any]


@contextmanager
def _handling_ctrl_c(handler: Handler) -> Iterator[None]:
    """Replaces the handler of Ctrl-C within the block, unless Python has none or this is not the main thread."""
    previous = signal.getsignal(signal.SIGINT)
    if not callable(previous) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def ctrl_c_kept() -> Iterator[None]:
    """Makes sure that Ctrl-C ends the block in KeyboardInterrupt.

    Numba turns the interrupt into a SystemError, which would pass for a failed case.
    """
    interrupts: list[KeyboardInterrupt] = []
    previous: Any = signal.getsignal(signal.SIGINT)

    def note_interrupt(number: int, frame: Any) -> None:
        try:
            previous(number, frame)
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)
            raise

    try:
        with _handling_ctrl_c(note_interrupt):
            yield
    finally:
        if interrupts:
            raise interrupts[0] from None


@contextmanager
def ctrl_c_delayed() -> Iterator[None]:
    """Holds back Ctrl-C until the block ends."""
    signals: list[int] = []
    try:
        with _handling_ctrl_c(lambda number, frame: signals.append(number)):
            yield
    finally:
        if signals:
            signal.raise_signal(signal.SIGINT)
