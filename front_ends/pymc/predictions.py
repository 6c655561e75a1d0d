"""A user's own PyMC model at new rows.

The new rows are put after the data's, whose own distributions must then be as they were. That shows up a model which
centres or recodes its table, and so would read new rows on another scale. Distributions are compared by fingerprint:
the log density that each row gives to one fixed value, at a few probe values of the parameters, shaped (probe, row).
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pymc as pm

from conjcheck.analytic.core.errors import InputError
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.pymc.by_row import ByRow, LastRows, lengthened, row_inputs
from conjcheck.front_ends.pymc.describing import observations
from conjcheck.front_ends.rows import Predictor
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable
from conjcheck.mcmc_models.tensors import Tensor

_WHOLE_TABLE = (
    "the model uses its rows as a whole, as when it centres, sorts or recodes a column, so new rows would change the "
    "old ones' meaning. Do that with fixed numbers"
)


class _LongerModel(NamedTuple):
    """The model with the new rows after the data's."""

    by_row: ByRow
    y: Tensor
    # Those of the new rows only.
    fingerprints: np.ndarray


class _FittedModel:
    """The model as it was fitted, to which a longer one is compared."""

    def __init__(self, model: pm.Model, new: NewRows) -> None:
        self.by_row = ByRow(model)
        self.new = new
        observed = observations(model)
        if len(observed) != 1 or model.observed_RVs[0].ndim != 1 or model.observed_RVs[0].owner.op.ndim_supp:
            raise new.error("the model must have one observed variable, with one value for each row")
        self.y = model.observed_RVs[0]
        self.data = observed[self.y.name]
        self.probes = self.by_row.probes()
        self._old_fingerprints = self._fingerprints(self.by_row, self.y)

    def _fingerprints(self, by_row: ByRow, y: Tensor) -> np.ndarray:
        return by_row.fingerprints(y, self.data.min(), self.probes)

    def check_longer(self, by_row: ByRow, y: Tensor) -> _LongerModel:
        """Returns the longer model, or raises if its first rows are not distributed as the data's were."""
        fingerprints = self._fingerprints(by_row, y)
        old_count = len(self.data)
        has_all_rows = fingerprints.shape[1] == old_count + len(self.new)
        if not has_all_rows or not _agree(fingerprints[:, :old_count], self._old_fingerprints):
            raise self.new.error(_WHOLE_TABLE)
        return _LongerModel(by_row, y, fingerprints[:, old_count:])

    def predictor(self, longer: _LongerModel) -> Predictor:
        """Predicts from the longer model's last rows. It is tried once here, so that it does not fail later."""
        draw = LastRows(longer.by_row, longer.y, len(self.new))
        try:
            draw(self.probes, np.random.default_rng(0))
        except Untraceable as error:
            raise self.new.error(f"{self.y.name} cannot be drawn: {error}") from None
        return Predictor(self.new.inputs, list(self.probes), draw)


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-10, atol=0, equal_nan=True)


# A model whose inputs are `pm.Data`.


def from_containers(model: pm.Model, new: NewRows) -> Predictor:
    """A predictor for which each `pm.Data` with an entry for every row takes the column of its name."""
    fitted = _FittedModel(model, new)
    old_count = len(fitted.data)
    new_inputs = {data: _new_values(model, data, new) for data in row_inputs(model, fitted.y, old_count)}
    try:
        y = lengthened(fitted.y, new_inputs, old_count + len(new))
        longer = fitted.check_longer(fitted.by_row, y)
    except InputError:
        raise
    except Exception as error:
        raise new.error(
            "each of the model's inputs must be a pm.Data that is named as its column, each index must be of a group "
            f"that the data have, and no parameter may have an entry for each row ({str(error).splitlines()[0]:.200})"
        ) from None
    return fitted.predictor(longer)


