"""The checks, as functions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.updating.model import Model
from conjcheck.result import Result
from conjcheck.validation.cases.case import Case, Settings
from conjcheck.validation.cases.questions import DEFAULT_THRESHOLD
from conjcheck.validation.draws.gathering import Names, gather
from conjcheck.validation.execution.workers import Workers
from conjcheck.validation.inputs.assembly import Request, build_cases
from conjcheck.validation.results.records import CaseRecord
from conjcheck.validation.workflows.run_case import run_case
from conjcheck.validation.workflows.runner import require_feasible, results_of, run_cases


def _model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"expected a model such as conjcheck.GammaPoisson(shape=2, rate=1), not {model!r}")
    return model


def _cases(prior: Model, data: Any, keywords: Mapping[str, Any], **options: Any) -> list[Case]:
    reading = {key: keywords[key] for key in ("success", "decimal", "sheet", "encoding") if key in keywords}
    roles = {key: value for key, value in keywords.items() if key not in reading}
    return build_cases(Request(_model(prior), roles, data, **reading, **options))


def check(
    prior: Model,
    data: Any = None,
    *,
    by: Any = None,
    name: str | None = None,
    alternatives: Sequence[Model] = (),
    question: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    sequential: bool = False,
    sizes: Sequence[int] | None = None,
    seed: int = 0,
    sampler: str = "nutpie",
    samples: int | None = None,
    chains: int = 4,
    resolution: float | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **columns: Any,
) -> Result:
    """Checks MCMC on the PyMC twin against the exact posterior, and gives advice on the prior.

    `columns` are y and the model's other roles: arrays, or names of columns if `data` is a DataFrame or a path.
    """
    settings = Settings("check", seed, sampler, samples, chains, resolution)
    advice = {"alternatives": alternatives, "question": question, "threshold": threshold}
    cases = _cases(prior, data, columns, by=by, name=name, sequential=sequential, sizes=sizes, **advice)
    return Result(run_cases(cases, settings, Workers(jobs, scheduler)))


def check_prior(
    prior: Model,
    data: Any = None,
    *,
    by: Any = None,
    name: str | None = None,
    alternatives: Sequence[Model] = (),
    question: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    seed: int = 0,
    **columns: Any,
) -> Result:
    """What the prior says, whether the data conflict with it, how much it matters, and the fit. Runs no MCMC."""
    cases = _cases(
        prior, data, columns, by=by, name=name, alternatives=alternatives, question=question, threshold=threshold
    )
    return Result(run_cases(cases, Settings("prior", seed), Workers()))


def compare(posterior: Model, draws: Any, *, names: Names | None = None, seed: int = 0) -> Result:
    """Judges anyone's draws against an exact posterior. PyMC is not imported.

    `draws` maps each parameter to an array shaped (chain, draw, ...), or is an ArviZ DataTree.
    `names` maps a parameter to its name there, or to a function of all the draws.
    """
    model, rows = _model(posterior).require_proper().bind({})
    case = Case(model.name, model, rows, draws=gather(model, draws, names), is_bare_posterior=True)
    return Result(run_cases([case], Settings("check", seed), Workers()))


def compare_model(
    prior: Model,
    model: Any,
    data: Any = None,
    *,
    names: Names | None = None,
    seed: int = 0,
    sampler: str = "nutpie",
    samples: int | None = None,
    chains: int = 4,
    resolution: float | None = None,
    **columns: Any,
) -> Result:
    """Runs every check with your PyMC model, built on the same data, in place of the twin."""
    from conjcheck.validation.checks.pairing import their_pairing
    from conjcheck.validation.workflows.cross_check import cross_check

    settings = Settings("check", seed, sampler, samples, chains, resolution)
    (case,) = _cases(prior, data, columns)
    require_feasible(case, settings)
    pairing = their_pairing(case, model, names or {})

    def judge(record: CaseRecord, case: Case, settings: Settings) -> None:
        cross_check(record, case, settings, pairing)

    record = run_case(case, settings, judge)
    # The fingerprint knows nothing of the user's model, so no later run may resume from this record.
    record.fingerprint = None
    return Result(results_of([record], settings))


def calibrate(
    prior: Model,
    *,
    n: int | None = None,
    simulations: int = 1000,
    seed: int = 0,
    sampler: Any = "nutpie",
    samples: int | None = None,
    chains: int = 2,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **design: Any,
) -> Result:
    """Simulation-based calibration on n rows (default 20). x, trials and exposure may be given, and stay fixed.

    `sampler` is a sampler's name, or your own function from (data by role, NumPy generator) to draws.
    """
    from conjcheck.validation.workflows import calibration

    own = sampler if callable(sampler) else None
    settings = Settings("calibrate", seed, samples=samples, chains=chains)
    settings = settings if own else replace(settings, sampler=sampler)
    study = calibration.Study.of(_model(prior), n, design, settings, simulations, own)
    return Result(results_of([calibration.calibrate(study, Workers(jobs, scheduler))], settings))
