"""The schema of results.json. A number that is not finite is stored as null."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, computed_field, model_validator

from conjcheck.validation.results.verdicts import Blame, Outcome, Verdict, worst
from conjcheck.validation.results.wording import plural, with_events

FORMAT = 1


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


Number = Annotated[float | None, AfterValidator(_finite)]


class Record(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Summary(Record):
    mean: Number = None
    sd: Number = None
    median: Number = None
    lower: Number = None
    upper: Number = None
    note: str | None = None


class ExactParameter(Summary):
    map: Number = None
    mle: Number = None
    # The Monte Carlo standard error of a weighted mean.
    mcse_mean: Number = None


class Exact(Record):
    posterior: dict[str, Any]
    state: dict[str, Any]
    log_evidence: Number
    quadrature_error: Number = None
    parameters: dict[str, ExactParameter]
    other_estimates: dict[str, Number] = {}
    mle_note: str | None = None
    predictive: dict[str, Summary]
    predictive_at: dict[str, Any] = {}
    # Of a solved model: how, and a bound on the error of every marginal CDF.
    method: str | None = None
    error: Number = None
    # A weighted answer's bounds hold 99 times in 100. Only it has the three figures below.
    basis: Literal["exact", "weighted"] = "exact"
    ess: Number = None
    pareto_k: Number = None
    log_evidence_error: Number = None


class Sampled(Summary):
    map: Number = None
    mcse_mean: Number = None
    mcse_sd: Number = None
    ess_bulk: Number = None
    r_hat: Number = None
    z: Number = None
    # Against a reference: in its sds; as a share of its sd; and its probability of the draws' 95% interval.
    mean_error: Number = None
    sd_error: Number = None
    coverage: Number = None


class Mcmc(Record):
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
    # What the draws were held against. None where only their diagnostics could be found, and in older files.
    basis: Literal["exact", "weighted", "invariance"] | None = None


class Remedy(Record):
    """The one next step that fits the evidence."""

    kind: Literal["none", "model", "mode", "non-centre", "target_accept", "sampler", "draws", "reference"]
    sentence: str
    variable: str | None = None
    # In each chain.
    draws: int | None = None


class Check(Record):
    kind: Literal["density", "moment", "distribution", "map", "predictive", "diagnostic", "rank", "evidence"]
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
    """In the parameter's own units, as a reason gives it: sds for a mean, and a fraction for an sd."""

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
    # The largest in any parameter's normal score: in sds, and as a fraction of the sd.
    mean_error: Number = None
    sd_error: Number = None
    largest_errors: dict[Literal["mean", "spread"], LargestError] = {}
    # The least of any mean or spread.
    ess: Number = None
    gradients: int | None = None
    # CPU time. Only a comparison of samplers keeps it, so that other results repeat to the last byte.
    seconds: Number = None


class Contest(Record):
    """The case's place in the matrix of targets by samplers."""

    target: str
    sampler: str


class Curve(Record):
    """Densities in equal bins from `lower` to `upper`, by series."""

    title: str
    lower: float
    upper: float
    discrete: bool = False
    series: dict[str, list[float]]
    mark: Number = None


class Ecdf(Record):
    """ECDF minus the uniform CDF at equal steps from 0 to 1, with a simultaneous 95% band."""

    title: str
    difference: list[float]
    lower: list[float]
    upper: list[float]


class Simplex(Record):
    labels: list[str]
    points: dict[str, list[list[float]]]


class Plots(Record):
    densities: list[Curve] = []
    ecdfs: list[Ecdf] = []
    predictives: list[Curve] = []
    simplex: Simplex | None = None


class Finding(Record):
    topic: Literal["meaning", "conflict", "sensitivity", "vagueness", "question", "fit", "evidence", "normalisation"]
    flagged: bool
    sentence: str
    curves: list[Curve] = []


