"""The records of draws, and of how they were judged."""

from typing import Any, Literal

from conjcheck.validation.results.records.base import Number, Record, Summary
from conjcheck.validation.results.records.plots import Ecdf
from conjcheck.validation.results.verdicts import Outcome, Verdict, are_many_divergences

# The statistic of the check that holds the log density which came with some draws to the model's.
OWN_DENSITY = "own log density"


class Sampled(Summary):
    """The summary of one quantity's draws, with its diagnostics."""

    map: Number = None
    mcse_mean: Number = None
    mcse_sd: Number = None
    ess_bulk: Number = None
    r_hat: Number = None
    z: Number = None
    # The error of the mean, in the reference's sds.
    mean_error: Number = None
    # The error of the sd, as a share of the reference's.
    sd_error: Number = None
    # The reference's probability of the draws' 95% interval.
    coverage: Number = None


class Mcmc(Record):
    """The draws that were judged, and what made them."""

    sampler: str
    chains: int
    draws: int
    divergences: int | None = None
    # The error bars that were used, such as "chains" or "weighted ensemble".
    kind: str | None = None
    # The coordinates that our own sampler moved in.
    geometry: Literal["natural", "whitened"] | None = None
    parameters: dict[str, Sampled]
    predictive: dict[str, Sampled] = {}
    # What the draws were held against. None where that is not recorded.
    basis: Literal["exact", "weighted", "invariance"] | None = None

    @property
    def has_many_divergences(self) -> bool:
        return are_many_divergences(self.divergences, self.chains * self.draws)


class Remedy(Record):
    """The one next step that fits the evidence."""

    kind: Literal[
        "none", "model", "mode", "non-centre", "target_accept", "reparameterise", "sampler", "draws", "reference"
    ]
    # It opens by saying whether the fit can be used meanwhile. The `step` is a sentence on the action alone.
    sentence: str
    step: str | None = None
    variable: str | None = None
    # In each chain.
    draws: int | None = None


class Check(Record):
    """One test or diagnostic: a statistic of a quantity, and its outcome."""

    # "invariance": a test against the model's density, where there are tests against a reference too.
    kind: Literal[
        "density", "moment", "distribution", "invariance", "map", "predictive", "diagnostic", "rank", "evidence"
    ]
    quantity: str
    statistic: str
    outcome: Outcome
    value: Number = None
    tolerance: Number = None
    z: Number = None
    ess: Number = None
    adjusted_p: Number = None
    detail: str | None = None
    # The standard error of `value`, where that is the size of an error in the draws.
    value_error: Number = None

    @classmethod
    def diagnostic(cls, quantity: str, statistic: str, passed: bool, **details: Any) -> "Check":
        """A condition for judging, which leaves the case in doubt where it fails."""
        outcome = Verdict.AGREE if passed else Verdict.INCONCLUSIVE
        return cls(kind="diagnostic", quantity=quantity, statistic=statistic, outcome=outcome, **details)


class LargestError(Record):
    """The largest error in a parameter itself, as a reason gives it: in sds for a mean, and a fraction for an sd."""

    quantity: str
    size: Number


class Run(Record):
    """One attempt at sampling. The last one's checks are the case's; earlier ones keep theirs here."""

    chains: int
    draws: int
    seed: int
    careful: bool
    verdict: Verdict
    reason: str
    resolution: Number
    sd_resolution: Number = None
    divergences: int
    checks: list[Check] = []
    geometry: Literal["natural", "whitened"] | None = None
    # The largest errors in any parameter's normal score: in sds, and as a fraction of the sd.
    mean_error: Number = None
    sd_error: Number = None
    largest_errors: dict[Literal["mean", "spread"], LargestError] = {}
    # The least effective sample size of any mean or spread.
    ess: Number = None
    gradients: int | None = None
    # CPU time. Only a comparison of samplers keeps it, so that other results repeat to the last byte.
    seconds: Number = None


class Contest(Record):
    """The case's place in the matrix of targets by samplers. For a fit that was given, `sampler` is its name."""

    target: str
    sampler: str


class Calibration(Record):
    """A calibration: how many simulations were made, failed and were run again; and the ECDFs of their ranks."""

    simulations: int
    failed: int
    rerun: int
    ranks: list[Ecdf]
    sampler: str | None = None
