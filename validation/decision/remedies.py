"""The one next step that fits the evidence, in the words of the library that made the fit."""

from typing import Any, NamedTuple

from conjcheck.analytic.core.phrases import listed, sentence
from conjcheck.validation.cases.draws.origin import CAREFUL_ACCEPTANCE
from conjcheck.validation.cases.draws.weighting import HOW_TO_NAME_WEIGHTS
from conjcheck.validation.decision.draws import longer_run, refinement
from conjcheck.validation.decision.signs import Funnel, Signs
from conjcheck.validation.decision.terms import LONG_CHAIN, Decision, Evidence, Policy
from conjcheck.validation.decision.usability import (
    chains_are_apart,
    has_many_divergences,
    heavy_tail_exception,
    is_sound,
)
from conjcheck.validation.results.headline import ruling
from conjcheck.validation.results.records.draws import OWN_DENSITY, Remedy
from conjcheck.validation.results.verdicts import JOINT_DISTRIBUTION, Verdict
from conjcheck.validation.results.wording import MOST_NAMED, plural, rounded_up

# Fewer divergences than one in so many draws explain nothing, if no test finds a fault.
_STRAY_DIVERGENCES = 1000
# Chains are slow if they have this many times more draws than their least ESS.
_SLOW_FACTOR = 4
# In posterior sds. Chains that mix, and miss only the neck of a funnel, have means that are nearer than this.
_FAR_OFF = 1.0
# By library: its name for the target of acceptance, and its NUTS.
_ACCEPTANCE_KEYWORDS = {"numpyro": "target_accept_prob", "stan": "adapt_delta"}
_NUTS_CALLS = {"pymc": "pm.sample", "numpyro": "MCMC(NUTS(model))", "stan": "Stan's sample method"}
_FROM_SOLUTION = "take your draws from cc.solve(model).to_arviz()"


class _Step(NamedTuple):
    # One of the kinds of a `Remedy`.
    kind: Any
    clause: str
    variable: str | None = None
    # In each chain.
    draws: int | None = None


def remedy_for(evidence: Evidence, decision: Decision, policy: Policy, signs: Signs, usable: bool) -> Remedy:
    step = _next_step(evidence, decision, policy, signs, usable)
    if step is None:
        return _nothing_to_mend(evidence, decision, policy, signs)
    if usable:
        action = f"to be sure, {step.clause}"
        text = f"This fit is usable{heavy_tail_exception(evidence)}; {action}."
    else:
        action = step.clause
        text = f"{ruling(usable, Verdict.DISAGREE if signs.improper else decision.verdict)}: {action}."
    return Remedy(kind=step.kind, sentence=text, step=sentence(action), variable=step.variable, draws=step.draws)


def _next_step(evidence: Evidence, decision: Decision, policy: Policy, signs: Signs, usable: bool) -> _Step | None:
    """None if there is nothing to do, which is only so of a usable fit.

    A fault in the model comes first, then the shape of the posterior, then the sampler, and last the number of draws.
    """
    if step := _mend_model(evidence, decision, signs):
        return step
    if signs.unused_weights and not usable:
        unused = signs.unused_weights[0]
        return _Step("sampler", f"{unused!r} was not used, so if it holds weights, {HOW_TO_NAME_WEIGHTS}")
    if decision.verdict is Verdict.AGREE:
        if not usable:
            return _Step("draws", "it agrees only at the looser resolutions, so take more draws")
        if not has_many_divergences(evidence, signs.draws):
            return None

    step = (
        _mend_modes(evidence, signs)
        or _replace_approximation(decision, signs, usable)
        or _mend_curvature(evidence, decision, signs, usable)
        or _sample_again(evidence, decision, signs)
    )
    if step is not None:
        return step
    if not usable:
        return _enable_checks(evidence, policy, signs)
    if decision.verdict is Verdict.INCONCLUSIVE and decision.is_clean and policy.basis != "invariance":
        return _finer_reference(evidence, policy, signs)
    return None


