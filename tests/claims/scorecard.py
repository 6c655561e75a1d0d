"""Holds the counts of a study to what the manual claims, and sets the study's exit status.

A claim is of one of three kinds:

- `Never`: a wrong answer that the manual says did not occur. The first one fails the study.
- `AtMost`: a rate that the manual promises. It is tested by a one-sided binomial test.
- `Measured`: a count that the manual reports. That count is a sample too, so the two are compared by Fisher's exact
  test, one-sided. A count of a few runs can only reveal a gross change.
"""

import sys
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal, NoReturn

from scipy import stats

# A claim fails if its p-value is below this, so chance alone fails each at most once in 1,000 studies.
LEVEL = 0.001


@dataclass(frozen=True)
class Claim:
    # The outcome that is counted.
    what: str
    # The words in the manual that give the figure.
    quote: str

    @property
    def figure(self) -> str:
        """The manual's figure, as the scorecard prints it."""
        raise NotImplementedError

    def p_value(self, count: int, runs: int) -> float:
        """Returns the chance of a count at least this bad, if the claim is true."""
        raise NotImplementedError

    def is_refuted(self, count: int, runs: int) -> bool:
        return self.p_value(count, runs) < LEVEL


@dataclass(frozen=True)
class Never(Claim):
    @property
    def figure(self) -> str:
        return "none"

    def p_value(self, count: int, runs: int) -> float:
        return 0.0 if count else 1.0


@dataclass(frozen=True)
class AtMost(Claim):
    rate: float

    @property
    def figure(self) -> str:
        return f"at most {100 * self.rate:g}%"

    def p_value(self, count: int, runs: int) -> float:
        return stats.binomtest(count, runs, self.rate, alternative="greater").pvalue


@dataclass(frozen=True)
class Measured(Claim):
    count: int
    runs: int
    worse: Literal["more", "fewer"]

    @property
    def figure(self) -> str:
        return f"{self.count:,} of {self.runs:,}"

    def p_value(self, count: int, runs: int) -> float:
        table = [[count, runs - count], [self.count, self.runs - self.count]]
        alternative = "greater" if self.worse == "more" else "less"
        return stats.fisher_exact(table, alternative=alternative).pvalue


class Scorecard:
    """One study's counts, under the keys of its claims."""

    def __init__(self, claims: Mapping[Hashable, Claim]) -> None:
        self.claims = claims
        self.counts: Counter[Hashable] = Counter()
        self.runs: Counter[Hashable] = Counter()

    def add(self, key: Hashable, count: int, runs: int = 1) -> None:
        """Adds `runs` runs, of which `count` had the outcome that the claim counts."""
        if key not in self.claims:
            raise KeyError(f"the study has no claim {key!r}")
        self.counts[key] += int(count)
        self.runs[key] += int(runs)

    def finish(self) -> NoReturn:
        """Prints each claim beside the study's count, and exits: with status 1 if any count is worse."""
        print("\n| Claim | The manual | This run | p | Outcome |\n|---|--:|--:|--:|---|")
        refuted = 0
        for key, claim in self.claims.items():
            count = self.counts[key]
            runs = self.runs[key]
            stated = f"| {claim.what} | {claim.figure} |"
            if not runs:
                print(f"{stated} | | not run |")
                continue
            is_refuted = claim.is_refuted(count, runs)
            refuted += is_refuted
            outcome = "**WORSE**" if is_refuted else "holds"
            print(f"{stated} {count:,} of {runs:,} | {claim.p_value(count, runs):.2g} | {outcome} |")
        print(f"\nWorse than the manual, at a level of {LEVEL}: {refuted} of {len(self.claims)} claims.", flush=True)
        sys.exit(1 if refuted else 0)
