"""What to tell the owner of a fit: how far off it is, and the one next step that fits the evidence."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conjcheck.analytic.core.phrases import listed
from conjcheck.validation.decision.terms import APART_R_HAT, LONG_CHAIN, Decision, Evidence, Policy
from conjcheck.validation.results.closeness import WorstError, worst_error
from conjcheck.validation.results.records.draws import Remedy, Sampled
from conjcheck.validation.results.verdicts import CLOSE, Verdict
from conjcheck.validation.results.wording import plural, rounded_up

# Fewer divergences than one in so many draws explain nothing, if no test finds a fault.
_STRAY_DIVERGENCES = 1000
# With more than one in so many, only a reference can show that no part of the posterior was missed.
_MANY_DIVERGENCES = 200
# The worst of many entries may have this R-hat by chance, so it is excused if the least ESS is at least the next.
_CHANCE_R_HAT = 1.02
_AMPLE_ESS = 400


class Funnel(NamedTuple):
    scale: str
    effects: Sequence[str]


class Signs(NamedTuple):
    """What was seen of the posterior and the draws, besides the checks, that may explain a poor fit."""

    # A scale that moves more freely with its effects than without.
    funnel: Funnel | None = None
    # An entry with modes that the chains do not pass between.
    modes: str | None = None
    # The number of draws in all the chains.
    draws: int = 0
    # A variable whose total mass changes with its parents.
    unnormalised: str | None = None
    # The solver's words, if it found the posterior improper.
    improper: str | None = None
    # Free variables that the draws lack, and that do not follow from those that they have.
    lacking: Sequence[str] = ()


def is_close(parameters: Mapping[str, Sampled]) -> bool:
    """Whether every realised error is small. A moment need not exist, but some interval's coverage must be known."""
    errors = {kind: worst_error(parameters, kind) for kind in CLOSE}
    return errors["coverage"] is not None and all(error.is_close for error in errors.values() if error is not None)


def is_sound(evidence: Evidence, draws: int) -> bool:
    """Whether nothing is suspect in so many draws that have no reference, but for an R-hat that chance explains."""
    if _has_many_divergences(evidence, draws):
        return False
    failed = {statistic for statistic in evidence.diagnostics if evidence.failed(statistic)}
    if (evidence.value("R-hat") or 0) <= _CHANCE_R_HAT and (evidence.value("least ESS") or 0) >= _AMPLE_ESS:
        failed.discard("R-hat")
    return not failed and all(check.outcome == Verdict.AGREE for check in evidence.tests)


def accuracy_text(
    parameters: Mapping[str, Sampled], evidence: Evidence, reference_ess: float | None = None
) -> str | None:
    """A sentence on the worst realised errors. `reference_ess` is that of a weighted reference's least known mean."""
    heavy_tails = evidence.diagnostics.get("heavy tails")
    clauses = []
    if mean := worst_error(parameters, "mean_error"):
        clauses.append(_mean_clause(mean, "the weighted reference" if reference_ess else "the truth"))
    if heavy_tails:
        clauses.append(str(heavy_tails.detail))
    if sd := worst_error(parameters, "sd_error"):
        clauses.append(_sd_clause(sd, "other sds" if heavy_tails else "sds"))
    if coverage := worst_error(parameters, "coverage"):
        clauses.append(f"the 95% interval of {coverage.name} really holds {coverage.size:.0%}")
    if not clauses:
        return None
    text = "; ".join(clauses)
    text = f"{text[0].upper()}{text[1:]}."
    if reference_ess:
        text += f" The reference has a Monte Carlo error of {reference_ess**-0.5:.1g} sd itself."
    return text


def _mean_clause(error: WorstError, truth: str) -> str:
    if error.is_close:
        return f"your means are within {max(rounded_up(abs(error.size)), 0.001):.2g} sd of {truth}"
    to_two_digits = float(f"{abs(error.size):.2g}")
    side = "above" if error.size > 0 else "below"
    return f"the mean of {error.name} is {to_two_digits:,g} sd {side} {truth}"


def _sd_clause(error: WorstError, sds: str) -> str:
    if error.is_close:
        return f"your {sds} are within {max(rounded_up(100 * abs(error.size)), 0.1):.2g}%"
    direction = "large" if error.size > 0 else "small"
    return f"the sd of {error.name} is {abs(error.size):,.0%} too {direction}"


