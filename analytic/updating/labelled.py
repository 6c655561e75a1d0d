"""The base class of models whose parameters are vectors or matrices, with a label for each dimension.

A prior may be stated by scalars alone, as in `alpha=1`, and then its size is not known. The size is fixed by `labels`,
by a hyperparameter that is a vector or matrix, or by the first data. Scalars are then expanded to that size.
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.fields import expanded, immutable, option
from conjcheck.analytic.core.limits import require_within
from conjcheck.analytic.core.rows import Rows, as_numbers
from conjcheck.analytic.core.variables import label_text
from conjcheck.analytic.updating.model import Model


@immutable
class Labelled(Model):
    """A model whose labels name the columns of its wide role, or its categories."""

    wide_role: ClassVar[str | None] = "y"
    # The entry of `LIMITS` that bounds the size.
    size_limit: ClassVar[str]

    labels: Any = option(default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._expand_if_size_is_known()

    @classmethod
    def _reference(cls, known: Mapping[str, Any]) -> Self:
        model = super()._reference(known)
        model._expand_if_size_is_known()
        return model

    def _expand_if_size_is_known(self) -> None:
        if self.labels is not None:
            self._fix_labels(self.labels)
        elif size := self._known_size():
            self._expand(size)

    @property
    def size(self) -> int:
        """The length of the model's vectors. It is an error to ask before that is known."""
        if size := self._known_size():
            return size
        raise InputError(f"the size of this {self.name} model is not known yet: give labels, or update it with data")

    @property
    def names(self) -> tuple[str, ...]:
        """The labels, or default ones if none have been fixed."""
        return self.labels or self._default_labels(self.size)

    def require_proper(self) -> Self:
        _ = self.size  # raises if it is not known
        return super().require_proper()

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        return self.bind({"y": np.zeros((n, self.size))})

    def _known_size(self) -> int | None:
        """Return the length of the first field that holds a vector or a matrix, or None if all hold scalars."""
        for field in fields(self):
            if not field.metadata.get("rank"):
                continue
            value = getattr(self, field.name)
            if np.ndim(value):
                return len(value)
        return None

    def _size_for(self, labels: tuple[str, ...]) -> int:
        """Return the length of the vectors that these labels call for."""
        return len(labels)

    def _default_labels(self, count: int) -> tuple[str, ...]:
        return tuple(str(i) for i in range(count))

    def _fix_labels(self, labels: Any) -> None:
        """Check and set the labels of a model that is still being built, and expand its fields to match."""
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise InputError(f"labels must be a list, not {labels!r}")
        texts = tuple(label_text(label) for label in labels)
        if not texts or len(set(texts)) < len(texts):
            raise InputError(f"labels must be present and distinct, not {list(texts)}")
        self._set(labels=texts)
        self._expand(self._size_for(texts))

    def _expand(self, size: int) -> None:
        """Give every vector and matrix field its full size, in a model that is still being built."""
        require_within(self.size_limit, size)
        for field in fields(self):
            rank = field.metadata.get("rank")
            value = getattr(self, field.name)
            if rank and value is not None:
                self._set(**{field.name: expanded(field.name, value, rank, size)})

    def labelled(self, labels: Iterable[object]) -> Self:
        """Return a copy that has these labels."""
        model = self.changed()
        model._fix_labels(labels)
        return model

    def _with_labels(self, data: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        role = self.wide_role
        assert role is not None
        if role not in data and np.size(data["y"]):
            raise InputError(f"this model needs {role} beside y")
        model, table = self._bind_table(role, data.get(role, []))
        return model, data | {role: table}

    def _bind_table(self, role: str, values: Any) -> tuple[Self, Array]:
        """Return the model with its labels fixed, and the wide role's values shaped (row, label)."""
        if isinstance(values, Mapping):
            if len({np.size(column) for column in values.values()}) > 1:
                raise InputError(f"the columns of {role} differ in length")
            values = pd.DataFrame({label: np.ravel(column) for label, column in values.items()})
        elif isinstance(values, pd.Series) and isinstance(values.name, str) and self.labels is None:
            values = values.to_frame()
        if isinstance(values, pd.DataFrame):
            return self._bind_named_columns(role, values)
        return self._bind_unnamed_columns(role, values)

    def _bind_named_columns(self, role: str, frame: pd.DataFrame) -> tuple[Self, Array]:
        """Match columns to labels by name. A model that has no labels takes the columns' names."""
        columns = [label_text(column) for column in frame.columns]
        model = self if self.labels else self.labelled(columns)
        for column in columns:
            if column not in model.labels:
                raise unknown("label", column, model.labels)
        if len(columns) != len(model.labels):
            raise InputError(f"{role} needs one column for each of: {', '.join(model.labels)}")
        order = [columns.index(label) for label in model.labels]
        return model, as_numbers(role, frame)[:, order]

    def _bind_unnamed_columns(self, role: str, values: Any) -> tuple[Self, Array]:
        """Match columns to labels by position. A model that has no labels takes default ones."""
        table = np.atleast_1d(as_numbers(role, values))
        width = len(self.names) if self._known_size() else None
        if table.ndim == 1:
            if table.size == 0:
                return self, table.reshape(0, width or 1)
            # If nothing says otherwise, a flat x is one input in many rows, and a flat y is one row of many outcomes.
            is_one_column = width == 1 or (width is None and role == "x")
            table = table[:, None] if is_one_column else table[None, :]
        if table.ndim != 2 or (self.labels and table.shape[1] != width):
            raise InputError(f"{role} must be a table with {width or 'one or more'} columns, not {table.shape}")
        model = self if self.labels else self.labelled(self._default_labels(table.shape[1]))
        return model, table
