"""`compare` of two fits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

import conjcheck as cc
from tests.models.draws.scenarios import chains
from tests.models.ports.fits import PAIRS_OF_FITS, normal

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", PAIRS_OF_FITS)
def test_only_fits_that_differ_disagree(name, rng):
    pair = PAIRS_OF_FITS[name]
    result = cc.compare(*pair.draws(rng))
    assert (result.verdict == "disagree") != pair.are_same, result.reason
    assert (result.basis, result.blame, result.usable) == ("draws", None, None)


def test_two_valued_draws_with_like_counts_do_not_differ(rng):
    # The cosine that tests the shape is the same at both of their ranks, but for rounding.
    for total in range(40, 300):
        counts = (total // 2, total - total // 2)
        first, second = (rng.permutation(np.arange(4000) < count).reshape(4, 1000) for count in counts)
        assert cc.compare({"rare": first}, {"rare": second}).verdict != "disagree"


def test_the_shift_has_the_error_of_both_fits(rng):
    result = cc.compare(normal(rng, 0.8, 4000), normal(rng, 0, 4000, shift=0.3))
    # An AR(1) chain's mean has (1 + lag) / (1 - lag) times the variance of independent draws.
    error = np.sqrt((9 + 1) / 16_000)
    row = result.summary().loc["a"]
    assert row["shift_error"] == pytest.approx(error, rel=0.15) and row["shift"] == pytest.approx(0.3, abs=3 * error)
    assert result.difference.variables == ["a"] and "higher in the second fit" in result.reason


def test_short_unmixed_or_broken_fits_cannot_agree(rng):
    apart = {name: values + np.arange(4)[:, None] for name, values in normal(rng).items()}
    broken = normal(rng)
    broken["a"][0, 5] = np.nan
    for other, cause in [(normal(rng, length=100), "would have been caught"), (apart, "second fit"), (broken, "NaN")]:
        result = cc.compare(normal(rng), other)
        assert result.verdict == "inconclusive" and cause in result.reason


def test_forms_names_and_orders_of_axes_are_matched(rng):
    def matrix():
        return chains(rng, 2, 3, length=1000) + np.arange(6).reshape(2, 3)

    coords = {"row": ["x", "y"], "column": ["p", "q", "r"]}
    labelled = xarray.DataArray(matrix(), coords, ["chain", "draw", *coords]).to_dataset(name="M")
    other = xarray.DataArray(matrix(), coords, ["chain", "draw", *coords]).to_dataset(name="N")
    assert cc.compare(labelled, other.transpose(..., "row").isel(row=[1, 0]), names={"M": "N"})

    values = matrix()
    table = pd.DataFrame({f"M.{i + 1}.{j + 1}": values[..., i, j].ravel() for j in range(3) for i in range(2)})
    table = table.assign(chain=np.repeat(range(4), 1000), lp__=rng.normal(size=4000), other=rng.normal(size=4000))
    for result in (cc.compare(table, {"M": matrix()}), cc.compare({"M": matrix()}, table)):
        assert result and len(result.summary()) == 6 and "other, which only" in result.unchecked[0]


def test_files_are_read_and_the_result_is_saved(tmp_path):
    result = cc.compare(EXAMPLES / "schools_1.csv", EXAMPLES / "schools_2.csv")
    assert result.verdict != "disagree" and "theta[8]" in result.summary().index
    assert cc.load(result.save(tmp_path).parent).reason == result.reason


def test_a_column_of_text_is_passed_over_but_a_bad_cell_is_named(rng, tmp_path):
    table = pd.DataFrame({"chain": np.repeat(range(4), 1000), "a": rng.normal(size=4000), "remarks": "first try"})
    path = tmp_path / "fit.csv"
    table.to_csv(path, index=False)
    other = {"a": rng.normal(size=(4, 1000))}
    assert cc.compare(path, other) and cc.compare(other, path) and cc.compare(table, other)

    table.assign(a=["about 1", *table["a"][1:]]).to_csv(path, index=False)
    with pytest.raises(cc.InputError, match=r"the first fit.*column a, row 1: 'about 1'"):
        cc.compare(path, other)


def test_variables_that_may_be_one_under_two_names_must_be_mapped(rng):
    other = normal(rng)
    other["beta"] = other.pop("b") + 5
    result = cc.compare(normal(rng), other)
    assert result.verdict == "inconclusive" and "only the second fit has beta" in result.reason
    assert cc.compare(normal(rng), other, names={"b": "beta"}).verdict == "disagree"


def test_fits_with_nothing_in_common_are_bad_input(rng):
    with pytest.raises(cc.InputError, match=r"the second fit.*no variable 'a'"):
        cc.compare(normal(rng), {"c": normal(rng)["a"]})
