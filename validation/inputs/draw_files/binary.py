"""Draws in formats that are not text: ArviZ's NetCDF and Zarr, NumPy's npz, and Parquet."""

import io
import zipfile
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.limits import require_within

_FROM_R = "write.csv(posterior::as_draws_df(fit), 'draws.csv')"
_FROM_NUMPY = "np.savez('draws.npz', **samples)"
_FROM_JULIA = 'CSV.write("draws.csv", DataFrame(chain))'
# By how a file starts: what it is, and how to export what it holds.
_UNREAD = {
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ"): f"is compressed, as R's own files are: unpack it, or export with {_FROM_R}",
    (b"RDX2\n", b"RDX3\n", b"X\n\x00\x00"): f"is one of R's own files: export with {_FROM_R}",
    (b"HDF5-based Julia", b"Julia data file", b"7JL"): f"is one of Julia's own files: export with {_FROM_JULIA}",
    (b"\x80\x03", b"\x80\x04", b"\x80\x05"): f"is a pickle, which could run code: export with {_FROM_NUMPY}",
    (b"\x93NUMPY",): f"is one array without a name: export with {_FROM_NUMPY}",
    (b"ARROW1", b"\xd0\xcf\x11\xe0"): "is an Arrow or an old Excel file: save it as Parquet or CSV",
}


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


def read_store(folder: Path) -> dict[str, Any]:
    if not any((folder / marker).exists() for marker in ("zarr.json", ".zgroup")):
        raise InputError("this folder is not a Zarr store, and has no CODA index")
    if find_spec("zarr") is None:
        raise InputError("reading Zarr needs the zarr extra: pip install '.[zarr]'")
    return _groups(folder, "zarr")


def _npz(content: bytes) -> dict[str, Array]:
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        is_npz = all(member.filename.endswith(".npy") for member in members)
        if is_npz:
            require_within("bytes in a file", sum(member.file_size for member in members))
            return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, OSError, EOFError, MemoryError) as error:
        raise InputError(f"not readable as npz ({error}): save arrays by name, with {_FROM_NUMPY}") from None
    raise InputError("this is a workbook or an archive, not npz: save the draws as CSV, or unpack them")


def unzipped_json(content: bytes) -> bytes:
    """posteriordb zips each JSON file by itself. Any other content is left as it is."""
    if not content.startswith(b"PK\x03\x04"):
        return content
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = [member for member in archive.infolist() if not member.filename.startswith("__MACOSX/")]
        if len(members) != 1 or not members[0].filename.endswith(".json"):
            return content
        require_within("bytes in a file", members[0].file_size)
        return archive.read(members[0])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"not readable as npz or zipped JSON, as when a file is cut off: {error}") from None


def _parquet(content: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        require_within("sampled values", file.metadata.num_rows)
        return file.read().to_pandas()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"not a readable Parquet file: {error}") from None


def read_binary(path: Path, content: bytes) -> dict[str, Any] | pd.DataFrame | None:
    """None for what may be text."""
    if content.startswith((b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")):
        return _groups(path, "scipy" if content[:3] == b"CDF" else "h5netcdf")
    if content.startswith(b"PK\x03\x04"):
        return _npz(content)
    if content.startswith(b"PAR1"):
        return _parquet(content)
    for starts, what in _UNREAD.items():
        if content.startswith(starts):
            raise InputError(f"this {what}")
    return None
