"""Differential testing (McKeeman, 1998) of a tape against `Model.logp`, as PyTensor's own Python evaluates it.

They are compared at the posterior's positions, at prior draws, where the tape gives no density, in the discrete
states, and on each side of each switch. A difference is forgiven only where rounding accounts for it.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from pymc.pytensorf import rewrite_pregrad

from conjcheck.mcmc_models.compile.ancestral import AncestralSampler
from conjcheck.mcmc_models.compile.coordinates import Coordinates
from conjcheck.mcmc_models.compile.quantities import Quantity
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter, Watcher
from conjcheck.mcmc_models.compile.tape.nodes import Array, Undefined, Untraceable
from conjcheck.mcmc_models.compile.witness import probes
from conjcheck.mcmc_models.compile.witness.rounding import Noise, Saturation

# Of the size of a result's parts. PyTensor works out some constants in single precision.
_TOLERANCE = 1e-6
# The ops that PyTensor may run for each kind of point, at about 10 µs each, and bounds on the points that this buys.
_CALLS_TYPICAL, _CALLS_DRAWN, _CALLS_COVERING = 400, 300, 4_000
_FEWEST_COVERING, _MOST_POINTS = 3, 64
# An op on this many numbers costs as much again.
_WIDE = 3_000
# The runs with noise, and how many times their spread a difference may be.
_NOISY_RUNS, _SPREADS = 3, 5
# A log density this far below the posterior's carries no weight there.
_NEGLIGIBLE = 20.0


class Witness:
    def __init__(
        self, coordinates: Coordinates, sampler: AncestralSampler, density: Function, quantities: Sequence[Quantity]
    ) -> None:
        self._coordinates, self._sampler = coordinates, sampler
        self._functions = [density, *(quantity.value for quantity in quantities)]
        self._names = ["it", *(quantity.name for quantity in quantities)]
        self._authority: Interpreter | None = None
        self._is_confirmed, self._rng = False, np.random.default_rng(0)

    def confirm(self, positions: Array) -> None:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            self._authority = self._authority or self._interpreter(stabilised=False)
            if not self._compare(positions):
                # Rounding spoilt every point, as it would for a sampler without PyTensor's stable forms.
                self._authority = self._interpreter(stabilised=True)
                if not self._compare(positions):
                    raise self._different(0)
        self._is_confirmed = True

    def _different(self, k: int) -> Untraceable:
        return Untraceable(f"{self._names[k]} was read differently from how PyTensor evaluates it")

    def _interpreter(self, stabilised: bool) -> Interpreter:
        """From the coordinates to each quantity, and then to the parts of the log density."""
        model, variables = self._coordinates.model, self._coordinates.variables.values()
        try:
            parts = list(model.logp(sum=False))
            parts = list(rewrite_pregrad(parts)) if stabilised else parts
        except Exception as error:
            raise Untraceable(f"PyMC has no density for it ({error})") from error
        aliases = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        for rv, free, _, _, chart in variables:
            value, transform, parameters = model.rvs_to_values[rv], model.rvs_to_transforms[rv], rv.owner.inputs
            aliases[rv] = value if transform is None else transform.backward(value, *parameters)
            aliases[value] = free
            if not chart.is_pymcs:
                aliases[blank := rv.type()] = chart.value
                aliases[value] = transform.forward(blank, *parameters)
                parts += [chart.log_jacobian, -transform.log_jac_det(value, *parameters)]
        outputs = [*(model[name] for name in self._names[1:]), *parts]
        return Interpreter([variable.free for variable in variables], outputs, aliases)

    def _compare(self, positions: Array) -> bool:
        """Raises an error at a real difference. Otherwise: whether the two have agreed on any positive density."""
        assert self._authority
        densities = self._functions[0](positions)[0]
        floor = densities.min(initial=np.inf, where=np.isfinite(densities)) - _NEGLIGIBLE
        before = self._authority.calls
        agreed = self._agrees(positions[:, :1], floor)
        calls = (1 + self._authority.calls - before) * (1 + max(n.size for n in self._functions[0].nodes) / _WIDE)
        typical, drawn, covering = (int(each / calls) for each in (_CALLS_TYPICAL, _CALLS_DRAWN, _CALLS_COVERING))
        spaced = np.unique(np.linspace(0, positions.shape[1] - 1, np.clip(typical, 2, _MOST_POINTS)).astype(int))
        points = positions[:, spaced]
        if not self._is_confirmed:
            points = self._probes(positions, points, max(drawn, 1), np.clip(covering, _FEWEST_COVERING, _MOST_POINTS))
        return self._agrees(points[:, 1:], floor) or agreed or self._is_confirmed

    def _probes(self, positions: Array, typical: Array, drawn: int, covering: int) -> Array:
        is_discrete = np.zeros(self._coordinates.size, dtype=bool)
        for variable in self._coordinates.variables.values():
            is_discrete[variable.span] = variable.is_discrete
        draws, _ = self._sampler.joint(probes.count(self._functions[0]), self._rng, loops=False)
        pool = probes.candidates(positions, draws, is_discrete, self._rng)
        heights = self._functions[0](pool)[0]
        impossible = self._rng.permutation(np.flatnonzero(~np.isfinite(heights)))[:drawn]
        highest = np.argsort(-np.nan_to_num(heights, nan=-np.inf))[:1]
        seen = np.hstack([typical, pool[:, : min(drawn, draws.shape[1])], pool[:, impossible], pool[:, highest]])
        return np.hstack([seen, pool[:, probes.covering(self._functions, seen, pool, is_discrete, covering)]])

    def _expected(self, position: Array, watcher: Watcher | None = None) -> tuple[list[Array], float]:
        """The log density (-inf where it is undefined) and each quantity; and the size of the density's parts."""
        assert self._authority
        found = self._authority(self._coordinates.given(position), watcher)
        for each in found:
            if isinstance(each, Untraceable) and not isinstance(each, Undefined):
                raise each
        values = [np.ravel(np.nan if isinstance(each, Undefined) else each).astype(float) for each in found]
        parts = np.concatenate(values[len(self._names) - 1 :])
        total = np.fmax(parts.sum(keepdims=True), -np.inf)
        return [total, *values[: len(self._names) - 1]], np.abs(parts).sum() + parts.size

    def _agrees(self, points: Array, floor: float) -> bool:
        found, agreed = [function(points) for function in self._functions], False
        found[0] = np.fmax(found[0], -np.inf)
        for j, position in enumerate(points.T):
            expected, size = self._expected(position)
            is_possible = np.isfinite(expected[0][0]) and np.isfinite(found[0][0, j])
            for k, wanted in enumerate(expected if is_possible else expected[:1]):
                scale = np.abs(wanted).max(initial=0, where=np.isfinite(wanted)) if k else size
                if wanted.shape != found[k][:, j].shape:
                    raise self._different(k)
                excess = _gaps(found[k][:, j], wanted) - _TOLERANCE * np.nan_to_num(scale, posinf=0)
                if (excess <= 0).all():
                    agreed |= is_possible and not k
                    continue
                is_remote = max(expected[0][0], found[0][0, j]) < floor
                if not self._is_rounding(position, k, wanted, excess, is_remote):
                    raise self._different(k)
        return agreed

    def _is_rounding(self, position: Array, k: int, wanted: Array, excess: Array, is_remote: bool) -> bool:
        if is_remote or np.isinf(excess).any():
            saturation = Saturation()
            self._expected(position, saturation)
            if saturation.is_seen:
                return True
        spread: Any = 0.0
        for _ in range(_NOISY_RUNS):
            noisy = self._expected(position, Noise(self._rng))[0][k]
            spread = np.maximum(spread, _gaps(noisy, wanted) if noisy.shape == wanted.shape else np.inf)
            if (excess <= _SPREADS * spread).all():
                return True
        return False


def _gaps(a: Array, b: Array) -> Array:
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(is_same, 0, np.where(np.isfinite(a) & np.isfinite(b), np.abs(a - b), np.inf))
