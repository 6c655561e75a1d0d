"""Differential testing (McKeeman, 1998) of a tape against `Model.logp`, as PyTensor's own Python evaluates it.

They are compared at the posterior's positions, at prior draws, where the tape gives no density, in the discrete
states, and on each side of each switch. A difference is forgiven only where rounding accounts for it.

The outputs that are compared are numbered: 0 is the log density, and the model's quantities follow. Positions are
shaped (coordinate, point).
"""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import NullTypeGradError

from conjcheck.mcmc_models.compile.ancestral import AncestralSampler
from conjcheck.mcmc_models.compile.coordinates import Coordinates
from conjcheck.mcmc_models.compile.quantities import TracedQuantity
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter, Watcher
from conjcheck.mcmc_models.compile.tape.nodes import Array, Undefined, Untraceable
from conjcheck.mcmc_models.compile.witness import probes
from conjcheck.mcmc_models.compile.witness.rounding import RoundingNoise, SaturationWatcher

_LOG_DENSITY = 0

# The difference allowed, as a share of the size of a result's parts. PyTensor has some constants in single precision.
_TOLERANCE = 1e-6
# The ops that PyTensor may run, at about 10 µs each: on the posterior's positions,
_CALLS_FOR_TYPICAL = 400
# on prior draws, and again on points where the tape gives no density,
_CALLS_FOR_DRAWN = 300
# on points that cover the branches,
_CALLS_FOR_COVERING = 4_000
# and on its gradient.
_CALLS_FOR_GRADIENT = 30_000
# An op on this many numbers counts twice.
_WIDE_OP = 3_000
# The fewest covering points, whatever they cost.
_FEWEST_COVERING = 3
# The most typical points, and the most covering ones.
_MOST_POINTS = 64
# The runs with noise that measure PyTensor's own rounding.
_NOISY_RUNS = 3
# A difference may be this many times the largest change in those runs.
_NOISE_MULTIPLE = 5
# A log density this far below the posterior's carries no weight there.
_NEGLIGIBLE = 20.0


class _Expected(NamedTuple):
    """What PyTensor gives at one position."""

    # Each output as a vector. An undefined log density is -inf.
    outputs: list[Array]
    # The sum of the sizes of the log density's terms, and their number, to which its rounding is in proportion.
    scale_of_terms: float


