"""Many cases: which of them run, on which workers, and which are taken from an earlier run."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

from pydantic import ValidationError

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.case import Case, Job
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.records.draws import Contest
from conjcheck.validation.results.storage import versions
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.workers import Progress, Workers
from conjcheck.validation.workflows.progress import counting
from conjcheck.validation.workflows.recording import add_failure
from conjcheck.validation.workflows.run_case import Checkpoint, Interrupted, run_case
from conjcheck.validation.workflows.together import set_side_by_side

# Up to this many cases of one model go to one worker, which compiles it once. More are worth sharing out.
_KEPT_TOGETHER = 4
# Without MCMC, starting other processes takes longer than this many closed forms.
_FEW_WITHOUT_MCMC = 100
# A solved model counts as this many closed forms.
_SOLVING_EFFORT = 10


class Pending(NamedTuple):
    """A job that has yet to run."""

    # Its place among the results.
    place: int
    job: Job
    checkpoint: Checkpoint | None
    on_verdict: Callable[[CaseRecord], None] | None = None


type Batch = list[Pending]


def results_of(records: Sequence[CaseRecord], settings: Settings) -> Results:
    rivals = set_side_by_side(records)
    samplers = {record.sampler for record in records} - {None}
    stated = asdict(settings) | {"sampler": samplers.pop() if len(samplers) == 1 else None}
    return Results(seed=settings.seed, versions=versions(), settings=stated, cases=list(records), comparison=rivals)


def require_feasible(case: Case, settings: Settings, has_draws: bool) -> None:
    """Refuses, before any work starts, what would fail or never end."""
    recipe = case.model.recipe
    if recipe and not recipe.is_twin and settings.geometry == "whitened":
        raise InputError(f"{case.name} is sampled as it is written; only a conjugate twin is whitened")
    try:
        case.model.require_feasible(settings, has_draws)
    except InputError as error:
        raise type(error)(f"{case.name}: {error}") from None


def scheduled(jobs: Sequence[Job]) -> list[Job]:
    """The jobs as they will run: each is feasible, and has one sampler."""
    ready = []
    for job in jobs:
        is_check = job.settings.task == "check"
        if job.case.description.stage_of and not is_check:  # stages exist to be sampled
            continue
        require_feasible(job.case, job.settings, job.draws is not None)
        recipe = job.case.model.recipe
        is_contest = len(job.settings.samplers) > 1 or (recipe is not None and recipe.is_hard)
        if is_check and job.draws is None and is_contest:
            ready += _one_for_each_sampler(job)
        else:
            ready.append(job)
    return ready


def _one_for_each_sampler(job: Job) -> list[Job]:
    """Advice is the same for all, so the first alone has it."""
    case = job.case
    samplers = job.settings.samplers
    jobs = []
    for place, sampler in enumerate(samplers):
        name = f"{case.name} ({sampler})" if len(samplers) > 1 else case.name
        entry = case.described(name=name, contest=Contest(target=case.name, sampler=sampler))
        settings = replace(job.settings, sampler=sampler)
        jobs.append(replace(job, case=entry, settings=settings, with_advice=job.with_advice and place == 0))
    return jobs


def run_jobs(
    jobs: Sequence[Job],
    workers: Workers,
    journal: Journal | None = None,
    progress: Progress = lambda count: None,
    on_verdict: Callable[[CaseRecord], None] | None = None,
) -> list[CaseRecord]:
    """The records of `scheduled` jobs, in their order. One that the journal holds is not run again.

    If a lone job runs in this process, `on_verdict` is given its record before its advice is begun.
    """
    if len(jobs) > 1 or not workers.is_serial(1):
        on_verdict = None
    journal = journal or Journal()
    fingerprints = [job.fingerprint() for job in jobs]
    records = {}
    pending = []
    for place, (job, fingerprint) in enumerate(zip(jobs, fingerprints, strict=True)):
        if record := _recorded(journal, fingerprint):
            record.read_from = job.case.description.read_from
            records[place] = record
        else:
            pending.append(Pending(place, job, _checkpoint(job, journal, fingerprint), on_verdict))
    progress(len(records))

    workers = _worth_starting(workers, pending)
    models = [item.job.case.model.front_end for item in pending]
    may_crash = any(model and model.may_crash for model in models)
    try:
        for finished in workers.map(_run_batch, _batches(pending, workers), _one_by_one, _killed, may_crash):
            for place, record in finished:
                record.fingerprint = fingerprints[place]
                records[place] = record
                if record.fingerprint and not record.error:
                    journal.add(record.fingerprint, record.model_dump(mode="json"))
            progress(len(finished))
    except KeyboardInterrupt as interrupt:
        partial_records = interrupt.records if isinstance(interrupt, Interrupted) else []
        if not records and not partial_records:
            raise
        raise Interrupted(_as_far_as_done(jobs, records, partial_records)) from None
    return [records[place] for place in range(len(jobs))]


def _as_far_as_done(
    jobs: Sequence[Job], finished: Mapping[int, CaseRecord], partial_records: Sequence[CaseRecord]
) -> list[CaseRecord]:
    """A record for every job. One that has nothing to show is a failure, so that the whole cannot pass."""
    partial_by_name = {record.name: record for record in partial_records}
    records = []
    for place, job in enumerate(jobs):
        record = finished.get(place) or partial_by_name.get(job.case.name)
        records.append(record or _failed(job, "it was interrupted"))
    return records


def run_cases(cases: Sequence[Case], settings: Settings, workers: Workers, *, with_advice: bool = True) -> Results:
    """For cases that share their settings, and come without draws."""
    jobs = scheduled([Job(case, settings, with_advice=with_advice) for case in cases])
    with counting(len(jobs), "cases") as progress:
        return results_of(run_jobs(jobs, workers, progress=progress), settings)


def _recorded(journal: Journal, key: str | None) -> CaseRecord | None:
    try:
        return CaseRecord.model_validate(journal.get(key))
    except ValidationError:
        return None


def _checkpoint(job: Job, journal: Journal, fingerprint: str | None) -> Checkpoint | None:
    """Only advice on a solved model is long enough to need one."""
    model = job.case.model.front_end
    if not (fingerprint and job.with_advice and job.settings.task == "check" and model and model.priors):
        return None
    key = f"{fingerprint} before the advice"
    return Checkpoint(partial(_keep, Journal(journal.folder), key), _recorded(journal, key))


def _keep(journal: Journal, key: str, record: CaseRecord) -> None:
    with suppress(InputError):  # a worker on another machine has no such folder
        journal.add(key, record.model_dump(mode="json"))


def _is_solved(job: Job) -> bool:
    recipe = job.case.model.recipe
    return recipe is not None and not recipe.is_twin


def _worth_starting(workers: Workers, pending: Sequence[Pending]) -> Workers:
    """Unless the user chose a number of processes, a little work without MCMC stays in this one."""
    has_mcmc = any(item.job.settings.task == "check" for item in pending)
    effort = sum(_SOLVING_EFFORT if _is_solved(item.job) else 1 for item in pending)
    if workers.jobs is None and not has_mcmc and effort <= _FEW_WITHOUT_MCMC:
        return replace(workers, jobs=1)
    return workers


def _batches(pending: list[Pending], workers: Workers) -> list[Batch]:
    if workers.is_serial(len(pending)):
        # Solving may yet show that the input is bad, which should not wait for the rest.
        return _one_by_one(sorted(pending, key=lambda item: not _is_solved(item.job)))
    by_form = defaultdict(list)
    for item in pending:
        by_form[_form(item.job.case)].append(item)
    batches = []
    # Models with more parameters take longest to compile, and the longest jobs should start first.
    for group in sorted(by_form.values(), key=lambda group: -_parameters(group[0].job.case)):
        batches += [group] if len(group) <= _KEPT_TOGETHER else _one_by_one(group)
    return batches


def _form(case: Case) -> str:
    """Cases of one form share a compiled function, or a solution."""
    recipe = case.model.recipe
    if recipe and recipe.form:
        return recipe.form
    contest = case.description.contest
    return contest.target if contest else case.name


def _parameters(case: Case) -> float:
    recipe = case.model.recipe
    return recipe.parameters if recipe else math.inf


def _one_by_one(batch: Batch) -> list[Batch]:
    return [[item] for item in batch]


def _run_batch(batch: Batch) -> list[tuple[int, CaseRecord]]:
    finished = []
    for place, job, checkpoint, on_verdict in batch:
        record = run_case(
            job.case, job.settings, job.draws, with_advice=job.with_advice, checkpoint=checkpoint, on_verdict=on_verdict
        )
        finished.append((place, record))
    return finished


def _killed(batch: Batch) -> list[tuple[int, CaseRecord]]:
    (item,) = batch
    problem = "its worker process died, and again when it ran alone, perhaps for lack of memory or by a crash"
    return [(item.place, _failed(item.job, problem))]


def _failed(job: Job, problem: str) -> CaseRecord:
    record = job.case.description.model_copy(deep=True)
    add_failure(record, problem)
    return record
