"""Ways to make exact draws wrong. Each takes a table (draw, entry), and gives None where it would do no real harm."""

from collections.abc import Callable

import numpy as np
from scipy import stats

SIZE = 4000
SPOILERS: list[Callable] = []


def spoiler(function: Callable) -> Callable:
    SPOILERS.append(function)
    return function


def _least_normal(table: np.ndarray) -> tuple[int, float]:
    """The entry that is farthest from a normal of its own mean and sd, and Kolmogorov's distance."""
    distances = stats.kstest(stats.zscore(table[:SIZE]), "norm").statistic
    return int(distances.argmax()), distances.max()


def _most_dependent(table: np.ndarray) -> tuple[int, float]:
    """The entry whose ranks, or their distances from the middle, follow those of another most closely."""
    ranks = stats.rankdata(table[:SIZE], axis=0) / SIZE - 0.5
    correlations = np.maximum(*(np.abs(np.corrcoef(each.T)) for each in (ranks, np.abs(ranks))))
    np.fill_diagonal(correlations, 0)
    return int(correlations.max(axis=1).argmax()), correlations.max()


@spoiler
def one_side_only(table, rng):
    column = table[:, _least_normal(table)[0]]
    return table[column > np.median(column)]


@spoiler
def sides_misweighted(table, rng):
    column = table[:, _least_normal(table)[0]]
    return table[(column > np.median(column)) | (rng.random(len(table)) < 0.6)]


@spoiler
def long_tail_cut(table, rng):
    column = table[:, _least_normal(table)[0]]
    outward = column * np.sign(stats.skew(column))
    return table[outward < np.quantile(outward, 0.93)]


@spoiler
def lowest_tenth_missing(table, rng):
    column = table[:, rng.integers(table.shape[1])]
    return table[column > np.quantile(column, 0.1)]


@spoiler
def one_entry_shuffled(table, rng):
    entry, correlation = _most_dependent(table)
    table[:, entry] = rng.permutation(table[:, entry])
    return table if correlation > 0.25 else None


@spoiler
def mean_field(table, rng):
    return rng.permuted(table, axis=0) if _most_dependent(table)[1] > 0.25 else None


@spoiler
def last_entries_swapped(table, rng):
    table[:, [-1, -2]] = table[:, [-2, -1]]
    return table if stats.ks_2samp(table[:, -1], table[:, -2]).statistic > 0.1 else None


@spoiler
def normal_in_place_of_an_entry(table, rng):
    entry, distance = _least_normal(table)
    column = table[:, entry]
    table[:, entry] = stats.norm.ppf(stats.rankdata(column) / (len(column) + 1), column.mean(), column.std())
    return table if distance > 0.07 else None


@spoiler
def skew_reversed(table, rng):
    entry = int(np.abs(stats.skew(table[:SIZE])).argmax())
    column = table[:, entry].copy()
    table[:, entry] = 2 * column.mean() - column
    return table if stats.ks_2samp(column, table[:, entry]).statistic > 0.1 else None


@spoiler
def one_wild_draw(table, rng):
    entry = int(stats.kurtosis(table).argmin())
    table[rng.integers(SIZE), entry] = 1e4 * np.abs(table[:, entry]).max()
    return table


@spoiler
def an_entry_copied(table, rng):
    table[:, -1] = np.sort(table[:, -1])[table[:, -2].argsort().argsort()]
    return table


@spoiler
def all_a_little_narrow(table, rng):
    centre = np.median(table, axis=0)
    return centre + 0.85 * (table - centre)


@spoiler
def a_chain_in_one_half(table, rng):
    column = table[:, _least_normal(table)[0]]
    upper = table[SIZE:][column[SIZE:] > np.median(column)]
    table[: SIZE // 4] = upper[: SIZE // 4]
    return table


def chains(draws: dict[str, np.ndarray], rng, number: int | None = None) -> tuple[str, dict[str, np.ndarray]]:
    """Four chains of these variables: exact, or spoiled in the first way from `number` on that does harm."""
    table = np.hstack([each[: 4 * SIZE].reshape(4 * SIZE, -1) for each in draws.values()])
    name = "exact"
    if number is not None:
        for way in np.roll(SPOILERS, -number):
            if (spoiled := way(table.copy(), rng)) is not None:
                name, table = way.__name__, spoiled
                break
    columns = np.split(table[:SIZE], np.cumsum([each[0].size for each in draws.values()])[:-1], axis=1)
    return name, {
        variable: values.reshape(4, -1, *draws[variable].shape[1:])
        for variable, values in zip(draws, columns, strict=True)
    }
