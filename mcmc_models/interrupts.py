"""Ctrl-C around compiled code, which may lose it or be left running by it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

type Handler = Callable[[int, Any], Any]


@contextmanager
def _wrapping_handler(wrap: Callable[[Handler], Handler]) -> Iterator[None]:
    previous = signal.getsignal(signal.SIGINT)
    if not callable(previous) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, wrap(previous))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def ctrl_c_kept() -> Iterator[None]:
    """Ctrl-C ends the block in KeyboardInterrupt. Numba makes it a SystemError, which passes for a failed case."""
    raised: list[KeyboardInterrupt] = []

    def noting(previous: Handler) -> Handler:
        def handler(number: int, frame: Any) -> None:
            try:
                previous(number, frame)
            except KeyboardInterrupt as interrupt:
                raised.append(interrupt)
                raise

        return handler

    try:
        with _wrapping_handler(noting):
            yield
    finally:
        if raised:
            raise raised[0] from None


@contextmanager
def ctrl_c_delayed() -> Iterator[None]:
    """Ctrl-C takes effect when the block ends."""
    pressed: list[int] = []
    try:
        with _wrapping_handler(lambda _: lambda number, frame: pressed.append(number)):
            yield
    finally:
        if pressed:
            signal.raise_signal(signal.SIGINT)
