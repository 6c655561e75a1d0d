"""The verdict on two models, or on two fits, and its reason."""

import math
from collections.abc import Sequence

from conjcheck.analytic.core.phrases import listed, sentence
from conjcheck.validation.decision.conclusion import Conclusion
from conjcheck.validation.decision.decide import upheld
from conjcheck.validation.decision.draws import caught_errors
from conjcheck.validation.decision.terms import Decision, Evidence
from conjcheck.validation.limits import Resolutions
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.draws import Check, Remedy
from conjcheck.validation.results.records.sameness import LEFT_OUT, Sameness, Shift
from conjcheck.validation.results.verdicts import JOINT_DISTRIBUTION, WORST_R_HAT, Verdict
from conjcheck.validation.results.wording import MOST_NAMED, rounded_up

# With these, each of two samples needs the effective size that one needs against a reference.
_OF_TWO_SAMPLES = Resolutions(0.35, 0.25)
# In sds. A smaller shift is given as a bound on all of them, as is one within so many of its standard errors.
_NOTABLE_SHIFT = 0.1
_CLEAR = 4
# A bound beyond the first is no comfort. One under the second may come from arithmetic, and not from the model.
_LARGE_SHIFT = 0.5
_MINUTE_SHIFT = 0.002
# A smaller change in an sd goes unsaid.
_NOTABLE_STRETCH = 0.2
# The most variables that a reason names.
_MOST_VARIABLES = 4


def conclude_pair(sameness: Sameness, checks: Sequence[Check], settings: Settings, *, of_fits: bool) -> Conclusion:
    evidence = Evidence(checks)
    wanted = Resolutions(
        settings.resolution or _OF_TWO_SAMPLES.resolution, settings.sd_resolution or _OF_TWO_SAMPLES.sd_resolution
    )
    if of_fits:
        decision = _of_fits(sameness, evidence, wanted)
    elif sameness.step == "posteriors":
        decision = _of_posteriors(sameness, evidence, wanted)
    elif sameness.step:
        decision = _of_densities(sameness, evidence)
    else:
        decision = _of_unmatched(sameness, evidence)
    remedy = None
    if decision.verdict is Verdict.INCONCLUSIVE and sameness.suggested:
        step = _mapping_to_give(sameness)
        remedy = Remedy(kind="model", sentence=step, step=step)
    return Conclusion(
        verdict=decision.verdict,
        blame=decision.blame,
        reason=" ".join([decision.reason, remedy.sentence]) if remedy else decision.reason,
        checks=upheld(checks, decision),
        resolution=evidence.value("resolution"),
        sd_resolution=evidence.value("sd resolution"),
        usable=None,
        headline=None,
        accuracy=None,
        remedy=remedy,
    )


def at_fault(sameness: Sameness, checks: Sequence[Check], *, of_fits: bool) -> list[str]:
    """Of two posteriors that differ: the variables, the likeliest first.

    Those that were left out come first. A scalar that only one model has is more often a dropped term than
    something integrated out.
    """
    failed = [check for check in checks if check.outcome == Verdict.DISAGREE and check.kind != "diagnostic"]
    entries = [check.quantity for check in failed if check.quantity in sameness.shifts]
    entries.sort(key=lambda entry: -_distance(sameness.shifts[entry]))
    lone_scalars = [name for party in sameness.parties for name in party.unmatched if " (" not in name and not of_fits]
    differing = [entry.partition("[")[0] for entry in entries]
    return list(dict.fromkeys([*sameness.variables, *lone_scalars, *differing]))


def _distance(shift: Shift) -> float:
    return abs(shift.size or 0) + abs(math.log(_sd_ratio(shift) or 1))


def _sd_ratio(shift: Shift) -> float | None:
    first, second = shift.sds
    return second / first if first and second else None


def _inconclusive(*clauses: str | None) -> Decision:
    return Decision(Verdict.INCONCLUSIVE, sentence(*clauses))


# Where the variables could not be matched.


