"""Lets long work say what it is doing. Whoever started the work decides what is shown, as with logging."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple


class ProgressReport(NamedTuple):
    text: str
    # A "stage" or a "count" of finished items replaces the last one. A "notice" is worth keeping in sight. An "answer"
    # is the best so far, and is worth showing if the next takes long.
    kind: Literal["stage", "count", "notice", "answer"] = "stage"
    # How much of the work is done, from 0 to 1, if that is known.
    share: float | None = None


type Listener = Callable[[ProgressReport], object]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def has_listener() -> bool:
    return _listener.get() is not None


def report(progress: ProgressReport) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(progress)
