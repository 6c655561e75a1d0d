"""The table of samplers. A sampler's file is imported only when it runs, so this loads neither PyMC nor NumPy."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from conjcheck.mcmc_models.engines.plan import Chains, SamplingPlan
    from conjcheck.mcmc_models.target import SamplerTarget

# How draws depend on each other, which decides their error bars.
Kind = Literal["chains", "ensemble", "independent"]
type Run = Callable[[SamplerTarget, SamplingPlan], Chains]
type Method = Literal["nuts", "smc", "variational"]


class Engine(NamedTuple):
    name: str
    title: str  # as a methods section names it
    citation: str
    kind: Kind
    run: Run
    # The module that it needs, and the extra that installs that.
    needs: tuple[str, str] | None = None
    is_mcmc: bool = True
    # The name of a limit on the dimensions that it can take.
    limit: str | None = None
    # What a remedy must know of it.
    method: Method | None = None


def _lazy_run(module: str) -> Run:
    """Returns the `run` of one of this package's modules, which is imported at the first call."""
    return lambda target, plan: import_module(f"{__package__}.{module}").run(target, plan)


_ROWS = (
    Engine("nutpie", "NUTS (nutpie)", "Hoffman and Gelman, 2014", "chains", _lazy_run("nutpie_nuts"), method="nuts"),
    Engine("pymc", "NUTS (PyMC)", "Hoffman and Gelman, 2014", "chains", _lazy_run("pymc_nuts"), method="nuts"),
    Engine("metropolis", "Metropolis (PyMC)", "Metropolis et al., 1953", "chains", _lazy_run("metropolis")),
    Engine("slice", "slice sampling (PyMC)", "Neal, 2003", "chains", _lazy_run("slice")),
    Engine(
        "numpyro",
        "NUTS (NumPyro)",
        "Phan et al., 2019",
        "chains",
        _lazy_run("numpyro_nuts"),
        needs=("numpyro", "jax"),
        method="nuts",
    ),
    Engine(
        "blackjax",
        "NUTS (BlackJAX)",
        "Cabezas et al., 2024",
        "chains",
        _lazy_run("blackjax_nuts"),
        needs=("blackjax", "jax"),
        method="nuts",
    ),
    Engine(
        "smc",
        "sequential Monte Carlo (PyMC)",
        "Del Moral et al., 2006",
        # Particles stand in the order of their ancestors, so that related ones are neighbours, as in a chain.
        "chains",
        _lazy_run("smc"),
        is_mcmc=False,
        limit="dimensions for SMC",
        method="smc",
    ),
    Engine(
        "advi",
        "mean-field ADVI (PyMC)",
        "Kucukelbir et al., 2017",
        "independent",
        _lazy_run("advi"),
        is_mcmc=False,
        method="variational",
    ),
)
ENGINES = {engine.name: engine for engine in _ROWS}
