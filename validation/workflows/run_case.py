"""One case, from start to record."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import ThreadpoolController

from conjcheck.mcmc_models.interrupts import ctrl_c_kept
from conjcheck.validation.advice.contrast import check_contrast
from conjcheck.validation.advice.power_scaling import scale_priors
from conjcheck.validation.advice.prior_check import check_prior, meaning_of
from conjcheck.validation.advice.solved_fit import check_solved_fit
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.contrast import ContrastCase
from conjcheck.validation.cases.hard import HardCase
from conjcheck.validation.cases.solved import ModelCase
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records import CaseRecord, Contest, PriorCheck
from conjcheck.validation.workflows.concluding import conclude_failed, describe_error
from conjcheck.validation.workflows.exact import exact_record, plots
from conjcheck.validation.workflows.methods import methods_sentence
from conjcheck.validation.workflows.sequential import learning_path

if TYPE_CHECKING:
    from conjcheck.validation.cases.pairing import Pairing

_lock = threading.RLock()
_thread_pools = cache(ThreadpoolController)


@contextmanager
def isolated() -> Iterator[None]:
    """One job at a time in a process, as PyMC needs; one BLAS thread, so that sums round alike everywhere.

    Overflow is expected under vague priors, and shows in the record as null.
    """
    with ctrl_c_kept(), _lock, _thread_pools().limit(limits=1), np.errstate(all="ignore"):
        yield


def _judge(record: CaseRecord, case: Case, settings: Settings, pairing: "Pairing | None") -> None:
    # Imported here: ArviZ takes a second to load, and only our own runs may load PyMC.
    if case.draws is not None:
        from conjcheck.validation.workflows.comparison import compare_draws

        compare_draws(record, case, settings, case.draws)
    elif isinstance(case, ModelCase):
        from conjcheck.validation.workflows.pairings import solved_pairing
        from conjcheck.validation.workflows.sampling import cross_check

        pairing, settings, notes = solved_pairing(case, settings)
        record.notes += notes
        cross_check(record, pairing, settings, case.generator(settings.seed, "check"), case.say)
    elif isinstance(case, ContrastCase):
        from conjcheck.validation.workflows.contrasts import cross_check_contrast

        cross_check_contrast(record, case, settings)
    else:
        from conjcheck.validation.workflows.pairings import built_in_pairing
        from conjcheck.validation.workflows.sampling import cross_check

        assert isinstance(case, TableCase | HardCase)
        pairing = pairing or built_in_pairing(case, settings.geometry)
        cross_check(record, pairing, settings, case.generator(settings.seed, "check"))


def blank_record(case: Case, settings: Settings) -> CaseRecord:
    record = case.blank_record()
    if case.contest:
        record.contest = Contest(target=case.contest, sampler=replace(settings, **case.overrides).engine.name)
    return record


def run_case(case: Case, settings: Settings, pairing: "Pairing | None" = None) -> CaseRecord:
    """A failure is recorded, not raised, so that other cases go on. `pairing` stands in for our own twin."""
    record = blank_record(case, settings)
    # A fingerprint knows nothing of a user's model, so no later run may resume from its record.
    record.fingerprint = None if pairing else case.fingerprint(settings)
    settings = replace(settings, **case.overrides)
    with isolated():
        try:
            record.exact = exact_record(case.reference)
            if isinstance(case, ModelCase):
                record.exact.parameters = case.shown(record.exact.parameters)
            if isinstance(case, ContrastCase) and record.contrast:
                record.contrast.probability_greater = case.reference.probability_greater
            if isinstance(case, TableCase | ContrastCase | ModelCase) and case.question:
                record.question = case.question.answer(case.reference)
            if settings.task == "check":
                _judge(record, case, settings, pairing)
            else:
                record.reason = "The exact posterior was computed; no MCMC was run."
            record.plots = record.plots or plots(case.judged, case.generator(settings.seed, "plots"), record.answer)
            if isinstance(case, TableCase) and case.sequential:
                record.sequential = learning_path(case, case.generator(settings.seed, "sequential"))
        except Exception as error:
            conclude_failed(record, describe_error(error))
            return record
        if isinstance(case, TableCase | ContrastCase) or (isinstance(case, ModelCase) and case.model is not None):
            if settings.task != "exact" and record.stage_of is None and case.wants_advice:
                _advise(record, case, settings)
            record.methods = methods_sentence(record)
    return record


def _advice(record: CaseRecord, case: TableCase | ContrastCase | ModelCase, settings: Settings) -> PriorCheck:
    if isinstance(case, TableCase):
        return check_prior(case, case.generator(settings.seed, "prior"))
    if record.is_prior_alone and record.exact:
        return meaning_of(record.exact.parameters)
    if isinstance(case, ContrastCase):
        return check_contrast(case)
    check = scale_priors(case)
    check_solved_fit(check, case, case.generator(settings.seed, "prior"))
    return check


def _advise(record: CaseRecord, case: TableCase | ContrastCase | ModelCase, settings: Settings) -> None:
    try:
        record.prior_check = _advice(record, case, settings)
    except Exception as error:
        # Advice that fails must not take a verdict with it.
        record.error = f"The prior could not be checked: {describe_error(error)}"
        if settings.task == "prior":
            conclude_failed(record, record.error)
        return
    if settings.task == "prior":
        flagged, fit = record.flagged, " or the fit" * bool(record.prior_check.fit)
        record.reason = flagged[0].sentence if flagged else f"Nothing about the prior{fit} needs attention."
        record.reason = record.prior_check.findings[0].sentence if record.is_prior_alone else record.reason
