"""Draws as a table with a row for each, brought to arrays shaped (chain, draw)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError

INDEX_COLUMNS = {"chain": "chain", ".chain": "chain", "chain__": "chain", "draw": "draw", ".iteration": "draw"}


def _chain_order(chain: pd.Series | None, draw: pd.Series | None, rows: int) -> Array:
    """Row positions shaped (chain, draw)."""
    index = pd.DataFrame(
        {
            "chain": 0 if chain is None else chain.to_numpy(),
            "draw": np.arange(rows) if draw is None else pd.to_numeric(draw, errors="coerce").to_numpy(),
        }
    )
    if (unplaced := index.isna().any(axis=1)).any():
        raise InputError(f"row {unplaced.idxmax() + 1} needs a chain, and a number for its draw")
    if index.duplicated().any():
        raise InputError(f"row {index.duplicated().idxmax() + 1} repeats an earlier chain and draw")
    lengths = index["chain"].value_counts()
    if lengths.nunique() != 1:
        raise InputError(f"the chains must be of one length, not {lengths.to_dict()}: is the run unfinished?")
    return index.sort_values(["chain", "draw"]).index.to_numpy().reshape(len(lengths), -1)


def by_chain(columns: Mapping[str, pd.Series]) -> dict[str, Array]:
    roles = {name: INDEX_COLUMNS.get(name.casefold()) for name in columns}
    index = {role: columns[name] for name, role in roles.items() if role}
    if len(index) < sum(map(bool, roles.values())):
        raise InputError("more than one column gives the chain or the draw")
    rows = len(next(iter(columns.values()), ()))
    if not rows:
        raise InputError("there are no draws")
    order = _chain_order(index.get("chain"), index.get("draw"), rows)
    return {name: cells.to_numpy()[order] for name, cells in columns.items() if not roles[name]}
