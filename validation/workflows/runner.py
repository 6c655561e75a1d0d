"""Many cases."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd
from pydantic import ValidationError

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.hard import HardCase
from conjcheck.validation.cases.solved import ModelCase, PendingCase
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.limits import LIMITS, require_within
from conjcheck.validation.options import DEFAULT_SAMPLES, Settings
from conjcheck.validation.results.records import CaseRecord, Results
from conjcheck.validation.results.storage import versions
from conjcheck.validation.workflows.concluding import conclude_failed
from conjcheck.validation.workflows.contest import side_by_side
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.workers import Progress, Workers
from conjcheck.validation.workflows.run_case import blank_record, run_case

# Up to this many cases of one model go to one worker, which compiles it once. More are worth sharing out.
_KEPT_TOGETHER = 4
# Without MCMC, starting other processes takes longer than this many cases.
_FEW_WITHOUT_MCMC = 100


def results_of(records: Sequence[CaseRecord], settings: Settings) -> Results:
    ran = {record.sampler for record in records} - {None}
    stated = asdict(settings) | {"sampler": ran.pop() if len(ran) == 1 else None}
    return Results(seed=settings.seed, versions=versions(), settings=stated, cases=list(records))


def require_feasible(case: Case, settings: Settings) -> None:
    """Refuses, before any work starts, what would fail or never end."""
    if (
        isinstance(case, ModelCase | PendingCase | HardCase)
        and replace(settings, **case.overrides).geometry == "whitened"
    ):
        raise InputError(f"{case.contest or case.name} is sampled as it is written; only a conjugate twin is whitened")
    if not isinstance(case, TableCase):
        return
    try:
        parameters = sum(len(variable.entries) for variable in case.prior.variables)
        if case.group is None:
            _ = case.reference
        settings = replace(settings, **case.overrides)
        if settings.task == "check" and case.draws is None:
            require_within("sampled values", parameters * settings.chains * (settings.samples or DEFAULT_SAMPLES))
            width, limit = max(case.prior.variables[0].shape, default=1), "distinct data values for MCMC"
            if len(case.rows) * width > LIMITS[limit]:
                table = pd.DataFrame(np.column_stack([v for role, v in case.rows.columns.items() if role != "count"]))
                require_within(limit, len(table.drop_duplicates()) * width)
    except InputError as error:
        raise type(error)(f"{case.name}: {error}") from None


def _solved(case: PendingCase, settings: Settings) -> Case:
    try:
        return replace(case.solve(settings), overrides=case.overrides)
    except InputError as error:
        error.args = (f"{case.name}: {error}",)
        raise


def _run_batch(settings: Settings, batch: list[tuple[int, Case]]) -> list[tuple[int, CaseRecord]]:
    return [(index, run_case(case, settings)) for index, case in batch]


def _killed(settings: Settings, batch: list[tuple[int, Case]]) -> list[tuple[int, CaseRecord]]:
    ((index, case),) = batch
    record = blank_record(case, settings)
    conclude_failed(record, "its worker process died, and again when it ran alone, perhaps for lack of memory")
    return [(index, record)]


def _size(case: Case) -> float:
    return sum(math.prod(v.shape) for v in case.prior.variables) if isinstance(case, TableCase) else np.inf


def _batches(pending: list[tuple[int, Case]], workers: Workers) -> list[list[tuple[int, Case]]]:
    by_model = defaultdict(list)
    for index, case in pending:
        by_model[case.prior.name if isinstance(case, TableCase) else case.contest or case.name].append((index, case))
    if workers.is_serial(len(pending)):
        return [[item] for item in pending]
    # Models with more parameters take longest to compile, and the longest jobs should start first.
    groups = sorted(by_model.values(), key=lambda group: -_size(group[0][1]))
    return [
        batch for group in groups for batch in ([group] if len(group) <= _KEPT_TOGETHER else [[item] for item in group])
    ]


def run_cases(
    cases: Sequence[Case],
    settings: Settings,
    workers: Workers,
    journal: Journal | None = None,
    progress: Progress = lambda count: None,
) -> Results:
    journal = journal or Journal()
    # Stages exist to be sampled.
    cases = [c for c in cases if settings.task == "check" or not (isinstance(c, TableCase) and c.stage_of)]
    for case in cases:
        require_feasible(case, settings)
    cases = side_by_side(
        [_solved(case, settings) if isinstance(case, PendingCase) else case for case in cases], settings
    )
    records, fingerprints = {}, [case.fingerprint(settings) for case in cases]
    for index, fingerprint in enumerate(fingerprints):
        with suppress(ValidationError):
            records[index] = CaseRecord.model_validate(journal.get(fingerprint))
    progress(len(records))
    # A solved model holds compiled functions, which cannot be sent to a worker.
    for index, case in enumerate(cases):
        if isinstance(case, ModelCase) and index not in records:
            records[index] = run_case(case, settings)
            progress(1)
    pending = [(index, case) for index, case in enumerate(cases) if index not in records]
    if workers.jobs is None and settings.task != "check" and len(pending) <= _FEW_WITHOUT_MCMC:
        workers = replace(workers, jobs=1)
    work, batches = partial(_run_batch, settings), _batches(pending, workers)
    for finished in workers.map(work, batches, lambda batch: [[item] for item in batch], partial(_killed, settings)):
        for index, record in finished:
            # A worker's own differs if it has another patch release of Python.
            record.fingerprint = fingerprints[index]
            records[index] = record
            if record.fingerprint and not record.error:
                journal.add(record.fingerprint, record.model_dump(mode="json"))
        progress(len(finished))
    return results_of([records[index] for index in range(len(cases))], settings)
