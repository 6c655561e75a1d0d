"""Tests of how the entries vary together, and what they leave out."""

from collections.abc import Mapping

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import Reference
from conjcheck.validation.checks.draws.scores import Precision, uniform_scores
from conjcheck.validation.checks.draws.statistics import Test, Tester
from conjcheck.validation.results.wording import by_variable, listed

# By group, the names of pivots that are independent of each other.
type Groups = Mapping[str, list[str]]

_JOINT_DRAWS = 20_000
# Pairs grow as the square of the entries. So they are taken within blocks, each of which is joined by the few leading
# entries, among which are a hierarchy's means and scales.
_BLOCK, _LEADING = 400, 24
# However many the pairs, they take no more of the level than so many tests would, and leave the rest to the marginals.
_MOST_TERMS = 1000


def _blocks(reference: Reference) -> list[list[str]]:
    columns = [[name for name in variable.entries if name in reference.marginals] for variable in reference.variables]
    in_turns = [column[i] for i in range(_LEADING) for column in columns if i < len(column)]
    leading = in_turns[:_LEADING]
    rest = [name for column in columns for name in column if name not in leading]
    return [[*leading, *rest[start : start + _BLOCK]] for start in range(0, max(len(rest), 1), _BLOCK)]


def _needs_joint_draws(reference: Reference, groups: Groups) -> bool:
    entries = len(reference.marginals) - len(reference.derived)
    return reference.is_joint and entries > 1 and (not groups or reference.source == "model")


def _against_joint_draws(
    reference: Reference, tester: Tester, scores: Mapping[str, Array], rng: np.random.Generator
) -> list[Test]:
    """Where no pivots fix the dependence, exact draws show what it should be."""
    # A solved model's draws are costly, and more than twice the run's would sharpen the test little.
    most = min(1e7 / len(scores), 2 * tester.bars.size if reference.source == "model" else np.inf)
    exact = reference.entries(reference.resample(int(np.clip(most, 2000, _JOINT_DRAWS)), rng))
    tests = []
    for block in _blocks(reference):
        theirs = {name: uniform_scores(reference.marginals[name], exact[name], Precision(), rng) for name in block}
        tests.append(tester.dependence({name: scores[name] for name in block}, theirs))
    return tests


def dependence_tests(
    reference: Reference, tester: Tester, scores: Mapping[str, Array], groups: Groups, rng: np.random.Generator
) -> list[Test]:
    """The test of the worst pair, if there are pairs."""
    tests = [tester.dependence({name: scores[name] for name in names}) for names in groups.values() if len(names) > 1]
    if _needs_joint_draws(reference, groups):
        tests += _against_joint_draws(reference, tester, scores, rng)
    if not tests:
        return []
    worst = min(tests, key=lambda test: (test.p, -abs(test.z)))
    statistics = sum(test.terms for test in tests)
    terms = min(statistics, _MOST_TERMS)
    return [worst._replace(terms=terms, sharing=statistics / terms)]


def untested_dependence(reference: Reference, groups: Groups) -> list[str]:
    if reference.is_joint:
        if _needs_joint_draws(reference, groups) and len(_blocks(reference)) > 1:
            return [f"the dependence between entries that lie in different blocks of {_BLOCK}"]
        return []
    loose = [name for variable in reference.variables if variable.name not in groups for name in variable.entries]
    if len(loose) + len(groups) < 2:
        return []
    untested = [f"the dependence of {by_variable(loose)} on other entries"] if loose else []
    if len(groups) > 1:
        untested.append(f"the dependence between {listed(list(groups))}")
    return untested
