"""NUTS, by nutpie."""

import numpy as np
import nutpie
import pyarrow

from conjcheck.mcmc_models.engines.native import NativeModel, Warp
from conjcheck.mcmc_models.engines.plan import Chains, Plan
from conjcheck.mcmc_models.target import Target


def run(target: Target, plan: Plan) -> Chains:
    centre = target.centre
    warp = Warp(centre, target.axes) if plan.careful else None

    def start(seed: int) -> np.ndarray:
        return np.random.default_rng(seed).uniform(-1, 1, target.dim) + (0 if warp else centre)

    running = nutpie.sample(
        NativeModel(None, target.program.log_density, (np.array(1.0), *target.data), target.dim, start, warp),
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
    free = np.reshape(columns, (plan.chains, -1, target.dim))[:, plan.tune :]
    divergences = sum(int(batch.column("diverging").to_numpy()[plan.tune :].sum()) for batch in statistics)
    return Chains(warp.position(free) if warp else free, divergences)
