"""The numbers behind the figures of a conjugate posterior as its rows arrive.

Every model has a path of estimates. Three probabilities also have clouds on a simplex, and a straight line has frames
that show the likelihood and the posterior of its two weights. A box is shaped (weight, end): a range for each weight.
"""

from itertools import islice, pairwise

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import describe
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.plots import LineFrame, Sequential

# The most sizes at which the path is computed. They are evenly spaced in the logarithm.
_STEPS = 40
_STATISTICS = ("mean", "map", "mle", "lower", "upper")
# The cells along each side of a frame's grid.
_GRID = 48
# The lines that a frame draws from its posterior.
_LINES = 8
# The values of x at which those are evaluated.
_LINE_POINTS = 30
# A frame's rows are thinned once it has twice as many as this.
_SHOWN_ROWS = 200
# A posterior this many times narrower than its window could hardly be seen in it.
_MOST_SHRUNK = 40


def learning_path(update: Update, rng: np.random.Generator) -> Sequential:
    path = _estimates_by_size(update)
    row_count = len(update.rows)
    stages = sorted({min(size, row_count) for size in (0, 1, 2, row_count)})
    first_variable = update.posterior.variables[0]

    clouds = {}
    for size in stages:
        posterior = _posterior_after(update, size)
        if not posterior.improper_because():
            clouds[f"after {size} rows"] = ClosedForm(posterior)
    path.simplex = curves.simplex(first_variable, clouds, rng)

    is_line = "x" in update.prior.roles and first_variable.shape == (2,) and update.rows["x"].shape[1] == 1
    if is_line and row_count:
        path.weights = list(first_variable.entries)
        path.frames = _line_frames(update, stages, rng)
    # Validation turns each number that is not finite into None.
    return Sequential.model_validate(path.model_dump())


def _posterior_after(update: Update, size: int) -> Model:
    return update.prior.posterior(update.rows.take(slice(size)))


def _estimates_by_size(update: Update) -> Sequential:
    """The estimates and the 95% interval of the first few parameters, at each size with a proper posterior."""
    row_count = len(update.rows)
    names = list(islice(update.posterior.marginals, curves.MOST_PLOTTED))
    path = Sequential(sizes=[], parameters={name: {statistic: [] for statistic in _STATISTICS} for name in names})
    spaced = np.geomspace(1, max(row_count, 1), _STEPS).round().clip(max=row_count)
    sizes = np.unique(np.r_[0, spaced]).astype(int)

    posterior = update.prior
    for start, end in pairwise([0, *sizes]):
        posterior = posterior.posterior(update.rows.take(slice(start, end)))
        if posterior.improper_because():
            continue
        rows_so_far = update.rows.take(slice(end))
        modes = posterior.map()
        maximum_likelihood = posterior.named(update.prior.estimate(rows_so_far))
        path.sizes.append(rows_so_far.n)
        for name in names:
            summary = describe(posterior.marginals[name]) | {"map": modes[name], "mle": maximum_likelihood[name]}
            for statistic, series in path.parameters[name].items():
                series.append(summary[statistic])
    return path


def _line_frames(update: Update, stages: list[int], rng: np.random.Generator) -> list[LineFrame]:
    """A frame for each stage. Stages share a window, which shows the posterior shrink, while it can be seen there."""
    boxes = {size: _box(_posterior_after(update, size)) for size in stages}
    frames = []
    remaining = stages
    while remaining:
        window, stage_count = _shared_window([boxes[size] for size in remaining])
        if window is not None:
            frames += [_line_frame(update, size, window, boxes[size], rng) for size in remaining[:stage_count]]
        remaining = remaining[stage_count:]
    return frames


def _box(posterior: Model) -> Array | None:
    """About 3.5 sds on either side of each weight's centre. None if the posterior is improper, or too wide to draw."""
    if posterior.improper_because():
        return None
    quantiles = np.array([posterior.marginals[name].ppf([0.16, 0.84]) for name in posterior.variables[0].entries])
    box = quantiles.mean(axis=1, keepdims=True) + np.diff(quantiles) * [-1.75, 1.75]
    return box if (np.abs(box) < 1e100).all() else None


def _shared_window(boxes: list[Array | None]) -> tuple[Array | None, int]:
    """A window that covers the first boxes, up to one that would be too small to see in it; and their number."""
    window = None
    for count, box in enumerate(boxes):
        if box is None:
            continue
        if window is None:
            window = box
        elif (np.diff(window) > _MOST_SHRUNK * np.diff(box)).any():
            return window, count
        else:
            window = np.sort(np.c_[window, box])[:, [0, -1]]
    return window, len(boxes)


def _line_frame(update: Update, size: int, window: Array, box: Array | None, rng: np.random.Generator) -> LineFrame:
    """The frame after `size` rows: the last row's likelihood over the window, and the posterior over its own box."""
    weights = update.posterior.variables[0].name
    x = np.linspace(update.rows["x"].min(), update.rows["x"].max(), _LINE_POINTS)
    frame = LineFrame(
        n=size, likelihood=None, posterior=None, extent=window.ravel().tolist(), x=x.tolist(), lines=[], points=[]
    )
    if size:
        # Any other parameter is held at its final mode.
        params = {**update.posterior.mode().values, weights: _grid(window)}
        last_row = update.rows.take(slice(size - 1, size))
        frame.likelihood = _relative_density(update.prior.log_likelihood(params, last_row))
        shown = update.rows.take(slice(0, size, max(1, size // _SHOWN_ROWS)))
        frame.points = np.column_stack([shown["x"], shown.y]).tolist()
    if box is not None:
        posterior = _posterior_after(update, size)
        frame.posterior_extent = box.ravel().tolist()
        frame.posterior = _relative_density(posterior.marginal(weights).logpdf(_grid(box)))
        design = posterior.design(x[:, None])  # type: ignore[attr-defined]
        frame.lines = (posterior.sample(_LINES, rng)[weights] @ design.T).tolist()
    return frame


def _grid(box: Array) -> Array:
    """The centres of equal cells over a box, shaped (cell, cell, weight)."""
    centres = [np.linspace(low, high, 2 * _GRID + 1)[1::2] for low, high in box]
    return np.stack(np.meshgrid(*centres), axis=-1)


def _relative_density(log_density: Array) -> list[list[float]]:
    """The density as a share of its greatest value, to three places."""
    return np.exp(log_density - log_density.max()).round(3).tolist()
