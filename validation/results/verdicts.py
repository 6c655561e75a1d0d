"""The three verdicts, and the limits that decide between them."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal


class Verdict(StrEnum):
    """The outcome of a check. Each member equals its own text.

    Attributes
    ----------
    AGREE : "agree"
        No fault was found, and one as large as the resolution would have been.
    DISAGREE : "disagree"
        A fault was found, in the draws or in the model.
    INCONCLUSIVE : "inconclusive"
        The draws allow neither answer.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.Verdict.AGREE == "agree"
    True
    """

    AGREE = "agree"
    DISAGREE = "disagree"
    INCONCLUSIVE = "inconclusive"


type Outcome = Verdict | Literal["skipped"]
type Blame = Literal["model", "sampler"]

# The quantity that a test of dependence is about.
JOINT_DISTRIBUTION = "joint distribution"

# A case disagrees below this p-value, after Bonferroni's adjustment for all its statistics.
DISAGREE_BELOW = 0.00003
# Between that and this, it is inconclusive.
SUSPECT_BELOW = 0.005
# The error in a mean, in posterior sds, that a run of our own sampler aims to be able to catch.
AIMED_RESOLUTION = 0.1
# With realised errors within these, a fit's numbers read as the true ones would. Healthy chains with an ESS of 400 do.
CLOSE = {"mean_error": 0.2, "sd_error": 0.15, "coverage": 0.92}
# The least effective sample size at which draws can be said to agree.
LEAST_ESS = 100
# The greatest R-hat at which chains count as mixed.
GOOD_R_HAT = 1.01
# Past this the chains differ too much for a discrepancy to be laid on the sampler's target.
WORST_R_HAT = 1.05
# With a divergence in more than one of so many draws, only a reference can show that no mass was missed.
MANY_DIVERGENCES = 200


def from_p(adjusted_p: float) -> Verdict:
    """The verdict of one test, from its adjusted p-value."""
    if adjusted_p < DISAGREE_BELOW:
        return Verdict.DISAGREE
    return Verdict.AGREE if adjusted_p >= SUSPECT_BELOW else Verdict.INCONCLUSIVE


def are_many_divergences(divergences: float | None, draws: int) -> bool:
    return (divergences or 0) * MANY_DIVERGENCES > draws


def worst(outcomes: Iterable[Outcome | None]) -> Verdict | None:
    """The worst verdict among these outcomes, or None if none of them is a verdict."""
    present = set(outcomes)
    for verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE, Verdict.AGREE):
        if verdict in present:
            return verdict
    return None