def _of_unmatched(sameness: Sameness, evidence: Evidence) -> Decision:
    if failed := evidence.failed("completion"):
        return _inconclusive(f"the models could not be compared: {failed.detail}")
    if failed := evidence.failed("labels"):
        problem = f"the densities differ, but the entries of {failed.quantity} have other labels in the two models"
        return _inconclusive(problem, "map each label of the first with names= or --var, so that their order is known")
    if sameness.is_suggestion_confirmed:
        meanings = listed([f"{name} is {text}" for name, text in sameness.suggested.items()], MOST_NAMED)
        first, second = (party.title for party in sameness.parties)
        return _inconclusive(f"the two have one posterior if, from {first} to {second}, {meanings}")
    hint = None if sameness.suggested else "say which is which with names= or --var, from the first to the second"
    problem = f"the models could not be matched, as {_only_in_one(sameness)}"
    if evidence.failed("paired"):
        problem += ", and the densities differ under every pairing that was tried"
    return _inconclusive(problem, hint)


def _only_in_one(sameness: Sameness) -> str:
    parties = [party for party in sameness.parties if party.unmatched]
    clauses = [f"only {party.title} has {listed(party.unmatched, MOST_NAMED)}" for party in parties]
    return ", and ".join(clauses) or "the values of one do not fix those of the other"


def _mapping_to_give(sameness: Sameness) -> str:
    flags = " ".join(f"--var '{name}={text}'" for name, text in sameness.suggested.items())
    condition = "If that is what you meant" if sameness.is_suggestion_confirmed else "If these are the same quantities"
    return f"{condition}, give names={sameness.suggested!r}, or {flags}."


# By their densities.


def _of_densities(sameness: Sameness, evidence: Evidence) -> Decision:
    faults = evidence.faults("density")
    if faults and sameness.step == "gradients":
        return Decision(Verdict.DISAGREE, sentence(f"the densities are the same, but {faults[0].detail}"), "model")
    if faults:
        reason = sentence(_what_differs(sameness), _how_far(sameness))
        if sameness.part == "likelihood" and not sameness.other_data and _bound_on_shifts(sameness) < _MINUTE_SHIFT:
            reason += " Rounded data, another divisor in an sd, or a Gaussian process's jitter would differ so little."
        return Decision(Verdict.DISAGREE, reason, "model")

    constant = sameness.constant or 0.0
    (check,) = (each for each in evidence.of_kind("density") if each.quantity == "difference")
    relation = "are equal" if abs(constant) <= (check.tolerance or 0) else f"differ only by a constant, {constant:.6g},"
    finding = f"the two have one posterior: their log densities {relation} at {sameness.points:,} points across it"
    if (check.value or 0) > 1e-4:
        finding += f", to within {rounded_up(check.value or 0):.2g}"
    clauses = [finding]
    if sameness.found:
        pairings = [f"{name} as {text}" for name, text in sameness.found.items()]
        clauses.append(f"that takes {listed(pairings, MOST_NAMED)}")
    if derived := evidence.failed("derived"):
        clauses.append(f"but they compute {derived.quantity} differently")
    return Decision(Verdict.AGREE, sentence(*clauses))


def _what_differs(sameness: Sameness) -> str:
    names = listed(sameness.variables, _MOST_VARIABLES)
    if sameness.other_data:
        parts = "the prior and the likelihood both differ" if sameness.part == "both" else "the likelihood differs"
        return f"{parts}, and the two observe other values of {listed(sameness.other_data, _MOST_VARIABLES)}"
    prior = f"the prior of {names} differs"
    if sameness.parties[0].is_stated:
        prior = f"the prior differs from the stated one, in {names}"
    elif len(sameness.variables) > 1:
        prior = f"the prior differs, in how it depends on {names}"
    if sameness.has_other_support:
        finding = f"one model allows values of {names} that the other does not"
        return f"{prior}: {finding}" if sameness.part == "prior" else finding
    if sameness.lacks_jacobian:
        return f"{prior}: one model leaves out the Jacobian of its change of variables"
    if sameness.part == "prior":
        return prior
    if sameness.part == "likelihood":
        return f"the likelihood differs, in how it depends on {names}"
    if sameness.part == "both":
        return f"the prior and the likelihood both differ, in {names}"
    if len(sameness.variables) == 1 and len(sameness.names) > 1:
        return f"the densities differ in {names} alone"
    return f"the densities differ, in how they depend on {names}"


