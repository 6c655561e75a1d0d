"""Tests of how the entries vary together, and a statement of what those tests leave out.

A closed form has groups of pivots that must be independent. Where no pivots fix the dependence, draws from the
reference show what it should be.
"""

from collections.abc import Mapping

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.reference import Reference
from conjcheck.validation.checks.draws.scores import PivotGroups, Precision, uniform_scores
from conjcheck.validation.checks.draws.statistics import Test, Tester
from conjcheck.validation.results.wording import by_variable

# As many draws are taken from the reference as make this many values, within the next two limits.
_JOINT_VALUES = 1e7
_FEWEST_JOINT_DRAWS = 2000
_MOST_JOINT_DRAWS = 20_000
# A solved model first gives this share of them. That does if the worst pair's adjusted p-value is above the next.
_FIRST_SHARE = 0.25
_UNREMARKABLE = 0.2
# Pairs grow as the square of the entries, so they are taken within blocks of this size.
_BLOCK = 400
# So many leading entries join every block. A hierarchy's means and scales are among them.
_LEADING = 24
# However many the pairs, they take no more of the level than so many tests would, and leave the rest to the marginals.
_MOST_TERMS = 1000


def dependence_tests(
    reference: Reference, tester: Tester, scores: Mapping[str, Array], groups: PivotGroups, rng: np.random.Generator
) -> list[Test]:
    """The test of the worst pair of quantities, if there are pairs."""
    tests = []
    for names in groups.values():
        if len(names) > 1:
            tests.append(tester.dependence({name: scores[name] for name in names}))
    if _needs_joint_draws(reference, groups):
        tests += _against_joint_draws(reference, tester, scores, rng)
    if not tests:
        return []
    worst = min(tests, key=lambda test: (test.p, -abs(test.z)))
    statistic_count = sum(test.terms for test in tests)
    terms = min(statistic_count, _MOST_TERMS)
    return [worst._replace(terms=terms, sharing=statistic_count / terms)]


def untested_dependence(reference: Reference, groups: PivotGroups) -> list[str]:
    """A phrase for each kind of pair that no test looks at."""
    if reference.is_joint:
        if _needs_joint_draws(reference, groups) and len(_blocks(reference)) > 1:
            return [f"the dependence between entries that lie in different blocks of {_BLOCK}"]
        return []
    ungrouped: list[str] = []
    for variable in reference.variables:
        if variable.name not in groups:
            ungrouped += variable.entries
    if len(ungrouped) + len(groups) < 2:
        return []
    untested = []
    if ungrouped:
        untested.append(f"the dependence of {by_variable(ungrouped)} on other entries")
    if len(groups) > 1:
        untested.append(f"the dependence between {listed(list(groups))}")
    return untested


def _needs_joint_draws(reference: Reference, groups: PivotGroups) -> bool:
    entry_count = len(reference.marginals) - len(reference.derived)
    return reference.is_joint and entry_count > 1 and (not groups or reference.source == "model")


def _blocks(reference: Reference) -> list[list[str]]:
    """The names of the entries in each block. The leading ones are taken from each variable in turn."""
    entries_by_variable = []
    for variable in reference.variables:
        entries_by_variable.append([name for name in variable.entries if name in reference.marginals])
    leading = []
    for index in range(_LEADING):
        leading += [entries[index] for entries in entries_by_variable if index < len(entries)]
    leading = leading[:_LEADING]
    rest = []
    for entries in entries_by_variable:
        rest += [name for name in entries if name not in leading]
    return [[*leading, *rest[start : start + _BLOCK]] for start in range(0, max(len(rest), 1), _BLOCK)]


def _against_joint_draws(
    reference: Reference, tester: Tester, scores: Mapping[str, Array], rng: np.random.Generator
) -> list[Test]:
    """For each block, the test of its worst pair against draws from the reference."""
    count = _JOINT_VALUES / len(scores)
    if reference.source == "model":
        # A solved model's draws are costly, and more than twice the run's would sharpen the test little.
        count = min(count, 2 * tester.bars.size)
    count = int(np.clip(count, _FEWEST_JOINT_DRAWS, _MOST_JOINT_DRAWS))
    first_count = max(int(_FIRST_SHARE * count), _FEWEST_JOINT_DRAWS)
    if reference.source == "model" and first_count < count:
        tests = _by_block(reference, tester, scores, first_count, rng)
        if min(test.p for test in tests) * sum(test.terms for test in tests) > _UNREMARKABLE:
            return tests
    return _by_block(reference, tester, scores, count, rng)


def _by_block(
    reference: Reference, tester: Tester, scores: Mapping[str, Array], count: int, rng: np.random.Generator
) -> list[Test]:
    exact = reference.entries(reference.resample(count, rng))
    tests = []
    for block in _blocks(reference):
        exact_scores = {}
        for name in block:
            exact_scores[name] = uniform_scores(reference.marginals[name], exact[name], Precision(), rng)
        tests.append(tester.dependence({name: scores[name] for name in block}, exact_scores))
    return tests
