"""Links for the variables that names leave unmatched. Each is only a guess, until the densities agree under it.

A candidate is likelier the more alike its posterior is in the two models.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.sameness.gaps import Matcher
from conjcheck.validation.sameness.links import TRANSPOSED, Link, Linker
from conjcheck.validation.sameness.namesakes import NamePairing, goes_against_names

# The other scales on which people state a quantity.
RESCALINGS = ("exp({})", "log({})", "expit({})", "logit({})", "{}^2", "sqrt({})", "1 / {}", "{}^-2", "{}^-0.5")
# Under one name, this is a fault to be caught.
_COMPLEMENT = "1 - {}"
# What is added to a candidate's distance, so that the plainer of two that fit alike comes first.
_FOR_ENTRY = 0.3
_FOR_CENTRING = 0.3
_FOR_RESCALING = 0.6
# The longest vector whose entries may be scalars in the other model.
_LONGEST_SPLIT = 30
# The most scalars that are tried as a vector's mean and scale.
_MOST_HYPERPARAMETERS = 8
# A link between equal names is in doubt beyond the first distance. What replaces it must be within the second.
_DOUBTFUL = 0.4
_FARTHEST_REVISION = 1.5
_MOST_COMPLETIONS = 12


class Guess(NamedTuple):
    link: Link
    # The second model's variable or entry that it is made from.
    source: str
    # Between the two posteriors under this link, and what is added to that for a link that is not plain.
    misfit: float
    penalty: float = 0.0
    # It says what a quantity means, and not only what it is called or how its effects are standardised.
    changes_scale: bool = False

    @property
    def distance(self) -> float:
        return self.misfit + self.penalty

    @property
    def is_plausible(self) -> bool:
        """Another name may come with a fault that moves the posterior. Anything more must fit as it is."""
        is_whole_under_other_name = self.link.theirs is not None and "[" not in self.link.name + self.link.text
        return is_whole_under_other_name or self.misfit < _DOUBTFUL


class Completion(NamedTuple):
    links: list[Link]
    guesses: list[Guess]


class Guesser:
    def __init__(self, linker: Linker, matcher: Matcher) -> None:
        self._linker = linker
        self._matcher = matcher
        self._our_values, self._their_values = (each.side.values(each.draws) for each in matcher.located)

    def distance(self, link: Link) -> float:
        """Between the two posteriors of an entry, on average. It is about their distance in sds, if that is small."""
        our_centre, our_spread = _centre_and_spread(link.ours.of(self._our_values))
        their_centre, their_spread = _centre_and_spread(link.compute(self._their_values))
        shifts = np.abs(our_centre - their_centre) / np.sqrt(our_spread * their_spread)
        distances = shifts + np.abs(np.log(our_spread / their_spread))
        return float(np.nan_to_num(np.log1p(distances).mean(), nan=np.inf))

    def completions(self, links: Sequence[Link]) -> Iterator[Completion]:
        """These links with guesses for the rest, the likeliest first."""
        yield from self._choices(links, self._candidates(links, ()))

    def revisions(self, links: Sequence[Link]) -> Iterator[Completion]:
        """Where one name may mean two things, as a probability in one model and its logit in the other."""
        doubtful = [link for link in links if not link.is_stated and link.theirs and self._is_doubtful(link)]
        if not doubtful:
            return
        kept = [link for link in links if link not in doubtful]
        unchanged = [Guess(link, link.text, self.distance(link)) for link in doubtful]
        others = [guess for guess in self._candidates(kept, doubtful) if guess.distance < _FARTHEST_REVISION]
        for completion in self._choices(kept, sorted([*unchanged, *others], key=lambda guess: guess.distance)):
            changed = [guess for guess in completion.guesses if guess.link not in doubtful]
            if changed:
                yield Completion(completion.links, changed)

    def needs_confirming(self, guesses: Sequence[Guess]) -> bool:
        """Whether these would excuse a common slip, or say what a variable means. Only the user can vouch for that."""
        if any(guess.changes_scale or guess.link.is_transposed_square for guess in guesses):
            return True
        pairings = [NamePairing(guess.link.name, guess.source, guess.link.ours.places.size) for guess in guesses]
        return goes_against_names(pairings, *self._linker.declared())

    def _is_doubtful(self, link: Link) -> bool:
        return link.may_be_transposed or self.distance(link) > _DOUBTFUL

    def _choices(self, links: Sequence[Link], candidates: Sequence[Guess]) -> Iterator[Completion]:
        """The greedy choice; then those that do without one of its guesses, and so on."""
        queue: deque[frozenset[Link]] = deque([frozenset()])
        seen: set[frozenset[Link]] = set()
        for _ in range(4 * _MOST_COMPLETIONS):
            if not queue or len(seen) == _MOST_COMPLETIONS:
                return
            banned = queue.popleft()
            guesses = self._greedy(links, [guess for guess in candidates if guess.link not in banned])
            chosen = frozenset(guess.link for guess in guesses)
            if chosen and chosen not in seen:
                seen.add(chosen)
                yield Completion([*links, *(guess.link for guess in guesses)], guesses)
                least_sure_first = sorted(guesses, key=lambda guess: -guess.distance)
                queue.extend(banned | {guess.link} for guess in least_sure_first)

    def _greedy(self, links: Sequence[Link], candidates: Sequence[Guess]) -> list[Guess]:
        matcher = self._matcher
        chosen = list(links)
        guesses: list[Guess] = []
        for guess in candidates:
            is_taken = any(
                _overlap(guess.link.name, each.link.name) or _overlap(guess.source, each.source) for each in guesses
            )
            if is_taken or guess.link not in matcher.needed([*chosen, guess.link]):
                continue
            chosen.append(guess.link)
            guesses.append(guess)
            if any(matcher.are_fixed(chosen)):
                break
        return guesses

    def _candidates(self, kept: Sequence[Link], doubtful: Sequence[Link]) -> list[Guess]:
        """Between the variables that the `kept` links leave out."""
        linker = self._linker
        our_names = _parts_left(linker.ours, [name for link in kept for name in (link.name, *link.ours.names)])
        their_used = [name for link in kept if link.theirs for name in (link.text, *link.theirs.names)]
        their_names = _parts_left(linker.theirs, their_used)
        named_alike = {link.name: link.text for link in doubtful}
        guesses: list[Guess] = []
        for name, ours in our_names.items():
            for source, theirs in their_names.items():
                # To swap two variables that both models name is to make the very fault that is looked for.
                is_swap = ours.name in named_alike and theirs.name in named_alike.values()
                if is_swap and (named_alike[ours.name] != theirs.name or name != ours.name):
                    continue
                if _may_pair(name, ours, source, theirs) and linker.has_free_end(ours.name, theirs.name):
                    guesses += self._guesses(name, source, theirs, is_entry=name != ours.name or source != theirs.name)
        known = {(link.name, link.text) for link in doubtful}
        usable = [
            guess for guess in guesses if guess.distance < np.inf and (guess.link.name, guess.link.text) not in known
        ]
        return sorted(usable, key=lambda guess: guess.distance)

    def _guesses(self, name: str, source: str, theirs: Variable, *, is_entry: bool) -> Iterator[Guess]:
        forms = RESCALINGS if name == source else (*RESCALINGS, _COMPLEMENT)
        penalties = {source: 0.0} | {form.format(source): _FOR_RESCALING for form in forms}
        if (plain := self._linker.link(name, source)) and plain.may_be_transposed:
            penalties[source + TRANSPOSED] = 0.0
        if source == theirs.name and len(theirs.entries) > 1:
            penalties |= dict.fromkeys(self._centrings(source), _FOR_CENTRING)
        for text, penalty in penalties.items():
            if link := self._linker.link(name, text):
                whole_penalty = penalty + (_FOR_ENTRY if is_entry else 0.0)
                yield Guess(link, source, self.distance(link), whole_penalty, changes_scale=penalty == _FOR_RESCALING)

    def _centrings(self, vector: str) -> Iterator[str]:
        """The vector as standardised effects of the other model's, and the other way round."""
        scalars = [name for name, variable in self._linker.theirs.items() if not variable.shape]
        scalars = scalars[:_MOST_HYPERPARAMETERS]
        for scale in scalars:
            if not (self._their_values[scale] > 0).all():
                continue
            yield f"{scale} * {vector}"
            yield f"{vector} / {scale}"
            for mean in scalars:
                if mean != scale:
                    yield f"{mean} + {scale} * {vector}"
                    yield f"({vector} - {mean}) / {scale}"


