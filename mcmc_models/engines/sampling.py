"""Drawing from a target, with nutpie or with one of PyMC's own step methods."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from conjcheck.mcmc_models.geometry.optimise import curvature_axes, typical_position
from conjcheck.mcmc_models.target import Target


class Plan(NamedTuple):
    chains: int
    draws: int
    tune: int
    seed: int
    # Smaller steps and a better geometry, at a higher cost: for a second try.
    careful: bool = False

    @property
    def target_accept(self) -> float:
        return 0.98 if self.careful else 0.85


class Chains(NamedTuple):
    positions: np.ndarray  # (chain, draw, free coordinate)
    divergences: int


type Sampler = Callable[[Target, Plan], Chains]


def nutpie_nuts(target: Target, plan: Plan) -> Chains:
    # Importing nutpie takes a second, which the other samplers need not pay.
    import nutpie
    import pyarrow

    from conjcheck.mcmc_models.engines.native import NativeModel, Warp

    centre = typical_position(target)
    warp = Warp(centre, curvature_axes(target, centre)) if plan.careful else None

    def start(seed: int) -> np.ndarray:
        return np.random.default_rng(seed).uniform(-1, 1, target.size) + (0 if warp else centre)

    running = nutpie.sample(
        NativeModel(None, target.program.log_density, (np.array(1.0), *target.data), target.size, start, warp),
        draws=plan.draws,
        tune=plan.tune,
        chains=plan.chains,
        seed=plan.seed,
        target_accept=plan.target_accept,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,  # nutpie's own wait swallows Ctrl-C
    )
    try:
        draws, statistics = running.wait().get_arrow_trace()
    except KeyboardInterrupt:
        running.cancel()
        raise
    columns = [pyarrow.array(batch.column("position")).flatten().to_numpy() for batch in draws]
    free = np.reshape(columns, (plan.chains, -1, target.size))[:, plan.tune :]
    divergences = sum(int(batch.column("diverging").to_numpy()[plan.tune :].sum()) for batch in statistics)
    return Chains(warp.position(free) if warp else free, divergences)


@contextmanager
def _quiet_pymc() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _step_method(make_step: Callable[[Plan], Any]) -> Sampler:
    def sample(target: Target, plan: Plan) -> Chains:
        model, rng = target.program.model, np.random.default_rng(plan.seed)
        for shared, value in zip(target.program.data, target.data, strict=True):
            shared.set_value(value)
        centre = typical_position(target)
        jitter = rng.uniform(-1, 1, (plan.chains, target.size)) @ curvature_axes(target, centre)
        starts = target.constrain(centre + jitter)
        with model, _quiet_pymc():
            trace = pm.sample(
                plan.draws,
                tune=max(plan.tune, 1000),
                chains=plan.chains,
                cores=1,
                step=make_step(plan),
                initvals=[{name: starts[name][chain] for name in target.free_names} for chain in range(plan.chains)],
                random_seed=rng,
                progressbar=False,
                compute_convergence_checks=False,
                return_inferencedata=False,
            )
        if trace.nchains < plan.chains or len(trace) < plan.draws:
            raise KeyboardInterrupt  # PyMC swallows Ctrl-C and returns what it has
        values = [np.array(trace.get_values(value.name, combine=False, squeeze=False)) for value in model.value_vars]
        positions = np.concatenate([value.reshape(plan.chains, plan.draws, -1) for value in values], axis=-1)
        return Chains(
            positions, int(trace.get_sampler_stats("diverging").sum()) if "diverging" in trace.stat_names else 0
        )

    return sample


SAMPLERS: dict[str, Sampler] = {
    "nutpie": nutpie_nuts,
    "pymc": _step_method(lambda plan: pm.NUTS(target_accept=plan.target_accept)),
    "metropolis": _step_method(lambda plan: pm.Metropolis()),
    "slice": _step_method(lambda plan: pm.Slice()),
}
