"""Turns a table of draws into an array shaped (chain, draw) for each column.

A table has one of three layouts. A wide table has a row for each draw and a column for each entry. A long table has a
row for each value, with columns for the parameter's name and the value. Or the chains stand side by side, each with
columns of its own. The last two are first made wide.
"""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import label_text
from conjcheck.validation.cases.draws.spellings import stem_of
from conjcheck.validation.limits import require_within

# Each role's names, in any letter case. Of several the earliest decides, so those that no quantity can have are first.
CHAIN_NAMES = (".chain", "chain__", "chain", "chains")
DRAW_NAMES = (".iteration", "iter__", ".draw", "draw__", "draw", "iteration", "iter", "iterations")
PARAMETER_NAMES = ("parameter", ".variable", "variable", "parameters", "param", "name")
VALUE_NAMES = ("value", ".value")

# As R names the columns of an array or a list of chains: rstan's chain:1.mu, NIMBLE's chain1.mu, posterior's 1.mu.
COLUMN_OF_ONE_CHAIN = re.compile(r"(?P<prefix>chain[:.]?|X?)(?P<chain>\d+)\.(?P<name>\D.*)")
# For errors about chains of unequal length.
REPEATS_HINT = "If a column holds repeat counts, name it with repeats= or --repeats"

# A column numbers the draws if it rises in more than this share of its steps. It falls where a chain starts.
_LEAST_RISING_SHARE = 0.75


class ColumnArrays(dict[str, Array]):
    """A table's columns by name, each shaped (chain, draw, ...)."""

    # The columns of a long table that were left out, since they vary within a draw.
    dropped_columns: Sequence[str] = ()


def by_chain(frame: pd.DataFrame, reserved: Collection[str] = (), repeats: str | None = None) -> ColumnArrays:
    """Returns a table's columns as arrays. The `reserved` columns are never taken for a chain, a draw or the like.

    With a column of `repeats`, chains may differ in length: the shorter ones are filled with rows that count 0 times.
    """
    frame = _with_index_as_columns(frame)
    if frame.empty:
        raise InputError("there are no draws")
    if frame.columns.has_duplicates:
        raise InputError(f"more than one column is named {frame.columns[frame.columns.duplicated()][0]!r}")
    wide, dropped_columns = _one_row_per_draw(_stack_chains(frame, reserved), reserved)

    rows_by_chain = wide.groupby(level="chain", observed=True).indices
    lengths = np.array([len(rows) for rows in rows_by_chain.values()])
    longest = lengths.max()
    is_uneven = lengths.min() < longest
    if is_uneven and repeats not in wide:
        listing = ", ".join(f"chain {label_text(chain)} has {len(rows):,}" for chain, rows in rows_by_chain.items())
        raise InputError(f"the chains must be of one length, but {listing}: is the run unfinished? {REPEATS_HINT}")

    # Shaped (chain, draw). A short chain is filled by starting it again.
    row_of_draw = np.array([np.resize(rows, longest) for rows in rows_by_chain.values()])
    arrays = ColumnArrays({name: _cell_values(cells)[row_of_draw] for name, cells in wide.items()})
    arrays.dropped_columns = dropped_columns
    if repeats and is_uneven:
        is_real_draw = np.arange(longest) < lengths[:, None]
        arrays[repeats] = np.where(is_real_draw, arrays[repeats], 0)
    return arrays


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Returns the frame with the named levels of its index as columns, rows numbered from 0, and names as text."""
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    if levels:
        frame = frame.reset_index(levels)
    return frame.reset_index(drop=True).rename(columns=str)


def _columns_named(role_names: Sequence[str], columns: Iterable[str]) -> list[str]:
    """Returns the columns that have one of a role's names, in the order of those names."""
    matches = [column for column in columns if column.casefold() in role_names]
    return sorted(matches, key=lambda column: role_names.index(column.casefold()))


