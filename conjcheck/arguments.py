"""The types of the public functions' arguments, and of the keywords that several of them share.

`conjcheck.check` documents those keywords. Each is named after a flag, and `validation/options.py` declares it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

from conjcheck.analytic.updating.model import Model
from conjcheck.validation.options import AnalysisOptions, Drawing, Keys, StatedKind

Numbers = ArrayLike
# Beside a table, the name of a column or of several; otherwise the values themselves.
Column = str | Sequence[str] | ArrayLike


class TableKeywords(TypedDict, total=False):
    """Which columns hold the data, and how the table is read."""

    y: Column | None
    x: Column | None
    trials: Column | None
    exposure: Column | None
    event: Column | None
    count: Column | None
    success: str | int | bool | None
    decimal: Literal[".", ","] | None
    sheet: str | None
    encoding: str | None
    keep_totals: bool


class ModelKeywords(TableKeywords, total=False):
    """With those that shape a ready model or a formula."""

    se: Column | None
    by: Column | None
    versus: str | int | None
    priors: Keys | Sequence[Keys] | None
    family: str | None
    link: str | None
    times: Numbers | None
    correlated: bool
    control_y: Column | None
    control_trials: Column | None
    measure: str | None


class OnePosteriorKeywords(TableKeywords, total=False):
    """With those that suit one conjugate posterior."""

    sd: Column | None
    name: str | None
    question: str | None
    threshold: float


class TargetKeywords(ModelKeywords, total=False):
    """All that says which one posterior is meant, and how closely it is solved."""

    sd: Column | None
    name: str | None
    tolerance: float | None
    budget: float | None


class AnalysisKeywords(ModelKeywords, total=False):
    """With those that say what is asked of the posterior, and where the work is done."""

    sd: Column | None
    name: str | None
    question: str | None
    threshold: float
    sequential: bool
    sizes: Sequence[int] | None
    parameter: str | None
    alternatives: Sequence[Model]
    group_priors: Mapping[Any, Model] | None
    derive: str | Sequence[str] | Mapping[str, str]
    predict: Any
    best: bool
    jobs: int | None
    scheduler: str | None


class CheckKeywords(AnalysisKeywords, total=False):
    """With those for a conjugate model that is sampled."""

    prior: Any
    geometry: Literal["natural", "whitened"] | None


def analysis_options(keywords: Mapping[str, Any], **more: Any) -> AnalysisOptions:
    """Parses a call's keywords. Python's `priors` is the flag --prior, given once or several times."""
    return AnalysisOptions.parse({**keywords, **more, "prior": keywords.get("priors")})


def drawing_of(
    kind: StatedKind | None, log_weights: Any, weights: Any, repeats: Any, log_evidence: Sequence[float] | None
) -> Drawing:
    """What a call says of its draws. Where a flag names a column of weights, Python may give the values."""
    return Drawing(kind, log_weights, weights, repeats, log_evidence)
