"""The search for every mode that matters, by multistart (Boender and Rinnooy Kan, 1987). It is no proof.

Climbs start from the priors, from scans along each axis, and from reflections and swaps of the modes found so far (see
`starts.py`). They stop when whole rounds find nothing new.

A point has its continuous coordinates and then its *state*: the values of the enumerated discrete variables. `states`
is always (state, coordinate), and a model with no such variables has one empty state.
"""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.nodes.peaks import Modes, calibrated, climb, distinct, together
from conjcheck.analytic.solver.search.starts import Starts
from conjcheck.analytic.solver.search.symmetries import folded, with_symmetry

# A mode whose log mass is this far below the greatest holds 3e-10, under the tightest tolerance.
_NEGLIGIBLE = 22.0
# The most modes that one state may have.
MOST_MODES = 48
# The rounds in a row that must find nothing new, while each state has one mode.
_QUIET_ROUNDS_FOR_ONE = 1
# The same, once there are more.
_QUIET_ROUNDS_FOR_SEVERAL = 3
_MOST_ROUNDS = 12
# Counted nanoseconds for one round of climbs.
_ROUND_WORK = 2e8
# The Newton steps of a usual climb.
_USUAL_STEPS = 12
# Once several modes are known, a cheap density gets at least so many starts in each round.
_STARTS_AMONG_SEVERAL = 24
# A density is cheap if a point takes fewer nanoseconds than this.
_CHEAP_WORK = 1e6
# If no start has any density, many more are tried at each of these multiples of the priors' widths.
_RESCUE_SPREADS = (1, 3, 10, 100)
# So many of the pilot search's modes are sought in every state.
_MOST_SEEDS = 6
# But fewer are, if that would take more climbs than this.
_MOST_STATE_CLIMBS = 3_000

# The density, with its eliminators started from the best point, and its modes.
type DensityAndModes = tuple[Collapsed, Modes]


def find_modes(density: Collapsed, states: Array, rng: np.random.Generator) -> DensityAndModes:
    """Finds the modes within these states. Every state that is possible keeps at least one."""
    dimensions = density.dimensions
    starts = Starts(density, rng)
    density = density.started_from(np.r_[starts.centre, density.problem.start[density.at[dimensions:]]])
    if not dimensions:
        return density, distinct(Modes(states, np.zeros((len(states), 0, 0)), density(states.T)), 0)
    if len(states) == 1:
        return _multistart(density, states, starts, rng)
    return _in_every_state(density, states, starts, rng)


def follow_modes(density: Collapsed, modes: Modes) -> DensityAndModes:
    """Finds the modes of a density by climbing from those of one that is much like it."""
    density = density.started_from(modes.points[0])
    return density, calibrated(density, distinct(climb(density, modes.points, modes.frames), density.dimensions))


def refusal_if_crowded(density: Collapsed, modes: Modes) -> OutOfReach | None:
    """Returns the refusal that is due if a state has too many modes, and otherwise None."""
    _, counts = np.unique(modes.points[:, density.dimensions :], axis=0, return_counts=True)
    if counts.max(initial=0) <= MOST_MODES:
        return None
    return OutOfReach(
        f"the posterior of {named(density.split.integrated)} has more than {MOST_MODES} modes, or a long curved "
        "ridge or edge. Priors or an ordering that tell the modes apart, or narrower bounds, might help"
    )


def _starts_per_round(density: Collapsed) -> int:
    """Returns as many starts as a round can afford: at least 4, and more allowed in more dimensions."""
    dimensions = density.dimensions
    # A Newton step evaluates its stencil, and then 7 points on a line.
    values_per_step = dimensions * dimensions + dimensions + 7
    affordable = _ROUND_WORK / (density.work * _USUAL_STEPS * values_per_step)
    return int(np.clip(affordable, 4, 16 + 8 * dimensions))


