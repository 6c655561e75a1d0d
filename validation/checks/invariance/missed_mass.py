"""Checks that the draws have missed no mode and no tail, from lower bounds on the mass that lies beyond them.

Mass is a fault only if a run of this effective size would almost surely have reached it. Each check has a `share` of
the usual level, and `ess` is by coordinate.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import rankdata

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.checks.draws.error_bars import ErrorBars, effective_size
from conjcheck.validation.checks.invariance.modes import MissedMass, least_mass
from conjcheck.validation.checks.invariance.moves import ScoredMove
from conjcheck.validation.checks.invariance.selection import ChosenMove
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict, from_p

# One chain's ESS is too rough to count below this.
_TRUSTED_ESS = 20
# No run that is looked at is long enough to be blamed for missing less mass than this.
_NOTABLE_MASS = 1e-3


def check_missed_mode(missed: MissedMass, names: Sequence[str], ess: Array, share: float) -> Check:
    """The check of the mass that the search for modes has found. `names` are those of the coordinates."""
    name = names[missed.coordinate]
    statistic = "missed mode" if missed.is_apart or missed.mass == 0 else "missed region"
    tries = 2 * len(ess) / share
    place = f"at values of {name} that no draw reaches"
    return _check_unvisited(statistic, name, missed.mass, ess[missed.coordinate], tries, place)


def check_missed_tail(
    chosen: Sequence[ChosenMove], positions: Array, names: Sequence[str], ess: Array, bars: ErrorBars, share: float
) -> Check:
    """The check of the most telling mass that any move's orbits show past the last draw of its coordinate."""
    # The necks of funnels are where tails are missed, so the scales share a level of their own.
    scale_count = sum(move.moves_effects for move, _ in chosen)
    move_count = math.ceil(sum(chosen_from for _, chosen_from in chosen))
    checks = []
    for move, _ in chosen:
        name = names[move.coordinate]
        values = positions[move.coordinate]
        masses, side = _masses_beyond(move, values)
        shape = (bars.chains, bars.length)
        mass, chances = _tail_bound(masses.reshape(shape), values.reshape(shape), ess[move.coordinate], bars)
        tries = 2 * (scale_count if move.moves_effects else move_count) / share
        checks.append(_check_unvisited("missed tail", name, mass, chances, tries, f"{side} every draw of {name}"))
    return min(checks, key=lambda check: check.adjusted_p or 0)


def unless_unbalanced(
    missed: Check, tests: Sequence[Check], entry_tested: Mapping[str, str], *, is_apart: bool = False
) -> Check:
    """A check of `missed` mass, or one of "balance" in its place, if failed `tests` make its bound unsound.

    The bound takes the draws to follow the density where they are. Draws that stray from it, as when their dependence
    is wrong, flow toward places that hold no mass. They are wrong, but need have missed nothing.

    `entry_tested` gives the entry that each test's quantity is about. `is_apart` says that the mass is another mode.
    """
    failed = [check for check in tests if check.outcome == Verdict.DISAGREE]
    if missed.outcome != Verdict.DISAGREE or not failed:
        return missed
    worst = min(failed, key=lambda check: (check.adjusted_p, -abs(check.z or 0)))
    explains_failure = is_apart or entry_tested[worst.quantity] == missed.quantity
    is_too_wide = any(check.statistic == "spread" and (check.z or 0) > 0 for check in failed)
    if explains_failure and not is_too_wide:
        return missed
    return missed.model_copy(update={"quantity": worst.quantity, "statistic": "balance", "value": None, "detail": None})


def _check_unvisited(statistic: str, name: str, mass: float, chances: float, tries: float, place: str) -> Check:
    """Tests that so many independent `chances` all missed this much mass, in one of `tries` places."""
    adjusted_p = min(1.0, tries * (1 - min(mass, 0.999)) ** chances)
    verdict = from_p(adjusted_p)
    share = f"{mass:.0%}" if mass >= 0.01 else f"{100 * mass:.1g}%"
    return Check(
        kind="diagnostic",
        quantity=name,
        statistic=statistic,
        outcome=Verdict.DISAGREE if verdict is Verdict.DISAGREE else Verdict.AGREE,
        value=mass,
        adjusted_p=adjusted_p,
        detail=None if verdict is Verdict.AGREE else f"at least {share} of the posterior lies {place}",
    )


def _masses_beyond(move: ScoredMove, values: Array) -> tuple[Array, str]:
    """The mass that each draw's orbit has past the last draw, on the side where there is more; and that side."""
    points = values + move.orbit.steps * move.step
    below = (move.orbit.probabilities * (points < values.min())).sum(axis=0)
    above = (move.orbit.probabilities * (points > values.max())).sum(axis=0)
    if above.sum() > below.sum():
        return above, "above"
    return below, "below"


def _tail_bound(masses: Array, values: Array, ess: float, bars: ErrorBars) -> tuple[float, float]:
    """A lower bound on the mass of a tail, and the independent chances that the draws had to reach it.

    The draws' `values` and their orbits' `masses` in the tail are shaped (chain, draw).
    """
    if not masses.mean() > _NOTABLE_MASS:
        return 0.0, 0.0
    is_counted, chances = _chains_that_count(values, ess, bars)
    counted = masses[is_counted]
    if bars.are_plain_chains:
        # A reversible chain avoids a set of mass m for n steps with a chance of at most (1 - gap × m)^n, and its
        # slowest function has an ESS of n × gap / (2 - gap).
        chances *= 2 / (1 + chances / counted.size)
    mass_ess = bars.size_of_mean(masses).ess if is_counted.all() else effective_size(counted)
    return least_mass(counted, mass_ess), chances


def _chains_that_count(values: Array, ess: float, bars: ErrorBars) -> tuple[Array, float]:
    """A mask of the chains that count, and their ESS.

    Each chain that mixes has had its own chances, even if another was stuck and the `ess` of all together is small.
    """
    if bars.are_plain_chains:
        chain_ess = np.array([effective_size(rankdata(chain)[None]) if np.ptp(chain) else 0 for chain in values])
        is_trusted = chain_ess >= _TRUSTED_ESS
        trusted_ess = chain_ess[is_trusted].sum()
        if trusted_ess > ess:
            return is_trusted, trusted_ess
    return np.ones(bars.chains, dtype=bool), ess