class Alternative(Record):
    name: str
    prior: dict[str, Any]
    parameters: dict[str, Summary] = {}
    shift: Number = None
    shifted_parameter: str | None = None
    # What the shift is a difference of.
    shifted_centre: Literal["mean", "median"] | None = None
    log_bayes_factor: Number = None
    conflict_p: Number = None
    probability: Number = None
    note: str | None = None
    # In a solved model: whose prior was raised to a power, and the largest growth of a parameter's width.
    scaled: str | None = None
    widening: Number = None
    widened_parameter: str | None = None

    @property
    def called(self) -> str:
        """Its name in a sentence."""
        if self.name == "yours":
            return "your prior"
        if self.scaled:
            return f"the prior of {self.scaled} at half its weight"
        return self.name if self.name.startswith("alternative") else f"the {self.name} prior"


class Answer(Record):
    question: str
    probability: float
    threshold: float
    crossing_strength: Number = None
    # The standard error, where the probability comes from draws.
    error: Number = None


class FitCheck(Record):
    quantity: str
    statistic: str
    observed: Number
    lower: Number
    upper: Number
    p: float


class PriorCheck(Record):
    parameters: dict[str, Summary] = {}
    predictive: dict[str, Summary] = {}
    weight: dict[str, Number] = {}
    weight_unit: str = "observations"
    conflict_p: Number = None
    conflict_error: Number = None
    sensitivity: list[Alternative] = []
    question: Answer | None = None
    fit: list[FitCheck] = []
    fit_p: Number = None
    findings: list[Finding] = []

    def absorb(self, other: "PriorCheck") -> None:
        """Adds another adviser's findings, and whatever else it has set."""
        self.findings += other.findings
        for key, declared in PriorCheck.model_fields.items():
            if key != "findings" and getattr(other, key) != declared.default:
                setattr(self, key, getattr(other, key))

    @property
    def plausible(self) -> list[Alternative]:
        """The other priors that someone might hold. Nobody proposed the stronger one, which is only shown."""
        return [other for other in self.sensitivity[1:] if other.name != "stronger"]


class LineFrame(Record):
    """Two weights after n rows: the last row's likelihood and the posterior on a grid, and sampled lines."""

    n: int
    likelihood: list[list[float]] | None
    posterior: list[list[float]] | None
    extent: list[float]
    x: list[float]
    lines: list[list[float]]
    points: list[list[float]]
    # Where the posterior's grid lies, if not over all of `extent`.
    posterior_extent: list[float] | None = None


class Sequential(Record):
    sizes: list[float]
    parameters: dict[str, dict[str, list[Number]]]
    weights: list[str] = []
    frames: list[LineFrame] = []
    simplex: Simplex | None = None


class Calibration(Record):
    simulations: int
    failed: int
    rerun: int
    ranks: list[Ecdf]
    sampler: str | None = None


class Absorbed(Record):
    """A table that went into a stored prior."""

    n: int
    data_sha256: str


class ComparedArm(Record):
    group: str
    amount: str
    events: Number = None
    # Empty for the reference prior.
    prior: dict[str, Any]


class Compared(Record):
    """Two groups, the second of which is the control. The contrasts themselves are the case's parameters."""

    parameter: str
    arms: Annotated[list[ComparedArm], Field(min_length=2, max_length=2)]
    probability_greater: Number = None


class Pooling(Record):
    """Groups that share a distribution: their variable, the name of its mean, and each one's estimate by itself."""

    variable: str
    overall: str
    own: dict[str, Number]
    # What each group's estimate was made from, by a heading such as "Standard error".
    data: dict[str, dict[str, Number]] = {}


class Survival(Record):
    """The fitted curve with its 95% band, and the (time, survival) steps of the Kaplan-Meier estimate."""

    times: list[float]
    lower: list[float]
    median: list[float]
    upper: list[float]
    steps: list[list[float]]


class Design(Record):
    question: str
    threshold: float
    parameter: str
    unit: str
    # Null for one arm, and empty for the reference prior.
    control_prior: dict[str, Any] | None = None


class PlanRow(Record):
    n: int | float
    # Null where the chance is averaged over the prior.
    truth: Number
    probability: float
    control_n: int | float | None = None
    control_truth: Number = None
    # For one arm, the successes, events or mean that answer the question.
    least: Number = None
    most: Number = None
    # Whether what the question asks is so at this truth: if it is, success is power, and if not, a type I error.
    is_true: bool | None = None


