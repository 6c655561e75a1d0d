"""Advice on a model that its user wrote: whether its likelihood fits, and whether a prior's bound holds it back."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Conditional, Simulator, Untraceable
from conjcheck.validation.advice.fit import MOST_ROWS, ByQuantity, judge_fit, not_checked
from conjcheck.validation.advice.fit_statistics import FEWEST_ROWS, Measured, correlation, of_counts, shape_of
from conjcheck.validation.results.records.advice import Finding, PriorCheck
from conjcheck.validation.results.wording import listed, number

# A count -> that many posterior draws, as (coordinate, draw).
type DrawPositions = Callable[[int], Array]

# Data are replicated in blocks of so many values, and no more than the second in all unless that is under 300 sets.
_BLOCK, _MOST_VALUES, _FEWEST_SETS = 2_000_000, 2_000_000, 300
# A posterior is against a bound if half of it lies within this share of the range.
_NEAR, _PILED_DRAWS = 0.1, 200
# In nats: what the data must gain from twice that distance beyond the bound. An exponential pile gains 2.4.
_PRESSING = 1.0
# With fewer rows for each parameter, residuals that are too small are no sign of a bad fit.
_ROWS_A_PARAMETER, _SIZES = 5, ("dispersion", "largest residual")


def _statistics(sets: Array) -> Measured:
    """Of each row's distance from its own replicates, which needs to know nothing of the design."""
    is_count = bool((sets == np.round(sets)).all())
    if not is_count and (sets > 0).all():
        sets = np.log(sets)
    if is_count:
        fitted, spread = sets[1:].mean(axis=0), sets[1:].std(axis=0)
    else:
        low, fitted, high = np.quantile(sets[1:], [0.16, 0.5, 0.84], axis=0)
        spread = (high - low) / 2
    residuals = (sets - fitted) / np.where(spread > 0, spread, 1)
    found = {} if np.isin(sets, (0, 1)).all() else of_counts(sets, residuals) if is_count else shape_of(residuals)
    # Rows whose fitted values differ only by chance have no trend to show.
    if fitted.std() > 5 * spread.mean() / np.sqrt(len(sets)):
        order = stats.zscore(stats.rankdata(fitted))
        found["curvature along the fitted values"] = correlation(residuals, order**2 - 1)
        if not is_count:
            sizes = np.abs(residuals) - np.abs(residuals).mean(axis=1, keepdims=True)
            found["growth in spread along the fitted values"] = correlation(sizes, order)
    return found


def _sets(variable: Conditional, positions: Array, rows: Array, rng: np.random.Generator) -> Array | None:
    """The data and their replicates, as (set, row). None if the variable cannot be drawn."""
    blocks = np.array_split(positions, 1 + positions.shape[1] * variable.size // _BLOCK, axis=1)
    try:
        replicates = np.hstack([variable.draw(block, rng)[rows] for block in blocks if block.size]).T
    except Untraceable:
        return None
    is_drawn = np.isfinite(replicates).all(axis=1)
    return (
        np.vstack([variable.value(positions[:, :1])[rows].T, replicates[is_drawn]]) if is_drawn.mean() > 0.9 else None
    )


def check_own_fit(simulator: Simulator, posterior: DrawPositions, rng: np.random.Generator) -> PriorCheck:
    if not simulator.observed:
        return PriorCheck()
    if simulator.potentials:
        return not_checked("a Potential may change the likelihood, and cannot be simulated")
    variables = [each for each in simulator.observed if each.size >= FEWEST_ROWS]
    rows = {each.name: np.sort(rng.permutation(each.size)[:MOST_ROWS]) for each in variables}
    size, undrawn, measured = sum(each.size for each in variables), list[str](), set[str]()

    def measure(replicates: int) -> ByQuantity:
        most = _FEWEST_SETS if any(each.is_slow for each in variables) else max(_MOST_VALUES // size, _FEWEST_SETS)
        positions, found = posterior(min(replicates, most)), dict[tuple[str, str], Array]()
        for variable in variables:
            if (sets := _sets(variable, positions, rows[variable.name], rng)) is None:
                undrawn.append(variable.name)
                continue
            is_flexible = variable.parents.size * _ROWS_A_PARAMETER > variable.size
            for key, values in _statistics(sets).items():
                # Many parameters fit the data that they were fitted to more closely than they would any other.
                if not (is_flexible and key in _SIZES and values[0] < np.median(values)):
                    found[variable.name, key] = np.nan_to_num(values)
        measured.update(name for name, _ in found)
        return {key: values[: min(map(len, found.values()))] for key, values in found.items()}

    if not variables:
        return not_checked("there are too few rows")
    check = judge_fit(measure, size)
    if not measured:
        why = "independent labels fit some probabilities whatever they are"
        return not_checked(f"{listed(undrawn)} cannot be simulated" if undrawn else why)
    if left := [each.name for each in simulator.observed if each.name not in measured]:
        check.findings[0].sentence += f" The fit of {listed(left)} is not checked."
    if check.findings[0].flagged:
        check.findings[0].sentence += " A prior that the data conflict with can also cause this."
    return check


def _pressed(simulator: Simulator, variable: Conditional, positions: Array) -> tuple[int, float] | None:
    """An entry and a bound beyond which the data would rather have it. Past a natural bound they have no density."""
    values, (lower, upper) = variable.value(positions), variable.reach(positions[:, 0])
    for bounds, side in ((lower, -1), (upper, 1)):
        distances = np.median(np.abs(values - bounds[:, None]), axis=1)
        if distances[entry := int((distances / (upper - lower)).argmin())] < _NEAR * (upper - lower)[entry]:
            density, beyond = simulator.density(simulator.children(variable), [variable]), values.copy()
            beyond[entry] = bounds[entry] + side * 2 * distances[entry]
            here, there = (density(np.vstack([positions, each])).sum(axis=0) for each in (values, beyond))
            if np.mean(there - here) > _PRESSING:
                return entry, float(bounds[entry])
    return None


def check_bounds(model: ProbabilisticModel, simulator: Simulator, posterior: DrawPositions) -> PriorCheck:
    """Flags each variable whose posterior is held back by a bound of its prior."""
    entries = {variable.name: list(variable.entries) for variable in model.variables}
    check = PriorCheck()
    for variable in simulator.variables:
        if not variable.is_bounded or variable.name not in entries:
            continue
        if pressed := _pressed(simulator, variable, posterior(_PILED_DRAWS)):
            entry, bound = pressed
            sentence = (
                f"The posterior of {entries[variable.name][entry]} is piled against its prior's bound at "
                f"{number(round(bound, 9))}: the data favour values beyond it. Widen the prior, unless that bound is "
                "certain."
            )
            check.findings.append(Finding(topic="conflict", flagged=True, sentence=sentence))
    return check


def advise_from(model: ProbabilisticModel, posterior: DrawPositions, rng: np.random.Generator) -> PriorCheck:
    """The advice that needs only posterior draws, and the model's simulator."""
    simulator = model.simulator
    if simulator is None:
        return not_checked("the model cannot be simulated")
    try:
        check = check_bounds(model, simulator, posterior)
        check.absorb(check_own_fit(simulator, posterior, rng))
    except Untraceable as error:
        return not_checked(str(error))
    return check
