"""What to tell the owner of a fit: how far off it is, and the one next step that fits the evidence."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.results.records.draws import Remedy, Sampled
from conjcheck.validation.results.verdicts import CLOSE, Verdict
from conjcheck.validation.results.wording import listed, plural, rounded_up

# Fewer divergences than one in so many draws explain nothing, if no test finds a fault.
_STRAY_DIVERGENCES = 1000
# With more than one in so many, only a reference can show that no part of the posterior was missed.
_MANY_DIVERGENCES = 200
_APART, _CHANCE_R_HAT, _AMPLE_ESS = 1.4, 1.02, 400


class Funnel(NamedTuple):
    scale: str
    effects: Sequence[str]


class Signs(NamedTuple):
    """What was seen of the posterior's shape."""

    # A scale that moves more freely with its effects than without.
    funnel: Funnel | None = None
    # An entry with modes that the chains do not pass between.
    modes: str | None = None
    draws: int = 0
    # A variable whose total mass changes with its parents.
    unnormalised: str | None = None
    # The solver's words, if it found the posterior improper.
    improper: str | None = None
    # Free variables that the draws lack, and that do not follow from those that they have.
    lacking: Sequence[str] = ()


class _Worst(NamedTuple):
    name: str
    size: float


def _worst(found: Mapping[str, Sampled], key: str) -> _Worst | None:
    sizes = {name: size for name, each in found.items() if (size := getattr(each, key)) is not None}
    if not sizes:
        return None
    name = min(sizes, key=sizes.__getitem__) if key == "coverage" else max(sizes, key=lambda name: abs(sizes[name]))
    return _Worst(name, sizes[name])


def is_close(found: Mapping[str, Sampled]) -> bool:
    mean, sd, coverage = (_worst(found, key) for key in ("mean_error", "sd_error", "coverage"))
    within = (not mean or abs(mean.size) <= CLOSE["mean_error"]) and (not sd or abs(sd.size) <= CLOSE["sd_error"])
    return within and coverage is not None and coverage.size >= CLOSE["coverage"]


def accuracy_text(found: Mapping[str, Sampled], evidence: Evidence, reference_ess: float | None = None) -> str | None:
    """`reference_ess` is that of a weighted reference's least well known mean."""
    mean, sd, coverage = (_worst(found, key) for key in ("mean_error", "sd_error", "coverage"))
    truth, clauses = "the weighted reference" if reference_ess else "the truth", []
    if mean and abs(mean.size) <= CLOSE["mean_error"]:
        clauses.append(f"your means are within {max(rounded_up(abs(mean.size)), 0.001):.2g} sd of {truth}")
    elif mean:
        side = "above" if mean.size > 0 else "below"
        clauses.append(f"the mean of {mean.name} is {float(f'{abs(mean.size):.2g}'):,g} sd {side} {truth}")
    if heavy := evidence.diagnostics.get("heavy tails"):
        clauses.append(str(heavy.detail))
    if sd and abs(sd.size) <= CLOSE["sd_error"]:
        clauses.append(
            f"your {'other sds' if heavy else 'sds'} are within {max(rounded_up(100 * abs(sd.size)), 0.1):.2g}%"
        )
    elif sd:
        clauses.append(f"the sd of {sd.name} is {abs(sd.size):,.0%} too {'large' if sd.size > 0 else 'small'}")
    if coverage:
        clauses.append(f"the 95% interval of {coverage.name} really holds {coverage.size:.0%}")
    if not clauses:
        return None
    text = "; ".join(clauses)
    own_error = (
        f" The reference has a Monte Carlo error of {reference_ess**-0.5:.1g} sd itself." if reference_ess else ""
    )
    return f"{text[0].upper()}{text[1:]}.{own_error}"


def is_sound(evidence: Evidence, draws: int) -> bool:
    """With no reference: nothing is suspect, unless it is an R-hat that the worst of many entries has by chance."""
    if (evidence.value("divergences") or 0) * _MANY_DIVERGENCES > draws:
        return False
    failed = {name for name in evidence.diagnostics if evidence.failed(name)}
    is_chance = (evidence.value("R-hat") or 0) <= _CHANCE_R_HAT and (evidence.value("least ESS") or 0) >= _AMPLE_ESS
    return all(check.outcome == Verdict.AGREE for check in evidence.tests) and failed <= (
        {"R-hat"} if is_chance else set()
    )


def _variable(name: str) -> str:
    return name.partition(" (")[0].partition("[")[0]


def _culprit(evidence: Evidence, decision: Decision) -> str | None:
    """The entry that is most wrong or, if none is, the slowest."""
    for statistic in ("support", "missed tail", "missed region", "gross error"):
        if check := evidence.failed(statistic):
            return check.quantity
    if evidence.tests and evidence.tests[0].outcome != Verdict.AGREE and decision.verdict is Verdict.DISAGREE:
        return evidence.tests[0].quantity
    check = evidence.failed("R-hat") or evidence.diagnostics.get("least ESS")
    return check.quantity if check else None


