"""Draws from files. A file's content, not its name, says which format it has."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.mcmc_models.engines.registry import Kind
from conjcheck.validation.cases.draws import spellings
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import (
    DIVERGENCE_NAMES,
    WEIGHT_NAMES,
    collect,
    joined,
    reserved_names,
    thinned,
)
from conjcheck.validation.cases.draws.tabular import Tabled, by_chain
from conjcheck.validation.inputs.draw_files import binary, coda, delimited, stan
from conjcheck.validation.inputs.tables.delimited import decoded
from conjcheck.validation.inputs.tables.files import read_bytes
from conjcheck.validation.options import DrawFiles, Drawing


def paths_read(files: DrawFiles, folder: Path) -> list[Path]:
    """Those that were named, and the CODA files that go with them."""
    pairs = coda.with_indexes([folder / path for path in files.draws]) if files.draws else []
    return list(dict.fromkeys(path for pair in pairs for path in pair if path))


def read_draws(
    files: DrawFiles, drawing: Drawing, folder: Path, variables: Sequence[Variable], optional: Collection[str] = ()
) -> Drawn:
    """Each file adds its chains."""
    if bad := [pair for pair in files.var if "=" not in pair]:
        raise InputError(f"var must be PARAMETER=NAME, such as rate=lambda; not {bad[0]!r}")
    names = {ours.strip(): theirs.strip() for ours, theirs in (pair.rsplit("=", 1) for pair in files.var)}
    wanted = [*(name for variable in variables for name in (variable.name, *variable.entries)), *names.values()]
    wanted += [*WEIGHT_NAMES, *DIVERGENCE_NAMES, *filter(None, [drawing.log_weights])]
    parts, are_counted, pairs = [], True, coda.with_indexes([folder / path for path in files.draws])
    for path, index in pairs:
        try:
            source, kind = (coda.read_chain(path, index), None) if index else _read(path, wanted)
            if isinstance(source, pd.DataFrame):
                source = by_chain(source, reserved_names(variables, names, drawing))
            _respell(source, wanted)
            parts.append(collect(variables, source, names, replace(drawing, kind=drawing.kind or kind), optional))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        are_counted &= isinstance(source, Tabled) and source.counted_by is not None
    lengths = [part.shape[1] for part in parts]
    if len(set(lengths)) > 1 and not are_counted:
        each = ", ".join(f"{path} has {length:,}" for (path, _), length in zip(pairs, lengths, strict=True))
        raise InputError(f"the chains differ in length, as when a run is unfinished: {each}")
    return joined([thinned(part, min(lengths)) for part in parts])


def _read(path: Path, wanted: Sequence[str]) -> tuple[Any, Kind | None]:
    """What the file holds, and the kind of draws if it says."""
    if path.is_dir():
        return binary.read_store(path), None
    content = read_bytes(path)
    if (found := binary.read_binary(path, content)) is not None:
        return found, None
    text, kind = stan.draws_only(decoded(content).read())
    return delimited.read_frame(text, wanted), kind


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
