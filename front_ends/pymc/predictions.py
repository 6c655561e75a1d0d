"""A user's own PyMC model at new rows.

The new rows are put after the data's, whose own distributions must then be as they were. That shows up a model which
centres or recodes its table, and so would read new rows on another scale.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.pymc.by_row import ByRow, LastRows, lengthened, row_inputs
from conjcheck.front_ends.pymc.describing import observations
from conjcheck.front_ends.rows import Predictor
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable

_WHOLE_TABLE = (
    "the model uses its rows as a whole, as when it centres, sorts or recodes a column, so new rows would change the "
    "old ones' meaning. Do that with fixed numbers"
)


class _Fitted:
    def __init__(self, model: Any, new: NewRows) -> None:
        self.by_row, self.new, seen = ByRow(model), new, observations(model)
        if len(seen) != 1 or model.observed_RVs[0].ndim != 1 or model.observed_RVs[0].owner.op.ndim_supp:
            raise new.error("the model must have one observed variable, with one value for each row")
        self.y, (self.values,) = model.observed_RVs[0], seen.values()
        self.probes = self.by_row.probes()
        self.own = self.fingerprints(self.by_row, self.y)

    def fingerprints(self, by_row: ByRow, y: Any) -> np.ndarray:
        return by_row.fingerprints(y, self.values.min(), self.probes)

    def appended(self, by_row: ByRow, y: Any) -> np.ndarray:
        """The new rows' fingerprints, once the old rows' are known to be the same."""
        found, old = self.fingerprints(by_row, y), len(self.values)
        if found.shape[1] != old + len(self.new) or not _same(found[:, :old], self.own):
            raise self.new.error(_WHOLE_TABLE)
        return found[:, old:]

    def predictor(self, by_row: ByRow, y: Any) -> Predictor:
        draw = LastRows(by_row, y, len(self.new))
        try:
            draw(self.probes, np.random.default_rng(0))
        except Untraceable as error:
            raise self.new.error(f"{self.y.name} cannot be drawn: {error}") from None
        return Predictor(self.new.inputs, list(self.probes), draw)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-10, atol=0, equal_nan=True)


def _column(model: Any, data: Any, new: NewRows) -> np.ndarray:
    """A matrix takes the columns that its coords name. An index may be given by the labels that it points to."""
    old, dims = data.get_value(), model.named_vars_to_dims.get(data.name) or [None]
    if old.ndim == 2:
        names = model.coords.get(dims[-1]) or [f"{data.name}[{i}]" for i in range(old.shape[1])]
        return np.column_stack([new.numbers(str(name)) for name in names])
    if old.dtype.kind == "f" or pd.api.types.is_numeric_dtype(new[data.name]):
        values = new.numbers(data.name)
        for row in np.flatnonzero(values != values.astype(old.dtype))[:1]:
            raise new.error(f"{values[row]:g} is no whole number, as this pm.Data holds", row, data.name)
        return values
    fitting = {
        labels for labels in model.coords.values() if labels and len(labels) > old.max() and isinstance(labels[0], str)
    }
    fitting = {labels for labels in fitting if set(labels) & set(new.labels(data.name))} or fitting
    if len(fitting) != 1:
        raise new.error(f"{data.name} holds labels, and no one coordinate of the model has them: give positions")
    (labels,) = fitting
    return np.array([labels.index(label) for label in new.levels(data.name, labels)])


def from_containers(model: Any, new: NewRows) -> Predictor:
    """Each `pm.Data` with an entry for every row takes the column of its name."""
    fitted = _Fitted(model, new)
    inputs, rows = row_inputs(model, fitted.y, len(fitted.values)), len(fitted.values) + len(new)
    more = {data: _column(model, data, new) for data in inputs}
    try:
        y = lengthened(fitted.y, more, rows)
        fitted.appended(fitted.by_row, y)
    except InputError:
        raise
    except Exception as error:
        raise new.error(
            "each of the model's inputs must be a pm.Data that is named as its column, each index must be of a group "
            f"that the data have, and no parameter may have an entry for each row ({str(error).splitlines()[0]:.200})"
        ) from None
    return fitted.predictor(fitted.by_row, y)


def _filled(table: pd.DataFrame, new: NewRows, altered: Collection[str]) -> pd.DataFrame:
    """The new rows, with every column of the table. A gap gets the least value there or, if `altered`, the greatest."""
    columns = {}
    for name, old in table.items():
        if old.isna().all():
            continue
        cells = new[name] if name in new else pd.Series(np.nan, range(len(new)))
        if old.dtype.kind in "iuf" and cells.dtype.kind not in "iuf":
            new.numbers(name)  # names the cell
        elif old.dtype.kind == "O" and name in new:
            cells = pd.Series(new.labels(name))
        known = old.dropna().drop_duplicates().sort_values()
        cells = cells.astype(object).where(cells.notna(), known.iloc[-1 if name in altered else 0]).infer_objects()
        columns[name] = cells
    return pd.DataFrame(columns)


def from_function(model: Any, table: pd.DataFrame, make: Callable[[pd.DataFrame], Any], new: NewRows) -> Predictor:
    """The function that made the model from its table is given that table with the new rows after it."""
    fitted = _Fitted(model, new)
    gaps = [name for name in table if name not in new or new[name].isna().any()]

    def made(rows: pd.DataFrame) -> tuple[ByRow, Any, np.ndarray]:
        by_row = ByRow(other := make(pd.concat([table, rows], ignore_index=True)))
        if {name: each.shape for name, each in by_row.probes().items()} != {
            n: e.shape for n, e in fitted.probes.items()
        }:
            for name in (name for name in rows if table[name].dtype.kind != "f" and name not in gaps):
                if table[name].dtype.kind == "O":
                    new.levels(name, table[name].dropna())
            raise new.error("with these rows the model has more parameters, as it would for a level that the data lack")
        return by_row, other.observed_RVs[0], fitted.appended(by_row, other.observed_RVs[0])

    by_row, y, first = made(_filled(table, new, ()))
    if not _same(first[:, ::-1], made(_filled(table, new, ()).iloc[::-1])[2]):
        raise new.error(_WHOLE_TABLE)
    for name in gaps:
        try:
            is_unused = _same(first, made(_filled(table, new, [name]))[2])
        except InputError:
            is_unused = False
        if not is_unused:
            raise (
                new.error("the value is missing", int(new[name].isna().argmax()), name)
                if name in new
                else new.lacks(name)
            )
    return fitted.predictor(by_row, y)
