"""What is watched when a solved model's priors are weakened, and the findings on what then changes.

Both ways to weaken them use this: solving again in `power_scaling`, and reweighting draws in `reweighting`.
"""

from collections.abc import Collection, Iterable, Sequence

from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.results.analysis import shift_text, widening_text
from conjcheck.validation.results.records.advice import Alternative, Finding
from conjcheck.validation.results.wording import MOST_NAMED

POWER = 0.5
# In posterior sds. Halving a prior's weight moves an estimate about two thirds as far as quartering it, which closed
# forms are held to.
NOTABLE_SHIFT = 0.33
# As a fraction of the width. A parameter that its normal prior alone confines grows 41% wider.
NOTABLE_WIDENING = 0.25
# The priors that are varied.
MOST_PRIORS = 8
# The entries that are watched for a change, and the first of those that are summarised under every prior.
MOST_WATCHED = 200
MOST_SHOWN = 6
# A change in reweighted draws is the largest of many noisy ones, so it counts only beyond so many standard errors.
_CHANCE_ERRORS = 2


def watched_variables(
    variables: Iterable[Variable], scalable: Collection[str], unscalable: Collection[str]
) -> list[Variable]:
    """The variables with scalable priors first, and small ones before large. Standardised effects are left out."""
    candidates = [variable for variable in variables if variable.name not in unscalable or not variable.labels]
    return sorted(candidates, key=lambda variable: (variable.name not in scalable, len(variable.entries)))


def weaker_prior(name: str, note: str | None = None) -> Alternative:
    """The record of one variable's prior at half its weight, with nothing measured yet."""
    return Alternative(name=f"{name} weaker", prior={"power": POWER}, scaled=name, note=note)


def at_half_weight(alternative: Alternative, change: float | None, error: float | None) -> float:
    """The size of a change, as far as it is sure. One under a power nearer to 1 is extended in a straight line."""
    size = change or 0.0
    if alternative.pareto_k is not None:
        size = max(size - _CHANCE_ERRORS * (error or 0), 0.0)
    return size * (1 - POWER) / (1 - alternative.power)


def _relative_shift(alternative: Alternative) -> float:
    return at_half_weight(alternative, abs(alternative.shift or 0), alternative.shift_error) / NOTABLE_SHIFT


def _relative_widening(alternative: Alternative) -> float:
    return at_half_weight(alternative, alternative.widening, alternative.widening_error) / NOTABLE_WIDENING


def importance(alternative: Alternative) -> float:
    """How much a prior matters. Above 1, it is notable."""
    return max(_relative_shift(alternative), _relative_widening(alternative))


def mainly_widens(alternative: Alternative) -> bool:
    return _relative_widening(alternative) > _relative_shift(alternative)


def effect(alternative: Alternative) -> str:
    """The more notable of a weakening's two effects, as a clause."""
    if not mainly_widens(alternative):
        centre = f"the {alternative.shifted_centre} of {alternative.shifted_parameter}"
        unit = "posterior sd" if alternative.is_shift_in_sds else "half-widths of its 68% interval"
        predicate = f"moves {centre} by {shift_text(alternative)} {unit}"
    else:
        predicate = f"makes {alternative.widened_parameter} {widening_text(alternative).removeprefix('+')} wider"
    if alternative.pareto_k is not None:
        predicate += f" (from reweighted draws, with a Pareto k of {alternative.pareto_k:z.2f})"
    return f"{alternative.weakened}, it {predicate}"


def remark(sentence: str) -> Finding:
    return Finding(topic="sensitivity", flagged=False, sentence=sentence)


def sensitivity_findings(weaker: Sequence[Alternative], scalable: Sequence[str]) -> list[Finding]:
    """A finding for each prior that matters, or else for the one that matters most; then what was not varied."""
    answered = [alternative for alternative in weaker if alternative.shift is not None]
    answered.sort(key=importance, reverse=True)
    findings = []
    for alternative in answered:
        if importance(alternative) > 1:
            sentence = f"The estimate depends on the prior of {alternative.scaled}: {effect(alternative)}."
            findings.append(Finding(topic="sensitivity", flagged=True, sentence=sentence))
    if answered and not findings:
        largest = f"the prior of {answered[0].scaled} matters most, and {effect(answered[0])}"
        findings.append(remark(f"The estimate depends little on the priors: {largest}."))
    for alternative in weaker:
        if alternative.note:
            refusal = f"there is no answer: {alternative.note.rstrip('.')}"
            findings.append(remark(f"With the prior of {alternative.scaled} {alternative.weakened} {refusal}."))
    if not scalable:
        findings.append(remark("No prior has a weight to vary: each is flat, or is written as a Potential or factor."))
    elif len(scalable) > MOST_PRIORS:
        findings.append(remark(f"The priors of {listed(scalable[MOST_PRIORS:], MOST_NAMED)} were not varied."))
    return findings
