"""Tells variables that the smaller model leaves out from those that it integrates out.

A dropped term may hardly move the other variables, so that their posteriors would seem to match. But then the smaller
model's density is exactly the larger's with that term's coefficient held at 0, which an integral over it is not.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.sameness.gaps import LEAST_POINTS, Located, Matcher
from conjcheck.validation.sameness.links import Link

# It stands for 0, which a positive variable cannot take.
_NEARLY_ZERO = 1e-13
_POINTS = 32


class LeftOut(NamedTuple):
    names: list[str]
    # False where the larger model does not show whether its likelihood depends on them.
    is_certain: bool


def left_out(matcher: Matcher, links: Sequence[Link], slack: float) -> LeftOut | None:
    """Of two models of other sizes. None if the extra variables are not left out, or if no data bear on them."""
    if not links:
        return None
    number = int(matcher.located[1].side.size > matcher.located[0].side.size)
    larger = matcher.located[number]
    smaller = matcher.located[1 - number]
    extra = matcher.unlinked_coordinates(links, number)
    if extra.size != larger.side.size - smaller.side.size or larger.side.is_discrete[extra].any():
        return None
    if not matcher.are_fixed(links)[1 - number]:
        return None
    is_in_likelihood = _is_in_likelihood(larger, extra)
    if is_in_likelihood is False:
        return None
    names = [name for name, coordinates in larger.side.coordinates.items() if np.isin(coordinates, extra).any()]
    for held in _held_draws(larger, extra, names):
        located = list(matcher.located)
        located[number] = Located(larger.side.holding(extra), held)
        gaps = matcher.paired(located, links).gaps(1 - number, smaller.draws[:, :_POINTS])
        if gaps.known_count >= LEAST_POINTS and gaps.departure <= slack:
            return LeftOut(names, is_certain=bool(is_in_likelihood))
    return None


def _held_draws(larger: Located, extra: Array, names: Sequence[str]) -> Iterator[Array]:
    """With the extra variables at the plain values of their kinds, such as 0 and 1; and then with all of them at 0."""
    side, draws = larger
    zeros = {name: np.full(values.shape, _NEARLY_ZERO) for name, values in side.density.values(draws, names).items()}
    for coordinates in (0.0, side.with_values(draws, zeros)[extra, :1]):
        held = draws.copy()
        held[extra] = coordinates
        if np.isfinite(side.log_density(held)).any():
            yield held


def _is_in_likelihood(larger: Located, extra: Array) -> bool | None:
    """None if that is not known. A variable that only predicts is not, and the other model may do without it."""
    model = larger.side.model
    draws = larger.draws[:, :_POINTS]
    exchanged = draws.copy()
    exchanged[extra] = draws[extra, ::-1]
    before = model.log_likelihood(draws)
    after = model.log_likelihood(exchanged)
    if before is None or after is None:
        return None
    if not np.allclose(before, after, rtol=1e-12, atol=1e-9):
        return True
    return None if model.has_other_terms else False
