"""The records of advice on the prior and the fit."""

from typing import Any, Literal

from conjcheck.validation.results.records.base import Number, Record, Summary
from conjcheck.validation.results.records.plots import Curve

# The name of the alternative in which the likelihood is weakened, and no prior.
WEAKER_LIKELIHOOD = "weaker likelihood"


class Finding(Record):
    """What one piece of advice says. It is `flagged` if the user should act on it."""

    topic: Literal[
        "meaning",
        "prior predictive",
        "conflict",
        "sensitivity",
        "vagueness",
        "question",
        "fit",
        "evidence",
        "normalisation",
    ]
    flagged: bool
    sentence: str
    curves: list[Curve] = []


class Alternative(Record):
    """The answer under one prior, and how far it is from the answer under the user's."""

    name: str
    prior: dict[str, Any]
    # One that the user gave, by its values, if those are few enough for a sentence.
    label: str | None = None
    parameters: dict[str, Summary] = {}
    # The largest move of an estimate, in sds, and whose it is.
    shift: Number = None
    shifted_parameter: str | None = None
    # What the shift is a difference of.
    shifted_centre: Literal["mean", "median"] | None = None
    # False if that parameter has no sd, so that the shift is in half-widths of its 68% interval.
    is_shift_in_sds: bool = True
    log_bayes_factor: Number = None
    conflict_p: Number = None
    probability: Number = None
    note: str | None = None
    # In a solved model: whose prior was raised to a power, and the largest growth of a parameter's width.
    scaled: str | None = None
    widening: Number = None
    widened_parameter: str | None = None
    # The standard errors of a solved model's figures.
    shift_error: Number = None
    widening_error: Number = None
    probability_error: Number = None
    # Where draws were reweighted in place of solving again: the shape of their weights' tail.
    pareto_k: Number = None

    @property
    def power(self) -> float:
        """That to which a solved model's prior, or its likelihood, was raised."""
        return self.prior.get("power", 1.0)

    @property
    def weakened(self) -> str:
        """That power in words."""
        return "at half its weight" if self.power == 0.5 else f"at {self.power:.0%} of its weight"

    @property
    def called(self) -> str:
        """Its name in a sentence."""
        if self.name == "yours":
            return "your prior"
        if self.scaled:
            return f"the prior of {self.scaled} {self.weakened}"
        if self.label:
            return f"the prior {self.label}"
        return self.name if self.is_stated else f"the {self.name} prior"

    @property
    def is_stated(self) -> bool:
        """Whether the user gave it as an alternative. Only its stored name says so."""
        return self.name.startswith("alternative")


class Answer(Record):
    """The posterior probability of a question, and the threshold at which the answer is yes."""

    question: str
    probability: float
    threshold: float
    # The multiple of the prior's weight at which the probability meets the threshold.
    crossing_strength: Number = None
    # The standard error, where the probability comes from draws.
    error: Number = None
    # What a solved model's quadrature adds to that.
    bias: Number = None

    @property
    def total_error(self) -> float:
        """The standard error and the bias together."""
        return (self.error or 0) + (self.bias or 0)


class FitCheck(Record):
    """One statistic of the data, beside its range in data that are simulated from the posterior."""

    quantity: str
    statistic: str
    observed: Number
    lower: Number
    upper: Number
    p: float


class PriorCheck(Record):
    """All the advice on one case."""

    parameters: dict[str, Summary] = {}
    predictive: dict[str, Summary] = {}
    weight: dict[str, Number] = {}
    weight_unit: str = "observations"
    conflict_p: Number = None
    conflict_error: Number = None
    # The user's own prior comes first.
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
        """The other priors that someone might hold. The stronger one and a weaker likelihood are only shown."""
        return [other for other in self.sensitivity[1:] if other.name not in ("stronger", WEAKER_LIKELIHOOD)]