def _finer_reference(evidence: Evidence, policy: Policy, signs: Signs) -> _Step:
    """The tolerance is worked out from the error that was reached, which may be far below what was asked for."""
    tolerance = "a smaller tolerance"
    if signs.reference_error and (factor := refinement(evidence, policy.wanted)):
        tolerance = f"tolerance={signs.reference_error / factor:.2g}"
    return _Step("reference", f"solve with {tolerance}, as more draws would not help")


def _mend_model(evidence: Evidence, decision: Decision, signs: Signs) -> _Step | None:
    """For a fault in the model, or in how a derived variable was computed from it."""
    faults = evidence.faults("density")
    if faults and faults[0].quantity == "gradient":
        return _Step("model", f"{faults[0].detail}, so mend that or use a sampler that needs no gradient")
    if faults and faults[0].statistic == OWN_DENSITY:
        return _Step(
            "model", "find how the sampled model or its data differ from this one, with cc.same_model or conjcheck same"
        )
    if decision.blame == "model":
        name = next((check.quantity for check in faults if check.statistic == "audit"), None)
        action = f"mend the logp of {name}, or its forward sampler" if name else "mend the model"
        return _Step("model", f"{action}; no sampler can make up for it", name)
    if signs.improper:
        return _Step("model", "no sampler can mend an improper posterior, so use proper priors")
    if name := signs.unnormalised:
        return _Step("model", f"normalise the density of {name}, which now acts as a prior on its parents", name)
    if check := evidence.failed("derived"):
        action = f"compute {check.quantity} as the model does, or mend the model's formula for it"
        return _Step("sampler", action, check.quantity)
    return None


def _nothing_to_mend(evidence: Evidence, decision: Decision, policy: Policy, signs: Signs) -> Remedy:
    """What to say of a usable fit that no step would improve."""
    exception = heavy_tail_exception(evidence)
    step = "The sampling needs no change."
    if policy.basis == "invariance":
        text = "Nothing calls for a change to this fit, though no check here can prove it right."
        step = text
    elif signs.lacking:
        lacking = listed(signs.lacking, MOST_NAMED)
        text = f"Only part of the fit was checked, as the draws lack {lacking}: that part is right{exception}."
        step = f"To check the rest, give the draws of {lacking} too."
    elif heavy_tails := evidence.diagnostics.get("heavy tails"):
        text = f"These draws can be trusted{exception}: report intervals in its place."
        step = f"Report intervals in place of the sd of {heavy_tails.quantity}."
    elif decision.verdict is Verdict.AGREE:
        text = "These draws can be trusted as they are."
    else:
        text = "This fit is usable, and more sampling would not settle its verdict."
    return Remedy(kind="none", sentence=text, step=step)


def _way_across_modes(signs: Signs) -> str:
    """How to get draws that weigh every mode rightly, by means that the fit's owner has."""
    origin = signs.origin
    if origin.method != "smc" and origin.library == "pymc":
        return "sample with pm.sample_smc"
    if signs.is_solved:
        return _FROM_SOLUTION
    if origin.method == "smc":
        return "run SMC with ten times as many particles"
    return "use a sampler that tempers, such as sequential Monte Carlo"


def _mend_modes(evidence: Evidence, signs: Signs) -> _Step | None:
    missed = evidence.failed("missed mode")
    name = missed.quantity if missed else signs.modes
    if not name:
        return None
    action = f"{_way_across_modes(signs)} or, if the modes are only relabellings, order the components"
    return _Step("mode", f"the draws miss or misweigh a mode of {name}, so {action}", name)


def _nuts(signs: Signs) -> str:
    call = _NUTS_CALLS.get(signs.origin.library or "")
    return f"NUTS, by {call}" if call else "NUTS"


def _replace_approximation(decision: Decision, signs: Signs, usable: bool) -> _Step | None:
    """For variational draws, unless nothing is wrong with them but their number."""
    if signs.origin.method != "variational":
        return None
    if decision.verdict is not Verdict.DISAGREE and (usable or decision.is_clean):
        return None
    return _Step("sampler", f"more draws would not mend a variational approximation, so sample with {_nuts(signs)}")


