"""The decision, on checks that are stated outright."""

import pytest

from conjcheck.validation.decision.decide import decide, upheld
from conjcheck.validation.decision.terms import Policy
from conjcheck.validation.results.records.draws import Check


def draws(kind="moment", outcome="agree", r_hat=1.0, sd_resolution=0.1):
    p = {"agree": 0.5, "inconclusive": 0.001, "disagree": 1e-9}[outcome]
    return [
        Check(kind=kind, quantity="x", statistic="mean", outcome=outcome, z=7, adjusted_p=p, value=0.3, detail="off"),
        Check.diagnostic("chains", "length", True, value=1000),
        Check.diagnostic("x", "R-hat", r_hat <= 1.01, value=r_hat),
        Check.diagnostic("x", "least ESS", True, value=2000),
        Check.diagnostic("x", "resolution", True, value=0.1),
        Check.diagnostic("x", "sd resolution", sd_resolution <= 0.18, value=sd_resolution),
    ]


def density(outcome):
    return [Check(kind="density", quantity="shape", statistic="log density", outcome=outcome, detail="it differs")]


@pytest.mark.parametrize(
    ("checks", "policy", "verdict", "blame"),
    [
        (draws(), Policy(), "agree", None),
        (draws(), Policy(resolution=0.05), "inconclusive", None),
        (draws(sd_resolution=0.2), Policy(), "inconclusive", None),
        (draws(outcome="inconclusive"), Policy(), "inconclusive", None),
        (draws(r_hat=1.02), Policy(), "inconclusive", None),
        (draws(outcome="disagree", r_hat=1.02), Policy(), "disagree", "sampler"),
        (draws(outcome="disagree", r_hat=1.2), Policy(), "inconclusive", None),
        (density("disagree") + draws(), Policy(), "disagree", "model"),
        (density("inconclusive") + draws(), Policy(), "inconclusive", None),
        (density("agree") + draws(outcome="disagree"), Policy(), "disagree", "sampler"),
        (density("agree") + draws("predictive", "disagree"), Policy(), "disagree", "model"),
        (density("skipped") + draws(outcome="disagree"), Policy(), "disagree", None),
        (density("skipped") + draws(outcome="disagree"), Policy(same_density=True), "disagree", "sampler"),
    ],
)
def test_verdict_and_blame(checks, policy, verdict, blame):
    before = [check.model_copy() for check in checks]
    decision = decide(checks, policy)
    assert (decision.verdict, decision.blame) == (verdict, blame)
    assert any(check.outcome == "disagree" for check in upheld(checks, decision)) == (verdict == "disagree")
    assert checks == before
    reworded = [check.model_copy(update={"detail": "other words"}) for check in checks]
    assert decide(reworded, policy).verdict == verdict
