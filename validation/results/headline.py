"""The first line of the answer to a fit: whether to use it, why, and on what basis."""

from conjcheck.validation.results.verdicts import Verdict

BASES = {
    "exact": "against the exact posterior",
    "weighted": "against a posterior from weighted draws",
    "invariance": "without a reference",
}


def ruling(usable: bool, verdict: Verdict | None) -> str:
    if usable:
        return "Use this fit"
    return "Do not use this fit" if verdict is Verdict.DISAGREE else "Do not rely on this fit yet"


def headline(usable: bool, verdict: Verdict | None, cause: str | None, basis: str | None) -> str:
    """`cause` is a clause."""
    text = ruling(usable, verdict)
    if cause:
        text += f": {cause.rstrip('.')}"
    if basis:
        text += f". It was checked {BASES[basis]}"
    return f"{text}."
