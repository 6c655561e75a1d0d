"""Work on a Dask cluster, which may lose workers, have none, or go away."""

import logging
import pickle
import queue
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.results.storage import OPTIONAL_PACKAGES, versions
from conjcheck.validation.workflows.execution.outcomes import LOST, Stopped

# The seconds that are allowed for connecting.
_CONNECT = 10
# The seconds between two looks at a cluster that has finished nothing.
_POLL = 2
# The seconds in which the scheduler must answer such a look.
_ANSWER = 60


def _job(function: Callable[[Any], Any], task: Any) -> Callable[[], tuple[str | None, Any]]:
    """Wraps one task as a closure, which returns what is wrong with its worker, if anything, and the result.

    Dask looks inside lists and tuples for its own objects, but not inside a closure. The work is unpacked only on a
    worker that has our versions, since they are what the results will state.
    """
    import cloudpickle

    packed = cloudpickle.dumps((function, task))
    our_versions = versions()

    # Dask names the task after this function. It is sent by value, and must run where conjcheck is not installed.
    def conjcheck() -> tuple[str | None, Any]:
        try:
            from conjcheck.analytic.core import cores
            from conjcheck.validation.results import storage
        except ImportError:
            return "lacks this release of conjcheck", None
        their_versions = storage.versions()
        for name, ours in our_versions.items():
            if name in OPTIONAL_PACKAGES and name not in their_versions:
                continue
            theirs = their_versions.get(name, "missing")
            # Python's patch release may differ.
            compared_parts = 2 if name == "python" else None
            if theirs.split(".")[:compared_parts] != ours.split(".")[:compared_parts]:
                return f"has {name} {theirs}, not {ours}", None
        work, argument = pickle.loads(packed)
        with cores.on_one_core():
            return None, work(argument)

    return conjcheck


class Cluster:
    """Runs tasks through a connected Dask client."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._is_waiting = False

    def run(self, function: Callable[[Any], Any], tasks: Sequence[Any], on: str | None = None) -> Iterator[Any]:
        """Yields each task with its result; or with LOST, if workers kept dying under it or the worker `on` did."""
        self._live_workers()  # raises if the scheduler is gone
        allowed_workers = [on] if on else None
        pending = {}
        for task in tasks:
            future = self._client.submit(_job(function, task), pure=False, workers=allowed_workers)
            pending[future] = task
        finished: queue.Queue[Any] = queue.Queue()
        for future in pending:
            future.add_done_callback(finished.put)

        while pending:
            try:
                future = finished.get(timeout=_POLL)
            except queue.Empty:
                workers = self._live_workers()
                if on is not None and on not in workers:
                    self._client.cancel(list(pending))
                    yield from ((task, LOST) for task in pending.values())
                    return
                continue
            task = pending.pop(future)
            yield task, self._result_of(future)

    def run_alone(self, function: Callable[[Any], Any], task: Any) -> Any:
        """Runs a task on one worker, so that if it kills its process it costs no more than that one."""
        workers = self._live_workers()
        while not workers:
            time.sleep(_POLL)
            workers = self._live_workers()
        _, result = next(self.run(function, [task], on=workers[0]))
        return result

    def _result_of(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            mismatch, result = future.result()
        except KilledWorker:
            return LOST
        except Exception:
            self._live_workers()  # raises if the cause is a lost scheduler
            if future.cancelled():
                raise Stopped(f"the Dask scheduler at {self._address} cancelled the work") from None
            raise
        if mismatch:
            raise InputError(f"a worker of {self._address} {mismatch}: install the same versions everywhere")
        return result

    def _live_workers(self) -> list[str]:
        """The workers' addresses. If there are none it says so, once; and it raises if the scheduler is gone."""
        if self._client.status != "running":
            raise self._lost_scheduler()
        try:
            workers = list(self._client.sync(self._client.scheduler.ncores, callback_timeout=_ANSWER))
        except Exception:  # a closing client fails in many ways
            raise self._lost_scheduler() from None
        if not workers and not self._is_waiting:
            print(f"Waiting for a worker: the Dask cluster at {self._address} has none.", file=sys.stderr, flush=True)
        self._is_waiting = not workers
        return workers

    def _lost_scheduler(self) -> Stopped:
        return Stopped(f"lost the Dask scheduler at {self._address}")


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """Connects to the scheduler at this address, and disconnects afterwards."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: in a clone of conjcheck, pip install '.[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    # Dask logs a lost scheduler with tracebacks.
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield Cluster(client, address)
    finally:
        with suppress(Exception):
            client.close(timeout=_CONNECT)
        logger.setLevel(level)
