"""The posterior as rows arrive."""

from itertools import islice, pairwise

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import describe
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.plots import LineFrame, Sequential

_STEPS = 40
_GRID = 48
_LINES = 8
# A posterior this many times narrower than its window could hardly be seen in it.
_MOST_SHRUNK = 40


def _first(update: Update, size: int) -> Model:
    return update.prior.posterior(update.rows.take(slice(size)))


def learning_path(update: Update, rng: np.random.Generator) -> Sequential:
    total, model = len(update.rows), update.prior
    names = list(islice(update.posterior.marginals, curves.MOST_PLOTTED))
    path = Sequential(
        sizes=[], parameters={name: {k: [] for k in ("mean", "map", "mle", "lower", "upper")} for name in names}
    )
    cuts = np.unique(np.r_[0, np.geomspace(1, max(total, 1), _STEPS).round().clip(max=total)]).astype(int)
    for start, end in pairwise([0, *cuts]):
        model, seen = model.posterior(update.rows.take(slice(start, end))), update.rows.take(slice(end))
        if model.improper_because():
            continue
        estimates = {"map": model.map(), "mle": model.named(update.prior.estimate(seen))}
        path.sizes.append(seen.n)
        for name in names:
            row = describe(model.marginals[name]) | {key: values[name] for key, values in estimates.items()}
            for key, series in path.parameters[name].items():
                series.append(row[key])
    stages = sorted({min(size, total) for size in (0, 1, 2, total)})
    weights, firsts = update.posterior.variables[0], {f"after {size} rows": _first(update, size) for size in stages}
    clouds = {title: ClosedForm(first) for title, first in firsts.items() if not first.improper_because()}
    path.simplex = curves.simplex(weights, clouds, rng)
    if "x" in model.roles and weights.shape == (2,) and update.rows["x"].shape[1] == 1 and total:
        path.weights, path.frames = list(weights.entries), _line_frames(update, stages, rng)
    return Sequential.model_validate(path.model_dump())


def _relative(log_density: Array) -> list[list[float]]:
    return np.exp(log_density - log_density.max()).round(3).tolist()


def _grid(box: Array) -> Array:
    """The centres of equal cells."""
    return np.stack(np.meshgrid(*(np.linspace(low, high, 2 * _GRID + 1)[1::2] for low, high in box)), axis=-1)


def _box(model: Model) -> Array | None:
    """Nearly all of each weight's distribution."""
    if model.improper_because():
        return None
    ends = np.array([model.marginals[name].ppf([0.16, 0.84]) for name in model.variables[0].entries])
    box = ends.mean(axis=1, keepdims=True) + np.diff(ends) * [-1.75, 1.75]
    return box if (np.abs(box) < 1e100).all() else None


def _line_frames(update: Update, stages: list[int], rng: np.random.Generator) -> list[LineFrame]:
    """Stages share a window, which shows the posterior shrink, for as long as it can be seen there."""
    boxes = {size: _box(_first(update, size)) for size in stages}
    frames, waiting = [], list(stages)
    while waiting:
        window, sharing = None, []
        for size in waiting:
            if (box := boxes[size]) is not None:
                if window is not None and (np.diff(window) > _MOST_SHRUNK * np.diff(box)).any():
                    break
                window = box if window is None else np.sort(np.c_[window, box])[:, [0, -1]]
            sharing.append(size)
        frames += [_line_frame(update, size, window, boxes[size], rng) for size in sharing if window is not None]
        waiting = waiting[len(sharing) :]
    return frames


def _line_frame(update: Update, size: int, window: Array, box: Array | None, rng: np.random.Generator) -> LineFrame:
    model, weights = _first(update, size), update.posterior.variables[0]
    x = np.linspace(update.rows["x"].min(), update.rows["x"].max(), 30)
    frame = LineFrame(
        n=size, likelihood=None, posterior=None, extent=window.ravel().tolist(), x=x.tolist(), lines=[], points=[]
    )
    if size:
        # Any other parameter is held at its final mode.
        params = {**update.posterior.mode().values, weights.name: _grid(window)}
        frame.likelihood = _relative(update.prior.log_likelihood(params, update.rows.take(slice(size - 1, size))))
        shown = update.rows.take(slice(0, size, max(1, size // 200)))
        frame.points = np.column_stack([shown["x"], shown.y]).tolist()
    if box is not None:
        frame.posterior_extent = box.ravel().tolist()
        frame.posterior = _relative(model.marginal(weights.name).logpdf(_grid(box)))
        design = model.design(x[:, None])  # type: ignore[attr-defined]
        frame.lines = (model.sample(_LINES, rng)[weights.name] @ design.T).tolist()
    return frame
