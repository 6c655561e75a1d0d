"""Tests whether two sets of draws have one distribution, with the Monte Carlo error of each.

Each entry is replaced by its rank among both sets, so that no test needs a finite moment. A statistic is the difference
between the two averages of a function of those ranks. Each average has its own ESS, and the two are joined as in
Welch's (1947) test.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.standard_errors import CdfError
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.diagnostics import length_check, r_hat, r_hat_check, support_failure
from conjcheck.validation.checks.draws.error_bars import DRAWS_PER_DF, EffectiveSize, ErrorBars
from conjcheck.validation.checks.draws.obstacles import inspect_alone, obstacles
from conjcheck.validation.checks.draws.resolution import mean_resolution, sd_resolution
from conjcheck.validation.checks.draws.significance import as_checks
from conjcheck.validation.checks.draws.statistics import ERROR_GAIN, Test
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.records.sameness import Shift
from conjcheck.validation.results.verdicts import JOINT_DISTRIBUTION, LEAST_ESS

# Beside the mean and the spread of the normal scores: by statistic, a function of the uniform ones.
_SHAPES: dict[str, Callable[[Array], Array]] = {
    "lower 5% tail": lambda uniform: (uniform < 0.05).astype(float),
    "upper 5% tail": lambda uniform: (uniform > 0.95).astype(float),
    "skew": lambda uniform: np.cos(3 * np.pi * uniform),
    "shape": lambda uniform: np.cos(4 * np.pi * uniform),
}
# An ESS is costly, so a statistic whose z would be under this even for independent draws does without its own.
_NOTABLE_Z = 2.5
# The most entries whose pairs are tested, and the most pairs whose ESS is worked out.
_MOST_PAIRED = 300
_MOST_CANDIDATES = 20
# Rounding alone gives a fixed entry a few values, within this share of its size.
_FEW_VALUES = 8
_ROUNDING = 1e-5
# A function of the ranks may be the same at each value of a discrete entry. Rounding leaves it less variance than this.
_CONSTANT = 1e-16
# An entry with fewer distinct values is discrete, and may rightly repeat or stay.
_MANY_VALUES = 50


class Sample(NamedTuple):
    # Its values are by entry, each shaped (chain, draw).
    drawn: Drawn
    # That of the reference that they were drawn from, if they were.
    error: CdfError = CdfError(0.0)


class TwoSamples(NamedTuple):
    checks: list[Check]
    shifts: dict[str, Shift]
    # What no test looked at, each as a phrase.
    unchecked: Sequence[str] = ()


def compare_samples(samples: Sequence[Sample], titles: Sequence[str]) -> TwoSamples:
    """The two have the same entries. `titles` name them in the details of the checks."""
    for sample, title in zip(samples, titles, strict=True):
        for name, values in sample.drawn.values.items():
            if count := int(np.isnan(values).sum()):
                return TwoSamples([support_failure(name, f"NaN stands in {count:,} draws of {title}")], {})
    names = [name for name in samples[0].drawn.values if _varies([each.drawn.values[name] for each in samples])]
    shortest = min(each.drawn.shape[0] * each.drawn.shape[1] for each in samples)
    if not names or shortest < 4 * FEWEST_DRAWS:
        return TwoSamples([length_check(shortest if names else 0, 4 * FEWEST_DRAWS)], {})

    inspections = [inspect_alone(each.drawn, _continuous(each.drawn, names)) for each in samples]
    tester = _Tester(samples, [inspection.bars for inspection in inspections])
    scores = {name: tester.scores(name) for name in names}
    tests = [test for name in names for test in tester.marginal(name, scores[name])]
    paired = names[:: 1 + (len(names) - 1) // _MOST_PAIRED]
    if len(paired) > 1:
        tests.append(tester.dependence({name: scores[name] for name in paired}))
    # The details of the usual checks speak of a reference.
    checks = as_checks(tests, with_details=False)

    for number, title in enumerate(titles):
        own = [*tester.mixing(number, scores), *obstacles(inspections[number], tester.least_ess[number][0])]
        for check in own:
            check.detail = f"in {title}, {check.detail}" if check.detail else f"in {title}"
        checks += own
    checks += _resolution_checks(tests, sum(each.error.bias for each in samples))
    unchecked = [f"the dependence of all but {len(paired):,} entries"] if len(paired) < len(names) else []
    return TwoSamples(checks, {name: tester.shift(name) for name in names}, unchecked)


def _varies(pair: Sequence[Array]) -> bool:
    pooled = np.concatenate([values.ravel() for values in pair])
    if np.ptp(pooled) > _ROUNDING * np.abs(pooled).max():
        return True
    return np.unique(pooled).size > _FEW_VALUES


def _continuous(drawn: Drawn, names: Sequence[str]) -> dict[str, Array]:
    """Draws of whole numbers are discrete, unless there are many."""
    values = {name: drawn.values[name] for name in names}
    return {name: each for name, each in values.items() if (each % 1).any() or np.unique(each).size > _MANY_VALUES}


def _resolution_checks(tests: Sequence[Test], bias: float) -> list[Check]:
    """Their limits are the decision's to set."""
    terms = sum(test.terms for test in tests)
    checks = []
    for label, statistic, resolution in (
        ("resolution", "mean", mean_resolution),
        ("sd resolution", "spread", sd_resolution),
    ):
        slowest = min((test for test in tests if test.statistic == statistic), key=lambda test: test.ess)
        checks.append(Check.diagnostic(slowest.quantity, label, True, value=resolution(slowest.joint, terms, bias)))
    return checks


