"""Independent component analysis of a stream."""

from collections.abc import Iterable
from typing import Any, Literal

from . import _core
from ._arrays import matrix
from ._errors import InputError
from ._ica import ICA
from ._separator import Separator, numbers
from ._types import Array, Band, Observer, Seed


class OnlineICA(Separator):
    """Separates a stream as it arrives, and follows the mixing when it changes.

    Each output depends only on the samples up to it, and not on how they were cut into chunks.
    Saved or pickled, and then loaded, it continues exactly.

    Parameters
    ----------
    rule : {"auto", "kurtosis", "fixed"}
        "auto" needs no tuning. "kurtosis" is the rule of Sun et al. as published, which suits only
        light-tailed sources of about unit size, and "fixed" is that rule at a fixed rate.
    n_components : int, optional
        The number of outputs, for "auto"; by default one for each channel.
    learning_rate : float, optional
        The starting rate of the published rules.
    random_state : int, NumPy generator or None
    band : (low, high), optional
        A causal filter in hertz that comes first. Either edge may be None.
    rate : float, optional
        Samples per second, for data that does not say. `band` needs it, and it tells what counts
        as drift.
    n_jobs : int, optional
        The most threads for `transform`; learning is sequential.
    verbose : bool or callable
        Print the progress of `fit`, or call this with (stage, done, total).
    """

    def __init__(
        self,
        rule: Literal["auto", "kurtosis", "fixed"] = "auto",
        *,
        n_components: int | None = None,
        learning_rate: float | None = None,
        random_state: Seed = 0,
        band: Band | None = None,
        rate: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | Observer = False,
    ) -> None:
        self.rule = rule
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.band = band
        self.rate = rate
        self.n_jobs = n_jobs
        self.verbose = verbose

    @classmethod
    def from_ica(cls, ica: ICA) -> "OnlineICA":
        """A stream that starts from a batch fit, and keeps its components' order and signs."""
        return cls._wrap(_core.Stream.starting_from(ica._fitted()))

    def fit(self, X: Any, y: object = None) -> "OnlineICA":
        """Start afresh, and make one pass over `X`; `y` is ignored."""
        samples = self._start(X)
        if not len(samples):
            self._forget()
            raise InputError("X has no samples to learn from")
        self._model.learn(self, samples)
        return self

    def partial_fit(self, X: Any, y: object = None) -> "OnlineICA":
        """Learn from the next chunk; `y` is ignored."""
        self.process(X)
        return self

    def process(self, X: Any, remove: int | Iterable[int] | None = None) -> Any:
        """Learn from the next chunk, and return its sources as (samples, components).

        With `remove`, return the chunk's channels instead, less what those components add to them.
        """
        samples = self._samples(X) if "_model" in self.__dict__ else self._start(X)
        if remove is None:
            return self._model.process(self, samples, None)
        return self._restored(X, self._model.process(self, samples, numbers(remove)))

    def transform(self, X: Any) -> Array:
        """The sources by the present matrix, without learning; a `band` has zero phase here."""
        return self._batch().sources(self, self._samples(X), self._rate(X))

    def inverse_transform(self, X: Any) -> Array:
        """The channels that these sources add up to, by the present matrix."""
        return self._batch().mix(self, matrix(X, "(samples, components)"))

    @property
    def components_(self) -> Array:
        """The whole present unmixing matrix: the sources are ``(X - mean_) @ components_.T``."""
        return self._stream().matrix

    @property
    def mixing_(self) -> Array:
        """How each source reaches the channels, as (channels, components)."""
        return self._stream().mixing

    @property
    def mean_(self) -> Array:
        """The present mean of each channel; zero for the published rules, which take none away."""
        return self._stream().mean

    @property
    def learning_rate_(self) -> float:
        """The weight that one new sample now has."""
        return self._stream().learning_rate

    @property
    def n_samples_seen_(self) -> int:
        return self._stream().samples_seen

    def _stream(self) -> _core.Stream:
        stream: _core.Stream = self._fitted()
        return stream

    def _start(self, X: Any) -> Array:
        samples, rate, labels = self._first_samples(X)
        self._adopt(_core.Stream(self, samples.shape[1], rate, labels))
        return samples

    @classmethod
    def _wrap(cls, model: _core.Stream) -> "OnlineICA":
        self = cls(model.rule, band=model.band)
        self._adopt(model)
        return self
