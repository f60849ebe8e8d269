"""A detector of rare events in continuous recordings."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from . import _core
from ._arrays import matrix
from ._errors import DataWarning, InputError
from ._estimator import Estimator
from ._recording import Recording, Source, checked, loaded
from ._types import Observer, Seed


class Event(NamedTuple):
    """Something found, at seconds from the first sample. A score of 0.5 is the threshold."""

    time: float
    event: str
    score: float
    duration: float


class Score(NamedTuple):
    """How a detector did on one kind of event."""

    found: int
    missed: int
    false_alarms: int
    sensitivity: float
    precision: float
    f1: float
    false_alarms_per_hour: float


class Detector(Estimator):
    """Learns from annotated recordings to find rare events in others.

    A recording is a `Recording` or a path. With a path, a CSV or Audacity label file beside it is
    read too. Every event of the wanted kinds must be annotated: all other time is background.

    Parameters
    ----------
    events : str or sequence of str
        The annotation texts to detect. "name=text,text" makes one kind of several.
    channels : sequence of str, optional
        The channels to read; by default all sensors.
    separate : bool
        Whether to separate each recording into its sources first.
    window : float, optional
        The seconds that the network sees at once; by default from the annotations.
    balance : {"auto", "bisector", "repeat", "none"}
    steps : int, optional
        Training steps; by default from the length of the recordings.
    random_state : int, NumPy generator or None
    n_jobs : int, optional
        The most threads to use; by default ``OMP_NUM_THREADS``, or one for each core.
    verbose : bool or callable
        Print progress, or call this with (stage, done, total).

    Attributes
    ----------
    events_ : list of str
        The names of the kinds.
    window_ : float
    notes_ : list of str
    """

    def __init__(
        self,
        events: str | Sequence[str] = (),
        *,
        channels: Sequence[str] | None = None,
        separate: bool = False,
        window: float | None = None,
        balance: Literal["auto", "bisector", "repeat", "none"] = "auto",
        steps: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool | Observer = False,
    ) -> None:
        self.events = events
        self.channels = channels
        self.separate = separate
        self.window = window
        self.balance = balance
        self.steps = steps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, recordings: Source | Iterable[Source], y: object = None) -> "Detector":
        """Learn the events from the recordings' annotations; `y` is ignored."""
        self._forget()
        events = [self.events] if isinstance(self.events, str) else list(self.events)
        model, notes = _core.Detector.fit(self, events, _annotated(recordings))
        self._adopt(model)
        self._tell(notes)
        return self

    def detect(self, recording: Source, threshold: float = 0.5) -> list[Event]:
        """The events in a recording, in order of time. A lower `threshold` finds more."""
        recording = loaded(recording)
        stream = self.stream(recording, threshold)
        return stream.push(recording.data) + stream.finish()

    def stream(self, head: Recording, threshold: float = 0.5) -> "EventStream":
        """Start on a live recording with the rate and channels of `head`, not its samples."""
        scan, note = self._fitted().scan(checked(head), threshold)
        if note is not None:
            warnings.warn(note, DataWarning, stacklevel=2)
        return EventStream(self, scan)

    def evaluate(
        self, recordings: Source | Iterable[Source], tolerance: float | None = None
    ) -> dict[str, Score]:
        """Each kind's detections against the annotations, matched within `tolerance` seconds."""
        model: _core.Detector = self._fitted()
        annotated = [recording for _, recording in _annotated(recordings)]
        for recording in annotated:
            self.stream(recording)  # It warns of channels that stand in for others.
        scores = model.evaluate(self, annotated, tolerance)
        return {event: Score(*score) for event, score in zip(self.events_, scores, strict=True)}

    def score(self, recordings: Source | Iterable[Source], y: object = None) -> float:
        """The mean F1 of the kinds that were annotated or detected, for model selection."""
        scores = [
            s.f1 for s in self.evaluate(recordings).values() if s.found + s.missed + s.false_alarms
        ]
        return sum(scores) / len(scores) if scores else 1.0

    def _adopt(self, model: _core.Detector) -> None:
        self._model, self.events_, self.window_ = model, model.events, model.window

    @classmethod
    def _wrap(cls, model: _core.Detector) -> "Detector":
        self = cls(model.events)
        self._adopt(model)
        return self


class EventStream:
    """A detector's run along one recording. Any chunking gives the same events."""

    def __init__(self, detector: Detector, scan: _core.Scan) -> None:
        self._detector, self._scan = detector, scan

    def push(self, chunk: Any) -> list[Event]:
        """Take the next (samples, channels), and return the events that are now certain."""
        return [Event(*event) for event in self._scan.push(self._detector, matrix(chunk))]

    def finish(self) -> list[Event]:
        """End the recording, and return its last events."""
        return [Event(*event) for event in self._scan.finish(self._detector)]


def _annotated(recordings: Source | Iterable[Source]) -> list[tuple[str, Recording]]:
    """Each recording with its annotations, after what to call it."""
    if isinstance(recordings, Recording | str | os.PathLike):
        recordings = [recordings]
    if not (listed := list(recordings)):
        raise InputError("there are no recordings")
    return [
        (
            f"recording {n}" if isinstance(each, Recording) else str(each),
            loaded(each, label_files=True),
        )
        for n, each in enumerate(listed)
    ]
