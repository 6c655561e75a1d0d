"""The checks, as functions. Their keywords are the options that validation/options.py declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import given, hinting
from conjcheck.analytic.updating.model import Model
from conjcheck.arguments import Column, Numbers
from conjcheck.mcmc_models.engines.registry import Kind
from conjcheck.result import Result
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.inputs.closed_form.building import closed_form_cases
from conjcheck.validation.inputs.closed_form.updates import updates_of
from conjcheck.validation.inputs.from_python import answer_case, cases_of, closed_form, is_unsolved
from conjcheck.validation.options import Asking, Keys, Settings, Simulating, take
from conjcheck.validation.workflows.execution.workers import Workers
from conjcheck.validation.workflows.runner import results_of, run_cases


def _workers(options: dict[str, Any]) -> Workers:
    # A script that starts processes unasked needs a __main__ guard that it may not have.
    options.setdefault("jobs", 1)
    return Workers(**take(options, Workers))


def _files(*tables: object) -> list[Path]:
    return [Path(table) for table in tables if isinstance(table, str | Path)]


def _run(task: Literal["check", "prior"], model: Any, data: Any, options: dict[str, Any]) -> Result:
    settings, workers = Settings(task, **take(options, Settings)), _workers(options)
    if not isinstance(reference := options.pop("reference", True), bool):
        raise InputError(f"reference must be True or False, not {reference!r:.100}")
    files, cases = _files(data, options.get("predict")), cases_of(model, data, options, task)
    cases = cases if reference or task != "check" else [case.without_reference() for case in cases]
    return Result(run_cases(cases, settings, workers), files)


@hinting
def check(
    prior: Any,
    data: Any = None,
    *,
    y: Column | None = None,
    x: Column | None = None,
    trials: Column | None = None,
    exposure: Column | None = None,
    se: Column | None = None,
    event: Column | None = None,
    count: Column | None = None,
    sd: Column | None = None,
    by: Column | None = None,
    success: str | int | bool | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    keep_totals: bool = False,
    name: str | None = None,
    question: str | None = None,
    threshold: float = 0.95,
    sequential: bool = False,
    sizes: Sequence[int] | None = None,
    versus: str | int | None = None,
    parameter: str | None = None,
    alternatives: Sequence[Model] = (),
    group_priors: Mapping[Any, Model] | None = None,
    priors: Keys | Sequence[Keys] | None = None,
    family: str | None = None,
    link: str | None = None,
    times: Numbers | None = None,
    correlated: bool = False,
    control_y: Column | None = None,
    control_trials: Column | None = None,
    measure: str | None = None,
    derive: str | Sequence[str] | Mapping[str, str] = (),
    predict: Any = None,
    best: bool = False,
    tolerance: float | None = None,
    budget: float | None = None,
    draws: Any = None,
    reference: bool = True,
    names: Names | None = None,
    kind: Kind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    seed: int = 0,
    sampler: str | Sequence[str] = "nutpie",
    geometry: Literal["natural", "whitened"] | None = None,
    samples: int | None = None,
    chains: int = 4,
    resolution: float | None = None,
    sd_resolution: float | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> Result:
    """Checks MCMC against an exact or weighted posterior, and gives advice on the prior.

    Given a PyMC model or a `LogDensity`, it solves that to `tolerance`, and samples it or judges your `draws` as
    `compare` does. A ready model's name or a formula is solved likewise, on `data` and with `priors` by parameter.

    If it cannot be solved, or with `reference=False`, the draws get the checks that need no reference.
    Given a conjugate prior, it samples our twin. y and the model's other roles are arrays, or names of columns if
    `data` is a DataFrame or a path; `group_priors` maps a group to its own prior. The other keywords are the flags of
    `conjcheck check`. A list of models or formulas sets them side by side.
    """
    return _run("check", prior, data, given(check, locals()))


@hinting
def check_prior(
    prior: Any,
    data: Any = None,
    *,
    y: Column | None = None,
    x: Column | None = None,
    trials: Column | None = None,
    exposure: Column | None = None,
    se: Column | None = None,
    event: Column | None = None,
    count: Column | None = None,
    sd: Column | None = None,
    by: Column | None = None,
    success: str | int | bool | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    keep_totals: bool = False,
    name: str | None = None,
    question: str | None = None,
    threshold: float = 0.95,
    sequential: bool = False,
    sizes: Sequence[int] | None = None,
    versus: str | int | None = None,
    parameter: str | None = None,
    alternatives: Sequence[Model] = (),
    group_priors: Mapping[Any, Model] | None = None,
    priors: Keys | Sequence[Keys] | None = None,
    family: str | None = None,
    link: str | None = None,
    times: Numbers | None = None,
    correlated: bool = False,
    control_y: Column | None = None,
    control_trials: Column | None = None,
    measure: str | None = None,
    derive: str | Sequence[str] | Mapping[str, str] = (),
    predict: Any = None,
    best: bool = False,
    tolerance: float | None = None,
    budget: float | None = None,
    draws: Any = None,
    reference: bool = True,
    names: Names | None = None,
    kind: Kind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    seed: int = 0,
    sampler: str | Sequence[str] = "nutpie",
    geometry: Literal["natural", "whitened"] | None = None,
    samples: int | None = None,
    chains: int = 4,
    resolution: float | None = None,
    sd_resolution: float | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> Result:
    """What the prior says, whether the data conflict with it, how much it matters, and the fit. Runs no MCMC.

    It takes what `check` takes, so that one set of keywords serves both, and passes over those about sampling.
    """
    return _run("prior", prior, data, given(check_prior, locals()))


@hinting
def compare(
    posterior: Any,
    draws: Any,
    *,
    names: Names | None = None,
    kind: Kind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    seed: int = 0,
    resolution: float | None = None,
    sd_resolution: float | None = None,
) -> Result:
    """Judges anyone's draws against a known posterior, or frozen SciPy distributions by name. PyMC is not imported.

    `draws` maps each parameter to an array shaped (chain, draw, ...), or is an ArviZ DataTree.
    `names` maps a parameter to its name there, or to a function of all the draws; and a label to theirs.
    `log_weights`, `weights` or `repeats` names a variable there, or gives a value for each draw.
    """
    options = given(compare, locals())
    settings = Settings("check", **take(options, Settings))
    return Result(run_cases([answer_case(posterior, draws, options)], settings, Workers(1)))


@hinting
def compare_model(
    prior: Model,
    model: Any,
    data: Any = None,
    *,
    names: Names | None = None,
    y: Column | None = None,
    x: Column | None = None,
    trials: Column | None = None,
    exposure: Column | None = None,
    event: Column | None = None,
    count: Column | None = None,
    sd: Column | None = None,
    by: Column | None = None,
    success: str | int | bool | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    keep_totals: bool = False,
    name: str | None = None,
    question: str | None = None,
    threshold: float = 0.95,
    sequential: bool = False,
    sizes: Sequence[int] | None = None,
    versus: str | int | None = None,
    parameter: str | None = None,
    seed: int = 0,
    sampler: str | Sequence[str] = "nutpie",
    geometry: Literal["natural", "whitened"] | None = None,
    samples: int | None = None,
    chains: int = 4,
    resolution: float | None = None,
    sd_resolution: float | None = None,
) -> Result:
    """Runs every check with your PyMC model, built on the same data, in place of the twin."""
    options = given(compare_model, locals())
    from conjcheck.validation.inputs.closed_form.stand_in import with_their_model  # loads PyMC

    settings, names = Settings("check", **take(options, Settings)), options.pop("names", {})
    asking = Asking(**take(options, Asking))
    update, *others = updates_of(closed_form(prior), data, options, asking)
    if others or update.group is not None:
        raise InputError("a model is of one posterior, so it cannot go with by or sequential")
    if settings.geometry == "whitened":
        raise InputError("your model is sampled as it is written; only a conjugate twin is whitened")
    case = with_their_model(
        closed_form_cases([update], replace(asking, versus=None, parameter=None))[0], update, model, names
    )
    return Result(run_cases([case], settings, Workers(1)), _files(data))


@hinting
def calibrate(
    prior: Any,
    *,
    n: int | None = None,
    simulations: int = 1000,
    given_data: bool = False,
    x: Numbers | None = None,
    trials: Numbers | None = None,
    exposure: Numbers | None = None,
    seed: int = 0,
    sampler: str | Callable[[dict[str, np.ndarray], np.random.Generator], Any] = "nutpie",
    geometry: Literal["natural", "whitened"] | None = None,
    samples: int | None = None,
    chains: int = 2,
    resolution: float | None = None,
    sd_resolution: float | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> Result:
    """Simulation-based calibration on n rows (default 20). x, trials and exposure may be given, and stay fixed.

    A PyMC or Bambi model keeps its own design. With `given_data`, its posterior takes the prior's place.
    `sampler` is a sampler's name, or your own function from (data by role, NumPy generator) to draws.
    """
    options = given(calibrate, locals())
    options["chains"] = chains
    from conjcheck.validation.workflows import calibration

    own = options.pop("sampler") if callable(sampler) else None
    settings = Settings("calibrate", **take(options, Settings))
    workers, size = _workers(options), Simulating(**take(options, Simulating))
    study: calibration.Study | calibration.ModelStudy
    if is_unsolved(prior):
        from conjcheck.validation.inputs.solved.simulations import OwnSimulations  # loads PyMC

        for key in (*options, *["n"] * (size.n is not None)):
            raise InputError(f"a PyMC model holds its own design, and takes no {key}")
        study = calibration.ModelStudy.of(
            OwnSimulations.of(prior, given_data=size.given_data), settings, size.simulations, own
        )
    else:
        study = calibration.Study.of(closed_form(prior), size, options, settings, own)
    return Result(results_of([calibration.calibrate(study, workers)], settings))
