"""The posterior as rows arrive."""

from itertools import islice, pairwise

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import describe
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import LineFrame, Sequential

_STEPS = 40
_GRID = 48
_LINES = 8


def _first(case: TableCase, size: int) -> Model:
    return case.prior.posterior(case.rows.take(slice(size)))


def learning_path(case: TableCase, rng: np.random.Generator) -> Sequential:
    total, model = len(case.rows), case.prior
    names = list(islice(case.posterior.marginals, curves.MOST_PLOTTED))
    path = Sequential(
        sizes=[], parameters={name: {k: [] for k in ("mean", "map", "mle", "lower", "upper")} for name in names}
    )
    cuts = np.unique(np.r_[0, np.geomspace(1, max(total, 1), _STEPS).round().clip(max=total)]).astype(int)
    for start, end in pairwise([0, *cuts]):
        model, seen = model.posterior(case.rows.take(slice(start, end))), case.rows.take(slice(end))
        if model.improper_because():
            continue
        estimates = {"map": model.map(), "mle": model.named(case.prior.estimate(seen))}
        path.sizes.append(seen.n)
        for name in names:
            row = describe(model.marginals[name]) | {key: values[name] for key, values in estimates.items()}
            for key, series in path.parameters[name].items():
                series.append(row[key])
    stages = sorted({min(size, total) for size in (0, 1, 2, total)})
    weights, firsts = case.posterior.variables[0], {f"after {size} rows": _first(case, size) for size in stages}
    clouds = {title: ClosedForm(first) for title, first in firsts.items() if not first.improper_because()}
    path.simplex = curves.simplex(weights, clouds, rng)
    if "x" in model.roles and weights.shape == (2,) and case.rows["x"].shape[1] == 1 and total:
        path.weights, path.frames = list(weights.entries), [_line_frame(case, size, rng) for size in stages]
    return Sequential.model_validate(path.model_dump())


def _relative(log_density: Array) -> list[list[float]]:
    return np.exp(log_density - log_density.max()).round(3).tolist()


def _line_frame(case: TableCase, size: int, rng: np.random.Generator) -> LineFrame:
    model, weights = _first(case, size), case.posterior.variables[0]
    proper = not model.improper_because()
    # One window for every frame shows the posterior shrink, as long as the last can still be seen in it.
    final = np.array([case.posterior.marginals[name].ppf([0.05, 0.95]) for name in weights.entries])
    window = final.mean(axis=1, keepdims=True) + np.diff(final) * [-6, 6]
    grid = np.stack(np.meshgrid(*(np.linspace(low, high, _GRID) for low, high in window)), axis=-1)
    x = np.linspace(case.rows["x"].min(), case.rows["x"].max(), 30)
    frame = LineFrame(
        n=size, likelihood=None, posterior=None, extent=window.ravel().tolist(), x=x.tolist(), lines=[], points=[]
    )
    if size:
        # Any other parameter is held at its final mode.
        params = {**case.posterior.mode().values, weights.name: grid}
        frame.likelihood = _relative(case.prior.log_likelihood(params, case.rows.take(slice(size - 1, size))))
        shown = case.rows.take(slice(0, size, max(1, size // 200)))
        frame.points = np.column_stack([shown["x"], shown.y]).tolist()
    if proper:
        frame.posterior = _relative(model.marginal(weights.name).logpdf(grid))
        design = model.design(x[:, None])  # type: ignore[attr-defined]
        frame.lines = (model.sample(_LINES, rng)[weights.name] @ design.T).tolist()
    return frame