class _Tester:
    """A `pair` is a series for each of the two samples."""

    def __init__(self, samples: Sequence[Sample], bars: Sequence[ErrorBars]) -> None:
        self._samples = samples
        self._bars = bars
        self._bias = ERROR_GAIN * sum(each.error.bias for each in samples)
        # For each sample, the least ESS of any mean or spread so far, with its entry.
        self.least_ess = [(np.inf, ""), (np.inf, "")]
        self._mean_sizes: dict[str, list[EffectiveSize]] = {}

    def scores(self, name: str) -> list[Array]:
        """Each draw's mid-rank among both samples, from 0 to 1."""
        pair = [each.drawn.values[name] for each in self._samples]
        weights = np.concatenate([(bars.shares * bars.most_ess).ravel() for bars in self._bars])
        _, places = np.unique(np.concatenate([values.ravel() for values in pair]), return_inverse=True)
        masses = np.bincount(places, weights) / weights.sum()
        least = 0.5 / weights.sum()
        uniform = np.clip(np.cumsum(masses) - masses / 2, least, 1 - least)[places]
        return [
            part.reshape(values.shape) for part, values in zip(np.split(uniform, [pair[0].size]), pair, strict=True)
        ]

    def _sizes(self, pair: Sequence[Array]) -> list[EffectiveSize]:
        sizes = [bars.size_of_mean(series) for bars, series in zip(self._bars, pair, strict=True)]
        return [size.beside(each.error.least_ess) for size, each in zip(sizes, self._samples, strict=True)]

    def _effect(self, pair: Sequence[Array]) -> float:
        """The second average less the first, in sds of one draw from both together."""
        first, second = (bars.mean(series) for bars, series in zip(self._bars, pair, strict=True))
        centre = (first + second) / 2
        variances = [bars.mean((series - centre) ** 2) for bars, series in zip(self._bars, pair, strict=True)]
        # The smaller sample has the larger error, and a rare value may be missing from it by chance.
        shares = np.array([bars.most_ess for bars in self._bars])
        variance = max(np.average(variances, weights=shares), np.average(variances, weights=1 / shares))
        return (second - first) / np.sqrt(variance) if variance > _CONSTANT else 0.0

    def _test(self, quantity: str, statistic: str, effect: float, sizes: Sequence[EffectiveSize]) -> Test:
        variances = np.array([1 / size.ess for size in sizes])
        df = variances.sum() ** 2 / (variances**2 / [size.df for size in sizes]).sum()
        z = np.sign(effect) * max(abs(effect) - self._bias, 0) / np.sqrt(variances.sum())
        return Test(quantity, statistic, float(z), EffectiveSize(1 / variances.sum(), df))

    def _capped_test(self, quantity: str, statistic: str, pair: Sequence[Array], caps: Sequence[float]) -> Test:
        """A tail that was visited too seldom also looks too well mixed, so its ESS is held to those `caps`."""
        effect = self._effect(pair)
        sizes = [EffectiveSize(cap, max(cap / DRAWS_PER_DF, 1)) for cap in caps]
        test = self._test(quantity, statistic, effect, sizes)
        if abs(test.z) < _NOTABLE_Z:
            return test
        return self._test(quantity, statistic, effect, list(map(min, sizes, self._sizes(pair))))

    def marginal(self, name: str, uniform: Sequence[Array]) -> list[Test]:
        normal = [ndtri(scores) for scores in uniform]
        # About each sample's own mean, so that a shift is not a wrong spread as well.
        squares = [(scores - bars.mean(scores)) ** 2 for bars, scores in zip(self._bars, normal, strict=True)]
        of_mean = self._mean_sizes[name] = self._sizes(normal)
        of_spread = self._sizes(squares)
        caps = [min(mean.ess, spread.ess) for mean, spread in zip(of_mean, of_spread, strict=True)]
        self.least_ess = [min(least, (cap, name)) for least, cap in zip(self.least_ess, caps, strict=True)]
        tests = [self._test(name, "mean", self._effect(normal), of_mean)]
        # The mean of a two-valued entry says all, and its square about its own mean has no variance to test by.
        is_two_valued = np.unique(np.concatenate([scores.ravel() for scores in uniform])).size <= 2
        tests.append(self._test(name, "spread", 0.0 if is_two_valued else self._effect(squares), of_spread))
        for statistic, function in _SHAPES.items():
            tests.append(self._capped_test(name, statistic, [function(scores) for scores in uniform], caps))
        return tests

    def dependence(self, scores: Mapping[str, Sequence[Array]]) -> Test:
        """Of every pair of entries, by the products of a rising and a U-shaped function of each one's scores."""
        names = list(scores)
        features = [
            np.array([np.cos(order * np.pi * pair[number]) for pair in scores.values() for order in (1, 2)])
            for number in (0, 1)
        ]
        entry_of = np.arange(2 * len(names)) // 2
        left, right = np.nonzero(entry_of[:, None] < entry_of)
        averages = []
        for bars, of_sample in zip(self._bars, features, strict=True):
            flat = of_sample.reshape(len(of_sample), -1)
            averages.append(((flat * bars.shares.ravel()) @ flat.T)[left, right])
        caps = [bars.most_ess for bars in self._bars]
        tests = []
        for index in np.argsort(-np.abs(averages[1] - averages[0]))[:_MOST_CANDIDATES]:
            statistic = f"dependence of {names[entry_of[left[index]]]} and {names[entry_of[right[index]]]}"
            products = [of_sample[left[index]] * of_sample[right[index]] for of_sample in features]
            sizes = [
                EffectiveSize(cap, max(cap / DRAWS_PER_DF, 1)).beside(each.error.least_ess)
                for cap, each in zip(caps, self._samples, strict=True)
            ]
            tests.append(self._capped_test(JOINT_DISTRIBUTION, statistic, products, [size.ess for size in sizes]))
        return max(tests, key=lambda test: abs(test.z))._replace(terms=left.size)

    def mixing(self, number: int, scores: Mapping[str, Sequence[Array]]) -> list[Check]:
        """The checks of one sample's least ESS and worst R-hat."""
        ess, slowest = self.least_ess[number]
        checks = [Check.diagnostic(slowest, "least ESS", ess >= LEAST_ESS, value=ess, tolerance=LEAST_ESS)]
        r_hats = {name: r_hat(pair[number], self._bars[number]) for name, pair in scores.items()}
        defined = {name: value for name, value in r_hats.items() if value and np.isfinite(value)}
        return [*checks, r_hat_check(defined)] if defined else checks

    def shift(self, name: str) -> Shift:
        means = []
        sds = []
        for bars, sample in zip(self._bars, self._samples, strict=True):
            values = sample.drawn.values[name]
            means.append(bars.mean(values))
            sds.append(np.sqrt(bars.mean((values - means[-1]) ** 2)))
        unit = sds[0] or sds[1] or np.nan
        error = np.sqrt(sum(sd**2 / size.ess for sd, size in zip(sds, self._mean_sizes[name], strict=True)))
        return Shift(means=means, sds=sds, size=(means[1] - means[0]) / unit, error=error / unit)
