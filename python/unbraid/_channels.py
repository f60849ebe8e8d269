"""Channels by name, in recordings and data frames."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import _core
from ._arrays import column_names, matrix
from ._recording import Recording, checked
from ._types import Array


def labels_of(X: Any) -> list[str] | None:
    return checked(X).labels if isinstance(X, Recording) else column_names(X)


def sensors_of(X: Any) -> list[str] | None:
    """The labels of the channels that are measured, which leaves out times and triggers."""
    if (labels := labels_of(X)) is None:
        return None
    roles = checked(X).roles if isinstance(X, Recording) else map(_core.role, labels)
    return [label for label, role in zip(labels, roles, strict=True) if role in ("sensor", "audio")]


def samples_of(X: Any, wanted: list[str] | None) -> Array:
    """The channels with the `wanted` labels if both sides have names, and otherwise all."""
    if isinstance(X, Recording):
        X = checked(X)
        columns = _core.columns(X.labels, sensors_of(X) or [] if wanted is None else wanted)
        # A run of neighbours, the usual case, needs no copy.
        if columns and columns == list(range(columns[0], columns[-1] + 1)):
            return X.data[:, columns[0] : columns[-1] + 1]
        return matrix(X.data[:, columns])
    labels = column_names(X)
    if labels is None or wanted is None or labels == wanted:
        return matrix(X)
    return matrix(getattr(X, "iloc", X)[:, _core.columns(labels, wanted)])


def with_samples(X: Any, wanted: list[str] | None, samples: Array) -> Any:
    """A copy of `X`, of the same type, with the channels that `samples_of` takes replaced."""
    if (labels := labels_of(X)) is None:
        return samples
    if wanted is None:
        wanted = (sensors_of(X) or []) if isinstance(X, Recording) else labels
    columns = _core.columns(labels, wanted)
    if isinstance(X, Recording):
        data = np.array(X.data, dtype=samples.dtype)
        data[:, columns] = samples
        return replace(X, data=data)
    if hasattr(X, "isetitem"):  # pandas, where names can repeat
        X = X.copy()
        X.isetitem(columns, samples)
        return X
    return X.with_columns(**{labels[n]: new for n, new in zip(columns, samples.T, strict=True)})