def _new_values(model: pm.Model, data: Tensor, new: NewRows) -> np.ndarray:
    """What one `pm.Data` holds at the new rows. A matrix takes the columns that its coords name."""
    old_values = data.get_value()
    if old_values.ndim == 2:
        dims = model.named_vars_to_dims.get(data.name) or [None]
        names = model.coords.get(dims[-1]) or [f"{data.name}[{i}]" for i in range(old_values.shape[1])]
        return np.column_stack([new.numbers(str(name)) for name in names])
    if old_values.dtype.kind != "f" and not pd.api.types.is_numeric_dtype(new[data.name]):
        return _index_from_labels(model, data, new)

    values = new.numbers(data.name)
    is_altered_by_cast = values != values.astype(old_values.dtype)
    if is_altered_by_cast.any():
        row = int(is_altered_by_cast.argmax())
        raise new.error(f"{values[row]:g} is no whole number, as this pm.Data holds", row, data.name)
    return values


def _index_from_labels(model: pm.Model, data: Tensor, new: NewRows) -> np.ndarray:
    """The positions of a column's labels, in the one coordinate of the model that the index `data` can point into."""
    old_index = data.get_value()
    candidates = set()
    for labels in model.coords.values():
        if labels and len(labels) > old_index.max() and isinstance(labels[0], str):
            candidates.add(labels)
    new_labels = set(new.labels(data.name))
    matching = {labels for labels in candidates if new_labels.intersection(labels)}
    if matching:
        candidates = matching
    if len(candidates) != 1:
        raise new.error(f"{data.name} holds labels, and no one coordinate of the model has them: give positions")
    (labels,) = candidates
    return np.array([labels.index(label) for label in new.levels(data.name, labels)])


# A model that a function makes from a table.


def from_function(
    model: pm.Model, table: pd.DataFrame, make: Callable[[pd.DataFrame], pm.Model], new: NewRows
) -> Predictor:
    """A predictor from the model that `make` builds when it is given its table with the new rows after it."""
    fitted = _FittedModel(model, new)
    incomplete = [name for name in table if name not in new or new[name].isna().any()]

    def rebuild(rows: pd.DataFrame) -> _LongerModel:
        longer_model = make(pd.concat([table, rows], ignore_index=True))
        by_row = ByRow(longer_model)
        if _shapes(by_row.probes()) != _shapes(fitted.probes):
            _require_known_levels(table, new, [name for name in rows if name not in incomplete])
            raise new.error("with these rows the model has more parameters, as it would for a level that the data lack")
        return fitted.check_longer(by_row, longer_model.observed_RVs[0])

    rows = _filled(table, new)
    longer = rebuild(rows)
    # The new rows must not depend on their order.
    backwards = rebuild(rows.iloc[::-1])
    if not _agree(longer.fingerprints[:, ::-1], backwards.fingerprints):
        raise new.error(_WHOLE_TABLE)

    # A column may have gaps only if it makes no difference what they are filled with.
    for name in incomplete:
        try:
            refilled = rebuild(_filled(table, new, with_greatest=[name]))
        except InputError:
            refilled = None
        if refilled is None or not _agree(longer.fingerprints, refilled.fingerprints):
            raise _missing_value_error(new, name)
    return fitted.predictor(longer)


def _shapes(draws: Mapping[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in draws.items()}


def _require_known_levels(table: pd.DataFrame, new: NewRows, columns: Collection[str]) -> None:
    """Raises at the first label in these columns that the table lacks."""
    for name in columns:
        if table[name].dtype.kind == "O":
            new.levels(name, table[name].dropna())


def _missing_value_error(new: NewRows, name: str) -> InputError:
    if name not in new:
        return new.lacks(name)
    return new.error("the value is missing", int(new[name].isna().argmax()), name)


def _filled(table: pd.DataFrame, new: NewRows, with_greatest: Collection[str] = ()) -> pd.DataFrame:
    """The new rows with every column of the table.

    A gap gets the least value of the table's column, or the greatest if the column is named in `with_greatest`.
    """
    columns = {}
    for name, old_cells in table.items():
        if old_cells.isna().all():
            continue
        cells = new[name] if name in new else pd.Series(np.nan, range(len(new)))
        if old_cells.dtype.kind in "iuf" and cells.dtype.kind not in "iuf":
            new.numbers(name)  # raises an error that names the cell
        elif old_cells.dtype.kind == "O" and name in new:
            cells = pd.Series(new.labels(name))
        old_values = old_cells.dropna().drop_duplicates().sort_values()
        filler = old_values.iloc[-1] if name in with_greatest else old_values.iloc[0]
        columns[name] = cells.astype(object).where(cells.notna(), filler).infer_objects()
    return pd.DataFrame(columns)
