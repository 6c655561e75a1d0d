"""Figures, as SVG, from the numbers in a record."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from conjcheck.reports.tables import printable
from conjcheck.validation.results.records import Alternative, CaseRecord, Curve, Ecdf, LineFrame, Sequential, Simplex
from conjcheck.validation.results.verdicts import Verdict

type Panel = Callable[[Any], object]

INK, BLUE, ORANGE, GREY, PALE = "#1c2733", "#2166ac", "#c2570c", "#8a94a0", "#b9d3ea"
_MOST_LABELS = 60
_STYLE = {
    "text.parse_math": False,  # users' labels are text, dollar signs and all
    "svg.fonttype": "none",
    "svg.hashsalt": "conjcheck",
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-3, 5),
    "legend.frameon": False,
    "legend.fontsize": 7.5,
}


def short(text: str, most: int = 44) -> str:
    return printable(text if len(text) <= most else f"{text[: most - 1]}…")


def title(axes: Any, text: str) -> None:
    # A fixed height spares Matplotlib from measuring every tick to place the title.
    axes.set_title(short(text), y=1, pad=10)
    axes.locator_params(nbins=4)


def render(rows: Sequence[Sequence[Panel | None]], height: float = 2.2, left: float = 0.05) -> str:
    """A grid of panels on a page-wide figure."""
    columns, total = max(3, *map(len, rows)) if left < 0.1 else max(map(len, rows)), height * len(rows)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(10, total))
        grid = figure.add_gridspec(
            len(rows),
            columns,
            left=left,
            right=0.985,
            top=1 - 0.35 / total,
            bottom=0.42 / total,
            wspace=0.24,
            hspace=0.55,
        )
        for i, row in enumerate(rows):
            for j, panel in enumerate(row):
                if panel:
                    panel(figure.add_subplot(grid[i, j]))
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _curve(curve: Curve, axes: Any) -> None:
    for name, heights in curve.series.items():
        edges = np.linspace(curve.lower, curve.upper, len(heights) + 1)
        centres = (edges[:-1] + edges[1:]) / 2
        is_backdrop = name == "prior" and len(curve.series) > 1
        if name in ("draws", "replicated"):
            axes.stairs(heights, edges, fill=True, color=PALE, label=name)
        elif curve.discrete:
            axes.plot(centres, heights, "o", ms=3, color=INK, label=name)
        else:
            axes.plot(
                centres, heights, "--" if is_backdrop else "-", lw=1.3, color=ORANGE if is_backdrop else INK, label=name
            )
    if curve.mark is not None:
        axes.axvline(curve.mark, ymax=0.85, color=ORANGE, label="observed")
    tallest = max(max(heights) for name, heights in curve.series.items() if name != "prior" or len(curve.series) == 1)
    axes.set(ylim=(0, 1.25 * tallest or 1), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.legend(loc="upper right", ncols=3, handlelength=1.3, columnspacing=0.9, borderaxespad=0)
    title(axes, curve.title)
    if curve.discrete:
        axes.locator_params(axis="x", integer=True)


def _ecdf(ecdf: Ecdf, axes: Any) -> None:
    levels = np.linspace(0, 1, len(ecdf.difference))
    axes.fill_between(levels, ecdf.lower, ecdf.upper, color="#e4e8ec", lw=0)
    axes.plot(levels, ecdf.difference, color=BLUE, lw=1.3)
    title(axes, f"ECDF difference: {ecdf.title}")


def _simplex(labels: Sequence[str], name: str, points: list[list[float]], axes: Any) -> None:
    corners = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
    axes.fill(*corners.T, fill=False, color=GREY, lw=0.8)
    axes.plot(*(np.array(points) @ corners).T, ".", ms=2, alpha=0.5, color=BLUE)
    for label, (x, y) in zip(labels, corners, strict=True):
        axes.text(x, y + (0.02 if y else -0.1), short(label, 18), ha="center")
    axes.set(aspect="equal", ylim=(-0.1, 0.97))
    axes.set_axis_off()
    title(axes, name)


def _simplex_row(simplex: Simplex | None) -> list[list[Panel | None]]:
    return [[partial(_simplex, simplex.labels, *cloud) for cloud in simplex.points.items()]] if simplex else []


def agreement(case: CaseRecord) -> str | None:
    """A row for each parameter: its density, its ECDF difference, and a predictive."""
    if case.calibration and case.calibration.ranks:
        return render(_in_threes([partial(_ecdf, ranks) for ranks in case.calibration.ranks]))
    if not case.plots:
        return None
    densities: list[Panel | None] = [partial(_curve, curve) for curve in case.plots.densities]
    predictives: list[Panel | None] = [partial(_curve, curve) for curve in case.plots.predictives]
    if case.plots.ecdfs:
        ecdfs = [partial(_ecdf, ecdf) for ecdf in case.plots.ecdfs]
        rows = [list(row) for row in zip(densities, ecdfs, predictives + [None] * len(densities), strict=False)]
    else:
        rows = _in_threes(densities + predictives)
    return render(rows + _simplex_row(case.plots.simplex))


def _in_threes(panels: Sequence[Panel | None]) -> list[list[Panel | None]]:
    return [list(panels[i : i + 3]) for i in range(0, len(panels), 3)]


def intervals(axes: Any, labels: Sequence[str], summaries: Sequence[Any], colours: Sequence[str]) -> None:
    lower, median, upper = np.array([[s.lower, s.median, s.upper] for s in summaries], dtype=float).T
    positions = np.arange(len(labels))
    axes.hlines(positions, lower, upper, colors=colours, lw=1.2 if len(labels) <= _MOST_LABELS else 0.4)
    axes.scatter(median, positions, s=12 if len(labels) <= _MOST_LABELS else 1, c=colours, zorder=3)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_yticks(*((positions, [short(label, 26) for label in labels]) if len(labels) <= _MOST_LABELS else ([],)))


def _priors(alternatives: Sequence[Alternative], name: str, axes: Any) -> None:
    shown = [other for other in alternatives if name in other.parameters]
    title(axes, f"{name} under each prior")
    colours = [ORANGE, *[BLUE] * (len(shown) - 1)]
    intervals(axes, [other.name for other in shown], [other.parameters[name] for other in shown], colours)
    # The labels take their room from this panel, not from its neighbour.
    box = axes.get_position()
    axes.set_position([box.x0 + 0.05, box.y0, box.width - 0.05, box.height])


def advice(case: CaseRecord) -> str | None:
    if not case.prior_check:
        return None
    panels: list[Panel] = [partial(_curve, curve) for finding in case.prior_check.findings for curve in finding.curves]
    if len(others := case.prior_check.sensitivity) > 1:
        panels.append(partial(_priors, others, next(iter(others[0].parameters))))
    return render(_in_threes(panels), 1.9) if panels else None


def overview(cases: Sequence[CaseRecord]) -> str | None:
    """The first parameter of every group."""
    groups = [
        (case, *next(iter(case.exact.parameters.items())))
        for case in cases
        if case.exact and case.group is not None and not case.stage_of
    ]
    groups = [(case, name, summary) for case, name, summary in groups if name == groups[0][1]]
    if len(groups) < 2:
        return None
    if len(groups) > _MOST_LABELS:
        groups.sort(key=lambda group: group[2].median or 0)
    colours = [BLUE if case.verdict in (None, Verdict.AGREE) else ORANGE for case, _, _ in groups]

    def panel(axes: Any) -> None:
        title(axes, f"{groups[0][1]}: median and 95% interval")
        axes.locator_params(axis="x", nbins=10)
        intervals(axes, [case.group or "" for case, _, _ in groups], [summary for _, _, summary in groups], colours)
        if len(groups) > _MOST_LABELS:
            axes.set_ylabel(f"{len(groups):,} groups, in order of their medians")

    return render([[panel]], min(1 + 0.19 * len(groups), 12) if len(groups) <= _MOST_LABELS else 5, left=0.18)


def _path(sizes: Sequence[float], name: str, series: dict[str, Any], axes: Any) -> None:
    values = {key: np.array(row, dtype=float) for key, row in series.items()}
    title(axes, f"{name} as rows arrive")
    axes.fill_between(sizes, values["lower"], values["upper"], color="#e4e8ec", lw=0)
    for key, label, style, colour in (
        ("mean", "mean", "-", INK),
        ("map", "MAP", "--", BLUE),
        ("mle", "ML", ":", ORANGE),
    ):
        axes.plot(sizes, values[key], style, color=colour, lw=1.3, label=label)
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlim(left=min(sizes))
    axes.legend(loc="upper right", ncols=3, columnspacing=0.9, borderaxespad=0)


def _surface(frame: LineFrame, kind: str, weights: Sequence[str], axes: Any) -> None:
    axes.imshow(
        getattr(frame, kind),
        extent=frame.extent,
        origin="lower",
        aspect="auto",
        cmap="Blues",
        interpolation="bilinear",
        vmin=0,
    )
    axes.set(xlabel=short(weights[0]), ylabel=short(weights[1]))
    title(axes, f"likelihood of row {frame.n}" if kind == "likelihood" else f"posterior after {frame.n}")


def _lines(frame: LineFrame, axes: Any) -> None:
    for line in frame.lines:
        axes.plot(frame.x, line, color=BLUE, lw=0.8, alpha=0.7)
    axes.plot(*np.reshape(frame.points, (-1, 2)).T, "o", ms=3.5, color=ORANGE)
    title(axes, f"sampled lines after {frame.n}")


def learning(path: Sequential | None) -> str | None:
    if not path or not path.sizes:
        return None
    rows = _in_threes([partial(_path, path.sizes, *parameter) for parameter in path.parameters.items()])
    for frame in path.frames:
        surfaces = (
            partial(_surface, frame, k, path.weights) if getattr(frame, k) else None
            for k in ("likelihood", "posterior")
        )
        rows.append([*surfaces, partial(_lines, frame)])
    return render(rows + _simplex_row(path.simplex), 2.5, left=0.07)
