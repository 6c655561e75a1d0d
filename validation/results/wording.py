"""Numbers as they appear in sentences and tables, with the digits that matter and no more."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.phrases import keys_text, listed

# A bound that holds 99 times in 100, in standard errors.
BOUND_PER_ERROR = 2.58
# A probability nearer than this to 0 or 1 is given only as a bound.
_LEAST_CHANCE = 1e-6
# The most entries of one variable that are named one by one.
_MOST_NAMED_ENTRIES = 3
# The most variables that a sentence names. The rest are counted.
MOST_NAMED = 8
# The most characters in which a prior is named by its values.
LONGEST_LABEL = 60
# Kass and Raftery's (1995) words, by the least Bayes factor that earns them.
_STRENGTH_OF_EVIDENCE = {150: "very strongly", 20: "strongly", 3: "moderately"}


def number(value: float | None, spread: float | None = None, digits: int = 4) -> str:
    """A number with at least `digits` digits, and enough to show a difference of a hundredth of `spread`."""
    if value is None or math.isnan(value):
        return "–"
    if value and spread and math.isfinite(value / spread):
        needed_digits = 3 + math.ceil(math.log10(max(abs(value) / spread, 1)))
        digits = min(15, max(digits, needed_digits))
    if 10**digits <= abs(value) < 1e12:  # a whole number reads better than a power of ten
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def interval_ends(lower: float | None, upper: float | None) -> tuple[str, str]:
    """An interval's ends. Those that are close to each other get the same decimal places, enough to tell them apart."""
    if lower is None or upper is None or lower >= upper:
        return number(lower), number(upper)
    if lower % 1 == 0 and upper % 1 == 0:
        return number(lower), number(upper)
    width = upper - lower
    places = 2 - math.floor(math.log10(width))
    are_of_like_size = min(abs(lower), abs(upper)) > width / 10
    if -9 < places < 7 and are_of_like_size:
        places = max(places, 0)
        return f"{lower:,.{places}f}", f"{upper:,.{places}f}"
    return number(lower, 4 * width, 3), number(upper, 4 * width, 3)


def is_unbounded(lower: float | None, upper: float | None) -> bool:
    """Whether an interval is too wide to mean anything, as that of a vague prior may be."""
    return lower is None or upper is None or upper - lower > 1e30 * max(1, lower, -upper)


def chance(probability: float, error: float | None = None) -> str:
    """A probability with the digits that tell it from 0 and from 1. If its standard error hides those, a bound."""
    tail = min(probability, 1 - probability)
    if tail >= _LEAST_CHANCE:
        places = min(6, max(3, 1 - math.floor(math.log10(tail))))
        text = to_error(f"{probability:.{places}f}", probability, error, coarsest=0.1)
        if 0 < float(text) < 1:
            return text
    # The tail with three standard errors added, rounded up to one digit.
    bound = min(max(tail + 3 * (error or 0), _LEAST_CHANCE), 0.5)
    places = -math.floor(math.log10(bound))
    bound = math.ceil(bound * 10**places - 1e-9) / 10**places
    text = f"below {bound:.{places}f}" if probability < 0.5 else f"above {1 - bound:.{places}f}"
    return text.rstrip("0")


def chance_error(probability: float, bound: float | None) -> float:
    """The standard error of one probability, where none is off by more than `bound`, 99 times in 100."""
    # It is as if counted in n draws, with bound = 2.58 √(¼ / n). Its error is √(p (1 − p) / n), and at least 1 / n.
    inverse_draws = (2 * (bound or 0) / BOUND_PER_ERROR) ** 2
    return math.sqrt(inverse_draws * max(probability * (1 - probability), inverse_draws))


def weighting_text(ess: float | None, pareto_k: float | None) -> str:
    """The words that follow a weighted answer's error. An exact answer has no ESS, and gets none."""
    if not ess:
        return ""
    return f", with 99% confidence; effective sample size {ess:,.0f}, Pareto k {pareto_k:z.2f}"


def rounded_up(value: float) -> float:
    """Rounds up to two digits. What is claimed or asked for must not shrink in print."""
    if not 0 < value < math.inf:
        return value
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / unit - 1e-9) * unit


def plural(count: float, noun: str) -> str:
    """Text such as "1 row" or "1,200 rows"."""
    ending = "" if count == 1 else "s"
    return f"{count:,.0f} {noun}{ending}"


def with_events(amount: str, events: float | None) -> str:
    """Text such as "12 events in 163 trials", unless the stored `amount` counts the events already."""
    if events is None or "event" in amount:
        return amount
    return f"{plural(events, 'event')} in {amount}"


def by_variable(entries: Sequence[str]) -> str:
    """Lists entries such as "w[1]". Where a variable has many, they are counted and not named."""
    entries_by_variable: dict[str, list[str]] = {}
    for entry in dict.fromkeys(entries):
        entries_by_variable.setdefault(entry.partition("[")[0], []).append(entry)
    phrases = []
    for variable, names in entries_by_variable.items():
        if len(names) <= _MOST_NAMED_ENTRIES:
            phrases.append(", ".join(names))
        else:
            phrases.append(f"{len(names):,} entries of {variable}")
    return listed(phrases, MOST_NAMED)


def prior_label(keys: Mapping[str, Any]) -> str | None:
    """A prior's values as its name, such as "shape=2, rate=1". None if they are too many for a sentence."""
    text = keys_text(keys, digits=6)
    return text if 0 < len(text) <= LONGEST_LABEL else None


def strength_of_evidence(log_bayes_factor: float) -> str:
    """How strongly the data favour one side, as an adverb."""
    for least, words in _STRENGTH_OF_EVIDENCE.items():
        if abs(log_bayes_factor) >= math.log(least):
            return words
    return "only slightly"


def bayes_factor(logarithm: float, error: float = 0.0) -> str:
    """The Bayes factor for whichever side the data favour. `error` is the standard error of its logarithm."""
    if abs(logarithm) >= 700:
        return "over 1e300"
    factor = math.exp(abs(logarithm))
    return to_error(number(factor, digits=3), factor, factor * error, coarsest=factor)
