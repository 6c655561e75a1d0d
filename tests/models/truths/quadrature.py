"""Tensor quadrature over a few parameters, refined until it stops changing.

Each parameter gets a grid of its own in which it varies along the first axis alone. Its CDF is the integral of the
sinc interpolant of that axis's sums, which converges geometrically, as the trapezoid rule does on the other axes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize, special

from tests.models.truths.truth import MANY_LEVELS, Marginal, Truth, mixture, settled_moments

DROP = 25.0  # nodes whose log weight is this far below the peak are left out
STRETCH = 3.0
CHUNK = 4000


def total(*terms: np.ndarray) -> np.ndarray:
    """Log terms, each summed over its last axis, as a column."""
    return sum(np.sum(term, axis=-1, keepdims=True) for term in terms)


def _constrain(u: np.ndarray, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """The value, and the log Jacobian."""
    if np.isinf(low):
        return u, 0 * u
    if np.isinf(high):
        return low + np.exp(u), u
    return low + (high - low) * special.expit(u), np.log(high - low) + special.log_expit(u) + special.log_expit(-u)


def _free(x: np.ndarray, low: float, high: float) -> np.ndarray:
    if np.isinf(low):
        return x
    return np.log(x - low) if np.isinf(high) else special.logit((x - low) / (high - low))


@dataclass
class _Density:
    likelihood: Callable[..., Any]
    priors: Sequence[Any]

    def given(self, u: np.ndarray) -> tuple[np.ndarray, Mapping[str, Any]]:
        """The log density with a column for each discrete state, and the conditional distributions."""
        values, jacobians = zip(*(_constrain(u[:, [i]], *p.support()) for i, p in enumerate(self.priors)), strict=True)
        found = self.likelihood(*values)
        log, conditionals = found if isinstance(found, tuple) else (found, {})
        log = log + sum(jacobians) + sum(p.logpdf(x) for p, x in zip(self.priors, values, strict=True))
        return np.where(np.isfinite(log), log, -np.inf), conditionals

    def __call__(self, u: np.ndarray) -> np.ndarray:
        logs = [self.given(u[start : start + CHUNK])[0] for start in range(0, len(u), CHUNK)]
        return special.logsumexp(np.concatenate(logs), axis=1)


def _frame(density: _Density, start: Sequence[float] | None) -> tuple[np.ndarray, np.ndarray]:
    """The mode, and a covariance from the curvature over about one sd."""
    rng, d = np.random.default_rng(0), len(density.priors)
    tried = [p.rvs(300, rng) for p in density.priors] if start is None else np.array(start, float)[:, None]
    u = np.column_stack([_free(x, *p.support()) for x, p in zip(tried, density.priors, strict=True)])
    mode, root, eye = u[np.argmax(density(u))], np.eye(d), np.eye(d)

    def slope(v: np.ndarray) -> tuple[float, np.ndarray]:
        log = density(mode + (v + 1e-5 * np.vstack([0 * v, eye, -eye])) @ root.T)
        return -log[0], (log[d + 1 :] - log[1 : d + 1]) / 2e-5

    corners = np.array([a * eye[:, None] + b * eye for a, b in ((1, 1), (1, -1), (-1, 1), (-1, -1))]).reshape(-1, d)
    for width in (1e-3, 0.03, 0.3):
        mode = mode + root @ optimize.minimize(slope, np.zeros(d), jac=True, options={"gtol": 1e-3}).x
        bend = np.tensordot([-1, 1, 1, -1], density(mode + width * corners @ root.T).reshape(4, d, d), 1)
        curvatures, directions = np.linalg.eigh(bend / (4 * width**2))
        root = root @ directions / np.sqrt(np.abs(curvatures))
    return mode, root @ root.T


@dataclass
class _Grid:
    density: _Density
    mode: np.ndarray
    root: np.ndarray
    first: int
    ticks: list[np.ndarray]
    log: np.ndarray | None = None  # exact where it matters, and interpolated elsewhere

    def at(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chosen nodes, and the logs of their volumes in the sinh-stretched coordinates."""
        t = np.column_stack([ticks[index] for ticks, index in zip(self.ticks, np.nonzero(chosen), strict=True)])
        return self.mode + STRETCH * np.sinh(t / STRETCH) @ self.root.T, np.log(np.cosh(t / STRETCH)).sum(axis=1)

    def fill(self, guess: np.ndarray) -> None:
        """NaN is unknown."""
        chosen = ~(guess < np.nanmax(guess, initial=-np.inf) - DROP)
        u, volume = self.at(chosen)
        guess[chosen] = self.density(u) + volume
        self.log = np.maximum(guess, guess.max() - 2 * DROP)

    def cover(self) -> None:
        """Widens the box until nothing is left on its faces."""
        while True:
            self.fill(np.full([len(ticks) for ticks in self.ticks], np.nan))
            heavy = self.log > self.log.max() - DROP
            open_ends = [[heavy.take(end, axis).any() for end in (0, -1)] for axis in range(heavy.ndim)]
            if not np.any(open_ends):
                return
            for axis, (low, high) in enumerate(open_ends):
                ticks = self.ticks[axis]
                step = ticks[1] - ticks[0]
                more = int(np.ceil(3 / step))
                self.ticks[axis] = ticks[0] + step * np.arange(-more * low, len(ticks) + more * high)
            if max(np.abs(ticks).max() for ticks in self.ticks) > 60:
                raise ArithmeticError("the posterior does not fall away")

    def refine(self, by: float) -> None:
        guess, heavy = self.log, self.log > self.log.max() - DROP
        for axis, old in enumerate(self.ticks):
            used = np.unique(np.nonzero(heavy)[axis])
            low, high = old[max(used[0] - 1, 0)], old[min(used[-1] + 1, len(old) - 1)]
            new = self.ticks[axis] = np.arange(low, high + 1e-9, (old[1] - old[0]) / by)
            weights = np.array([np.interp(new, old, row) for row in np.eye(len(old))])
            guess = np.moveaxis(np.tensordot(guess, weights, (axis, 0)), -1, axis)
        self.fill(guess)

    def answer(self, name: str, conditionals: bool, states: Mapping[str, np.ndarray]) -> Truth:
        peak, heavy = self.log.max(), self.log > self.log.max() - DROP
        sums = np.exp(self.log - peak, where=heavy, out=np.zeros(heavy.shape)).reshape(len(heavy), -1).sum(axis=1)
        log_sum, steps = peak + np.log(sums.sum()), [ticks[1] - ticks[0] for ticks in self.ticks]
        marginals = {} if name.startswith("_") else {name: self._first_marginal(sums / sums.sum())}
        if conditionals:
            u, volume = self.at(heavy)
            chunks = []
            for start in range(0, len(u), CHUNK):
                log, given = self.density.given(u[start : start + CHUNK])
                chunks.append((np.exp(log + volume[start : start + CHUNK, None] - log_sum), given))
            marginals |= mixtures(chunks, states)
        return Truth(marginals, log_sum + np.log(steps).sum() + np.linalg.slogdet(self.root)[1])

    def _first_marginal(self, mass: np.ndarray) -> Marginal:
        ticks, support = self.ticks[0], self.density.priors[self.first].support()
        centre, scale, step = self.mode[self.first], STRETCH * self.root[self.first, 0], ticks[1] - ticks[0]

        def value(t: np.ndarray) -> np.ndarray:
            return _constrain(centre + scale * np.sinh(t / STRETCH), *support)[0]

        def cdf(x: np.ndarray) -> np.ndarray:
            t = STRETCH * np.arcsinh((_free(np.clip(x, *support), *support) - centre) / scale)
            return 0.5 + special.sici(np.pi * (t[:, None] - ticks) / step)[0] @ mass / np.pi

        x, used = value(ticks[mass > 0]), mass[mass > 0]
        moments = settled_moments(used @ x, used * (x - used @ x) ** 2, used)
        return Marginal(cdf, value(np.interp(MANY_LEVELS, np.cumsum(mass) - mass / 2, ticks)), *moments)


