"""The prior predictive: what a model expects of its outcomes from its priors alone (Gabry et al., 2019).

It needs no posterior and no data. Only what no analyst could mean is flagged, since wide priors are often deliberate.
Positions are shaped (coordinate, draw), and an outcome's values (row, draw).
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Conditional, Simulator, Untraceable
from conjcheck.validation.advice.meaning import intervals_text
from conjcheck.validation.advice.solved_conflict import summary_of_draws
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.advice import Finding, PriorCheck
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.plots import Curve
from conjcheck.validation.results.wording import MOST_NAMED, number

# The draws from the prior. Where they would make more than so many values, or take more than this share of the time
# that is left, there are fewer.
_MOST_DRAWS = 2000
_FEWEST_DRAWS = 200
_MOST_VALUES = 500_000
_SHARE_OF_TIME = 0.1
# Outcomes are simulated in batches of about so many values, and a random choice of so many rows is kept.
_BATCH_VALUES = 2_000_000
_MOST_ROWS = 500
# The outcomes that get a finding, and the parameters that get a summary where there are no data.
_MOST_OUTCOMES = 4
_MOST_SUMMARIES = 200
# A draw that its variable's transform does not allow, such as one out of order, is made again so many times.
_MOST_TRIES = 300
# A value that has rounded to an edge of its support gets a coordinate of this size.
_EDGE = 700.0

# An outcome is all but certain if the parameters give it more than this probability.
_CERTAIN = 0.99
# Priors are absurd if they make this share of the outcomes so, and yet cannot say which way: at least the next share
# of those is not its row's usual outcome. A prior that an event is rare passes.
_MOST_CERTAIN_SHARE = 0.8
_LEAST_CONTRARY_SHARE = 0.2
# They are absurd if this share of the data sets cannot be simulated at all.
_MOST_FAILED_SHARE = 0.1
# They are absurd if one of these shares of the outcomes lies that many times further out than any of the data.
_FAR_SHARES = {100: 0.5, 1000: 0.1}
# Fewer rows than this give no scale to measure that by.
_FEWEST_ROWS = 5
# With or without data, they are absurd if the middle 80% of the outcomes' sizes span more than this factor.
_MOST_SPAN = 1e12
# The data are not expected if less than this share of the outcomes reaches their median.
_LEAST_TAIL = 0.01

_REMEDY = "Narrow the priors, or rescale the predictors."


class _Simulation(NamedTuple):
    name: str
    # Of the data sets that could be simulated.
    values: Array
    failed_share: float
    is_integer: bool
    # For whole numbers: the probability that each simulated value had and, if they are yes or no, that of a yes.
    chances: Array | None
    probabilities: Array | None
    data: Array | None


def has_data(model: ProbabilisticModel) -> bool:
    """A Potential may hold data too, and so may a model that cannot be read."""
    simulator = model.for_simulation.simulator
    return simulator is None or bool(simulator.observed or simulator.potentials)


def _why_no_prior_predictive(model: ProbabilisticModel) -> str | None:
    """As a clause. None if there is one."""
    simulator = model.for_simulation.simulator
    if simulator is None:
        return "the model cannot be simulated"
    if simulator.potentials:
        return f"the part that {listed(simulator.potentials, MOST_NAMED)} may have in the model cannot be simulated"
    if simulator.flat_names:
        return f"the prior of {listed(simulator.flat_names, MOST_NAMED)} is flat"
    try:
        return None if _outcomes(simulator) else "the model has no outcome"
    except Untraceable as error:
        return str(error)


def has_prior_predictive(model: ProbabilisticModel | None) -> bool:
    return model is not None and _why_no_prior_predictive(model) is None


def check_prior_predictive(model: ProbabilisticModel, rng: np.random.Generator) -> PriorCheck:
    if reason := _why_no_prior_predictive(model):
        return _not_shown(reason)
    model = model.for_simulation
    simulator = model.simulator
    assert simulator and model.density
    report(ProgressReport("Advice: simulating data from the priors"))
    outcomes = _outcomes(simulator)
    parameters = [variable for variable in simulator.variables if not variable.is_observed and variable not in outcomes]
    try:
        positions = _prior_positions(parameters, model.density.problem.start, _affordable(model, outcomes), rng)
        simulations = [_simulate(outcome, positions, rng) for outcome in outcomes[:_MOST_OUTCOMES]]
    except Untraceable as error:
        return _not_shown(str(error))

    check = PriorCheck(findings=[_finding(simulation) for simulation in simulations])
    if len(outcomes) > _MOST_OUTCOMES:
        others = listed([outcome.name for outcome in outcomes[_MOST_OUTCOMES:]], MOST_NAMED)
        check.findings.append(_remark(f"The prior predictive of {others} is not shown."))
    if not simulator.observed:
        check.parameters = _summaries(model, parameters, positions)
        sentence = f"With 95% probability the prior puts {intervals_text(check.parameters)}."
        check.findings.insert(0, Finding(topic="meaning", flagged=False, sentence=sentence))
    return check


def _remark(sentence: str) -> Finding:
    return Finding(topic="prior predictive", flagged=False, sentence=sentence)


def _not_shown(reason: str) -> PriorCheck:
    return PriorCheck(findings=[_remark(f"The prior predictive is not checked: {reason}.")])


def _outcomes(simulator: Simulator) -> list[Conditional]:
    """The observed variables. Without data, those that depend on others, and on which no other depends."""
    if simulator.observed:
        return [variable for variable in simulator.observed if variable.size]
    parents = np.concatenate([variable.parents for variable in simulator.variables])
    outcomes = []
    for variable in simulator.variables:
        is_parent = ((parents >= variable.span.start) & (parents < variable.span.stop)).any()
        if variable.parents.size and variable.size and not is_parent:
            outcomes.append(variable)
    return outcomes


def _affordable(model: ProbabilisticModel, outcomes: list[Conditional]) -> int:
    assert model.density
    problem = model.density.problem
    if any(variable.is_slow for variable in outcomes):
        return _FEWEST_DRAWS
    in_memory = _MOST_VALUES / max(problem.size, *(variable.size for variable in outcomes))
    in_time = 1e9 * _SHARE_OF_TIME * current_allowance().left / max(problem.log_density.work, 1)
    return int(np.clip(min(in_memory, in_time), _FEWEST_DRAWS, _MOST_DRAWS))


def _prior_positions(parameters: list[Conditional], start: Array, count: int, rng: np.random.Generator) -> Array:
    """By ancestral sampling. Raises `Untraceable` if some prior cannot be drawn from."""
    positions = np.repeat(start[:, None], count, axis=1)
    for variable in parameters:
        positions[variable.span] = np.nan
        is_pending = np.ones(positions.shape[1], dtype=bool)
        for _ in range(1 if variable.is_slow else _MOST_TRIES):
            parents = np.nan_to_num(positions[:, is_pending])
            drawn = variable.draw(parents, rng)
            coordinates = variable.placed(drawn, parents)
            positions[variable.span, is_pending] = np.where(
                np.isinf(coordinates), np.sign(coordinates) * _EDGE, coordinates
            )
            is_pending = np.isnan(positions[variable.span]).any(axis=0)
            if not is_pending.any() or np.isnan(drawn).any(axis=0).all():
                break
        positions = positions[:, ~is_pending]
        if positions.shape[1] < _FEWEST_DRAWS / 2:
            raise Untraceable(f"the prior of {variable.name} cannot be drawn from")
    return positions


def _simulate(outcome: Conditional, positions: Array, rng: np.random.Generator) -> _Simulation:
    rows = np.sort(rng.permutation(outcome.size)[:_MOST_ROWS])
    # A vector of counts has one probability for all its entries.
    has_chances = outcome.is_integer and outcome.size % outcome.density.size == 0
    terms = rows * outcome.density.size // outcome.size
    values = []
    chances = []
    for batch in np.array_split(positions, 1 + positions.shape[1] * outcome.size // _BATCH_VALUES, axis=1):
        if not batch.size:
            continue
        drawn = outcome.draw(batch, rng)
        values.append(drawn[rows])
        if has_chances:
            chances.append(np.exp(outcome.density(np.vstack([batch, np.nan_to_num(drawn)]))[terms]))
    simulated = np.hstack(values)
    is_finite = np.isfinite(simulated).all(axis=0)
    simulated = simulated[:, is_finite]
    chance = None
    probabilities = None
    if has_chances:
        chance = np.hstack(chances)[:, is_finite]
        if _is_yes_or_no(outcome, simulated, positions):
            probabilities = np.where(simulated == 1, chance, 1 - chance)
    return _Simulation(
        name=outcome.name,
        values=simulated,
        failed_share=1 - is_finite.mean(),
        is_integer=outcome.is_integer,
        chances=chance,
        probabilities=probabilities,
        data=outcome.value(positions[:, :1])[:, 0] if outcome.is_observed else None,
    )


def _is_yes_or_no(outcome: Conditional, simulated: Array, positions: Array) -> bool:
    """A count of rare events may be simulated as 0 or 1 alone, but a 2 is possible."""
    if not outcome.is_elementwise or not simulated.size or not np.isin(simulated, (0, 1)).all():
        return False
    twos = np.full((outcome.size, 1), 2.0)
    return not np.isfinite(outcome.density(np.vstack([positions[:, :1], twos]))).any()


def _finding(simulation: _Simulation) -> Finding:
    if not simulation.values.size:
        return _remark(f"The prior predictive is not checked: {simulation.name} cannot be simulated from the priors.")
    if simulation.failed_share >= _MOST_FAILED_SHARE:
        # The rest are the tamest, so their range would mislead.
        sentence = (
            f"Under the priors alone, {_share_text(simulation.failed_share)} of the data sets of {simulation.name} "
            f"cannot even be simulated. That is absurd: a parameter overflows, or leaves its range. {_REMEDY}"
        )
        return Finding(topic="prior predictive", flagged=True, sentence=sentence)
    sentences = [f"The priors alone put {_expectation(simulation)}."]
    absurdity = _false_certainty(simulation) or _piles_at_both_ends(simulation) or _vast_values(simulation)
    misses_data = _misses_data(simulation)
    if absurdity:
        sentences += [f"That is absurd: {absurdity}.", _REMEDY]
    elif misses_data:
        sentences.append("So they expect no data like these: check their locations, and the data's units.")
    is_flagged = bool(absurdity) or misses_data
    return Finding(
        topic="prior predictive", flagged=is_flagged, sentence=" ".join(sentences), curves=[_curve(simulation)]
    )


def _expectation(simulation: _Simulation) -> str:
    """Where the bulk of the outcome lies or, for yes and no, that of its probability."""
    probabilities = simulation.probabilities
    if probabilities is None:
        text = f"90% of {simulation.name} from {_range_text(simulation.values, 0.05)}"
        if simulation.data is not None:
            text += f", where the data run from {_range_text(simulation.data, 0)}"
        return text
    subject = f"the probabilities of {simulation.name}"
    is_low = probabilities < 1 - _CERTAIN
    is_high = probabilities > _CERTAIN
    if min(is_low.mean(), is_high.mean()) > 0.05:
        return f"{_share_text((is_low | is_high).mean())} of {subject} within {1 - _CERTAIN:.2f} of 0 or 1"
    return f"90% of {subject} from {_range_text(np.round(probabilities, 6), 0.05)}"


def _range_text(values: Array, tail: float) -> str:
    """Simulated quantiles are known to about two digits of the distance between them."""
    lower, upper = np.quantile(values, [tail, 1 - tail], method="nearest")
    digits = 2 if tail else 3
    if upper > lower:
        digits += int(np.log10(max(abs(lower), abs(upper), upper - lower) / (upper - lower)))
    return " to ".join(number(float(f"{end:.{digits}g}") + 0.0, digits=max(digits, 4)) for end in (lower, upper))


def _share_text(share: float) -> str:
    if share > 0.999:
        return "over 99.9%"
    return f"{share:.1%}" if share > 0.99 else f"{share:.0%}"


def _false_certainty(simulation: _Simulation) -> str | None:
    if simulation.chances is None:
        return None
    is_certain = simulation.chances > _CERTAIN
    if is_certain.mean() < _MOST_CERTAIN_SHARE:
        return None
    usual = np.quantile(simulation.values, 0.5, axis=1, method="nearest", keepdims=True)
    if (simulation.values != usual)[is_certain].mean() < _LEAST_CONTRARY_SHARE:
        return None
    if simulation.probabilities is not None:
        return "they are all but certain of most outcomes, yet cannot say which way"
    return f"they are all but certain of {_share_text(is_certain.mean())} of the outcomes, yet cannot say which way"


def _piles_at_both_ends(simulation: _Simulation) -> str | None:
    """The same fault in an outcome that is a proportion."""
    values = simulation.values
    if simulation.is_integer or values.min() < 0 or values.max() > 1:
        return None
    shares = [(values < 1 - _CERTAIN).mean(), (values > _CERTAIN).mean()]
    if sum(shares) < _MOST_CERTAIN_SHARE or min(shares) < _LEAST_CONTRARY_SHARE * sum(shares):
        return None
    return f"{_share_text(sum(shares))} of those values are within {1 - _CERTAIN:.2f} of 0 or 1"


def _vast_values(simulation: _Simulation) -> str | None:
    data = simulation.data
    least_size = 1.0 if simulation.is_integer else 0.0
    if data is not None and data.size >= _FEWEST_ROWS:
        centre = np.median(data)
        scale = max(np.ptp(data), abs(centre), least_size)
        for factor, most_share in _FAR_SHARES.items():
            share = (np.abs(simulation.values - centre) > factor * scale).mean()
            if scale and share >= most_share:
                return f"{_share_text(share)} of those values are over {factor:,} times as far out as any of the data"
    small, large = np.quantile(np.abs(simulation.values), [0.1, 0.9], method="nearest")
    if large > _MOST_SPAN * max(small, least_size) > 0:
        return f"they span over {np.log10(_MOST_SPAN):.0f} orders of magnitude"
    return None


def _misses_data(simulation: _Simulation) -> bool:
    if simulation.data is None:
        return False
    centre = np.quantile(simulation.data, 0.5, method="nearest")
    return bool(min((simulation.values <= centre).mean(), (simulation.values >= centre).mean()) < _LEAST_TAIL)


def _curve(simulation: _Simulation) -> Curve:
    if simulation.probabilities is not None:
        return curves.of_probabilities(f"probability of {simulation.name}", "simulated", simulation.probabilities)
    series = {"simulated": simulation.values.ravel()}
    if simulation.data is None:
        return curves.curve(simulation.name, series)
    return curves.curve(simulation.name, series, backdrop={"data": simulation.data}, covering=simulation.data)


def _summaries(model: ProbabilisticModel, parameters: list[Conditional], positions: Array) -> dict[str, Summary]:
    """Of the parameters under their priors, by entry."""
    assert model.density
    names = {variable.name for variable in parameters} - set(model.interpretation.hidden)
    entries = [entry for variable in model.variables if variable.name in names for entry in variable.entries]
    draws = model.density.entries_at(positions, entries[:_MOST_SUMMARIES])
    return {entry: summary_of_draws(values) for entry, values in draws.items() if np.isfinite(values).all()}
