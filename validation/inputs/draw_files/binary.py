"""Reads draws in formats that are not text: ArviZ's NetCDF and Zarr, NumPy's npz, Parquet, and zipped JSON."""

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
from conjcheck.validation.inputs.tables.files import (
    OLD_EXCEL_SIGNATURE,
    PARQUET_SIGNATURE,
    ZIP_SIGNATURE,
    reading_parquet,
)
from conjcheck.validation.limits import require_within

# The bytes with which each format starts. NetCDF-4 is stored as HDF5.
_HDF5_SIGNATURE = b"\x89HDF"
_NETCDF3_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")

_R_EXPORT = "write.csv(posterior::as_draws_df(fit), 'draws.csv')"
_NUMPY_EXPORT = "np.savez('draws.npz', **samples)"
_JULIA_EXPORT = 'CSV.write("draws.csv", DataFrame(chain))'
# Formats that are not read, by the bytes with which they start: what each is, and how to export what it holds.
_UNSUPPORTED_FORMATS = {
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ"): f"is compressed, as R's own files are: unpack it, or export with {_R_EXPORT}",
    (b"RDX2\n", b"RDX3\n", b"X\n\x00\x00"): f"is one of R's own files: export with {_R_EXPORT}",
    (b"HDF5-based Julia", b"Julia data file", b"7JL"): f"is one of Julia's own files: export with {_JULIA_EXPORT}",
    (b"\x80\x03", b"\x80\x04", b"\x80\x05"): f"is a pickle, which could run code: export with {_NUMPY_EXPORT}",
    (b"\x93NUMPY",): f"is one array without a name: export with {_NUMPY_EXPORT}",
    (b"ARROW1", OLD_EXCEL_SIGNATURE): "is an Arrow or an old Excel file: save it as Parquet or CSV",
}


def read_binary(path: Path, content: bytes) -> dict[str, Any] | pd.DataFrame | None:
    """Returns ArviZ's groups by name, arrays by name, or a table. For a file that may be text, returns None."""
    if content.startswith(_HDF5_SIGNATURE):
        return _read_groups(path, engine="h5netcdf")
    if content.startswith(_NETCDF3_SIGNATURES):
        return _read_groups(path, engine="scipy")
    if content.startswith(ZIP_SIGNATURE):
        return _read_npz(content)
    if content.startswith(PARQUET_SIGNATURE):
        return _read_parquet(content)
    for signatures, explanation in _UNSUPPORTED_FORMATS.items():
        if content.startswith(signatures):
            raise InputError(f"this {explanation}")
    return None


def read_zarr(folder: Path) -> dict[str, Any]:
    """Returns ArviZ's groups by name, from a Zarr store."""
    if not any((folder / marker).exists() for marker in ("zarr.json", ".zgroup")):
        raise InputError("this folder is not a Zarr store, and has no CODA index")
    if find_spec("zarr") is None:
        raise InputError("reading Zarr needs the zarr extra: pip install '.[zarr]'")
    return _read_groups(folder, engine="zarr")


def unzipped_json(content: bytes) -> bytes:
    """Unpacks an archive of one JSON file, as posteriordb has them. Any other content is returned as it is."""
    if not content.startswith(ZIP_SIGNATURE):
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


def _read_groups(path: Path, engine: str) -> dict[str, Any]:
    """Returns the datasets "posterior" and, if it is there, "sample_stats". `engine` is xarray's."""
    import xarray

    try:
        if engine == "scipy":  # NetCDF-3 has no groups
            return {"posterior": xarray.load_dataset(path, engine=engine)}
        with xarray.open_datatree(path, engine=engine) as tree:
            # A file without a posterior group has its draws at the root.
            groups = {"posterior": tree}
            for name in ("posterior", "sample_stats"):
                if name in tree.children:
                    groups[name] = tree[name]
            return {name: group.to_dataset().load() for name, group in groups.items()}
    except (OSError, ValueError, TypeError, KeyError, IndexError) as error:
        format_name = "Zarr" if engine == "zarr" else "NetCDF"
        raise InputError(f"not readable as {format_name}: {error}") from None


def _read_npz(content: bytes) -> dict[str, Array]:
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise InputError("this is a workbook or an archive, not npz: save the draws as CSV, or unpack them")
        require_within("bytes in a file", sum(member.file_size for member in members))
        return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except InputError:  # it is a ValueError, and has its own message
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, OSError, EOFError, MemoryError) as error:
        raise InputError(f"not readable as npz ({error}): save arrays by name, with {_NUMPY_EXPORT}") from None


def _read_parquet(content: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    with reading_parquet():
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        require_within("sampled values", file.metadata.num_rows)
        return file.read().to_pandas()
