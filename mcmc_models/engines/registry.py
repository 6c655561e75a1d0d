"""Every sampler. A row's file is imported only when it runs, so this loads neither PyMC nor NumPy."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from conjcheck.mcmc_models.engines.plan import Chains, Plan
    from conjcheck.mcmc_models.target import Target

# How draws depend on each other, which decides their error bars.
Kind = Literal["chains", "ensemble", "independent"]
type Run = Callable[[Target, Plan], Chains]


class Engine(NamedTuple):
    name: str
    title: str  # as a methods section names it
    citation: str
    kind: Kind
    run: Run


def _in(module: str) -> Run:
    return lambda target, plan: import_module(f"{__package__}.{module}").run(target, plan)


ENGINES = {
    engine.name: engine
    for engine in (
        Engine("nutpie", "NUTS (nutpie)", "Hoffman and Gelman, 2014", "chains", _in("nutpie_nuts")),
        Engine("pymc", "NUTS (PyMC)", "Hoffman and Gelman, 2014", "chains", _in("pymc_nuts")),
        Engine("metropolis", "Metropolis (PyMC)", "Metropolis et al., 1953", "chains", _in("metropolis")),
        Engine("slice", "slice sampling (PyMC)", "Neal, 2003", "chains", _in("slice")),
    )
}
