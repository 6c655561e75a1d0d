"""What each kind of report says first, and its figures in Python and as files."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import conjcheck as cc
from conjcheck.reports.content import terms
from conjcheck.reports.figures import labels
from conjcheck.validation.results.records.draws import Check

pytestmark = pytest.mark.xdist_group("reports")

PLAN = ("plan", "--model", "beta-binomial", "--prior", "Beta(1, 1)", "--question", "p > 0.3", "--n", "20,40")
OPENINGS = {
    "groups": "Over 100 groups, the exact posterior median of “rate” runs from",
    "compare": "<p>Do not use this fit: rate is too high by 0.29 ± 0.02 sd.",
    "suite": "Of 6 cases, the verdict is agree in 2 and not sought in 4.",
    "solved": "Use this fit.",
    "prior": "With 95% probability the prior puts rate from 0.242 to 5.57, and a new y from 0 to 7; it weighs as much "
    "as 1 unit of exposure.",
    "contrasts": "The probability that p is greater than in",
    "plan": "Among the sizes tried, 80% power is",
    "sequential": "For w[x], the exact posterior median is 0.437",
    "wards": "Over 100 groups, the exact posterior median",
    "trial": "<p>By their posterior medians, the difference is -0.09632 (95% interval -0.167 to -0.027)",
    "two priors": "The data favour “shape=2, rate=1” very strongly",
    "meta-analysis": "P(mu &gt; 0) is",
    "formula": "<p>For group[high], the exact posterior median is",
    "own model": "For a, the exact posterior median is 0 (",
    "weighted": "the weighted posterior median is",
    "side by side": "In its first run advi agrees on 0 of 1 target",
    "calibration": "The sampler passes the calibration.",
    "two models": "The Stan program and the PyMC model are different.</p><p>The prior of tau differs",
    "two fits": "sd higher in the second fit",
    "funnel": "<p>Do not use this fit: ",
    "no reference": "<p>Use this fit: its draws follow the model&#39;s density",
    "diverging": "<p>Use this fit: its errors are small.",
    "several fits": "<p>Use “exact”.",
    "moderator": "That is at age = 54.71, the studies&#39; mean; each unit more of age adds",
    "lifetimes": "<p>For hazard_ratio[arm[treated]],",
    "two formulas": "<p>The data favour “weight ~ 1” moderately",
    "own calibration": "The calibration is inconclusive.",
}


def test_it_opens_with_the_finding_and_every_figure_has_labelled_axes(results, kind, tmp_path):
    html = results[kind].save(tmp_path, figures=True).read_text()
    assert OPENINGS[kind] in html.partition('class="finding')[2].partition("</div>")[0]
    files = sorted(tmp_path.glob("figures/*"))
    assert [file.name for file in files] == sorted(re.findall(r'data-file="(.*?)"', html)) != []
    for file in files:
        drawn = ElementTree.parse(file)
        assert all(drawn.findtext(f".//{{*}}text[@class='{axis}']") for axis in "xy")
        assert drawn.find(".//{*}g[@clip-path]/*") is not None


def test_plot_gives_the_reports_figures(results, tmp_path):
    figures = results["compare"].plot()
    results["compare"].save(tmp_path, figures=True)
    assert list(figures) == [
        ElementTree.parse(file).findtext("{*}title") for file in sorted(tmp_path.glob("figures/*"))
    ]
    assert figures._repr_html_().count("<img") == len(figures)
    (axes,) = figures["Posterior: rate"].axes
    x, y = next(line for line in axes.lines if line.get_label() == "exact").get_data()
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("rate", "density")
    assert y == pytest.approx(stats.gamma.pdf(x, 50), abs=2e-4)


def test_matplotlib_takes_users_labels_as_text(markup):
    result = cc.check_prior(cc.GammaPoisson(shape=1, rate=1), y=[1, 2], by=markup[2:])
    figure = result.plot()["rate in each group"]
    figure.savefig(io.BytesIO())
    assert {label.get_text() for label in figure.axes[0].get_yticklabels()} == set(markup[2:])


def test_a_line_is_learnt_on_shared_axes_that_hold_the_prior(results):
    axes = {title: figure.axes[0] for title, figure in results["sequential"].plot().items()}
    weights = [axes[title] for title in ("Prior before any row", "Posterior after 1 row", "Posterior after 20 rows")]
    ((across, up),) = {(each.get_xlim(), each.get_ylim()) for each in weights}
    assert np.abs([across, up]).min() > 3 * 0.5**0.5
    assert len({each.get_ylim() for title, each in axes.items() if title.startswith("Lines")}) == 1


@pytest.mark.parametrize("ends", [("", "x" * 60), ("x" * 60, ""), ("x" * 60, "y" * 60)])
def test_cut_names_stay_distinct(ends):
    cut = labels.distinct([middle.join(ends) for middle in ("A", "B", "AB", "A" + "z" * 50, "A" + "z" * 51)], 20)
    assert len(set(cut)) == 5 and max(map(len, cut)) < 25


def test_every_check_is_explained(results):
    checks = [Check(**check) for result in results.values() for case in result.cases for check in case["checks"]]
    used = set(map(terms.of_check, checks))
    assert {"control", "density of constant", "ranks"} <= used <= terms.OF_CHECKS.keys()


def test_groups_state_their_model_and_posteriors_their_family(results, cli):
    Path("t.csv").write_text("g,y\na,1\nb,3\n")
    flags = ("--model", "gamma-poisson", "--prior", "Gamma(2, 1)", "--y", "y", "--by", "g")
    shown = cli("exact", "t.csv", *flags).stdout
    assert "y ~ Poisson" in shown and "Prior: shape=2, rate=1" in shown
    assert "generalised inverse Gaussian" in results["suite"].save("suite").read_text()


def test_figures_replace_only_our_own(cli):
    cli(*PLAN, "--figures", "--out", "out")
    (ours,) = Path("out/figures").iterdir()
    stale, theirs = ours.rename("out/figures/002-earlier.svg"), Path("out/figures/mine.svg")
    theirs.write_text("<svg/>")
    cli("report", "out", "--figures")
    assert ours.exists() and theirs.exists() and not stale.exists()
    ours.write_text("<svg>edited</svg>")
    assert "not written by conjcheck" in cli(*PLAN, "--figures", "--out", "out", status=2).stderr
    assert ours.read_text() == "<svg>edited</svg>"
    assert "needs --out" in cli(*PLAN, "--figures", "--json", status=2).stderr