def mixtures(chunks: Sequence[tuple[np.ndarray, Mapping[str, Any]]], states: Mapping[str, np.ndarray]) -> dict:
    marginals = {name: mixture([(weights, given[name]) for weights, given in chunks]) for name in chunks[0][1]}
    mass = sum(weights.sum(axis=0) for weights, _ in chunks)
    for name, values in states.items():
        mean = mass @ values
        sd = np.sqrt(mass @ (values - mean) ** 2)
        marginals[name] = Marginal(lambda x, v=values: (v <= x[:, None]) @ mass, np.unique(values), mean, sd)
    return marginals


def enumerated(log: np.ndarray, conditionals: Mapping[str, Any], states: Mapping[str, np.ndarray]) -> Truth:
    """With nothing to integrate: the log joint probability of each discrete state, or of the only one."""
    log_evidence = special.logsumexp(log)
    return Truth(mixtures([(np.exp(np.atleast_2d(log) - log_evidence), conditionals)], states), log_evidence)


@np.errstate(all="ignore")
def integrate(
    likelihood: Callable[..., Any],
    priors: Mapping[str, Any],
    *,
    start: Sequence[float] | None = None,
    sds: Sequence[float] | None = None,
    states: Mapping[str, np.ndarray] | None = None,
) -> Truth:
    """The posterior of parameters with independent priors, given by name. A name like "_z" gets no marginal.

    `likelihood` takes a column for each parameter. It returns a column of logs, or one for each of the `states`, and
    may add the distributions of other quantities given these. With `sds`, the grid is laid around `start` at that
    scale, unbounded, and not around the mode: that is for posteriors with several modes.
    """
    density, d = _Density(likelihood, list(priors.values())), len(priors)
    if sds is None:
        mode, cov = _frame(density, start)
    else:
        mode = np.array([_free(x, *p.support()) for x, p in zip(start, density.priors, strict=True)], float)
        cov = np.diag(np.square(sds))
    step, by = {1: (0.3, 2), 2: (0.6, 1.5), 3: (0.9, 1.35)}.get(d, (1.4, 1.3))
    parts = []
    for first, name in enumerate(priors):
        if name.startswith("_") and first:
            continue
        order = np.roll(np.arange(d), -first)
        root = np.linalg.cholesky(cov[np.ix_(order, order)])[np.argsort(order)]
        grid = _Grid(density, mode, root, first, [np.arange(-7, 7.1, step / (1 if i else 2)) for i in range(d)])
        grid.cover()
        conditionals = not first and bool(states or density.given(mode[None])[1])
        parts.append(_converged(grid, by, name, conditionals, states or {}))
    disagreement = np.ptp([part.log_evidence for part in parts])
    marginals = {name: marginal for part in parts for name, marginal in part.marginals.items()}
    return Truth(marginals, parts[0].log_evidence, max(disagreement, *(part.error for part in parts)))


def _converged(grid: _Grid, by: float, name: str, conditionals: bool, states: Mapping[str, np.ndarray]) -> Truth:
    """The error is the last change, which is that of the pass before the one returned."""
    enough = 1e-7 if len(grid.ticks) < 3 else 1e-6
    before, change = grid.answer(name, conditionals, states), np.inf
    while not change < enough:
        if grid.log.size * by**grid.log.ndim > 6e7 or len(grid.ticks[0]) > 4000:
            raise ArithmeticError(f"the grid for {name} still changes by {change:.1e}")
        grid.refine(by)
        after = grid.answer(name, conditionals, states)
        change = abs(after.log_evidence - before.log_evidence)
        for key, marginal in after.marginals.items():
            if change < enough:
                change = max(change, np.abs(marginal.cdf(marginal.points) - before[key].cdf(marginal.points)).max())
        before = after
    return replace(after, error=max(change, 1e-8))