def _bound(shift: Shift) -> float:
    return abs(shift.size or 0) + 2 * (shift.error or 0)


def _bound_on_shifts(sameness: Sameness) -> float:
    return max(map(_bound, sameness.shifts.values()), default=math.inf)


def _how_far(sameness: Sameness) -> str | None:
    largest = sameness.largest_shift
    if largest is None:
        return None
    name, shift = largest
    size = shift.size or 0.0
    bound = _bound_on_shifts(sameness)
    if abs(size) >= max(_NOTABLE_SHIFT, _CLEAR * (shift.error or 0)):
        clause = f"it moves the mean of {name} by {_digits(abs(size))} sd"
    elif bound > _LARGE_SHIFT:
        name = max(sameness.shifts, key=lambda entry: _bound(sameness.shifts[entry]))
        return f"it may move the mean of {name} by up to {_digits(rounded_up(bound))} sd"
    else:
        clause = f"it moves no mean by more than {max(rounded_up(bound), 0.001):.2g} sd"
    ratios = {entry: ratio for entry, each in sameness.shifts.items() if (ratio := _sd_ratio(each))}
    stretched = max(ratios, key=lambda entry: abs(math.log(ratios[entry])), default=None)
    if stretched:
        least = _NOTABLE_STRETCH + _CLEAR * (sameness.shifts[stretched].error or 0)
        if abs(math.log(ratios[stretched])) > least:
            clause += f", and changes the sd of {stretched} by a factor of {_digits(ratios[stretched])}"
    return clause


def _digits(value: float) -> str:
    """Two of them, without an exponent where a whole number will do."""
    return f"{float(f'{value:.2g}'):,.12g}" if value < 1e9 else f"{value:.2g}"


# By their posteriors, or their draws.


def _of_posteriors(sameness: Sameness, evidence: Evidence, wanted: Resolutions) -> Decision:
    left_out = next((check for check in evidence.checks if check.statistic == LEFT_OUT), None)
    dropping = f"{_only_in_one(sameness)}, and the other model is the same with that left out, not integrated out"
    if left_out and left_out.outcome == Verdict.DISAGREE:
        return Decision(Verdict.DISAGREE, sentence(dropping, _how_far(sameness)), "model")
    if evidence.failed("completion"):
        return _of_unmatched(sameness, evidence)
    if failed := evidence.failed("scale"):
        return _inconclusive(f"the posteriors of {failed.quantity} differ as if one name stood for two scales")
    subject = f"the posteriors of {listed(list(sameness.names), _MOST_VARIABLES)}"
    decision = _of_samples(sameness, evidence, wanted, subject)
    has_own = any(party.unmatched for party in sameness.parties)
    if decision.verdict is Verdict.DISAGREE:
        reason = f"{sentence(_only_in_one(sameness))} {decision.reason}" if has_own else decision.reason
        return Decision(Verdict.DISAGREE, reason, "model")
    if decision.verdict is not Verdict.AGREE:
        return decision
    if evidence.failed("matched"):
        hint = None if sameness.suggested else "map them with names= or --var"
        return _inconclusive(f"{subject} match, but {_only_in_one(sameness)}", hint)
    if left_out:
        return _inconclusive(f"{subject} match, but {dropping}")
    return _naming_unshared(decision, sameness)


def _of_fits(sameness: Sameness, evidence: Evidence, wanted: Resolutions) -> Decision:
    decision = _of_samples(sameness, evidence, wanted, "the two fits")
    if decision.verdict is not Verdict.AGREE:
        return decision
    if evidence.failed("matched"):
        finding = f"the two fits match in what they share, but {_only_in_one(sameness)}"
        return _inconclusive(finding, "map those that are the same with names=, or leave the others out")
    return _naming_unshared(decision, sameness)


def _naming_unshared(agreement: Decision, sameness: Sameness) -> Decision:
    if not any(party.unmatched for party in sameness.parties):
        return agreement
    return Decision(Verdict.AGREE, f"{agreement.reason} {sentence(_only_in_one(sameness))}")


