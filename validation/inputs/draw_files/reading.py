"""Reads draws from one or more files. A file's content, not its name, says which format it has."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.cases.draws.arrays import arrays_by_name
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import DIVERGENCE_NAMES, collect, join_runs, table_by_chain
from conjcheck.validation.cases.draws.spellings import stem_of
from conjcheck.validation.cases.draws.tabular import REPEATS_HINT, by_chain
from conjcheck.validation.cases.draws.weighting import R_LOG_WEIGHT, thinned
from conjcheck.validation.inputs.draw_files import binary, coda, delimited, stan
from conjcheck.validation.inputs.tables.decoding import decode
from conjcheck.validation.inputs.tables.files import read_bytes
from conjcheck.validation.options import DrawFiles, Drawing, StatedKind

# How an object starts, or a list of objects.
_JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')


class _FileContents(NamedTuple):
    # A DataFrame, arrays by name, or ArviZ's groups by name.
    draws: Any
    # The kind of draws, if the file says.
    kind: StatedKind | None = None
    # Columns that are known to hold quantities, even if they have a name such as iter.
    quantities: Collection[str] = ()


class DrawsInFiles(NamedTuple):
    """Draws that are read when the model's variables are known."""

    files: DrawFiles
    drawing: Drawing
    # Where the paths start from.
    folder: Path

    def paths(self) -> list[Path]:
        """Returns the files that were named, and the CODA files that go with them."""
        paths = []
        for path, index in coda.with_indexes([self.folder / name for name in self.files.draws]):
            paths.append(path)
            if index:
                paths.append(index)
        return list(dict.fromkeys(paths))

    def read(self, variables: Sequence[Variable], optional: Collection[str] = ()) -> Drawn:
        return read_draws(self.files, self.drawing, self.folder, variables, optional)


def read_draws(
    files: DrawFiles, drawing: Drawing, folder: Path, variables: Sequence[Variable], optional: Collection[str] = ()
) -> Drawn:
    """Returns the draws of `variables`, with the chains of all files. Those named in `optional` may be missing."""
    names = parse_name_mappings(files.var)
    wanted = _wanted_columns(variables, names, drawing)
    paths_and_indexes = coda.with_indexes([folder / path for path in files.draws])
    runs = []
    for path, index in paths_and_indexes:
        try:
            draws, kind, quantities = _read_file(path, index, wanted)
            if isinstance(draws, pd.DataFrame):
                draws = table_by_chain(draws, variables, names, drawing, quantities)
            _match_letter_case(draws, wanted)
            runs.append(collect(variables, draws, names, replace(drawing, kind=drawing.kind or kind), optional))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    lengths = [run.shape[1] for run in runs]
    if len(set(lengths)) > 1 and drawing.repeats is None:
        paths = [path for path, _ in paths_and_indexes]
        listing = ", ".join(f"{path} has {length:,}" for path, length in zip(paths, lengths, strict=True))
        raise InputError(f"the chains differ in length, as when a run is unfinished: {listing}. {REPEATS_HINT}")
    return join_runs([thinned(run, min(lengths)) for run in runs])


def arrays_in_file(paths: Sequence[Path]) -> Mapping[str, Any]:
    """Returns all that the first of a fit's files holds, by name, to tell which variables the fit has."""
    path, index = coda.with_indexes(list(paths))[0]
    try:
        draws, _, quantities = _read_file(path, index, [])
        return by_chain(draws, quantities) if isinstance(draws, pd.DataFrame) else arrays_by_name(draws)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_name_mappings(mappings: Sequence[str]) -> dict[str, str]:
    """Returns the name in the draws by the name in the model, from the values of --var."""
    names = {}
    for mapping in mappings:
        if "=" not in mapping:
            raise InputError(f"var must be PARAMETER=NAME, such as rate=lambda; not {mapping!r}")
        name_in_model, name_in_draws = mapping.rsplit("=", 1)
        names[name_in_model.strip()] = name_in_draws.strip()
    return names


def _wanted_columns(variables: Sequence[Variable], names: dict[str, str], drawing: Drawing) -> list[str]:
    """Returns the names of all columns that would be used if a file had them."""
    wanted = []
    for variable in variables:
        wanted += [variable.name, *variable.entries]
    return [*wanted, *names.values(), R_LOG_WEIGHT, *DIVERGENCE_NAMES, *drawing.weighting.values()]


def _read_file(path: Path, coda_index: Path | None, wanted: Sequence[str]) -> _FileContents:
    if coda_index:
        return _FileContents(coda.read_chain(path, coda_index))
    if path.is_dir():
        return _FileContents(binary.read_zarr(path))

    content = binary.unzipped_json(read_bytes(path))
    draws = binary.read_binary(path, content)
    if draws is not None:
        return _FileContents(draws)

    text = decode(content)
    if _JSON_OPENING.match(text):
        return _FileContents(_read_json(text))

    csv = stan.draws_only(text)
    frame = delimited.read_frame(csv.text, wanted)
    quantities = []
    if csv.is_from_stan:
        # Stan writes one chain in order. No variable of its language ends in two underscores, or starts with a dot.
        quantities = [name for name in frame if not name.endswith("__") and not name.startswith(".")]
    return _FileContents(frame, csv.kind, quantities)


def _read_json(text: str) -> dict[str, Any]:
    """Returns arrays by name. The text holds those or, as in posteriordb, a list of chains, each by entry."""
    try:
        return dict(arrays_by_name(json.loads(text)))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"this is not whole JSON, as when a file is cut off: {error}") from None


def _match_letter_case(columns: dict[str, Any], wanted: Sequence[str]) -> None:
    """Renames, in place, columns that differ from a wanted name only in letter case, as Mu or THETA[1] may.

    That is done only where no column has the very name.
    """
    wanted_stems = set(map(stem_of, wanted))
    absent_names = {name.casefold(): name for name in set(wanted) - set(columns)}
    absent_stems = {stem.casefold(): stem for stem in wanted_stems - set(map(stem_of, columns))}
    for column in list(columns):
        if column in wanted:
            continue
        stem = stem_of(column)
        if column.casefold() in absent_names:
            new_name = absent_names[column.casefold()]
        elif stem not in wanted_stems and stem.casefold() in absent_stems:
            new_name = absent_stems[stem.casefold()] + column[len(stem) :]
        else:
            continue
        if new_name in columns:
            raise InputError(f"more than one column is named {new_name!r}")
        columns[new_name] = columns.pop(column)