def _in_random_states(continuous: Array, states: Array, frame: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Completes starts (start, dimension) with a random state each. Returns them, and a copy of the frame for each."""
    count = len(continuous)
    points = np.hstack([continuous, states[rng.integers(len(states), size=count)]])
    return points, np.tile(frame, (count, 1, 1))


def _first_climbs(density: Collapsed, states: Array, starts: Starts, count: int, rng: np.random.Generator) -> Modes:
    """Climbs from the model's start, the priors and any known mass; and farther afield if all those fail."""
    continuous = np.vstack([starts.centre, starts.from_priors(count), density.known_points[:, : density.dimensions]])
    peaks = climb(density, *_in_random_states(continuous, states, starts.frame, rng))
    for spread in _RESCUE_SPREADS:
        if len(peaks.points):
            break
        continuous = starts.centre + spread * (starts.from_priors(min(20 * count, 400)) - starts.centre)
        peaks = climb(density, *_in_random_states(continuous, states, starts.frame, rng))
    return peaks


def _multistart(density: Collapsed, states: Array, starts: Starts, rng: np.random.Generator) -> DensityAndModes:
    """Climbs from new starts, in random states, until whole rounds find nothing new."""
    dimensions = density.dimensions
    count = _starts_per_round(density)
    peaks = _first_climbs(density, states, starts, count, rng)
    if not len(peaks.points):
        return density, peaks
    density = density.started_from(peaks.points[np.nanargmax(peaks.heights)])
    # Calibrated frames may show that two peaks are one.
    modes = distinct(calibrated(density, distinct(peaks, dimensions)), dimensions)
    density, modes = with_symmetry(density, modes.heaviest(_NEGLIGIBLE), rng)

    quiet_rounds = 0
    for round_number in range(_MOST_ROUNDS):
        known = len(modes.points)
        enough_quiet_rounds = _QUIET_ROUNDS_FOR_SEVERAL if known > len(states) else _QUIET_ROUNDS_FOR_ONE
        if not known or quiet_rounds >= enough_quiet_rounds or known > MOST_MODES * len(states):
            break
        scanned = round_number % known
        scan_points, scan_frames = starts.scanned(density, modes.points[scanned], modes.frames[scanned])
        continuous = np.vstack([starts.near(modes, count), starts.from_priors(count // 2)])
        points, frames = _in_random_states(continuous, states, starts.frame, rng)
        peaks = climb(density, np.concatenate([points, scan_points]), np.concatenate([frames, scan_frames]))
        peaks = calibrated(density, distinct(peaks, dimensions))

        clearly_higher = modes.heights.max() + 1
        modes = folded(density, together(modes, peaks)).heaviest(_NEGLIGIBLE)
        if (modes.heights > clearly_higher).any():
            density, modes = with_symmetry(density, modes, rng)
        has_news = len(modes.points) > known or (modes.heights > clearly_higher).any()
        quiet_rounds = 0 if has_news else quiet_rounds + 1
        if len(modes.points) > len(states) and density.work < _CHEAP_WORK:
            count = max(count, _STARTS_AMONG_SEVERAL)
    return density, modes


def _climb_in_each_state(density: Collapsed, seeds: Modes, states: Array) -> Modes:
    """Climbs from each seed's continuous coordinates in every state, and returns the distinct modes."""
    continuous = np.repeat(seeds.points[:, : density.dimensions], len(states), axis=0)
    points = np.hstack([continuous, np.tile(states, (len(seeds.points), 1))])
    return distinct(climb(density, points, np.repeat(seeds.frames, len(states), axis=0)), density.dimensions)


def _in_every_state(density: Collapsed, states: Array, starts: Starts, rng: np.random.Generator) -> DensityAndModes:
    """Finds some modes by a pilot search in random states, and follows them into every state."""
    dimensions = density.dimensions
    density, pilot = _multistart(density, states, starts, rng)
    if not len(pilot.points):
        return density, pilot
    affordable_seeds = max(1, min(_MOST_SEEDS, _MOST_STATE_CLIMBS // len(states)))
    modes = _climb_in_each_state(density, pilot.some(np.arange(min(len(pilot.points), affordable_seeds))), states)

    # The likeliest state gets a search of its own, and the modes that it has are looked for in all.
    density, thorough = _multistart(density, modes.points[:1, dimensions:], starts, rng)
    if len(thorough.points) > 1 or thorough.heights.max(initial=-np.inf) > modes.heights[0] + 1:
        modes = distinct(together(modes, _climb_in_each_state(density, thorough, states)), dimensions)

    # A state with negligible mass keeps its heaviest mode, which is not worth calibrating.
    is_weighty = modes.log_masses > modes.log_masses[0] - _NEGLIGIBLE
    _, heaviest_by_state = np.unique(modes.points[:, dimensions:], axis=0, return_index=True)
    is_heaviest_in_state = np.isin(np.arange(is_weighty.size), heaviest_by_state)
    non_negligible = calibrated(density, modes.some(is_weighty))
    return density, together(non_negligible, modes.some(is_heaviest_in_state & ~is_weighty))