class Sources(Record):
    """The names of the files that were read, and the table's columns by role."""

    data: str | None = None
    columns: dict[str, str] = {}
    draws: list[str] = []


class Derivation(Record):
    """A function of the parameters, whose summary is among them. `error` bounds its CDF's, as `Exact.error` does."""

    expression: str
    basis: Literal["exact", "weighted"]
    error: float
    state: dict[str, Any]


class Estimate(Summary):
    basis: Literal["exact", "weighted"]
    error: float
    mcse_mean: Number = None


class Prediction(Record):
    """At one new row, counted from 1: the expected value, and a new observation."""

    row: int
    inputs: dict[str, Any]
    mean: Estimate | None = None
    new: Estimate
    # The columns in which it names a group that the data lack.
    new_groups: list[str] = []
    # Of each level of an ordered response.
    probabilities: dict[str, float] | None = None


class Best(Record):
    """The chance that this group's parameter is the greatest, and how far it is expected to fall short of that."""

    parameter: str
    probability: Number = None
    expected_loss: Number = None
    error: Number = None
    # The parameter's distribution, from which a resumed run ranks it again.
    state: dict[str, Any] = {}


class _Scored(Record):
    name: str
    log_evidence: Number = None
    log_evidence_error: Number = None
    # With its standard error over the rows, and its Monte Carlo error.
    elpd_loo: Number = None
    elpd_loo_se: Number = None
    elpd_loo_mcse: Number = None
    p_loo: Number = None
    pareto_k: Number = None
    warnings: list[str] = []


class Score(_Scored):
    """What a comparison must know of one model."""

    # Each row's elpd; and how often each row occurred, unless all did once.
    pointwise: list[float] = []
    counts: list[float] = []
    # By prior: how much higher the log evidence would be under one as narrow as the data allow.
    vagueness: dict[str, float] = {}
    # A prior that PyMC leaves without its constant, which cancels only against the same prior.
    unnormalised: str | None = None


class Rival(_Scored):
    """One of several models of the same rows. The factor and the difference are against the best by that measure."""

    group: str | None = None
    log_bayes_factor: Number = None
    elpd_difference: Number = None
    elpd_difference_se: Number = None


class Borrowing(Record):
    """A prior fitted to a pooled model's new group. `error` is the fit's in the CDF, and `ess` is by ELIR."""

    source: str
    robust: float
    components: int
    error: float
    ess: float
    informative_ess: float
    unit: str

    @classmethod
    def of(cls, prior: object) -> "Borrowing | None":
        return cls(**origin) if (origin := getattr(prior, "origin", None)) else None


