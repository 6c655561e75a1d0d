"""NUTS (Hoffman and Gelman, 2014), by nutpie.

nutpie calls a target's compiled code directly. Only a target that has none, such as a bare function, goes through
Python, which is slower.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import nutpie
import pyarrow
from nutpie.compiled_pyfunc import from_pyfunc

from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan, Stopwatch
from conjcheck.mcmc_models.engines.warp import SinhWhitening, value_and_grad
from conjcheck.mcmc_models.interrupts import ctrl_c_delayed
from conjcheck.mcmc_models.target import SamplerTarget

# seed -> the start of a chain, in the sampler's coordinates
type Start = Callable[[int], np.ndarray]

# As many starts as nutpie tries for a chain.
_STARTS_TRIED = 500


def run(target: SamplerTarget, plan: SamplingPlan) -> Chains:
    centre = target.centre
    warp = SinhWhitening(centre, target.axes) if plan.careful and not plan.as_given else None

    def start(seed: int) -> np.ndarray:
        jitter = np.random.default_rng(seed).uniform(-1, 1, target.dim)
        return centre + target.spread * jitter if warp is None else jitter

    _require_finite_start(target, warp, start)
    if target.compiled is None:
        chains = _sample_through_python(target, plan, start, warp)
    else:
        chains = _sample_directly(target, plan, start, warp)
    if warp is None:
        return chains
    return chains._replace(positions=warp.position(chains.positions), whitened=True)


def _require_finite_start(target: SamplerTarget, warp: SinhWhitening | None, start: Start) -> None:
    """Raises an error if no chain could start, before nutpie finds that out.

    When one chain fails to start, nutpie gives up while the others' threads run on, and they crash Python's exit.
    """
    for seed in range(_STARTS_TRIED):
        logp, gradient = value_and_grad(target, warp, start(seed))
        if np.isfinite(logp) and np.isfinite(gradient).all():
            return
    raise RuntimeError("the log density or its gradient is not finite at any starting point")


def _sample_directly(target: SamplerTarget, plan: SamplingPlan, start: Start, warp: SinhWhitening | None) -> Chains:
    from conjcheck.mcmc_models.engines.native import NativeModel  # loads Numba and PyTensor

    stopwatch = Stopwatch()
    model = NativeModel(dims=None, target=target, start=start, warp=warp, on_ready=stopwatch.start)
    trace = _sample(model, plan, return_raw_trace=True)
    seconds = stopwatch.seconds

    # Each has a table for each chain, which begins with the steps of tuning.
    draws, statistics = trace.get_arrow_trace()
    columns = [pyarrow.array(table.column("position")).flatten().to_numpy() for table in draws]
    positions = np.reshape(columns, (plan.chains, plan.tune + plan.draws, target.dim))[:, plan.tune :]

    def total_after_tuning(statistic: str) -> int:
        return sum(int(table.column(statistic).to_numpy()[plan.tune :].sum()) for table in statistics)

    return Chains(positions, total_after_tuning("diverging"), seconds, total_after_tuning("n_steps"))


def _sample_through_python(
    target: SamplerTarget, plan: SamplingPlan, start: Start, warp: SinhWhitening | None
) -> Chains:
    def stored_values(free: np.ndarray) -> dict[str, np.ndarray]:
        return {"position": np.array(free)}

    model = from_pyfunc(
        ndim=target.dim,
        make_logp_fn=lambda: partial(value_and_grad, target, warp),
        make_expand_fn=lambda *seeds: stored_values,
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(target.dim,)],
        expanded_names=["position"],
        make_initial_point_fn=start,
    )
    # Python's lock lets only one chain run at a time.
    trace = _sample(model, plan, cores=1, save_warmup=False)
    statistics = trace["sample_stats"]
    return Chains(
        trace["posterior"]["position"].to_numpy(),
        divergences=int(statistics["diverging"].sum()),
        gradients=int(statistics["n_steps"].sum()),
    )


def _sample(model: Any, plan: SamplingPlan, **options: Any) -> Any:
    """Runs nutpie and returns its trace. On Ctrl-C or an error, its threads are stopped."""
    with ExitStack() as on_failure:
        # Threads that had started unknown to us would run on, and crash Python as it exits.
        with ctrl_c_delayed():
            sampler = nutpie.sample(
                model,
                draws=plan.draws,
                tune=plan.tune,
                chains=plan.chains,
                seed=plan.seed,
                target_accept=plan.target_accept,
                progress_bar=False,
                blocking=False,  # nutpie's own wait swallows Ctrl-C
                **options,
            )
            on_failure.callback(sampler.cancel)
        trace = sampler.wait()
        on_failure.pop_all()
    return trace