class Witness:
    """Compares the tapes of a model's log density and quantities with PyTensor's values."""

    def __init__(
        self,
        coordinates: Coordinates,
        sampler: AncestralSampler,
        log_density: TapeFunction,
        quantities: Sequence[TracedQuantity],
    ) -> None:
        self._coordinates = coordinates
        self._sampler = sampler
        self._log_density = log_density
        self._tapes = [log_density, *(quantity.value for quantity in quantities)]
        self._quantity_names = [quantity.name for quantity in quantities]
        self._is_confirmed = False
        self._rng = np.random.default_rng(0)

    def confirm(self, positions: Array) -> None:
        """Raises `Untraceable` unless the two agree at these positions and, the first time, far from them too."""
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            if not self._compare(positions):
                # Rounding spoilt every point, as it would for a sampler without PyTensor's stable forms.
                self._reference = self._interpreter(stabilised=True)
                if not self._compare(positions):
                    raise self._difference_in(_LOG_DENSITY)
        self._is_confirmed = True

    def _difference_in(self, output: int) -> Untraceable:
        subject = "it" if output == _LOG_DENSITY else self._quantity_names[output - 1]
        return Untraceable(f"{subject} was read differently from how PyTensor evaluates it")

    # PyTensor's side.

    @cached_property
    def _reference(self) -> Interpreter:
        return self._interpreter(stabilised=False)

    def _interpreter(self, stabilised: bool) -> Interpreter:
        """Returns the function from the variables' coordinates to each quantity, and then the log density's terms."""
        model = self._coordinates.model
        variables = self._coordinates.variables.values()
        try:
            terms = list(model.logp(sum=False))
            if stabilised:
                terms = list(rewrite_pregrad(terms))
        except Exception as error:
            raise Untraceable(f"PyMC has no density for it ({error})") from error
        aliases, corrections = self._aliases
        quantities = [model[name] for name in self._quantity_names]
        return Interpreter([variable.free for variable in variables], [*quantities, *terms, *corrections], aliases)

    @cached_property
    def _aliases(self) -> tuple[dict[Any, Any], list[Any]]:
        """PyMC's variables as functions of our coordinates, and the terms that turn its Jacobians into ours."""
        model = self._coordinates.model
        aliases = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        terms = []
        for variable in self._coordinates.variables.values():
            rv = variable.rv
            pymc_coordinates = model.rvs_to_values[rv]
            transform = model.rvs_to_transforms[rv]
            parameters = rv.owner.inputs
            aliases[rv] = pymc_coordinates if transform is None else transform.backward(pymc_coordinates, *parameters)
            if variable.chart.matches_pymc:
                aliases[pymc_coordinates] = variable.free
                continue
            # PyMC's coordinates are reached through the value, and its Jacobian is exchanged for the chart's.
            value = rv.type()
            aliases[value] = variable.chart.value
            aliases[pymc_coordinates] = transform.forward(value, *parameters)
            terms += [variable.chart.log_jacobian, -transform.log_jac_det(pymc_coordinates, *parameters)]
        return aliases, terms

    def may_lack_gradient(self, positions: Array) -> bool:
        """Evaluates PyTensor's gradient at as many of these positions as are cheap."""
        inputs = [variable.free for variable in self._coordinates.variables.values()]
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                gradient = Interpreter(inputs, [self._coordinates.model.dlogp()], self._aliases[0])
            except (NotImplementedError, NullTypeGradError):
                return False
            for position in positions.T:
                (values,) = gradient(self._coordinates.split(position))
                if isinstance(values, Untraceable) or not np.isfinite(values).all():
                    return True
                if gradient.calls > _CALLS_FOR_GRADIENT:
                    break
        return False

    def _expected(self, position: Array, watcher: Watcher | None = None) -> _Expected:
        vectors = []
        for result in self._reference(self._coordinates.split(position), watcher):
            if isinstance(result, Undefined):
                result = np.nan
            elif isinstance(result, Untraceable):
                raise result
            vectors.append(np.ravel(result).astype(float))
        quantities = vectors[: len(self._quantity_names)]
        terms = np.concatenate(vectors[len(quantities) :])
        log_density = np.fmax(terms.sum(keepdims=True), -np.inf)
        return _Expected([log_density, *quantities], np.abs(terms).sum() + terms.size)

    # The choice of points.

    def _compare(self, positions: Array) -> bool:
        """Returns whether the two have agreed on any positive density. Raises an error at a real difference."""
        calls_before = self._reference.calls
        log_densities = self._log_density(positions)[0]
        floor = log_densities.min(initial=np.inf, where=np.isfinite(log_densities)) - _NEGLIGIBLE
        # The first point also shows what a point costs.
        agrees_at_first = self._agrees(positions[:, :1], floor)
        widest = max(node.size for node in self._log_density.nodes)
        cost = (1 + self._reference.calls - calls_before) * (1 + widest / _WIDE_OP)

        typical_count = np.clip(int(_CALLS_FOR_TYPICAL / cost), 2, _MOST_POINTS)
        spaced = np.linspace(0, positions.shape[1] - 1, typical_count).astype(int)
        points = positions[:, np.unique(spaced)]
        if not self._is_confirmed:
            points = self._with_probes(points, positions, cost)
        agrees_at_others = self._agrees(points[:, 1:], floor)
        return agrees_at_first or agrees_at_others or self._is_confirmed

    def _with_probes(self, typical: Array, positions: Array, cost: float) -> Array:
        """Returns the typical points followed by points far from the posterior's `positions`."""
        drawn_count = max(int(_CALLS_FOR_DRAWN / cost), 1)
        covering_count = np.clip(int(_CALLS_FOR_COVERING / cost), _FEWEST_COVERING, _MOST_POINTS)
        is_discrete = np.zeros(self._coordinates.size, dtype=bool)
        for variable in self._coordinates.variables.values():
            is_discrete[variable.span] = variable.is_discrete
        draws, _ = self._sampler.joint(probes.candidate_count(self._log_density), self._rng, loops=False)
        pool = probes.candidates(positions, draws, is_discrete, self._rng)

        log_densities = self._log_density(pool)[0]
        first_draws = slice(min(drawn_count, draws.shape[1]))
        impossible = self._rng.permutation(np.flatnonzero(~np.isfinite(log_densities)))[:drawn_count]
        highest = np.argsort(-np.nan_to_num(log_densities, nan=-np.inf))[:1]
        chosen = np.hstack([typical, pool[:, first_draws], pool[:, impossible], pool[:, highest]])
        covering = probes.covering(self._tapes, chosen, pool, is_discrete, covering_count)
        return np.hstack([chosen, pool[:, covering]])

    # The comparison.

    def _agrees(self, points: Array, floor: float) -> bool:
        """Returns whether the two agree on a positive density at any point. Raises an error at a real difference.

        A point whose log density is below `floor` carries no weight in the posterior.
        """
        outputs = [tape(points) for tape in self._tapes]
        outputs[_LOG_DENSITY] = np.fmax(outputs[_LOG_DENSITY], -np.inf)
        has_agreed = False
        for point, position in enumerate(points.T):
            has_agreed |= self._agrees_at(position, [values[:, point] for values in outputs], floor)
        return has_agreed

    def _agrees_at(self, position: Array, actual: list[Array], floor: float) -> bool:
        """Does the same for one position, at which the tapes give the `actual` outputs."""
        expected, scale_of_terms = self._expected(position)
        log_densities = (expected[_LOG_DENSITY][0], actual[_LOG_DENSITY][0])
        is_possible = bool(np.isfinite(log_densities).all())
        is_negligible = max(log_densities) < floor
        # Where the density is zero, the quantities do not matter.
        compared = expected if is_possible else expected[:1]
        has_agreed = False
        for output, values in enumerate(compared):
            if values.shape != actual[output].shape:
                raise self._difference_in(output)
            if output == _LOG_DENSITY:
                scale = scale_of_terms
            else:
                scale = np.abs(values).max(initial=0, where=np.isfinite(values))
            excess = _distances(actual[output], values) - _TOLERANCE * np.nan_to_num(scale, posinf=0)
            if (excess <= 0).all():
                has_agreed |= is_possible and output == _LOG_DENSITY
            elif not self._is_rounding(position, output, values, excess, is_negligible):
                raise self._difference_in(output)
        return has_agreed

    def _is_rounding(self, position: Array, output: int, expected: Array, excess: Array, is_negligible: bool) -> bool:
        """Whether PyTensor's own rounding accounts for a difference that exceeds the tolerance by `excess`."""
        if is_negligible or np.isinf(excess).any():
            saturation = SaturationWatcher()
            self._expected(position, saturation)
            if saturation.is_seen:
                return True
        largest_change: Any = 0.0
        for _ in range(_NOISY_RUNS):
            noisy = self._expected(position, RoundingNoise(self._rng)).outputs[output]
            change = _distances(noisy, expected) if noisy.shape == expected.shape else np.inf
            largest_change = np.maximum(largest_change, change)
            if (excess <= _NOISE_MULTIPLE * largest_change).all():
                return True
        return False


def _distances(a: Array, b: Array) -> Array:
    """Returns |a − b|. A value that is not finite is at distance 0 from its like, and infinitely far from any other."""
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    distances = np.where(np.isfinite(a) & np.isfinite(b), np.abs(a - b), np.inf)
    return np.where(is_same, 0, distances)
