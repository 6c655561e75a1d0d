"""Where work runs: in this process, on this machine's cores, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from conjcheck.validation.options import option, whole_number
from conjcheck.validation.workflows.execution.outcomes import LOST, Stopped

if TYPE_CHECKING:
    from conjcheck.validation.workflows.execution.cluster import Cluster
    from conjcheck.validation.workflows.execution.processes import Processes

# A function that is told how many more items are finished.
type Progress = Callable[[int], object]


def _stop(task: object) -> NoReturn:
    raise Stopped("part of the work kills every process that takes it, perhaps for lack of memory")


@dataclass(frozen=True)
class Workers:
    """The user's choice of where work runs."""

    jobs: int | None = option("Processes to use.  [default: every core]")
    scheduler: str | None = option("Run on the Dask cluster at this address.", "ADDRESS")

    def __post_init__(self) -> None:
        if self.jobs is not None:
            whole_number("jobs", self.jobs, 1)

    def processes(self) -> int:
        from joblib import cpu_count

        return self.jobs or cpu_count()

    def is_serial(self, tasks: int) -> bool:
        """Whether so many tasks would run in this process, one after another."""
        return not self.scheduler and (tasks <= 1 or self.processes() == 1)

    def _pool(self, tasks: int) -> AbstractContextManager["Cluster | Processes"]:
        if self.scheduler:
            from conjcheck.validation.workflows.execution.cluster import connected

            return connected(self.scheduler)
        from conjcheck.validation.workflows.execution.processes import Processes

        return nullcontext(Processes(min(self.processes(), tasks)))

    def map[T](
        self,
        function: Callable[[Any], T],
        tasks: Sequence[Any],
        parts: Callable[[Any], Sequence[Any]] = lambda task: [task],
        fatal: Callable[[Any], T] = _stop,
        may_crash: bool = False,
    ) -> Iterator[T]:
        """Yields the results of `function` on the tasks, in the order in which they finish.

        A process that dies takes innocent tasks with it. So those under way are done last, each of their `parts`
        alone, and only for one that kills its process again does `fatal` give the result. Several tasks that
        `may_crash` never run in this process, even one after another.
        """
        is_serial = self.is_serial(len(tasks))
        if is_serial and not (may_crash and len(tasks) > 1):
            yield from map(function, tasks)
            return
        with self._pool(len(tasks)) as pool:
            suspects: list[Any] = []
            in_turn = ((task, pool.run_alone(function, task)) for task in tasks)
            for task, result in in_turn if is_serial else pool.run(function, tasks):
                if result is LOST:
                    suspects += parts(task)
                else:
                    yield result
            for task in suspects:
                result = pool.run_alone(function, task)
                yield fatal(task) if result is LOST else result
