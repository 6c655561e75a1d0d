"""Questions about sums and intervals, and groups against a control."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import conjcheck as cc
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.update import our_twin

TRIAL = "arm,events,n\ncontrol,29,162\nlow,20,150\nhigh,13,163\n"
ARMS = ("-", "--model", "beta-binomial", "--prior", "Beta(1, 1)", "--y", "events", "--trials", "n", "--by", "arm")


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("p>1", "p > 1"),
        ("1e-3 >= p", "p <= 0.001"),
        ("0.15 > p ≥ .05", "0.05 <= p < 0.15"),
        ("w[x^2] > w[a - b]", "w[x^2] - w[a - b] > 0"),
        ("-p/2 + 3*w[<5] − 1 < 2p", "- 2.5 * p + 3 * w[<5] < 1"),
    ],
)
def test_reading(text, read):
    names = ["p", "w[x^2]", "w[a - b]", "w[<5]"]
    assert str(Question.about(text, 0.9, names)) == read
    assert str(Question.about(read, 0.9, names)) == read


@pytest.mark.parametrize(
    "text", ["p", "p = 1", "0 < p > 1", "p * > 1", "p > p", "1 < 2", "2 < p < 1", "p / 0 > 1", "pp > 1"]
)
def test_what_is_no_question(text):
    with pytest.raises(cc.InputError, match="question"):
        Question.about(text, 0.9, ["p"])


def answer(prior, question, **data):
    return cc.check_prior(prior, question=question, **data).cases[0]["question"]


def test_an_interval():
    found = answer(cc.BetaBinomial(alpha=1, beta=1), "0.05 < p < 0.15", y=[13], trials=[163])
    assert found["probability"] == approx(np.diff(stats.beta.cdf([0.05, 0.15], 14, 151))[0])


def test_two_weights_differ_as_in_the_t_test():
    a, b = np.random.default_rng(0).normal([[0], [0.5]], 1, (2, 12))
    data = {"y": np.r_[a, b], "x": {"a": np.repeat([1, 0], 12), "b": np.repeat([0, 1], 12)}}
    found = answer(cc.LinearRegression.reference(intercept=False), "w[b] - w[a] > 0", **data)
    assert (found["probability"], found["error"]) == (approx(stats.ttest_ind(a, b, alternative="greater").pvalue), None)


def test_sums_of_probabilities():
    prior, y = cc.DirichletMultinomial(alpha=1, labels=list("abcd")), [[9, 5, 3, 1]]
    assert answer(prior, "p[a] > p[b]", y=y)["probability"] == approx(stats.beta.sf(0.5, 10, 6), abs=1e-7)
    assert answer(prior, "p[a] + p[c] < 0.6", y=y)["probability"] == approx(stats.beta.cdf(0.6, 14, 8))
    lead = integrate.quad(lambda b: stats.beta.pdf(b, 6, 16) * stats.beta.sf((b + 0.1) / (1 - b), 10, 6), 0, 1)[0]
    assert answer(prior, "p[a] - p[b] > 0.1", y=y)["probability"] == approx(lead, abs=1e-7)


def test_a_sum_across_variables_comes_from_exact_draws():
    found = answer(cc.NormalGamma(mean=1, kappa=2, shape=3, rate=4), "mu > precision")
    gamma = stats.gamma(3, scale=1 / 4)
    expected = integrate.quad(lambda t: gamma.pdf(t) * stats.norm.sf(t, 1, (2 * t) ** -0.5), 0, 20)[0]
    assert found["probability"] == approx(expected, abs=4 * found["error"]) and found["error"] < 0.002


def test_each_arm_against_a_control_with_its_own_prior(cli, tmp_path):
    flags = ("--versus", "control", "--group-prior", "control: Beta(11, 32)", "--question", "ratio < 0.8")
    output = cli("check", *ARMS, *flags, "--jobs", 1, "--out", "trial", stdin=TRIAL).stdout
    result = cc.load("trial")
    assert [case["verdict"] for case in result.cases] == ["agree"] * 5
    (case,) = result["high vs control"].cases
    expected = integrate.quad(lambda p: stats.beta.pdf(p, 40, 165) * stats.beta.cdf(0.8 * p, 14, 151), 0, 1)[0]
    assert case["question"]["probability"] == approx(expected, abs=1e-7)
    assert set(case["mcmc"]["parameters"]) == {"difference", "ratio", "odds_ratio"}
    for text in (
        output,
        case["methods"],
        *((tmp_path / "trial" / f"report.{kind}").read_text() for kind in ("md", "html")),
    ):
        assert f"{expected:.3f}" in text
    assert "alpha=11, beta=32" in case["methods"]
    cli("exact", "-", "--prior-from", "trial", *ARMS[5:], "--json", stdin=TRIAL)


def test_a_wrong_contrast_is_caught(monkeypatch):
    from conjcheck.validation.stages import sampling

    def on_one_more_event(arms, *rest, attempt=sampling.attempt_on_arms):
        prior, rows = arms[0].reference.prior, arms[0].reference.rows
        return attempt([replace(arms[0], target=our_twin(prior, rows.replace(y=rows.y + 1))), arms[1]], *rest)

    monkeypatch.setattr(sampling, "attempt_on_arms", on_one_more_event)
    result = cc.check(cc.BetaBinomial(alpha=1, beta=1), y=[29, 13], trials=[162, 163], by=["a", "b"], versus="a")
    assert [case["verdict"] for case in result.cases] == ["agree", "agree", "disagree"]


def test_an_answer_that_rests_on_the_control_prior_is_flagged():
    data = {"y": [5, 9], "trials": [20, 20], "by": [0, 1], "versus": 0, "question": "difference > 0"}
    result = cc.check_prior(
        cc.BetaBinomial(alpha=1, beta=1), group_priors={0: cc.BetaBinomial(alpha=10, beta=90)}, **data
    )
    assert "depends on the prior" in result["1 vs 0"].reason


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--versus", "contrl"), "Did you mean 'control'"),
        (("--versus", "control", "--parameter", "q"), "unknown parameter 'q'"),
        (("--versus", "control", "--question", "p > ratio"), "that one alone"),
        (("--group-prior", "placebo: Beta(1, 1)"), "unknown group 'placebo'"),
        (("--group-prior", "Beta(1, 1)"), "must name a group"),
    ],
)
def test_refusals(cli, flags, message):
    assert message in cli("exact", *ARMS, *flags, stdin=TRIAL, status=2).output
