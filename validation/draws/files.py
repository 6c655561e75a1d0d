"""Draws from files: ArviZ NetCDF, CmdStan CSV, or a CSV with chain and draw columns."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.draws.gathering import Names, gather
from conjcheck.validation.tables.cells import MISSING_SPELLINGS, parse_numbers
from conjcheck.validation.tables.delimited import decoded, find_header
from conjcheck.validation.tables.files import read_bytes

_INDEX_COLUMNS = {"chain": "chain", ".chain": "chain", "chain__": "chain", "draw": "draw", ".iteration": "draw"}


def read_draws(paths: Sequence[Path], model: Model, names: Names) -> dict[str, Array]:
    """Each file adds its chains."""
    parts = []
    for path in paths:
        try:
            content = read_bytes(path)
            is_netcdf = content.startswith((b"\x89HDF", b"CDF"))
            parts.append(gather(model, _netcdf(path) if is_netcdf else _csv(content, model, names), names))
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


def _stan_warmup(text: str) -> int:
    """How many of CmdStan's rows are warm-up: those above its note that adaptation ended."""
    above, note, _ = text.partition("# Adaptation terminated")
    if not note or not re.search(r"^#\s*save_warmup\s*=\s*(1|true)", above, re.MULTILINE):
        return 0
    return len(re.findall(r"^[^#\s]", above, re.MULTILINE)) - 1  # one of those lines is the header


def _csv(content: bytes, model: Model, names: Names) -> dict[str, Array]:
    text = decoded(content).read()
    body = re.sub(r"^#.*\n?", "", text, flags=re.MULTILINE)
    ours = [name for variable in model.variables for name in (variable.name, *variable.entries)]
    separator, through_header, header = find_header(
        io.StringIO(body), ["chain", "draw", "lp__", *ours, *map(str, names.values())]
    )
    spelling = {name.casefold(): name for name in (*ours, *map(str, names.values()))} | _INDEX_COLUMNS
    header = [spelling.get(cell.strip().casefold(), cell.strip()) for cell in header]
    try:
        frame = pd.read_csv(
            io.StringIO(body),
            sep=separator,
            skiprows=through_header,
            header=None,
            skipinitialspace=True,
            na_values=MISSING_SPELLINGS,
        )
    except ValueError as error:
        raise InputError(f"no table of draws: {error}") from None
    frame = frame.dropna(how="all").iloc[_stan_warmup(text) :]
    if frame.iloc[:, len(header) :].notna().any(axis=None) or frame.shape[1] < len(header):
        raise InputError("the rows and the header differ in their number of cells")
    if repeated := [name for name in (*ours, "chain", "draw") if header.count(name) > 1]:
        raise InputError(f"more than one column is named {repeated[0]!r}")
    columns = {name: frame[i] for i, name in enumerate(header) if name}
    order = _chain_order(columns.pop("chain", None), columns.pop("draw", None), len(frame))
    stems = (*(variable.name for variable in model.variables), *map(str, names.values()))
    found = {}
    for name, cells in columns.items():
        try:
            found[name] = parse_numbers(name, 0, cells, None, semicolons=separator == ";")[order]
        except RowError as error:
            # Other columns may hold anything.
            if name.startswith(stems):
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
