"""Short-time features of sound, as float32 arrays of (frames, values)."""

from types import SimpleNamespace
from typing import Any

from . import _core
from ._arrays import floats
from ._errors import InputError, ParameterError
from ._recording import Recording
from ._types import Array

__all__ = ["lpcc", "mel"]


def mel(
    signal: Any,
    rate: float | None = None,
    *,
    n_bands: int = 40,
    frame_length: int | None = None,
    hop_length: int | None = None,
    n_fft: int | None = None,
    low: float = 0.0,
    high: float | None = None,
    emphasis: float = 0.0,
    decibels: bool = True,
    normalise: bool = False,
    n_jobs: int | None = None,
) -> Array:
    """Mel bands of a signal or a one-channel `Recording`.

    Frames are 25 ms long and 10 ms apart unless their lengths are given, in samples. They are not
    centred, and are padded to `n_fft`, by default the next power of two. The bands are Slaney's,
    as in librosa, from `low` to `high` hertz. `normalise` scales the loudest value to 1, and all
    that is 60 dB or more below it to 0.
    """
    if normalise and not decibels:
        raise ParameterError("normalise works on decibels; leave decibels=True")
    return _core.mel(SimpleNamespace(**locals()), *_mono(signal, rate))


def lpcc(
    signal: Any,
    rate: float | None = None,
    *,
    order: int = 12,
    frame_length: int | None = None,
    hop_length: int | None = None,
    emphasis: float = 0.97,
    normalise: bool = False,
    n_jobs: int | None = None,
) -> Array:
    """Cepstra of a linear predictor, for a signal or a one-channel `Recording`.

    Frames are as in `mel`. `normalise` scales each coefficient to span 0 to 1 over the frames.
    """
    return _core.lpcc(SimpleNamespace(**locals()), *_mono(signal, rate))


def _mono(signal: Any, rate: float | None) -> tuple[Array, float]:
    if isinstance(signal, Recording):
        signal, rate = signal.data, signal.rate if rate is None else rate
    if rate is None:
        raise ParameterError("features need the sampling rate; pass rate")
    samples = floats(signal)
    if samples.ndim == 2 and samples.shape[1] == 1:
        samples = samples[:, 0]
    if samples.ndim != 1:
        raise InputError(f"expected one channel, not shape {samples.shape}; pick or average them")
    return samples, rate
