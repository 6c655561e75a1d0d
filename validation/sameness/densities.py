"""Compares two models by their densities and then their gradients, under their names or under guesses."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.checks.density.differences import INNER_SOLVER
from conjcheck.validation.checks.density.gradient import gradient_check
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.records.sameness import LEFT_OUT, Sameness
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import MOST_NAMED
from conjcheck.validation.sameness import bridge
from conjcheck.validation.sameness.elsewhere import differing_mode
from conjcheck.validation.sameness.exploring import CHAINS, Explorer
from conjcheck.validation.sameness.faults import Fault, find_fault
from conjcheck.validation.sameness.gaps import LEAST_POINTS, Correspondence, Gaps, Located, Matcher
from conjcheck.validation.sameness.gradients import gradient_faults
from conjcheck.validation.sameness.guesses import Completion, Guesser
from conjcheck.validation.sameness.left_out import left_out
from conjcheck.validation.sameness.links import TRANSPOSED, Link, Linker
from conjcheck.validation.sameness.side import Side
from conjcheck.validation.sameness.slack import slack_of
from conjcheck.validation.sameness.widening import compared_points

# The draws of each chain, for a model with at most so many coordinates and for a larger one.
_SMALL = 100
_LENGTH_OF_SMALL = 12
_LENGTH_OF_LARGE = 4
# Chains are stranded if the other model's draws have a log density higher than theirs by this, plus so many of its sds.
_STRANDED = 5.0
_STRANDED_SDS = 2.0
# The points of each model at which a guess is tried first.
_TRIAL_POINTS = 6
# Agreement may leave this share of the points without a counterpart.
_MOST_UNREACHED = 0.02
# Two values of a derived quantity are the same within this many of its sds.
_SAME_VALUE = 1e-3
# A longer derived quantity is not compared.
_LONGEST_DERIVED = 2000


@dataclass
class Match:
    """All that was found. `decision/sameness.py` makes a verdict of it."""

    sameness: Sameness
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def add_links(self, linker: Linker, links: Sequence[Link]) -> None:
        self.sameness.names = {link.name: link.text for link in links}
        for party, unmatched in zip(self.sameness.parties, linker.unlinked(links), strict=True):
            party.unmatched = unmatched


class DensityComparison:
    """It writes what it finds into the `result`."""

    def __init__(
        self,
        models: Sequence[ProbabilisticModel],
        linker: Linker,
        named: Sequence[Link],
        result: Match,
        rng: np.random.Generator,
    ) -> None:
        self._linker = linker
        self._result = result
        self._sameness = result.sameness
        self._rng = rng
        self._sides = [Side(model) for model in models]
        self._explorers = [Explorer(side, rng) for side in self._sides]
        self._draw()
        self._named = [self._in_likelier_order(link) for link in named]
        self.links = self.matcher.needed(self._named)

    def _draw(self) -> None:
        """Takes fresh draws of both posteriors, with all that rests on them."""
        self._located = []
        for side, explorer in zip(self._sides, self._explorers, strict=True):
            draws = explorer.draws(_LENGTH_OF_LARGE if side.size > _SMALL else _LENGTH_OF_SMALL)
            self._located.append(Located.at(side, draws.swapaxes(1, 2).reshape(side.size, -1)))
        self._points = [compared_points(located, self._rng) for located in self._located]
        self.matcher = Matcher(*self._located)
        self._guesser = Guesser(self._linker, self.matcher)
        self._slack = slack_of(self._located)

    def _in_likelier_order(self, link: Link) -> Link:
        in_sorted_order = self._linker.with_sorted_labels(link)
        if in_sorted_order is None or self._guesser.distance(link) <= self._guesser.distance(in_sorted_order):
            return link
        self._result.notes.append(f"One model was taken to number the labels of {link.name} in sorted order.")
        return in_sorted_order

    def compare(self) -> bool:
        """Returns whether that settles it, if only by showing which mapping is needed."""
        if not all(located.draws.shape[1] >= LEAST_POINTS and located.is_confirmed() for located in self._located):
            return False
        pair = self.matcher.correspondence(self.links)
        if pair and self._by_names(pair):
            return True
        if self._sides[0].size != self._sides[1].size:
            self._suggest(next(self._guesser.completions(self.links), None))
            self._check_left_out()
            return False
        # A derived quantity that has the same name may be computed otherwise.
        sure = [link for link in self.links if link.is_stated or self._linker.free_ends(link)]
        if pair and len(sure) == len(self.links):
            return False
        return self._by_guesses(sure)

    def _check_left_out(self) -> None:
        if found := left_out(self.matcher, self.links, self._slack.whole):
            self._sameness.variables = found.names
            outcome = Verdict.DISAGREE if found.is_certain else Verdict.INCONCLUSIVE
            names = listed(found.names, MOST_NAMED)
            self._result.checks.append(Check(kind="density", quantity=names, statistic=LEFT_OUT, outcome=outcome))

    def _gaps(self, pair: Correspondence) -> Gaps:
        count = pair.affordable_points
        return Gaps.joined([pair.gaps(number, points[:, :count]) for number, points in enumerate(self._points)])

    def _by_names(self, pair: Correspondence) -> bool:
        gaps = self._gaps(pair)
        if gaps.departure and self._rescue_stranded_chains(pair):
            pair, gaps = self._afresh(pair)
        fault = self._fault(pair, gaps)
        if fault is None and self._send_chains_to_differing_mode(pair, gaps):
            pair, gaps = self._afresh(pair)
            fault = self._fault(pair, gaps)
        if fault is None:
            return self._agree(pair, gaps)
        for completion in self._guesser.revisions(self.links):
            if self._accept(completion, is_revision=True):
                return True
        guessed = [link.name for link in self.links if link.has_guessed_order]
        if guessed:
            self._result.add_links(self._linker, self.links)
            self._result.checks.append(Check.diagnostic(listed(guessed, MOST_NAMED), "labels", False))
            return True
        self._disagree(pair, gaps, fault)
        return True

    def _afresh(self, pair: Correspondence) -> tuple[Correspondence, Gaps]:
        """After chains have been moved."""
        self._draw()
        pair = self.matcher.correspondence(pair.links) or pair
        return pair, self._gaps(pair)

    def _send_chains_to_differing_mode(self, pair: Correspondence, gaps: Gaps) -> bool:
        """Half of one model's chains go there. Returns whether there is such a mode."""
        for number, located in enumerate(pair.located):
            mode = differing_mode(pair, number, gaps.constant, self._rng)
            if mode is not None:
                halves = [self._rng.choice(points, CHAINS // 2, axis=1) for points in (located.draws, mode)]
                self._explorers[number].start_from(np.hstack(halves))
                return True
        return False

    def _rescue_stranded_chains(self, pair: Correspondence) -> bool:
        """Chains may stop on a plateau, as where a probability is clipped. A difference out there is none.

        Those of a model that has far more density at the other's draws start again from there. Returns whether any did.
        """
        for number, (side, draws) in enumerate(self._located):
            other = 1 - number
            mapped = pair.gaps(other, self._located[other].draws[:, :CHAINS]).positions[number]
            log_densities = side.log_density(mapped)
            floor = np.median(side.log_density(draws)) + _STRANDED + _STRANDED_SDS * side.typical_sd
            is_higher = log_densities > floor
            if not side.model.known_posterior and is_higher.mean() > 0.5:
                starts = np.resize(np.flatnonzero(is_higher), CHAINS)
                self._explorers[number].start_from(mapped[:, starts])
                return True
        return False

    def _fault(self, pair: Correspondence, gaps: Gaps) -> Fault | None:
        """Within the slack, only a difference that no data or solver has a part in is a fault."""
        if gaps.departure <= self._slack.of_prior:
            return None
        fault = find_fault(pair, gaps, self._slack)
        is_in_one_of_many = len(fault.variables) == 1 and min(len(side.coordinates) for side in self._sides) > 1
        if gaps.departure > self._slack.whole or fault.part == "prior" or (fault.part is None and is_in_one_of_many):
            return fault
        return None

    def _by_guesses(self, links: Sequence[Link]) -> bool:
        complete = []
        for completion in self._guesser.completions(links):
            if self._accept(completion, is_revision=False):
                return True
            if all(self.matcher.are_fixed(completion.links)):
                complete.append(completion)
        if not complete:
            return False
        self._result.add_links(self._linker, links)
        self._suggest(min(complete, key=lambda each: sum(not guess.is_plausible for guess in each.guesses)))
        self._result.checks.append(Check.diagnostic("variables", "paired", False))
        return True

    def _suggest(self, completion: Completion | None) -> None:
        guesses = [guess for guess in completion.guesses if guess.is_plausible] if completion else []
        self._sameness.suggested = {guess.link.name: guess.link.text for guess in guesses}

    def _accept(self, completion: Completion, *, is_revision: bool) -> bool:
        """Whether the densities agree under these guesses. A doubtful one is left to the user."""
        pair = self.matcher.correspondence(completion.links)
        if pair is None:
            return False
        trial = Gaps.joined([pair.gaps(k, each.draws[:, :_TRIAL_POINTS]) for k, each in enumerate(self._located)])
        if trial.departure > self._slack.whole or trial.known_count < _TRIAL_POINTS:
            return False
        gaps = self._gaps(pair)
        if self._fault(pair, gaps) or not _is_covered(gaps):
            return False
        if self._send_chains_to_differing_mode(pair, gaps):
            return False
        guesses = completion.guesses
        is_only_transposed = all(guess.link.text.endswith(TRANSPOSED) for guess in guesses)
        if self._guesser.needs_confirming(guesses) or (is_revision and not is_only_transposed):
            self._result.add_links(self._linker, [link for link in completion.links if link in self.links])
            self._sameness.suggested = {guess.link.name: guess.link.text for guess in guesses}
            self._sameness.is_suggestion_confirmed = True
            return True
        self._sameness.found = {guess.link.name: guess.link.text for guess in guesses}
        return self._agree(pair, gaps)

    def _record(self, pair: Correspondence, gaps: Gaps, outcome: Verdict) -> None:
        sameness = self._sameness
        sameness.names = {link.name: link.text for link in pair.links}
        sameness.step = "densities"
        sameness.basis = "density"
        sameness.points = gaps.known_count
        size, allowed = gaps.largest_departure
        if outcome is Verdict.AGREE and gaps.departure:
            allowed += self._slack.whole
        check = Check(
            kind="density",
            quantity="difference",
            statistic="log density",
            outcome=outcome,
            value=size,
            tolerance=allowed,
        )
        self._result.checks.append(check)

    def _agree(self, pair: Correspondence, gaps: Gaps) -> bool:
        """Returns False if too few points could be compared for that."""
        if not _is_covered(gaps):
            self._result.notes.append("The densities could not be compared at enough of the posterior.")
            return False
        self._record(pair, gaps, Verdict.AGREE)
        self._sameness.constant = gaps.constant
        _, others = self._derived(pair, gaps)
        if others:
            names = listed([link.name for link in others], MOST_NAMED)
            self._result.checks.append(Check.diagnostic(names, "derived", False))
        self._check_gradients(gaps)
        return True

    def _check_gradients(self, gaps: Gaps) -> None:
        faults = [gradient_faults(side, positions) for side, positions in zip(self._sides, gaps.positions, strict=True)]
        details = []
        for party, of_model in zip(self._sameness.parties, faults, strict=True):
            details += [f"in {party.title}, {fault.detail}" for fault in of_model]
        check = gradient_check(Verdict.AGREE)
        if not any(side.has_gradient for side in self._sides):
            check = gradient_check("skipped", "neither model has a gradient")
        elif details:
            check = gradient_check(Verdict.DISAGREE, "; ".join(details))
            self._sameness.step = "gradients"
            self._sameness.variables = list(dict.fromkeys(fault.variable for each in faults for fault in each))
        self._result.checks.append(check)

    def _derived(self, pair: Correspondence, gaps: Gaps) -> tuple[list[Link], list[Link]]:
        """The other links between equal names: those whose values are the same in both models, and the rest."""
        is_mapped = np.isfinite(gaps.values)
        ours, theirs = (side.values(each[:, is_mapped]) for side, each in zip(self._sides, gaps.positions, strict=True))
        used = {link.name for link in pair.links}
        share = INNER_SOLVER if any(side.model.has_inner_solver for side in self._sides) else _SAME_VALUE
        same: list[Link] = []
        others: list[Link] = []
        for link in self._named:
            if link.name in used or link.ours.places.size > _LONGEST_DERIVED or not is_mapped.any():
                continue
            values = link.ours.of(ours)
            allowed = share * values.std(axis=1, keepdims=True) + 1e-6 * np.abs(values) + 1e-12
            is_other = np.abs(link.compute(theirs) - values) > allowed
            (others if is_other.mean(axis=1).max() > _MOST_UNREACHED else same).append(link)
        return same, others

    def _disagree(self, pair: Correspondence, gaps: Gaps, fault: Fault) -> None:
        report(ProgressReport("Measuring how far the difference moves the posterior"))
        self._record(pair, gaps, Verdict.DISAGREE)
        sameness = self._sameness
        for name, value in fault._asdict().items():
            setattr(sameness, name, value)
        same, _ = self._derived(pair, gaps)
        sameness.shifts = bridge.shifts(pair, self._explorers, [*pair.links, *same])
        if fault.part != "prior":
            sameness.other_data = _other_data([side.model for side in self._sides])
            sameness.variables = [*sameness.other_data, *sameness.variables]
        if not sameness.variables and sameness.largest_shift:
            sameness.variables = [sameness.largest_shift[0]]


def _is_covered(gaps: Gaps) -> bool:
    return gaps.known_count >= LEAST_POINTS and bool(gaps.is_unreached.mean() <= _MOST_UNREACHED)


def _other_data(models: Sequence[ProbabilisticModel]) -> list[str]:
    """The observed variables that have other values in the two models."""
    ours, theirs = (model.observed.values if model.observed else {} for model in models)
    pairs = {name: theirs[name] for name in ours if name in theirs}
    if len(ours) == len(theirs) == 1:
        pairs = dict(zip(ours, theirs.values(), strict=True))
    differing = []
    for name, values in pairs.items():
        first, second = (np.sort(np.ravel(each).astype(float)) for each in (ours[name], values))
        rounding = 1e-6 * np.abs(first).max(initial=1)
        # Labels may count from 0 in one model and from 1 in the other.
        if first.shape != second.shape or not np.allclose(first - first[:1], second - second[:1], atol=rounding):
            differing.append(name)
    return differing
