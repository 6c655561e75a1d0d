"""Work on this machine's cores."""

import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any

import psutil
from joblib import Parallel, delayed

from conjcheck.analytic.core.cores import on_one_core
from conjcheck.validation.workflows.execution.outcomes import LOST

# New objects between two collections of garbage. The command line sets the same, and for the same reason.
_GC_THRESHOLD = 200_000


def _follow_parent(parent: int) -> None:
    """Sets a worker up to leave Ctrl-C to its parent, and not to outlive a parent that was killed."""

    def watch() -> None:
        # On Windows, os.getppid() goes on naming a parent that is gone.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    if os.getpid() != parent:  # joblib uses threads where it may not start processes
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.set_threshold(_GC_THRESHOLD)
        threading.Thread(target=watch, daemon=True).start()


def _numbered(function: Callable[[Any], Any], number: int, task: Any) -> tuple[int, Any]:
    with on_one_core():
        return number, function(task)


class Processes:
    """Runs tasks in a pool of local processes."""

    def __init__(self, count: int) -> None:
        self._count = max(count, 2)  # with one, joblib would run tasks in this process

    def run(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        """Yields each task with its result, or with LOST if it was under way when a process died."""
        # Tasks are known by their numbers. The pool takes them from `calls` as it has room for them.
        waiting = deque(range(len(tasks)))
        started: set[int] = set()

        def calls() -> Iterator[Any]:
            while waiting:
                number = waiting.popleft()
                started.add(number)
                yield delayed(_numbered)(function, number, tasks[number])

        # A pool breaks when one of its processes dies, and a new one then takes the tasks that are left.
        while waiting:
            pool = Parallel(
                self._count,
                return_as="generator_unordered",
                batch_size=1,
                max_nbytes=None,
                initializer=_follow_parent,
                initargs=(os.getpid(),),
            )
            try:
                for number, result in pool(calls()):
                    started.remove(number)
                    yield tasks[number], result
            except BrokenProcessPool:
                yield from ((tasks[number], LOST) for number in sorted(started))
                started.clear()

    def run_alone(self, function: Callable[[Any], Any], task: Any) -> Any:
        """Runs one task with no other beside it, so that only it can be to blame if its process dies."""
        ((_, result),) = self.run(function, [task])
        return result
