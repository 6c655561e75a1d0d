"""Draws from files. A file's content, not its name, says which format it has."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.mcmc_models.engines.registry import Kind
from conjcheck.validation.cases.draws import spellings
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import variables_of
from conjcheck.validation.cases.draws.outside import DIVERGENCE_NAMES, collect, joined, table_by_chain
from conjcheck.validation.cases.draws.tabular import IF_COUNTED
from conjcheck.validation.cases.draws.weighting import R_LOG_WEIGHT, thinned
from conjcheck.validation.inputs.draw_files import binary, coda, delimited, stan
from conjcheck.validation.inputs.tables.delimited import decoded
from conjcheck.validation.inputs.tables.files import read_bytes
from conjcheck.validation.options import DrawFiles, Drawing


class _Contents(NamedTuple):
    source: Any
    # If the file says.
    kind: Kind | None = None
    # Columns that are known to hold quantities, even if they have a name such as iter.
    quantities: Collection[str] = ()


class DrawsInFiles(NamedTuple):
    files: DrawFiles
    drawing: Drawing
    # Where the paths start from.
    folder: Path

    def paths(self) -> list[Path]:
        """Those that were named, and the CODA files that go with them."""
        pairs = coda.with_indexes([self.folder / path for path in self.files.draws])
        return list(dict.fromkeys(path for pair in pairs for path in pair if path))

    def read(self, variables: Sequence[Variable], optional: Collection[str] = ()) -> Drawn:
        return read_draws(self.files, self.drawing, self.folder, variables, optional)


def read_draws(
    files: DrawFiles, drawing: Drawing, folder: Path, variables: Sequence[Variable], optional: Collection[str] = ()
) -> Drawn:
    """Each file adds its chains."""
    if bad := [pair for pair in files.var if "=" not in pair]:
        raise InputError(f"var must be PARAMETER=NAME, such as rate=lambda; not {bad[0]!r}")
    names = {ours.strip(): theirs.strip() for ours, theirs in (pair.rsplit("=", 1) for pair in files.var)}
    wanted = [*(name for variable in variables for name in (variable.name, *variable.entries)), *names.values()]
    wanted += [R_LOG_WEIGHT, *DIVERGENCE_NAMES, *drawing.weighting.values()]
    pairs = coda.with_indexes([folder / path for path in files.draws])
    parts = []
    for path, index in pairs:
        try:
            source, kind, quantities = _Contents(coda.read_chain(path, index)) if index else _read(path, wanted)
            if isinstance(source, pd.DataFrame):
                source = table_by_chain(source, variables, names, drawing, quantities)
            _respell(source, wanted)
            parts.append(collect(variables, source, names, replace(drawing, kind=drawing.kind or kind), optional))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    lengths = [part.shape[1] for part in parts]
    if len(set(lengths)) > 1 and drawing.repeats is None:
        each = ", ".join(f"{path} has {length:,}" for (path, _), length in zip(pairs, lengths, strict=True))
        raise InputError(f"the chains differ in length, as when a run is unfinished: {each}. {IF_COUNTED}")
    return joined([thinned(part, min(lengths)) for part in parts])


def _read(path: Path, wanted: Sequence[str]) -> _Contents:
    if path.is_dir():
        return _Contents(binary.read_store(path))
    content = binary.unzipped_json(read_bytes(path))
    if (arrays := binary.read_binary(path, content)) is not None:
        return _Contents(arrays)
    text = decoded(content).read()
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _Contents(_from_json(text))
    rows = stan.draws_only(text)
    frame = delimited.read_frame(rows.text, wanted)
    # Stan writes one chain in order. No variable of its language ends in two underscores, or starts with a dot.
    quantities = [name for name in frame if rows.is_stan and not name.endswith("__") and not name.startswith(".")]
    return _Contents(frame, rows.kind, quantities)


def _from_json(text: str) -> dict[str, Any]:
    """A list of chains, each by entry, as posteriordb has them; or arrays by variable."""
    try:
        return dict(variables_of(json.loads(text)))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"this is not whole JSON, as when a file is cut off: {error}") from None


def _respell(columns: dict[str, Any], wanted: Sequence[str]) -> None:
    """Letter case is passed over only where no column has the very name."""
    absent = {name.casefold(): name for name in set(wanted) - set(columns)}
    stems = {spellings.stem_of(name) for name in wanted}
    absent_stems = {stem.casefold(): stem for stem in stems - set(map(spellings.stem_of, columns))}
    for column in [column for column in columns if column not in wanted]:
        stem = spellings.stem_of(column)
        ours = stem if stem in stems else absent_stems.get(stem.casefold(), stem)
        name = absent.get(column.casefold(), ours + column[len(stem) :])
        if name != column and name in columns:
            raise InputError(f"more than one column is named {name!r}")
        if name != column:
            columns[name] = columns.pop(column)
