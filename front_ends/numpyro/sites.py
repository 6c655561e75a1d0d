"""What is fixed about each site of a NumPyro model. It is read from two runs that JAX only traces."""

import traceback
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.distributions.transforms import biject_to
from numpyro.infer import init_to_feasible

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import first_line
from conjcheck.front_ends.numpyro.compiling import in_64_bits, joined
from conjcheck.front_ends.numpyro.dependence import Names, dependence
from conjcheck.front_ends.numpyro.running import Message, Runner, SiteLaw, log_density_of

# - summed: discrete and not observed.
# - term: a part of the density that cannot be simulated, such as a factor, or data that are scaled or imputed.
# - derived: a deterministic site.
type Role = Literal["free", "summed", "observed", "term", "derived"]

# The families whose coordinates are shifted and scaled by their `loc` and `scale`.
LOCATION_SCALE = ("Normal", "StudentT", "Laplace", "Cauchy", "Logistic", "LogNormal")


@dataclass(frozen=True)
class Site:
    name: str
    role: Role
    shape: tuple[int, ...]
    dtype: np.dtype
    # The name of the plate along each axis, where there is one.
    plates: tuple[str | None, ...]
    # The class of its distribution, and those of its parameters that are plain numbers.
    family: str = ""
    constants: tuple[tuple[str, float], ...] = ()
    # Whether that class is the user's own.
    is_custom: bool = False
    is_integer: bool = False
    # The shape of its density's terms. Each covers one entry, or one vector or matrix.
    batch_shape: tuple[int, ...] = ()
    is_masked: bool = False
    is_in_scan: bool = False
    # Of a free site: the shape of its coordinates, and its transform as `Priors.transform` names it.
    coordinate_shape: tuple[int, ...] = ()
    transform: str | None = None
    # The other sites on which its density or, if it is derived, its value depends.
    parents: Names = frozenset()
    # Those on which its transform depends, and its scale.
    transform_parents: Names = frozenset()
    scale_parents: Names = frozenset()

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def event_size(self) -> int:
        """The entries that one term covers."""
        return prod(self.shape[len(self.batch_shape) :])

    @property
    def is_flat(self) -> bool:
        return self.role == "free" and (self.is_masked or self.family == "ImproperUniform")


class Observation(NamedTuple):
    """An observed site's data, and which of them count. Both have the site's shape."""

    values: Array
    is_kept: Array


class Sites(NamedTuple):
    """In the order in which the model meets them."""

    by_name: dict[str, Site]
    observations: dict[str, Observation]
    # The vectors that are multiplied by another parameter, as z is in mu + tau * z.
    standardised: Names
    # The most plates that any site is in.
    plate_depth: int
    has_while_loop: bool

    @property
    def padded(self) -> dict[str, Array]:
        """For each free site that an `obs_mask` has made: the entries that are not used, as they were observed."""
        padded = {}
        for site in self.having("free"):
            observation = self.observations.get(site.name.removesuffix("_unobserved") + "_observed")
            if observation and site.is_masked and site.name.endswith("_unobserved") and site.event_size == 1:
                padded[site.name] = np.broadcast_to(observation.is_kept, site.shape)
        return padded

    def having(self, *roles: Role) -> list[Site]:
        return [site for site in self.by_name.values() if site.role in roles]


def read_sites(runner: Runner) -> Sites:
    """Raises `InputError` if the function fails, or has no fixed density that NUTS could sample."""
    try:
        with in_64_bits():
            return _read(runner)
    except InputError:
        raise
    except Exception as error:  # a user's function may fail in any way
        raise InputError(
            f"the NumPyro model raised {type(error).__name__}{_where(error)}: {first_line(error)}"
        ) from error


def _where(error: Exception) -> str:
    """The last line of the user's own code that was running."""
    ours = Path(__file__).parent
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "site-packages" not in frame.filename and Path(frame.filename).parent != ours]
    return f" in {own[-1].name}, line {own[-1].lineno}" if own else ""


def _read(runner: Runner) -> Sites:
    sites: dict[str, Site] = {}
    # The data that the function holds as they are, and does not compute.
    plain_data: dict[str, Array] = {}
    depths = [0]

    def first_run() -> None:
        trace = runner.trace(handlers.substitute(runner.given({}), substitute_fn=init_to_feasible))
        for name, message in trace.items():
            if message["type"] == "plate":
                _require_whole(name, *message["args"])
            if message["type"] not in ("sample", "deterministic"):
                continue
            sites[name] = _site_of(message)
            depths.extend(-frame.dim for frame in message["cond_indep_stack"])
            if sites[name].role == "observed" and not isinstance(message["value"], jax.core.Tracer):
                plain_data[name] = np.array(message["value"])

    jax.eval_shape(first_run)
    latent = {site.name: site for site in sites.values() if site.role in ("free", "summed")}
    inputs = {name: jax.ShapeDtypeStruct(site.shape, site.dtype) for name, site in latent.items()}
    inputs_of, products, has_while_loop = dependence(lambda values: _watched(runner.sites(values), sites), inputs)
    for name, site in sites.items():
        found = {part: inputs_of.get((name, part), frozenset()) - {name} for part in _PARTS}
        is_imputed = site.role == "observed" and bool(found["data"])
        sites[name] = replace(
            site,
            role="term" if is_imputed else site.role,
            parents=found["parents"],
            transform_parents=found["transform"],
            scale_parents=found["scale"],
        )

    standardised = set[str]()
    for first, second in [*products, *(product[::-1] for product in products)]:
        if len(first) == 1 and second and first.isdisjoint(second):
            standardised.update(name for name in first if _is_standard_vector(sites[name]))
    observed = [site for site in sites.values() if site.role == "observed"]
    observations = _observations(runner, observed, plain_data, inputs)
    return Sites(sites, observations, frozenset(standardised), max(depths), has_while_loop)


