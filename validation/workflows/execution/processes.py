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

from conjcheck.validation.workflows.execution.outcomes import LOST


def _follow_parent(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive one that was killed."""

    def watch() -> None:
        # On Windows, os.getppid() goes on naming a parent that is gone.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    if os.getpid() != parent:  # joblib uses threads where it may not start processes
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.set_threshold(200_000)  # as the command line does, and for the same reason
        threading.Thread(target=watch, daemon=True).start()


def _numbered(function: Callable[[Any], Any], number: int, task: Any) -> tuple[int, Any]:
    return number, function(task)


class Processes:
    def __init__(self, count: int) -> None:
        self._count = max(count, 2)  # with one, joblib would run tasks in this process

    def run(self, function: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        """Each task with its result, or with LOST if it was under way when a process died."""
        waiting, started = deque(range(len(tasks))), set[int]()

        def calls() -> Iterator[Any]:
            while waiting:
                started.add(number := waiting.popleft())
                yield delayed(_numbered)(function, number, tasks[number])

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
        ((_, result),) = self.run(function, [task])
        return result
