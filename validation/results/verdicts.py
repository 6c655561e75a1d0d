"""The three outcomes, and the limits that part them."""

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

# Bonferroni-adjusted p-values over all the statistics of one case.
DISAGREE_BELOW = 0.00003
SUSPECT_BELOW = 0.005
# In posterior sds.
AIMED_RESOLUTION = 0.1
# With realised errors within these, a fit's numbers read as the true ones would. Healthy chains with an ESS of 400 do.
CLOSE = {"mean_error": 0.2, "sd_error": 0.15, "coverage": 0.92}
LEAST_ESS = 100
GOOD_R_HAT = 1.01
# Past this the chains differ too much for a discrepancy to be laid on the sampler's target.
WORST_R_HAT = 1.05


def from_p(adjusted_p: float) -> Verdict:
    if adjusted_p < DISAGREE_BELOW:
        return Verdict.DISAGREE
    return Verdict.AGREE if adjusted_p >= SUSPECT_BELOW else Verdict.INCONCLUSIVE


def worst(outcomes: Iterable[Outcome | None]) -> Verdict | None:
    seen = set(outcomes)
    return next((v for v in (Verdict.DISAGREE, Verdict.INCONCLUSIVE, Verdict.AGREE) if v in seen), None)