class CaseRecord(Record):
    name: str
    model: str
    statement: str = ""
    source: str | None = None
    group: str | None = None
    stage_of: str | None = None
    n: int
    # The data in words, where the number of rows does not say how much there is: "163 trials".
    amount: str | None = None
    # The total of y, where that counts successes or events.
    events: Number = None
    # Stored beside the cases, so that a case is the same however its table was saved or named.
    read_from: Sources | None = Field(default=None, exclude=True)
    left_out: int = 0
    prior: dict[str, Any]
    known: dict[str, Any] = {}
    reference_prior: bool = False
    data_sha256: str | None = None
    fingerprint: str | None = None
    verdict: Verdict | None = None
    reason: str = ""
    resolution: Number = None
    sd_resolution: Number = None
    blame: Blame | None = None
    # How far the draws' numbers are from the truth, in words; and what to do about it.
    accuracy: str | None = None
    remedy: Remedy | None = None
    # What no check looked at, each as a phrase.
    unchecked: list[str] = []
    error: str | None = None
    notes: list[str] = []
    table_notes: list[str] = []  # those of `notes` that are about the whole table, not this group
    in_prior: list[Absorbed] = []
    methods: str | None = None
    exact: Exact | None = None
    mcmc: Mcmc | None = None
    checks: list[Check] = []
    runs: list[Run] = []
    contest: Contest | None = None
    question: Answer | None = None
    contrast: Compared | None = None
    # The variables that matter most, where the model says which.
    reported: list[str] = []
    pooling: Pooling | None = None
    survival: Survival | None = None
    # Of a regression on lifetimes, by arm.
    survival_by: dict[str, Survival] = {}
    derived: dict[str, Derivation] = {}
    predictions: list[Prediction] | None = None
    # Among the cases that `ranked_with` names; or, by label, among the entries of one of its own variables.
    best: Best | None = None
    best_within: dict[str, Best] = {}
    ranked_with: str | None = None
    # The cases with the same `compared_with` share a comparison. `rival` is this one's name there.
    rival: str | None = None
    scores: list[Score] = []
    comparison: list[Rival] = []
    compared_with: str | None = None
    borrowed: Borrowing | None = None
    # Choices in the analysis that a methods sentence must state.
    choices: list[str] = []
    design: Design | None = None
    plan: list[PlanRow] | None = None
    prior_check: PriorCheck | None = None
    sequential: Sequential | None = None
    calibration: Calibration | None = None
    plots: Plots | None = None

    @property
    def basis(self) -> str | None:
        """What the answer is, and so what any draws were held against."""
        return self.exact.basis if self.exact else self.mcmc.basis if self.mcmc else None

    @property
    def outcome(self) -> list[str]:
        """What every output says first of judged draws, a sentence each."""
        unchecked = f"Not checked: {'; '.join(self.unchecked)}." if self.unchecked else None
        remedy = self.remedy.sentence if self.remedy else None
        return list(filter(None, [self.accuracy, remedy, self.reason, unchecked]))

    @property
    def counts(self) -> str:
        return with_events(self.amount or plural(self.n, "observation"), self.events)

    @property
    def own_notes(self) -> list[str]:
        return [note for note in self.notes if note not in self.table_notes]

    @property
    def sampler(self) -> str | None:
        """The one that ran, if any did."""
        return self.mcmc.sampler if self.mcmc else self.calibration.sampler if self.calibration else None

    @property
    def is_prior_alone(self) -> bool:
        return self.data_sha256 is not None and not self.n and not self.left_out

    @property
    def answer(self) -> Answer | None:
        """Older files hold it with the advice alone."""
        return self.question or (self.prior_check.question if self.prior_check else None)

    @property
    def advice_error(self) -> str | None:
        """Why there is no advice beside a verdict. Any other error is the case's reason."""
        return self.error if self.mcmc else None

    @property
    def flagged(self) -> list[Finding]:
        return [finding for finding in self.prior_check.findings if finding.flagged] if self.prior_check else []


def weakest_basis(cases: Iterable[CaseRecord]) -> str | None:
    found = {case.basis for case in cases}
    return next((basis for basis in ("invariance", "weighted", "exact") if basis in found), None)


def standings(cases: Iterable[CaseRecord]) -> dict[str, Best]:
    """Every group that was ranked, by its label or, where there are several rankings, by its case's name too."""
    cases = [case for case in cases if case.best_within or (case.best and case.best.probability is not None)]
    names = [case.contest.target if case.contest else case.name for case in cases]
    several = len({case.ranked_with or name for name, case in zip(names, cases, strict=True)}) > 1
    found = dict[str, Best]()
    for name, case in zip(names, cases, strict=True):
        found |= {f"{name}: " * several + label: best for label, best in case.best_within.items()}
        found |= {name if several else str(case.group): case.best} if case.best else {}
    return found


class Results(Record):
    format: int = FORMAT
    seed: int
    versions: dict[str, str]
    settings: dict[str, Any] = {}
    cases: Annotated[list[CaseRecord], Field(min_length=1)]
    comparison: list[Rival] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def read_from(self) -> list[Sources | None]:
        return [case.read_from for case in self.cases]

    @model_validator(mode="before")
    @classmethod
    def _with_sources_in_cases(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or "read_from" not in stored:
            return stored
        stored = dict(stored)
        sources, cases = stored.pop("read_from"), stored.get("cases", ())
        # Where someone has taken cases out, the rest can no longer be told their files.
        with suppress(TypeError, ValueError):
            stored["cases"] = [case | {"read_from": own} for case, own in zip(cases, sources, strict=True)]
        return stored

    @property
    def verdict(self) -> Verdict | None:
        return worst(case.verdict for case in self.cases)
