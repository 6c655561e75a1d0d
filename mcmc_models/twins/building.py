"""A twin with its numbers, as a target."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorType

from conjcheck.mcmc_models.compile.forward import Forward
from conjcheck.mcmc_models.compile.program import Program
from conjcheck.mcmc_models.compile.small_matrices import SMALL
from conjcheck.mcmc_models.geometry.transforms import Whitening
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.target import DISPERSED, Draws, Geometry
from conjcheck.mcmc_models.tensors import with_our_settings
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Twin, TwinModel


def fold(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Equal rows as one, with their counts added: the cost of a gradient is the number of distinct rows."""
    kept = np.flatnonzero(columns["count"])
    table = np.column_stack([values[kept] for role, values in columns.items() if role != "count"])
    order = np.lexsort(table.T[::-1])
    starts = np.flatnonzero(np.diff(table[order], axis=0, prepend=np.nan).any(axis=1))
    counts = np.add.reduceat(columns["count"][kept[order]], starts)
    return {role: values[kept[order[starts]]] for role, values in columns.items()} | {"count": counts}


def _whitenings(model: pm.Model) -> list[Whitening]:
    return [transform for transform in model.rvs_to_transforms.values() if isinstance(transform, Whitening)]


class _Built:
    """One form of one twin."""

    @with_our_settings
    def __init__(self, twin: Twin, numbers: Numbers) -> None:
        self.twin, self.given = twin, Given(numbers)
        self._forward: tuple[Given, Forward] | None = None
        with TwinModel(check_bounds=False, model=None) as model:
            twin.prior(self.given)
            params = {rv.name: rv for rv in model.free_RVs}
            row_logp = twin.row_logp(self.given, twin.likelihood(self.given, **params), **params)
            pm.Potential("likelihood", (self.given["count"] * row_logp).sum())
        shapes = [(model.rvs_to_transforms[rv].size,) if rv.ndim else () for rv in model.free_RVs]
        small = self.given.choose(lambda numbers: np.size(numbers.get("mean", 0)) <= SMALL)
        self.program = Program(model, self.given.data, shapes, small=small, holds_data=False)
        self.geometry: Geometry = "whitened" if _whitenings(model) else "natural"

    @with_our_settings
    def predict(self, prior: Numbers, draws: Draws, new: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
        free = self.program.model.free_RVs
        values = [draws[rv.name] for rv in free]
        numbers = {**prior, **{role: np.repeat([value], len(values[0]), axis=0) for role, value in new.items()}}
        if self._forward is None:
            given, inputs = Given(numbers), {rv.name: TensorType("float64", (None,) * (rv.ndim + 1))() for rv in free}
            with pm.Model(model=None):
                output = self.twin.likelihood(given, **inputs)
            self._forward = given, Forward(list(inputs.values()), given.data, output)
        given, forward = self._forward
        return forward([*values, *given.values(numbers)], rng)


_built: dict[Twin, list[_Built]] = {}


def twin_target(twin: Twin, prior: Numbers, columns: Mapping[str, np.ndarray]) -> ModelTarget:
    """The twin for this prior and these rows, compiled only if no earlier case had the same form."""
    numbers, forms = {**prior, **(fold(columns) if twin.exchangeable else columns)}, _built.setdefault(twin, [])
    built = next((form for form in forms if form.given.fits(numbers)), None)
    if built is None:
        forms.append(built := _Built(twin, numbers))
    return ModelTarget(
        built.program,
        built.given.values(numbers),
        built.given.normalised,
        partial(built.predict, prior),
        built.geometry,
    )


def in_natural_geometry(twin: ModelTarget) -> ModelTarget:
    """The same compiled twin in the coordinates that a user's model would have, with dispersed starts."""
    neutral = {data: make for each in _whitenings(twin.program.model) for data, make in each.unfitted().items()}
    data = [neutral.get(shared, np.array)(value) for shared, value in zip(twin.program.data, twin.data, strict=True)]
    natural = replace(twin, data=data, geometry="natural", climb=False)
    if not neutral:
        return replace(natural, start=twin.centre, spread=DISPERSED)
    # Natural coordinates may be too badly scaled to climb in, so the whitened starts say where the posterior is.
    points = twin.constrain(np.vstack([twin.centre, twin.initial(16, 0)]), twin.free_names)
    centre, *others = natural.unconstrain(points)
    reach = np.nan_to_num(3 * np.abs(others - centre).max(axis=0), posinf=0)
    return replace(natural, start=centre, spread=np.maximum(reach, DISPERSED))
