"""Simulation-based calibration, as a function."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import hinting
from conjcheck.arguments import Numbers
from conjcheck.front_ends.registry import is_model, open_model
from conjcheck.result import Result
from conjcheck.validation.inputs.from_python import conjugate_prior
from conjcheck.validation.inputs.solved.drafts import draft_of
from conjcheck.validation.options import Settings, Simulating
from conjcheck.validation.workflows import calibration
from conjcheck.validation.workflows.execution.workers import Workers
from conjcheck.validation.workflows.runner import results_of
from conjcheck.validation.workflows.simulations import Simulations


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
    chains: int = calibration.CHAINS,
    resolution: float | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> Result:
    """Calibrate a sampler: draw parameters from the prior and data from them, and see whether it finds them again.

    Parameters
    ----------
    prior : object
        A conjugate prior; or a PyMC, Bambi or NumPyro model, which keeps its own design.
    n : int, default 20
        For a conjugate prior, the rows in each simulated table.
    simulations : int, default 1000
        The number of simulated tables.
    given_data : bool, default False
        For your own model: its posterior takes the prior's place, and its data are fitted with the simulated ones.
    x, trials, exposure : array_like, optional
        For a conjugate prior, the design, which stays fixed.
    seed : int, default 0
        The same seed gives the same numbers.
    sampler : str or callable, default "nutpie"
        A sampler's name, or your own function from the data by name and a NumPy generator to draws by name.
    geometry : {"natural", "whitened"}, optional
        The coordinates in which a conjugate model is sampled. By default they are fitted to the data.
    samples : int, default 400
        The draws in each chain.
    chains : int, default 2
        The number of chains.
    resolution : float, default 0.25
        For `agree`, a bias of this many posterior sds must be caught.
    jobs : int or None, default 1
        The processes to use. None is every core.
    scheduler : str, optional
        The address of a Dask cluster to run on.

    Returns
    -------
    Result
        It is false unless the verdict is `agree`.

    Examples
    --------
    This sampler forgets the prior's rate.

    >>> import conjcheck as cc
    >>> def careless(data, rng):
    ...     return {"rate": rng.gamma(2 + data["y"].sum(), 1 / len(data["y"]), size=(2, 400))}
    >>> print(cc.calibrate(cc.GammaPoisson(shape=2, rate=1), n=3, simulations=50, sampler=careless).verdict)
    disagree
    """
    own_sampler = sampler if callable(sampler) else None
    name = "nutpie" if callable(sampler) else sampler
    settings = Settings("calibrate", seed, name, geometry, samples, chains, resolution)
    workers = Workers(jobs, scheduler)
    columns = {"x": x, "trials": trials, "exposure": exposure}
    design = {role: values for role, values in columns.items() if values is not None}

    study: calibration.Study | calibration.ModelStudy
    if is_model(prior):
        model = open_model(prior)
        if design or n is not None:
            raise InputError(f"a {model.noun} holds its own design, and takes no {next(iter(design), 'n')}")
        draft = draft_of(model)
        simulated = Simulations.of(draft.model, draft.description, given_data=given_data)
        study = calibration.ModelStudy.of(simulated, settings, simulations, own_sampler)
    else:
        size = Simulating(n, simulations, given_data)
        study = calibration.Study.of(conjugate_prior(prior), size, design, settings, own_sampler)
    return Result(results_of([calibration.calibrate(study, workers)], settings))
