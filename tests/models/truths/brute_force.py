"""The posterior of a small model from PyMC's own logp on a grid. PyTensor evaluates it, with no compiler.

Each continuous coordinate is cut into panels of Gauss-Legendre nodes, and a panel is halved while the marginal density
on it is far from a polynomial. The error is taken from a second rule of lower order on the same panels.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.polynomial import legendre
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.mode import Mode
from pytensor.graph import FunctionGraph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out

from tests.models.truths.truth import LEVELS

ORDER = 6
MOST_NODES = 250_000
# Panels whose mass is this far below the heaviest, in logs, are merged.
DEPTH = 90


class Table(NamedTuple):
    """One entry. Each of the values has its error beside it."""

    points: np.ndarray
    cdf: np.ndarray
    error: float
    moments: Sequence[float]  # the mean and sd: NaN where not known, infinite where there is none
    moment_errors: Sequence[float] = (0, 0)


class Grid:
    """The log density and every entry of the model, on arrays shaped (discrete state, *continuous axes)."""

    def __init__(self, model: pm.Model, at: Mapping[str, Sequence[float]]) -> None:
        start, shown = model.initial_point(), model.free_RVs + model.deterministics
        outputs = [model.logp(), *model.replace_rvs_by_values(shown)]
        graph = FunctionGraph(outputs=outputs, clone=True, copy_inputs=False)
        in2out(local_check_parameter_to_ninf_switch).rewrite(graph)
        columns, batched, self.edges, ranges = pt.matrix(), {}, [], []
        for value in model.continuous_value_vars:
            first, centre, rv = len(self.edges), start[value.name], model.values_to_rvs[value]
            block = columns[:, first : first + centre.size].reshape((-1, *centre.shape))
            batched[value] = pt.specify_shape(block, (None, *value.type.shape)).astype(value.dtype)
            cuts, transform = np.array(at.get(rv.name, []), float), model.rvs_to_transforms[rv]
            if transform and cuts.size:
                cuts = transform.forward(pt.as_tensor(cuts), *rv.owner.inputs).eval(mode="FAST_COMPILE")
            reach = np.r_[1, 3, 9, 30, 100, 600] if transform else np.r_[1, 3, 9, 30, 100, 10.0 ** np.arange(3, 16)]
            self.edges += [np.unique(np.r_[each - reach, each, each + reach, cuts]) for each in centre.ravel()]
        for value in model.discrete_value_vars:
            like = start[value.name]
            states = product(at.get(value.name, (0, 1)), repeat=like.size)
            ranges.append([np.reshape(state, like.shape).astype(like.dtype) for state in states])
        self.states, self.names, self.ndims = list(product(*ranges)), [v.name for v in shown], [o.ndim for o in outputs]
        outputs = vectorize_graph(graph.outputs, batched) if batched else graph.outputs
        inputs, mode = [columns, *model.discrete_value_vars], Mode("py", None)
        self.function = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore", accept_inplace=True)

    def __call__(self, axes: Sequence[np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        columns = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes)) if axes else np.zeros((1, 0))
        shape, found = (len(self.states), *map(len, axes)), []
        for parts, ndim in zip(
            zip(*(self.function(columns, *s) for s in self.states), strict=True), self.ndims, strict=True
        ):
            own = parts[0].shape[parts[0].ndim - ndim :]
            found.append(
                np.array([np.broadcast_to(p, (len(columns), *own)) for p in parts], float).reshape(shape + own)
            )
        entries = {
            name + (str(list(index)) if index else ""): values[..., *index]
            for name, values in zip(self.names, found[1:], strict=True)
            for index in np.ndindex(values.shape[len(shape) :])
        }
        return np.where(np.isfinite(found[0]), found[0], -np.inf), entries


class Rule:
    """The posterior on the nodes of one order."""

    def __init__(self, grid: Grid, edges: Sequence[np.ndarray], order: int) -> None:
        nodes, weights = legendre.leggauss(order)
        self.grid, self.edges, self.order = grid, edges, order
        self.axes = [(e[:-1, None] + np.diff(e)[:, None] * (1 + nodes) / 2).ravel() for e in edges]
        self.widths = [np.outer(np.diff(e), weights / 2).ravel() for e in edges]
        log_mass, self.entries = grid(self.axes)
        log_mass = log_mass + sum(np.ix_(*map(np.log, self.widths)))
        mass = np.exp(log_mass - log_mass.max())
        self.log_evidence, self.mass = log_mass.max() + np.log(mass.sum()), mass / mass.sum()

    def panels(self, axis: int) -> np.ndarray:
        return np.moveaxis(self.mass, axis + 1, 0).reshape(len(self.axes[axis]), -1).sum(1).reshape(-1, self.order)

    def refined(self, axis: int, most: int) -> np.ndarray:
        panels, edges = self.panels(axis), self.edges[axis]
        series = panels @ legendre.legvander(legendre.leggauss(self.order)[0], self.order - 1)
        mass, widths, degrees = series[:, 0], np.diff(edges), np.arange(self.order)
        # A jump can lie between a panel's last node and its end. Then the two polynomials that meet there differ.
        left, right = (series @ ((2 * degrees + 1) * side**degrees) / widths for side in (-1, 1))
        steps = np.abs(left[1:] - right[:-1])
        roughness = np.abs(series[:, -2:]).sum(1) + np.maximum(np.r_[0, steps], np.r_[steps, 0]) * widths / 100
        live = np.convolve(mass > np.exp(-DEPTH), np.ones(3), "same") > 0
        kept = edges[np.r_[True, live[1:] | live[:-1], True]]
        worst = np.argsort(-roughness)[: max(most + 1 - len(kept), 0)]
        worst = worst[roughness[worst] > max(3e-7, roughness.max() / 300)]
        return np.unique(np.r_[kept, (edges[worst] + edges[worst + 1]) / 2])

    def moments(self, name: str) -> np.ndarray:
        mass, values = self.mass[self.mass > 0], self.entries[name][self.mass > 0]
        mean, light = mass @ values, mass < 1e-18
        sums = [mass * np.abs(values - values[mass.argmax()]) ** power for power in (1, 2)]
        is_settled = [np.isfinite(terms.sum()) and terms[light].sum() <= 1e-5 * terms.sum() for terms in sums]
        return np.where(is_settled, [mean, np.sqrt(mass @ (values - mean) ** 2)], np.nan)

    def at_edges(self, name: str) -> tuple[np.ndarray, np.ndarray] | None:
        """Points and the CDF at them, if the entry is a strictly monotone function of one coordinate."""
        values, top = self.entries[name], np.unravel_index(self.mass.argmax(), self.mass.shape)
        for axis in range(len(self.axes)):
            line = values[tuple(slice(None) if i == axis + 1 else slice(j, j + 1) for i, j in enumerate(top))]
            if not np.all((values == line) | (self.mass == 0)):
                continue
            below = np.r_[0, self.panels(axis).sum(1).cumsum()]
            inner = (below > 1e-6) & (below < 1 - 1e-6)
            steps = np.sign(np.diff(line.ravel()[self.panels(axis).ravel() > 1e-12]))
            if abs(steps.sum()) == len(steps) > 0:
                axes = [self.edges[i] if i == axis else a[[top[i + 1]]] for i, a in enumerate(self.axes)]
                points = self.grid(axes)[1][name][top[0]].ravel()
                return points[inner], (below if steps[0] > 0 else 1 - below)[inner]
        return None

    def points(self, name: str) -> np.ndarray:
        """Near the quantiles, and between the values that the nodes take, so that none is on an atom."""
        values, at = np.unique(self.entries[name][self.mass > 1e-14], return_inverse=True)
        below = np.bincount(at, self.mass[self.mass > 1e-14]).cumsum()
        distinct = np.flatnonzero(np.diff(values) > 1e-9 * np.abs(values[1:]))
        if not distinct.size:
            return values[0] + np.array([-1e-6, 1e-6]) * (1 + abs(values[0]))
        chosen = distinct if len(distinct) < 200 else distinct[np.searchsorted(below[distinct[:-1]], LEVELS)]
        return (values[chosen] + values[chosen + 1]) / 2

    def cdf(self, name: str, points: np.ndarray) -> np.ndarray:
        """Each node's mass is spread over the values that the entry takes in its cell, along the steepest axis."""
        values, live = self.entries[name], self.mass > 1e-16
        best, low, span = 0.0, values[live], np.zeros(live.sum())
        for axis, (nodes, widths) in enumerate(zip(self.axes, self.widths, strict=True)):
            along = [-1 if i == axis + 1 else 1 for i in range(values.ndim)]
            slopes = np.diff(values, axis=axis + 1) / np.diff(nodes).reshape(along)
            before, after = (np.insert(slopes, end, 0, axis + 1) for end in (0, len(nodes) - 1))
            # No slope beside a jump or a plateau, whose mass is an atom.
            slope = np.where(np.sign(before) * np.sign(after) > 0, (before + after) / 2, 0)
            centres = np.tile(np.cumsum(w := legendre.leggauss(self.order)[1]) / w - 0.5, len(nodes) // self.order)
            offset = np.repeat(self.edges[axis][:-1], self.order) + centres * widths - nodes
            spread = np.nan_to_num(np.abs(slope * widths.reshape(along))[live])
            if (size := self.mass[live] @ np.sqrt(spread)) > best:
                best, span = size, spread
                low = (values + np.nan_to_num(slope * offset.reshape(along)))[live] - span / 2
        return np.array(
            [self.mass[live] @ np.where(span > 0, np.clip((x - low) / span, 0, 1), low <= x) for x in points]
        )


def brute_force(model: pm.Model, at: Mapping[str, Sequence[float]]) -> tuple[dict[str, Table], float, float]:
    """Each entry's table, the log evidence, and the error of that."""
    grid = Grid(model, at)
    edges = grid.edges
    order = ORDER if len(edges) < 3 else ORDER - 2
    most = min(int((MOST_NODES / len(grid.states)) ** (1 / max(len(edges), 1)) / order), 600)
    for _ in range(60):
        rule = Rule(grid, edges, order)
        edges = [rule.refined(axis, max(most, 20)) for axis in range(len(edges))]
        if all(np.array_equal(old, new) for old, new in zip(rule.edges, edges, strict=True)):
            break
    if len(edges) == 1 and model.deterministics:
        pieces = max(1, 4 * most // len(edges[0]))
        edges = [np.unique(np.linspace(edges[0][:-1], edges[0][1:], pieces + 1))]
        rule = Rule(grid, edges, order)
    fine, tables = Rule(grid, edges, order + 1), {}
    for name in fine.entries:
        found, rough = fine.at_edges(name), rule.at_edges(name)
        if found and rough and len(found[0]) == len(rough[0]):
            (points, cdf), other, doubt = found, rough[1], 3
        else:
            # These converge only as the square of the spacing, which differs little between the two rules.
            points, doubt = fine.points(name), 6
            cdf, other = fine.cdf(name, points), rule.cdf(name, points)
        moments = fine.moments(name)
        error = doubt * np.abs(cdf - other).max() + 1e-9
        tables[name] = Table(points, cdf, error, moments, 3 * np.abs(moments - rule.moments(name)))
    return tables, fine.log_evidence, 3 * abs(fine.log_evidence - rule.log_evidence) + 1e-9
