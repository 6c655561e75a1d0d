"""Words how well a closed form's prior predicted the data: whether they conflict with it, or favour another."""

from typing import Any

import numpy as np

from conjcheck.analytic.updating.conflict import Conflict
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.advice import Alternative, Finding
from conjcheck.validation.results.wording import bayes_factor, strength_of_evidence

# The p-value below which the data conflict with a prior.
CONFLICT_BELOW = 0.01
# A quantile of our own count distributions costs a sum up to it. Past this count, so many draws do for a picture.
_CHEAP_SUM = 2000
_PICTURE_DRAWS = 20_000


def stated_prior_finding(conflict: Conflict) -> Finding:
    """The finding on the stated prior, with a picture of the data that it expected, if there can be one."""
    finding = _conflict_finding(conflict, "the prior")
    if conflict.expected is None or not np.isfinite(conflict.observed):
        return finding
    expected: Any = conflict.expected
    if getattr(expected, "discrete", False):
        draws = expected.rvs(_PICTURE_DRAWS, 0)
        if not max(draws.max(), conflict.observed) <= _CHEAP_SUM:
            expected = draws
    finding.curves = [curves.curve(conflict.label, {"prior": expected}, mark=float(conflict.observed))]
    return finding


def alternative_findings(alternative: Alternative, conflict: Conflict) -> list[Finding]:
    """The findings on an alternative prior: any conflict with the data, and its Bayes factor if it has one."""
    findings = []
    if conflict.p < CONFLICT_BELOW:
        findings.append(_conflict_finding(conflict, alternative.called))
    if alternative.log_bayes_factor is not None:
        findings.append(_evidence_finding(alternative.called, alternative.log_bayes_factor))
    return findings


def _conflict_finding(conflict: Conflict, prior_name: str) -> Finding:
    flagged = conflict.p < CONFLICT_BELOW
    if conflict.error is None:
        probability = f"{conflict.p:.2g}" if conflict.p else "below 1e-300"
    elif conflict.p <= 1.5 * conflict.error:
        probability = f"below {3 * conflict.error:.1g} (by simulation)"
    else:
        probability = f"{conflict.p:.2g} (simulated, standard error {conflict.error:.1g})"
    verb = "conflict" if flagged else "do not conflict"
    sentence = f"The data {verb} with {prior_name}: under it, data this surprising have probability {probability}."
    return Finding(topic="conflict", flagged=flagged, sentence=sentence)


def _evidence_finding(name: str, log_bayes_factor: float) -> Finding:
    """A positive `log_bayes_factor` favours the named alternative over the stated prior."""
    size = abs(log_bayes_factor)
    preference = f"{name} over your prior" if log_bayes_factor > 0 else f"your prior over {name}"
    sentence = f"The data favour {preference} {strength_of_evidence(size)}, by a Bayes factor of {bayes_factor(size)}."
    return Finding(topic="evidence", flagged=False, sentence=sentence)
