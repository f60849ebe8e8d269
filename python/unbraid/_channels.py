"""The channels of recordings and data frames, which have names."""

from dataclasses import replace
from typing import Any

import numpy as np

from ._arrays import column_names, matrix
from ._errors import InputError
from ._recording import Recording, checked
from ._types import Array


def head_of(X: Any) -> Recording | None:
    """A recording with the labels and roles of `X`, or None if it has no names."""
    if isinstance(X, Recording):
        return checked(X)
    names = column_names(X)
    return None if names is None else Recording(np.empty((0, len(names))), labels=names)


def take(X: Any, columns: list[int]) -> Array:
    """Some channels of a recording or data frame."""
    # A run of neighbours, the usual case, needs no copy.
    run = bool(columns) and columns == list(range(columns[0], columns[-1] + 1))
    which = slice(columns[0], columns[-1] + 1) if run else columns
    if isinstance(X, Recording):
        return matrix(checked(X).data[:, which])
    try:
        return matrix(getattr(X, "iloc", X)[:, which])
    except (TypeError, ValueError) as error:
        kinds = ", ".join(f"{X.columns[n]} ({list(X.dtypes)[n]})" for n in columns)
        raise InputError(f"channels must hold numbers, but the columns are {kinds}") from error


def put(X: Any, columns: list[int], samples: Array) -> Any:
    """A copy of a recording or data frame, with some channels replaced."""
    if isinstance(X, Recording):
        data = np.array(X.data, dtype=samples.dtype)
        data[:, columns] = samples
        return replace(X, data=data)
    if hasattr(X, "isetitem"):  # pandas, where names can repeat
        X = X.copy()
        X.isetitem(columns, samples)
        return X
    return X.with_columns(**{X.columns[n]: new for n, new in zip(columns, samples.T, strict=True)})