def remedy_for(evidence: Evidence, decision: Decision, policy: Policy, signs: Signs, close: bool) -> Remedy | None:
    """The one next step, if any fits. `close` says that the realised errors are small.

    A fault in the model comes first, then the shape of the posterior, then the sampler, and last the number of draws.
    """
    if remedy := _mend_model(evidence, decision, signs):
        return remedy

    is_accurate = close and not _may_be_close_by_luck(evidence, decision)
    is_usable = is_accurate
    if policy.basis == "invariance":
        is_usable = bool(evidence.tests) and is_sound(evidence, signs.draws)
    opening = _opening(evidence, decision, is_usable)
    if decision.verdict is Verdict.AGREE:
        if not is_accurate:
            text = f"{opening}it agrees only at the looser resolutions, so take more draws."
            return Remedy(kind="draws", sentence=text)
        if not _has_many_divergences(evidence, signs.draws):
            return _nothing_to_mend(evidence, signs)

    if remedy := _mend_shape(evidence, decision, signs, opening):
        return remedy
    if remedy := _sample_again(evidence, decision, opening):
        return remedy
    if is_usable and policy.basis == "invariance":
        text = "Nothing calls for a change to this fit, though no check here can prove it right."
        return Remedy(kind="none", sentence=text)
    if is_usable and decision.is_clean:
        text = f"{opening}solve with a smaller tolerance, as more draws would not help."
        return Remedy(kind="reference", sentence=text)
    return None


def _mend_model(evidence: Evidence, decision: Decision, signs: Signs) -> Remedy | None:
    """The remedy for a fault in the model, or in how a derived variable was computed from it."""
    faults = evidence.faults("density")
    if faults and faults[0].quantity == "gradient":
        text = f"Do not use this fit: {faults[0].detail}, so mend that or use a sampler that needs no gradient."
        return Remedy(kind="model", sentence=text)
    if decision.blame == "model":
        name = next((check.quantity for check in faults if check.statistic == "audit"), None)
        step = f"mend the logp of {name}, or its forward sampler" if name else "mend the model"
        text = f"Do not use this fit: {step}; no sampler can make up for it."
        return Remedy(kind="model", variable=name, sentence=text)
    if signs.improper:
        text = "Do not use this fit: the posterior is improper, which no sampler can mend, so use proper priors."
        return Remedy(kind="model", sentence=text)
    if name := signs.unnormalised:
        step = f"normalise the density of {name}, which now acts as a prior on its parents"
        return Remedy(kind="model", variable=name, sentence=f"Do not rely on this fit yet: {step}.")
    if check := evidence.failed("derived"):
        text = f"Do not use this fit: compute {check.quantity} as the model does, or mend the model's formula for it."
        return Remedy(kind="sampler", variable=check.quantity, sentence=text)
    return None


def _nothing_to_mend(evidence: Evidence, signs: Signs) -> Remedy:
    """What to say of draws that agree, and are close."""
    exception = _heavy_tail_exception(evidence)
    if signs.lacking:
        partial = f"Only part of the fit was checked, as the draws lack {listed(signs.lacking)}"
        text = f"{partial}: that part is right{exception}."
    elif "heavy tails" in evidence.diagnostics:
        text = f"These draws can be trusted{exception}: report intervals in its place."
    else:
        text = "These draws can be trusted as they are."
    return Remedy(kind="none", sentence=text)


def _mend_shape(evidence: Evidence, decision: Decision, signs: Signs, opening: str) -> Remedy | None:
    """The remedy for separate modes, for a funnel, or for any other curvature that makes a sampler diverge."""
    missed = evidence.failed("missed mode")
    multimodal = missed.quantity if missed else signs.modes
    if multimodal:
        step = "sample with pm.sample_smc or, if the modes are only relabellings, order the components"
        text = f"{opening}the chains miss or misweigh a mode of {multimodal}, so {step}."
        return Remedy(kind="mode", variable=multimodal, sentence=text)

    culprit = _culprit(evidence, decision)
    divergences = evidence.value("divergences") or 0
    # Where anything else is suspect, a single divergence counts.
    draws_per_divergence = _STRAY_DIVERGENCES if decision.is_clean else signs.draws
    has_diverged = divergences * draws_per_divergence >= max(signs.draws, 1)
    funnel = signs.funnel
    if funnel and (has_diverged or _funnel_explains(funnel, culprit, evidence, decision)):
        step = "write it as its mean plus its scale times a standard variable"
        text = f"{opening}non-centre {listed(funnel.effects)}, which forms a funnel with {funnel.scale}: {step}."
        return Remedy(kind="non-centre", variable=funnel.effects[0], sentence=text)
    if has_diverged:
        text = f"{opening}raise target_accept to 0.98, since the sampler had {plural(divergences, 'divergence')}"
        if culprit:
            text += f", and {culprit} suffers most"
        if decision.is_clean and decision.draws:
            text += f"; and take about {decision.draws:,} draws per chain"
        return Remedy(kind="target_accept", variable=culprit, sentence=f"{text}.")
    return None


