"""The checks, as functions. Each parses its keywords into options, builds its cases, and runs them."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import hinting
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.arguments import AnalysisKeywords, CheckKeywords, Column, analysis_options, drawing_of
from conjcheck.front_ends.registry import is_model
from conjcheck.result import Result
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.fit_objects import is_fit_object
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.inputs.from_python import cases_of, known_case
from conjcheck.validation.inputs.given_draws import files_of, sole_case
from conjcheck.validation.inputs.several_fits import read_fits
from conjcheck.validation.inputs.two_fits import is_fit, read_two_fits
from conjcheck.validation.options import Drawing, Settings, StatedKind
from conjcheck.validation.workflows.execution.workers import Workers
from conjcheck.validation.workflows.run_case import Interrupted, check_case
from conjcheck.validation.workflows.runner import require_feasible, results_of, run_cases


@hinting
def check(
    model: Any = None,
    data: Any = None,
    *,
    draws: Any = None,
    reference: bool = True,
    advice: bool = True,
    names: Names | None = None,
    kind: StatedKind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    tolerance: float | None = None,
    budget: float | None = None,
    seed: int = 0,
    sampler: str | Sequence[str] = "nutpie",
    samples: int | None = None,
    chains: int = 4,
    resolution: float | None = None,
    sd_resolution: float | None = None,
    **options: Unpack[CheckKeywords],
) -> Result:
    """Say whether a fit can be used, by holding it to its model's posterior, which is found without MCMC.

    If the model cannot be solved within the budget, the answer comes from the checks that need no reference. With no
    fit, the model is sampled here. Long work shows its progress, and an interrupt returns the answer so far.

    Parameters
    ----------
    model : object
        A PyMC or Bambi model, a `StanModel`, a `NumPyroModel`, a `LogDensity`, a conjugate prior, the name of a ready
        model, or a formula; or a `Solution`, which is not solved again. The models in a list are set side by side.
    data : object, optional
        For a model that holds its own data, the fit. For any other, the table: a DataFrame, a mapping or a path.
    draws : object, optional
        The fit, as ArviZ, `pm.fit`, CmdStanPy, stanli or NumPyro holds it; the path of its file, or a list of its
        chains' files; a DataFrame, a list of chains, or arrays by name, shaped (chain, draw, ...).
        Several fits, in a list or by name, are held to one reference and set side by side.
    reference : bool, default True
        If False, nothing is solved, and only the checks that need no reference are run.
    advice : bool, default True
        If False, there is no advice on the priors and the likelihood. With a fit, it waits until it is read anyway.
    names : mapping, optional
        From a parameter to its name in the draws, or to a function of all the draws; and from a label to theirs.
    kind : {"chains", "ensemble", "independent", "variational"}, optional
        How the draws depend on each other. By default it is told from their shape. Variational ones are independent.
    log_weights, weights, repeats : str or array_like, optional
        Each draw's log weight, weight, or number of steps for which its chain stayed there. Give one of them at most,
        as the name of a variable among the draws or as the values.
    log_evidence : (float, float), optional
        The sampler's estimate of the log evidence, and its standard error.
    tolerance : float, optional
        For a model that is solved, the largest error that is allowed in any marginal CDF.
    budget : float, optional
        The counted seconds for the whole check of a fit, which are 60 by default. With no fit, those for solving.
    seed : int, default 0
        The same seed gives the same numbers.
    sampler : str or list of str, default "nutpie"
        What makes the draws, if none are given: "nutpie", "pymc", "numpyro", "blackjax", "metropolis", "slice", "smc"
        or "advi". Several samplers are compared.
    samples : int, optional
        The draws in each chain. By default a run is as long as its verdict needs.
    chains : int, default 4
        The number of chains.
    resolution : float, default 0.25
        For `agree`, a mean that is off by this many posterior sds must be caught.
    sd_resolution : float, default 0.18
        For `agree`, an sd that is off by this fraction must be caught.
    **options
        The keywords for tables and analyses, below. Other functions take some of these too.

    Other Parameters
    ----------------
    y, x, trials, exposure, se, event, count, sd : str or array_like
        The response; a regression's inputs; binomial trials; Poisson exposure; the standard error of `y`; 1 for an
        observed lifetime and 0 for a censored one; how many times each row occurred; and, for normal data in summary,
        the sample sd. Beside a table they name its columns, and otherwise they are the values.
    by : str or array_like
        Makes a case for each group, or names the groups that a model pools.
    control_y, control_trials : str or array_like
        For a meta-analysis from counts, the control arm's events and size.
    success : str, int or bool
        The label of `y` that counts as a success.
    decimal, sheet, encoding : str
        A file's decimal mark, sheet and encoding, where they cannot be told.
    keep_totals : bool
        Reads what looks like a row of totals as data.
    prior : object
        The same as `model`, since a conjugate prior is its own model.
    alternatives : list of conjugate models
        Other priors to compare with it.
    group_priors : mapping
        From a group to its own conjugate prior.
    priors : str, mapping or list of those
        For a ready model or a formula, priors by parameter, such as ``{"tau": "HalfNormal(1)"}``.
    family, link : str
        A formula's family, which is "gaussian" by default, and its link.
    correlated : bool
        Lets a group's varying effects be correlated, as lme4 does.
    times : array_like
        For the ready model "weibull", when to give the probability of survival.
    measure : {"odds-ratio", "risk-ratio", "risk-difference"}
        What a meta-analysis from counts pools.
    name : str
        The case's name in the report.
    question : str
        Such as "rate > 1" or "0.05 < p < 0.15".
    threshold : float, default 0.95
        The probability that decides the question.
    sequential : bool
        Shows a conjugate posterior as the rows arrive.
    sizes : list of int
        Also samples the posterior after the first so many rows.
    versus : str or int
        With `by`, the group that each other is compared with. In a formula, the baseline level.
    parameter : str
        What `versus` or `best` compares, if not the first parameter.
    derive : str, list of str or mapping
        Functions of the parameters, such as "rr=exp(mu)".
    predict : DataFrame or path
        New rows to predict.
    best : bool
        Gives each group's chance of being the greatest, and its expected loss.
    geometry : {"natural", "whitened"}
        The coordinates in which a conjugate model is sampled. By default they are fitted to the data.
    jobs : int or None, default 1
        The processes to use. None is every core.
    scheduler : str
        The address of a Dask cluster to run on. Draws that are given are judged in this process.

    Returns
    -------
    Result
        Print it for the answer in three lines. See its `usable`, `details()`, `findings()` and `save()`.

    Raises
    ------
    InputError
        If the model, the data, the draws or an option cannot be used.

    Examples
    --------
    The usual call is ``cc.check(model, pm.sample(model=model))``. Here the model is a bare function, and its draws
    have the right mean, but an sd of 1.3 where the model's is 1.

    >>> import numpy as np
    >>> import conjcheck as cc
    >>> model = cc.LogDensity(lambda x: -x[0] ** 2 / 2, ["mu"])
    >>> fit = {"mu": np.random.default_rng(0).normal(0, 1.3, size=(4, 1000))}
    >>> cc.check(model, fit).usable
    False
    """
    model = _the_model(model, options.get("prior"))
    data, draws = _table_and_fit(model, data, draws)
    for key, value in (("reference", reference), ("advice", advice)):
        if not isinstance(value, bool):
            raise InputError(f"{key} must be True or False, not {value!r:.100}")
    settings = Settings("check", seed, sampler, options.get("geometry"), samples, chains, resolution, sd_resolution)
    drawing = drawing_of(kind, log_weights, weights, repeats, log_evidence)
    if drawing.weighting and draws is None:
        raise InputError(f"{', '.join(drawing.weighting)} describes draws, so it needs draws too")
    workers = _workers(options)
    files = _files(data, options.get("predict"))

    cases = cases_of(model, data, analysis_options(options, tolerance=tolerance, budget=budget), "check")
    if not reference:
        cases = [case.without_reference() for case in cases]
    if draws is None:
        return _run(cases, settings, workers, files, with_advice=advice)

    case = sole_case(cases)
    require_feasible(case, settings, has_draws=True)
    return _judge_fits(case, draws, names or {}, drawing, settings, files, with_advice=advice)


def _run(
    cases: Sequence[Case], settings: Settings, workers: Workers, files: Sequence[Path], *, with_advice: bool = True
) -> Result:
    """For cases that come without draws."""
    try:
        return Result(run_cases(cases, settings, workers, with_advice=with_advice), files)
    except Interrupted as interrupted:
        return _so_far(interrupted, settings, files)


def _judge_fits(
    case: Case,
    draws: Any,
    names: Names,
    drawing: Drawing,
    settings: Settings,
    files: Sequence[Path] = (),
    *,
    with_advice: bool = True,
) -> Result:
    fits = read_fits(case, draws, names, drawing)
    files = [*files, *files_of(draws)]
    try:
        checked = check_case(case, settings, fits, with_advice=with_advice)
    except Interrupted as interrupted:
        return _so_far(interrupted, settings, files)
    return Result(results_of(checked.records, settings), files, checked)


def _so_far(interrupted: Interrupted, settings: Settings, files: Sequence[Path]) -> Result:
    """As `pm.sample` does with its draws, an interrupt gives back what was finished."""
    print("Interrupted. The result holds what was finished.", file=sys.stderr)
    result = Result(results_of(interrupted.records, settings), files, interrupted.checked)
    result._is_interrupted = True
    return result


def _the_model(model: Any, prior: Any) -> Any:
    if (model is None) == (prior is None):
        raise InputError("check takes one model, or one conjugate prior. A formula's priors are given with priors")
    return prior if model is None else model


def _table_and_fit(model: Any, data: Any, draws: Any) -> tuple[Any, Any]:
    """Beside a model that holds its own data, the second argument is the fit."""
    if is_model(data) or isinstance(data, StoredSolution):
        raise InputError("check takes the model first, and then the fit")
    if (is_model(model) or isinstance(model, StoredSolution)) and draws is None:
        return None, data
    is_data_tree = hasattr(data, "posterior") and hasattr(data, "groups")
    if is_data_tree or is_fit_object(data):
        raise InputError("beside this model the second argument is its table, so give the fit as draws")
    return data, draws


def _workers(options: Mapping[str, Any]) -> Workers:
    # A script that starts processes unasked needs a __main__ guard that it may not have.
    return Workers(options.get("jobs", 1), options.get("scheduler"))


def _files(*tables: object) -> list[Path]:
    """The tables that are files, which a saved report must not replace."""
    return [Path(table) for table in tables if isinstance(table, str | Path)]


@hinting
def check_prior(
    prior: Any,
    data: Any = None,
    *,
    tolerance: float | None = None,
    budget: float | None = None,
    seed: int = 0,
    **options: Unpack[AnalysisKeywords],
) -> Result:
    """Say what a prior means, whether the data conflict with it, how much it matters, and whether the model fits.

    No MCMC is run. The prior predictive needs no data and no posterior, so a model that is out of the solver's reach
    still gets that.

    Parameters
    ----------
    prior : object
        A conjugate prior, a PyMC, Bambi or NumPyro model, a Stan program that has `lprior`, the name of a ready model,
        or a formula; or a list of them.
    data : DataFrame, mapping or path, optional
        The table, for a model that does not hold its own.
    tolerance : float, optional
        For a model that is solved, the largest error that is allowed in any marginal CDF.
    budget : float, optional
        For a model that is solved, the counted seconds that solving and the advice may take.
    seed : int, default 0
        The same seed gives the same numbers.
    **options
        The keywords of `check` for tables and analyses.

    Returns
    -------
    Result
        Its `findings()` have the advice. It has no verdict.

    Examples
    --------
    A prior that puts a rate near 2 conflicts with counts near 40.

    >>> import conjcheck as cc
    >>> advice = cc.check_prior(cc.GammaPoisson(shape=20, rate=10), y=[38, 41, 44, 36])
    >>> advice.conflict_p < 0.001
    True
    """
    settings = Settings("prior", seed)
    workers = _workers(options)
    cases = cases_of(prior, data, analysis_options(options, tolerance=tolerance, budget=budget), "prior")
    return _run(cases, settings, workers, _files(data, options.get("predict")))


@hinting
def compare(
    posterior: Any,
    draws: Any,
    *,
    names: Names | None = None,
    kind: StatedKind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    seed: int = 0,
    resolution: float | None = None,
    sd_resolution: float | None = None,
) -> Result:
    """Judge anyone's draws against a posterior that is already known, or against another fit. PyMC is not imported.

    Parameters
    ----------
    posterior : object
        A conjugate posterior, a `Solution`, or frozen SciPy distributions by name. Or else a fit, and then the two
        fits are tested against each other, with the Monte Carlo error of each.
    draws : object
        One fit or, beside a known posterior, several, as for `check`.
    names, kind, log_weights, weights, repeats, log_evidence : optional
        What is known of the draws, as for `check`. Of two fits, `names` goes from the first to the second, and the rest
        is said of both.
    seed, resolution, sd_resolution : optional
        How they are judged, as for `check`. For two fits the resolutions are 0.35 and 0.25 by default.

    Returns
    -------
    Result
        It is false unless the verdict is `agree`.

    Examples
    --------
    >>> import numpy as np
    >>> import conjcheck as cc
    >>> posterior = cc.GammaPoisson(shape=2, rate=1).update(y=[3, 5])
    >>> draws = {"lam": np.random.default_rng(0).gamma(10, 1 / 3, size=(4, 1000))}
    >>> print(cc.compare(posterior, draws, names={"rate": "lam"}).verdict)
    agree
    """
    settings = Settings("check", seed, resolution=resolution, sd_resolution=sd_resolution)
    drawing = drawing_of(kind, log_weights, weights, repeats, log_evidence)
    if is_fit(posterior):
        from conjcheck.validation.workflows.sameness import compare_fits  # loads ArviZ

        record = compare_fits(*read_two_fits(posterior, draws, names or {}, drawing), settings)
        return Result(results_of([record], settings), [*files_of(posterior), *files_of(draws)])
    return _judge_fits(known_case(posterior), draws, names or {}, drawing, settings)