def _require_whole(plate: str, size: int, subsample_size: int | None) -> None:
    if subsample_size not in (None, size):
        raise InputError(f"the plate {plate} takes a random subsample, so the model has no fixed density")


def _is_standard_vector(site: Site) -> bool:
    return site.role == "free" and site.size > 1 and not site.parents and site.transform in (None, "zerosum")


def _site_of(message: Message) -> Site:
    value = message["value"]
    if message["type"] == "deterministic":
        # One that is no array, such as a dictionary, is taken to be empty.
        is_array = hasattr(value, "dtype") or np.isscalar(value)
        shape = jnp.shape(value) if is_array else (0,)
        dtype = jnp.result_type(value) if is_array else np.dtype(float)
        return Site(message["name"], "derived", shape, dtype, (None,) * len(shape), is_integer=dtype.kind != "f")

    law = SiteLaw.of(message)
    distribution = law.distribution
    support = message["fn"].support
    role = _role_of(message)
    site = Site(
        name=message["name"],
        role=role,
        shape=law.shape,
        dtype=jnp.result_type(value),
        plates=_plates(message, law.shape),
        family=type(distribution).__name__,
        constants=_constants(distribution),
        is_custom=not type(distribution).__module__.startswith("numpyro."),
        is_integer=support.is_discrete,
        batch_shape=law.batch_shape,
        is_masked=law.mask is not None,
        is_in_scan=message.get("_control_flow_done", False),
    )
    if role != "free":
        return site
    coordinate_shape = biject_to(support).inverse_shape(law.shape)
    return replace(site, coordinate_shape=coordinate_shape, transform=_transform_name(support))


def _role_of(message: Message) -> Role:
    name = message["name"]
    distribution = message["fn"]
    if message["is_observed"]:
        shape = jnp.shape(message["value"])
        is_repeated = jnp.broadcast_shapes(shape, distribution.shape()) != shape
        is_factor = isinstance(SiteLaw.of(message).distribution, dist.Unit | dist.Delta)
        return "term" if is_factor or is_repeated or message["scale"] is not None else "observed"
    if isinstance(distribution, dist.Delta):
        raise InputError(f"the site {name} is a Delta, which has no density: make it a deterministic site")
    if not distribution.support.is_discrete:
        return "free"
    if not distribution.has_enumerate_support:
        raise InputError(
            f"the site {name} is discrete and is not observed, and its values cannot be enumerated. "
            "If it is the outcome, give the model its data"
        )
    return "summed"


def _plates(message: Message, shape: tuple[int, ...]) -> tuple[str | None, ...]:
    names: list[str | None] = [None] * len(shape)
    for frame in message["cond_indep_stack"]:
        axis = len(shape) - message["fn"].event_dim + frame.dim
        if axis >= 0 and shape[axis] == frame.size:
            names[axis] = frame.name
    return tuple(names)


def _constants(distribution: Any) -> tuple[tuple[str, float], ...]:
    constants = []
    for name in distribution.arg_constraints:
        value = vars(distribution).get(name)
        if value is not None and not isinstance(value, jax.core.Tracer) and np.unique(value).size == 1:
            constants.append((name, float(np.unique(value)[0])))
    return tuple(constants)


def _transform_name(support: Any) -> str | None:
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    if isinstance(support, type(constraints.real)):
        return None
    if isinstance(support, type(constraints.positive)):
        return "log"
    if isinstance(support, constraints.interval):
        return "interval"
    return "zerosum" if isinstance(support, constraints.zero_sum) else "other"


_PARTS = ("parents", "transform", "scale", "data")


def _watched(trace: dict[str, Message], sites: dict[str, Site]) -> dict[tuple[str, str], Any]:
    """By site and by each of `_PARTS`, an array whose dependence on the latent sites is wanted."""
    watched = {}
    for name, site in sites.items():
        message = trace[name]
        if site.role == "derived":
            if site.size:
                watched[name, "parents"] = message["value"]
            continue
        law = SiteLaw.of(message)
        watched[name, "parents"] = log_density_of(message)
        if site.role == "observed":
            watched[name, "data"] = joined([message["value"], False if law.mask is None else law.mask])
        if site.role == "free":
            watched[name, "transform"] = biject_to(message["fn"].support)(jnp.zeros(site.coordinate_shape))
        if site.role == "free" and site.family in LOCATION_SCALE:
            watched[name, "scale"] = law.distribution.scale
    return watched


def _observations(
    runner: Runner, observed: list[Site], plain_data: dict[str, Array], inputs: dict[str, Any]
) -> dict[str, Observation]:
    """Data that the function computes, and its masks, are known only once it has really run."""
    computed = [site.name for site in observed if site.is_masked or site.name not in plain_data]

    def data_and_masks() -> dict[str, tuple[Any, Any]]:
        trace = runner.sites({name: jnp.zeros(each.shape, each.dtype) for name, each in inputs.items()})
        return {name: (trace[name]["value"], SiteLaw.of(trace[name]).mask) for name in computed}

    found = jax.jit(data_and_masks)() if computed else {}
    observations = {}
    for site in observed:
        values, mask = found.get(site.name) or (plain_data[site.name], None)
        is_kept = np.broadcast_to(True if mask is None else np.asarray(mask), site.shape)
        observations[site.name] = Observation(np.array(values), is_kept)
    return observations
