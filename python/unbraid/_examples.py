"""The forms in which a classifier's examples go to Rust."""

from numbers import Real
from os import PathLike
from os.path import isfile
from typing import Any

import numpy as np

from ._arrays import column_names, floats, is_borrowable, matrix
from ._recording import Recording, loaded
from ._types import Array

_AXES = "(examples, features)"


def examples(X: Any) -> tuple[str, Any]:
    """The name of the form that `X` has, and its content in that form."""
    if not is_borrowable(X):
        if (names := column_names(X)) is not None:
            series = (
                [column for _, column in X.items()]
                if hasattr(X, "items")
                else [X[n] for n in names]
            )
            return "table", list(zip(names, map(_cells, series), strict=True))
        if isinstance(X, Recording):
            X = [X]
        first = _first(X)
        if isinstance(first, Recording | PathLike) or (isinstance(first, str) and isfile(first)):
            return "clips", [loaded(clip) for clip in X]
        if np.ndim(first) == 2:
            return "sequences", [matrix(sequence, "(frames, bands)") for sequence in X]
        if (text := _with_text(X)) is not None:
            return "table", [(f"x{n}", _cells(column)) for n, column in enumerate(text.T)]
        X = floats(X)
    elif X.ndim == 2 and X.size:
        return "rows", X
    return ("stack", X) if X.ndim == 3 else ("rows", matrix(X, _AXES))


def _first(X: Any) -> Any:
    """The first of a list of examples, which may differ in length; None if this is no list."""
    listed = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1)
    return X[0] if listed and len(X) else None


def _with_text(X: Any) -> Any:
    """`X` as a 2D array, if it holds anything but numbers."""
    array = np.asarray(X)
    if array.ndim == 2 and array.dtype.kind in "OUT":
        # NumPy turns every number in a list of rows into text if one cell is text.
        array = np.asarray(X, dtype=object)
        if not all(isinstance(cell, Real) for cell in array.flat):
            return array
    return None


def _cells(column: Any) -> Array | list[str | None]:
    """A column as numbers, or as the texts that it would have in a file."""
    # NumPy's own conversion of a pandas column is slow enough to show when predicting one row.
    values = column.to_numpy() if hasattr(column, "iloc") else np.asarray(column)
    if values.dtype.kind in "fiuc" and not hasattr(getattr(column, "dtype", None), "categories"):
        return floats(values).astype(np.float64, copy=False)
    texts = [
        value if type(value) is str else None if _is_missing(value) else str(value)
        for value in values
    ]
    if values.dtype == object and all(
        text is None or (isinstance(value, Real) and not isinstance(value, bool))
        for value, text in zip(values, texts, strict=True)
    ):
        return np.array(texts, dtype=object).astype(np.float64)
    return texts


def has_missing(values: Any) -> bool:
    return any(map(_is_missing, values.tolist()))


def _is_missing(value: Any) -> bool:
    # pandas.NA refuses to be a truth value, and is known here without importing pandas.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)
