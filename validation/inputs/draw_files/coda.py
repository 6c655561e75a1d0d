"""The CODA files of JAGS and BUGS.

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
from conjcheck.validation.inputs.tables.delimited import decoded
from conjcheck.validation.inputs.tables.files import read_bytes

_INDEX_LINE = re.compile(r"\s*([^\W\d][\w.]*(?:\[[\d, ]+\])?)\s+(\d+)\s+(\d+)\s*")
_CHAIN_LINE = re.compile(r"\s*\d+\s+([-+.\d][-+.\deE]*|NA)\s*")
# CODAindex.txt goes with CODAchain1.txt, codaIndex.txt with coda1.txt, and fit.ind with fit.out or fit1.out.
_INDEX_NAME = re.compile(r"(.*)(?:index\.txt|\.ind)", re.IGNORECASE)
_CHAIN_NAME = r"(?:(?:chain)?\d+\.txt|\d*\.out)"
# JAGS numbers chains from 1. What it monitors over all of them, such as pD, has the number 0, and means go in tables.
_POOLED_NAME = re.compile(r"(.*)(?:(?:chain|index)0|table\d+)\.txt", re.IGNORECASE)


def _opens_with(path: Path, line: re.Pattern[str]) -> bool:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return bool(line.fullmatch(file.readline(500)))
    except OSError:  # reading it will say why
        return False


def _go_together(index: Path, chain: Path) -> bool:
    named = _INDEX_NAME.fullmatch(index.name)
    same_stem = named and re.fullmatch(re.escape(named[1]) + _CHAIN_NAME, chain.name, re.IGNORECASE)
    return bool(same_stem) and index.parent == chain.parent


def _is_pooled(path: Path) -> bool:
    """Whether JAGS wrote this file beside its chains, and it holds none."""
    if not (named := _POOLED_NAME.fullmatch(path.name)):
        return False
    index, pooled_index = (path.with_name(f"{named[1]}index{number}.txt") for number in ("", "0"))
    if not (index.is_file() and path.is_file()):
        return False
    # Another program may number its chains from 0.
    first = path.with_name(f"{named[1]}chain1.txt")
    return pooled_index.exists() or (first.is_file() and len(_lines(path)) != len(_lines(first)))


def _in_folder(path: Path) -> list[Path]:
    """A folder stands for the CODA indexes in it, if it has any."""
    if not path.is_dir():
        return [path]
    return [each for each in sorted(path.iterdir()) if _INDEX_NAME.fullmatch(each.name)] or [path]


def with_indexes(paths: Sequence[Path]) -> list[tuple[Path, Path | None]]:
    """Each file of draws, with its index if it is CODA's. An index without a chain stands for all those beside it."""
    paths = [each for path in paths for each in _in_folder(path)]
    paths = [path for path in paths if not _is_pooled(path)] or paths
    indexes = [path for path in paths if path.is_file() and _opens_with(path, _INDEX_LINE)]
    others = [path for path in paths if path not in indexes]
    for index in indexes if not others else ():
        others += sorted(path for path in index.parent.iterdir() if _go_together(index, path) and not _is_pooled(path))
    if not others:
        raise InputError(f"{indexes[0]}: this is a CODA index with no chain beside it, such as CODAchain1.txt")
    found = list[tuple[Path, Path | None]]()
    for path in others:
        if not (path.is_file() and _opens_with(path, _CHAIN_LINE)):
            found.append((path, None))
            continue
        beside = [index for index in (*indexes, *sorted(path.parent.iterdir())) if _go_together(index, path)]
        if not beside and len(indexes) != 1:
            raise InputError(f"{path}: this has no header. If it is a CODA chain, give its CODAindex.txt as draws too")
        found.append((path, [*beside, *indexes][0]))
    return found


def _lines(path: Path) -> list[str]:
    return decoded(read_bytes(path)).read().rstrip().split("\n")


def read_chain(path: Path, index: Path) -> dict[str, Array]:
    """Arrays shaped (1, draw)."""
    text = decoded(read_bytes(path)).read()
    require_whole_last_row(text, " ")
    try:
        rows = np.loadtxt(text.replace("NA", "nan").splitlines(), usecols=(0, 1), ndmin=2)
    except ValueError as error:
        raise InputError(f"each line of a CODA chain is an iteration and a value: {error}") from None
    found, end = {}, 0
    for number, line in enumerate(_lines(index), 1):
        if not (match := _INDEX_LINE.fullmatch(line)) or not 0 < int(match[2]) <= int(match[3]):
            raise InputError(f"line {number} of {index} is not a name with its first and last line")
        name, first, last = match[1], int(match[2]), int(match[3])
        if last > len(rows):
            raise InputError(f"the run is unfinished: {index} has {name} end at line {last:,} of {len(rows):,}")
        iterations, values = rows[first - 1 : last].T
        if (np.diff(iterations) <= 0).any():
            raise InputError(f"{index} is not this chain's index: the iterations of {name} do not rise")
        found[name], end = values[None], max(end, last)
    if end < len(rows):
        raise InputError(f"{index} is not this chain's index: it ends at line {end:,} of {len(rows):,}")
    return found