def _stack_chains(frame: pd.DataFrame, reserved: Collection[str]) -> pd.DataFrame:
    """Puts chains that stand side by side one below another. Any other table is returned as it is."""
    matches = []
    # For each chain, from its columns to their names without the prefix.
    renaming_by_chain: dict[str, dict[str, str]] = {}
    for column in frame:
        match = COLUMN_OF_ONE_CHAIN.fullmatch(column)
        if match and column not in reserved:
            matches.append(match)
            renaming_by_chain.setdefault(match["chain"], {})[column] = match["name"]

    have_same_columns = len({frozenset(renaming.values()) for renaming in renaming_by_chain.values()}) == 1
    says_chain = any(match["prefix"].startswith("chain") for match in matches)
    if says_chain and not have_same_columns:
        raise InputError("the chains stand side by side, but do not all have the same columns")
    # X1.real and X2.real are parts of two complex variables. Nor can a parameter be the same in every chain.
    are_complex = any(match["name"] in ("real", "imag") for match in matches)
    has_shared_parameter = any(column in reserved or stem_of(column) in reserved for column in frame)
    numbers_chains = have_same_columns and len(renaming_by_chain) > 1 and not are_complex and not has_shared_parameter
    if not (says_chain or numbers_chains) or _columns_named(CHAIN_NAMES, frame):
        return frame

    shared = frame.drop(columns=[match.string for match in matches])
    chain_frames = []
    for chain, renaming in renaming_by_chain.items():
        chain_frame = frame[list(renaming)].rename(columns=renaming).assign(chain=chain)
        chain_frames.append(chain_frame.join(shared.drop(columns=chain_frame.columns, errors="ignore")))
    return pd.concat(chain_frames, ignore_index=True)


