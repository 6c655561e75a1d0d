"""A report says what was analysed, and its sentences give the same numbers as its tables, for every kind of case."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import conjcheck as cc
from conjcheck.reports.content import (
    advice_tables,
    answer,
    check_tables,
    estimate_tables,
    facts,
    heading,
    matrix,
    opening,
    question_tables,
)
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.figures import gallery
from conjcheck.reports.formats import html, markdown
from conjcheck.validation.results import estimates
from conjcheck.validation.results.records.base import Errors, Summary
from conjcheck.validation.results.records.case import Results
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.storage import load_results

pytestmark = pytest.mark.xdist_group("reports")

STORED = Path(__file__).parents[1] / "stored"
NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
CALLED = {"yours": "your prior", "alternative": "the prior shape=200, rate=100"}
# By kind: the title, and what the page must say of its data and basis.
PAGES = {
    "groups": ("Gamma-poisson model, in 100 groups", "300 observations in 100 groups, with 3,870 events"),
    "compare": ("A fit of the gamma-poisson model", "exact, from the closed form"),
    "suite": ("6 cases: ", "exact, from the closed form"),
    "solved": ("", "exact, by numerical integration"),
    "prior": ("Prior of the gamma-poisson model", "exact, from the closed form"),
    "contrasts": ("Beta-binomial model: 2 contrasts", "9 events in 40 trials"),
    "plan": ("Plan for p > 0.3, beta-binomial model", "exact, from the closed form"),
    "sequential": ("Linear-regression-known-noise model for line.csv", "line.csv (y: t; x: x)"),
    "wards": ("Gamma-poisson model for falls.csv, in 100 groups", "falls.csv (y: falls; by: ward)"),
    "trial": ("Beta-binomial model for trial.csv: treated vs control", "13 events in 163 trials"),
    "two priors": ("Gamma-poisson model for horse_kicks.csv", "196 events in 280 observations"),
    "meta-analysis": ("Meta-analysis for schools.csv", "Standard error"),
    "formula": ("Gaussian regression weight ~ group for plants.csv", "36 observations"),
    "own model": ("PyMC model with a and s", "5 observations"),
    "weighted": ("PyMC model with b", "Basisweighted"),
    "side by side": ("Gamma-poisson model, by slice and advi", "1 event in 4 observations"),
    "calibration": ("Calibration of gamma-poisson", "25 of 20 rows each"),
    "two models": ("A comparison of ", "Decided bytheir log densities"),
    "two fits": ("A comparison of the first fit and the second fit", "First4 chains of 500 draws"),
    "funnel": ("A fit of the PyMC model with mu, tau and theta", "your fit, 4 chains of 1,000 draws"),
    "no reference": ("A fit of the PyMC model with mu, tau and theta", "Basisinvariance"),
    "diverging": ("A fit of the PyMC model", "400 divergences"),
    "several fits": ("2 fits of the PyMC model", "8 observations"),
    "moderator": ("Meta-analysis for studies.csv", "7 studies"),
    "lifetimes": ("Weibull regression censored(months, died) ~ arm", "Rows in which died is 0 were right-censored."),
    "two formulas": ("2 models for plants.csv: weight ~ 1 and weight ~ group", "36 observations"),
    "own calibration": ("Calibration of schools", "Data fileschools.csvBasisthe ranks"),
}


def text_of(page):
    return unescape(re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", "", page))


def value(text):
    return float(re.search(NUMBER, text)[0].replace(",", ""))


def column(table, name):
    return {row[0]: row[list(table.header).index(name)] for row in table.rows}


def test_a_page_says_what_was_analysed(records, kind):
    title, said = PAGES[kind]
    page = html.report(records[kind])
    assert unescape(re.search("<h1>(.*)</h1>", page)[1]).startswith(title)
    headings = ("First", "Second", "Decided by") if kind in ("two models", "two fits") else ("Model", "Basis")
    assert said in text_of(page) and all(f"<dt>{heading}</dt>" in page for heading in headings)
    assert markdown.report(records[kind]).startswith(f"# conjcheck report: {title[:10]}")
    assert "ward = ward" not in text_of(page)


def test_nothing_is_called_exact_that_has_no_exact_answer(records):
    (unsolved,) = load_results(STORED / "format-1-invariance.json").cases
    pair = records["suite"].model_copy(update={"cases": [unsolved, unsolved.model_copy(update={"name": "other"})]})
    for results in (pair, records["own calibration"]):
        assert not re.search("(?i)Basis: exact|the exact (answer|posterior)", markdown.report(results))
    assert facts.basis(records["calibration"].cases[:1])[0].text == "exact, from the closed form"


def test_the_least_accurate_case_may_be_off_in_its_sd_alone():
    cases = load_results(STORED / "format-1-samplers.json").cases
    nutpie, advi = (case.mcmc.parameters["rate"] for case in cases)
    assert abs(advi.mean_error) < abs(nutpie.mean_error) < abs(advi.sd_error)
    first, _, rest = opening.least_accurate(cases).partition(". In ")
    assert "(advi)" in first and "(nutpie)”, a mean is off by" in rest
    assert abs(nutpie.mean_error) <= float(rest.split()[-2]) < 1.1 * abs(nutpie.mean_error)


def test_a_page_of_groups_counts_the_trials_and_blames_no_arm_for_the_tables_gaps(tmp_path):
    (tmp_path / "t.csv").write_text("arm,y,n\n" + "".join(f"{arm},2,300\n" for arm in "abcde") + "e,,7\n")
    result = cc.check_prior(
        cc.BetaBinomial(alpha=1, beta=1), tmp_path / "t.csv", y="y", trials="n", by="arm", versus="a"
    )
    overview = Overview(result._results)
    assert opening.table_notes(overview) == ["A value is missing in line 7."]
    assert {fact.label: fact.text for fact in heading.shared(overview)}["Data"].endswith(
        "with 10 events in 1,500 trials"
    )


def test_a_flat_distribution_of_counts_is_drawn_flat():
    result = cc.check_prior(cc.BetaBinomial(alpha=1, beta=1), y=[30], trials=[117])
    (conflict,) = (each for each in result._results.cases[0].prior_check.findings if each.topic == "conflict")
    (heights,) = conflict.curves[0].series.values()
    assert len(heights) < 118 and heights == pytest.approx([1 / 118] * len(heights), rel=1e-3)


def shifts_quoted(case):
    for finding in case.prior_check.findings:
        yield from re.findall(rf"moves the (mean|median) of (\S+) by ({NUMBER}) posterior sd", finding.sentence)


def test_advice_quotes_its_table(records, kind):
    for case in records[kind].cases:
        if (table := advice_tables.sensitivity(case)) is None or kind in ("suite", "solved"):
            continue
        sentences = " ".join(finding.sentence for finding in case.prior_check.findings)
        is_solved = case.exact is None or case.exact.method
        if "Largest shift (sd)" in table.header:
            shifts = [value(cell) for cell in column(table, "Largest shift (sd)").values() if cell != "–"]
            quoted = [float(size) for *_, size in shifts_quoted(case)]
            assert set(quoted) <= set(shifts)
            assert max(shifts, key=abs) in quoted or -max(shifts, key=abs) in quoted or is_solved
            if case.exact:
                assert value(case.methods.partition("estimates by at most")[2]) == max(*map(abs, shifts), 0.01)
        for centre, name, _ in shifts_quoted(case):
            if name in table.header:
                assert column(table, name)["yours"].startswith("median") == (centre == "median")
        for name in (name for name in table.header if name.startswith("P(")):
            for prior, cell in column(table, name).items():
                assert re.search(rf"{cell} under {CALLED.get(prior, f'the {prior}')}", sentences) or case.exact.method


def test_a_shift_is_the_difference_of_the_centres_beside_it(records):
    (case,) = records["two priors"].cases
    table = advice_tables.sensitivity(case)
    means = column(table, "rate")
    # The posteriors are Gamma(198, 281) and Gamma(396, 380).
    assert [value(means[name]) for name in ("yours", "alternative")] == pytest.approx([198 / 281, 396 / 380], 1e-3)
    assert ("mean", "rate", f"{(396 / 380 - 198 / 281) / (198**0.5 / 281):+.2f}") in shifts_quoted(case)
    on_question = next(each for each in case.prior_check.findings if each.topic == "question")
    assert not on_question.flagged and "is the same under each" in on_question.sentence
    quoted = value(re.search(r"the Bayes factor for the prior used over .*? was (.*)", case.methods)[1])
    assert np.log(quoted) == pytest.approx(-value(column(table, "Log Bayes factor")["alternative"]), abs=0.01)


def test_the_opening_and_the_methods_quote_the_stored_estimates(records, kind):
    overview, found = Overview(records[kind]), 0
    for name, median, ends in re.findall(
        rf"[Ff]or (\S+), (?:the \w+ posterior median is )?({NUMBER}) \(95% interval (.*?)\)",
        " ".join(answer.lines(overview)),
    ):
        (case,) = (case for case in overview.targets if not case.stage_of)
        summary, found = case.exact.parameters[name], found + 1
        assert value(median) == pytest.approx(summary.median, abs=(summary.upper - summary.lower) / 100)
        assert ends == column(estimate_tables.comparison(case), "95% interval")[name]
    assert found or kind not in ("formula", "own model", "weighted", "two priors", "sequential")
    for case in overview.cases if kind not in ("suite", "solved") else ():
        if case.methods and case.exact:
            intervals = [
                row[list(t.header).index("95% interval")] for t in [estimate_tables.comparison(case)] for row in t.rows
            ]
            quoted = re.findall(rf"\((?:95% interval )?({NUMBER} to {NUMBER})\)", case.methods)
            assert quoted and set(quoted) <= set(intervals)


def test_a_trials_conclusion_is_given_under_the_stronger_prior_too(records):
    case = records["trial"].cases[-1]
    treated, control = stats.beta(4 + 13, 4 + 150), stats.beta(16 + 29, 64 + 133)
    expected = control.expect(lambda p: treated.cdf(0.8 * p))
    assert value(column(advice_tables.sensitivity(case), "P(ratio < 0.8)")["stronger"]) == pytest.approx(
        expected, abs=6e-4
    )
    assert expected < 0.95 and "changes only under the stronger prior" in case.prior_check.findings[0].sentence
    assert f"But it is {expected:.3f} under the stronger prior." in " ".join(answer.lines(Overview(records["trial"])))
    assert "But it is" not in " ".join(answer.lines(Overview(records["two priors"])))


def test_a_figure_of_the_fit_reads_as_its_sentence_does(records, kind):
    overview = Overview(records[kind])
    for (position, _), exhibits in gallery.exhibits(overview).items():
        for chart in (each.chart for each in exhibits if each.chart.title.startswith("Replicated")):
            (finding,) = (each for each in overview.cases[position or 0].prior_check.findings if each.topic == "fit")
            assert ("misses the data" in chart.caption) == finding.flagged
            assert "below 0.01" in finding.sentence or kind in ("suite", "solved")


def test_samplers_errors_have_one_scale_and_each_run_its_outcome(records):
    cases = records["side by side"].cases
    cell = matrix.matrices(cases)[-1].rows[4][-1]
    assert re.fullmatch(r"-\d+% in rate", cell)
    assert value(cell) / 100 == pytest.approx(cases[1].mcmc.parameters["rate"].sd / (3**0.5 / 5) - 1, abs=0.006)
    assert value(re.search("too small by (.*)", cases[1].reason)[1]) == pytest.approx(-value(cell), abs=0.6)
    runs = check_tables.runs(cases[1])
    assert [row[:2] for row in runs.rows] == [["Run 1", "disagree"], ["Run 2", "disagree"]]
    assert runs.rows[0][-1] == cases[1].runs[0].reason != runs.rows[1][-1] and check_tables.runs(cases[0]) is None


def test_a_long_list_of_checks_keeps_the_control(records):
    case = records["compare"].cases[0].model_copy(deep=True)
    case.checks[:0] = [Check(kind="moment", quantity=f"x[{i}]", statistic="mean", outcome="agree") for i in range(150)]
    table = check_tables.others(case)
    assert len(table.rows) < 150 and any(row[2].startswith("control") for row in table.rows)


def test_a_plan_speaks_of_power_and_type_i_error():
    coin, sizes = cc.BetaBinomial(alpha=1, beta=1), [20, 60, 100]
    result = cc.plan(coin, question="p > 0.3", n=sizes, truth=[0.3, 0.5])
    records = Results.model_validate(result.to_dict())
    table, said = question_tables.plan(records.cases[0]), " ".join(answer.lines(Overview(records)))
    for n in sizes:
        least = next(k for k in range(n) if stats.beta.sf(0.3, 1 + k, 1 + n - k) >= 0.95)
        for name, truth in (("type I error", 0.3), ("power", 0.5)):
            cell = column(table, f"{name} at p = {truth}")[str(n)]
            assert value(cell) == pytest.approx(stats.binom.sf(least - 1, n, truth), abs=6e-4)
            assert f"the {name} is {cell} at p = {truth}" in records.cases[0].methods
    assert said.startswith("Among the sizes tried, 80% power is first reached with 60 trials at p = 0.5.")
    assert "80% power" in [mark.label for mark in gallery.every_exhibit(records)[0].chart.marks]
    two_arms = cc.plan(coin, question="difference > 0.1", n=[20], truth=[0.4, 0.6], control_truth=0.3)
    assert [row["is_true"] for row in two_arms.cases[0]["plan"]] == [False, True, None]


def test_a_meta_analysis_opens_with_its_heterogeneity(records):
    (case,) = records["meta-analysis"].cases
    assert [fact.label for fact in facts.of_case(case)[:3]] == ["Pooled mean", "Heterogeneity", "Prediction interval"]
    assert list(column(question_tables.shrinkage(case), "Standard error").values())[:3] == ["15", "10", "16"]


def test_the_worst_groups_are_named_and_forests_have_legends(records):
    overview = Overview(records["wards"])
    worst, whole = (exhibit.chart for exhibit in gallery.exhibits(overview)[None, "groups"])
    assert [name for _, name in worst.y.names] == [overview.cases[i].group for i in overview.worst_first[:10]]
    assert {"posterior median", "95% interval", "needs a look"} <= {mark.label for mark in whole.marks}
    assert heading.shared(overview)[0] == facts.Fact("Data", "300 observations in 100 groups, with 3,300 events")


def test_weighted_figures_have_the_digits_that_are_known(records):
    (case,) = records["weighted"].cases
    assert case.basis == "weighted" and not re.search(
        r"[Ee]xact (posterior|answer is)", html.report(records["weighted"])
    )
    for name, cell in list(column(estimate_tables.comparison(case), "Mean").items())[:3]:
        last_digit = 10.0 ** -len(cell.partition(".")[2])
        assert last_digit / 10 < case.exact.parameters[name].errors.mean <= last_digit


@pytest.mark.parametrize(
    ("summary", "text"),
    [
        (Summary(mean=3.88e-16, sd=1, lower=-1.96, upper=1.96), "0 (-1.96 to 1.96)"),
        (Summary(mean=3e-16, sd=1e-16, lower=1e-16, upper=5e-16), "3e-16 (1e-16 to 5e-16)"),
        (
            Summary(
                mean=-1.23456,
                sd=0.3,
                lower=-1.8341,
                upper=-0.6512,
                errors=Errors(mean=0.002, lower=0.0054, upper=0.0054),
            ),
            "-1.23 (-1.83 to -0.65)",
        ),
        (
            Summary(
                mean=2.3456, sd=9, lower=0.000412, upper=12.345, errors=Errors(mean=0.05, lower=0.135, upper=0.135)
            ),
            "2.3 (0.0004 to 12)",
        ),
    ],
)
def test_digits(summary, text):
    assert estimates.mean(summary) == text


def test_a_thousand_effects_take_under_three_megabytes(records):
    """Each study's summaries are copies, since only their number matters."""
    results = records["meta-analysis"].model_copy(deep=True)
    (case,), rng = results.cases, np.random.default_rng(0)
    first, names = case.exact.parameters["theta[A]"], [f"study number {i}" for i in range(1000)]
    for name, shift in zip(names, rng.normal(0, 5, 1000), strict=True):
        moved = {key: getattr(first, key) + shift for key in ("mean", "median", "lower", "upper")}
        case.exact.parameters[f"theta[{name}]"], case.pooling.own[name] = first.model_copy(update=moved), 3 * shift
    case.mcmc = records["compare"].cases[0].mcmc.model_copy(deep=True)
    (sampled,) = case.mcmc.parameters.values()
    case.mcmc.parameters = {
        name: sampled.model_copy(update={"median": each.median}) for name, each in case.exact.parameters.items()
    }
    page = html.report(results)
    assert "theta: 1,008 entries" in page and len(page.encode()) < 3e6
