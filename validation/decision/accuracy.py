"""How wrong a fit's numbers are, in a line."""

from collections.abc import Mapping

from conjcheck.analytic.core.phrases import sentence
from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.results.closeness import WorstError, is_close, worst_error
from conjcheck.validation.results.records.draws import OWN_DENSITY, Sampled
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import rounded_up


def accuracy_line(
    parameters: Mapping[str, Sampled],
    evidence: Evidence,
    decision: Decision,
    policy: Policy,
    reference_ess: float | None,
) -> str:
    """`reference_ess` is that of a weighted reference's least known mean."""
    if policy.basis == "invariance":
        return _without_reference(evidence, decision, policy)
    is_of_another_model = any(check.statistic == OWN_DENSITY for check in evidence.faults("density"))
    if decision.blame == "model" and policy.same_density and not is_of_another_model:
        return "The model is at fault, so its posterior is no truth to measure errors from."
    text = _realised_errors(parameters, evidence, reference_ess)
    if text is None:
        return "The errors of these draws could not be measured."
    if decision.verdict is Verdict.DISAGREE and is_close(parameters):
        text += " These errors are small, but the fault is more than chance can explain."
    return text


def _without_reference(evidence: Evidence, decision: Decision, policy: Policy) -> str:
    """Chance is the least that they may be off by, which is worth saying unless a fault has been found."""
    text = f"The true errors are not known, as {policy.no_reference}"
    if policy.for_reference:
        text += f" ({policy.for_reference} may give them)"
    slowest = evidence.diagnostics.get("least ESS")
    if decision.verdict is Verdict.DISAGREE or slowest is None or not slowest.value:
        return sentence(text)
    standard_error = f"{rounded_up(slowest.value**-0.5):.2g} sd"
    return sentence(text, f"chance alone gives the mean of {slowest.quantity} a standard error of {standard_error}")


def _realised_errors(parameters: Mapping[str, Sampled], evidence: Evidence, reference_ess: float | None) -> str | None:
    """A sentence on the worst of each kind."""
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
