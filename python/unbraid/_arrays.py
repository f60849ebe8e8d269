"""From whatever holds the user's numbers to arrays that Rust can borrow."""

import os
from typing import Any

import numpy as np

from ._errors import InputError
from ._types import Array

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def is_borrowable(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype in _FLOATS and X.flags.aligned


def floats(X: Any) -> Array:
    """`X` as float32 or float64, copied only if it is neither. Masked values become NaN."""
    if is_borrowable(X):
        return X  # type: ignore[no-any-return]
    if hasattr(X, "toarray"):
        raise TypeError("sparse data is not supported; convert it with X.toarray()")
    if isinstance(X, str | os.PathLike):
        raise TypeError("expected samples, not a path; read the file first, as with unbraid.read")
    if hasattr(X, "get_data"):
        raise TypeError("for MNE's objects use unbraid.mne.fit_ica, or pass X.get_data().T")
    array = np.asarray(X)
    if array.dtype.kind in "cmM":
        kind = "Complex data" if array.dtype.kind == "c" else "Dates and times are"
        raise InputError(f"{kind} not supported; pass real numbers")
    if array.dtype == object and hasattr(X, "isna"):
        array = np.where(X.isna(), np.nan, array)
    single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    array = np.require(array, np.float32 if single else np.float64, "A")
    return np.where(X.mask, np.nan, array) if np.ma.isMaskedArray(X) else array


def matrix(X: Any, axes: str = "(samples, channels)") -> Array:
    """Like `floats`, for two dimensions and at least one column."""
    array = floats(X)
    if array.ndim != 2:
        raise InputError(
            f"expected a 2D array of {axes}, not one of shape {array.shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row"
        )
    if not array.shape[1]:
        raise InputError(f"0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return array


def column_names(X: Any) -> list[str] | None:
    """The names of a data frame's columns, if they are all text."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