def _sample_again(evidence: Evidence, decision: Decision, opening: str) -> Remedy | None:
    """The remedy for draws that are wrong or too few, where the posterior's shape gives no reason."""
    culprit = _culprit(evidence, decision)
    if dependence := evidence.failed("independence"):
        text = f"{opening}{dependence.detail}, so sample again, giving each chain its own seed and starting point."
        return Remedy(kind="sampler", sentence=text)
    if decision.verdict is Verdict.DISAGREE:
        subject = culprit or "it"
        if culprit == "joint distribution":
            subject = "the joint distribution"
        step = "check that they were made from this model and these data, and sample again with NUTS"
        text = f"{opening}more draws would not mend {subject}, so {step}."
        return Remedy(kind="sampler", variable=culprit, sentence=text)
    if _chains_are_apart(evidence) and (evidence.value("length") or 0) >= LONG_CHAIN:
        text = (
            f"{opening}the chains stay apart in {culprit}; if they are in separate modes, use pm.sample_smc, and if "
            "along a ridge, constrain it or narrow its prior."
        )
        return Remedy(kind="mode", variable=culprit, draws=decision.draws, sentence=text)
    if decision.draws:
        text = f"{opening}take about {decision.draws:,} draws per chain"
        if culprit:
            text += f", as {culprit} is slowest"
        return Remedy(kind="draws", variable=culprit, draws=decision.draws, sentence=f"{text}.")
    return None


def _opening(evidence: Evidence, decision: Decision, is_usable: bool) -> str:
    """The start of a remedy's sentence, which says whether the fit can be used meanwhile."""
    if decision.verdict is Verdict.DISAGREE:
        return "Do not use this fit: "
    if is_usable:
        return f"This fit is usable{_heavy_tail_exception(evidence)}; to be sure, "
    return "Do not rely on this fit yet: "


def _heavy_tail_exception(evidence: Evidence) -> str:
    heavy_tails = evidence.diagnostics.get("heavy tails")
    return f", but for the sd of {heavy_tails.quantity}" if heavy_tails else ""


def _has_many_divergences(evidence: Evidence, draws: int) -> bool:
    return (evidence.value("divergences") or 0) * _MANY_DIVERGENCES > draws


def _chains_are_apart(evidence: Evidence) -> bool:
    return (evidence.value("R-hat") or 0) > APART_R_HAT


def _may_be_close_by_luck(evidence: Evidence, decision: Decision) -> bool:
    """Whether small realised errors would prove nothing.

    Chains that do not move, or do not meet, are close only by luck. And a test may fault what those errors do not
    measure, such as the dependence between entries.
    """
    if decision.verdict is Verdict.DISAGREE or any(check.outcome == Verdict.DISAGREE for check in evidence.tests):
        return True
    return evidence.failed("independence") is not None or _chains_are_apart(evidence)


def _culprit(evidence: Evidence, decision: Decision) -> str | None:
    """The quantity that is most wrong or, if none is, the slowest."""
    if check := evidence.failed("support", "missed tail", "missed region", "gross error"):
        return check.quantity
    if evidence.tests and evidence.tests[0].outcome != Verdict.AGREE and decision.verdict is Verdict.DISAGREE:
        return evidence.tests[0].quantity
    slowest = evidence.failed("R-hat") or evidence.diagnostics.get("least ESS")
    return slowest.quantity if slowest else None


def _funnel_explains(funnel: Funnel, culprit: str | None, evidence: Evidence, decision: Decision) -> bool:
    """Whether a funnel accounts for the trouble with the `culprit`, though the sampler has not diverged."""
    if culprit is None or decision.is_clean:
        return False
    # A funnel keeps draws from a region, and throws none far out.
    if evidence.tests and evidence.tests[0].statistic == "most extreme draw":
        return False
    return _variable_of(culprit) in (_variable_of(funnel.scale), *funnel.effects)


def _variable_of(quantity: str) -> str:
    """The variable in a check's quantity, such as "theta[0]" or "tau (with theta)". A check records nothing else."""
    return quantity.partition(" (")[0].partition("[")[0]
