"""The sets of variables that are tried as symmetries."""

from itertools import combinations

import numpy as np

from conjcheck.analytic.solver.search.symmetries import _disjoint_subsets


def test_every_disjoint_subset_comes_once_and_in_order():
    parts = [np.array(places) for places in ([0, 1], [2], [1, 3], [4, 5], [5], [6])]
    expected = []
    for size in (1, 6, 2, 3, 4, 5):
        for subset in combinations(parts, size):
            if len(set(np.concatenate(subset))) == sum(map(len, subset)):
                expected.append([part.tolist() for part in subset])
    assert [[part.tolist() for part in subset] for subset in _disjoint_subsets(parts)] == expected


def test_the_reshapes_of_one_vector_are_only_tried_alone():
    """5,040 has 59 such reshapes, so trying all their subsets would never end."""
    vector = np.arange(5040)
    parts = [vector.reshape(rows, -1) for rows in range(1, 5040) if 5040 % rows == 0]
    assert [len(subset) for subset in _disjoint_subsets(parts)] == [1] * 59
