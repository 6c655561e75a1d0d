"""Words an answer that is not yet final, to be shown while the next is worked out."""

from collections.abc import Iterable

from conjcheck.analytic.core.phrases import listed
from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.decision.usability import is_sound
from conjcheck.validation.results.wording import plural
from conjcheck.validation.workflows.answers import CaseAnswer


def so_far(answer: CaseAnswer, names: Iterable[str | None]) -> str:
    """`names` are those of the fits. One that stands alone has the name None."""
    lines = []
    for name, judgement in zip(names, answer.judgements, strict=True):
        conclusion = judgement.conclusion
        opening = "So far" if name is None else f"So far, for {name}"
        evidence = Evidence(conclusion.checks)
        if evidence.value("least ESS") and not evidence.tests and is_sound(evidence):
            lines.append(f"{opening}: {_diagnostics_text(evidence)}")
            continue
        lines.append(f"{opening}: {conclusion.headline or conclusion.reason}")
        if name is None and conclusion.accuracy:
            lines.append(conclusion.accuracy)
    return "\n".join(lines)


def _diagnostics_text(evidence: Evidence) -> str:
    """Of draws whose diagnostics have passed, and on which nothing else has been tried yet."""
    figures = [f"the least ESS is {evidence.value('least ESS'):,.0f}"]
    if r_hat := evidence.value("R-hat"):
        figures.append(f"the worst R-hat is {r_hat:.3f}")
    if (divergences := evidence.value("divergences")) is not None:
        figures.append(f"the sampler had {plural(divergences, 'divergence')}")
    return f"The chains have mixed: {listed(figures)}. The draws have yet to be held to the model."
