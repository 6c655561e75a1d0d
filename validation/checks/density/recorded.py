"""Holds the log density that a sampler recorded with its draws, such as Stan's `lp__`, to the model's at those draws.

If the draws are of this model, the two differ by a constant, by rounding, and by the log Jacobians of transforms. If
they differ by more, the sampler was given another model, however well it then did.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.recorded import RecordedDensity
from conjcheck.validation.checks.density.differences import INNER_SOLVER
from conjcheck.validation.checks.density.jacobian_terms import JacobianTerms, without_terms
from conjcheck.validation.checks.density.other_coordinates import possible_parameters
from conjcheck.validation.checks.draws.scores import Precision
from conjcheck.validation.results.records.draws import OWN_DENSITY, Check
from conjcheck.validation.results.verdicts import Outcome, Verdict
from conjcheck.validation.results.wording import MOST_NAMED

_MOST_DRAWS = 200
_FEWEST_DRAWS = 30
# The times that each draw is rounded afresh, to measure what its rounding does to the density.
_ROUNDINGS = 4
# In log density. A smaller difference moves no mean by more than so many sds, and data with fewer digits can make it.
_NEGLIGIBLE = 1e-3
# A difference must be this many times the rounding.
_TIMES_ROUNDING = 3
# A sum in single precision is right to about this share of its size.
_SINGLE_PRECISION = 5e-7
# A relative step as fine as this comes from a float's bits, and a coarser one from decimal digits.
_BINARY_STEP = 2e-7
# The share of the draws whose differences must be small. The rest may lie on a bound, or have been tampered with.
_BULK = 0.9
# Draws of a model whose log density differs by a larger sd would hardly pass the other tests.
_GROSS = 0.5
# A column whose name leaves it in doubt is a log density only if it correlates so well with the model's.
_LEAST_CORRELATION = 0.5
# In standard errors of a correlation.
_CLEAR = 4.5
# An entry is named if a cubic in its rank explains this share of the difference.
_EXPLAINED = 0.9
_MOST_ENTRIES = 2000


def _check(outcome: Outcome, detail: str | None = None, **numbers: Any) -> Check:
    return Check(kind="density", quantity="draws", statistic=OWN_DENSITY, outcome=outcome, detail=detail, **numbers)


def check_recorded_density(
    model: ProbabilisticModel, drawn: Drawn, rng: np.random.Generator, *, have_failed: bool
) -> Check:
    """`have_failed` says whether the draws have failed another test."""
    recorded = drawn.recorded
    density = model.density
    assert recorded
    if density is None or any(unknown.discrete for unknown in density.problem.unknowns):
        return _check("skipped", "the model has a discrete variable, or no density that can be read")
    chosen = rng.permutation(recorded.values.size)[:_MOST_DRAWS]
    values = {name: np.concatenate(array)[None, chosen] for name, array in drawn.values.items()}
    positions = density.positions(values)
    if positions is None:
        return _check("skipped", "the draws lack some free variables")
    ours = density.log_density(positions)
    theirs = recorded.values.ravel()[chosen]
    noise = _rounding(density, values, ours, rng) + _noise_of_record(recorded)[chosen]
    is_kept = np.isfinite(ours + theirs + noise)
    if is_kept.sum() < max(_FEWEST_DRAWS, _BULK * chosen.size):
        return _check("skipped", "too few of the draws have a density that their digits fix")
    ours = ours[is_kept]
    theirs = theirs[is_kept]
    noise = noise[is_kept]
    positions = positions[:, is_kept]
    if not recorded.is_named_surely and not np.corrcoef(ours, theirs)[0, 1] > _LEAST_CORRELATION:
        return _check("skipped", f"{recorded.name} seems to be some other quantity")
    if not _follows_draws(theirs, ours, positions):
        return _check("skipped", f"{recorded.name} seems to belong to other draws, or to these in another order")

    floor = INNER_SOLVER if model.has_inner_solver else _NEGLIGIBLE
    allowed = floor + _TIMES_ROUNDING * noise
    tolerance = float(np.median(allowed))
    # PyMC gives NumPyro's potential energy the name lp, without changing its sign.
    signed = [sign * theirs - ours for sign in (1, -1)]
    for gaps in signed:
        if _excess(gaps - np.median(gaps), allowed) <= 1:
            return _check(Verdict.AGREE, value=float(np.std(gaps)), tolerance=tolerance)
    terms = JacobianTerms(density, positions)
    residuals = [without_terms(gaps - rarer, terms.terms, allowed) for gaps in signed for rarer in terms.rarer_terms()]
    if min(_excess(each, allowed) for each in residuals) <= 1:
        detail = f"{recorded.name} differs from the model's by no more than other transforms could"
        return _check("skipped", detail, value=float(min(np.std(gaps) for gaps in signed)))

    size = float(min(np.std(each) for each in residuals))
    if doubt := _other_form(model, drawn, chosen[is_kept], positions, terms):
        return _check("skipped", f"{recorded.name} is not the model's log density, but {doubt}", value=size)
    finding = f"their {recorded.name} is not its log density"
    if entry := _entry_followed(density, positions, [*signed, *residuals[:1]]):
        finding += f", and the difference follows {entry}"
    if size > _GROSS and not have_failed:
        return _check(Verdict.INCONCLUSIVE, f"they may be of another model: {finding}", value=size, tolerance=tolerance)
    return _check(Verdict.DISAGREE, f"the draws are of another model: {finding}", value=size, tolerance=tolerance)


def _other_form(
    model: ProbabilisticModel, drawn: Drawn, chosen: Array, positions: Array, terms: JacobianTerms
) -> str | None:
    """A clause that says why the sampler may have been given this model in a form whose Jacobian is not known."""
    library = model.library_with_whole_fits
    if terms.has_unknown_transform and (library is None or library != drawn.origin.library):
        return "their library may transform a constrained variable otherwise"
    if names := possible_parameters(model, drawn, chosen, positions):
        return f"they may be of another form of it, since {listed(names, MOST_NAMED)} is not in both"
    return None


def _follows_draws(theirs: Array, ours: Array, positions: Array) -> bool:
    """Any model's log density goes with its draws' distance from their centre, or with the log of some scale."""
    scores = (positions - positions.mean(axis=1, keepdims=True)) / positions.std(axis=1, keepdims=True)
    scores = scores[np.isfinite(scores).all(axis=1)]
    series = stats.zscore(stats.rankdata([theirs, ours, (scores**2).sum(axis=0), *scores], axis=1), axis=1)
    correlations = series[1:] @ series[0] / theirs.size
    return bool((np.abs(correlations) > _CLEAR / np.sqrt(theirs.size)).any())


def _excess(residuals: Array, allowed: Array) -> float:
    """The size of most of the residuals, over what is allowed."""
    return float(np.quantile(np.abs(residuals) / allowed, _BULK))


def _steps(values: Array) -> Array:
    """The step between stored values: that of their significant digits, or of their decimal places if that is more."""
    relative = Precision.of({"": values}).step
    magnitudes = np.abs(values)
    if relative > _BINARY_STEP:
        magnitudes = 10.0 ** np.floor(np.log10(magnitudes + 1e-300))
    steps = relative * magnitudes
    finite = values[np.isfinite(values)]
    for places in range(10):
        if np.array_equal(finite, np.round(finite, places)):
            return np.maximum(steps, 10.0**-places)
    return steps


def _noise_of_record(recorded: RecordedDensity) -> Array:
    values = recorded.values.ravel()
    noise = _steps(values) / np.sqrt(12)
    if np.array_equal(values, values.astype(np.float32)):
        noise += _SINGLE_PRECISION * np.abs(values)
    return noise


def _rounding(density: ModelDensity, values: Mapping[str, Array], exact: Array, rng: np.random.Generator) -> Array:
    """The sd of the error that the draws' rounding leaves in the log density of each."""
    steps = {name: _steps(array) for name, array in values.items()}
    changes = []
    for _ in range(_ROUNDINGS):
        moved = {name: array + steps[name] * rng.uniform(-0.5, 0.5, array.shape) for name, array in values.items()}
        positions = density.positions(moved)
        assert positions is not None
        changes.append(density.log_density(positions) - exact)
    # A draw that is moved across a bound says nothing. So few tries may all be small by chance.
    by_draw = np.sqrt(np.square(np.ma.masked_invalid(changes)).mean(axis=0))
    return np.ma.filled(np.maximum(by_draw, np.ma.median(by_draw)), np.nan)


def _entry_followed(density: ModelDensity, positions: Array, differences: Sequence[Array]) -> str | None:
    """The one entry of which the difference is nearly a function, if there is one."""
    shares: dict[str, float] = {}
    for name, coordinates in zip(density.coordinate_names[:_MOST_ENTRIES], positions, strict=False):
        ranks = np.argsort(np.argsort(coordinates)) / coordinates.size
        design = np.column_stack([np.vander(ranks, 4), coordinates, np.exp(coordinates - coordinates.max())])
        targets = np.column_stack(differences)
        left = targets - design @ np.linalg.lstsq(design, targets)[0]
        shares[name] = max(shares.get(name, 0), float((1 - left.var(axis=0) / targets.var(axis=0)).max()))
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] > _EXPLAINED else None
