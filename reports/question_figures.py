"""Forest plots of contrasts and of pooled groups, survival curves, and a plan's chances by sample size."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import ticker

from conjcheck.reports import figures
from conjcheck.reports.question_tables import pooled_groups, scenario
from conjcheck.validation.results.records import CaseRecord, Design, PlanRow, Summary, Survival
from conjcheck.validation.results.verdicts import Verdict

_TRUTHS = (figures.BLUE, figures.ORANGE, "#2e7d4f", "#7b4ba8", figures.GREY)


def _forest(cases: Sequence[CaseRecord], name: str, labelled: bool, axes: Any) -> None:
    summaries = [case.exact.parameters.get(name, Summary()) for case in cases if case.exact]
    colours = [figures.BLUE if case.verdict in (None, Verdict.AGREE) else figures.ORANGE for case in cases]
    figures.title(axes, name.replace("_", " "))
    figures.intervals(axes, [case.name for case in cases], summaries, colours)
    axes.axvline(0 if name == "difference" else 1, color=figures.GREY, lw=0.8, ls="--")
    axes.tick_params(labelleft=labelled)
    if name != "difference":
        ends = np.clip([1, *(end for s in summaries for end in (s.lower, s.upper) if end is not None)], 1e-9, 1e9)
        span = ends.max() / ends.min()
        axes.set(xscale="log", xlim=(ends.min() / span**0.06, ends.max() * span**0.06))
        steps = (
            ticker.MaxNLocator(4) if span < 5 else ticker.LogLocator(subs=(1, 2, 5) if span < 100 else (1,), numticks=5)
        )
        axes.xaxis.set(major_locator=steps, major_formatter="{x:g}", minor_locator=ticker.NullLocator())


def forest(cases: Sequence[CaseRecord]) -> str | None:
    shown = [case for case in cases if case.contrast and case.exact]
    names = dict.fromkeys(name for case in shown if case.exact for name in case.exact.parameters)
    if not names:
        return None
    panels = [partial(_forest, shown, name, not i) for i, name in enumerate(names)]
    return figures.render([panels], min(1 + 0.25 * len(shown), 12), left=0.18)


def _chances(design: Design, rows: Sequence[PlanRow], axes: Any) -> None:
    lines, colours = dict[str, list[PlanRow]](), cycle(_TRUTHS)
    for row in sorted(rows, key=lambda row: row.n):
        lines.setdefault(scenario(design, row), []).append(row)
    for name, line in lines.items():
        style, colour = ("--o", figures.INK) if line[0].truth is None else ("-o", next(colours))
        axes.plot([row.n for row in line], [row.probability for row in line], style, ms=3, color=colour, label=name)
    axes.set(ylim=(-0.02, 1.02), xlabel=f"n ({design.unit})", ylabel="chance of success")
    axes.grid(axis="y", color="#e4e8ec")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, borderaxespad=0)


def plan(case: CaseRecord) -> str | None:
    return (
        figures.render([[partial(_chances, case.design, case.plan)]], 3.4, 0.1) if case.design and case.plan else None
    )


def _shrinkage(variable: str, groups: Sequence[tuple[str, float | None, Summary]], axes: Any) -> None:
    labels, own, summaries = zip(*groups, strict=True)
    figures.title(axes, f"{variable}: median and 95% interval")
    figures.intervals(axes, labels, summaries, [figures.INK if value is None else figures.BLUE for value in own])
    axes.locator_params(axis="x", nbins=8)
    axes.plot(np.array(own, dtype=float), range(len(own)), "x", ms=4, color=figures.ORANGE)
    axes.axvline(summaries[-2].median or 0, color=figures.GREY, lw=0.8, ls="--")
    axes.set_xlabel("× marks a group's estimate by itself")


def shrinkage(case: CaseRecord) -> str | None:
    groups = pooled_groups(case)
    if not groups or not case.pooling:
        return None
    return figures.render([[partial(_shrinkage, case.pooling.variable, groups)]], min(1 + 0.19 * len(groups), 12), 0.18)


def _survival(curve: Survival, axes: Any) -> None:
    axes.fill_between(curve.times, curve.lower, curve.upper, color=figures.PALE, lw=0, label="95% interval")
    axes.plot(curve.times, curve.median, color=figures.BLUE, label="Weibull")
    axes.step(*np.transpose([[0, 1], *curve.steps]), where="post", color=figures.ORANGE, lw=1, label="Kaplan-Meier")
    axes.set(xlim=(0, curve.times[-1]), ylim=(0, 1.02), xlabel="time", ylabel="survival")
    axes.legend(loc="upper right")


def survival(case: CaseRecord) -> str | None:
    return figures.render([[partial(_survival, case.survival)]], 3.2, 0.1) if case.survival else None