def _one_row_per_draw(frame: pd.DataFrame, reserved: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Returns a wide table that is indexed and sorted by chain and draw, and the columns that have no place in it."""
    unreserved = [column for column in frame if column not in reserved]
    chain_columns = _columns_named(CHAIN_NAMES, unreserved)
    draw_columns = _columns_named(DRAW_NAMES, unreserved)
    value_columns = _columns_named(VALUE_NAMES, unreserved)
    name_columns = [column for column in _columns_named(PARAMETER_NAMES, unreserved) if frame[column].dtype.kind == "O"]

    if name_columns and value_columns:
        names = frame[name_columns[0]].astype(str).str.strip()
        keys = _chain_and_draw(frame, chain_columns, draw_columns, names)
        others = frame.drop(columns=[*chain_columns, *draw_columns, name_columns[0], value_columns[0]])
        return _widen(keys, names, frame[value_columns[0]], others)

    draw_columns = [column for column in draw_columns if _numbers_draws(frame, column, chain_columns)]
    keys = _chain_and_draw(frame, chain_columns, draw_columns, names=None)
    is_repeated = keys.duplicated()
    if is_repeated.any():
        raise InputError(
            f"row {is_repeated.idxmax() + 1} repeats an earlier chain and draw. Give each entry of a vector a column, "
            "such as p[1], or make a long table of chain, draw, parameter and value"
        )
    quantities = frame.drop(columns=[*chain_columns, *draw_columns])
    return quantities.set_axis(pd.MultiIndex.from_frame(keys)).sort_index(), []


def _numbers_draws(frame: pd.DataFrame, column: str, chain_columns: Sequence[str]) -> bool:
    """Whether a column with a name such as iter numbers the draws. It may be a quantity, such as a solver's steps."""
    numbers = pd.to_numeric(frame[column], errors="coerce").dropna()
    # No quantity has a name such as .draw or iter__.
    if len(numbers) < 2 or not column.isalpha():
        return True
    if (numbers % 1 != 0).any():
        return False
    mostly_rises = (np.diff(numbers) > 0).mean() > _LEAST_RISING_SHARE
    is_unique_in_chain = not frame.duplicated([*chain_columns[:1], column]).any()
    distinct_numbers, counts = np.unique(numbers, return_counts=True)
    is_regular = len(set(np.diff(distinct_numbers))) == 1 and np.ptp(counts) <= 1
    return bool(mostly_rises or is_unique_in_chain or is_regular)


def _first_filled(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series | None:
    """Returns the first of these columns that is not wholly empty, or None."""
    for column in columns:
        if frame[column].notna().any():
            return frame[column]
    return None


def _chain_and_draw(
    frame: pd.DataFrame, chain_columns: Sequence[str], draw_columns: Sequence[str], names: pd.Series | None
) -> pd.DataFrame:
    """Returns each row's "chain" and "draw". Without a column of draws, they are counted in the order of the rows.

    `names` is the parameter of each row of a long table.
    """
    chains = _first_filled(frame, chain_columns)
    draws = _first_filled(frame, draw_columns)
    keys = pd.DataFrame({"chain": 0 if chains is None else chains}, frame.index)
    if draws is not None:
        keys["draw"] = pd.to_numeric(draws, errors="coerce")
    elif names is None:
        keys["draw"] = keys.groupby(keys["chain"]).cumcount()
    else:
        keys["draw"] = keys.groupby([keys["chain"], names]).cumcount()

    is_incomplete = keys.isna().any(axis=1)
    if is_incomplete.any():
        raise InputError(f"row {is_incomplete.idxmax() + 1} needs a chain, and a number for its draw")
    if chains is None and names is None and not keys["draw"].is_monotonic_increasing:
        # Chains that were put end to end show where their numbers start again.
        keys["chain"] = keys.groupby("draw").cumcount()
    return keys


def _widen(
    keys: pd.DataFrame, names: pd.Series, values: pd.Series, others: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Returns a long table with a row for each draw, and those of its `others` columns that have no place there.

    `keys` holds each row's chain and draw.
    """
    others_by_draw = others.groupby([keys["chain"], keys["draw"]])
    varying_columns = [column for column in others if others_by_draw[column].nunique(dropna=False).max() > 1]
    dropped_columns = varying_columns
    if varying_columns and keys.assign(name=names).duplicated().any():
        # A name recurs within a draw, so those columns tell its entries apart.
        names = _names_with_indices(names, others[varying_columns])
        dropped_columns = []

    # A value may itself be NaN, so is_given shows which of them have a row.
    long = keys.assign(name=names, value=values, is_given=True)
    is_repeated = long.duplicated(["chain", "draw", "name"])
    if is_repeated.any():
        row = is_repeated.idxmax()
        raise InputError(f"row {row + 1} repeats an earlier chain and draw of {names[row]}")
    require_within("sampled values", others_by_draw.ngroups * names.nunique())

    is_given = long.pivot(index=["chain", "draw"], columns="name", values="is_given")
    n_lacking = is_given.isna().sum()
    if n_lacking.any():
        raise InputError(
            f"{n_lacking.idxmax()} lacks {n_lacking.max():,} of the {len(is_given):,} draws: is the run unfinished?"
        )
    wide = long.pivot(index=["chain", "draw"], columns="name", values="value")
    constant_in_draw = others_by_draw.first().drop(columns=[*varying_columns, *wide.columns], errors="ignore")
    return wide.join(constant_in_draw), dropped_columns


def _names_with_indices(names: pd.Series, indices: pd.DataFrame) -> pd.Series:
    """Returns names such as theta[a,1], from indices in columns of their own, as tidybayes gives them.

    Those columns are empty for a scalar, whose name stays as it is.
    """
    label_columns = [cells.map(label_text, na_action="ignore").fillna("") for _, cells in indices.items()]
    joined_labels = [",".join(label for label in labels if label) for labels in zip(*label_columns, strict=True)]
    subscripts = pd.Series(joined_labels, names.index)
    return names.where(subscripts == "", names + "[" + subscripts + "]")


def _cell_values(cells: pd.Series) -> Array:
    """Returns a column as an array shaped (row, ...). A cell of a Parquet file may hold a whole vector."""
    if not isinstance(cells.iloc[0], list | np.ndarray):
        return cells.to_numpy()
    try:
        return np.array([np.stack(cell) for cell in cells])
    except (ValueError, TypeError):  # it is refused later, if it is needed
        return cells.to_numpy()
