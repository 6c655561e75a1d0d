"""What is printed of an approximate answer is right to its last digit, but for rounding and its standard error."""

import re
from decimal import Decimal

import numpy as np
import pytest
from scipy import integrate

import conjcheck as cc
from conjcheck.analytic.core.digits import to_error
from conjcheck.reports.content import analysis, estimate_tables, facts
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.results import estimates
from conjcheck.validation.results.analysis import favoured, on_ranking
from conjcheck.validation.results.records.advice import Answer
from conjcheck.validation.results.records.analyses import Best, Rival
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import chance
from conjcheck.validation.workflows.exact import exact_record
from conjcheck.validation.workflows.methods import methods_sentence

GRID = np.linspace(-9, 6, 30_001)


def record_of(solution):
    exact = exact_record(solution)
    return CaseRecord(name="m", model="m", statement="", n=0, prior={}, exact=exact, reported=["x"])


def misses(text, *truths):
    """How far each number in the text is from its truth, in units of its last digit."""
    printed = [Decimal(each) for each in re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?", text)]
    return [abs(float(a) - b) / 10.0 ** a.as_tuple().exponent for a, b in zip(printed, truths, strict=True)]


def log_rates(counts):
    names = [f"x[{i}]" for i in range(len(counts))]
    return cc.LogDensity(lambda x: (counts * x - np.exp(x) - x**2 / 2).sum(), names, lambda x: counts - np.exp(x) - x)


def by_quadrature(count):
    """Of a Poisson's log rate under a standard normal prior: the mean, the sd and the CDF on the grid."""
    density = np.exp(count * GRID - np.exp(GRID) - GRID**2 / 2)
    cdf = integrate.cumulative_trapezoid(density, GRID, initial=0)
    mean = np.average(GRID, weights=density)
    return mean, np.average((GRID - mean) ** 2, weights=density) ** 0.5, cdf / cdf[-1]


def test_a_weighted_answer_against_quadrature():
    found, widths = [], []
    for seed in range(3):
        counts = np.random.default_rng(seed).poisson(3, 14)
        solution = cc.solve(log_rates(counts))
        assert solution.basis == "weighted"
        case = record_of(solution)
        methods = methods_sentence(case)
        for i, (count, summary) in enumerate(zip(counts, case.exact.parameters.values(), strict=True)):
            mean, sd, cdf = by_quadrature(count)
            median, lower, upper = np.interp([0.5, 0.025, 0.975], cdf, GRID)
            cells = [estimates.point(summary, "mean", 6), estimates.spread(summary), estimates.ends(summary)]
            found += misses(" ".join(cells), mean, sd, lower, upper)
            for quoted in re.findall(rf"x\[{i}\] (\S+ \(.*?\))", methods):
                found += misses(quoted, median, lower, upper)
            answer = Question.parse(f"x[{i}] < 0.5", 0.9, solution).answer(solution)
            if not (text := chance(answer.probability, answer.total_error))[0].isalpha():
                found += misses(text, np.interp(0.5, GRID, cdf))
            widths.append((upper - lower) * 10 ** -Decimal(cells[-1].split()[-1]).as_tuple().exponent)
    # Rounding gives up to a half. A standard error is at most one unit, and three of them are rare.
    assert np.mean(np.array(found) <= 1.5) > 0.97 and max(found) < 3.5
    # Nor are digits thrown away: every interval spans many units of the last.
    assert min(widths) > 8


def test_an_exact_answer_at_a_loose_tolerance():
    solution = cc.solve(log_rates(np.ones(3)), 0.02)
    table = estimate_tables.comparison(record_of(solution))
    mean, sd, _ = by_quadrature(1)
    for row in table.rows:
        assert max(misses(" ".join(row[1:3]), mean, sd)) <= 1.5


@pytest.mark.parametrize(
    ("text", "value", "error", "expected"),
    [
        ("5.9727", 5.9727, 0.003, "5.97"),
        ("5.97", 5.9727, 1e-5, "5.97"),
        ("12,345", 12345.0, 40, "12,300"),
        ("+0.04", 0.04, 0.02, "+0.0"),
        ("-0.004", -0.004, 0.01, "0.00"),
        ("1.234e-09", 1.234e-9, 6e-11, "1.2e-09"),
        ("4.56e+45", 4.56e45, 9e43, "4.6e+45"),
    ],
)
def test_rounding(text, value, error, expected):
    assert to_error(text, value, error) == expected


def test_a_probability_is_not_called_certain_or_across_a_threshold_that_is_within_its_error():
    assert [chance(p, error) for p, error in ((0.9874, 0.002), (0, 1e-4), (0.9998, 2e-4), (1, None))] == [
        "0.99",
        "below 0.0003",
        "above 0.9992",
        "above 0.999999",
    ]
    text = facts.answer_text(Answer(question="x > 0", probability=0.9512, threshold=0.95, error=0.003))
    assert text == "P(x > 0) is 0.95 (from draws, standard error 0.003), which is within its error of 0.95."


def test_bayes_factors_and_rankings():
    rivals = [
        Rival(name="a", log_evidence=-185.574, log_evidence_error=0.05, log_bayes_factor=0),
        Rival(name="b", log_evidence=-189.311, log_evidence_error=0.05, log_bayes_factor=-3.737),
    ]
    case = CaseRecord(name="m", model="m", statement="", n=0, prior={}, comparison=rivals)
    assert analysis.comparison([case]).rows[1][1:3] == ["-189.3 ± 0.05", "-3.7"]
    # e^3.737 is 41.97, with a standard error of 1.2.
    assert favoured(rivals) == ["the Bayes factor for “a” was 40 against “b”"]
    best = Best(parameter="p", probability=0.6234, expected_loss=0.012345, error=0.02)
    assert on_ranking("A", best).endswith("was 0.62, with an expected loss of 0.012")
