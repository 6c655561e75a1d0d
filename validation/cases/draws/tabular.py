"""Draws as a table, brought to arrays shaped (chain, draw).

A table has a row for each draw, a row for each value (a long table), or each chain's columns side by side.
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
IF_COUNTED = "If a column holds repeat counts, name it with repeats= or --repeats"

# As R names the columns of an array or a list of chains: rstan's chain:1.mu, NIMBLE's chain1.mu, posterior's 1.mu.
OF_ONE_CHAIN = re.compile(r"(?P<word>chain[:.]?|X?)(?P<chain>\d+)\.(?P<name>\D.*)")


class Tabled(dict[str, Array]):
    """Arrays by column."""

    # Columns that could not be given to any draw.
    unplaced: Sequence[str] = ()


def _named(names: Sequence[str], columns: Iterable[str]) -> list[str]:
    found = [column for column in columns if column.casefold() in names]
    return sorted(found, key=lambda column: names.index(column.casefold()))


def _stacked(frame: pd.DataFrame, reserved: Collection[str]) -> pd.DataFrame:
    """Chains that stand side by side are put one below another."""
    matches = [match for name in frame if name not in reserved and (match := OF_ONE_CHAIN.fullmatch(name))]
    chains = dict[str, dict[str, str]]()
    for match in matches:
        chains.setdefault(match["chain"], {})[match[0]] = match["name"]
    are_alike = len({frozenset(names.values()) for names in chains.values()}) == 1
    says_chain = any(match["word"].startswith("chain") for match in matches)
    if says_chain and not are_alike:
        raise InputError("the chains stand side by side, but do not all have the same columns")
    # X1.real and X2.real are parts of two complex variables. Nor can a parameter be the same in every chain.
    are_complex = any(match["name"] in ("real", "imag") for match in matches)
    has_parameter = any(name in reserved or stem_of(name) in reserved for name in frame)
    are_numbered_chains = are_alike and len(chains) > 1 and not are_complex and not has_parameter
    if not (says_chain or are_numbered_chains) or _named(CHAIN_NAMES, frame):
        return frame
    shared = frame.drop(columns=[match[0] for match in matches])
    own = (frame[list(names)].rename(columns=names).assign(chain=chain) for chain, names in chains.items())
    return pd.concat([part.join(shared.drop(columns=part.columns, errors="ignore")) for part in own], ignore_index=True)


def _numbers_draws(frame: pd.DataFrame, column: str, chain: Sequence[str]) -> bool:
    """Whether a column with a name such as iter does so. It may be a quantity, such as the steps of a solver."""
    numbers = pd.to_numeric(frame[column], errors="coerce").dropna()
    if len(numbers) < 2 or not column.isalpha():
        return True
    if (numbers % 1 != 0).any():
        return False
    mostly_rises = (np.diff(numbers) > 0).mean() > 0.75
    is_unique_in_chain = not frame.duplicated([*chain[:1], column]).any()
    distinct, times = np.unique(numbers, return_counts=True)
    is_even = len(set(np.diff(distinct))) == 1 and np.ptp(times) <= 1
    return bool(mostly_rises or is_unique_in_chain or is_even)


def _places(frame: pd.DataFrame, chain: Sequence[str], draw: Sequence[str], name: pd.Series | None) -> pd.DataFrame:
    """Each row's chain and draw."""
    chain, draw = ([column for column in columns if frame[column].notna().any()] for columns in (chain, draw))
    places = pd.DataFrame({"chain": frame[chain[0]] if chain else 0}, frame.index)
    if draw:
        places["draw"] = pd.to_numeric(frame[draw[0]], errors="coerce")
    else:
        places["draw"] = places.groupby([places["chain"], *([] if name is None else [name])]).cumcount()
    if (unplaced := places.isna().any(axis=1)).any():
        raise InputError(f"row {unplaced.idxmax() + 1} needs a chain, and a number for its draw")
    if not chain and name is None and not places["draw"].is_monotonic_increasing:
        # Chains that were put end to end show where their numbers start again.
        places["chain"] = places.groupby("draw").cumcount()
    return places


