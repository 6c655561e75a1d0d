"""Shows the progress of long work: as a bar in a terminal or a notebook, and as an occasional line in a log.

Nothing is shown for the first few seconds, so a quick run is silent. After that, so is the best answer so far.
"""

import html
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.progress import ProgressReport, has_listener, report, reporting_to

# The seconds for which work goes on in silence.
_QUIET = 5.0
# The seconds between the lines of a log.
_BETWEEN_LINES = 10.0


class _Screen(Protocol):
    def say(self, text: str) -> None:
        """Shows lines that stay."""

    def advance(self, text: str, share: float | None) -> None:
        """Shows what is being done, in place of what was."""

    def close(self) -> None: ...


class _Log:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._next_line = 0.0

    def say(self, text: str) -> None:
        print(text, file=self._stream, flush=True)

    def advance(self, text: str, share: float | None) -> None:
        if time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + _BETWEEN_LINES
            self.say(text)

    def close(self) -> None:
        pass


class _Terminal:
    def __init__(self, stream: Any) -> None:
        import rich.console
        import rich.progress

        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=24),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=rich.console.Console(file=stream, highlight=False, markup=False, emoji=False),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._bar.start()

    def say(self, text: str) -> None:
        self._bar.console.print(text)

    def advance(self, text: str, share: float | None) -> None:
        self._bar.update(self._task, description=text, total=None if share is None else 1, completed=share or 0)

    def close(self) -> None:
        self._bar.stop()


class _Notebook:
    """All that it shows is cleared at the end, so that a saved notebook holds only the result."""

    def __init__(self) -> None:
        from IPython import display

        self._html = display.HTML
        self._handle = display.display(display.HTML(""), display_id=True)
        self._lines: list[str] = []

    def say(self, text: str) -> None:
        self._lines += text.splitlines()

    def advance(self, text: str, share: float | None) -> None:
        value = "" if share is None else f' value="{share:.3f}"'
        lines = [*map(html.escape, self._lines), f"<progress{value}></progress> {html.escape(text)}"]
        self._handle.update(self._html("<br>".join(lines)))

    def close(self) -> None:
        self._handle.update(self._html(""))


def _open_screen(stream: Any) -> _Screen:
    """Workers share a terminal with their parent, which has the bar."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _Notebook()
    if stream.isatty() and multiprocessing.parent_process() is None:
        return _Terminal(stream)
    return _Log(stream)


class _Display:
    """Holds reports back until it wakes. A timer wakes it, since one step of the work may itself be long."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._lock = threading.Lock()
        self._screen: _Screen | None = None
        self._is_closed = False
        self._last_said = ""
        # The latest report of each kind.
        self._latest: dict[str, ProgressReport] = {}
        self._timer = threading.Timer(_QUIET, self._wake)
        self._timer.daemon = True
        self._timer.start()

    def __call__(self, progress: ProgressReport) -> None:
        budget_used = current_allowance().whole.share_used
        if progress.kind == "stage" and budget_used is not None:
            progress = progress._replace(share=budget_used)
        with self._lock:
            self._latest[progress.kind] = progress
            if progress.kind in ("count", "answer"):  # the stage that led to it is over
                self._latest.pop("stage", None)
            self._show()

    def _wake(self) -> None:
        with self._lock:
            if not self._is_closed:
                self._screen = _open_screen(self._stream)
                self._show()

    def _show(self) -> None:
        if self._screen is None:
            return
        for kind in ("answer", "notice"):
            progress = self._latest.pop(kind, None)
            if progress and progress.text != self._last_said:
                self._screen.say(progress.text)
                self._last_said = progress.text
        ongoing = [self._latest[kind] for kind in ("count", "stage") if kind in self._latest]
        text = ". ".join(progress.text for progress in ongoing) or "Working"
        self._screen.advance(text, ongoing[0].share if ongoing else None)

    def close(self) -> None:
        self._timer.cancel()
        with self._lock:
            self._is_closed = True
            if self._screen:
                self._screen.close()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Shows what the work within it reports, unless that is being shown already."""
    if has_listener():
        yield
        return
    display = _Display()
    try:
        with reporting_to(display):
            yield
    finally:
        display.close()


@contextmanager
def counting(total: int, noun: str) -> Iterator[Callable[[int], None]]:
    """Gives a function that is told how many more items are finished. A lone item shows its own progress."""
    if total == 1:
        yield lambda count: None
        return
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        report(ProgressReport(f"{done:,} of {total:,} {noun}", "count", done / max(total, 1)))

    with showing_progress():
        yield advance
