"""The list of what was checked claims only what happened, in every kind of case and on every basis."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import signal, stats

import conjcheck as cc
from conjcheck.reports.content import answer, case_list, estimate_tables, lifetimes, matrix, opening, question_tables
from conjcheck.reports.content.checklist import advice, gathered
from conjcheck.reports.content.checklist.items import Status, Subject
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.figures import gallery
from conjcheck.reports.figures.fault import worst_fault
from conjcheck.reports.formats import markdown
from conjcheck.validation.decision.decide import decide
from conjcheck.validation.decision.terms import Policy
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.results.verdicts import Verdict

pytestmark = pytest.mark.xdist_group("reports")

ROOT = Path(__file__).parents[2]
STORED = sorted((ROOT / "tests/stored").glob("*.json"))
ON_ADVICE = {Subject.PRIOR, Subject.PRIOR_PREDICTIVE, Subject.LIKELIHOOD, Subject.SENSITIVITY, Subject.NORMALISATION}


def statuses(results):
    return {item.subject: item.status for item in gathered.of_report(Overview(results))}


def page_of(result):
    return markdown.report(result._advised).replace("\\", "")


def assert_the_list_is_true(results):
    for case in results.cases:
        on_verdict = {item.status for item in gathered.on_verdict(case)}
        assert (Status.FAILED in on_verdict) >= (case.verdict == "disagree")
        assert (Status.FAILED in on_verdict) <= (case.verdict != "agree" and not case.usable)
        if case.usable is False or (case.verdict == "inconclusive" and not case.usable):
            assert on_verdict & {Status.FAILED, Status.NEEDS_LOOK}
        assert bool(on_verdict) == bool(case.verdict)
        if not case.stage_of:
            assert any(item.status.is_fault for item in advice.of_case(case)) == bool(case.flagged)

    overview = Overview(results)
    items = gathered.of_report(overview)
    assert 1 <= len(items) <= 12 and len({item.subject for item in items}) == len(items)
    assert all(item.text.endswith((".", ".”")) and "None" not in item.text for item in items)
    assert 1 <= len(answer.lines(overview)) <= 2
    has_fault = any(item.status.is_fault for item in items)
    assert (answer.tone(overview, items) == "agree") <= (not has_fault)
    assert (answer.tone(overview, items) == "disagree") == (results.verdict == "disagree")

    ran = {item.subject for item in items if item.status is not Status.NOT_RUN}
    if not any(case.exact or case.calibration for case in results.cases):
        assert not ran & {Subject.REFERENCE, Subject.ERRORS}
    if not any(case.prior_check for case in results.cases):
        assert not ran & ON_ADVICE


def test_the_list_is_true_of_every_kind(records, kind):
    assert_the_list_is_true(records[kind])


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_the_list_is_true_of_every_stored_result(path):
    assert_the_list_is_true(load_results(path))


def test_the_kinds_cover_every_basis(records):
    bases = {case.basis for results in records.values() for case in results.cases}
    assert bases == {"exact", "weighted", "invariance", "density", "draws", None}


def test_nothing_passes_once_its_records_are_taken_away(records, kind):
    results = records[kind].model_copy(deep=True)
    for case in results.cases:
        case.checks = [check.model_copy(update={"outcome": "skipped"}) for check in case.checks]
        if case.mcmc:
            case.mcmc.divergences = None
            case.mcmc.parameters = {}
        if case.sameness:
            case.sameness.step = None
        if case.prior_check:
            # The sentences stay, so only the numbers can show that a check ran.
            case.prior_check.fit = []
            case.prior_check.sensitivity = []
            case.prior_check.conflict_p = None
            for finding in case.prior_check.findings:
                finding.curves = []
    assert Status.PASSED not in statuses(results).values()


def test_each_check_that_fails_alone_is_on_the_list(records, kind):
    for case in records[kind].cases:
        if case.verdict != "agree":
            continue
        by_statistic = {(check.kind, check.statistic): index for index, check in enumerate(case.checks)}
        for (_, statistic), index in by_statistic.items():
            # Divergences are only counted, and a resolution is no finding.
            if statistic == "divergences" or "resolution" in statistic:
                continue
            spoilt = case.model_copy(deep=True, update={"usable": False})
            spoilt.checks[index].outcome = Verdict.DISAGREE
            assert Status.FAILED in {item.status for item in gathered.on_verdict(spoilt)}, statistic


def test_without_a_reference_none_is_claimed(records):
    listed = statuses(records["no reference"])
    assert listed[Subject.REFERENCE] is listed[Subject.ERRORS] is Status.NOT_RUN
    assert listed[Subject.DENSITY] is Status.PASSED
    assert not re.search("posterior that is known|exact", markdown.report(records["no reference"]))


def test_a_prior_that_was_never_checked_is_not_cleared(records):
    listed = statuses(records["diverging"])
    assert listed[Subject.ADVICE] is Status.NOT_RUN and not ON_ADVICE & set(listed)
    assert records["diverging"].verdict == "agree" and listed[Subject.DIVERGENCES] is Status.NEEDS_LOOK


def test_a_fit_is_always_draws(records, kind):
    if kind in ("suite", "solved"):  # their stored sentences are of an earlier release
        return
    for case in records[kind].cases:
        for finding in case.prior_check.findings if case.prior_check else []:
            assert not re.search(r"\bfits?\b", finding.sentence.replace("a usable fit", ""))


def test_a_large_error_is_not_set_beside_no_difference():
    checks = [
        Check.diagnostic("chains", "length", True, value=300),
        Check.diagnostic("mu", "resolution", True, value=0.2),
        Check.diagnostic("mu", "sd resolution", False, value=0.5),
        Check.diagnostic("mu", "sd error", False, value=-0.26, tolerance=0.15),
    ]
    assert decide(checks, Policy()).reason.startswith("The sd of mu is off by over 15%, which may be chance")
    assert decide(checks[:3], Policy()).reason.startswith("No test failed, but only")


def test_a_funnels_neck_comes_first_with_its_mass(records):
    (case,) = records["funnel"].cases
    # By quadrature over tau, with mu and theta integrated out.
    y, se = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    taus = (np.arange(2000) + 0.5) * 0.05
    density = [stats.multivariate_normal.pdf(y, cov=25 + np.diag(se**2 + tau**2)) / (25 + tau**2) for tau in taus]
    neck = sum(density[:10]) / sum(density)
    first = gathered.of_report(Overview(records["funnel"]))[0]
    for text in (case.headline, first.text):
        assert "tau" in text and float(re.search(r"([\d.]+)%", text)[1]) == pytest.approx(100 * neck, abs=2)
    assert estimate_tables.comparison(case).rows[0][0] == "tau"

    (curve,) = (curve for curve in case.plots.densities if curve.title == "tau")
    edges = np.geomspace(curve.lower, curve.upper, 51)
    in_neck = edges[1:] <= 0.5
    assert curve.scale == "log" and in_neck.sum() > 20 and not np.any(np.array(curve.series["draws"])[in_neck])
    below = np.cumsum(curve.series["exact"] * np.diff(np.log(edges)))
    assert np.interp(np.log(0.5), np.log(edges[1:]), below) == pytest.approx(neck, abs=0.003)


def test_no_ess_in_the_table_is_below_the_one_that_is_called_least(records, kind):
    for case in records[kind].cases:
        for item in gathered.on_verdict(case):
            if quoted := re.search(r"least ESS is ([\d,]+)", item.text):
                sizes = [round(sampled.ess_bulk) for sampled in case.mcmc.parameters.values()]
                assert int(quoted[1].replace(",", "")) <= min(sizes)


def test_the_mean_of_draws_ends_at_its_first_doubtful_digit(records):
    (case,) = records["compare"].cases
    # The sd is 7.07, so 4,000 draws leave the mean an error of 0.11.
    assert estimate_tables.comparison(case).rows[1][2] == f"{case.mcmc.parameters['rate'].mean:.1f}"


def test_a_moderator_is_in_the_opening_and_the_caption(records):
    ages = pd.read_csv(ROOT / "examples/studies.csv")["age"]
    assert records["moderator"].cases[0].pooling.centres == {"age": pytest.approx(ages.mean())}
    captions = [exhibit.chart.caption for exhibit in gallery.every_exhibit(records["moderator"])]
    assert any("toward what its moderators predict" in caption for caption in captions)


def test_lifetimes_are_described_by_arm(records):
    (case,) = records["lifetimes"].cases
    months = np.random.default_rng(0).weibull(1.5, 120) * np.repeat([10, 20], 60)
    for row, times in zip(lifetimes.by_arm(case).rows, months.reshape(2, 60), strict=True):
        censored = (times >= 30).sum()
        assert row[1:4] == ["60", str(60 - censored), str(censored)]
        assert float(row[4]) == pytest.approx(np.sort(times)[29], rel=0.05)
        shape, _, scale = stats.weibull_min.fit(
            stats.CensoredData.right_censored(np.minimum(times, 30), times >= 30), floc=0
        )
        assert float(row[5].split()[0]) == pytest.approx(scale * np.log(2) ** (1 / shape), rel=0.1)
    assert f"censored: {(months >= 30).sum()})" in case.counts
    assert "censoring" not in markdown.report(records["lifetimes"])


def test_trials_and_the_events_label_are_said():
    table = pd.DataFrame({"x": np.arange(6), "k": [1, 2, 2, 4, 3, 5], "n": 10, "fate": ["alive", "dead"] * 3})
    assert "17 events in 60 trials in 6 rows" in page_of(cc.check_prior("p(k, n) ~ x", table, family="binomial"))
    assert "successes: 'dead' (3)" in page_of(cc.check_prior("fate ~ x", table, family="bernoulli", success="dead"))
    table["fate"] = ["yes", "no"] * 3
    assert "a row in which fate is 'yes'" in page_of(cc.check_prior("fate ~ x", table, family="bernoulli"))


def test_a_table_of_values_is_counted_whole():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=np.zeros((4, 3)))
    assert "Data: 12 values in 4 rows" in page_of(cc.check_prior(model))


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        ("Gamma(30, 100)", "a prior that lies away from the data"),
        ("Gamma(1, 0.001)", "a vague prior"),
        ("Gamma(0.001, 0.001)", "a vague prior"),
    ],
)
@pytest.mark.parametrize("is_solved", [False, True])
def test_a_bayes_factor_is_put_down_to_its_cause(prior, cause, is_solved):
    deaths = np.repeat([0, 1, 2, 3, 4], [144, 91, 32, 11, 2])
    shapes_and_rates = [(2, 1), [float(number) for number in re.findall(r"[\d.]+", prior)]]
    if is_solved:
        models = []
        for shape, rate in shapes_and_rates:
            with pm.Model() as model:
                pm.Poisson("deaths", pm.Gamma("rate", shape, rate), observed=deaths)
            models.append(model)
        result = cc.check_prior(models, jobs=1)
    else:
        first, second = (cc.GammaPoisson(shape=shape, rate=rate) for shape, rate in shapes_and_rates)
        result = cc.check_prior(first, y=deaths, alternatives=[second])
    (warning,) = result.comparison()["warnings"].sum()
    assert f"depends on {cause}" in warning


def test_rival_priors_go_by_their_values(records):
    assert "alternative 1" not in markdown.report(records["two priors"])
    priors = ['tau="HalfNormal(1)"', 'tau="HalfNormal(10)"', 'mu="Normal(0, 10)"']
    result = cc.check_prior("meta-analysis", y=[1, 3, 8], se=[2, 2, 2], priors=priors, jobs=1)
    assert list(result.comparison().index) == ["tau ~ HalfNormal(1)", "tau ~ HalfNormal(10)"]


def test_a_question_is_answered_under_each_rival_prior():
    priors = ['mu="Normal(0, 10)"', 'mu="Normal(0, 0.1)"']
    result = cc.check_prior("meta-analysis", y=[3, 4, 5], se=[1, 1, 1], priors=priors, question="mu > 0", jobs=1)
    _, line = answer.lines(Overview(result._results))
    assert "under “mu ~ Normal(0, 0.1)”. So whether it reaches 0.95 depends" in line
    assert "under the weaker priors the probability" in result.cases[0]["methods"]


def test_the_check_of_a_prior_opens_with_its_conflict():
    result = cc.check_prior(cc.GammaPoisson(shape=200, rate=100), y=[9, 11, 10, 12])
    first, second = answer.lines(Overview(result._results))
    assert first.startswith("The data conflict with the prior") and second.startswith("For rate,")


def test_the_headline_the_list_and_the_figure_name_one_quantity():
    with pm.Model() as model:
        pm.Normal("a")
        pm.Normal("b")
    a, b = np.random.default_rng(0).normal(size=(2, 1, 4000))
    for fit in ({"a": 0.3 * a, "b": 0.2 * b}, {"a": a + 3, "b": 0.5 * b}, {"a": 0.2 * a, "b": b + 1}):
        results = cc.check(model, fit, kind="variational", advice=False)._results
        name = re.search(r"(?:fit: |sd of )([ab]) is", results.cases[0].headline)[1]
        assert re.search(rf"(^|sd of ){name} is", gathered.of_report(Overview(results))[0].text)
        assert worst_fault(Overview(results)).heading == f"The worst fault: {name}"
        assert statuses(results)[Subject.MIXING] is Status.NOT_RUN


def test_an_improper_posterior_fails_though_no_check_does():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=[0.0])
    a, total = np.random.default_rng(0).normal(size=(2, 4, 1000))
    results = cc.check(model, {"a": 1000 * a, "b": total - 1000 * a}, advice=False)._results
    assert "improper" in results.cases[0].headline and statuses(results)[Subject.MODEL] is Status.FAILED
    assert_the_list_is_true(results)


def test_tests_of_too_few_draws_do_not_pass():
    with pm.Model() as model:
        pm.Normal("mu")
    fit = {"mu": signal.lfilter([0.14], [1, -0.99], np.random.default_rng(0).normal(size=(4, 700)))[:, 500:]}
    results = cc.check(model, fit, advice=False)._results
    assert Status.PASSED not in {statuses(results)[subject] for subject in (Subject.REFERENCE, Subject.DENSITY)}
    assert_the_list_is_true(results)


def test_models_side_by_side_have_a_conclusion_and_no_rival_hashes(records):
    (line,) = answer.lines(Overview(records["two formulas"]))
    assert "Leave-one-out cannot tell" in line
    assert "SHA-256" not in markdown.report(records["two formulas"])
    assert records["formula"].cases[0].data_sha256 in opening.provenance(records["formula"])


def test_a_plan_quotes_the_size_that_it_names():
    result = cc.plan(cc.BetaBinomial(alpha=1, beta=1), question="p > 0.3", n=[40, 160, 240], truth=[0.4])
    least = next(k for k in range(160) if stats.beta.sf(0.3, 1 + k, 161 - k) >= 0.95)
    said = " ".join(answer.lines(Overview(result._results)))
    assert f"With 160 trials, the power is {stats.binom.sf(least - 1, 160, 0.4):.3f}" in said and "240" not in said


def test_samplers_side_by_side_have_each_run_as_it_was(records):
    cases = [case.model_copy(deep=True) for case in records["side by side"].cases]
    cases[1].runs.append(cases[1].runs[-1].model_copy(update={"draws": 9000}))
    first, last = ({row[1]: row[-1] for row in table.rows} for table in matrix.matrices(cases))
    assert (first["run"], last["run"]) == ("no. 1: 4 × 1,000", "no. 3: 4 × 9,000, cautious")
    assert first["first check not passed"] == "spread of rate" and last["first check not passed"].endswith(" of rate")


def test_groups_are_in_the_order_of_their_numbers():
    labels = sorted(f"Hospital {number}" for number in range(1, 12))
    in_order = [f"Hospital {number}" for number in range(1, 12)]
    roles = {"y": [10] * 11, "trials": [100] * 11, "by": labels}
    overview = Overview(cc.check_prior(cc.BetaBinomial(alpha=1, beta=1), **roles)._results)
    assert [row[0] for row in case_list.verdicts(overview, overview.worst_first).rows] == in_order
    (pooled,) = cc.check_prior("hierarchical-binomial", **roles)._results.cases
    assert [row[0] for row in question_tables.shrinkage(pooled).rows[:11]] == in_order
