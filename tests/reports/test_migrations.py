"""What earlier releases did not store is filled in when their results are opened."""

import json
from pathlib import Path

import pytest
from pytest import approx

import conjcheck as cc

STORED = Path(__file__).parents[1] / "stored"


def reopened(stored, tmp_path):
    (tmp_path / "results.json").write_text(json.dumps(stored))
    return cc.load(tmp_path).to_dict()


def test_an_answer_that_was_stored_with_the_advice_is_the_cases():
    stored = json.loads((STORED / "format-1.json").read_text())["cases"]
    asked = [i for i, case in enumerate(stored) if (case.get("prior_check") or {}).get("question")]
    assert asked
    for i in asked:
        answer = cc.load(STORED / "format-1.json").cases[i]["question"]
        assert answer["probability"] == stored[i]["prior_check"]["question"]["probability"]


def test_a_weighted_answer_gets_the_errors_of_a_normal():
    (stored, *_) = json.loads((STORED / "format-1-weighted.json").read_text())["cases"]
    (opened, *_) = cc.load(STORED / "format-1-weighted.json").cases
    name, parameter = next(iter(stored["exact"]["parameters"].items()))
    assert "errors" not in parameter
    # The 2.5% quantile of n normal draws has a standard error of √(0.025 × 0.975 / n) / 0.05845.
    errors = opened["exact"]["parameters"][name]["errors"]
    assert errors["mean"] == parameter["mcse_mean"]
    assert errors["lower"] == approx(2.671 * parameter["mcse_mean"], rel=0.02)


@pytest.mark.parametrize(
    ("question", "keywords", "sides"),
    [
        ("p > 0.3", {"truth": [0.2, 0.3, 0.4]}, [False, False, True]),
        ("p <= 3e-1", {"truth": [0.2, 0.4]}, [True, False]),
        ("0.1 < p < 0.3", {"truth": [0.05, 0.2, 0.4]}, [False, True, False]),
        ("difference > -0.05", {"truth": [0.1, 0.3], "control_truth": 0.3}, [False, True]),
    ],
)
def test_a_plan_learns_on_which_side_each_truth_lies(tmp_path, question, keywords, sides):
    stored = cc.plan(cc.BetaBinomial(alpha=1, beta=1), question=question, n=10, **keywords).to_dict()
    for row in stored["cases"][0]["plan"]:
        del row["is_true"]
    rows = reopened(stored, tmp_path)["cases"][0]["plan"]
    assert [row["is_true"] for row in rows] == [*sides, None]


def test_a_shift_is_of_medians_in_a_solved_model_and_of_means_in_a_closed_form(tmp_path):
    stored = cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=[3, 5]).to_dict()
    _, first, second, *_ = stored["cases"][0]["prior_check"]["sensitivity"]
    del first["shifted_centre"], second["shifted_centre"]
    second["scaled"] = "rate"
    _, first, second, *_ = reopened(stored, tmp_path)["cases"][0]["prior_check"]["sensitivity"]
    assert (first["shifted_centre"], second["shifted_centre"]) == ("mean", "median")


def test_a_present_result_is_left_as_it_is(tmp_path):
    result = cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=[3, 5], question="rate > 2", derive="half=rate/2")
    assert reopened(result.to_dict(), tmp_path) == result.to_dict()


@pytest.mark.parametrize(
    ("remedy", "verdict", "usable", "step"),
    [
        ("Do not rely on this fit yet: take more draws.", "inconclusive", False, "Take more draws."),
        ("This fit is usable; to be sure, take more draws.", "inconclusive", True, "To be sure, take more draws."),
        (None, "agree", True, None),
        (None, "inconclusive", False, None),
    ],
)
def test_whether_a_fit_was_usable_is_read_from_its_remedy_or_its_verdict(tmp_path, remedy, verdict, usable, step):
    stored = json.loads((STORED / "format-1-invariance.json").read_text())
    stored["cases"][0] |= {"verdict": verdict, "remedy": remedy and {"kind": "draws", "sentence": remedy}}
    (case,) = reopened(stored, tmp_path)["cases"]
    assert case["usable"] is usable and case["headline"].startswith("Use this fit" if usable else "Do not rely")
    assert (case["remedy"] or {}).get("step") == step