def _of_samples(sameness: Sameness, evidence: Evidence, wanted: Resolutions, subject: str) -> Decision:
    if failed := evidence.failed("support"):
        return _inconclusive(f"{subject} cannot be compared in {failed.quantity}: {failed.detail}")
    if failed := evidence.failed("length"):
        return _inconclusive(f"{subject} have too few draws that vary to be compared")
    if exact_faults := [check for check in evidence.faults("distribution") if check.statistic == "CDF"]:
        worst = max(exact_faults, key=lambda check: check.value or 0)
        finding = f"{subject} differ: their CDFs of {worst.quantity} are up to {worst.value:.2g} apart"
        return Decision(Verdict.DISAGREE, sentence(finding, _how_far(sameness)))
    if failed := evidence.failed("independence", "digits", "Pareto k"):
        return _inconclusive(f"{subject} cannot be compared: {failed.detail}")
    if doubt := _poor_mixing(evidence):
        return _inconclusive(f"{subject} cannot be compared: {doubt}", "take more draws")

    tests = evidence.tests
    if tests[0].outcome == Verdict.DISAGREE:
        return Decision(Verdict.DISAGREE, sentence(f"{subject} differ: {_finding(sameness, tests)}"))
    if tests[0].outcome == Verdict.INCONCLUSIVE:
        return _inconclusive(f"the result is borderline: {_finding(sameness, tests)}", "more draws would settle it")
    of_mean = evidence.value("resolution") or math.inf
    of_sd = evidence.value("sd resolution") or math.inf
    caught = caught_errors(Resolutions(of_mean, of_sd))
    if of_mean > wanted.resolution or of_sd > wanted.sd_resolution:
        aims = f"agree needs {wanted.resolution:g} sd and {100 * wanted.sd_resolution:g}%"
        return _inconclusive(
            f"no difference was found, but only {caught} would have been caught, and {aims}", "take more draws"
        )
    return Decision(Verdict.AGREE, sentence(f"{subject} match, and {caught} would have been caught"))


def _poor_mixing(evidence: Evidence) -> str | None:
    """An R-hat a little over 1.01 is usual among many entries, and the ESS already allows for it."""
    for check in evidence.of_kind("diagnostic"):
        if check.statistic == "least ESS" and check.outcome != Verdict.AGREE:
            return f"{check.detail}, the ESS of {check.quantity} is only {check.value:,.0f}"
        if check.statistic == "R-hat" and (check.value or 0) > WORST_R_HAT:
            return f"{check.detail}, the chains have not mixed, and R-hat is {check.value:.2f} for {check.quantity}"
    return None


def _finding(sameness: Sameness, tests: Sequence[Check]) -> str:
    """The simplest failure, since a shift or a wrong spread fails the other tests too."""
    failed = [check for check in tests if check.outcome == tests[0].outcome]
    strongest = abs(failed[0].z or 0)
    check = next((each for each in failed if each.kind == "moment" and abs(each.z or 0) > strongest / 2), failed[0])
    name = check.quantity
    second = sameness.parties[1].title
    if name == JOINT_DISTRIBUTION:
        return f"the {check.statistic} is not the same, by {abs(check.z or 0):.1f} standard errors"
    shift = sameness.shifts[name]
    ratio = _sd_ratio(shift)
    # The tests are of ranks, and a heavy tail may turn a moment the other way.
    if check.statistic == "mean" and (shift.size or 0) * (check.z or 0) > 0:
        direction = "higher" if (check.z or 0) > 0 else "lower"
        return f"the mean of {name} is {_digits(abs(shift.size or 0))} sd {direction} in {second}"
    if check.statistic == "spread" and ratio and (ratio - 1) * (check.z or 0) > 0:
        return f"the sd of {name} is {ratio:.3g} times as large in {second}"
    aspect = {"mean": "centre"}.get(check.statistic, check.statistic)
    return f"the {aspect} of {name} is not the same, by {abs(check.z or 0):.1f} standard errors"
