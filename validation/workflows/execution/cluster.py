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

# In seconds: for connecting, between looks at a quiet cluster, and for the scheduler to answer one.
_CONNECT, _QUIET, _ANSWER = 10, 2, 60


def _job(function: Callable[[Any], Any], task: Any) -> Callable[[], Any]:
    """Dask looks inside lists and tuples for its own objects, but not inside a closure.

    The work is unpacked only on a worker that has our versions, since they are what the results will state.
    """
    import cloudpickle

    packed, ours = cloudpickle.dumps((function, task)), versions()

    def conjcheck() -> tuple[str | None, Any]:
        try:
            from conjcheck.validation.results import storage
        except ImportError:
            return "lacks this release of conjcheck", None
        for name, version in ours.items():
            if name in OPTIONAL_PACKAGES and name not in storage.versions():
                continue
            theirs, parts = storage.versions().get(name, "missing"), 2 if name == "python" else None
            if theirs.split(".")[:parts] != version.split(".")[:parts]:
                return f"has {name} {theirs}, not {version}", None
        work, argument = pickle.loads(packed)
        return None, work(argument)

    return conjcheck


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address, self._waiting = client, address, False

    def _gone(self) -> Stopped:
        return Stopped(f"lost the Dask scheduler at {self._address}")

    def _workers(self) -> list[str]:
        """Says so, once, if there are none."""
        if self._client.status != "running":
            raise self._gone()
        try:
            workers = list(self._client.sync(self._client.scheduler.ncores, callback_timeout=_ANSWER))
        except Exception:  # a closing client fails in many ways
            raise self._gone() from None
        if not workers and not self._waiting:
            print(f"Waiting for a worker: the Dask cluster at {self._address} has none.", file=sys.stderr, flush=True)
        self._waiting = not workers
        return workers

    def run(self, function: Callable[[Any], Any], tasks: Sequence[Any], on: str | None = None) -> Iterator[Any]:
        """Each task with its result, or with LOST if workers kept dying under it, or the worker `on` did."""
        from distributed import KilledWorker

        done: queue.Queue[Any] = queue.Queue()
        self._workers()
        pending = {self._client.submit(_job(function, task), pure=False, workers=on and [on]): task for task in tasks}
        for future in pending:
            future.add_done_callback(done.put)
        while pending:
            try:
                future = done.get(timeout=_QUIET)
            except queue.Empty:
                if on not in (*self._workers(), None):
                    self._client.cancel(list(pending))
                    yield from ((task, LOST) for task in pending.values())
                    return
                continue
            task = pending.pop(future)
            try:
                mismatch, result = future.result()
            except KilledWorker:
                mismatch, result = None, LOST
            except Exception:
                self._workers()
                if future.cancelled():
                    raise Stopped(f"the Dask scheduler at {self._address} cancelled the work") from None
                raise
            if mismatch:
                raise InputError(f"a worker of {self._address} {mismatch}: install the same versions everywhere")
            yield task, result

    def run_alone(self, function: Callable[[Any], Any], task: Any) -> Any:
        """On one worker, so that it costs no more than that one."""
        while not (workers := self._workers()):
            time.sleep(_QUIET)
        return next(self.run(function, [task], on=workers[0]))[1]


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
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
