"""NUTS, by nutpie: through a direct call where that passes its self-test, and else through Python."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pyarrow

from conjcheck.mcmc_models.engines.deferred import deferring
from conjcheck.mcmc_models.engines.plan import Chains, Plan, Stopwatch
from conjcheck.mcmc_models.engines.warp import Warp, value_and_grad
from conjcheck.mcmc_models.interrupts import ctrl_c_delayed
from conjcheck.mcmc_models.target import Target

# nutpie imports ArviZ, and so Matplotlib, for traces that we seldom ask for. That is an eighth of a check's time.
with deferring("arviz"):
    import nutpie

type Start = Callable[[int], np.ndarray]

_STARTS_TRIED = 500  # as many as nutpie tries for a chain
_COUNTED = ("diverging", "n_steps")


def _sample(model: Any, plan: Plan, **options: Any) -> Any:
    with ExitStack() as stack:
        # Threads that had started unknown to us would run on, and crash Python as it exits.
        with ctrl_c_delayed():
            running = nutpie.sample(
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
            stack.callback(running.cancel)
        trace = running.wait()
        stack.pop_all()
    return trace


def _directly(target: Target, plan: Plan, start: Start, warp: Warp | None) -> Chains:
    from conjcheck.mcmc_models.engines.native import NativeModel

    watch = Stopwatch()
    trace = _sample(NativeModel(None, target, start, warp, watch.start), plan, return_raw_trace=True)
    seconds, (draws, statistics) = watch.seconds, trace.get_arrow_trace()
    columns = [pyarrow.array(batch.column("position")).flatten().to_numpy() for batch in draws]
    free = np.reshape(columns, (plan.chains, plan.tune + plan.draws, target.dim))[:, plan.tune :]
    divergences, gradients = (
        sum(int(batch.column(name).to_numpy()[plan.tune :].sum()) for batch in statistics) for name in _COUNTED
    )
    return Chains(free, divergences, seconds, gradients)


def _through_python(target: Target, plan: Plan, start: Start, warp: Warp | None) -> Chains:
    from nutpie.compiled_pyfunc import from_pyfunc

    model = from_pyfunc(
        target.dim,
        lambda: partial(value_and_grad, target, warp),
        lambda *seeds: lambda free: {"position": np.array(free)},
        [np.dtype(float)],
        [(target.dim,)],
        ["position"],
        make_initial_point_fn=start,
    )
    # Python's lock lets only one chain run at a time.
    trace = _sample(model, plan, cores=1, save_warmup=False)
    divergences, gradients = (int(trace["sample_stats"][name].sum()) for name in _COUNTED)
    return Chains(trace["posterior"]["position"].to_numpy(), divergences, None, gradients)


def _require_startable(target: Target, warp: Warp | None, start: Start) -> None:
    """When one chain fails to start, nutpie gives up while the others' threads run on, and they crash Python's exit."""
    if not any(
        np.isfinite(np.append(*value_and_grad(target, warp, start(seed)))).all() for seed in range(_STARTS_TRIED)
    ):
        raise RuntimeError("the log density or its gradient is not finite at any starting point")


def run(target: Target, plan: Plan) -> Chains:
    centre = target.centre
    warp = Warp(centre, target.axes) if plan.careful and not plan.as_given else None

    def start(seed: int) -> np.ndarray:
        jitter = np.random.default_rng(seed).uniform(-1, 1, target.dim)
        return jitter if warp else centre + target.spread * jitter

    _require_startable(target, warp, start)
    try:
        chains = _directly(target, plan, start, warp) if target.compiled else None
    except Exception as error:
        # A fault in the model is raised again here, and then there is nothing to warn of.
        chains = _through_python(target, plan, start, warp)
        warnings.warn(f"nutpie ran through Python, which is slower, as the direct call failed: {error!r}", stacklevel=1)
    chains = chains or _through_python(target, plan, start, warp)
    return chains._replace(positions=warp.position(chains.positions), whitened=True) if warp else chains
