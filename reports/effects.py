"""One figure for each long vector of effects."""

from functools import partial
from typing import Any

import numpy as np

from conjcheck.reports.figures import BLUE, INK, ORANGE, render, short, title
from conjcheck.reports.tables import failed_quantities, long_vectors
from conjcheck.validation.results.records import CaseRecord

_MOST_VECTORS, _MOST_LABELS = 4, 30


def _vector(case: CaseRecord, variable: str, names: list[str], axes: Any) -> None:
    assert case.exact
    exact, sampled, failed = case.exact.parameters, case.mcmc.parameters if case.mcmc else {}, failed_quantities(case)
    lower, median, upper = np.array([[exact[n].lower, exact[n].median, exact[n].upper] for n in names], dtype=float).T
    positions, few = np.arange(len(names)), len(names) <= 150
    if few:
        axes.vlines(positions, lower, upper, colors=INK, lw=1, label="exact: median and 95% interval")
        axes.plot(positions, median, "_", color=INK, ms=5)
    else:
        axes.fill_between(positions, lower, upper, step="mid", color="#e4e8ec", lw=0, label="exact 95% interval")
        axes.plot(positions, median, drawstyle="steps-mid", color=INK, lw=0.5, label="exact median")
    for label, colour, is_failed in (("the same from MCMC", BLUE, False), ("MCMC, failed a check", ORANGE, True)):
        chosen = [(i, sampled[n]) for i, n in enumerate(names) if n in sampled and (n in failed) == is_failed]
        points = np.array([[i, value] for i, s in chosen for value in (s.lower, s.median, s.upper)], dtype=float)
        if len(points):
            axes.plot(*points.T, "o", ms=2.6 if few else 1, color=colour, label=label, rasterized=not few)
    title(axes, f"{variable}: {len(names):,} entries")
    axes.set(xlabel="entry", ylabel=short(variable), xlim=(-1, len(names)))
    axes.locator_params(axis="x", nbins=10, integer=True)
    if len(names) <= _MOST_LABELS:
        axes.set_xticks(positions, [short(name[len(variable) + 1 : -1], 160 // len(names)) for name in names])
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0, columnspacing=1)
    axes.title.set(x=0, ha="left")


def effects(case: CaseRecord) -> str | None:
    vectors = [] if case.pooling and not case.mcmc else list(long_vectors(case).items())[:_MOST_VECTORS]
    return render([[partial(_vector, case, *vector)] for vector in vectors], 2.6, left=0.1) if vectors else None
