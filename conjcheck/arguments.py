"""The types that the public functions take."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

Numbers = ArrayLike
# Beside a table, the name of a column or of several; otherwise the values themselves.
Column = str | Sequence[str] | ArrayLike
