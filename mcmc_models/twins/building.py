"""Makes a target of a twin and its numbers. Each form of a twin is compiled once, and kept for later cases."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorType

from conjcheck.mcmc_models.compile.forward import ForwardSampler
from conjcheck.mcmc_models.compile.program import Program
from conjcheck.mcmc_models.compile.small_matrices import SMALL
from conjcheck.mcmc_models.geometry.transforms import NeutralValues, Whitening
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.target import DISPERSED, Draws, Geometry
from conjcheck.mcmc_models.tensors import with_our_settings
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Twin, TwinModel

# This many whitened starts show how wide the posterior is in natural coordinates.
_TRIAL_STARTS = 16
# Dispersed starts spread over this many times that width.
_OVERDISPERSION = 3


class _CompiledTwin:
    """One form of one twin: the graph that these numbers give, which serves all numbers that fit it."""

    @with_our_settings
    def __init__(self, twin: Twin, numbers: Numbers) -> None:
        self._twin = twin
        self._predictor: tuple[Given, ForwardSampler] | None = None
        self.given = Given(numbers)
        with TwinModel(check_bounds=False, model=None) as model:
            twin.prior(self.given)
            parameters = {rv.name: rv for rv in model.free_RVs}
            distribution = twin.likelihood(self.given, **parameters)
            row_logp = twin.row_logp(self.given, distribution, **parameters)
            pm.Potential("likelihood", (self.given["count"] * row_logp).sum())
        shapes = [(model.rvs_to_transforms[rv].size,) if rv.ndim else () for rv in model.free_RVs]
        is_small = self.given.choose(lambda numbers: np.size(numbers.get("mean", 0)) <= SMALL)
        self.program = Program(model, self.given.data, shapes, small=is_small, holds_data=False)
        self.geometry: Geometry = "whitened" if _whitenings(model) else "natural"

    @with_our_settings
    def predict(self, prior: Numbers, draws: Draws, new: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
        """Draws y at the `new` row once for each draw of the parameters, by giving each draw a copy of that row."""
        parameter_draws = [draws[rv.name] for rv in self.program.model.free_RVs]
        count = len(parameter_draws[0])
        rows = {role: np.repeat([value], count, axis=0) for role, value in new.items()}
        numbers = {**prior, **rows}
        if self._predictor is None:
            self._predictor = self._build_predictor(numbers)
        given, sampler = self._predictor
        return sampler([*parameter_draws, *given.values(numbers)], rng)

    def _build_predictor(self, numbers: Numbers) -> tuple[Given, ForwardSampler]:
        given = Given(numbers)
        # Each parameter gains a leading axis of draws.
        parameters = {rv.name: TensorType("float64", (None,) * (rv.ndim + 1))() for rv in self.program.model.free_RVs}
        with pm.Model(model=None):
            distribution = self._twin.likelihood(given, **parameters)
        return given, ForwardSampler(list(parameters.values()), given.data, distribution)


_compiled_forms: dict[Twin, list[_CompiledTwin]] = {}


def twin_target(twin: Twin, prior: Numbers, columns: Mapping[str, np.ndarray]) -> ModelTarget:
    """Returns the twin for this prior and these rows, compiled only if no earlier case had the same form."""
    rows = _folded(columns) if twin.exchangeable else columns
    numbers = {**prior, **rows}
    compiled = _form_for(twin, numbers)
    return ModelTarget(
        compiled.program,
        compiled.given.values(numbers),
        compiled.given.normalised,
        partial(compiled.predict, prior),
        compiled.geometry,
    )


def _form_for(twin: Twin, numbers: Numbers) -> _CompiledTwin:
    forms = _compiled_forms.setdefault(twin, [])
    for form in forms:
        if form.given.fits(numbers):
            return form
    forms.append(_CompiledTwin(twin, numbers))
    return forms[-1]


def _folded(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Sorts the rows, and merges equal ones by adding their counts. A gradient then costs only the distinct rows."""
    counted_rows = np.flatnonzero(columns["count"])
    table = np.column_stack([values[counted_rows] for role, values in columns.items() if role != "count"])
    order = np.lexsort(table.T[::-1])
    sorted_rows = counted_rows[order]
    differs_from_previous = np.diff(table[order], axis=0, prepend=np.nan).any(axis=1)
    group_starts = np.flatnonzero(differs_from_previous)
    folded = {role: values[sorted_rows[group_starts]] for role, values in columns.items()}
    folded["count"] = np.add.reduceat(columns["count"][sorted_rows], group_starts)
    return folded


def _whitenings(model: pm.Model) -> list[Whitening]:
    return [transform for transform in model.rvs_to_transforms.values() if isinstance(transform, Whitening)]


def in_natural_geometry(twin: ModelTarget) -> ModelTarget:
    """Returns the same compiled twin in the coordinates that a user's model would have, with dispersed starts."""
    neutral_values: NeutralValues = {}
    for whitening in _whitenings(twin.program.model):
        neutral_values |= whitening.neutral_values()
    data = []
    for shared, value in zip(twin.program.data, twin.data, strict=True):
        data.append(neutral_values[shared](value) if shared in neutral_values else np.array(value))
    natural = replace(twin, data=data, geometry="natural", climb=False)
    if not neutral_values:
        return replace(natural, start=twin.centre, spread=DISPERSED)
    # Natural coordinates may be too badly scaled to climb in, so the whitened starts say where the posterior is.
    values = twin.constrain(np.vstack([twin.centre, twin.initial(_TRIAL_STARTS, 0)]), twin.free_names)
    positions = natural.unconstrain(values)
    centre = positions[0]
    spread = np.nan_to_num(_OVERDISPERSION * np.abs(positions[1:] - centre).max(axis=0), posinf=0)
    return replace(natural, start=centre, spread=np.maximum(spread, DISPERSED))