def _centre_and_spread(values: Array) -> tuple[Array, Array]:
    lower, median, upper = np.quantile(values, [0.16, 0.5, 0.84], axis=1)
    # An entry may be fixed, as on the diagonal of a correlation matrix.
    return median, np.maximum((upper - lower) / 2, 1e-12 * np.abs(median) + 1e-150)


def _parts_left(variables: dict[str, Variable], used: Sequence[str]) -> dict[str, Variable]:
    """The variables that are not used, and the unused entries of short ones; each with its variable."""
    taken = set(used)
    parts = {}
    for name, variable in variables.items():
        if name not in taken and taken.isdisjoint(variable.entries):
            parts[name] = variable
        if 1 < len(variable.entries) <= _LONGEST_SPLIT:
            parts |= {entry: variable for entry in variable.entries if entry not in taken}
    return parts


def _may_pair(name: str, ours: Variable, source: str, theirs: Variable) -> bool:
    """Vectors of one length are paired only whole, since to shuffle their entries would excuse a wrong index."""
    our_size = len(ours.entries) if name == ours.name else 1
    their_size = len(theirs.entries) if source == theirs.name else 1
    are_both_entries = name != ours.name and source != theirs.name
    return our_size == their_size and not (are_both_entries and len(ours.entries) == len(theirs.entries))


def _overlap(first: str, second: str) -> bool:
    """Whether two names are the same, or one is an entry of the other."""
    return first == second or first.startswith(f"{second}[") or second.startswith(f"{first}[")