def _mend_curvature(evidence: Evidence, decision: Decision, signs: Signs, usable: bool) -> _Step | None:
    """For a funnel, or for any other curvature that makes a sampler diverge."""
    if _is_another_posterior(evidence, decision, signs):
        return None
    culprit = _culprit(evidence, decision)
    divergences = evidence.value("divergences") or 0
    # Where anything else is suspect, a single divergence counts.
    draws_per_divergence = _STRAY_DIVERGENCES if decision.is_clean else signs.draws
    has_diverged = divergences * draws_per_divergence >= max(signs.draws, 1)
    funnel = signs.funnel
    if funnel and (has_diverged or _funnel_explains(funnel, culprit, evidence, decision, signs)):
        how = "write it as its mean plus its scale times a standard variable"
        verb = "forms" if len(funnel.effects) == 1 else "form"
        clause = f"non-centre {listed(funnel.effects)}, which {verb} a funnel with {funnel.scale}: {how}"
        return _Step("non-centre", clause, funnel.effects[0])
    if has_diverged:
        symptom = f"the sampler had {plural(divergences, 'divergence')}"
        if culprit:
            symptom += f", and {culprit} suffers most"
    elif signs.origin.method == "nuts" and _misses_only_a_tail(evidence, decision):
        symptom = f"the sampler keeps out of a tail of {culprit}"
    else:
        return None
    if not signs.origin.was_careful:
        return _smaller_steps(symptom, culprit, decision, signs)
    if usable:
        return None
    action = f"reparameterise {culprit or 'the model'}, or narrow its prior"
    if signs.is_solved:
        action = f"{_FROM_SOLUTION}, or {action}"
    return _Step("reparameterise", f"even with small steps {symptom}, so {action}", culprit)


def _is_another_posterior(evidence: Evidence, decision: Decision, signs: Signs) -> bool:
    """Whether healthy chains are so far off that their few divergences cannot be the cause."""
    is_healthy = not evidence.failed("R-hat", "least ESS") and not has_many_divergences(evidence, signs.draws)
    is_far_off = abs(evidence.value("mean error") or 0) > _FAR_OFF
    may_be_other = signs.is_own_run or decision.blame != "sampler"
    return decision.verdict is Verdict.DISAGREE and is_healthy and is_far_off and may_be_other


def _misses_only_a_tail(evidence: Evidence, decision: Decision) -> bool:
    """Draws of another model would have a wrong mean or sd as well, which takes a reference to see."""
    if decision.verdict is not Verdict.DISAGREE or evidence.value("mean error") is None:
        return False
    if evidence.failed("mean error", "sd error"):
        return False
    if evidence.failed("missed tail"):
        return True
    return bool(evidence.tests) and evidence.tests[0].statistic == "range"


def _smaller_steps(symptom: str, culprit: str | None, decision: Decision, signs: Signs) -> _Step:
    keyword = _ACCEPTANCE_KEYWORDS.get(signs.origin.library or "", "target_accept")
    clause = f"raise {keyword} to {CAREFUL_ACCEPTANCE}, since {symptom}"
    if decision.is_clean and decision.draws:
        clause += f"; and take about {decision.draws:,} draws per chain"
    if signs.recovered and not decision.is_clean:
        lacking = listed(signs.recovered, MOST_NAMED)
        centred = f"the draws lack {lacking}, so if they are of a centred form, sample the non-centred model"
        return _Step("non-centre", f"{centred}; otherwise {clause}", signs.recovered[0])
    return _Step("target_accept", clause, culprit)


def _sample_again(evidence: Evidence, decision: Decision, signs: Signs) -> _Step | None:
    """For draws that are wrong or too few, where the posterior's shape gives no reason."""
    culprit = _culprit(evidence, decision)
    if dependence := evidence.failed("independence"):
        action = "sample again, giving each chain its own seed and starting point"
        return _Step("sampler", f"{dependence.detail}, so {action}")
    if decision.verdict is Verdict.DISAGREE:
        subject = "the joint distribution" if culprit == JOINT_DISTRIBUTION else culprit or "it"
        return _Step("sampler", f"more draws would not mend {subject}, so {_other_draws(decision, signs)}", culprit)
    if chains_are_apart(evidence) and (evidence.value("length") or 0) >= LONG_CHAIN:
        clause = (
            f"the chains stay apart in {culprit}; if they are in separate modes, {_way_across_modes(signs)}, and if "
            "along a ridge, constrain it or narrow its prior"
        )
        return _Step("mode", clause, culprit, decision.draws)
    if decision.draws:
        return _more_draws(decision.draws, culprit)
    return None


