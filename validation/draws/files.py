"""Draws from files: ArviZ NetCDF, CmdStan CSV, or a CSV with chain and draw columns."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.draws.gathering import Names, gather
from conjcheck.validation.options import DrawFiles
from conjcheck.validation.tables.cells import parse_numbers
from conjcheck.validation.tables.delimited import Delimited, decoded
from conjcheck.validation.tables.files import read_bytes

_INDEX_COLUMNS = {"chain": "chain", ".chain": "chain", "chain__": "chain", "draw": "draw", ".iteration": "draw"}


def read_draws(files: DrawFiles, folder: Path, variables: Sequence[Variable]) -> dict[str, Array]:
    """Each file adds its chains."""
    if bad := [pair for pair in files.var if "=" not in pair]:
        raise InputError(f"var must be PARAMETER=NAME, such as rate=lambda; not {bad[0]!r}")
    names = {ours.strip(): theirs.strip() for ours, theirs in (pair.rsplit("=", 1) for pair in files.var)}
    parts, paths = [], [folder / path for path in files.draws]
    for path in paths:
        try:
            content = read_bytes(path)
            is_netcdf = content.startswith((b"\x89HDF", b"CDF"))
            parts.append(gather(variables, _netcdf(path) if is_netcdf else _csv(content, variables, names), names))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if len({values.shape[1] for part in parts for values in part.values()}) > 1:
        raise InputError(f"the chains differ in length between {', '.join(map(str, paths))}")
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _netcdf(path: Path) -> Any:
    import xarray

    try:
        with xarray.open_datatree(path) as tree:
            return (tree["posterior"] if "posterior" in tree.children else tree).to_dataset().load()
    except (OSError, ValueError) as error:
        raise InputError(f"not a readable NetCDF file: {error}") from None


def _without_comments(text: str) -> str:
    """Blanks CmdStan's comments and its saved warm-up, which lies above its note that adaptation ended."""
    above, note, below = text.partition("# Adaptation terminated")
    if note and re.search(r"^#\s*save_warmup\s*=\s*(1|true)", above, re.MULTILINE):
        text = re.sub(r"^[-\d].*", "", above, flags=re.MULTILINE) + note + below
    return re.sub(r"^#.*\n?", "", text, flags=re.MULTILINE)


def _csv(content: bytes, variables: Sequence[Variable], names: Names) -> dict[str, Array]:
    ours = [name for variable in variables for name in (variable.name, *variable.entries)]
    theirs = list(map(str, names.values()))
    text = Delimited(_without_comments(decoded(content).read()).encode(), ["chain", "draw", "lp__", *ours, *theirs])
    spelling = {name.casefold(): name for name in (*ours, *theirs)} | _INDEX_COLUMNS
    header = [spelling.get(cell.strip().casefold(), cell.strip()) for cell in text.header]
    if repeated := [name for name in (*ours, "chain", "draw") if header.count(name) > 1]:
        raise InputError(f"more than one column is named {repeated[0]!r}")
    positions = {name: i for i, name in enumerate(header) if name}
    frame = text.read(positions, positions)
    columns = dict(frame.items())
    order = _chain_order(columns.pop("chain", None), columns.pop("draw", None), len(frame))
    found = {}
    for name, cells in columns.items():
        try:
            found[name] = parse_numbers(name, 0, cells, None, semicolons=text.separator == ";")[order]
        except RowError as error:
            # Other columns may hold anything.
            if name.startswith((*ours, *theirs)):
                raise InputError(f"column {error}") from None
    return found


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
        raise InputError(f"the chains must be of one length, not {lengths.to_dict()}")
    return index.sort_values(["chain", "draw"]).index.to_numpy().reshape(len(lengths), -1)
