"""Heartbeats in ECG."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Literal, NamedTuple

from . import _core
from ._recording import Source, loaded
from ._types import Array


class Heart(NamedTuple):
    """A heart that beats steadily in a recording.

    Attributes
    ----------
    name : str
        "maternal" or "foetal" where there are two, and otherwise "heart".
    per_minute : float
        The mean rate of its steady beats.
    times : array
        Each beat, in seconds from the first sample.
    signal : array of (samples,)
        The source that shows it best, between 10 and 45 Hz.
    """

    name: Literal["maternal", "foetal", "heart"]
    per_minute: float
    times: Array
    signal: Array


def beats(
    recording: Source, channels: Sequence[str] | None = None, *, n_jobs: int | None = None
) -> dict[str, Heart]:
    """The steady heartbeats in ECG, by name: none, one, or a mother's and her foetus's.

    `recording` is a `Recording` or a path, and `channels` are by default all its sensors. The
    foetal heart is told by its narrower beats, not by its rate.
    """
    settings = SimpleNamespace(channels=channels, n_jobs=n_jobs, _observer=lambda: None)
    return {fields[0]: Heart(*fields) for fields in _core.hearts(settings, loaded(recording))}
