"""One case, from start to record."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.advice.prior_check import check_prior
from conjcheck.validation.cases.case import Case, Settings
from conjcheck.validation.results.records import CaseRecord
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.wording import plural
from conjcheck.validation.workflows.exact import exact_record, plots
from conjcheck.validation.workflows.methods import methods_sentence
from conjcheck.validation.workflows.sequential import learning_path

type Judge = Callable[[CaseRecord, Case, Settings], None]

_lock = threading.RLock()
_thread_pools = cache(ThreadpoolController)


@contextmanager
def isolated() -> Iterator[None]:
    """One job at a time in a process, as PyMC needs; one BLAS thread, so that sums round alike everywhere.

    Overflow is expected under vague priors, and shows in the record as null.
    """
    with _lock, _thread_pools().limit(limits=1), np.errstate(all="ignore"):
        yield


def describe_error(error: Exception) -> str:
    first_line = (str(error).strip().splitlines() or [""])[0]
    return first_line if isinstance(error, InputError) else f"{type(error).__name__}: {first_line}"


def _judge(record: CaseRecord, case: Case, settings: Settings) -> None:
    # Imported here: ArviZ takes a second to load, and only our own runs may load PyMC.
    if case.draws is not None:
        from conjcheck.validation.workflows.comparison import compare_draws

        compare_draws(record, case, settings, case.draws)
    else:
        from conjcheck.validation.workflows.cross_check import cross_check

        cross_check(record, case, settings)


def run_case(case: Case, settings: Settings, judge: Judge = _judge) -> CaseRecord:
    """A failure is recorded, not raised, so that other cases go on."""
    record = case.blank_record()
    record.fingerprint = case.fingerprint(settings)
    settings = replace(settings, **case.overrides)
    if case.left_out:
        record.notes.append(f"{plural(case.left_out, 'row')} with a missing value left out.")
    with isolated():
        try:
            record.exact = exact_record(case)
            if settings.task == "check":
                judge(record, case, settings)
            else:
                record.reason = "The exact posterior was computed; no MCMC was run."
            record.plots = record.plots or plots(case, case.generator(settings.seed, "plots"))
            if case.sequential:
                record.sequential = learning_path(case, case.generator(settings.seed, "sequential"))
        except Exception as error:
            record.verdict, record.blame, record.error = Verdict.INCONCLUSIVE, None, describe_error(error)
            record.reason = f"The case could not be completed: {record.error.rstrip('.')}."
            return record
        if case.is_bare_posterior:
            return record
        if settings.task != "exact" and case.stage_of is None:
            _advise(record, case, settings)
    record.methods = methods_sentence(record)
    return record


def _advise(record: CaseRecord, case: Case, settings: Settings) -> None:
    try:
        record.prior_check = check_prior(case, case.generator(settings.seed, "prior"))
    except Exception as error:
        # Advice that fails must not take a verdict with it.
        record.error = f"The prior could not be checked: {describe_error(error)}"
        if settings.task == "prior":
            record.verdict, record.reason = Verdict.INCONCLUSIVE, record.error
        return
    if settings.task == "prior":
        flagged = record.flagged
        record.reason = flagged[0].sentence if flagged else "Nothing about the prior or the fit needs attention."