def _widened(
    rest: pd.DataFrame, places: pd.DataFrame, name: pd.Series, value: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each draw, by chain and draw; and the columns that have no place in it."""
    by_draw = rest.groupby([places["chain"], places["draw"]])
    varying = [column for column in rest if by_draw[column].nunique(dropna=False).max() > 1]
    if places.assign(name=name).duplicated().any() and varying:
        # As tidybayes gives a vector's indices: in columns of their own, which are empty for a scalar.
        labels = [rest[column].map(label_text, na_action="ignore").fillna("") for column in varying]
        inside = pd.Series([",".join(filter(None, each)) for each in zip(*labels, strict=True)], name.index)
        name, unplaced = name.where(inside == "", name + "[" + inside + "]"), []
    else:
        unplaced = varying
    long = places.assign(name=name, value=value, is_given=True)
    if (repeated := long.duplicated(["chain", "draw", "name"])).any():
        row = repeated.idxmax()
        raise InputError(f"row {row + 1} repeats an earlier chain and draw of {name[row]}")
    require_within("sampled values", by_draw.ngroups * name.nunique())
    given, wide = (long.pivot(index=["chain", "draw"], columns="name", values=key) for key in ("is_given", "value"))
    if (lacking := given.isna().sum()).any():
        raise InputError(
            f"{lacking.idxmax()} lacks {lacking.max():,} of the {len(wide):,} draws: is the run unfinished?"
        )
    return wide.join(by_draw.first().drop(columns=[*varying, *wide.columns], errors="ignore")), unplaced


def _values(cells: pd.Series) -> Array:
    """A cell of a Parquet file may hold a whole vector."""
    if not isinstance(cells.iloc[0], list | np.ndarray):
        return cells.to_numpy()
    try:
        return np.array([np.stack(cell) for cell in cells])
    except (ValueError, TypeError):
        return cells.to_numpy()


def _by_draw(frame: pd.DataFrame, reserved: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each draw, in order and indexed by chain and draw; and the columns that have no place in it."""
    free = [column for column in frame if column not in reserved]
    chain, draw, value = (_named(names, free) for names in (CHAIN_NAMES, DRAW_NAMES, VALUE_NAMES))
    texts = [column for column in _named(PARAMETER_NAMES, free) if frame[column].dtype.kind == "O"]
    name = frame[texts[0]].astype(str).str.strip() if texts and value else None
    if name is None:
        draw = [column for column in draw if _numbers_draws(frame, column, chain)]
    places, rest = _places(frame, chain, draw, name), frame.drop(columns=[*chain, *draw])
    if name is not None:
        return _widened(rest.drop(columns=[texts[0], value[0]]), places, name, frame[value[0]])
    if (repeated := places.duplicated()).any():
        raise InputError(
            f"row {repeated.idxmax() + 1} repeats an earlier chain and draw. Give each entry of a vector a column, "
            "such as p[1], or make a long table of chain, draw, parameter and value"
        )
    return rest.set_axis(pd.MultiIndex.from_frame(places)).sort_index(), []


def by_chain(frame: pd.DataFrame, reserved: Collection[str] = (), repeats: str | None = None) -> Tabled:
    """The `reserved` columns are never taken for a chain or the like.

    With a column of `repeats`, chains may differ in length: the shorter ones are filled with rows that count 0 times.
    """
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True).rename(columns=str)
    if frame.empty:
        raise InputError("there are no draws")
    if frame.columns.has_duplicates:
        raise InputError(f"more than one column is named {frame.columns[frame.columns.duplicated()][0]!r}")
    tabled = Tabled()
    frame, tabled.unplaced = _by_draw(_stacked(frame, reserved), reserved)
    chains = frame.groupby(level="chain", observed=True).indices
    lengths = np.array([len(rows) for rows in chains.values()])
    if np.ptp(lengths) and repeats not in frame:
        each = ", ".join(f"chain {label_text(chain)} has {len(rows):,}" for chain, rows in chains.items())
        raise InputError(f"the chains must be of one length, but {each}: is the run unfinished? {IF_COUNTED}")
    order = np.array([np.resize(rows, lengths.max()) for rows in chains.values()])
    tabled.update({name: _values(cells)[order] for name, cells in frame.items()})
    if repeats and np.ptp(lengths):
        tabled[repeats] = np.where(np.arange(lengths.max()) < lengths[:, None], tabled[repeats], 0)
    return tabled
