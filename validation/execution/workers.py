"""Where work runs: in this process, on this machine's cores, or on a Dask cluster."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.options import option, whole_number

# Told how many more items are finished.
type Progress = Callable[[int], object]


@dataclass(frozen=True)
class Workers:
    jobs: int | None = option("Processes to use.  [default: every core]")
    scheduler: str | None = option("Run on the Dask cluster at this address.", "ADDRESS")

    def __post_init__(self) -> None:
        if self.jobs is not None:
            whole_number("jobs", self.jobs, 1)

    def processes(self) -> int:
        from joblib import cpu_count

        return self.jobs or cpu_count()

    def is_serial(self, tasks: int) -> bool:
        return not self.scheduler and (tasks <= 1 or self.processes() == 1)

    def map[T](self, function: Callable[[Any], T], tasks: Sequence[Any]) -> Iterator[T]:
        """Results in the order in which they finish."""
        if self.is_serial(len(tasks)):
            yield from map(function, tasks)
        elif self.scheduler:
            yield from _on_cluster(self.scheduler, function, tasks)
        else:
            from joblib import Parallel, delayed

            pool = Parallel(
                min(self.processes(), len(tasks)),
                return_as="generator_unordered",
                batch_size=1,
                max_nbytes=None,
                initializer=_follow_parent,
                initargs=(os.getpid(),),
            )
            yield from pool(delayed(function)(task) for task in tasks)


def _follow_parent(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive one that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getpid() != parent:  # joblib uses threads where it may not start processes
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.set_threshold(200_000)  # as the command line does, and for the same reason
    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster[T](address: str, function: Callable[[Any], T], tasks: Sequence[Any]) -> Iterator[T]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError("a scheduler needs Dask: install conjcheck with its dask extra") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        # Dask looks inside lists and tuples for its own objects, but not inside a closure.
        futures = [client.submit(_closure(function, task), pure=False) for task in tasks]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


def _closure[T](function: Callable[[Any], T], task: Any) -> Callable[[], T]:
    def conjcheck() -> T:
        return function(task)

    return conjcheck
