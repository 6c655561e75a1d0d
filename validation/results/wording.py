"""Numbers and priors as they appear in sentences and tables."""

import math
from collections.abc import Sequence

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.phrases import keys_text as keys_text, listed as listed, sentence as sentence

# A bound that holds 99 times in 100, in standard errors.
BOUND_PER_ERROR = 2.58


def number(value: float | None, spread: float | None = None, digits: int = 4) -> str:
    """With enough digits to show a difference of a hundredth of `spread`."""
    if value is None or math.isnan(value):
        return "–"
    if value and spread and math.isfinite(value / spread):
        digits = min(15, max(digits, 3 + math.ceil(math.log10(max(abs(value) / spread, 1)))))
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def interval(lower: float | None, upper: float | None) -> str:
    """Ends that are close to each other get the same decimal places, enough to tell them apart."""
    if lower is None or upper is None or lower >= upper or (lower % 1 == 0 and upper % 1 == 0):
        return f"{number(lower)} to {number(upper)}"
    places = 2 - math.floor(math.log10(upper - lower))
    if -9 < places < 7 and min(abs(lower), abs(upper)) > (upper - lower) / 10:
        return f"{lower:,.{max(places, 0)}f} to {upper:,.{max(places, 0)}f}"
    return f"{number(lower, 4 * (upper - lower), 3)} to {number(upper, 4 * (upper - lower), 3)}"


def is_unbounded(lower: float | None, upper: float | None) -> bool:
    """Whether an interval is too wide to mean anything, as that of a vague prior may be."""
    return lower is None or upper is None or upper - lower > 1e30 * max(1, lower, -upper)


def chance(probability: float, error: float | None = None) -> str:
    """With the digits that tell it from 0 and from 1, as far as its standard error allows."""
    tail = min(probability, 1 - probability)
    if tail >= 1e-6:
        places = min(6, max(3, 1 - math.floor(math.log10(tail))))
        text = to_error(f"{probability:.{places}f}", probability, error, coarsest=0.1)
        if 0 < float(text) < 1:
            return text
    bound = min(max(tail + 3 * (error or 0), 1e-6), 0.5)
    places = -math.floor(math.log10(bound))
    bound = math.ceil(bound * 10**places - 1e-9) / 10**places
    text = f"below {bound:.{places}f}" if probability < 0.5 else f"above {1 - bound:.{places}f}"
    return text.rstrip("0")


def chance_error(probability: float, bound: float | None) -> float:
    """The standard error of one probability, where none is off by more than `bound`, 99 times in 100."""
    # It is as if counted in this many draws, of which one at least might have gone the other way.
    per_draw = (2 * (bound or 0) / BOUND_PER_ERROR) ** 2
    return math.sqrt(per_draw * max(probability * (1 - probability), per_draw))


def weighting_text(ess: float | None, pareto_k: float | None) -> str:
    """What follows a weighted answer's error; nothing for an exact one."""
    return f", with 99% confidence; effective sample size {ess:,.0f}, Pareto k {pareto_k:z.2f}" if ess else ""


def rounded_up(value: float) -> float:
    """To two digits. What is claimed or asked for must not shrink in print."""
    if not 0 < value < math.inf:
        return value
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / unit - 1e-9) * unit


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def with_events(amount: str, events: float | None) -> str:
    return amount if events is None or "event" in amount else f"{plural(events, 'event')} in {amount}"


def by_variable(entries: Sequence[str]) -> str:
    """Every variable is named, and its entries too where they are few."""
    groups: dict[str, list[str]] = {}
    for entry in dict.fromkeys(entries):
        groups.setdefault(entry.partition("[")[0], []).append(entry)
    return listed(
        [", ".join(own) if len(own) < 4 else f"{len(own):,} entries of {name}" for name, own in groups.items()]
    )


def bayes_factor(logarithm: float, error: float = 0.0) -> str:
    """In favour of whichever side the data favour. `error` is the standard error of the logarithm."""
    if abs(logarithm) >= 700:
        return "over 1e300"
    factor = math.exp(abs(logarithm))
    return to_error(number(factor, digits=3), factor, factor * error, coarsest=factor)