def _more_draws(draws: int, slowest: str | None) -> _Step:
    clause = f"take about {draws:,} draws per chain"
    if slowest:
        clause += f", as {slowest} is slowest"
    return _Step("draws", clause, slowest, draws)


def _other_draws(decision: Decision, signs: Signs) -> str:
    """What to do about draws that are simply wrong. Unless the sampler is to blame, they may be of another model."""
    may_try_nuts = signs.origin.method != "nuts" and not signs.has_discrete_variables
    if signs.is_own_run or decision.blame == "sampler":
        return f"sample with {_nuts(signs)}" if may_try_nuts else "try another sampler"
    action = "check that they were made from this model and these data"
    return f"{action}, and sample again with {_nuts(signs)}" if may_try_nuts else action


def _enable_checks(evidence: Evidence, policy: Policy, signs: Signs) -> _Step:
    """For draws that could not be cleared, though nothing was found wrong with them."""
    if evidence.failed("digits"):
        return _Step("sampler", "save the draws with all their digits")
    if evidence.failed("Pareto k"):
        return _Step("sampler", "the weights are too uneven, so sample with a wider proposal, or with NUTS")
    if evidence.failed("scores", "control"):
        return _Step(
            "model", "rescale the model, or narrow its priors, so that its values stay within what floats hold"
        )
    if policy.basis != "invariance" or evidence.tests or not is_sound(evidence):
        return _more_draws(longer_run(evidence, 4), None)
    if signs.budget_needed:
        return _Step("reference", f"check again with budget={rounded_up(signs.budget_needed):.10g}")
    if signs.lacking:
        return _Step("sampler", f"give the draws of {listed(signs.lacking, MOST_NAMED)} too")
    if signs.density_obstacle:
        action = "compare the fit with one from another sampler"
        return _Step("reference", f"the density cannot be used, as {signs.density_obstacle}, so {action}")
    return _Step("reference", "let the check run to its end")


def _culprit(evidence: Evidence, decision: Decision) -> str | None:
    """The quantity that is most wrong or, if none is, the slowest."""
    if check := evidence.failed("support", "missed tail", "missed region", "gross error"):
        return check.quantity
    if evidence.tests and evidence.tests[0].outcome != Verdict.AGREE and decision.verdict is Verdict.DISAGREE:
        return evidence.tests[0].quantity
    slowest = evidence.failed("R-hat") or evidence.diagnostics.get("least ESS")
    return slowest.quantity if slowest else None


def _funnel_explains(funnel: Funnel, culprit: str | None, evidence: Evidence, decision: Decision, signs: Signs) -> bool:
    """Whether a funnel accounts for the trouble with the `culprit`, though the sampler has not diverged."""
    if culprit is None or decision.is_clean:
        return False
    # A funnel keeps draws from a region, and throws none far out.
    if evidence.tests and evidence.tests[0].statistic == "most extreme draw":
        return False
    in_funnel = (_variable_of(funnel.scale), *funnel.effects)
    if _variable_of(culprit) in in_funnel:
        return True
    # Chains that miss a funnel's neck may fail only as a whole. Draws that were jumbled do too, but are not slow.
    slowest = evidence.diagnostics.get("least ESS")
    is_slow = slowest is not None and (slowest.value or 0) * _SLOW_FACTOR < signs.draws
    return culprit == JOINT_DISTRIBUTION and is_slow


def _variable_of(quantity: str) -> str:
    """The variable in a check's quantity, such as "theta[0]" or "tau (with theta)". A check records nothing else."""
    return quantity.partition(" (")[0].partition("[")[0]
