"""Models whose parameters are vectors or matrices, with a label for each dimension."""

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
    """Until labels or a full-sized key fix the dimension, scalar keys wait to be expanded."""

    wide_role: ClassVar[str | None] = "y"
    size_limit: ClassVar[str]

    labels: Any = option(default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_size()

    @classmethod
    def _reference(cls, known: Mapping[str, Any]) -> Self:
        model = super()._reference(known)
        model._settle_size()
        return model

    def _settle_size(self) -> None:
        if self.labels is not None:
            self._fix_labels(self.labels)
        elif size := self._stated_size():
            self._expand(size)

    @property
    def size(self) -> int:
        if size := self._stated_size():
            return size
        raise InputError(f"the size of this {self.name} model is not known yet: give labels, or update it with data")

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels or self._default_labels(self.size)

    def require_proper(self) -> Self:
        _ = self.size
        return super().require_proper()

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        return self.bind({"y": np.zeros((n, self.size))})

    def _stated_size(self) -> int | None:
        values = (getattr(self, key.name) for key in fields(self) if key.metadata.get("rank"))
        sizes = (len(value) for value in values if np.ndim(value))
        return next(sizes, None)

    def _size_for(self, labels: tuple[str, ...]) -> int:
        return len(labels)

    def _default_labels(self, count: int) -> tuple[str, ...]:
        return tuple(str(i) for i in range(count))

    def _fix_labels(self, labels: Any) -> None:
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise InputError(f"labels must be a list, not {labels!r}")
        texts = tuple(label_text(label) for label in labels)
        if not texts or len(set(texts)) < len(texts):
            raise InputError(f"labels must be present and distinct, not {list(texts)}")
        self._set(labels=texts)
        self._expand(self._size_for(texts))

    def _expand(self, size: int) -> None:
        require_within(self.size_limit, size)
        for key in fields(self):
            value = getattr(self, key.name)
            if key.metadata.get("rank") and value is not None:
                self._set(**{key.name: expanded(key.name, value, key.metadata["rank"], size)})

    def labelled(self, labels: Iterable[object]) -> Self:
        model = self.changed()
        model._fix_labels(labels)
        return model

    def _with_labels(self, data: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        role = self.wide_role
        assert role is not None
        if role not in data and np.size(data["y"]):
            raise InputError(f"this model needs {role} beside y")
        model, table = self._table(role, data.get(role, []))
        return model, data | {role: table}

    def _table(self, role: str, values: Any) -> tuple[Self, Array]:
        """The role's columns in the order of the labels, which are fixed here if they are not yet."""
        if isinstance(values, Mapping):
            if len({np.size(column) for column in values.values()}) > 1:
                raise InputError(f"the columns of {role} differ in length")
            values = pd.DataFrame({label: np.ravel(column) for label, column in values.items()})
        elif isinstance(values, pd.Series) and isinstance(values.name, str) and self.labels is None:
            values = values.to_frame()
        if isinstance(values, pd.DataFrame):
            columns = [label_text(column) for column in values.columns]
            model = self if self.labels else self.labelled(columns)
            for column in set(columns) - set(model.labels):
                raise unknown("label", column, model.labels)
            if len(columns) != len(model.labels):
                raise InputError(f"{role} needs one column for each of: {', '.join(model.labels)}")
            return model, as_numbers(role, values)[:, [columns.index(label) for label in model.labels]]
        table = np.atleast_1d(as_numbers(role, values))
        width = len(self.names) if self._stated_size() else None
        if table.size == 0 and table.ndim == 1:
            return self, table.reshape(0, width or 1)
        if table.ndim == 1:
            table = table[:, None] if width == 1 or (width is None and role == "x") else table[None, :]
        if table.ndim != 2 or (self.labels and table.shape[1] != width):
            raise InputError(f"{role} must be a table with {width or 'one or more'} columns, not {table.shape}")
        return self if self.labels else self.labelled(self._default_labels(table.shape[1])), table
