"""Finds and reads the CODA files of JAGS and BUGS.

A chain's file has lines of iteration and value, one variable after another. An index beside it has a line for each
variable: its name, and its first and last line there (Best, Cowles and Vines, 1995).
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.draw_files.delimited import require_whole_last_row
from conjcheck.validation.inputs.tables.decoding import decode
from conjcheck.validation.inputs.tables.files import read_bytes

_INDEX_LINE = re.compile(r"\s*(?P<name>[^\W\d][\w.]*(?:\[[\d, ]+\])?)\s+(?P<first>\d+)\s+(?P<last>\d+)\s*")
_CHAIN_LINE = re.compile(r"\s*\d+\s+([-+.\d][-+.\deE]*|NA)\s*")
# How many characters of a file's first line are read, to tell whether it is one of these.
_LONGEST_LINE = 500

# CODAindex.txt goes with CODAchain1.txt, codaIndex.txt with coda1.txt, and fit.ind with fit.out or fit1.out.
_INDEX_NAME = re.compile(r"(?P<stem>.*)(?:index\.txt|\.ind)", re.IGNORECASE)
_CHAIN_NAME_AFTER_STEM = r"(?:(?:chain)?\d+\.txt|\d*\.out)"
# JAGS numbers chains from 1. What it monitors over all of them, such as pD, has the number 0, and means go in tables.
_POOLED_NAME = re.compile(r"(?P<stem>.*)(?:(?:chain|index)0|table\d+)\.txt", re.IGNORECASE)


def with_indexes(paths: Sequence[Path]) -> list[tuple[Path, Path | None]]:
    """Pairs each file of draws with its index if it is a CODA chain, and otherwise with None.

    A folder stands for the indexes in it, and indexes that come without any chain stand for all those beside them.
    """
    paths = [path for given in paths for path in _indexes_if_folder(given)]
    if not all(map(_is_pooled, paths)):
        paths = [path for path in paths if not _is_pooled(path)]
    indexes = [path for path in paths if _opens_with(path, _INDEX_LINE)]
    draw_files = [path for path in paths if path not in indexes]
    if not draw_files:
        draw_files = [chain for index in indexes for chain in _chains_beside(index)]
    if not draw_files:
        raise InputError(f"{indexes[0]}: this is a CODA index with no chain beside it, such as CODAchain1.txt")
    return [(path, _index_of(path, indexes)) for path in draw_files]


def read_chain(path: Path, index: Path) -> dict[str, Array]:
    """Returns one chain's draws by name, each shaped (1, draw)."""
    text = decode(read_bytes(path))
    require_whole_last_row(text, " ")
    try:
        rows = np.loadtxt(text.replace("NA", "nan").splitlines(), usecols=(0, 1), ndmin=2)
    except ValueError as error:
        raise InputError(f"each line of a CODA chain is an iteration and a value: {error}") from None

    draws = {}
    last_indexed_line = 0
    for number, line in enumerate(_lines(index), 1):
        entry = _INDEX_LINE.fullmatch(line)
        if not entry or not 0 < int(entry["first"]) <= int(entry["last"]):
            raise InputError(f"line {number} of {index} is not a name with its first and last line")
        name = entry["name"]
        first = int(entry["first"])
        last = int(entry["last"])
        if last > len(rows):
            raise InputError(f"the run is unfinished: {index} has {name} end at line {last:,} of {len(rows):,}")
        iterations, values = rows[first - 1 : last].T
        if (np.diff(iterations) <= 0).any():
            raise InputError(f"{index} is not this chain's index: the iterations of {name} do not rise")
        draws[name] = values[None]
        last_indexed_line = max(last_indexed_line, last)
    if last_indexed_line < len(rows):
        raise InputError(f"{index} is not this chain's index: it ends at line {last_indexed_line:,} of {len(rows):,}")
    return draws


def _lines(path: Path) -> list[str]:
    return decode(read_bytes(path)).rstrip().split("\n")


def _opens_with(path: Path, line_pattern: re.Pattern[str]) -> bool:
    """Whether this is a file whose first line has the pattern. It may be of any format, and need not be text."""
    if not path.is_file():
        return False
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return bool(line_pattern.fullmatch(file.readline(_LONGEST_LINE)))
    except OSError:  # reading it will say why
        return False


def _indexes_if_folder(path: Path) -> list[Path]:
    """Returns the CODA indexes in a folder that has any. Any other path stands for itself."""
    if not path.is_dir():
        return [path]
    indexes = [child for child in sorted(path.iterdir()) if _INDEX_NAME.fullmatch(child.name)]
    return indexes or [path]


def _go_together(index: Path, chain: Path) -> bool:
    """Whether two files in one folder are named as an index and one of its chains."""
    index_name = _INDEX_NAME.fullmatch(index.name)
    if not index_name or index.parent != chain.parent:
        return False
    chain_pattern = re.escape(index_name["stem"]) + _CHAIN_NAME_AFTER_STEM
    return bool(re.fullmatch(chain_pattern, chain.name, re.IGNORECASE))


def _chains_beside(index: Path) -> list[Path]:
    return sorted(path for path in index.parent.iterdir() if _go_together(index, path) and not _is_pooled(path))


def _index_of(path: Path, given_indexes: Sequence[Path]) -> Path | None:
    """Returns the index whose name goes with this chain's, or else the only one given. None if it is no CODA chain."""
    if not _opens_with(path, _CHAIN_LINE):
        return None
    for index in (*given_indexes, *sorted(path.parent.iterdir())):
        if _go_together(index, path):
            return index
    if len(given_indexes) != 1:
        raise InputError(f"{path}: this has no header. If it is a CODA chain, give its CODAindex.txt as draws too")
    return given_indexes[0]


def _is_pooled(path: Path) -> bool:
    """Whether this is a file that JAGS wrote beside its chains, about all of them together."""
    name = _POOLED_NAME.fullmatch(path.name)
    if not name:
        return False
    stem = name["stem"]
    if not (path.is_file() and path.with_name(f"{stem}index.txt").is_file()):
        return False
    if path.with_name(f"{stem}index0.txt").exists():
        return True
    # Another program may number its chains from 0, and then this one is as long as the next.
    first_chain = path.with_name(f"{stem}chain1.txt")
    return first_chain.is_file() and len(_lines(path)) != len(_lines(first_chain))