def _of_shape(evidence: Evidence, decision: Decision, signs: Signs, lead: str) -> Remedy | None:
    culprit, divergences = _culprit(evidence, decision), evidence.value("divergences") or 0
    missed = evidence.failed("missed mode")
    if name := missed.quantity if missed else signs.modes:
        how = "sample with pm.sample_smc or, if the modes are only relabellings, order the components"
        return Remedy(
            kind="mode", variable=name, sentence=f"{lead}the chains miss or misweigh a mode of {name}, so {how}."
        )
    diverged = divergences * (_STRAY_DIVERGENCES if decision.is_clean else signs.draws) >= max(signs.draws, 1)
    if funnel := signs.funnel:
        is_involved = _variable(culprit or "") in (_variable(funnel.scale), *funnel.effects)
        # A funnel keeps draws from a region, and throws none far out.
        is_wild = bool(evidence.tests) and evidence.tests[0].statistic == "most extreme draw"
        if diverged or (is_involved and not decision.is_clean and not is_wild):
            how = "write it as its mean plus its scale times a standard variable"
            text = f"{lead}non-centre {listed(funnel.effects)}, which forms a funnel with {funnel.scale}: {how}."
            return Remedy(kind="non-centre", variable=funnel.effects[0], sentence=text)
    if diverged:
        where = f", and {culprit} suffers most" if culprit else ""
        where += f"; and take about {decision.draws:,} draws per chain" if decision.is_clean and decision.draws else ""
        text = f"{lead}raise target_accept to 0.98, since the sampler had {plural(divergences, 'divergence')}{where}."
        return Remedy(kind="target_accept", variable=culprit, sentence=text)
    return None


def remedy_for(evidence: Evidence, decision: Decision, policy: Policy, signs: Signs, close: bool) -> Remedy | None:
    """`close` says that the realised errors are small."""
    culprit, is_wrong = _culprit(evidence, decision), decision.verdict is Verdict.DISAGREE
    faults = [check for check in evidence.of_kind("density") if check.outcome == Verdict.DISAGREE]
    if faults and (gradient := faults[0]).quantity == "gradient":
        text = f"Do not use this fit: {gradient.detail}, so mend that or use a sampler that needs no gradient."
        return Remedy(kind="model", sentence=text)
    if decision.blame == "model":
        faulty = (c for c in evidence.of_kind("density") if c.outcome == Verdict.DISAGREE and c.statistic == "audit")
        name = next((check.quantity for check in faulty), None)
        what = f"mend the logp of {name}, or its forward sampler" if name else "mend the model"
        return Remedy(
            kind="model", variable=name, sentence=f"Do not use this fit: {what}; no sampler can make up for it."
        )
    if signs.improper:
        text = "Do not use this fit: the posterior is improper, which no sampler can mend, so use proper priors."
        return Remedy(kind="model", sentence=text)
    if name := signs.unnormalised:
        text = (
            f"Do not rely on this fit yet: normalise the density of {name}, which now acts as a prior on its parents."
        )
        return Remedy(kind="model", variable=name, sentence=text)
    if check := evidence.failed("derived"):
        text = f"Do not use this fit: compute {check.quantity} as the model does, or mend the model's formula for it."
        return Remedy(kind="sampler", variable=check.quantity, sentence=text)
    dependence = evidence.failed("independence")
    are_apart = (evidence.value("R-hat") or 0) > _APART
    # The numbers of chains that do not move, or do not meet, are close by luck; and say nothing of their dependence.
    has_failed = any(check.outcome == Verdict.DISAGREE for check in evidence.tests)
    close = close and not (is_wrong or has_failed or dependence or are_apart)
    usable = bool(evidence.tests) and is_sound(evidence, signs.draws) if policy.basis == "invariance" else close
    heavy = evidence.diagnostics.get("heavy tails")
    but = f", but for the sd of {heavy.quantity}" if heavy else ""
    if is_wrong:
        lead = "Do not use this fit: "
    elif usable:
        lead = f"This fit is usable{but}; to be sure, "
    else:
        lead = "Do not rely on this fit yet: "
    if decision.verdict is Verdict.AGREE:
        if not close:
            return Remedy(kind="draws", sentence=f"{lead}it agrees only at the looser resolutions, so take more draws.")
        if (evidence.value("divergences") or 0) * _MANY_DIVERGENCES <= signs.draws:
            how = f"{but}: report intervals in its place" if heavy else " as they are"
            if signs.lacking:
                text = (
                    f"Only part of the fit was checked, as the draws lack {listed(signs.lacking)}: that part is right"
                )
                return Remedy(kind="none", sentence=f"{text}{but}.")
            return Remedy(kind="none", sentence=f"These draws can be trusted{how}.")
    if found := _of_shape(evidence, decision, signs, lead):
        return found
    if dependence:
        text = f"{lead}{dependence.detail}, so sample again, giving each chain its own seed and starting point."
        return Remedy(kind="sampler", sentence=text)
    if is_wrong:
        how = "check that they were made from this model and these data, and sample again with NUTS"
        what = f"the {culprit}" if culprit == "joint distribution" else culprit or "it"
        text = f"{lead}more draws would not mend {what}, so {how}."
        return Remedy(kind="sampler", variable=culprit, sentence=text)
    if are_apart and (evidence.value("length") or 0) >= 1000:
        how = "if they are in separate modes, use pm.sample_smc, and if along a ridge, constrain it or narrow its prior"
        return Remedy(
            kind="mode",
            variable=culprit,
            draws=decision.draws,
            sentence=f"{lead}the chains stay apart in {culprit}; {how}.",
        )
    if decision.draws:
        text = f"{lead}take about {decision.draws:,} draws per chain" + (
            f", as {culprit} is slowest." if culprit else "."
        )
        return Remedy(kind="draws", variable=culprit, draws=decision.draws, sentence=text)
    if usable and policy.basis == "invariance":
        return Remedy(
            kind="none", sentence="Nothing calls for a change to this fit, though no check here can prove it right."
        )
    if usable and decision.is_clean:
        return Remedy(kind="reference", sentence=f"{lead}solve with a smaller tolerance, as more draws would not help.")
    return None
