"""One case, from start to record. Every case takes this road, whatever built it."""

import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.mcmc_models.interrupts import ctrl_c_kept
from conjcheck.validation.cases.case import Case
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.workflows.challenging import challenged
from conjcheck.validation.workflows.concluding import conclude_failed, describe_error
from conjcheck.validation.workflows.exact import exact_record, plots, record_derived
from conjcheck.validation.workflows.methods import methods_sentence

_lock = threading.RLock()
_thread_pools = cache(ThreadpoolController)


@contextmanager
def isolated() -> Iterator[None]:
    """One job at a time in a process, as PyMC needs; one BLAS thread, so that sums round alike everywhere.

    Overflow is expected under vague priors, and shows in the record as null. PyTensor's remarks on its own speed are
    nothing that a user can act on.
    """
    with ctrl_c_kept(), _lock, _thread_pools().limit(limits=1), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Loop fusion failed|PyTensor could not link to a BLAS")
        yield


def run_case(case: Case, settings: Settings) -> CaseRecord:
    """Bad input is raised. Any other failure is recorded, so that other cases go on."""
    settings = replace(settings, **case.overrides)
    with isolated():
        case = _prepared(case, settings)
        record = (case.kept or case.description).model_copy(deep=True)
        try:
            draws = {} if case.kept else _answer(record, case, settings)
            if (better := challenged(case, draws)) is not case:
                case, record = better, better.description.model_copy(deep=True)
                _answer(record, case, settings)
            elif case.keep and not case.kept and record.error is None:
                case.keep(record)
        except Exception as error:
            conclude_failed(record, describe_error(error))
        if case.reference is None and case.wishes:
            record.notes.append(f"Without a solved posterior there is no answer to: {', '.join(case.wishes)}.")
        if record.error is None:
            if case.advisers and case.reference and settings.task != "exact":
                _advise(record, case, settings)
            record.methods = methods_sentence(record) if case.has_methods else None
    return record


def _prepared(case: Case, settings: Settings) -> Case:
    try:
        is_usual = min(settings.resolution or 1, settings.sd_resolution or 1) >= COARSEST.sd_resolution
        case = replace(case, is_hurried=settings.task != "exact" and is_usual).prepared()
        # To a check, or among groups, a model that cannot be solved is a result.
        if isinstance(case.refusal, Unsolvable) and settings.task != "check" and case.group is None:
            raise case.refusal
        if case.reference:
            _ = case.extensions  # an expression without a value is bad input
    except InputError as error:
        error.args = (f"{case.name}: {error}",)
        raise
    except Exception as error:
        return replace(case, refusal=error)
    return case


def _answer(record: CaseRecord, case: Case, settings: Settings) -> Mapping[str, Array]:
    """Gives the draws that were judged, if any were."""
    draws: Mapping[str, Array] = {}
    # Only a check can do without a reference.
    if case.reference or settings.task != "check":
        record.exact = exact_record(case.exact)
        record_derived(record, case)
        record.exact.parameters = case.shown(record.exact.parameters)
        record.question = case.question.answer(case.exact) if case.question else None
        for key, addition in case.additions.items():
            setattr(record, key, addition(case, case.generator(settings.seed, key)))
    if settings.task == "check":
        draws = _judge(record, case, settings)
    else:
        record.reason = f"The {case.exact.basis} posterior was computed; no MCMC was run."
    if case.reference and record.plots is None:
        record.plots = plots(case.judged, case.generator(settings.seed, "plots"), case.asked)
    return draws


def _judge(record: CaseRecord, case: Case, settings: Settings) -> Mapping[str, Array]:
    from conjcheck.validation.workflows.judging import judge  # ArviZ takes a second to load

    return judge(record, case, settings)


def _advise(record: CaseRecord, case: Case, settings: Settings) -> None:
    check, rng = record.prior_check or PriorCheck(), case.generator(settings.seed, "prior")
    try:
        for adviser in case.advisers:
            check.absorb(adviser(case, rng))
    except Exception as error:
        # Advice that fails must not take a verdict with it.
        record.error = f"The prior could not be checked: {describe_error(error)}"
        if settings.task == "prior":
            conclude_failed(record, record.error)
        return
    record.prior_check = check
    if settings.task == "prior":
        flagged, fit = record.flagged, " or the fit" * bool(check.fit)
        record.reason = flagged[0].sentence if flagged else f"Nothing about the prior{fit} needs attention."
        record.reason = check.findings[0].sentence if record.is_prior_alone else record.reason
