"""Draws from files: ArviZ's NetCDF or Zarr, CmdStan CSV, or a CSV with chain and draw columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.analytic.core.variables import Variable
from conjcheck.mcmc_models.engines.registry import Kind
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.long_form import INDEX_COLUMNS, by_chain
from conjcheck.validation.cases.draws.outside import DIVERGENCE_NAMES, WEIGHT_NAMES, collect, joined
from conjcheck.validation.inputs.draw_files import stan
from conjcheck.validation.inputs.tables.cells import parse_numbers
from conjcheck.validation.inputs.tables.delimited import Delimited, decoded
from conjcheck.validation.inputs.tables.files import read_bytes
from conjcheck.validation.options import DrawFiles, Drawing


def read_draws(
    files: DrawFiles, drawing: Drawing, folder: Path, variables: Sequence[Variable], optional: Collection[str] = ()
) -> Drawn:
    """Each file adds its chains."""
    if bad := [pair for pair in files.var if "=" not in pair]:
        raise InputError(f"var must be PARAMETER=NAME, such as rate=lambda; not {bad[0]!r}")
    names = {ours.strip(): theirs.strip() for ours, theirs in (pair.rsplit("=", 1) for pair in files.var)}
    parts, paths = [], [folder / path for path in files.draws]
    for path in paths:
        try:
            source, kind = _read(path, variables, names, drawing)
            parts.append(collect(variables, source, names, replace(drawing, kind=drawing.kind or kind), optional))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if len({part.shape[1] for part in parts}) > 1:
        lengths = ", ".join(f"{path} has {part.shape[1]:,}" for path, part in zip(paths, parts, strict=True))
        raise InputError(f"the chains differ in length, as when a run is unfinished: {lengths}")
    return joined(parts)


def _read(
    path: Path, variables: Sequence[Variable], names: dict[str, str], drawing: Drawing
) -> tuple[Any, Kind | None]:
    """What the file holds, and the kind of draws if it says."""
    if path.is_dir():
        if not any((path / marker).exists() for marker in ("zarr.json", ".zgroup")):
            raise InputError("this folder is not a Zarr store")
        if find_spec("zarr") is None:
            raise InputError("reading Zarr needs the zarr extra: pip install '.[zarr]'")
        return _groups(path, "zarr"), None
    content = read_bytes(path)
    if content.startswith((b"\x89HDF", b"CDF")):
        return _groups(path, "scipy" if content[:3] == b"CDF" else "h5netcdf"), None
    text, kind = stan.draws_only(decoded(content).read())
    wanted = [*(name for variable in variables for name in (variable.name, *variable.entries)), *names.values()]
    wanted += [*WEIGHT_NAMES, *DIVERGENCE_NAMES, *filter(None, [drawing.log_weights])]
    return _csv(text, wanted), kind


def _groups(path: Path, engine: str) -> dict[str, Any]:
    import xarray

    try:
        if engine == "scipy":  # NetCDF-3 has no groups
            return {"posterior": xarray.load_dataset(path, engine=engine)}
        with xarray.open_datatree(path, engine=engine) as tree:
            groups = {name: tree[name] for name in ("posterior", "sample_stats") if name in tree.children}
            return {name: group.to_dataset().load() for name, group in ({"posterior": tree} | groups).items()}
    except (OSError, ValueError, TypeError, KeyError, IndexError) as error:
        raise InputError(f"not readable as {'Zarr' if engine == 'zarr' else 'NetCDF'}: {error}") from None


def _respelled(header: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Letter case is passed over only where no column has the very name."""
    cells = [cell.strip() for cell in header]
    absent = {name.casefold(): name for name in set(wanted) - set(cells)}
    cells = [cell if cell in wanted else absent.get(cell.casefold(), cell) for cell in cells]
    if repeated := [name for name in (*wanted, *INDEX_COLUMNS) if cells.count(name) > 1]:
        raise InputError(f"more than one column is named {repeated[0]!r}")
    return cells


def _require_whole_last_row(text: str, separator: str) -> None:
    """A file that was cut off ends without a line break, in a row with too few cells or digits."""
    *earlier, last = (line.split(separator) for line in text[-200_000:].split("\n")[1:] or [""])
    earlier = [cells for cells in earlier[-200:] if "".join(cells).strip()]
    if not "".join(last).strip() or not earlier:
        return
    fewest_cells, fewest_digits = min(map(len, earlier)), min(len(cells[-1].strip()) for cells in earlier)
    if len(last) < fewest_cells or len(last[-1].strip()) < max(fewest_digits - 1, min(fewest_digits, 1)):
        raise InputError("the run is unfinished: its last row is cut off")


def _csv(text: str, wanted: Sequence[str]) -> dict[str, Array]:
    table = Delimited(text.encode(), ["chain", "draw", "lp__", *wanted])
    _require_whole_last_row(text, table.separator)
    positions = {name: i for i, name in enumerate(_respelled(table.header, wanted)) if name}
    columns = {}
    for name, cells in table.read(positions, positions).items():
        try:
            is_index = str(name).casefold() in INDEX_COLUMNS
            numbers = cells if is_index else parse_numbers(str(name), 0, cells, None, semicolons=table.separator == ";")
            columns[str(name)] = pd.Series(numbers)
        except RowError as error:
            # Other columns may hold anything.
            if str(name).startswith(tuple(wanted)):
                raise InputError(f"column {error}") from None
    return by_chain(columns)
