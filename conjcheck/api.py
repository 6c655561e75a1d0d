"""The checks, as functions."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import label_text
from conjcheck.analytic.frozen import Frozen
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solution import Solution, StoredSolution
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.result import Result
from conjcheck.validation.cases.case import AnswerCase, Case
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.outside import collect
from conjcheck.validation.cases.solved import ModelCase
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.inputs.closed_form.updates import build_cases
from conjcheck.validation.inputs.closed_form.versus import contrasts
from conjcheck.validation.inputs.request import Request
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.options import Drawing, Settings, Simulating, Solving, declared, take
from conjcheck.validation.workflows.contest import side_by_side
from conjcheck.validation.workflows.execution.workers import Workers
from conjcheck.validation.workflows.run_case import run_case
from conjcheck.validation.workflows.runner import require_feasible, results_of, run_cases


def _model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"expected a model such as conjcheck.GammaPoisson(shape=2, rate=1), not {model!r}")
    return model


def _workers(options: dict[str, Any]) -> Workers:
    # A script that starts processes unasked needs a __main__ guard that it may not have.
    options.setdefault("jobs", 1)
    return Workers(**take(options, Workers))


def _on_model(task: Literal["check", "prior"], model: Any, data: Any, options: dict[str, Any]) -> Result:
    from conjcheck.validation.inputs.solved.drafts import drafts_of, solved_case, take_asking
    from conjcheck.validation.inputs.solved.ready_models import prior_draft

    settings, solving = Settings(task, **take(options, Settings)), Solving(**take(options, Solving))
    drawing, asking = Drawing(**take(options, Drawing)), take_asking(options)
    draws, names, _ = options.pop("draws", None), options.pop("names", None), options.pop("jobs", None)
    is_alone = task == "prior" and isinstance(model, str) and model in READY and data is None and "y" not in options
    drafts = [prior_draft(READY[model], options)] if is_alone else drafts_of(model, data, options)
    if draws is not None and len(drafts) > 1:
        raise InputError("draws are of one posterior, so they cannot go with by")
    cases = [solved_case(draft, settings, solving, asking) for draft in drafts]
    if draws is not None:
        cases = [
            cases[0].with_draws(lambda variables, optional: collect(variables, draws, names or {}, drawing, optional))
        ]
    return Result(run_cases(cases, settings, Workers(1)), [Path(data)] if isinstance(data, str | Path) else [])


def _on_table(
    task: Literal["check", "prior"], prior: Any, data: Any, alternatives: Sequence[Model], options: dict[str, Any]
) -> Result:
    if isinstance(prior, str) or hasattr(prior, "free_RVs") or hasattr(prior, "backend"):
        return _on_model(task, prior, data, options | ({"alternatives": alternatives} if alternatives else {}))
    settings, workers = Settings(task, **take(options, Settings)), _workers(options)
    own_priors = {label_text(group): _model(own) for group, own in options.pop("group_priors", {}).items()}
    request = Request.of(_model(prior), data, options, alternatives=alternatives, own_priors=own_priors)
    cases = build_cases(request)
    return Result(run_cases([*cases, *contrasts(cases, request.asking)], settings, workers), cases[0].inputs)


def check(prior: Any, data: Any = None, *, alternatives: Sequence[Model] = (), **options: Any) -> Result:
    """Checks MCMC against the exact posterior, and gives advice on the prior.

    Given a PyMC model, it solves that to `tolerance`, and samples it or judges your `draws` as `compare` does.
    A ready model's name or a formula is solved likewise, on `data` and with `priors` by parameter.
    Given a conjugate prior, it samples our twin, and `options` hold y and the model's other roles: arrays, or names
    of columns if `data` is a DataFrame or a path. The flags of `conjcheck check` are options too, such as by, versus,
    question, seed, sampler, resolution and jobs; `group_priors` maps a group to its own prior.
    """
    return _on_table("check", prior, data, alternatives, options)


def check_prior(prior: Any, data: Any = None, *, alternatives: Sequence[Model] = (), **options: Any) -> Result:
    """What the prior says, whether the data conflict with it, how much it matters, and the fit. Runs no MCMC.

    `options` are as for `check`.
    """
    return _on_table("prior", prior, data, alternatives, options)


def _reference(truth: Any) -> Reference:
    if type(truth) is StoredSolution:
        raise InputError("a stored solution has only marginals: solve the model again, or compare with its .marginals")
    if isinstance(truth, Reference):
        return truth
    if isinstance(truth, Model):
        return ClosedForm(truth.require_proper().bind({})[0], truth.evidence_of_update())
    if isinstance(truth, Mapping):
        return Frozen(truth)
    if hasattr(truth, "free_RVs") or hasattr(truth, "backend"):
        raise InputError("this is a model, not its posterior: use check(model, draws=draws), or solve it first")
    raise InputError(
        "expected a posterior such as conjcheck.GammaPoisson(shape=2, rate=1), a solution, or distributions by name "
        f"such as {{'x': scipy.stats.norm(0, 2)}}; not {truth!r:.200}"
    )


def compare(posterior: Any, draws: Any, *, names: Names | None = None, **options: Any) -> Result:
    """Judges anyone's draws against an exact posterior, or frozen SciPy distributions by name. PyMC is not imported.

    `draws` maps each parameter to an array shaped (chain, draw, ...), or is an ArviZ DataTree.
    `names` maps a parameter to its name there, or to a function of all the draws.
    `options` are resolution, sd_resolution, kind, log_weights, log_evidence and seed.
    """
    reference, drawing = _reference(posterior), Drawing(**take(options, Drawing))
    for key in options.keys() - {"seed", *COARSEST._fields}:
        raise unknown("option", key, ["names", "seed", *COARSEST._fields, *(key.name for key in declared(Drawing))])
    read = partial(collect, source=draws, names=names or {}, drawing=drawing)
    if isinstance(reference, Solution):
        case: Case = ModelCase.of(reference).with_draws(lambda ours, optional: read(ours, optional=optional))
    else:
        case = AnswerCase(reference.name, reference, draws=read(reference.variables))
    return Result(run_cases([case], Settings("check", **options), Workers(1)))


def compare_model(prior: Model, model: Any, data: Any = None, *, names: Names | None = None, **options: Any) -> Result:
    """Runs every check with your PyMC model, built on the same data, in place of the twin.

    `options` are the roles, and seed, sampler, samples, chains, resolution and sd_resolution.
    """
    from conjcheck.validation.workflows.pairings import their_pairing

    settings = Settings("check", **take(options, Settings))
    case, *others = build_cases(Request.of(_model(prior), data, options))
    if others or case.group is not None:
        raise InputError("a model is of one posterior, so it cannot go with by or sequential")
    require_feasible(case, settings)
    if settings.geometry == "whitened":
        raise InputError("your model is sampled as it is written; only a conjugate twin is whitened")
    pairing = their_pairing(case, model, names or {})
    records = [run_case(each, settings, pairing) for each in side_by_side([case], settings)]
    return Result(results_of(records, settings), case.inputs)


def calibrate(prior: Model, **options: Any) -> Result:
    """Simulation-based calibration on n rows (default 20). x, trials and exposure may be given, and stay fixed.

    `sampler` is a sampler's name, or your own function from (data by role, NumPy generator) to draws. The other
    options are simulations, seed, samples, chains, jobs and scheduler.
    """
    from conjcheck.validation.workflows import calibration

    own = options.pop("sampler") if callable(options.get("sampler")) else None
    options.setdefault("chains", calibration.CHAINS)
    settings = Settings("calibrate", **take(options, Settings))
    workers, size = _workers(options), Simulating(**take(options, Simulating))
    study = calibration.Study.of(_model(prior), size.n, options, settings, size.simulations, own)
    return Result(results_of([calibration.calibrate(study, workers)], settings))
