"""Measures of separation. For classifiers, use those of `sklearn.metrics`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import floats
from ._errors import InputError
from ._types import Array

__all__ = ["amari_index", "cross_talk", "independence", "kurtosis", "si_sdr", "standardized"]


def cross_talk(product: ArrayLike) -> float:
    """The cross-talk error E of ``unmixing @ mixing``: zero for a scaled permutation."""
    return _core.cross_talk(_doubles(product, None, None))


def amari_index(product: ArrayLike) -> float:
    """`cross_talk` scaled to lie between 0 and 1, so that channel counts can be compared."""
    return _core.amari_index(_doubles(product, None, None))


def standardized(unmixing: ArrayLike, mixing: ArrayLike, spreads: ArrayLike) -> Array:
    """``unmixing @ mixing`` as it would be if sources and outputs had unit variance.

    `spreads` are the sources' standard deviations. Only in this form is the cross-talk of different
    methods comparable.
    """
    unmixing = _doubles(unmixing, None, None)
    mixing = _doubles(mixing, unmixing.shape[1], None)
    return _core.standardized(unmixing, mixing, _doubles(spreads, mixing.shape[1]))


def kurtosis(signal: ArrayLike) -> float:
    """The excess kurtosis of a signal, passing over missing samples: zero for a Gaussian."""
    return _core.kurtosis(_doubles(signal, None))


def si_sdr(estimate: ArrayLike, reference: ArrayLike) -> float:
    """The scale-invariant signal-to-distortion ratio in decibels, with means removed."""
    estimate = _doubles(estimate, None)
    return _core.si_sdr(estimate, _doubles(reference, len(estimate)))


def independence(unmixing: ArrayLike, outputs: ArrayLike) -> float:
    """log₂|det W| less the entropies of W's outputs, in bits a sample.

    The difference between two square matrices W is the mutual information that one removes beyond
    the other. `outputs` is (samples, components).
    """
    outputs = _doubles(outputs, None, None)
    return _core.independence(_doubles(unmixing, outputs.shape[1], outputs.shape[1]), outputs)


def _doubles(values: Any, *shape: int | None) -> Array:
    """The values as float64, in a shape where None stands for any length."""
    array = floats(values).astype(np.float64, copy=False)
    fits = (
        found > 0 and wanted in (None, found)
        for wanted, found in zip(shape, array.shape, strict=False)
    )
    if array.ndim != len(shape) or not all(fits):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"expected an array of shape ({wanted}), not {array.shape}")
    return array
