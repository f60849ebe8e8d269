"""Recordings, and their files."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from . import _core
from ._arrays import column_names, floats, matrix
from ._errors import DataWarning, InputError
from ._types import Array, Path


class Annotation(NamedTuple):
    """A marked moment or span, in seconds from the first sample."""

    onset: float
    duration: float
    text: str


@dataclass(eq=False)
class Recording:
    """Samples with what is known of them.

    Attributes
    ----------
    data : array of (samples, channels)
        In the file's physical units, and sound in ±1. NaN marks a missing sample.
    rate : float or None
        Samples per second.
    labels, units : list of str
        One for each channel; by default ``ch1``, ``ch2``, ..., with no units.
    annotations : list of Annotation
    roles : list of str
        What each channel holds: "sensor", "audio", "time" or "auxiliary" (such as triggers). Only
        sensors and audio are separated. By default the roles follow from the labels.
    """

    data: Array
    rate: float | None = None
    labels: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        names, data = column_names(self.data), floats(self.data)
        self.data = matrix(data[:, None] if data.ndim == 1 else data)
        count = self.data.shape[1]
        self.labels = (
            [str(label) for label in self.labels] or names or [f"ch{n + 1}" for n in range(count)]
        )
        self.units = list(self.units) or [""] * count
        self.roles = list(self.roles) or [_core.role(label) for label in self.labels]
        self.annotations = [Annotation(*annotation) for annotation in self.annotations]
        for name in ("labels", "units", "roles"):
            if (given := len(getattr(self, name))) != count:
                raise InputError(
                    f"there are {given} {name} for data of shape {self.data.shape}, which should "
                    "be (samples, channels)"
                )

    def __repr__(self) -> str:
        samples, channels = self.data.shape
        rate = "an unknown rate" if self.rate is None else f"{self.rate:g} Hz"
        size = f"{samples} samples of {channels} channel{'' if channels == 1 else 's'}"
        return f"<Recording: {size} at {rate}, {len(self.annotations)} annotations>"

    def pick(self, labels: str | Iterable[str]) -> "Recording":
        """A copy with these channels. Letter case and padding dots need not match."""
        wanted = [labels] if isinstance(labels, str) else [str(label) for label in labels]
        columns = _core.columns(self.labels, wanted)
        lists = (self.labels, self.units, self.roles)
        names, units, roles = ([values[column] for column in columns] for values in lists)
        return Recording(self.data[:, columns], self.rate, names, units, self.annotations, roles)


#: A recording, or the path of one.
Source: TypeAlias = Recording | Path


def checked(recording: Recording) -> Recording:
    """The recording, validated again, as its fields may have been assigned to."""
    if not isinstance(recording, Recording):
        raise TypeError(
            f"expected a Recording, not {type(recording).__name__}; make one with "
            "unbraid.read(path) or unbraid.Recording(data, rate)"
        )
    return replace(recording)


def read(
    path: Path | Iterable[Path], *, rate: float | None = None, label_files: bool = False
) -> Recording:
    """Read a recording, in the format that its extension names.

    Several files, such as one for each microphone, are read side by side as one recording. `rate`
    gives the samples per second where the file does not. With `label_files`, annotations also come
    from a CSV or Audacity label file beside the recording.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    fields, notes = _core.read(paths, rate, label_files)
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    return Recording(**fields)


def loaded(source: Source, *, label_files: bool = False) -> Recording:
    """A checked recording, which is read first if this is a path."""
    if isinstance(source, str | os.PathLike):
        return read(source, label_files=label_files)
    return checked(source)


def write(path: Path, recording: Recording) -> None:
    """Write a recording, in the format that its extension names; whole or not at all."""
    for note in _core.write(path, checked(recording)):
        warnings.warn(note, DataWarning, stacklevel=2)
