"""Many cases."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

from pydantic import ValidationError

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.case import Case
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.records.draws import Contest
from conjcheck.validation.results.storage import versions
from conjcheck.validation.workflows.concluding import conclude_failed
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.workers import Progress, Workers
from conjcheck.validation.workflows.run_case import run_case
from conjcheck.validation.workflows.together import set_side_by_side

# Up to this many cases of one model go to one worker, which compiles it once. More are worth sharing out.
_KEPT_TOGETHER = 4
# Without MCMC, starting other processes takes longer than this many closed forms. A solved model counts as more.
_FEW_WITHOUT_MCMC, _SOLVING = 100, 10


def results_of(records: Sequence[CaseRecord], settings: Settings) -> Results:
    ran = {record.sampler for record in records} - {None}
    rivals = set_side_by_side(records)
    stated = asdict(settings) | {"sampler": ran.pop() if len(ran) == 1 else None}
    return Results(seed=settings.seed, versions=versions(), settings=stated, cases=list(records), comparison=rivals)


def _side_by_side(case: Case, samplers: Sequence[str]) -> list[Case]:
    """A case for each sampler. Advice is the same for all, so the first alone has it."""
    found: list[Case] = []
    for sampler in samplers:
        name, contest = (
            f"{case.name} ({sampler})" if samplers[1:] else case.name,
            Contest(target=case.name, sampler=sampler),
        )
        own = replace(case, overrides={**case.overrides, "sampler": sampler}, advisers=() if found else case.advisers)
        found.append(own.described(name=name, contest=contest))
    return found


def entered(cases: Sequence[Case], settings: Settings) -> list[Case]:
    """The cases as they will run. What would fail or never end is refused here, before any work starts."""
    found = []
    for case in cases:
        own, target = replace(settings, **case.overrides), case.target
        if case.description.stage_of and own.task != "check":  # stages exist to be sampled
            continue
        if target and not target.is_twin and own.geometry == "whitened":
            raise InputError(f"{case.name} is sampled as it is written; only a conjugate twin is whitened")
        try:
            if case.require:
                case.require(case, own)
        except InputError as error:
            raise type(error)(f"{case.name}: {error}") from None
        is_sampled = own.task == "check" and not (case.draws or case.read_draws)
        is_contest = is_sampled and (own.samplers[1:] or (target and target.is_hard))
        found += _side_by_side(case, own.samplers) if is_contest else [case]
    return found


def _run_batch(settings: Settings, batch: list[tuple[int, Case]]) -> list[tuple[int, CaseRecord]]:
    return [(index, run_case(case, settings)) for index, case in batch]


def _killed(batch: list[tuple[int, Case]]) -> list[tuple[int, CaseRecord]]:
    ((index, case),) = batch
    record = case.description.model_copy(deep=True)
    conclude_failed(record, "its worker process died, and again when it ran alone, perhaps for lack of memory")
    return [(index, record)]


def _size(case: Case) -> float:
    return case.target.parameters if case.target else math.inf


def _is_solved(case: Case) -> bool:
    return case.target is not None and not case.target.is_twin


def _batches(pending: list[tuple[int, Case]], workers: Workers) -> list[list[tuple[int, Case]]]:
    by_form = defaultdict(list)
    for index, case in pending:
        contest = case.description.contest
        by_form[(case.target and case.target.form) or (contest.target if contest else case.name)].append((index, case))
    if workers.is_serial(len(pending)):
        # Solving may yet show that the input is bad, which should not wait for the rest.
        return [[item] for item in sorted(pending, key=lambda item: not _is_solved(item[1]))]
    # Models with more parameters take longest to compile, and the longest jobs should start first.
    groups = sorted(by_form.values(), key=lambda group: -_size(group[0][1]))
    return [
        batch for group in groups for batch in ([group] if len(group) <= _KEPT_TOGETHER else [[item] for item in group])
    ]


def _finished(
    pending: list[tuple[int, Case]], settings: Settings, workers: Workers
) -> Iterator[list[tuple[int, CaseRecord]]]:
    # Draws that are still to be read are on this machine, where a worker may not be.
    yield from (_run_batch(settings, [item]) for item in pending if item[1].read_draws)
    pending = [item for item in pending if not item[1].read_draws]
    effort = sum(_SOLVING if _is_solved(case) else 1 for _, case in pending)
    if workers.jobs is None and settings.task != "check" and effort <= _FEW_WITHOUT_MCMC:
        workers = replace(workers, jobs=1)
    work, batches = partial(_run_batch, settings), _batches(pending, workers)
    yield from workers.map(work, batches, lambda batch: [[item] for item in batch], _killed)


def _keep(journal: Journal, key: str, record: CaseRecord) -> None:
    with suppress(InputError):  # a worker on another machine has no such folder
        journal.add(key, record.model_dump(mode="json"))


def _resumable(case: Case, settings: Settings, journal: Journal, fingerprint: str | None) -> Case:
    """Advice on a solved model may take longer than its verdict, which is kept meanwhile."""
    if not (fingerprint and case.advisers and _is_solved(case) and settings.task == "check"):
        return case
    key, kept = f"{fingerprint} before the advice", None
    with suppress(ValidationError):
        kept = CaseRecord.model_validate(journal.get(key))
    return replace(case, keep=partial(_keep, Journal(journal.folder), key), kept=kept)


def run_entered(
    cases: Sequence[Case],
    settings: Settings,
    workers: Workers,
    journal: Journal | None = None,
    progress: Progress = lambda count: None,
) -> Results:
    journal = journal or Journal()
    records, fingerprints = {}, [case.fingerprint(settings) for case in cases]
    for index, fingerprint in enumerate(fingerprints):
        with suppress(ValidationError):
            records[index] = CaseRecord.model_validate(journal.get(fingerprint))
            records[index].read_from = cases[index].description.read_from
    progress(len(records))
    # What went into a fingerprint need not travel.
    cases = [_resumable(case, settings, journal, each) for case, each in zip(cases, fingerprints, strict=True)]
    pending = [(index, replace(case, content=None)) for index, case in enumerate(cases) if index not in records]
    for finished in _finished(pending, settings, workers):
        for index, record in finished:
            record.fingerprint, records[index] = fingerprints[index], record
            if record.fingerprint and not record.error:
                journal.add(record.fingerprint, record.model_dump(mode="json"))
        progress(len(finished))
    return results_of([records[index] for index in range(len(cases))], settings)


def run_cases(cases: Sequence[Case], settings: Settings, workers: Workers) -> Results:
    return run_entered(entered(cases, settings), settings, workers)
