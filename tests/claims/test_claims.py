"""A study fails when it does worse than the manual, and the claims that it is held to are the manual's."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.claims.manual import STUDIES
from tests.claims.scorecard import AtMost, Measured, Never, Scorecard

ROOT = Path(__file__).parents[2]
SOURCE = ("an outcome", "a quote")


def exit_status(claim, count, runs):
    scorecard = Scorecard({"key": claim})
    scorecard.add("key", count, runs)
    with pytest.raises(SystemExit) as ending:
        scorecard.finish()
    return ending.value.code


@pytest.mark.parametrize(
    ("claim", "runs", "passing", "failing"),
    [
        (Never(*SOURCE), 10_000, [0], [1]),
        (AtMost(*SOURCE, 0.05), 200, [0, 10, 21], [22, 200]),
        (Measured(*SOURCE, 31, 1000, "more"), 1000, [0, 31, 50], [70]),
        (Measured(*SOURCE, 415, 420, "fewer"), 420, [420, 415, 405], [390]),
        # None in 50 is weak evidence, which 3 in 100 does not contradict.
        (Measured(*SOURCE, 0, 50, "more"), 1000, [0, 30], [200]),
    ],
)
def test_a_worse_rate_fails_and_an_equal_or_better_one_passes(claim, runs, passing, failing):
    assert {exit_status(claim, count, runs) for count in passing} == {0}
    assert {exit_status(claim, count, runs) for count in failing} == {1}


def test_counts_add_up_and_every_claim_is_printed(capsys):
    scorecard = Scorecard({"wrong": Never(*SOURCE), "idle": Never(*SOURCE)})
    scorecard.add("wrong", True)
    scorecard.add("wrong", 0, 9)
    with pytest.raises(KeyError):
        scorecard.add("misspelt", 1)
    with pytest.raises(SystemExit):
        scorecard.finish()
    printed = capsys.readouterr().out
    assert "| none | 1 of 10 | 0 | **WORSE** |" in printed
    assert "not run" in printed


def on_one_line(text):
    return " ".join(text.split())


def counts_in(quote, runs):
    """Returns every count of `runs` that a quote gives: in digits, words or percent, or as the sum of a column."""
    counts = {int(digits.replace(",", "")) for digits in re.findall(r"(?<![\d.])\d[\d,]*(?![\d%]|\.\d)", quote)}
    words = {"none": 0, "one": 1, "all": runs}
    counts |= {count for word, count in words.items() if re.search(rf"\b{word}\b", quote, re.IGNORECASE)}
    for percent in re.findall(r"([\d.]+)%", quote):
        exact = float(percent) / 100 * runs
        counts |= {count for count in (int(exact), int(exact) + 1) if abs(count - exact) < 0.51}
    rows = [line.split("|") for line in quote.strip().splitlines()]
    for column in zip(*rows, strict=True):
        if all(cell.strip().isdigit() for cell in column):
            counts.add(sum(map(int, column)))
    return counts


@pytest.mark.parametrize("study", STUDIES)
def test_each_figure_stands_in_the_manual(study):
    for claim in STUDIES[study].values():
        page = on_one_line((ROOT / "docs/accuracy.md").read_text())
        assert on_one_line(claim.quote) in page, claim
        if isinstance(claim, Measured):
            assert claim.count in counts_in(claim.quote, claim.runs), claim
        if isinstance(claim, AtMost):
            assert f"{claim.rate:.0%}" in claim.quote or f"once in {1 / claim.rate:,.0f}" in claim.quote, claim


@pytest.mark.parametrize("study", STUDIES)
def test_each_measured_claim_passes_at_its_own_count_and_can_fail(study):
    for claim in STUDIES[study].values():
        if isinstance(claim, Measured):
            worst = claim.runs if claim.worse == "more" else 0
            assert not claim.is_refuted(claim.count, claim.runs), claim
            assert claim.is_refuted(worst, claim.runs), claim


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("failing", ["solved.hunt", "no study"])
def test_make_study_runs_every_study_and_fails_if_any_did(tmp_path, failing):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "ran $2"\ntest "$2" != "benchmarks.{failing}"\n')
    python.chmod(0o755)
    command = ["make", "--old-file=.venv/installed", "study", f"BIN={tmp_path}"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert set(re.findall(r"^ran benchmarks\.(\S+)", run.stdout, re.MULTILINE)) >= set(STUDIES)
    assert (run.returncode != 0) == (failing in STUDIES)
