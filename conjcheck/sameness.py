"""Whether two implementations are the same model."""

from pathlib import Path
from typing import Any, Literal, Unpack

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import hinting
from conjcheck.analytic.updating.model import Model
from conjcheck.arguments import OnePosteriorKeywords, analysis_options
from conjcheck.result import Result
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.inputs import two_models
from conjcheck.validation.inputs.from_python import cases_of, conjugate_prior
from conjcheck.validation.models.conjugate import ConjugateModel
from conjcheck.validation.options import Settings, Solving
from conjcheck.validation.workflows.run_case import run_case
from conjcheck.validation.workflows.runner import require_feasible, results_of


@hinting
def same_model(
    a: Any,
    b: Any,
    *,
    names: Names | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    budget: float | None = None,
) -> Result:
    """Say whether two models have the same posterior and, if not, where they differ and how much that matters.

    Their densities are compared across both posteriors, and then their gradients. That needs no solve. If one model
    integrates out what the other keeps, both are solved, and their posteriors of the shared variables are compared.

    Parameters
    ----------
    a, b : object
        Each is a PyMC or Bambi model, a `StanModel`, a `NumPyroModel`, a `LogDensity`, a `Solution` or a conjugate
        posterior. Each holds its own data.
    names : mapping, optional
        From a variable or an entry of `a` to what it is in `b`: a name, an expression such as "sigma^2", or a function
        of all the variables of `b`. Also from a label of `a` to that of `b`. Equal names need no mapping.
    seed : int, default 0
        The same seed gives the same numbers.
    tolerance : float, optional
        If the models must be solved, the largest error that is allowed in any marginal CDF.
    budget : float, optional
        The counted seconds for solving each, which are 60 by default. A model that takes longer is sampled.

    Returns
    -------
    Result
        It is false unless the verdict is `agree`. See its `reason`, `difference`, `summary()` and `save()`.

    Raises
    ------
    InputError
        If a model or `names` cannot be used.

    Examples
    --------
    The second model has a variance of 4 where an sd of 4 was meant.

    >>> import conjcheck as cc
    >>> meant = cc.LogDensity(lambda x: -(x[0] ** 2) / 2 - (x[1] / 4) ** 2 / 2, ["a", "b"])
    >>> written = cc.LogDensity(lambda x: -(x[0] ** 2) / 2 - x[1] ** 2 / 4 / 2, ["a", "b"])
    >>> result = cc.same_model(meant, written)
    >>> print(result.verdict, result.difference.variables)
    disagree ['b']
    """
    from conjcheck.validation.workflows.sameness import compare_models  # loads ArviZ

    settings = Settings("same", seed)
    solving = Solving(tolerance, budget)
    record = compare_models(*two_models.from_python(a, b), _mapping(names), settings, solving)
    return Result(results_of([record], settings))


@hinting
def compare_model(
    prior: Model,
    model: Any,
    data: Any = None,
    *,
    names: Names | None = None,
    seed: int = 0,
    sampler: str = "nutpie",
    geometry: Literal["natural"] | None = None,
    samples: int | None = None,
    chains: int = 4,
    resolution: float | None = None,
    sd_resolution: float | None = None,
    **options: Unpack[OnePosteriorKeywords],
) -> Result:
    """Test whether your model is the conjugate model that you meant. This is `same_model`, with that one as `a`.

    Parameters
    ----------
    prior : conjugate model
        The model that you meant.
    model : object
        Yours, built on the same data, in any form that `same_model` takes.
    data : DataFrame, mapping or path, optional
        The table, if the columns are given by name.
    names : mapping, optional
        From a parameter of `prior` to what it is in `model`, as for `same_model`.
    seed : int, default 0
        The same seed gives the same numbers.
    sampler, samples, chains, resolution, sd_resolution : optional
        If your model has further variables and cannot be solved: how it is sampled and judged, as for `check`.
    geometry : {"natural"}, optional
        With "natural", any such chains are tuned as a user's would be.
    **options
        The keywords of `check` for the columns of one posterior, with `name`, `question` and `threshold`.

    Returns
    -------
    Result
        Its `blame` is "model" if the two differ. It also has the exact posterior, and the advice on the prior.

    Examples
    --------
    >>> import pymc as pm
    >>> import conjcheck as cc
    >>> with pm.Model() as model:
    ...     counts = pm.Poisson("counts", pm.Gamma("rate", alpha=2, beta=3), observed=[3, 5])
    >>> cc.compare_model(cc.GammaPoisson(shape=2, rate=1), model, y=[3, 5]).difference.part
    'prior'
    """
    from conjcheck.validation.workflows.sameness import compare_models  # loads ArviZ

    settings = Settings("same", seed, sampler, geometry, samples, chains, resolution, sd_resolution)
    if geometry == "whitened":
        raise InputError("your model is sampled as it is written; only a conjugate twin is whitened")
    (case,) = cases_of(conjugate_prior(prior), data, analysis_options(options), "check")
    assert isinstance(case.model, ConjugateModel)
    without_mcmc = Settings("prior", seed)
    require_feasible(case, without_mcmc, has_draws=False)
    two = two_models.beside_conjugate(case.model.update.reference, model)
    record = compare_models(*two, _mapping(names), settings, Solving(), run_case(case, without_mcmc))
    return Result(results_of([record], settings), [Path(data)] if isinstance(data, str | Path) else [])


def _mapping(names: Any) -> Names:
    if names is not None and not hasattr(names, "items"):
        raise InputError(f"names must be a mapping, such as {{'tau': 'sigma_theta'}}, not {names!r:.100}")
    return names or {}
